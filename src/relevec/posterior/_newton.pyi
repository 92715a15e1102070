from collections.abc import Callable
from typing import Any

from relevec.linalg._design import Design
from relevec.linalg._factor import Factor
from relevec.linalg.arrays import Floats, Indices

GAUSSIAN_TERMS: object
LOGISTIC_TERMS: object

class Newton:
    weights: Floats
    cross: Floats
    factor: Factor
    loss: float
    n_iter: int
    converged: bool
    def use_cross(self, cross: Floats) -> None: ...
    def next_weights(self) -> Floats: ...
    def run(self, tol: float, max_iter: int) -> None: ...

class RowsNewton(Newton):
    def __init__(
        self,
        design: Design,
        terms: object,
        targets: Floats,
        row_weights: Floats,
        offset: Floats,
        out: Any,
        alpha: Floats,
        start: Floats,
    ) -> None: ...
    def use_sample(self, sample: Design, rows: Indices, factors: Floats) -> None: ...

class CallbackNewton(Newton):
    def __init__(
        self,
        sums: Callable[[Floats], tuple[float, Floats]],
        cross: Callable[[], Floats],
        alpha: Floats,
        start: Floats,
    ) -> None: ...

def row_terms(
    terms: object, latent: Floats, targets: Floats, row_weights: Floats
) -> tuple[Floats, Floats, Floats]: ...
def summed_terms(
    design: Design, terms: object, coefficients: Floats, targets: Floats, row_weights: Floats
) -> tuple[float, Floats]: ...
