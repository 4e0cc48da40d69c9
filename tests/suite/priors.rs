//! Each kind of prior against an exact posterior, and as a program and a reader meet it.

use std::f64::consts::TAU;

use rand::RngExt;
use serde_json::{Value, json};
use statrs::distribution::{Binomial, ContinuousCDF, Discrete, Normal, Poisson};

use crate::exact::{EMULATED, assert_follows, assert_probabilities, bell};
use crate::golden::text;
use crate::in_rust::{codes, normal};
use crate::study::{Ended, ROOT, Study};

fn below(z: f64) -> f64 {
    Normal::standard().cdf(z)
}

/// The program is deterministic, and this is its noise.
fn emulated(parameters: &str, sd: f64, observed: &str) -> Study {
    Study::new(&format!(
        "parameters:\n{parameters}\noutputs: {{x: {{noise: {{normal: {{sd: {sd}}}}}}}}}\nobserved: {{x: {observed}}}\n\
         inference: {{simulations: 100, draws: 4000}}"
    ))
}

const TIMES: &str = "  start: {uniform: {min: 0, max: 24}}\n  stop: {uniform: {min: 0, max: 24}}\nconstraints: [start < stop]";

#[test]
fn no_simulation_or_draw_breaks_an_order_and_the_evidence_is_of_the_cut_prior() {
    let flow = format!(
        "parameters:\n{TIMES}\nobserved: {{x: [12.4, 11.8]}}\ninference: {{simulations: 3000, draws: 4000}}"
    );
    for (study, sd, worth) in
        [(emulated(TIMES, 1.0, "[12.4, 11.8]"), 0.0, EMULATED), (Study::new(&flow), 1.0, 3000)]
    {
        let inference =
            study.run_in_rust(move |theta, rng| theta.iter().map(|time| time + sd * normal(rng)).collect());
        study.line("export out --out runs.csv").is(0, &[]);
        for file in ["runs.csv", "out/posterior.csv"] {
            assert!(
                study
                    .column(file, "start")
                    .iter()
                    .zip(study.column(file, "stop"))
                    .all(|(start, stop)| *start < stop)
            );
        }
        assert_follows(&study.draws("start"), worth, (0.0, 24.0), |start| {
            bell(start, 12.4, 1.0) * below(11.8 - start)
        });
        assert_follows(&study.draws("stop"), worth, (0.0, 24.0), |stop| {
            bell(stop, 11.8, 1.0) * below(stop - 12.4)
        });
        let (evidence, exact) =
            (&inference.summary().evidence, (2.0 / 576.0 * below(-0.6 / 2_f64.sqrt())).ln());
        assert!(
            (evidence.log_evidence - exact).abs() < 4.0 * evidence.error && evidence.error < 0.1,
            "{evidence:?} against {exact}"
        );
    }
}

#[test]
fn a_coarse_format_breaks_no_constraint() {
    let study = emulated(TIMES, 0.1, "[12, 12]");
    let command = r#"simulator.command=[sh, -c, 'echo $0 $1 | tee -a "$TRACES/calls"', "{{start:.1f}}", "{{stop:.1f}}"]"#;
    study.run(&["--set", command]).is(0, &[]);
    let calls = text(&study, "calls");
    let is_ordered =
        |line: &str| line.split(' ').map(|time| time.parse::<f64>().unwrap()).is_sorted_by(|a, b| a < b);
    assert!(calls.lines().count() >= 100 && calls.lines().all(is_ordered), "{calls}");
}

#[test]
fn the_number_of_tries_behind_two_successes() {
    let study = Study::new(
        "parameters: {n: {integer: {min: 1, max: 20}}}\nobserved: {k: 2}\ninference: {simulations: 6000, draws: 4000}",
    );
    study.run_in_rust(|theta, rng| {
        vec![(0..theta[0] as usize).filter(|_| rng.random_bool(0.8)).count() as f64]
    });
    let exact = (1..=20).map(|n| (n as f64, Binomial::new(0.8, n).unwrap().pmf(2)));
    assert_probabilities(&study.draws("n"), 6000, exact);
    assert!(crate::exact::share(&study.draws("n"), |n| n == 1.0) < 0.01);
    assert!(!text(&study, "out/posterior.csv").contains('.'));
}

#[test]
fn a_poisson_count_whose_rate_is_a_parameter() {
    let study = emulated("  rate: {gamma: {shape: 8, rate: 1}}\n  n: {poisson: {rate: rate}}", 1.5, "12.3");
    study.run_in_rust(|theta, _| vec![theta[1]]);
    let joint = |rate: f64, n: u64| {
        rate.powi(7) * (-rate).exp() * Poisson::new(rate).unwrap().pmf(n) * bell(12.3, n as f64, 1.5)
    };
    assert_follows(&study.draws("rate"), EMULATED, (0.0, 30.0), |rate| (0..30).map(|n| joint(rate, n)).sum());
    let exact = (0..30).map(|n| (n as f64, (1..3000).map(|step| joint(f64::from(step) / 100.0, n)).sum()));
    assert_probabilities(&study.draws("n"), EMULATED, exact);
}

