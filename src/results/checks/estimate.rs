//! The posterior of one quantity, in the terms that suit its kind.

use indexmap::IndexMap;
use rayon::prelude::*;
use serde::Serialize;

use crate::base::math::circular;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::posterior::sampler::Convergence;
use crate::problem::{Domain, Quantity};

/// A whole number has a probability for each value, if it takes no more than this many.
const MOST_LISTED: usize = 30;

/// The posterior of one quantity.
///
/// A periodic one has its circular mean and sd, and quantiles that are counted from opposite the mean, so that `q05` may
/// lie above `q95`. A word has no mean, sd or quantiles, and its `mle` and `map` are positions in its list, from 1.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The quantity's column in posterior.csv.
    pub name: String,
    /// The mean.
    pub mean: f64,
    /// The standard deviation.
    pub sd: f64,
    /// The 5% quantile.
    pub q05: f64,
    /// The median.
    pub q50: f64,
    /// The 95% quantile.
    pub q95: f64,
    /// The effective sample size in the bulk.
    pub ess_bulk: f64,
    /// The effective sample size in the tails.
    pub ess_tail: f64,
    /// The rank-normalised split R-hat. A category's is the largest of any one value's.
    pub r_hat: f64,
    /// Its value where the likelihood is highest, within the prior and the region that was trained on. NaN in a hierarchy.
    pub mle: f64,
    /// Its value where the joint posterior density of the parameters, in their own units, is highest. NaN in a hierarchy.
    pub map: f64,
    /// `real`, `integer`, `categorical`, `periodic` or `fixed`.
    pub kind: String,
    /// The probability of each value, as it was typed, if it is categorical or fixed, or a whole number that takes few.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) probabilities: IndexMap<String, f64>,
}

/// Where the likelihood and the posterior are highest, with a value for each quantity.
pub struct Peaks {
    pub mle: Vec<f64>,
    pub map: Vec<f64>,
}

impl Estimate {
    /// Each value as it was typed, with its probability. Empty unless it is categorical or fixed, or a whole number that
    /// takes few values.
    pub fn probabilities(&self) -> impl Iterator<Item = (&str, f64)> {
        self.probabilities.iter().map(|(value, probability)| (value.as_str(), *probability))
    }

    pub(crate) fn of_columns(
        quantities: &[Quantity],
        draws: &Matrix,
        chains: usize,
        peaks: &Peaks,
    ) -> Vec<Self> {
        let estimate = |(column, quantity): (usize, &Quantity)| Self {
            mle: peaks.mle[column],
            map: peaks.map[column],
            ..Self::of(quantity, &draws.column(column), chains)
        };
        quantities.par_iter().enumerate().map(estimate).collect()
    }

    fn of(Quantity { name, domain, .. }: &Quantity, values: &[f64], chains: usize) -> Self {
        let on_line = if let Domain::Periodic(circle) = domain {
            &circular::unwrapped(*circle, values)
        } else {
            values
        };
        let indicator =
            |level: &f64| values.iter().map(|value| f64::from(value == level)).collect::<Vec<_>>();
        let of_levels = match domain {
            Domain::Levels(levels) => levels
                .values
                .iter()
                .map(|level| Convergence::of(&indicator(level), chains))
                .reduce(Convergence::worse),
            _ => None,
        };
        let Convergence { r_hat, ess_bulk, ess_tail } =
            of_levels.unwrap_or_else(|| Convergence::of(on_line, chains));
        let sorted = stats::sorted(on_line);
        let quantile = |probability: f64| match domain {
            Domain::Real => stats::quantile(&sorted, probability),
            Domain::Periodic(circle) => circular::wrapped(*circle, stats::quantile(&sorted, probability)),
            Domain::Whole | Domain::Levels(_) => sorted[(probability * sorted.len() as f64) as usize],
        };
        let moments = match domain {
            Domain::Periodic(circle) => circular::moments(*circle, values),
            _ if domain.is_fixed() => circular::CircularMoments { mean: values[0], sd: 0.0 },
            _ => circular::CircularMoments { mean: stats::mean(values), sd: stats::sd(values) },
        };
        let numbers = [moments.mean, moments.sd, quantile(0.05), quantile(0.5), quantile(0.95)];
        let [mean, sd, q05, q50, q95] = if domain.words().is_some() { [f64::NAN; 5] } else { numbers };
        let listed = match domain {
            Domain::Levels(levels) => levels.values.clone(),
            Domain::Whole => Some(sorted.chunk_by(|a, b| a == b).map(|run| run[0]).collect::<Vec<_>>())
                .filter(|all| all.len() <= MOST_LISTED)
                .unwrap_or_default(),
            Domain::Real | Domain::Periodic(_) => Vec::new(),
        };
        let probabilities = listed
            .iter()
            .filter_map(|level| Some((domain.text(*level)?, stats::mean(&indicator(level)))))
            .collect();
        let (name, kind) = (name.clone(), domain.name().to_owned());
        Self {
            name,
            mean,
            sd,
            q05,
            q50,
            q95,
            ess_bulk,
            ess_tail,
            r_hat,
            mle: f64::NAN,
            map: f64::NAN,
            kind,
            probabilities,
        }
    }
}
