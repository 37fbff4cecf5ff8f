"""Data frames as results, by `set_output` or scikit-learn's global setting."""

import sys
from typing import Any

import numpy as np

from ._checks import choice
from ._input import Array, is_instance

CONTAINERS = ("default", "pandas", "polars")


def global_container() -> str:
    get_config = getattr(sys.modules.get("sklearn"), "get_config", None)
    return get_config()["transform_output"] if get_config else "default"


def as_frame(container: str, Z: Any, names: Array, source: Any) -> Any:
    """Z as a frame, with the index of `source` if both are of pandas."""
    choice("transform_output", container, CONTAINERS)
    if not isinstance(Z, np.ndarray):
        raise ValueError(
            f"a {container} frame cannot hold a sparse or Dask result; "
            "use set_output(transform='default')"
        )
    if container == "polars":
        import polars

        return polars.DataFrame(Z, schema=list(names), orient="row")
    import pandas

    index = source.index if is_instance(source, "pandas", "DataFrame") else None
    return pandas.DataFrame(Z, index=index, columns=names, copy=False)
