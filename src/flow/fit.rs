//! From a table of (context, x) to a trained flow: kinds, then the affine part, then the networks.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::bijection::broken;
use super::dependence::{self, Dependence};
use super::encoding::Encoding;
use super::kernel::mixture::TARGET;
use super::kind::{self, Kind, Omission};
use super::losses::Losses;
use super::members::teaches_summaries;
use super::network::Network;
use super::regression::LeastSquares;
use super::series::Summariser;
use super::train::{self, Effort, Examples};
use super::whitening::{self, Column, MOST_PARENTS, Source, Whitened};
use super::{Architecture, Conditional, Flow, screen, target};
use crate::error::Result;
use crate::event::Stop;
use crate::matrix::Matrix;
use crate::seed::Seed;
use crate::stats;

/// Up to this many outputs are learnt in turn, so that each can read the scores of those before it. More are
/// learnt side by side, which keeps many cores busy.
const MOST_IN_TURN: usize = 16;
/// An output whose networks gain fewer nats than this has nearly its linear residual for a score.
const SCORED_GAIN: f64 = 0.2;

/// The flow that tests for dependence has a brief training, and is tried on at most this many rows.
const PROBE: Effort = Effort { members: 2, length: 0.5, tests_dependence: false };
const MOST_PROBED: usize = 8192;

/// Rows to learn from.
#[derive(Clone, Debug, Default)]
pub struct TrainingSet {
    pub context: Matrix,
    pub x: Matrix,
    /// Neighbouring rows with the same group are copies of one simulation.
    pub groups: Vec<usize>,
}

impl TrainingSet {
    pub fn push(&mut self, context: &[f64], x: &[f64], group: usize) {
        self.context.push(context);
        self.x.push(x);
        self.groups.push(group);
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        let (context, x) = (self.context.select(rows.iter().copied()), self.x.select(rows.iter().copied()));
        Self { context, x, groups: rows.iter().map(|row| self.groups[*row]).collect() }
    }

    /// One row from each group, for tests that need independent rows.
    fn independent(&self) -> Self {
        let first = |row: &usize| *row == 0 || self.groups[*row] != self.groups[row - 1];
        self.select(&(0..self.groups.len()).filter(first).collect::<Vec<_>>())
    }

    /// The outputs to leave out because they are ignored, copy another or tell nothing about the context.
    pub fn screen(&self, kinds: &[Option<Kind>]) -> Vec<Option<Omission>> {
        let imposed = |kind: &Option<Kind>| match kind {
            Some(Kind::Ignored) => Some(Omission::Ignored),
            Some(Kind::Series) => Some(Omission::Summarised),
            _ => None,
        };
        let mut omissions: Vec<_> = kinds.iter().map(imposed).collect();
        let independent = self.independent();
        screen::screen(&independent.context, &independent.x, &mut omissions);
        for (omission, kind) in omissions.iter_mut().zip(kinds) {
            omission.take_if(|omission| kind.is_some() && *omission == Omission::Uninformative);
        }
        omissions
    }
}

/// Everything about training apart from the rows.
#[derive(Clone, Copy)]
pub struct Training<'a> {
    pub kinds: &'a [Option<Kind>],
    /// From `TrainingSet::screen`, perhaps on more rows than are trained on.
    pub omissions: &'a [Option<Omission>],
    /// Rows of x that the flow will be asked about, so that no encoding rules them out; NaN is passed over.
    pub expected: &'a Matrix,
    /// The columns of each series that is replaced by learnt summaries.
    pub series: &'a [Vec<usize>],
    /// A stacked flow to use in place of the default.
    pub architecture: Option<Architecture>,
    pub effort: Effort,
    pub seed: Seed,
    pub stop: &'a Stop,
    /// Told how many outputs are done, and of how many.
    pub progress: &'a (dyn Fn(usize, usize) + Sync),
}

