from typing import final

from .._core import AffineMap, Array, Data, Run

@final
class Network:
    """Affine maps with an activation between each and the next."""

    def __init__(self, maps: tuple[AffineMap, ...], activation: str, /) -> None: ...
    def apply(self, data: Data, single: bool, run: Run, /) -> Array: ...
    def apply_if_plain(self, x: object, /) -> Array | None:
        """The image of one contiguous, finite float vector; None for anything else."""

    def reconstruction_errors(
        self, data: Data, decoder: Network, single: bool, run: Run, /
    ) -> Array: ...

@final
class AutoencoderOptions:
    scale: bool
    may_round: bool
    max_epochs: int
    batch_size: int
    learning_rate: float
    noise: float
    held_out: int
    patience: int
    tol: float
    seed: int
    def __init__(self, widths: list[int], activation: str, /) -> None: ...

@final
class AutoencoderFit:
    mean: Array
    scale: Array
    losses: list[float]
    held_out_losses: list[float]
    best_epoch: int
    converged: bool
    def weights(self, single: bool, /) -> list[Array]:
        """Of each layer: one row per input, then the row of biases."""

def fit_autoencoder(data: Data, options: AutoencoderOptions, run: Run, /) -> AutoencoderFit: ...
def autoencoder_gradient(
    data: Data, layers: list[Array], activation: str, may_round: bool, /
) -> list[Array]:
    """Of half the sum of squared errors, as training computes it, laid out like `layers`."""
