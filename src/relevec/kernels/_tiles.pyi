import numpy as np
from numpy.typing import NDArray

from relevec.kernels.kernel import Kernel
from relevec.linalg._design import Design
from relevec.linalg.arrays import Floats, Indices, Matrix

class KernelDesign(Design):
    def __init__(
        self,
        kernel: Kernel,
        left: Matrix,
        right: Matrix,
        left_rows: Indices | None = None,
        right_rows: Indices | None = None,
    ) -> None: ...
    def skip_formula(self) -> KernelDesign: ...
    def differentiate(self, in_log: bool) -> KernelDesign: ...
    def apply_formula(self, measures: Floats, factor: float) -> Floats: ...
    def fill[Out: NDArray[np.floating]](self, out: Out, symmetric: bool) -> Out: ...
