"""Fitted attributes, declared as data.

A class lists its attributes as fields, such as ``components_ = Floats("k", "d")``. The one
declaration makes the attribute read-only, drops cached maps when it is assigned, saves it, and
checks it on loading. A letter stands for a size that must agree wherever it appears.
"""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from ._input import Array, cast, read

if TYPE_CHECKING:
    from ._estimator import Estimator

T = TypeVar("T")


class Record:
    """What a model file holds: JSON values and arrays by name. Reading an entry removes it."""

    def __init__(self, attributes: dict[str, Any], arrays: dict[str, Array]) -> None:
        self.attributes = attributes
        self.arrays = arrays
        self._sizes: dict[str, int] = {}

    def take(self, name: str, *shape: str | int, kinds: str = "f") -> Array:
        """An array of this shape, and of a dtype whose NumPy kind is in `kinds`."""
        if name not in self.arrays:
            raise ValueError(f"the array {name} is absent")
        array = self.arrays.pop(name)
        dtype = array.dtype
        if dtype.kind not in kinds or dtype.itemsize not in (4, 8) or array.ndim != len(shape):
            raise ValueError(f"{name} cannot have dtype {dtype} and shape {array.shape}")
        for size, actual in zip(shape, array.shape, strict=True):
            self.agree(name, size, actual)
        return array.astype(dtype.newbyteorder("="), copy=False)

    def take_group(self, prefix: str) -> dict[str, Array]:
        """The arrays called ``prefix.key``, by key and unchecked."""
        names = [name for name in self.arrays if name.startswith(prefix + ".")]
        return {name[len(prefix) + 1 :]: self.arrays.pop(name) for name in names}

    def agree(self, name: str, size: str | int, actual: int) -> None:
        expected = self._sizes.setdefault(size, actual) if isinstance(size, str) else size
        if actual != expected:
            raise ValueError(f"{name} has a size of {actual} where the rest implies {expected}")


class Field(Generic[T]):
    """A fitted attribute. A fit may omit an `optional` one, and set a `nullable` one to None."""

    def __init__(self, *, optional: bool = False, nullable: bool = False) -> None:
        self.optional = optional
        self.nullable = nullable

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, model: Estimator | None, owner: type | None = None) -> T:
        if model is None:
            return self  # type: ignore[return-value]
        values = model._values
        if self.name not in values and not (values and self.optional):
            values = model._fitted
        if self.name not in values:
            raise AttributeError(f"this {type(model).__name__} has no {self.name}")
        return values[self.name]  # type: ignore[no-any-return]

    def __set__(self, model: Estimator, value: T) -> None:
        model._install({**(model._values and model._fitted), self.name: copy.deepcopy(value)})

    def freeze(self, value: Any) -> Any:
        """The form in which a model holds the value."""
        return value

    def share(self, value: Any) -> Any:
        """The value for a copy of the model: itself, unless it can change."""
        return value

    def write(self, value: Any, record: Record) -> None:
        raise NotImplementedError

    def read(self, record: Record) -> Any:
        """Take the value from a file, or raise ValueError."""
        raise NotImplementedError


class Scalar(Field[T]):
    """An int, float, str or bool. An int can be the `size` that a letter stands for."""

    def __init__(self, kind: type[T], size: str | None = None, **options: bool) -> None:
        super().__init__(**options)
        self.kind: Any = kind
        self.size = size

    def write(self, value: Any, record: Record) -> None:
        record.attributes[self.name] = self.kind(value)

    def read(self, record: Record) -> Any:
        value: Any = record.attributes.pop(self.name, None)
        if type(value) is not self.kind or value != value or (self.kind is int and value < 0):
            raise ValueError(f"{self.name} cannot be {value!r}")
        if self.size:
            record.agree(self.name, self.size, value)
        return value


class Floats(Field[Array]):
    """A float32 or float64 array. It holds no NaN and, if `finite`, no infinity."""

    def __init__(self, *shape: str | int, finite: bool = True, **options: bool) -> None:
        super().__init__(**options)
        self.shape = shape
        self.finite = finite

    def freeze(self, value: Any) -> Any:
        array = np.asarray(value)
        return read_only(array if array.dtype.char in "fd" else array.astype(np.float64))

    def write(self, value: Any, record: Record) -> None:
        record.arrays[self.name] = value

    def read(self, record: Record) -> Any:
        array = record.take(self.name, *self.shape)
        if not np.isfinite(array).all() and (self.finite or np.isnan(array).any()):
            raise ValueError(f"{self.name} holds NaN or infinity")
        return array


