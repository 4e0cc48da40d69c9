//! Data files as they come from a lab, an agency or Excel: each is read whole, or refused at the line in the way.

use crate::golden::text;
use crate::study::{Ended, ROOT, Study};

const TRIALS: &str = r#"parameters: {a: {uniform: {min: 0, max: 1}}}
simulator: {command: [echo, "{{a * dose}}", "{{seed}}"]}
outputs: {mass: {column: 1, noise: {normal: {sd: 1}}}, size: {column: 2}}
observed: {file: data.csv, conditions: [dose]}
inference: {simulations: 100}
"#;
const SERIES: &str = r#"parameters: {a: {uniform: {min: 0, max: 1}}}
simulator: {command: [echo, "{{a}}"]}
outputs: {q: {noise: {normal: {sd: 1}}}}
observed: {q: {file: data.csv, column: q}}
inference: {simulations: 30, draws: 200}
"#;

fn check(workflow: &str, contents: impl AsRef<[u8]>, settings: &[&str]) -> Ended {
    let study = Study::new(workflow);
    study.write("data.csv", contents);
    study.check(&settings.iter().flat_map(|setting| ["--set", setting]).collect::<Vec<_>>())
}

#[test]
fn a_mark_in_a_label_or_a_line_break_in_a_note_loses_no_row() {
    for rows in [
        "wild,1,0.25,7\nCage #4,2,0.5,9\nCage #5,4,0.875,3\n",
        "#4,1,0.25,7\n#5,2,0.5,9\nwild,4,0.875,3\n",
        "#4,1,0.25,7\n#5,2,0.5,9\n#6,4,0.875,3\n",
        "\"weighed\ntwice\",1,0.25,7\nb,2,0.5,9\nc,4,0.875,3\n",
        "a,1,0.25,7\n\"see pages\n3, 4, 5, 6\",2,0.5,9\nc,4,0.875,3\n",
        ",-,-,-\na,1,0.25,7\nb,2,0.5,9\nc,4,0.875,3\n",
    ] {
        check(TRIALS, format!("animal,dose,mass,size\n{rows}"), &[])
            .is(0, &["Read 3 row(s)", "`mass`: from 0.25"]);
    }
}

#[test]
fn a_ragged_row_a_total_and_doubtful_thousands_are_refused_at_their_line() {
    let middle = "b,2,0.5,9\nc,4,0.875,3\nd,8,0.75,2\n";
    for (first, last, reason) in [
        ("a,1,0.25,7,again\n", "", "data.csv:2: this row has 5 cells"),
        ("a,1,0.25\n", "", "data.csv:2: this row has 3 cells"),
        ("", "e,1,0.25\n", "data.csv:5: this row has 3 cells"),
        ("", "pen 2, left,1,0.25,7\n", "data.csv:5: this row has 5 cells"),
        ("", "Yhteensä,14,2.125,14\n", "data.csv:5: `Yhteensä` looks like"),
        ("a,2,0.125,4\n", "Insgesamt,16,2.25,18\n", "data.csv:6: `Insgesamt` looks like"),
        ("", ",,,\n平均,4.67,0.71,4.67\nσ,3.06,0.19,3.79\n", "data.csv:6: `平均` looks like"),
    ] {
        check(TRIALS, format!("animal,dose,mass,size\n{first}{middle}{last}"), &[]).is(2, &[reason]);
    }
    for rows in ["a;1;640;2.310\nb;2;1.120;3.075\n", "a;1;640;2,310\nb;2;1,120;3,075\n"] {
        let contents = format!("animal;dose;mass;size\n{rows}");
        check(TRIALS, &contents, &[]).is(2, &["thousands"]);
        let decimal = if rows.contains(',') { "observed.decimal=comma" } else { "observed.decimal=point" };
        check(TRIALS, &contents, &[decimal]).is(0, &["`mass`: from 1.12"]);
    }
}

