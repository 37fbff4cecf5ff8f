"""The native core. Its functions check what memory safety needs; `dimfold` checks the rest.

`Data` is a 2-D array of any real dtype up to 64 bits (bool and bfloat16 too) in native byte order,
with any strides, or a canonical `Sparse`. It is read in place. NaN or infinity in it raises
ValueError with the value and its position. `weights` are non-negative, one per row. Parameters of
type `Array` are small, and are converted to float64. Results are float64 unless a `single` flag
asks for float32. An impossible allocation raises MemoryError.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, final

from numpy.typing import NDArray

from ._stubs.autoencoder import *  # noqa: F403
from ._stubs.cca import *  # noqa: F403
from ._stubs.diagnostics import *  # noqa: F403
from ._stubs.ica import *  # noqa: F403
from ._stubs.kernel_pca import *  # noqa: F403
from ._stubs.nmf import *  # noqa: F403
from ._stubs.tsne import *  # noqa: F403

Array: TypeAlias = NDArray[Any]
Data: TypeAlias = Array | Sparse

# Runtime

class Run:
    """How a call runs. `progress(stage, share_done)` is called at most ten times a second."""

    def __init__(
        self, threads: int = 0, progress: Callable[[str, float], None] | None = None
    ) -> None: ...

def default_threads() -> int: ...
def set_default_threads(threads: int) -> None:
    """0 restores the number of usable CPUs. The C symbol `dimfold_threads` marks this library."""

def cgroup_cpu_quota(membership_file: str, mount: str) -> float: ...
def limit_instruction_set(name: str) -> None: ...
def build_info() -> dict[str, Any]:
    """The keys are isa, available_isas, compiler and eigen."""

def peak_rates() -> dict[str, float]:
    """Operations per second for float32, float64 and int16, and bytes for read and cache."""

# Input

class Sparse:
    """CSR or CSC arrays, held without a copy. Indices out of range raise ValueError.

    The arrays are contiguous, `starts` and `indices` are both int32 or both int64, and `values` is
    float32 or float64.
    """

    def __init__(
        self, starts: Array, indices: Array, values: Array, shape: tuple[int, int], by_rows: bool
    ) -> None: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def canonical(self) -> bool:
        """Whether the indices of every line rise strictly."""

def require_finite(data: Data, run: Run) -> None: ...

# Linear algebra

def power_iteration(
    matrix: Array, count: int, tol: float, max_iter: int, run: Run
) -> tuple[Array, Array, bool]:
    """(values, vectors in columns, converged). ValueError unless the matrix is symmetric."""

def svd(data: Data, count: int, single: bool, run: Run) -> tuple[Array, Array, Array]: ...
def pseudo_inverse(data: Data, run: Run) -> Array: ...

# Moments

class Moments:
    """Count, mean and scatter (the sum of centred outer products) of a stream of rows.

    A failed update changes nothing. With `diagonal`, only each column's own scatter is kept. An
    object must not be used by two threads at once.
    """

    def __init__(self, columns: int, diagonal: bool = False) -> None: ...
    def update(self, data: Data, weights: Array | None, run: Run) -> None: ...
    def merge(self, other: Moments) -> None: ...
    def copy(self) -> Moments: ...
    @property
    def columns(self) -> int: ...
    @property
    def rows(self) -> int: ...
    @property
    def weight(self) -> float: ...
    @property
    def mean(self) -> Array: ...
    def deviations(self) -> Array: ...
    def covariance(self, ddof: float, single: bool, consume: bool, run: Run) -> Array:
        """With `consume` the result may take over the storage, and the moments are then lost."""

    def fit(self, options: PcaOptions, run: Run) -> PcaFit:
        """The count may be up to d, however few rows were seen; -1 means min(rows, d)."""

    def state(self) -> dict[str, Array]:
        """Plain float64 arrays, which `from_state` checks for consistency."""

    @staticmethod
    def from_state(state: dict[str, Array]) -> Moments: ...
    @staticmethod
    def from_covariance(matrix: Array, run: Run) -> Moments:
        """With zero mean. ValueError unless the matrix is symmetric and finite."""

def short_covariance(data: Data, ddof: float, run: Run) -> Array:
    """In float32, with no d×d matrix of float64 but a copy of the rows."""

def scatter_product(
    data: Data, weights: Array | None, mean: Array, block: Array, run: Run
) -> Array:
    """(X − mean)ᵀ diag(weights) (X − mean) block, for a d×b block."""

# PCA

class PcaOptions:
    count: int  # components to keep, from 0 to min(n, d); -1 for all of them
    fraction: float  # if positive, keep the fewest that reach this share of the variance
    mle: bool  # keep the count of Minka's estimate; needs n >= d
    solver: str  # auto, power, covariance_eigh, gram_eigh, full, krylov, randomized or oja
    center: bool
    scale: bool
    ddof: float  # needed by `scale` alone
    single: bool  # float32 accuracy, and float32 components
    whiten: bool  # each kept value must be accurate beside itself, not just beside the largest
    leftover: bool  # also describe the variance that is left out
    impute: bool  # fit around NaN: dense data and a fixed count
    tol: float  # 0 for the default
    max_iter: int  # 0 for the default; the epochs of oja
    seed: int  # of randomized and oja
    oversamples: int  # of randomized and oja
    power_steps: int  # of randomized; -1 for the default
    batch_size: int  # of oja; 0 for the default

    def __init__(self) -> None:
        """All components by `auto`, centred, with ddof=1 and 10 oversamples."""

class PcaFit:
    components: Array  # k×d, with signs fixed
    singular_values: Array  # exactly 0 beyond the rank
    mean: Array  # zeros without `center`
    scale: Array | None  # 1 for a constant column
    norm: float  # the root of the sum of all squared singular values, kept or not
    weight: float  # the total weight of the rows, or their count
    solver: str
    iterations: int
    converged: bool
    leftover: Array  # see cpp/methods/pca/leftover.h; empty if unknown
    def variances(self, freedom: float) -> Array: ...
    def shares(self) -> Array: ...  # of the total variance

def fit_pca(data: Data, weights: Array | None, options: PcaOptions, run: Run) -> PcaFit: ...
def fit_pca_to_operator(
    diagonal: Moments, product: Callable[[Array], Array], options: PcaOptions, run: Run
) -> PcaFit:
    """Matrix-free. `product` is `scatter_product` summed over all the data, about the mean of
    `diagonal`, or about zero without `center`."""

def fill_gaps(
    data: Array, components: Array, shares: Array, mean: Array, scale: Array | None, run: Run
) -> Array:
    """A copy in which each NaN is replaced by its expected value, given the rest of its row."""

class Sketch:
    """A stream's leading subspace in O(d·rank) memory: an incremental SVD, or Oja's rule.

    A failed update changes nothing. An object must not be used by two threads at once.
    """

    def __init__(self, columns: int, rank: int, center: bool, oja: bool, seed: int) -> None: ...
    def update(self, data: Data, weights: Array | None, run: Run) -> None: ...
    @property
    def moments(self) -> Moments:
        """A copy of the stream's diagonal moments."""

    def fit(self, options: PcaOptions, run: Run) -> PcaFit:
        """Uses `count` (at most the rank) and `single`."""

    def state(self) -> dict[str, Array]: ...
    @staticmethod
    def from_state(state: dict[str, Array]) -> Sketch: ...

