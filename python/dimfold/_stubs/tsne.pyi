from .._core import Array, Data, Run

class TsneNeighbourhood:
    """Affinities are a Gaussian of this perplexity over the `count` nearest neighbours."""

    def __init__(self, metric: str, count: int, perplexity: float, /) -> None: ...

class TsneOptions:
    def __init__(
        self,
        exaggeration: float,
        early_rate: float,
        late_rate: float,
        angle: float,
        max_iter: int,
        patience: int,
        min_gradient: float,
    ) -> None: ...

def tsne_random_start(rows: int, axes: int, seed: int, /) -> Array: ...
def tsne_principal_start(data: Data, axes: int, run: Run, /) -> Array: ...
def fit_tsne(
    data: Data, near: TsneNeighbourhood, start: Array, options: TsneOptions, run: Run, /
) -> tuple[Array, float, int]:
    """The map, its divergence and the steps taken. Features must be C-ordered floats."""

def tsne_place(
    data: Data, queries: Data, near: TsneNeighbourhood, map: Array, angle: float, run: Run, /
) -> Array:
    """Positions on the map of `data`, which is not read if the queries are distances."""

def tsne_neighbours(data: Data, near: TsneNeighbourhood, run: Run, /) -> Array:
    """The indices of each row's neighbours, nearest first."""

def tsne_gradient(
    data: Data, near: TsneNeighbourhood, map: Array, angle: float, run: Run, /
) -> tuple[Array, float]:
    """The gradient of the divergence at this map, and the divergence."""
