//! From the runs to an emulator that is accurate where the data are fitted.
//!
//! Runs that fit badly can be wild, and would spoil one kernel for all. So emulators are fitted to all runs, to the better
//! half and to the best quarter. The one is kept that best predicts the best runs without having seen them, or a wider one
//! that does nearly as well.

use rayon::prelude::*;

use super::Emulator;
use super::bound::BoundEmulator;
use super::components::{Reduction, reduce};
use super::error::Unseen;
use super::hyperparameters::Bending;
use super::outputs::{EmulatedOutput, observed_counts};
use super::process::GaussianProcess;
use super::ranking::RunOrder;
use super::runs::Runs;
use super::scale::Scale;
use crate::base::error::Result;
use crate::base::event::Stop;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::stratified;
use crate::likelihood::sizes::MOST_SEARCHED;
use crate::likelihood::{BoundLikelihood, Dataset, TrainedFor};
use crate::problem::{Prior, Trial};

/// An emulator has at most this many components, and one more for each input.
const MOST_COMPONENTS: usize = 60;
/// The most runs, among the best, that judge an emulator.
const MOST_JUDGES: usize = 48;
const FEWEST_JUDGES: usize = 8;
/// How many of the judges' errors an emulator keeps.
const TYPICAL_ERRORS: usize = 12;
/// The runs that an emulator has at first. It is given more only if its errors are above `GOOD_ENOUGH` sd of the noise.
const USUAL_RUNS: usize = 300;
const GOOD_ENOUGH: f64 = 0.05;
/// With errors above this many, fewer runs and another scale are tried too.
const POOR: f64 = 1.0;

#[derive(Clone, Copy)]
pub struct EmulatorOptions<'a> {
    /// The inputs that the outputs depend on.
    pub inputs: &'a [usize],
    pub prior: &'a Prior,
    pub coverage: TrainedFor,
    /// For each simulation, a log density of where the runs are wanted. It ranks them where no one θ fits all trials.
    pub nearness: Option<&'a [f64]>,
    /// The process's cost is cubic in them.
    pub most_runs: usize,
    pub stop: &'a Stop,
}

pub struct EmulatorFit {
    pub emulator: Emulator,
    /// The positions of the runs whose region it covers.
    pub covers: Vec<usize>,
}

