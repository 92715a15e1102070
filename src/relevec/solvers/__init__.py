"""Functions from a basis, a likelihood and options to a fitted result."""
