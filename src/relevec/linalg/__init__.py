"""Factorisations, and sums over the rows of a design matrix."""
