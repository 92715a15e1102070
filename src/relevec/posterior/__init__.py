"""Likelihoods, the posterior mode and the Laplace evidence."""
