"""The commands that need no simulator and no open model."""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from . import _native
from ._answers import Comparison
from ._data import PathLike
from ._model import Model
from ._results import Result


def compare(*models: Result | Model | PathLike) -> Comparison:
    """Bayes factors between results, models or folders of the same data."""
    folders = [one.folder if isinstance(one, (Result, Model)) else Path(one).absolute() for one in models]
    answer = _native.compare(folders)
    comparison = Comparison(answer["json"], answer["text"])
    for row in comparison.summary()["models"]:
        row["position"] = folders.index(Path(row["folder"]))
    return comparison


def _command(*arguments: object) -> dict[str, Any]:
    line = [sys.executable, "-m", "simfer", "--json", *map(str, arguments)]
    ended = subprocess.run(line, capture_output=True, text=True, check=False)
    if ended.returncode:
        raise (ValueError if ended.returncode == 2 else OSError)(ended.stderr.removeprefix("error: ").strip())
    return dict(json.loads(ended.stdout))


def init(start: PathLike, folder: PathLike) -> dict[str, Any]:
    """Writes a study from the example of this name, or from a PEST control file. Returns its `files`, and what was `omitted`."""
    source = ["--from", Path(start).absolute()] if Path(start).suffix else [start]
    return _command("init", *source, Path(folder).absolute())


def status(folder: PathLike) -> dict[str, Any]:
    """How far a run has come, during it or after it."""
    return _command("status", Path(folder).absolute())


def schema() -> dict[str, Any]:
    """The JSON Schema of a workflow."""
    return _command("schema")
