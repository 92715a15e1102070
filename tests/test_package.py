"""The package as a whole: its layers, its Cython interface, its examples and its docs."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import TESTS, run_python

import relevec

ROOT = TESTS.parent
LAYERS = ["runtime", "linalg", "kernels", "posterior", "solvers", "estimators", "export", "plot"]


def test_imports_point_down_the_layers():
    for level, layer in enumerate(LAYERS):
        sources = [
            path
            for path in (ROOT / "src" / "relevec" / layer).rglob("*.p[xy]*")
            if path.suffix != ".pyc"
        ]
        assert sources
        for path in sources:
            text = path.read_text(encoding="utf-8")
            allowed = set(LAYERS[: level + 1]) - ({"solvers"} if level > 5 else set())
            assert set(re.findall(r"from relevec\.(\w+)", text)) <= allowed, path
            assert level >= LAYERS.index("estimators") or "sklearn" not in text, path


def test_no_two_modules_share_a_name():
    names = [path.stem for path in (ROOT / "src").rglob("*.py*") if path.suffix in (".py", ".pyx")]
    assert {name for name in names if names.count(name) > 1} == {"__init__"}


def test_nothing_asks_which_likelihood_it_has():
    kinds = "Likelihood|Bernoulli|Softmax|Gaussian|Student|Poisson|Heteroscedastic"
    for path in (ROOT / "src").rglob("*.py"):
        assert not re.search(rf"isinstance\(.*\b({kinds})\b", path.read_text(encoding="utf-8")), (
            path
        )


def test_the_building_blocks_do_not_import_scikit_learn():
    code = """
        import sys, relevec
        relevec.irls(relevec.modified_cholesky(relevec.gram([[1], [2]])).L, [0, 1], 1.0)
        print("sklearn" in sys.modules, relevec.RVC and "sklearn" in sys.modules)
    """
    assert run_python(code).split() == ["False", "True"]


def test_importing_leaves_out_scipys_optimisers():
    assert (
        run_python("import sys, relevec; print('scipy.optimize' in sys.modules)").strip() == "False"
    )


def test_other_cython_code_can_call_the_three_routines(tmp_path):
    shutil.copy(TESTS / "consumer.pyx", tmp_path)
    # An editable install hides its files from Cython, so name the folder that holds them.
    home = str(Path(relevec.__file__).parents[1])
    build = f"""
        from Cython.Build import cythonize
        from setuptools import setup
        extensions = cythonize("consumer.pyx", include_path=[{home!r}])
        setup(ext_modules=extensions, script_args=["build_ext", "--inplace"])
    """
    run_python(build, cwd=tmp_path, CFLAGS="-O0", LD_PRELOAD="")
    check = """
        import consumer, numpy as np, pytest, relevec
        X = np.random.default_rng(0).normal(size=(30, 3))
        y = 1.0 * (X[:, 0] > 0)
        K, L, perm, weights, evidence = consumer.run(X, y, b"rbf")
        factor, mode = relevec.modified_cholesky(K), relevec.irls(K, y, 1.0)
        assert (K == relevec.gram(X, gamma=0.5)).all()
        assert (L == factor.L).all() and (perm == factor.perm).all()
        assert (weights == mode.weights).all() and evidence == mode.log_evidence
        with pytest.raises(ValueError, match="kernel"):
            consumer.run(X, y, b"rfb")
        print("agreed")
    """
    assert run_python(check, cwd=tmp_path).strip() == "agreed"


@pytest.mark.parametrize(
    "path", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name
)
def test_examples_run(path, tmp_path):
    assert subprocess.run(
        [sys.executable, path], cwd=tmp_path, capture_output=True, check=True
    ).stdout


PAGES = [
    path
    for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    if "```python" in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_the_code_in_the_docs_runs(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", path.read_text(encoding="utf-8"), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})
