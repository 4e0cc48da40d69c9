//! Errors that correlate: `discrepancy` and `ar1`, in the posterior, in predictions and in the checks.

use nalgebra::{DMatrix, DVector};
use rand::SeedableRng;

use crate::exact::{EMULATED, share};
use crate::in_rust::{Rng, codes, normal};
use crate::predictions::{assert_normal, band};
use crate::study::Study;

/// Values that are jointly normal about a level, which is standard normal. The first are observed.
struct Kriging {
    /// The level is the last.
    covariance: DMatrix<f64>,
    observed: DVector<f64>,
}

impl Kriging {
    fn new(count: usize, observed: &[f64], errors: impl Fn(usize, usize) -> f64) -> Self {
        let entry = |a: usize, b: usize| 1.0 + if a.max(b) < count { errors(a, b) } else { 0.0 };
        Self {
            covariance: DMatrix::from_fn(count + 1, count + 1, entry),
            observed: DVector::from_column_slice(observed),
        }
    }

    /// The mean and sd of one value.
    fn at(&self, value: usize) -> (f64, f64) {
        let count = self.observed.len();
        let with_data = self.covariance.view((0, value), (count, 1));
        let weights = self.covariance.view((0, 0), (count, count)).cholesky().unwrap().solve(&with_data);
        (weights.dot(&self.observed), (self.covariance[(value, value)] - weights.dot(&with_data)).sqrt())
    }

    #[track_caller]
    fn assert_value(&self, value: usize, draws: &[f64]) {
        let (mean, sd) = self.at(value);
        assert_normal(draws, EMULATED, mean, sd);
    }

    #[track_caller]
    fn assert_level(&self, draws: &[f64]) {
        self.assert_value(self.covariance.nrows() - 1, draws);
    }

    /// Within four standard errors of 2,000 draws.
    #[track_caller]
    fn assert_noisy_band(&self, value: usize, study: &Study, folder: &str, name: &str) {
        let [found_mean, found_sd] =
            ["noisy_mean", "noisy_sd"].map(|own| band(study, folder, name, own).parse::<f64>().unwrap());
        let (mean, sd) = self.at(value);
        assert!((found_mean - mean).abs() < 0.09 * sd, "{name}: {found_mean} for {mean} ± {sd}");
        assert!((found_sd / sd - 1.0).abs() < 0.07, "{name}: an sd of {found_sd} for {sd}");
    }
}

fn level_study(sections: &str) -> Study {
    Study::new(&format!(
        "parameters: {{level: {{normal: {{mean: 0, sd: 1}}}}}}\n{sections}\ninference: {{simulations: 20, draws: 4000}}"
    ))
}

#[test]
fn a_discrepancy_over_places_gives_the_exact_posterior_and_kriges_other_places() {
    let places: [[f64; 2]; 8] =
        [[0., 0.], [1., 0.], [0., 2.], [3., 3.], [4., 1.], [2., 2.], [1., 0.5], [9., 9.]];
    let observed = [1.1, 1.3, 0.6, 0.2, 0.9, 0.3];
    type Correlation = fn(f64) -> f64;
    let kernels: [(&str, Correlation); 3] = [
        ("exponential", |r| (-r).exp()),
        ("matern32", |r| (1.0 + 3_f64.sqrt() * r) * (-(3_f64.sqrt()) * r).exp()),
        ("gaussian", |r| (-r * r / 2.0).exp()),
    ];
    for (kernel, correlation) in kernels {
        let discrepancy = format!("discrepancy: {{sd: 0.5, range: 2, kernel: {kernel}}}");
        let study = level_study(&format!(
            "outputs:\n  head: {{column: [1, 2, 3, 4, 5, 6], places: {:?}, noise: {{normal: {{sd: 0.1}}}}, {discrepancy}}}\n\
             predictions:\n  other: {{column: [7, 8], places: {:?}, {discrepancy}}}\nobserved: {{head: {observed:?}}}",
            &places[..6],
            &places[6..]
        ));
        study.run_in_rust(|theta, _| vec![theta[0]; 8]);
        let exact = Kriging::new(8, &observed, |a, b| {
            let distance = (places[a][0] - places[b][0]).hypot(places[a][1] - places[b][1]);
            0.25 * correlation(distance / 2.0) + 0.01 * f64::from(a == b && a < 6)
        });
        exact.assert_level(&study.draws("level"));
        exact.assert_value(6, &study.column("out/predictions.csv", "other[1]"));
        exact.assert_value(7, &study.column("out/predictions.csv", "other[2]"));
    }
}

