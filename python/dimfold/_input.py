"""Turns what the user passes into what the core reads, without a copy where the dtype allows."""

import sys
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _core

Array: TypeAlias = NDArray[Any]
Kind: TypeAlias = Literal["dense", "sparse", "dask"]

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


class Table(NamedTuple):
    """Two-dimensional input. The core finds NaN and infinity as it reads `data`."""

    data: Any  # by `kind`: an ndarray, a `_core.Sparse` or a Dask array
    kind: Kind
    single: bool  # whether results are float32
    names: Array | None = None  # of the columns of a data frame
    vector: bool = False  # whether the one row was given as a 1-D vector
    matrix: Any = None  # the SciPy matrix behind sparse data

    @property
    def shape(self) -> tuple[int, int]:
        return self.data.shape  # type: ignore[no-any-return]

    @property
    def dtype(self) -> np.dtype[Any]:
        """The dtype of results."""
        return FLOAT32 if self.single else FLOAT64


def read(X: Any, *, vector: bool = False, gaps: bool = False) -> Table:
    """Read any supported input. `vector` admits one 1-D row; `gaps` turns masked entries to NaN."""
    names = None
    if type(X) is not np.ndarray:
        if is_instance(X, "dask.array", "Array"):
            _require_matrix(X.shape)
            return Table(X, "dask", _is_single(X.dtype))
        if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(X):
            if X.ndim != 1:
                return _read_sparse(X)
            X = X.toarray()
        elif is_instance(X, "pandas", "DataFrame"):
            names, X = _names(X.columns), _pandas_values(X)
        elif vector and is_instance(X, "pandas", "Series"):
            names = _names(X.index)
        elif is_instance(X, "polars", "DataFrame"):
            names, X = _names(X.columns), X.to_numpy()
        elif is_instance(X, "numpy.ma", "MaskedArray") and np.ma.is_masked(X):
            if not gaps:
                raise ValueError(f"X has {X.mask.sum()} masked entries; fill or drop them")
            X = np.where(X.mask, np.nan, X.data)
        X = np.asarray(X)
    X = _real(X)
    vector = vector and X.ndim == 1
    if vector:
        X = X[None]
    _require_matrix(X.shape)
    return Table(X, "dense", _is_single(X.dtype), names, vector)


def read_sized(X: Any, *, rows: int, gaps: bool = False) -> Table:
    """Read input of a known shape, with at least one column and this many rows."""
    table = read(X, gaps=gaps)
    if table.kind == "dask" and np.isnan(table.shape).any():
        table = table._replace(data=table.data.copy().compute_chunk_sizes())
    shape = table.shape
    for size, least, noun in (shape[0], rows, "sample"), (shape[1], 1, "feature"):
        if size < least:  # in the words that scikit-learn's checks expect
            raise ValueError(
                f"X has {size} {noun}(s) (shape={shape}) while a minimum of {least} is required."
            )
    return table


def read_weights(sample_weight: Any, rows: int) -> Array | None:
    """One finite, non-negative float64 per row."""
    if sample_weight is None:
        return None
    if is_instance(sample_weight, "numpy.ma", "MaskedArray") and sample_weight.mask.any():
        raise ValueError("sample_weight has masked entries; fill them")
    weights = np.asarray(_real(np.asarray(sample_weight), "sample_weight"), FLOAT64, order="C")
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight must have shape ({rows},), got {weights.shape}")
    valid = (weights >= 0) & (weights < np.inf)
    if not valid.all():
        row = valid.argmin()
        raise ValueError(
            f"sample_weight must be finite and at least 0, got {weights[row]} in row {row}"
        )
    return weights


def require_kind(table: Table, kinds: tuple[Kind, ...], user: str) -> None:
    if table.kind not in kinds:
        raise TypeError(f"{user} does not take {table.kind} input, only {' or '.join(kinds)}")


def require_columns(table: Table, width: int, names: Array | None, user: str) -> None:
    """The width and, where both sides have them, the names that were seen before."""
    if names is not None and table.names is not None:
        require_same_names(table.names, names)
    if table.shape[1] != width:
        raise ValueError(
            f"X has {table.shape[1]} features, but {user} is expecting {width} features as input"
        )


