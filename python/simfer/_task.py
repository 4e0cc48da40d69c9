"""Attends work that Rust does on its own threads: answers its calls, shows its progress, and stops it."""

from __future__ import annotations

import contextlib
import logging
import random
import shutil
import sys
import sysconfig
from collections.abc import Mapping
from concurrent.futures import Executor
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, NamedTuple

import numpy as np

from . import _native
from ._data import whole
from ._function import Description, Function
from ._pool import Pool, as_executor, capacity
from ._processes import Processes
from ._progress import Progress
from ._workflow import as_yaml

if TYPE_CHECKING:
    from ._native import Answer

LOG = logging.getLogger("simfer")
SECONDS_BETWEEN_LOOKS = 0.1
MOST_PROCESSES = 1024
MOST_IN_FLIGHT = 4096


class Labour(NamedTuple):
    """Who makes the simulations: a function or else the workflow's program, and how many at once."""

    function: Function | None = None
    workers: int | None = None
    executor: Executor | None = None


NO_LABOUR = Labour()


class Options(NamedTuple):
    out: Path
    changes: list[tuple[str, str]]
    seed: int | None
    workers: int | None
    threads: int | None
    function: Description | None
    command: Path | None


def checked_seed(seed: Any) -> int | None:
    return None if seed is None else whole("seed", seed, least=0)


def installed_command() -> Path | None:
    """The `simfer` of this environment, which Slurm's tasks run."""
    own = Path(sys.argv[0]) if sys.argv and Path(sys.argv[0]).name == "simfer" else None
    found = own or shutil.which("simfer", path=sysconfig.get_path("scripts"))
    return Path(found).absolute() if found else None


def options(
    out: Path, data: Path, changes: Mapping[str, Any] | None, seed: int | None, threads: int | None
) -> Options:
    """`data` is the folder for any tables among the changes."""
    return Options(
        out=out,
        changes=[(key, as_yaml(value, key, data)) for key, value in (changes or {}).items()],
        seed=checked_seed(seed),
        workers=None,
        threads=None if threads is None else whole("threads", threads),
        function=None,
        command=installed_command(),
    )


def forward_log() -> None:
    for line in _native.take_log():
        LOG.warning("%s", line)


def _serve(task: _native.Task, function: Function | None, pool: Pool | None, progress: Progress) -> None:
    while True:
        try:
            call = task.next_call(SECONDS_BETWEEN_LOOKS)
        except StopIteration:
            return
        forward_log()
        latest = task.progress()
        if latest:
            progress.show(latest[0], *latest[1])
        if pool:
            pool.check()
        if call and pool:
            pool.submit(call)
        elif call and function:
            call.answer(function.answer(call.thetas, call.seeds))


def _staffed(given: Options, labour: Labour, cleanup: contextlib.ExitStack) -> tuple[Options, Pool | None]:
    function, workers, executor = labour
    if function is None and executor is not None:
        raise ValueError(
            "executor: it runs a function; a program runs by `workers`, or by the workflow's `executor`"
        )
    elif function is None:
        return given._replace(workers=None if workers is None else whole("workers", workers)), None
    elif executor is not None:
        executor = as_executor(executor)
        workers = min(capacity(executor), MOST_IN_FLIGHT) if workers is None else workers
    count = (
        1
        if workers is None
        else whole("workers", workers, most=MOST_IN_FLIGHT if executor else MOST_PROCESSES)
    )
    given = given._replace(workers=count, function=function.describe(is_copied=count > 1))
    if executor is None and count > 1:
        executor = cleanup.enter_context(Processes(count))
    pool = None if executor is None else cleanup.enter_context(contextlib.closing(Pool(function, executor)))
    return given, pool


def attend(
    start: Callable[[Options], _native.Task], given: Options, progress: bool, labour: Labour = NO_LABOUR
) -> list[Answer]:
    """Whatever interrupts it is raised once every finished simulation is saved."""
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(forward_log)
        if labour.function:
            # The function's calls seed these, and the caller's own draws should go on as they were.
            cleanup.callback(np.random.set_state, np.random.get_state())
            cleanup.callback(random.setstate, random.getstate())
        bar = Progress(progress)
        cleanup.callback(bar.clear)
        given, pool = _staffed(given, labour, cleanup)
        task = start(given)
        try:
            _serve(task, labour.function, pool, bar)
        except BaseException:
            task.stop()
            with contextlib.suppress(KeyboardInterrupt, Exception):
                task.finish()
            raise
        return task.finish()
