"""Exported models, run in ONNX Runtime."""

import pytest

import dimfold
from helpers import assert_close, decaying, every_model, rounding

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")


def run(model, X):
    exported = dimfold.to_onnx(model)
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(
        exported.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    (source,) = session.get_inputs()
    (Z,) = session.run(None, {source.name: X})
    return Z


@every_model
@pytest.mark.parametrize("n", [1, 37])
def test_export_matches_transform(make, n, dtype):
    X = decaying(dtype=dtype)
    model = make().fit(X)
    Z = run(model, X[:n])
    assert Z.dtype == dtype
    assert_close(Z, model.transform(X[:n]), rounding(dtype, 20))


def test_export_does_not_cancel():
    X = decaying(dtype="float32", mean=1e4)
    model = dimfold.PCA(5).fit(X)
    expected = (X.astype("float64") - model.mean_) @ model.components_.T
    errors = [abs(run(model, X) - Z).max() for Z in (expected, model.transform(X))]
    assert min(errors) <= rounding("float32", 20) * abs(expected).max()


def test_unfitted_model_is_refused():
    with pytest.raises(dimfold.NotFittedError):
        dimfold.to_onnx(dimfold.PCA(2))
