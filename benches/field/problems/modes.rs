//! Small deterministic problems whose posteriors have separate modes.

use std::f64::consts::TAU;

use crate::case::{Case, Reference, Simulator};
use crate::prior::{self, Parameter, Prior};
use crate::{Rng, noise};

/// A star's velocity on 14 nights.
pub struct Nights {
    times: [f64; 14],
    velocities: [f64; 14],
    sd: f64,
    periods: Prior,
}

/// Its periods of 5.4, 4.5 and 6.5 days hold 0.74, 0.12 and 0.11.
pub const TWO_WEEKS_APART: Nights = Nights {
    times: [0.07, 1.07, 1.94, 2.95, 4.0, 5.05, 6.04, 30.09, 30.91, 32.0, 32.97, 34.02, 34.91, 35.97],
    velocities: [-0.63, -0.48, 1.84, 0.69, -1.51, -0.46, 0.33, -0.4, -1.47, -0.55, -0.43, 0.5, 1.24, -0.69],
    sd: 0.6,
    periods: Prior::Uniform { min: 3.0, max: 10.0 },
};
/// Those of 2.6, 1.6 and 0.72 days hold 0.79, 0.13 and 0.08.
pub const IN_A_ROW: Nights = Nights {
    times: [0.0, 0.98, 1.97, 3.01, 4.02, 5.0, 6.01, 6.98, 8.0, 8.98, 10.0, 10.99, 12.03, 13.0],
    velocities: [-1.41, 1.16, -0.92, -0.58, -0.09, -1.13, 0.6, -0.09, -0.85, 1.45, -0.78, 0.71, -0.31, -1.79],
    sd: 0.4,
    periods: Prior::Uniform { min: 0.7, max: 4.0 },
};

fn case(
    parameters: Vec<Parameter>,
    observed: Vec<f64>,
    sd: f64,
    solve: impl Fn(&[f64]) -> Vec<f64> + Clone + Send + Sync + 'static,
) -> Case {
    Case {
        parameters,
        sections: format!("outputs:\n  y: {{noise: {{normal: {{sd: {sd}}}}}}}\nobserved:\n  y: {observed:?}"),
        files: Vec::new(),
        simulator: Simulator::deterministic(solve.clone()),
        log_likelihood: Box::new(move |theta| {
            noise::independent(&observed, &solve(theta), |y, mean| noise::normal(y, mean, sd))
        }),
        // The modes' masses rest on the weights more than on the moves.
        reference: Reference::Smc { particles: 50_000 },
        truth: None,
    }
}

impl Nights {
    pub fn case(self) -> Case {
        let parameters = vec![
            self.periods.named("period"),
            Prior::Uniform { min: 0.0, max: 3.0 }.named("amplitude"),
            Prior::Uniform { min: 0.0, max: 1.0 }.named("phase"),
        ];
        case(parameters, self.velocities.into(), self.sd, move |theta| {
            self.times.iter().map(|time| theta[1] * (TAU * (time / theta[0] - theta[2])).cos()).collect()
        })
    }
}

/// A drug's level after a dose by mouth, which is the same if its absorption and elimination change places.
pub fn flip_flop(rng: &mut Rng) -> Case {
    let rate = Prior::LogUniform { min: 0.05, max: 3.0 };
    let parameters = vec![
        rate.named("absorption"),
        rate.named("elimination"),
        Prior::LogUniform { min: 0.2, max: 10.0 }.named("volume"),
    ];
    let levels = |theta: &[f64]| {
        let level = |time: &f64| {
            theta[0] * ((-theta[1] * time).exp() - (-theta[0] * time).exp())
                / (theta[2] * (theta[0] - theta[1]))
        };
        [0.25, 0.5, 1.0, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0, 24.0].iter().map(level).collect::<Vec<f64>>()
    };
    let (clean, sd) = (levels(&[1.2, 0.25, 2.0]), 0.001);
    case(parameters, clean.iter().map(|level| level + sd * prior::normal(rng)).collect(), sd, levels)
}
