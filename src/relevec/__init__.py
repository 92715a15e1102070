from relevec.kernels.gram import gram
from relevec.linalg.cholesky import modified_cholesky
