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

from ._data import (
    ELEMENT,
    UNNAMED,
    PathLike,
    as_file,
    as_numbers,
    flat_columns,
    in_days,
    is_dataset,
    is_frame,
    labelled,
    with_index,
)
from ._dimensions import is_data_array, without_xarray
from ._scipy import as_prior, is_distribution

# Longer lists go into files, since the text of a workflow is limited.
MOST_INLINE = 1000
NO_SELECTORS = {"noise", "discrepancy", "continues", "kind", "times", "places", "shape", "min", "max"}
NOT_FINITE = {"nan": "NA", "inf": ".inf", "-inf": "-.inf"}


class Source(NamedTuple):
    path: Path | None
    text: str


def _plain(value: Any, key: str, folder: Path) -> Any:
    if is_distribution(value) and key.startswith("parameters.") and key.count(".") == 1:
        value = as_prior(value, key)
    value = without_xarray(value, {}) if is_data_array(value) else value
    value = value if hasattr(value, "index") else in_days(value)
    if key.startswith(("observed.", "constants.")) or ".noise." in key:
        if (
            key.count(".") == 1
            and isinstance(value, np.ndarray)
            and np.squeeze(value).ndim > 1
            and key.startswith("observed.")
        ):
            return {"file": str(as_file(value, key, folder))}
        elif listed := with_index(value, key, folder):
            return listed
    if key.endswith(".covariance") and is_frame(value) and labelled(value) is not None:
        return {"file": str(as_file(value, key, folder))}
    elif isinstance(value, Mapping):
        inner = {str(name): (one, f"{key}.{name}".lstrip(".")) for name, one in value.items()}
        return {
            name: str(as_file(*own, folder)) if name == "file" and _is_table(own[0]) else _plain(*own, folder)
            for name, own in inner.items()
        }
    elif isinstance(value, bool) and key.startswith("observed."):
        return int(value)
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
    array = np.asanyarray(in_days(value))
    if array.dtype.kind == "M":
        return [text.removesuffix(".000") for text in array.astype("datetime64[ms]").astype(str).ravel()]
    elif array.size > MOST_INLINE and key.startswith(("observed.", "constants.")):
        return {"file": str(as_file(as_numbers(array, key).ravel(), key, folder))}
    return _plain(as_numbers(array, key).tolist() if np.ma.is_masked(array) else array.tolist(), key, folder)


def _is_list(value: Any) -> bool:
    return isinstance(value, np.ndarray) and np.squeeze(value).ndim < 2


def _is_table(value: Any) -> bool:
    return (
        is_frame(value) or is_dataset(value) or isinstance(value, np.ndarray) or labelled(value) is not None
    )


def as_yaml(value: Any, key: str, folder: Path) -> str:
    """JSON is YAML. `folder` takes the tables."""
    if key in ("observed", "table"):
        value = _section(key, value)
    return json.dumps(_plain(value, key, folder), ensure_ascii=False, indent=1)


def _simulations(halves: tuple[Any, ...]) -> Any:
    """`(theta, x)` as one table, with the labels of either."""
    if len(halves) != 2:
        raise ValueError("table: expected two arrays, theta and x")
    named = [
        labelled(half) or {UNNAMED + name: np.atleast_1d(as_numbers(half, "table"))}
        for name, half in zip(("theta", "x"), halves)
    ]
    arrays = [np.atleast_1d(values) for columns in named for values in columns.values()]
    if len({len(array) for array in arrays}) > 1 or not len(arrays[0]):
        raise ValueError("table: theta and x must each have a row for each simulation")
    elif not any(map(labelled, halves)):
        return np.hstack([array.reshape(len(array), -1) for array in arrays])
    elif shared := named[0].keys() & named[1].keys():
        raise ValueError(f"table: theta and x both have `{min(shared)}`")
    return {**named[0], **named[1]}


def _section(key: str, value: Any) -> Any:
    """`observed` or `table`, with any table in it under `file`."""
    value = (
        without_xarray(value, {}) if key == "observed" else {"file": value} if is_dataset(value) else value
    )
    if key == "table" and isinstance(value, tuple):
        return {"file": _simulations(value)}
    elif isinstance(value, Mapping) and key == "observed" and "file" not in value:
        return {name: np.ravel(one) if _is_list(one) else one for name, one in value.items()}
    elif value is None or isinstance(value, (str, os.PathLike, Mapping)):
        return value
    return {"file": value if labelled(value) else as_numbers(value, key)}


def _observed_lengths(workflow: Mapping[str, Any]) -> dict[str, int]:
    """The values in one trial of each name that `observed` has, if it has names."""
    observed = _section("observed", workflow.get("observed"))
    if not isinstance(observed, Mapping):
        return {}
    elif "file" not in observed:
        summaries = workflow.get("summaries") or ()
        return {name: int(np.size(values)) for name, values in observed.items() if name not in summaries}
    priors = workflow.get("parameters")
    priors = priors.values() if isinstance(priors, Mapping) else []
    others = [prior.get("per") for prior in priors if isinstance(prior, Mapping)]
    others += [*np.atleast_1d(observed.get("conditions", [])), *observed.get("where", [])]
    lengths: dict[str, int] = {}
    for name, values in flat_columns(labelled(observed["file"]) or {}).items():
        if name not in others and values.dtype.kind in "biuf":
            stem = element[1] if (element := ELEMENT.fullmatch(name)) else name
            lengths[stem] = lengths.get(stem, 0) + 1
    return lengths


def output_lengths(workflow: Mapping[str, Any]) -> dict[str, int]:
    """How a plain array is shared among several outputs, unless they have selectors."""
    lengths, outputs = _observed_lengths(workflow), workflow.get("outputs")
    if isinstance(outputs, Mapping) and outputs:
        is_plain = all(
            not one or (isinstance(one, Mapping) and one.keys() <= NO_SELECTORS) for one in outputs.values()
        )
        lengths = (
            {name: lengths[name] for name in outputs} if is_plain and outputs.keys() <= lengths.keys() else {}
        )
    return lengths if len(lengths) > 1 else {}


def source(workflow: PathLike | Mapping[str, Any], folder: Path, has_function: bool) -> Source:
    """`folder` takes the tables."""
    if isinstance(workflow, (str, os.PathLike)):
        return Source(Path(workflow), "")
    elif not isinstance(workflow, Mapping):
        raise ValueError(f"workflow: expected a path or a dict, found {type(workflow).__name__}")
    sections = {
        key: _section(key, one) if key in ("observed", "table") else one for key, one in workflow.items()
    }
    names = list(_observed_lengths(workflow))
    if names and not sections.get("outputs") and (has_function or isinstance(workflow.get("table"), tuple)):
        sections["outputs"] = dict.fromkeys(names)
    if isinstance(sections.get("predictions"), Mapping):
        sections["predictions"] = {
            name: {} if one is None else one for name, one in sections["predictions"].items()
        }
    return Source(None, as_yaml(sections, "", folder))
