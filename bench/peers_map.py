"""Other libraries' affine maps. Each takes (matrix, offset) and returns a function of a batch."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bench.data import Array
from bench.machine import threads

Map = Callable[[Array], Any]
Mapper = Callable[[Array, Array], Map]


def numpy_map(matrix: Array, offset: Array) -> Map:
    def apply(x: Array) -> Any:
        z = x @ matrix.T
        z += offset
        return z

    return apply if offset.any() else lambda x: x @ matrix.T


def _torch(matrix: Array, offset: Array) -> Map:
    import torch

    weight, bias = torch.tensor(matrix), torch.tensor(offset) if offset.any() else None
    return lambda x: torch.nn.functional.linear(torch.from_numpy(x), weight, bias)


def _faiss(matrix: Array, offset: Array) -> Any:
    import faiss

    model = faiss.LinearTransform(matrix.shape[1], matrix.shape[0], bool(offset.any()))
    faiss.copy_array_to_vector(np.ravel(matrix), model.A)
    faiss.copy_array_to_vector(offset, model.b)
    model.is_trained = True
    return model.apply


def _onnx_runtime(matrix: Array, offset: Array) -> Map:
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    graph = helper.make_graph(
        [helper.make_node("Gemm", ["x", "w", "b"], ["z"], transB=1)],
        "affine",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [None, matrix.shape[1]])],
        [helper.make_tensor_value_info("z", TensorProto.FLOAT, [None, matrix.shape[0]])],
        [numpy_helper.from_array(matrix, "w"), numpy_helper.from_array(offset, "b")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads()
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    return lambda x: session.run(None, {"x": x})[0]


EXTRA: dict[str, Mapper] = {"PyTorch": _torch, "faiss": _faiss, "ONNX Runtime": _onnx_runtime}
