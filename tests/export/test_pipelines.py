"""Whole pipelines in ONNX, through skl2onnx, against the same pipelines in scikit-learn."""

import json
import sys

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from helpers import moons, output, run_python
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import VotingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
)

import relevec
from relevec import RVC, RVR
from relevec.export import register_with_skl2onnx, to_c, to_onnx

skl2onnx = pytest.importorskip("skl2onnx")


def table(seed, n=200):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "id": [f"row {i}" for i in range(n)],
            "age (years)": rng.normal(40, 10, n),
            "v_1": rng.normal(size=n),
            "rooms": rng.integers(1, 5, n),
            "town": rng.choice(["Ås", "Bern", "Cork"], n),
            "kind": rng.choice(["flat", "house"], n),
            "paid": rng.random(n) < 0.5,
        }
    )
    y = frame["age (years)"] / 10 + np.sin(frame["v_1"]) + (frame["town"] == "Bern") + frame["paid"]
    frame.loc[::7, "age (years)"] = np.nan
    frame.loc[::9, "town"] = np.nan
    return frame, y.to_numpy() + rng.normal(0, 0.3, n)


def run(exported, frame):
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    kinds = {"tensor(string)": str, "tensor(float)": np.float32, "tensor(double)": np.float64}
    feed = {x.name: frame[[x.name]].to_numpy().astype(kinds[x.type]) for x in session.get_inputs()}
    return dict(zip([x.name for x in session.get_outputs()], session.run(None, feed), strict=True))


def filled(*later, **options):
    return make_pipeline(SimpleImputer(**options), *later)


STEPS = {
    "usual": lambda: make_column_transformer(
        (filled(StandardScaler(), strategy="median"), ["age (years)", "v_1"]),
        (
            filled(OneHotEncoder(handle_unknown="ignore"), strategy="most_frequent"),
            ["town", "kind"],
        ),
        ("passthrough", ["rooms", "paid"]),
    ),
    "indicator and remainder": lambda: make_column_transformer(
        ("drop", "id"),
        (filled(RobustScaler(), add_indicator=True), slice("age (years)", "v_1")),
        (OneHotEncoder(drop="if_binary"), ["town", "kind", "rooms"]),
        remainder="passthrough",
    ),
    "ordinal": lambda: make_column_transformer(
        (filled(MinMaxScaler()), make_column_selector(dtype_include=float)),
        (filled(OrdinalEncoder(), strategy="constant", fill_value="none"), [-3]),
        (OrdinalEncoder(), np.arange(7) == 3),
    ),
    "frames": lambda: make_column_transformer(
        (filled(), ["age (years)"]), (OneHotEncoder(sparse_output=False), ["kind"])
    ).set_output(transform="pandas"),
    "sparse": lambda: make_column_transformer((OneHotEncoder(), ["town"]), sparse_threshold=1),
}


@pytest.mark.parametrize(("dtype", "tolerance"), [("float", 1e-4), ("double", 1e-9)])
@pytest.mark.parametrize("name", STEPS)
def test_a_column_transformer_agrees_with_python(name, dtype, tolerance):
    (frame, y), new = table(0), table(1)[0]
    labels = np.array(["low", "high"])[1 * (y > 5)]
    model = make_pipeline(STEPS[name](), MaxAbsScaler(), RVC()).fit(frame, labels)
    found = run(to_onnx(model, dtype=dtype), new)
    assert list(found) == ["label", "probabilities"]
    assert_allclose(found["probabilities"], model.predict_proba(new), rtol=0, atol=tolerance)
    assert_array_equal(found["label"], model.predict(new))
    model = make_pipeline(STEPS[name](), RVR()).fit(frame, y)
    found = run(to_onnx(model, dtype=dtype), new)
    assert_allclose(
        np.c_[found["mean"], found["std"]], output(model, new), 0, tolerance * np.ptp(y)
    )


def test_a_searched_pipeline_has_an_input_for_each_column_in_use():
    (frame, y), new = table(0), table(1)[0].assign(kind="boat")
    search = GridSearchCV(make_pipeline(STEPS["usual"](), RVR()), {"rvr__gamma": [0.03, 9]}, cv=2)
    exported = to_onnx(search.fit(frame, y), uncertainty=False)
    assert [x.name for x in exported.graph.input] == list(frame.columns[1:])
    assert {x.key: json.loads(x.value) for x in exported.metadata_props}["features"] == list(frame)
    assert_allclose(run(exported, new)["mean"], search.predict(new), rtol=0, atol=1e-4 * np.ptp(y))


@pytest.mark.parametrize("step", [SimpleImputer(), PCA(), SelectKBest(k=1)], ids=repr)
def test_other_steps_take_a_matrix_or_columns_as_they_were_fitted(step):
    X, y = moons()
    model = make_pipeline(step, StandardScaler(), RVC()).fit(X, y)
    session = onnxruntime.InferenceSession(to_onnx(model).SerializeToString())
    expected = model.predict_proba(X)
    assert_allclose(session.run(None, {"X": X.astype(np.float32)})[1], expected, rtol=0, atol=1e-4)
    frame = pd.DataFrame(X, columns=["label", "b"])
    exported = to_onnx(model.fit(frame, y))
    found = run(exported, frame.rename(columns={"label": "label_input"}))
    assert_allclose(found["probabilities"], model.predict_proba(frame), rtol=0, atol=1e-4)


