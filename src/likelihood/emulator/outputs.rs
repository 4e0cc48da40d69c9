//! The outputs side by side in one row, each on its own scale and under its own noise.

use std::ops::Range;

use super::scale::Scale;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::problem::expression::Inputs;
use crate::problem::noise::{NoiseAt, PreparedData};
use crate::problem::{Datum, Kind, Measurement, Noise, OutlierLaw, Outliers, Trial};

/// The weight of an error where nothing is observed. It matters only to draws of x.
const UNOBSERVED: f64 = 0.1;
/// The relative error that counts as one sd in an output which only sets another's noise.
const OF_SETTING: f64 = 0.1;

#[derive(Clone)]
pub struct EmulatedOutput {
    pub columns: Range<usize>,
    /// Absent if it is not compared with the data.
    pub noise: Option<Noise>,
    pub scale: Scale,
}

#[derive(Clone)]
pub struct EmulatedOutputs {
    pub each: Vec<EmulatedOutput>,
    /// Columns that are 0 in every run, where the noise leaves them so. In increasing order.
    pub zeros: Vec<usize>,
    pub outliers: Option<Outliers>,
}

/// One trial, as the noise takes it.
pub struct PreparedTrial {
    /// The data of each output that is compared.
    pub outputs: Vec<Option<PreparedData>>,
    pub count: f64,
    /// Whether its values may be outliers one by one.
    pub has_outliers: bool,
}

impl EmulatedOutput {
    pub fn noise_at(&self, theta: &[f64], outputs: &[Vec<f64>]) -> Option<NoiseAt<'_>> {
        self.noise.as_ref()?.at(Inputs { theta, seed: 0, outputs }, self.columns.len()).ok()
    }

    /// Whether its density can be had with no output mapped back from its scale.
    pub fn is_direct(&self) -> bool {
        self.noise.as_ref().is_none_or(|noise| {
            self.scale.is_that_of(noise) && !noise.settings().iter().any(|setting| setting.uses_outputs())
        })
    }
}

impl EmulatedOutputs {
    /// `measurement` has the observation's lengths, and a known density.
    pub fn unscaled(measurement: &Measurement) -> Self {
        let mut each: Vec<EmulatedOutput> = Vec::new();
        for (raw, observable) in measurement.outputs.iter().zip(&measurement.observables) {
            let first = each.last().map_or(0, |output| output.columns.end);
            let noise = raw.noise.clone().filter(|_| observable.kind != Some(Kind::Ignored));
            each.push(EmulatedOutput {
                columns: first..first + observable.length.unwrap_or(1),
                noise,
                scale: Scale::Identity,
            });
        }
        Self { each, zeros: Vec::new(), outliers: measurement.outliers.clone() }
    }

    pub fn width(&self) -> usize {
        self.each.last().map_or(0, |output| output.columns.end)
    }

    pub fn is_zero(&self, column: usize) -> bool {
        self.zeros.binary_search(&column).is_ok()
    }

    pub fn emulated(&self, clean: &[Vec<f64>]) -> Vec<f64> {
        self.each
            .iter()
            .zip(clean)
            .flat_map(|(output, values)| values.iter().map(|value| output.scale.apply(*value)))
            .collect()
    }

    pub fn clean(&self, emulated: &[f64]) -> Vec<Vec<f64>> {
        let clean = |output: &EmulatedOutput| {
            emulated[output.columns.clone()].iter().map(|value| output.scale.invert(*value)).collect()
        };
        self.each.iter().map(clean).collect()
    }

