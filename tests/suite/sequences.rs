//! Long series and sets of like values with no hand-made summaries, each against its exact posterior.

use rand::{RngExt, SeedableRng};
use rand_distr::{Binomial, Poisson};
use simfer::{At, Inference, Model};

use crate::exact::{assert_follows, bell};
use crate::in_rust::{Rng, codes, normal};
use crate::study::Study;

const SIMULATIONS: usize = 1500;

fn listed(values: &[f64]) -> String {
    format!("{values:?}").replace("NaN", "NA")
}

/// Of one parameter, with a uniform prior on `range`.
fn study(range: (f64, f64), sections: &str) -> Study {
    Study::new(&format!(
        "parameters: {{theta: {{uniform: {{min: {}, max: {}}}}}}}\n{sections}\n\
         inference: {{simulations: {SIMULATIONS}, rounds: 2, draws: 2000}}",
        range.0, range.1
    ))
}

fn series(length: usize, mut next: impl FnMut(&[f64]) -> f64) -> Vec<f64> {
    let mut values = Vec::new();
    (0..length).for_each(|_| values.push(next(&values)));
    values
}

fn lag(values: &[f64], lag: usize) -> f64 {
    values.len().checked_sub(lag).map_or(0.0, |at| values[at])
}

/// `log_likelihood` is up to a constant.
#[track_caller]
fn assert_exact(inference: &Inference, range: (f64, f64), log_likelihood: impl Fn(f64) -> f64) {
    let summary = inference.summary();
    let peak = log_likelihood(summary.parameters[0].mean);
    assert_follows(&inference.draws("theta").unwrap(), SIMULATIONS, range, |theta| {
        (log_likelihood(theta) - peak).exp()
    });
    assert_eq!((summary.likelihood.as_str(), codes(summary)), ("sequence", vec![]), "{summary}");
}

#[test]
fn volatility_that_clusters_is_exact_and_the_run_says_what_it_chose() {
    let sd = |theta: f64, past: &[f64]| (0.5 + theta * lag(past, 1).powi(2)).sqrt();
    let simulate = move |theta: &[f64], rng: &mut Rng| series(120, |past| sd(theta[0], past) * normal(rng));
    let (observed, range) = (simulate(&[0.4], &mut Rng::seed_from_u64(1)), (0.0, 0.9));
    let study = study(range, &format!("observed: {{x: {}}}", listed(&observed)));
    let inference = study.run_in_rust(simulate);
    assert_exact(&inference, range, |theta| {
        (0..120).map(|at| bell(observed[at], 0.0, sd(theta, &observed[..at])).ln()).sum()
    });
    let note = &inference.summary().notes[0];
    assert!(note.code == "compared" && note.message.contains("learnt summaries"), "{note:?}");
    let drawn = Model::open(study.path("out")).unwrap().sample(At::Posterior, 3).unwrap();
    assert!(drawn.names().len() == 121 && drawn.rows().flatten().all(|value| value.is_finite()));
}

#[test]
fn an_autoregression_with_gaps_is_exact() {
    let simulate = |theta: &[f64], rng: &mut Rng| series(60, |past| theta[0] * lag(past, 1) + normal(rng));
    let (mut observed, range) = (simulate(&[0.5], &mut Rng::seed_from_u64(2)), (-0.9, 0.9));
    (0..60).filter(|at| at % 5 == 3 || (20..30).contains(at)).for_each(|at| observed[at] = f64::NAN);
    let present: Vec<usize> = (0..60).filter(|at| !observed[*at].is_nan()).collect();
    let step = |theta: f64, pair: &[usize]| {
        let steps = (pair[1] - pair[0]) as i32;
        let variance: f64 = (0..steps).map(|step| theta.powi(2 * step)).sum();
        bell(observed[pair[1]], theta.powi(steps) * observed[pair[0]], variance.sqrt()).ln()
    };
    let inference = study(range, &format!("observed: {{x: {}}}", listed(&observed))).run_in_rust(simulate);
    assert_exact(&inference, range, |theta| present.windows(2).map(|pair| step(theta, pair)).sum());
}

