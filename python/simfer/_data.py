"""Arrays, mappings and data frames as the files that simfer reads."""

from __future__ import annotations

import contextlib
import csv
import datetime
import functools
import hashlib
import io
import operator
import os
import re
import tempfile
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Union

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
PathLike = Union[str, "os.PathLike[str]"]
# Begins the name of a column that has no heading, and so is taken in order.
UNNAMED = "\0"
ELEMENT = re.compile(r"(.+)\[([^\]]+)\]")


@functools.cache
def _temporary() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="simfer-")


def temporary(name: str) -> Path:
    """A path that lasts as long as this interpreter."""
    return Path(_temporary().name, name)


def folder_for(out: PathLike | None) -> Path:
    return temporary(uuid.uuid4().hex) if out is None else Path(out).absolute()


def whole(name: str, value: Any, least: int = 1, most: int = 2**64 - 1) -> int:
    with contextlib.suppress(TypeError):
        if least <= operator.index(value) <= most:
            return operator.index(value)
    raise ValueError(f"{name}: expected a whole number from {least} to {most}, found {value!r}")


def digest(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()[:16]


def is_frame(value: object) -> bool:
    return hasattr(value, "columns") and hasattr(value, "__getitem__")


def is_dataset(value: object) -> bool:
    return hasattr(value, "data_vars")


def _column(values: Any) -> Array:
    return as_numbers(values, "a masked array") if np.ma.isMaskedArray(values) else np.asarray(values)


def labelled(value: Any) -> dict[str, Array] | None:
    """The arrays of a mapping, or of a data frame or series that has words for labels."""
    labels = value.columns if is_frame(value) else value.keys() if hasattr(value, "keys") else None
    if labels is None or not (isinstance(value, Mapping) or all(isinstance(one, str) for one in labels)):
        return None
    return {str(name): _column(value[name]) for name in labels}


def index_of(value: Any) -> tuple[str, list[str]] | None:
    """The name and the keys of a pandas index that says more than the position of its rows."""
    index: Any = getattr(value, "index", None)
    if index is None or callable(index) or (index.name is None and index.dtype.kind in "iu"):
        return None
    keys = [", ".join(map(cell, key)) if isinstance(key, tuple) else cell(key) for key in index]
    is_timed = index.dtype.kind in "mf"
    return str(index.name) if index.name is not None else "time" if is_timed else "label", keys


def in_days(value: Any) -> Any:
    """Durations as numbers of days. Anything else is itself."""
    if isinstance(value, datetime.timedelta):
        return value / datetime.timedelta(days=1)
    is_duration = getattr(getattr(value, "dtype", None), "kind", "") == "m"
    return np.asarray(value) / np.timedelta64(1, "D") if is_duration else value


def as_numbers(value: Any, key: str) -> Array:
    try:
        return np.asarray(np.ma.filled(np.ma.asarray(in_days(value), dtype=float), np.nan))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{key}: expected an array of numbers ({error})") from None


def cell(value: Any) -> str:
    if isinstance(value, (datetime.timedelta, np.timedelta64)):
        return repr(float(in_days(value)))
    elif isinstance(value, (bool, np.bool_)):
        return str(int(value))
    elif isinstance(value, (float, np.floating)):
        return repr(float(value))
    elif isinstance(value, np.datetime64):
        return "NA" if np.isnat(value) else str(value.astype("datetime64[ms]")).removesuffix(".000")
    return "NA" if value is None or str(value) in ("<NA>", "NaT") else str(value)


def flat_columns(columns: Mapping[str, Array]) -> dict[str, Array]:
    """An array of two dimensions is the columns `name[1]`, `name[2]` and so on."""
    flat: dict[str, Array] = {}
    for name, values in columns.items():
        rows = np.atleast_1d(values)
        rows = rows.reshape(len(rows), -1) if rows.size else rows.reshape(0, 1)
        names = [name] if rows.shape[1] == 1 else [f"{name}[{at + 1}]" for at in range(rows.shape[1])]
        flat.update(zip(names, rows.T))
    return flat


def _as_csv(columns: Mapping[str, Array], key: str) -> bytes:
    flat = flat_columns(columns)
    headings = ["" if name.startswith(UNNAMED) else name for name in flat]
    lengths = {len(values) for values in flat.values()}
    if len(lengths) != 1:
        raise ValueError(f"{key}: expected columns of one length, found lengths {sorted(lengths)}")
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([headings, *zip(*(map(cell, values) for values in flat.values()))])
    return text.getvalue().encode()


def as_file(table: Any, key: str, folder: Path) -> Path:
    """A path is itself. Other tables are written into `folder`, under a name made from their contents."""
    if isinstance(table, (str, os.PathLike)):
        return Path(table).absolute()
    table = table.to_dataframe() if is_dataset(table) else table
    if (columns := labelled(table)) is not None:
        index = index_of(table) if is_frame(table) else None
        keys = {index[0]: np.array(index[1])} if index and index[0] not in columns else {}
        contents, ending = _as_csv({**keys, **columns}, key), "csv"
    else:
        rows, buffer = np.atleast_1d(as_numbers(table, key)), io.BytesIO()
        np.save(buffer, rows)
        contents, ending = buffer.getvalue(), "npy"
    folder.mkdir(parents=True, exist_ok=True)
    path = folder.absolute() / f"{re.sub(r'[^A-Za-z0-9]+', '_', key)}-{digest(contents)}.{ending}"
    path.write_bytes(contents)
    return path


def with_index(series: Any, key: str, folder: Path) -> dict[str, str] | None:
    """A pandas series that has keys, as the `file` and `column` of a workflow."""
    index = None if is_frame(series) else index_of(series)
    if index is None:
        return None
    heading, keys = index
    name = "value" if heading != "value" else "values"
    return {
        "file": str(as_file({heading: np.array(keys), name: _column(series)}, key, folder)),
        "column": name,
    }


def file_of(table: Any, key: str) -> Path | None:
    return None if table is None else as_file(table, key, temporary("data"))


def by_trial(columns: Mapping[str, Array], names: Sequence[str]) -> dict[str, Array]:
    """An array of the size of one of the vectors among `names` is a single row."""
    stems = [match[1] for match in map(ELEMENT.fullmatch, names) if match]
    return {
        name: values.reshape(1, -1) if values.size == stems.count(name) else values
        for name, values in columns.items()
    }


def with_shared_index(observed: Any) -> Any:
    """A dict of pandas series as the columns of a table, with their keys."""
    indexes = [index_of(one) for one in observed.values()] if isinstance(observed, Mapping) else []
    if not indexes or indexes[0] is None:
        return observed
    elif any(index != indexes[0] for index in indexes):
        raise ValueError("observed: its series have different indexes; join them in one data frame")
    return {indexes[0][0]: np.array(indexes[0][1]), **observed}


def as_rows(values: Any, names: Sequence[str], key: str) -> Array:
    """By name if they have labels, and otherwise in order."""
    width, named = len(names), labelled(values)
    if named is not None:
        columns = flat_columns(by_trial(named, names))
        for stem in named:
            # An array of a grouped parameter has its labels in order.
            own = [name for name in names if name.startswith(f"{stem}[")]
            if own and own[0] not in columns and named[stem].size % len(own) == 0:
                columns.update(zip(own, named[stem].reshape(-1, len(own)).T))
        if absent := [name for name in names if name not in columns]:
            raise ValueError(f"{key}: it has labels, and `{absent[0]}` is not among them")
        values = np.stack(np.broadcast_arrays(*(columns[name] for name in names)), axis=1)
    array = as_numbers(values, key)
    if array.ndim > 2 or (array.shape[-1:] != (width,) and (width > 1 or array.ndim == 2)):
        raise ValueError(f"{key}: expected rows of {width} value(s), found the shape {array.shape}")
    return array.reshape(-1, width)
