"""Bayesian inference for simulators that have no likelihood.

`run` gives a posterior from a workflow and perhaps a function, and `load` opens a finished run.
"""

from ._answers import Check, Comparison, Diagnosis, Note, Sensitivity, Worth
from ._columns import Columns
from ._commands import compare, init, schema, status
from ._forecast import Forecast
from ._function import Failure
from ._likelihood import Likelihood
from ._model import Model, load
from ._native import VERSION as __version__
from ._native import SimulatorError
from ._results import Result, VerdictWarning
from ._run import check, run

__all__ = [
    "Check",
    "Columns",
    "Comparison",
    "Diagnosis",
    "Failure",
    "Forecast",
    "Likelihood",
    "Model",
    "Note",
    "Result",
    "Sensitivity",
    "SimulatorError",
    "VerdictWarning",
    "Worth",
    "__version__",
    "check",
    "compare",
    "init",
    "load",
    "run",
    "schema",
    "status",
]
