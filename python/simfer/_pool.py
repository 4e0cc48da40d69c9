"""Hands a function's calls to an executor, and its answers back."""

from __future__ import annotations

import os
import pickle
import uuid
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from queue import SimpleQueue
from typing import Any

from . import _native
from ._function import Block, Function

# A call that its worker has lost is submitted this often in all.
ATTEMPTS = 4
# In a worker: the latest few functions that it has been sent, so that each is unpickled once.
_RECEIVED: dict[str, Function] = {}
MOST_RECEIVED = 4


def _received(token: str, pickled: bytes) -> _Sent:
    if token not in _RECEIVED:
        for old in list(_RECEIVED)[: 1 - MOST_RECEIVED]:
            _RECEIVED.pop(old, None)
        _RECEIVED[token] = pickle.loads(pickled)
    return _Sent(_RECEIVED[token], token, pickled)


class _Sent:
    """A function that goes by value to another process, even if it is a notebook's lambda."""

    def __init__(self, function: Function, token: str, pickled: bytes | None = None) -> None:
        self.function, self.token, self.pickled = function, token, pickled
        self.refusal: Exception | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        try:
            self.pickled = self.pickled or cloudpickle.dumps(self.function)
        except Exception as error:
            self.refusal = error
            raise
        return _received, (self.token, self.pickled)


def _answer(sent: _Sent, thetas: bytes, seeds: Sequence[int], attempt: str) -> list[Block] | Exception:
    """The attempt's name keeps an executor from answering a replay from its cache. What is raised is the executor's own."""
    try:
        return sent.function.answer(thetas, seeds)
    except (ValueError, _native.SimulatorError) as error:
        return error


def as_executor(executor: Any) -> Executor:
    """A Dask client has one."""
    own = executor.get_executor() if hasattr(executor, "get_executor") else executor
    if not isinstance(own, Executor):
        raise ValueError(f"executor: expected a concurrent.futures.Executor, found {type(executor).__name__}")
    return own


def capacity(executor: Any) -> int:
    """The calls that it can make at once, or else this machine's cores. The standard has no way to ask."""
    client = getattr(executor, "_client", executor)
    threads = (
        sum(client.nthreads().values())
        if hasattr(client, "nthreads")
        else getattr(executor, "_max_workers", 0)
    )
    return int(threads or os.cpu_count() or 1)


class Pool:
    def __init__(self, function: Function, executor: Executor) -> None:
        self._sent, self._executor = _Sent(function, uuid.uuid4().hex), executor
        self._pending: set[Future[Any]] = set()
        self._lost: SimpleQueue[tuple[_native.Call, int, BaseException]] = SimpleQueue()

    def submit(self, call: _native.Call, attempt: int = 1) -> None:
        def ended(future: Future[Any]) -> None:
            self._pending.discard(future)
            try:
                answer = future.result()
            except (Exception, CancelledError) as error:  # noqa: BLE001 - no error of an executor's is a fact about θ
                self._lost.put((call, attempt, error))
                return
            if isinstance(answer, Exception):
                self._lost.put((call, 0, answer))
            else:
                call.answer(answer)

        try:
            future = self._executor.submit(_answer, self._sent, call.thetas, call.seeds, uuid.uuid4().hex)
        except Exception as error:
            raise self._breakdown(error) from error
        self._pending.add(future)
        future.add_done_callback(ended)

    def _breakdown(self, error: BaseException) -> Exception:
        if self._sent.refusal:
            return ValueError(
                f"simulator: it cannot be pickled for another process ({self._sent.refusal}); open such things inside it"
            )
        return _native.SimulatorError(
            f"a worker died, perhaps for want of memory, or could not be reached ({type(error).__name__}: {error}); "
            "every finished simulation is kept, and the same call resumes the run"
        )

    def check(self) -> None:
        """Submits again what a worker has lost, and raises what the function has."""
        while not self._lost.empty():
            call, attempt, error = self._lost.get()
            if attempt == 0:
                raise error
            elif attempt == ATTEMPTS or isinstance(error, BrokenExecutor) or self._sent.refusal:
                raise self._breakdown(error) from error
            self.submit(call, attempt + 1)

    def close(self) -> None:
        for future in list(self._pending):
            future.cancel()
