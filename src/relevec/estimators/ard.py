"""Automatic relevance determination: sparse Bayesian models on the columns of X."""

from typing import Any

import numpy as np

from relevec.estimators.inputs import Training
from relevec.estimators.model import Centres
from relevec.estimators.sparse import SparseClassifier, SparseEstimator, SparseRegressor
from relevec.kernels.basis import Basis, FeatureBasis
from relevec.linalg.arrays import Floats, Indices


class _FeatureSelector(SparseEstimator):
    def _basis(self, training: Training) -> Basis:
        return FeatureBasis(training.X, training.distinct.rows)

    def _centres_at(self, basis: Basis, columns: Indices) -> Centres:
        return Centres(None, basis.candidates[columns], np.empty((0, 0)))

    @property
    def coef_(self) -> Floats:
        """The weight of every feature: exactly zero outside `relevance_`."""
        coef = np.zeros((len(self.dual_coef_), self.n_features_in_))
        coef[:, self.relevance_] = self.dual_coef_
        return coef


class ARDClassifier(SparseClassifier, _FeatureSelector):
    """Sparse Bayesian logistic regression, which selects features or dictionary atoms.

    It has the parameters and attributes of `RVC`, without `n_restarts` and the kernel's.
    `relevance_` holds the selected columns, and `coef_` has shape (1 or n_classes, n_features).
    The units of each column do not matter.
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        class_weight: Any = None,
        solver: str = "working_set",
        alpha_init: float | None = None,
        alpha_max: float | None = None,
        tol: float | None = None,
        max_iter: int | None = None,
        n_threads: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self._store_parameters(locals())


class ARDRegressor(SparseRegressor, _FeatureSelector):
    """Sparse Bayesian linear regression, which selects features or dictionary atoms.

    It has the parameters and attributes of `RVR`, without `n_restarts` and the kernel's.
    `relevance_` holds the selected columns. As in scikit-learn's linear models, `coef_` has
    shape (n_features,) and `intercept_` is a number. The units of each column do not matter.
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        noise_variance: float | None = None,
        solver: str = "working_set",
        alpha_init: float | None = None,
        alpha_max: float | None = None,
        tol: float | None = None,
        max_iter: int | None = None,
        n_threads: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self._store_parameters(locals())

    @property
    def coef_(self) -> Floats:
        return super().coef_[0]

    @property
    def intercept_(self) -> Any:
        return float(super().intercept_[0])
