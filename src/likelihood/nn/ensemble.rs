//! Maximum-likelihood training of the ensemble for one output.
//!
//! Each member holds out a different fold. They advance in step and stop together, on their pooled
//! held-out loss, which is much less noisy than any one member's.

use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::folds::{self, FOLDS};
use super::kernel::mixture::TARGET;
use super::kernel::{Block, Kernels, LANES, Optimiser};
use super::losses::{Loss, Losses};
use super::network::Network;
use super::schedule::{Pace, Schedule};
use super::shape::Shape;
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
/// Numbers that fit in a core's cache.
const CACHED: usize = 250_000;
/// A likelihood of this many terms is trained as a sum.
const FEWEST_SUMMED: usize = 10;
const MOST_WATCHED: usize = 512;
/// Training ends when this share of the checks has not added this many nats to the held-out gain.
const PATIENCE: f64 = 0.2;
const PROGRESS: f64 = 0.003;
/// Networks that have not beaten the linear fit after this many steps at the plain rate, and a tenth of the checks, never do.
const STEPS_OF_HOPE: f32 = 600.0;

/// How much work to spend on training.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    pub members: usize,
    /// The schedule's length, relative to the full one.
    pub length: f64,
    /// How many of the networks' log densities a likelihood adds up. A small error in each then counts.
    pub terms: usize,
}

impl Effort {
    pub const fn new(members: usize, length: f64) -> Self {
        Self { members, length, terms: 1 }
    }
}

/// One output's training rows: the network's inputs, then the target.
pub struct Examples<'a> {
    pub inputs: usize,
    /// How many of them, at the front, are θ and the conditions.
    pub context: usize,
    pub values: Vec<f32>,
    /// Rows of one group, such as noisy copies of one simulation, are held out together.
    pub groups: &'a [usize],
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
    training: Vec<u32>,
    /// Training rows left in this epoch.
    unseen: usize,
    held_out: Vec<u32>,
    /// Some of the training rows, to tell overfitting from underfitting.
    watched: Vec<u32>,
    rng: Rng,
    rate: f32,
}

/// One member's losses at a check.
struct Progress {
    /// Of each held-out row.
    held_out: Vec<f64>,
    /// Summed over the watched rows.
    watched: f64,
}

impl Member {
    fn new(
        examples: &Examples,
        shape: Shape,
        schedule: &Schedule,
        fold: usize,
        seed: Seed,
        rate: f32,
    ) -> Self {
        let (mut held_out, mut training): (Vec<u32>, Vec<u32>) = (0..examples.groups.len() as u32)
            .partition(|row| folds::fold(examples.groups[*row as usize]) == fold % FOLDS);
        let mut rng = seed.child("order", 0).rng();
        held_out.shuffle(&mut rng);
        training.shuffle(&mut rng);
        let watched = training[..training.len().min(MOST_WATCHED)].to_vec();
        let optimiser = Optimiser::new(Network::initial(shape, seed), schedule.decays(shape));
        Self { optimiser, block: Block::new(shape), training, unseen: 0, held_out, watched, rng, rate }
    }

    /// Trains up to the next check.
    fn advance(&mut self, examples: &Examples, schedule: &Schedule, check: usize) -> Progress {
        let kernels = Kernels::best();
        for within in 0..schedule.steps_between_checks {
            for _ in 0..schedule.blocks_in_batch {
                if self.unseen < LANES {
                    self.training.shuffle(&mut self.rng);
                    self.unseen = self.training.len();
                }
                self.unseen = self.unseen.saturating_sub(LANES);
                examples.fetch(&self.training[self.unseen..]);
                self.block.gather(self.training[self.unseen..].iter().cycle().map(|row| examples.row(*row)));
                kernels.add_gradient(&mut self.optimiser, &mut self.block);
            }
            kernels.update(&mut self.optimiser, schedule.step(check, within, self.rate));
        }
        let mut losses = |rows: &[u32]| examples.losses(&self.optimiser.average, rows, &mut self.block);
        Progress { held_out: losses(&self.held_out), watched: losses(&self.watched).iter().sum() }
    }
}

/// Trains networks for one output. If they do no better than the linear fit, that fit is the ensemble.
pub fn train(examples: &Examples, effort: Effort, seed: Seed, stop: &Stop) -> Result<Ensemble> {
    train_at(RATE, examples, effort, seed, stop)
}

