//! What the training of every network shares: the rows that are held out, the course of the rate, and when to stop.

use rand::seq::SliceRandom;

use super::folds::{self, FOLDS};
use super::losses::{Loss, Losses};
use crate::base::error::Result;
use crate::base::event::Stop;
use crate::base::seed::Rng;

/// Training ends when this share of the checks has not added this many nats to the held-out gain.
const PATIENCE: f64 = 0.2;
const PROGRESS: f64 = 0.003;
const MOST_WATCHED: usize = 512;
const WARM_UP_STEPS: f32 = 16.0;

/// The rows of one network.
pub struct Split {
    pub training: Vec<u32>,
    /// The rows that judge the network, in increasing order.
    pub held_out: Vec<u32>,
    /// Some of the training rows, to tell overfitting from underfitting.
    pub watched: Vec<u32>,
}

impl Split {
    /// Holds out the rows whose origin is in this fold, and judges by at most `most_held_out` of them.
    pub fn new(origins: &[usize], fold: usize, most_held_out: usize, rng: &mut Rng) -> Self {
        let (mut held_out, mut training): (Vec<u32>, Vec<u32>) =
            (0..origins.len() as u32).partition(|row| folds::fold(origins[*row as usize]) == fold % FOLDS);
        held_out.shuffle(rng);
        held_out.truncate(most_held_out);
        held_out.sort_unstable();
        training.shuffle(rng);
        Self { watched: training[..training.len().min(MOST_WATCHED)].to_vec(), training, held_out }
    }
}

/// The learning rate after `taken` of `total` steps: a brief warm-up, and a cosine.
pub fn rate_at(peak: f32, taken: usize, total: usize) -> f32 {
    let cosine = 0.5 * (1.0 + (std::f32::consts::PI * (taken as f32 / total as f32)).cos());
    peak * cosine * ((taken as f32 + 1.0) / WARM_UP_STEPS).min(1.0)
}

/// Networks on their way, whichever code takes their steps.
pub trait Trainee {
    /// Takes the steps up to the check of this number, and measures the losses.
    fn advance(&mut self, check: usize) -> Result<Checkpoint>;

    /// Is told that the present weights are the best so far, or tie with those.
    fn keep(&mut self, is_best: bool) -> Result<()>;

    /// Whether to give up after this check, even if the loss still falls.
    fn is_hopeless(&self, _check: usize) -> bool {
        false
    }
}

pub struct Checkpoint {
    pub loss: Loss,
    /// Whether the weights are fit to be kept.
    pub is_sound: bool,
    /// Whether they should count as the best, even if their held-out loss is a little higher.
    pub ties_best: bool,
}

/// Trains up to the last of so many checks, or until the held-out loss stops falling.
pub fn train(trainee: &mut impl Trainee, checks: usize, stop: &Stop) -> Result<Losses> {
    let patience = (PATIENCE * checks as f64).ceil() as usize;
    let (mut losses, mut best_gain) = (Losses::default(), f64::NEG_INFINITY);
    // The last check that made real progress, and its gain.
    let (mut milestone, mut milestone_gain) = (0, f64::NEG_INFINITY);
    for check in 0..checks {
        stop.check()?;
        let Checkpoint { loss, is_sound, ties_best } = trainee.advance(check)?;
        losses.push(loss);
        let gain = -loss.held_out;
        if is_sound && (gain > best_gain || ties_best) {
            trainee.keep(gain > best_gain)?;
            best_gain = best_gain.max(gain);
        }
        if gain > milestone_gain + PROGRESS || ties_best {
            (milestone, milestone_gain) = (check, gain.max(milestone_gain));
        }
        if trainee.is_hopeless(check) || check >= milestone + patience {
            break;
        }
    }
    Ok(losses)
}
