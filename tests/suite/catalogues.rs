//! Lists of any number of rows, each against its exact posterior.

use rand::{RngExt, SeedableRng};
use rand_distr::Poisson;
use simfer::{At, Data, Model};

use crate::exact::{assert_follows, bell};
use crate::in_rust::{Rng, codes, normal};
use crate::study::Study;

const SIMULATIONS: usize = 1500;
const RANGE: (f64, f64) = (0.0, 4.0);

fn study(sections: &str) -> Study {
    Study::new(&format!(
        "parameters: {{theta: {{uniform: {{min: 0, max: 4}}}}}}\n{sections}\n\
         inference: {{simulations: {SIMULATIONS}, rounds: 2, draws: 2000}}"
    ))
}

/// Each of about 3θ events has a size, and a time of θ times that, with noise.
fn events(theta: &[f64], rng: &mut Rng) -> Vec<f64> {
    let count = rng.sample(Poisson::new(3.0 * theta[0]).unwrap()) as usize;
    let event = |_| {
        let size = normal(rng);
        [size, theta[0] * size + 2.0 * normal(rng)]
    };
    (0..count).flat_map(event).collect()
}

fn likelihood(theta: f64, rows: &[f64]) -> f64 {
    (-3.0 * theta).exp()
        * rows.chunks(2).map(|row| theta * bell(row[1], theta * row[0], 2.0)).product::<f64>()
}

fn table(rows: &[f64]) -> String {
    let lines: String = rows.chunks(2).map(|row| format!("{},{}\n", row[0], row[1])).collect();
    format!("size,time\n{lines}")
}

#[test]
fn a_catalogue_from_a_function_is_exact_in_any_order_and_the_model_serves_others() {
    let observed = events(&[2.0], &mut Rng::seed_from_u64(1));
    let study = study("outputs: {events: {shape: [any, 2]}}\nobserved: {events: {file: events.csv}}");
    study.write("events.csv", table(&observed));
    let inference = study.run_in_rust(events);
    assert_follows(&inference.draws("theta").unwrap(), SIMULATIONS, RANGE, |theta| {
        likelihood(theta, &observed)
    });
    assert_eq!(codes(inference.summary()), [""; 0], "{}", inference.summary());

    let model = Model::open(study.path("out")).unwrap();
    let data = |rows: &[f64]| {
        study.write("new.csv", table(rows));
        Data::from_file(study.path("new.csv")).unwrap()
    };
    let reversed: Vec<f64> = observed.rchunks(2).flatten().copied().collect();
    assert_eq!(
        model.log_likelihood(Some(&data(&reversed)), &[1.0, 2.0]).unwrap(),
        model.log_likelihood(None, &[1.0, 2.0]).unwrap()
    );
    let fewer = model.infer(Some(&data(&observed[4..])), study.path("fewer")).unwrap();
    assert_follows(&fewer.draws("theta").unwrap(), SIMULATIONS, RANGE, |theta| {
        likelihood(theta, &observed[4..])
    });

    let drawn = model.sample(At::Each(&model.point(&[("theta", 2.0)]).unwrap()), 1000).unwrap();
    let counts = drawn.column("events_count").unwrap();
    for (row, count) in drawn.rows().zip(&counts) {
        assert_eq!(row[2..].iter().filter(|value| !value.is_nan()).count(), 2 * *count as usize);
    }
    let mean = counts.iter().sum::<f64>() / 1000.0;
    assert!((mean - 6.0).abs() < 3.3 * (6.0 / 1000.0 + 24.0 / SIMULATIONS as f64).sqrt(), "{mean}");
}

/// `events` in awk, whose `draw` prints each row and then `after`.
const EVENTS: &str = r#"function normal() { return sqrt(-2 * log(1 - rand())) * cos(6.2831853 * rand()) }
function draw(seed, theta, after,    time, size) {
    srand(seed % 2147483647)
    for (time = -log(1 - rand()); time < 3 * theta; time -= log(1 - rand())) {
        size = normal()
        printf "%f %f%s", size, theta * size + 2 * normal(), after
    }
}
"#;

#[test]
fn nothing_seen_is_data_too_and_a_program_may_write_an_empty_file() {
    let study = study(
        r#"simulator: {command: [sh, -c, "awk -f events.awk {{seed}} {{theta}} > events.txt"], files: [events.awk]}
outputs: {events: {from: events.txt, shape: [any, 2]}}
observed: {events: {file: events.csv}}"#,
    );
    study.write("events.awk", format!(r#"{EVENTS}BEGIN {{ draw(ARGV[1], ARGV[2], "\n") }}"#));
    study.write("events.csv", "size,time\n");
    // The width of an exponential takes more draws to tell.
    study.run(&["--set", "inference.simulations=3000", "--set", "inference.draws=8000"]).is(0, &[]);
    assert_follows(&study.draws("theta"), 3000, RANGE, |theta| likelihood(theta, &[]));
}

#[test]
fn a_stream_worker_answers_with_any_number_of_rows() {
    let study = study(
        r#"simulator: {command: [sh, worker.sh], files: [events.awk, worker.sh], mode: stream}
outputs: {events: {shape: [any, 2]}}
observed: {events: [[1.2, 3.0], [-0.4, 0.3], [0.8, -0.5]]}"#,
    );
    study.write("events.awk", format!(r#"{EVENTS}BEGIN {{ draw(ARGV[1], ARGV[2], " "); print "" }}"#));
    study.write("worker.sh", "while read -r seed theta; do awk -f events.awk $seed $theta; done");
    study.run(&[]).is(0, &[]);
    let observed = [1.2, 3.0, -0.4, 0.3, 0.8, -0.5];
    assert_follows(&study.draws("theta"), SIMULATIONS, RANGE, |theta| likelihood(theta, &observed));
}

#[test]
fn a_row_that_is_cut_short_is_refused() {
    let study = study(
        "outputs: {events: {shape: [any, 2]}}\nobserved: {events: [[1, 2], [3]]}\nsimulator: {command: [echo]}",
    );
    study.check(&[]).is(2, &["observed.events", "it has 1 values, and a row has 2"]);
}
