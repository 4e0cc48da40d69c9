"""Labels, times and shapes of NumPy's and pandas' objects."""

import numpy as np
import pandas as pd
import pytest
import simfer
import xarray as xr

WELLS = pd.Series([1.0, 2.0, 4.0], index=pd.Index(["p1", "p2", "p10"], name="well"))


def line(observed, noise=0.1, **sections):
    return {
        "parameters": {"a": {"uniform": {"min": 0, "max": 2}}},
        "outputs": {"y": {"noise": {"normal": {"sd": noise}}}},
        "observed": observed,
        "inference": {"simulations": 30, "draws": 200},
        **sections,
    }


def run(workflow, function):
    return simfer.run(workflow, function, progress=False)


def test_series_are_matched_by_their_index():
    errors = WELLS / 10
    plain = run(
        line({"y": WELLS.to_numpy()}, errors.to_numpy()), lambda theta, _: theta[0] * WELLS.to_numpy()
    )
    turned = run(line({"y": WELLS}, errors[::-1]), lambda theta, _: theta[0] * WELLS[::-1])
    assert np.array_equal(plain.draws["a"], turned.draws["a"])

    model = simfer.load(turned)
    assert model.labels == ["p1", "p2", "p10"]
    expected = model.infer({"y": [0.5, 1.0, 2.0]}).draws["a"]
    new = (WELLS / 2)[::-1]
    for observed in [{"y": new}, new, new.to_frame("y"), new.to_frame().T]:
        assert np.array_equal(model.infer(observed).draws["a"], expected)
    with pytest.raises(ValueError, match="p11"):
        model.infer({"y": new.rename({"p10": "p11"})})


def test_a_transposed_array_is_refused():
    image = np.arange(1.0, 7.0).reshape(3, 2)
    with pytest.raises(simfer.SimulatorError, match=r"\(2, 3\).*\(3, 2\)"):
        run(line({"y": image}), lambda theta, _: theta[0] * image.T)
    model = simfer.load(run(line({"y": image}), lambda theta, _: theta[0] * image))
    assert abs(model.infer({"y": image / 2}).draws["a"].mean() - 0.5) < 0.01
    for observed in [{"y": image.T}, image.T]:
        with pytest.raises(ValueError, match="shape"):
            model.infer(observed)


def test_several_data_sets_in_a_dict_are_not_pooled():
    model = simfer.load(run(line({"y": WELLS.to_numpy()}), lambda theta, _: theta[0] * WELLS.to_numpy()))
    rows = np.outer([0.5, 1.0, 1.5], WELLS)
    with pytest.raises(ValueError, match="each=True"):
        model.infer({"y": rows})
    means = [result.draws["a"].mean() for result in model.infer({"y": rows}, each=True)]
    assert np.allclose(means, [0.5, 1.0, 1.5], atol=0.01)


def test_nor_are_those_of_an_output_that_has_summaries():
    workflow = line({"y": WELLS.to_numpy()}, summaries={"total": "sum(y)"})
    workflow["inference"] = {"simulations": 200, "rounds": 1, "draws": 200}
    model = simfer.load(run(workflow, lambda theta, _: theta[0] * WELLS.to_numpy()))
    with pytest.raises(ValueError, match="2 data sets"):
        model.infer({"y": np.outer([0.5, 1.0], WELLS)})


def test_a_duration_is_days():
    given = set()

    def growth(theta, _):
        given.add(theta[1])
        return theta[0] * theta[1]

    trials = pd.DataFrame({"age": pd.to_timedelta([1, 2, 30], unit="D"), "y": [1.0, 2.0, 30.0]})
    run(line({"file": trials, "conditions": ["age"]}), growth)
    assert given == {1, 2, 30}


def test_a_category_that_looks_like_a_formula_is_as_typed():
    workflow = line({"y": [1.0]})
    workflow["parameters"]["axis"] = {"categorical": {"values": ["-x", "+x"]}}
    assert set(run(workflow, lambda theta, _: theta[0] + 0.01 * theta[1]).draws["axis"]) == {"-x", "+x"}


def test_xarrays_are_matched_by_dimension_and_coordinate_and_given_back():
    grid = {"north": [10, 20], "east": ["a", "b"]}
    image = xr.DataArray([[1.0, 2.0], [3.0, 4.0]], grid)
    series = xr.DataArray([1.0, 2.0, 3.0], {"day": pd.date_range("2020-01-01", periods=3)})
    noise = {"noise": {"normal": {"sd": 0.1}}}
    workflow = line(xr.Dataset({"y": image, "level": series}), outputs={"y": noise, "level": noise})
    turned = image.T.sortby("north", ascending=False)
    result = run(workflow, lambda theta, _: theta[0] * xr.Dataset({"level": series[::-1], "y": turned}))
    assert result.verdict == "passed" and abs(result.draws["a"].mean() - 1) < 0.01
    assert result.to_xarray()["a"].dims == ("chain", "draw")

    model = simfer.load(result)
    assert abs(model.infer(xr.Dataset({"y": turned, "level": series}) / 2).draws["a"].mean() - 0.5) < 0.01
    for columns in (result.predictions, model.sample(50)):
        assert columns["y"].shape[1:] == (2, 2)
        means = columns.to_xarray().mean("draw")
        assert (
            abs(means["y"].sel(north=20, east="a") - 3) < 0.1
            and abs(means["level"].sel(day="2020-01-02") - 2) < 0.1
        )
    with pytest.raises(ValueError, match="lacks `east`"):
        model.infer({"y": image.rename(east="west"), "level": series})
