"""pandas and Polars, in and out."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from dimfold import PCA
from helpers import assert_accurate, assert_close, decaying, every_model, rounding

NAMES = list("abcdefgh")
LIBRARIES = {"pandas": pd, "polars": pl}
both = pytest.mark.parametrize("library", LIBRARIES)


def frame(library, dtype="float64"):
    return LIBRARIES[library].DataFrame(dict(zip(NAMES, decaying(50, 8, dtype).T, strict=True)))


@both
@every_model
def test_frame_in_array_out(library, make, dtype):
    data = frame(library, dtype)
    model = make().fit(data)
    assert list(model.feature_names_in_) == NAMES
    Z = model.transform(data)
    assert (type(Z), Z.dtype) == (np.ndarray, dtype)
    assert_close(Z, make().fit_transform(data.to_numpy()), rounding(dtype, 50 * 8))


@both
@every_model
def test_columns_in_another_order_are_refused(library, make):
    data = frame(library)
    with pytest.raises(ValueError, match="order"):
        make().fit(data).transform(data[NAMES[::-1]])


def test_unknown_column_is_named():
    data = frame("pandas")
    with pytest.raises(ValueError, match="stranger"):
        PCA(2).fit(data).transform(data.rename(columns={"c": "stranger"}))


def test_refit_on_an_array_forgets_the_names():
    assert not hasattr(PCA(2).fit(frame("pandas")).fit(decaying()), "feature_names_in_")


@both
@every_model
@pytest.mark.parametrize("source", LIBRARIES)
def test_set_output(library, make, source):
    data, model = frame(source), clone(make().set_output(transform=library))
    for Z in model.fit_transform(data), model.transform(data):
        assert isinstance(Z, LIBRARIES[library].DataFrame)
        assert list(Z.columns) == list(model.get_feature_names_out())
        assert_close(Z.to_numpy(), make().fit_transform(data), rounding("float64", 8))


def test_pipeline_keeps_the_pandas_index():
    data = frame("pandas").set_axis(range(100, 150))
    pipeline = make_pipeline(StandardScaler(), PCA(2)).set_output(transform="pandas")
    Z = pipeline.fit_transform(data)
    assert list(Z.columns) == ["pca0", "pca1"]
    assert Z.index.equals(data.index)


def test_global_output_setting_is_followed():
    with sklearn.config_context(transform_output="pandas"):
        assert isinstance(PCA(2).fit_transform(decaying()), pd.DataFrame)


def test_mixed_and_nullable_columns():
    data = frame("pandas").assign(i=np.arange(50), j=np.arange(50) % 3 == 0).astype({"i": "Int64"})
    assert_accurate(PCA(3).fit(data), data.to_numpy(np.float64))
    data.loc[3, "i"] = pd.NA
    with pytest.raises(ValueError, match=r"(?i)nan|missing"):
        PCA(3).fit(data)


@pytest.mark.parametrize("rows", [20, 5000])
@pytest.mark.parametrize(
    ("kinds", "result"),
    [
        (("float32", "float16"), "float32"),
        (("float32", "Float32"), "float32"),
        (("Float32",), "float32"),
        (("float32", "Sparse[float32]"), "float32"),
        (("float64", "Sparse[float32]"), "float64"),
        (("int64", "category"), "float64"),
        (("float32", "uint8"), "float64"),
        (("float32", "bool"), "float64"),
        (("int8", "uint8"), "float64"),
    ],
    ids=str,
)
def test_the_dtype_of_a_frame_does_not_depend_on_its_size(kinds, result, rows):
    values = np.arange(2 * rows) % 3
    data = pd.DataFrame({kind: pd.Series(values).astype(kind) for kind in kinds})
    assert PCA(1).fit_transform(data).dtype == result


@pytest.mark.parametrize("rows", [10, 9000])
@pytest.mark.parametrize("other", ["int64", "uint8", "float32", "float64"])
@pytest.mark.parametrize("kind", ["categorical", "sparse", "nullable"])
def test_a_gap_in_a_column_of_integers_is_refused(kind, other, rows):
    values = np.r_[np.nan, np.arange(1, rows) % 3]
    column = {
        "categorical": pd.Categorical(pd.array(values, "Int64").astype(object), [0, 1, 2]),
        "sparse": pd.arrays.SparseArray(values, dtype=pd.SparseDtype("int64", np.nan)),
        "nullable": pd.array(values, "Int64"),
    }[kind]
    data = pd.DataFrame({"a": (np.arange(rows) % 5).astype(other), "b": column})
    with pytest.raises(ValueError, match="NaN in row 0, column 1"):
        PCA(1).fit(data)
    assert_accurate(PCA(1).fit(data[1:]), np.c_[np.arange(rows) % 5, values][1:])


def test_a_pandas_row_must_have_its_labels_in_order():
    frame = pd.DataFrame(decaying(50, 3), columns=["a", "b", "c"])
    model = PCA(2).fit(frame)
    assert model.transform(frame.iloc[0]).shape == (2,)
    for call in model.transform, model.projector():
        with pytest.raises(ValueError, match="order"):
            call(frame.iloc[0, ::-1])
