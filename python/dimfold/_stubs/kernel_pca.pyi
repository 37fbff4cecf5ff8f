from typing import TypeAlias, final

from .._core import Array, Data, Run

# weights, centre, offset, and the rows that are landmarks
_Expansion: TypeAlias = tuple[Array, Array, float, Array | None]
# the map, values, vectors in rows, whether float32 is enough, iterations, whether converged
_KernelFit: TypeAlias = tuple[_Expansion, Array, Array, bool, int, bool]
# the map, and the mean to add to its result
_Preimage: TypeAlias = tuple[_Expansion, Array]

@final
class Kernel:
    """k(x, y) − offset, for "rbf", "laplacian", "poly" or "sigmoid"."""

    def __init__(
        self, name: str, gamma: float, degree: float, coef0: float, offset: float, /
    ) -> None: ...

@final
class KernelOptions:
    """`count` is −1 for all."""

    def __init__(
        self,
        count: int,
        solver: str,
        single: bool,
        tol: float,
        max_iter: int,
        power_steps: int,
        landmarks: int,
        seed: int,
        cache_bytes: float,
    ) -> None: ...

class _KernelMap:
    """z = (k(x, points) − centre) weights + bias."""

    def __init__(
        self,
        kernel: Kernel,
        points: Data,
        weights: Array,
        centre: Array,
        bias: Array | None,
        run: Run,
        /,
    ) -> None: ...

@final
class KernelMap32(_KernelMap):
    def apply(self, data: Data, run: Run, /) -> Array | None:
        """None if float32 overflows."""

@final
class KernelMap64(_KernelMap):
    def apply(self, data: Data, run: Run, /) -> Array: ...

def unit_rows(x: Data, run: Run, /) -> Array:
    """Each row over its length, in float64; for CSR, the stored values of that."""

def usable_memory_bytes() -> float: ...
def fit_kernel_pca(kernel: Kernel, x: Data, options: KernelOptions, run: Run, /) -> _KernelFit: ...
def fit_kernel_pca_to_matrix(matrix: Data, options: KernelOptions, run: Run, /) -> _KernelFit: ...
def fit_kernel_pca_to_features(x: Data, options: KernelOptions, run: Run, /) -> _KernelFit: ...
def fit_preimage(
    kernel: Kernel, scores: Data, x: Data, alpha: float, options: KernelOptions, run: Run, /
) -> _Preimage: ...
def fit_preimage_to_matrix(matrix: Data, x: Data, alpha: float, run: Run, /) -> _Preimage: ...
def fit_preimage_to_features(features: Data, x: Data, alpha: float, run: Run, /) -> _Preimage: ...
