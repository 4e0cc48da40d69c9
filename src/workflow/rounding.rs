//! θ as a program reads it, which must be one that the prior admits however few digits a placeholder has.

use crate::base::math::stats;
use crate::base::seed::Seed;
use crate::problem::{Domain, Prior, Problem};
use crate::simulator::{Mode, Program};

/// The first step towards an inner point is this many halvings of the way.
const HALVINGS: i32 = 56;
/// Draws that may be tried in search of a θ that rounding leaves inside the prior.
const DRAWS: usize = 1000;

fn rounded(program: &Program, prior: &Prior, inputs: &[f64]) -> Vec<f64> {
    let write = |(column, value): (usize, &f64)| {
        if column < prior.width() { program.as_written(column, *value) } else { *value }
    };
    inputs.iter().enumerate().map(write).collect()
}

/// Some θ that stays inside the prior as it is written.
fn inner_points(program: &Program, prior: &Prior, seed: Seed) -> impl Iterator<Item = Vec<f64>> {
    let mut rng = seed.rng();
    let draws = std::iter::repeat_with(move || prior.draw(&mut rng)).take(DRAWS);
    let points = [prior.typical().to_vec()].into_iter().chain(draws);
    points.map(|theta| rounded(program, prior, &theta)).filter(|theta| prior.admits(theta))
}

/// If rounding crosses a bound or breaks a constraint, the nearest θ is sought that does not.
pub fn as_written(program: &Program, prior: &Prior, inputs: &[f64], seed: Seed) -> Vec<f64> {
    let written = rounded(program, prior, inputs);
    if prior.admits(&written) {
        return written;
    }
    // `check` has found one with its own seed.
    let inner = inner_points(program, prior, seed).chain(inner_points(program, prior, Seed::new(0))).next();
    let Some(inner) = inner else { return written };
    let is_sound = |column: usize| {
        let mut alone = inner.clone();
        alone[column] = written[column];
        prior.stands_alone(column) && prior.admits(&alone)
    };
    let moving: Vec<usize> = (0..prior.width())
        .filter(|column| !prior.supports[*column].domain.is_discrete() && !is_sound(*column))
        .collect();
    let nudged = |halvings: i32| {
        let mut moved = inputs.to_vec();
        moving
            .iter()
            .for_each(|column| moved[*column] += (inner[*column] - inputs[*column]) * 0.5_f64.powi(halvings));
        rounded(program, prior, &moved)
    };
    let nearest = (0..=HALVINGS).rev().map(nudged).find(|moved| prior.admits(moved));
    nearest.unwrap_or_else(|| [&inner, &inputs[prior.width()..]].concat())
}

/// Whether the program can be given every value. The error says what stands in the way.
pub fn check(program: &Program, problem: &Problem) -> Result<(), String> {
    let (prior, names) = (&problem.prior, problem.inputs());
    for (column, median) in
        prior.typical().iter().enumerate().filter(|(column, _)| prior.stands_alone(*column))
    {
        let mut theta = prior.typical().to_vec();
        theta[column] = program.as_written(column, *median);
        if theta[column] != *median && !prior.admits(&theta) {
            return Err(format!(
                "the format of `{}` writes its prior's median, {}, as {}, which the prior rules out; give it more digits",
                names[column],
                stats::rounded(*median, 3),
                theta[column]
            ));
        }
    }
    if inner_points(program, prior, Seed::new(0)).next().is_none() {
        return Err("its placeholders round every θ to one that the prior or its constraints rule out; give them more digits".to_owned());
    }
    for (column, domain) in problem.domains.iter().enumerate().filter(|_| program.mode == Mode::Stream) {
        if let Domain::Levels(levels) = domain
            && let Some(word) = levels.typed.iter().find(|word| word.contains(char::is_whitespace))
            && program.receives_parameter(column)
        {
            let word = crate::base::error::excerpt(word);
            return Err(format!(
                "`{}` may be `{word}`, whose space would shift the rest of a stream worker's line",
                names[column]
            ));
        }
    }
    Ok(())
}
