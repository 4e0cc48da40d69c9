"""From a workflow to a posterior."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from . import _native, _task
from ._data import PathLike, digest, temporary
from ._function import Function, Simulator
from ._results import Result
from ._workflow import Source, implied_outputs, source

BATCH_SIZE = 1000


def as_function(
    simulator: Simulator | None, batched: bool | int, version: str | None, lengths: Mapping[str, int]
) -> Function | None:
    if simulator is None:
        return None
    size = BATCH_SIZE if batched is True else _task.whole("batched", batched) if batched else None
    return Function(simulator, size, version, lengths)


def _lengths(workflow: Mapping[str, Any]) -> dict[str, int]:
    """How a plain array is shared among the outputs that `observed` names."""
    names, observed = implied_outputs(workflow), workflow.get("observed")
    if isinstance(observed, Mapping) and "file" not in observed:
        return {name: int(np.size(observed[name])) for name in names}
    return dict.fromkeys(names, 1)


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
        version: Stands for the code of `f`, which is otherwise compared with that of the folder's run.
        progress: Whether to show a bar in a notebook or on a terminal.

    Raises:
        ValueError: The workflow or its data are wrong, or the folder holds another simulator's results.
        SimulatorError: The first simulations all failed.
    """
    data = temporary("data") if out is None else Path(out).absolute() / "data"
    lengths: dict[str, int] = {}
    if isinstance(workflow, Mapping):
        given, lengths = source(workflow, data, simulator is not None), _lengths(workflow)
    elif isinstance(workflow, (str, os.PathLike)):
        given = Source(Path(workflow), "")
    else:
        raise ValueError(f"workflow: expected a path or a dict, found {type(workflow).__name__}")
    function = as_function(simulator, batched, version, lengths)
    options = _task.options(data.parent, data, set, seed, workers, threads, function)
    if out is None:
        text = given.path.read_bytes() if given.path and given.path.is_file() else b""
        call = (Path.cwd(), given, text, options.changes, options.seed, options.function)
        options = options._replace(out=temporary(f"run-{digest(repr(call).encode())}"))
    summary = _task.attend(lambda options: _native.run(given, options), options, function, progress)
    return Result(options.out, summary)
