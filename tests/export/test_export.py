"""Run the ONNX in onnxruntime, compile and run the C, and compare both with Python."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse as sp
from helpers import TESTS, moons, output, plain_gram, posix_only, sinc
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.base import is_classifier
from sklearn.datasets import load_iris, make_blobs, make_friedman1
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    RobustScaler,
    StandardScaler,
)

import relevec
from relevec import RVC, RVR, KernelLogisticRegression
from relevec.export import to_c, to_onnx
from relevec.kernels.kernel import NAMES

MAIN = r"""
#include <stdio.h>
#include "model.c"
int main(void) {
    model_real x[model_N_FEATURES], out[model_N_OUTPUTS];
    while (fread(x, sizeof x, 1, stdin)) {
        model_predict(x, out);
        fwrite(out, sizeof out, 1, stdout);
    }
    return 0;
}
"""


def compile_and_run(folder, main, given=b""):
    (folder / "main.c").write_text(main)
    environment = {key: value for key, value in os.environ.items() if key != "LD_PRELOAD"}
    flags = "-std=c99 -pedantic -Wall -Wextra -Wdouble-promotion -Werror".split()  # noqa: SIM905
    subprocess.run(
        ["cc", *flags, "main.c", "-lm", "-o", "main"], cwd=folder, check=True, env=environment
    )
    return subprocess.run(
        [folder / "main"], input=given, capture_output=True, check=True, env=environment
    ).stdout


def through_c(model, X, dtype, folder, **options):
    to_c(model, folder / "model.c", dtype=dtype, **options)
    return np.frombuffer(compile_and_run(folder, MAIN, X.astype(dtype).tobytes()), dtype).reshape(
        len(X), -1
    )


def through_onnx(model, X, dtype, folder, **options):
    exported = to_onnx(model, folder / "model.onnx", dtype=dtype, **options)
    onnx.checker.check_model(exported, full_check=True)
    outputs = onnxruntime.InferenceSession(folder / "model.onnx").run(None, {"X": X.astype(dtype)})
    if not is_classifier(model):
        return np.column_stack(outputs)
    first, second = outputs
    assert_array_equal(first, model.classes_[second.argmax(axis=1)])
    return second


IRIS, MOONS = load_iris(return_X_y=True), moons(150)
WAVE = sinc()[0]
NOISY = np.sin(WAVE[:, 0]) + np.random.default_rng(0).normal(0, 0.05 + 0.3 * (WAVE[:, 0] > 0))
COUNTS = np.random.default_rng(0).poisson(np.exp(np.sin(WAVE[:, 0] / 2)))
CASES = {
    **{name: (RVC(name, gamma=[1.5, 0.7], coef0=0.5), MOONS) for name in NAMES},
    "softmax": (RVC(), IRIS),
    "regression": (RVR(gamma=0.3), sinc()),
    "weightless class": (RVC(class_weight={1: 0}), IRIS),
    "weightless of four": (
        KernelLogisticRegression(class_weight={0: 0}),
        (IRIS[0], np.arange(150) // 38),
    ),
    "lone class": (RVC(class_weight={0: 0}), MOONS),
    "no vectors": (RVR("linear"), (MOONS[0], np.ones(150))),
    "sparse": (RVR(gamma=3.0), (sp.csr_array(MOONS[0]), MOONS[1])),
    "klr": (KernelLogisticRegression(), MOONS),
    "klr softmax": (KernelLogisticRegression(), IRIS),
    "ard": (relevec.ARDClassifier(), IRIS),
    "ard regression": (relevec.ARDRegressor(), IRIS),
    "search": (relevec.RVCCV(gammas=[1.0, 2.0]), MOONS),
    "pipeline": (
        make_pipeline(StandardScaler(), RVC(gamma=1.0)),
        (MOONS[0] * [1e3, 1e-2] + [500, 0], MOONS[1]),
    ),
    "student": (RVR(gamma=0.3, likelihood="student"), sinc()),
    "varying noise": (RVR(likelihood="heteroscedastic"), (WAVE, NOISY)),
    "counts": (RVR(gamma=0.3, likelihood="poisson"), (WAVE, COUNTS)),
    "targets": (RVR(gamma=0.3), (WAVE, np.c_[sinc()[1], NOISY])),
    "ard targets": (relevec.ARDRegressor(), (IRIS[0][:, :2], IRIS[0][:, 2:])),
    "process": (relevec.SparseGPRegressor(gamma=0.3), sinc()),
    "linear process": (relevec.SparseGPRegressor("linear"), IRIS),
    "zero gamma": (RVC(gamma=[0, 0, 0.5, 1]), IRIS),
    "scalers": (
        make_pipeline(RobustScaler(), MinMaxScaler((-2, 3)), MaxAbsScaler(), RVC()),
        (MOONS[0] * [1e3, 1e-2] + [500, 0], MOONS[1]),
    ),
    "clipping": (
        make_pipeline(MinMaxScaler(clip=True), "passthrough", StandardScaler(), RVC("poly")),
        MOONS,
    ),
    "scaled ard": (make_pipeline(MinMaxScaler(clip=True), relevec.ARDRegressor()), IRIS),
    "grid search": (
        GridSearchCV(make_pipeline(RobustScaler(), RVC()), {"rvc__gamma": [1e-3, 1]}, cv=2),
        MOONS,
    ),
    "uncentred": (make_pipeline(StandardScaler(with_mean=False), RVR(gamma=10.0)), sinc()),
}
each_route = pytest.mark.parametrize(
    "route", [pytest.param(through_c, marks=posix_only), through_onnx]
)


@each_route
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float64, 1e-9)])
@pytest.mark.parametrize("name", CASES)
def test_exports_agree_with_python(name, dtype, tolerance, route, tmp_path):
    model, (X, y) = CASES[name]
    model.fit(X, y)
    X = X.toarray() if sp.issparse(X) else X
    X = np.vstack([X, 1.5 * X[::-1] - 0.5 * X])
    assert_allclose(route(model, X, dtype, tmp_path), output(model, X), rtol=0, atol=tolerance)


@each_route
@pytest.mark.parametrize(
    "path", sorted(TESTS.glob("export/version_[12]/*.npz")), ids=lambda p: p.parent.name + p.stem
)
def test_stored_models_of_earlier_formats_export(path, route, tmp_path):
    model = relevec.load(path)
    X = np.random.default_rng(0).normal(0, 2, (50, model.n_features_in_))
    names = getattr(model, "feature_names_in_", None)
    expected = output(model, X if names is None else pd.DataFrame(X, columns=names))
    assert_allclose(route(model, X, np.float64, tmp_path), expected, rtol=1e-9, atol=1e-9)


@each_route
def test_centres_need_not_be_training_rows(route, tmp_path):
    model = KernelLogisticRegression(gamma=0.5, C=1, n_components=9).fit(*IRIS)
    centres = model._model.centres
    model._model = replace(
        model._model, centres=replace(centres, indices=None, points=centres.points + 0.1)
    )
    scores = plain_gram(IRIS[0], centres.points + 0.1, "rbf", 0.5) @ model.dual_coef_.T
    expected = softmax(scores + model.intercept_, axis=1)
    assert_allclose(route(model, IRIS[0], np.float32, tmp_path), expected, rtol=0, atol=1e-4)


@each_route
@pytest.mark.parametrize("name", ["softmax", "ard", "klr softmax", "counts", "targets", "process"])
def test_without_uncertainty_the_weights_alone_predict(name, route, tmp_path):
    model, (X, y) = CASES[name]
    model.fit(X, y)
    if hasattr(model, "latent_mean_and_variance") and is_classifier(model):
        expected = softmax(model.latent_mean_and_variance(X)[0], axis=1)
    else:
        expected = model.predict_proba(X) if is_classifier(model) else model.predict(X)
    found = route(model, X, np.float32, tmp_path, uncertainty=False)
    assert_allclose(found, expected.reshape(len(X), -1), rtol=0, atol=1e-4)


def count_numbers(model, **options):
    """Return how many real numbers the C tables hold, which ONNX matches but for its scalars."""
    tables = re.findall(r"const model_real \w+\[\] = {(.*?)}", to_c(model, **options), re.DOTALL)
    tensors = map(
        onnx.numpy_helper.to_array, to_onnx(model, dtype="double", **options).graph.initializer
    )
    count = sum(table.count(",") + 1 for table in tables)
    assert sum(x.size for x in tensors if x.ndim and x.dtype == float) == count
    return count


def test_an_export_holds_only_what_the_model_uses():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 1000))
    ard = make_pipeline(StandardScaler(), relevec.ARDRegressor(max_vectors=2))
    ard.fit(X, X[:, 7] - X[:, 900] + 0.1 * rng.normal(size=200))
    assert count_numbers(ard, uncertainty=False) == 2 + 3  # the scaler's means, and the weights
    assert count_numbers(ard) == 2 + 3 + 6
    assert len(to_onnx(ard).SerializeToString()) < 2000

    klr = KernelLogisticRegression(gamma=[0.3, 0, 0.5, 1], C=1, n_components=20).fit(*IRIS)
    m, d, k = len(klr.support_vectors_), 3, 3
    assert count_numbers(klr) == m * (d + k) + k + 2 * d

    process = relevec.SparseGPRegressor(gamma=[0.3, 1]).fit(*MOONS)
    m, d = len(process.support_vectors_), 2
    assert count_numbers(process, uncertainty=False) == m * (d + 1) + 1 + 2 * d
    posterior = count_numbers(process) - count_numbers(process, uncertainty=False)
    assert m * (m + 1) <= posterior <= (m + 1) ** 2  # two triangles, and no second set of points


def test_a_class_stores_only_the_weights_that_it_uses():
    X, y = make_blobs(300, 2, centers=8, random_state=0)
    model = RVC(gamma=[0.3, 0.2]).fit(X, y)
    used = np.count_nonzero(model.dual_coef_) + 8
    assert count_numbers(model, uncertainty=False) == 2 * len(model.relevance_) + used + 4


@each_route
@pytest.mark.parametrize("kernel", ["rbf", "matern32", "matern52", "cauchy"])
def test_float_follows_weights_that_cancel(kernel, route, tmp_path):
    X, y = MOONS
    klr = KernelLogisticRegression(kernel, gamma=0.01, C=1e4).fit(X, y)
    process = relevec.SparseGPRegressor(kernel, gamma=0.25)
    process.fit(X, np.sin(2 * X[:, 0]) + np.random.default_rng(0).normal(0, 0.03, len(X)))
    phi = plain_gram(X, klr.support_vectors_, kernel, 0.01)
    rough = phi.astype(np.float32) @ klr.dual_coef_.T.astype(np.float32)
    assert np.abs(rough - phi @ klr.dual_coef_.T).max() > 1e-3  # plain floats would not do
    new = np.vstack([X + 0.05, 30 * X[:5], 1e6 * X[:5]])
    assert_allclose(route(klr, new, np.float32, tmp_path), output(klr, new), rtol=0, atol=1e-4)
    assert_allclose(route(process, new, np.float32, tmp_path), output(process, new), 1e-4, 2e-4)


@pytest.mark.skipif(not shutil.which("arm-none-eabi-gcc"), reason="needs arm-none-eabi-gcc")
@pytest.mark.parametrize(("C", "floats_per_vector"), [(1, 2), (1e4, 12)])
def test_the_stack_holds_a_few_numbers_for_each_vector(C, floats_per_vector, tmp_path):
    to_c(KernelLogisticRegression(gamma=0.01, C=C).fit(*MOONS), tmp_path / "m.c", dtype="float")
    command = ["arm-none-eabi-gcc", "-mcpu=cortex-m4", "-Os", "-fstack-usage", "-c", "m.c"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert int((tmp_path / "m.su").read_text().split()[-2]) < 4 * 150 * floats_per_vector


@each_route
def test_float_is_either_accurate_or_refused(route, tmp_path):
    X, y = make_friedman1(300, 5, noise=0.2, random_state=0)
    y, outcomes = (y - y.mean()) / np.ptp(y), set()
    for gamma in (0.01, 0.1, 0.3, 1.0, 3.0):
        unpaired = RVR("multiquadric", gamma=gamma, coef0=1).fit(X, y)
        for model in (RVR(gamma=gamma).fit(X, y), RVC(gamma=gamma).fit(X, y > 0), unpaired):
            try:
                assert_allclose(
                    route(model, X, np.float32, tmp_path), output(model, X), rtol=0, atol=1e-4
                )
                outcomes.add("accurate")
            except ValueError as error:
                assert "cancel" in str(error) and "double" in str(error)
                outcomes.add("refused")
    assert outcomes == {"accurate", "refused"}


@pytest.mark.parametrize(
    ("model", "shifted"),
    [
        (RVR(gamma=10.0), "y"),
        (relevec.ARDRegressor(), "y"),
        (relevec.ARDRegressor(), "X"),
        (relevec.ARDRegressor(fit_intercept=False), "X"),
        (relevec.ARDClassifier(), "X"),
        (relevec.ARDClassifier(fit_intercept=False), "X"),
    ],
)
def test_float_with_an_offset_is_either_accurate_or_refused(model, shifted, tmp_path):
    rng, outcomes = np.random.default_rng(0), set()
    start = rng.random((300, 2))
    # The offset cancels between the features, so the intercept does not give it away.
    gap = start[:, 0] - start[:, 1] + 0.1 * rng.normal(size=300)
    for offset in 10.0 ** np.arange(6):
        X, y = (start + offset, gap) if shifted == "X" else (start, gap + offset)
        expected = output(model.fit(X, y > 0 if is_classifier(model) else y), X)
        try:
            errors = through_onnx(model, X, np.float32, tmp_path) - expected
            assert np.abs(errors).max() < 1e-4 * max(np.ptp(expected[:, 0]), 1)
            outcomes.add("accurate")
        except ValueError as error:
            assert "far from zero" in str(error)
            outcomes.add("refused")
    assert outcomes == {"accurate", "refused"}


@each_route
@pytest.mark.parametrize(
    "name", ["rbf", "epanechnikov", "softmax", "regression", "ard", "sigmoid", "lone class"]
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_missing_or_infinite_input_gives_no_plausible_output(name, dtype, route, tmp_path):
    model, (X, y) = CASES[name]
    rows = X[:4].copy()
    rows[:3, -1] = np.nan, np.inf, -np.inf
    values = route(model.fit(X, y), rows, dtype, tmp_path)
    assert np.isnan(values[:3]).all() and np.isfinite(values[3]).all()


@each_route
def test_float_holds_the_std_or_is_refused(route, tmp_path):
    rng, outcomes = np.random.default_rng(0), set()
    X, new = rng.random((20, 1)), rng.random((500, 1))
    for gamma in ("scale", 100.0):
        for noise in (0, 1e-3, 0.1):
            model = RVR(gamma=gamma).fit(X, np.sin(3 * X[:, 0]) + noise * rng.normal(size=20))
            try:
                std = route(model, new, np.float32, tmp_path)[:, 1]
            except ValueError as error:
                assert "double" in str(error)
                outcomes.add("refused")
            else:
                assert_allclose(std, output(model, new)[:, 1], rtol=0.01)
                outcomes.add("accurate")
    assert outcomes == {"accurate", "refused"}


@each_route
@pytest.mark.parametrize("model", [RVR(gamma=10.0), relevec.ARDRegressor()], ids=repr)
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 1e-25), (1e-50, 1), (1e50, 1e100)])
def test_double_keeps_every_digit_in_any_units(model, x_unit, y_unit, route, tmp_path):
    X, y = sinc()
    X, y = (X + 3) * x_unit, (y + X[:, 0] / 9) * y_unit
    model = make_pipeline(StandardScaler(), model).fit(X, y)
    values = route(model, X, np.float64, tmp_path)
    assert_allclose(values, output(model, X), rtol=0, atol=1e-11 * y_unit)


@pytest.mark.skipif(not shutil.which("avr-gcc"), reason="needs avr-gcc")
@pytest.mark.parametrize("dtype", ["float", "double"])
def test_only_float_compiles_where_double_has_32_bits(dtype, tmp_path):
    to_c(RVC(gamma=2.0).fit(*MOONS), tmp_path / "model.c", dtype=dtype)
    command = ["avr-gcc", "-std=c99", "-mmcu=atmega328p", "-c", "model.c"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert bool(done.returncode) == ("64-bit double" in done.stderr) == (dtype == "double")


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (np.array([1, 2**64 - 1], np.uint64), [1, 2**64 - 1]),
        (np.array([3, 7], object), [3, 7]),
        (np.array([b"a", b"b"], object), ["a", "b"]),
    ],
)
def test_labels_keep_their_kind_in_onnx(labels, expected):
    model = RVC().fit(MOONS[0], labels[MOONS[1]])
    session = onnxruntime.InferenceSession(to_onnx(model, dtype="double").SerializeToString())
    best = model.predict_proba(MOONS[0]).argmax(axis=1)
    assert session.run(["label"], {"X": MOONS[0]})[0].tolist() == [expected[k] for k in best]


@pytest.mark.parametrize("export", [to_c, to_onnx])
def test_what_cannot_be_exported_says_why(export):
    X, y = moons()
    with pytest.raises(ValueError, match="far from zero"):
        export(make_pipeline(StandardScaler(), RVC()).fit(X + 1.7e9, y), dtype="float")
    with pytest.raises(ValueError, match="range of float32"):
        export(RVC().fit(1e40 * X, y), dtype="float")
    with pytest.raises(ValueError, match="built-in"):
        export(RVC("precomputed").fit(X @ X.T, y))
    with pytest.raises(ValueError, match="refit=True"):
        export(GridSearchCV(RVC(), {"gamma": [1.0]}, cv=2, refit=False).fit(X, y))
    with pytest.raises(ValueError, match="not fitted"):
        export(GridSearchCV(RVC(), {"gamma": [1.0]}))
    with pytest.raises(ValueError, match="uncertainty"):
        export(RVC().fit(X, y), uncertainty="no")
    with pytest.raises(ValueError, match="dtype"):
        export(RVC().fit(X, y), dtype="int8")


@posix_only
def test_labels_and_names_stay_text(tmp_path):
    texts = ['"; exit(1); /* ??/', "*/ \\ %s\n#error @ $ {0} é7"]
    frame = pd.DataFrame(MOONS[0], columns=texts)
    model = RVC(gamma=2.0).fit(frame, np.array(texts)[MOONS[1]])
    to_c(model, tmp_path / "model.c", name="m")
    main = """#include <stdio.h>
        #include "model.c"
        int main(void) {
            printf("%s|%s|%s|%s", m_classes[0], m_classes[1], m_features[0], m_features[1]);
        }
    """
    assert compile_and_run(tmp_path, main).decode().split("|") == texts * 2
    with pytest.raises(ValueError, match="C identifier"):
        to_c(model, name="m; int x")
    session = onnxruntime.InferenceSession(to_onnx(model).SerializeToString())
    assert_array_equal(
        session.run(["label"], {"X": MOONS[0].astype(np.float32)})[0], model.predict(frame)
    )
    assert json.loads(session.get_modelmeta().custom_metadata_map["features"]) == texts


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=r"relevec\[onnx\]"):
        to_onnx(RVC().fit(*MOONS))
