//! From a table of (context, x) to a trained flow: kinds, then the affine part, then the networks.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::density::LastPass;
use super::dependence::{self, Dependence, MOST_PARENTS};
use super::edge::{Edge, Edged};
use super::linear::{self, LinearFit, LinearVariable, Response, VariableSource, Whitened};
use super::members::teaches_summaries;
use super::options::{FlowOptions, Parents};
use super::outline::Outline;
use super::summariser::Summariser;
use super::{Flow, OutputNetworks};
use crate::base::error::Result;
use crate::base::math::regression::LeastSquares;
use crate::base::math::stats;
use crate::base::seed::stratified;
use crate::likelihood::Omitted;
use crate::likelihood::encoding::EncodedValue;
use crate::likelihood::nn::ensemble::{self, Effort, Examples};
use crate::likelihood::nn::kernel::mixture::TARGET;
use crate::likelihood::nn::{Losses, Network, Regressors};
use crate::likelihood::training_set::TrainingSet;
use crate::likelihood::{kind, sizes};
use crate::problem::Kind;

/// The flow that tests for dependence has a brief training, and is tried on at most this many rows.
const PROBE: Effort = Effort::brief(0.5);
const MOST_PROBED: usize = 8192;
/// With this many simulations, or many outputs, one for which the probe adds nothing to the regression is left at that.
const FEWEST_FOR_LINEAR: usize = 4000;
/// Among many outputs, networks are tried on so many, and on the rest only if they gain this many nats each.
const TRIED_OUTPUTS: usize = 32;
const WORTHWHILE_GAIN: f64 = 0.01;

impl Flow {
    pub fn fit(data: &TrainingSet, outline: &Outline, options: FlowOptions) -> Result<Self> {
        Self::fit_with_partial(data, &TrainingSet::default(), outline, options)
    }

    /// Each `partial` row also teaches the networks of the outputs that it has, with all that those read. A stack and learnt
    /// summaries take their values together, and so pass over such rows.
    pub fn fit_with_partial(
        data: &TrainingSet,
        partial: &TrainingSet,
        outline: &Outline,
        options: FlowOptions,
    ) -> Result<Self> {
        if options.architecture.is_some() && outline.edges.is_some() {
            // A stack takes every value's cell as fixed.
            return Self::fit(data, &Outline { edges: None, ..outline.clone() }, options);
        } else if outline.series.is_empty() {
            return Self::fit_outputs(data, partial, outline, options);
        }
        let (first, second): (Vec<usize>, Vec<usize>) =
            (0..data.origins.len()).partition(|row| teaches_summaries(data.origins[*row]));
        let [for_summaries, for_flow] = if first.is_empty() || second.len() < 10 {
            [data.clone(), data.clone()]
        } else {
            [data.select(&first), data.select(&second)]
        };
        (options.progress)(0, 1);
        let summarisers =
            outline.series.par_iter().map(|output| Summariser::fit(&for_summaries, output, options));
        let summarising = Self { summarisers: summarisers.collect::<Result<_>>()?, ..Self::default() };

        let extended = TrainingSet { x: summarising.extended(&for_flow.x).into_owned(), ..for_flow };
        let mut outline =
            Outline { expected: summarising.extended(&outline.expected).into_owned(), ..outline.clone() };
        outline.kinds.resize(extended.x.width(), Some(Kind::Real));
        outline.omissions.resize(extended.x.width(), None);
        let flow = Self::fit_outputs(&extended, &TrainingSet::default(), &outline, options)?;
        Ok(Self { summarisers: summarising.summarisers, ..flow })
    }

