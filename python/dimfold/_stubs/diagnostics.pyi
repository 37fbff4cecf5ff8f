from .._core import AffineMap, Array, Data, Run

def squared_scores(data: Data, whiten: AffineMap, single: bool, run: Run) -> Array:
    """‖whiten(x)‖² for each row."""

def log_densities(
    data: Data,
    whiten: AffineMap,
    colour: AffineMap | None,
    mean: Array,
    factors: Array,
    at_mean: float,
    residual_weight: float,
    most_residual: float,
    single: bool,
    run: Run,
) -> Array:
    """See `Density` in cpp/methods/distances.h. Its `standard` is (x − mean)·factors."""

def model_covariance(
    components: Array, deviations: Array, noise: float, scale: Array | None, inverse: bool, run: Run
) -> Array:
    """The d×d covariance of probabilistic PCA, or its inverse, in the dtype of `components`."""

def pair_distances(data: Data, run: Run) -> Array:
    """The distances of the pairs of rows (1, 0), (2, 0), (2, 1), ..."""

def varimax(
    loadings: Array, normalize: bool, tol: float, max_sweeps: int, run: Run
) -> tuple[Array, Array, bool]:
    """(rotated, rotation, converged)."""