#[test]
fn counts_that_another_series_drives_after_a_delay_are_exact() {
    let rate = |theta: f64, driver: &[f64]| (1.0 + theta * lag(driver, 3)).exp();
    let simulate = move |theta: &[f64], rng: &mut Rng| {
        let driver = series(30, |_| normal(rng));
        let counts =
            series(30, |past| rng.sample(Poisson::new(rate(theta[0], &driver[..past.len()])).unwrap()));
        [driver, counts].concat()
    };
    let (observed, range) = (simulate(&[0.3], &mut Rng::seed_from_u64(3)), (-0.8, 0.8));
    let (driver, counts) = observed.split_at(30);
    let sections = format!(
        "outputs: {{driver: {{column: {:?}}}, counts: {{column: {:?}}}}}\nobserved: {{driver: {driver:?}, counts: {counts:?}}}",
        Vec::from_iter(1..=30),
        Vec::from_iter(31..=60)
    );
    let term =
        |theta: f64, at: usize| counts[at] * rate(theta, &driver[..at]).ln() - rate(theta, &driver[..at]);
    let inference = study(range, &sections).run_in_rust(simulate);
    assert_exact(&inference, range, |theta| (0..30).map(|at| term(theta, at)).sum());
}

#[test]
fn a_set_of_independent_values_shares_one_flow_unless_they_share_an_effect() {
    let (observed, range) = (series(6, |past| 0.4 * past.len() as f64), (-4.0, 6.0));
    for (effect, form) in [(0.0_f64, "6 independent replicates"), (1.0, "Modelled as real")] {
        let inference =
            study(range, &format!("observed: {{x: {observed:?}}}")).run_in_rust(move |theta, rng| {
                let shared = effect * normal(rng);
                series(6, |_| theta[0] + shared + normal(rng))
            });
        let sd = (1.0 / 6.0 + effect * effect).sqrt();
        assert_follows(&inference.draws("theta").unwrap(), SIMULATIONS, range, |theta| bell(1.0, theta, sd));
        assert!(inference.summary().to_string().contains(form), "{}", inference.summary());
    }
}

#[test]
fn a_chain_binomial_outbreak_is_exact_and_passes() {
    let risk = |theta: f64, cases: f64| 1.0 - (-theta * cases / 200.0).exp();
    let left = |past: &[f64]| 197.0 - past.iter().sum::<f64>();
    let infectious = |past: &[f64]| past.last().copied().unwrap_or(3.0);
    let simulate = move |theta: &[f64], rng: &mut Rng| {
        series(14, |past| {
            rng.sample(Binomial::new(left(past) as u64, risk(theta[0], infectious(past))).unwrap()) as f64
        })
    };
    let observed = [5.0, 9.0, 12.0, 21.0, 24.0, 22.0, 15.0, 11.0, 6.0, 2.0, 1.0, 0.0, 0.0, 0.0];
    let term = |theta: f64, at: usize| {
        let (past, cases) = (&observed[..at], observed[at]);
        let risk = risk(theta, infectious(past));
        (risk.powf(cases) * (1.0 - risk).powf(left(past) - cases)).ln()
    };
    let range = (0.5, 4.0);
    let study = Study::new(&format!(
        "parameters: {{theta: {{uniform: {{min: 0.5, max: 4}}}}}}\nobserved: {{cases: {observed:?}}}\ninference: {{simulations: 5000, draws: 2000}}"
    ));
    let inference = study.run_in_rust(simulate);
    let log_likelihood = |theta: f64| (0..14).map(|at| term(theta, at)).sum::<f64>();
    assert_follows(&inference.draws("theta").unwrap(), SIMULATIONS, range, |theta| {
        (log_likelihood(theta) - log_likelihood(1.6)).exp()
    });
    assert_eq!(inference.summary().warnings, []);
}

#[test]
fn summaries_that_were_asked_for_and_lose_information_are_said_to() {
    // θ acts at a lag that the summaries do not look at.
    let simulate = |theta: &[f64], rng: &mut Rng| series(64, |past| theta[0] * lag(past, 19) + normal(rng));
    let observed = simulate(&[0.5], &mut Rng::seed_from_u64(4));
    let sections = format!("outputs: {{x: {{kind: series}}}}\nobserved: {{x: {observed:?}}}");
    let inference = study((-0.9, 0.9), &sections).run_in_rust(simulate);
    assert_eq!(inference.summary().likelihood, "flow");
    assert!(codes(inference.summary()).contains(&"information_lost"), "{}", inference.summary());
}

#[test]
fn a_censored_value_keeps_a_long_series_from_learnt_summaries() {
    let study = Study::new(&format!(
        "parameters: {{theta: {{uniform: {{min: -1, max: 1}}}}}}\nobserved: {{x: ['<-0.5'{}]}}\n\
         inference: {{simulations: 100, draws: 100, members: 1}}",
        ", 0.1".repeat(39)
    ));
    let inference = study.run_in_rust(|theta, rng| series(40, |past| theta[0] * lag(past, 1) + normal(rng)));
    let summary = inference.summary();
    let compared = summary.notes.iter().find(|note| note.code == "compared").unwrap();
    assert!(summary.likelihood == "sequence" && !compared.message.contains("summaries"), "{summary}");
}
