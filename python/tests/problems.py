"""A normal mean, whose posterior is exact."""

import math

import numpy as np

SIMULATIONS = 4000
NORMAL = {
    "parameters": {"mu": {"normal": {"mean": 0, "sd": 1}, "size": 2}},
    "observed": {"x": np.array([1.2, -0.4])},
    "inference": {"simulations": SIMULATIONS, "rounds": 1, "draws": 4000},
}
SMALL = {**NORMAL, "inference": {"simulations": 200, "rounds": 2, "draws": 200, "members": 2}}


def shifted(theta, rng):
    return theta + rng.normal(size=theta.shape)


def assert_normal(draws, mean, sd, worth=1000):
    """Within four standard errors of `worth` draws, which is 9% of the sd."""
    assert np.all(np.abs(draws.mean(axis=0) - mean) < 4 * sd / math.sqrt(worth))
    assert np.all(np.abs(draws.std(axis=0) / sd - 1) < 4 / math.sqrt(2 * worth))


def assert_posterior_of(draws, x):
    assert_normal(draws, np.array(x) / 2, math.sqrt(0.5))
