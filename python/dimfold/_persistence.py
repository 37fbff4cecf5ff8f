"""The model file: an ``.npz`` archive of plain arrays.

Its entry ``header`` is a 0-d text array of JSON with the keys ``format``, ``class``, ``params`` and
``attributes``. Every other entry is a fitted array or an array-valued parameter. Files must open in
every later release, so a field that is added to a class later must be optional.
"""

from __future__ import annotations

import io
import json
import os
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

import dimfold

from ._checks import is_generator
from ._errors import NotFittedError
from ._estimator import Estimator
from ._fields import Record
from ._input import Array

FORMAT = 1


def save(model: Estimator, path: str | os.PathLike[str]) -> None:
    name = type(model).__name__
    if _model_class(name) is not type(model):
        raise TypeError(f"only dimfold's own classes can be saved; pickle this {name} instead")
    model._check_params()
    try:
        values = model._fitted
    except NotFittedError:
        values = model._values  # a stream that is still too short to solve can be resumed
        if not values:
            raise
    record, params = Record({}, {}), {}
    for key, value in values.items():
        if value is None:
            record.attributes[key] = None
        else:
            model._fields[key].write(value, record)
    for key, value in model.get_params().items():
        if isinstance(value, np.ndarray):
            record.arrays[f"params.{key}"] = value
        else:
            params[key] = value
    header = {"format": FORMAT, "class": name, "params": params, "attributes": record.attributes}
    text = np.array(json.dumps(header, default=_plain))
    _write_atomically(Path(path), {"header": text, **record.arrays})


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. Nothing in the file is executed.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    estimator
        It gives the same bits as the model that was saved.

    Raises
    ------
    ValueError
        If the file is damaged, inconsistent, or in the format of a newer release.
    """
    with open(path, "rb") as file:
        try:
            return _build(_read_arrays(file))
        except (ImportError, MemoryError):
            raise
        except Exception as error:  # damage surfaces from the parsers under a dozen types
            raise ValueError(f"cannot load {os.fspath(path)!r} as a model: {error}") from error


def _plain(value: object) -> object:
    """The JSON form of a parameter that has none of its own."""
    if isinstance(value, np.generic):
        return value.item()
    if is_generator(value):
        return None
    raise TypeError(f"a model file cannot hold the parameter {value!r}; pickle the model instead")


def _write_atomically(path: Path, arrays: dict[str, Array]) -> None:
    # Not tempfile, whose files only their owner may read.
    draft = path.with_name(f".dimfold-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                for name, array in arrays.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                        np.save(entry, array, allow_pickle=False)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        with suppress(FileNotFoundError):
            draft.unlink()


def _read_arrays(file: IO[bytes]) -> dict[str, Array]:
    # Reading an entry whole verifies its checksum before NumPy parses any of it.
    with zipfile.ZipFile(file) as archive:
        return {
            name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
            for name in archive.namelist()
        }


def _model_class(name: object) -> type[Estimator] | None:
    found = getattr(dimfold, name) if isinstance(name, str) and name in dimfold._EXPORTS else None
    return found if isinstance(found, type) and issubclass(found, Estimator) else None


def _read_header(arrays: dict[str, Array]) -> dict[str, Any]:
    header = json.loads(arrays.pop("header").item()) if "header" in arrays else None
    if not isinstance(header, dict):
        raise ValueError("it has no valid header")
    if header.get("format") != FORMAT:
        raise ValueError(
            f"it has format {header.get('format')!r}, and dimfold {dimfold.__version__} reads "
            f"format {FORMAT}"
        )
    for key in "params", "attributes":
        if not isinstance(header.get(key), dict):
            raise ValueError(f"its {key} are not a mapping")
    return header


def _build(arrays: dict[str, Array]) -> Estimator:
    header = _read_header(arrays)
    cls = _model_class(header.get("class"))
    if cls is None:
        raise ValueError(f"its class {header.get('class')!r} is not a model of this release")
    record = Record(header["attributes"], arrays)
    # JSON has no tuples.
    params = {key: tuple(v) if isinstance(v, list) else v for key, v in header["params"].items()}
    model = cls().set_params(**params, **record.take_group("params"))
    model._check_params()

    stored = {name.partition(".")[0] for name in (*record.attributes, *record.arrays)}
    values = {}
    for name, field in cls._fields.items():
        if field.nullable and record.attributes.get(name, ...) is None:
            values[name] = record.attributes.pop(name)
        elif name in stored:
            values[name] = field.read(record)
    needed = ["n_features_in_"] if cls._is_deferred(values) else cls._fields
    if absent := [name for name in needed if name not in values and not cls._fields[name].optional]:
        raise ValueError(f"it lacks {', '.join(absent)}")
    if unknown := [*record.attributes, *record.arrays]:
        raise ValueError(f"it has unknown entries: {', '.join(unknown)}")
    model._install(values)._check_loaded()
    return model
