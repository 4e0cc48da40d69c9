"""What `tests/pythons` asks of a fresh environment: the README's example, workers, and ArviZ if it is there."""

import importlib.util
import re
from pathlib import Path

import numpy as np
import simfer

README = Path(__file__).parents[2] / "README.md"
names = {"__name__": "notebook"}
exec(re.findall(r"```python\n(.*?)```", README.read_text(encoding="utf-8"), re.DOTALL)[0], names)  # noqa: S102
result, workflow = names["result"], names["workflow"]
assert result.verdict == "passed" and "site-packages" in simfer.__file__

apart = simfer.run(workflow, lambda theta, rng: rng.poisson(50 * np.exp(-theta * np.arange(5))), workers=2)
assert np.array_equal(apart.draws["rate"], result.draws["rate"])
model = simfer.load(result)
each = model.infer({"counts": np.array([[52, 33, 27, 17, 9]] * 2)}, each=True)
assert model.log_likelihood().value_and_gradient([0.3])[1][0] > 0
if importlib.util.find_spec("arviz"):
    for one in (result, each[0]):
        assert np.array_equal(one.to_arviz().posterior["rate"].values.ravel(), one.draws["rate"])
