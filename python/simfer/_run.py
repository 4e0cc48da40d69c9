"""From a workflow to a posterior."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import Executor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _dimensions, _native, _task
from ._answers import Check
from ._data import PathLike, digest, temporary
from ._function import Function, Simulator, as_function
from ._results import Result, announce
from ._workflow import output_lengths, source

if TYPE_CHECKING:
    from ._native import Answer

# In a run folder, so that `predict` shares a plain array as the run did.
LENGTHS = "data/lengths.json"
# For each call without `out`, how often its function has been found edited.
_EDITS: Counter[str] = Counter()


def _function_for(
    workflow: object, simulator: Simulator | None, batched: bool | int, version: str | None
) -> Function | None:
    keys = workflow if isinstance(workflow, Mapping) else {}
    return as_function(
        simulator, batched, version, output_lengths(keys), _dimensions.dimensions_in(keys.get("observed"))
    )


def check(
    workflow: PathLike | Mapping[str, Any],
    simulator: Simulator | None = None,
    *,
    seed: int | None = None,
    batched: bool | int = False,
    workers: int | None = None,
    executor: Executor | None = None,
    set: Mapping[str, Any] | None = None,
) -> Check:
    """Validates a workflow, and makes a few simulations that are not kept. The arguments are those of `run`."""
    given = source(workflow, temporary("data"), simulator is not None)
    options = _task.options(temporary("check"), temporary("data"), set, seed, None)
    labour = _task.Labour(_function_for(workflow, simulator, batched, None), workers, executor)
    [answer] = _task.attend(lambda options: _native.check(given, options), options, False, labour)
    return Check(answer["json"], answer["text"])


def run(
    workflow: PathLike | Mapping[str, Any],
    simulator: Simulator | None = None,
    *,
    seed: int | None = None,
    out: PathLike | None = None,
    batched: bool | int = False,
    workers: int | None = None,
    executor: Executor | None = None,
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
        executor: Makes the calls of `f`, of which `workers` are then under way at once: by default as many as it can take.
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
    given, function = (
        source(workflow, data, simulator is not None),
        _function_for(workflow, simulator, batched, version),
    )
    options, labour = (
        _task.options(data.parent, data, set, seed, threads),
        _task.Labour(function, workers, executor),
    )

    def attend() -> Answer:
        return _task.attend(lambda options: _native.run(given, options), options, progress, labour)[0]

    if out is not None:
        answer = attend()
    else:
        text = given.path.read_bytes() if given.path and given.path.is_file() else b""
        name = getattr(simulator, "__qualname__", type(simulator).__qualname__)
        call = (Path.cwd(), given, text, options.changes, options.seed, name, version, batched)
        key = digest(repr(call).encode())
        options = options._replace(out=temporary(f"run-{key}-{_EDITS[key]}"))
        is_new = not options.out.exists()
        try:
            answer = attend()
        except _native.ChangedError:
            if is_new:
                raise
            _EDITS[key] += 1
            options = options._replace(out=temporary(f"run-{key}-{_EDITS[key]}"))
            answer = attend()
    if function and function.lengths:
        (options.out / LENGTHS).parent.mkdir(exist_ok=True)
        (options.out / LENGTHS).write_text(json.dumps(function.lengths))
    if isinstance(workflow, Mapping):
        _dimensions.save(_dimensions.dimensions_in(workflow.get("observed")), options.out)
    result = Result.of_answer(answer, options.out)
    announce([result])
    return result
