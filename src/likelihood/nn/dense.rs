//! Dense layers that are trained in candle, op by op: those of the stacked flows and of learnt summaries.

use candle_core::{Device, Result, Tensor, Var};
use candle_nn::{AdamW, Linear, Optimizer, ParamsAdamW};
use rand::RngExt;
use rand::seq::SliceRandom;

use super::buffer::Buffer;
use super::losses::{Loss, Losses};
use super::training::{self, Checkpoint, Split, Trainee};
use crate::base::error::{self, Error};
use crate::base::event::Stop;
use crate::base::seed::{Rng, Seed};

const CHECKS: usize = 20;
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
    /// Each row's origin; a tenth of the origins is held out.
    pub origins: &'a [usize],
    pub steps: usize,
    pub batch: usize,
    pub rate: f32,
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
    pub fn train(
        &mut self,
        descent: &Descent,
        loss: impl Fn(&[Linear], &[u32]) -> Result<Tensor>,
    ) -> error::Result<Losses> {
        let mut rng = descent.seed.rng();
        let rows = Split::new(descent.origins, 0, MOST_HELD_OUT, &mut rng);
        if rows.held_out.is_empty() || rows.training.is_empty() {
            return Ok(Losses::default());
        }
        let mut trainee = Descending::new(self, descent, loss, rows, rng).map_err(broken)?;
        training::train(&mut trainee, CHECKS, descent.stop)
    }
}

/// Layers in training.
struct Descending<'a, F> {
    kept: &'a mut Layers,
    descent: &'a Descent<'a>,
    loss: F,
    rows: Split,
    rng: Rng,
    tensors: Vec<Tensor>,
    optimiser: AdamW,
    at_first: Loss,
}

impl<'a, F: Fn(&[Linear], &[u32]) -> Result<Tensor>> Descending<'a, F> {
    fn new(kept: &'a mut Layers, descent: &'a Descent, loss: F, rows: Split, rng: Rng) -> Result<Self> {
        let variables: Vec<Var> = kept.tensors()?.iter().map(Var::from_tensor).collect::<Result<_>>()?;
        let tensors = variables.iter().map(|variable| variable.as_tensor().clone()).collect();
        let optimiser =
            AdamW::new(variables, ParamsAdamW { beta2: 0.99, weight_decay: 0.05, ..ParamsAdamW::default() })?;
        let at_first = Loss { training: 0.0, held_out: 0.0 };
        let untrained = Self { kept, descent, loss, rows, rng, tensors, optimiser, at_first };
        Ok(Self { at_first: untrained.measure()?, ..untrained })
    }

    /// The mean losses, less those at first.
    fn measure(&self) -> Result<Loss> {
        let (linears, batch) = (paired(&self.tensors), self.descent.batch);
        let mean = |rows: &[u32]| -> Result<f64> {
            let sum = |chunk: &[u32]| {
                Ok(f64::from((self.loss)(&linears, chunk)?.to_scalar::<f32>()?) * chunk.len() as f64)
            };
            Ok(rows.chunks(batch).map(sum).sum::<Result<f64>>()? / rows.len() as f64)
        };
        Ok(Loss {
            training: mean(&self.rows.watched)? - self.at_first.training,
            held_out: mean(&self.rows.held_out)? - self.at_first.held_out,
        })
    }
}

impl<F: Fn(&[Linear], &[u32]) -> Result<Tensor>> Trainee for Descending<'_, F> {
    fn advance(&mut self, check: usize) -> error::Result<Checkpoint> {
        let Descent { steps, batch, rate, stop, .. } = *self.descent;
        let (linears, between_checks) = (paired(&self.tensors), steps.div_ceil(CHECKS));
        for step in check * between_checks..(check + 1) * between_checks {
            stop.check()?;
            self.optimiser.set_learning_rate(training::rate_at(rate, step, CHECKS * between_checks).into());
            let rows = self.rows.training.partial_shuffle(&mut self.rng, batch).0;
            (self.loss)(&linears, rows)
                .and_then(|loss| self.optimiser.backward_step(&loss))
                .map_err(broken)?;
        }
        let loss = self.measure().map_err(broken)?;
        Ok(Checkpoint { loss, is_sound: loss.held_out < 0.0, ties_best: false })
    }

    fn keep(&mut self, _: bool) -> error::Result<()> {
        let flat = self.tensors.iter().map(|tensor| tensor.flatten_all()?.to_vec1());
        self.kept.weights = Buffer::of(&flat.collect::<Result<Vec<Vec<f32>>>>().map_err(broken)?.concat());
        Ok(())
    }
}

pub fn broken(error: candle_core::Error) -> Error {
    Error::Inference(format!("the flow could not be evaluated: {error}"))
}

fn paired(tensors: &[Tensor]) -> Vec<Linear> {
    tensors.chunks(2).map(|pair| Linear::new(pair[0].clone(), Some(pair[1].clone()))).collect()
}

pub fn select(table: &Tensor, rows: &[u32]) -> Result<Tensor> {
    table.index_select(&Tensor::new(rows, &Device::Cpu)?, 0)
}
