"""Export to ONNX."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from . import __version__
from ._linear import LinearModel

if TYPE_CHECKING:
    import onnx

_OPSET = 13  # old enough for every runtime in use


def to_onnx(model: LinearModel) -> onnx.ModelProto:
    """Export the `transform` of a fitted linear model. Needs the ``onnx`` package.

    Returns
    -------
    onnx.ModelProto
        Maps the input ``X`` of shape (n, d) to the output ``Z`` of shape (n, k), in the dtype of
        ``model.components_``. It neither refuses nor imputes NaN.
    """
    from onnx import helper, numpy_helper

    if not isinstance(model, LinearModel):
        raise TypeError(f"to_onnx takes a linear dimfold model, got {type(model).__name__}")
    (matrix, centre, bias, _), dtype = model._forward(), model._dtype
    k, d = matrix.shape
    centre = np.zeros(d) if centre is None else centre
    rounded = centre.astype(dtype)
    # Subtracting first avoids cancellation, and the bias makes up for rounding the centre.
    bias = matrix @ (rounded - centre) + (0 if bias is None else bias)
    constants = {"centre": rounded, "weights": matrix.T, "bias": bias}
    element = helper.np_dtype_to_tensor_dtype(dtype)
    graph = helper.make_graph(
        [
            helper.make_node("Sub", ["X", "centre"], ["centred"]),
            helper.make_node("Gemm", ["centred", "weights", "bias"], ["Z"]),
        ],
        type(model).__name__,
        [helper.make_tensor_value_info("X", element, ["n", d])],
        [helper.make_tensor_value_info("Z", element, ["n", k])],
        [numpy_helper.from_array(value.astype(dtype), name) for name, value in constants.items()],
    )
    return helper.make_model_gen_version(
        graph,
        opset_imports=[helper.make_opsetid("", _OPSET)],
        producer_name="dimfold",
        producer_version=__version__,
    )
