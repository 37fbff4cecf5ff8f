"""scikit-learn's protocol, and migration from its classes."""

import inspect

import numpy as np
import pytest
from sklearn import decomposition, random_projection
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import check_is_fitted

import dimfold
from helpers import assert_close, decaying, every_model, rounding

NAMESAKES = [
    decomposition.PCA,
    decomposition.IncrementalPCA,
    decomposition.TruncatedSVD,
    random_projection.GaussianRandomProjection,
    random_projection.SparseRandomProjection,
]
EXPECTED_FAILURES = {
    "check_fit2d_predict1d": "transform takes one 1-D vector and returns one 1-D vector",
}
# These fit 15 rows of 30 columns, once with weights and once with the rows repeated.
FAILURES_WITH_ALL_COMPONENTS = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
    "n_components=None keeps min(n, d) components, and repeating rows changes n",
)


def expected_failures(estimator):
    keeps_all = estimator.n_components is None
    return EXPECTED_FAILURES | (FAILURES_WITH_ALL_COMPONENTS if keeps_all else {})


@parametrize_with_checks(
    [dimfold.PCA(), *(getattr(dimfold, cls.__name__)(n_components=2) for cls in NAMESAKES)],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("Theirs", NAMESAKES)
def test_namesake_takes_the_arguments_and_has_the_attributes(Theirs):
    Ours, X = getattr(dimfold, Theirs.__name__), decaying()
    assert set(inspect.signature(Theirs).parameters) <= set(inspect.signature(Ours).parameters)
    theirs = Theirs(3).fit(X)
    ours = Ours(**theirs.get_params()).fit(X)
    for name, value in vars(theirs).items():
        if name.endswith("_") and not name.startswith("_"):
            assert np.shape(getattr(ours, name)) == np.shape(value), name
    assert list(ours.get_feature_names_out()) == list(theirs.get_feature_names_out())


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("shape", [(200, 20), (20, 50)], ids=["tall", "wide"])
def test_pca_gives_scikit_learns_numbers(whiten, shape):
    X = decaying(*shape)
    ours = dimfold.PCA(4, whiten=whiten).fit(X)
    theirs = decomposition.PCA(4, whiten=whiten, svd_solver="full").fit(X)
    for name in ["components_", "explained_variance_", "singular_values_", "noise_variance_"]:
        assert_close(getattr(ours, name), getattr(theirs, name), 1e-6)
    assert_close(ours.transform(X), theirs.transform(X), 1e-6)


@pytest.mark.parametrize("whiten", [False, True])
def test_from_sklearn_serves_without_a_refit(whiten, dtype, tmp_path):
    X, tol = decaying(dtype=dtype), rounding(dtype, 20)
    theirs = decomposition.PCA(4, whiten=whiten).fit(X)
    ours, Z = dimfold.PCA.from_sklearn(theirs), theirs.transform(X)
    assert theirs.components_.flags.writeable
    assert_close(ours.projector()(X), Z, tol)
    assert_close(ours.inverse_transform(Z), theirs.inverse_transform(Z), tol)
    ours.save(tmp_path / "model.npz")
    assert_close(dimfold.load(tmp_path / "model.npz").transform(X), Z, tol)


def test_from_sklearn_refuses_an_unfitted_model():
    with pytest.raises(ValueError, match="fit"):
        dimfold.PCA.from_sklearn(decomposition.PCA())


@every_model
def test_clone_keeps_the_parameters_and_drops_the_fit(make):
    model = make().fit(decaying())
    check_is_fitted(model)
    assert clone(model).get_params() == model.get_params()
    with pytest.raises(NotFittedError):
        check_is_fitted(clone(model))


def test_set_params_and_repr():
    model = dimfold.PCA()
    assert model.set_params(n_components=3, whiten=True) is model
    assert repr(model) == "PCA(n_components=3, whiten=True)"
    with pytest.raises(ValueError, match="colour"):
        model.set_params(colour="red")


def test_grid_search_over_a_pipeline():
    X = decaying()
    y = decomposition.PCA(3).fit_transform(X)[:, 2] > 0  # only the third component tells
    pipeline = make_pipeline(dimfold.PCA(), LogisticRegression())
    search = GridSearchCV(pipeline, {"pca__n_components": [1, 2, 3]}, cv=3).fit(X, y)
    assert search.best_params_ == {"pca__n_components": 3}
    assert search.best_score_ > 0.9
