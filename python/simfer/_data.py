"""Arrays, mappings and data frames as the files that simfer reads, and its tables as arrays."""

from __future__ import annotations

import csv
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


def as_numbers(value: Any, key: str) -> Array:
    try:
        return np.asarray(np.ma.filled(np.ma.asarray(value, dtype=float), np.nan))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{key}: expected an array of numbers ({error})") from None


def _cell(value: Any) -> str:
    if isinstance(value, (bool, np.bool_)):
        return str(int(value))
    elif isinstance(value, (float, np.floating)):
        return repr(float(value))
    elif isinstance(value, np.datetime64):
        return "NA" if np.isnat(value) else str(value.astype("datetime64[s]"))
    return "NA" if value is None or str(value) == "<NA>" else str(value)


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
    lengths = {len(values) for values in flat.values()}
    if len(lengths) != 1:
        raise ValueError(f"{key}: expected columns of one length, found lengths {sorted(lengths)}")
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([flat, *zip(*(map(_cell, values) for values in flat.values()))])
    return text.getvalue().encode()


def as_file(table: Any, key: str, folder: Path) -> Path:
    """A path is itself. Other tables are written into `folder`, under a name made from their contents."""
    if isinstance(table, (str, os.PathLike)):
        return Path(table).absolute()
    elif (columns := labelled(table)) is not None:
        contents, ending = _as_csv(columns, key), "csv"
    else:
        rows, buffer = np.atleast_1d(as_numbers(table, key)), io.BytesIO()
        np.save(buffer, rows.reshape(len(rows), -1) if rows.ndim > 2 else rows)
        contents, ending = buffer.getvalue(), "npy"
    folder.mkdir(parents=True, exist_ok=True)
    path = folder.absolute() / f"{re.sub(r'[^A-Za-z0-9]+', '_', key)}-{digest(contents)}.{ending}"
    path.write_bytes(contents)
    return path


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
            return cls((column[0], _parsed(column[1:])) for column in zip(*csv.reader(file)))


def _parsed(cells: Iterable[str]) -> Array:
    try:
        return np.array([float(cell) for cell in cells])
    except ValueError:
        return np.array(cells)
