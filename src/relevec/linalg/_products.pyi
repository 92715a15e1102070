from relevec.linalg._design import Design
from relevec.linalg.arrays import Floats

class WhitenedDesign(Design):
    def __init__(self, inner: Design, lower: Floats) -> None: ...

def sandwich(
    design: Design, matrices: Floats, partner: Floats, scales: Floats, blend: Floats
) -> Floats: ...
def symmetric_product(design: Design, vectors: Floats) -> Floats: ...
