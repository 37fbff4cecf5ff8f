from .._core import AffineMap, Array, Data, Run

def squared_scores(data: Data, whiten: AffineMap, single: bool, run: Run) -> Array:
    """‖whiten(x)‖² for each row. `single` is the precision of the arithmetic, not of the result."""

def squared_scores_and_residuals(
    data: Data,
    whiten: AffineMap,
    colour: AffineMap,
    mean: Array,
    factors: Array,
    single: bool,
    run: Run,
) -> Array:
    """2×n: `squared_scores`, and ‖(x − mean)·factors − colour(whiten(x))‖²."""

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
