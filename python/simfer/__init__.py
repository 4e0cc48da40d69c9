"""Bayesian inference for simulators that have no likelihood.

`run` gives a posterior from a workflow and perhaps a function, and `load` opens a finished run.
"""

from ._function import Failure
from ._model import Likelihood, Model, load
from ._native import VERSION as __version__
from ._native import SimulatorError
from ._results import Forecast, Note, Result, VerdictWarning
from ._run import run

__all__ = [
    "Failure",
    "Forecast",
    "Likelihood",
    "Model",
    "Note",
    "Result",
    "SimulatorError",
    "VerdictWarning",
    "__version__",
    "load",
    "run",
]
