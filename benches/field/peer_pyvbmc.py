"""PyVBMC (Huggins, Li, Tobaben, Aarnos and Acerbi 2023) as the benchmark's peer; peer.rs has the protocol."""

import argparse
import contextlib
import json
import math
import sys
from typing import TextIO

import numpy as np
from numpy.typing import NDArray
from pyvbmc import VBMC, VariationalPosterior  # type: ignore[import-untyped]

DRAWS = 10_000
# Stands for a failure until a run has succeeded.
FIRST_FLOOR = -1e4


class Benchmark:
    """The other end of the pipes."""

    def __init__(self, requests: TextIO, replies: TextIO) -> None:
        self.requests = requests
        self.replies = replies
        self.values: list[float] = []

    def send(self, message: dict[str, object]) -> None:
        print(json.dumps(message), file=self.requests, flush=True)

    def log_joint(self, z: NDArray[np.float64]) -> float:
        self.send({"evaluate": z.ravel().tolist()})
        value = float(self.replies.readline())
        if not math.isfinite(value):
            # PyVBMC stops at an infinite value, so a failure counts as the worst success.
            return min(self.values, default=FIRST_FLOOR)
        self.values.append(value)
        return value

    def report(self, evaluations: int, posterior: VariationalPosterior) -> None:
        draws, _ = posterior.sample(DRAWS)
        self.send({"posterior": {"evaluations": evaluations, "draws": draws.tolist()}})


def infer(benchmark: Benchmark, dimension: int, budget: int, seed: int) -> None:
    np.random.seed(seed)
    ones = np.ones((1, dimension))
    # Its authors advise the prior's central 68% as the plausible range.
    vbmc = VBMC(
        lambda z: benchmark.log_joint(z),
        x0=0 * ones,
        lower_bounds=-np.inf * ones,
        upper_bounds=np.inf * ones,
        plausible_lower_bounds=-ones,
        plausible_upper_bounds=ones,
        options={"max_fun_evals": budget, "display": "off"},
    )
    final, results = vbmc.optimize()
    history = vbmc.iteration_history
    # A later posterior replaces an earlier one that had as many evaluations.
    posteriors = {int(count): posterior for count, posterior in zip(history["func_count"], history["vp"])}
    posteriors[int(results["func_count"])] = final
    for evaluations, posterior in posteriors.items():
        benchmark.report(evaluations, posterior)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ["dimension", "budget", "seed"]:
        parser.add_argument(name, type=int)
    arguments = parser.parse_args()
    benchmark = Benchmark(requests=sys.stdout, replies=sys.stdin)
    # PyVBMC logs to stdout, which the protocol needs.
    with contextlib.redirect_stdout(sys.stderr):
        infer(benchmark, arguments.dimension, arguments.budget, arguments.seed)


if __name__ == "__main__":
    main()
