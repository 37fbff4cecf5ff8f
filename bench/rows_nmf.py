"""Rows that fit a non-negative matrix factorisation, with default settings on both sides."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import kl_div
from sklearn import decomposition

import dimfold
from bench.data import fashion
from bench.row import Job, Row, Side, Work

_RANK = 20


def _job(dtype: str, solver: str, loss: str) -> Job:
    # On raw pixels scikit-learn starts so far off that it stops early, at a much higher loss.
    x = fashion(dtype, 10_000, scaled=True).x

    def fit(kind: Any) -> Any:
        model = kind(_RANK, solver=solver, beta_loss=loss, random_state=0)
        return model, model.fit_transform(x)

    def error(result: Any) -> str:
        model, scores = result
        fitted = scores.astype(np.float64) @ model.components_
        terms = (x - fitted) ** 2 / 2 if solver == "cd" else kl_div(x, fitted.clip(1e-30))
        return f"loss {terms.mean():.6g} per entry, {model.n_iter_} iterations"

    def work(result: Any) -> Work:
        passes = result[0].n_iter_ * (1 if solver == "cd" else 2)
        return Work(4 * x.size * _RANK * passes, dtype, x.nbytes * passes)

    peers = {f"scikit-learn {solver}": lambda: Side(partial(fit, decomposition.NMF), error)}
    return Job(Side(partial(fit, dimfold.NMF), error), work, peers)


def _row(row_id: str, target: float, dtype: str, solver: str, loss: str) -> Row:
    title = f"NMF, {loss}, Fashion-MNIST 10,000x784 {dtype}, k={_RANK}"
    return Row(row_id, title, target, partial(_job, dtype, solver, loss))


NMF = [
    _row("nmf", 4, "float32", "cd", "frobenius"),
    _row("nmf-float64", 4, "float64", "cd", "frobenius"),
    _row("nmf-kl", 1, "float32", "mu", "kullback-leibler"),
]