def require_same_names(names: Array, expected: Array) -> None:
    if np.array_equal(names, expected):
        return
    unseen, absent = sorted({*names} - {*expected}), sorted({*expected} - {*names})
    if unseen or absent:
        raise ValueError(
            f"the column names differ from those seen before: new {unseen[:5]}, absent {absent[:5]}"
        )
    raise ValueError(
        f"the columns must be in the order seen before, which starts {list(expected[:5])}"
    )


def is_instance(value: object, module: str, name: str) -> bool:
    """`isinstance` for an optional library: if it was never imported, it made no objects."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def cast(values: Array, dtype: np.dtype[Any]) -> Array:
    """In the dtype of results. A variance can leave float32's range while the data does not."""
    with np.errstate(over="ignore", under="ignore"):
        return values.astype(dtype, copy=False)


def squares(values: Array) -> Array:
    """Variances from standard deviations. They can leave the range of float64 too."""
    with np.errstate(over="ignore", under="ignore"):
        return values * values


def _is_single(dtype: np.dtype[Any]) -> bool:
    return dtype.char in "fe" or (dtype.kind == "V" and dtype.name == "bfloat16")


def _require_matrix(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"expected a 2-D array with one sample per row, got shape {shape}. Reshape your data"
        )


def _real(X: Array, name: str = "X") -> Array:
    """X itself if the core can read its dtype, else a converted copy."""
    dtype = X.dtype
    if (dtype.kind in "fiub" and dtype.itemsize <= 8) or _is_single(dtype):
        return X if dtype.isnative else X.astype(dtype.newbyteorder("="))
    for kind in set(map(type, X.flat)) if dtype.kind == "O" else ():
        if issubclass(kind, (complex, np.complexfloating, str, bytes)):  # NumPy would convert these
            raise ValueError(f"{name} must hold real numbers, got {kind.__name__} in dtype object")
    if dtype.kind in "fO":
        return X.astype(FLOAT64)
    if dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} has dtype {dtype}")
    raise ValueError(f"{name} must hold real numbers, got dtype {dtype}")


def _names(columns: Any) -> Array | None:
    names = np.array(columns, dtype=object)
    return names if all(isinstance(name, str) for name in names) else None


def _pandas_values(frame: Any) -> Any:
    dtypes = set(frame.dtypes.tolist())
    uniform = len(dtypes) == 1 and all(isinstance(dtype, np.dtype) for dtype in dtypes)
    stored = [_stored_dtype(dtype) for dtype in dtypes]
    if uniform or any(dtype.kind not in "fiub" for dtype in stored):
        return frame.to_numpy()
    # Left to pandas, mixed columns would become Python objects, or integers that cannot hold NaN.
    single = all(dtype.kind == "f" and dtype.itemsize <= 4 for dtype in stored)
    return frame.to_numpy(FLOAT32 if single else FLOAT64, na_value=np.nan)


def _stored_dtype(dtype: Any) -> Any:
    """That of the values behind a categorical or sparse column."""
    if dtype.name == "category":
        return dtype.categories.dtype
    return dtype.subtype if is_instance(dtype, "pandas", "SparseDtype") else dtype


def _read_sparse(X: Any) -> Table:
    _require_matrix(X.shape)
    if X.format not in ("csr", "csc"):
        X = X.tocoo(copy=True).tocsr()  # making the copy checks the indices
    single = _is_single(X.dtype)
    narrow = X.indptr.dtype == X.indices.dtype == np.int32
    starts, indices = (
        np.require(part, np.int32 if narrow else np.int64, ("C", "A"))
        for part in (X.indptr, X.indices)
    )
    values = np.require(_real(X.data), FLOAT32 if single else FLOAT64, ("C", "A"))
    # SciPy trusts its indices, so the core must check them before SciPy works on them.
    data = _core.Sparse(starts, indices, values, X.shape, X.format == "csr")
    if data.canonical:
        return Table(data, "sparse", single, matrix=X)
    tidy = type(X)((values, indices, starts), X.shape, copy=True)
    tidy.sum_duplicates()
    return _read_sparse(tidy)
