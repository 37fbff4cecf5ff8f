"""What every estimator shares: parameters, the fitted state, and scikit-learn's protocol."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext, suppress
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from . import _checks, _core
from ._errors import NotFittedError
from ._fields import Field, Names, Scalar
from ._input import FLOAT64, Kind, Table, read, read_sized, require_columns, require_kind

if TYPE_CHECKING:
    from os import PathLike

    from typing_extensions import Self


class Estimator:
    """The base of all models.

    A subclass stores its arguments in `__init__`, `n_threads` among them, and declares its fitted
    attributes as fields. Its `fit` calls `_read_training`, computes under `_running`, and ends with
    `_commit`, which replaces the whole fit at once, so that a failure leaves the previous one.
    """

    n_threads: int | None
    verbose: bool = False

    n_features_in_ = Scalar(int, "d")
    feature_names_in_ = Names(optional=True)

    _kinds: ClassVar[tuple[Kind, ...]] = ("dense",)  # the input that `fit` takes
    _defaults: ClassVar[dict[str, Any]] = {}  # of the arguments of `__init__`
    _fields: ClassVar[dict[str, Field[Any]]] = {}
    _values: dict[str, Any] = {}  # noqa: RUF012 - by field; replaced, never changed
    _cache: dict[str, Any] = {}  # noqa: RUF012 - of `derived` properties; each fit has its own

    def __init_subclass__(cls) -> None:
        members = {name: item for base in cls.__mro__[::-1] for name, item in vars(base).items()}
        cls._fields = {name: item for name, item in members.items() if isinstance(item, Field)}
        init: Any = cls.__init__
        if code := getattr(init, "__code__", None):
            names = code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount]
            positional = names[: code.co_argcount - 1][::-1]
            given = dict(zip(positional, (init.__defaults__ or ())[::-1], strict=False))
            given.update(init.__kwdefaults__ or {})
            cls._defaults = {name: given.get(name, ...) for name in names}

    def __setattr__(self, name: str, value: Any) -> None:
        if self._values and name in self._defaults and name not in ("n_threads", "verbose"):
            with suppress(ValueError):
                _ = self._fitted  # deferred work belongs to the parameters that it was given
        object.__setattr__(self, name, value)
        if self._values:  # maps depend on parameters such as `whiten`, as well as on the fit
            object.__setattr__(self, "_cache", {})

    def __repr__(self) -> str:
        shown = ((name, repr(value)) for name, value in self.get_params().items())
        changed = [f"{name}={text}" for name, text in shown if text != repr(self._defaults[name])]
        return f"{type(self).__name__}({', '.join(changed)})"

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the arguments of the constructor by name. `deep` has no effect."""
        return {name: getattr(self, name) for name in self._defaults}

    def set_params(self, **params: Any) -> Self:
        """Change arguments of the constructor, and return the model. `fit` checks their values."""
        for name in params:
            _checks.choice(f"a parameter of {type(self).__name__}", name, self._defaults)
        for name, value in params.items():
            setattr(self, name, value)
        return self

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model to one file that `dimfold.load` reads, in any later release too.

        Parameters
        ----------
        path : str or path
            Used as given, with no suffix added. An existing file is replaced atomically. The format
            is NumPy's ``.npz``, with no pickle inside. A `random_state` that is a generator is
            saved as None.
        """
        from ._persistence import save

        save(self, path)

    def __getstate__(self) -> dict[str, Any]:
        values = {
            name: value if value is None else self._fields[name].share(value)
            for name, value in self._values.items()
        }
        return {**self.__dict__, "_values": values, "_cache": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._install(self._values)

    def __sklearn_is_fitted__(self) -> bool:
        return bool(self._values)

    def __sklearn_tags__(self) -> Any:
        # Only scikit-learn calls this, so the import costs nothing.
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        return Tags(
            estimator_type=None,
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags(preserves_dtype=["float64", "float32"]),
            input_tags=InputTags(sparse="sparse" in self._kinds, allow_nan=self._allows_gaps),
        )

    # What a subclass may override

    def _check_params(self) -> None:
        """Raise ValueError for a parameter that suits no data. Runs on fit, save and load."""
        _checks.optional_count("n_threads", self.n_threads)

    def _check_loaded(self) -> None:
        """Raise ValueError if the fields of a file disagree in a way that shapes cannot say."""

    @property
    def _allows_gaps(self) -> bool:
        """Whether NaN stands for a missing entry."""
        return False

    @property
    def _dtype(self) -> np.dtype[Any]:
        """The dtype in which `Precise` fields are shown."""
        return getattr(self._fitted.get("components_"), "dtype", FLOAT64)

    @property
    def _fitted(self) -> dict[str, Any]:
        """The values of the fields, with any deferred work done."""
        if not self._values:
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self._values

    @staticmethod
    def _is_deferred(values: dict[str, Any]) -> bool:
        """Whether `_fitted` has yet to compute the fields that these values lack."""
        return False

    # What a subclass calls

    @property
    def _threads(self) -> int:
        return _checks.optional_count("n_threads", self.n_threads)

    @property
    def _run(self) -> _core.Run:
        """A run without a progress bar."""
        return _core.Run(self._threads)

    def _running(self) -> AbstractContextManager[_core.Run]:
        """A run with a progress bar if the model is verbose."""
        if not self.verbose:
            return nullcontext(self._run)
        from ._progress import progress_bar

        return progress_bar(type(self).__name__, self._threads)

    def _read_training(self, X: Any, rows: int = 1) -> Table:
        """Check the parameters, and read data of at least this many rows."""
        self._check_params()
        table = read_sized(X, rows=rows, gaps=self._allows_gaps)
        require_kind(table, self._kinds, type(self).__name__)
        return table

    def _read_features(self, X: Any) -> Table:
        """Read a batch or one vector with the columns that were seen at fit."""
        width = self.n_features_in_
        table = read(X, vector=True, gaps=self._allows_gaps)
        require_columns(table, width, self._values.get("feature_names_in_"), type(self).__name__)
        return table

    def _commit(self, table: Table, **values: Any) -> Self:
        """Replace the fit by these fields and the width and names of the training data."""
        return self._install({**column_fields(table.shape[1], table.names), **values})

    def _install(self, values: dict[str, Any]) -> Self:
        fields = self._fields
        self._values = {
            name: value if value is None else fields[name].freeze(value)
            for name, value in values.items()
        }
        return self

    def _twin(self, values: dict[str, Any]) -> Self:
        """A model with the same parameters and these fields."""
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin._install(values)

    def _snapshot(self) -> Self:
        """A copy for serving. It shares the arrays, and no later call on this model reaches it."""
        return self._twin(self._fitted)


def column_fields(width: int, names: Any) -> dict[str, Any]:
    if names is None:
        return {"n_features_in_": width}
    return {"n_features_in_": width, "feature_names_in_": names}
