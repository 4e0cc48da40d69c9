//! How long, how fast and under how much restraint one output's networks are trained.

use super::buffer::Buffer;
use super::head::{HEAD, LOG_SCALE};
use super::kernel::{LANES, Update};
use super::shape::Shape;
use super::training::rate_at;

/// How often the held-out loss is measured over a full schedule, if that is not shortened.
const CHECKS: usize = 40;
/// Rows that a member visits when there are a thousand to learn from. It grows with the root of their number.
const VISITS: f64 = 200_000.0;
/// Many rows bear a higher learning rate, so their schedule is shortened, by this factor at most.
const MOST_SHORTENING: f64 = 2.4;
/// The hidden layers' rate rises with this power of that factor. The head's stays, since it is the noisiest.
const RATE_BY_SHORTENING: f64 = 1.2;
/// With each multiple of this many rows a batch takes one more block, up to four.
const ROWS_FOR_A_BLOCK: usize = 4000;
/// Unless a shortened schedule would then have fewer steps than this.
const FEWEST_STEPS: usize = 800;
/// The moving average of the weights spans about this share of the steps so far.
const AVERAGED: f32 = 0.1;
/// The penalties at a thousand simulations, before any restraint.
const SPARSITY: f32 = 0.5;
const DECAY: f32 = 0.07;
/// The mixture's shape usually varies less than its location and scale, so it is held back harder.
const SHAPE_DECAY: f32 = 10.0;
/// In a sum, all restraint eases past this many rows.
const PLENTY: f32 = 20_000.0;
const MOST_RESTRAINT: f32 = 100.0;
const MOST_PULL_ON_IDLE: f32 = 25.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// Not shortened, for the last digit of accuracy.
    Steady,
    /// Shortened as far as the independent simulations bear. To count their noisy copies would cost accuracy.
    Brisk,
    /// Shortened as far as the rows bear, for a proposal round's model.
    Quickest,
}

pub struct TrainingSchedule {
    pub checks: usize,
    /// The factor on the hidden layers' rate.
    pub boost: f32,
    pub steps_between_checks: usize,
    pub blocks_in_batch: usize,
    sparsity: f32,
    /// The first inputs, which are never selected away.
    spared: usize,
    decay: f32,
    /// A factor on the penalties. A smooth dependence on θ wants them strong, and a sharp one weak.
    restraint: f32,
    most_restraint: f32,
    /// The held-out gain at the last check.
    last_gain: f64,
    last_training_loss: f64,
}

impl TrainingSchedule {
    /// `independent` counts simulations, of which `rows` may hold several copies.
    pub fn new(rows: usize, independent: usize, length: f64, pace: Pace) -> Self {
        let growth = (rows as f64 / 1000.0).sqrt();
        let shortening = match pace {
            Pace::Steady => 1.0,
            Pace::Brisk => (independent as f64 / 1000.0).sqrt().clamp(1.0, MOST_SHORTENING),
            Pace::Quickest => growth.clamp(1.0, MOST_SHORTENING),
        };
        let (visits, checks) =
            ((VISITS * growth / shortening * length) as usize, (CHECKS as f64 / shortening) as usize);
        let affordable = if pace == Pace::Steady { usize::MAX } else { visits / (FEWEST_STEPS * LANES) };
        let blocks_in_batch = (rows / ROWS_FOR_A_BLOCK).min(affordable).clamp(1, 4);
        let scarcity = (1000.0 / independent.max(100) as f32).sqrt();
        Self {
            checks,
            boost: shortening.powf(RATE_BY_SHORTENING) as f32,
            steps_between_checks: (visits / (checks * LANES * blocks_in_batch)).max(8),
            blocks_in_batch,
            sparsity: SPARSITY * scarcity * (blocks_in_batch as f32).sqrt(),
            spared: 0,
            decay: DECAY * scarcity,
            restraint: 1.0,
            most_restraint: MOST_RESTRAINT,
            last_gain: 0.0,
            last_training_loss: f64::INFINITY,
        }
    }

    /// Eases the penalties of networks whose log densities are summed. What θ does to one term is slight, and to shrink it
    /// would widen the posterior. `context` counts the inputs that are θ.
    pub fn for_sums(self, context: usize, independent: usize) -> Self {
        let scarcity = (PLENTY / independent as f32).min(1.0);
        Self {
            sparsity: self.sparsity * scarcity.sqrt(),
            decay: self.decay * scarcity,
            most_restraint: (MOST_RESTRAINT * scarcity).max(1.0),
            spared: context,
            ..self
        }
    }

    /// An idle input adds noise to every term of a sum, so the pull that removes it eases less with plenty of rows.
    pub fn among_idle_inputs(self, independent: usize) -> Self {
        Self { sparsity: self.sparsity * (independent as f32 / PLENTY).clamp(1.0, MOST_PULL_ON_IDLE), ..self }
    }

    /// When the held-out gain falls, restraint rises if the training rows are fitted better, and eases if not.
    pub fn adapt(&mut self, gain: f64, training_loss: f64) {
        if gain < self.last_gain {
            let factor = if training_loss < self.last_training_loss { 3.0 } else { 0.7 };
            self.restraint = (self.restraint * factor).min(self.most_restraint);
        }
        (self.last_gain, self.last_training_loss) = (gain, training_loss);
    }

    pub fn step(&self, check: usize, within: usize, rate: f32) -> Update {
        let (taken, total) =
            (check * self.steps_between_checks + within, self.checks * self.steps_between_checks);
        Update {
            rate: rate_at(self.boost * rate, taken, total),
            head_share: self.boost.recip(),
            rows: self.blocks_in_batch * LANES,
            sparsity: self.sparsity * self.restraint.sqrt(),
            spared: self.spared,
            restraint: self.restraint,
            averaging: 1.0 / (1.0 + taken as f32 * AVERAGED),
        }
    }

    /// Each weight's decay. Biases have none.
    pub fn decays(&self, shape: Shape) -> Buffer {
        let mut decays = Buffer::zeros(shape.weight_count());
        (0..shape.depth).for_each(|index| decays[shape.layer(index).weights()].fill(self.decay));
        for row in decays[shape.layer(shape.depth).weights()].chunks_mut(HEAD) {
            row.fill(self.decay * SHAPE_DECAY);
            row[..=LOG_SCALE].fill(self.decay);
        }
        shape.coefficients().iter().for_each(|layer| decays[layer.weights()].fill(self.decay));
        let head = shape.layer(shape.depth);
        for input in 0..self.spared {
            decays[head.fan_out(head.inputs - shape.inputs + input)][..=LOG_SCALE].fill(0.0);
        }
        decays
    }
}
