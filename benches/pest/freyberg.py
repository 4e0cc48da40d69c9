"""Freyberg's three forecasts from a finished run, beside the truth and ES-MDA with the same prior and as many runs.

usage: python freyberg.py FREYBERG_FOLDER RUN_FOLDER
The run is of the study that `simfer init --from` wrote. `mf6` must be on the PATH.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

FORECASTS = ["headwater_20171130", "tailwater_20161130", "trgw_0_9_1_20161130"]
# The last ensemble is run once more, for its forecasts.
UPDATES = 4
FIELD = re.compile(r"~\s*(\S+)\s*~")


class Freyberg:
    def __init__(self, folder: Path) -> None:
        table = pd.read_csv(folder / "freyberg6_run_glm.par_data.csv", index_col="parnme")
        self.folder, self.adjusted = folder, table[table["partrans"] == "log"]
        parents = table["partied"].fillna(table.index.to_series())
        self.sources, self.names = self.adjusted.index.get_indexer(parents), table.index
        self.factors = (
            table["parval1"].to_numpy() / table["parval1"][parents].to_numpy() * table["scale"].to_numpy()
        )
        self.templates = {
            path.stem: FIELD.split(path.read_text().split("\n", 1)[1]) for path in folder.glob("*.tpl")
        }

    def from_scores(self, scores: Any) -> Any:
        """The smoother works on normal scores, so that it has the cut prior exactly."""
        start, low, high = (
            np.log(self.adjusted[key].to_numpy()) for key in ("parval1", "parlbnd", "parubnd")
        )
        sd = (high - low) / 4
        return np.exp(
            stats.truncnorm((low - start) / sd, (high - start) / sd, start, sd).ppf(stats.norm.cdf(scores))
        )

    def run(self, theta: Any) -> dict[str, float]:
        values = dict(zip(self.names, theta[self.sources] * self.factors))
        read: dict[str, float] = {}
        with tempfile.TemporaryDirectory() as scratch:
            for path in self.folder.iterdir():
                if path.suffix not in (".tpl", ".ins", ".csv"):
                    shutil.copyfile(path, Path(scratch, path.name))
            for name, parts in self.templates.items():
                Path(scratch, name).write_text(
                    "".join(f"{values[part]:.9e}" if at % 2 else part for at, part in enumerate(parts))
                )
            subprocess.run(["mf6"], cwd=scratch, check=True, stdout=subprocess.DEVNULL)
            for name in ("heads.csv", "sfr.csv"):
                labels = re.findall(r"!(\w+)!", (self.folder / f"{name}.ins").read_text())
                read.update(
                    zip(labels, np.loadtxt(Path(scratch, name), delimiter=",", skiprows=1)[:, 1:].ravel())
                )
        return read


def smoother(model: Freyberg, runs: int) -> Any:
    data = pd.read_csv(model.folder / "freyberg6_run_glm.obs_data.csv", index_col="obsnme").query(
        "weight > 0"
    )
    rng, members = np.random.default_rng(1), runs // (UPDATES + 1)
    scores = rng.normal(size=(members, len(model.adjusted)))
    with ThreadPoolExecutor(2) as pool:
        for _ in range(UPDATES):
            results = pd.DataFrame(pool.map(model.run, model.from_scores(scores)))
            misfits = (results[data.index] - data["obsval"]).to_numpy() * data["weight"].to_numpy()
            centred = misfits - misfits.mean(axis=0)
            covariance = centred.T @ centred / (members - 1) + UPDATES * np.eye(len(data))
            gain = np.linalg.solve(covariance, centred.T @ scores / (members - 1))
            scores = scores + (UPDATES**0.5 * rng.normal(size=misfits.shape) - misfits) @ gain
        return pd.DataFrame(pool.map(model.run, model.from_scores(scores)))


if __name__ == "__main__":
    folder, run = Path(sys.argv[1]), Path(sys.argv[2])
    truth = pd.read_csv(folder / "truth.obs_data.csv", index_col="obsnme")["obsval"]
    runs = json.loads((run / "summary.json").read_bytes())["simulations"]
    tables = {"simfer": pd.read_csv(run / "predictions.csv"), "ES-MDA": smoother(Freyberg(folder), runs)}
    for name in FORECASTS:
        found = (f"{method} {own[name].mean():.5g} ± {own[name].std():.3g}" for method, own in tables.items())
        print(f"{name}: truth {truth[name]:.5g}; {'; '.join(found)}")
