//! The prior over the θ of one trial, and the three coordinates in which a θ is written.
//!
//! - *Constrained* values are in the user's own units, as the simulator sees them. A θ is one of these.
//! - *Unconstrained* points are what the samplers see: each maps to a θ inside the prior's bounds.
//! - *Standardised features* are what a regression on θ sees: of order 1, and logarithmic where the prior is.
//!
//! A `Law` and the values of its settings make `Distribution`s. A `Factor` has those settings as expressions of the
//! factors before it, and the prior is the product of its factors, cut to where the constraints hold.

mod discrete;
mod distribution;
mod factor;
mod law;
mod marginals;
mod scalar;
mod standard;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

pub use factor::{Declaration, Factor, FactorAt, Support};
pub use law::Law;
pub use marginals::{Marginal, Normaliser};
pub use scalar::{Family, Invalid};
use standard::Coding;
pub use standard::{Spacing, Standardiser};

use super::domain::Domain;
use crate::base::limits;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::{Rng, Seed};
use crate::problem::expression::{Expression, Inputs};

/// Draws that must show the constraints can be met, and that show whether a setting can be out of range.
const FEWEST_MET: usize = 10;
const PROBES: usize = 500;
/// A marginal that has no closed form is from this many draws, or from as many as have so many values.
const MARGINAL_DRAWS: usize = 20_000;
const MARGINAL_VALUES: usize = 2_000_000;
/// The most draws that are tried to find those.
const MOST_TRIES: usize = 2_000_000;
/// Relative to a parent's size.
const DIFFERENCE: f64 = 1e-6;

#[derive(Clone)]
pub struct Prior {
    pub factors: Vec<Factor>,
    /// One for each column.
    pub supports: Vec<Support>,
    /// For each column, whether it only shapes the priors of groups.
    pub is_population: Vec<bool>,
    /// The fixed columns that a model must read all the same, since some of its simulations have other values there.
    pub varied: BTreeMap<usize, Spacing>,
    /// The share of draws at which a factor's bounds leave almost none of it. They are cut off, as by a constraint.
    pub emptied: f64,
    constraints: Vec<Expression>,
    /// A θ that it admits: the medians if it can.
    typical: Vec<f64>,
    tabulated: Arc<OnceLock<Tabulated>>,
}

struct Tabulated {
    marginals: Vec<Marginal>,
    normaliser: Normaliser,
}

/// Why a prior cannot be used.
pub enum PriorFault {
    /// The settings of the factor at this position are out of range at some draws.
    Settings(usize, Invalid),
    /// Too few of the draws met the constraints.
    Rare { met: usize, tried: usize },
}

/// A draw that ignores the constraints.
struct Draw {
    point: Vec<f64>,
    theta: Vec<f64>,
}

impl Prior {
    pub fn new(factors: Vec<Factor>, constraints: Vec<Expression>) -> Result<Self, PriorFault> {
        let supports = factors
            .iter()
            .flat_map(|factor| (0..factor.columns.len()).map(|element| factor.support(element)));
        let mut prior = Self {
            supports: supports.collect(),
            is_population: population(&factors),
            factors,
            varied: BTreeMap::new(),
            emptied: 0.0,
            constraints,
            typical: Vec::new(),
            tabulated: Arc::default(),
        };
        let admitted = prior.probe()?;
        prior.emptied = prior.share_emptied();
        prior.typical = prior.quantiles(&vec![0.5; prior.width()]).or(admitted).unwrap_or_default();
        Ok(prior)
    }