impl Emulator {
    pub fn fit(data: &Dataset, trials: &[Trial], options: EmulatorOptions) -> Result<EmulatorFit> {
        let runs = Runs::new(data, trials, options.inputs);
        let free: Vec<usize> = (0..options.prior.width())
            .filter(|column| !options.inputs.contains(column) && data.measurement.noise_uses(*column))
            .collect();
        let unranked = || RunOrder::new(&runs.inputs, options.prior, &free, |_, _| 0.0);
        let ranking = match trials.first() {
            _ if let Some(nearness) = options.nearness => {
                RunOrder::new(&runs.inputs, options.prior, &[], |run, _| nearness[runs.positions[run]])
            }
            None => unranked(),
            Some(trial) if trial.conditions.is_empty() => {
                let observed = runs.observe_shared();
                RunOrder::new(&runs.inputs, options.prior, &free, |run, inputs| {
                    runs.outputs.log_likelihood(inputs, runs.clean(run), &observed)
                })
            }
            // A run is one trial, so only an emulator can say how its θ fits them all.
            Some(_) => {
                let first = EmulatorTrainer::new(&runs, &unranked(), options)
                    .candidate(runs.positions.len(), USUAL_RUNS);
                let sample: Vec<Trial> = stratified(trials.len(), 32).map(|trial| trials[trial]).collect();
                let bound = BoundEmulator::new(&first.emulator, &sample);
                let theta = |inputs: &[f64]| Matrix::of_row(&inputs[..options.prior.width()]);
                RunOrder::new(&runs.inputs, options.prior, &free, |_, inputs| {
                    bound.log_likelihood(&theta(inputs))[0]
                })
            }
        };
        options.stop.check()?;
        let (count, compressed) = (ranking.order.len(), runs.compressed());
        let least_cost =
            |fits: &[SpanFit]| fits.iter().map(|fit| fit.cost(count)).fold(f64::INFINITY, f64::min);
        let mut trainer = EmulatorTrainer::new(&runs, &ranking, options);
        let mut candidates = trainer.candidates();
        let mut overall = (candidates[0].error, candidates[0].emulator.clone());
        if let Some(compressed) = compressed.as_ref().filter(|_| overall.0 > POOR) {
            let other = EmulatorTrainer::new(compressed, &ranking, options);
            let others = other.candidates();
            if others[0].error < overall.0 {
                overall = (others[0].error, others[0].emulator.clone());
            }
            if candidates.iter().all(|fit| fit.error > POOR) && least_cost(&others) < least_cost(&candidates)
            {
                (trainer, candidates) = (other, others);
            }
        }
        let mut best = candidates
            .into_iter()
            .min_by(|a, b| a.cost(count).total_cmp(&b.cost(count)))
            .expect("there is always a span");
        if best.span < count {
            // The search on all runs may have missed a kernel that serves them.
            let ranks =
                stratified(count, options.most_runs.min((2 * USUAL_RUNS).max(3 * options.inputs.len())))
                    .collect();
            let wider = trainer.extended(&best, count, ranks);
            best = if wider.cost(count) < best.cost(count) { wider } else { best };
        }
        options.stop.check()?;
        if best.error > GOOD_ENOUGH && best.span > best.ranks.len() {
            best = trainer.extended(&best, best.span, stratified(best.span, options.most_runs).collect());
        }
        if options.nearness.is_none() {
            best = trainer.guarded(best);
        }
        if best.span < count && options.inputs.len() <= MOST_SEARCHED {
            best.emulator.overall = Some(Box::new(overall.1));
        }
        Ok(EmulatorFit {
            covers: ranking.order[..best.span].iter().map(|run| runs.positions[*run]).collect(),
            emulator: best.emulator,
        })
    }
}

/// An emulator of some of the `span` best runs.
struct SpanFit {
    emulator: Emulator,
    span: usize,
    ranks: Vec<usize>,
    /// The typical length of its error at the best runs, in sd of the noise.
    error: f64,
}

impl SpanFit {
    /// Errors well within the noise do not matter, and one that has more of the `count` runs has fewer false modes.
    fn cost(&self, count: usize) -> f64 {
        (self.error + 0.15) * (count as f64 / self.span as f64).powf(0.35)
    }
}

struct EmulatorTrainer<'a> {
    runs: &'a Runs<'a>,
    ranking: &'a RunOrder,
    options: EmulatorOptions<'a>,
    /// The data as emulated values, with the best run's in their gaps.
    data: Vec<f64>,
    /// Halfway between the two. The noise there is the unit of errors.
    between: Vec<Vec<f64>>,
    counts: Vec<f64>,
    /// How many of the runs may lie within the posterior.
    near: usize,
    /// The ranks of the runs that have every value.
    whole: Vec<usize>,
}

