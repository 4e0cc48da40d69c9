"""Compares the input files that simfer writes for a PEST setup, and the values that it reads, with pyEMU's.

usage: python against_pyemu.py SIMFER CONTROL_FILE [COMMAND]
COMMAND is a YAML list, for a setup whose own does not run here.
"""

import json
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyemu
import yaml

RUNS = 5


def simulate(simfer: str, study: Path, first: str, command: list[str]) -> Any:
    """A few runs, each of which leaves a copy of its directory under its first parameter's value."""
    post = json.dumps(["cp", "-r", ".", f"{study}/copy-{{{{{first}*1:.4e}}}}"])
    changes = [f"simulator.post={post}", *(f"simulator.command={own}" for own in command)]
    line = [simfer, "run", "-q", str(study / "workflow.yaml"), "--out", str(study / "out")]
    with subprocess.Popen([*line, *(word for one in changes for word in ("--set", one))]) as run:
        while len(list(study.glob("copy-*"))) < 3 * RUNS and run.poll() is None:
            time.sleep(0.1)
        run.send_signal(signal.SIGINT)
    subprocess.run([simfer, "export", study / "out", "--out", study / "runs.csv"], check=True)
    return pd.read_csv(study / "runs.csv", float_precision="round_trip").head(RUNS)


def labels(study: Path) -> dict[str, str]:
    """The PEST name of each exported column."""
    workflow, found = yaml.safe_load((study / "workflow.yaml").read_text()), {}
    for name, entry in {**workflow["outputs"], **workflow.get("predictions", {})}.items():
        names = entry["key"]["values"]
        if isinstance(names, dict):
            table, [heading] = pd.read_csv(study / names["file"]), names["where"]
            names = list(table["name"][table[heading] == name])
        found.update(
            {name if len(names) == 1 else f"{name}[{at + 1}]": own.lower() for at, own in enumerate(names)}
        )
    return found


def largest_difference(own: Path, other: Path) -> float:
    """Relative, among the numbers. Any other word must be the same."""
    words, others = own.read_text().split(), other.read_text().split()
    assert len(words) == len(others), own
    return max((abs(float(a) / float(b) - 1) for a, b in zip(words, others) if a != b), default=0.0)


def main(simfer: str, control: Path, command: list[str], study: Path) -> None:
    subprocess.run([simfer, "init", "-q", "--from", control, study], check=True, stdout=subprocess.DEVNULL)
    pst = pyemu.Pst(str(control))
    table, names = pst.parameter_data, labels(study)
    header = yaml.safe_load((study / "workflow.yaml").read_text())["parameters"]
    first = pd.read_csv(study / header["file"])["name"][0] if "file" in header else next(iter(header))
    in_files, in_values = 0.0, 0.0
    for _, run in simulate(simfer, study, first, command).iterrows():
        copy, theta = study / f"copy-{run[first]:.4e}", run.rename(str.lower)
        parents = (
            table["partied"].where(table["partrans"] == "tied", table.index)
            if "partied" in table
            else table.index
        )
        values = table["parval1"] * theta[parents].to_numpy() / table["parval1"][parents].to_numpy()
        for template, name in zip(pst.template_files, pst.input_files):
            pyemu.pst_utils.write_to_template(
                values * table["scale"] + table["offset"],
                str(control.parent / template),
                str(study / "theirs"),
            )
            in_files = max(in_files, largest_difference(copy / name, study / "theirs"))
        pairs = zip(pst.instruction_files, pst.output_files)
        read = pd.concat(
            pyemu.pst_utils.InstructionFile(str(control.parent / own)).read_output_file(str(copy / name))
            for own, name in pairs
        )
        assert set(read.index) == set(names.values())
        in_values = max(
            in_values,
            np.abs(run[list(names)].to_numpy() - read["obsval"][list(names.values())].to_numpy()).max(),
        )
    print(
        f"{control.name}: {len(pst.template_files)} input files differ by at most {in_files:.1e} of a number;"
    )
    print(f"  {len(names)} values that are read differ by at most {in_values}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], Path(sys.argv[2]).absolute(), sys.argv[3:], Path(folder))
