//! Every form's gradient by θ against differences of its values, and its quick ways against the plain one.

use rand::RngExt;

use super::emulator::{Emulator, EmulatorOptions};
use super::flow::{Architecture, FlowLikelihood, FlowOptions, Map, Mask, Outline, Summarised};
use super::replicates::ReplicatesTrainer;
use super::sequence::SequenceTrainer;
use super::{Dataset, Likelihood, TrainedFor};
use crate::base::event::Stop;
use crate::base::math::gradients::Evaluations;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::{Rng, Seed};
use crate::problem::expression::{Expression, Scope};
use crate::problem::noise::{Additive, AdditiveFamily, Discrepancy, Smoothness};
use crate::problem::{Censored, Noise, Observation, Prior, Side, Simulation};
use crate::testing::{self, normal, normals};

fn simulations(count: usize, simulate: impl Fn(&[f64], &mut Rng) -> Vec<f64>) -> Vec<Simulation> {
    let mut rng = Seed::new(1).rng();
    testing::simulations(count, || {
        let theta: Vec<f64> = (0..3).map(|_| normal(&mut rng)).collect();
        let x = simulate(&theta, &mut rng);
        (theta, x)
    })
}

fn observed(data: &Dataset, trials: usize) -> Observation {
    Observation {
        trials: data.successes.x.select(0..trials),
        conditions: vec![Vec::new(); trials],
        ..testing::first_as_observed(data)
    }
}

fn from_the_prior<'a>(inputs: &'a [usize], prior: &'a Prior, stop: &'a Stop) -> EmulatorOptions<'a> {
    EmulatorOptions { inputs, prior, coverage: TrainedFor::Prior, nearness: None, most_runs: 100, stop }
}

/// A step of the differences straddles a kink now and then, so the median row is judged.
#[track_caller]
fn assert_gradients(likelihood: &dyn Likelihood, observation: &Observation, what: &str) {
    let thetas = Matrix::from_values(3, normals(70, 3, 9).values().iter().map(|value| 0.4 * value).collect());
    let trials = observation.distinct_trials();
    let bound = likelihood.bind(&trials).unwrap();
    let (exact, numeric) = (
        bound.gradients(&thetas),
        Evaluations::by_differences(&thetas, |_, _| 2e-3, |at| bound.log_likelihood(at)),
    );
    assert!(
        exact.values.iter().zip(&numeric.values).all(|(a, b)| (a - b).abs() < 1e-3 * (1.0 + b.abs())),
        "{what}"
    );
    let error = |(exact, numeric): (&[f64], &[f64])| {
        let gaps = stats::difference(exact, numeric);
        (stats::dot(&gaps, &gaps) / stats::dot(numeric, numeric)).sqrt()
    };
    let errors = stats::band(exact.gradients.rows().zip(numeric.gradients.rows()).map(error)).unwrap();
    assert!(errors[3] < 0.005, "{what}: {errors:?}");
}

#[test]
fn a_flow_with_scores_pools_counts_or_an_edge() {
    type Simulate = fn(&[f64], &mut Rng) -> Vec<f64>;
    let cases: [(&str, usize, Simulate); 3] = [
        ("a count and a curve", 1, |theta, rng| {
            let first = 2.0 * theta[0] * theta[1] + 0.3 * normal(rng);
            vec![
                first,
                (first * theta[2]).sin() + 0.2 * normal(rng),
                (theta[1].exp() + 2.0 * rng.random::<f64>()).floor(),
            ]
        }),
        ("shared noise", 1, |theta, rng| {
            let shared = normal(rng);
            (0..20).map(|at| theta[at % 3] + (1.0 + 0.3 * theta[0]) * shared + 0.3 * normal(rng)).collect()
        }),
        ("an edge", 12, |theta, rng| {
            let choice = f64::from(theta[2] + normal(rng) > 0.0);
            vec![choice, 0.1 * theta[0] + (0.2 * theta[1] + 0.3 * choice + 0.8 * normal(rng)).exp()]
        }),
    ];
    for (what, trials, simulate) in cases {
        let simulations = simulations(3000, simulate);
        let problem = testing::problem(3, simulations[0].outputs[0].len());
        let (data, stop) = (testing::dataset(&simulations, &problem), Stop::new());
        let observation = observed(&data, trials);
        let (all, outline) =
            (Vec::from_iter(0..3000), Outline::of(&data, &observation, Summarised::Declared).unwrap());
        let flow =
            FlowLikelihood::fit(&data, &all, &outline, &observation, &observation, testing::brief(&stop))
                .unwrap();
        assert_eq!(flow.layout().modelled.iter().any(|one| one.kind.contains("edge")), trials > 1);
        assert_gradients(&flow, &observation, what);
    }
}

