"""`simfer.run`, with each kind of simulator and of data."""

import json
import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import simfer
from problems import NORMAL, SMALL, assert_normal, assert_posterior_of, shifted


@pytest.mark.parametrize("batched", [False, True])
def test_a_function_gives_the_exact_posterior(batched):
    result = simfer.run(NORMAL, shifted, batched=batched)
    assert_posterior_of(result.draws["mu"], [1.2, -0.4])
    assert result.verdict == "passed" and result.warnings == []


@pytest.mark.parametrize("batched", [False, 16])
def test_a_seed_gives_the_same_draws_in_any_number_of_processes(batched, tmp_path):
    def draws(name, **options):
        return simfer.run(SMALL, shifted, out=tmp_path / name, batched=batched, **options).draws["mu"]

    first = draws("a", seed=5)
    assert np.array_equal(first, draws("b", seed=5, workers=3))
    assert not np.array_equal(first, draws("c", seed=6))


def test_named_outputs_are_matched_by_name_and_a_plain_array_by_order():
    def named(theta, rng):
        x = shifted(theta, rng)
        return {"later": 2 * theta, "b": x[1], "a": x[0]}

    workflow = {**SMALL, "observed": {"a": 1.2, "b": -0.4}}
    assert np.array_equal(simfer.run(workflow, named).draws["mu"], simfer.run(workflow, shifted).draws["mu"])
    predicted = simfer.run({**workflow, "predictions": {"later": None}}, named).predictions
    assert np.allclose(predicted["later"], 2 * predicted["mu"], atol=0.01)
    with pytest.raises(simfer.SimulatorError, match="and no `c`"):
        simfer.run({**SMALL, "observed": {"a": 1.2, "c": 0}}, named)


def test_a_data_frame_has_trials_conditions_and_gaps():
    trials = pd.DataFrame({"note": ["a, b", "#2", None], "dose": [1.0, 2.0, 2.0], "y": [0.5, 1.5, math.nan]})
    workflow = {
        "parameters": {"slope": {"normal": {"mean": 0, "sd": 1}}},
        "outputs": {"y": {"noise": {"normal": {"sd": 1}}}},
        "observed": {"file": trials, "conditions": ["dose"]},
        "inference": {"simulations": 60, "draws": 4000},
    }
    result = simfer.run(workflow, lambda theta, rng: theta[0] * theta[1])
    assert_normal(result.draws["slope"], 3.5 / 6, math.sqrt(1 / 6))


def test_a_table_is_two_arrays():
    rng = np.random.default_rng(1)
    theta = rng.normal(size=(4000, 2))
    result = simfer.run({**NORMAL, "table": (theta, shifted(theta, rng)), "inference": {"draws": 4000}})
    assert_posterior_of(result.draws["mu"], [1.2, -0.4])


def test_a_program_gives_the_draws_of_the_command(tmp_path):
    workflow = {
        "parameters": {
            "a": {"uniform": {"min": 0, "max": 1}},
            "kind": {"categorical": {"values": ["p", "q"]}},
        },
        "simulator": {"command": ["echo", "{{a * kind}}"]},
        "outputs": {"x": {"noise": {"normal": {"sd": 0.2}}}},
        "observed": {"x": 0.7},
        "inference": {"simulations": 40, "draws": 200},
    }
    (tmp_path / "w.yaml").write_text(json.dumps(workflow))
    subprocess.run([sys.executable, "-m", "simfer", "run", "w.yaml", "-q"], cwd=tmp_path, check=True)
    result = simfer.run(tmp_path / "w.yaml")
    assert result.to_pandas().equals(simfer.load(tmp_path / "runs/w").result.to_pandas())
    assert set(result.draws["kind"]) == {"p", "q"}


@pytest.mark.parametrize("batched", [False, True])
def test_an_exception_fails_only_its_own_run_and_keeps_its_traceback(batched, tmp_path):
    def partial(theta, rng):
        if np.any(theta[..., 0] < -1.5):
            raise ArithmeticError("too low")
        return shifted(theta, rng)

    failures = simfer.run(NORMAL, partial, batched=batched, out=tmp_path).summary()["failures"]
    assert abs(failures["count"] - 267) < 4 * math.sqrt(267)
    kept = next((tmp_path / "failed").glob("*/*.txt")).read_text()
    assert "in partial" in kept and "ArithmeticError: too low" in kept


def test_a_function_that_always_raises_stops_the_run_and_can_be_mended(tmp_path):
    with pytest.raises(simfer.SimulatorError, match="(?s)all failed.*in <lambda>.*IndexError"):
        simfer.run(SMALL, lambda theta, rng: theta[7], out=tmp_path)
    assert simfer.run(SMALL, shifted, out=tmp_path).summary()["failures"]["count"] == 0


@pytest.mark.parametrize(
    ("changes", "options", "named"),
    [
        ({"inferense": {}}, {}, "inferense"),
        ({"parameters": {"mu": {"normal": {"mean": 0, "sd": -1}}}}, {}, "parameters.mu"),
        ({"observed": {"x": object()}}, {}, "observed.x"),
        ({"table": (np.zeros(3), np.zeros(4))}, {}, "table"),
        ({}, {"seed": -1}, "seed"),
        ({}, {"workers": 0}, "workers"),
        ({}, {"batched": True}, "needs 8 rows"),
    ],
)
def test_bad_input_is_a_value_error_that_names_it(changes, options, named):
    with pytest.raises(ValueError, match=named):
        simfer.run({**SMALL, **changes}, lambda theta, rng: theta[0], **options)


def test_a_table_of_data_frames_is_matched_by_name_and_observed_names_the_outputs():
    rng = np.random.default_rng(1)
    theta = rng.normal(size=(4000, 2))
    x = shifted(theta, rng)
    table = (
        pd.DataFrame({"mu[2]": theta[:, 1], "mu[1]": theta[:, 0]}),
        pd.DataFrame({"v": x[:, 1], "u": x[:, 0]}),
    )
    workflow = {**NORMAL, "table": table, "observed": {"u": 1.2, "v": -0.4}, "inference": {"draws": 4000}}
    assert_posterior_of(simfer.run(workflow).draws["mu"], [1.2, -0.4])
    summarised = simfer.run({**SMALL, "observed": {"y": [1, 2]}, "summaries": {"m": "mean(y)"}}, shifted)
    assert simfer.load(summarised).outputs == ["m"]


def test_a_function_may_return_a_catalogue_of_any_length(tmp_path):
    def events(theta, rng):
        return {"events": rng.normal(size=(rng.poisson(theta[0]), 2))}

    workflow = {
        "parameters": {"rate": {"uniform": {"min": 0, "max": 25}}},
        "outputs": {"events": {"shape": ["any", 2]}},
        "observed": {"events": np.random.default_rng(1).normal(size=(6, 2))},
        "inference": {"simulations": 1500, "rounds": 2, "draws": 2000},
    }
    draws = simfer.run(workflow, events, out=tmp_path).draws["rate"]
    # The exact posterior is a gamma of shape 7. Four simulations count as one exact draw.
    allowed = 3.3 * np.sqrt(1 / 2000 + 4 / 1500)
    assert abs(draws.mean() - 7) < allowed * np.sqrt(7)
    assert abs(np.log(draws.std() / np.sqrt(7))) < allowed
