//! Maximum-likelihood training of the ensemble for one output.
//!
//! Each member holds out a different fold. They advance in step and stop together, on their pooled
//! held-out loss, which is much less noisy than any one member's.

use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::folds::FOLDS;
use super::kernel::mixture::TARGET;
use super::kernel::{Block, Kernels, LANES, Optimiser};
use super::losses::{Loss, Losses};
use super::network::Network;
use super::schedule::{Pace, TrainingSchedule};
use super::shape::{Regressors, Shape};
use super::training::{self, Checkpoint, Split, Trainee};
use crate::base::error::Result;
use crate::base::event::Stop;
use crate::base::math::stats;
use crate::base::seed::{Rng, Seed};

pub const WIDTH: usize = 32;
pub const DEPTH: usize = 3;
const RATE: f32 = 6e-3;

/// More rows than these for a member add cost and no certainty.
const MOST_HELD_OUT: usize = 4096;
const MOST_HELD_OUT_OF_SUMS: usize = 8192;
/// Networks must beat the linear fit by a standard error, which fewer held-out rows than these could seldom show.
const FEWEST_TO_PROVE: usize = 100;
/// Numbers that fit in a core's cache.
const CACHED: usize = 250_000;
/// A likelihood of this many terms is trained as a sum.
const FEWEST_SUMMED: usize = 10;
/// Networks that have not beaten the linear fit after this many steps at the plain rate, and a tenth of the checks, never do.
const STEPS_OF_HOPE: f32 = 600.0;

/// How much work to spend on training.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    pub members: usize,
    /// The schedule's length, relative to the full one.
    pub length: f64,
    /// The number of hidden layers.
    pub depth: usize,
    /// How many of the networks' log densities a likelihood adds up. A small error in each then counts.
    pub terms: usize,
    pub inputs: Relevance,
}

/// What is expected of a network's inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relevance {
    Useful,
    MostlyIdle,
}

impl Effort {
    pub const fn new(members: usize, length: f64) -> Self {
        Self { members, length, depth: DEPTH, terms: 1, inputs: Relevance::Useful }
    }

    /// For a model that only guides another: two members, the fewest that show an error, with a layer less.
    pub const fn brief(length: f64) -> Self {
        Self { depth: DEPTH - 1, ..Self::new(2, length) }
    }
}

/// One output's training rows: the network's inputs, then the target.
pub struct Examples<'a> {
    pub inputs: usize,
    /// How many of them, at the front, are θ and the conditions.
    pub context: usize,
    pub regressors: Regressors,
    pub values: Vec<f32>,
    /// Rows of one origin, such as noisy copies of one simulation, are held out together.
    pub origins: &'a [usize],
    /// How many of the rows are fresh evidence.
    pub independent: usize,
}

impl Examples<'_> {
    fn row(&self, index: u32) -> &[f32] {
        &self.values[index as usize * (self.inputs + TARGET)..][..self.inputs + TARGET]
    }

    /// Touches the first block of these rows, so that their reads from memory overlap.
    fn fetch(&self, rows: &[u32]) {
        if self.values.len() > CACHED {
            let lines = rows.iter().take(LANES).flat_map(|row| self.row(*row).iter().step_by(12));
            std::hint::black_box(lines.fold(0, |all, value| all ^ value.to_bits()));
        }
    }

    fn losses(&self, network: &Network, rows: &[u32], block: &mut Block) -> Vec<f64> {
        let mut losses = Vec::with_capacity(rows.len());
        for chunk in rows.chunks(LANES) {
            self.fetch(chunk);
            block.gather(chunk.iter().map(|row| self.row(*row)));
            let log_probabilities = Kernels::best().evaluate(std::slice::from_ref(network), block);
            losses.extend(log_probabilities[..chunk.len()].iter().map(|value| -f64::from(*value)));
        }
        losses
    }
}

pub struct Ensemble {
    pub members: Vec<Network>,
    /// How often a member diverged and was restarted.
    pub diverged: usize,
    /// Held-out log probability above that of the linear fit, for each row.
    pub gain: f64,
    pub losses: Losses,
}

struct Member {
    optimiser: Optimiser,
    block: Block,
    rows: Split,
    /// Training rows left in this epoch.
    unseen: usize,
    rng: Rng,
    rate: f32,
}

