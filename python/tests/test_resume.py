"""Interruptions lose nothing, and an edited function is not mixed with the old one."""

import fcntl
import json
import os
import signal
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
import simfer
from problems import SMALL, shifted

MOST_EXTRA = 5 + 200 // 20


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
        # A seed of its own, since the other case's function gives the same values.
        simfer.run(SMALL, interrupted, workers=workers, seed=workers)
    result = simfer.run(SMALL, interrupted, workers=workers, seed=workers)
    assert np.array_equal(result.draws["mu"], simfer.run(SMALL, shifted, seed=workers).draws["mu"])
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
    assert 200 < first["count"] < 200 + 2 * MOST_EXTRA and 0 < again["count"] < MOST_EXTRA
    for old, new in [("theta +", "theta -"), ("1.0", "2.0"), ("normal", "laplace")]:
        with pytest.raises(ValueError, match="has changed"):
            simfer.run(SMALL, defined(SOURCE.replace(old, new))["f"], out=tmp_path)


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize(
    ("setup", "body"),
    [
        ("part = slice(EDIT, EDIT + 1)", "s = np.arange(5)[part][0]"),
        ("day = datetime.date(2020, 1, EDIT)", "s = day.day"),
        ("rate = decimal.Decimal(EDIT)", "s = float(rate)"),
        ("(folder / 'k').write_text('EDIT')", "s = float((folder / 'k').read_text())"),
    ],
)
def test_an_edit_is_seen_wherever_a_setting_is_kept(setup, body, batched, tmp_path):
    head = f"import datetime, decimal, pathlib, numpy as np\nfolder = pathlib.Path({str(tmp_path)!r})"
    source = f"{head}\n{setup}\ndef f(t, rng):\n  {body}\n  return rng.normal(t + s)"
    options = {"out": tmp_path / "out", "batched": batched, "set": {"inference.rounds": 1}}
    for _ in range(2):
        result = simfer.run(SMALL, defined(source.replace("EDIT", "1"))["f"], **options)
        assert not {"unverified", "unseeded"} & {note.code for note in result.warnings}
    with pytest.raises(ValueError, match="has changed"):
        simfer.run(SMALL, defined(source.replace("EDIT", "2"))["f"], **options)


def test_without_a_folder_an_edited_function_begins_afresh(tmp_path):
    simfer.run(SMALL, defined(SOURCE)["f"])
    edited = defined(SOURCE.replace("1.0", "2.0"))
    draws = simfer.run(SMALL, edited["f"]).draws["mu"]
    assert np.array_equal(draws, simfer.run(SMALL, edited["f"], out=tmp_path).draws["mu"])
    edited["count"] = 0
    simfer.run(SMALL, edited["f"])
    assert edited["count"] < MOST_EXTRA


def test_a_folder_that_holds_a_digest_of_the_code_resumes(tmp_path):
    simfer.run(SMALL, shifted, out=tmp_path)
    manifest = json.loads((tmp_path / "run.json").read_text())
    manifest["format"], manifest["identity"]["Simulator::version"] = 5, '"0123456789abcdef"'
    (tmp_path / "run.json").write_text(json.dumps(manifest))
    (tmp_path / "journal.audit.json").unlink()
    assert "(200 reused)" in repr(simfer.run(SMALL, shifted, out=tmp_path))


@pytest.mark.usefixtures("interruptible")
def test_ctrl_c_ends_the_subprocesses_of_a_function(tmp_path):
    parent, lock = os.getpid(), tmp_path / "lock"

    def starts_programs(theta, rng):
        script = f"mkdir {tmp_path}/once && sleep 0.5 && kill -INT {parent}; sleep 500"
        subprocess.run(["flock", "--shared", lock, "sh", "-c", script], start_new_session=True, check=False)

    with pytest.raises(KeyboardInterrupt):
        simfer.run(SMALL, starts_programs, workers=2)
    with lock.open() as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_a_pool_that_a_function_keeps_does_not_hold_the_folder(tmp_path):
    with ProcessPoolExecutor(1) as pool:

        def pooled(theta, rng):
            return pool.submit(shifted, theta, rng).result()

        simfer.run(SMALL, pooled, out=tmp_path)
        assert "(200 reused)" in repr(simfer.run(SMALL, pooled, out=tmp_path))
