"""Check what users pass to an estimator."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from relevec.kernels.points import canonical_csr, require_well_formed
from relevec.linalg._finite import all_finite
from relevec.linalg.arrays import Floats, Indices, Matrix, as_real, as_vector
from relevec.linalg.entries import require_plain


def require_choice(value: Any, name: str, choices: Iterable[Any]) -> None:
    if not isinstance(value, str | bool | np.bool_) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def as_seed(random_state: Any) -> int:
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)
    try:
        return check_random_state(random_state).randint(2**31 - 1)
    except ValueError as error:
        raise ValueError(f"random_state is not usable: {error}") from None


def check_input(estimator: Any, X: Matrix, y: Any = "no_validation", *, reset: bool) -> Any:
    """Return X, or X and y if given. Float arrays are not copied, and sparse ones become CSR."""
    if not reset and _is_clean(estimator, X):
        return X
    kernel = getattr(estimator, "kernel", None) if reset else estimator._model.centres.kernel
    # In a callable kernel, * multiplies sparse matrices as matrices, but sparse arrays by entry.
    stays_matrix = callable(kernel) and sp.isspmatrix(X)
    if sp.issparse(X):
        require_well_formed(X, "X")
    require_plain(X, "X")
    y = plain_targets(estimator, y)
    checked = validate_data(
        estimator,
        X,
        y,
        reset=reset,
        accept_sparse="csr",
        dtype=[np.float64, np.float32],
        **({"multi_output": True} if reset and is_regressor(estimator) else {}),
    )
    X = checked[0] if isinstance(checked, tuple) else checked
    X = canonical_csr(X, "X") if sp.issparse(X) else as_real(X, "X", keep=(np.float32,))
    X = sp.csr_matrix(X) if stays_matrix else X
    return (X, checked[1]) if isinstance(checked, tuple) else X


def _is_clean(estimator: Any, X: Matrix) -> bool:
    """Whether a few new rows need no check. scikit-learn's takes longer than predicting them."""
    return (
        type(X) is np.ndarray
        and X.dtype == np.float64
        and X.shape[1:] == (estimator.n_features_in_,)
        and 0 < len(X) <= 64
        and X.flags.aligned
        and "feature_names_in_" not in estimator.__dict__
        and all_finite(X)
    )


def plain_targets(estimator: Any, y: Any) -> Any:
    """Refuse missing targets, and dates unless they are labels. Unwrap pandas' own types."""
    require_plain(y, "y", allow_dates=is_classifier(estimator))
    if hasattr(y, "isna"):
        if np.asarray(y.isna()).any():
            raise ValueError("y has missing values (NaN or NaT).")
        if np.ndim(y) == 1:
            return y.to_numpy()  # scikit-learn would make floats of nullable integers and booleans
    if (array := np.asarray(y)).dtype.kind in "mM" and np.isnat(array).any():
        raise ValueError("y has missing values (NaT).")
    return y


def check_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = as_vector(sample_weight, "sample_weight", n_rows, 0)
    if not weights.any():
        raise ValueError("sample_weight is zero for every row.")
    return weights


def check_numeric_targets(y: NDArray[Any]) -> Floats:
    """Return them with a column for each target."""
    try:
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    except (TypeError, ValueError) as error:
        raise ValueError(f"y must be finite numbers: {error}") from None
    return y.reshape(len(y), -1)


def encode_labels(y: NDArray[Any]) -> tuple[NDArray[Any], Indices]:
    try:
        classes, codes = np.unique(y, return_inverse=True)
    except TypeError as error:
        raise ValueError(f"y has missing labels, or labels of mixed types: {error}.") from None
    if (classes != classes).any():
        raise ValueError("y has missing labels (NaN or NaT).")
    if all(isinstance(label, float | np.floating) for label in classes[:100]):
        check_classification_targets(y.astype(np.float64))
    return classes, codes


def weigh_classes(class_weight: Any, classes: NDArray[Any], totals: Floats) -> Floats:
    """Return each class's factor, given the sample weight that it holds."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    if not isinstance(class_weight, dict):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, got {class_weight!r}.")
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    if unknown and not all(label in class_weight for label in labels):
        raise ValueError(f"class_weight names {unknown}, which are not among the labels in y.")
    factors = [class_weight.get(label, 1.0) for label in labels]
    return as_vector(factors, "class_weight", len(classes), 0)
