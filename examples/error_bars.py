"""Regression with error bars, which cover new rows and widen where there are no data."""

import numpy as np

from relevec import RVRCV

rng = np.random.default_rng(0)
X = rng.uniform(-10, 10, (2200, 1))
y = np.sinc(X[:, 0] / np.pi) + 0.1 * rng.normal(size=len(X))

model = RVRCV().fit(X[:200], y[:200])
mean, std = model.predict(X[200:], return_std=True)
print(f"{len(model.relevance_)} vectors, gamma {model.gamma_:.3f}")
print(f"noise {model.noise_variance_**0.5:.3f}, against a true 0.1")
print(f"95% intervals cover {np.mean(np.abs(y[200:] - mean) < 1.96 * std):.1%} of new rows")
for x in (0, 10, 15, 40):
    (mean,), (std,) = model.predict([[x]], return_std=True)
    print(f"at x = {x:2}: {mean:5.2f} ± {1.96 * std:.2f}")