    /// A value that the noise rules out is left out here, and named by `impossible`.
    pub fn observe(&self, &Trial { x, censored, count, is_alone, .. }: &Trial) -> PreparedTrial {
        let prepare = |(index, output): (usize, &EmulatedOutput)| {
            let noise = output.noise.as_ref()?;
            let mut values: Vec<Datum> = x[output.columns.clone()].iter().copied().map(Datum::from).collect();
            censored
                .iter()
                .filter(|one| one.output == index)
                .for_each(|one| values[one.position].censored = Some(one.side));
            for (datum, column) in values.iter_mut().zip(output.columns.clone()) {
                if noise.rules_out(*datum) || self.is_zero(column) {
                    *datum = f64::NAN.into();
                }
            }
            Some(noise.prepare(values))
        };
        PreparedTrial {
            outputs: self.each.iter().enumerate().map(prepare).collect(),
            count,
            has_outliers: is_alone && self.outliers.is_some(),
        }
    }

    pub fn observe_all(&self, trials: &[Trial]) -> Vec<PreparedTrial> {
        trials.iter().map(|trial| self.observe(trial)).collect()
    }

    /// The log likelihood of trials that share these inputs.
    pub fn log_likelihood(&self, inputs: &[f64], clean: &[Vec<f64>], trials: &[PreparedTrial]) -> f64 {
        let Ok(outliers) = self.outliers_at(inputs, trials) else { return f64::NEG_INFINITY };
        self.sum(inputs, clean, trials, |index, noise, observed| match outliers {
            Some(law) => noise.with_outliers(&clean[index], observed, law).log_density,
            None => noise.log_density(&clean[index], observed),
        })
    }

    /// An error if a setting is out of range.
    fn outliers_at(&self, inputs: &[f64], trials: &[PreparedTrial]) -> Result<Option<OutlierLaw>, ()> {
        let outliers = self.outliers.as_ref().filter(|_| trials.iter().any(|trial| trial.has_outliers));
        outliers.map(|outliers| outliers.at(inputs).ok_or(())).transpose()
    }

    /// That each column of the only trial is an outlier.
    pub fn outlier_chances(&self, inputs: &[f64], clean: &[Vec<f64>], trial: &PreparedTrial) -> Vec<f64> {
        let law = self.outliers.as_ref().and_then(|outliers| outliers.at(inputs));
        let of_output = |(index, output): (usize, &EmulatedOutput)| {
            let chances = || {
                Some(
                    output
                        .noise_at(inputs, clean)?
                        .with_outliers(&clean[index], trial.outputs[index].as_ref()?, law?)
                        .chances,
                )
            };
            chances().unwrap_or_else(|| vec![f64::NAN; output.columns.len()])
        };
        self.each.iter().enumerate().flat_map(of_output).collect()
    }

    pub fn log_likelihood_of_emulated(
        &self,
        inputs: &[f64],
        emulated: &[f64],
        trials: &[PreparedTrial],
    ) -> f64 {
        if !self.each.iter().all(EmulatedOutput::is_direct) || trials.iter().any(|trial| trial.has_outliers) {
            return self.log_likelihood(inputs, &self.clean(emulated), trials);
        }
        self.sum(inputs, &[], trials, |index, noise, observed| {
            let locations = &emulated[self.each[index].columns.clone()];
            match noise {
                NoiseAt::Additive(additive) => additive.log_density(locations, observed),
                other => other.log_density(locations, observed),
            }
        })
    }

    /// The gradient of that by the emulated values. `None` unless every noise has a formula for its own.
    pub fn gradients(&self, inputs: &[f64], emulated: &[f64], trials: &[PreparedTrial]) -> Option<Vec<f64>> {
        if (0..self.each.len()).any(|output| self.sets_noise(output)) {
            return None;
        }
        let (clean, mut gradients) = (self.clean(emulated), vec![0.0; emulated.len()]);
        let outliers = self.outliers_at(inputs, trials).ok()?;
        for (index, output) in self.each.iter().enumerate() {
            let Some(noise) = output.noise_at(inputs, &[]) else { continue };
            let own = &mut gradients[output.columns.clone()];
            for trial in trials {
                stats::add_scaled(
                    own,
                    trial.count,
                    &noise.gradients(&clean[index], trial.outputs[index].as_ref()?, outliers)?,
                );
            }
            own.iter_mut()
                .zip(&clean[index])
                .for_each(|(derivative, value)| *derivative /= output.scale.derivative(*value));
        }
        Some(gradients)
    }

