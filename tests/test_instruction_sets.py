"""Every instruction set that this machine has gives the same answers."""

import re
from importlib.metadata import version

import pytest

import dimfold
from helpers import TESTS, output_of, python

INFO = dimfold.build_info()
OTHERS = [isa for isa in INFO["available_isas"] if isa != INFO["isa"]]
MARK = re.compile(r"mark\.kernels")
ACTIVE = "import dimfold; print(dimfold.build_info()['isa'])"
FINGERPRINT = """
    import hashlib, numpy as np, dimfold, helpers
    for dtype in "float32", "float64":
        for cls in dimfold.GaussianRandomProjection, dimfold.SparseRandomProjection:
            V = cls(77, random_state=2**40 + 3).fit(np.zeros((2, 1031), dtype)).components_
            print(hashlib.sha256(helpers.dense(V).tobytes()).hexdigest())
        X = helpers.decaying(2309, 70, dtype)
        for data in X, np.c_[X, -X]:  # in the second, each largest entry is tied with its negative
            for solver in "auto", "power", "full", "krylov":
                V = dimfold.PCA(6, svd_solver=solver).fit(data).components_
                print(np.sign(V @ helpers.noise(V.shape[1], seed=3)))
"""


def test_build_info():
    assert INFO["version"] == version("dimfold")
    ladder = ["baseline", "avx2", "avx512"][: len(INFO["available_isas"])]
    assert INFO["available_isas"] in (ladder, ["neon"])
    assert INFO["isa"] in INFO["available_isas"]
    assert INFO["compiler"]
    assert INFO["eigen"]


@pytest.mark.parametrize("isa", [isa for isa in INFO["available_isas"] if isa != "neon"])
def test_environment_selects_the_instruction_set(isa):
    assert output_of(ACTIVE, DIMFOLD_ISA=isa) == isa


def test_unknown_instruction_set_fails_the_import():
    result = python("-c", ACTIVE, DIMFOLD_ISA="abacus")
    assert result.returncode == 1
    assert "abacus" in result.stderr
    assert "baseline" in result.stderr


@pytest.mark.parametrize("isa", OTHERS)
def test_random_matrices_and_signs_are_identical(isa):
    assert output_of(FINGERPRINT, DIMFOLD_ISA=isa) == output_of(FINGERPRINT)


@pytest.mark.parametrize("isa", OTHERS)
def test_kernels(isa):
    # Only the files that use the mark, so that the child does not import every integration.
    files = [p for p in sorted(TESTS.glob("test_*.py")) if MARK.search(p.read_text("utf-8"))]
    options = ["-q", "-m", "kernels", "--tb=short", "--maxfail=5", "-p", "no:cacheprovider"]
    result = python("-m", "pytest", *options, *files, timeout=900, DIMFOLD_ISA=isa)
    assert result.returncode == 0, result.stdout[-8000:] + result.stderr[-2000:]
