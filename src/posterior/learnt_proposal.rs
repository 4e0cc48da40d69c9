//! A flow q(θ | x) that proposes for any single trial. It is trained on draws of the learnt likelihood, so it costs no
//! simulation, and importance weights correct whatever it gets wrong.

use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;

use crate::base::error::Result;
use crate::base::event::Stop;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats::{self, Interval};
use crate::base::seed::{Rng, Seed};
use crate::likelihood::nn::ensemble::Effort;
use crate::likelihood::{GivenFlow, Likelihood, ProposalFlow, sizes};
use crate::posterior::sampler::{self, Proposal, Proposed};
use crate::problem::{Joint, Observation, Problem};

/// Fewer rows would not repay the training.
const FEWEST_ROWS: usize = 5;
const PAIRS: usize = 40_000;
/// Pairs that one member generates together.
const PART: usize = 1000;
/// With each multiple of this many rows the training is as long again, up to three times.
const ROWS_FOR_A_LENGTH: f64 = 300.0;

pub struct LearntProposal {
    /// The flow of the unconstrained θ.
    flow: ProposalFlow,
    features: TrialFeatures,
    /// The 5% to 95% quantiles of each feature.
    bands: Vec<stats::Band>,
    /// What each feature spanned in training.
    ranges: Vec<Interval>,
}

/// What it reads of a trial.
struct TrialFeatures {
    /// The columns of x that it reads as they are.
    columns: Vec<usize>,
    /// Each replicate's columns, if x has replicates. Their order tells nothing, and a small network cannot find that out.
    replicates: Vec<Vec<usize>>,
}

impl TrialFeatures {
    fn of(&self, x: &[f64], conditions: &[f64]) -> Vec<f64> {
        let mut features: Vec<f64> = self.columns.iter().map(|column| x[*column]).collect();
        let mut earlier: Vec<Vec<f64>> = Vec::new();
        for place in 0..self.replicates.first().map_or(0, Vec::len) {
            let values: Vec<f64> = self.replicates.iter().map(|columns| x[columns[place]]).collect();
            let ((low, high), scores) = (stats::range(&values), stats::standardised(&values));
            features.extend([stats::mean(&values), stats::sd(&values).max(1e-100).ln(), low, high]);
            let correlation = |other: &Vec<f64>| stats::dot(other, &scores) / (values.len() - 1) as f64;
            features.extend(earlier.iter().map(|other| (0.9999 * correlation(other)).atanh()));
            earlier.push(scores);
        }
        features.extend(conditions);
        features
    }
}

/// Linear over the usual values, and logarithmic beyond.
fn in_units(features: &[f64], bands: &[stats::Band]) -> Vec<f64> {
    let one = |(value, [low, _, median, _, high]): (&f64, &stats::Band)| {
        ((value - median) / if high > low { high - low } else { 1.0 }).asinh()
    };
    features.iter().zip(bands).map(one).collect()
}

