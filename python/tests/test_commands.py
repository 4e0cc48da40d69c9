"""Each command, from the module."""

import math
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import simfer
from problems import NORMAL, SMALL, assert_normal, shifted

CONFIG = Path(__file__).parents[2] / "pyproject.toml"


def line(sd=1.0):
    return {
        "parameters": {"mu": {"normal": {"mean": 0, "sd": sd}, "size": 2}},
        "outputs": {"x": {"noise": {"normal": {"sd": 1}}}},
        "predictions": {
            "total": {"expression": "sum(x)"},
            "again": {"expression": "mu", "noise": {"normal": {"sd": 1}}},
        },
        "observed": {"x": [1.2, -0.4]},
        "inference": {"simulations": 40, "rounds": 1},
    }


def itself(theta, rng):
    return theta


@pytest.fixture(scope="module")
def exact(tmp_path_factory):
    return simfer.run(line(), itself, out=tmp_path_factory.mktemp("line"))


def test_check_shows_what_was_read_and_what_is_wrong():
    good = simfer.check(NORMAL, shifted)
    assert good.ready and "The workflow is ready to run." in repr(good)
    bad = simfer.check(NORMAL, lambda theta, rng: theta[:1])
    assert not bad.ready and bad.problems


def test_a_function_is_diagnosed_and_the_command_says_how(folder):
    diagnosis = simfer.load(folder).diagnose(150, shifted)
    coverage, count = diagnosis.coverage, diagnosis.summary()["observations"]
    assert np.all(np.abs(coverage["highest_density"] - coverage["level"]) < 4 * math.sqrt(0.25 / count))
    assert diagnosis.verdict == "passed"
    ended = subprocess.run(
        [sys.executable, "-m", "simfer", "diagnose", folder], capture_output=True, text=True, check=False
    )
    assert ended.returncode == 2 and ".diagnose(300, f)" in ended.stderr


def test_results_models_and_folders_are_compared(exact):
    wide = simfer.run(line(3.0), itself)
    models = simfer.compare(simfer.load(wide), exact, str(wide.folder)).models
    log_evidence = lambda variance: -math.log(variance) - 0.8 / variance
    assert list(models["position"][:2]) == [1, 0]
    assert (
        abs(models["log_bayes_factor"][1] - log_evidence(10) + log_evidence(2))
        < 4 * models["error"][1] + 0.02
    )


def test_each_row_and_each_group_has_its_posterior(exact, tmp_path):
    model, rows = simfer.load(exact), np.array([[1.0, 0.0], [-1.0, 0.5], [0.0, 0.5]])
    before = set(simfer._data.temporary("").iterdir())
    results = model.infer({"x": rows}, each=True, draws=4000)
    assert set(simfer._data.temporary("").iterdir()) - before <= {simfer._data.temporary("data")}
    for result, row in zip(results, rows):
        assert_normal(result.draws["mu"], row / 2, math.sqrt(0.5))
    assert results[0].to_arviz().posterior["mu"].size == results[0].draws["mu"].size
    written = model.infer({"x": rows}, each=True, draws=4000, out=tmp_path)
    assert np.array_equal(
        pd.read_csv(written[2].folder / "posterior.csv", float_precision="round_trip")["mu[1]"],
        results[2].draws["mu[1]"],
    )

    frame = pd.DataFrame({"who": ["ann", "bo", "ann"], "x[1]": rows[:, 0], "x[2]": rows[:, 1]})
    groups = model.infer(frame, by="who")
    assert list(groups) == ["ann", "bo"]
    assert_normal(groups["ann"].draws["mu"], [1 / 3, 0.5 / 3], math.sqrt(1 / 3))


def test_a_scenario_may_start_from_new_data(exact):
    model = simfer.load(exact)
    other = model.infer({"x": [-2.0, 2.0]})
    today = model.predict(1000, itself, posterior=other)
    assert_normal(today.predictions["x"], [-1, 1], math.sqrt(0.5))
    changed = {**line(), "simulator": {"inputs": ["mu + 1"]}}
    raised = model.predict(20, itself, posterior=other, workflow=changed, baseline=today)
    assert np.allclose(raised.differences["total"], 2)


def test_sensitivity_and_worth(exact):
    model = simfer.load(exact)
    indices = model.sensitivity("prior").to_xarray()
    assert np.allclose(indices["total"].sel(name=["x[1]", "total"]), [[1, 0], [0.5, 0.5]], atol=0.03)
    worth = model.worth("mu[1]")
    assert np.allclose(worth.to_pandas()["variance_ratio"], [0.5, 1, 5 / 6, 2 / 3, 1], atol=0.03)
    assert worth.next["name"][0] == "again[1]"


def test_a_pickled_model_outlives_its_folder(tmp_path):
    model = simfer.load(simfer.run(SMALL, shifted, out=tmp_path / "out"))
    pickled, likelihood = pickle.dumps(model), model.log_likelihood({"x": [0.1, 0.2]})
    draws = model.infer({"x": [0.1, 0.2]}).draws["mu"]
    assert pickle.loads(pickled).folder == model.folder
    shutil.rmtree(model.folder)
    assert np.array_equal(pickle.loads(pickled).infer({"x": [0.1, 0.2]}).draws["mu"], draws)
    assert pickle.loads(pickle.dumps(likelihood))([0, 0]) == likelihood([0, 0])


def test_the_smaller_commands(exact, tmp_path):
    model = simfer.load(exact)
    assert simfer.status(exact.folder)["simulations"] == len(model.export()["mu"]) == 40
    assert np.allclose(model.sample(z=model.density([0.1, 0.2], [1.0, 2.0]))["x"], [[1, 2]])
    assert simfer.init("python", tmp_path)["files"][0].endswith("workflow.yaml")
    assert "parameters" in simfer.schema()["properties"]
    with pytest.raises(ValueError, match="exists already"):
        simfer.init("python", tmp_path)


def test_the_stub_is_the_native_module():
    ended = subprocess.run(
        [sys.executable, "-m", "mypy.stubtest", "--concise", "--mypy-config-file", CONFIG, "simfer._native"],
        capture_output=True,
        text=True,
        check=False,
    )
    assert ended.returncode == 0, ended.stdout
