"""A finished run, put to further use."""

from __future__ import annotations

import json
import uuid
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np

from . import _native, _task
from ._data import (
    ELEMENT,
    Array,
    Columns,
    PathLike,
    as_file,
    as_numbers,
    flat_columns,
    index_of,
    labelled,
    temporary,
)
from ._function import Simulator
from ._results import Forecast, Result, announced
from ._run import LENGTHS, as_function

# Between so many θ, Ctrl-C is heard.
ROWS_AT_ONCE = 2048


def _file(table: Any, key: str) -> Path | None:
    return None if table is None else as_file(table, key, temporary("data"))


def _folder(out: PathLike | None) -> Path:
    return temporary(uuid.uuid4().hex) if out is None else Path(out).absolute()


def _columns(names: list[str], rows: bytes, warnings: list[str]) -> Columns:
    _task.forward_log()
    for warning in warnings:
        _task.LOG.warning("%s", warning)
    return Columns.of_bytes(names, rows)


def _by_trial(columns: Mapping[str, Array], names: Sequence[str]) -> dict[str, Array]:
    """An array of the size of one of the vectors among `names` is a single row."""
    stems = [match[1] for match in map(ELEMENT.fullmatch, names) if match]
    return {
        name: values.reshape(1, -1) if values.size == stems.count(name) else values
        for name, values in columns.items()
    }


def _with_shared_index(observed: Any) -> Any:
    """A dict of pandas series as the columns of a table, with their keys."""
    indexes = [index_of(one) for one in observed.values()] if isinstance(observed, Mapping) else []
    if not indexes or indexes[0] is None:
        return observed
    elif any(index != indexes[0] for index in indexes):
        raise ValueError("observed: its series have different indexes; join them in one data frame")
    return {indexes[0][0]: np.array(indexes[0][1]), **observed}


def _rows(values: Any, names: Sequence[str], key: str) -> Array:
    """By name if they have labels, and otherwise in order."""
    width, named = len(names), labelled(values)
    if named is not None:
        columns = flat_columns(_by_trial(named, names))
        if absent := [name for name in names if name not in columns]:
            raise ValueError(f"{key}: it has labels, and `{absent[0]}` is not among them")
        values = np.stack(np.broadcast_arrays(*(columns[name] for name in names)), axis=1)
    array = as_numbers(values, key)
    if array.ndim > 2 or (array.shape[-1:] != (width,) and (width > 1 or array.ndim == 2)):
        raise ValueError(f"{key}: expected rows of {width} value(s), found the shape {array.shape}")
    return array.reshape(-1, width)


class Likelihood:
    """The learnt log likelihood of one observation, as a function of θ. It can be pickled."""

    def __init__(self, folder: Path, observed: Path | None) -> None:
        self._arguments = (folder, observed)
        self._model = _native.Model(folder, None, observed)
        self.parameters = self._model.parameters()
        """The names of the columns of θ."""
        self._model.log_likelihood(b"")

    def __call__(self, theta: Any) -> Any:
        """A float for one θ, and an array for rows of them. Outside the prior's support it is minus infinity."""
        rows = _rows(theta, self.parameters, "theta")
        parts = (rows[first : first + ROWS_AT_ONCE].tobytes() for first in range(0, len(rows), ROWS_AT_ONCE))
        logs = np.frombuffer(b"".join(map(self._model.log_likelihood, parts))).copy()
        return float(logs[0]) if np.ndim(theta) < 2 and len(logs) == 1 else logs

    def __reduce__(self) -> tuple[Any, ...]:
        return Likelihood, self._arguments


