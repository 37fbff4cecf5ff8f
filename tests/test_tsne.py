"""t-SNE against sums over all pairs, and on hard inputs."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.manifold import trustworthiness

from dimfold import TSNE, _core
from helpers import assert_close, noise
from reference import tsne as reference

kernels = pytest.mark.kernels
every_metric = pytest.mark.parametrize("metric", ["euclidean", "cosine", "precomputed"])


def clusters(n=150, d=7, dtype="float64", seed=0):
    """Row i is in cluster i % 3."""
    return (noise(n, d, seed=seed) + 8 * np.eye(3, d)[np.arange(n) % 3]).astype(dtype)


def assert_separates(Y, labels=None):
    labels = np.arange(len(Y)) % 3 if labels is None else labels
    assert np.isfinite(Y).all()
    assert_array_equal(labels[reference.nearest(cdist(Y, Y), 1)[:, 0]], labels)


def quick(**params):
    return TSNE(**{"perplexity": 10, "max_iter": 400, "random_state": 0, **params})


def neighbours(X, count, metric="euclidean"):
    return _core.tsne_neighbours(X, _core.TsneNeighbourhood(metric, count, 1), _core.Run())


def gradient(X, Y, angle=0.0, metric="euclidean", perplexity=10):
    near = _core.TsneNeighbourhood(metric, 31, perplexity)
    return _core.tsne_gradient(X, near, Y, angle, _core.Run())


@kernels
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("shape", [(2, 3), (33, 2), (387, 67), (800, 21)])
def test_neighbours_are_exact(shape, metric, dtype):
    X, count = noise(*shape, dtype=dtype) + 1, min(shape[0] - 1, 20)
    assert_array_equal(neighbours(X, count, metric), reference.nearest(cdist(X, X, metric), count))


HARD_DISTANCES = {
    "large mean": lambda X: (3 * X + 1e4).astype("float32"),
    "time stamps": lambda X: X + 1.7e9 + 60 * np.arange(len(X))[:, None] * np.eye(1, X.shape[1]),
    "far clusters": lambda X: X + 1e7 * (np.arange(len(X)) % 2)[:, None],
    "huge first row": lambda X: np.vstack([1e4 * X[:1], X[1:]]).astype("float32"),
    "mixed units": lambda X: X * np.logspace(0, 6, X.shape[1]),
    "tiny": lambda X: (1e-25 * X).astype("float32"),
    "huge": lambda X: (1e25 * X).astype("float32"),
}


@kernels
@pytest.mark.parametrize("distort", HARD_DISTANCES.values(), ids=HARD_DISTANCES)
def test_neighbours_stay_exact_where_products_cancel(distort):
    X = distort(noise(500, 9))
    distances = cdist(X, X)
    found, best = (
        np.take_along_axis(distances, indices, axis=1)
        for indices in (neighbours(X, 12), reference.nearest(distances, 12))
    )
    assert_allclose(found, best, rtol=1e-12)


def test_a_zero_row_is_at_right_angles_to_every_row():
    X = np.array([[1.0, 0], [0, 0], [0.1, 1], [-0.1, 1]])
    assert_array_equal(neighbours(X, 3, "cosine")[0], [2, 1, 3])


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_reference_gradient_is_the_slope_of_the_divergence(axes):
    X, Y, direction = clusters(30), noise(30, axes, seed=1), 1e-5 * noise(30, axes, seed=2)
    P = reference.joint(cdist(X, X), 5, 16)
    change = reference.divergence(P, Y + direction) - reference.divergence(P, Y - direction)
    assert_allclose(np.sum(reference.gradient(P, Y) * direction), change / 2, rtol=1e-6)


@kernels
@every_metric
@pytest.mark.parametrize("axes", [1, 2, 3])
def test_gradient_over_all_pairs_is_exact(axes, metric):
    X, Y = clusters(161), 3 * noise(161, axes, seed=1)
    distances = cdist(X, X, "cityblock" if metric == "precomputed" else metric)
    P = reference.joint(distances, 10, 31)
    slope, divergence = gradient(distances if metric == "precomputed" else X, Y, metric=metric)
    assert_close(slope, reference.gradient(P, Y), 1e-5)
    assert_allclose(divergence, reference.divergence(P, Y), rtol=1e-6)


@kernels
@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.parametrize("spread", [1e-4, 0.2, 3, 100])
def test_tree_repulsion_is_within_a_percent_and_converges(axes, spread):
    X, Y = clusters(700), spread * clusters(700, axes, seed=1) / 4
    repulsion = np.linalg.norm(reference.gradient(np.zeros((700, 700)), Y))
    exact, divergence = gradient(X, Y)
    for angle, tol in (0.5, 1e-2), (0.2, 2e-4):
        slope, estimate = gradient(X, Y, angle)
        assert np.linalg.norm(slope - exact) <= tol * repulsion
        assert abs(estimate - divergence) <= tol


@kernels
@pytest.mark.parametrize("scale", [1e-150, 1, 1e150])
def test_affinities_of_distances_all_near_100(scale):
    X, Y = clusters(90), noise(90, 2)
    distances = 100 + 1e-3 * cdist(X, X)
    expected = reference.gradient(reference.joint(distances, 10, 31), Y)
    assert_close(gradient(scale * distances, Y, metric="precomputed")[0], expected, 1e-5)
    assert_separates(quick(metric="precomputed").fit_transform(scale * distances))


@pytest.mark.parametrize(("axes", "method"), [(2, "barnes_hut"), (3, "barnes_hut"), (2, "exact")])
def test_fit_is_as_good_as_the_reference(axes, method):
    X = load_digits().data[:130] + 1e-3 * noise(130, 64)  # no ties
    start = 1e-4 * noise(130, axes)
    model = TSNE(axes, perplexity=10, init=start, method=method).fit(X)
    P = reference.joint(cdist(X, X), 10, 129 if method == "exact" else 31)
    reached = reference.divergence(P, model.embedding_)
    assert_allclose(model.kl_divergence_, reached, atol=1e-3)
    assert reached <= 1.15 * reference.divergence(P, reference.descend(P, start))  # local minima


@pytest.mark.parametrize("angle", [0.5, 1.0])
def test_digits_keep_their_neighbours(angle):
    X = load_digits().data[:700]
    assert trustworthiness(X, TSNE(angle=angle).fit_transform(X)) > 0.99


@kernels
@every_metric
@pytest.mark.parametrize("axes", [1, 2, 3])
def test_new_points_join_their_clusters_whatever_the_batch(axes, metric):
    X, new = clusters(), clusters(39, seed=1)
    if metric == "precomputed":
        X, new = cdist(X, X), cdist(new, X)
    model = quick(n_components=axes, metric=metric, init=1e-4 * clusters(d=3)[:, :axes]).fit(X)
    placed = model.transform(new)
    assert_array_equal(cdist(placed, model.embedding_).argmin(axis=1) % 3, np.arange(39) % 3)
    assert_array_equal([model.transform(row) for row in new[:5]], placed[:5])
    assert_array_equal(model.transform(new[::-1])[::-1], placed)
    assert_array_equal(model.transform(X), model.embedding_)
    assert model.transform(new[:0]).shape == (0, axes)


def test_new_points_rest_at_a_minimum_of_their_divergence():
    X, new = clusters(), clusters(40, seed=1)
    model, distances = quick(method="exact").fit(X), cdist(new, X)
    P = reference.conditional(distances, distances.argsort(axis=1)[:, :16], 5)
    slope = reference.placing_gradient(P, model.transform(new), model.embedding_)
    assert np.abs(slope).max() < 1e-3


def test_a_sparse_graph_gives_the_map_of_all_distances():
    distances = cdist(clusters(), clusters())
    nearest = np.where(distances <= np.sort(distances)[:, [31]], distances, 0)
    expected = quick(metric="precomputed").fit_transform(distances)
    for graph in scipy.sparse.csr_array(nearest), scipy.sparse.csc_array(nearest):
        assert_array_equal(quick(metric="precomputed").fit_transform(graph), expected)
    with pytest.raises(ValueError, match=r"31 neighbours.*needs 61"):
        quick(metric="precomputed", perplexity=20).fit(graph)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("value", [0.0, 0.1])
def test_constant_data_maps_to_one_point(value, metric):
    model = TSNE(metric=metric).fit(np.full((100, 4), value))
    assert not model.embedding_.any()
    assert np.isfinite(model.kl_divergence_)
    assert np.isfinite(model.transform(np.ones(4))).all()


@pytest.mark.parametrize("copies", [5, 60])
def test_groups_of_identical_rows(copies):
    labels = np.arange(4 * copies) % 4
    assert_separates(quick(perplexity=4).fit_transform(noise(4, 6)[labels]), labels)


@pytest.mark.parametrize(
    ("scale", "dtype"), [(1e-25, "f4"), (1e25, "f4"), (1e-200, "f8"), (1e200, "f8")]
)
def test_any_scale_and_mean(scale, dtype):
    assert_separates(quick().fit_transform((scale * (clusters() + 1e4)).astype(dtype)))


@pytest.mark.parametrize("axes", [2, 3])
def test_a_single_column_fills_the_map(axes):
    X = noise(150, 1) + 20 * (np.arange(150) % 3)[:, None]
    Y = quick(n_components=axes).fit_transform(X)
    assert_separates(Y)
    assert np.all(Y.std(axis=0) > 0.1)


def test_a_map_that_exaggeration_collapses_opens_again():
    Y = TSNE().fit_transform(noise(300, 50))
    assert len(np.unique(Y, axis=0)) == 300
    assert np.all(Y.std(axis=0) > 1)


@pytest.mark.parametrize("n", [2, 3, 16, 17])
@pytest.mark.parametrize("perplexity", [0.1, 1.9])
def test_few_points(n, perplexity):
    X = noise(n, 2)
    model = TSNE(3, perplexity=perplexity).fit(X)
    P = reference.joint(cdist(X, X), perplexity, min(n - 1, int(3 * perplexity + 1)))
    assert_allclose(model.kl_divergence_, reference.divergence(P, model.embedding_), atol=1e-3)
    assert model.kl_divergence_ <= reference.divergence(P, X) + 1e-6


def test_stopping_rules():
    X = clusters(60)
    assert quick(min_grad_norm=0).fit(X).n_iter_ == 400
    assert quick(min_grad_norm=1).fit(X).n_iter_ == 300
    assert quick(max_iter=10**6, min_grad_norm=0, n_iter_without_progress=0).fit(X).n_iter_ < 10**6
