//! Each check can fail, with its own warning, and the results open in other tools.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use rand::SeedableRng;
use serde_json::{Value, json};
use simfer::{Run, Verdict, Warning, Workflow};

use crate::in_rust::{Rng, codes, normal};
use crate::study::{Ended, ROOT, Study};

const LINE: &str = "parameters: {a: {uniform: {min: -5, max: 5}}}
observed: {x: 0.5}
inference: {simulations: 1500, rounds: 1, draws: 2000}";

fn noisy(theta: &[f64], rng: &mut Rng) -> Vec<f64> {
    vec![theta[0] + 0.3 * normal(rng)]
}

/// The verdict of a run of `learnt`, and the warnings of a diagnosis whose fresh simulations are of `truth`. Against that,
/// what was learnt is wrong in a known way.
fn diagnosed(
    learnt: fn(&[f64], &mut Rng) -> Vec<f64>,
    truth: impl Fn(&[f64], &mut Rng) -> Vec<f64> + Send + Sync + 'static,
) -> (Verdict, Vec<Warning>) {
    let (study, seeds) = (Study::new(LINE), Arc::new(Mutex::new(HashSet::new())));
    let (run, seen) = (|| Run::new(Workflow::from_yaml(LINE).unwrap()).out(study.path("out")), seeds.clone());
    let recorded = move |theta: &[f64], seed: u32| {
        seen.lock().unwrap().insert(seed);
        Ok(learnt(theta, &mut Rng::seed_from_u64(seed.into())))
    };
    let verdict = run().simulator(recorded).execute().unwrap().summary().verdict();
    let tested = move |theta: &[f64], seed: u32| {
        let (rng, is_replay) = (&mut Rng::seed_from_u64(seed.into()), seeds.lock().unwrap().contains(&seed));
        Ok(if is_replay { learnt(theta, rng) } else { truth(theta, rng) })
    };
    (verdict, run().simulator(tested).diagnose(300).unwrap().warnings)
}

#[test]
fn a_healthy_run_passes_and_a_narrow_or_shifted_posterior_does_not() {
    for (shift, sd, expected) in
        [(0.0, 0.3, None), (0.0, 0.6, Some("overconfident")), (0.25, 0.3, Some("biased"))]
    {
        let (verdict, warnings) =
            diagnosed(noisy, move |theta, rng| vec![theta[0] + shift + sd * normal(rng)]);
        assert_eq!(verdict, Verdict::Passed);
        assert_eq!(warnings.first().map(|warning| warning.code.as_str()), expected, "{warnings:?}");
    }
}

#[test]
fn an_undertrained_flow() {
    let study = Study::new(
        "parameters: {a: {uniform: {min: -3, max: 3}}, b: {uniform: {min: -3, max: 3}}, c: {uniform: {min: -3, max: 3}}}
observed: {x: [1.39, 0.53, 0.0, 0.35, 1.19, 1.73, 1.35, 0.24]}
inference: {simulations: 200, rounds: 1, draws: 2000}",
    );
    // The observation is from a = b = c = 1.
    let inference = study.run_in_rust(|t, rng| {
        let wave = |k: f64| (t[0] * (1.0 + k / 4.0)).sin() * t[1] + (t[2] + k).cos();
        (0..8).map(|k| wave(k.into()) + 0.02 * normal(rng)).collect()
    });
    assert!(codes(inference.summary()).contains(&"undertrained"), "{}", inference.summary());
}

#[test]
fn the_errors_of_many_outputs_add_up() {
    // Each of 600 slopes is fitted to 200 simulations, under a prior that is hardly wider than the posterior.
    let observed: Vec<f64> = (0..600).map(|index| 1.4 * f64::from(index).sin()).collect();
    let study = Study::new(&format!(
        "parameters: {{level: {{normal: {{mean: 0, sd: 0.1}}}}}}
observed: {{x: {observed:?}}}
inference: {{simulations: 200, rounds: 1, likelihood: flow, draws: 1000}}"
    ));
    let inference = study.run_in_rust(|theta, rng| (0..600).map(|_| theta[0] + normal(rng)).collect());
    let summary = inference.summary();
    let warning = summary.warnings.iter().find(|warning| warning.code == "undertrained");
    assert!(warning.is_some_and(|warning| warning.message.contains("may move the posterior")), "{summary}");
}

