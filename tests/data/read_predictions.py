"""Prints what ArviZ reads of the predictions of a line, as JSON."""

import json
import sys

import arviz

data = arviz.from_netcdf(f"{sys.argv[1]}/posterior.nc")
later = data.predictions["later"]
found = {
    "dimensions": later.dims,
    "mismatch": float(abs(later.sel(date="2001-03-06") - 6 * data.posterior["slope"]).max()),
    "first_time": str(data.predictions_constant_data["later_time"].values[0])[:10],
}
print(json.dumps(found))