impl Flow {
    pub fn fit(data: &TrainingSet, training: Training) -> Result<Self> {
        if training.series.is_empty() {
            return Self::fit_columns(data, training);
        }

        let (first, second): (Vec<usize>, Vec<usize>) =
            (0..data.groups.len()).partition(|row| teaches_summaries(data.groups[*row]));
        let [first, second] = if first.is_empty() || second.len() < 10 {
            [data.clone(), data.clone()]
        } else {
            [data.select(&first), data.select(&second)]
        };
        (training.progress)(0, 1);
        let summarisers =
            training.series.par_iter().map(|columns| Summariser::fit(&first, columns, training));
        let summarising = Self {
            summarisers: summarisers.collect::<candle_core::Result<_>>().map_err(broken)?,
            ..Self::default()
        };
        training.stop.check()?;
        let extended = TrainingSet { x: summarising.extended(&second.x).into_owned(), ..second };
        let (mut kinds, mut omissions) = (training.kinds.to_vec(), training.omissions.to_vec());
        kinds.resize(extended.x.width(), Some(Kind::Real));
        omissions.resize(extended.x.width(), None);
        let expected = &summarising.extended(training.expected);
        let flow = Self::fit_columns(
            &extended,
            Training { kinds: &kinds, omissions: &omissions, expected, ..training },
        )?;
        Ok(Self { summarisers: summarising.summarisers, ..flow })
    }

    fn fit_columns(data: &TrainingSet, training: Training) -> Result<Self> {
        let design = LeastSquares::new(&data.context);
        let detect = |output: usize| {
            training.omissions[output].clone().map_or(Ok(()), Err)?;
            let mut expected = training.expected.column(output);
            expected.retain(|value| value.is_finite());
            kind::detect(&data.x.column(output), &expected, training.kinds[output], &design)
        };
        let (mut conditionals, mut omissions) = (Vec::new(), Vec::new());
        for (output, found) in
            (0..data.x.width()).into_par_iter().map(detect).collect::<Vec<_>>().into_iter().enumerate()
        {
            match found {
                Ok(encoding) => conditionals.push(Conditional {
                    output,
                    encoding,
                    members: Vec::new(),
                    diverged: 0,
                    scored: false,
                }),
                Err(omission) => omissions.push((output, omission)),
            }
        }
        let untrained = Self { conditionals, omissions, ..Self::default() };
        let outputs = untrained.conditionals.len();
        let dependences =
            if training.effort.tests_dependence && outputs > 1 && training.architecture.is_none() {
                let brief = Training {
                    effort: PROBE,
                    seed: training.seed.child("probe", 0),
                    progress: &|_, _| {},
                    ..training
                };
                (training.progress)(0, outputs);
                let probe = untrained.clone().train(data, &vec![Dependence::default(); outputs], brief)?;
                let rows = data.groups.len();
                let sample = data.select(&(0..rows).step_by(rows.div_ceil(MOST_PROBED)).collect::<Vec<_>>());
                dependence::find(&sample.context, &probe.probabilities(&sample.context, &sample.x)?)
            } else {
                let neighbours = if outputs > MOST_PARENTS + 1 { 2 } else { MOST_PARENTS };
                (0..outputs).map(|output| Dependence::on_neighbours(output, neighbours)).collect()
            };
        untrained.train(data, &dependences, training)
    }

