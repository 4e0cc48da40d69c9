//! Trials of which some are uniform over the observed range, as in Ratcliff and Tuerlinckx (2002).

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use crate::base::math::gradients::{Evaluations, relative_step};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::likelihood::{BoundLikelihood, Likelihood, ModelledValue};
use crate::problem::{OutlierLaw, Outliers, Trial};

/// The terms that are worked out at once, which bounds their memory.
const MOST_TERMS: usize = 1 << 19;
/// θ are taken in multiples of this, which the kernels fill.
const BLOCK: usize = 64;

/// For each column, the log density of a real value and the log chance of a discrete one.
pub struct UniformLaw(BTreeMap<usize, [f64; 2]>);

/// The values that the likelihood models of a trial. A censored one has a chance, and no density.
fn modelled(likelihood: &dyn Likelihood, trial: &Trial) -> Vec<ModelledValue> {
    let Some(marginal) = likelihood.marginal(trial.x) else { return Vec::new() };
    let values = marginal.modelled(trial.x).into_iter().filter(|one| !one.value.is_nan());
    let is_limit = |value: f64| trial.censored.iter().any(|censored| censored.limit == value);
    values.map(|one| ModelledValue { is_discrete: one.is_discrete || is_limit(one.value), ..one }).collect()
}

impl UniformLaw {
    pub fn of(likelihood: &dyn Likelihood, trials: &[Trial]) -> Self {
        let mut columns = BTreeMap::<usize, Vec<ModelledValue>>::new();
        for value in trials.iter().flat_map(|trial| modelled(likelihood, trial)) {
            columns.entry(value.column).or_default().push(value);
        }
        let logs = |values: Vec<ModelledValue>| {
            let (discrete, real): (Vec<&ModelledValue>, Vec<_>) =
                values.iter().partition(|one| one.is_discrete);
            let width = |values: &[&ModelledValue]| {
                stats::Interval::spanning(&values.iter().map(|one| one.value).collect::<Vec<_>>()).width()
            };
            // An emulator's discrete values are counts, and any other form's are labels unless they have a step.
            let step = values[0].step.or(likelihood.emulation().map(|_| 1.0)).filter(|_| real.is_empty());
            let levels = match step {
                Some(step) => width(&discrete) / step + 1.0,
                None => BTreeSet::from_iter(discrete.iter().map(|one| one.value.to_bits())).len() as f64,
            };
            let log_level = -(levels + f64::from(!real.is_empty())).ln();
            // Equal values have no range to be uniform over, so their own size stands in.
            let range = [width(&real), values[0].value.abs(), 1.0].into_iter().find(|range| *range > 0.0);
            [log_level - range.unwrap_or(1.0).ln(), log_level]
        };
        Self(columns.into_iter().map(|(column, values)| (column, logs(values))).collect())
    }

    fn log_density(&self, likelihood: &dyn Likelihood, trial: &Trial) -> f64 {
        let term = |one: ModelledValue| Some(self.0.get(&one.column)?[usize::from(one.is_discrete)]);
        modelled(likelihood, trial).into_iter().filter_map(term).sum()
    }
}

pub struct TrialMixture<'a> {
    outliers: &'a Outliers,
    likelihood: &'a dyn Likelihood,
    trials: Vec<Trial<'a>>,
    /// The log density of each under the uniform law.
    broad: Vec<f64>,
    together: Box<dyn BoundLikelihood + 'a>,
    /// Each trial by itself, for a form that cannot tell their terms apart.
    apart: OnceLock<Vec<Box<dyn BoundLikelihood + 'a>>>,
}

