//! From a table of (context, x) to a trained flow: kinds, then the affine part, then the networks.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::bijection::broken;
use super::density::target;
use super::dependence::{self, Dependence};
use super::encoding::Encoding;
use super::members::teaches_summaries;
use super::options::{FlowOptions, Parents};
use super::outline::Outline;
use super::series::Summariser;
use super::whitening::{self, Fitted, MOST_PARENTS, Response, Source, Variable, Whitened};
use super::{Conditional, Flow, kind};
use crate::error::Result;
use crate::likelihood::Omitted;
use crate::likelihood::training_set::TrainingSet;
use crate::nn::ensemble::{self, Effort, Examples};
use crate::nn::kernel::mixture::TARGET;
use crate::nn::{Losses, Network};
use crate::problem::Kind;
use crate::regression::LeastSquares;
use crate::stats;

/// Up to this many outputs are learnt in turn, so that each can read the scores of those before it. More are
/// learnt side by side, which keeps many cores busy.
const MOST_IN_TURN: usize = 16;
/// An output whose networks gain fewer nats than this has nearly its linear residual for a score.
const SCORED_GAIN: f64 = 0.2;

/// The flow that tests for dependence has a brief training, and is tried on at most this many rows.
const PROBE: Effort = Effort { members: 2, length: 0.5 };
const MOST_PROBED: usize = 8192;

impl Flow {
    pub fn fit(data: &TrainingSet, outline: &Outline, options: FlowOptions) -> Result<Self> {
        if outline.series.is_empty() {
            return Self::fit_outputs(data, outline, options);
        }
        let (first, second): (Vec<usize>, Vec<usize>) =
            (0..data.groups.len()).partition(|row| teaches_summaries(data.groups[*row]));
        let [for_summaries, for_flow] = if first.is_empty() || second.len() < 10 {
            [data.clone(), data.clone()]
        } else {
            [data.select(&first), data.select(&second)]
        };
        (options.progress)(0, 1);
        let summarisers =
            outline.series.par_iter().map(|columns| Summariser::fit(&for_summaries, columns, options));
        let summarising = Self {
            summarisers: summarisers.collect::<candle_core::Result<_>>().map_err(broken)?,
            ..Self::default()
        };
        options.stop.check()?;

        let extended = TrainingSet { x: summarising.extended(&for_flow.x).into_owned(), ..for_flow };
        let mut outline =
            Outline { expected: summarising.extended(&outline.expected).into_owned(), ..outline.clone() };
        outline.kinds.resize(extended.x.width(), Some(Kind::Real));
        outline.omissions.resize(extended.x.width(), None);
        Ok(Self { summarisers: summarising.summarisers, ..Self::fit_outputs(&extended, &outline, options)? })
    }

    fn fit_outputs(data: &TrainingSet, outline: &Outline, options: FlowOptions) -> Result<Self> {
        let untrained = Self::with_encodings(data, outline);
        let outputs = untrained.conditionals.len();
        let dependences =
            if options.parents == Parents::Tested && outputs > 1 && options.architecture.is_none() {
                untrained.test_dependence(data, options)?
            } else {
                let neighbours = if outputs > MOST_PARENTS + 1 { 2 } else { MOST_PARENTS };
                (0..outputs).map(|output| Dependence::on_neighbours(output, neighbours)).collect()
            };
        untrained.train(data, &dependences, options)
    }

    /// A flow that knows which outputs it models and as what, and nothing more.
    fn with_encodings(data: &TrainingSet, outline: &Outline) -> Self {
        let design = LeastSquares::new(&data.context);
        let detect = |output: usize| {
            if let Some(reason) = outline.omissions[output] {
                return Err(reason);
            }
            let mut expected = outline.expected.column(output);
            expected.retain(|value| value.is_finite());
            kind::detect(&data.x.column(output), &data.groups, &expected, outline.kinds[output], &design)
        };
        let detected: Vec<_> = (0..data.x.width()).into_par_iter().map(detect).collect();
        let mut flow = Self::default();
        for (output, found) in detected.into_iter().enumerate() {
            match found {
                Ok(encoding) => flow.conditionals.push(Conditional {
                    output,
                    encoding,
                    members: Vec::new(),
                    diverged: 0,
                    scored: false,
                }),
                Err(reason) => flow.omitted.push(Omitted { column: output, reason }),
            }
        }
        flow
    }

    fn test_dependence(&self, data: &TrainingSet, options: FlowOptions) -> Result<Vec<Dependence>> {
        let outputs = self.conditionals.len();
        (options.progress)(0, outputs);
        let brief = FlowOptions {
            effort: PROBE,
            seed: options.seed.child("probe", 0),
            progress: &|_, _| {},
            ..options
        };
        let probe = self.clone().train(data, &vec![Dependence::default(); outputs], brief)?;
        let sample = data.sample(MOST_PROBED);
        Ok(dependence::find(&sample, &probe.probabilities(&sample.context, &sample.x)?))
    }

