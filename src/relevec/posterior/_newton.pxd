from relevec.posterior._rows cimport RowTerms


cdef RowTerms terms_of(bint logistic) noexcept
