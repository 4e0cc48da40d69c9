"""Times the Python package: simulations a second with a trivial function, and two moons.

usage: python benches/from_python.py
"""

import tempfile
import time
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


if __name__ == "__main__":
    print(f"simulations a second: {rate(True):,.0f} batched, and {rate(False):,.0f} one at a time")
    print("seconds for two moons:", ", ".join(f"{seconds_for_two_moons(seed):.2f}" for seed in (1, 2, 3)))