/// The losses of one network on a member's rows.
struct MemberLosses {
    /// One for each held-out row.
    held_out: Vec<f64>,
    /// The sum over the watched rows.
    watched: f64,
}

impl MemberLosses {
    fn of(network: &Network, examples: &Examples, rows: &Split, block: &mut Block) -> Self {
        let mut losses = |rows: &[u32]| examples.losses(network, rows, block);
        Self { held_out: losses(&rows.held_out), watched: losses(&rows.watched).iter().sum() }
    }
}

impl Member {
    /// Trains up to the next check.
    fn advance(&mut self, examples: &Examples, schedule: &TrainingSchedule, check: usize) -> MemberLosses {
        let (kernels, training) = (Kernels::best(), &mut self.rows.training);
        for within in 0..schedule.steps_between_checks {
            for _ in 0..schedule.blocks_in_batch {
                if self.unseen < LANES {
                    training.shuffle(&mut self.rng);
                    self.unseen = training.len();
                }
                self.unseen = self.unseen.saturating_sub(LANES);
                examples.fetch(&training[self.unseen..]);
                self.block.gather(training[self.unseen..].iter().cycle().map(|row| examples.row(*row)));
                kernels.add_gradient(&mut self.optimiser, &mut self.block);
            }
            kernels.update(&mut self.optimiser, schedule.step(check, within, self.rate));
        }
        MemberLosses::of(&self.optimiser.average, examples, &self.rows, &mut self.block)
    }
}

/// An ensemble in training.
struct Members<'a> {
    examples: &'a Examples<'a>,
    schedule: TrainingSchedule,
    is_summed: bool,
    effort: Effort,
    seed: Seed,
    each: Vec<Member>,
    /// The linear fit's losses on each member's rows.
    linear: Vec<MemberLosses>,
    /// What the networks gain on each held-out row, now and at the best check, and each such row's origin.
    gains: Vec<f64>,
    best_gains: Vec<f64>,
    origins: Vec<usize>,
    kept: Ensemble,
}

impl Members<'_> {
    fn start(&self, fold: usize, rate: f32) -> Member {
        let Examples { inputs, regressors, .. } = *self.examples;
        let (shape, seed) = (
            Shape { regressors, ..Shape::new(inputs, WIDTH, self.effort.depth) },
            self.seed.child("member", fold),
        );
        let most_held_out = if self.is_summed { MOST_HELD_OUT_OF_SUMS } else { MOST_HELD_OUT };
        let mut rng = seed.child("order", 0).rng();
        let rows = Split::new(self.examples.origins, fold, most_held_out, &mut rng);
        let optimiser = Optimiser::new(Network::initial(shape, seed), self.schedule.decays(shape));
        Member { optimiser, block: Block::new(shape), rows, unseen: 0, rng, rate }
    }
}

impl Trainee for Members<'_> {
    fn advance(&mut self, check: usize) -> Result<Checkpoint> {
        let Self { examples, schedule, each, .. } = self;
        let reached: Vec<MemberLosses> =
            each.par_iter_mut().map(|one| one.advance(examples, schedule, check)).collect();
        let diverged_before = self.kept.diverged;
        (self.gains, self.origins) = Default::default();
        for (fold, MemberLosses { held_out, .. }) in reached.iter().enumerate() {
            let member = &self.each[fold];
            if held_out.iter().all(|loss| loss.is_finite())
                && member.optimiser.average.weights.iter().all(|weight| weight.is_finite())
            {
                let gains = stats::difference(&self.linear[fold].held_out, held_out);
                self.gains.extend(gains.iter().map(|gain| gain.clamp(-20.0, 20.0)));
                self.origins
                    .extend(member.rows.held_out.iter().map(|row| self.examples.origins[*row as usize]));
            } else {
                self.kept.diverged += 1;
                self.each[fold] = self.start(fold, member.rate.min(1.0) / 4.0);
            }
        }
        let watched = |losses: &[MemberLosses]| losses.iter().map(|member| member.watched).sum::<f64>();
        let watched_rows: usize = self.each.iter().map(|member| member.rows.watched.len()).sum();
        let gain = stats::mean(&self.gains);
        self.schedule.adapt(gain, watched(&reached));
        Ok(Checkpoint {
            loss: Loss {
                training: (watched(&reached) - watched(&self.linear)) / watched_rows as f64,
                held_out: -gain,
            },
            // A member must keep its place, by which its fold is known.
            is_sound: self.kept.diverged == diverged_before,
            // In a sum, the bias that a falling rate removes counts for more than a loss which chance explains.
            ties_best: self.is_summed
                && self.gains.len() == self.best_gains.len()
                && stats::clustered_score(
                    stats::difference(&self.gains, &self.best_gains).into_iter(),
                    &self.origins,
                ) > -2.0,
        })
    }

    fn keep(&mut self, is_best: bool) -> Result<()> {
        let least = if self.origins.len() < FEWEST_TO_PROVE { 0.0 } else { 1.0 };
        if stats::clustered_score(self.gains.iter().copied(), &self.origins) > least {
            self.kept.members = self.each.iter().map(|member| member.optimiser.average.clone()).collect();
            self.kept.gain = stats::mean(&self.gains);
        }
        if is_best {
            self.best_gains.clone_from(&self.gains);
        }
        Ok(())
    }

    fn is_hopeless(&self, check: usize) -> bool {
        let TrainingSchedule { checks, steps_between_checks, boost, .. } = self.schedule;
        // θ may change each value of a map by less than the noise of the early steps, and the whole of it greatly.
        self.effort.inputs == Relevance::Useful
            && self.kept.gain == 0.0
            && 10 * (check + 1) >= checks
            && ((check + 1) * steps_between_checks) as f32 * boost >= STEPS_OF_HOPE
    }
}

