//! Dense layers that are trained in candle, op by op: those of the stacked flows and of learnt summaries.

use candle_core::{Device, Result, Tensor, Var};
use candle_nn::{AdamW, Linear, Optimizer, ParamsAdamW};
use rand::RngExt;
use rand::seq::SliceRandom;

use super::buffer::Buffer;
use super::folds::fold;
use super::losses::{Loss, Losses};
use crate::base::event::Stop;
use crate::base::seed::{Seed, stratified};

const CHECKS: usize = 20;
const PATIENCE: usize = 5;
const MOST_HELD_OUT: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LayerShape {
    pub outputs: usize,
    pub inputs: usize,
}

/// A layer before training.
#[derive(Clone, Copy)]
pub struct NewLayer {
    pub outputs: usize,
    pub inputs: usize,
    /// The gain of its random weights.
    pub gain: f32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Layers {
    pub shapes: Vec<LayerShape>,
    /// Each layer's matrix, then its bias.
    pub weights: Buffer,
}

/// How to train.
pub struct Descent<'a> {
    /// Each row's group; a tenth of the groups is held out.
    pub groups: &'a [usize],
    pub steps: usize,
    pub batch: usize,
    pub rate: f64,
    pub seed: Seed,
    pub stop: &'a Stop,
}

impl Layers {
    pub fn initial(layers: &[NewLayer], seed: Seed) -> Self {
        let (mut rng, mut values) = (seed.rng(), Vec::new());
        for &NewLayer { outputs, inputs, gain } in layers {
            let bound = gain * (3.0 / inputs as f32).sqrt();
            values.extend((0..outputs * (inputs + 1)).map(|_| rng.random_range(-bound..bound)));
        }
        let shapes =
            layers.iter().map(|&NewLayer { outputs, inputs, .. }| LayerShape { outputs, inputs }).collect();
        Self { shapes, weights: Buffer::of(&values) }
    }

    fn tensors(&self) -> Result<Vec<Tensor>> {
        let mut rest = &self.weights[..];
        let shapes = self
            .shapes
            .iter()
            .flat_map(|&LayerShape { outputs, inputs }| [vec![outputs, inputs], vec![outputs]]);
        let take = |shape: Vec<usize>| {
            Tensor::from_slice(
                rest.split_off(..shape.iter().product()).unwrap_or_default(),
                shape,
                &Device::Cpu,
            )
        };
        shapes.map(take).collect()
    }

    pub fn linears(&self) -> Result<Vec<Linear>> {
        Ok(paired(&self.tensors()?))
    }

    /// Minimises `loss`, the mean over the given rows, and keeps the weights that did best on held-out rows.
    /// It ends early, with no error, if it is asked to stop.
    pub fn train(
        &mut self,
        descent: &Descent,
        loss: impl Fn(&[Linear], &[u32]) -> Result<Tensor>,
    ) -> Result<Losses> {
        let mut losses = Losses::default();
        let Descent { groups, steps, batch, rate, seed, stop } = *descent;
        let (mut held_out, mut training): (Vec<u32>, Vec<u32>) =
            (0..groups.len() as u32).partition(|row| fold(groups[*row as usize]) == 0);
        if held_out.is_empty() || training.is_empty() {
            return Ok(losses);
        }
        let mut rng = seed.rng();
        held_out.shuffle(&mut rng);
        held_out.truncate(MOST_HELD_OUT);
        let watched: Vec<u32> = stratified(training.len(), 4 * batch).map(|row| training[row]).collect();
        let mean_loss = |linears: &[Linear], rows: &[u32]| -> Result<f64> {
            let weighted = |chunk: &[u32]| {
                Ok(f64::from(loss(linears, chunk)?.to_scalar::<f32>()?) * chunk.len() as f64
                    / rows.len() as f64)
            };
            rows.chunks(batch).map(weighted).sum()
        };
        let variables: Vec<Var> = self.tensors()?.iter().map(Var::from_tensor).collect::<Result<_>>()?;
        let tensors: Vec<Tensor> = variables.iter().map(|variable| variable.as_tensor().clone()).collect();
        let mut optimiser =
            AdamW::new(variables, ParamsAdamW { beta2: 0.99, weight_decay: 0.05, ..ParamsAdamW::default() })?;
        let (linears, between_checks) = (paired(&tensors), steps.div_ceil(CHECKS));
        let at_first =
            Loss { training: mean_loss(&linears, &watched)?, held_out: mean_loss(&linears, &held_out)? };
        let (mut best_loss, mut best_check) = (at_first.held_out, 0);
        for check in 0..CHECKS {
            for step in check * between_checks..(check + 1) * between_checks {
                if stop.check().is_err() {
                    return Ok(losses);
                }
                let cosine = 0.5
                    * (1.0 + (std::f64::consts::PI * step as f64 / (CHECKS * between_checks) as f64).cos());
                optimiser.set_learning_rate(rate * cosine * ((step + 1) as f64 / 20.0).min(1.0));
                optimiser.backward_step(&loss(&linears, training.partial_shuffle(&mut rng, batch).0)?)?;
            }
            let reached = mean_loss(&linears, &held_out)?;
            losses.push(Loss {
                training: mean_loss(&linears, &watched)? - at_first.training,
                held_out: reached - at_first.held_out,
            });
            if reached < best_loss {
                (best_loss, best_check) = (reached, check);
                let flat: Vec<Vec<f32>> =
                    tensors.iter().map(|tensor| tensor.flatten_all()?.to_vec1()).collect::<Result<_>>()?;
                self.weights = Buffer::of(&flat.concat());
            } else if check >= best_check + PATIENCE {
                break;
            }
        }
        Ok(losses)
    }
}

fn paired(tensors: &[Tensor]) -> Vec<Linear> {
    tensors.chunks(2).map(|pair| Linear::new(pair[0].clone(), Some(pair[1].clone()))).collect()
}

pub fn select(table: &Tensor, rows: &[u32]) -> Result<Tensor> {
    table.index_select(&Tensor::new(rows, &Device::Cpu)?, 0)
}
