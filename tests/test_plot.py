"""What the pictures hold."""

import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import dimfold
from dimfold import PCA, plot
from helpers import decaying, every_model, noise

matplotlib.use("agg")
X = decaying(200, 16)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def sorted_rows(points):
    return np.asarray(points)[np.argsort(points[:, 0])]


@pytest.mark.parametrize("k", [1, 5, 60])
def test_scree(k):
    model, given = PCA(k).fit(decaying(200, 70)), pyplot.subplots()[1]
    ax = plot.scree(model, ax=given)
    assert ax is given
    assert_allclose(ax.lines[0].get_ydata(), 100 * model.explained_variance_ratio_.cumsum())
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("component", "share of the variance (%)")


@pytest.mark.parametrize("whiten", [True, "zca"])
def test_scores(whiten):
    ax = plot.scores(PCA(4, whiten=whiten).fit(X), X, components=(2, 0))
    expected = PCA(4, whiten=True).fit_transform(X)[:, [2, 0]]
    assert_allclose(sorted_rows(ax.collections[0].get_offsets()), sorted_rows(expected))
    assert ax.get_xlabel().startswith("component 3 (")


def test_each_point_has_the_colour_of_its_class():
    model = PCA(2).fit(X)
    ax = plot.scores(model, X, np.where(model.transform(X)[:, 0] > 0, "right", "left"))
    points, legend = ax.collections[0], ax.get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["left", "right"]
    right = np.all(points.get_facecolors()[:, :3] == legend.get_lines()[1].get_color()[:3], axis=1)
    assert_array_equal(right, points.get_offsets()[:, 0] > 0)


def test_continuous_colours_get_a_bar():
    assert len(plot.scores(PCA(2).fit(X), X, X[:, 0]).figure.axes) == 2


def test_names_are_plain_text():
    names = ["$\\nonsense$", "_hidden", "US$ or CA$", "a^b"]
    frame = pd.DataFrame(X[:, :4], columns=names)
    ax = plot.biplot(PCA(2).fit(frame), frame, names * 50)
    ax.figure.savefig(io.BytesIO(), format="svg")  # mathematics would fail to parse
    for texts in ax.texts, ax.get_legend().get_texts():
        assert {t.get_text() for t in texts if not t.get_parse_math()} == set(names)


def test_arrows_are_the_longest_loadings():
    model = PCA(2).fit(X)
    tips = {t.get_text(): t.xy for t in plot.biplot(model, X, max_arrows=3).texts if t.get_text()}
    longest = np.argsort(-np.linalg.norm(model.loadings_, axis=1))[:3]
    assert len(tips) == 3
    stretch = np.array([tips[f"x{j}"] for j in longest]) / model.loadings_[longest]
    assert_allclose(stretch, abs(stretch[0, 0]))


@every_model
def test_images(make):
    model = make().fit(X)
    first = sparse.csr_array(model.components_).toarray()[0].reshape(2, 8)
    assert_allclose(
        plot.components(model, (2, 8)).images[0].get_array()[:2, :8], first / abs(first).max()
    )
    for form in X, sparse.csr_array(X), X[0]:
        sheet = plot.reconstruction(model, form).images[0].get_array()
        assert_allclose(sheet[:4, :4].ravel(), X[0])
        assert_allclose(sheet[5:, :4].ravel(), model.reconstruct(X[0]))
    assert len(plot.biplot(model, X).collections[0].get_offsets()) == 200


def test_distortion():
    data = noise(30, 400)
    model = dimfold.GaussianRandomProjection(eps=0.5, random_state=0).fit(data)
    ax, ratios = plot.distortion(model, data), model.distortion(data)
    assert [line.get_xdata()[0] for line in ax.lines] == [1, 0.5, 1.5]
    edges = ax.patches[0].get_xy()[:, 0]
    assert_allclose([edges.min(), edges.max()], [ratios.min(), ratios.max()])


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda m: plot.scores(m, X, components=(0, 3)), "from 0 to 2"),
        (lambda m: plot.scores(m, X, [1, 2]), r"shape \(200,\)"),
        (lambda m: plot.scores(m, X[:0]), "at least 1 row"),
        (lambda m: plot.biplot(m, X, names=["a"]), "length 16"),
        (lambda m: plot.components(m, (3, 5)), "16 pixels"),
        (lambda m: plot.reconstruction(m, X, count=0), "count"),
        (lambda m: plot.scree(PCA()), "not fitted"),
    ],
)
def test_bad_input_leaves_no_figure(draw, message):
    with pytest.raises(ValueError, match=message):
        draw(PCA(3).fit(X))
    assert not pyplot.get_fignums()
