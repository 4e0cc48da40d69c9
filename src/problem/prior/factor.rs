//! The prior of one named parameter, given those before it.

use std::borrow::Cow;
use std::ops::Range;

use rand::RngExt;
use rand::distr::Open01;

use super::distribution::Distribution;
use super::law::Law;
use super::scalar::{Family, Invalid, Scalar};
use crate::base::limits;
use crate::base::math::stats::{self, Interval};
use crate::base::seed::Rng;
use crate::problem::domain::Domain;
use crate::problem::expression::{Expression, Inputs};

/// A parameter as a workflow declares it.
pub struct Declaration {
    pub name: String,
    pub law: Law,
    /// The settings, in the law's order.
    pub settings: Vec<Expression>,
    pub size: Option<usize>,
    /// The column of the trials that has a label for each of its values.
    pub per: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Factor {
    pub name: String,
    pub per: Option<String>,
    /// The factor's columns in one trial's θ.
    pub columns: Range<usize>,
    pub is_vector: bool,
    /// The earlier columns that its settings read.
    pub parents: Vec<usize>,
    pub law: Law,
    settings: Vec<Expression>,
    /// If it has no parents.
    known: Option<Vec<Distribution>>,
}

/// A factor's distributions at one θ.
pub struct FactorAt<'a> {
    /// Repeated to fill the columns.
    distributions: Cow<'a, [Distribution]>,
    width: usize,
}

/// What is known of one column's values, whatever its parents are.
#[derive(Clone, Debug)]
pub struct Support {
    pub domain: Domain,
    /// A logarithmic prior does not end at 0.
    pub ends: [Option<f64>; 2],
    pub is_logarithmic: bool,
}

fn values(settings: &[Expression], theta: &[f64]) -> Result<Vec<Vec<f64>>, String> {
    settings.iter().map(|setting| setting.evaluate(Inputs { theta, ..Inputs::default() })).collect()
}

impl Factor {
    /// `before` has a typical value for each earlier column.
    pub fn new(
        Declaration { name, law, settings, size, per }: Declaration,
        before: &[f64],
    ) -> Result<Self, String> {
        let (first, example) = (before.len(), values(&settings, before)?);
        let natural = law.natural_width(&example);
        let width = size.unwrap_or(natural);
        if width == 0 || first + width > limits::PARAMETERS {
            return Err(format!(
                "expected from 1 value up to the limit of {} for all parameters",
                limits::PARAMETERS
            ));
        }
        let is_elementwise = !law.is_joint() && !matches!(law, Law::Categorical(_));
        let lengths = example.iter().map(Vec::len).filter(|_| is_elementwise).chain([natural]);
        if let Some(odd) = { lengths }.find(|length| *length != width && (*length != 1 || law.is_joint())) {
            return Err(format!("it has {width} values, and a setting has {odd}"));
        }
        let reads = |column: &usize| settings.iter().any(|setting| setting.uses_parameter(*column));
        let parents: Vec<usize> = (0..first).filter(reads).collect();
        let known = match parents.is_empty() {
            true => Some(law.distributions(&example).map_err(|invalid| invalid.to_string())?),
            false if matches!(law, Law::Periodic) => {
                return Err("a period cannot depend on a parameter".to_owned());
            }
            false => None,
        };
        let is_vector = size.is_some() || width > 1 || law.is_joint();
        Ok(Self { name, per, columns: first..first + width, is_vector, parents, law, settings, known })
    }

