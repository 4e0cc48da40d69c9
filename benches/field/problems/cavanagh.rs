//! Choices and response times of 14 subjects (Cavanagh et al. 2011), under a hierarchical drift diffusion model.

use std::path::Path;
use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use statrs::distribution::{ContinuousCDF, Normal};

use super::lapses::Lapses;
use super::wiener::{Bound, Passage, Wiener};
use crate::case::{Case, Hierarchy, Reference, Simulator};
use crate::draws::{read_column, read_text};
use crate::prior::{self, Parameter, Prior};
use crate::{Fallible, Rng, noise};

/// A parameter of each subject, which is normal within bounds. Its population's mean and sd are uniform.
struct Grouped {
    name: &'static str,
    bounds: [f64; 2],
    mean: [f64; 2],
    most_sd: f64,
}

/// The drift, the boundary and the delay.
const GROUPED: [Grouped; 3] = [
    Grouped { name: "v", bounds: [-3.0, 4.0], mean: [-1.0, 2.5], most_sd: 1.5 },
    Grouped { name: "a", bounds: [0.6, 4.5], mean: [0.8, 3.5], most_sd: 1.0 },
    Grouped { name: "t", bounds: [0.05, 1.2], mean: [0.05, 1.0], most_sd: 0.5 },
];
/// The start, and what high conflict adds to the drift.
const SHARED: [(&str, [f64; 2]); 2] = [("z", [0.3, 0.7]), ("dv", [-2.0, 1.0])];
/// θ has each population's mean and sd, then the shared parameters, then those of each subject in turn.
const FIRST_SHARED: usize = 2 * GROUPED.len();
const FIRST_SUBJECT: usize = FIRST_SHARED + SHARED.len();
const CHAINS: usize = 4;
const WARM_UP: usize = 1000;
const THINNING: usize = 6;

struct Trial {
    bound: Bound,
    response_time: f64,
    has_conflict: bool,
}

struct Study {
    /// Each one's trials.
    subjects: Vec<Vec<Trial>>,
    lapses: Lapses,
}

pub fn case(data: &Path) -> Fallible<Case> {
    let path = std::path::absolute(data.join("cavanagh/cavanagh.csv"))?;
    let study = Arc::new(Study::read(&path)?);
    let (sampled, parameters) = (study.clone(), columns(study.subjects.len()));
    let priors: String = parameters[..FIRST_SUBJECT]
        .iter()
        .map(|Parameter { name, prior }| format!("  {name}: {prior}\n"))
        .collect();
    let grouped = GROUPED.map(|Grouped { name, bounds: [min, max], .. }| {
        format!("  {name}: {{normal: {{mean: mu_{name}, sd: tau_{name}, min: {min}, max: {max}}}, per: subj_idx}}\n")
    });
    Ok(Case {
        parameters,
        sections: format!(
            "outputs:\n  response: {{column: 1}}\n  rt: {{column: 2}}\nobserved: {{file: {:?}, conditions: [conf]}}{}",
            path.display().to_string(),
            study.lapses.section()
        ),
        files: Vec::new(),
        simulator: Simulator::stochastic(|inputs, rng| {
            // `HC` is the first of the condition's words.
            let Passage { bound, time } = process(&inputs[..2], &inputs[2..5], inputs[5] == 1.0).sample(rng);
            vec![f64::from(matches!(bound, Bound::Upper)), inputs[4] + time]
        }),
        log_likelihood: Box::new(move |theta| {
            (0..study.subjects.len()).map(|subject| study.log_likelihood(theta, subject)).sum()
        }),
        reference: Reference::Hierarchy(Hierarchy {
            priors: priors + &grouped.concat(),
            sample: Box::new(move |draws, rng| {
                let seeds: [u64; CHAINS] = rng.random();
                seeds
                    .par_iter()
                    .flat_map_iter(|seed| sampled.chain(draws / CHAINS, &mut Rng::seed_from_u64(*seed)))
                    .collect()
            }),
        }),
        truth: None,
    })
}

/// Each with its range as a uniform prior.
fn columns(subjects: usize) -> Vec<Parameter> {
    let within = |[min, max]: [f64; 2], name: String| Prior::Uniform { min, max }.named(name);
    let population = GROUPED.iter().flat_map(|one| {
        [
            within(one.mean, format!("mu_{}", one.name)),
            within([0.0, one.most_sd], format!("tau_{}", one.name)),
        ]
    });
    let own = (0..subjects)
        .flat_map(|subject| GROUPED.map(|one| within(one.bounds, format!("{}[{subject}]", one.name))));
    population.chain(SHARED.map(|(name, range)| within(range, name.to_owned()))).chain(own).collect()
}

