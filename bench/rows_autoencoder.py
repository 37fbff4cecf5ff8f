"""Rows that train an autoencoder, and encode one vector with it."""

import timeit
from functools import partial
from typing import Any

import numpy as np

import dimfold
from bench.data import Array, fashion
from bench.machine import SHRINK, threads
from bench.row import Job, Row, Side, Work

D, HIDDEN, K, EPOCHS, BATCH = 784, 256, 16, 5, 256


def _fit(x: Array, epochs: int = EPOCHS) -> Any:
    model = dimfold.Autoencoder(K, hidden=(HIDDEN,), batch_size=BATCH, random_state=0)
    return model.set_params(max_epochs=epochs, early_stopping=False).fit(x)


def _fit_torch(x: Array, bfloat16: bool) -> Any:
    """The same network, scaling, start and optimiser: fused Adam, no DataLoader, no subnormals."""
    import torch
    from torch import nn

    torch.manual_seed(0)
    data = torch.from_numpy(x)
    mean = data.mean(0)
    data = data - mean
    scale = torch.linalg.vector_norm(data, dim=1).square().mean().div(D).sqrt()
    data /= scale
    network = nn.Sequential(
        *(nn.Linear(D, HIDDEN), nn.ReLU(inplace=True), nn.Linear(HIDDEN, K)),
        *(nn.Linear(K, HIDDEN), nn.ReLU(inplace=True), nn.Linear(HIDDEN, D)),
    )
    optimiser = torch.optim.Adam(network.parameters(), lr=1e-3, fused=True)
    torch.set_flush_denormal(True)
    try:
        for _ in range(EPOCHS):
            for rows in torch.randperm(len(data)).split(BATCH):
                batch = data.index_select(0, rows)
                with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
                    loss = nn.functional.mse_loss(network(batch), batch)
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
    finally:
        torch.set_flush_denormal(False)
    return lambda y: (network((torch.from_numpy(y) - mean) / scale) * scale + mean).detach().numpy()


def _train() -> Job:
    images = fashion("float32").x
    train, test = np.split(images, [len(images) * 5 // 6])

    def error(reconstruct: Any) -> str:
        squares = np.square(test - reconstruct(test)).mean(dtype=np.float64)
        return f"{squares / test.var(axis=0, dtype=np.float64).mean():.4f} (test error / variance)"

    def pytorch(bfloat16: bool) -> Side:
        import torch

        torch.set_num_threads(threads())
        return Side(partial(_fit_torch, train, bfloat16), error)

    # Three products for each layer, but the first passes no error back.
    operations = 2 * (5 * D * HIDDEN + 6 * HIDDEN * K) * len(train) * EPOCHS
    return Job(
        Side(partial(_fit, train), lambda model: error(model.reconstruct)),
        lambda _: Work(operations, "int16", train.nbytes * (EPOCHS + 1)),
        {"PyTorch": partial(pytorch, False)},
        {"PyTorch bfloat16 autocast": partial(pytorch, True)},
    )


def _onnx_session(w0: Array, b0: Array, w1: Array, b1: Array) -> Any:
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    constants = {"w0": w0, "b0": b0, "w1": w1, "b1": b1}
    graph = helper.make_graph(
        [
            helper.make_node("Gemm", ["x", "w0", "b0"], ["sums"]),
            helper.make_node("Relu", ["sums"], ["hidden"]),
            helper.make_node("Gemm", ["hidden", "w1", "b1"], ["z"]),
        ],
        "encoder",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, D])],
        [helper.make_tensor_value_info("z", TensorProto.FLOAT, [1, K])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads()
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )


def _encode() -> Job:
    images = fashion("float32", 5_000).x
    model, x = _fit(images, epochs=1), images[0].copy()
    # The peers get the mean and the scale folded into the first layer.
    w0 = model.coefs_[0] / model.scale_.astype(np.float64)[:, None]
    b0, w1, b1 = model.intercepts_[0] - model.mean_ @ w0, model.coefs_[1], model.intercepts_[1]
    exact = np.maximum(x @ w0 + b0, 0) @ w1 + b1
    w0, b0 = w0.astype(np.float32), b0.astype(np.float32)

    def loop(code: str, **names: Any) -> Side:
        def error(_: Any) -> str:
            return f"{np.abs(np.ravel(eval(code, names)) - exact).max() / np.abs(exact).max():.1e}"

        count = max(1, 2_000 // SHRINK)
        return Side(partial(timeit.Timer(code, globals=names).timeit, count), error, count)

    def onnx_runtime() -> Side:
        return loop("run(['z'], {'x': x})", run=_onnx_session(w0, b0, w1, b1).run, x=x[None])

    def numpy() -> Side:
        code = "maximum(x.dot(w0) + b0, 0).dot(w1) + b1"
        return loop(code, maximum=np.maximum, x=x, w0=w0, b0=b0, w1=w1, b1=b1)

    return Job(
        loop("model.transform(x)", model=model, x=x),
        lambda _: Work(4 * HIDDEN * (D + K), "cache", 0),  # the weights stay in cache
        {"ONNX Runtime": onnx_runtime},
        {"NumPy": numpy},
    )


AUTOENCODER = [
    Row("ae-train", "autoencoder 784-256-16, 5 epochs of 50,000 rows", 3, _train),
    Row("ae-vector", "autoencoder, encode one vector, 784→256→16", 2, _encode, memory=False),
]
