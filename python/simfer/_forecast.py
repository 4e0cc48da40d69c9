"""Runs of the simulator at posterior draws."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ._answers import Written
from ._columns import Columns, Layout
from ._workflow import Source


class Scenario(NamedTuple):
    folder: Path
    runs: int
    workflow: Source | None
    held_back: Path | None
    baseline: Path | None


class Predicting(Written):
    """Results that may have predictions. `run` is the folder of the model that they came from."""

    def __init__(self, contents: str | bytes, text: str, folder: Path | None, run: Path) -> None:
        super().__init__(contents, text, folder)
        self._run = run

    def _table(self, name: str) -> Columns:
        if self._folder is None:
            return Columns()
        return Columns.of_csv(self._folder / name).laid_out(Layout(self._run, self._folder / "bands.csv"))

    @cached_property
    def predictions(self) -> Columns:
        """The parameters, outputs and predictions at posterior draws. Empty if nothing was predicted."""
        return self._table("predictions.csv")

    def to_arviz(self) -> Any:
        """posterior.nc, as ArviZ reads it."""
        import arviz

        read: Any = arviz.from_netcdf
        return read(self.folder / "posterior.nc").load()


class Forecast(Predicting):
    """Runs of the simulator at posterior draws. Its `summary()` has any scores."""

    @cached_property
    def differences(self) -> Columns:
        """Each row of `predictions` less the baseline's. Empty if there was none."""
        return self._table("differences.csv")

    def to_pandas(self) -> Any:
        """`predictions` as a data frame."""
        return self.predictions.to_pandas()

    def to_xarray(self) -> Any:
        """`predictions` as a data set."""
        return self.predictions.to_xarray()
