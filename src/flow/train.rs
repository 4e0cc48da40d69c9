//! Maximum-likelihood training of the ensemble for one output.
//!
//! Each member holds out a different fold. They advance in step and stop together, on their pooled
//! held-out loss, which is much less noisy than any one member's.

use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::kernel::mixture::{HEAD, LOG_SCALE, TARGET};
use super::kernel::{Block, Buffer, Kernels, LANES, Optimiser, Step};
use super::network::{Network, Shape};
use crate::error::Result;
use crate::event::Stop;
use crate::knob;
use crate::seed::{Rng, Seed};

const FOLDS: usize = 10;
/// How often the held-out loss is measured over a full schedule.
const CHECKS: usize = 40;
/// More held-out rows than this for a member add cost and no certainty.
const MOST_HELD_OUT: usize = 4096;

/// How much work to spend on training.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    pub members: usize,
    /// The schedule's length, relative to the full one.
    pub length: f64,
}

/// One output's training rows: the network's inputs, then the target.
pub struct Examples<'a> {
    pub inputs: usize,
    pub values: Vec<f32>,
    /// Rows of one group, such as noisy copies of one simulation, are held out together.
    pub groups: &'a [usize],
}

impl Examples<'_> {
    fn row(&self, index: u32) -> &[f32] {
        &self.values[index as usize * (self.inputs + TARGET)..][..self.inputs + TARGET]
    }

    fn losses(&self, network: &Network, rows: &[u32], block: &mut Block) -> Vec<f64> {
        let mut losses = Vec::with_capacity(rows.len());
        for chunk in rows.chunks(LANES) {
            block.gather(chunk.iter().map(|row| self.row(*row)));
            let log_probabilities = Kernels::best().evaluate(std::slice::from_ref(network), block);
            losses.extend(log_probabilities[..chunk.len()].iter().map(|value| -f64::from(*value)));
        }
        losses
    }
}

pub struct Ensemble {
    pub members: Vec<Network>,
    /// Members that diverged and were restarted or left out.
    pub diverged: usize,
}

struct Schedule {
    steps_between_checks: usize,
    blocks_in_batch: usize,
    sparsity: f32,
    decay: f32,
}

impl Schedule {
    fn new(rows: usize, independent: usize, length: f64) -> Self {
        let visits = knob!("VISITS", 200.0) * 1000.0 * (rows as f64 / 1000.0).powf(knob!("VPOW", 0.65)) * length;
        let blocks_in_batch = (rows / knob!("BROWS", 4000.0) as usize).clamp(1, 4);
        let scarcity = (1000.0 / independent.max(250) as f32).sqrt();
        Self {
            steps_between_checks: (visits as usize / (CHECKS * LANES * blocks_in_batch)).max(8),
            blocks_in_batch,
            sparsity: knob!("SPARSE", 0.3) as f32 * scarcity * (blocks_in_batch as f32).sqrt(),
            decay: knob!("DECAY", 0.05) as f32 * scarcity,
        }
    }

    fn step(&self, check: usize, within: usize, rate: f32) -> Step {
        let progress = (check as f32 + within as f32 / self.steps_between_checks as f32) / CHECKS as f32;
        let taken = (check * self.steps_between_checks + within) as f32;
        Step {
            rate: rate * 0.5 * (1.0 + (std::f32::consts::PI * progress).cos()) * ((taken + 1.0) / 16.0).min(1.0),
            rows: self.blocks_in_batch * LANES,
            sparsity: self.sparsity,
            averaging: 1.0 / (1.0 + (taken * knob!("AVG", 0.1) as f32)),
        }
    }

    /// The mixture's shape is held back harder than its location and scale, as it usually varies less.
    fn decays(&self, shape: Shape) -> Buffer {
        let mut decays = Buffer::zeros(shape.weight_count());
        (0..shape.depth).for_each(|index| decays[shape.layer(index).weights()].fill(self.decay));
        for row in decays[shape.layer(shape.depth).weights()].chunks_mut(HEAD) {
            row.fill(self.decay * knob!("SHAPE", 10.0) as f32);
            row[..=LOG_SCALE].fill(self.decay);
        }
        decays
    }
}

struct Member {
    optimiser: Optimiser,
    block: Block,
    training: Vec<u32>,
    /// Training rows left in this epoch.
    unseen: usize,
    held_out: Vec<u32>,
    rng: Rng,
    rate: f32,
}

impl Member {
    fn new(examples: &Examples, shape: Shape, schedule: &Schedule, fold: usize, seed: Seed, rate: f32) -> Self {
        let (mut held_out, training): (Vec<u32>, Vec<u32>) =
            (0..examples.groups.len() as u32).partition(|row| examples.groups[*row as usize] % FOLDS == fold % FOLDS);
        let mut rng = seed.child("order", 0).rng();
        held_out.shuffle(&mut rng);
        held_out.truncate(MOST_HELD_OUT);
        let optimiser = Optimiser::new(Network::initial(shape, seed), schedule.decays(shape));
        Self { optimiser, block: Block::new(shape), training, unseen: 0, held_out, rng, rate }
    }

