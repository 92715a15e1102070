"""Far more features than rows: compute the kernel once, and reuse it in every fold."""

import numpy as np
from sklearn.model_selection import cross_val_score

from relevec import RVR, gram

rng = np.random.default_rng(0)
causes = rng.normal(size=(600, 10))
X = causes @ rng.normal(size=(10, 5000)) + 3 * rng.normal(size=(600, 5000))
y = causes.sum(axis=1) + 0.5 * rng.normal(size=600)

K = gram(X[:200], kernel="linear")
model = RVR("precomputed")
print(f"cross-validated R² {cross_val_score(model, K, y[:200]).mean():.2f}")

# New rows need their kernel values against all training rows, in the training order.
mean, std = model.fit(K, y[:200]).predict(gram(X[200:], X[:200], kernel="linear"), return_std=True)
print(f"95% intervals cover {np.mean(np.abs(y[200:] - mean) < 1.96 * std):.1%} of new rows")
