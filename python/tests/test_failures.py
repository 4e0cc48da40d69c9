"""What an exception is evidence of, and randomness that does not come from `rng`."""

import itertools
import random
import warnings

import numpy as np
import pytest
import simfer
from problems import NORMAL, SMALL, assert_posterior_of, shifted


def raising(error):
    def simulator(theta, rng):
        if np.any(theta[..., 0] > 0.6):
            raise error
        return shifted(theta, rng)

    return simulator


@pytest.mark.parametrize("options", [{}, {"batched": True}, {"workers": 2}])
@pytest.mark.parametrize(
    "error", [NameError("name 'thtea' is not defined"), AttributeError("no such attribute")]
)
def test_a_mistake_stops_the_run_with_its_traceback(error, options):
    with pytest.raises(simfer.SimulatorError, match=f"(?s)in simulator.*{type(error).__name__}"):
        simfer.run(SMALL, raising(error), **options)


def test_an_exception_that_cuts_the_posterior_is_a_fault_and_a_declared_one_is_not(tmp_path):
    with pytest.warns(
        simfer.VerdictWarning, match=r"(?s)`failed`.*cut_off: Runs with mu\[1\] from.*OverflowError"
    ):
        simfer.run(NORMAL, raising(OverflowError("too large")), out=tmp_path / "crash")
    result = simfer.run(NORMAL, raising(simfer.Failure("the well is dry")), out=tmp_path / "dry")
    assert result.verdict != "failed" and np.mean(result.draws["mu[1]"] > 0.7) < 0.01


@pytest.mark.parametrize("batched", [False, 50])
def test_an_outage_costs_no_simulation(batched, tmp_path):
    calls = itertools.count()

    def licensed(theta, rng):
        if 40 <= next(calls) < 400:
            raise ConnectionError("no licence")
        return shifted(theta, rng)

    result = simfer.run(NORMAL, licensed, batched=batched, out=tmp_path)
    assert result.summary()["failures"]["count"] == 0
    assert_posterior_of(result.draws["mu"], [1.2, -0.4])


def test_only_a_verdict_other_than_passed_warns(tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("error", simfer.VerdictWarning)
        model = simfer.load(simfer.run(NORMAL, shifted, out=tmp_path))
    with pytest.warns(simfer.VerdictWarning) as caught:
        model.infer({"x": [30.0, 0.0]})
    assert caught[0].filename == __file__


def test_the_global_generators_follow_the_seed_in_any_process(tmp_path):
    def careless(theta, rng):
        return theta + [np.random.normal(), random.gauss(0, 1)]

    np.random.seed(3)
    one, eight = (simfer.run(NORMAL, careless, workers=count, out=tmp_path / str(count)) for count in (1, 8))
    assert np.array_equal(one.draws["mu"], eight.draws["mu"])
    assert_posterior_of(eight.draws["mu"], [1.2, -0.4])
    assert np.random.random() == np.random.RandomState(3).random()


@pytest.mark.parametrize("batched", [False, True])
def test_a_generator_of_the_module_is_refused_in_several_processes_and_named_in_one(batched, tmp_path):
    own = np.random.default_rng(0)

    def careless(theta, rng):
        return shifted(theta, own)

    with pytest.raises(simfer.SimulatorError, match="a generator of its own"):
        simfer.run(SMALL, careless, workers=8, batched=batched, out=tmp_path)
    result = simfer.run(SMALL, careless, batched=batched, out=tmp_path)
    assert "unseeded" in [note.code for note in result.warnings]
