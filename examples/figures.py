"""Draw the README's picture with relevec.plot. It needs matplotlib."""

import numpy as np
from matplotlib import rcParams
from matplotlib.figure import Figure
from sklearn.datasets import make_moons

from relevec import RVCCV, RVRCV
from relevec.plot import PredictionBandDisplay, ProbabilitySurfaceDisplay, ValidationCurveDisplay

rcParams["legend.fontsize"] = 8
figure = Figure((12, 3.8), layout="constrained")
left, middle, right = figure.subplots(1, 3, width_ratios=[4, 4, 3])

X, y = make_moons(400, noise=0.25, random_state=0)
classifier = RVCCV().fit(X, y)
ProbabilitySurfaceDisplay.from_estimator(classifier, X, y, ax=left)
left.set_title("Probabilities")
ValidationCurveDisplay.from_estimator(classifier, ax=right)
right.set_title("Choosing the classifier's gamma")

rng = np.random.default_rng(0)
X = rng.uniform(-10, 10, (150, 1))
y = np.sinc(X[:, 0] / np.pi) + 0.1 * rng.normal(size=len(X))
PredictionBandDisplay.from_estimator(RVRCV().fit(X, y), X, y, ax=middle, margin=0.4)
middle.set_title("Error bars")

left.get_legend().set_loc("lower left")
middle.get_legend().set_loc("upper right")
figure.savefig("overview.png", dpi=100)
print("wrote overview.png")
