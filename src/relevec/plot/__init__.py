"""Figures of fitted models, in the manner of scikit-learn's displays. They need matplotlib."""

from relevec.plot.band import PredictionBandDisplay
from relevec.plot.surface import ProbabilitySurfaceDisplay
from relevec.plot.validation import ValidationCurveDisplay

__all__ = ["PredictionBandDisplay", "ProbabilitySurfaceDisplay", "ValidationCurveDisplay"]
