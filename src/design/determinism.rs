//! Whether the pilot runs show a program to be deterministic.
//!
//! A stream worker is given every parameter, even those that are meant for the noise. So the run that repeats a θ changes
//! those, and if the outputs stay the same it has also shown that the program ignores them.

use crate::problem::Simulation;

/// Equal pairs that it takes if some of the outputs are whole numbers, which chance could repeat.
const PAIRS_OF_WHOLE_NUMBERS: usize = 4;
/// Beyond this many values that vary, chance could not.
const TOO_MANY_FOR_CHANCE: usize = 10;

#[derive(Clone, Debug, PartialEq)]
pub enum Determinism {
    /// With the parameters of the noise that the program was seen to ignore.
    Shown {
        ignored: Vec<usize>,
    },
    Refuted,
    /// A run at these inputs would tell more.
    Unknown(Vec<f64>),
}

/// `runs` gave outputs, and there is at least one. `of_noise` are the parameters that a noise uses.
pub fn judge(runs: &[&Simulation], of_noise: &[usize]) -> Determinism {
    let differing = |a: &Simulation, b: &Simulation| -> Vec<usize> {
        (0..a.job.theta.len()).filter(|column| a.job.theta[*column] != b.job.theta[*column]).collect()
    };
    let (mut equal_pairs, mut ignored, mut suspect) = (0, Vec::new(), None);
    let mut is_paired = vec![false; runs.len()];
    for (later, earlier) in (0..runs.len()).flat_map(|later| (0..later).map(move |earlier| (later, earlier)))
    {
        let columns = differing(runs[earlier], runs[later]);
        if !columns.iter().all(|column| of_noise.contains(column)) {
            continue;
        }
        (is_paired[earlier], is_paired[later]) = (true, true);
        match (runs[earlier].outputs == runs[later].outputs, columns.is_empty()) {
            (false, true) => return Determinism::Refuted,
            (false, false) => suspect = Some(runs[later]),
            (true, _) => {
                equal_pairs += if could_be_chance(runs[later], runs) { 1 } else { PAIRS_OF_WHOLE_NUMBERS };
                ignored.extend(columns);
            }
        }
    }
    if equal_pairs >= PAIRS_OF_WHOLE_NUMBERS {
        return Determinism::Shown { ignored: if suspect.is_some() { Vec::new() } else { ignored } };
    }
    let unpaired = runs.iter().zip(is_paired).find(|(_, is_paired)| !is_paired).map(|(run, _)| *run);
    let mut inputs = unpaired.or(suspect).unwrap_or(runs[0]).job.theta.clone();
    if let Some(other) = runs.iter().find(|other| {
        suspect.is_none() && of_noise.iter().all(|column| other.job.theta[*column] != inputs[*column])
    }) {
        of_noise.iter().for_each(|column| inputs[*column] = other.job.theta[*column]);
    }
    Determinism::Unknown(inputs)
}

/// Whether a random program might well have given this run's outputs twice.
fn could_be_chance(run: &Simulation, all: &[&Simulation]) -> bool {
    let (own, others): (Vec<f64>, Vec<Vec<f64>>) =
        (run.outputs.concat(), all.iter().map(|other| other.outputs.concat()).collect());
    let varying: Vec<f64> = (0..own.len())
        .filter(|at| others.iter().any(|other| other.get(*at) != Some(&own[*at])))
        .map(|at| own[at])
        .collect();
    let fractional = varying.iter().filter(|value| value.fract() != 0.0).count();
    fractional == 0 || (fractional < varying.len() && fractional < TOO_MANY_FOR_CHANCE)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::simulations;

    /// Each run is θ, a parameter of the noise, and its output.
    fn judged(runs: &[[f64; 3]]) -> Determinism {
        let mut each = runs.iter();
        let runs =
            simulations(runs.len(), || each.next().map(|run| (run[..2].to_vec(), vec![run[2]])).unwrap());
        judge(&runs.iter().collect::<Vec<_>>(), &[1])
    }

    #[test]
    fn one_repeat_shows_it_unless_chance_or_the_noise_could_explain_it() {
        let other = [2.0, 0.3, 7.5];
        assert_eq!(
            judged(&[[1.0, 0.1, 0.25], [1.0, 0.2, 0.25], other]),
            Determinism::Shown { ignored: vec![1] }
        );
        assert_eq!(judged(&[[1.0, 0.1, 3.0], [1.0, 0.2, 3.0], other]), Determinism::Unknown(vec![2.0, 0.1]));
        let changed = [[1.0, 0.1, 0.25], [1.0, 0.2, 0.5], other];
        assert_eq!(judged(&changed), Determinism::Unknown(vec![2.0, 0.3]));
        assert_eq!(judged(&[&changed[..], &[other]].concat()), Determinism::Shown { ignored: Vec::new() });
        assert_eq!(judged(&[&changed[..], &[[2.0, 0.3, 7.25]]].concat()), Determinism::Refuted);
    }
}