#[test]
fn a_stack_of_splines_with_and_without_a_count() {
    for step in [0.0, 1.0] {
        let simulations = simulations(600, |theta, rng| {
            let second = 2.0 * theta[2].abs() + theta[0] + 0.5 * normal(rng);
            vec![theta[0] * theta[1] + 0.3 * normal(rng), if step > 0.0 { second.round() } else { second }]
        });
        let problem = testing::problem(3, 2);
        let (data, stop) = (testing::dataset(&simulations, &problem), Stop::new());
        let observation = observed(&data, 2);
        let outline = Outline::of(&data, &observation, Summarised::Declared).unwrap();
        let architecture =
            Some(Architecture { mask: Mask::Autoregressive, map: Map::Spline, layers: 2, width: 16 });
        let (all, options) = (Vec::from_iter(0..600), FlowOptions { architecture, ..testing::brief(&stop) });
        let flow = FlowLikelihood::fit(&data, &all, &outline, &observation, &observation, options).unwrap();
        assert_gradients(&flow, &observation, "a stack");
    }
}

#[test]
fn a_sequence_and_replicates() {
    let forced = |theta: &[f64], rng: &mut Rng| {
        let next = |last: &mut f64, at: usize| {
            *last = 0.5 * theta[1].tanh() * *last
                + theta[0] * (at as f64).sin()
                + (0.3 * theta[2]).exp() * normal(rng);
            Some(*last)
        };
        (0..12).scan(0.0, next).collect()
    };
    let (problem, stop, all) = (testing::problem(3, 12), Stop::new(), Vec::from_iter(0..400));
    let runs = simulations(400, forced);
    let data = testing::dataset(&runs, &problem);
    let observation = observed(&data, 2);
    assert_gradients(
        &SequenceTrainer::new(&data, &observation, Default::default())
            .fit(&all, testing::brief(&stop))
            .unwrap(),
        &observation,
        "a sequence",
    );

    let runs = simulations(400, |theta, rng| {
        (0..12).map(|_| theta[0] + (0.3 * theta[1]).exp() * normal(rng)).collect()
    });
    let data = testing::dataset(&runs, &problem);
    let observation = observed(&data, 1);
    let outline = Outline::of(&data, &observation, Summarised::Declared).unwrap();
    let replicates =
        ReplicatesTrainer::new(&data, &outline).unwrap().fit(&all, testing::brief(&stop)).unwrap();
    assert_gradients(&replicates, &observation, "replicates");
}

#[test]
fn an_emulator_that_discounts_what_it_does_not_know() {
    let runs = simulations(25, |theta, _| {
        vec![(3.0 * theta[0]).sin() + theta[1] * theta[2], (2.0 * theta[1]).cos()]
    });
    let mut problem = testing::problem(3, 2);
    let noise =
        Additive::new(AdditiveFamily::Normal, Expression::numbers(vec![0.01]), None, Default::default());
    problem.measurement.outputs[0].noise = Some(Noise::Additive(noise));
    let (data, stop) = (testing::dataset(&runs, &problem), Stop::new());
    let observation = observed(&data, 1);
    let options = from_the_prior(&[0, 1, 2], &problem.prior, &stop);
    let trials = observation.distinct_trials();
    let emulator = Emulator::fit(&data, &trials, options).unwrap().emulator;
    let discounted = emulator.emulation().unwrap().discounted(&trials, &normals(200, 3, 4)).unwrap();
    assert_gradients(&*discounted, &observation, "a discount");
}

