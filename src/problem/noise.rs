//! Observation noise that the engine adds to a simulator's output.

use rand::RngExt;
use rand_distr::{Gamma, Poisson, StandardNormal, StudentT};

use crate::expression::{Expression, Inputs};
use crate::seed::Rng;

/// Each setting has one value, or one for each value of the output.
#[derive(Clone, Debug)]
pub enum Noise {
    Normal {
        sd: Expression,
    },
    LogNormal {
        sigma: Expression,
    },
    StudentT {
        df: Expression,
        scale: Expression,
    },
    Poisson,
    /// Variance = mean + dispersion × mean².
    NegativeBinomial {
        dispersion: Expression,
    },
}

impl Noise {
    pub fn settings(&self) -> Vec<&Expression> {
        match self {
            Self::Normal { sd: only } | Self::LogNormal { sigma: only } => vec![only],
            Self::NegativeBinomial { dispersion } => vec![dispersion],
            Self::StudentT { df, scale } => vec![df, scale],
            Self::Poisson => Vec::new(),
        }
    }

    pub fn add(&self, clean: &[f64], inputs: Inputs, rng: &mut Rng) -> Result<Vec<f64>, String> {
        let settings: Vec<Vec<f64>> =
            self.settings().iter().map(|s| s.evaluate(inputs)).collect::<Result<_, _>>()?;
        if let Some(misfit) = settings.iter().find(|values| ![1, clean.len()].contains(&values.len())) {
            return Err(format!("its scale has {} values, and the output has {}", misfit.len(), clean.len()));
        }
        if let Some(bad) = settings.iter().flatten().find(|value| !(0.0..f64::INFINITY).contains(*value)) {
            return Err(format!("its scale is {bad}"));
        }
        let noisy = |(index, &value): (usize, &f64)| {
            let setting = |which: usize| settings[which][index % settings[which].len()];
            self.draw(value, setting, rng)
                .ok_or_else(|| format!("it is not defined around the value {value}"))
        };
        clean.iter().enumerate().map(noisy).collect()
    }

    fn draw(&self, value: f64, setting: impl Fn(usize) -> f64, rng: &mut Rng) -> Option<f64> {
        match self {
            Self::Normal { .. } => Some(value + setting(0) * rng.sample::<f64, _>(StandardNormal)),
            Self::LogNormal { .. } => {
                (value >= 0.0).then(|| value * (setting(0) * rng.sample::<f64, _>(StandardNormal)).exp())
            }
            Self::StudentT { .. } => Some(value + setting(1) * rng.sample(StudentT::new(setting(0)).ok()?)),
            Self::NegativeBinomial { .. } if setting(0) > 1e-12 => {
                poisson(value * rng.sample(Gamma::new(setting(0).recip(), setting(0)).ok()?), rng)
            }
            Self::Poisson | Self::NegativeBinomial { .. } => poisson(value, rng),
        }
    }
}

fn poisson(mean: f64, rng: &mut Rng) -> Option<f64> {
    // A solver's rounding leaves an empty compartment slightly negative.
    if (-1e-6..=0.0).contains(&mean) { Some(0.0) } else { Some(rng.sample(Poisson::new(mean).ok()?)) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seed::Seed;
    use crate::stats;

    #[test]
    fn each_noise_has_its_exact_mean_and_variance() {
        let number = |value: f64| Expression::numbers(vec![value]);
        let spread = 0.09_f64.exp();
        for (noise, mean, variance) in [
            (Noise::Normal { sd: Expression::parameters(0..1) }, 10.0, 4.0),
            (Noise::LogNormal { sigma: number(0.3) }, 10.0 * spread.sqrt(), 100.0 * spread * (spread - 1.0)),
            (Noise::StudentT { df: number(10.0), scale: number(2.0) }, 10.0, 5.0),
            (Noise::Poisson, 10.0, 10.0),
            (Noise::NegativeBinomial { dispersion: number(0.2) }, 10.0, 30.0),
        ] {
            let inputs = Inputs { theta: &[2.0], ..Inputs::default() };
            let draws = noise.add(&[10.0; 40_000], inputs, &mut Seed::new(1).rng()).unwrap();
            let squares: Vec<f64> = draws.iter().map(|draw| (draw - mean).powi(2)).collect();
            assert!((stats::mean(&draws) - mean).abs() < 4.0 * stats::sd(&draws) / 200.0, "{noise:?}");
            assert!(
                (stats::mean(&squares) - variance).abs() < 4.0 * stats::sd(&squares) / 200.0,
                "{noise:?}"
            );
        }
    }
}
