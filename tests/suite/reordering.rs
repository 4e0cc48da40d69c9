//! For every form of likelihood, the order of a labelled file and the zone of its times change no draw, and other labels or
//! times are refused.

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use simfer::{Data, Model};

use crate::in_rust::{Rng, normal};
use crate::study::Study;

/// The infer commands that each form is given, for each kind of key.
const VARIANTS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Keys {
    Wells,
    Hours,
}

#[derive(Clone)]
struct Row {
    /// A well's number, or hours after midnight UTC.
    key: usize,
    value: f64,
    error: f64,
}

struct Case {
    /// A part of the result's summary that shows the form.
    form: &'static str,
    length: usize,
    output: &'static str,
    likelihood: &'static str,
    model: fn(f64, usize, &mut Rng) -> f64,
}

const CASES: [Case; 5] = [
    Case {
        form: "\"emulator\"",
        length: 6,
        output: "noise: {normal: {sd: {file: bars.csv, column: error}}}",
        likelihood: "emulator",
        model: |theta, at, _| theta * at as f64,
    },
    Case { form: "\"flow\"", length: 4, output: "", likelihood: "flow", model: slope },
    Case { form: "\"sequence\"", length: 14, output: "", likelihood: "sequence", model: slope },
    Case {
        form: "replicates",
        length: 30,
        output: "",
        likelihood: "auto",
        model: |theta, _, rng| theta + normal(rng),
    },
    Case { form: "learnt summaries", length: 32, output: "kind: series", likelihood: "flow", model: slope },
];

fn slope(theta: f64, at: usize, rng: &mut Rng) -> f64 {
    theta * at as f64 / 4.0 + normal(rng)
}

/// `zone` is the hours ahead of UTC.
fn key_text(keys: Keys, key: usize, zone: i32) -> String {
    let hours = key as i32 + zone + 48;
    match keys {
        Keys::Wells => format!("W{key}"),
        Keys::Hours => format!("2020-06-{:02} {:02}:00:00{zone:+03}:00", hours / 24, hours % 24),
    }
}

/// With its rows and its columns in any order, and each time in any zone.
fn shuffled(keys: Keys, rows: &[Row], rng: &mut Rng) -> String {
    let (mut rows, mut columns) = (rows.to_vec(), [0, 1, 2]);
    rows.shuffle(rng);
    columns.shuffle(rng);
    let line = |cells: [String; 3]| columns.map(|column| cells[column].clone()).join(",") + "\n";
    let cells = |row: Row| {
        [
            key_text(keys, row.key, *[-7, 0, 2, 11].choose(rng).unwrap()),
            row.value.to_string(),
            row.error.to_string(),
        ]
    };
    [["id", "y", "error"].map(str::to_owned)]
        .into_iter()
        .chain(rows.into_iter().map(cells))
        .map(line)
        .collect()
}

fn check(case: &Case, keys: Keys, rng: &mut Rng) {
    let rows: Vec<Row> = (0..case.length)
        .map(|key| Row { key, value: (case.model)(0.4, key, rng), error: rng.random_range(0.2..1.0) })
        .collect();
    let listed: Vec<String> = rows.iter().map(|row| format!("'{}'", key_text(keys, row.key, 0))).collect();
    let declared = match keys {
        Keys::Wells => format!("key: {{column: id, values: [{}]}}", listed.join(", ")),
        Keys::Hours => format!("times: [{}]", listed.join(", ")),
    };
    let budget = if case.likelihood == "emulator" { 30 } else { 300 };
    let workflow = format!(
        "parameters: {{a: {{uniform: {{min: -1, max: 1}}}}}}\noutputs: {{y: {{{declared}, {}}}}}\n\
         observed: {{y: {{file: data.csv, column: y}}}}\n\
         inference: {{simulations: {budget}, rounds: 1, members: 2, draws: 200, likelihood: {}}}",
        case.output, case.likelihood
    );
    let (model, length) = (case.model, case.length);
    let [study, other] = [(); 2].map(|()| {
        let study = Study::new(&workflow);
        ["data.csv", "bars.csv"].iter().for_each(|file| study.write(file, shuffled(keys, &rows, rng)));
        study.run_in_rust(move |theta, rng| (0..length).map(|at| model(theta[0], at, rng)).collect());
        study
    });
    assert!(study.summary().to_string().contains(case.form), "{}", study.summary());
    assert!(study.read("out/posterior.csv") == other.read("out/posterior.csv"), "{} {keys:?}", case.form);

    let model = Model::open(study.path("out")).unwrap();
    let infer = |text: Option<String>| {
        text.iter().for_each(|text| study.write("new.csv", text));
        let data = text.map(|_| Data::from_file(study.path("new.csv")).unwrap());
        model.infer(data.as_ref(), study.path("new")).map(|_| study.read("new/posterior.csv"))
    };
    let expected = infer(None).unwrap();
    for _ in 0..VARIANTS {
        assert!(infer(Some(shuffled(keys, &rows, rng))).unwrap() == expected, "{} {keys:?}", case.form);

        let (mut moved, shift) = (rows.clone(), rng.random_range(1..=length));
        if rng.random() {
            moved.iter_mut().for_each(|row| row.key += shift);
        } else {
            moved[shift - 1].key = length;
        }
        let error = infer(Some(shuffled(keys, &moved, rng))).unwrap_err().to_string();
        assert!(error.contains("do not match those of `y`"), "{error}");
    }
}

#[test]
fn the_order_of_wells_changes_no_draw_and_another_well_is_refused() {
    let mut rng = Rng::seed_from_u64(1);
    CASES.iter().for_each(|case| check(case, Keys::Wells, &mut rng));
}

#[test]
fn the_order_and_zone_of_times_change_no_draw_and_another_time_is_refused() {
    let mut rng = Rng::seed_from_u64(2);
    CASES.iter().for_each(|case| check(case, Keys::Hours, &mut rng));
}

#[test]
fn the_order_of_trials_that_have_groups_and_conditions_changes_no_draw() {
    let mut rng = Rng::seed_from_u64(3);
    let trial = |at: usize| format!("s{},{},{}\n", 8 + at % 3, 1 + at % 5, normal(&mut rng));
    let mut rows: Vec<String> = (0..120).map(trial).collect();
    for (noise, spread, budget) in [("{noise: {normal: {sd: 1}}}", 0.0, 40), ("{}", 1.0, 300)] {
        let [first, second] = [(); 2].map(|()| {
            let study = Study::new(&format!(
                "parameters: {{a: {{normal: {{mean: 0, sd: 1}}, per: site}}}}\noutputs: {{y: {noise}}}\n\
                 observed: {{file: data.csv, conditions: [dose]}}\n\
                 inference: {{simulations: {budget}, rounds: 3, members: 2, draws: 200}}"
            ));
            rows.shuffle(&mut rng);
            study.write("data.csv", format!("site,dose,y\n{}", rows.concat()));
            study.run_in_rust(move |theta, rng| vec![theta[0] * theta[1] + spread * normal(rng)]);
            study.read("out/posterior.csv")
        });
        assert!(first == second && first.starts_with(b"chain,draw,a[s8],a[s9],a[s10]"), "{noise}");
    }
}
