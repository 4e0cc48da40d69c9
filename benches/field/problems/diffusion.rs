//! Choices and response times under the drift diffusion model (Ratcliff 1978).

use rand::RngExt;

use super::lapses::Lapses;
use super::wiener::{Bound, Passage, Wiener};
use crate::Rng;
use crate::case::{Case, InputFile, Reference, Simulator};
use crate::draws::Draws;
use crate::exact::PARTICLES;
use crate::prior::{self, Prior};

const OUTPUTS: &str = "outputs:\n  choice: {column: 1}\n  rt: {column: 2}";

#[derive(Clone, Copy)]
pub enum Conditions {
    One,
    /// Every other trial has high conflict, which changes the drift.
    Two,
}

struct Trial {
    bound: Bound,
    response_time: f64,
    conflict: f64,
}

/// The `lapse_rate` is the share of trials that are guesses, after up to six seconds.
pub fn case(count: usize, conditions: Conditions, lapse_rate: f64, rng: &mut Rng) -> Case {
    let mut parameters = vec![
        Prior::Uniform { min: -1.0, max: 2.5 }.named("v"),
        Prior::Uniform { min: 0.8, max: 3.5 }.named("a"),
        Prior::Uniform { min: 0.3, max: 0.7 }.named("z"),
        Prior::Uniform { min: 0.05, max: 1.0 }.named("t"),
    ];
    let mut headings = vec!["choice".to_owned(), "rt".to_owned()];
    let observed = match conditions {
        Conditions::One => "trials.csv",
        Conditions::Two => {
            parameters.push(Prior::Uniform { min: -2.0, max: 1.0 }.named("dv"));
            headings.push("conflict".to_owned());
            "{file: trials.csv, conditions: [conflict]}"
        }
    };
    let truth = prior::sample_interior(&parameters, rng);
    let mut trials: Vec<Trial> =
        (0..count).map(|index| conditions.simulate(&truth, (index % 2) as f64, rng)).collect();
    let guesses = (lapse_rate * count as f64) as usize;
    for trial in &mut trials[..guesses] {
        trial.bound = if rng.random() { Bound::Upper } else { Bound::Lower };
        trial.response_time = rng.random_range(2.0..6.0);
    }
    let lapses = if guesses > 0 {
        Lapses::among(trials.iter().map(|trial| trial.response_time))
    } else {
        Lapses::Never
    };
    let rows: Vec<Vec<f64>> =
        trials.iter().map(|trial| [trial.outputs(), vec![trial.conflict]].concat()).collect();
    let dimension = parameters.len();
    Case {
        parameters,
        sections: format!("{OUTPUTS}\nobserved: {observed}{}", lapses.section()),
        files: vec![InputFile { name: "trials.csv", text: Draws::from_rows(headings, &rows).to_csv() }],
        simulator: Simulator::stochastic(move |inputs, rng| {
            let conflict = inputs.get(dimension).copied().unwrap_or_default();
            conditions.simulate(inputs, conflict, rng).outputs()
        }),
        log_likelihood: Box::new(move |theta| {
            let term = |trial: &Trial| {
                let passage = Passage { bound: trial.bound, time: trial.response_time - theta[3] };
                lapses.around(conditions.process(theta, trial.conflict).log_density(passage))
            };
            trials.iter().map(term).sum()
        }),
        reference: Reference::Smc { particles: PARTICLES },
        truth: Some(truth),
    }
}

impl Conditions {
    fn process(self, theta: &[f64], conflict: f64) -> Wiener {
        let drift = match self {
            Self::One => theta[0],
            Self::Two => theta[0] + conflict * theta[4],
        };
        Wiener { drift, separation: theta[1], start: theta[2] }
    }

    fn simulate(self, theta: &[f64], conflict: f64, rng: &mut Rng) -> Trial {
        let Passage { bound, time } = self.process(theta, conflict).sample(rng);
        Trial { bound, response_time: theta[3] + time, conflict }
    }
}

impl Trial {
    fn outputs(&self) -> Vec<f64> {
        let choice = match self.bound {
            Bound::Lower => 0.0,
            Bound::Upper => 1.0,
        };
        vec![choice, self.response_time]
    }
}