class Precise(Floats):
    """An array that is held and saved in float64, and shown in the dtype of the model.

    Maps use the float64 value, ``model._fitted[name]``: the rounding of a large float32 mean would
    otherwise show in every score.
    """

    def __get__(self, model: Estimator | None, owner: type | None = None) -> Array:
        value = super().__get__(model, owner)
        if model is None or value is None:
            return value
        return read_only(cast(value, model._dtype))

    def freeze(self, value: Any) -> Any:
        return read_only(np.asarray(value, np.float64))


class Names(Field[Array]):
    """The names of the input columns."""

    def freeze(self, value: Any) -> Any:
        return read_only(np.asarray(value, object))

    def write(self, value: Any, record: Record) -> None:
        record.attributes[self.name] = list(value)

    def read(self, record: Record) -> Any:
        names = record.attributes.pop(self.name, None)
        if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
            raise ValueError(f"{self.name} must be a list of strings")
        record.agree(self.name, "d", len(names))
        return names


class SparseRows(Field[Any]):
    """A SciPy CSR array."""

    _PARTS = ("data", "indices", "indptr")

    def __init__(self, rows: str, columns: str) -> None:
        super().__init__()
        self.shape = rows, columns

    def freeze(self, value: Any) -> Any:
        from scipy.sparse import csr_array

        matrix = csr_array(value)
        for part in self._PARTS:
            setattr(matrix, part, read_only(getattr(matrix, part)))
        return matrix

    def write(self, value: Any, record: Record) -> None:
        record.attributes[self.name] = list(map(int, value.shape))
        record.arrays.update({f"{self.name}.{part}": getattr(value, part) for part in self._PARTS})

    def read(self, record: Record) -> Any:
        from scipy.sparse import csr_array

        shape = tuple(record.attributes.pop(self.name))
        for size, actual in zip(self.shape, shape, strict=True):
            record.agree(self.name, size, actual)
        data, indices, starts = (
            record.take(f"{self.name}.{part}", f"{self.name}.{size}", kinds=kinds)
            for part, size, kinds in zip(self._PARTS, ("nnz", "nnz", "lines"), "fii", strict=True)
        )
        if not np.isfinite(data).all():
            raise ValueError(f"{self.name} holds NaN or infinity")
        return read(csr_array((data, indices, starts), shape)).matrix


class Rows(SparseRows):
    """Rows that are dense or sparse, as they were given."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._dense = Floats(*self.shape)
        self.name = self._dense.name = name
        self.nullable = True

    def freeze(self, value: Any) -> Any:
        return super().freeze(value) if hasattr(value, "tocsr") else self._dense.freeze(value)

    def write(self, value: Any, record: Record) -> None:
        (super().write if hasattr(value, "tocsr") else self._dense.write)(value, record)

    def read(self, record: Record) -> Any:
        return (super().read if self.name in record.attributes else self._dense.read)(record)


class Indices(Floats):
    """An int64 array."""

    def freeze(self, value: Any) -> Any:
        return read_only(np.asarray(value, np.int64))

    def read(self, record: Record) -> Any:
        return record.take(self.name, *self.shape, kinds="i")


class derived(Generic[T]):
    """A read-only property that is computed once per fit and per setting of the parameters."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute = compute
        self.name = compute.__name__
        self.__doc__ = compute.__doc__

    def __get__(self, model: Estimator | None, owner: type | None = None) -> T:
        if model is None:
            return self  # type: ignore[return-value]
        cache = model._cache if model._values else {}
        if self.name not in cache:
            cache[self.name] = self.compute(model)
        return cache[self.name]  # type: ignore[no-any-return]

    def __set__(self, model: Estimator, value: T) -> None:
        raise AttributeError(f"{self.name} follows from the other attributes and cannot be set")


def read_only(array: Array) -> Array:
    view = array.view()
    view.setflags(write=False)
    return view
