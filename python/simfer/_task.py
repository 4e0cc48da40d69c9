"""Attends work that Rust does on its own threads: answers its calls, shows its progress, and stops it."""

from __future__ import annotations

import contextlib
import logging
import operator
import random
import shutil
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Callable, NamedTuple

import numpy as np

from . import _native
from ._function import Description, Function
from ._processes import Processes
from ._progress import Progress
from ._workflow import as_yaml

LOG = logging.getLogger("simfer")
SECONDS_BETWEEN_LOOKS = 0.1
MOST_PROCESSES = 1024


class Options(NamedTuple):
    out: Path
    changes: list[tuple[str, str]]
    seed: int | None
    workers: int | None
    threads: int | None
    function: Description | None
    command: Path | None


def whole(name: str, value: Any, least: int = 1, most: int = 2**64 - 1) -> int:
    with contextlib.suppress(TypeError):
        if least <= operator.index(value) <= most:
            return operator.index(value)
    raise ValueError(f"{name}: expected a whole number from {least} to {most}, found {value!r}")


def checked_seed(seed: Any) -> int | None:
    return None if seed is None else whole("seed", seed, least=0)


def installed_command() -> Path | None:
    """The `simfer` of this environment, which Slurm's tasks run."""
    own = Path(sys.argv[0]) if sys.argv and Path(sys.argv[0]).name == "simfer" else None
    found = own or shutil.which("simfer", path=sysconfig.get_path("scripts"))
    return Path(found).absolute() if found else None


def options(
    out: Path,
    data: Path,
    changes: Mapping[str, Any] | None,
    seed: int | None,
    workers: int | None,
    threads: int | None,
    function: Function | None,
) -> Options:
    """`data` is the folder for any tables among the changes."""
    if function:
        workers = 1 if workers is None else whole("workers", workers, most=MOST_PROCESSES)
    return Options(
        out=out,
        changes=[(key, as_yaml(value, key, data)) for key, value in (changes or {}).items()],
        seed=checked_seed(seed),
        workers=None if workers is None else whole("workers", workers),
        threads=None if threads is None else whole("threads", threads),
        function=function.describe(workers or 1) if function else None,
        command=installed_command(),
    )


def forward_log() -> None:
    for line in _native.take_log():
        LOG.warning("%s", line)


def _serve(
    task: _native.Task, function: Function | None, processes: Processes | None, progress: Progress
) -> None:
    while True:
        try:
            call = task.next_call(SECONDS_BETWEEN_LOOKS)
        except StopIteration:
            return
        forward_log()
        latest = task.progress()
        if latest:
            progress.show(latest[0], *latest[1])
        if processes:
            processes.check()
        if call and processes:
            processes.submit(call)
        elif call and function:
            call.answer(function.answer(call.thetas, call.seeds))


def attend(
    start: Callable[[Options], _native.Task], given: Options, function: Function | None, progress: bool
) -> str:
    """Returns the summary. Whatever interrupts it is raised once every finished simulation is saved."""
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(forward_log)
        if function:
            # The function's calls seed these, and the caller's own draws should go on as they were.
            cleanup.callback(np.random.set_state, np.random.get_state())
            cleanup.callback(random.setstate, random.getstate())
        bar = Progress(progress)
        cleanup.callback(bar.clear)
        # Forked before Rust starts its threads, or takes the folder's lock.
        processes = (
            Processes(function, given.workers) if function and given.workers and given.workers > 1 else None
        )
        if processes:
            cleanup.callback(processes.close)
        task = start(given)
        try:
            _serve(task, function, processes, bar)
        except BaseException:
            task.stop()
            with contextlib.suppress(KeyboardInterrupt, Exception):
                task.finish()
            raise
        return task.finish()
