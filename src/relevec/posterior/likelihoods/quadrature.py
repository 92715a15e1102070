"""Gauss–Hermite quadrature, which averages a likelihood over a standard normal latent value."""

import numpy as np

NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(21)
NODE_WEIGHTS /= NODE_WEIGHTS.sum()
