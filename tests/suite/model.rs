//! A trained model's further uses: `infer`, `sample` and `density`, with each family of flows.

use std::f64::consts::TAU;

use rand::RngExt;
use rand_distr::Poisson;
use simfer::{At, Data, Model};

use crate::exact::{assert_follows, bell, tolerance};
use crate::in_rust::{codes, normal};
use crate::study::Study;

const SIMULATIONS: usize = 3000;

/// θ ~ U(0, 1), with x = θ + N(0, 0.2) and a count of mean 5 θ + 1.
fn amortized(flow: &str) -> Study {
    let study = Study::new(&format!(
        "parameters: {{theta: {{uniform: {{min: 0, max: 1}}}}}}\nobserved: {{x: [0.5, 3]}}\nflow: {flow}\n\
         inference: {{simulations: {SIMULATIONS}, rounds: 1, members: 2, draws: 2000}}"
    ));
    study.run_in_rust(|theta, rng| {
        vec![theta[0] + 0.2 * normal(rng), rng.sample(Poisson::new(5.0 * theta[0] + 1.0).unwrap())]
    });
    study
}

fn likelihood(x: f64, count: i32, theta: f64) -> f64 {
    bell(x, theta, 0.2) * (5.0 * theta + 1.0).powi(count) * (-5.0 * theta).exp()
}

#[test]
fn every_family_serves_every_command() {
    for flow in ["default", "maf", "realnvp", "nsf", "{layer: autoregressive, map: spline, layers: 2}"] {
        let study = amortized(flow);
        assert_follows(&study.draws("theta"), SIMULATIONS, (0.0, 1.0), |theta| likelihood(0.5, 3, theta));

        study.write("new.csv", "0.9,6\n");
        study.line("infer out --observed new.csv --out new").is(0, &["theta", "log evidence"]);
        assert_follows(&study.column("new/posterior.csv", "theta"), SIMULATIONS, (0.0, 1.0), |theta| {
            likelihood(0.9, 6, theta)
        });

        study.line("sample out --theta theta=0.4 -n 2000 --out drawn.csv").is(0, &[]);
        let (drawn, counts) = (study.column("drawn.csv", "x[1]"), study.column("drawn.csv", "x[2]"));
        assert_follows(&drawn, SIMULATIONS, (-1.0, 2.0), |x| bell(x, 0.4, 0.2));
        assert!(counts.iter().all(|count| count.fract() == 0.0 && *count >= 0.0), "{flow}");

        study.line("density out drawn.csv --out z.csv").is(0, &[]);
        study.line("sample out --z z.csv --out back.csv").is(0, &[]);
        assert_eq!(study.column("back.csv", "x[2]"), counts, "{flow}");
        assert!(
            study.column("back.csv", "x[1]").iter().zip(&drawn).all(|(back, x)| (back - x).abs() < 1e-3),
            "{flow}"
        );

        let step = 0.01;
        let grid =
            (-100..200).flat_map(|x| (0..25).map(move |count| [0.4, step * f64::from(x), f64::from(count)]));
        let densities = Model::open(study.path("out")).unwrap().density(&Data::from_rows(grid)).unwrap();
        let total: f64 = densities.column("log_density").unwrap().iter().map(|log| step * log.exp()).sum();
        assert!((total - 1.0).abs() < 5e-3, "{total} with {flow}");
    }
}

#[test]
fn a_new_prior_is_exact_and_warns_when_it_leaves_the_trained_region() {
    let study = amortized("default");
    let under = |prior: &str| {
        let model = Model::open(study.path("out")).unwrap().set("parameters.theta", prior).unwrap();
        model.infer(None, study.path("new")).unwrap()
    };
    let inside = under("{normal: {mean: 0.5, sd: 0.1}}");
    assert_follows(&inside.draws("theta").unwrap(), SIMULATIONS, (0.0, 1.0), |theta| {
        bell(theta, 0.5, 0.1) * likelihood(0.5, 3, theta)
    });
    assert!(!inside.summary().warnings.iter().any(simfer::Warning::is_fault));
    assert!(codes(under("{normal: {mean: 0.5, sd: 1}}").summary()).contains(&"outside_training"));
}

