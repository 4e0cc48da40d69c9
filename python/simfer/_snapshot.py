"""The files of a run folder in a pickle, so that a model outlives a temporary folder, and reaches other machines."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from ._data import digest, temporary

# What any use of a model reads, and what only its simulations and posterior add.
OF_MODEL = [
    "run.json",
    "summary.json",
    "resolved.yaml",
    "observation.bin",
    "coordinates.json",
    "lists.bin",
    "models/*",
]
OF_RUN = [
    "journal.*",
    "posterior.csv",
    "predictions.csv",
    "bands.csv",
    "details.json",
    "diagnosis.*",
    "data/*",
]


class Snapshot(NamedTuple):
    folder: Path
    files: dict[str, bytes]

    @classmethod
    def of(cls, folder: Path, patterns: list[str]) -> Snapshot:
        paths = (path for pattern in patterns for path in sorted(folder.glob(pattern)) if path.is_file())
        return cls(folder, {str(path.relative_to(folder)): path.read_bytes() for path in paths})

    def restored(self) -> Path:
        """The folder itself if it is still as it was, and otherwise a copy."""
        paths = {self.folder / name: contents for name, contents in self.files.items()}
        if all(path.is_file() and path.read_bytes() == contents for path, contents in paths.items()):
            return self.folder
        copy = temporary(f"pickled-{digest(b''.join(self.files.values()))}")
        if not copy.exists():
            partial = Path(tempfile.mkdtemp(dir=copy.parent))
            for name, contents in self.files.items():
                (partial / name).parent.mkdir(exist_ok=True)
                (partial / name).write_bytes(contents)
            # Another thread may have been first.
            if not copy.exists():
                os.replace(partial, copy)
        return copy
