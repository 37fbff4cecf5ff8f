from .._core import Array, Data, Run