#[test]
fn each_row_gets_its_own_posterior_and_one_line_of_the_summary() {
    let study = amortized("default");
    study.write("rows.csv", "x[1],x[2]\n0.1,1\n0.9,6\nNA,3\n");
    study.line("infer out --observed rows.csv --out each --each --draws 1000").is(0, &["3 posteriors"]);
    let exact: [&dyn Fn(f64) -> f64; 3] =
        [&|theta| likelihood(0.1, 1, theta), &|theta| likelihood(0.9, 6, theta), &|theta| {
            likelihood(theta, 3, theta)
        }];
    for ((row, exact), mean) in (1..).zip(exact).zip(study.column("each/summary.csv", "mean")) {
        let draws = study.column(&format!("each/{row}/posterior.csv"), "theta");
        assert_follows(&draws, SIMULATIONS, (0.0, 1.0), exact);
        assert!((draws.iter().sum::<f64>() / 1000.0 - mean).abs() < 1e-9);
    }
}

#[test]
fn many_rows_share_a_proposal_and_those_that_it_cannot_serve_are_sampled() {
    let study = amortized("default");
    let rows: Vec<(f64, i32)> = (0..24).map(|row| (0.02 + 0.04 * f64::from(row), 1 + row / 5)).collect();
    let table: String = rows.iter().map(|(x, count)| format!("{x},{count}\n")).collect();
    study.write("rows.csv", table + "NA,3\n");
    let line = "infer out --observed rows.csv --each --draws 1000 --out";
    study.line(&format!("{line} each")).is(0, &["learning a proposal", "25 posteriors"]);
    let draws = |row: usize| study.column(&format!("each/{row}/posterior.csv"), "theta");
    for (row, (x, count)) in rows.iter().enumerate().step_by(4) {
        assert_follows(&draws(row + 1), SIMULATIONS, (0.0, 1.0), |theta| likelihood(*x, *count, theta));
    }
    assert_follows(&draws(25), SIMULATIONS, (0.0, 1.0), |theta| likelihood(theta, 3, theta));
    study.line(&format!("{line} again --threads 1")).is(0, &[]);
    assert!(study.read("each/summary.csv") == study.read("again/summary.csv"));
}

#[test]
fn a_focused_model_warns_when_it_is_asked_about_somewhere_else() {
    let study = Study::new(
        "parameters: {theta: {uniform: {min: -50, max: 50}}}\nobserved: {x: 0}\ninference: {simulations: 1000, draws: 1000}",
    );
    study.run_in_rust(|theta, rng| vec![theta[0] + normal(rng)]);
    study.write("near.csv", "0.5");
    study.write("far.csv", "40");
    assert!(!study.line("infer out --observed near.csv --out near").is(0, &[]).text.contains("warning"));
    study
        .line("infer out --observed far.csv --out far")
        .is(0, &["outside_training", "focused on the run's own posterior"]);
    study.line("sample out --theta theta=40").is(0, &["outside_training"]);
}

#[test]
fn the_evidence_and_the_peaks_of_a_linear_gaussian_problem() {
    let observed = [0.8, -0.5, 1.5];
    let study = Study::new(&format!(
        "parameters: {{theta: {{multivariate_normal: {{mean: [0, 0, 0], covariance: [[1, 0, 0], [0, 1, 0], [0, 0, 1]]}}}}}}\n\
         observed: {{x: {observed:?}}}\ninference: {{simulations: {SIMULATIONS}}}"
    ));
    let inference =
        study.run_in_rust(|theta, rng| theta.iter().map(|theta| theta + 0.5 * normal(rng)).collect());
    let exact: f64 = observed.iter().map(|x| (bell(*x, 0.0, 1.25_f64.sqrt()) / TAU.sqrt()).ln()).sum();
    let evidence = &inference.summary().evidence;
    assert!(
        (evidence.log_evidence - exact).abs() < 0.2_f64.min(3.0 * evidence.error),
        "{evidence:?} against {exact}"
    );
    assert_eq!(evidence.caution, None);
    let allowed = 0.5 * tolerance(usize::MAX, SIMULATIONS) * TAU.sqrt();
    for (estimate, x) in inference.summary().parameters.iter().zip(observed) {
        assert!(
            (estimate.mle - x).abs() < allowed && (estimate.map - 0.8 * x).abs() < allowed,
            "{estimate:?}"
        );
    }
}

