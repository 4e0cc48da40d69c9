//! Whether a program gave the same values twice, or values from the same distribution.

use std::fmt;

use crate::base::math::stats;
use crate::problem::{Job, Simulation};

/// Threads and compilers may move a value by this share of its spread among runs, and by this share of itself.
const OF_SPREAD: f64 = 1e-5;
const OF_VALUE: f64 = 1e-9;
/// A table's θ may be rounded. Its outputs may then be off by this many times θ's share of its own spread, up to the most.
const SENSITIVITY: f64 = 10.0;
const MOST_FOR_ROUNDING: f64 = 0.02;
/// Two random results with this many digits in all are not equal by chance.
const TELLING_DIGITS: usize = 6;
/// The chance that values from one distribution are taken for those of two.
const FALSE_ALARM: f64 = 1e-3;

/// How a recorded value was kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    Full,
    /// As text, with however many digits its maker chose.
    Printed,
}

/// Where two results of one job differ.
pub struct Difference {
    /// The list's position among the outputs and then the predictions.
    pub list: usize,
    found: Mismatch,
}

enum Mismatch {
    Value { position: usize, then: f64, now: f64 },
    Length { then: usize, now: usize },
}

impl fmt::Display for Difference {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.found {
            Mismatch::Value { position, then, now } => {
                let [then, now] = [then, now].map(|value| stats::resolving(value, (then - now).abs()));
                write!(formatter, "had {then} as value {}, and now has {now}", position + 1)
            }
            Mismatch::Length { then, now } => write!(formatter, "had {then} values, and now has {now}"),
        }
    }
}

/// The significant digits of the shortest text that gives this value, and its power of ten.
fn digits(value: f64) -> (usize, i32) {
    let text = format!("{value:e}");
    let (mantissa, power) = text.split_once('e').unwrap_or_default();
    (mantissa.bytes().filter(u8::is_ascii_digit).count(), power.parse().unwrap_or(0))
}

/// Half a unit in the last place of the value that has the most digits, at the size of `value`.
fn rounding(value: f64, others: &[f64]) -> f64 {
    let all = || others.iter().chain([&value]).filter(|value| **value != 0.0).map(|value| digits(*value));
    let last_place = all().map(|(count, power)| power + 1 - count as i32).min().unwrap_or(i32::MIN);
    let by_digits =
        all().map(|(count, _)| count).max().map_or(i32::MIN, |count| digits(value).1 + 1 - count as i32);
    0.5 * 10_f64.powi(if value == 0.0 { last_place } else { last_place.max(by_digits) })
}

/// The median, since a vague prior gives a few wild runs.
fn spread(value: f64, others: &[f64]) -> f64 {
    let gaps: Vec<f64> = others.iter().map(|other| (other - value).abs()).collect();
    if gaps.is_empty() { 0.0 } else { stats::quantile(&stats::sorted(&gaps), 0.5) }
}

/// The first difference that rounding does not explain. `others` are runs like `recorded`, which give each value its scale.
pub fn difference(
    recorded: &Simulation,
    again: &Simulation,
    others: &[&Simulation],
    precision: Precision,
) -> Option<Difference> {
    let blur = |(column, value): (usize, &f64)| {
        let others: Vec<f64> = others.iter().map(|run| run.job.theta[column]).collect();
        Some(rounding(*value, &others) / spread(*value, &others)).filter(|share| share.is_finite())
    };
    let of_spread = match precision {
        Precision::Full => OF_SPREAD,
        Precision::Printed => {
            let most = recorded.job.theta.iter().enumerate().filter_map(blur).fold(0.0, f64::max);
            (OF_SPREAD + SENSITIVITY * most).min(MOST_FOR_ROUNDING)
        }
    };
    let in_list = |(list, (then, now)): (usize, (&Vec<f64>, &Vec<f64>))| {
        let differs = |position: &usize| {
            let (value, gap) = (then[*position], (then[*position] - now[*position]).abs());
            gap > OF_VALUE * value.abs() && {
                let others: Vec<f64> = others
                    .iter()
                    .filter_map(|run| run.outputs.get(list)?.get(*position).copied())
                    .filter(|other| !other.is_nan())
                    .collect();
                let printed =
                    if precision == Precision::Printed { 1.01 * rounding(value, &others) } else { 0.0 };
                gap > of_spread * spread(value, &others) + printed
            }
        };
        let found = match (then.len(), now.len()) {
            (0, _) | (_, 0) => None,
            _ if then.iter().all(|value| value.is_nan()) => None,
            (then, now) if then != now => Some(Mismatch::Length { then, now }),
            (length, _) => (0..length).find(differs).map(|position| Mismatch::Value {
                position,
                then: then[position],
                now: now[position],
            }),
        };
        found.map(|found| Difference { list, found })
    };
    recorded.outputs.iter().zip(&again.outputs).enumerate().find_map(in_list)
}