    fn fit_outputs(
        data: &TrainingSet,
        partial: &TrainingSet,
        outline: &Outline,
        options: FlowOptions,
    ) -> Result<Self> {
        let untrained = Self::with_encodings(data, outline);
        let outputs = untrained.conditionals.len();
        if options.parents == Parents::Neighbours || outputs <= 1 || options.architecture.is_some() {
            let neighbours = if outputs > MOST_PARENTS + 1 { 2 } else { MOST_PARENTS };
            let dependences =
                Vec::from_iter((0..outputs).map(|output| Dependence::on_neighbours(output, neighbours)));
            return untrained.train(data, partial, &dependences, options);
        }
        (options.progress)(0, outputs);
        let is_brief = options.effort.length <= PROBE.length;
        let probing = FlowOptions {
            effort: if is_brief { options.effort } else { PROBE },
            seed: options.seed.child("probe", 0),
            progress: &|_, _| {},
            ..options
        };
        let probe = untrained.clone().train(data, partial, &vec![Dependence::default(); outputs], probing)?;
        let dependences = probe.test_dependence(data, options.effort);
        if is_brief && dependences.iter().all(|dependence| dependence.parents.is_empty()) {
            return Ok(probe);
        }
        untrained.train(data, partial, &dependences, options)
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
            let (values, imposed) = (data.x.column(output), outline.kinds[output]);
            let plain = kind::detect(&values, &data.origins, &expected, imposed, &data.context, &design)?;
            let rates = outline.edges.as_ref().filter(|_| imposed.is_none());
            let (edge, encoding) =
                match rates.and_then(|rates| Edge::find(&values, &data.context, &plain, rates)) {
                    Some(Edged { edge, encoding }) => (Some(edge), encoding),
                    None => (None, plain),
                };
            Ok(OutputNetworks { output, encoding, edge, members: Vec::new(), diverged: 0, scored: false })
        };
        let detected: Vec<_> = (0..data.x.width()).into_par_iter().map(detect).collect();
        let mut flow = Self::default();
        for (output, found) in detected.into_iter().enumerate() {
            match found {
                Ok(conditional) => flow.conditionals.push(conditional),
                Err(reason) => flow.omitted.push(Omitted { column: output, reason }),
            }
        }
        flow
    }

    /// What this flow, whose outputs read θ alone, shows of one that is to be trained with that effort.
    fn test_dependence(&self, data: &TrainingSet, effort: Effort) -> Vec<Dependence> {
        let sample = data.sample(MOST_PROBED);
        let mut dependences = dependence::find(&sample, &self.probabilities(&sample.context, &sample.x));
        // In a sum over trials, a gain that is too small for the probe still counts.
        if (data.simulations() >= FEWEST_FOR_LINEAR || dependences.len() > sizes::MANY) && effort.terms == 1 {
            for (dependence, probed) in dependences.iter_mut().zip(&self.conditionals) {
                dependence.is_linear = probed.members[0].shape.depth == 0 && dependence.parents.is_empty();
            }
        }
        dependences
    }

    fn train(
        mut self,
        data: &TrainingSet,
        partial: &TrainingSet,
        dependences: &[Dependence],
        options: FlowOptions,
    ) -> Result<Self> {
        let responses: Vec<Response> = self.conditionals.par_iter().map(|one| one.response(data)).collect();
        let independent = data.simulations();
        let LinearFit { variables, table } = linear::fit(&data.context, &responses, dependences, independent);
        drop(responses);
        self.variables = variables;

        (options.progress)(0, self.conditionals.len());
        match options.architecture {
            Some(architecture) if !self.conditionals.is_empty() => {
                self.conditionals.iter_mut().for_each(|one| one.members = vec![Network::standard_normal(1)]);
                self.train_stack(architecture, data, options)?;
            }
            None if options.effort.members == 0 => {
                let mut outputs = self
                    .variables
                    .iter()
                    .filter(|variable| matches!(variable.source, VariableSource::Output(_)));
                for (conditional, variable) in self.conditionals.iter_mut().zip(&mut outputs) {
                    conditional.members = vec![Network::standard_normal(variable.inputs.len())];
                }
            }
            _ if partial.origins.is_empty() => self.train_networks(table, data, dependences, options)?,
            _ => {
                let mut all = data.clone();
                all.extend(partial);
                let table = self.walk(&all.context, 0..all.origins.len(), |step| {
                    step.centres
                        .iter_mut()
                        .zip(step.conditional.cells(&all))
                        .for_each(|(centre, cell)| *centre = cell.centre);
                });
                self.train_networks(table, &all, dependences, options)?;
            }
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
        let teaching: Vec<Option<Vec<bool>>> =
            data.x.rows().map(|x| x.iter().any(|value| value.is_nan()).then(|| self.unknown_in(x))).collect();
        let Self { variables, conditionals, .. } = self;
        let rows_for = |variable: &LinearVariable| -> Vec<usize> {
            (0..teaching.len())
                .filter(|row| teaching[*row].as_ref().is_none_or(|unknown| !unknown[variable.index]))
                .collect()
        };
        let (done, total) = (AtomicUsize::new(0), conditionals.len());
        let outputs: Vec<_> = variables
            .iter()
            .filter(|variable| matches!(variable.source, VariableSource::Output(_)))
            .collect();
        let mut needs_networks = true;
        if total > sizes::MANY {
            let gain = |output: usize| {
                Ok(conditionals[output]
                    .clone()
                    .learn(outputs[output], &table, data, &rows_for(outputs[output]), options)?
                    .gain)
            };
            let tried = Vec::from_iter(stratified(total, TRIED_OUTPUTS));
            let gains: Vec<f64> = tried.into_par_iter().map(gain).collect::<Result<_>>()?;
            needs_networks = stats::mean(&gains) > WORTHWHILE_GAIN;
        }
        let learn = |conditional: &mut OutputNetworks,
                     variable: &LinearVariable,
                     table: &Whitened|
         -> Result<OutputTraining> {
            let is_linear =
                matches!(variable.source, VariableSource::Output(output) if dependences[output].is_linear);
            let learnt = if is_linear || !needs_networks {
                conditional.members = vec![Network::standard_normal(variable.inputs.len())];
                OutputTraining { gain: 0.0, losses: Losses::default() }
            } else {
                conditional.learn(variable, table, data, &rows_for(variable), options)?
            };
            (options.progress)(done.fetch_add(1, Ordering::Relaxed) + 1, total);
            Ok(learnt)
        };
        let mut losses = Vec::new();
        // In turn, each can read the scores of those before it. Side by side, they keep many cores busy.
        if total > sizes::FEW || dependences.iter().all(|dependence| dependence.parents.is_empty()) {
            let pairs = conditionals.par_iter_mut().zip(outputs).with_max_len(1);
            losses = pairs
                .map(|(conditional, variable)| Ok(learn(conditional, variable, &table)?.losses))
                .collect::<Result<_>>()?;
        } else {
            for (conditional, variable) in conditionals.iter_mut().zip(outputs) {
                let learnt = learn(conditional, variable, &table)?;
                losses.push(learnt.losses);
                let is_read = variables.iter().any(|later| later.inputs.contains(&variable.index));
                if is_read && learnt.gain > 0.0 {
                    conditional.add_scores(variable, &mut table, data);
                }
            }
        }
        self.losses = Losses::total(&losses);
        Ok(())
    }
}