class Model:
    """The likelihood that a run has learnt. `simfer.load` opens one."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).absolute()
        self._model = _native.Model(self.folder, None, None)
        self.inputs = self._model.inputs()
        """The columns of θ, and any conditions."""
        self.outputs = self._model.outputs()
        """The columns of x."""
        self.labels = self._model.labels()
        """The label of each of those, or an empty text."""

    @property
    def result(self) -> Result:
        """The run's own posterior."""
        if not (self.folder / "posterior.nc").exists():
            self._model.report()
        return Result(self.folder)

    def _trials(self, observed: Any, may_be_several: bool) -> Path | None:
        if isinstance(observed, Mapping) and "file" in observed and "file" not in self.outputs:
            observed = observed["file"]
            if isinstance(observed, Mapping):
                observed = _by_trial(labelled(observed) or {}, self.outputs)
        elif isinstance(observed, Mapping):
            observed = self._columns(observed, may_be_several)
        elif (index := index_of(observed)) and labelled(observed) is None and np.ndim(observed) == 1:
            observed = {index[0]: np.array(index[1]), "values": np.asarray(observed)}
        return _file(observed, "observed")

    def _columns(self, observed: Mapping[str, Any], may_be_several: bool) -> Mapping[str, Any]:
        """A dict of outputs as the columns of a table."""
        arrays, lengths = labelled(observed) or {}, Counter(name.rsplit("[", 1)[0] for name in self.outputs)
        is_flat = all(values.ndim == 1 for values in arrays.values())
        # With a column of conditions, error bars or labels, or an output that has summaries.
        if (
            is_flat
            and arrays.keys() - lengths.keys()
            and len({len(values) for values in arrays.values()}) == 1
        ):
            return dict(_with_shared_index(observed))
        columns: dict[str, Array] = {}
        for name, values in arrays.items():
            if lengths[f"{name}_count"] and lengths[name] and not self._model.shape_of(name):
                # A catalogue is one row, which a missing value keeps from being empty.
                columns[name] = np.append(values, np.nan).reshape(1, -1)
                continue
            count = self._data_sets(name, values, lengths[name])
            if count > 1 and not may_be_several and self._has_one_trial():
                raise ValueError(
                    f"observed.{name}: it holds {count} data sets, and a dict is one observation. For a posterior of "
                    'each, pass `each=True`; to pool them as trials, pass a data frame, an array or `{"file": ...}`'
                )
            index = index_of(observed[name]) if lengths[name] > 1 and values.ndim == 1 else None
            if index is None:
                is_row = count == 1 and (values.size == lengths[name] or values.ndim > 1)
                columns[name] = values.reshape(1, -1) if is_row else values
            elif len(set(index[1])) == len(values):
                columns.update(zip((f"{name}[at={key}]" for key in index[1]), values.reshape(-1, 1)))
            else:
                return dict(_with_shared_index(observed))
        return columns

    def _data_sets(self, name: str, values: Array, length: int) -> int:
        """How many an output's array holds. Its `length` is 0 if x has only its summaries."""
        shape = tuple(size for size in self._model.shape_of(name) or () if size > 1)
        given, size = np.squeeze(values).shape, int(np.prod(shape)) if shape else length
        if len(shape) > 1 and len(given) > 1 and given[-len(shape) :] != shape and given[-1] != size:
            raise ValueError(f"observed.{name}: its shape is {values.shape}, and the run's is {shape}")
        elif size == 0:
            return len(values) if len(given) > 1 else 1
        return values.size // size if values.size % size == 0 else 1

    def _has_one_trial(self) -> bool:
        return bool(json.loads((self.folder / "summary.json").read_bytes())["trials"] == 1)

    @overload
    def infer(self, observed: Any = None, *, each: Literal[False] = False, **options: Any) -> Result: ...

    @overload
    def infer(self, observed: Any, *, each: Literal[True], **options: Any) -> list[Result]: ...

    def infer(  # type: ignore[misc]
        self,
        observed: Any = None,
        *,
        each: bool = False,
        seed: int | None = None,
        out: PathLike | None = None,
        threads: int | None = None,
        set: Mapping[str, Any] | None = None,
        progress: bool = True,
    ) -> Result | list[Result]:
        """The posterior for new data, or with `set` under a new prior, from no new simulations.

        `observed` is a dict of outputs, an array or data frame with a row for each trial, or a path.
        With `each`, every row has a posterior of its own.
        """
        if each and observed is None:
            raise ValueError("each: it needs `observed`, with a row for each data set")
        data, options = (
            self._trials(observed, may_be_several=each),
            _task.options(_folder(out), temporary("data"), set, seed, None, threads, None),
        )
        summary = _task.attend(
            lambda options: _native.infer(self.folder, data, each, options), options, None, progress
        )
        if each:
            return [announced(Result(options.out / str(row + 1))) for row in range(int(summary))]
        return announced(Result(options.out, summary))

    def sample(self, count: int = 1, at: Any = "posterior", *, seed: int | None = None) -> Columns:
        """Draws of x beside their θ: `count` at the "posterior" or the "prior", or `count` at each given θ."""
        word = at if isinstance(at, str) and at in ("posterior", "prior") else None
        is_named = isinstance(at, (str, Path)) or labelled(at) is not None
        at = _by_trial(labelled(at) or {}, self.inputs) if isinstance(at, Mapping) else at
        thetas = None if word else _file(at if is_named else _rows(at, self.inputs, "at"), "at")
        model = self._model if seed is None else _native.Model(self.folder, _task.checked_seed(seed), None)
        return _columns(*model.sample(_task.whole("count", count), thetas, word == "prior"))

    def log_density(self, theta: Any, x: Any) -> Array:
        """log p(x | θ) of one run that succeeds, for each row. A single row of either serves all rows of the other."""
        halves = [_rows(theta, self.inputs, "theta"), _rows(x, self.outputs, "x")]
        count = max(map(len, halves))
        if any(len(half) not in (1, count) for half in halves):
            raise ValueError(f"x: it has {len(halves[1])} rows, and theta has {len(halves[0])}")
        pairs = np.hstack([np.broadcast_to(half, (count, half.shape[1])) for half in halves])
        path = as_file(pairs, f"pairs {uuid.uuid4().hex}", temporary("data"))
        try:
            return _columns(*self._model.density(path))["log_density"]
        finally:
            path.unlink()

    def log_likelihood(self, observed: Any = None) -> Likelihood:
        """A vectorised function of θ for another sampler, such as emcee: of `observed`, or of the run's own data."""
        return Likelihood(self.folder, self._trials(observed, may_be_several=True))

    def predict(
        self,
        count: int = 1000,
        simulator: Simulator | None = None,
        *,
        observed: Any = None,
        baseline: Forecast | PathLike | None = None,
        set: Mapping[str, Any] | None = None,
        seed: int | None = None,
        out: PathLike | None = None,
        batched: bool | int = False,
        workers: int | None = None,
        version: str | None = None,
        progress: bool = True,
    ) -> Forecast:
        """Runs the program, or `simulator`, at `count` posterior draws.

        `set` makes a scenario, whose differences from a `baseline` are paired, and `observed` has held-back
        values to score it against. The other arguments are those of `simfer.run`.
        """
        kept = self.folder / LENGTHS
        lengths = json.loads(kept.read_bytes()) if kept.exists() else {}
        function, held_back = (
            as_function(simulator, batched, version, lengths),
            _file(_with_shared_index(observed), "observed"),
        )
        other = baseline.folder if isinstance(baseline, Forecast) else Path(baseline) if baseline else None
        runs, options = (
            _task.whole("count", count),
            _task.options(_folder(out), temporary("data"), set, seed, workers, None, function),
        )
        summary = _task.attend(
            lambda options: _native.predict(self.folder, runs, held_back, other, options),
            options,
            function,
            progress,
        )
        return Forecast(options.out, summary)


def load(run: PathLike | Result) -> Model:
    """Opens the folder of a finished run, whether Python or the command wrote it."""
    return Model(run.folder if isinstance(run, Result) else run)