#[test]
fn only_the_columns_that_are_asked_for_are_parsed() {
    let agency = "# Yearly peaks\n#\nagency\tday\tq\tcode\n5s\t10d\t8s\t3s\nXY\t1990-04-01\t120\t\nXY\t1991-05-11\t95\t2,C\nXY\t1992-03-30\t310\t7\n";
    check(SERIES, agency, &[]).is(0, &["Read 3 row(s)", "units or formats: line 4", "comments: line 1"]);
    check(SERIES, "Anomalies\nYear,Dec,q\n1901,***,-.2\n1902,.1,.3\n1903,***,.15\n", &[])
        .is(0, &["Read 3 row(s)", "titles: line 1"]);
}

#[test]
fn where_takes_rows_by_word_number_or_date() {
    let contents = "day,site,depth,q\n30.12.2001,north,1,1.5\n31.12.2001,south,2,2.5\n01.01.2002,north,5,4.25\n02.01.2002,east,10,7.5\n";
    for (filter, rows, range) in [
        ("{site: north}", 2, "from 1.5"),
        ("{site: [south, east]}", 2, "from 2.5"),
        ("{depth: 5.0}", 1, "from 4.25"),
        ("{depth: {min: 2, max: 5}, site: north}", 1, "from 4.25"),
        ("{day: {min: 2001-12-31, max: 2002-01-01}}", 2, "from 2.5"),
    ] {
        check(SERIES, contents, &[&format!("observed.q.where={filter}")])
            .is(0, &[&format!("Read {rows} row(s)"), &format!("left out {}", 4 - rows), range]);
    }
    check(SERIES, contents, &["observed.q.where={site: nort}"]).is(2, &["north"]);
    check(SERIES, contents, &["observed.q.where={place: north}"]).is(2, &["place"]);
}

#[test]
fn a_code_for_a_missing_value_is_pointed_at_and_then_left_out() {
    let contents = "day,q\n1,1.5\n2,-999\n3,2.25\n4,-999.0\n5,4\n";
    check(SERIES, contents, &[]).is(0, &["add `missing: [-999]`"]);
    check(SERIES, contents, &["observed.q.missing=[-999]"]).is(0, &["2 gap(s), on lines 3, 5"]);
}

#[test]
fn excels_files_give_the_posterior_of_the_plain_one() {
    let plain = "day,q\n2001-03-01,0.25\n2001-03-02,\n2001-03-03,0.5\n2001-03-04,1.125\n";
    let wide = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{}", plain.replace(',', "\t")).encode_utf16().flat_map(bytes).collect::<Vec<u8>>()
    };
    let study = Study::new(SERIES);
    let posteriors = [plain.into(), wide(u16::to_le_bytes), wide(u16::to_be_bytes)].map(|contents| {
        study.write("data.csv", contents);
        study.posterior(&[])
    });
    assert!(text(&study, "out/report.html").contains("Read 4 row(s)"));
    study.write("book.xlsx", std::fs::read(format!("{ROOT}/tests/data/gauge.xlsx")).unwrap());
    study.run(&["--set", "observed.q.file=book.xlsx"]).is(2, &["several sheets", "Readings"]);
    let of_book = study.posterior(&["--set", "observed.q={file: book.xlsx, sheet: Readings, column: q}"]);
    assert!(posteriors.iter().all(|posterior| *posterior == of_book));
}