    /// Draws until it has seen that the prior can be drawn from, and returns one of those draws.
    fn probe(&self) -> Result<Option<Vec<f64>>, PriorFault> {
        let (mut rng, mut admitted, mut last_invalid) = (Seed::new(0).rng(), Vec::new(), None);
        let most = FEWEST_MET * limits::DRAWS_TO_MEET_CONSTRAINTS;
        for tried in (0..most).take_while(|_| !self.is_independent()) {
            match self.draw_freely(&mut rng) {
                Ok(Draw { theta, .. }) => admitted.extend(self.meets_constraints(&theta).then_some(theta)),
                // A constraint may be there to rule such settings out.
                Err(refusal @ PriorFault::Settings(_, Invalid::Setting(_)))
                    if self.constraints.is_empty() =>
                {
                    return Err(refusal);
                }
                Err(refusal) => last_invalid = Some(refusal),
            }
            if admitted.len() >= FEWEST_MET && tried >= PROBES {
                break;
            } else if tried + 1 == most {
                let rare = PriorFault::Rare { met: admitted.len(), tried: most };
                return Err(last_invalid.filter(|_| self.constraints.is_empty()).unwrap_or(rare));
            }
        }
        Ok(admitted.pop())
    }

    fn share_emptied(&self) -> f64 {
        let mut rng = Seed::new(0).rng();
        let is_emptied =
            |_: &usize| matches!(self.draw_freely(&mut rng), Err(PriorFault::Settings(_, Invalid::Empty)));
        (0..PROBES).take_while(|_| !self.is_independent()).filter(is_emptied).count() as f64 / PROBES as f64
    }

    /// The columns of θ.
    pub fn width(&self) -> usize {
        self.supports.len()
    }

    /// The unconstrained coordinates.
    pub fn dimension(&self) -> usize {
        self.factors.iter().map(Factor::dimension).sum()
    }

    /// Those of discrete parameters, whose priors are standard normal.
    pub fn discrete_coordinates(&self) -> Vec<usize> {
        let flags = self.factors.iter().flat_map(|factor| vec![factor.is_discrete(); factor.dimension()]);
        flags.enumerate().filter(|(_, is_discrete)| *is_discrete).map(|(coordinate, _)| coordinate).collect()
    }

    pub fn factor_of(&self, column: usize) -> &Factor {
        &self.factors[self.factors.partition_point(|factor| factor.columns.end <= column)]
    }

    pub fn has_constraints(&self) -> bool {
        !self.constraints.is_empty()
    }

    /// Whether it is less than the product of its factors, and so has a normaliser.
    pub fn is_cut(&self) -> bool {
        self.has_constraints() || self.emptied > 0.0
    }

    fn is_independent(&self) -> bool {
        !self.has_constraints() && self.factors.iter().all(|factor| factor.parents.is_empty())
    }

    /// Whether it bears on no other parameter, and none on it.
    pub fn stands_alone(&self, column: usize) -> bool {
        self.factor_of(column).parents.is_empty() && self.may_vary_alone(column)
    }

    /// Whether a θ is still admitted with this column's value from another.
    pub fn may_vary_alone(&self, column: usize) -> bool {
        let factor = self.factor_of(column);
        let is_read = self.factors.iter().any(|other| other.parents.contains(&column))
            || self.constraints.iter().any(|constraint| constraint.uses_parameter(column));
        !is_read && factor.dimension() > 0 && factor.has_constant_support()
    }

    /// Whether this input is a parameter that tells nothing of a trial: one that is fixed, or the population's.
    pub fn has_default(&self, input: usize) -> bool {
        input < self.width() && (self.is_population[input] || self.supports[input].domain.is_fixed())
    }

    pub fn typical(&self) -> &[f64] {
        &self.typical
    }

    pub fn meets_constraints(&self, theta: &[f64]) -> bool {
        self.constraints.iter().all(|constraint| {
            let values = constraint.evaluate(Inputs { theta, ..Inputs::default() });
            values.is_ok_and(|values| values.iter().all(|value| *value == 1.0))
        })
    }

    /// Whether a simulator may be given the θ that `inputs` begin with.
    pub fn admits(&self, inputs: &[f64]) -> bool {
        self.log_density(inputs).is_finite()
    }

    fn draw_freely(&self, rng: &mut Rng) -> Result<Draw, PriorFault> {
        let (mut point, mut theta) = (Vec::with_capacity(self.width()), Vec::with_capacity(self.width()));
        for (position, factor) in self.factors.iter().enumerate() {
            let conditional =
                factor.given(&theta).map_err(|invalid| PriorFault::Settings(position, invalid))?;
            let first = point.len();
            conditional.draw_unconstrained(rng, &mut point);
            conditional.constrain(&point[first..], &mut theta);
        }
        Ok(Draw { point, theta })
    }

