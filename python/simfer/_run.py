"""From a workflow to a posterior."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from . import _native, _task
from ._data import PathLike, digest, temporary
from ._function import Function, Simulator
from ._results import Result, announced
from ._workflow import Source, output_lengths, source

BATCH_SIZE = 1000
# In a run folder, so that `predict` shares a plain array as the run did.
LENGTHS = "data/lengths.json"
# For each call without `out`, how often its function has been found edited.
_EDITS: Counter[str] = Counter()


def as_function(
    simulator: Simulator | None, batched: bool | int, version: str | None, lengths: Mapping[str, int]
) -> Function | None:
    if simulator is None:
        return None
    size = BATCH_SIZE if batched is True else _task.whole("batched", batched) if batched else None
    return Function(simulator, size, version, lengths)


def run(
    workflow: PathLike | Mapping[str, Any],
    simulator: Simulator | None = None,
    *,
    seed: int | None = None,
    out: PathLike | None = None,
    batched: bool | int = False,
    workers: int | None = None,
    threads: int | None = None,
    set: Mapping[str, Any] | None = None,
    version: str | None = None,
    progress: bool = True,
) -> Result:
    """Simulates, learns the likelihood and samples the posterior. After an interruption, the same call resumes.

    Args:
        workflow: The path of a YAML file, or a dict with its keys, which may hold arrays and data frames.
        simulator: `f(theta, rng)`, which returns an array or a dict of them. Without it, the workflow's
            program or table is used.
        seed: The root of all randomness; by default the folder's own, or 1.
        out: The run folder; by default one that lasts as long as this interpreter.
        batched: Whether `f` takes and returns rows; or the most rows that it is given, in place of 1,000.
        workers: Processes for `f`, by default none but this one; or a program's runs at once.
        threads: For training and sampling; by default one for each core.
        set: Values for dotted keys of the workflow, such as `{"inference.simulations": 500}`.
        version: Any text. A folder that was made with another is refused, whatever replays of `f` show.
        progress: Whether to show a bar in a notebook or on a terminal.

    Raises:
        ValueError: The workflow or its data are wrong, or the folder holds another simulator's results.
        SimulatorError: The first simulations all failed, the simulator is down, or `f` has a mistake.

    Warns:
        VerdictWarning: The verdict is not `passed`.
    """
    data = temporary("data") if out is None else Path(out).absolute() / "data"
    lengths: dict[str, int] = {}
    if isinstance(workflow, Mapping):
        given, lengths = source(workflow, data, simulator is not None), output_lengths(workflow)
    elif isinstance(workflow, (str, os.PathLike)):
        given = Source(Path(workflow), "")
    else:
        raise ValueError(f"workflow: expected a path or a dict, found {type(workflow).__name__}")
    function = as_function(simulator, batched, version, lengths)
    options = _task.options(data.parent, data, set, seed, workers, threads, function)

    def attend() -> str:
        return _task.attend(lambda options: _native.run(given, options), options, function, progress)

    if out is not None:
        summary = attend()
    else:
        text = given.path.read_bytes() if given.path and given.path.is_file() else b""
        name = getattr(simulator, "__qualname__", type(simulator).__qualname__)
        call = (Path.cwd(), given, text, options.changes, options.seed, name, version, batched)
        key = digest(repr(call).encode())
        options = options._replace(out=temporary(f"run-{key}-{_EDITS[key]}"))
        is_new = not options.out.exists()
        try:
            summary = attend()
        except _native.ChangedError:
            if is_new:
                raise
            _EDITS[key] += 1
            options = options._replace(out=temporary(f"run-{key}-{_EDITS[key]}"))
            summary = attend()
    if function and lengths:
        (options.out / LENGTHS).parent.mkdir(exist_ok=True)
        (options.out / LENGTHS).write_text(json.dumps(lengths))
    return announced(Result(options.out, summary))