impl<'a> EmulatorTrainer<'a> {
    fn new(runs: &'a Runs, ranking: &'a RunOrder, options: EmulatorOptions<'a>) -> Self {
        let Runs { outputs, trials, .. } = runs;
        let is_whole = |rank: &usize| runs.among_partial(ranking.order[*rank]).is_none();
        let whole: Vec<usize> = (0..ranking.order.len()).filter(is_whole).collect();
        let (best, counts) = (runs.clean(ranking.order[whole[0]]), observed_counts(trials, outputs.width()));
        let (mut data, mut between) = (best.to_vec(), best.to_vec());
        for (index, EmulatedOutput { columns, noise, .. }) in outputs.each.iter().enumerate() {
            let Some(noise) =
                outputs.each[index].noise_at(&ranking.reference, best).filter(|_| noise.is_some())
            else {
                continue;
            };
            for (position, column) in
                columns.clone().enumerate().filter(|(_, column)| !trials.is_empty() && counts[*column] > 0.0)
            {
                let total: f64 = trials
                    .iter()
                    .map(|trial| trial.count * trial.x[column])
                    .filter(|term| !term.is_nan())
                    .sum();
                let clean = noise.clean_for(position, total / counts[column]);
                if clean.is_finite()
                    && (clean > 0.0 || !matches!(outputs.each[index].scale, Scale::BoxCox { .. }))
                {
                    (data[index][position], between[index][position]) =
                        (clean, 0.5 * (clean + best[index][position]));
                }
            }
        }
        let size = options.inputs.len() as f64;
        let near = match options.coverage {
            TrainedFor::Posterior => ranking.within(0.5 * size + 3.0 * size.sqrt() + 5.0),
            TrainedFor::Prior => ranking.order.len(),
        };
        Self { runs, ranking, options, data: outputs.emulated(&data), between, counts, near, whole }
    }

    fn whiten(&self, errors: &Matrix) -> Matrix {
        self.runs.outputs.whiten(errors, &self.ranking.reference, &self.between, &self.counts)
    }

    fn inputs(&self, ranks: &[usize]) -> Matrix {
        self.runs.inputs.select(ranks.iter().map(|rank| self.ranking.order[*rank]))
    }

    fn emulated(&self, ranks: &[usize]) -> Matrix {
        let row = |rank: &usize| self.runs.emulated(self.ranking.order[*rank]);
        Matrix::from_rows(self.data.len(), ranks.iter().map(row))
    }

    /// One for each number of best runs that is worth trying, from all of them down.
    fn candidates(&self) -> Vec<SpanFit> {
        let (count, size) = (self.ranking.order.len(), self.options.inputs.len());
        let at_least = |span: usize| span.max(self.near + self.near / 8).min(count);
        let is_alike = |smaller: usize, larger: usize| smaller * 10 > larger * 9;
        let mut spans = [count, count / 2, count / 4].map(|span| at_least(span.max(4 * size + 4))).to_vec();
        spans.dedup_by(|smaller, larger| is_alike(*smaller, *larger));
        let fit = |span: &usize| self.candidate(*span, USUAL_RUNS.max(3 * size));
        let mut fits: Vec<SpanFit> = spans.par_iter().map(fit).collect();
        let fewest = at_least((count / 8).max(3 * size + 2));
        if fits.iter().all(|fit| fit.error > POOR) && !is_alike(fewest, spans[spans.len() - 1]) {
            fits.push(fit(&fewest));
        }
        fits
    }

    fn candidate(&self, span: usize, most_runs: usize) -> SpanFit {
        // Beyond the runs, a bent input would take far points for near ones.
        let bending = if span == self.ranking.order.len() { Bending::Learnt } else { Bending::None };
        self.train(span, stratified(span, most_runs).collect(), |inputs, scores| {
            GaussianProcess::fit(inputs, scores, bending)
        })
    }

    /// An emulator with the candidate's kernel, on other runs.
    fn extended(&self, candidate: &SpanFit, span: usize, ranks: Vec<usize>) -> SpanFit {
        let GaussianProcess { map, kernel, .. } = &candidate.emulator.process;
        self.train(span, ranks, |inputs, scores| {
            GaussianProcess::conditioned(map.clone(), kernel.clone(), inputs, scores)
        })
    }

