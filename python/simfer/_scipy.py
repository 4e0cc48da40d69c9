"""SciPy's frozen distributions as priors."""

from __future__ import annotations

from typing import Any

import numpy as np

# Those whose `loc` must be 0, since the family has no such setting.
UNSHIFTED = {"lognorm", "loguniform", "reciprocal", "gamma", "erlang", "chi2", "beta", "poisson"}


def is_distribution(value: object) -> bool:
    return type(value).__module__.startswith("scipy.stats")


def _settings(name: str, own: dict[str, Any]) -> dict[str, dict[str, Any]] | None:
    loc, scale, a, b = own["loc"], own["scale"], own.get("a", 0), own.get("b", 0)
    families: dict[str, dict[str, dict[str, Any]]] = {
        "norm": {"normal": {"mean": loc, "sd": scale}},
        "halfnorm": {"normal": {"mean": loc, "sd": scale, "min": loc}},
        "truncnorm": {"normal": {"mean": loc, "sd": scale, "min": loc + a * scale, "max": loc + b * scale}},
        "uniform": {"uniform": {"min": loc, "max": loc + scale}},
        "loguniform": {"loguniform": {"min": a * scale, "max": b * scale}},
        "lognorm": {"lognormal": {"mu": np.log(scale), "sigma": own.get("s")}},
        # What is left of an exponential beyond a point is the same exponential.
        "expon": {"exponential": {"rate": 1 / scale, "min": loc}},
        "truncexpon": {"exponential": {"rate": 1 / scale, "min": loc, "max": loc + b * scale}},
        "gamma": {"gamma": {"shape": a, "rate": 1 / scale}},
        "chi2": {"gamma": {"shape": own.get("df", 0) / 2, "rate": 0.5 / scale}},
        "beta": {"beta": {"alpha": a, "beta": b}},
        "t": {"student_t": {"df": own.get("df"), "loc": loc, "scale": scale}},
        "cauchy": {"student_t": {"df": 1, "loc": loc, "scale": scale}},
        "halfcauchy": {"student_t": {"df": 1, "loc": loc, "scale": scale, "min": loc}},
        "poisson": {"poisson": {"rate": own.get("mu")}},
        "randint": {"integer": {"min": own.get("low", 0) + loc, "max": own.get("high", 0) + loc - 1}},
    }
    return families.get({"reciprocal": "loguniform", "erlang": "gamma"}.get(name, name))


def as_prior(frozen: Any, key: str) -> dict[str, Any]:
    """The entry of `parameters` that has the same density."""
    name = getattr(getattr(frozen, "dist", None), "name", None) or type(frozen).__name__
    if name == "multivariate_normal_frozen":
        return {"multivariate_normal": {"mean": frozen.mean, "covariance": frozen.cov}}
    elif name == "dirichlet_frozen":
        return {"dirichlet": {"alpha": frozen.alpha}}
    elif name in ("Normal", "StandardNormal"):
        name, given = "norm", {"loc": frozen.mu, "scale": frozen.sigma}
    elif name == "Uniform":
        name, given = "uniform", {"loc": frozen.a, "scale": frozen.b - frozen.a}
    elif hasattr(frozen, "kwds"):
        shapes = (frozen.dist.shapes or "").replace(",", " ").split()
        given = {**dict(zip([*shapes, "loc", "scale"], frozen.args)), **frozen.kwds}
    elif name.endswith("_gen"):
        raise ValueError(
            f"{key}: SciPy's `{name[:-4]}` is not frozen; call it with its settings, as in `norm(0, 1)`"
        )
    else:
        given = {}
    own = {
        setting: np.asarray(value, dtype=float) for setting, value in {"loc": 0, "scale": 1, **given}.items()
    }
    if np.any(own["scale"] <= 0):
        raise ValueError(f"{key}: the `scale` of SciPy's `{name}` must be above 0")
    prior: dict[str, Any] | None = _settings(name, own)
    if name == "bernoulli" and own["p"].ndim == 0:
        prior = {
            "categorical": {
                "values": [int(own["loc"]), int(own["loc"]) + 1],
                "probabilities": [1 - own["p"], own["p"]],
            }
        }
    is_moved = (
        np.any(own["loc"] != 0) if name in UNSHIFTED else name.endswith("expon") and np.any(own["loc"] < 0)
    )
    if prior is None:
        raise ValueError(
            f"{key}: simfer has no prior like SciPy's `{name.removesuffix('_frozen')}`; see its list of priors"
        )
    elif is_moved or (name == "beta" and np.any(own["scale"] != 1)):
        raise ValueError(
            f"{key}: simfer has SciPy's `{name}` only unshifted, and `beta` on 0 to 1; make the moved value `derived`"
        )
    shape = np.broadcast_shapes(*(value.shape for value in own.values()))
    if len(shape) > 1:
        raise ValueError(
            f"{key}: the settings of SciPy's `{name}` have the shape {shape}, and a parameter is at most a vector"
        )
    return {**prior, "size": shape[0]} if shape else prior
