"""Estimators beside default scikit-learn on a seeded random spread of inputs."""

import argparse
import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.linalg import ArpackError, eigsh
from sklearn import covariance, cross_decomposition, decomposition, manifold, random_projection
from sklearn.neural_network import MLPRegressor
from sklearn.utils.extmath import randomized_svd

import dimfold
from bench import machine
from bench.data import SPECTRA, generate
from bench.markdown import duration, table
from bench.timing import Call, interleave

METHODS = (
    *("fit", "transform", "inverse_transform", "fit_transform"),
    *("partial_fit", "reconstruction_error", "score_samples", "get_covariance", "get_precision"),
)


class Case(NamedTuple):
    estimator: str
    n: int
    d: int
    k: int
    dtype: str
    layout: str
    spectrum: str


class Kind(NamedTuple):
    module: Any
    cost: Callable[[int, int, int], float]  # of scikit-learn's fit; 4e10 is about a second
    options: dict[str, Any] = {}  # noqa: RUF012 - never changed


def _pca_cost(n: int, d: int, k: int) -> float:
    if d <= 1000 and n >= 10 * d:
        return n * d * d
    return _svd_cost(n, d, k) if k >= 0.8 * min(n, d) else _randomized_cost(n, d, k)


def _svd_cost(n: int, d: int, _: int) -> float:
    return 20 * n * d * (min(n, d) + 50)


def _randomized_cost(n: int, d: int, k: int) -> float:
    return 40 * n * d * (k + 10) + 200 * (n + d) * k * k


def _projection_cost(n: int, d: int, k: int) -> float:
    return 40 * n * d * k + 100 * d * k * k


def _iterative_cost(n: int, d: int, k: int) -> float:
    return 800 * n * (d + 4 * k + 100) * (k + 4) + _svd_cost(n, d, k)


_SEEDED = {"random_state": 0}
KINDS = {
    "PCA": Kind(decomposition, _pca_cost),
    "IncrementalPCA": Kind(decomposition, lambda n, d, k: _svd_cost(n, d, k) + 2e6 * n / d),
    "TruncatedSVD": Kind(decomposition, _randomized_cost, _SEEDED),
    "GaussianRandomProjection": Kind(random_projection, _projection_cost, _SEEDED),
    "SparseRandomProjection": Kind(random_projection, _projection_cost, _SEEDED),
    "KernelPCA": Kind(decomposition, lambda n, d, k: n * n * (4 * d + 8 * n), {"kernel": "rbf"}),
    "FastICA": Kind(decomposition, _iterative_cost, _SEEDED),
    "CCA": Kind(cross_decomposition, lambda n, d, k: k * (_svd_cost(n, d, k) + 2e3 * n * d + 4e8)),
    "NMF": Kind(decomposition, _iterative_cost, _SEEDED),
    "TSNE": Kind(manifold, lambda n, d, k: 1e8 * n if n > 100 and k == 2 else np.inf, _SEEDED),
    "Autoencoder": Kind(None, lambda n, d, k: 1e3 * n * (50 * (d + k) + 1e3)),
    "covariance": Kind(None, lambda n, d, k: (n + 100) * d * d),
    "svd": Kind(None, lambda n, d, k: (_svd_cost if k == min(n, d) else _randomized_cost)(n, d, k)),
    "power_iteration": Kind(None, lambda n, d, k: d * d * (n + 1e3 * k) if k < d else np.inf),
}


def _jobs(case: Case, x: Any) -> tuple[Call, Call]:
    """Ours, and the nearest in scikit-learn or SciPy, for what has no namesake there."""
    k = case.k
    if case.estimator == "covariance":
        return partial(dimfold.covariance, x), partial(covariance.empirical_covariance, x)
    if case.estimator == "power_iteration":
        matrix = dimfold.covariance(x)
        return partial(dimfold.power_iteration, matrix, k), partial(eigsh, matrix, k)

    def floats() -> Any:
        return np.asarray(x, "float32" if case.dtype in ("float16", "float32") else "float64")

    if case.estimator == "Autoencoder":
        size = min(256, case.n)
        peer = MLPRegressor(hidden_layer_sizes=(256, k, 256), max_iter=2, batch_size=size)
        ours = dimfold.Autoencoder(k, max_epochs=2)
        return partial(ours.fit, x), lambda: peer.fit(floats(), floats())
    if k == min(case.n, case.d):
        return partial(dimfold.svd, x), lambda: np.linalg.svd(floats(), full_matrices=False)
    return partial(dimfold.svd, x, k), lambda: randomized_svd(floats(), k)


