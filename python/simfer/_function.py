"""Calls the user's function on a batch, and turns what it gives into blocks of bytes."""

from __future__ import annotations

import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Callable, NamedTuple

import numpy as np

from ._data import Array, labelled
from ._version import version_of

Simulator = Callable[[Array, np.random.Generator], Any]


class Block(NamedTuple):
    """The results of some rows: an error, one array with no name, or named arrays."""

    rows: int
    error: str | None
    names: list[str]
    arrays: list[bytes]


class Description(NamedTuple):
    version: str
    batch_size: int | None


@dataclass(frozen=True)
class Function:
    simulator: Simulator
    # None if it takes one θ at a time.
    batch_size: int | None
    version: str | None
    # The outputs that the last axis of a plain array is shared among, with the length of each.
    lengths: Mapping[str, int]

    def describe(self) -> Description:
        if not callable(self.simulator):
            raise ValueError(f"simulator: expected a function, found {type(self.simulator).__name__}")
        return Description(
            version_of(self.simulator) if self.version is None else str(self.version), self.batch_size
        )

    def answer(self, thetas: bytes, seeds: Sequence[int]) -> list[Block]:
        rows = np.frombuffer(thetas).reshape(len(seeds), -1)
        if self.batch_size is None:
            return [self._one(theta, seed) for theta, seed in zip(rows, seeds)]
        return self._many(rows, np.array(seeds, dtype=np.uint32))

    def _one(self, theta: Array, seed: int) -> Block:
        try:
            return self._block(1, _arrays(self.simulator(theta.copy(), np.random.default_rng(seed))))
        except Exception as error:  # noqa: BLE001 - whatever it raises is a failed run
            return _failure(error)

    def _many(self, thetas: Array, seeds: Array) -> list[Block]:
        count = len(seeds)
        try:
            arrays = _arrays(self.simulator(thetas.copy(), np.random.default_rng(seeds)))
        except Exception as error:  # noqa: BLE001 - as above
            if count == 1:
                return [_failure(error)]
            # Only the θ that raise have failed, so the batch is halved until they are found.
            halves = (slice(count // 2), slice(count // 2, None))
            return [block for half in halves for block in self._many(thetas[half], seeds[half])]
        for name, array in arrays.items():
            if count > 1 and array.shape[:1] != (count,):
                what = "its result" if name is None else f"`{name}`"
                raise ValueError(
                    f"simulator: with batched=True, {what} needs {count} rows, and has the shape {array.shape}"
                )
        return [self._block(count, arrays)]

    def _block(self, rows: int, arrays: Mapping[str | None, Array]) -> Block:
        if None in arrays and self.lengths and arrays[None].size == rows * sum(self.lengths.values()):
            parts = np.split(
                arrays[None].reshape(rows, -1), np.cumsum(list(self.lengths.values()))[:-1], axis=1
            )
            arrays = dict(zip(self.lengths, parts))
        names = [name for name in arrays if name is not None]
        return Block(rows, None, names, [array.tobytes() for array in arrays.values()])


def _arrays(returned: Any) -> dict[str | None, Array]:
    if returned is None:
        raise TypeError("the simulator returned None")
    named = None if isinstance(returned, np.ndarray) else labelled(returned)
    if named is None:
        return {None: _numbers(returned)}
    return {name: _numbers(values) for name, values in named.items()}


def _numbers(values: Any) -> Array:
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(float), np.nan)
    return np.asarray(values, dtype=float)


def _failure(error: Exception) -> Block:
    below_simfer = error.__traceback__.tb_next if error.__traceback__ else None
    return Block(1, "".join(traceback.format_exception(type(error), error, below_simfer)), [], [])
