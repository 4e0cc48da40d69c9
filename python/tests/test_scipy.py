"""SciPy's frozen distributions as priors."""

import numpy as np
import pytest
import simfer
from scipy import stats

PRIORS = [
    stats.norm(1, 2),
    stats.uniform(loc=-1, scale=3),
    stats.loguniform(0.1, 10),
    stats.lognorm(0.5, scale=3),
    stats.expon(1, 2),
    stats.truncexpon(2, 1, 3),
    stats.gamma(2, scale=3),
    stats.chi2(3),
    stats.beta(2, b=5),
    stats.t(4, 1, 2),
    stats.cauchy(1, 2),
    stats.halfcauchy(scale=2),
    stats.halfnorm(1, 2),
    stats.truncnorm(-1, 2, 5, 3),
    stats.poisson(4),
    stats.randint(2, 6),
    stats.bernoulli(0.2),
]
COUNT = 4000


def workflow(parameters):
    return {
        "parameters": parameters,
        "simulator": {"inputs": ["p0"]},
        "outputs": {"x": {"noise": {"normal": {"sd": 1}}}},
        "inference": {"simulations": 20, "rounds": 1, "draws": 100},
    }


@pytest.mark.filterwarnings("ignore::simfer.VerdictWarning")
def test_each_has_scipys_distribution():
    parameters = {f"p{at}": prior for at, prior in enumerate(PRIORS)}
    parameters["pair"] = stats.multivariate_normal([1, 2], [[1, 0.5], [0.5, 2]])
    parameters.update(shares=stats.dirichlet([1, 3]), vector=stats.norm([0, 5], 2))
    drawn = simfer.load(simfer.run(workflow(parameters), lambda theta, rng: theta)).sample(COUNT, "prior")
    exact = {f"p{at}": prior for at, prior in enumerate(PRIORS)}
    exact.update(
        {"pair[2]": stats.norm(2, 2**0.5), "shares[1]": stats.beta(1, 3), "vector[2]": stats.norm(5, 2)}
    )
    for name, prior in exact.items():
        points = prior.ppf(np.linspace(0.05, 0.95, 19))
        assert (
            np.abs((drawn[name][:, None] <= points).mean(axis=0) - prior.cdf(points)).max() < 2.2 / COUNT**0.5
        ), name


@pytest.mark.parametrize(
    ("prior", "cause"),
    [
        (stats.weibull_min(2), "`weibull_min`"),
        (stats.gamma(2, loc=1), "`gamma` only unshifted"),
        (stats.beta(2, 2, scale=3), "`beta` only"),
        (stats.norm, "`norm` is not frozen"),
        (stats.wishart(3, np.eye(2)), "`wishart`"),
    ],
)
def test_any_other_is_refused_by_name(prior, cause):
    with pytest.raises(ValueError, match=f"parameters.p0: .*{cause}"):
        simfer.check(workflow({"p0": prior}), lambda theta, rng: theta)
