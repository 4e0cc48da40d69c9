//! From a simulation's outputs to x, the row that the flow models: noise, then summaries.

use super::{Cause, Failure, Job, Noise};
use crate::expression::{Expression, Inputs};
use crate::seed::Seed;

/// A named stretch of x: an output as it is, or a summary.
#[derive(Clone, Debug)]
pub struct Piece {
    pub name: String,
    pub expression: Expression,
    /// The observation's length, once that is known.
    pub length: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Measurement {
    /// Each output's name and noise.
    pub noises: Vec<(String, Option<Noise>)>,
    pub pieces: Vec<Piece>,
}

impl Measurement {
    pub fn adds_noise(&self) -> bool {
        self.noises.iter().any(|(_, noise)| noise.is_some())
    }

    /// Each `copy` of one simulation has noise of its own.
    pub fn measure(&self, job: &Job, outputs: &[Vec<f64>], copy: usize) -> Result<Vec<f64>, Failure> {
        let mut noisy = Vec::new();
        if self.adds_noise() {
            let (theta, rng) = (&job.theta[..], &mut Seed::new(job.seed.into()).child("noise", copy).rng());
            for ((name, noise), clean) in self.noises.iter().zip(outputs) {
                let added =
                    noise.as_ref().map(|noise| noise.add(clean, Inputs { theta, seed: 0, outputs }, rng));
                let failed =
                    |cause| Cause::Measurement.because(format!("cannot add noise to `{name}`: {cause}"));
                noisy.push(added.transpose().map_err(failed)?.unwrap_or_else(|| clean.clone()));
            }
        }
        let inputs = Inputs { outputs: if noisy.is_empty() { outputs } else { &noisy }, ..Inputs::default() };
        let mut x = Vec::new();
        for Piece { name, expression, length } in &self.pieces {
            let failed = |cause| Cause::Measurement.because(format!("cannot work out `{name}`: {cause}"));
            let values = expression.evaluate(inputs).map_err(failed)?;
            if let Some(length) = length.filter(|length| *length != values.len()) {
                let detail =
                    format!("gave {} values for `{name}`, and the observation has {length}", values.len());
                return Err(Cause::Length.because(detail));
            }
            if let Some(bad) = values.iter().find(|value| !value.is_finite()) {
                return Err(failed(format!("it holds {bad}")));
            }
            x.extend(values);
        }
        Ok(x)
    }

    /// The name of each column of x.
    pub fn column_names(&self) -> Vec<String> {
        self.pieces.iter().flat_map(|piece| column_names(&piece.name, piece.length.unwrap_or(1))).collect()
    }
}

/// The name itself for one value, and otherwise `name[1]`, `name[2]` and so on.
pub fn column_names(name: &str, length: usize) -> Vec<String> {
    (1..=length)
        .map(|position| if length == 1 { name.to_owned() } else { format!("{name}[{position}]") })
        .collect()
}
