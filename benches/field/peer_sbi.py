"""Neural posterior estimation in `sbi`, with its CNN embedding, as the benchmark's peer on images.

peer.rs has the protocol. It runs with one round and with three, and the benchmark keeps the better.
"""

import argparse
import contextlib
import io
import json
import sys
import time
from typing import Any

import numpy as np
import torch
from sbi.inference import NPE  # type: ignore[import-untyped]
from sbi.neural_nets import posterior_nn  # type: ignore[import-untyped]
from sbi.neural_nets.embedding_nets import CNNEmbedding  # type: ignore[import-untyped]

ROUNDS = [1, 3]
DRAWS = 10_000


def send(message: dict[str, object]) -> None:
    print(json.dumps(message), file=sys.__stdout__, flush=True)


def ask(message: dict[str, object]) -> Any:
    send(message)
    return json.loads(sys.stdin.readline())


def estimate(observed: torch.Tensor, dimension: int, budget: int, rounds: int) -> torch.Tensor:
    prior = torch.distributions.MultivariateNormal(torch.zeros(dimension), torch.eye(dimension))
    embedding = CNNEmbedding(input_shape=tuple(observed.shape))
    network = posterior_nn("maf", embedding_net=embedding, z_score_x="structured")
    inference = NPE(prior, network, show_progress_bars=False)
    proposal: Any = prior
    for _ in range(rounds):
        theta = proposal.sample(torch.Size([budget // rounds]))
        x = torch.tensor([ask({"simulate": row.tolist()}) for row in theta]).reshape(-1, *observed.shape)
        inference.append_simulations(theta, x, proposal=proposal).train()
        proposal = inference.build_posterior().set_default_x(observed[None])
    draws: torch.Tensor = proposal.sample((DRAWS,), show_progress_bars=False)
    return draws


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ["dimension", "budget", "seed"]:
        parser.add_argument(name, type=int)
    arguments = parser.parse_args()
    torch.manual_seed(arguments.seed)
    observed = torch.tensor(
        np.loadtxt(io.StringIO(ask({"read": "x.csv"})), delimiter=","), dtype=torch.float32
    )
    for rounds in ROUNDS:
        started = time.perf_counter()
        # sbi reports its progress on stdout, which is the protocol's.
        with contextlib.redirect_stdout(io.StringIO()):
            draws = estimate(observed, arguments.dimension, arguments.budget, rounds)
        print(f"{rounds} rounds: {time.perf_counter() - started:.0f} s", file=sys.stderr)
        send({"posterior": {"evaluations": arguments.budget, "draws": draws.tolist()}})


if __name__ == "__main__":
    main()
