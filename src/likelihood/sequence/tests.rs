//! The sequence form as a density and as a bijection, and what it finds out about a series.

use rand::RngExt;
use rand_distr::Poisson;

use super::series::{Increments, Neighbourhood};
use super::{Sequence, SequenceTrainer};
use crate::base::event::Stop;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::{Rng, Seed};
use crate::likelihood::Likelihood;
use crate::likelihood::encoding::Encoding;
use crate::testing::{self, normal, normals};

/// Each value follows from θ and those before it. Beside the sequence are the inputs and x of its simulations.
fn fitted(length: usize, next: impl Fn(f64, &[f64], &mut Rng) -> f64) -> (Sequence, Matrix, Matrix) {
    let (problem, mut rng) = (testing::problem(1, length), Seed::new(1).rng());
    let simulations = testing::simulations(400, || {
        let (theta, mut values) = (normal(&mut rng), Vec::new());
        (0..length).for_each(|_| values.push(next(theta, &values, &mut rng)));
        (vec![theta], values)
    });
    let (data, stop) = (testing::dataset(&simulations, &problem), Stop::new());
    let observation = testing::first_as_observed(&data);
    let sequence = SequenceTrainer::new(&data, &observation, Default::default())
        .fit(&Vec::from_iter(0..400), testing::brief(&stop))
        .unwrap();
    (sequence, data.inputs, data.successes.x)
}

fn lags_of(sequence: &Sequence) -> &[usize] {
    let Neighbourhood::Lags(lags) = &sequence.series[0].track.neighbourhood else {
        panic!("it is no series")
    };
    lags
}

fn lag(values: &[f64], lag: usize) -> f64 {
    values.len().checked_sub(lag).map_or(0.0, |at| values[at])
}

#[test]
fn its_density_is_that_of_its_map_and_the_map_inverts() {
    let forced = |theta: f64, past: &[f64], rng: &mut Rng| {
        0.5 * lag(past, 1) + theta * (past.len() as f64).sin() + (0.3 * theta).exp() * normal(rng)
    };
    let (sequence, inputs, x) = fitted(12, forced);
    assert!(sequence.series[0].response.is_some());
    let (inputs, x) = (inputs.select(0..70), x.select(0..70));
    let (z, together) = (sequence.forward(&inputs, &x).unwrap(), sequence.log_density(&inputs, &x));
    let back = sequence.inverse(&inputs, &z).unwrap();
    assert!(back.values().iter().zip(x.values()).all(|(back, own)| (back - own).abs() < 1e-4));

    // The map is triangular, so its Jacobian is the product of each score's derivative by its own value.
    let mut by_map: Vec<f64> =
        z.rows().map(|z| z.iter().copied().map(stats::normal_log_density).sum()).collect();
    for column in 0..12 {
        let mut nudged = x.clone();
        nudged.rows_mut().for_each(|row| row[column] += 1e-5);
        let moved = sequence.forward(&inputs, &nudged).unwrap();
        (0..70).for_each(|row| by_map[row] += ((moved.row(row)[column] - z.row(row)[column]) / 1e-5).ln());
    }
    for row in 0..70 {
        let alone = sequence.log_density(&inputs.select([row]), &x.select([row]))[0];
        assert!((alone - together[row]).abs() < 1e-3, "{alone} alone, and {} among others", together[row]);
        assert!((alone - by_map[row]).abs() < 2e-3, "{alone} against {} from the map", by_map[row]);
    }
}

#[test]
fn the_probabilities_of_a_last_count_sum_to_that_of_a_gap() {
    let (sequence, inputs, x) =
        fitted(12, |theta, past, rng| rng.sample(Poisson::new(theta.exp() + 0.3 * lag(past, 1)).unwrap()));
    let ending = |last: f64| [&x.row(0)[..11], &[last]].concat();
    let endings = Matrix::from_rows(12, (0..300).map(|last| ending(last.into())));
    let total = stats::log_sum_exp(&sequence.log_density(&inputs.select([0; 300]), &endings));
    let without = sequence.log_density(&inputs.select([0]), &Matrix::of_row(&ending(f64::NAN)))[0];
    assert!((total - without).abs() < 2e-3, "{total} against {without}");
}

#[test]
fn a_long_delay_is_found_though_its_sign_depends_on_theta() {
    let (delayed, ..) = fitted(90, |theta, past, rng| 0.6 * theta.tanh() * lag(past, 24) + normal(rng));
    assert!(lags_of(&delayed).contains(&24), "{:?}", lags_of(&delayed));
    let (plain, ..) = fitted(40, |theta, _, rng| theta + normal(rng));
    assert_eq!(lags_of(&plain), Vec::from_iter(1..=8));
    assert!(plain.series[0].forcing.is_empty() && plain.series[0].response.is_none());
}

#[test]
fn a_series_that_only_falls_is_drawn_so_and_cannot_rise() {
    let (sequence, inputs, x) =
        fitted(12, |theta, past, rng| lag(past, 1) - (0.3 * theta + normal(rng)).exp());
    assert!(matches!(sequence.series[0].increments, Increments::Falling { .. }));
    let drawn = sequence.inverse(&inputs, &normals(400, 12, 2)).unwrap();
    assert!(drawn.rows().all(|row| row.is_sorted_by(|a, b| a > b)));
    let mut risen = x.row(0).to_vec();
    risen[5] = risen[4] + 1.0;
    assert_eq!(sequence.impossible(&risen), [5]);
}

#[test]
fn equal_steps_of_printed_values_are_one_count() {
    let printed = |value: f64| format!("{value:.2}").parse().unwrap();
    let (sequence, ..) =
        fitted(12, |theta, past, rng| printed(lag(past, 1) + 0.05 * (0.3 * theta + normal(rng)).abs()));
    let encoding = &sequence.series[0].encoding;
    assert!(matches!(encoding, Encoding::Count { step, .. } if (step - 0.01).abs() < 1e-9), "{encoding:?}");
}