#[test]
fn an_endless_range_is_an_offset_on_the_scale_where_the_noise_adds() {
    let observed = [1.5_f64, 2.0, 1.7];
    let study = level_study(&format!(
        "outputs:\n  y: {{noise: {{lognormal: {{sigma: 0.2}}}}, discrepancy: {{sd: 0.4, range: inf}}}}\nobserved: {{y: {observed:?}}}"
    ));
    study.run_in_rust(|theta, _| vec![theta[0].exp(); 3]);
    Kriging::new(3, &observed.map(f64::ln), |a, b| 0.16 + 0.04 * f64::from(a == b))
        .assert_level(&study.draws("level"));
}

#[test]
fn ar1_follows_uneven_times_into_a_gap_and_a_forecast_in_every_command() {
    let errors = "noise: {normal: {sd: 0.5, ar1: 0.9}}";
    let study = level_study(&format!(
        "simulator: {{command: [awk, 'BEGIN {{ for (t = 0; t <= 70; t++) printf \"%d %.10f\\n\", t, {{{{level}}}} }}']}}\n\
         outputs:\n  y: {{column: 2, key: {{column: 1, values: {{file: y.csv, column: day}}}}, {errors}}}\n\
         predictions:\n  later: {{column: 2, key: {{column: 1, values: [65, 70]}}, {errors}}}\n\
         observed: {{y: {{file: y.csv, column: y}}}}"
    ));
    let table = |y: [f64; 6]| {
        format!("day,y\n0,{}\n30,{}\n60,{}\n61,{}\n62,NA\n63,{}\n64,{}\n", y[0], y[1], y[2], y[3], y[4], y[5])
    };
    let days = [0.0_f64, 30.0, 60.0, 61.0, 63.0, 64.0, 62.0, 65.0, 70.0];
    let exact = |y: [f64; 6]| Kriging::new(9, &y, |a, b| 0.25 * 0.9_f64.powf((days[a] - days[b]).abs()));
    let (first, second) = ([0.1, -0.3, 0.8, 0.9, 1.1, 1.0], [0.4, 0.9, 0.1, -0.1, -0.3, -0.4]);
    study.write("y.csv", table(first));
    study.write("new.csv", table(second));

    study.run(&[]).is(0, &["conditioned on the residuals of `y`"]);
    exact(first).assert_level(&study.draws("level"));
    study.line("infer out --observed new.csv --out new").is(0, &[]);
    study.line("predict new -n 2000 --out real").is(0, &[]);
    for (folder, data) in [("out", first), ("new", second), ("real", second)] {
        for (value, name) in [(6, "y[5]"), (7, "later[1]"), (8, "later[2]")] {
            exact(data).assert_noisy_band(value, &study, folder, name);
        }
    }
}