fn train_at(rate: f32, examples: &Examples, effort: Effort, seed: Seed, stop: &Stop) -> Result<Ensemble> {
    let linear = Network::standard_normal(examples.inputs);
    let mut ensemble =
        Ensemble { members: vec![linear.clone()], diverged: 0, gain: 0.0, losses: Losses::default() };
    if examples.groups.chunk_by(|a, b| a == b).count() < 2 * FOLDS {
        return Ok(ensemble);
    }
    let shape = Shape::new(examples.inputs, WIDTH, DEPTH);
    let is_summed = effort.terms >= FEWEST_SUMMED;
    let pace = match is_summed {
        _ if effort.length < 1.0 => Pace::Hastened,
        true => Pace::Steady,
        false => Pace::Brisk,
    };
    let mut schedule = Schedule::new(examples.groups.len(), examples.independent, effort.length, pace);
    let patience = (PATIENCE * schedule.checks as f64).ceil() as usize;
    if is_summed {
        schedule = schedule.for_sums(examples.context, examples.independent);
    }
    let start = |schedule: &Schedule, fold: usize, rate: f32| {
        let mut member = Member::new(examples, shape, schedule, fold, seed.child("member", fold), rate);
        member.held_out.truncate(if is_summed { MOST_HELD_OUT_OF_SUMS } else { MOST_HELD_OUT });
        member.held_out.sort_unstable();
        member
    };
    let mut members: Vec<Member> = (0..effort.members).map(|fold| start(&schedule, fold, rate)).collect();
    let mut block = Block::new(linear.shape);
    let linear_losses: Vec<Vec<f64>> =
        members.iter().map(|m| examples.losses(&linear, &m.held_out, &mut block)).collect();

    let linear_watched: Vec<f64> =
        members.iter().flat_map(|m| examples.losses(&linear, &m.watched, &mut block)).collect();
    let (mut best_gain, mut best_gains) = (f64::NEG_INFINITY, Vec::new());
    // The last check that made real progress, and its gain.
    let (mut milestone, mut milestone_gain) = (0, f64::NEG_INFINITY);
    for check in 0..schedule.checks {
        stop.check()?;
        let progress: Vec<Progress> =
            members.par_iter_mut().map(|m| m.advance(examples, &schedule, check)).collect();
        let (mut gains, mut groups, diverged_before) = (Vec::new(), Vec::new(), ensemble.diverged);
        for (fold, Progress { held_out: losses, .. }) in progress.iter().enumerate() {
            if losses.iter().all(|loss| loss.is_finite())
                && members[fold].optimiser.average.weights.iter().all(|w| w.is_finite())
            {
                gains.extend(
                    linear_losses[fold]
                        .iter()
                        .zip(losses)
                        .map(|(linear, own)| (linear - own).clamp(-20.0, 20.0)),
                );
                groups.extend(members[fold].held_out.iter().map(|row| examples.groups[*row as usize]));
            } else {
                ensemble.diverged += 1;
                members[fold] = start(&schedule, fold, members[fold].rate.min(1.0) / 4.0);
            }
        }
        let gain = stats::mean(&gains);
        let watched: f64 = progress.iter().map(|member| member.watched).sum();
        let training = watched / linear_watched.len() as f64 - stats::mean(&linear_watched);
        ensemble.losses.push(Loss { training, held_out: -gain });
        // A member must keep its place, by which its fold is known.
        let is_sound = ensemble.diverged == diverged_before;
        // In a sum, the bias that a falling rate removes counts for more than a loss which chance explains.
        let is_as_good = is_summed
            && gains.len() == best_gains.len()
            && stats::clustered_score(stats::difference(&gains, &best_gains).into_iter(), &groups) > -2.0;
        schedule.adapt(gain, watched);
        if is_sound
            && (gain > best_gain || is_as_good)
            && stats::clustered_score(gains.iter().copied(), &groups) > 1.0
        {
            ensemble.members = members.iter().map(|member| member.optimiser.average.clone()).collect();
            ensemble.gain = gain;
        }
        if is_sound && gain > best_gain {
            (best_gain, best_gains) = (gain, gains);
        }
        if gain > milestone_gain + PROGRESS || is_as_good {
            (milestone, milestone_gain) = (check, gain.max(milestone_gain));
        }
        let hopeless = ensemble.gain == 0.0
            && 10 * (check + 1) >= schedule.checks
            && ((check + 1) * schedule.steps_between_checks) as f32 * schedule.boost >= STEPS_OF_HOPE;
        if hopeless || check >= milestone + patience {
            break;
        }
    }
    Ok(ensemble)
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::RngExt;

    #[test]
    fn a_diverging_member_is_restarted_and_counted() {
        let mut rng = Seed::new(1).rng();
        let groups: Vec<usize> = (0..1000).collect();
        let rows = groups.iter().flat_map(|_| {
            let input: f32 = rng.random_range(-2.0..2.0);
            let target = input * input - 1.3 + rng.random_range(-0.2..0.2);
            [input, 0.0, 0.0, 0.0, target, target, 0.0]
        });
        let examples =
            Examples { inputs: 4, context: 1, values: rows.collect(), groups: &groups, independent: 1000 };
        let effort = Effort::new(2, 1.0);
        let ensemble = train_at(f32::MAX, &examples, effort, Seed::new(2), &Stop::new()).unwrap();
        assert!(ensemble.diverged >= 2);
        assert!(ensemble.members.iter().all(|member| member.weights.iter().all(|weight| weight.is_finite())));
    }
}