# Random projection

def gaussian_matrix(
    rows: int, columns: int, seed: int, scale: float, single: bool, run: Run
) -> Array: ...
def sparse_signs(
    rows: int, columns: int, density: float, seed: int, run: Run
) -> tuple[Array, Array, Array]:
    """CSR (starts, indices, values), with each entry ±1 with probability `density`."""

def project_sparse(data: Array, components: Sparse, single: bool, run: Run) -> Array:
    """data @ components.T, for CSR components."""

# Affine maps

class AffineMap:
    """z = matrix (x − centre) + bias. Immutable, and safe across threads.

    `matrix` is k×d, float32 or float64, in any order. It is held without a copy, and packed on
    first use. With `half` it is stored as float16; with `normalize` each z is scaled to length 1.
    `spread`, the standard deviation of each z, tells whether the centre can go into the bias.
    """

    def __init__(
        self,
        matrix: Array,
        centre: Array | None = None,
        bias: Array | None = None,
        spread: Array | None = None,
        half: bool = False,
        normalize: bool = False,
    ) -> None: ...
    def apply(self, data: Data, out: Array, run: Run) -> None:
        """`out` is n×k, float32 or float64, aligned, writeable, C-contiguous and apart from
        `data`; else ValueError. Its dtype is the precision of the arithmetic."""

def reconstruction_errors(
    data: Data, forward: AffineMap, backward: AffineMap, single: bool, run: Run
) -> Array:
    """‖x − backward(forward(x))‖² for each row, in bounded memory."""

@final
class Projector:
    """Calls a map with the least overhead.

    It handles a plain float32 or float64 ndarray (one vector or a batch) of the right width, with
    a fitting `out` or none; the result has the dtype of the input. Any other call goes to
    `delegate.call(x, out)`, and other attributes (`__reduce__` too) are read from `delegate`.
    With no delegate, such a call returns None. `threads` is 0 for the default.
    """

    def __init__(self, map: AffineMap, threads: int, delegate: object) -> None: ...
    def __call__(self, x: Any, out: Array | None = None) -> Array: ...
    @property
    def matrix(self) -> Array: ...
    @property
    def offset(self) -> Array: ...
    def inverse(self, z: Any, out: Array | None = None) -> Array: ...