    fn draw_admitted(&self, rng: &mut Rng) -> Draw {
        loop {
            if let Some(draw) = self.draw_freely(rng).ok().filter(|draw| self.meets_constraints(&draw.theta))
            {
                return draw;
            }
        }
    }

    /// A constrained draw.
    pub fn draw(&self, rng: &mut Rng) -> Vec<f64> {
        self.draw_admitted(rng).theta
    }

    pub fn draw_unconstrained(&self, rng: &mut Rng) -> Vec<f64> {
        self.draw_admitted(rng).point
    }

    /// The θ that these independent uniform values stand for, one for each column, unless it breaks a constraint.
    pub fn quantiles(&self, probabilities: &[f64]) -> Option<Vec<f64>> {
        let mut theta = Vec::with_capacity(self.width());
        for factor in &self.factors {
            theta.extend(factor.given(&theta).ok()?.quantiles(&probabilities[factor.columns.clone()]));
        }
        self.meets_constraints(&theta).then_some(theta)
    }

    /// Each factor with its own coordinates.
    fn split<'a>(&'a self, mut point: &'a [f64]) -> impl Iterator<Item = (&'a Factor, &'a [f64])> {
        self.factors
            .iter()
            .map(move |factor| (factor, point.split_off(..factor.dimension()).unwrap_or_default()))
    }

    /// Normalised, and -∞ where a constraint is broken.
    pub fn unconstrained_log_density(&self, point: &[f64]) -> f64 {
        let theta = if self.is_independent() { Vec::new() } else { self.constrain(point) };
        if !self.meets_constraints(&theta) {
            return f64::NEG_INFINITY;
        }
        let term = |(factor, part): (&Factor, &[f64])| match factor.as_scalar() {
            Some(scalar) => scalar.unconstrained_log_density(part[0]),
            None => factor
                .given(&theta)
                .map_or(f64::NEG_INFINITY, |conditional| conditional.unconstrained_log_density(part)),
        };
        self.split(point).map(term).sum::<f64>() - self.normaliser().log
    }

    /// The log density of constrained values, up to a constant.
    pub fn log_density(&self, theta: &[f64]) -> f64 {
        let term = |factor: &Factor| {
            let own = &theta[factor.columns.clone()];
            factor.given(theta).map_or(f64::NEG_INFINITY, |conditional| conditional.log_density(own))
        };
        if self.meets_constraints(theta) { self.factors.iter().map(term).sum() } else { f64::NEG_INFINITY }
    }

    /// Where a setting is out of range, and the density 0, the factor has its typical values.
    pub fn constrain(&self, point: &[f64]) -> Vec<f64> {
        let mut theta = Vec::with_capacity(self.width());
        for (factor, part) in self.split(point) {
            if let Some(scalar) = factor.as_scalar() {
                theta.push(scalar.constrain(part[0]));
                continue;
            }
            match factor.given(&theta) {
                Ok(conditional) => conditional.constrain(part, &mut theta),
                Err(_) => theta.extend(&self.typical[factor.columns.clone()]),
            }
        }
        theta
    }

    pub fn constrain_rows(&self, points: &Matrix) -> Matrix {
        Matrix::from_rows(self.width(), points.rows().map(|point| self.constrain(point)))
    }

    /// The gradient at `point` of the unconstrained log density, plus a function whose gradient at its `theta` is
    /// `by_theta`. The way through a setting is taken by differences.
    pub fn pull_back(&self, point: &[f64], theta: &[f64], mut by_theta: Vec<f64>) -> Vec<f64> {
        let (mut gradient, mut end, mut moved) = (vec![0.0; point.len()], point.len(), theta.to_vec());
        for factor in self.factors.iter().rev() {
            let (columns, coordinates) = (factor.columns.clone(), end - factor.dimension()..end);
            let (part, by_own) = (&point[coordinates.clone()], by_theta[columns.clone()].to_vec());
            end = coordinates.start;
            let Ok(conditional) = factor.given(theta) else { continue };
            conditional.pull_back(part, &theta[columns], &by_own, &mut gradient[coordinates]);
            let is_smooth =
                |parent: &&usize| !factor.is_discrete() && !self.supports[**parent].domain.is_discrete();
            for &parent in factor.parents.iter().filter(is_smooth) {
                let step = DIFFERENCE
                    * theta[parent].abs().max(0.01 * self.typical[parent].abs()).max(f64::MIN_POSITIVE);
                let [above, below] = [step, -step].map(|step| {
                    moved[parent] = theta[parent] + step;
                    let (conditional, mut values) = (factor.given(&moved).ok()?, Vec::new());
                    conditional.constrain(part, &mut values);
                    Some(conditional.unconstrained_log_density(part) + stats::dot(&by_own, &values))
                });
                moved[parent] = theta[parent];
                by_theta[parent] +=
                    above.zip(below).map_or(0.0, |(above, below)| (above - below) / (2.0 * step));
            }
        }
        gradient
    }

    pub fn marginal(&self, column: usize) -> &Marginal {
        &self.tabulated.get_or_init(|| self.tabulate()).marginals[column]
    }

    pub fn normaliser(&self) -> Normaliser {
        match self.is_cut() {
            true => self.tabulated.get_or_init(|| self.tabulate()).normaliser,
            false => Normaliser::default(),
        }
    }

    fn tabulate(&self) -> Tabulated {
        let exact = |column: usize| {
            let factor = self.factor_of(column);
            factor.scalar(column - factor.columns.start).filter(|_| !self.is_cut())
        };
        let exact: Vec<_> = (0..self.width()).map(exact).collect();
        let wanted = if exact.iter().all(Option::is_some) {
            0
        } else {
            MARGINAL_DRAWS.min(MARGINAL_VALUES / self.width())
        };
        let (mut rng, mut draws, mut tried) = (Seed::new(0).rng(), Matrix::with_width(self.width()), 0);
        while draws.height() < wanted && tried < MOST_TRIES {
            match self.draw_freely(&mut rng) {
                Ok(Draw { theta, .. }) if self.meets_constraints(&theta) => draws.push(&theta),
                _ => {}
            }
            tried += 1;
        }
        let marginal = |(column, exact): (usize, Option<_>)| {
            exact.map_or_else(|| Marginal::drawn(&draws.column(column)), Marginal::Exact)
        };
        Tabulated {
            marginals: exact.into_iter().enumerate().map(marginal).collect(),
            normaliser: Normaliser::of_counts(draws.height(), tried),
        }
    }

    pub fn standardiser(&self, conditions: &[Domain]) -> Standardiser {
        let coding = |column: usize| {
            let factor = self.factor_of(column);
            match self.varied.get(&column) {
                Some(Spacing::Linear) => Coding::Plain,
                Some(Spacing::Logarithmic) => Coding::Logarithm,
                None if self.is_population[column] => Coding::After(0),
                None => Coding::of_factor(factor, column - factor.columns.start),
            }
        };
        Standardiser::new(
            (0..self.width()).map(coding).chain(conditions.iter().map(Coding::of_domain)).collect(),
        )
    }
}

/// For each column, whether it is free and its factor is read by one with another `per`, or by one that is so read.
fn population(factors: &[Factor]) -> Vec<bool> {
    let mut is_population = vec![false; factors.last().map_or(0, |factor| factor.columns.end)];
    for child in factors.iter().rev() {
        let is_read = |parent: &&Factor| child.parents.iter().any(|column| parent.columns.contains(column));
        for parent in factors.iter().filter(is_read).filter(|parent| parent.dimension() > 0) {
            if parent.per != child.per || is_population[child.columns.start] {
                is_population[parent.columns.clone()].fill(true);
            }
        }
    }
    is_population
}