    /// `theta` has at least the columns before its own.
    pub fn given(&self, theta: &[f64]) -> Result<FactorAt<'_>, Invalid> {
        let distributions = match &self.known {
            Some(known) => Cow::Borrowed(&known[..]),
            None => {
                Cow::Owned(self.law.distributions(&values(&self.settings, theta).map_err(Invalid::Setting)?)?)
            }
        };
        Ok(FactorAt { distributions, width: self.columns.len() })
    }

    /// The commonest factor, one real number without parents, which the samplers reach by a shorter way.
    pub(super) fn as_scalar(&self) -> Option<&Scalar> {
        match self.known.as_deref()? {
            [Distribution::Scalar(scalar)] if self.columns.len() == 1 => Some(scalar),
            _ => None,
        }
    }

    /// Its medians, or ones where its settings are out of range.
    pub fn typical(&self, before: &[f64]) -> Vec<f64> {
        let halves = vec![0.5; self.columns.len()];
        self.given(before)
            .map_or_else(|_| vec![1.0; halves.len()], |conditional| conditional.quantiles(&halves))
    }

    /// The number of unconstrained coordinates.
    pub fn dimension(&self) -> usize {
        match self.law {
            Law::Fixed(_) => 0,
            Law::Periodic => 2 * self.columns.len(),
            Law::Dirichlet => self.columns.len() - 1,
            _ => self.columns.len(),
        }
    }

    pub fn is_discrete(&self) -> bool {
        matches!(self.law, Law::Integer | Law::Poisson | Law::Categorical(_))
    }

    /// Whether each of its values has the same range, whatever its parents and its other values are.
    pub fn has_constant_support(&self) -> bool {
        match self.law {
            Law::Dirichlet => false,
            Law::Scalar(_) => self.settings.iter().rev().take(2).all(Expression::is_constant),
            _ => self.parents.is_empty(),
        }
    }

    /// Whether each of its values ranges over a stretch of the real line.
    pub fn is_real(&self) -> bool {
        matches!(self.law, Law::Scalar(_) | Law::MultivariateNormal(_))
    }

    /// One element's own distribution, if that is a known one on the real line.
    pub(super) fn scalar(&self, element: usize) -> Option<Scalar> {
        let known = self.known.as_ref()?;
        match &known[element % known.len()] {
            Distribution::Scalar(scalar) => Some(scalar.clone()),
            Distribution::MultivariateNormal { mean, root } => {
                Some(Scalar::normal(mean[element], stats::dot(root.row(element), root.row(element)).sqrt()))
            }
            _ => None,
        }
    }

    /// The kind of its family, with no meaning in the settings.
    pub(super) fn family(&self) -> Option<Family> {
        if let Law::Scalar(family) = self.law { Some(family(&[1.0; 3])) } else { None }
    }

    pub fn support(&self, element: usize) -> Support {
        let bound = |from_end: usize| {
            let setting = self.settings.iter().nth_back(from_end).filter(|setting| setting.is_constant())?;
            let values = setting.evaluate(Inputs::default()).ok()?;
            Some(values[element % values.len()]).filter(|bound| bound.is_finite())
        };
        let within = |low: f64, high: Option<f64>| {
            let most = [bound(0), high].into_iter().flatten().reduce(f64::min);
            [Some(bound(1).map_or(low, |min| min.max(low))), most]
        };
        let is_logarithmic = matches!(self.family(), Some(Family::LogUniform | Family::LogNormal { .. }));
        let (domain, ends) = match (&self.law, self.family()) {
            _ if let Some(scalar) = self.scalar(element) => (Domain::Real, scalar.ends()),
            (Law::Fixed(levels), _) => {
                let level = &levels[element % levels.len()];
                (Domain::Levels(level.clone()), [Some(level.values[0]); 2])
            }
            (Law::Categorical(levels), _) => {
                let Interval { low, high } = Interval::spanning(&levels.values);
                (Domain::Levels(levels.clone()), [Some(low), Some(high)])
            }
            (Law::Periodic, _) => {
                let [low, high] = [bound(1), bound(0)].map(Option::unwrap_or_default);
                (Domain::Periodic(Interval { low, high }), [Some(low), Some(high)])
            }
            (Law::Integer, _) => (Domain::Whole, [bound(1), bound(0)]),
            (Law::Poisson, _) => (Domain::Whole, within(0.0, None)),
            (Law::Dirichlet, _) => (Domain::Real, [Some(0.0), Some(1.0)]),
            (Law::MultivariateNormal(_), _) => (Domain::Real, [None; 2]),
            (_, Some(Family::Gamma { .. })) => (Domain::Real, within(0.0, None)),
            (_, Some(Family::Beta { .. })) => (Domain::Real, within(0.0, Some(1.0))),
            (Law::Scalar(_), _) => {
                (Domain::Real, [bound(1).filter(|min| !is_logarithmic || *min > 0.0), bound(0)])
            }
        };
        Support { domain, ends, is_logarithmic }
    }
}

impl FactorAt<'_> {
    fn each(&self) -> impl Iterator<Item = &Distribution> {
        self.distributions.iter().cycle().take(self.width / self.distributions[0].width())
    }

    /// Each distribution with its own part of the factor's coordinates.
    fn at<'a>(&'a self, point: &'a [f64]) -> impl Iterator<Item = (&'a Distribution, &'a [f64])> {
        let dimension = self.distributions[0].dimension();
        self.each().enumerate().map(move |(index, one)| (one, &point[index * dimension..][..dimension]))
    }

    /// Each distribution with its own part of a value for each of the factor's columns.
    fn with<'a>(&'a self, values: &'a [f64]) -> impl Iterator<Item = (&'a Distribution, &'a [f64])> {
        self.each().zip(values.chunks(self.distributions[0].width()))
    }

    pub fn draw_unconstrained(&self, rng: &mut Rng, point: &mut Vec<f64>) {
        self.each().for_each(|one| one.draw_unconstrained(rng, point));
    }

    pub fn draw(&self, rng: &mut Rng) -> Vec<f64> {
        let probabilities: Vec<f64> = (0..self.width).map(|_| rng.sample(Open01)).collect();
        self.quantiles(&probabilities)
    }

    pub fn quantiles(&self, probabilities: &[f64]) -> Vec<f64> {
        let mut values = Vec::with_capacity(self.width);
        self.with(probabilities).for_each(|(one, part)| one.quantiles(part, &mut values));
        values
    }

    pub fn constrain(&self, point: &[f64], theta: &mut Vec<f64>) {
        self.at(point).for_each(|(one, part)| one.constrain(part, theta));
    }

    pub fn unconstrained_log_density(&self, point: &[f64]) -> f64 {
        self.at(point).map(|(one, part)| one.unconstrained_log_density(part)).sum()
    }

    pub fn log_density(&self, values: &[f64]) -> f64 {
        self.with(values).map(|(one, part)| one.log_density(part)).sum()
    }

    pub fn pull_back(&self, point: &[f64], values: &[f64], by_values: &[f64], gradient: &mut [f64]) {
        let (width, dimension) = (self.distributions[0].width(), self.distributions[0].dimension());
        for (index, (one, part)) in self.at(point).enumerate() {
            let own = index * width..(index + 1) * width;
            one.pull_back(
                part,
                &values[own.clone()],
                &by_values[own],
                &mut gradient[index * dimension..][..dimension],
            );
        }
    }

    /// The quantile of one element alone, if it is real.
    pub fn marginal_quantile(&self, element: usize, probability: f64) -> f64 {
        match &self.distributions[element % self.distributions.len()] {
            Distribution::Scalar(scalar) => scalar.quantile(probability),
            Distribution::MultivariateNormal { mean, root } => {
                let row = root.row(element);
                mean[element] + stats::dot(row, row).sqrt() * stats::normal_quantile(probability)
            }
            _ => f64::NAN,
        }
    }
}
