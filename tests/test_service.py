"""The example web service, under uvicorn on loopback."""

import os
import socket
import subprocess
import sys

import numpy as np
import pytest

from dimfold import PCA
from helpers import TESTS, assert_close, decaying, rounding

httpx = pytest.importorskip("httpx")
pytest.importorskip("fastapi")
pytest.importorskip("uvicorn")


@pytest.mark.skipif(sys.platform == "win32", reason="hands a socket to the child")
def test_service_compresses_embeddings(tmp_path):
    X = decaying()
    model = PCA(5).fit(X)
    model.save(tmp_path / "model.npz")
    # The socket listens before the server starts, so a request simply waits for it.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/compress"
        server = subprocess.Popen(
            [sys.executable, "-m", "uvicorn", "service:app", "--fd", str(listener.fileno())],
            cwd=TESTS.parent / "docs" / "examples",
            env={**os.environ, "DIMFOLD_MODEL": str(tmp_path / "model.npz")},
            pass_fds=[listener.fileno()],
        )
    try:
        with httpx.Client(timeout=60, trust_env=False) as client:
            good, short = (client.post(url, json={"embedding": list(x)}) for x in (X[0], X[0, :13]))
    finally:
        server.terminate()
        server.wait(30)
    z = model.transform(X[0])
    assert_close(good.json()["embedding"], z / np.linalg.norm(z), rounding("float64", 20))
    assert short.status_code == 422
    assert "13" in short.json()["detail"]
