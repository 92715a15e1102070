TERMS: object
