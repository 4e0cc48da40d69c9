"""A dict, with its arrays and data frames, as the text of a workflow."""

from __future__ import annotations

import datetime
import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ._data import as_file, as_numbers, columns_of, is_frame

# Longer lists go into files, since the text of a workflow is limited.
MOST_INLINE = 1000
NOT_FINITE = {"nan": "NA", "inf": ".inf", "-inf": "-.inf"}


class Source(NamedTuple):
    path: Path | None
    text: str


def _plain(value: Any, key: str, folder: Path) -> Any:
    if isinstance(value, Mapping):
        inner = {str(name): (one, f"{key}.{name}".lstrip(".")) for name, one in value.items()}
        return {
            name: str(as_file(*own, folder)) if name == "file" and _is_table(own[0]) else _plain(*own, folder)
            for name, own in inner.items()
        }
    elif isinstance(value, (float, np.floating)):
        return float(value) if math.isfinite(value) else NOT_FINITE[str(float(value))]
    elif value is None or isinstance(value, (str, int)):
        return value
    elif isinstance(value, (os.PathLike, datetime.date)):
        return str(value)
    elif isinstance(value, (list, tuple, range)):
        return [_plain(one, key, folder) for one in value]
    elif not hasattr(value, "__array__"):
        raise ValueError(f"{key}: expected a number, text, list, dict or array, found {type(value).__name__}")
    array = np.asanyarray(value)
    if array.dtype.kind == "M":
        return array.astype("datetime64[s]").astype(str).tolist()
    elif array.size > MOST_INLINE and key.startswith(("observed.", "constants.")):
        return {"file": str(as_file(as_numbers(array, key).ravel(), key, folder))}
    return _plain(as_numbers(array, key).tolist() if np.ma.is_masked(array) else array.tolist(), key, folder)


def _is_table(value: Any) -> bool:
    return is_frame(value) or isinstance(value, (Mapping, np.ndarray))


def as_yaml(value: Any, key: str, folder: Path) -> str:
    """JSON is YAML. `folder` takes the tables."""
    if key in ("observed", "table"):
        value = _section(key, value)
    return json.dumps(_plain(value, key, folder), ensure_ascii=False, indent=1)


def _section(key: str, value: Any) -> Any:
    """`observed` or `table`, with any table in it under `file`."""
    if key == "table" and isinstance(value, tuple):
        halves = [np.atleast_1d(as_numbers(half, key)) for half in value]
        if len(halves) != 2 or len(halves[0]) != len(halves[1]) or not len(halves[0]):
            raise ValueError("table: expected two arrays, theta and x, each with a row for each simulation")
        return {"file": np.hstack([half.reshape(len(half), -1) for half in halves])}
    elif isinstance(value, Mapping) and key == "observed" and "file" not in value:
        return {name: one.ravel() if isinstance(one, np.ndarray) else one for name, one in value.items()}
    elif value is None or isinstance(value, (str, os.PathLike, Mapping)):
        return value
    return {"file": value if is_frame(value) else as_numbers(value, key)}


def implied_outputs(workflow: Mapping[str, Any]) -> list[str]:
    """The names that `observed` gives the outputs, if the workflow names none and there are several."""
    observed = _section("observed", workflow.get("observed"))
    if workflow.get("outputs") or workflow.get("summaries") or not isinstance(observed, Mapping):
        return []
    elif "file" not in observed:
        return list(observed) if len(observed) > 1 else []
    elif not (is_frame(observed["file"]) or isinstance(observed["file"], Mapping)):
        return []
    priors = workflow.get("parameters")
    priors = priors.values() if isinstance(priors, Mapping) else []
    others = [prior.get("per") for prior in priors if isinstance(prior, Mapping)]
    others += [*np.atleast_1d(observed.get("conditions", [])), *observed.get("where", [])]
    columns = columns_of(observed["file"]).items()
    return [name for name, values in columns if name not in others and values.dtype.kind in "biuf"]


def source(workflow: Mapping[str, Any], folder: Path, has_function: bool) -> Source:
    sections = {
        key: _section(key, one) if key in ("observed", "table") else one for key, one in workflow.items()
    }
    names = implied_outputs(workflow) if has_function else []
    if names:
        sections["outputs"] = dict.fromkeys(names)
    if isinstance(sections.get("predictions"), Mapping):
        sections["predictions"] = {
            name: {} if one is None else one for name, one in sections["predictions"].items()
        }
    return Source(None, as_yaml(sections, "", folder))