def test_a_marker_and_an_empty_column_are_imputed_as_in_python():
    X, y = moons()
    frame = pd.DataFrame({"a": np.where(y, X[:, 0], -1), "empty": -1.0, "b": X[:, 1]})
    model = make_pipeline(SimpleImputer(missing_values=-1), RVC())
    with pytest.warns(UserWarning, match="observed values"):
        expected = model.fit(frame, y).predict_proba(frame)
    assert_allclose(run(to_onnx(model), frame)["probabilities"], expected, rtol=0, atol=1e-4)


def test_timestamps_inside_a_column_transformer_need_double():
    X, y = moons()
    frame = pd.DataFrame({"time": 1.7e9 + 1e3 * X[:, 0], "b": X[:, 1]})
    steps = make_column_transformer((StandardScaler(), ["time"]), remainder="passthrough")
    model = make_pipeline(steps, RVC()).fit(frame, y)
    with pytest.raises(ValueError, match="inputs are far from zero"):
        to_onnx(model)
    found = run(to_onnx(model, dtype="double"), frame)["probabilities"]
    assert_allclose(found, model.predict_proba(frame), rtol=0, atol=1e-8)


@pytest.mark.parametrize("export", [to_c, to_onnx])
def test_a_step_that_cannot_be_converted_is_named(export):
    with pytest.raises(TypeError, match="FunctionTransformer"):
        export(make_pipeline(FunctionTransformer(np.tanh), RVC()).fit(*moons()))


def test_an_unfaithful_conversion_is_refused(monkeypatch):
    frame, y = table(0)
    model = make_pipeline(STEPS["usual"](), RVR()).fit(frame, y)
    transform = StandardScaler.transform
    monkeypatch.setattr(StandardScaler, "transform", lambda self, X: transform(self, X) + 0.01)
    with pytest.raises(TypeError, match="disagrees"):
        to_onnx(model)
    with pytest.raises(TypeError, match="ColumnTransformer"):
        to_c(model)


@pytest.mark.parametrize("opset", [17, None])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float64, 1e-9)])
def test_skl2onnx_converts_registered_estimators(dtype, tolerance, opset):
    register_with_skl2onnx()
    X, y = moons()

    def convert(model, **options):
        rows = X.astype(dtype)
        exported = skl2onnx.to_onnx(model, rows[:1], options=options, target_opset=opset)
        return onnxruntime.InferenceSession(exported.SerializeToString()).run(None, {"X": rows})

    for kind in (RVC, relevec.ARDClassifier, relevec.KernelLogisticRegression):
        model = make_pipeline(StandardScaler(), kind()).fit(X, np.array(["a", "b"])[y])
        labels, probabilities = convert(model, zipmap=False)
        assert_array_equal(labels, model.predict(X))
        assert_allclose(probabilities, model.predict_proba(X), rtol=0, atol=tolerance)
    model = relevec.SparseGPRegressor(gamma=1.0).fit(X, np.c_[y, y + X[:, 0]])
    assert_allclose(np.hstack(convert(model, return_std=True)), output(model, X), 0, tolerance)
    assert_allclose(*convert(model), model.predict(X), rtol=0, atol=tolerance)


def test_a_registered_classifier_votes_in_an_ensemble():
    register_with_skl2onnx()
    X, y = moons()
    voters = [("a", RVC()), ("b", RVC(gamma=3.0)), ("c", LogisticRegression())]
    model = VotingClassifier(voters, voting="soft", flatten_transform=False).fit(X, y)
    exported = skl2onnx.to_onnx(model, X[:1].astype(np.float32))
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    found = [row[1] for row in session.run(None, {"X": X.astype(np.float32)})[1]]
    assert_allclose(found, model.predict_proba(X)[:, 1], rtol=0, atol=1e-4)


def test_skl2onnx_is_needed_only_for_steps_that_are_not_scalers(monkeypatch):
    code = "import sys, relevec.export; print('skl2onnx' in sys.modules, 'onnx' in sys.modules)"
    assert run_python(code).split() == ["False", "False"]
    monkeypatch.setitem(sys.modules, "skl2onnx", None)
    frame, y = pd.DataFrame(moons()[0], columns=["a", "b"]), moons()[1]
    exported = to_onnx(make_pipeline(RobustScaler(), RVC()).fit(frame, y))
    assert [x.name for x in exported.graph.input] == ["X"]
    with pytest.raises(ImportError, match=r"relevec\[skl2onnx\]"):
        to_onnx(make_pipeline(SimpleImputer(), RVC()).fit(frame, y))