impl<'a> TrialMixture<'a> {
    pub fn new(
        outliers: &'a Outliers,
        likelihood: &'a dyn Likelihood,
        together: Box<dyn BoundLikelihood + 'a>,
        trials: &[Trial<'a>],
        uniform: &UniformLaw,
    ) -> Self {
        let broad = trials.iter().map(|trial| uniform.log_density(likelihood, trial)).collect();
        Self { outliers, likelihood, trials: trials.to_vec(), broad, together, apart: OnceLock::new() }
    }

    fn apart(&self) -> &[Box<dyn BoundLikelihood + 'a>] {
        let bind = |trial: &Trial<'a>| self.likelihood.bind(&[Trial { count: 1.0, ..*trial }]);
        self.apart.get_or_init(|| self.trials.iter().filter_map(bind).collect())
    }

    /// Replicates are bound as trials of their own, so their terms are not those of these.
    fn together(&self) -> Option<&dyn BoundLikelihood> {
        self.likelihood.replicates().is_empty().then_some(&*self.together)
    }

    /// Visits some rows of θ at a time, with their terms: a row for each trial, and a column for each θ.
    fn in_blocks(&self, thetas: &Matrix, mut visit: impl FnMut(&Matrix, &Matrix)) {
        let rows = (MOST_TERMS / self.trials.len().max(1) / BLOCK).max(1) * BLOCK;
        for first in (0..thetas.height()).step_by(rows) {
            let some = thetas.select(first..thetas.height().min(first + rows));
            let apart =
                || Matrix::from_rows(some.height(), self.apart().iter().map(|one| one.log_likelihood(&some)));
            visit(&some, &self.together().and_then(|together| together.terms(&some)).unwrap_or_else(apart));
        }
    }

    fn laws(&self, thetas: &Matrix) -> Vec<Option<OutlierLaw>> {
        thetas.rows().map(|theta| self.outliers.at(theta)).collect()
    }

    fn totals(&self, thetas: &Matrix, terms: &Matrix) -> Vec<f64> {
        let (laws, mut totals) = (self.laws(thetas), vec![0.0; thetas.height()]);
        for ((trial, broad), terms) in self.trials.iter().zip(&self.broad).zip(terms.rows()) {
            for ((total, law), term) in totals.iter_mut().zip(&laws).zip(terms) {
                *total +=
                    law.map_or(f64::NEG_INFINITY, |law| trial.count * law.mix(*term, *broad).log_density);
            }
        }
        totals
    }

    /// In the shape of `terms`.
    fn chances_of(&self, thetas: &Matrix, terms: &Matrix) -> Matrix {
        let laws = self.laws(thetas);
        let chance = |trial: usize, row: usize| {
            laws[row].map_or(1.0, |law| law.mix(terms.row(trial)[row], self.broad[trial]).chance)
        };
        Matrix::from_fn(terms.height(), terms.width(), chance)
    }

    /// A row for each θ, with the chance that each trial is an outlier.
    pub fn chances(&self, thetas: &Matrix) -> Matrix {
        let mut all = Matrix::with_width(self.trials.len());
        self.in_blocks(thetas, |some, terms| {
            let chances = self.chances_of(some, terms);
            (0..some.height()).for_each(|row| all.push(&chances.column(row)));
        });
        all
    }

    fn gradients_apart(&self, thetas: &Matrix, weights: &Matrix) -> Matrix {
        let mut total = Matrix::filled(thetas.height(), thetas.width(), 0.0);
        for (one, weights) in self.apart().iter().zip(weights.rows()) {
            let own = one.gradients(thetas).gradients;
            for ((total, own), weight) in
                total.rows_mut().zip(own.rows()).zip(weights).filter(|(_, weight)| **weight > 0.0)
            {
                stats::add_scaled(total, *weight, own);
            }
        }
        total
    }
}

impl BoundLikelihood for TrialMixture<'_> {
    fn log_likelihood(&self, thetas: &Matrix) -> Vec<f64> {
        let mut totals = Vec::new();
        self.in_blocks(thetas, |some, terms| totals.extend(self.totals(some, terms)));
        totals
    }

    /// Each trial pulls by its chance of being no outlier.
    fn gradients(&self, thetas: &Matrix) -> Evaluations {
        let mut all = Evaluations::zeros(0, thetas.width());
        self.in_blocks(thetas, |some, terms| {
            let mut weights = self.chances_of(some, terms);
            for (row, trial) in weights.rows_mut().zip(&self.trials) {
                row.iter_mut().for_each(|chance| *chance = trial.count * (1.0 - *chance));
            }
            let step = |column, value| f64::from(self.outliers.uses_parameter(column)) * relative_step(value);
            let mut own = Evaluations::by_differences(some, step, |moved| self.totals(moved, terms));
            let pulls = self.together().and_then(|together| together.weighted_gradients(some, &weights));
            let pulls = pulls.unwrap_or_else(|| self.gradients_apart(some, &weights));
            stats::add_scaled(own.gradients.values_mut(), 1.0, pulls.values());
            all.values.extend(own.values);
            own.gradients.rows().for_each(|row| all.gradients.push(row));
        });
        all
    }

    fn cost(&self) -> usize {
        self.together.cost()
    }
}