    /// Trains up to the next check, and returns the held-out losses there.
    fn advance(&mut self, examples: &Examples, schedule: &Schedule, check: usize) -> Vec<f64> {
        let kernels = Kernels::best();
        for within in 0..schedule.steps_between_checks {
            for _ in 0..schedule.blocks_in_batch {
                if self.unseen < LANES {
                    self.training.shuffle(&mut self.rng);
                    self.unseen = self.training.len();
                }
                self.unseen = self.unseen.saturating_sub(LANES);
                self.block.gather(self.training[self.unseen..].iter().cycle().map(|row| examples.row(*row)));
                kernels.add_gradient(&mut self.optimiser, &mut self.block);
            }
            kernels.update(&mut self.optimiser, schedule.step(check, within, self.rate));
        }
        examples.losses(&self.optimiser.average, &self.held_out, &mut self.block)
    }
}

/// Trains networks for one output. If they do no better than the linear fit, that fit is the ensemble.
pub fn train(examples: &Examples, effort: Effort, seed: Seed, stop: &Stop) -> Result<Ensemble> {
    train_at(knob!("RATE", 6e-3) as f32, examples, effort, seed, stop)
}

fn train_at(rate: f32, examples: &Examples, effort: Effort, seed: Seed, stop: &Stop) -> Result<Ensemble> {
    let linear = Network::standard_normal(examples.inputs);
    let independent = examples.groups.chunk_by(|a, b| a == b).count();
    let mut ensemble = Ensemble { members: vec![linear.clone()], diverged: 0 };
    if independent < 2 * FOLDS {
        return Ok(ensemble);
    }
    let shape = Shape::new(examples.inputs, knob!("WIDTH", 32.0) as usize, knob!("DEPTH", 3.0) as usize);
    let schedule = Schedule::new(examples.groups.len(), independent, effort.length);
    let start = |fold: usize, rate: f32| Member::new(examples, shape, &schedule, fold, seed.child("member", fold), rate);
    let mut members: Vec<Member> = (0..effort.members).map(|fold| start(fold, rate)).collect();
    let mut block = Block::new(linear.shape);
    let linear_losses: Vec<Vec<f64>> = members.iter().map(|m| examples.losses(&linear, &m.held_out, &mut block)).collect();

    let (mut best_gain, mut best_check) = (f64::NEG_INFINITY, 0);
    for check in 0..CHECKS {
        stop.check()?;
        let losses: Vec<Vec<f64>> = members.par_iter_mut().map(|m| m.advance(examples, &schedule, check)).collect();
        let (mut gains, mut sound) = (Vec::new(), Vec::new());
        for (fold, losses) in losses.iter().enumerate() {
            if losses.iter().all(|loss| loss.is_finite()) && members[fold].optimiser.average.weights.iter().all(|w| w.is_finite()) {
                gains.extend(linear_losses[fold].iter().zip(losses).map(|(linear, own)| (linear - own).clamp(-20.0, 20.0)));
                sound.push(fold);
            } else {
                ensemble.diverged += 1;
                members[fold] = start(fold, members[fold].rate.min(1.0) / 4.0);
            }
        }
        let gain = crate::stats::mean(&gains);
        if gain > best_gain {
            (best_gain, best_check) = (gain, check);
            let error = crate::stats::sd(&gains) / (gains.len() as f64).sqrt();
            if gain > knob!("TSTAT", 1.0) * error {
                ensemble.members = sound.iter().map(|fold| members[*fold].optimiser.average.clone()).collect();
            }
        }
        let hopeless = ensemble.members[0].shape.depth == 0 && (check + 1) * schedule.steps_between_checks >= knob!("HOPE", 600.0) as usize && check >= 3;
        if hopeless || check >= best_check + knob!("PATIENCE", 8.0) as usize {
            break;
        }
    }
    if knob!("DEBUG", 0.0) > 1.0 { eprintln!("rows {} gain {best_gain:.4} at {best_check} members {}", examples.groups.len(), ensemble.members.len()); }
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
        let examples = Examples { inputs: 4, values: rows.collect(), groups: &groups };
        let effort = Effort { members: 2, length: 1.0 };
        let ensemble = train_at(f32::MAX, &examples, effort, Seed::new(2), &Stop::new()).unwrap();
        assert!(ensemble.diverged >= 2);
        assert!(ensemble.members.iter().all(|member| member.weights.iter().all(|weight| weight.is_finite())));
    }
}