    pub fn noise_uses(&self, input: usize) -> bool {
        let noises = self.each.iter().filter_map(|output| output.noise.as_ref());
        noises.flat_map(Noise::settings).any(|setting| setting.uses_parameter(input))
            || self.outliers.as_ref().is_some_and(|outliers| outliers.uses_parameter(input))
    }

    fn sum(
        &self,
        inputs: &[f64],
        clean: &[Vec<f64>],
        trials: &[PreparedTrial],
        term: impl Fn(usize, &NoiseAt, &PreparedData) -> f64,
    ) -> f64 {
        let mut total = 0.0;
        for (index, output) in self.each.iter().enumerate().filter(|(_, output)| output.noise.is_some()) {
            let Some(noise) = output.noise_at(inputs, clean) else { return f64::NEG_INFINITY };
            total += trials
                .iter()
                .filter_map(|trial| Some(trial.count * term(index, &noise, trial.outputs[index].as_ref()?)))
                .sum::<f64>();
        }
        if total.is_nan() { f64::NEG_INFINITY } else { total }
    }

    /// Rows of errors in the emulated values, in units of the noise around `clean`. A row's length is then about the sd
    /// of the error that it makes in the log likelihood. `counts` says how often each column is observed.
    pub fn whiten(&self, errors: &Matrix, inputs: &[f64], clean: &[Vec<f64>], counts: &[f64]) -> Matrix {
        let interior = |(output, values): (&EmulatedOutput, &Vec<f64>)| {
            values.iter().map(|value| output.scale.interior(*value)).collect()
        };
        let clean: Vec<Vec<f64>> = self.each.iter().zip(clean).map(interior).collect();
        let most = stats::range(counts).1.max(1.0).sqrt();
        let mut whitened = Matrix::filled(errors.height(), errors.width(), 0.0);
        for (index, (output, values)) in self.each.iter().zip(&clean).enumerate() {
            let noise = output.noise_at(inputs, &clean);
            let sds = match &noise {
                Some(noise) => noise.sds(values),
                None if self.sets_noise(index) => {
                    values.iter().map(|value| OF_SETTING * UNOBSERVED * value.abs()).collect()
                }
                None => continue,
            };
            let weight = |(value, sd): (&f64, f64)| {
                Some((sd * output.scale.derivative(*value)).recip()).filter(|weight| weight.is_finite())
            };
            let weights: Vec<f64> = values.iter().zip(sds).map(|pair| weight(pair).unwrap_or(0.0)).collect();
            let first = output.columns.start;
            let part = Matrix::from_fn(errors.height(), weights.len(), |row, position| {
                errors.row(row)[first + position] * weights[position]
            });
            let part = match &noise {
                Some(noise) => noise.decorrelate(part),
                None => part,
            };
            let relevance: Vec<f64> =
                output.columns.clone().map(|column| counts[column].sqrt().max(UNOBSERVED * most)).collect();
            for (row, part) in whitened.rows_mut().zip(part.rows()) {
                (0..part.len())
                    .for_each(|position| row[first + position] = part[position] * relevance[position]);
            }
        }
        whitened
    }

    fn sets_noise(&self, output: usize) -> bool {
        let noises = self.each.iter().filter_map(|output| output.noise.as_ref());
        noises.flat_map(Noise::settings).any(|setting| setting.uses_output(output))
    }
}

/// How many of these trials have each column. With none, every column counts once.
pub fn observed_counts(trials: &[Trial], width: usize) -> Vec<f64> {
    let count = |column: usize| {
        trials.iter().filter(|trial| !trial.x[column].is_nan()).map(|trial| trial.count).sum()
    };
    (0..width).map(|column| if trials.is_empty() { 1.0 } else { count(column) }).collect()
}
