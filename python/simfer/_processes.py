"""Processes that share the calls of a slow function."""

from __future__ import annotations

import multiprocessing
import os
import signal
import uuid
import warnings
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from queue import LifoQueue

from . import _native
from ._function import Function


def _serve(function: Function, own: Connection, inherited: list[Connection], mark: str) -> None:
    # Ctrl-C is for the parent, which finds what this has started by its group and its mark.
    os.setpgid(0, 0)
    os.environ[mark] = "1"
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # Without the other ends, this sees the parent's death.
    for connection in inherited:
        connection.close()
    try:
        while True:
            thetas, seeds = own.recv()
            try:
                own.send(function.answer(thetas, seeds))
            except (ValueError, _native.SimulatorError) as error:
                own.send(error)
    except (EOFError, OSError):
        os.killpg(0, signal.SIGKILL)


class Processes:
    """They are forked, since a function of a notebook cannot be imported by a new interpreter."""

    def __init__(self, function: Function, count: int) -> None:
        context = multiprocessing.get_context("fork")
        self.connections: list[Connection] = []
        # A replay then goes to a process that has been used, where a generator of its own would show.
        self.idle: LifoQueue[Connection] = LifoQueue()
        self.children = []
        self.mark = f"SIMFER_RUN_{uuid.uuid4().hex.upper()}"
        for _ in range(count):
            ours, theirs = context.Pipe()
            self.connections.append(ours)
            self.idle.put(ours)
            arguments = (function, theirs, self.connections, self.mark)
            self.children.append(context.Process(target=_serve, args=arguments))
            with warnings.catch_warnings():
                # Every notebook has threads, of which Python warns at each fork.
                warnings.simplefilter("ignore", DeprecationWarning)
                self.children[-1].start()
            theirs.close()
        self.threads = ThreadPoolExecutor(count)
        self.pending: list[Future[None]] = []

    def _answer(self, call: _native.Call) -> None:
        connection = self.idle.get()
        try:
            connection.send((call.thetas, call.seeds))
            reply = connection.recv()
        except (EOFError, OSError):
            raise _native.SimulatorError(
                "a process of the simulator died, perhaps for want of memory; every finished "
                "simulation is kept, and the same call resumes the run"
            ) from None
        finally:
            self.idle.put(connection)
        if isinstance(reply, Exception):
            raise reply
        call.answer(reply)

    def submit(self, call: _native.Call) -> None:
        self.pending.append(self.threads.submit(self._answer, call))

    def check(self) -> None:
        """Raises what went wrong in any of them."""
        for ended in [future for future in self.pending if future.done()]:
            self.pending.remove(ended)
            ended.result()

    def close(self) -> None:
        _native.end_process_groups([child.pid for child in self.children if child.pid], self.mark)
        for child in self.children:
            child.kill()
            child.join()
        self.threads.shutdown(wait=False)
