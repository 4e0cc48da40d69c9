"""A learnt likelihood as a term of a PyMC model. `pip install 'simfer[pymc]'` installs what it needs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc
import pytensor.tensor as pt
from pytensor.graph import Apply, Op

from ._likelihood import Likelihood

__all__ = ["potential"]


class _LogLikelihood(Op):  # type: ignore[misc]
    """From θ to the log likelihood and its gradient, which come from one call."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood = likelihood

    def make_node(self, *inputs: Any) -> Any:
        return Apply(self, [pt.as_tensor_variable(inputs[0]).astype("float64")], [pt.dscalar(), pt.dvector()])

    def perform(self, node: Any, inputs: Any, output_storage: Any) -> None:
        for storage, value in zip(output_storage, self.likelihood.value_and_gradient(inputs[0])):
            storage[0] = np.asarray(value)

    def grad(self, inputs: Any, output_grads: Any) -> Any:
        outputs: Any = self(inputs[0])
        return [output_grads[0] * outputs[1]]


def potential(name: str, likelihood: Likelihood, theta: Any) -> Any:
    """Adds the log likelihood to the current PyMC model, whose priors must stay within the run's.

    `theta` has a variable for each name among the likelihood's `parameters`, with a vector for all of `k[1]`, `k[2]` or
    of `k[anna]`, `k[ben]`, in that order. It may also be one vector of them all.
    """
    if isinstance(theta, Mapping):
        names = dict.fromkeys(own.split("[")[0] for own in likelihood.parameters)
        if absent := [own for own in names if own not in theta]:
            raise ValueError(f"theta: `{absent[0]}` is missing; the likelihood has {', '.join(names)}")
        theta = pt.concatenate([pt.as_tensor_variable(theta[own]).ravel() for own in names])
    outputs: Any = _LogLikelihood(likelihood)(pt.as_tensor_variable(theta).ravel())
    return pymc.Potential(name, outputs[0])