#[test]
fn a_phase_near_the_wrap_has_circular_statistics() {
    let (sin, cos) = (TAU * 0.99).sin_cos();
    let study = emulated("  phase: {periodic: {min: 0, max: 1}}", 0.3, &format!("[{cos}, {sin}]"));
    let inference = study.run_in_rust(|theta, _| vec![(TAU * theta[0]).cos(), (TAU * theta[0]).sin()]);
    let offsets: Vec<f64> =
        study.draws("phase").iter().map(|phase| (phase - 0.49).rem_euclid(1.0) - 0.5).collect();
    assert_follows(&offsets, EMULATED, (-0.5, 0.5), |offset| ((TAU * offset).cos() / 0.09).exp());
    assert!(study.draws("phase").iter().all(|phase| (0.0..1.0).contains(phase)));
    // A von Mises distribution with a concentration of 11.1 has a circular sd of 0.3073 radians.
    let (estimate, sd) = (&inference.summary().parameters[0], 0.3073 / TAU);
    assert!(
        (estimate.mean - 0.99).abs() < 0.1 * sd
            && (estimate.sd / sd - 1.0).abs() < 0.06
            && estimate.q05 > estimate.q95,
        "{estimate:?}"
    );
    assert_eq!(codes(inference.summary()), [""; 0]);
    assert!(inference.summary().to_string().contains("circular"));
}

#[test]
fn shares_that_are_counted_follow_a_dirichlet_distribution() {
    let study = Study::new(
        "parameters: {shares: {dirichlet: {alpha: [1, 2, 3]}}}\noutputs: {x: {noise: poisson}}\nobserved: {x: [9, 4, 17]}\n\
         inference: {simulations: 100, draws: 4000}",
    );
    study.run_in_rust(|theta, _| theta.iter().map(|share| 30.0 * share).collect());
    let free = "parameters.shares={uniform: {min: 0, max: 1}, size: 3}";
    study.simfer(&["infer", "out", "--out", "free", "--set", free]).is(2, &["shares that sum to 1"]);
    let columns = [1, 2, 3].map(|at| study.draws(&format!("shares[{at}]")));
    for (draws, alpha) in columns.iter().zip([10, 6, 20]) {
        assert_follows(draws, EMULATED, (0.0, 1.0), |share| {
            share.powi(alpha - 1) * (1.0 - share).powi(35 - alpha)
        });
    }
    assert!(
        (0..4000).all(|draw| (columns.iter().map(|column| column[draw]).sum::<f64>() - 1.0).abs() < 1e-12)
    );
}

#[test]
fn settings_from_files_and_from_earlier_parameters() {
    let parameters = "  field: {multivariate_normal: {mean: {file: mean.csv}, covariance: {file: covariance.csv}}}\n  \
                      later: {normal: {mean: 'field[1] + 2', sd: 1}, size: 2}";
    let study = emulated(parameters, 1.0, "[6, 8]");
    study.write("mean.csv", "mean\n1\n-1\n");
    study.write("covariance.csv", "1,0.6\n0.6,1\n");
    study.run_in_rust(|theta, _| theta[2..].to_vec());
    // The data less 2 measure field[1] twice, each with a variance of 2.
    for (name, mean, variance) in [("field[1]", 3.0, 0.5), ("field[2]", 0.2, 0.82), ("later[2]", 6.5, 0.625)]
    {
        assert_follows(&study.draws(name), EMULATED, (-6.0, 12.0), |value| {
            bell(value, mean, f64::sqrt(variance))
        });
    }
    study.write("other.csv", "9,0\n0,1\n");
    study
        .line("infer out --out wider --set parameters.field.multivariate_normal.covariance.file=other.csv")
        .is(0, &[]);
    assert_follows(&study.column("wider/posterior.csv", "field[1]"), EMULATED, (-6.0, 12.0), |value| {
        bell(value, 4.6, 0.9_f64.sqrt())
    });
    study.write("covariance.csv", "1,0.5\n0.5,1\n");
    let changed = study.run_in_rust(|theta, _| theta[2..].to_vec()).summary().to_string();
    assert!(changed.contains("covariance` was a list") && changed.contains("were reused"), "{changed}");
}

const SOLVER: &str = r#"parameters:
  width: {fixed: 06}
  scheme: {categorical: {values: [upwind, central, =weno], probabilities: [0.5, 0.3, 0.2]}}
  layers: {integer: {min: 1, max: 3}}
  phase: {periodic: {min: 0, max: 360}}
  field: {normal: {mean: 0, sd: 1}, size: 9}
