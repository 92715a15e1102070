import numpy as np
import pytest

from relevec.linalg._finite import all_finite


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_only_the_entries_in_view_count(bad, dtype):
    for place in np.ndindex(3, 4):
        matrix = np.full((3, 4), np.finfo(dtype).max)
        matrix[place] = bad
        for view in (matrix, matrix.T, matrix[::-2, 1::2], matrix[:0]):
            assert all_finite(view) == np.isfinite(view).all()


@pytest.mark.parametrize("dtype", [np.int64, np.float16, np.dtype(float).newbyteorder()])
def test_an_array_of_another_type_is_not_misread(dtype):
    with pytest.raises(ValueError, match="array of"):
        all_finite(np.ones((2, 2), dtype))
