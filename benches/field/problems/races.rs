//! Trials whose times are lognormal: in a race of two, and under a deadline.

use statrs::distribution::{ContinuousCDF, Normal};

use crate::case::{Case, InputFile, Reference, Simulator};
use crate::draws::Draws;
use crate::exact::PARTICLES;
use crate::prior::{self, Parameter, Prior};
use crate::{Rng, noise};

const DEADLINE: f64 = 1.5;
const TOO_LATE: f64 = 9999.0;

struct Trials {
    parameters: Vec<Parameter>,
    truth: Vec<f64>,
    count: usize,
    outputs: &'static [&'static str],
    simulate: fn(&[f64], &mut Rng) -> Vec<f64>,
    log_density: fn(&[f64], &[f64]) -> f64,
}

impl Trials {
    fn observe(self, rng: &mut Rng) -> Case {
        let Self { parameters, truth, count, outputs, simulate, log_density } = self;
        let rows: Vec<Vec<f64>> = (0..count).map(|_| simulate(&truth, rng)).collect();
        let columns: String =
            (1..).zip(outputs).map(|(column, name)| format!("  {name}: {{column: {column}}}\n")).collect();
        let text = Draws::from_rows(outputs.iter().map(|name| (*name).to_owned()).collect(), &rows).to_csv();
        Case {
            parameters,
            sections: format!("outputs:\n{columns}observed: trials.csv"),
            files: vec![InputFile { name: "trials.csv", text }],
            simulator: Simulator::stochastic(simulate),
            log_likelihood: Box::new(move |theta| rows.iter().map(|row| log_density(theta, row)).sum()),
            reference: Reference::Smc { particles: PARTICLES },
            truth: Some(truth),
        }
    }
}

fn log_survival(time: f64, mu: f64, sigma: f64) -> f64 {
    Normal::standard().sf((time.ln() - mu) / sigma).ln()
}

pub fn race(rng: &mut Rng) -> Case {
    let (mu, sigma) = (Prior::Uniform { min: -1.5, max: 0.5 }, Prior::Uniform { min: 0.2, max: 1.0 });
    let parameters = vec![
        mu.named("mu1"),
        mu.named("mu2"),
        sigma.named("sigma"),
        Prior::Uniform { min: 0.1, max: 0.5 }.named("delay"),
    ];
    let trials = Trials {
        truth: prior::sample_interior(&parameters, rng),
        parameters,
        count: 400,
        outputs: &["choice", "rt"],
        simulate: |theta, rng| {
            let [first, second] = [0, 1].map(|own| (theta[own] + theta[2] * prior::normal(rng)).exp());
            vec![f64::from(second < first), theta[3] + first.min(second)]
        },
        log_density: |theta, row| match (row[0] as usize, row[1] - theta[3]) {
            (winner, time) if time > 0.0 => {
                noise::lognormal(time, theta[winner].exp(), theta[2])
                    + log_survival(time, theta[1 - winner], theta[2])
            }
            _ => f64::NEG_INFINITY,
        },
    };
    trials.observe(rng)
}

/// A quarter of the times are past it.
pub fn deadline(rng: &mut Rng) -> Case {
    let trials = Trials {
        parameters: vec![
            Prior::Uniform { min: -1.5, max: 1.5 }.named("mu"),
            Prior::Uniform { min: 0.1, max: 1.5 }.named("sigma"),
        ],
        truth: vec![0.0, 0.6],
        count: 60,
        outputs: &["time"],
        simulate: |theta, rng| {
            vec![
                Some((theta[0] + theta[1] * prior::normal(rng)).exp())
                    .filter(|time| *time < DEADLINE)
                    .unwrap_or(TOO_LATE),
            ]
        },
        log_density: |theta, row| match row[0] {
            TOO_LATE => log_survival(DEADLINE, theta[0], theta[1]),
            time => noise::lognormal(time, theta[0].exp(), theta[1]),
        },
    };
    trials.observe(rng)
}
