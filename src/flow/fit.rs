//! From a table of (context, x) to a trained flow: kinds, then the affine part, then the networks.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::encoding::Encoding;
use super::kernel::mixture::TARGET;
use super::kind::{self, Kind, Omission};
use super::network::Network;
use super::regression::LeastSquares;
use super::train::{self, Effort, Examples};
use super::whitening::{self, Source};
use super::{Conditional, Flow, screen, target};
use crate::error::Result;
use crate::event::Stop;
use crate::matrix::Matrix;
use crate::seed::Seed;
use crate::stats;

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
        let mut omissions: Vec<_> = kinds.iter().map(|kind| (*kind == Some(Kind::Ignored)).then_some(Omission::Ignored)).collect();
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
    pub effort: Effort,
    pub seed: Seed,
    pub stop: &'a Stop,
    /// Told how many outputs are done, and of how many.
    pub progress: &'a (dyn Fn(usize, usize) + Sync),
}

impl Flow {
    pub fn fit(data: &TrainingSet, training: Training) -> Result<Self> {
        let design = LeastSquares::new(&data.context);
        let detect = |output: usize| {
            training.omissions[output].clone().map_or(Ok(()), Err)?;
            let mut expected = training.expected.column(output);
            expected.retain(|value| value.is_finite());
            kind::detect(&data.x.column(output), &expected, training.kinds[output], &design)
        };
        let (mut conditionals, mut omissions) = (Vec::new(), Vec::new());
        for (output, found) in (0..data.x.width()).into_par_iter().map(detect).collect::<Vec<_>>().into_iter().enumerate() {
            match found {
                Ok(encoding) => conditionals.push(Conditional { output, encoding, members: Vec::new(), diverged: 0 }),
                Err(omission) => omissions.push((output, omission)),
            }
        }

        let (centres, floors): (Vec<Vec<f64>>, Vec<f64>) =
            conditionals.par_iter().map(|conditional| centres(&conditional.encoding, data, conditional.output)).unzip();
        let independent = data.groups.chunk_by(|a, b| a == b).count();
        let (columns, table) = whitening::fit(&data.context, &centres, &floors, independent);
        drop(centres);

        let (done, total) = (AtomicUsize::new(0), conditionals.len());
        (training.progress)(0, total);
        let outputs: Vec<_> = columns.iter().filter(|column| matches!(column.source, Source::Output(_))).collect();
        conditionals.par_iter_mut().zip(outputs).with_max_len(1).try_for_each(|(conditional, column)| {
            let inputs = Network::standard_normal(column.inputs.len()).shape.inputs;
            let mut values = vec![0.0; data.groups.len() * (inputs + TARGET)];
            let rows = values.chunks_exact_mut(inputs + TARGET).zip(table.predict(column));
            for (row, (example, prediction)) in rows.enumerate() {
                example.iter_mut().zip(&column.inputs).for_each(|(slot, input)| *slot = table.inputs(*input)[row]);
                let cell = conditional.encoding.encode(data.x.row(row)[conditional.output]);
                example[inputs..].copy_from_slice(&target(column, cell, prediction));
            }
            let examples = Examples { inputs, values, groups: &data.groups };
            let seed = training.seed.child("output", conditional.output);
            let ensemble = train::train(&examples, training.effort, seed, training.stop)?;
            (conditional.members, conditional.diverged) = (ensemble.members, ensemble.diverged);
            (training.progress)(done.fetch_add(1, Ordering::Relaxed) + 1, total);
            Ok(())
        })?;
        Ok(Self { columns, conditionals, omissions })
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
