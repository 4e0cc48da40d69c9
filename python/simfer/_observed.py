"""New data for a trained model, as the file that it reads."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from . import _dimensions, _native
from ._data import Array, by_trial, file_of, index_of, labelled, with_shared_index


class NewData:
    def __init__(self, model: _native.Model, folder: Path) -> None:
        self._model, self.folder, self.outputs = model, folder, model.outputs()

    def file(self, observed: Any, may_be_several: bool) -> Path | None:
        observed = _dimensions.without_xarray(observed, _dimensions.of_run(self.folder))
        if isinstance(observed, Mapping) and "file" in observed and "file" not in self.outputs:
            observed = observed["file"]
            if isinstance(observed, Mapping):
                observed = by_trial(labelled(observed) or {}, self.outputs)
        elif isinstance(observed, Mapping):
            observed = self._columns(observed, may_be_several)
        elif (index := index_of(observed)) and labelled(observed) is None and np.ndim(observed) == 1:
            observed = {index[0]: np.array(index[1]), "values": np.asarray(observed)}
        return file_of(observed, "observed")

    def _columns(self, observed: Mapping[str, Any], may_be_several: bool) -> Mapping[str, Any]:
        """A dict of outputs as the columns of a table."""
        arrays, lengths = labelled(observed) or {}, Counter(name.rsplit("[", 1)[0] for name in self.outputs)
        is_flat = all(values.ndim == 1 for values in arrays.values())
        # With a column of conditions, error bars or labels, or an output that has summaries.
        if (
            is_flat
            and arrays.keys() - lengths.keys()
            and len({len(values) for values in arrays.values()}) == 1
        ):
            return dict(with_shared_index(observed))
        columns: dict[str, Array] = {}
        for name, values in arrays.items():
            if lengths[f"{name}_count"] and lengths[name] and not self._model.shape_of(name):
                # A catalogue is one row, which a missing value keeps from being empty.
                columns[name] = np.append(values, np.nan).reshape(1, -1)
                continue
            count = self._data_sets(name, values, lengths[name])
            if count > 1 and not may_be_several and self._has_one_trial():
                raise ValueError(
                    f"observed.{name}: it holds {count} data sets, and a dict is one observation. For a posterior of "
                    'each, pass `each=True`; to pool them as trials, pass a data frame, an array or `{"file": ...}`'
                )
            index = index_of(observed[name]) if lengths[name] > 1 and values.ndim == 1 else None
            if index is None:
                is_row = count == 1 and (values.size == lengths[name] or values.ndim > 1)
                columns[name] = values.reshape(1, -1) if is_row else values
            elif len(set(index[1])) == len(values):
                columns.update(zip((f"{name}[at={key}]" for key in index[1]), values.reshape(-1, 1)))
            else:
                return dict(with_shared_index(observed))
        return columns

    def _data_sets(self, name: str, values: Array, length: int) -> int:
        """How many an output's array holds. Its `length` is 0 if x has only its summaries."""
        shape = tuple(size for size in self._model.shape_of(name) or () if size > 1)
        given, size = np.squeeze(values).shape, int(np.prod(shape)) if shape else length
        if len(shape) > 1 and len(given) > 1 and given[-len(shape) :] != shape and given[-1] != size:
            raise ValueError(f"observed.{name}: its shape is {values.shape}, and the run's is {shape}")
        elif size == 0:
            return len(values) if len(given) > 1 else 1
        return values.size // size if values.size % size == 0 else 1

    def _has_one_trial(self) -> bool:
        return bool(json.loads((self.folder / "summary.json").read_bytes())["trials"] == 1)
