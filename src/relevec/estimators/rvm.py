"""Relevance vector machines: sparse Bayesian models with a kernel column on each row."""

from collections.abc import Mapping
from typing import Any

from relevec.estimators.base import KernelEstimator
from relevec.estimators.inputs import Training, make_kernel_for
from relevec.estimators.model import Centres
from relevec.estimators.sparse import SparseClassifier, SparseEstimator, SparseRegressor
from relevec.kernels.basis import Basis
from relevec.linalg.arrays import Indices, Matrix


class RelevanceMachine(KernelEstimator, SparseEstimator):
    def _basis(self, training: Training) -> Basis:
        kernel = make_kernel_for(self, training, self._chosen("gamma"))
        return Basis(kernel, training.X, training.distinct.rows)

    def _centres_at(self, basis: Basis, columns: Indices) -> Centres:
        return self._centres(basis.kernel, basis.X, basis.candidates[columns])

    @property
    def relevance_vectors_(self) -> Matrix:
        """The training rows at `relevance_`; empty for a precomputed kernel."""
        return self._fitted.centres.points


class RVC(SparseClassifier, RelevanceMachine):
    """Relevance vector classifier, for two classes or more.

    Probabilities are averaged over the posterior of the weights. Several classes share one
    softmax likelihood.

    Parameters
    ----------
    kernel : str or callable, default="rbf"
        A name that `gram` takes, "precomputed", or ``k(X, Y)`` returning a matrix.
        It need not be positive definite.
    gamma : {"scale", "auto"}, float or array of shape (n_features,), default="scale"
        "scale" is 1 / (n_features * X.var()), and "auto" is 1 / n_features.
    degree, coef0, kernel_params
        As in `gram`. A callable kernel gets `kernel_params` as keyword arguments.
    fit_intercept : bool, default=True
    class_weight : dict or "balanced", optional
    solver : {"working_set", "mackay"}, default="working_set"
        "mackay" starts from every row and prunes, in O(N³) time and O(N²) memory.
    alpha_init, alpha_max : float, optional
        For "mackay": the first weight precision, and the one at which a vector is dropped.
        None does not depend on the data's units.
    tol : float, optional
        For "working_set", the log evidence that a single move may still gain (0.1).
        For "mackay", the largest change in a log precision (0.01).
    max_iter : int, optional
        The most sweeps and steps (2,000), or rounds of "mackay" (10,000).
    n_restarts : int, default=0
        For "working_set": at the optimum, search top-down for a clearly better one, until this
        many searches in a row have failed. Each costs about as much as the fit.
    n_threads : int, optional
        By default, all the cores that the process may use. It never changes the model.
    random_state : int, RandomState or None, default=0
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    relevance_, relevance_vectors_ : the rows that the model keeps, by index and by value
    dual_coef_ : array of shape (1 or n_classes, n_vectors)
    intercept_ : array of shape (1 or n_classes,)
    alpha_ : array of shape (n_vectors,) or (n_classes, n_vectors)
        Weight precisions; infinite where a class does not use a vector.
    sigma_, intercept_alpha_, log_evidence_, n_iter_, gamma_, classes_, coef_
    """

    def __init__(
        self,
        kernel: Any = "rbf",
        *,
        gamma: Any = "scale",
        degree: float = 3,
        coef0: float = 0.0,
        kernel_params: Mapping[str, Any] | None = None,
        fit_intercept: bool = True,
        class_weight: Any = None,
        solver: str = "working_set",
        alpha_init: float | None = None,
        alpha_max: float | None = None,
        tol: float | None = None,
        max_iter: int | None = None,
        n_restarts: int = 0,
        n_threads: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self._store_parameters(locals())


class RVR(SparseRegressor, RelevanceMachine):
    """Relevance vector regressor, with predictive intervals.

    It has the parameters and attributes of `RVC`, without those about classes, and these.

    Parameters
    ----------
    noise_variance : float, optional
        Fixes the variance of the noise, in y's units squared. By default it is estimated.

    Attributes
    ----------
    noise_variance_ : float
        The noise in predictive intervals, estimated from errors on rows left out.
    fit_noise_variance_ : float
        The noise under which the weights were fitted, which is usually smaller.
    """

    def __init__(
        self,
        kernel: Any = "rbf",
        *,
        gamma: Any = "scale",
        degree: float = 3,
        coef0: float = 0.0,
        kernel_params: Mapping[str, Any] | None = None,
        fit_intercept: bool = True,
        noise_variance: float | None = None,
        solver: str = "working_set",
        alpha_init: float | None = None,
        alpha_max: float | None = None,
        tol: float | None = None,
        max_iter: int | None = None,
        n_restarts: int = 0,
        n_threads: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self._store_parameters(locals())
