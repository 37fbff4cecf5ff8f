from typing import final

from .._core import Array, Data, Run

@final
class NmfOptions:
    def __init__(
        self,
        beta: float,
        multiplicative: bool,
        on_w: tuple[float, float],
        on_h: tuple[float, float],
        gaps: bool,
        single: bool,
        shuffle: bool,
        tol: float,
        max_iter: int,
    ) -> None: ...

def fit_nmf(
    data: Data,
    options: NmfOptions,
    rank: int,
    start: str,
    seed: int,
    given: tuple[Array, Array] | None,
    run: Run,
    /,
) -> tuple[Array, int, bool]: ...
def nmf_scores(
    data: Data, components: Array, options: NmfOptions, with_error: bool, run: Run, /
) -> tuple[Array, float, bool]: ...
