//! A few bad values or trials: the warning that names them, and the exact posterior under `outliers`.

use std::f64::consts::PI;

use rand::SeedableRng;

use crate::exact::{EMULATED, assert_follows, assert_follows_trials, bell};
use crate::golden::text;
use crate::in_rust::{Rng, codes, normal};
use crate::study::Study;

const PRIOR: &str = "parameters: {level: {normal: {mean: 0, sd: 2}}}";
const OUTLIERS: &str = "outliers: {share: 0.05}";

/// Of unit variance about 1, but for the first few.
fn data(count: usize, bad: &[f64]) -> Vec<f64> {
    let mut rng = Rng::seed_from_u64(4);
    (0..count).map(|at| bad.get(at).copied().unwrap_or(1.0 + normal(&mut rng))).collect()
}

fn listed(values: &[f64]) -> String {
    values.iter().map(|value| format!("{value}\n")).collect()
}

#[test]
fn bad_wells_are_named_though_they_mask_each_other_and_the_advice_gives_the_exact_posterior() {
    let heads = data(30, &[31.0, 40.0, 28.0]);
    let workflow = |parameter: &str, noise: &str, more: &str| {
        format!(
            "parameters: {{level: {{normal: {{mean: 0, sd: 2}}}}{parameter}}}\noutputs: {{head: {{noise: {noise}}}}}\n{more}\n\
             observed: {{head: {{file: wells.csv, column: head}}}}\ninference: {{simulations: 20, draws: 4000}}"
        )
    };
    let run = |workflow: String| {
        let study = Study::new(&workflow);
        let rows: String = heads.iter().enumerate().map(|(well, head)| format!("W{well},{head}\n")).collect();
        study.write("wells.csv", format!("well,head\n{rows}"));
        let inference = study.run_in_rust(|theta, _| vec![theta[0]; 30]);
        (study, inference)
    };
    let (_study, widened) =
        run(workflow(", sd: {loguniform: {min: 0.1, max: 100}}", "{normal: {sd: sd}}", ""));
    let warning = widened.summary().warnings.iter().find(|one| one.code == "influential").unwrap();
    assert!(
        ["3 values", "W0", "W2", "`level` would be", OUTLIERS]
            .iter()
            .all(|part| warning.message.contains(part)),
        "{warning:?}"
    );

    let (_study, heavy) = run(workflow("", "{student_t: {df: 3, scale: 1}}", ""));
    assert_eq!(codes(heavy.summary()), [""; 0]);

    let (study, robust) = run(workflow("", "{normal: {sd: 1}}", OUTLIERS));
    assert_eq!(codes(robust.summary()), [""; 0]);
    let parts = |head: f64, level: f64| [0.95 * bell(head, level, 1.0), 0.05 * bell(head, level, 10.0)];
    let likelihood =
        |level: f64| heads.iter().map(|head| parts(*head, level).iter().sum::<f64>()).product::<f64>();
    let draws = study.draws("level");
    assert_follows(&draws, EMULATED, (-1.0, 3.0), |level| bell(level, 0.0, 2.0) * likelihood(level));
    for (head, found) in heads.iter().zip(study.column("out/outliers.csv", "probability")) {
        let chances =
            draws.iter().map(|level| parts(*head, *level)).map(|[usual, broad]| broad / (usual + broad));
        assert!((found - chances.sum::<f64>() / 4000.0).abs() < 0.01, "{head}: {found}");
    }
    assert!(text(&study, "out/outliers.csv").starts_with("name,label,probability\nhead[1],W0,1"));
    assert!(text(&study, "out/report.html").contains("W1"));
}

#[test]
fn outlying_trials_of_a_random_program_are_named_and_then_left_to_a_uniform_law() {
    let trials = data(40, &[6.5, 7.0, 6.0]);
    let study = Study::new(&format!(
        "{PRIOR}\nobserved: x.csv\ninference: {{simulations: 6000, draws: 4000, members: 2, rounds: 3}}"
    ));
    study.write("x.csv", listed(&trials));
    let plain = study.run_in_rust(|theta, rng| vec![theta[0] + normal(rng)]);
    let warning = plain.summary().warnings.iter().find(|one| one.code == "influential").unwrap();
    assert!(warning.message.contains("3 trials") && warning.message.contains(OUTLIERS), "{warning:?}");

    study
        .simfer(&["infer", "out", "--set", "outliers={share: 0.05}", "--out", "robust"])
        .is(0, &["passed every check", "`trial 2`"]);
    let broad = (2.0 * PI).sqrt() / (7.0 - trials.iter().copied().fold(f64::MAX, f64::min));
    let likelihood =
        |level: f64| trials.iter().map(|x| 0.95 * bell(*x, level, 1.0) + 0.05 * broad).product::<f64>();
    let draws = study.column("robust/posterior.csv", "level");
    assert_follows_trials(&draws, 6000, 40, (-1.0, 3.0), |level| bell(level, 0.0, 2.0) * likelihood(level));
}

