//! The report shows what its captions say.

use crate::golden::text;
use crate::in_rust::normal;
use crate::study::Study;

/// A wave that the model lacks leaves most of the data outside a true predictive band, and inside one of nearby runs.
#[test]
fn the_band_of_a_summarised_series_is_the_posterior_predictive() {
    let observed: Vec<f64> =
        (0..80).map(|day| f64::from(day) / 80.0 + 0.1 * (f64::from(day) / 3.0).sin()).collect();
    let study = Study::new(&format!(
        "parameters: {{level: {{normal: {{mean: 0, sd: 1}}}}, trend: {{normal: {{mean: 0, sd: 1}}}}}}\n\
         outputs: {{x: {{kind: series, noise: {{normal: {{sd: 0.02}}}}}}}}\nobserved: {{x: {observed:?}}}\n\
         inference: {{simulations: 300, rounds: 2, draws: 1000, members: 2}}"
    ));
    let line = |theta: &[f64], day: usize| theta[0] + theta[1] * day as f64 / 80.0;
    study.run_in_rust(move |theta, _| (0..80).map(|day| line(theta, day)).collect());
    let details: serde_json::Value = serde_json::from_slice(&study.read("out/details.json")).unwrap();
    let (levels, trends) = (study.draws("level"), study.draws("trend"));
    for day in [0, 40, 79] {
        let clean: Vec<f64> =
            levels.iter().zip(&trends).map(|(level, trend)| line(&[*level, *trend], day)).collect();
        let mean = clean.iter().sum::<f64>() / 1000.0;
        let sd = (clean.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / 1000.0).sqrt().hypot(0.02);
        let [low, median, high] = [0, 2, 4].map(|edge| details["replicated"][day][edge].as_f64().unwrap());
        assert!(
            (median - mean).abs() < 0.25 * sd && ((high - low) / (3.29 * sd) - 1.0).abs() < 0.18,
            "{low} to {high}, against {mean} ± {sd}"
        );
    }
}

#[test]
fn trials_are_shown_by_choice_and_condition_and_each_parameter_by_its_output() {
    let study = Study::new(
        "parameters: {bias: {normal: {mean: 0, sd: 1}}, pace: {normal: {mean: 0, sd: 0.3}}}\noutputs: {choice: {column: 1}, rt: {column: 2}}\n\
         observed: {file: trials.csv, conditions: [task]}\ninference: {simulations: 2000, rounds: 2, draws: 500, members: 2}",
    );
    let row = |trial: i32| {
        format!(
            "{},{},{}\n",
            ["<b>easy", "hard"][trial as usize % 2],
            i32::from(trial % 5 < 2),
            0.6 + f64::from(trial * 7 % 40) / 41.0
        )
    };
    study
        .write("trials.csv", (0..40).map(row).fold("task,choice,rt\n".to_owned(), |table, row| table + &row));
    study.run_in_rust(|inputs, rng| {
        vec![f64::from(inputs[0] + normal(rng) > 0.0), (inputs[1] + 0.3 * normal(rng)).exp()]
    });
    assert!(text(&study, "out/plots/distributions.svg").contains("rt, choice 1, task hard"));
    assert!(text(&study, "out/plots/trials.svg").contains("share of choice 1"));
    assert!(!text(&study, "out/report.html").contains("<b>"));
}

#[test]
fn the_rounds_say_when_they_had_only_some_of_the_trials() {
    for (trials, is_partial) in [(20, false), (100, true)] {
        let study = Study::new(
            "parameters: {level: {normal: {mean: 0, sd: 1}}}\noutputs: {x: {noise: {normal: {sd: 1}}}}\nobserved: trials.csv\n\
             inference: {simulations: 40, rounds: 3, draws: 500}",
        );
        study.write(
            "trials.csv",
            (0..trials).map(|trial| format!("{}\n", f64::from(trial % 7) / 2.0 - 1.0)).collect::<String>(),
        );
        study.run_in_rust(|theta, _| theta.to_vec());
        assert_eq!(text(&study, "out/plots/rounds.svg").contains("given some of the trials"), is_partial);
    }
}
