from typing import Final

from relevec.linalg._design import Design
from relevec.linalg._factor import Factor
from relevec.linalg.arrays import Floats, Indices

class Newton:
    weights: Final[Floats]
    latent: Final[Floats]
    residual: Final[Floats]
    curvature: Final[Floats]
    cross: Final[Floats]
    factor: Final[Factor]
    loss: Final[float]
    objective: Final[float]
    n_iter: Final[int]
    converged: Final[bool]
    def __init__(
        self,
        design: Design,
        logistic: bool,
        targets: Floats,
        row_weights: Floats,
        offset: Floats | None,
        alpha: Floats,
        start: Floats,
    ) -> None: ...
    def use_sample(self, sample: Design, rows: Indices, factors: Floats) -> None: ...
    def use_cross(self, cross: Floats) -> None: ...
    def next_weights(self) -> Floats: ...
    def run(self, tol: float, max_iter: int) -> None: ...

def row_terms(
    latent: Floats, targets: Floats, row_weights: Floats
) -> tuple[Floats, Floats, Floats]: ...