#[test]
fn a_summary_that_the_model_cannot_give_is_set_aside() {
    let study = Study::new(&format!(
        "{PRIOR}\noutputs: {{x: {{}}}}\nsummaries: {{average: mean(x), variance: var(x)}}\n{OUTLIERS}\n\
         observed: {{average: 0.7, variance: 4}}\ninference: {{simulations: 2000, draws: 4000, members: 2}}"
    ));
    let inference = study.run_in_rust(|theta, rng| (0..25).map(|_| theta[0] + normal(rng)).collect());
    assert_eq!(codes(inference.summary()), [""; 0]);
    let chances = study.column("out/outliers.csv", "probability");
    assert!(chances[0] < 0.1 && chances[1] > 0.99, "{chances:?}");
    // The few draws that take the average for an outlier too have most of the variance, and are not compared.
    let core: Vec<f64> =
        study.draws("level").into_iter().filter(|level| (-0.1..1.5).contains(level)).collect();
    let shifted = |level: f64| (2.0 * PI).sqrt() / (2.0 * PI * (1.0 + ((0.7 - level) / 2.0).powi(2)));
    assert_follows(&core, 2000, (-0.1, 1.5), |level| {
        bell(level, 0.0, 2.0) * (0.95 * bell(0.7, level, 0.2) + 0.05 * shifted(level))
    });
}

#[test]
fn each_group_of_a_hierarchy_may_have_outliers() {
    let trials = data(24, &[9.0]);
    let study = Study::new(&format!(
        "parameters:\n  centre: {{normal: {{mean: 0, sd: 2}}}}\n  level: {{normal: {{mean: centre, sd: 0.5}}, per: site}}\n\
         outputs: {{y: {{noise: {{normal: {{sd: 1}}}}}}}}\n{OUTLIERS}\nobserved: sites.csv\ninference: {{simulations: 30, draws: 4000}}"
    ));
    let rows: String = trials.iter().enumerate().map(|(at, y)| format!("s{},{y}\n", at / 8)).collect();
    study.write("sites.csv", format!("site,y\n{rows}"));
    let inference = study.run_in_rust(|theta, _| vec![theta[0]]);
    let first = &inference.summary().outliers[0];
    assert!(first.name == "trial 1" && first.label == "s0" && first.probability > 0.99, "{first:?}");
    let broad = (2.0 * PI).sqrt() / (9.0 - trials.iter().copied().fold(f64::MAX, f64::min));
    let levels = || (-30..70).map(|cell| f64::from(cell) / 20.0);
    let of_site = |own: &[f64]| {
        Vec::from_iter(
            levels()
                .map(|level| own.iter().map(|y| 0.95 * bell(*y, level, 1.0) + 0.05 * broad).product::<f64>()),
        )
    };
    let sites: Vec<Vec<f64>> = trials.chunks(8).map(of_site).collect();
    assert_follows(&study.draws("centre"), EMULATED, (-1.5, 3.5), |centre| {
        let integral = |site: &Vec<f64>| {
            levels().zip(site).map(|(level, own)| own * bell(level, centre, 0.5)).sum::<f64>()
        };
        bell(centre, 0.0, 2.0) * sites.iter().map(integral).product::<f64>()
    });
}

#[test]
fn data_that_are_mostly_outliers_do_not_pass() {
    let study = Study::new(&format!(
        "{PRIOR}\noutputs: {{y: {{noise: {{normal: {{sd: 0.05}}}}}}}}\n{OUTLIERS}\nobserved: {{y: {:?}}}\ninference: {{simulations: 20, draws: 1000}}",
        data(20, &[])
    ));
    assert!(codes(study.run_in_rust(|theta, _| vec![theta[0]; 20]).summary()).contains(&"misspecified"));
}