#[test]
fn residuals_that_correlate_by_place_are_named_and_the_advice_mends_them() {
    let (places, mut rng): (Vec<[f64; 2]>, _) =
        ((0..49).map(|at| [at * 5 % 7, at / 7].map(f64::from)).collect(), Rng::seed_from_u64(1));
    let observed: Vec<f64> = places
        .iter()
        .map(|[x, y]| 0.4 * (0.6 * x).sin() * (0.5 * y).cos() + 0.05 * normal(&mut rng))
        .collect();
    let workflow = |parameters: &str, errors: &str| {
        format!(
            "parameters: {{level: {{normal: {{mean: 0, sd: 1}}}}, tau: {{loguniform: {{min: 0.02, max: 2}}}}{parameters}}}\n\
             outputs: {{head: {{places: {places:?}, {errors}}}}}\nobserved: {{head: {observed:?}}}\ninference: {{simulations: 20, draws: 1000, rounds: 1}}"
        )
    };
    let study = Study::new(&workflow("", "noise: {normal: {sd: tau}}"));
    let plain = study.run_in_rust(|theta, _| vec![theta[0]; 49]);
    assert_eq!(codes(plain.summary()), ["residuals_correlated"]);
    assert!(plain.summary().warnings[0].message.contains("`discrepancy: {sd: tau, range: reach}`"));
    let errors = "noise: {normal: {sd: 0.05}}, discrepancy: {sd: tau, range: reach}";
    let study = Study::new(&workflow(", reach: {loguniform: {min: 0.5, max: 30}}", errors));
    assert_eq!(codes(study.run_in_rust(|theta, _| vec![theta[0]; 49]).summary()), [""; 0]);
}

#[test]
fn a_running_total_goes_on_from_its_last_value_and_never_falls() {
    let totals = |rate: f64, rng: &mut Rng| {
        let add = |total: &mut f64, _| {
            *total += (rate + 0.3 * normal(rng)).exp();
            Some(*total)
        };
        (0..24).scan(0.0, add).collect::<Vec<f64>>()
    };
    let observed = &totals(0.4, &mut Rng::seed_from_u64(2))[..20];
    let study = Study::new(&format!(
        "parameters: {{rate: {{normal: {{mean: 0, sd: 0.5}}}}}}\noutputs: {{total: {{column: {:?}}}}}\n\
         predictions: {{later: {{column: [21, 22, 23, 24]}}}}\nobserved: {{total: {observed:?}}}\n\
         inference: {{simulations: 2000, draws: 4000, members: 2, rounds: 2}}",
        Vec::from_iter(1..=20)
    ));
    study.run_in_rust(move |theta, rng| totals(theta[0], rng));
    let later = [1, 2, 3, 4].map(|at| study.column("out/predictions.csv", &format!("later[{at}]")));
    assert!((0..4000).all(|draw| later.iter().map(|own| own[draw]).is_sorted()));
    assert_eq!(share(&later[0], |first| first < observed[19]), 0.0);
    let logs: f64 = observed[0].ln() + observed.windows(2).map(|pair| (pair[1] - pair[0]).ln()).sum::<f64>();
    let precision = 4.0 + 20.0 / 0.09;
    let steps: Vec<f64> = later[0].iter().map(|first| (first - observed[19]).ln()).collect();
    assert_normal(&steps, 2000, logs / 0.09 / precision, (0.09 + 1.0 / precision).sqrt());
}

#[test]
fn a_mistake_in_an_error_model_is_named() {
    let study = Study::toy();
    let check = |changes: &[&str], fragment: &str| {
        study
            .check(&changes.iter().flat_map(|change| ["--set", change]).collect::<Vec<_>>())
            .is(2, &[fragment]);
    };
    let (normal, discrepancy) =
        ("outputs.x.noise={normal: {sd: 1}}", "outputs.x.discrepancy={sd: 1, range: 2}");
    check(&[discrepancy], "noise");
    check(&[discrepancy, "outputs.x.noise=poisson"], "discrepancy");
    check(&[normal, discrepancy, "outputs.x.discrepancy.kernel=matern"], "matern32");
    check(&[normal, discrepancy, "outputs.x.discrepancy.range=0"], "range");
    check(&["outliers={share: 1.5}"], "share");
    check(&["outliers={share: 0.1, scale: 0.5}"], "scale");
    check(&["predictions.more={from: stdout, continues: y}"], "no output `y`");
}