    fn train(self, data: &TrainingSet, dependences: &[Dependence], training: Training) -> Result<Self> {
        let Self { mut conditionals, omissions, .. } = self;
        let (centres, floors): (Vec<Vec<f64>>, Vec<f64>) = conditionals
            .par_iter()
            .map(|conditional| centres(&conditional.encoding, data, conditional.output))
            .unzip();
        let independent = data.groups.chunk_by(|a, b| a == b).count();
        let (columns, mut table) = whitening::fit(&data.context, &centres, &floors, dependences, independent);
        drop(centres);

        let (done, total) = (AtomicUsize::new(0), conditionals.len());
        (training.progress)(0, total);
        let outputs: Vec<_> =
            columns.iter().filter(|column| matches!(column.source, Source::Output(_))).collect();
        let learn = |conditional: &mut Conditional, column: &Column, table: &Whitened| -> Result<_> {
            let learnt = conditional.learn(column, table, data, training)?;
            (training.progress)(done.fetch_add(1, Ordering::Relaxed) + 1, total);
            Ok(learnt)
        };
        let mut losses = Vec::new();
        if let Some(architecture) = training.architecture.filter(|_| total > 0) {
            conditionals
                .iter_mut()
                .for_each(|conditional| conditional.members = vec![Network::standard_normal(1)]);
            let mut flow = Self { columns, conditionals, omissions, ..Self::default() };
            flow.train_stack(architecture, data, training)?;
            return Ok(flow);
        } else if total > MOST_IN_TURN || dependences.iter().all(|dependence| dependence.parents.is_empty()) {
            let pairs = conditionals.par_iter_mut().zip(outputs).with_max_len(1);
            losses = pairs
                .map(|(conditional, column)| Ok(learn(conditional, column, &table)?.1))
                .collect::<Result<_>>()?;
        } else {
            for (conditional, column) in conditionals.iter_mut().zip(outputs) {
                let is_read = columns.iter().any(|later| later.inputs.contains(&column.index));
                let (gain, course) = learn(conditional, column, &table)?;
                losses.push(course);
                conditional.scored = gain > SCORED_GAIN && is_read;
                if conditional.scored {
                    let (encoding, prediction) = (&conditional.encoding, table.predict(column));
                    let cell = |row: usize| encoding.encode(data.x.row(row)[conditional.output]);
                    conditional.add_log_density(
                        column,
                        &mut table,
                        &prediction,
                        cell,
                        &mut vec![0.0; prediction.len()],
                    );
                }
            }
        }
        Ok(Self { columns, conditionals, omissions, losses: Losses::total(&losses), ..Self::default() })
    }
}

impl Conditional {
    /// Trains the members, and returns what they gain on the linear fit.
    fn learn(
        &mut self,
        column: &Column,
        table: &Whitened,
        data: &TrainingSet,
        training: Training,
    ) -> Result<(f64, Losses)> {
        let lines: Vec<&[f32]> = table.lines(column).collect();
        let inputs = Network::standard_normal(lines.len()).shape.inputs;
        let mut values = vec![0.0; data.groups.len() * (inputs + TARGET)];
        for (row, (example, prediction)) in
            values.chunks_exact_mut(inputs + TARGET).zip(table.predict(column)).enumerate()
        {
            example.iter_mut().zip(&lines).for_each(|(slot, line)| *slot = line[row]);
            let cell = self.encoding.encode(data.x.row(row)[self.output]);
            example[inputs..].copy_from_slice(&target(column, cell, prediction));
        }
        let (examples, seed) =
            (Examples { inputs, values, groups: &data.groups }, training.seed.child("output", self.output));
        let ensemble = train::train(&examples, training.effort, seed, training.stop)?;
        (self.members, self.diverged) = (ensemble.members, ensemble.diverged);
        Ok((ensemble.gain, ensemble.losses))
    }
}

/// The centre of each row's cell, and the variance of a uniform spread over the typical cell.
fn centres(encoding: &Encoding, data: &TrainingSet, output: usize) -> (Vec<f64>, f64) {
    let centres: Vec<f64> = data.x.rows().map(|row| encoding.encode(row[output]).centre).collect();
    let width = match encoding {
        Encoding::Continuous { .. } => 0.0,
        Encoding::Count { warp, step, .. } => step * warp.log_slope(warp.invert(stats::mean(&centres))).exp(),
        Encoding::Label { .. } => 1.0,
    };
    (centres, width * width / 12.0)
}
