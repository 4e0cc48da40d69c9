"""Calls the user's function on a batch, and turns what it gives into blocks of bytes."""

from __future__ import annotations

import random
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Callable, NamedTuple

import numpy as np

from ._data import Array, index_of, is_frame, labelled, whole
from ._dimensions import Dimensions, without_xarray
from ._native import SimulatorError

Simulator = Callable[[Array, np.random.Generator], Any]

BATCH_SIZE = 1000
# No value of θ can excuse these.
MISTAKES = (NameError, AttributeError, TypeError, ImportError, SyntaxError)


class Failure(Exception):
    """Raised by a simulator to say that its θ cannot have given the data."""


class NoResult(Exception):
    """A simulator returned None."""


class Part(NamedTuple):
    """One output in some rows. Its shape and its labels are those of one row."""

    name: str
    values: bytes
    shape: tuple[int, ...]
    labels: list[str]


class Returned(NamedTuple):
    """The arrays of one call, of which an only one may have no name, and the labels of those that have any."""

    arrays: dict[str, Array]
    labels: dict[str, list[str]]


class Block(NamedTuple):
    """The results of some rows: an error, one array with no name, or named arrays."""

    rows: int
    error: str | None
    is_declared: bool
    parts: list[Part]


class Description(NamedTuple):
    version: str
    batch_size: int | None
    is_copied: bool


@dataclass(frozen=True)
class Function:
    simulator: Simulator
    # None if it takes one θ at a time.
    batch_size: int | None
    version: str | None
    # The outputs that the last axis of a plain array is shared among, with the length of each.
    lengths: Mapping[str, int]
    # Those of the outputs that were observed as xarrays.
    dimensions: Dimensions

    def describe(self, is_copied: bool) -> Description:
        if not callable(self.simulator):
            raise ValueError(f"simulator: expected a function, found {type(self.simulator).__name__}")
        return Description("" if self.version is None else str(self.version), self.batch_size, is_copied)

    def answer(self, thetas: bytes, seeds: Sequence[int]) -> list[Block]:
        rows = np.frombuffer(thetas).reshape(len(seeds), -1)
        if self.batch_size is None:
            return [self._one(theta, seed) for theta, seed in zip(rows, seeds)]
        return self._many(rows, np.array(seeds, dtype=np.uint32))

    def _call(self, theta: Array, seed: int | Array) -> Returned:
        return _returned(
            without_xarray(self.simulator(theta.copy(), np.random.default_rng(seed)), self.dimensions)
        )

    def _one(self, theta: Array, seed: int) -> Block:
        _seed_global_generators(seed)
        try:
            arrays, labels = self._call(theta, seed)
            return self._block(1, {name: array[None] for name, array in arrays.items()}, labels)
        except Exception as error:  # noqa: BLE001 - whatever it raises is a failed run
            return _failure(error, theta)

    def _many(self, thetas: Array, seeds: Array) -> list[Block]:
        count = len(seeds)
        _seed_global_generators(int(seeds[0]))
        try:
            arrays, _ = self._call(thetas, seeds)
        except Exception as error:  # noqa: BLE001 - as above
            if count == 1 or isinstance(error, MISTAKES):
                return [_failure(error, thetas)]
            # Only the θ that raise have failed, so the batch is halved until they are found.
            halves = (slice(count // 2), slice(count // 2, None))
            return [block for half in halves for block in self._many(thetas[half], seeds[half])]
        for name, array in arrays.items():
            if count > 1 and array.shape[:1] != (count,):
                what = "its result" if not name else f"`{name}`"
                raise ValueError(
                    f"simulator: with batched=True, {what} needs {count} rows, and has the shape {array.shape}"
                )
        rows = {name: array if array.shape[:1] == (count,) else array[None] for name, array in arrays.items()}
        return [self._block(count, rows, {})]

    def _block(self, rows: int, arrays: Mapping[str, Array], labels: Mapping[str, list[str]]) -> Block:
        """The first axis of each array is that of the rows."""
        if "" in arrays and self.lengths and arrays[""].size == rows * sum(self.lengths.values()):
            parts = np.split(
                arrays[""].reshape(rows, -1), np.cumsum(list(self.lengths.values()))[:-1], axis=1
            )
            arrays = dict(zip(self.lengths, parts))
        each = [
            Part(name, array.tobytes(), array.shape[1:], labels.get(name, []))
            for name, array in arrays.items()
        ]
        return Block(rows, None, False, each)


def as_function(
    simulator: Simulator | None,
    batched: bool | int,
    version: str | None,
    lengths: Mapping[str, int],
    dimensions: Dimensions,
) -> Function | None:
    size = BATCH_SIZE if batched is True else whole("batched", batched) if batched else None
    return None if simulator is None else Function(simulator, size, version, lengths, dimensions)


def _returned(returned: Any) -> Returned:
    if returned is None:
        raise NoResult("the simulator returned None")
    named = None if isinstance(returned, np.ndarray) else labelled(returned)
    given = {"": returned} if named is None else returned if isinstance(returned, Mapping) else named
    indexes = {
        str(name): index_of(returned if is_frame(returned) else values) for name, values in given.items()
    }
    labels = {name: index[1] for name, index in indexes.items() if index}
    return Returned({str(name): _numbers(values) for name, values in given.items()}, labels)


def _numbers(values: Any) -> Array:
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(float), np.nan)
    return np.asarray(values, dtype=float)


def _seed_global_generators(seed: int) -> None:
    """So that a function which draws from them follows its seed too, in any process."""
    np.random.seed(seed)
    # With the same number, it would give NumPy's stream again.
    random.seed(seed + 2**32)


def _failure(error: Exception, theta: Array) -> Block:
    below_simfer = error.__traceback__
    while below_simfer and below_simfer.tb_frame.f_globals is globals():
        below_simfer = below_simfer.tb_next
    text = "".join(traceback.format_exception(type(error), error, below_simfer))
    if isinstance(error, MISTAKES):
        raise SimulatorError(
            f"the function has a mistake, at theta = {np.array2string(theta, threshold=20)}:\n{text}"
            "Every finished simulation is kept, and the same call resumes the run. "
            "If such a θ cannot have given the data, raise `simfer.Failure`."
        ) from error
    # An exception that is raised again would keep every earlier traceback.
    error.__traceback__ = None
    return Block(1, text, isinstance(error, Failure), [])
