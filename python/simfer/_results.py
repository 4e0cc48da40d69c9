"""What a run, an inference or a forecast has written, as Python values."""

from __future__ import annotations

import html
import json
import warnings
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ._data import Columns


class Note(NamedTuple):
    """A warning: its code in the manual, and what it says."""

    code: str
    message: str


class VerdictWarning(UserWarning):
    """A posterior's verdict is `caution` or `failed`."""


class Summary(dict[str, Any]):
    """The contents of summary.json, which print as the command's table."""

    text = ""

    def __repr__(self) -> str:
        return self.text or super().__repr__()


class _Written:
    def __init__(self, folder: Path, text: str = "") -> None:
        self.folder = folder
        """Holds report.html, summary.json and the tables."""
        self._summary = Summary(json.loads((folder / "summary.json").read_bytes()))
        self._summary.text = text

    def summary(self) -> Summary:
        """The estimates, checks and warnings, with the keys of summary.json."""
        return self._summary

    @property
    def warnings(self) -> list[Note]:
        """What to know before using the numbers."""
        return [Note(one["code"], one["message"]) for one in self._summary["warnings"]]

    @cached_property
    def predictions(self) -> Columns:
        """The parameters, outputs and predictions at posterior draws. Empty if nothing was predicted."""
        return self._table("predictions.csv")

    def _table(self, name: str) -> Columns:
        return Columns.of_csv(self.folder / name) if (self.folder / name).exists() else Columns()

    def to_arviz(self) -> Any:
        """posterior.nc, as ArviZ reads it."""
        import arviz

        read: Any = arviz.from_netcdf
        return read(self.folder / "posterior.nc").load()

    def __repr__(self) -> str:
        return self._summary.text or f"<simfer.{type(self).__name__} in {self.folder}>"

    def _repr_html_(self) -> str | None:
        report = self.folder / "report.html"
        if not report.exists():
            return None
        page = html.escape(report.read_text(encoding="utf-8"))
        return f'<div><iframe sandbox srcdoc="{page}" style="width: 100%; height: 700px; border: 0"></iframe></div>'


class Result(_Written):
    """A posterior. In a notebook it shows its report."""

    def __init__(self, folder: Path, text: str = "") -> None:
        super().__init__(folder, text)
        # Read at once, since a later run may write the folder again.
        self._columns = Columns.of_csv(folder / "posterior.csv")
        self.draws = Columns(item for item in self._columns.items() if item[0] not in ("chain", "draw"))
        """An array for each parameter and derived value. The draws of a word are words."""

    @property
    def verdict(self) -> str:
        """`passed`, `caution` or `failed`."""
        return str(self._summary["verdict"])

    def to_pandas(self) -> Any:
        """The draws as a data frame, indexed by chain and draw."""
        import pandas

        frame = pandas.DataFrame(dict(self._columns))
        index = [name for name in ("chain", "draw") if name in frame]
        return frame.astype(dict.fromkeys(index, int)).set_index(index) if index else frame


def announced(result: Result) -> Result:
    """Warns the caller of `run` or `infer`, unless the posterior passed."""
    if result.verdict != "passed":
        heading = "do not trust this posterior yet" if result.verdict == "failed" else "read the warnings"
        lines = [f"the verdict is `{result.verdict}`; {heading}"]
        lines += [f"  {note.code}: {note.message}" for note in result.warnings]
        warnings.warn("\n".join(lines), VerdictWarning, stacklevel=3)
    return result


class Forecast(_Written):
    """Runs of the simulator at posterior draws. Its `summary()` has any scores."""

    @cached_property
    def differences(self) -> Columns:
        """Each row of `predictions` less the baseline's. Empty if there was none."""
        return self._table("differences.csv")

    def to_pandas(self) -> Any:
        """`predictions` as a data frame."""
        import pandas

        return pandas.DataFrame(dict(self.predictions))
