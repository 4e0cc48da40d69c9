"""Tries each limit of docs/workflow.md at a tenth, at the limit and past it, under caps on memory and time.

usage: stated_limits.py SIMFER [--seconds S] [--megabytes M] [NAME ...]
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# It prints so many values around its first input, with noise of that sd.
WORKER = """import random, sys
count, sd = int(sys.argv[1]), float(sys.argv[2])
for line in sys.stdin:
    seed, level, *_ = line.split()
    noise = random.Random(int(seed))
    some = ["%.5f" % noise.gauss(float(level), sd) for _ in range(min(count, 300_000))]
    print(" ".join((some * (count // len(some) + 1))[:count]), flush=True)
"""
LEVEL = {"level": {"normal": {"mean": 0, "sd": 1}}}
NOISY = {"noise": {"normal": {"sd": 1}}}
RUN = ["run", "workflow.yaml", "--out", "out"]
CHECK = ["check", "workflow.yaml"]


@dataclass
class Study:
    """The sections replace those of a study with one parameter and one value. Only the last command is measured."""

    sections: dict[str, Any] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    commands: list[list[str]] = field(default_factory=lambda: [RUN])
    padding: int = 0

    def write(self, folder: Path) -> None:
        usual = {
            "parameters": LEVEL,
            "simulator": worker(1),
            "observed": {"x": [0.5]},
            "inference": {"simulations": 200, "draws": 1000},
        }
        text = json.dumps(usual | self.sections, indent=1)
        files = {"workflow.yaml": f"{text}\n#".ljust(self.padding, "-"), "worker.py": WORKER}
        for name, contents in (files | self.files).items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(contents)


def worker(values: int, sd: float = 1) -> dict[str, Any]:
    return {"command": [sys.executable, "worker.py", str(values), str(sd)], "mode": "stream"}


def normals(count: int) -> list[float]:
    noise = random.Random(count)
    return [round(noise.gauss(0.5, 1), 4) for _ in range(count)]


def column(count: int) -> str:
    return "".join(f"{value}\n" for value in normals(count))


def inference(**keys: int) -> dict[str, Any]:
    return {"inference": {"simulations": 200, "draws": 1000} | keys}


def with_prior(prior: dict[str, Any]) -> Study:
    return Study({"parameters": LEVEL | {"other": prior}})


def of_values(count: int, sd: float, sections: dict[str, Any]) -> Study:
    own = {"simulator": worker(count, sd), "observed": {"x": {"file": "x.csv"}}}
    return Study(own | inference(simulations=20) | sections, {"x.csv": column(count)})


def then(study: Study, *command: str) -> Study:
    return Study(study.sections, study.files, [RUN, list(command)])


def groups(count: int) -> Study:
    rows = "".join(f"g{group},{value}\n" for group, value in enumerate(normals(count)))
    parameters = {"mu": LEVEL["level"], "level": {"normal": {"mean": "mu", "sd": 1}, "per": "group"}}
    sections = {"parameters": parameters, "outputs": {"x": {}}, "observed": {"file": "x.csv"}}
    return Study(sections, {"x.csv": f"group,x\n{rows}"})


def named_outputs(count: int) -> Study:
    outputs = {f"x{at}": {"column": at + 1} for at in range(count)}
    return Study(
        {"simulator": worker(count), "outputs": outputs, "observed": dict(zip(outputs, normals(count)))}
    )


def catalogue(width: int) -> Study:
    rows = "".join(",".join(map(str, normals(5 * width)[row::5])) + "\n" for row in range(5))
    sections = {"outputs": {"x": {"shape": ["any", width]}}, "observed": {"x": {"file": "x.csv"}}}
    return Study({"simulator": worker(5 * width)} | sections, {"x.csv": rows})


def raw_values(count: int) -> Study:
    sections = {"outputs": {"x": {}}, "summaries": {"centre": "mean(x)"}, "observed": {"centre": 0.5}}
    return Study({"simulator": worker(count)} | sections | inference(simulations=20))


def template(size: int) -> Study:
    simulator = {"command": ["head", "-n", "1", "in"], "templates": {"in": "in.tpl"}}
    sections = {"simulator": simulator, "outputs": {"x": NOISY}} | inference(simulations=20)
    return Study(sections, {"in.tpl": "{{level}}\n".ljust(size, "-")})


def table_bytes(size: int) -> Study:
    row = "0.5," + "a" * 9995 + "\n"
    sections = {"observed": {"file": "x.csv", "column": "x"}}
    return Study(sections, {"x.csv": "x,note\n" + row * (size // len(row))}, [CHECK])


def gap_patterns(count: int) -> Study:
    def cell(pattern: int, at: int) -> str:
        return "NA" if pattern >> at & 1 else "0.5"

    rows = "".join(",".join(cell(pattern, at) for at in range(7)) + "\n" for pattern in range(1, count + 1))
    return Study({"simulator": worker(7), "observed": "x.csv"}, {"x.csv": rows})


def predictions(count: int, values: int) -> Study:
    outputs = {"x": {"column": 1} | NOISY}
    later = {f"later{at}": {"column": list(range(1, values + 1))} for at in range(count)}
    sections = {"simulator": worker(values, 0), "outputs": outputs, "predictions": later}
    return Study(sections | inference(simulations=20))


def places(count: int) -> Study:
    noise = random.Random(1)
    points = [[round(noise.random(), 5), round(noise.random(), 5)] for _ in range(count)]
    output = NOISY | {"places": points, "discrepancy": {"sd": 0.3, "range": 0.2}}
    return of_values(count, 0, {"outputs": {"x": output}})


def indices(rows: int) -> Study:
    parameters = LEVEL | {"other": LEVEL["level"] | {"size": 299}}
    sections = {"parameters": parameters, "outputs": {"x": NOISY}} | inference(simulations=350, rounds=1)
    return then(of_values(rows // 300, 0, sections), "sensitivity", "out", "--out", "indices")


def pest_setup(files: int) -> Study:
    control = (
        "pcf\n* control data\nrestart estimation\n1 1 1 0 1\n1 1 single point 1 0 0\n10 2 0.3 0.01 10\n"
        "10 10 0.001\n0.1\n0 0.01 3 3 0.01 3\n0 0 0\n* parameter groups\ng relative 0.01 0 switch 2 parabolic\n"
        "* parameter data\nk none relative 1 0.1 2 g 1 0 1\n* observation groups\nh\n"
        "* observation data\nh1 1 1 h\n* model command line\ncp in out\n* model input/output\nin.tpl in\nout.ins out\n"
    )
    own = {"case.pst": control, "in.tpl": "ptf ~\n~   k   ~\n", "out.ins": "pif ~\nl1 !h1!\n"}
    setup = own | {f"file{at}": "" for at in range(files - len(own))}
    command = ["init", "--from", "setup/case.pst", "study"]
    return Study(files={f"setup/{name}": text for name, text in setup.items()}, commands=[command])


@dataclass
class Limit:
    name: str
    most: int
    study: Callable[[int], Study]


LIMITS = [
    Limit("workflow bytes", 4 << 20, lambda size: Study(padding=size)),
    Limit(
        "nesting", 32, lambda size: Study({"derived": {"d": "(" * (size - 1) + "level" + ")" * (size - 1)}})
    ),
    Limit("terms", 1000, lambda size: Study({"derived": {"d": "+".join(["level"] * (size // 2))}})),
    Limit("parameters", 1000, lambda size: with_prior(LEVEL["level"] | {"size": size - 1})),
    Limit(
        "derived",
        1000,
        lambda size: Study({"derived": {f"d{at}": f"level * {at + 1}" for at in range(size)}}),
    ),
    Limit("groups", 1000, groups),
    Limit("levels", 100, lambda size: with_prior({"categorical": {"values": list(range(size))}})),
    Limit("Poisson rate", 10**6, lambda size: with_prior({"poisson": {"rate": size}})),
    Limit("named outputs", 2000, named_outputs),
    Limit("values of x", 300_000, lambda size: of_values(size, 1, {})),
    Limit("catalogue row", 16, catalogue),
    Limit("values of a run", 5 * 10**6, raw_values),
    Limit("trials", 10**5, lambda size: Study({"observed": "x.csv"}, {"x.csv": "x\n" + column(size)})),
    Limit("table bytes", 64 << 20, table_bytes),
    Limit("template bytes", 64 << 20, template),
    Limit("simulations", 10**8, lambda size: Study(inference(simulations=size))),
    Limit("rounds", 1000, lambda size: Study(inference(simulations=20 * size, rounds=size))),
    Limit("draws", 10**7, lambda size: Study(inference(draws=size))),
    Limit("members", 50, lambda size: Study(inference(members=size))),
    Limit("workers", 4096, lambda size: Study(commands=[[*RUN, "--workers", str(size)]])),
    Limit("threads", 1024, lambda size: Study(commands=[[*RUN, "--threads", str(size)]])),
    Limit("jobs", 10**5, lambda size: Study({"executor": {"slurm": {"jobs": size}}}, commands=[CHECK])),
    Limit("gap patterns", 32, gap_patterns),
    Limit(
        "diagnose", 10**5, lambda size: then(Study(inference(rounds=1)), "diagnose", "out", "-n", str(size))
    ),
    Limit(
        "predict",
        10**6,
        lambda size: then(predictions(1, 1), "predict", "out", "-n", str(size), "--out", "p"),
    ),
    Limit("predictions", 200, lambda size: predictions(size, 1)),
    Limit("predicted values", 20_000, lambda size: predictions(1, size)),
    Limit("indices", 5 * 10**6, indices),
    Limit(
        "worth",
        4000,
        lambda size: then(
            of_values(size, 0, {"outputs": {"x": NOISY}}), "worth", "out", "--for", "level", "--out", "w"
        ),
    ),
    Limit("PEST files", 20_000, pest_setup),
    Limit("places", 2000, places),
]


def megabytes(process: int) -> float:
    """The most memory that it has had, without that of its workers."""
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next((int(line.split()[1]) / 1024 for line in lines if line.startswith("VmHWM")), 0.0)


def measure(command: list[str], folder: Path, seconds: float, most_megabytes: float) -> str:
    """How a command ended. At a cap it is interrupted, as by Ctrl-C."""
    began, peak, capped = time.monotonic(), 0.0, 0.0
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=log)
    while process.poll() is None:
        peak = max(peak, megabytes(process.pid))
        if not capped and (time.monotonic() - began > seconds or peak > most_megabytes):
            capped = time.monotonic()
            process.send_signal(signal.SIGINT)
        elif capped and (time.monotonic() - capped > seconds or peak > 2 * most_megabytes):
            process.kill()
        time.sleep(0.01)
    ended = time.monotonic()
    if capped:
        return f"capped at {capped - began:.0f} s, {peak:.0f} MB, ended in {ended - capped:.1f} s"
    errors = [
        line for line in (folder / "log").read_text().splitlines() if "error" in line or "panic" in line
    ]
    refusal = f", exit {process.returncode}: {''.join(errors)[:150]}" if process.returncode else ""
    return f"{ended - began:.1f} s, {peak:.0f} MB{refusal}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simfer", type=os.path.abspath)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--megabytes", type=float, default=4000)
    options = parser.parse_intermixed_args()
    for limit in (limit for limit in LIMITS if limit.name in options.names or not options.names):
        for size in [max(limit.most // 10, 2), limit.most, limit.most + max(limit.most // 50, 1)]:
            with tempfile.TemporaryDirectory() as folder:
                study = limit.study(size)
                study.write(Path(folder))
                for command in study.commands:
                    outcome = measure(
                        [options.simfer, *command], Path(folder), options.seconds, options.megabytes
                    )
                    if not outcome.endswith("MB"):
                        break
            print(f"{limit.name:17} {size:>10} {command[0]:12} {outcome}", flush=True)


if __name__ == "__main__":
    main()