impl LearntProposal {
    /// For each of the trials in `rows` by itself. `None` if it would not pay, or the problem is of another kind.
    pub fn fit(
        problem: &Problem,
        likelihood: &dyn Likelihood,
        rows: &Observation,
        seed: Seed,
        stop: &Stop,
        progress: &(dyn Fn(usize, usize) + Sync),
    ) -> Result<Option<Self>> {
        let (prior, layout, replicates) =
            (&problem.prior, likelihood.layout(), likelihood.replicates().to_vec());
        let columns = if replicates.is_empty() { layout.modelled_columns().collect() } else { Vec::new() };
        let (features, count) = (TrialFeatures { columns, replicates }, rows.trials.height());
        if count < FEWEST_ROWS
            || !layout.summaries.is_empty()
            || Joint::new(problem, rows).is_hierarchy()
            || sampler::has_many_dimensions(prior.dimension())
        {
            return Ok(None);
        }
        let width = features.of(rows.trials.row(0), &rows.conditions[0]).len();
        if !(1..=sizes::MANY).contains(&width) {
            return Ok(None);
        }
        progress(0, prior.dimension());
        let members = likelihood.members();
        let generated = |part: usize| -> Result<Vec<Pair>> {
            stop.check()?;
            let member = members.get(part % members.len().max(1)).map_or(likelihood, |member| &**member);
            generate(problem, member, rows, &features, &mut seed.child("pairs", part).rng())
        };
        let parts: Vec<Vec<Pair>> =
            (0..PAIRS / PART).into_par_iter().map(generated).collect::<Result<_>>()?;
        let pairs: Vec<&Pair> = parts
            .iter()
            .flatten()
            .filter(|pair| pair.features.iter().all(|value| value.is_finite()))
            .collect();
        let band = |feature: usize| stats::band(pairs.iter().map(|pair| pair.features[feature]));
        let Some(bands) = (0..width).map(band).collect::<Option<Vec<_>>>() else { return Ok(None) };
        let range = |feature: usize| {
            Interval::spanning(&Vec::from_iter(pairs.iter().map(|pair| pair.features[feature])))
        };
        let ranges = (0..width).map(range).collect();
        let context = Matrix::from_rows(width, pairs.iter().map(|pair| in_units(&pair.features, &bands)));
        let points = Matrix::from_rows(prior.dimension(), pairs.iter().map(|pair| &pair.point));
        let effort = Effort::new(2, (count as f64 / ROWS_FOR_A_LENGTH).clamp(1.0, 3.0));
        let flow = ProposalFlow::fit(context, points, effort, seed, stop, progress)?;
        Ok(flow.map(|flow| Self { flow, features, bands, ranges }))
    }

    /// `None` for a trial that lacks a value, or is unlike all that it was trained on. Weights cannot show a mode that
    /// is never proposed.
    pub fn given(&self, trial: &Observation) -> Option<impl Proposal> {
        let features = self.features.of(trial.trials.row(0), &trial.conditions[0]);
        let is_known = features.iter().zip(&self.ranges).all(|(value, range)| range.contains(*value));
        is_known.then(|| self.flow.given(&in_units(&features, &self.bands)))
    }
}

impl Proposal for GivenFlow<'_> {
    fn draw(&self, count: usize, rng: &mut Rng) -> Proposed {
        let mut points = Matrix::filled(count, self.width(), 0.0);
        Proposed { log_densities: self.draw_into(&mut points, rng), points }
    }

    fn log_densities(&self, points: &Matrix) -> Vec<f64> {
        self.log_densities_at(points)
    }
}

/// A point from the prior, and the features of a trial there.
struct Pair {
    point: Vec<f64>,
    features: Vec<f64>,
}

fn generate(
    problem: &Problem,
    likelihood: &dyn Likelihood,
    rows: &Observation,
    features: &TrialFeatures,
    rng: &mut Rng,
) -> Result<Vec<Pair>> {
    let (prior, columns) = (&problem.prior, Vec::from_iter(likelihood.layout().modelled_columns()));
    let points: Vec<Vec<f64>> = (0..PART).map(|_| prior.draw_unconstrained(rng)).collect();
    let with_conditions = |point: &Vec<f64>| {
        [&prior.constrain(point)[..], &rows.conditions[rng.random_range(0..rows.trials.height())][..]]
            .concat()
    };
    let inputs = Matrix::from_rows(problem.inputs().len(), points.iter().map(with_conditions));
    let z = Matrix::from_values(
        columns.len(),
        rng.sample_iter(StandardNormal).take(PART * columns.len()).collect(),
    );
    let (modelled, mut x) = (likelihood.inverse(&inputs, &z)?, vec![f64::NAN; rows.trials.width()]);
    let pair = |(row, point): (usize, Vec<f64>)| {
        columns.iter().zip(modelled.row(row)).for_each(|(column, value)| x[*column] = *value);
        Pair { point, features: features.of(&x, &inputs.row(row)[prior.width()..]) }
    };
    Ok(points.into_iter().enumerate().map(pair).collect())
}
