//! Whether the pilot runs show a program to be deterministic.
//!
//! A stream worker is given every parameter, even those that are meant for the noise. So the run that repeats a θ changes
//! those, and if the outputs stay the same it has also shown that the program ignores them.

use crate::problem::Simulation;

/// Equal pairs that it takes if few values vary, which chance could repeat; and if runs at other θ are equal too.
pub const PAIRS_OF_FEW_VALUES: usize = 4;
const PAIRS_OF_COARSE_VALUES: usize = 8;
/// Chance could not repeat this many fractional values that vary.
pub const TOO_MANY_FOR_CHANCE: usize = 10;

#[derive(Clone, Debug, PartialEq)]
pub enum Determinism {
    /// With the parameters of the noise that the program was seen to ignore.
    Shown {
        ignored: Vec<usize>,
    },
    Refuted,
    /// Runs at these inputs would tell more.
    Unknown(Vec<Vec<f64>>),
}

/// `runs` gave outputs, and there is at least one. `of_noise` are the parameters that a noise uses.
pub fn judge(runs: &[&Simulation], of_noise: &[usize]) -> Determinism {
    let differing = |a: &Simulation, b: &Simulation| -> Vec<usize> {
        (0..a.job.theta.len()).filter(|column| a.job.theta[*column] != b.job.theta[*column]).collect()
    };
    let (mut equal_pairs, mut ignored, mut suspect) = (0, Vec::new(), None);
    let (mut is_paired, mut needed) = (vec![false; runs.len()], PAIRS_OF_FEW_VALUES);
    for (later, earlier) in (0..runs.len()).flat_map(|later| (0..later).map(move |earlier| (later, earlier)))
    {
        let columns = differing(runs[earlier], runs[later]);
        if !columns.iter().all(|column| of_noise.contains(column)) {
            if runs[earlier].outputs == runs[later].outputs {
                needed = PAIRS_OF_COARSE_VALUES;
            }
            continue;
        }
        (is_paired[earlier], is_paired[later]) = (true, true);
        match (runs[earlier].outputs == runs[later].outputs, columns.is_empty()) {
            (false, true) => return Determinism::Refuted,
            (false, false) => suspect = Some(runs[later]),
            (true, _) => {
                equal_pairs += if could_be_chance(runs[later], runs) { 1 } else { PAIRS_OF_COARSE_VALUES };
                ignored.extend(columns);
            }
        }
    }
    if equal_pairs >= needed {
        return Determinism::Shown { ignored: if suspect.is_some() { Vec::new() } else { ignored } };
    }
    let mut unpaired: Vec<&Simulation> =
        runs.iter().zip(is_paired).filter(|(_, is_paired)| !is_paired).map(|(run, _)| *run).collect();
    if unpaired.is_empty() {
        unpaired.push(suspect.unwrap_or(runs[0]));
    }
    let count =
        if could_be_chance(unpaired[0], runs) && suspect.is_none() { needed - equal_pairs } else { 1 };
    let repeat = |run: &Simulation| {
        let mut inputs = run.job.theta.clone();
        let differs =
            |other: &&&Simulation| of_noise.iter().all(|column| other.job.theta[*column] != inputs[*column]);
        if let Some(other) = runs.iter().find(differs).filter(|_| suspect.is_none()) {
            of_noise.iter().for_each(|column| inputs[*column] = other.job.theta[*column]);
        }
        inputs
    };
    Determinism::Unknown(unpaired.into_iter().take(count).map(repeat).collect())
}

/// Whether a random program might well have given this run's outputs twice.
fn could_be_chance(run: &Simulation, all: &[&Simulation]) -> bool {
    let (own, others): (Vec<f64>, Vec<Vec<f64>>) =
        (run.outputs.concat(), all.iter().map(|other| other.outputs.concat()).collect());
    let varying: Vec<f64> = (0..own.len())
        .filter(|at| others.iter().any(|other| other.get(*at) != Some(&own[*at])))
        .map(|at| own[at])
        .collect();
    varying.iter().filter(|value| value.fract() != 0.0).count() < TOO_MANY_FOR_CHANCE
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::simulations;

    /// Each run is θ, a parameter of the noise, and the value of each of its outputs.
    fn judged(outputs: usize, runs: &[[f64; 3]]) -> Determinism {
        let mut each = runs.iter();
        let next = || each.next().map(|run| (run[..2].to_vec(), vec![run[2]; outputs])).unwrap();
        judge(&simulations(runs.len(), next).iter().collect::<Vec<_>>(), &[1])
    }

    #[test]
    fn one_repeat_of_many_values_shows_it_unless_the_noise_could_explain_it() {
        let (other, many) = ([2.0, 0.3, 7.5], TOO_MANY_FOR_CHANCE);
        assert_eq!(
            judged(many, &[[1.0, 0.1, 0.25], [1.0, 0.2, 0.25], other]),
            Determinism::Shown { ignored: vec![1] }
        );
        let changed = [[1.0, 0.1, 0.25], [1.0, 0.2, 0.5], other];
        assert_eq!(judged(many, &changed), Determinism::Unknown(vec![vec![2.0, 0.3]]));
        assert_eq!(
            judged(many, &[&changed[..], &[other]].concat()),
            Determinism::Shown { ignored: Vec::new() }
        );
        assert_eq!(judged(many, &[&changed[..], &[[2.0, 0.3, 7.25]]].concat()), Determinism::Refuted);
    }

    #[test]
    fn a_proportion_that_ties_once_is_not_yet_deterministic() {
        let pair = |theta: f64, value: f64| [[theta, 0.1, value], [theta, 0.2, value]];
        let mut runs = [&pair(1.0, 0.25)[..], &[[2.0, 0.3, 0.35], [3.0, 0.4, 0.5]]].concat();
        assert_eq!(judged(1, &runs), Determinism::Unknown(vec![vec![2.0, 0.1], vec![3.0, 0.1]]));
        runs.extend([pair(4.0, 0.55), pair(5.0, 0.6), pair(6.0, 0.7)].concat());
        assert!(matches!(judged(1, &runs), Determinism::Shown { .. }));
        runs.push([7.0, 0.1, 0.25]);
        assert!(matches!(judged(1, &runs), Determinism::Unknown(_)));
    }
}
