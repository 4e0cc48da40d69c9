"""The learnt likelihood, for another sampler."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from . import _native
from ._data import Array, as_rows
from ._snapshot import OF_MODEL, Snapshot

# Between so many θ, Ctrl-C is heard.
ROWS_AT_ONCE = 2048


class Likelihood:
    """The learnt log likelihood of one observation, as a function of θ in the user's units. It can be pickled."""

    def __init__(self, folder: Path, observed: Path | None) -> None:
        self._bound = _native.Model(folder).bind(observed)
        self._model = Snapshot.of(folder, OF_MODEL)
        self._observed = observed and Snapshot(observed.parent, {observed.name: observed.read_bytes()})
        self.parameters = self._bound.parameters()
        """The names of the columns of θ."""

    def _parts(self, theta: Any) -> list[bytes]:
        rows = as_rows(theta, self.parameters, "theta")
        return [rows[first : first + ROWS_AT_ONCE].tobytes() for first in range(0, len(rows), ROWS_AT_ONCE)]

    def __call__(self, theta: Any) -> Any:
        """A float for one θ, and an array for rows of them. Outside the prior's support it is minus infinity."""
        values = _joined([self._bound.values(part) for part in self._parts(theta)])
        return float(values[0]) if len(values) == 1 and np.ndim(theta) < 2 else values

    def value_and_gradient(self, theta: Any) -> tuple[Any, Array]:
        """The same, and its derivative by each of `parameters`. That is 0 outside the support, and for a discrete one."""
        parts = [self._bound.value_and_gradient(part) for part in self._parts(theta)]
        values, gradients = (_joined([part[which] for part in parts]) for which in (0, 1))
        if len(values) == 1 and np.ndim(theta) < 2:
            return float(values[0]), gradients
        return values, gradients.reshape(len(values), len(self.parameters))

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self._model, self._observed)


def _joined(parts: list[bytes]) -> Array:
    return np.frombuffer(bytearray().join(parts))


def _restored(model: Snapshot, observed: Snapshot | None) -> Likelihood:
    return Likelihood(
        model.restored(), observed.restored() / next(iter(observed.files)) if observed else None
    )