def _draw(estimator: str, rng: np.random.Generator) -> Case:
    def size(low: int, high: int) -> int:
        return round(float(low * (high / low) ** rng.random()))

    while True:
        n, d = size(20, 1_000_000), size(3, 20_000)
        most = min(n, d // 2 if estimator == "CCA" else d)
        k = most if rng.random() < 0.2 else size(1, most)
        if max(2e3 * n * d, KINDS[estimator].cost(n, d, k)) * machine.SHRINK <= 4e10:
            break
    dtype = rng.choice(
        ["float32", "float64", "float16", "uint8", "int64"], p=[0.35, 0.35, 0.1, 0.1, 0.1]
    )
    layout = rng.choice(["C", "F", "strided", "frame"], p=[0.45, 0.25, 0.15, 0.15])
    return Case(estimator, n, d, k, str(dtype), str(layout), str(rng.choice(list(SPECTRA))))


def _inputs(case: Case, seed: int) -> list[Any]:
    x = generate(case.n, case.d, "float64", case.spectrum, seed)
    if "int" in case.dtype:
        x = np.rint((x - x.min()) * (255 / np.ptp(x)))
    if case.estimator == "NMF":
        x = np.abs(x)

    def laid_out(part: Any) -> Any:
        if case.layout == "strided":
            return np.repeat(part.astype(case.dtype), 2, axis=1)[:, ::2]
        if case.layout == "frame":
            import pandas

            return pandas.DataFrame(part.astype(case.dtype)).add_prefix("x")
        return part.astype(case.dtype, order=case.layout)

    return [laid_out(part) for part in np.array_split(x, 2 if case.estimator == "CCA" else 1, 1)]


def _reconstruction_error(model: Any, x: Any) -> Any:
    if isinstance(model, dimfold.PCA):
        return model.reconstruction_error(x)
    residuals = np.asarray(x) - model.inverse_transform(model.transform(x))
    return np.einsum("ij,ij->i", residuals, residuals)


def _calls(library: Any, case: Case, data: list[Any]) -> dict[str, Call]:
    if KINDS[case.estimator].module is None:
        return {"fit": _jobs(case, data[0])[library is not dimfold]}
    make = partial(getattr(library, case.estimator), case.k, **KINDS[case.estimator].options)
    # Reading a result times a deferred solve too.
    calls = {"fit": lambda: getattr(make().fit(*data), "components_", None)}
    if case.estimator == "TSNE":
        return calls
    model = make().fit(*data)
    calls["transform"] = partial(model.transform, data[0])
    if case.estimator != "KernelPCA":
        calls["inverse_transform"] = partial(model.inverse_transform, model.transform(data[0]))
    if case.estimator == "IncrementalPCA":
        calls["partial_fit"] = lambda: make().partial_fit(*data).components_
    if case.estimator == "PCA":
        calls["reconstruction_error"] = partial(_reconstruction_error, model, data[0])
    if case.estimator == "PCA" and case.d <= 1000 and case.k < min(case.n - 1, case.d):
        calls["score_samples"] = partial(model.score_samples, data[0])
        calls.update(get_covariance=model.get_covariance, get_precision=model.get_precision)
    return {**calls, "fit_transform": lambda: make().fit_transform(*data)}


def _timed(ours: Call, theirs: Call, rounds: int = 5) -> tuple[float, float]:
    """Their time over ours, and ours."""
    clocks = interleave({"ours": ours, "theirs": theirs}, rounds)
    return clocks["theirs"].median() / clocks["ours"].median(), clocks["ours"].median()


def _at_the_same_loss(theirs: Any, x: Any) -> float:
    """The ratio for NMF with about the fewest iterations that reach scikit-learn's loss."""
    ladder = (1, 2, 3, 5, 8, 12, 20, 30, 50, 80, 120, 200)
    for steps in ladder:
        ours = dimfold.NMF(theirs.n_components, max_iter=steps, **_SEEDED)
        if ours.fit(x).reconstruction_err_ <= theirs.reconstruction_err_:
            break
    if steps == 1:  # we cannot stop sooner, so scikit-learn goes on to our loss
        for more in (count for count in ladder if count >= theirs.n_iter_):
            theirs.set_params(max_iter=more, tol=0).fit(x)
            if theirs.reconstruction_err_ <= ours.reconstruction_err_:
                break
    return _timed(partial(ours.fit, x), partial(theirs.fit, x))[0]


def _shortfall(case: Case, data: list[Any]) -> str:
    """How much worse scikit-learn's fit is where it may stop short, and the ratio otherwise."""
    if case.estimator not in ("PCA", "TruncatedSVD", "NMF"):
        return ""
    kind = KINDS[case.estimator]
    ours, theirs = (
        getattr(library, case.estimator)(case.k, **kind.options).fit(*data)
        for library in (dimfold, kind.module)
    )
    if case.estimator == "NMF":
        worse = theirs.reconstruction_err_ / ours.reconstruction_err_
        ratio = _at_the_same_loss(theirs, data[0])
        return f"its error is {worse:.3g} x ours; the ratio is {ratio:.2f} at the same loss"
    exact, found = (np.asarray(model.singular_values_, float) for model in (ours, theirs))
    error = np.max(np.abs(found - exact) / (exact + 1e-6 * exact[0]))
    remark = f"a singular value of its is off by {error:.1e}"
    solver = "arpack" if case.k < min(case.n, case.d) else "full"
    if case.estimator == "TruncatedSVD" and solver == "full":
        return remark
    theirs.set_params(**{"svd_solver" if case.estimator == "PCA" else "algorithm": solver})
    ratio, _ = _timed(partial(ours.fit, *data), partial(theirs.fit, *data))
    return f"{remark}; the ratio is {ratio:.2f} beside its {solver}"


def _peer_fails(case: Case, error: Exception) -> tuple[dict[str, float], list[object]]:
    return {}, [*case, f"scikit-learn fails: {str(error)[:40]}", *[""] * len(METHODS)]


def _run(case: Case, seed: int, rounds: int) -> tuple[dict[str, float], list[object]]:
    data = _inputs(case, seed)
    ours, ratios, cells = _calls(dimfold, case, data), {}, {}
    try:
        theirs = _calls(KINDS[case.estimator].module, case, data)
    except (ValueError, ArpackError) as error:
        return _peer_fails(case, error)
    for method, call in ours.items():
        try:
            ratio, seconds = _timed(call, theirs[method], rounds)
            if ratio < 1:  # tell a loss from a noisy moment
                ratio, seconds = _timed(call, theirs[method], 4 * rounds)
        except ArpackError as error:  # it starts at random, so any call may fail
            return _peer_fails(case, error)
        ratios[method], cells[method] = ratio, f"{ratio:.2f} ({duration(seconds)})"
    lost = min(ratios["fit"], ratios.get("fit_transform", 1)) < 1
    remark = _shortfall(case, data) if lost else ""
    return ratios, [*case, *(cells.get(method, "") for method in METHODS), remark]


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.spread", description=__doc__)
    parser.add_argument(
        "estimators", nargs="*", default=["PCA"], help=f"all, or {', '.join(KINDS)}"
    )
    parser.add_argument("--seed", type=int, default=0, metavar="S")
    parser.add_argument("--cases", type=int, default=30, metavar="N", help="for each estimator")
    parser.add_argument("--rounds", type=int, default=3, metavar="N")
    options = parser.parse_args()
    machine.prepare()
    warnings.simplefilter("ignore")

    rng = np.random.default_rng(options.seed)
    names = list(KINDS) if options.estimators == ["all"] else options.estimators
    cases = [_draw(name, rng) for name in names for _ in range(options.cases)]
    results = [_run(case, options.seed, options.rounds) for case in cases]
    gathered: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in names}
    for case, (ratios, _) in zip(cases, results, strict=True):
        for method, ratio in ratios.items():
            gathered[case.estimator][method].append(ratio)
    results.sort(key=lambda result: min(result[0].values(), default=np.inf))
    print(f"scikit-learn's time over ours (our time), worst first; seed {options.seed}.\n")
    print(table((*Case._fields, *METHODS, "where it fits faster"), (cells for _, cells in results)))

    def summary(ratios: list[float]) -> str:
        return f"{geometric_mean(ratios):.1f} ({min(ratios):.2f})" if ratios else ""

    print("Geometric mean (worst).\n")
    lines = ([name, *(summary(found[m]) for m in METHODS)] for name, found in gathered.items())
    print(table(("estimator", *METHODS), lines))
    print(machine.describe())


if __name__ == "__main__":
    main()
