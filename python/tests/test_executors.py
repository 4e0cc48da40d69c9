"""A function on other people's pools of workers."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import simfer
from distributed import Client, LocalCluster
from problems import SMALL, shifted


@pytest.fixture(scope="module")
def plain():
    return simfer.run(SMALL, shifted, seed=8).draws["mu"]


def test_a_dask_worker_that_is_killed_loses_nothing(plain, tmp_path):
    calls, once = tmp_path / "calls", tmp_path / "once"

    def mortal(theta, rng):
        with calls.open("a") as file:
            file.write(".")
            is_due = file.tell() > 80
        if is_due and not once.exists():
            once.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return theta + rng.normal(size=2)

    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        result = simfer.run(SMALL, mortal, seed=8, executor=client.get_executor())
    assert once.exists() and result.summary()["failures"]["count"] == 0
    assert np.array_equal(result.draws["mu"], plain)


class Flaky(ThreadPoolExecutor):
    """Loses every seventh call."""

    submitted = 0

    def submit(self, function, *arguments):
        self.submitted += 1
        return super().submit(function, *arguments) if self.submitted % 7 else super().submit(os.close, -1)


def test_what_an_executor_loses_is_submitted_again(plain):
    lock = threading.Lock()

    def guarded(theta, rng):
        with lock:
            return shifted(theta, rng)

    with Flaky(3) as pool:
        assert np.array_equal(simfer.run(SMALL, guarded, seed=8, executor=pool).draws["mu"], plain)
        assert pool.submitted > 7
    with pytest.raises(ValueError, match="cannot be pickled"):
        simfer.run(SMALL, guarded, workers=2)


OPENMP = """
import ctypes, numpy as np, simfer
def parallel():
    ctypes.CDLL("libgomp.so.1").GOMP_parallel(ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None), None, 3, 0)
parallel()
workflow = {"parameters": {"a": {"uniform": {"min": 0, "max": 1}}}, "observed": {"x": 0.5}, "inference": {"simulations": 100, "draws": 100}}
print(simfer.run(workflow, lambda theta, rng: parallel() or rng.normal(theta), workers=2).summary()["simulations"])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it calls GNU's OpenMP")
def test_workers_take_a_lambda_after_openmp_has_started_its_threads():
    ended = subprocess.run(
        [sys.executable, "-c", OPENMP], capture_output=True, text=True, timeout=300, check=False
    )
    assert ended.stdout == "100\n", ended.stderr
