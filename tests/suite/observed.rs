//! Observed files as people save them, seen through `simfer check`; and independent trials.

use crate::exact::{assert_follows_trials, bell};
use crate::study::{Ended, STREAM, Study};

const THREE_VALUES: &str = r#"parameters:
  theta: {uniform: {min: 0, max: 1}}
simulator:
  command: [echo, "{{theta}}", 1, "{{seed}}"]
outputs:
  level: {from: stdout}
observed: data.csv
inference: {simulations: 100}
"#;
const BY_NAME: &str = "observed={level: {file: data.csv, column: level}}";

fn check(contents: &str, options: &[&str]) -> Ended {
    let study = Study::new(THREE_VALUES);
    study.write("data.csv", contents);
    study.check(options)
}

#[track_caller]
fn assert_read(contents: &str, options: &[&str]) {
    let text = check(contents, options).is(0, &["beside the observation"]).text;
    let values: Vec<&str> = text
        .lines()
        .filter(|line| line.starts_with("  level["))
        .filter_map(|line| line.split_whitespace().nth(2))
        .collect();
    assert_eq!(values, ["1.5", "-20.0", "3.25"], "{contents:?}");
}

#[test]
fn a_named_column_is_read_however_the_file_was_saved() {
    for contents in [
        "day,level\n1,1.5\n2,-20\n3,3.25\n",
        "day;level\n1;1,5\n2;-20\n3;3,25\n",
        "day\tlevel\n1\t1,5\n2\t-20\n3\t3,25",
        "  day   LEVEL\n    1     1.5\n    2   -2.D1\n    3    3.25\n",
        "\u{feff}\"day\",\"Level\"\r\n\"1\",\"1.5\"\r\n\r\n\"2\",\"-20\"\r\n,\r\n\"3\",\"3.25\"\r\n",
        "Survey of 1978,,\n,,\ndate,level,note\n1978-01-22,1.5,dry\n1978-01-23,-20,\n1978-01-24,3.25,\"wet, cold\"\n",
        "# gauge 7\n# day level\n1 1.5\n# recalibrated\n2 -20\n3 3.25 # late\n",
        "day,1,2,3\nlevel,1.5,-20,3.25\n",
        "level,#gauges\n1.5,2\n-20,2\n3.25,1\n",
        "level\n1,5\n-20\n3,25\n",
    ] {
        assert_read(contents, &["--set", BY_NAME]);
    }
}

#[test]
fn a_table_is_one_row_or_one_column_with_or_without_a_header() {
    for contents in [
        "1.5,-20,3.25",
        "1.5 -20 3.25\n",
        "1,5;-20;3,25\n",
        "a,b,c\n1.5,-20,3.25\n",
        ",a,b,c\n0,1.5,-20,3.25\n",
        "site,a,b,c\nnorth,1.5,-20,3.25\n",
        "1.5\n-20\n3.25\n",
        "date,height\n22/01/1978,1.5\n23/01/1978,-20\n24/01/1978,3.25\n",
    ] {
        assert_read(contents, &[]);
    }
}

#[test]
fn a_doubtful_file_is_refused_with_the_reason() {
    for (contents, reason) in [
        ("day\tlevel\n1\t1,500\n2\t20\n3\t3,250\n", "may mark thousands"),
        ("day;level\n1;1,5\n2;-20\n3;3.25\n", "data.csv:2: `1,5` is ambiguous"),
        ("day,level\n1,1.5\n2,2O\n3,3.25\n", "data.csv:3: `2O`"),
        ("day,level\n1,1.5\n2,-20,7\n3,3.25\n", "data.csv:3: this row has 3 cells"),
        ("day,level\n1,1.5\n2,-20\nTotal,-18.5\n", "spreadsheet"),
        ("day,levels\n1,1.5\n", "did you mean `levels`?"),
        ("level,day\n#DIV/0!,1\n-20,2\n3.25,3\n", "data.csv:2: `#DIV/0!`"),
        ("level\n1.5\n#VALUE!\n3.25\n", "data.csv:3: `#VALUE!`"),
        ("level\n1.5\n-20\n#REF!\n", "data.csv:4: `#REF!`"),
        ("day,level\n-,-\n1,1.5\n2,-20\n", "data.csv:2: these dashes may be units"),
        ("level\n<low\n-20\n>5?\n", "data.csv:4: `>5?`"),
        ("", "no numbers"),
    ] {
        check(contents, &["--set", BY_NAME]).is(2, &[reason]);
    }
}

#[test]
fn a_summary_passes_over_a_gap_unless_only_some_trials_have_it() {
    let summaries =
        "summaries={a: sum(level > 0), b: 'max(level, 0)[2]', c: 'sort(level)[1]', d: 'level[3]'}";
    for (table, missing) in [("1.5,NA,3.25\n", 1), ("1.5,NA,3.25\n1,2,3\n", 3)] {
        let text = check(table, &["--set", summaries]).is(0, &["3.25"]).text;
        assert_eq!(text.matches("missing").count(), missing, "{text}");
    }
}

#[test]
fn the_rows_of_a_table_are_independent_trials() {
    let study = Study::toy();
    study.write("trials.csv", "x\n0.3\n1.9\n-0.4\n0.8\n1.1\n0.2\n-0.9\n1.4\n0.6\n0.0\n");
    study
        .run(
            &[&STREAM[..], &["--set", "observed=trials.csv", "--set", "inference={simulations: 10000}"]]
                .concat(),
        )
        .is(0, &["10 independent trials"]);
    assert_follows_trials(&study.draws("theta"), 10_000, 10, (-2.0, 2.0), |theta| {
        bell(theta, 0.5, 0.1_f64.sqrt())
    });
}