    /// Adds the runs that were left out for fitting badly and that it takes for good ones. Each would be a false mode.
    fn guarded(&self, candidate: SpanFit) -> SpanFit {
        let left_out: Vec<usize> = (candidate.span..self.ranking.order.len()).collect();
        if left_out.is_empty() || self.runs.trials.first().is_none_or(|trial| !trial.conditions.is_empty()) {
            return candidate;
        }
        let RunOrder { reference, log_likelihoods, .. } = self.ranking;
        let predicted = BoundEmulator::new(&candidate.emulator, self.runs.trials)
            .log_likelihood(&candidate.emulator.with_noise_of(reference, &self.inputs(&left_out)));
        let good = log_likelihoods[self.near.max(candidate.span / 4).min(candidate.span - 1)];
        let mistaken: Vec<usize> = left_out
            .into_iter()
            .zip(predicted)
            .filter(|(_, log)| *log > good)
            .map(|(rank, _)| rank)
            .take(USUAL_RUNS)
            .collect();
        if mistaken.is_empty() {
            candidate
        } else {
            self.extended(&candidate, candidate.span, [&candidate.ranks[..], &mistaken].concat())
        }
    }

    fn train(
        &self,
        span: usize,
        mut ranks: Vec<usize>,
        regress: impl Fn(&Matrix, &Matrix) -> GaussianProcess,
    ) -> SpanFit {
        let (Runs { data, outputs, .. }, options) = (self.runs, self.options);
        let whole_within = |span: usize, fewest: usize| {
            self.whole.partition_point(|rank| *rank < span).max(fewest).min(self.whole.len())
        };
        if self.whole.len() < self.ranking.order.len() {
            // They alone teach the values that the others lack.
            let count = whole_within(span, 4 * options.inputs.len() + 4);
            ranks.extend(stratified(count, USUAL_RUNS).map(|place| self.whole[place]));
            ranks.sort_unstable();
            ranks.dedup();
        }
        let most = MOST_COMPONENTS + options.inputs.len();
        let Reduction { components, scores, target } =
            reduce(self.emulated(&ranks), &self.data, most, |rows| self.whiten(rows));
        let features = data.standardiser.features_of(options.inputs);
        let process =
            regress(&data.standardiser.rows(&self.inputs(&ranks)).select_columns(&features), &scores);
        let amplitude = |component: usize| {
            let terms = process.weights.column(component).into_iter().zip(scores.column(component));
            stats::mean(
                &terms
                    .map(|(weight, score)| weight * score)
                    .filter(|term| !term.is_nan())
                    .collect::<Vec<_>>(),
            )
            .max(0.0)
        };
        let mut emulator = Emulator {
            inputs: options.inputs.to_vec(),
            features,
            standardiser: data.standardiser.clone(),
            outputs: outputs.clone(),
            reference: self.ranking.reference.clone(),
            amplitudes: (0..scores.width()).map(amplitude).collect(),
            typical_errors: Matrix::default(),
            discounts_unknown: false,
            error: 0.0,
            overall: None,
            components,
            process,
            target,
        };

        let count = self.ranking.order.len();
        let judges: Vec<usize> =
            stratified(whole_within(self.near.max(count / 8), FEWEST_JUDGES), MOST_JUDGES)
                .map(|place| self.whole[place])
                .collect();
        let unseen = Unseen::new(&emulator).predict(&self.inputs(&judges));
        let errors = stats::difference(
            self.emulated(&judges).values(),
            emulator.components.expand(&unseen.scores).values(),
        );
        let errors = Matrix::from_values(self.data.len(), errors);
        let log_lengths: Vec<f64> =
            self.whiten(&errors).rows().map(|error| 0.5 * (stats::dot(error, error) + 1e-4).ln()).collect();
        let in_sd = |judge: usize| {
            errors.row(judge).iter().map(|error| error / unseen.variances[judge].sqrt()).collect::<Vec<_>>()
        };
        emulator.typical_errors =
            Matrix::from_rows(errors.width(), stratified(judges.len(), TYPICAL_ERRORS).map(in_sd));
        let typical = |logs: &[f64]| stats::mean(logs).exp().min(f64::MAX);
        emulator.error = typical(&log_lengths[..log_lengths.len().min(FEWEST_JUDGES)]);
        SpanFit { emulator, span, ranks, error: typical(&log_lengths) }
    }
}
