"""Progress bars and Ctrl-C."""

import re
import sys

import pytest

import dimfold
from dimfold import PCA
from helpers import SOLVERS, decaying, fitted_state, output_of


@pytest.mark.parametrize("solver", SOLVERS)
def test_verbose_draws_a_bar_and_changes_nothing(solver, capfd):
    X, options = decaying(600, 60), {"svd_solver": solver, "random_state": 0}
    quiet = PCA(3, **options).fit(X)
    assert capfd.readouterr() == ("", "")
    verbose = PCA(3, verbose=True, **options).fit(X)
    out, err = capfd.readouterr()
    assert out == ""
    assert re.search(r"\[\d\d:\d\d", err)  # tqdm's elapsed time
    assert fitted_state(verbose) == fitted_state(quiet)


@pytest.mark.parametrize("Model", [dimfold.IncrementalPCA, dimfold.TruncatedSVD])
def test_other_estimators_draw_a_bar(Model, capfd):
    Model(3, verbose=True).fit(decaying(600, 60))
    assert re.search(r"\[\d\d:\d\d", capfd.readouterr().err)


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize(
    ("model", "data"),
    [
        *[(f"PCA(3, svd_solver={s!r})", "X") for s in ["auto", "power", "krylov", "randomized"]],
        ("PCA(3, svd_solver='oja')", "X"),
        ("PCA(3, svd_solver='covariance_eigh', verbose=True)", "X"),
        ("PCA(3, svd_solver='gram_eigh')", "X.T"),
        ("IncrementalPCA(3)", "X"),
    ],
)
def test_ctrl_c_stops_a_fit_and_keeps_the_previous_one(model, data):
    # Overlapping windows make 16 billion elements out of 16 MB: far more than can be fitted before
    # the timeout. The timer thread runs only if the fit releases the GIL.
    code = f"""
        import os, signal, threading, numpy as np, dimfold, helpers
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.lib.stride_tricks.sliding_window_view(helpers.noise(2**22, dtype="float32"), 4096)
        small = helpers.decaying()
        model = dimfold.{model}.fit(small)
        before = helpers.fitted_state(model)
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            model.fit({data})
        except KeyboardInterrupt:
            print("interrupted", helpers.fitted_state(model) == before)
        print(model.fit(small[:, :9]).n_features_in_)
    """
    printed = output_of(code, timeout=20, DIMFOLD_NUM_THREADS="2")
    assert printed.split() == ["interrupted", "True", "9"]
