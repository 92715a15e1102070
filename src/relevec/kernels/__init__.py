"""Kernels, and the basis through which solvers see every kind of input."""