fn process(shared: &[f64], own: &[f64], has_conflict: bool) -> Wiener {
    Wiener { drift: own[0] + f64::from(has_conflict) * shared[1], separation: own[1], start: shared[0] }
}

/// Of the subjects' values of one parameter, given its population.
fn log_prior(theta: &[f64], which: usize) -> f64 {
    let (mean, sd, [min, max]) = (theta[2 * which], theta[2 * which + 1], GROUPED[which].bounds);
    let mass = Normal::standard().cdf((max - mean) / sd) - Normal::standard().cdf((min - mean) / sd);
    theta[FIRST_SUBJECT + which..]
        .iter()
        .step_by(GROUPED.len())
        .map(|value| noise::normal(*value, mean, sd) - mass.ln())
        .sum()
}

impl Study {
    fn read(path: &Path) -> Fallible<Self> {
        let [subjects, times, responses] = ["subj_idx", "rt", "response"].map(|name| read_column(path, name));
        let (subjects, times, responses, mut study) = (subjects?, times?, responses?, Vec::new());
        for (row, line) in read_text(path)?.lines().skip(1).enumerate() {
            let (subject, bound) =
                (subjects[row] as usize, if responses[row] == 1.0 { Bound::Upper } else { Bound::Lower });
            study.resize_with(study.len().max(subject + 1), Vec::new);
            study[subject].push(Trial {
                bound,
                response_time: times[row],
                has_conflict: line.trim_end().ends_with("HC"),
            });
        }
        Ok(Self { subjects: study, lapses: Lapses::among(times.iter().copied()) })
    }

    fn log_likelihood(&self, theta: &[f64], subject: usize) -> f64 {
        let own = &theta[FIRST_SUBJECT + GROUPED.len() * subject..];
        let term = |trial: &Trial| {
            let passage = Passage { bound: trial.bound, time: trial.response_time - own[2] };
            self.lapses.around(process(&theta[FIRST_SHARED..], own, trial.has_conflict).log_density(passage))
        };
        self.subjects[subject].iter().map(term).sum()
    }

    /// By Metropolis steps in one column at a time, whose sizes are tuned during the warm-up.
    fn chain(&self, draws: usize, rng: &mut Rng) -> Vec<Vec<f64>> {
        let (ranges, subjects) = (columns(self.subjects.len()), self.subjects.len());
        let mut theta =
            [vec![0.5, 0.5, 2.0, 0.5, 0.2, 0.2, 0.5, 0.0], [0.5, 2.0, 0.1].repeat(subjects)].concat();
        let mut logs: Vec<f64> = (0..subjects).map(|subject| self.log_likelihood(&theta, subject)).collect();
        let (mut sizes, mut kept) = (vec![0.05; theta.len()], Vec::new());
        for sweep in 0..WARM_UP + THINNING * draws {
            for column in 0..theta.len() {
                let (mut moved, mut moved_logs) = (theta.clone(), logs.clone());
                moved[column] += sizes[column] * prior::normal(rng);
                let is_inside = matches!(ranges[column].prior, Prior::Uniform { min, max } if min < moved[column] && moved[column] < max);
                let affected = match column.checked_sub(FIRST_SUBJECT).map(|own| own / GROUPED.len()) {
                    Some(subject) => subject..subject + 1,
                    None => 0..if column < FIRST_SHARED { 0 } else { subjects },
                };
                affected
                    .filter(|_| is_inside)
                    .for_each(|subject| moved_logs[subject] = self.log_likelihood(&moved, subject));
                let height = |theta: &[f64], logs: &[f64]| {
                    (0..GROUPED.len()).map(|which| log_prior(theta, which)).sum::<f64>()
                        + logs.iter().sum::<f64>()
                };
                let is_accepted = is_inside
                    && rng.random::<f64>().ln() < height(&moved, &moved_logs) - height(&theta, &logs);
                if is_accepted {
                    (theta, logs) = (moved, moved_logs);
                }
                if sweep < WARM_UP {
                    sizes[column] *= (0.05 * (f64::from(is_accepted) - 0.44)).exp();
                }
            }
            kept.extend(
                (sweep >= WARM_UP && (sweep - WARM_UP).is_multiple_of(THINNING)).then(|| theta.clone()),
            );
        }
        kept
    }
}
