"""What the commands that give no draws have found."""

from __future__ import annotations

import html
import json
from pathlib import Path
from typing import Any, NamedTuple

from ._columns import Columns


class Note(NamedTuple):
    """A warning: its code in the manual, and what it says."""

    code: str
    message: str


class Summary(dict[str, Any]):
    """What the command gives with `--json`, which prints as its text does."""

    text = ""

    def __repr__(self) -> str:
        return self.text or super().__repr__()


class Shown:
    """It prints as the command does, and a notebook shows any report."""

    def __init__(self, contents: str | bytes, text: str, folder: Path | None = None) -> None:
        self._summary, self._folder = Summary(json.loads(contents)), folder
        self._summary.text = text

    def summary(self) -> Summary:
        """All of it, as the command gives it with `--json`."""
        return self._summary

    def __repr__(self) -> str:
        return self._summary.text or f"<simfer.{type(self).__name__} in {self._folder}>"

    def _repr_html_(self) -> str | None:
        if not self._folder or not (self._folder / "report.html").exists():
            return None
        page = html.escape((self._folder / "report.html").read_text(encoding="utf-8"))
        return f'<div><iframe sandbox srcdoc="{page}" style="width: 100%; height: 700px; border: 0"></iframe></div>'


class Written(Shown):
    @property
    def folder(self) -> Path:
        """Holds report.html and the tables."""
        if self._folder is None:
            raise ValueError("folder: `each=True` writes none unless it is given `out`")
        return self._folder

    @property
    def warnings(self) -> list[Note]:
        """What to know before using the numbers."""
        return [Note(one["code"], one["message"]) for one in self._summary["warnings"]]


class Check(Shown):
    """A few trial runs, and what was read from them."""

    @property
    def ready(self) -> bool:
        """Whether there are no problems."""
        return not self.problems

    @property
    def problems(self) -> list[str]:
        """What would stop `run`, or make its result wrong."""
        return list(self._summary["problems"])


class Diagnosis(Written):
    """What fresh simulations say of a run."""

    @property
    def verdict(self) -> str:
        """`passed`, `caution` or `failed`, by these tests alone."""
        return str(self._summary["verdict"])

    @property
    def coverage(self) -> Columns:
        """For each `level`, how often regions of `highest_density` and those of `tarp` held the truth."""
        return Columns.of_records(self._summary["coverage"], ["level", "highest_density", "tarp"])


class Comparison(Shown):
    """Bayes factors between models of the same data."""

    @property
    def models(self) -> Columns:
        """A row for each, the highest evidence first. `position` is its place among the arguments, from 0."""
        names = ["position", "folder", "log_evidence", "log_bayes_factor", "error", "probability"]
        return Columns.of_records(self._summary["models"], names)

    def to_pandas(self) -> Any:
        """`models` as a data frame."""
        return self.models.to_pandas()


class Sensitivity(Written):
    """Sobol indices."""

    @property
    def indices(self) -> Columns:
        """The columns of sensitivity.csv."""
        names = ["name", "parameter", "first", "total", "error", "noise", "label"]
        return Columns.of_records(self._summary["indices"], names)

    def to_pandas(self) -> Any:
        """`indices` as a data frame."""
        return self.indices.to_pandas()

    def to_xarray(self) -> Any:
        """`indices` as a data set along `name` and `parameter`."""
        frame = self.to_pandas()
        order = {key: frame[key].unique() for key in ("name", "parameter")}
        return frame.set_index(list(order)).to_xarray().reindex(order)


class Worth(Written):
    """The worth of data to one quantity."""

    def _rows(self, key: str) -> Columns:
        return Columns.of_records(
            self._summary[key], ["name", "label", "observed", "variance_ratio", "method"]
        )

    @property
    def values(self) -> Columns:
        """The columns of worth.csv: each value that is or could be measured."""
        return self._rows("values")

    @property
    def outputs(self) -> Columns:
        """Each output's observed values together, and its candidates together."""
        return self._rows("outputs")

    @property
    def next(self) -> Columns:
        """The best few to add, each with those before it."""
        return self._rows("next")

    def to_pandas(self) -> Any:
        """`values` as a data frame."""
        return self.values.to_pandas()
