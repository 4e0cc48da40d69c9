"""Times whole commands of two builds in turn, on the studies that the earlier one writes.

usage: beside_release.py EARLIER LATER
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SEEDS = ["51", "52", "53"]
TWO_MOONS = Path(__file__).resolve().parents[1] / "workflows" / "two_moons.yaml"


def seconds(simfer: str, *arguments: str) -> float:
    began = time.monotonic()
    subprocess.run([simfer, "--quiet", *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - began


def run(simfer: str, study: str, seed: str, out: str) -> float:
    return seconds(simfer, "run", f"{study}/workflow.yaml", "--seed", seed, "--out", out)


def each(simfer: str, seed: str, out: str) -> float:
    amortized = ["--set", "inference.rounds=1", "--set", "inference.simulations=10000"]
    seconds(simfer, "run", str(TWO_MOONS), *amortized, "--seed", seed, "--out", out)
    rows = Path(f"rows-{seed}.csv")
    if not rows.exists():
        seconds(simfer, "sample", out, "-n", "1000", "--out", "pairs.csv")
        pairs = Path("pairs.csv").read_text().splitlines()
        rows.write_text("".join(pair.split(",", 2)[2] + "\n" for pair in pairs))
    options = ["--observed", str(rows), "--each", "--set", "inference.draws=1000"]
    return seconds(simfer, "infer", out, *options, "--out", f"{out}-each")


def main() -> None:
    builds = [os.path.abspath(build) for build in sys.argv[1:3]]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for study in ["river", "flu", "each"]:
            if study != "each":
                seconds(builds[0], "init", study, study)
                seconds(builds[0], "check", f"{study}/workflow.yaml")
            times: list[list[float]] = [[], []]
            for seed in SEEDS:
                for own, simfer in zip(times, builds):
                    out = f"{study}-{seed}-{builds.index(simfer)}"
                    own.append(each(simfer, seed, out) if study == "each" else run(simfer, study, seed, out))
            earlier, later = map(statistics.mean, times)
            print(f"{study:6} {earlier:5.1f} s {later:5.1f} s {later / earlier:5.2f}", flush=True)


if __name__ == "__main__":
    main()
