"""Principal components read as a Gaussian model: likelihood, covariance and outliers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from . import _checks, _core, _limits
from ._errors import warn
from ._fields import derived
from ._input import Array, Table
from ._linear import Affine
from ._principal import PrincipalModel

# By `single`: the share of a row's length that rounding can leave in its residual.
_RESOLUTION = {True: 1e-5, False: 1e-6}


class ProbabilisticModel(PrincipalModel):
    """Tipping and Bishop's model: the kept variances, and `noise_variance_` in all the rest.

    It is in the units of the data, whatever `whiten` and `scale` are.
    """

    def hotelling_t2(self, X: Any) -> Any:
        """Return Hotelling's T² of each row: the sum of its squared scores over their variances.

        It is large for a row that is unusual within the components; `reconstruction_error` is large
        for one that lies outside them. A component without variance adds nothing.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n, d) or (d,)

        Returns
        -------
        ndarray of shape (n,), or a scalar for one vector
        """
        return self._map_rows(type(self)._hotelling_t2, self._read_features(X), None)

    def outlier_limits(self, alpha: float = 0.05, X: Any = None) -> tuple[float, float]:
        """Return the limits of `hotelling_t2` and `reconstruction_error` for new rows.

        Parameters
        ----------
        alpha : float, default=0.05
            The share of ordinary rows that exceeds each limit, in (0, 1).
        X : array-like, sparse matrix or Dask array of shape (n, d), optional
            Ordinary rows that were not in the fit, at least ``1 / alpha - 1`` of them. The limits
            are then their quantiles, and hold for any distribution. Without X they follow from the
            fit, and assume Gaussian data.

        Returns
        -------
        t2_limit, error_limit : float
            Infinite where the fit had too few rows to set a limit.

        Examples
        --------
        >>> import numpy as np, dimfold
        >>> X = np.random.default_rng(0).normal(size=(500, 4)) * [9, 5, 1, 1]
        >>> model = dimfold.PCA(2).fit(X)
        >>> t2_limit, error_limit = model.outlier_limits(0.01)
        >>> bool(model.reconstruction_error([0, 0, 5, 0]) > error_limit)
        True
        """
        fitted = self._fitted
        alpha = _checks.fraction("alpha", alpha)
        if X is not None:
            t2, errors = (np.ravel(f(X)) for f in (self.hotelling_t2, self.reconstruction_error))
            return (
                _limits.observed_limit(alpha, np.asarray(t2)),
                _limits.observed_limit(alpha, np.asarray(errors)),
            )
        rank, width, training = self._rank, self.n_features_in_, None
        if self.n_samples_ is not None:
            centred = bool(getattr(self, "center", True))
            training = _limits.Training(self.total_weight_, self.degrees_of_freedom_, centred)
        typical = float(np.mean(np.square(self._scale)))
        left_out, leftover = self._variance_left_out, fitted.get("_leftover")
        if leftover is None:
            leftover = np.array([typical, 0, 0])
            if left_out and rank < width - 1:
                warn(
                    "this fit does not record how the variance that it left out is spread, so the "
                    "error limit takes it as even and may be too low; pass ordinary rows as X"
                )
        mean = float(leftover[0]) * left_out
        limit = _limits.error_limit(alpha, mean, leftover[1:3], rank, width, training)
        # With nothing left out, the error is rounding, which must raise no alarm.
        single = self._dtype == np.float32
        variance = 0.0 if self._is_sharp else self.total_variance_ * typical
        rounding = _rounding(single, variance, fitted["mean_"])
        return _limits.t2_limit(alpha, rank, training), max(limit, rounding)

    def score_samples(self, X: Any) -> Any:
        """Return the log-density of each row under probabilistic PCA.

        If the model has directions without variance, this is the density within the others, and
        −inf for a row that leaves them.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n, d) or (d,)

        Returns
        -------
        ndarray of shape (n,), or a scalar for one vector
        """
        return self._map_rows(type(self)._score_samples, self._read_features(X), None)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean of `score_samples`. On held-out rows, it can choose `n_components`."""
        return float(self.score_samples(X).mean(dtype=np.float64))

    def get_covariance(self) -> Array:
        """Return the d×d covariance of the model."""
        return self._square(inverse=False)

    def get_precision(self) -> Array:
        """Return the d×d inverse of `get_covariance`, with 0 for directions without variance."""
        return self._square(inverse=True)

    def _square(self, inverse: bool) -> Array:
        fitted = self._fitted
        return _core.model_covariance(
            fitted["components_"],
            self._deviations,
            self._noise,
            fitted["scale_"],
            inverse,
            self._run,
        )

    @property
    def _scale(self) -> Array:
        scale: Array | None = self._fitted["scale_"]
        return np.ones(self.n_features_in_) if scale is None else scale

    @property
    def _rank(self) -> int:
        return int(np.count_nonzero(self._deviations))

    @property
    def _is_sharp(self) -> bool:
        """Whether a tiny variance was left out, which float64 both measured and can tell."""
        return self._dtype == np.float64 and self._measured_share > 0

    @derived
    def _noise(self) -> float:
        """The standard deviation outside the components, or 0 if that is only rounding."""
        rounding = self._variance_left_out <= 1e-14 * self.total_variance_ and not self._is_sharp
        if rounding or self._rank < self.n_components_:
            return 0.0
        return math.sqrt(self.noise_variance_)

    @derived
    def _log_normalizer(self) -> float:
        """The logarithm of the density at the mean."""
        rank, width = self._rank, self.n_features_in_
        logs = float(np.log(self._deviations[:rank]).sum())
        if self._noise:
            logs, rank = logs + (width - rank) * math.log(self._noise), width
        if rank == width:
            logs += float(np.log(self._scale).sum())
        elif rank and self._fitted["scale_"] is not None:  # how scaling stretches the subspace
            stretched = self.components_[:rank] * self._scale
            logs += float(np.log(_core.svd(stretched, rank, False, self._run)[1]).sum())
        return -logs - rank / 2 * math.log(2 * math.pi)

    @derived
    def _whitener(self) -> _core.AffineMap:
        return _core.AffineMap(*self._to_scores(whiten=True))

    @derived
    def _spread(self) -> float:
        """The unit of residuals, in which their squares stay within range."""
        return math.sqrt(self.total_variance_) or 1.0

    @derived
    def _colourer(self) -> _core.AffineMap:
        return _core.AffineMap(self.components_.T * (self._deviations / self._spread))

    @derived
    def _full_whitener(self) -> _core.AffineMap:
        """The root of the precision, which whitens the components and the noise in one product."""
        fitted = self._fitted
        roots = np.sqrt(self._deviations), math.sqrt(self._noise)
        components = fitted["components_"].astype(np.float64, copy=False)
        root = _core.model_covariance(components, *roots, None, True, self._run)
        return _core.AffineMap(*Affine(root / self._scale, fitted["mean_"]))

    def _hotelling_t2(self, table: Table) -> Array:
        data = self._complete(table).data
        return _core.squared_scores(data, self._whitener, table.single, self._run)

    def _score_samples(self, table: Table) -> Array:
        mean, factors = self._fitted["mean_"], 1 / self._spread / self._scale
        weight, most = (self._spread / self._noise) ** 2 if self._noise else 0.0, math.inf
        if not self._noise and self._rank < self.n_features_in_:
            single = table.single or self._dtype == np.float32
            most = _rounding(single, float(self.total_variance_ > 0), mean * factors)
        maps: tuple[_core.AffineMap, _core.AffineMap | None]
        if self._noise and 3 * self._rank > 2 * self.n_features_in_:  # cheaper than there and back
            maps = self._full_whitener, None
        else:
            maps = self._whitener, self._colourer if weight or most < math.inf else None
        model = *maps, mean, factors, self._log_normalizer, weight, most
        return _core.log_densities(self._complete(table).data, *model, table.single, self._run)


def _rounding(single: bool, variance: float, mean: Array) -> float:
    """A bound on the squared residual of an ordinary row that lies within the components."""
    epsilon = 2.0**-23 if single else 2.0**-52
    return _RESOLUTION[single] ** 2 * variance + float(np.square(2 * epsilon * mean).sum())
