"""A finished run: its results, and the questions that its model answers."""

import math
import pickle

import emcee
import numpy as np
import pandas as pd
import pytest
import simfer
from problems import SMALL, assert_normal, assert_posterior_of, shifted


def exact_log_density(theta, x):
    return -0.5 * ((x - theta) ** 2).sum(axis=-1) - math.log(2 * math.pi)


def test_arviz_and_pandas_have_the_draws(folder):
    result = simfer.load(folder).result
    assert np.array_equal(result.to_arviz().posterior["mu"].values.reshape(-1, 2), result.draws["mu"])
    assert np.array_equal(result.to_pandas()["mu[2]"], result.draws["mu"][:, 1])


def test_new_data_need_no_simulation(folder):
    model = simfer.load(folder)
    draws = model.infer({"x": [-1.0, 0.6]}).draws["mu"]
    assert_posterior_of(draws, [-1.0, 0.6])
    assert np.array_equal(draws, model.infer(np.array([-1.0, 0.6])).draws["mu"])
    assert_normal(model.infer(np.array([[1, 0], [0.5, -0.6]])).draws["mu"], [0.5, -0.2], math.sqrt(1 / 3))
    with pytest.raises(ValueError, match="x"):
        model.infer({"x": [1, 2, 3]})


def test_draws_and_densities_are_the_simulators(folder):
    model, theta = simfer.load(folder), np.array([0.5, -0.5])
    x = model.sample(4000, theta)["x"]
    assert_normal(x, theta, 1)
    assert np.abs(model.log_density(theta, x) - exact_log_density(theta, x)).mean() < 4 / math.sqrt(4000)
    assert_normal(model.sample(4000, "prior")["x"], 0, math.sqrt(2))


def test_emcee_samples_the_learnt_likelihood(folder):
    likelihood = pickle.loads(pickle.dumps(simfer.load(folder).log_likelihood({"x": [0.8, 0.2]})))
    assert likelihood([0, 0]) == likelihood(np.zeros((3, 2)))[0] and likelihood([math.nan, 0]) == -math.inf
    sampler = emcee.EnsembleSampler(
        64, 2, lambda mu: likelihood(mu) - 0.5 * (mu**2).sum(axis=1), vectorize=True
    )
    start = emcee.State(
        np.random.default_rng(1).normal(size=(64, 2)), random_state=np.random.RandomState(1).get_state()
    )
    sampler.run_mcmc(start, 1500)
    assert_posterior_of(sampler.get_chain(discard=200, flat=True), [0.8, 0.2])


def test_a_forecast_runs_the_function_at_paired_draws(folder):
    model = simfer.load(folder)
    today = model.predict(2000, shifted)
    assert_normal(today.predictions["x"], [0.6, -0.2], math.sqrt(1.5))
    raised = model.predict(20, lambda theta, rng: shifted(theta, rng) + 1, baseline=today)
    assert np.allclose(raised.differences["x"], 1)


def test_labels_count_for_more_than_order_and_a_mask_is_a_gap():
    model = simfer.load(simfer.run({**SMALL, "observed": {"u": 1.2, "v": -0.4}}, shifted))
    expected = model.log_density([0.5, 0], [1.0, -2.0])
    assert model.log_density({"mu": [0.5, 0]}, pd.DataFrame({"v": [-2.0], "u": [1.0]})) == expected
    assert model.log_likelihood(pd.Series({"v": -2.0, "u": 1.0}))([0.5, 0]) == pytest.approx(
        expected[0], abs=1e-4
    )
    masked, gapped = np.ma.array([1, -999], mask=[0, 1]), [1, math.nan]
    assert len({model.log_likelihood({"u": u, "v": [0, 1]})([0.5, 0]) for u in (masked, gapped)}) == 1
    for function in (lambda theta, rng: theta, lambda theta, rng: pd.Series({"v": theta[1], "u": theta[0]})):
        predicted = model.predict(10, function).predictions
        assert np.array_equal(predicted["v"], predicted["mu[2]"])
