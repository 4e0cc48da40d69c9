"""ES-MDA (Emerick and Reynolds 2013) as the benchmark's peer; peer.rs has the protocol.

Each number of assimilations is given the whole budget, and the benchmark keeps the best of them.
"""

import argparse
import json
import sys

import numpy as np
from iterative_ensemble_smoother import ESMDA, AdaptiveESMDA  # type: ignore[import-untyped]
from numpy.typing import NDArray

ASSIMILATIONS = [2, 3, 4, 5, 6, 8, 10]
DRAWS = 10_000


def send(message: dict[str, object]) -> None:
    print(json.dumps(message), flush=True)


def misfits(ensemble: NDArray[np.float64]) -> NDArray[np.float64]:
    """Predicted less observed, with a column for each member."""
    columns = []
    for member in ensemble.T:
        send({"residuals": member.tolist()})
        columns.append(json.loads(sys.stdin.readline()))
    return -np.array(columns, dtype=np.float64).T


def assimilate(
    smoother_type: type[ESMDA], ensemble: NDArray[np.float64], assimilations: int, rng: np.random.Generator
) -> NDArray[np.float64]:
    smoother = None
    for _ in range(assimilations):
        responses = misfits(ensemble)
        values = len(responses)
        smoother = smoother or smoother_type(np.ones(values), np.zeros(values), alpha=assimilations, seed=rng)
        smoother.prepare_assimilation(Y=responses, truncation=1.0)
        ensemble = smoother.assimilate_batch(X=ensemble)
    return ensemble


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ["dimension", "budget", "seed"]:
        parser.add_argument(name, type=int)
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    for smoother_type in [ESMDA, AdaptiveESMDA]:
        for assimilations in ASSIMILATIONS:
            prior = rng.normal(size=(arguments.dimension, arguments.budget // assimilations))
            ensemble = assimilate(smoother_type, prior, assimilations, rng)
            # So few members would score badly even if they were exact, so they stand for normal marginals.
            draws = rng.normal(
                ensemble.mean(axis=1), ensemble.std(axis=1, ddof=1), (DRAWS, arguments.dimension)
            )
            send({"posterior": {"evaluations": arguments.budget, "draws": draws.tolist()}})


if __name__ == "__main__":
    main()
