"""Arrays, mappings and data frames as the files that simfer reads, and its tables as arrays."""

from __future__ import annotations

import csv
import datetime
import functools
import hashlib
import io
import os
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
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


def digest(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()[:16]


def is_frame(value: object) -> bool:
    return hasattr(value, "columns") and hasattr(value, "__getitem__")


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
    keys = [", ".join(map(_cell, key)) if isinstance(key, tuple) else _cell(key) for key in index]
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


def _cell(value: Any) -> str:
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
    writer.writerows([headings, *zip(*(map(_cell, values) for values in flat.values()))])
    return text.getvalue().encode()


def as_file(table: Any, key: str, folder: Path) -> Path:
    """A path is itself. Other tables are written into `folder`, under a name made from their contents."""
    if isinstance(table, (str, os.PathLike)):
        return Path(table).absolute()
    elif (columns := labelled(table)) is not None:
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


class Columns(dict[str, Array]):
    """Named arrays, with a row for each draw. `k` gives all of `k[1]`, `k[2]` and so on, side by side."""

    def __missing__(self, name: str) -> Array:
        matches = ((ELEMENT.fullmatch(own), values) for own, values in self.items())
        elements = [values for match, values in matches if match and match[1] == name]
        if not elements:
            raise KeyError(f"there is no {name!r}; there are {', '.join(list(self)[:30])}")
        return np.stack(elements, axis=1)

    @classmethod
    def of_bytes(cls, names: Sequence[str], rows: bytes) -> Columns:
        return cls(zip(names, np.frombuffer(rows).reshape(-1, len(names)).T.copy()))

    @classmethod
    def of_csv(cls, path: Path) -> Columns:
        with path.open(newline="", encoding="utf-8") as file:
            return cls((_as_typed(column[0]), _parsed(column[1:])) for column in zip(*csv.reader(file)))


def _parsed(cells: Iterable[str]) -> Array:
    try:
        return np.array([float(cell) for cell in cells])
    except ValueError:
        return np.array([_as_typed(cell) for cell in cells])


def _as_typed(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from taking it for a formula."""
    return cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell
