"""Every public name documents its parameters and attributes, and its examples run."""

import dataclasses
import doctest
import inspect
import re

import pandas as pd
import pytest
from helpers import run_python
from sklearn.datasets import load_iris

import relevec

PUBLIC = {name: getattr(relevec, name) for name in relevec.__all__}
ESTIMATORS = {name: cls for name, cls in PUBLIC.items() if hasattr(cls, "fit")}
FUNCTIONS = {name: each for name, each in PUBLIC.items() if inspect.isfunction(each)} | {
    method.__qualname__: method
    for cls in filter(inspect.isclass, PUBLIC.values())
    for name, method in inspect.getmembers(cls, inspect.isfunction)
    if not name.startswith("_") and method.__module__.startswith("relevec")
}


def documented(thing, title):
    """Return the names in a numpydoc section that have both a type and a description."""
    pattern = rf"^{title}\n-+\n(.*?)(?=^\w+\n-+\n|\Z)"
    section = re.search(pattern, inspect.getdoc(thing), re.MULTILINE | re.DOTALL)
    entries = re.findall(r"^(\w[\w, ]*) : .+\n    \S", section[1] if section else "", re.MULTILINE)
    return [name for entry in entries for name in entry.split(", ")]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_estimators_document_their_parameters_in_order(name):
    cls = ESTIMATORS[name]
    assert documented(cls, "Parameters") == list(inspect.signature(cls).parameters)
    assert "References\n---" in cls.__doc__


@pytest.mark.parametrize("name", ESTIMATORS)
def test_estimators_document_exactly_their_fitted_attributes(name):
    cls, (X, y) = ESTIMATORS[name], load_iris(return_X_y=True)
    model = cls(gammas=1, cv=2) if name.endswith("CV") else cls()
    model.fit(pd.DataFrame(X[::4], columns=list("abcd")), y[::4])
    fitted = {key for key in {*vars(model), *dir(cls)} if re.fullmatch(r"[^_].*_", key)}
    assert set(documented(cls, "Attributes")) == fitted


@pytest.mark.parametrize("cls", [relevec.IRLSResult, relevec.ModifiedCholesky])
def test_results_document_their_fields(cls):
    assert documented(cls, "Attributes") == [field.name for field in dataclasses.fields(cls)]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_and_methods_document_what_they_take_and_return(name):
    function = FUNCTIONS[name]
    signature = inspect.signature(function)
    bound = name not in PUBLIC
    assert documented(function, "Parameters") == list(signature.parameters)[bound:]
    assert bool(documented(function, "Returns")) == (signature.return_annotation is not None)


@pytest.mark.parametrize("name", PUBLIC)
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]), {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(test)
    assert attempted and not failed


@pytest.mark.parametrize("name", relevec.export.__all__)
def test_an_exporters_signature_can_be_read(name):
    function = getattr(relevec.export, name)
    assert documented(function, "Parameters") == list(inspect.signature(function).parameters)


def test_the_estimators_import_without_docstrings():
    code = "import relevec; relevec.load; print(relevec.RVC().gamma, relevec.RVC.__doc__)"
    assert run_python(code, PYTHONOPTIMIZE="2").split() == ["learn", "None"]
