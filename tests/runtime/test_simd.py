import pytest
from helpers import TESTS, run_python

from relevec.runtime import simd


@pytest.mark.parametrize("name", [name for name in simd.SUPPORTED if name != simd.CHOSEN])
def test_every_other_instruction_set_passes_the_numerical_tests(name):
    code = """
        import sys, pytest, relevec
        assert relevec.runtime.simd.CHOSEN == sys.argv[1]
        sys.exit(pytest.main(["-qx", "-pno:cacheprovider", "-k", "not memory", *sys.argv[2:]]))
    """
    files = TESTS / "kernels" / "test_gram.py", TESTS / "posterior" / "test_irls.py"
    assert "passed" in run_python(code, name, *files, RELEVEC_SIMD=name)


def test_an_instruction_set_that_cannot_run_is_refused():
    with pytest.raises(AssertionError, match="this CPU can only run"):
        run_python("import relevec", RELEVEC_SIMD="altivec")
