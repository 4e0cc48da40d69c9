"""Tables of draws as named arrays, with their shapes and coordinates."""

from __future__ import annotations

import contextlib
import csv
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _dimensions, _native
from ._data import ELEMENT, Array
from ._task import LOG, forward_log

if TYPE_CHECKING:
    from ._native import Axes, Table


class Layout:
    """The shapes and coordinates of a run's lists, which are read when they are first needed."""

    def __init__(self, run: Path, bands: Path | None = None, model: _native.Model | None = None) -> None:
        self._run, self._bands, self._model = run, bands, model

    def __reduce__(self) -> tuple[Any, ...]:
        return Layout, (self._run, self._bands)

    def dimensions(self, name: str) -> list[_dimensions.Dimension]:
        return _dimensions.of_run(self._run).get(name, [])

    def axes(self, name: str, length: int) -> Axes:
        self._model = self._model or _native.Model(self._run)
        axes = self._model.axes_of(name, length)
        if self._bands and self._bands.exists():
            # New data or a scenario may have other labels and times than the run.
            with self._bands.open(newline="", encoding="utf-8") as file:
                rows = [row for row in csv.DictReader(file) if row["name"].startswith(f"{name}[")]
            labels, times = ([as_typed(row.get(key, "")) for row in rows] for key in ("label", "time"))
            axes["labels"], axes["times"] = (own if any(own) else [] for own in (labels, times))
        return axes


class Columns(dict[str, Array]):
    """Named arrays, with a row for each draw. `k` gives all of `k[1]`, `k[2]` and so on, in its shape."""

    layout: Layout | None = None

    def _elements(self) -> dict[str, list[str]]:
        """The columns of each name."""
        elements: dict[str, list[str]] = {}
        for own in self:
            elements.setdefault(match[1] if (match := ELEMENT.fullmatch(own)) else own, []).append(own)
        return elements

    def __missing__(self, name: str) -> Array:
        elements = self._elements().get(name)
        if not elements:
            raise KeyError(f"there is no {name!r}; there are {', '.join(list(self)[:30])}")
        values = np.stack([self[own] for own in elements], axis=1)
        shape = self.layout.axes(name, len(elements))["shape"] if self.layout else []
        return values.reshape(-1, *shape) if shape else values

    def to_pandas(self) -> Any:
        """A data frame with a column for each value."""
        import pandas

        return pandas.DataFrame(dict(self))

    def to_xarray(self) -> Any:
        """A data set along `draw`, in which each list has its shape, labels and times."""
        import xarray

        arrays: dict[str, Any] = {}
        taken: dict[str, list[Any]] = {}
        for name, elements in self._elements().items():
            values = self[name]
            dimensions, coordinates = (
                ([], {}) if values.ndim == 1 else self._axes(name, elements, values.shape[1:])
            )
            # Lists share a dimension only if they have the same coordinates along it.
            for at, dimension in enumerate(dimensions):
                keys = [values.shape[at + 1], *coordinates.get(dimension, [])]
                if taken.setdefault(dimension, keys) != keys or dimension in self or dimension == "draw":
                    dimensions[at] = f"{name}_{dimension}"
                    if dimension in coordinates:
                        coordinates[dimensions[at]] = coordinates.pop(dimension)
            arrays[name] = xarray.DataArray(values, coordinates, ["draw", *dimensions])
        return xarray.Dataset(arrays)

    def _axes(
        self, name: str, elements: list[str], shape: tuple[int, ...]
    ) -> tuple[list[str], dict[str, Any]]:
        given = self.layout.dimensions(name) if self.layout else []
        if len(shape) > 1 and len(given) == len(shape):
            known = [one for one, size in zip(given, shape) if len(one.keys) == size]
            return [one.name for one in given], {one.name: one.coordinates() for one in known}
        elif len(shape) > 1:
            return [f"{name}_dim_{axis}" for axis in range(len(shape))], {}
        axes = self.layout.axes(name, len(elements)) if self.layout else None
        labels, times = (axes["labels"], axes["times"]) if axes else ([], [])
        if not labels and not times:
            own = [element[len(name) + 1 : -1] for element in elements]
            is_numbered = own == [str(at + 1) for at in range(len(own))]
            return [f"{name}_dim_0"], {} if is_numbered else {f"{name}_dim_0": own}
        dimension = (axes and axes["heading"]) or ("time" if times else "label")
        if len(set(times)) == len(elements):
            return [dimension], {dimension: _times(times)}
        pairs = zip(labels or [""] * len(times), times or [""] * len(labels))
        return [dimension], {dimension: [", ".join(filter(None, pair)) for pair in pairs]}

    def laid_out(self, layout: Layout | None) -> Columns:
        self.layout = layout
        return self

    @classmethod
    def of_table(cls, table: Table, with_words: bool = False) -> Columns:
        """Without `with_words`, a word is its position in its list, from 1."""
        forward_log()
        for warning in table["warnings"]:
            LOG.warning("%s", warning)
        names = table["names"]
        columns = cls(zip(names, np.frombuffer(table["rows"]).reshape(-1, len(names)).T.copy()))
        for name, words in table["words"].items() if with_words else ():
            columns[name] = np.array(words)[np.clip(columns[name].astype(int), 1, len(words)) - 1]
        return columns

    @classmethod
    def of_csv(cls, path: Path) -> Columns:
        """Empty if there is no such file."""
        if not path.exists():
            return cls()
        with path.open(newline="", encoding="utf-8") as file:
            return cls((as_typed(column[0]), _parsed(column[1:])) for column in zip(*csv.reader(file)))

    @classmethod
    def of_records(cls, records: list[Mapping[str, Any]], names: Iterable[str]) -> Columns:
        """JSON has `null` for a number that is not known."""
        return cls(
            (name, np.array([np.nan if row[name] is None else row[name] for row in records]))
            for name in names
        )


def _times(texts: list[str]) -> Array:
    with contextlib.suppress(ValueError):
        return np.array(texts, dtype=float)
    return np.array(texts, dtype="datetime64[ms]")


def _parsed(cells: Iterable[str]) -> Array:
    try:
        return np.array([float(cell) for cell in cells])
    except ValueError:
        return np.array([as_typed(cell) for cell in cells])


def as_typed(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from taking it for a formula."""
    return cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell
