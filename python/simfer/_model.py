"""A finished run, put to further use."""

from __future__ import annotations

import json
import uuid
from collections.abc import Mapping
from concurrent.futures import Executor
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Literal, overload

import numpy as np

from . import _dimensions, _native, _task
from ._answers import Diagnosis, Sensitivity, Worth
from ._columns import Columns, Layout
from ._data import (
    Array,
    PathLike,
    as_file,
    as_rows,
    by_trial,
    file_of,
    folder_for,
    labelled,
    temporary,
    whole,
    with_shared_index,
)
from ._forecast import Forecast, Scenario
from ._function import Function, Simulator, as_function
from ._likelihood import Likelihood
from ._observed import NewData
from ._results import Result, announce
from ._run import LENGTHS
from ._snapshot import OF_MODEL, OF_RUN, Snapshot
from ._workflow import source

if TYPE_CHECKING:
    from ._native import Answer, Table


class Model:
    """The likelihood that a run has learnt. `simfer.load` opens one, and a pickle of it needs no folder."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).absolute()
        self._model = _native.Model(self.folder)
        self.inputs = self._model.inputs()
        """The columns of θ, and any conditions."""
        self.outputs = self._model.outputs()
        """The columns of x."""
        self.labels = self._model.labels()
        """The label of each of those, or an empty text."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (Snapshot.of(self.folder, OF_MODEL + OF_RUN),)

    @property
    def result(self) -> Result:
        """The run's own posterior."""
        if not (self.folder / "posterior.nc").exists():
            self.report()
        return Result.of_folder(self.folder, self.folder)

    def report(self) -> Path:
        """Writes report.html, its plots and posterior.nc again, and returns the report's path."""
        return Path(self._model.report())

    def export(self, *, getdist: PathLike | None = None) -> Columns:
        """The run's simulations, before noise and summaries. With `getdist`, it also writes the posterior under that root."""
        if getdist is not None:
            self._model.export_getdist(Path(getdist))
        return self._columns(_native.simulations(self.folder))

    def _columns(self, table: Table) -> Columns:
        return Columns.of_table(table).laid_out(Layout(self.folder, model=self._model))

    @overload
    def infer(
        self, observed: Any = None, *, each: Literal[False] = False, by: None = None, **options: Any
    ) -> Result: ...

    @overload
    def infer(self, observed: Any, *, each: Literal[True], **options: Any) -> list[Result]: ...

    @overload
    def infer(self, observed: Any, *, by: str, **options: Any) -> dict[str, Result]: ...

    def infer(  # type: ignore[misc]
        self,
        observed: Any = None,
        *,
        each: bool = False,
        by: str | None = None,
        draws: int | None = None,
        seed: int | None = None,
        out: PathLike | None = None,
        threads: int | None = None,
        set: Mapping[str, Any] | None = None,
        progress: bool = True,
    ) -> Result | list[Result] | dict[str, Result]:
        """The posterior for new data, or with `set` under a new prior, from no new simulations.

        `observed` is a dict of outputs, an array or data frame with a row for each trial, or a path.
        With `each`, every row has a posterior of its own, and no folder unless there is an `out`.
        With `by`, the rows of each label in that column have.
        """
        data = NewData(self._model, self.folder).file(observed, may_be_several=each or by is not None)
        changes = {**(set or {}), **({} if draws is None else {"inference.draws": draws})}
        options = _task.options(folder_for(out), temporary("data"), changes, seed, threads)

        def start(options: _task.Options) -> _native.Task:
            if not each and by is None:
                return _native.infer(self.folder, data, options)
            elif data is None or (each and by is not None):
                raise ValueError(
                    "each, by: give one of them, and `observed` with a row for each data set or trial"
                )
            elif by is None:
                return _native.infer_each(self.folder, data, out is not None, options)
            return _native.infer_by(self.folder, data, by, options)

        answers = _task.attend(start, options, progress)
        labels = [answer["label"] for answer in answers]
        # Each answer's bytes are freed as its arrays are made.
        results = [Result.of_answer(answers.pop(), self.folder) for _ in labels][::-1]
        announce(results)
        return results if each else results[0] if by is None else dict(zip(labels, results))

    def sample(
        self, count: int = 1, at: Any = "posterior", *, z: Any = None, seed: int | None = None
    ) -> Columns:
        """Draws of x beside their θ: `count` at the "posterior" or the "prior", or `count` at each given θ.

        `z` is a table of θ and z, as `density` gives it, to map back to x in their place.
        """
        if z is not None:
            return self._columns(self._model.invert(as_file(z, "z", temporary("data"))))
        word = at if isinstance(at, str) and at in ("posterior", "prior") else None
        is_named = isinstance(at, (str, Path)) or labelled(at) is not None
        at = by_trial(labelled(at) or {}, self.inputs) if isinstance(at, Mapping) else at
        thetas = None if word else file_of(at if is_named else as_rows(at, self.inputs, "at"), "at")
        model = self._model if seed is None else self._model.seeded(whole("seed", seed, least=0))
        return self._columns(model.sample(whole("count", count), thetas, word == "prior"))

    def density(self, theta: Any, x: Any) -> Columns:
        """For each row: θ, its `log_density`, and the normal scores `z`. A single row of either serves all rows of the other."""
        x = _dimensions.without_xarray(x, _dimensions.of_run(self.folder))
        shape = tuple(self._model.shape_of(self.outputs[0].split("[")[0]) or ())
        if len(shape) > 1 and labelled(x) is None and np.shape(x)[-len(shape) :] == shape:
            x = np.ma.asarray(x).reshape(-1, int(np.prod(shape)))
        halves = [as_rows(theta, self.inputs, "theta"), as_rows(x, self.outputs, "x")]
        count = max(map(len, halves))
        if any(len(half) not in (1, count) for half in halves):
            raise ValueError(f"x: it has {len(halves[1])} rows, and theta has {len(halves[0])}")
        pairs = np.hstack([np.broadcast_to(half, (count, half.shape[1])) for half in halves])
        path = as_file(pairs, f"pairs {uuid.uuid4().hex}", temporary("data"))
        try:
            return Columns.of_table(self._model.density(path))
        finally:
            path.unlink()

    def log_density(self, theta: Any, x: Any) -> Array:
        """log p(x | θ) of one run that succeeds, for each row."""
        return self.density(theta, x)["log_density"]

    def log_likelihood(self, observed: Any = None) -> Likelihood:
        """A vectorised function of θ for another sampler, with gradients: of `observed`, or of the run's own data."""
        return Likelihood(self.folder, NewData(self._model, self.folder).file(observed, may_be_several=True))

    def _function(
        self, simulator: Simulator | None, batched: bool | int, version: str | None
    ) -> Function | None:
        kept = self.folder / LENGTHS
        lengths = json.loads(kept.read_bytes()) if kept.exists() else {}
        return as_function(simulator, batched, version, lengths, _dimensions.of_run(self.folder))

    def diagnose(
        self,
        count: int = 300,
        simulator: Simulator | None = None,
        *,
        workflow: PathLike | Mapping[str, Any] | None = None,
        batched: bool | int = False,
        workers: int | None = None,
        executor: Executor | None = None,
        threads: int | None = None,
        version: str | None = None,
        progress: bool = True,
    ) -> Diagnosis:
        """Tests calibration and coverage on `count` fresh runs of the program or of `simulator`, and adds to the run's report.

        `workflow` is for one that has moved. The other arguments are those of `simfer.run`, and `batched` and `version`
        must be as they were there.
        """
        given = None if workflow is None else source(workflow, self.folder / "data", simulator is not None)
        runs, options = (
            whole("count", count),
            _task.options(self.folder, self.folder / "data", None, None, threads),
        )
        labour = _task.Labour(self._function(simulator, batched, version), workers, executor)
        [answer] = _task.attend(
            lambda options: _native.diagnose(runs, given, options), options, progress, labour
        )
        return Diagnosis(answer["json"], answer["text"], self.folder)

    def predict(
        self,
        count: int = 1000,
        simulator: Simulator | None = None,
        *,
        posterior: Result | PathLike | None = None,
        workflow: PathLike | Mapping[str, Any] | None = None,
        observed: Any = None,
        baseline: Forecast | PathLike | None = None,
        set: Mapping[str, Any] | None = None,
        seed: int | None = None,
        out: PathLike | None = None,
        batched: bool | int = False,
        workers: int | None = None,
        executor: Executor | None = None,
        version: str | None = None,
        progress: bool = True,
    ) -> Forecast:
        """Runs the program, or `simulator`, at `count` draws from the run's posterior, or from a `posterior` that `infer` gave.

        `set` or a `workflow` makes a scenario, whose differences from a `baseline` are paired, and `observed` has
        held-back values to score it against. The other arguments are those of `simfer.run`.
        """
        scenario = Scenario(
            folder=posterior.folder if isinstance(posterior, Result) else Path(posterior or self.folder),
            runs=whole("count", count),
            workflow=None if workflow is None else source(workflow, temporary("data"), simulator is not None),
            held_back=file_of(with_shared_index(_dimensions.without_xarray(observed, {})), "observed"),
            baseline=baseline.folder
            if isinstance(baseline, Forecast)
            else Path(baseline)
            if baseline
            else None,
        )
        options = _task.options(folder_for(out), temporary("data"), set, seed, None)
        labour = _task.Labour(self._function(simulator, batched, version), workers, executor)
        [answer] = _task.attend(lambda options: _native.predict(scenario, options), options, progress, labour)
        return Forecast((options.out / "summary.json").read_bytes(), answer["text"], options.out, self.folder)

    def sensitivity(
        self,
        over: Literal["posterior", "prior"] = "posterior",
        *,
        seed: int | None = None,
        out: PathLike | None = None,
        threads: int | None = None,
        progress: bool = True,
    ) -> Sensitivity:
        """First-order and total Sobol indices of every output and prediction, from no new simulations."""
        if over not in ("posterior", "prior"):
            raise ValueError(f"over: expected 'posterior' or 'prior', found {over!r}")
        folder = folder_for(out)
        answer = _explain(
            lambda own: _native.sensitivity(self.folder, over == "prior", own),
            folder,
            seed,
            threads,
            progress,
        )
        return Sensitivity(answer["json"], answer["text"], folder)

    def worth(
        self,
        target: str,
        *,
        seed: int | None = None,
        out: PathLike | None = None,
        threads: int | None = None,
        progress: bool = True,
    ) -> Worth:
        """What each observed value has told of a parameter or a prediction, and what each gap or prediction would."""
        folder = folder_for(out)
        answer = _explain(
            lambda own: _native.worth(self.folder, target, own), folder, seed, threads, progress
        )
        return Worth(answer["json"], answer["text"], folder)


def _explain(
    start: Callable[[_task.Options], _native.Task],
    out: Path,
    seed: int | None,
    threads: int | None,
    progress: bool,
) -> Answer:
    return _task.attend(start, _task.options(out, out, None, seed, threads), progress)[0]


def _restored(snapshot: Snapshot) -> Model:
    return Model(snapshot.restored())


def load(run: PathLike | Result) -> Model:
    """Opens the folder of a finished run, whether Python or the command wrote it."""
    return Model(run.folder if isinstance(run, Result) else run)
