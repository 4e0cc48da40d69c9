"""Prints what ArviZ and GetDist read from a run folder and a root of chains, as JSON."""

import json
import sys

import arviz
import getdist

getdist.chains.print_load_details = False
folder, root = sys.argv[1:]
data = arviz.from_netcdf(f"{folder}/posterior.nc")
chains = getdist.loadMCSamples(root, no_cache=True)
found = {
    "groups": data.groups(),
    "arviz": arviz.summary(data, round_to="none").to_dict("index"),
    "observed": {name: values.values.ravel().tolist() for name, values in data.observed_data.items()},
    "periodic": sorted(chains.ranges.periodic),
    "getdist": dict(zip(chains.getParamNames().list(), chains.getMeans())),
}
print(json.dumps(found))