/// The run, as if another seed had given it.
pub fn reseeded(run: &Simulation) -> Simulation {
    Simulation {
        job: Job { seed: run.job.seed % (i32::MAX as u32 - 1) + 1, ..run.job.clone() },
        ..run.clone()
    }
}

/// Whether a random program could give these values twice by chance.
pub fn is_coarse(run: &Simulation) -> bool {
    let counts = run.outputs.iter().flatten().filter(|value| **value != 0.0).map(|value| digits(*value).0);
    counts.take(TELLING_DIGITS).sum::<usize>() < TELLING_DIGITS
}

/// For pairs of independent runs at one θ each, the list in which one side is the larger far too often.
///
/// It is a sign test of each value and of each list's sum, with Hoeffding's bound.
pub fn shifted_list(pairs: &[(&Simulation, &Simulation)]) -> Option<usize> {
    let lengths: Vec<usize> = pairs.first()?.0.outputs.iter().map(Vec::len).collect();
    let tests: usize = lengths.iter().map(|length| length + usize::from(*length > 1)).sum();
    let limit = 2.0 * (2.0 * tests as f64 / FALSE_ALARM).ln();
    let is_shifted = |list: usize, value: &dyn Fn(&[f64]) -> Option<f64>| {
        let of = |run: &Simulation| value(run.outputs.get(list)?);
        let gaps = pairs.iter().filter_map(|(then, now)| Some(of(now)? - of(then)?));
        let signs: Vec<f64> = gaps.filter(|gap| gap.abs() > 0.0).map(f64::signum).collect();
        signs.iter().sum::<f64>().powi(2) > limit * signs.len() as f64
    };
    (0..lengths.len()).find(|list| {
        is_shifted(*list, &|values| Some(values.iter().sum()))
            || (0..lengths[*list]).any(|position| is_shifted(*list, &|values| values.get(position).copied()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::normals;

    fn run(theta: f64, value: f64) -> Simulation {
        Simulation::new(Job { id: 0, seed: 1, theta: vec![theta] }, 0.0, vec![vec![value]], None)
    }

    #[test]
    fn rounding_is_no_difference_and_a_small_change_to_a_large_value_is_one() {
        let others = [run(0.123456, 2_459_000.31), run(0.534567, 2_459_000.95)];
        let differs = |then: f64, now: f64, precision| {
            difference(&run(0.345678, then), &run(0.345678, now), &Vec::from_iter(&others), precision)
                .is_some()
        };
        assert!(!differs(2_459_000.52, 2_459_000.520001, Precision::Full));
        assert!(differs(2_459_000.52, 2_459_000.524, Precision::Full));
        assert!(!differs(2_459_000.52, 2_459_000.524, Precision::Printed));
        assert!(differs(2_459_000.52, 2_459_000.53, Precision::Printed));
    }

    #[test]
    fn only_a_shift_is_taken_for_another_distribution() {
        let found = |seed: u64, shift: f64| {
            let runs: Vec<_> =
                normals(60, 2, seed).rows().map(|z| (run(0.0, z[0]), run(0.0, z[1] + shift))).collect();
            shifted_list(&runs.iter().map(|(then, now)| (then, now)).collect::<Vec<_>>()).is_some()
        };
        assert!((0..200).all(|seed| !found(seed, 0.0)));
        assert!((0..20).all(|seed| found(seed, 2.5)));
    }
}
