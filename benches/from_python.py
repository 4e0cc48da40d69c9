"""Times the Python package: simulations a second, two moons, `each=True` beside the command, and gradients.

usage: python benches/from_python.py
"""

import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import simfer
from numpy.typing import NDArray

Array = NDArray[np.float64]
TRIVIAL_RUNS = 1_000_000


def rate(batched: bool) -> float:
    """From the first call to the last, which is before any training."""
    runs = TRIVIAL_RUNS if batched else TRIVIAL_RUNS // 10
    began, count = 0.0, 0

    def trivial(theta: Array, rng: np.random.Generator) -> Array:
        nonlocal began, count
        count += len(theta)
        began = began or time.perf_counter()
        if count >= runs:
            raise KeyboardInterrupt(time.perf_counter() - began)
        return theta + rng.normal(size=theta.shape)

    workflow = {
        "parameters": {"a": {"uniform": {"min": 0, "max": 1}}},
        "observed": {"x": 0.5},
        "inference": {"simulations": runs, "rounds": 1},
    }
    try:
        simfer.run(workflow, trivial, batched=batched)
    except KeyboardInterrupt as ended:
        return runs / float(ended.args[0])
    raise RuntimeError("the function was not called for every simulation")


def two_moons(theta: Array, rng: np.random.Generator) -> Array:
    angle, radius = rng.uniform(-np.pi / 2, np.pi / 2, len(theta)), rng.normal(0.1, 0.01, len(theta))
    along, across = np.abs(theta.sum(axis=1)) / np.sqrt(2), (theta[:, 1] - theta[:, 0]) / np.sqrt(2)
    return np.stack([radius * np.cos(angle) + 0.25 - along, radius * np.sin(angle) + across], axis=1)


def seconds_for_two_moons(seed: int) -> float:
    workflow: dict[str, Any] = {
        "parameters": {"theta": {"uniform": {"min": -1, "max": 1}, "size": 2}},
        "observed": {"x": [-0.64, 0.162]},
        "inference": {"simulations": 10_000},
    }
    with tempfile.TemporaryDirectory() as out:
        began = time.perf_counter()
        simfer.run(workflow, two_moons, batched=True, seed=seed, out=out)
        return time.perf_counter() - began


def time_each(rows: int = 1000) -> None:
    workflow: dict[str, Any] = {
        "parameters": {"theta": {"uniform": {"min": -1, "max": 1}, "size": 2}},
        "observed": {"x": [-0.64, 0.162]},
        "inference": {"simulations": 10_000, "rounds": 1, "draws": 1000},
    }
    model, rng = simfer.load(simfer.run(workflow, two_moons, batched=True)), np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as out:
        np.save(data := Path(out, "rows.npy"), two_moons(rng.uniform(-1, 1, (rows, 2)), rng))
        line = [
            sys.executable,
            "-m",
            "simfer",
            "infer",
            str(model.folder),
            "--each",
            "--observed",
            str(data),
            "--out",
            out,
        ]
        command = timeit.timeit(lambda: subprocess.run(line, capture_output=True, check=True), number=1)
        module = timeit.timeit(lambda: model.infer(data, each=True), number=1)
    print(f"{rows} data sets: {module:.1f} s by each=True, and {command:.1f} s by the command")


def time_gradients() -> None:
    def wave(theta: Array, length: int) -> Array:
        return np.asarray(np.sin(theta[0] * np.arange(length) / length) + theta[1] * theta[2])

    def walk(theta: Array, rng: np.random.Generator) -> Array:
        return wave(theta, 60) + np.cumsum(rng.normal(size=60)) * 0.1

    noisy = {"x": {"noise": {"normal": {"sd": "exp(theta[4])"}}}}
    forms: dict[str, tuple[Any, dict[str, Any]]] = {
        "emulator": (lambda theta, _: wave(theta, 60), {"outputs": noisy, "inference.simulations": 200}),
        "flow": (lambda theta, rng: rng.normal(wave(theta, 5) ** 2), {}),
        "sequence": (walk, {"inference.likelihood": "sequence"}),
        "replicates": (lambda theta, rng: rng.gamma(np.exp(theta[0]), np.exp(theta[1]), 40), {}),
        "stacked flow": (lambda theta, rng: rng.normal(wave(theta, 5) ** 2), {"flow": {"family": "maf"}}),
    }
    rng = np.random.default_rng(1)
    for name, (function, changes) in forms.items():
        workflow: dict[str, Any] = {
            "parameters": {"theta": {"uniform": {"min": -1, "max": 1}, "size": 4}},
            "observed": {"x": function(np.full(4, 0.3), rng)},
            "inference": {"simulations": 1000, "rounds": 1, "draws": 200},
        }
        likelihood = simfer.load(simfer.run(workflow, function, set=changes)).log_likelihood()
        print(
            f"{name}: a gradient costs",
            " and ".join(cost(likelihood, rng.uniform(-1, 1, (rows, 4))) for rows in (1, 1000)),
        )


def cost(likelihood: simfer.Likelihood, thetas: Array) -> str:
    value = min(timeit.repeat(lambda: likelihood(thetas), number=10)) / 10
    gradient = min(timeit.repeat(lambda: likelihood.value_and_gradient(thetas), number=10)) / 10
    return f"{gradient / value:.1f} values of {1e6 * value:.0f} µs for {len(thetas)} θ"


if __name__ == "__main__":
    warnings.simplefilter("ignore", simfer.VerdictWarning)
    time_each()
    time_gradients()
    print(f"simulations a second: {rate(True):,.0f} batched, and {rate(False):,.0f} one at a time")
    print("seconds for two moons:", ", ".join(f"{seconds_for_two_moons(seed):.2f}" for seed in (1, 2, 3)))
