"""Processes of this machine that share the calls of a slow function. They are started afresh, and not forked."""

from __future__ import annotations

import os
import signal
import threading
import time
import uuid
from concurrent.futures import Executor, Future
from queue import LifoQueue
from typing import Any, Callable

from . import _native

SECONDS_BETWEEN_LOOKS = 0.5


def _begin(parent: int) -> None:
    # Ctrl-C is for the parent, which finds what this has started by its group and its mark.
    os.setpgid(0, 0)

    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(SECONDS_BETWEEN_LOOKS)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=end_with_parent, daemon=True).start()


class Processes(Executor):
    """It must be given no more calls at once than it has processes."""

    def __init__(self, count: int) -> None:
        import loky

        self._mark = f"SIMFER_RUN_{uuid.uuid4().hex.upper()}"
        options = {"initializer": _begin, "initargs": (os.getpid(),), "env": {self._mark: "1"}}
        self._all = [loky.ProcessPoolExecutor(1, **options) for _ in range(count)]
        self._pids = [one.submit(os.getpid) for one in self._all]
        # A replay then goes to a process that has been used, where a generator of its own would show.
        self._idle: LifoQueue[Executor] = LifoQueue()
        for one in self._all:
            self._idle.put(one)

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        own = self._idle.get()
        try:
            future = own.submit(function, *arguments, **named)
        except BaseException:
            self._idle.put(own)
            raise
        future.add_done_callback(lambda _: self._idle.put(own))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        begun = [pid.result() for pid in self._pids if pid.done() and not pid.exception()]
        _native.end_process_groups(begun, self._mark)
        for one in self._all:
            one.shutdown(wait=wait, kill_workers=True)
