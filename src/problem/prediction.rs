//! Quantities that are predicted, and never compared with data.

use std::sync::Arc;

use rand::RngExt;
use rand_distr::StandardNormal;

use super::coordinates::Coordinates;
use super::noise::{Discrepancy, Noise, NoiseAt};
use crate::base::seed::Rng;
use crate::problem::expression::{Expression, Inputs};

/// An output or a prediction. In an expression, each is known by its position among all, the outputs first.
#[derive(Clone, Debug)]
pub struct Predictand {
    pub name: String,
    pub source: PredictandSource,
    /// It has no discrepancy, since that is part of the value that is measured.
    pub noise: Option<Noise>,
    pub discrepancy: Option<Discrepancy>,
    pub coordinates: Arc<Coordinates>,
}

#[derive(Clone, Debug)]
pub enum PredictandSource {
    /// The list at this position among those that a simulation has.
    Read(usize),
    Expression(Expression),
}

impl Predictand {
    /// The earlier predictands that it is made from.
    pub fn operands(&self, position: usize) -> Vec<usize> {
        match &self.source {
            PredictandSource::Read(_) => Vec::new(),
            PredictandSource::Expression(expression) => {
                (0..position).filter(|earlier| expression.uses_output(*earlier)).collect()
            }
        }
    }

    /// Whether its noise is an expression of the predictand at this position.
    pub fn noise_uses(&self, position: usize) -> bool {
        self.noise.iter().flat_map(Noise::settings).any(|setting| setting.uses_output(position))
    }

    /// `earlier` are the values of the predictands before it, and `read` a simulation's lists.
    pub fn evaluate(
        &self,
        theta: &[f64],
        earlier: &[Vec<f64>],
        read: &[Vec<f64>],
    ) -> Result<Vec<f64>, String> {
        match &self.source {
            PredictandSource::Read(list) => Ok(read.get(*list).cloned().unwrap_or_default()),
            PredictandSource::Expression(expression) => {
                expression.evaluate(Inputs { theta, seed: 0, outputs: earlier })
            }
        }
    }

    /// `clean` has the values of every predictand. The noise has the normal `scores` where there are any that are not NaN,
    /// and is otherwise drawn. NaN where it is not defined.
    pub fn add_noise(
        &self,
        values: Vec<f64>,
        theta: &[f64],
        clean: &[Vec<f64>],
        scores: &[f64],
        rng: &mut Rng,
    ) -> Vec<f64> {
        let Some(noise) = &self.noise else { return values };
        let noise = noise.at(Inputs { theta, seed: 0, outputs: clean }, values.len()).ok();
        let Some(noise) = noise.filter(|_| values.iter().all(|value| value.is_finite())) else {
            return vec![f64::NAN; values.len()];
        };
        let mut noisy = noise.draw(&values, rng).unwrap_or_else(|_| {
            noise.inverse(&values, &values.iter().map(|_| rng.sample(StandardNormal)).collect::<Vec<f64>>())
        });
        if let NoiseAt::Additive(additive) = &noise {
            for (at, score) in
                scores.iter().take(values.len()).enumerate().filter(|(_, score)| !score.is_nan())
            {
                noisy[at] = additive.with_score(at, values[at], *score);
            }
        }
        noisy
    }
}

/// The values of each predictand in one simulation; none where it could not be read or worked out. The first `outputs`
/// may be empty and still be a result.
pub fn evaluate_all(
    predictands: &[Predictand],
    outputs: usize,
    theta: &[f64],
    read: &[Vec<f64>],
) -> Vec<Vec<f64>> {
    let mut all: Vec<Vec<f64>> = Vec::new();
    for (position, predictand) in predictands.iter().enumerate() {
        let lacks_operand =
            predictand.operands(position).iter().any(|one| *one >= outputs && all[*one].is_empty());
        let values =
            predictand.evaluate(theta, &all, read).ok().filter(|_| !lacks_operand && !read.is_empty());
        all.push(values.unwrap_or_default());
    }
    all
}