#[test]
fn an_impossible_observation_names_its_output() {
    let study = Study::new(
        &LINE.replace("{x: 0.5}", "{x: 0.5, spare: 9}\noutputs: {x: {column: 1}, spare: {column: 2}}"),
    );
    let inference = study.run_in_rust(|theta, rng| vec![noisy(theta, rng)[0], normal(rng)]);
    let summary = inference.summary();
    let warning = summary.warnings.iter().find(|warning| warning.code == "misspecified").unwrap();
    assert!(warning.message.contains("spare") && !warning.message.contains("`x`"), "{}", warning.message);
    assert_eq!(summary.verdict(), Verdict::Failed);
}

#[test]
fn an_unidentified_parameter_and_one_at_its_bound() {
    for (from, to, code, name) in [
        ("max: 5}}", "max: 5}}, idle: {normal: {mean: 0, sd: 1}}", "unidentified", "idle"),
        ("max: 5", "max: 0.2", "prior_bound", "`a`"),
    ] {
        let inference = Study::new(&LINE.replace(from, to)).run_in_rust(noisy);
        assert_eq!(codes(inference.summary()), [code]);
        assert!(inference.summary().warnings[0].message.contains(name));
    }
}

#[test]
fn the_report_needs_no_network_and_a_simulators_words_stay_text() {
    let study = Study::toy();
    study.write("rude.sh", "case $2 in *0) echo '<script>'; exit;; esac\nexec \"$TRACES/toy\" \"$@\"");
    study.run(&["--set", r#"simulator.command=[sh, rude.sh, "{{theta}}", "{{seed}}"]"#]).is(0, &[]);
    let report = String::from_utf8(study.read("out/report.html")).unwrap();
    assert!(report.contains("&lt;script&gt;"));
    for outside in ["<script", "<link", "src=\"http", "@import"] {
        assert!(!report.contains(outside), "{outside}");
    }
    assert!(study.read("out/plots/failures.svg").starts_with(b"<svg"));
}

#[test]
#[ignore = "needs ArviZ and GetDist"]
fn arviz_and_getdist_agree_with_the_summary() {
    let study = Study::toy();
    study.run(&["--set", "derived.double=2 * theta"]).is(0, &[]);
    study.line("export out --getdist chains/toy").is(0, &[]);
    let script = format!("{ROOT}/tests/data/read_posterior.py");
    let output = study.command("python3", &[&script, "out", "./chains/toy"]).output().unwrap();
    let read: Value =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", Ended::from(output).text));
    for group in ["posterior", "prior", "posterior_predictive", "observed_data"] {
        assert!(read["groups"].as_array().unwrap().contains(&json!(group)), "{group}");
    }
    assert_eq!(read["observed"], json!({"x": [0.0]}));
    let summary = study.summary();
    for ours in [&summary["parameters"][0], &summary["derived"][0]] {
        let name = ours["name"].as_str().unwrap();
        let theirs = &read["arviz"][name];
        for (figure, theirs, tolerance) in [
            ("mean", &read["getdist"][name], 1e-6),
            ("mean", &theirs["mean"], 1e-9),
            ("sd", &theirs["sd"], 1e-9),
            ("r_hat", &theirs["r_hat"], 1e-3),
            ("ess_bulk", &theirs["ess_bulk"], 0.02),
            ("ess_tail", &theirs["ess_tail"], 0.02),
        ] {
            let ratio = theirs.as_f64().unwrap() / ours[figure].as_f64().unwrap();
            assert!((ratio - 1.0).abs() < tolerance, "{figure} of {name}: {theirs} against {}", ours[figure]);
        }
    }
}

#[test]
fn tarp_finds_a_posterior_that_ignores_the_data() {
    let (_, warnings) = diagnosed(|_, rng| vec![3.0 * normal(rng)], noisy);
    assert!(warnings.iter().any(|warning| warning.message.contains("TARP")), "{warnings:?}");
}

#[test]
fn failed_runs_teach_nothing_about_x_and_the_evidence_says_that_it_counts_them() {
    let study = Study::new(&LINE.replace("1500", "600"));
    let inference =
        study.run_in_rust(|theta, rng| vec![if normal(rng) > 0.8 { noisy(theta, rng)[0] } else { f64::NAN }]);
    let summary = inference.summary();
    // About 90 runs lie within the posterior, and a fifth of them succeed.
    assert!(codes(summary).contains(&"few_simulations"), "{summary}");
    assert!(
        summary.evidence.caution.as_ref().is_some_and(|caution| caution.contains("succeeds")),
        "{summary}"
    );
}