simulator: {command: [sh, solver.sh], mode: stream, inputs: [width, scheme, layers]}
outputs: {x: {noise: {normal: {sd: 1}}}}
observed: {x: 4.4}
inference: {simulations: 60, draws: 4000}
"#;

fn solver() -> Study {
    let study = Study::new(SOLVER);
    let script = r#"while read -r seed width scheme layers; do
  echo "$width $scheme $layers" >> "$TRACES/calls"
  case $scheme in upwind) gain=1;; central) gain=2;; =weno) gain=3;; esac
  echo $((gain * layers))
done"#;
    study.write("solver.sh", script);
    study.run(&[]).is(
        0,
        &["`width` is fixed at 06", "The probabilities of `scheme`: upwind 0.", "`phase` is periodic"],
    );
    study
}

#[test]
fn words_and_whole_numbers_reach_the_program_and_the_tables_as_they_were_typed() {
    let study = solver();
    let is_typed = regex::Regex::new("^06 (upwind|central|=weno) [123]$").unwrap();
    assert!(text(&study, "calls").lines().all(|line| is_typed.is_match(line)));
    let (table, summary) = (text(&study, "out/posterior.csv"), study.summary());
    let words = ["upwind", "central", "'=weno"];
    let position =
        |row: &str| words.iter().position(|word| row.contains(&format!(",06,{word},"))).unwrap() as f64 + 1.0;
    let drawn: Vec<f64> = table.lines().skip(1).map(position).collect();
    let weight = |gain: f64| [1.0, 2.0, 3.0].iter().map(|layers| bell(4.4, gain * layers, 1.0)).sum::<f64>();
    assert_probabilities(
        &drawn,
        EMULATED,
        [(1.0, 0.5), (2.0, 0.3), (3.0, 0.2)].into_iter().map(|(gain, prior)| (gain, prior * weight(gain))),
    );
    assert_eq!(
        summary["parameters"][1]["probabilities"]["central"],
        crate::exact::share(&drawn, |position| position == 2.0)
    );
    assert_eq!(
        (&summary["parameters"][1]["mean"], &summary["parameters"][0]["kind"]),
        (&Value::Null, &json!("fixed"))
    );
    assert_ne!(summary["verdict"], "failed", "{summary}");
    assert!(
        text(&study, "out/plots/corner.svg").contains("central")
            && !text(&study, "out/plots/corner.svg").contains("field")
    );
    assert!(text(&study, "out/plots/vectors.svg").contains("field"));

    study.line("sample out -n 40 --out pairs.csv").is(0, &[]);
    study.line("density out pairs.csv").is(0, &["central"]);
    study.line("export out").is(0, &["6,upwind,"]);
    study
        .line("infer out --out two --set parameters.scheme.categorical.probabilities=[0,1,0]")
        .is(0, &["central 1.000"]);
    study.line("infer out --out other --set parameters.width.fixed=7").is(2, &["knows `width` only"]);
    study
        .check(&["--set", "parameters.scheme.categorical.values=[up wind, b, c]"])
        .is(2, &["`up wind`", "space"]);
}

#[test]
#[ignore = "needs ArviZ and GetDist"]
fn arviz_and_getdist_read_each_kind() {
    let study = solver();
    study.line("export out --getdist chains/solver").is(0, &[]);
    let output = study
        .command("python3", &[&format!("{ROOT}/tests/data/read_posterior.py"), "out", "./chains/solver"])
        .output()
        .unwrap();
    let read: Value =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", Ended::from(output).text));
    let (ours, mean) =
        (&study.summary()["parameters"], |name: &str| read["arviz"][name]["mean"].as_f64().unwrap());
    assert!(
        (mean("scheme_is[central]") - ours[1]["probabilities"]["central"].as_f64().unwrap()).abs() < 1e-9
    );
    assert!((mean("field[9]") - ours[12]["mean"].as_f64().unwrap()).abs() < 1e-9);
    assert!((read["getdist"]["layers"].as_f64().unwrap() - mean("layers")).abs() < 1e-9);
    assert!(read["arviz"]["phase_unwrapped"].is_object() && read["arviz"]["width"].is_null());
    assert_eq!(read["periodic"], json!(["phase"]));
}

#[test]
fn draws_that_a_bound_leaves_no_room_for_are_cut_off_and_reported() {
    let study =
        emulated("  a: {uniform: {min: 0, max: 10}}\n  b: {normal: {mean: a, sd: 0.01, max: 5}}", 0.5, "2");
    let inference = study.run_in_rust(|theta, _| vec![theta[1]]);
    let summary = inference.summary();
    assert!(summary.notes.iter().any(|note| note.code == "cut_prior"), "{summary}");
    assert!(
        (summary.evidence.log_evidence + 5.07_f64.ln()).abs() < 4.0 * summary.evidence.error,
        "{summary}"
    );
}
