//! Learning from a table of θ and x, and exporting one.

use rand::{RngExt, SeedableRng};

use crate::exact::{assert_follows, bell};
use crate::in_rust::{Rng, normal};
use crate::study::{Study, TOY};

const ROWS: usize = 2000;
const WORKFLOW: &str = "parameters: {theta: {uniform: {min: -2, max: 2}}}\ntable: made.csv\nobserved: {x: 0.5}\ninference: {draws: 2000}";

/// θ is spread unlike the prior, as in an old campaign.
fn rows() -> Vec<(f64, f64)> {
    let mut rng = Rng::seed_from_u64(3);
    let row = |_| {
        let theta = 5.0 * rng.random::<f64>().sqrt() - 2.8;
        (theta, theta + normal(&mut rng))
    };
    (0..ROWS).map(row).collect()
}

#[test]
fn a_table_alone_gives_the_exact_posterior_however_it_is_saved() {
    let lines = |line: fn(f64, f64) -> String| {
        rows().into_iter().map(|(theta, x)| line(theta, x)).collect::<String>()
    };
    let tables = [
        lines(|theta, x| format!("{theta},{x}\n")),
        format!(
            "Campaign of 2019\n\nX;Theta\r\n{}",
            lines(|theta, x| format!("{x};{theta}\r\n").replace('.', ","))
        ),
    ];
    let posteriors = tables.map(|table| {
        let study = Study::new(WORKFLOW);
        study.write("made.csv", table);
        let posterior = study.posterior(&[]);
        assert_follows(&study.draws("theta"), ROWS, (-2.0, 2.0), |theta| bell(0.5, theta, 1.0));
        study.line("sample out --at prior -n 1").is(0, &["theta,x\n"]);
        posterior
    });
    assert!(posteriors[0] == posteriors[1]);
}

#[test]
fn exported_simulations_are_a_table_and_a_head_start() {
    let study = Study::faulty("crash", 10);
    study.posterior(&[]);
    let failed = study.summary()["failures"]["count"].clone();
    let alone = ["made.csv", "made.npy"].map(|file| {
        study.line(&format!("export out --out {file}")).is(0, &[]);
        study.write("alone.yaml", WORKFLOW.replace("made.csv", file));
        study
            .line(&format!("run alone.yaml --out {file}.out"))
            .is(0, &["200 simulations", &format!("{failed} simulation(s) failed")]);
        study.line(&format!("status {file}.out")).is(0, &["200, from a table"]);
        study.line(&format!("export {file}.out --out again.csv")).is(0, &[]);
        assert_eq!(study.column("again.csv", "theta"), study.column("made.csv", "theta"));
        study.read(&format!("{file}.out/posterior.csv"))
    });
    assert!(alone[0] == alone[1]);

    study.write("more.yaml", format!("{TOY}table: made.csv\n"));
    study
        .line("run more.yaml --out more --seed 2 --set inference.simulations=50")
        .is(0, &["250 simulations"]);
    study.line("status more").is(0, &["50 of 50"]);
}

#[test]
fn a_table_names_its_outputs_and_an_observation_is_matched_to_them() {
    let study = Study::new(&WORKFLOW.replace("{x: 0.5}", "seen.csv"));
    let mut rng = Rng::seed_from_u64(4);
    let line = |(theta, x): (f64, f64)| format!("{theta},{x},{}\n", normal(&mut rng));
    study
        .write("made.csv", format!("theta,left,right\n{}", rows().into_iter().map(line).collect::<String>()));
    study.write("seen.csv", "right,left\n-1.5,0.5\n");
    study.posterior(&[]);
    assert_follows(&study.draws("theta"), ROWS, (-2.0, 2.0), |theta| bell(0.5, theta, 1.0));

    let infer = |seen: &str| {
        study.write("other.csv", seen);
        let text = study.line("infer out --observed other.csv --out other").is(0, &[]).text;
        (study.read("other/posterior.csv"), text)
    };
    let (expected, _) = infer("0.5,-1.5\n");
    assert!(infer("Right (cm),Left [cm]\n-1.5,0.5\n").0 == expected);
    study.write("other.csv", "right,port\n-1.5,0.5\n");
    study.line("infer out --observed other.csv --out other").is(2, &["`port`", "`left`", "`column`"]);
    study.line("infer out --observed other.csv --out other --set observed.column=[port,right]").is(0, &[]);
    assert!(study.read("other/posterior.csv") == expected);
}

#[test]
fn a_posterior_beyond_the_table_is_not_trusted() {
    let study = Study::new(WORKFLOW);
    let half = rows().into_iter().filter(|(theta, _)| *theta > 0.5);
    study.write("made.csv", half.map(|(theta, x)| format!("{theta},{x}\n")).collect::<String>());
    study.run(&[]).is(0, &["outside_training", "Do not trust"]);
}

#[test]
fn a_new_prior_or_table_puts_the_old_results_aside() {
    let study = Study::new(WORKFLOW);
    let table =
        |count: usize| rows()[..count].iter().map(|(theta, x)| format!("{theta},{x}\n")).collect::<String>();
    study.write("made.csv", table(300));
    let first = study.posterior(&[]);
    study.write("made.csv", table(400));
    let second = study.posterior(&[]);
    study.posterior(&["--set", "parameters.theta.uniform.max=1"]);
    assert!(study.read("out/earlier/1/posterior.csv") == first.as_bytes());
    assert!(study.read("out/earlier/2/posterior.csv") == second.as_bytes());
}

#[test]
fn a_bad_table_is_refused_with_its_line() {
    let study = Study::new(WORKFLOW);
    for (table, cause) in [
        ("theta,x\n1,2\n,3\n", "made.csv:3: `theta` is missing"),
        ("theta,x\n1,2\n1,many\n", "made.csv:3"),
        ("theta\n1\n2\n", "no column is named `x`"),
        ("theta,x\n1,2\n0,3\n", "too few to learn from"),
    ] {
        study.write("made.csv", table);
        study.run(&[]).is(2, &[cause]);
    }
}

#[test]
fn a_new_seed_trains_a_new_model() {
    let study = Study::new(WORKFLOW);
    study
        .write("made.csv", rows().into_iter().map(|(theta, x)| format!("{theta},{x}\n")).collect::<String>());
    study.posterior(&["--seed", "1"]);
    study.posterior(&["--seed", "2"]);
    study.line("run workflow.yaml --seed 2 --out fresh").is(0, &[]);
    let model = |folder: &str| study.read(&format!("{folder}/models/round-1.safetensors"));
    let first = model("out/earlier/1");
    assert!(model("out") != first && study.read("out/posterior.csv") == study.read("fresh/posterior.csv"));
}
