//! Files that allow a wrong reading: each is read rightly, or its ambiguity is named with the key that settles it.

use crate::coordinates::npy;
use crate::study::{Ended, ROOT, Study};

const SERIES: &str = r#"parameters: {a: {uniform: {min: 0, max: 1}}}
simulator: {command: [echo, "{{a}}"]}
outputs: {q: {noise: {normal: {sd: 1}}}}
observed: {q: {file: data.csv, column: q}}
inference: {simulations: 30, draws: 200}
"#;
const THREE: &str = "simulator.command=[echo, '{{a}}', 2, 3]";

fn check(contents: impl AsRef<[u8]>, settings: &[&str]) -> Ended {
    let study = Study::new(SERIES);
    for name in ["data.csv", "data.npy", "data.xlsx"] {
        study.write(name, &contents);
    }
    study.check(&settings.iter().flat_map(|setting| ["--set", setting]).collect::<Vec<_>>())
}

/// The file is what the program prints.
fn printed(contents: &str, selector: &str) -> Ended {
    let output = format!("outputs.q={{{selector}, noise: {{normal: {{sd: 1}}}}}}");
    check(
        contents,
        &["simulator={command: [cat, data.csv], files: [data.csv]}", "observed.q=[1, 2]", &output],
    )
}

#[test]
fn a_header_that_is_one_name_short_is_ambiguous_unless_r_wrote_it() {
    let short = "t,q,smooth\n1,12.5,13,7\n2,14.5,15,9\n";
    check(short, &[]).is(2, &["data.csv:1", "ambiguous", "row_names"]);
    check(short, &["observed.q.row_names=false"]).is(0, &["`q`: from 12.5 to 14.5"]);
    check(short, &["observed.q.row_names=true"]).is(0, &["`q`: from 13 to 15"]);
    check("\"t\" \"q\"\n\"1\" 5 2.5\n\"2\" 10 3.5\n", &[]).is(0, &["`q`: from 2.5 to 3.5"]);
}

#[test]
fn a_first_row_of_years_or_positions_is_no_trial() {
    for contents in ["1,2,3\n0.5,0.25,0.75\n0.4,0.6,0.3\n", "plot,2019,2020,2021\nA,4,6,3\nB,3,7,2\n"] {
        let check = |header: &str| check(contents, &[THREE, "observed=data.csv", header]);
        check("inference.draws=200").is(2, &["data.csv:1", "ambiguous", "header: true"]);
        check("observed.header=true").is(0, &["first of 2 observed trials"]);
        check("observed.header=false").is(0, &["first of 3 observed trials"]);
    }
    check(",0,1,2\n0,0.5,0.25,0.75\n1,0.4,0.6,0.3\n", &[THREE, "observed=data.csv"])
        .is(0, &["first of 2 observed trials"]);
}

#[test]
fn headings_with_spaces_or_brackets_shift_no_column() {
    let spaced = "      ID    GAIN    LOSS   NET A   NET B\nBOX    1    5.50    3.25    0.31    0.12  7\nBOX    2    6.50    4.25    0.35    0.14  8\n";
    printed(spaced, "column: LOSS").is(1, &["`LOSS` is ambiguous", "field 4"]);
    let bracketed = "# t  (p q)  (r s)\n0.1  (1.5 0.25)  (3 4)\n0.2  (1.75 0.5)  (5 6)\n";
    assert!(printed(bracketed, "column: p").text.contains("1.75"));
    check(bracketed, &[]).is(0, &["`q`: from 0.25 to 0.5"]);
}

#[test]
fn labels_stay_as_they_were_typed() {
    let pipes = "pipe,q\npipe 2,7.5\n\"pipe 2\"\"\",8.25\n";
    for contents in [pipes, "pipe,q\npipe 2,7.5\npipe 2\",8.25\n"] {
        let text =
            printed(contents, "column: q, key: {column: pipe, values: {file: data.csv, column: pipe}}").text;
        assert!(text.contains("line 3 (pipe 2\")") && text.contains("line 2 (pipe 2)"), "{text}");
    }
    check("who,q\nAnn,2\nBob,5\nEve,3\nMax,2\n", &[]).is(0, &["Read 4 row(s)"]);
    check("who,q\nAnn,2\nBob,5\nMax,5\nMax,4\n", &[]).is(0, &["Read 4 row(s)"]);
    check("who,q\nAnn,2.5\nBob,5.1\nEve,3.2\nMax,5.1\n", &[]).is(2, &["spreadsheet"]);
}

#[test]
fn a_time_with_an_offset_is_an_instant() {
    let hours = r"simulator.command=[printf, 't h\n2020-06-01T00:00:00Z 10\n2020-06-01T01:00:00Z 11\n2020-06-01T02:00:00Z 12\n2020-06-01T03:00:00Z %s\n', '{{a}}']";
    let keyed = "outputs.q={column: h, key: {column: t, values: {file: data.csv, column: time}}, noise: {normal: {sd: 1}}}";
    check("time,q\n2020-06-01 02:00:00+02:00,1\n2020-06-01 03:00:00+02:00,2\n", &[hours, keyed])
        .is(0, &["line 2 (2020-06-01)", "line 3 (2020-06-01T01:00:00)"]);
}

#[test]
fn a_rate_is_a_unit_a_flat_array_is_trials_and_a_component_is_a_list() {
    check("t,q\ns,1/s\n1,5.25\n2,3.5\n", &[]).is(0, &["`q`: from 3.5", "units or formats: line 2"]);
    check(npy("3,", &[0.5, 0.25, 0.75]), &["observed=data.npy"]).is(0, &["first of 3 observed trials"]);
    let namelist = "&OUT\n S(1)%FLUX=1.25,\n S(1)%AREA=9,\n S(2)%FLUX=2.75,\n S(2)%AREA=8,\n /\n";
    assert!(printed(namelist, "namelist: s%flux").text.contains("2.75"));
}

/// workbooks.py made these.
#[test]
fn a_workbook_is_read_as_it_is_shown() {
    let book = |name: &str| {
        check(
            std::fs::read(format!("{ROOT}/tests/data/{name}.xlsx")).unwrap(),
            &[THREE, "observed.q.file=data.xlsx"],
        )
    };
    book("logger").is(0, &["Hidden in the sheet, and read all the same: line 3", "(2020-06-01T01:00:00)"]);
    book("uncalculated").is(2, &["row 3, column 1", "no value was saved"]);
}
