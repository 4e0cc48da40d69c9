"""The largest error among the Ishigami function's six indices: simfer's from 200 runs, and SALib's by its runs.

usage: python ishigami.py
It needs the simfer module and SALib.
"""

import warnings

import numpy as np
import simfer
from SALib.analyze import sobol
from SALib.sample import sobol as design
from SALib.test_functions import Ishigami

PARTS = np.array([0.5 * (1 + 0.1 * np.pi**4 / 5) ** 2, 49 / 8, 0.08 * np.pi**8 / 225])
ONE, TWO, BOTH = PARTS / PARTS.sum()
EXACT = np.array([ONE, TWO, 0, ONE + BOTH, TWO, BOTH])
SEEDS = range(11, 21)


def of_simfer(seed: int) -> float:
    workflow = {
        "parameters": {"x": {"uniform": {"min": -np.pi, "max": np.pi}, "size": 3}},
        "outputs": {"y": {"noise": {"normal": {"sd": 0.5}}}},
        "inference": {"simulations": 200, "rounds": 1, "draws": 200},
    }
    result = simfer.run(workflow, lambda x, _: Ishigami.evaluate(x[None]), seed=seed)
    indices = simfer.load(result).sensitivity("prior").indices
    return float(np.abs(np.concatenate([indices["first"], indices["total"]]) - EXACT).max())


def of_salib(base: int, seed: int) -> float:
    problem = {"num_vars": 3, "names": ["a", "b", "c"], "bounds": [[-np.pi, np.pi]] * 3}
    values = Ishigami.evaluate(design.sample(problem, base, calc_second_order=False, seed=seed))
    indices = sobol.analyze(problem, values, calc_second_order=False, num_resamples=2, seed=seed)
    return float(np.abs(np.concatenate([indices["S1"], indices["ST"]]) - EXACT).max())


def show(what: str, errors: list[float]) -> None:
    within = sum(error < 0.02 for error in errors)
    print(
        f"{what}: median {np.median(errors):.3f}, worst {max(errors):.3f}; {within} of {len(errors)} within 0.02"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    show("simfer, 200 runs", [of_simfer(seed) for seed in SEEDS])
    for base in (32, 256, 512, 1024, 2048):
        show(f"SALib, {5 * base} runs", [of_salib(base, seed) for seed in SEEDS])
