from typing import Final

from relevec.linalg.arrays import Floats

class Ascent:
    alpha: Final[Floats]
    gain: Final[float]
    n_moves: Final[int]
    def __init__(
        self,
        cross: Floats,
        linear: Floats,
        alpha: Floats,
        price: Floats,
        n_fixed: int,
        scale: float,
    ) -> None: ...
    def run(self, tol: float, max_active: int, max_moves: int) -> None: ...
    def weights(self) -> Floats: ...
