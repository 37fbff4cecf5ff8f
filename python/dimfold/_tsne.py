"""t-distributed stochastic neighbour embedding."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from . import _checks, _core
from ._fields import Floats, Scalar
from ._input import FLOAT32, Array, Table, read
from ._rows import by_rows
from ._transformer import Transformer

if TYPE_CHECKING:
    from typing_extensions import Self

_METRICS = ("euclidean", "cosine", "precomputed")
_PLACING_PERPLEXITY = 5.0  # a wider neighbourhood would pull a new point between clusters


class TSNE(Transformer):
    """A map of one to three dimensions in which neighbours stay neighbours.

    Parameters
    ----------
    n_components : {1, 2, 3}, default=2
    perplexity : float, default=30.0
        The effective number of neighbours of each sample. It must be below n.
    early_exaggeration : float, default=12.0
        The factor on attraction during the first 250 steps.
    learning_rate : float or "auto", default="auto"
        "auto" is ``n / exaggeration / 4``, with the exaggeration then in force.
    max_iter : int, default=1000
        The most steps, at least 250.
    n_iter_without_progress : int, default=300
        Stop when the divergence has not fallen for this many steps. Checked every 50 steps.
    min_grad_norm : float, default=1e-7
        Stop when the norm of the gradient is no more than this. Checked every 50 steps.
    metric : {"euclidean", "cosine", "precomputed"}, default="euclidean"
        With "precomputed", X holds the distances to the training samples: all of them, or as a
        sparse matrix those to the ``3 * perplexity + 1`` nearest at least.
    init : {"pca", "random"} or array of shape (n, k), default="pca"
        Precomputed distances have no principal components, so there "pca" means "random".
    random_state : int, Generator or RandomState, optional
        Seeds a random start. Nothing else is random.
    method : {"barnes_hut", "exact"}, default="barnes_hut"
        "exact" uses all pairs for attraction and repulsion, in O(n²) time and memory.
    angle : float, default=0.5
        A group of points repels as one when its radius is below this share of its distance.
    n_threads : int, optional
        None uses the process-wide setting. Results do not depend on it.
    verbose : bool or int, default=0
        Draw a progress bar, with tqdm.
    metric_params, n_jobs
        Accepted for scikit-learn's sake. The first must be empty, and the second has no effect.

    Attributes
    ----------
    embedding_ : ndarray of shape (n, k)
    kl_divergence_ : float
        The divergence of the final map.
    learning_rate_ : float
        The rate of the first 250 steps.
    n_iter_ : int
        The number of steps taken.
    X_fit_ : ndarray of shape (n, d) or None
        A copy of the training data, for `transform`. None for precomputed distances.
    effective_metric_ : str
        The metric of the fit.
    n_components_, n_features_in_ : int

    Examples
    --------
    >>> import numpy as np, dimfold
    >>> X = np.random.default_rng(0).normal(size=(120, 10))
    >>> model = dimfold.TSNE(perplexity=10).fit(X[:100])
    >>> model.embedding_.shape, model.transform(X[100:]).shape
    ((100, 2), (20, 2))
    """

    embedding_ = Floats("n", "k")
    kl_divergence_ = Scalar(float)
    learning_rate_ = Scalar(float)
    n_iter_ = Scalar(int)
    X_fit_ = Floats("n", "d", nullable=True)
    effective_metric_ = Scalar(str)

    _kinds = ("dense", "sparse")

    def __init__(
        self,
        n_components: int = 2,
        *,
        perplexity: float = 30.0,
        early_exaggeration: float = 12.0,
        learning_rate: float | str = "auto",
        max_iter: int = 1000,
        n_iter_without_progress: int = 300,
        min_grad_norm: float = 1e-7,
        metric: str = "euclidean",
        metric_params: dict[str, Any] | None = None,
        init: Any = "pca",
        verbose: bool | int = 0,
        random_state: Any = None,
        method: str = "barnes_hut",
        angle: float = 0.5,
        n_jobs: int | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.perplexity = perplexity
        self.early_exaggeration = early_exaggeration
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.n_iter_without_progress = n_iter_without_progress
        self.min_grad_norm = min_grad_norm
        self.metric = metric
        self.metric_params = metric_params
        self.init = init
        self.verbose = verbose  # type: ignore[assignment]
        self.random_state = random_state
        self.method = method
        self.angle = angle
        self.n_jobs = n_jobs
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None) -> Self:
        """Make the map of X, and return the model.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, d), or (n, n) for precomputed distances
        y : ignored
        """
        table = self._read_training(X, rows=2)
        n, precomputed = table.shape[0], self.metric == "precomputed"
        if self.perplexity >= n:
            _checks.refuse("perplexity", self.perplexity, f"less than n_samples={n}")
        data = by_rows(table) if precomputed else _features(table)
        count = n - 1 if self.method == "exact" else _neighbour_count(self.perplexity, n - 1)
        near = _core.TsneNeighbourhood(self.metric, count, self.perplexity)
        early_rate = self._rate(n, self.early_exaggeration)
        options = _core.TsneOptions(
            exaggeration=self.early_exaggeration,
            early_rate=early_rate,
            late_rate=self._rate(n, 1.0),
            angle=self._angle,
            max_iter=self.max_iter,
            patience=self.n_iter_without_progress,
            min_gradient=self.min_grad_norm,
        )
        with self._running() as run:
            start = self._start(data, run)
            embedding, divergence, steps = _core.fit_tsne(data, near, start, options, run)
        return self._commit(
            table,
            n_components_=int(self.n_components),
            embedding_=embedding.astype(table.dtype),
            kl_divergence_=divergence,
            learning_rate_=early_rate,
            n_iter_=steps,
            X_fit_=None if precomputed else data,
            effective_metric_=self.metric,
        )

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Make the map of X, and return a copy of `embedding_`."""
        return self._contain(self.fit(X, y, **fit_params).embedding_.copy(), X)

    def _transform(self, table: Table) -> Array:
        self._check_params()
        embedding, metric = self.embedding_, self.effective_metric_
        perplexity = min(self.perplexity, _PLACING_PERPLEXITY)
        count = _neighbour_count(perplexity, len(embedding))
        near = _core.TsneNeighbourhood(metric, count, perplexity)
        if metric == "precomputed":
            known = queries = by_rows(table)
        else:
            known = np.require(self.X_fit_, requirements=["C", "A"])
            queries = table.data if table.kind == "dense" else _features(table)
        placed = _core.tsne_place(known, queries, near, embedding, self._angle, self._run)
        return placed.astype(table.dtype)

    @property
    def _angle(self) -> float:
        return 0.0 if self.method == "exact" else self.angle

    def _rate(self, n: int, exaggeration: float) -> float:
        if isinstance(self.learning_rate, str):
            return n / float(exaggeration) / 4  # a longer step would overshoot the neighbours
        return float(self.learning_rate)

    def _start(self, data: Any, run: _core.Run) -> Array:
        shape = data.shape[0], int(self.n_components)
        if not isinstance(self.init, str):
            if np.shape(self.init) != shape:
                _checks.refuse("the shape of init", np.shape(self.init), str(shape))
            start: Array = read(self.init).data
            if not (largest := float(np.abs(start).max())) <= 1e6:
                _checks.refuse("each entry of init", largest, "finite and at most 1e6 in size")
            return start
        if self.init == "pca" and self.metric != "precomputed":
            return _core.tsne_principal_start(data, shape[1], run)
        return _core.tsne_random_start(*shape, _checks.seed(self.random_state))

    def _check_params(self) -> None:
        super()._check_params()
        _checks.integer("n_components", self.n_components, 1, 3)
        _checks.positive("perplexity", self.perplexity)
        _checks.real("early_exaggeration", self.early_exaggeration, 1.0)
        if not (isinstance(self.learning_rate, str) and self.learning_rate == "auto"):
            _checks.positive("learning_rate", self.learning_rate, "'auto' or ")
        _checks.integer("max_iter", self.max_iter, 250)
        _checks.integer("n_iter_without_progress", self.n_iter_without_progress, -1)
        _checks.real("min_grad_norm", self.min_grad_norm)
        _checks.choice("metric", self.metric, _METRICS)
        if self.metric_params not in (None, {}):
            _checks.refuse("metric_params", self.metric_params, "None or empty")
        if isinstance(self.init, str) or self.init is None:
            _checks.choice("init", self.init, ("pca", "random"))
        _checks.choice("method", self.method, ("barnes_hut", "exact"))
        _checks.share("angle", self.angle)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags


def _neighbour_count(perplexity: float, available: int) -> int:
    return min(available, int(3 * perplexity + 1))


def _features(table: Table) -> Array:
    """A dense, C-ordered copy in the narrowest float that holds the values."""
    source = table.data if table.kind == "dense" else table.matrix
    dtype = FLOAT32 if source.dtype.itemsize <= 2 else table.dtype
    if table.kind == "dense":
        return np.array(source, dtype, order="C")
    return source.astype(dtype, copy=False).toarray(order="C")  # type: ignore[no-any-return]
