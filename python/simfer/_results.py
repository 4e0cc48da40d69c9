"""A posterior."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ._columns import Columns
from ._forecast import Predicting

if TYPE_CHECKING:
    from ._native import Answer


class VerdictWarning(UserWarning):
    """A posterior's verdict is `caution` or `failed`."""


class Result(Predicting):
    """A posterior. In a notebook it shows its report."""

    draws: Columns
    """An array for each parameter and derived value. The draws of a word are words."""

    @classmethod
    def of_folder(cls, folder: Path, run: Path, text: str = "") -> Result:
        # Read at once, since a later run may write the folder again.
        result = cls((folder / "summary.json").read_bytes(), text, folder, run)
        columns = Columns.of_csv(folder / "posterior.csv")
        result.draws = Columns(item for item in columns.items() if item[0] not in ("chain", "draw"))
        return result

    @classmethod
    def of_answer(cls, answer: Answer, run: Path) -> Result:
        if answer["draws"] is None:
            return cls.of_folder(Path(answer["folder"] or run), run, answer["text"])
        result = cls(answer["json"], answer["text"], answer["folder"] and Path(answer["folder"]), run)
        result.draws = Columns.of_table(answer["draws"], with_words=True)
        return result

    @property
    def verdict(self) -> str:
        """`passed`, `caution` or `failed`."""
        return str(self._summary["verdict"])

    def _chains(self) -> dict[str, Any]:
        chains = self._summary["chains"]
        return {"chain": np.arange(chains), "draw": np.arange(self._summary["draws"] // chains)}

    def to_pandas(self) -> Any:
        """The draws as a data frame, indexed by chain and draw."""
        import pandas

        chains = self._chains()
        return self.draws.to_pandas().set_index(
            pandas.MultiIndex.from_product(chains.values(), names=list(chains))
        )

    def to_xarray(self) -> Any:
        """The draws as a data set along `chain` and `draw`, with a dimension for each vector and grouping."""
        import xarray

        flat, chains = self.draws.to_xarray(), self._chains()
        sizes = [len(one) for one in chains.values()]
        arrays = {
            name: ((*chains, *one.dims[1:]), one.to_numpy().reshape(*sizes, *one.shape[1:]))
            for name, one in flat.items()
        }
        return xarray.Dataset(arrays, {**flat.coords, **chains})

    def to_arviz(self) -> Any:
        """posterior.nc, as ArviZ reads it. For one of `each`, which has no such file, the draws alone."""
        if self._folder and (self._folder / "posterior.nc").exists():
            return super().to_arviz()
        import arviz
        import xarray

        library: Any = arviz
        groups = {"posterior": self.to_xarray()}
        return (
            library.InferenceData(**groups)
            if library.__version__.startswith("0.")
            else xarray.DataTree.from_dict(groups)
        )


def announce(results: Sequence[Result]) -> None:
    """Warns the caller of `run` or `infer` once, unless every posterior passed."""
    doubted = [one for one in results if one.verdict != "passed"]
    if len(results) == 1 and doubted:
        heading = "do not trust this posterior yet" if doubted[0].verdict == "failed" else "read the warnings"
        lines = [f"the verdict is `{doubted[0].verdict}`; {heading}"]
        lines += [f"  {note.code}: {note.message}" for note in doubted[0].warnings]
    elif doubted:
        failed = sum(one.verdict == "failed" for one in doubted)
        codes = Counter(code for one in doubted for code in {note.code for note in one.warnings})
        lines = [
            f"of {len(results)} posteriors, {failed} have the verdict `failed`, and {len(doubted) - failed} `caution`"
        ]
        lines += [f"  {code}: {count}" for code, count in sorted(codes.items())]
    else:
        return
    warnings.warn("\n".join(lines), VerdictWarning, stacklevel=3)
