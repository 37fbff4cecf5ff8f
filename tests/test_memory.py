"""Sizes that cannot be had are refused, and repeated calls keep nothing."""

import ctypes
import sys
import textwrap

import pytest

from estimators import MODELS
from helpers import linux_only, output_of


@linux_only
@pytest.mark.memory
def test_impossible_sizes_are_refused_under_a_cap():
    code = """
        import resource, warnings, numpy as np, dimfold, helpers
        warnings.simplefilter("ignore")
        tall, wide = np.broadcast_to(np.arange(4.0), (10**11, 4)), np.ones((3, 10**6), np.uint8)
        small, model = helpers.noise(30, 4), dimfold.PCA(2).fit(helpers.noise(30, 4))
        broad = dimfold.PCA(1).fit(helpers.noise(3, 10**5))
        helpers.cap_memory(300)
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
        for call in [
            lambda: model.transform(tall),
            lambda: dimfold.covariance(wide),
            lambda: dimfold.PCA(2).partial_fit(wide),
            lambda: dimfold.PCA(2, svd_solver="covariance_eigh").fit(wide),
            lambda: dimfold.PCA(2, svd_solver="gram_eigh").fit(tall),
            lambda: dimfold.PCA(2, missing="impute").fit(tall),
            lambda: dimfold.svd(tall),
            lambda: dimfold.PCA(10**30).fit(small),
            lambda: dimfold.GaussianRandomProjection(10**14).fit(small),
            lambda: dimfold.GaussianRandomProjection(10**30).fit(small),
            lambda: dimfold.SparseRandomProjection(10**14).fit(small),
            lambda: dimfold.KernelPCA(2, kernel="rbf").fit(tall),
            lambda: dimfold.KernelPCA(2, kernel="rbf", n_landmarks=10**6).fit(tall),
            lambda: dimfold.FastICA(2).fit(tall),
            lambda: dimfold.NMF(10**12).fit(abs(small)),
            lambda: dimfold.NMF(2).fit(tall),
            lambda: dimfold.TSNE().fit(tall),
            lambda: dimfold.Autoencoder(2, hidden=(10**13,)).fit(small),
            lambda: dimfold.Autoencoder(2).fit(tall),
            lambda: dimfold.CCA(2).fit(tall, tall[:-1]),
            lambda: dimfold.TruncatedSVD(2, algorithm="gram_eigh").fit(tall),
            lambda: dimfold.IncrementalPCA(10**6).partial_fit(wide),
            lambda: dimfold.TSNE(method="exact").fit(tall[: 10**6]),
            lambda: broad.get_covariance(),
            lambda: broad.get_precision(),
            lambda: dimfold.PCA(2, whiten="zca").fit(wide).projector(),
        ]:
            print(call.__code__.co_firstlineno, flush=True)
            try:
                call()
                print("accepted")
            except (MemoryError, ValueError):
                pass
    """
    assert "accepted" not in output_of(code)


@linux_only
@pytest.mark.memory
@pytest.mark.parametrize("name", MODELS)
def test_very_wide_data_needs_no_square_matrix(name):
    code = """
        import sys, warnings, estimators, helpers
        warnings.simplefilter("ignore")
        X = abs(helpers.noise(24, 250_000, dtype="float32"))
        helpers.cap_memory(800)
        print(len(estimators.scores(sys.argv[1], X)))
    """
    assert output_of(code, name) == "24"


@linux_only
@pytest.mark.memory
def test_residuals_of_very_wide_rows_hold_few_at_a_time():
    code = """
        import scipy.sparse, dimfold, helpers
        X = scipy.sparse.random_array((200, 400_000), density=1e-4, format="csr", rng=0)
        model = dimfold.PCA(2, n_threads=2).fit(X)
        helpers.cap_memory(200)
        print(round(model.reconstruction_error(X).mean() / model.reconstruction_error_, 6))
        print(len(model.score_samples(X)))
    """
    assert output_of(code).split() == ["1.0", "200"]


# glibc counts the bytes in use, so that even a small leak shows.
IN_USE = """
import ctypes, gc, sys, warnings, numpy as np, scipy.sparse, estimators
warnings.simplefilter("ignore")
class Info(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_size_t * 10)]
mallinfo = ctypes.CDLL(None).mallinfo2
mallinfo.restype = Info
def growth(work, warm_up, count):
    def after(count):
        work(count), gc.collect()
        counts = mallinfo().counts
        return np.array([counts[4] + counts[7], sys.getallocatedblocks()])
    before = after(warm_up)
    print(*(after(count) - before))
X = estimators.sample()
"""
counts_bytes = pytest.mark.skipif(
    sys.platform != "linux" or not hasattr(ctypes.CDLL(None), "mallinfo2"), reason="needs glibc"
)


def growth_of(code):
    return map(int, output_of(IN_USE + textwrap.dedent(code)).split())


@counts_bytes
@pytest.mark.memory
def test_a_million_projector_calls_leak_nothing():
    size, objects = growth_of("""
        model, x, z, single = estimators.fitted("pca", X), X[0], np.empty(5), X[0].astype("f4")
        plain, half = model.projector(), model.projector(normalize=True, weights="float16")
        held = plain, half, x, z, single, x.dtype
        half(single), plain.inverse(z)  # the first calls make and keep the maps
        def work(calls):
            references = sum(map(sys.getrefcount, held))
            for _ in range(calls // 5):
                plain(x), plain(x, out=z), half(single), plain(X[:3]), plain.inverse(z)
            assert sum(map(sys.getrefcount, held)) == references
        growth(work, 1000, 1_000_000)
    """)
    assert size < 50_000
    assert objects < 500


@counts_bytes
@pytest.mark.memory
def test_a_thousand_fits_leak_nothing():
    size, objects = growth_of("""
        names, bad = list(estimators.MODELS), X * np.nan
        def work(fits):
            for i in range(fits):
                name = names[i % len(names)]
                estimators.scores(name, X)
                model = estimators.fitted("pca", scipy.sparse.csr_array(X))
                project = model.partial_fit(X).projector()
                project(list(X[0]))
                for call in lambda: estimators.fitted(name, bad), lambda: project(bad[0]):
                    try:
                        call()
                    except ValueError:
                        pass
        growth(work, 320, 1000)
    """)
    assert size < 50_000
    assert objects < 500
