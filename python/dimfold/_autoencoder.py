"""A dense autoencoder."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from . import _checks, _core
from ._errors import ConvergenceWarning, warn
from ._fields import Field, Floats, Precise, Record, Scalar, derived
from ._input import Array, Table
from ._rows import by_rows
from ._transformer import Reconstructor

if TYPE_CHECKING:
    from collections.abc import Sequence

    from typing_extensions import Self

ACTIVATIONS = ("relu", "elu", "tanh", "identity")


class Layers(Field[tuple[Array, ...]]):
    """A matrix, or a vector, for each layer. The widths run from d to k and back."""

    def __init__(self, ndim: int) -> None:
        super().__init__()
        self.ndim = ndim

    def freeze(self, value: Any) -> Any:
        return tuple(map(Floats().freeze, value))

    def write(self, value: Any, record: Record) -> None:
        record.attributes[self.name] = len(value)
        record.arrays.update({f"{self.name}.{i}": array for i, array in enumerate(value)})

    def read(self, record: Record) -> Any:
        count = record.attributes.pop(self.name, None)
        if type(count) is not int or count % 2 or not 2 <= count <= len(record.arrays):
            raise ValueError(f"{self.name} cannot have {count!r} layers")
        record.agree(self.name, "layers", count)
        encoder = ["d", *(f"hidden {i}" for i in range(1, count // 2))]
        widths = [*encoder, "k", *encoder[::-1]]
        arrays = []
        for i in range(count):
            layer = Floats(*widths[i : i + 2][-self.ndim :])
            layer.name = f"{self.name}.{i}"
            arrays.append(layer.read(record))
        return arrays


class ActivationName(Scalar[str]):
    def read(self, record: Record) -> Any:
        name = super().read(record)
        _checks.choice(self.name, name, ACTIVATIONS)
        return name


class Autoencoder(Reconstructor):
    """A dense encoder and a mirrored decoder, trained by Adam on the squared error.

    `transform` encodes and `inverse_transform` decodes. The data is centred and scaled internally.

    Parameters
    ----------
    n_components : int, default=2
        The width of the code.
    hidden : sequence of int, default=(256,)
        The widths of the encoder's hidden layers; the decoder has them in reverse. With none the
        model is linear, and finds the subspace of PCA.
    activation : {"relu", "elu", "tanh", "identity"}, default="relu"
        Of the hidden layers. The code and the output are linear.
    max_epochs : int, optional
        The most passes over the training rows. None allows 1000, or 20,000 steps if that is more.
    batch_size : int, default=256
        Rows per step.
    learning_rate : float, default=1e-3
        Adam's step size, at the start.
    noise : float, default=0.0
        Train to remove Gaussian noise of this standard deviation, in units of `scale_`.
    scale : bool, default=False
        Divide each column by its own standard deviation, so that all count alike. By default all
        are divided by one number, which keeps the geometry.
    early_stopping : bool, default=True
        Halve the rate when the loss stalls, stop when it stays stalled, and keep the best epoch.
        False runs `max_epochs` on all rows at a constant rate.
    validation_fraction : float, default=0.1
        The share of rows that early stopping holds out and watches. If that is fewer than 10 rows,
        it watches the training loss.
    n_iter_no_change : int, default=10
        Stop after this many rounds without a gain of `tol`. A round is one epoch or, on small data,
        as many as make 20 steps.
    tol : float, default=1e-4
        As a share of the total variance.
    precision : {"mixed", "float32"}, default="mixed"
        Of training. "mixed" rounds the factors of large products to 16-bit integers.
    random_state : int, Generator or RandomState, optional
        Seeds the first weights, the held-out rows, the batches and the noise.
    n_threads : int, optional
        None uses the process-wide setting. Results do not depend on it.
    verbose : bool, default=False
        Draw a progress bar, with tqdm.

    Attributes
    ----------
    coefs_, intercepts_ : tuple of ndarray
        Layer i computes ``x @ coefs_[i] + intercepts_[i]``. The first half is the encoder.
    activation_ : str
        The activation that the weights were trained with.
    mean_, scale_ : ndarray of shape (d,)
        The network works on ``(X - mean_) / scale_``, which counts as 0 where the scale is 0.
    loss_curve_ : ndarray of shape (n_iter_,)
        The training error in each epoch, as a share of the scaled data's variance.
    validation_loss_curve_ : ndarray of shape (n_iter_,), or None
        The same for the held-out rows, after each epoch.
    n_iter_, best_epoch_ : int
        How many epochs ran, and after how many the weights were taken.
    n_components_, n_features_in_ : int

    Examples
    --------
    >>> import numpy as np, dimfold
    >>> t = np.linspace(0, 3, 1000)
    >>> arc = np.column_stack([np.cos(t), np.sin(t)])
    >>> model = dimfold.Autoencoder(1, hidden=(64,), random_state=0).fit(arc)
    >>> bool(model.reconstruction_error(arc).mean() < 0.005)
    True
    """

    coefs_ = Layers(2)
    intercepts_ = Layers(1)
    activation_ = ActivationName(str)
    mean_ = Precise("d")
    scale_ = Precise("d")
    loss_curve_ = Floats("epochs")
    validation_loss_curve_ = Floats("epochs", nullable=True)
    n_iter_ = Scalar(int, "epochs")
    best_epoch_ = Scalar(int)

    _kinds = ("dense", "sparse")

    def __init__(
        self,
        n_components: int = 2,
        *,
        hidden: Sequence[int] = (256,),
        activation: str = "relu",
        max_epochs: int | None = None,
        batch_size: int = 256,
        learning_rate: float = 1e-3,
        noise: float = 0.0,
        scale: bool = False,
        early_stopping: bool = True,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-4,
        precision: str = "mixed",
        random_state: Any = None,
        n_threads: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.hidden = hidden
        self.activation = activation
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.noise = noise
        self.scale = scale
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.precision = precision
        self.random_state = random_state
        self.n_threads = n_threads
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train on the rows of X, and return the model. Divergence raises ValueError.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, d)
        y : ignored
        """
        table = self._read_training(X)
        options = self._options(table.shape[0])
        with self._running() as run:
            fit = _core.fit_autoencoder(by_rows(table), options, run)
        if not fit.converged:
            warn(
                f"Autoencoder was still improving after {options.max_epochs} epoch(s); "
                "raise max_epochs or tol",
                ConvergenceWarning,
            )
        layers = fit.weights(table.single)
        return self._commit(
            table,
            n_components_=int(self.n_components),
            coefs_=[layer[:-1] for layer in layers],
            intercepts_=[layer[-1] for layer in layers],
            activation_=self.activation,
            mean_=fit.mean,
            scale_=fit.scale,
            loss_curve_=fit.losses,
            validation_loss_curve_=fit.held_out_losses or None,
            n_iter_=len(fit.losses),
            best_epoch_=fit.best_epoch,
        )

    def transform(self, X: Any) -> Any:
        # One vector takes microseconds, so even the call to a descriptor would show.
        z = (self._cache.get("_encoder") or self._encoder).apply_if_plain(X)
        return super().transform(X) if z is None else z

    def inverse_transform(self, X: Any) -> Any:
        x = self._decoder.apply_if_plain(X)
        return super().inverse_transform(X) if x is None else x

    transform.__doc__ = Reconstructor.transform.__doc__
    inverse_transform.__doc__ = Reconstructor.inverse_transform.__doc__

    def _check_params(self) -> None:
        super()._check_params()
        for name in "n_components", "batch_size", "n_iter_no_change":
            _checks.integer(name, getattr(self, name), 1)
        _checks.optional_count("max_epochs", self.max_epochs)
        if not isinstance(self.hidden, (tuple, list)):
            _checks.refuse("hidden", self.hidden, "a tuple or list of layer widths")
        for width in self.hidden:
            _checks.integer("a width in hidden", width, 1)
        _checks.choice("activation", self.activation, ACTIVATIONS)
        _checks.choice("precision", self.precision, ("mixed", "float32"))
        _checks.positive("learning_rate", self.learning_rate)
        if not (_checks.is_real(self.validation_fraction) and 0 <= self.validation_fraction < 1):
            _checks.refuse("validation_fraction", self.validation_fraction, "in [0, 1)")
        _checks.real("noise", self.noise)
        _checks.real("tol", self.tol)
        _checks.flag("scale", self.scale)
        _checks.flag("early_stopping", self.early_stopping)

    def _options(self, n: int) -> _core.AutoencoderOptions:
        widths = [*map(int, self.hidden), int(self.n_components)]
        options = _core.AutoencoderOptions(widths, self.activation)
        options.scale, options.may_round = bool(self.scale), self.precision == "mixed"
        options.batch_size = self.batch_size
        options.learning_rate, options.noise = self.learning_rate, self.noise
        options.tol, options.seed = self.tol, _checks.seed(self.random_state)
        if self.early_stopping:
            held_out = min(int(self.validation_fraction * n), n - 1)
            options.held_out = held_out if held_out >= 10 else 0
            options.patience = self.n_iter_no_change
        steps = -((options.held_out - n) // options.batch_size)  # in an epoch, rounded up
        options.max_epochs = self.max_epochs or max(1000, 20_000 // steps)
        return options

    @property
    def _dtype(self) -> np.dtype[Any]:
        return self.coefs_[0].dtype

    def _layers(self, half: int) -> list[tuple[Array, Array | None, Array]]:
        """The (matrix, centre, bias) of each map of the encoder (0) or the decoder (1)."""
        count = len(self.coefs_) // 2
        pairs = list(zip(self.coefs_, self.intercepts_, strict=True))[half * count :][:count]
        return [(matrix.T, None, bias) for matrix, bias in pairs]

    @derived
    def _encoder(self) -> _core.Network:
        layers, scale = self._layers(0), self._fitted["scale_"]
        matrix, _, bias = layers[0]
        layers[0] = matrix / np.where(scale > 0, scale, np.inf), self._fitted["mean_"], bias
        return _core.Network(tuple(_core.AffineMap(*layer) for layer in layers), self.activation_)

    @derived
    def _decoder(self) -> _core.Network:
        layers, scale = self._layers(1), self._fitted["scale_"]
        matrix, _, bias = layers[-1]
        layers[-1] = matrix * scale[:, None], None, bias * scale + self._fitted["mean_"]
        return _core.Network(tuple(_core.AffineMap(*layer) for layer in layers), self.activation_)

    def _transform(self, table: Table) -> Array:
        return self._encoder.apply(by_rows(table), table.single, self._run)

    def _inverse_transform(self, table: Table) -> Array:
        return self._decoder.apply(by_rows(table), table.single, self._run)

    def _reconstruction_error(self, table: Table) -> Array:
        data = by_rows(table)
        return self._encoder.reconstruction_errors(data, self._decoder, table.single, self._run)