/// Trains networks for one output. If they do no better than the linear fit, that fit is the ensemble.
pub fn train(examples: &Examples, effort: Effort, seed: Seed, stop: &Stop) -> Result<Ensemble> {
    train_at(RATE, examples, effort, seed, stop)
}

fn train_at(rate: f32, examples: &Examples, effort: Effort, seed: Seed, stop: &Stop) -> Result<Ensemble> {
    let regression = Network::standard_normal(examples.inputs);
    let kept =
        Ensemble { members: vec![regression.clone()], diverged: 0, gain: 0.0, losses: Losses::default() };
    if examples.origins.chunk_by(|a, b| a == b).count() < 2 * FOLDS {
        return Ok(kept);
    }
    let is_summed = effort.terms >= FEWEST_SUMMED;
    let pace = match is_summed {
        _ if effort.length < 1.0 => Pace::Quickest,
        true => Pace::Steady,
        false => Pace::Brisk,
    };
    let mut schedule =
        TrainingSchedule::new(examples.origins.len(), examples.independent, effort.length, pace);
    if is_summed {
        schedule = schedule.for_sums(examples.context, examples.independent);
        if effort.inputs == Relevance::MostlyIdle {
            schedule = schedule.among_idle_inputs(examples.independent);
        }
    }
    let (checks, (each, linear, gains, best_gains, origins)) = (schedule.checks, Default::default());
    let mut members = Members {
        examples,
        schedule,
        is_summed,
        effort,
        seed,
        each,
        linear,
        gains,
        best_gains,
        origins,
        kept,
    };
    let mut block = Block::new(regression.shape);
    for fold in 0..effort.members {
        let member = members.start(fold, rate);
        members.linear.push(MemberLosses::of(&regression, examples, &member.rows, &mut block));
        members.each.push(member);
    }
    let losses = training::train(&mut members, checks, stop)?;
    Ok(Ensemble { losses, ..members.kept })
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::RngExt;

    #[test]
    fn a_diverging_member_is_restarted_and_counted() {
        let mut rng = Seed::new(1).rng();
        let origins: Vec<usize> = (0..1000).collect();
        let rows = origins.iter().flat_map(|_| {
            let input: f32 = rng.random_range(-2.0..2.0);
            let target = input * input - 1.3 + rng.random_range(-0.2..0.2);
            [input, 0.0, 0.0, 0.0, target, target, 0.0]
        });
        let examples = Examples {
            inputs: 4,
            context: 1,
            regressors: Regressors::default(),
            values: rows.collect(),
            origins: &origins,
            independent: 1000,
        };
        let effort = Effort::new(2, 1.0);
        let ensemble = train_at(f32::MAX, &examples, effort, Seed::new(2), &Stop::new()).unwrap();
        assert!(ensemble.diverged >= 2);
        assert!(ensemble.members.iter().all(|member| member.weights.iter().all(|weight| weight.is_finite())));
    }
}
