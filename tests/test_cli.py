"""python -m dimfold."""

import re

import numpy as np
import pytest

import dimfold
from helpers import assert_accurate, assert_close, decaying, python, rounding


def test_built_in_sample():
    result = python("-m", "dimfold")
    assert result.returncode == 0, result.stderr
    assert "variance" in result.stdout.lower()
    assert "reconstruction error" in result.stdout.lower()
    assert re.search(r"\d ?(ms|s|seconds)\b", result.stdout)


def test_file_to_model_and_scores(tmp_path, dtype):
    X = decaying(dtype=dtype)
    data, saved, scores = (tmp_path / name for name in ["data.npy", "model.npz", "scores.npy"])
    np.save(data, X)
    result = python("-m", "dimfold", data, "-k", 3, "--save", saved, "--output", scores)
    assert result.returncode == 0, result.stderr
    model = dimfold.load(saved)
    assert model.n_components_ == 3
    assert_accurate(model, X)
    assert_close(np.load(scores), model.transform(X), rounding(dtype, 20))


@pytest.mark.parametrize(
    ("content", "k", "message"),
    [
        (None, 2, "data.npy"),
        (b"not an array", 2, "data.npy"),
        (np.ones((30, 5)), 77, "77"),
        (np.ones((30, 5)), "many", "many"),
        (np.full((30, 5), np.nan), 2, "NaN"),
        (np.ones(30), 2, "2-?D|dimension|shape"),
    ],
    ids=["absent", "not_npy", "large_k", "text_k", "nan", "one_dimension"],
)
def test_bad_input_gets_a_message_and_no_traceback(tmp_path, content, k, message):
    path = tmp_path / "data.npy"
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif content is not None:
        np.save(path, content)
    result = python("-m", "dimfold", path, "-k", k)
    assert result.returncode > 0
    assert re.search(message, result.stderr)
    assert "Traceback" not in result.stderr
