"""The likelihood's gradients, and PyMC."""

import math
import multiprocessing

import numpy as np
import pandas as pd
import pytest
import simfer
from problems import assert_normal

GROUPS, SLOPE_SD, TAU, NOISE = ["ann", "bo", "cy"], 2.0, 0.7, 0.5
TRIALS = pd.DataFrame(
    {
        "who": GROUPS * 3,
        "dose": np.repeat([-1.0, 0.0, 1.5], 3),
        "y": [0.1, -1.2, 0.6, 0.9, -0.3, 1.4, 2.2, 0.8, 2.4],
    }
)


@pytest.fixture(scope="module")
def likelihood():
    workflow = {
        "parameters": {
            "mu": {"normal": {"mean": 0, "sd": 1}},
            "level": {"normal": {"mean": "mu", "sd": TAU}, "per": "who"},
            "slope": {"normal": {"mean": 0, "sd": SLOPE_SD}},
        },
        "outputs": {"y": {"noise": {"normal": {"sd": NOISE}}}},
        "observed": {"file": TRIALS, "conditions": ["dose"]},
        "inference": {"simulations": 60, "draws": 200},
    }
    return simfer.load(simfer.run(workflow, lambda x, rng: x[0] + x[1] * x[2])).log_likelihood()


def assert_gradients(likelihood, thetas):
    values, gradients = likelihood.value_and_gradient(thetas)
    steps = 1e-2 * np.eye(thetas.shape[1])
    differences = np.stack(
        [(likelihood(thetas + step) - likelihood(thetas - step)) / 2e-2 for step in steps], axis=1
    )
    assert np.allclose(values, likelihood(thetas), atol=1e-4)
    assert (
        np.median(np.linalg.norm(gradients - differences, axis=1) / np.linalg.norm(differences, axis=1))
        < 0.01
    )


def test_gradients_are_those_of_the_values(folder, likelihood):
    rng, flow = np.random.default_rng(1), simfer.load(folder).log_likelihood()
    assert_gradients(flow, rng.normal(size=(50, 2)))
    assert_gradients(likelihood, rng.normal(size=(50, 5)))
    value, gradient = flow.value_and_gradient([math.nan, 0])
    assert value == -math.inf and list(gradient) == [0, 0]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_sampler_can_go_on_using_it(likelihood):
    expected, context = likelihood(np.zeros(5)), multiprocessing.get_context("fork")
    answers = context.Queue()
    child = context.Process(target=lambda: answers.put(likelihood(np.zeros(5))), daemon=True)
    child.start()
    assert answers.get(timeout=120) == expected


def test_nuts_finds_the_exact_posterior_of_a_hierarchical_regression(likelihood):
    import pymc
    from simfer.pymc import potential

    assert likelihood.parameters == ["mu", "level[ann]", "level[bo]", "level[cy]", "slope"]
    with pymc.Model():
        mu, slope = pymc.Normal("mu"), pymc.Normal("slope", 0, SLOPE_SD)
        level = pymc.Normal("level", mu, TAU, shape=3)
        potential("data", likelihood, {"mu": mu, "level": level, "slope": slope})
        trace = pymc.sample(
            2000, tune=400, chains=1, random_seed=1, progressbar=False, compute_convergence_checks=False
        )
    assert trace.sample_stats["tree_depth"].mean() > 1
    draws = np.column_stack([trace.posterior[name].values[0] for name in ("mu", "level", "slope")])

    prior = np.diag([0, *[TAU**2] * 3, SLOPE_SD**2])
    prior[:4, :4] += 1
    design = np.column_stack([np.zeros(9), np.tile(np.eye(3), (3, 1)), TRIALS["dose"]])
    covariance = np.linalg.inv(np.linalg.inv(prior) + design.T @ design / NOISE**2)
    assert_normal(
        draws, covariance @ design.T @ TRIALS["y"].to_numpy() / NOISE**2, np.sqrt(np.diag(covariance))
    )
