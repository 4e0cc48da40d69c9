//! Draws the values that θ does not fix, given the data: the future of a series and the gaps of a map by a
//! sequence, and any other by a flow.

use super::conditional::{self, PredictiveFlows};
use super::continuation::{Continuation, Continued};
use super::draws::{FEWEST_RUNS, Method, PredictandDraws};
use super::features::Features;
use super::forecaster::Teaching;
use super::nearby::NearbyRuns;
use crate::base::error::Result;
use crate::base::event::{Event, Stop};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::Seed;
use crate::likelihood::Dataset;
use crate::problem::Joint;

/// The series whose last value every flow is given.
const MOST_ENDS: usize = 3;

/// The positions of a predictand that are to be drawn.
pub struct Random {
    pub predictand: usize,
    pub positions: Vec<usize>,
}

pub struct RandomDraws<'a> {
    pub joint: &'a Joint<'a>,
    pub data: &'a Dataset<'a>,
    pub nearby: &'a NearbyRuns<'a>,
    /// Inputs from the posterior.
    pub queries: &'a Matrix,
    /// The standardised features that bear on the values, or on what the data say of them.
    pub inputs: Vec<usize>,
    pub seed: Seed,
    pub stop: &'a Stop,
    pub notify: &'a (dyn Fn(Event) + Sync),
}

impl RandomDraws<'_> {
    /// Fills those positions of the `parts`.
    pub fn draw(&self, mut random: Vec<Random>, parts: &mut [PredictandDraws]) -> Result<()> {
        let Self { joint, nearby, seed, stop, .. } = *self;
        let has_all = |run: &usize| {
            random.iter().all(|one| nearby.has(*run, one.predictand, parts[one.predictand].values.width()))
        };
        // The furthest runs are the prior's, which may be wild.
        let runs: Vec<usize> = (0..nearby.within.max(nearby.runs.len() * 4 / 5)).filter(has_all).collect();
        if random.is_empty() || runs.len() < FEWEST_RUNS {
            for one in &random {
                parts[one.predictand] = PredictandDraws { lacking: 1.0, ..PredictandDraws::default() };
            }
            return Ok(());
        }
        let predictands = random.iter().map(|one| one.predictand).collect();
        let teaching = Teaching { joint, nearby, runs: &runs, seed: seed.child("continued", 0), stop };
        let continuation = Continuation { teaching, random: predictands };
        for Continued { predictand, positions, values, error, coverage } in continuation.draw(self.queries)? {
            let part = &mut parts[predictand];
            for (row, own) in part.values.rows_mut().zip(values.rows()) {
                positions.iter().zip(own).for_each(|(at, value)| row[*at] = *value);
            }
            (part.method, part.error, part.coverage) = (Method::Sequence, Some(error), Some(coverage));
            let own = random.iter_mut().filter(|one| one.predictand == predictand);
            own.for_each(|one| one.positions.retain(|at| positions.binary_search(at).is_err()));
        }
        random.retain(|one| !one.positions.is_empty());
        if !random.is_empty() {
            self.by_flows(&runs, &random, parts)?;
        }
        random.iter().for_each(|one| self.keep_order(&runs, one, &mut parts[one.predictand].values));
        Ok(())
    }

    fn by_flows(&self, runs: &[usize], random: &[Random], parts: &mut [PredictandDraws]) -> Result<()> {
        let (nearby, observation) = (self.nearby, self.joint.observation);
        let target = |predictand: usize, at: usize| {
            runs.iter().map(|run| nearby.values[*run][predictand][at]).collect::<Vec<_>>()
        };
        let targets =
            random.iter().flat_map(|one| one.positions.iter().map(|at| target(one.predictand, *at)));
        let (targets, rows) =
            (Matrix::from_rows(runs.len(), targets), runs.iter().map(|run| nearby.rows[*run]));
        let thetas = self.data.successes.context.select(rows.clone()).select_columns(&self.inputs);

        // Given θ, a further trial owes nothing to those that were observed.
        let x =
            Some(observation.trials.row(0)).filter(|_| observation.trials.height() == 1).unwrap_or_default();
        let present: Vec<usize> = (0..x.len()).filter(|column| !x[*column].is_nan()).collect();
        let features = (!present.is_empty()).then(|| {
            let end =
                |columns: std::ops::Range<usize>| present.iter().rposition(|column| columns.contains(column));
            let ends: Vec<usize> = observation
                .columns()
                .filter(|columns| columns.len() > 1)
                .filter_map(end)
                .take(MOST_ENDS)
                .collect();
            let all = Matrix::from_rows(x.len(), rows.map(|row| self.data.successes.x.row(row)).chain([x]));
            Features::new(&thetas, &all.select_columns(&present), &ends, &targets)
        });
        let conditional = PredictiveFlows {
            thetas: &thetas,
            features: features.as_ref(),
            queries: &self.data.standardiser.rows(self.queries).select_columns(&self.inputs),
            effort: conditional::effort_for(targets.height()),
            seed: self.seed,
            stop: self.stop,
            notify: self.notify,
        };
        let drawn = conditional.draw(&targets)?;
        let mut rest = &drawn[..];
        for Random { predictand, positions } in random {
            let (own, part) =
                (rest.split_off(..positions.len()).unwrap_or_default(), &mut parts[*predictand]);
            for (at, drawn) in positions.iter().zip(own) {
                part.values.rows_mut().zip(&drawn.values).for_each(|(row, value)| row[*at] = *value);
            }
            part.method = Method::Flow;
            let error = stats::mean(&own.iter().map(|drawn| drawn.error).collect::<Vec<_>>());
            part.error = Some(error.max(part.error.unwrap_or(0.0)));
            part.coverage = Some(stats::mean(&own.iter().map(|drawn| drawn.coverage).collect::<Vec<_>>()));
        }
        Ok(())
    }

    /// A list that never fell in any run, or never rose, is sorted in each draw. Values that were not drawn stay in place.
    fn keep_order(&self, runs: &[usize], Random { predictand, positions }: &Random, draws: &mut Matrix) {
        let lists = || runs.iter().map(|run| &self.nearby.values[*run][*predictand]);
        let never_falls = |sign: &f64| lists().all(|list| list.is_sorted_by_key(|value| sign * value));
        let Some(sign) = [1.0, -1.0].into_iter().find(never_falls) else { return };
        for (row, stretch) in (0..draws.height())
            .flat_map(|row| positions.chunk_by(|a, b| a + 1 == *b).map(move |one| (row, one)))
        {
            let (row, first, end) = (draws.row_mut(row), stretch[0], stretch[0] + stretch.len());
            let low = first.checked_sub(1).map_or(f64::NEG_INFINITY, |before| sign * row[before]);
            let high = row.get(end).map_or(f64::INFINITY, |after| sign * after);
            row[first..end].iter_mut().for_each(|value| *value = sign * (sign * *value).max(low).min(high));
            row[first..end].sort_by(|a, b| (sign * a).total_cmp(&(sign * b)));
        }
    }
}
