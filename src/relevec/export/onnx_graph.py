"""Write a model as an ONNX graph of standard operators."""

import json
import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from relevec.export.files import replacing
from relevec.export.onnx_nodes import IR_VERSION, OPSET, Operators, labels_of, text_of
from relevec.export.onnx_preprocessing import Preprocessor, convert_steps
from relevec.export.plan import Plan, as_precision, input_names, make_plan, steps_of
from relevec.export.precision import safe_graph
from relevec.export.scaling import is_affine
from relevec.runtime.extras import import_extra

if TYPE_CHECKING:
    from onnx import ModelProto


def to_onnx(
    estimator: Any,
    path: str | os.PathLike[str] | None = None,
    *,
    dtype: DTypeLike = "float",
    uncertainty: bool = True,
) -> "ModelProto":  # noqa: UP037 (inspect.signature would fail on the bare name)
    """Return a fitted model as ONNX, and write it to `path` if one is given.

    A classifier's outputs are "label" and "probabilities". A regressor's are "mean" and "std",
    of shape (rows,), or (rows, targets) if there are several targets.

    The input is "X", of shape (rows, features), unless a Pipeline that was fitted to a DataFrame
    has other steps than scalers. Then each column that it uses is an input of shape (rows, 1),
    under the column's name. Text is given as strings, and all other columns in `dtype`.

    Parameters
    ----------
    estimator : fitted estimator, Pipeline or search
        A relevec estimator, whose kernel must be built in. In a Pipeline it may follow scalers.
        With the extra ``relevec[skl2onnx]`` it may also follow a `ColumnTransformer`, imputers,
        encoders and other steps that skl2onnx converts. A search such as `GridSearchCV` stands
        for its best estimator.
    path : str or path-like, optional
        The file to write. An existing one is replaced only by a complete one.
    dtype : {"float", "double"}, default="float"
        The type of the numbers that go in and come out, and of the arithmetic.
    uncertainty : bool, default=True
        False leaves out the posterior, which is often most of the model. A regressor then has no
        "std". `RVC` and `ARDClassifier` give the probabilities of their most probable weights,
        which are more confident than those of `predict_proba`.

    Returns
    -------
    model : onnx.ModelProto
        A graph of opset 17, with the labels and the feature names in its metadata as JSON.

    Raises
    ------
    TypeError
        If the estimator is not relevec's, or a step before it cannot be converted faithfully.
    ValueError
        If the kernel is precomputed or callable. Also if, in "float", rounding could move a
        probability by more than 1e-4, a mean or a standard deviation by that share of the means'
        spread, or a standard deviation by 1% of itself.

    See Also
    --------
    to_c : Export to a C file.
    register_with_skl2onnx : Convert with skl2onnx's own functions.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from relevec import RVC
    >>> from relevec.export import to_onnx
    >>> exported = to_onnx(RVC().fit(*load_iris(return_X_y=True)))
    >>> [output.name for output in exported.graph.output]
    ['label', 'probabilities']
    """
    onnx, steps, precision = import_extra("onnx", "onnx"), steps_of(estimator), as_precision(dtype)
    # The scalers next to the estimator fold into it, and skl2onnx converts what comes before them.
    split = max((k + 1 for k, step in enumerate(steps[:-1]) if not is_affine(step)), default=0)
    plan, before = make_plan(steps[split:], uncertainty), None
    if split:
        before = convert_steps(steps[:split], precision)
        plan = replace(plan, feature_names=input_names(steps[0]), input_errors=before.errors)
    model = _as_model(onnx, plan, precision, before)
    onnx.helper.set_model_props(
        model, {key: json.dumps(list(map(text_of, v))) for key, v in plan.texts.items()}
    )
    if path is not None:
        with replacing(path) as draft:
            onnx.save(model, os.fspath(draft))
    return model


def _as_model(
    onnx: Any, plan: Plan, dtype: np.dtype[Any], before: Preprocessor | None
) -> ModelProto:
    helper, graph, prefix = onnx.helper, safe_graph(plan, dtype), "v"

    def declare(name: str, dtype: np.dtype[Any], *shape: int) -> Any:
        kind = helper.np_dtype_to_tensor_dtype(dtype)
        return helper.make_tensor_value_info(name, kind, ["rows", *shape])

    opsets = [helper.make_opsetid("", OPSET)]
    if before is None:
        whole = helper.make_graph([], "relevec", [declare("X", dtype, plan.n_features)], [])
        source = "X"
    else:
        while any(name.startswith(prefix) for name in before.inputs.values()):
            prefix += "_"  # so that no value of ours is named like a column
        whole, source = _renamed(helper, before, f"{prefix}_step_")
        opsets += [each for each in before.model.opset_import if each.domain]
    operators = Operators(prefix)
    results = operators.translate(graph, dtype, source)
    if plan.classes is not None:
        labels = labels_of(plan.classes)
        operators.label(results["probabilities"], labels, "label")
        whole.output.append(declare("label", labels.dtype))
    for name, term in graph.outputs.items():
        if term.shape == (1,):
            operators.add("Squeeze", results[name], [1], name=name)
            whole.output.append(declare(name, dtype))
        else:
            operators.add("Identity", results[name], name=name)
            whole.output.append(declare(name, dtype, *term.shape))
    whole.node.extend(operators.nodes)
    whole.initializer.extend(operators.initializers)
    return helper.make_model(
        whole, producer_name="relevec", opset_imports=opsets, ir_version=IR_VERSION
    )


def _renamed(helper: Any, before: Preprocessor, prefix: str) -> tuple[Any, str]:
    """Return its graph with the user's names for the inputs and no outputs, and its result."""

    def rename(name: str) -> str:
        return before.inputs.get(name, name and prefix + name)

    old = before.model.graph
    inputs = [value for value in old.input if value.name in before.inputs]
    graph = helper.make_graph(old.node, "relevec", inputs, [], old.initializer)
    for node in graph.node:
        node.input[:], node.output[:] = [*map(rename, node.input)], [*map(rename, node.output)]
    for value in (*graph.input, *graph.initializer):
        value.name = rename(value.name)
    for value in graph.input:
        value.type.tensor_type.shape.dim[0].dim_param = "rows"
    return graph, rename(old.output[0].name)