/// How one output's training went.
struct OutputTraining {
    /// What the networks gain on the linear fit, in nats.
    gain: f64,
    losses: Losses,
}

impl OutputNetworks {
    fn cells(&self, data: &TrainingSet) -> impl Iterator<Item = EncodedValue> {
        data.context.rows().zip(data.x.rows()).map(|(context, x)| self.cell(context, x[self.output]))
    }

    fn response(&self, data: &TrainingSet) -> Response {
        let centres: Vec<f64> = self.cells(data).map(|cell| cell.centre).collect();
        Response { floor: self.encoding.variance_floor(stats::mean(&centres)), centres }
    }

    fn learn(
        &mut self,
        variable: &LinearVariable,
        table: &Whitened,
        data: &TrainingSet,
        rows: &[usize],
        options: FlowOptions,
    ) -> Result<OutputTraining> {
        let lines: Vec<&[f32]> = table.lines(variable).collect();
        let inputs = Network::standard_normal(lines.len()).shape.inputs;
        let (mut values, predictions) = (vec![0.0; rows.len() * (inputs + TARGET)], table.predict(variable));
        for (example, &row) in values.chunks_exact_mut(inputs + TARGET).zip(rows) {
            example.iter_mut().zip(&lines).for_each(|(slot, line)| *slot = line[row]);
            let cell = self.cell(data.context.row(row), data.x.row(row)[self.output]);
            example[inputs..]
                .copy_from_slice(&cell.target(variable.raw(0.0, predictions[row]), variable.unit()));
        }
        let origins: Vec<usize> = rows.iter().map(|row| data.origins[*row]).collect();
        let independent = origins.chunk_by(|a, b| a == b).count();
        let examples = Examples {
            inputs,
            context: data.context.width(),
            regressors: Regressors::default(),
            values,
            origins: &origins,
            independent,
        };
        let ensemble = ensemble::train(
            &examples,
            options.effort,
            options.seed.child("output", self.output),
            options.stop,
        )?;
        self.members = ensemble.members;
        self.diverged = ensemble.diverged;
        Ok(OutputTraining { gain: ensemble.gain, losses: ensemble.losses })
    }

    /// Lets later outputs read this one in units of its learnt mean and sd.
    fn add_scores(&mut self, variable: &LinearVariable, table: &mut Whitened, data: &TrainingSet) {
        self.scored = true;
        let prediction = table.predict(variable);
        let (cells, mut totals) = (self.cells(data).collect::<Vec<_>>(), vec![0.0; prediction.len()]);
        self.add_log_density(variable, table, &prediction, &cells, &mut LastPass::default(), &mut totals);
    }
}
