"""Layouts, dtypes and bad input, for every linear model."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dimfold
import reference
from dimfold import PCA
from helpers import (
    EXACT_SOLVERS,
    SOLVERS,
    accuracy,
    assert_accurate,
    assert_close,
    decaying,
    every_model,
    fitted_state,
    linux_only,
    noise,
    output_of,
    result_dtype,
    rounding,
)


def packed_field(X):
    records = np.zeros(len(X), [("flag", "u1"), ("values", X.dtype, X.shape[1])])
    records["values"] = X
    return records["values"]


def read_only(X):
    X.flags.writeable = False
    return X


LAYOUTS = {
    "fortran": np.asfortranarray,
    "row_step": lambda X: X[::2],
    "column_step": lambda X: X[:, ::2],
    "window": lambda X: X[3:-2, 1:-3],
    "fortran_window": lambda X: np.asfortranarray(X)[3:-2, 1:-3],
    "reversed_rows": lambda X: X[::-1],
    "reversed_both": lambda X: X[::-1, ::-1],
    "packed_field": packed_field,
    "swapped_bytes": lambda X: X.astype(X.dtype.newbyteorder()),
    "read_only": read_only,
}
NOT_FINITE = [(np.nan, "(?i)nan"), (np.inf, "(?i)inf"), (-np.inf, "(?i)inf")]


@pytest.mark.kernels
@pytest.mark.parametrize("solver", EXACT_SOLVERS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_fit_reads_any_layout_and_changes_nothing(solver, layout, dtype):
    X = LAYOUTS[layout](decaying(131, 37, dtype))
    copy = np.array(X, dtype, order="C")
    assert_accurate(PCA(4, svd_solver=solver).fit(X), copy)
    assert_array_equal(X, copy)


@every_model
@pytest.mark.parametrize("layout", LAYOUTS)
def test_transforms_read_any_layout(make, layout, dtype):
    X = LAYOUTS[layout](decaying(131, 37, dtype))
    copy, tol = np.array(X, dtype, order="C"), rounding(dtype, 37)
    model = make().fit(X)
    Z = model.transform(copy)
    assert_close(model.transform(X), Z, tol)
    assert_close(model.transform(X[:1]), Z[:1], tol)
    assert_close(model.transform(X[1]), Z[1], tol)
    assert_close(model.inverse_transform(np.asfortranarray(Z)), model.inverse_transform(Z), tol)
    assert_array_equal(X, copy)


@pytest.mark.parametrize("source", [(1, 9), (50, 1)], ids=["rows", "columns"])
def test_zero_strides(source, dtype):
    X = np.broadcast_to(noise(*source, dtype=dtype), (50, 9))
    model = PCA(2, center=False).fit(X)
    assert_accurate(model, X)
    assert_close(model.transform(X), model.transform(X.copy()), rounding(dtype, 9))


@pytest.mark.kernels
@pytest.mark.parametrize("solver", ["auto", "gram_eigh", "full", "krylov"])
@pytest.mark.parametrize(
    "kind", ["float16", ml_dtypes.bfloat16, "bool", *(u + s for u in "iu" for s in "1248")]
)
def test_every_real_dtype(solver, kind):
    X = decaying(131, 37)
    X = X > 1 if kind == "bool" else np.clip(20 * X + 40, 0, 127).astype(kind)
    model = PCA(4, svd_solver=solver).fit(X)
    assert_accurate(model, X)
    Z = model.transform(X)
    assert Z.dtype == result_dtype(X)
    assert_close(Z, reference.centre(X)[0] @ model.components_.T, rounding(Z.dtype, 37))


@pytest.mark.kernels
@pytest.mark.parametrize("scale", [1e-6, 1e4], ids=["subnormal", "near_overflow"])
def test_whole_range_of_float16(scale):
    X = (scale * decaying()).astype(np.float16)
    assert_accurate(PCA(4).fit(X), X)


@every_model
@pytest.mark.parametrize("given", ["float16", "float32", "float64", "int32"])
def test_result_dtype_follows_the_input_of_transform(make, given, dtype):
    model, X = make().fit(decaying(dtype=dtype)), (10 * decaying()).astype(given)
    Z = model.transform(X)
    assert Z.dtype == model.inverse_transform(Z).dtype == result_dtype(X)
    assert_close(Z, model.transform(X.astype(np.float64)), rounding("float32", 20))


@pytest.mark.parametrize("convert", [np.ndarray.tolist, lambda X: X.astype(object), np.ma.array])
def test_array_likes(convert):
    X = decaying()
    assert_accurate(PCA(3).fit(convert(X)), X)


@every_model
@pytest.mark.parametrize(
    "X",
    [noise(20, 8) + 1j, np.full((20, 8), "text"), np.full((20, 8), {}), [[1.0, 2.0], [3.0]], None],
    ids=["complex", "text", "objects", "ragged", "none"],
)
def test_input_that_is_not_real_numbers(make, X):
    with pytest.raises((ValueError, TypeError)):
        make().fit(X)


@every_model
@pytest.mark.parametrize("shape", [(), (20,), (0, 20), (20, 0), (8, 8, 8)], ids=str)
def test_fit_refuses_a_wrong_shape(make, shape):
    with pytest.raises(ValueError, match=r"\d"):
        make().fit(np.ones(shape))


@every_model
@pytest.mark.parametrize(("method", "width"), [("transform", 20), ("inverse_transform", 5)])
@pytest.mark.parametrize("shape", [(13,), (4, 13)], ids=str)
def test_wrong_width_names_both_widths(make, method, width, shape):
    with pytest.raises(ValueError, match="13") as error:
        getattr(make().fit(decaying()), method)(np.ones(shape))
    assert str(width) in str(error.value)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("value", "name"), NOT_FINITE)
def test_every_solver_refuses_non_finite_values(solver, value, name, dtype):
    X = decaying(dtype=dtype)
    X[-1, -1] = value
    with pytest.raises(ValueError, match=name):
        PCA(3, svd_solver=solver).fit(X)


@pytest.mark.kernels
@pytest.mark.parametrize("kind", ["float16", "float32", "float64"])
@pytest.mark.parametrize("shape", [(2309, 139), (100_003, 5), (139, 2309)], ids=str)
@pytest.mark.parametrize(("value", "name"), NOT_FINITE[:2])
def test_fast_routes_refuse_non_finite_values(kind, shape, value, name):
    X = noise(*shape, dtype=kind)
    model = PCA(3).fit(X)
    X[-2, -1] = value
    for method in model.transform, model.fit:
        with pytest.raises(ValueError, match=name):
            method(X)


@pytest.mark.parametrize("steps", [(1, 2), (1, 3), (2, 5), (-1, -2), (3, -1)], ids=str)
@pytest.mark.parametrize(("value", "name"), NOT_FINITE)
def test_spaced_values_are_checked_and_the_gaps_are_not(steps, value, name):
    X = np.full((4001, 250), np.nan)[:: steps[0], :: steps[1]]
    X[:] = 1
    model = dimfold.GaussianRandomProjection(2).fit(X)
    rows, columns = X.shape
    for row, column in (0, 0), divmod(2**16, columns), (7, columns - 1), (rows - 1, columns - 2):
        X[row, column] = value
        with pytest.raises(ValueError, match=f"{name} in row {row}, column {column};"):
            model.fit(X)
        X[row, column] = 1


@every_model
@pytest.mark.parametrize(("value", "name"), NOT_FINITE)
def test_every_method_refuses_non_finite_values(make, value, name, dtype):
    X = decaying(dtype=dtype)
    model = make().fit(X)
    X[7, 3] = value
    for method, bad in [
        (make().fit, X),
        (model.transform, X),
        (model.transform, X[7]),
        (model.inverse_transform, X[:, :5]),
    ]:
        with pytest.raises(ValueError, match=name):
            method(bad)


@every_model
def test_masked_entries_are_refused(make):
    X = decaying()
    model, masked = make().fit(X), np.ma.masked_greater(X, 1.5)
    for method, bad in [
        (make().fit, masked),
        (model.transform, masked),
        (model.transform, masked[0]),
    ]:
        with pytest.raises(ValueError, match=r"(?i)mask"):
            method(bad)


@every_model
def test_failed_fit_leaves_the_previous_fit(make):
    X = decaying()
    model = make().fit(X)
    before, Z = fitted_state(model), model.transform(X)
    with pytest.raises(ValueError, match=r"(?i)nan"):
        model.fit(np.r_[noise(50, 9), np.full((1, 9), np.nan)])
    assert fitted_state(model) == before
    assert_array_equal(model.transform(X), Z)


@every_model
def test_second_fit_leaves_no_trace_of_the_first(make):
    first, X = decaying(90, 31, "float32", seed=5), decaying()
    model, fresh = make(), make().fit(X)
    model.inverse_transform(model.fit_transform(first))
    assert fitted_state(model.fit(X)) == fitted_state(fresh)
    Z = fresh.transform(X)
    assert_array_equal(model.transform(X), Z)
    assert_array_equal(model.inverse_transform(Z), fresh.inverse_transform(Z))


@every_model
def test_model_keeps_no_view_of_its_input(make):
    X = decaying()
    model = make().fit(X)
    X[:] = 0
    assert fitted_state(model) == fitted_state(make().fit(decaying()))


@every_model
@pytest.mark.parametrize("method", ["transform", "inverse_transform"])
def test_use_before_fit(make, method):
    with pytest.raises(dimfold.NotFittedError, match="fit") as error:
        getattr(make(), method)(noise(3, 5))
    assert isinstance(error.value, ValueError)
    assert isinstance(error.value, AttributeError)


def test_large_integers_are_converted_exactly():
    X = np.random.default_rng(0).integers(-100, 100, (60, 5))
    model = PCA().fit(X + 2**40)
    assert_close(model.singular_values_, reference.pca(X).singular_values_, accuracy(X).relative)


@linux_only
@pytest.mark.parametrize("kind", ["float64", "float32", "float16", "bfloat16", "uint8"])
@pytest.mark.memory
def test_input_is_never_copied_whole(kind):
    code = """
        import sys, ml_dtypes, numpy as np, dimfold, helpers
        block = np.abs(20 * helpers.decaying(1000, 200, rank=5)).astype(sys.argv[1])
        X = np.tile(block, (500 // block.itemsize, 1))  # 100 MB
        helpers.cap_memory(64)
        for view in X, X[::-1, 1:], X.reshape(200, -1).T:
            print(dimfold.PCA(2).fit_transform(view).shape[1])
    """
    assert output_of(code, kind, DIMFOLD_NUM_THREADS="2").split() == ["2"] * 3