#[test]
fn an_emulator_under_each_way_of_differentiating_its_noise() {
    let scope = Scope::from([
        ("s".to_owned(), Expression::parameters(2..3)),
        ("x".to_owned(), Expression::output(0)),
    ]);
    let setting = |text: &str| Expression::parse(text, &scope).unwrap();
    let additive = |family, scale: &str, ar1: Option<&str>| {
        Noise::Additive(Additive::new(family, setting(scale), ar1.map(setting), Default::default()))
    };
    let with_discrepancy = |sd: &str| {
        let discrepancy =
            Discrepancy { sd: setting(sd), range: setting("2"), smoothness: Smoothness::Matern32 };
        let plain = Additive::new(AdditiveFamily::LogNormal, setting("0.2"), None, Default::default());
        Noise::Additive(plain.with_discrepancy(Some(discrepancy)))
    };
    let runs = simulations(80, |theta, _| {
        (1..=6).map(|at| 9.0 * (0.3 * (theta[0] + f64::from(at)).sin() + 0.2 * theta[1]).exp()).collect()
    });
    for (noise, trials) in [
        (additive(AdditiveFamily::Normal, "exp(s)", Some("0.5 * tanh(s)")), 1),
        (additive(AdditiveFamily::LogNormal, "0.2", None), 3),
        (with_discrepancy("exp(s)"), 1),
        (with_discrepancy("0.7"), 1),
        (additive(AdditiveFamily::StudentT { df: setting("4") }, "exp(s)", None), 1),
        (additive(AdditiveFamily::Normal, "0.5 + 0.1 * x", None), 1),
        (Noise::NegativeBinomial { dispersion: setting("0.1 * exp(s)") }, 2),
    ] {
        let (mut problem, name) = (testing::problem(3, 6), noise.name());
        problem.measurement.outputs[0].noise = Some(noise);
        let (data, stop) = (testing::dataset(&runs, &problem), Stop::new());
        let observation = observed(&data, trials);
        let options = from_the_prior(&[0, 1], &problem.prior, &stop);
        assert_gradients(
            &Emulator::fit(&data, &observation.distinct_trials(), options).unwrap().emulator,
            &observation,
            name,
        );
    }
}

#[test]
fn the_quadratic_form_gives_the_noises_own_density_around_gaps_and_censored_values() {
    let scope = Scope::from([("s".to_owned(), Expression::parameters(2..3))]);
    let setting = |text: &str| Expression::parse(text, &scope).unwrap();
    let runs = simulations(60, |theta, _| {
        (1..=14).map(|at| (0.3 * (theta[0] + f64::from(at)).sin() + 0.2 * theta[1]).exp()).collect()
    });
    let each_its_own = Expression::numbers((1..=14).map(|at| 0.1 + 0.02 * f64::from(at)).collect());
    for (scale, ar1) in [
        (setting("0.3 * exp(s)"), Some(setting("0.9 * tanh(s)"))),
        (setting("0.3 * exp(s)"), None),
        (each_its_own, Some(setting("0.7"))),
    ] {
        let mut problem = testing::problem(3, 14);
        let noise = Additive::new(AdditiveFamily::LogNormal, scale, ar1, Default::default());
        problem.measurement.outputs[0].noise = Some(Noise::Additive(noise));
        let (data, stop) = (testing::dataset(&runs, &problem), Stop::new());
        let mut observation = observed(&data, 1);
        let values = observation.trials.row_mut(0);
        (values[5], values[10]) = (f64::NAN, f64::NAN);
        // At both ends, in a stretch, before a gap, and one exact value apart.
        let sides =
            [(0, Side::Below), (3, Side::Below), (4, Side::Above), (7, Side::Below), (13, Side::Above)];
        observation.censored = Vec::from(sides.map(|(position, side)| Censored {
            trial: 0,
            output: 0,
            position,
            side,
            limit: values[position],
        }));
        let options = from_the_prior(&[0, 1], &problem.prior, &stop);
        let trials = observation.distinct_trials();
        let emulator = Emulator::fit(&data, &trials, options).unwrap().emulator;
        let (bound, thetas) = (emulator.bind(&trials).unwrap(), normals(50, 3, 5));
        // The terms of trials never come from the form.
        let plain = bound.terms(&thetas).unwrap();
        for (quick, plain) in bound.log_likelihood(&thetas).iter().zip(plain.row(0)) {
            assert!((quick - plain).abs() < 1e-8 * (1.0 + plain.abs()), "{quick} and {plain}");
        }
    }
}
