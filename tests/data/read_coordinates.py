"""Prints what ArviZ, of either major version, reads of counts at three wells, as JSON."""

import json
import sys

import arviz

data = arviz.from_netcdf(f"{sys.argv[1]}/posterior.nc")
observed, constants = data["observed_data"]["head"], data["constant_data"]
if not arviz.__version__.startswith("0."):
    arviz.plot_ppc_rootogram(data, backend="none")
found = {
    "kinds": [observed.dtype.kind, data["posterior_predictive"]["head"].dtype.kind],
    "p10": int(observed.sel(well="p10")),
    "censored": constants["head_censored"].values.tolist(),
    "north": float(constants["head_north"].sel(well="p10")),
}
print(json.dumps(found))