    fn train(mut self, data: &TrainingSet, dependences: &[Dependence], options: FlowOptions) -> Result<Self> {
        let responses: Vec<Response> = self.conditionals.par_iter().map(|one| one.response(data)).collect();
        let independent = data.groups.chunk_by(|a, b| a == b).count();
        let Fitted { variables, table } = whitening::fit(&data.context, &responses, dependences, independent);
        drop(responses);
        self.variables = variables;

        (options.progress)(0, self.conditionals.len());
        match options.architecture {
            Some(architecture) if !self.conditionals.is_empty() => {
                self.conditionals.iter_mut().for_each(|one| one.members = vec![Network::standard_normal(1)]);
                self.train_stack(architecture, data, options)?;
            }
            _ => self.train_networks(table, data, dependences, options)?,
        }
        Ok(self)
    }

    fn train_networks(
        &mut self,
        mut table: Whitened,
        data: &TrainingSet,
        dependences: &[Dependence],
        options: FlowOptions,
    ) -> Result<()> {
        let Self { variables, conditionals, .. } = self;
        let (done, total) = (AtomicUsize::new(0), conditionals.len());
        let outputs: Vec<_> =
            variables.iter().filter(|variable| matches!(variable.source, Source::Output(_))).collect();
        let learn =
            |conditional: &mut Conditional, variable: &Variable, table: &Whitened| -> Result<Learnt> {
                let learnt = conditional.learn(variable, table, data, options)?;
                (options.progress)(done.fetch_add(1, Ordering::Relaxed) + 1, total);
                Ok(learnt)
            };
        let mut losses = Vec::new();
        if total > MOST_IN_TURN || dependences.iter().all(|dependence| dependence.parents.is_empty()) {
            let pairs = conditionals.par_iter_mut().zip(outputs).with_max_len(1);
            losses = pairs
                .map(|(conditional, variable)| Ok(learn(conditional, variable, &table)?.losses))
                .collect::<Result<_>>()?;
        } else {
            for (conditional, variable) in conditionals.iter_mut().zip(outputs) {
                let learnt = learn(conditional, variable, &table)?;
                losses.push(learnt.losses);
                let is_read = variables.iter().any(|later| later.inputs.contains(&variable.index));
                if is_read && learnt.gain > SCORED_GAIN {
                    conditional.add_scores(variable, &mut table, data);
                }
            }
        }
        self.losses = Losses::total(&losses);
        Ok(())
    }
}

/// How one output's training went.
struct Learnt {
    /// What the networks gain on the linear fit, in nats.
    gain: f64,
    losses: Losses,
}

impl Conditional {
    fn response(&self, data: &TrainingSet) -> Response {
        let centres: Vec<f64> =
            data.x.rows().map(|row| self.encoding.encode(row[self.output]).centre).collect();
        let typical_cell = match &self.encoding {
            Encoding::Continuous { .. } => 0.0,
            Encoding::Count { warp, step, .. } => {
                step * warp.log_slope(warp.invert(stats::mean(&centres))).exp()
            }
            Encoding::Label { .. } => 1.0,
        };
        // The variance of a uniform spread over that cell.
        Response { centres, floor: typical_cell * typical_cell / 12.0 }
    }

    fn learn(
        &mut self,
        variable: &Variable,
        table: &Whitened,
        data: &TrainingSet,
        options: FlowOptions,
    ) -> Result<Learnt> {
        let lines: Vec<&[f32]> = table.lines(variable).collect();
        let inputs = Network::standard_normal(lines.len()).shape.inputs;
        let mut values = vec![0.0; data.groups.len() * (inputs + TARGET)];
        let rows = values.chunks_exact_mut(inputs + TARGET).zip(table.predict(variable));
        for (row, (example, prediction)) in rows.enumerate() {
            example.iter_mut().zip(&lines).for_each(|(slot, line)| *slot = line[row]);
            let cell = self.encoding.encode(data.x.row(row)[self.output]);
            example[inputs..].copy_from_slice(&target(variable, cell, prediction));
        }
        let examples = Examples { inputs, values, groups: &data.groups };
        let ensemble = ensemble::train(
            &examples,
            options.effort,
            options.seed.child("output", self.output),
            options.stop,
        )?;
        self.members = ensemble.members;
        self.diverged = ensemble.diverged;
        Ok(Learnt { gain: ensemble.gain, losses: ensemble.losses })
    }

    /// Lets later outputs read this one in units of its learnt mean and sd.
    fn add_scores(&mut self, variable: &Variable, table: &mut Whitened, data: &TrainingSet) {
        self.scored = true;
        let prediction = table.predict(variable);
        let cell = |row: usize| self.encoding.encode(data.x.row(row)[self.output]);
        self.add_log_density(variable, table, &prediction, cell, &mut vec![0.0; prediction.len()]);
    }
}
