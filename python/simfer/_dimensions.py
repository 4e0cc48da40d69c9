"""xarray's arrays, whose dimensions are matched by name and whose coordinates are matched by value."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ._data import cell, is_dataset

# In a run folder.
DIMENSIONS = "data/dimensions.json"


class Dimension(NamedTuple):
    name: str
    # Its coordinates as text, if it has any, and their NumPy type.
    keys: list[str]
    dtype: str

    def coordinates(self) -> Any:
        return np.array(self.keys).astype(self.dtype)


Dimensions = Mapping[str, list[Dimension]]


def is_data_array(value: object) -> bool:
    return hasattr(value, "dims") and hasattr(value, "coords") and not is_dataset(value)


def _keys(array: Any, name: str) -> list[str]:
    values = array.coords[name].values if name in array.coords else []
    return [cell(float(key) if isinstance(key, np.integer) else key) for key in values]


def _dimension(array: Any, name: str) -> Dimension:
    kind = array.coords[name].dtype.kind if name in array.coords else "U"
    return Dimension(
        str(name), _keys(array, name), {"M": "datetime64[ms]", "U": "U", "O": "U", "S": "U"}.get(kind, "f8")
    )


def dimensions_in(observed: Any) -> Dimensions:
    """Those of each observed output that is an xarray."""
    arrays = observed.items() if isinstance(observed, Mapping) else []
    return {
        str(name): [_dimension(one, dim) for dim in one.dims]
        for name, one in arrays
        if is_data_array(one) and name != "file"
    }


def save(dimensions: Dimensions, folder: Path) -> None:
    if dimensions:
        (folder / DIMENSIONS).parent.mkdir(exist_ok=True)
        (folder / DIMENSIONS).write_text(json.dumps(dimensions))
    else:
        (folder / DIMENSIONS).unlink(missing_ok=True)


def of_run(folder: Path) -> Dimensions:
    saved = json.loads((folder / DIMENSIONS).read_bytes()) if (folder / DIMENSIONS).exists() else {}
    return {name: [Dimension(*one) for one in own] for name, own in saved.items()}


def _aligned(array: Any, name: str, dimensions: list[Dimension]) -> Any:
    """With these dimensions last, each in the order of its coordinates."""
    names = [one.name for one in dimensions]
    if absent := [one for one in names if one not in array.dims]:
        raise ValueError(f"`{name}` has the dimensions {array.dims}, and lacks `{absent[0]}`")
    for dimension, wanted, _ in dimensions:
        own = {key: position for position, key in enumerate(_keys(array, dimension))}
        if own and wanted and list(own) != wanted and len(own) == array.sizes[dimension]:
            if absent := [key for key in wanted if key not in own]:
                raise ValueError(f"`{name}` lacks {absent[0]} along `{dimension}`")
            array = array.isel({dimension: [own[key] for key in wanted]})
    return array.transpose(..., *names)


def without_xarray(value: Any, dimensions: Dimensions, name: str = "") -> Any:
    """A data set becomes a dict, an array of one dimension a pandas series, and any other a NumPy array."""
    if isinstance(value, Mapping):
        return {
            key: without_xarray(one, dimensions, str(key)) if key != "file" else one
            for key, one in value.items()
        }
    elif not is_data_array(value):
        return value
    only = next(iter(dimensions)) if len(dimensions) == 1 and not name else name
    own = dimensions.get(only, [])
    if value.ndim == 1 and len(own) < 2:
        # A series is matched by its keys later, and may have others than the run's.
        return value.to_series() if value.dims[0] in value.coords else value.to_numpy()
    return _aligned(value, only, own).to_numpy()
