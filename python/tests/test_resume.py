"""Interruptions lose nothing, and an edited function is not mixed with the old one."""

import os
import signal
import time

import numpy as np
import pytest
import simfer
from problems import SMALL, shifted


@pytest.fixture
def interruptible():
    """A shell's background job ignores SIGINT, and Python then installs no handler."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_saves_and_the_same_call_resumes(workers, tmp_path):
    calls, parent = tmp_path / "calls", os.getpid()

    def interrupted(theta, rng):
        with calls.open("a") as file:
            file.write(".")
            is_due = file.tell() > 150
        if is_due and not calls.with_name("once").exists():
            calls.with_name("once").touch()
            os.kill(parent, signal.SIGINT)
            time.sleep(500)
        return shifted(theta, rng)

    with pytest.raises(KeyboardInterrupt):
        simfer.run(SMALL, interrupted, workers=workers)
    result = simfer.run(SMALL, interrupted, workers=workers)
    assert np.array_equal(result.draws["mu"], simfer.run(SMALL, shifted).draws["mu"])
    assert len(calls.read_text()) <= 300


def test_a_process_that_dies_is_no_fact_about_theta(tmp_path):
    with pytest.raises(simfer.SimulatorError, match="died"):
        simfer.run(SMALL, lambda theta, rng: os._exit(1), workers=2, out=tmp_path)
    assert simfer.run(SMALL, shifted, out=tmp_path).summary()["failures"]["count"] == 0


SOURCE = """
settings = {"sd": 1.0}
count, seen, state = 0, [], {"calls": 0}
def noise(rng):
    return settings["sd"] * rng.normal(size=2)
def f(theta, rng):
    global count
    count += 1
    seen.append(theta)
    state["calls"] += 1
    return theta + noise(rng)
"""


def defined(source):
    names = {"__name__": "notebook"}
    exec(source, names)  # noqa: S102 - as a notebook defines it
    return names


def test_an_edit_is_refused_and_a_comment_or_a_count_is_none(tmp_path):
    first, again = defined(SOURCE), defined("# A comment.\n" + SOURCE)
    for names in (first, first, again):
        simfer.run(SMALL, names["f"], out=tmp_path)
    assert (first["count"], again["count"]) == (200, 0)
    for old, new in [("theta +", "theta -"), ("1.0", "2.0"), ("normal", "laplace")]:
        with pytest.raises(ValueError, match="version"):
            simfer.run(SMALL, defined(SOURCE.replace(old, new))["f"], out=tmp_path)


@pytest.mark.parametrize(
    ("setup", "body"),
    [
        ("P = {'s': EDIT}", "P['a'] = t[0]; s = P['s']"),
        ("y = np.array([0.0, EDIT])", "y[0] = t[0]; s = y[1]"),
        ("k = EDIT; o = types.SimpleNamespace()", "o.k = k; s = o.k"),
        ("class A:\n  k = EDIT\nclass B(A):\n  pass", "s = B().k"),
        ("class A:\n  def __init__(self): self.k = EDIT", "s = A().k"),
        ("class A:\n  @property\n  def k(self): return EDIT\na = A()", "s = a.k"),
        ("class A:\n  __slots__ = ['k']\na = A(); a.k = EDIT", "s = a.k"),
        ("o = types.SimpleNamespace(k=EDIT)", "s = o.k"),
        ("p = pd.Series({'k': EDIT})", "s = p['k']"),
        ("g = np.vectorize(lambda x: EDIT * x)", "s = g(t[0])"),
        ("g = functools.lru_cache(lambda: EDIT)", "s = g()"),
    ],
)
def test_an_edit_is_seen_wherever_a_setting_is_kept(setup, body, tmp_path):
    head = "import functools, types, numpy as np, pandas as pd"
    source = f"{head}\n{setup}\ndef f(t, rng):\n  {body}\n  return rng.normal(t + s)"
    function, tiny = (
        defined(source.replace("EDIT", "0.5"))["f"],
        {"inference.simulations": 100, "inference.rounds": 1},
    )
    for _ in range(2):
        simfer.run(SMALL, function, out=tmp_path, set=tiny)
    with pytest.raises(ValueError, match="version"):
        simfer.run(SMALL, defined(source.replace("EDIT", "0.25"))["f"], out=tmp_path, set=tiny)
