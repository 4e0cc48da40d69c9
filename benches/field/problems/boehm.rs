//! The dimers of STAT5A and STAT5B in a cell and its nucleus (Boehm et al. 2014), with rates that may span ten decades.

use std::path::Path;

use nalgebra::{SMatrix, SVector};

use crate::case::{Case, Reference, Simulator};
use crate::draws::read_text;
use crate::exact::PARTICLES;
use crate::prior::Prior;
use crate::{Fallible, noise};

const NAMES: [&str; 9] = [
    "decay",
    "export_mixed",
    "export_pure",
    "import_mixed",
    "import_pure",
    "binding",
    "sd_a",
    "sd_b",
    "sd_ratio",
];
const TIMES: usize = 16;
const STEPS: usize = 6;
const CYTOPLASM_OVER_NUCLEUS: f64 = 1.4 / 0.45;
const SHARE_OF_A: f64 = 0.693;
const SPECIFICITY: f64 = 0.107;

/// A and B, their dimers AA, AB and BB, and those in the nucleus.
type State = SVector<f64, 8>;

/// The slope, and its Jacobian.
fn kinetics(theta: &[f64], time: f64, state: &State) -> (State, SMatrix<f64, 8, 8>) {
    let (rate, mut slope, mut jacobian) =
        (1.25e-7 * (-theta[0] * time).exp() * theta[5], State::zeros(), SMatrix::zeros());
    let mut react = |change: &[(usize, f64)], speed: f64, by: &[(usize, f64)]| {
        for &(species, count) in change {
            slope[species] += count * speed;
            by.iter().for_each(|&(other, derivative)| jacobian[(species, other)] += count * derivative);
        }
    };
    for (dimer, [a, b]) in (2..).zip([[0, 0], [0, 1], [1, 1]]) {
        let (nuclear, [export, import]) = (dimer + 3, [1, 3].map(|mixed| theta[mixed + usize::from(a == b)]));
        let back = CYTOPLASM_OVER_NUCLEUS.recip();
        react(
            &[(a, -1.0), (b, -1.0), (dimer, 1.0)],
            rate * state[a] * state[b],
            &[(a, rate * state[b]), (b, rate * state[a])],
        );
        react(&[(dimer, -1.0), (nuclear, CYTOPLASM_OVER_NUCLEUS)], import * state[dimer], &[(dimer, import)]);
        react(&[(nuclear, -1.0), (a, back), (b, back)], export * state[nuclear], &[(nuclear, export)]);
    }
    (slope, jacobian)
}

/// Each observable at all times in turn, by the Rosenbrock method ROS2.
fn solve(theta: &[f64], times: &[f64]) -> Vec<f64> {
    let (mut state, mut now, mut values) = (State::zeros(), 0.0, vec![0.0; 3 * TIMES]);
    (state[0], state[1]) = (207.6 * SHARE_OF_A, 207.6 * (1.0 - SHARE_OF_A));
    for (at, &time) in times.iter().enumerate() {
        let dt = (time - now) / STEPS as f64;
        for middle in (0..STEPS).map(|step| now + (step as f64 + 0.5) * dt) {
            let (slope, jacobian) = kinetics(theta, middle, &state);
            let factors = (SMatrix::identity() - jacobian * (dt * (1.0 - 0.5_f64.sqrt()))).lu();
            let first = factors.solve(&slope).unwrap_or_default();
            let second = factors
                .solve(&(kinetics(theta, middle, &(state + first * dt)).0 - first * 2.0))
                .unwrap_or_default();
            state += (first * 1.5 + second * 0.5) * dt;
        }
        now = time;
        let bound =
            [state[3] + 2.0 * SPECIFICITY * state[2], state[3] + 2.0 * (1.0 - SPECIFICITY) * state[4]];
        let all = [bound[0] + SPECIFICITY * state[0], bound[1] + (1.0 - SPECIFICITY) * state[1]];
        for (output, share) in
            [bound[0] / all[0], bound[1] / all[1], all[0] / (all[0] + all[1])].iter().enumerate()
        {
            values[output * TIMES + at] = 100.0 * share;
        }
    }
    values
}

pub fn case(outside: &Path) -> Fallible<Case> {
    let text = read_text(&outside.join("boehm/measurementData_Boehm_JProteomeRes2014.tsv"))?;
    let column = |index: usize| {
        text.lines()
            .skip(1)
            .map(|line| line.split('\t').nth(index)?.parse().ok())
            .collect::<Option<Vec<f64>>>()
    };
    let (observed, mut times) =
        column(3).zip(column(4)).ok_or("Boehm's table lacks a measurement or a time")?;
    times.truncate(TIMES);
    let (mut outputs, mut data) = (String::new(), String::new());
    for (index, (sd, values)) in NAMES[6..].iter().zip(observed.chunks(TIMES)).enumerate() {
        let columns = Vec::from_iter(index * TIMES + 1..=(index + 1) * TIMES);
        outputs += &format!("  y{index}: {{column: {columns:?}, noise: {{normal: {{sd: {sd}}}}}}}\n");
        data += &format!("\n  y{index}: {values:?}");
    }
    let values = move |theta: &[f64]| solve(theta, &times);
    Ok(Case {
        parameters: NAMES.map(|name| Prior::LogUniform { min: 1e-5, max: 1e5 }.named(name)).into(),
        sections: format!("outputs:\n{outputs}observed:{data}"),
        files: Vec::new(),
        simulator: Simulator::deterministic(values.clone()),
        log_likelihood: Box::new(move |theta| {
            observed
                .iter()
                .zip(values(theta))
                .enumerate()
                .map(|(at, (y, mean))| noise::normal(*y, mean, theta[6 + at / TIMES]))
                .sum()
        }),
        reference: Reference::Smc { particles: 2 * PARTICLES },
        truth: None,
    })
}
