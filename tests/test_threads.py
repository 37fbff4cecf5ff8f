"""Thread counts, concurrent callers, fork, and life inside a larger process."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import dimfold
from dimfold import PCA
from helpers import SOLVERS, decaying, fitted_state, linux_only, noise, output_of

COUNT = "import dimfold; print(dimfold.get_num_threads())"


@pytest.fixture(autouse=True)
def restore_the_setting():
    before = dimfold.get_num_threads()
    yield
    dimfold.set_num_threads(before)


def assert_same_bits_for_any_thread_count(make, X):
    results = []
    for count in 1, 2, 5:
        model = make(n_threads=count).fit(X)
        Z = model.transform(X)
        results.append((fitted_state(model), Z.tobytes(), model.inverse_transform(Z).tobytes()))
    same = [result == results[0] for result in results]
    assert all(same)


@pytest.mark.parametrize("solver", SOLVERS)
def test_every_solver_gives_the_same_bits(solver, dtype):
    assert_same_bits_for_any_thread_count(
        lambda **options: PCA(5, svd_solver=solver, random_state=0, **options),
        decaying(901, 301, dtype),
    )


@pytest.mark.parametrize("kind", ["float32", "float64", "int8"])
@pytest.mark.parametrize(
    ("n", "d", "k"), [(100_003, 13, 5), (5003, 203, 9), (2309, 139, None), (139, 5003, 9)]
)
def test_every_route_gives_the_same_bits(n, d, k, kind):
    X = (20 * noise(n, d) / np.arange(1, d + 1) ** 0.5).astype(kind)
    assert_same_bits_for_any_thread_count(lambda **options: PCA(k, **options), X)


@pytest.mark.parametrize("name", ["PCA", "TruncatedSVD", "GaussianRandomProjection"])
def test_sparse_input_gives_the_same_bits(name):
    X = sp.csr_array((noise(5003, 701) > 1.7) / np.arange(1, 702) ** 0.5)
    assert_same_bits_for_any_thread_count(
        lambda **options: getattr(dimfold, name)(5, random_state=0, **options), X
    )


def test_process_wide_setting():
    X, results = noise(20_000, 70), []
    for count in 1, 2:
        dimfold.set_num_threads(count)
        results.append(dimfold.covariance(X))
        PCA(2, n_threads=3).fit(X)
        assert dimfold.get_num_threads() == count
    assert_array_equal(*results)


def test_negative_thread_count_is_refused():
    with pytest.raises(ValueError, match="-7"):
        dimfold.set_num_threads(-7)
    with pytest.raises(ValueError, match="-7"):
        PCA(2, n_threads=-7).fit(decaying())


def test_environment_sets_the_count():
    assert output_of(COUNT, DIMFOLD_NUM_THREADS="1") == "1"


@linux_only
def test_affinity_limits_the_count():
    pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); "
    assert output_of(pin + COUNT) == "1"


@pytest.mark.parametrize(
    ("membership", "files", "cpus"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "150000 100000"}, 1.5),
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/a", {"a/cpu.max": "max 100000"}, np.inf),
        ("3:cpu,cpuacct:/a", {"cpu/a/cpu.cfs_quota_us": "5", "cpu/a/cpu.cfs_period_us": "10"}, 0.5),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "10"}, np.inf),
        ("3:cpuset:/", {"cpu/cpu.cfs_quota_us": "5", "cpu/cpu.cfs_period_us": "10"}, np.inf),
    ],
)
def test_container_quota(membership, files, cpus, tmp_path):
    for name, text in {**files, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert dimfold._core.cgroup_cpu_quota(str(tmp_path / "membership"), str(tmp_path)) == cpus


@linux_only
def test_one_thread_starts_no_other():
    code = """
        import os, warnings, numpy as np, estimators
        warnings.simplefilter("ignore")
        X = abs(np.random.default_rng(0).normal(size=(40_000, 8)))
        before = len(os.listdir("/proc/self/task"))
        for name, make in estimators.MODELS.items():
            rows = X[:600] if name in ("kernel", "tsne") else X
            estimators.fitted(name, rows, make().set_params(n_threads=1)).transform(rows)
        print(len(os.listdir("/proc/self/task")) - before)
    """
    assert output_of(code, DIMFOLD_NUM_THREADS="2") == "0"


@pytest.mark.parametrize("imports", ["dimfold, threadpoolctl", "threadpoolctl, dimfold"])
def test_threadpoolctl(imports):
    code = f"""
        import {imports}
        print([p["num_threads"] for p in threadpoolctl.threadpool_info()
               if p["internal_api"] == "dimfold"])
        with threadpoolctl.threadpool_limits(1):
            print(dimfold.get_num_threads())
        print(dimfold.get_num_threads())
    """
    assert output_of(code, DIMFOLD_NUM_THREADS="2").split() == ["[2]", "1", "2"]


def test_eight_threads_share_one_model():
    X = decaying(4000, 150, "float32")
    model, twin = PCA(9).fit(X), PCA(9).fit(X)
    project = model.projector()

    def work(i, model=model):
        Z = model.transform(X[i:])
        vectors = np.array([project(x) for x in X[i : i + 300]])
        refit = PCA(9).fit(X[i:]).components_
        return Z, model.inverse_transform(Z), vectors, project(X[i:]), refit

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(work, range(16)))
    for i, result in enumerate(results):
        for actual, expected in zip(result, work(i, twin), strict=True):
            assert_array_equal(actual, expected)


@linux_only
@pytest.mark.parametrize("busy", [False, True], ids=["idle_pool", "busy_pool"])
def test_fit_in_a_forked_child(busy):
    code = f"""
        import os, signal, threading, dimfold, helpers
        X = helpers.noise(20_000, 100, dtype="float32")
        expected, stop = dimfold.covariance(X), threading.Event()
        state = helpers.fitted_state(dimfold.PCA(3).fit(X))

        def keep_busy():
            while {busy} and not stop.is_set():
                dimfold.covariance(X)

        threading.Thread(target=keep_busy).start()
        for _ in range(3):
            if (pid := os.fork()) == 0:
                signal.alarm(20)
                os._exit(helpers.fitted_state(dimfold.PCA(3).fit(X)) != state)
            print(os.waitpid(pid, 0)[1])
        stop.set()
        print((dimfold.covariance(X) == expected).all())
    """
    assert output_of(code, DIMFOLD_NUM_THREADS="2").split() == ["0", "0", "0", "True"]


def test_exit_while_a_daemon_thread_is_fitting():
    code = """
        import threading, numpy as np, dimfold
        X, started = np.random.default_rng(0).random((20_000, 100)), threading.Event()

        def fit_forever():
            while True:
                dimfold.PCA(3).fit(X)
                started.set()

        threading.Thread(target=fit_forever, daemon=True).start()
        print(started.wait(30))
    """
    assert output_of(code, DIMFOLD_NUM_THREADS="2") == "True"


@linux_only
def test_import_and_small_calls_start_no_thread():
    code = """
        import os, numpy as np
        before = len(os.listdir("/proc/self/task"))
        import dimfold
        print(len(os.listdir("/proc/self/task")) - before)
        dimfold.PCA(2).fit(np.eye(5)).projector()(np.ones(5))
        print(len(os.listdir("/proc/self/task")) - before)
    """
    assert output_of(code, DIMFOLD_NUM_THREADS="2").split() == ["0", "0"]


@linux_only
def test_idle_workers_sleep():
    code = """
        import os, pathlib, time, numpy as np
        others = set(os.listdir("/proc/self/task"))
        import dimfold
        dimfold.covariance(np.ones((50_000, 100)))
        time.sleep(0.5)
        for task in set(os.listdir("/proc/self/task")) - others:
            print(pathlib.Path(f"/proc/self/task/{task}/stat").read_text().split(") ")[-1][0])
    """
    assert set(output_of(code, DIMFOLD_NUM_THREADS="2").split()) == {"S"}


def test_numpy_is_the_only_dependency_in_use(tmp_path):
    code = """
        import sys, numpy as np, dimfold
        X = np.random.default_rng(0).random((50, 9))
        for name in "PCA", "IncrementalPCA", "TruncatedSVD", "GaussianRandomProjection":
            model = getattr(dimfold, name)(2)
            model.inverse_transform(model.fit_transform(X))
            model.save(sys.argv[1])
            dimfold.load(sys.argv[1]).projector()(X[0])
        optional = "sklearn scipy pandas polars dask matplotlib onnx tqdm threadpoolctl ml_dtypes"
        print([name for name in optional.split() if name in sys.modules])
    """
    assert output_of(code, tmp_path / "model.npz") == "[]"