#[test]
fn a_series_is_summarised_on_request_and_the_model_says_so() {
    let series = |theta: &[f64], rng: &mut crate::in_rust::Rng| -> Vec<f64> {
        std::iter::successors(Some(normal(rng)), |last| Some(theta[0] * last + normal(rng)))
            .take(200)
            .collect()
    };
    let observed = series(&[0.6], &mut rand::SeedableRng::seed_from_u64(1));
    let study = Study::new(&format!(
        "parameters: {{theta: {{uniform: {{min: 0, max: 0.9}}}}}}\noutputs: {{x: {{kind: series}}}}\nobserved: {{x: {observed:?}}}\ninference: {{simulations: {SIMULATIONS}, rounds: 1}}"
    ));
    let inference = study.run_in_rust(series);
    // The exact posterior is that of a regression on the previous value.
    let energy: f64 = observed[..199].iter().map(|value| value * value).sum();
    let slope = observed.windows(2).map(|pair| pair[0] * pair[1]).sum::<f64>() / energy;
    // The summary has some 100 weights, fitted to three fifths of the simulations. This is its error, in posterior sd.
    let error = (100.0 / (0.6 * SIMULATIONS as f64)).sqrt();
    let estimate = &inference.summary().parameters[0];
    assert!((estimate.mean - slope).abs() * energy.sqrt() < 3.0 * error, "{estimate:?} against {slope}");
    assert!((estimate.sd * energy.sqrt() - 1.0).abs() < error, "{estimate:?} against {}", energy.powf(-0.5));
    assert!(inference.summary().evidence.caution.as_ref().unwrap().contains("learnt summaries"));
    let drawn = Model::open(study.path("out")).unwrap().sample(At::Posterior, 10).unwrap();
    assert_eq!(drawn.names(), ["theta", "x_learnt[1]"]);
    assert_eq!(drawn.warnings()[0].code, "learnt_summaries");
}

#[test]
fn bad_questions_are_refused_with_their_cause() {
    let study = Study::toy();
    study.line("sample out").is(2, &["not a run folder"]);
    study.posterior(&[]);
    study.write("wide.csv", "1,2,3\n4,5,6\n");
    study.write("words.csv", "theta,x\n1,2\n1,two\n");
    for (line, cause) in [
        ("infer out --observed wide.csv --out new", "3 number(s)"),
        ("infer out --observed absent.csv --out new", "cannot read absent.csv"),
        ("infer out --out out", "this is a run folder"),
        ("infer out --out new --set inference.rounds=2", "without training"),
        ("sample out --theta thata=1", "`theta`"),
        ("sample out --theta theta=one", "not a number"),
        ("sample out -n 99999999999", "limit"),
        ("density out wide.csv", "`theta`, `x` are wanted"),
        ("density out words.csv", "words.csv:3"),
    ] {
        study.line(line).is(2, &[cause]);
    }
}

#[test]
fn getdist_gets_a_lognormals_bound_and_no_column_with_nan() {
    let study = Study::toy();
    study.posterior(&[
        "--set",
        "parameters.theta={lognormal: {mu: 0, sigma: 1}}",
        "--set",
        "derived.root=sqrt(theta - 0.5)",
    ]);
    study.line("export out --getdist chain").is(0, &["`root` is left out"]);
    assert!(
        study.read("chain.ranges").starts_with(b"theta 0e0 N") && !study.read("chain.txt").contains(&b'N')
    );
}
