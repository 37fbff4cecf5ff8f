"""Non-negative matrix factorisation."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _checks, _core
from ._errors import ConvergenceWarning, warn, warn_unconverged
from ._fields import Floats, Scalar, derived
from ._input import Array, Table, read, require_kind
from ._transformer import InvertibleTransformer

if TYPE_CHECKING:
    from typing_extensions import Self

_BETAS = {"frobenius": 2.0, "kullback-leibler": 1.0, "itakura-saito": 0.0}
_STARTS = (None, "nndsvd", "nndsvda", "nndsvdar", "random", "custom")


class NMF(InvertibleTransformer):
    """Non-negative matrix factorisation: X ≈ W H, with no negative entry in W or H.

    It minimises the β-divergence of W H from X, plus ``d * alpha_W * penalty(W)`` and
    ``n * alpha_H * penalty(H)``, where the penalty of F is
    ``l1_ratio * sum(F) + (1 - l1_ratio) * sum(F**2) / 2``. `transform` gives W.

    Parameters
    ----------
    n_components : int, "auto" or None, default="auto"
        It may exceed min(n, d). None means d, and so does "auto" unless H is given.
    init : {None, "nndsvd", "nndsvda", "nndsvdar", "random", "custom"}, default=None
        The "nndsvd" starts take the dominant non-negative part of each term of the SVD. Their zeros
        stay, or become a typical entry ("nndsvda", which None means), or small random ones
        ("nndsvdar"). Components beyond min(n, d) start at random. "custom" takes W and H in `fit`.
    solver : {"auto", "cd", "mu"}, default="auto"
        "cd" is accelerated HALS, for the Frobenius loss alone. "mu" is multiplicative updates.
        "auto" is "cd" where it applies.
    beta_loss : {"frobenius", "kullback-leibler", "itakura-saito"} or float, default="frobenius"
        The names stand for β = 2, 1 and 0. With β ≤ 0, X must have no zeros.
    tol : float, default=1e-4
        "cd" stops when ten iterations lower the objective by less than this share of it; "mu",
        when they lower its root by less than this share of the first. 0 runs all of `max_iter`.
    max_iter : int, default=200
    random_state : int, Generator or RandomState, optional
        Seeds the random starts and `shuffle`.
    alpha_W : float, default=0.0
    alpha_H : float or "same", default="same"
    l1_ratio : float in [0, 1], default=0.0
    verbose : bool or int, default=0
        Draw a progress bar, with tqdm.
    shuffle : bool, default=False
        "cd" visits the components in a new random order in each iteration.
    missing : {"raise", "impute"}, default="raise"
        "impute" leaves NaN and masked entries of dense X out of the loss, in `fit` and in
        `transform`. `reconstruct` then completes the matrix.
    n_threads : int, optional
        None uses the process-wide setting. Results do not depend on it.

    Attributes
    ----------
    components_ : ndarray of shape (k, d)
        H.
    reconstruction_err_ : float
        The root of twice the divergence on the training data: ‖X − W H‖ for the Frobenius loss.
    n_iter_, n_components_, n_features_in_ : int

    Examples
    --------
    >>> import numpy as np, dimfold
    >>> X = np.array([[1.0, 2.0], [2.0, 4.0], [3.0, np.nan]])
    >>> dimfold.NMF(1, missing="impute").fit(X).reconstruct(X)[2].round(2)
    array([3., 6.])
    """

    components_ = Floats("k", "d")
    reconstruction_err_ = Scalar(float)
    n_iter_ = Scalar(int)

    _kinds = ("dense", "sparse")

    def __init__(
        self,
        n_components: int | str | None = "auto",
        *,
        init: str | None = None,
        solver: str = "auto",
        beta_loss: str | float = "frobenius",
        tol: float = 1e-4,
        max_iter: int = 200,
        random_state: Any = None,
        alpha_W: float = 0.0,
        alpha_H: float | str = "same",
        l1_ratio: float = 0.0,
        verbose: Any = 0,
        shuffle: bool = False,
        missing: str = "raise",
        n_threads: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.init = init
        self.solver = solver
        self.beta_loss = beta_loss
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.alpha_W = alpha_W
        self.alpha_H = alpha_H
        self.l1_ratio = l1_ratio
        self.verbose = verbose
        self.shuffle = shuffle
        self.missing = missing
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None, W: Any = None, H: Any = None) -> Self:
        """Factorise X, and return the model.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, d)
            With no negative entry.
        y : ignored
        W, H : array-like of shapes (n, k) and (k, d), optional
            The start under ``init="custom"``. They are not modified.
        """
        self._fit(X, W, H)
        return self

    def fit_transform(  # type: ignore[override]
        self, X: Any, y: Any = None, W: Any = None, H: Any = None
    ) -> Any:
        """Fit as `fit` does, and return W, which equals ``transform(X)``."""
        return self._contain(self._fit(X, W, H), X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        tags.input_tags.sparse = not self._allows_gaps
        return tags

    def _fit(self, X: Any, W: Any, H: Any) -> Array:
        table = self._read_training(X)
        options, init = self._options(table), self.init or "nndsvda"
        rank = None if self.n_components in (None, "auto") else int(self.n_components or 0)
        given = None
        if init == "custom":
            H = _read_factor("H", H)
            rank = rank or (len(H) if self.n_components else table.shape[1])
            given = _read_factor("W", W), H
            _require_shapes(given, table.shape, rank)
        elif W is not None or H is not None:
            warn("W and H are ignored unless init='custom'", RuntimeWarning)
        if init == "nndsvd" and self._multiplies:
            warn("multiplicative updates cannot move the zeros of init='nndsvd'; try 'nndsvda'")
        rank = rank or table.shape[1]
        draws = self.shuffle or init in ("random", "nndsvdar") or rank > min(table.shape)
        seed = _checks.seed(self.random_state) if draws else 0

        with self._running() as run:
            H, steps, converged = _core.fit_nmf(table.data, options, rank, init, seed, given, run)
            scores, error, solved = _core.nmf_scores(table.data, H, options, True, run)
        if self.tol > 0 and not converged:
            warn_unconverged("NMF", steps)
        else:
            self._warn_unless(solved)
        self._commit(
            table, components_=H, n_components_=rank, n_iter_=steps, reconstruction_err_=error
        )
        return scores

    def _transform(self, table: Table) -> Array:
        self._check_params()
        options = self._options(table)
        scores, _, solved = _core.nmf_scores(
            table.data, self.components_, options, False, self._run
        )
        self._warn_unless(solved)
        return scores

    def _inverse_transform(self, table: Table) -> Array:
        out = np.empty((table.shape[0], self.n_features_in_), table.dtype)
        self._decoder.apply(table.data, out, self._run)
        return out

    @derived
    def _decoder(self) -> _core.AffineMap:
        return _core.AffineMap(self.components_.T, None, None)

    def _warn_unless(self, solved: bool) -> None:
        if self.tol > 0 and not solved:
            warn(
                "NMF stopped short of its tolerance for some rows of W; raise tol",
                ConvergenceWarning,
            )

    def _options(self, table: Table) -> _core.NmfOptions:
        if self._allows_gaps:
            require_kind(table, ("dense",), "missing='impute'")
        (n, d), share = table.shape, float(self.l1_ratio)
        on_w = d * float(self.alpha_W)
        on_h = n * float(self.alpha_W if self.alpha_H == "same" else self.alpha_H)
        return _core.NmfOptions(
            beta=self._beta,
            multiplicative=self._multiplies,
            on_w=(on_w * share, on_w * (1 - share)),
            on_h=(on_h * share, on_h * (1 - share)),
            gaps=self._allows_gaps,
            single=table.single,
            shuffle=bool(self.shuffle),
            tol=float(self.tol),
            max_iter=int(self.max_iter),
        )

    @property
    def _beta(self) -> float:
        loss = self.beta_loss
        return _BETAS[loss] if isinstance(loss, str) else float(loss)

    @property
    def _multiplies(self) -> bool:
        return self.solver == "mu" or self._beta != 2

    @property
    def _allows_gaps(self) -> bool:
        return self.missing == "impute"

    def _check_params(self) -> None:
        super()._check_params()
        if self.n_components is None or isinstance(self.n_components, str):
            _checks.choice("n_components, unless a count,", self.n_components, ("auto", None))
        else:
            _checks.integer("n_components", self.n_components, 1)
        _checks.choice("init", self.init, _STARTS)
        _checks.choice("solver", self.solver, ("auto", "cd", "mu"))
        if not (_checks.is_real(self.beta_loss) and math.isfinite(float(self.beta_loss))):
            _checks.choice("beta_loss, unless a finite number,", self.beta_loss, _BETAS)
        if self.solver == "cd" and self._beta != 2:
            _checks.refuse("beta_loss", self.beta_loss, "'frobenius' with solver='cd' (use 'mu')")
        _checks.real("tol", self.tol)
        _checks.integer("max_iter", self.max_iter, 1)
        _checks.real("alpha_W", self.alpha_W)
        if self.alpha_H != "same":
            _checks.real("alpha_H, unless 'same',", self.alpha_H)
        _checks.share("l1_ratio", self.l1_ratio)
        _checks.flag("shuffle", self.shuffle)
        _checks.choice("missing", self.missing, ("raise", "impute"))
        if self.random_state is not None and not _checks.is_generator(self.random_state):
            _checks.seed(self.random_state)


def _read_factor(name: str, factor: Any) -> Array:
    if factor is None:
        raise ValueError(f"init='custom' needs both W and H, but {name} is None")
    table = read(factor)
    require_kind(table, ("dense",), f"the factor {name}")
    values: Array = table.data
    invalid = ~((values >= 0) & (values < np.inf))
    if invalid.any():
        _checks.refuse(f"each entry of {name}", float(values[invalid][0]), "finite and at least 0")
    if not values.any():
        raise ValueError(f"{name} is full of zeros; it needs a positive entry")
    return values


def _require_shapes(factors: tuple[Array, Array], data: tuple[int, int], rank: int) -> None:
    for name, factor, shape in zip("WH", factors, [(data[0], rank), (rank, data[1])], strict=True):
        if factor.shape != shape:
            _checks.refuse(f"the shape of {name}", factor.shape, str(shape))