#[test]
fn simulated_rows_are_matched_to_observed_ones_by_date_or_name() {
    let workflow = r#"parameters: {a: {uniform: {min: 0, max: 1}}}
simulator: {command: [printf, 'date well h\n2001-03-01 W1 11\n2001-03-02 W2 12\n2001-03-13 W3 13\n%s\n', '2001-03-14 W4 {{a}}']}
outputs:
  h: {column: h, key: {column: date, values: {file: data.csv, column: day}}, noise: {normal: {sd: {file: data.csv, column: error}}}}
observed: {h: {file: data.csv, column: h}}
inference: {simulations: 30}
"#;
    let contents = "day;name;h;error\n13.03.2001;w3;1,5;0,1\n01.03.2001;w1;2,5;0,2\n13.03.2001;w3;3,5;0,1\n";
    for settings in [&[][..], &["outputs.h.key={column: well, values: {file: data.csv, column: name}}"]] {
        let text = check(workflow, contents, settings).is(0, &[]).text;
        let lines = text.lines().filter(|line| line.starts_with("  h["));
        let simulated: Vec<f64> = lines
            .filter_map(|line| Some(line.split_whitespace().nth(1)?.parse::<f64>().ok()?.round()))
            .collect();
        assert_eq!(simulated[..3], [13.0, 11.0, 13.0], "{text}");
    }
}

#[test]
fn a_row_of_statistics_is_refused_and_a_coincidence_is_not() {
    for (rows, line) in [
        ("2019,265\n2020,366\n2021,358\nKaikki,989\n", 5),
        ("A,2.5\nB,3.7\nC,4.1\nD,4.4\nKeskiarvo,3.7\n", 6),
        ("A,2.5\nB,3.7\nC,9.1\nD,4.4\nAll sites,19.8\n", 6),
        ("Oslo,2\nRome,5\nBern,9\nLyon,4\nMedian,4.5\n", 6),
    ] {
        check(SERIES, format!("id,q\n{rows}"), &[]).is(2, &[&format!("data.csv:{line}:"), "spreadsheet"]);
    }
    for rows in [
        "control,12.4\nlow,18.6\nhigh,15.5\n",
        "100,250\n200,500\n300,750\n",
        "Oslo,39\nRome,24\nBern,56\nLyon,64\nGraz,76\nGent,52\nCork,50\nPisa,29\nLinz,62\n",
    ] {
        check(SERIES, format!("id,q\n{rows}"), &[])
            .is(0, &[&format!("Read {} row(s)", rows.lines().count())]);
    }
}

#[test]
fn a_word_for_a_value_is_no_unit_or_note_and_facts_above_a_header_are_no_data() {
    for (contents, line) in [
        ("site,q\nS1,Ice\nS2,3.1\nS3,9\n", 2),
        ("site,q\nweir,<LOD\npond,3.1\n", 2),
        ("site,q,note\nA,1.5,ok\nB,3.1,ok\nC,lost,\n", 4),
    ] {
        check(SERIES, contents, &[]).is(2, &[&format!("data.csv:{line}:"), "not a number"]);
    }
    check(SERIES, "Station,4711,\ndate,q,z\n2020-01-01,2.5,1\n2020-01-02,3.5,3\n", &[])
        .is(0, &["Read 2 row(s)", "titles: line 1"]);
    check(SERIES, "t,q\ns,1\n1,5.25\n2,3.5\n", &[]).is(0, &["`q`: from 3.5", "units or formats: line 2"]);
    check(SERIES, "q\n2.5\n\"\"\n3.5\n", &[]).is(0, &["1 gap(s), on line 3"]);
    check(SERIES, "plot,q\n1.1,1.5\n1.10,2.5\n", &["observed.q.where={plot: '1.10'}"])
        .is(2, &["may be two labels"]);
}

#[test]
fn a_separator_at_the_end_of_each_row_shifts_no_column() {
    check(SERIES, "t,q,z\n1,2.5,7,\n2,3.5,9,\n", &[]).is(0, &["`q`: from 2.5 to 3.5"]);
}

#[test]
fn an_array_may_end_with_its_mean() {
    let study = Study::toy();
    study.posterior(&[]);
    let rows =
        simfer::Data::from_rows([[0.1001, 0.5001], [0.2002, 0.1002], [0.9003, 0.3003], [0.4002, 0.3002]]);
    assert_eq!(simfer::Model::open(study.path("out")).unwrap().density(&rows).unwrap().rows().len(), 4);
}
