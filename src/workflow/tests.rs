//! No workflow or observed file causes a panic.

use std::cell::Cell;

use proptest::prelude::*;

use super::Workflow;
use super::table::{Options, Table, WantedList};
use crate::problem::Coordinates;
use crate::simulator::read::Column;
use crate::testing::seeded_cases;

const EVERY_SECTION: &str = r#"
parameters:
  a: {student_t: {df: 3, loc: 0, scale: 1, min: -1, max: 5}}
  b: {gamma: {shape: 2, rate: 1}}
  c: {beta: {alpha: 2, beta: 2}}
  v: {multivariate_normal: {mean: [0, 1], covariance: [[1, 0], [0, 1]]}}
constants: {n: 2, times: [1, 2]}
derived: {d: "max(a, 0) * v[n] ^ 2"}
simulator:
  command: [model, "{{a:8.3f}}", "{{d}}", "{{seed:010d}}"]
  stdin: "{{v}} {{n}}"
  env: {A: "{{b}}"}
  exit_codes: [0, 1]
  require: {regex: ok, in: stderr}
  timeout: 10s
  max_output: 1MB
outputs:
  x: {find: a, match: 2, rows: 2, column: 2, interpolate: {column: 1, at: times}, noise: {normal: {sd: b}}}
  y: {from: y.bin, binary: {type: f32, skip: 4, count: 4}, length: 4}
summaries: {s: "quantile(diff(blocks(y, n)), [0.5])", r: "autocorr(y[1:3], 1) + range(1, n, 1)"}
observed: {x: [1, 2], y: [1, 2, 4, 8]}
inference: {simulations: 100, rounds: 2, draws: 100}
executor: {local: {workers: 2}}
"#;

#[test]
fn a_mangled_workflow_gives_a_plan_or_an_error() {
    let plan = |text: &str| {
        Workflow::from_yaml(text).and_then(|workflow| workflow.plan(super::SimulatorSource::Workflow))
    };
    assert_eq!(plan(EVERY_SECTION).unwrap().problem.parameters, ["a", "b", "c", "v[1]", "v[2]"]);
    let tokens: Vec<&str> = regex::Regex::new(r"[\w.]+|\W")
        .unwrap()
        .find_iter(EVERY_SECTION)
        .map(|token| token.as_str())
        .collect();
    let odd = r#"|0|-1|1e308|1e-320|1e18|\.inf|\.nan|~|\[\]|\{\}|""|é|x|y|v|[-:,*&!|>{}\[\]"'\n\t]"#;
    proptest!(seeded_cases(4000), |(changes in proptest::collection::vec((0..tokens.len(), odd), 1..3))| {
        let mut mangled = tokens.clone();
        changes.iter().for_each(|(at, token)| mangled[*at] = token);
        if let Err(error) = plan(&mangled.concat()) {
            prop_assert!(error.is_bad_input() && error.to_string().starts_with("workflow"), "{}", error);
        }
    });
}

#[test]
fn a_mangled_table_gives_numbers_or_an_error() {
    let text = r##"(x|y|Total|NA|é|\u{feff}|[0-9]{1,3}|[0-9],[0-9]|[-.,;"#|]|,|\t| |\n|\n|\r\n){0,40}"##;
    let read = Cell::new(0);
    proptest!(seeded_cases(10_000), |(text in text, decimal in any::<Option<bool>>())| {
           if let Ok(table) = Table::parse("t".to_owned(), &text, None, &Options { decimal_comma: decimal, ..Options::default() }, &["x"]) {
               let selected = [table.series(&[], "x", &Coordinates::default()).map(|series| series.cells), table.series(&[Column::Named("y".to_owned()), Column::Numbered(-2)], "", &Coordinates::default()).map(|series| series.cells)];
               read.set(read.get() + usize::from(selected.iter().any(Result::is_ok)));
               prop_assert!(selected.iter().flatten().flatten().all(|value| !value.number().is_infinite()));
               for lengths in [[1, 1], [2, 1]].iter().filter(|_| table.check_gaps(&["x", "y"]).is_ok()) {
                   let list = |at: usize| WantedList { name: ["x", "y"][at], length: lengths[at], coordinates: Coordinates::default() };
    let trials = table.trials(&[list(0), list(1)]).unwrap_or_default();
                   prop_assert!(trials.iter().all(|trial| trial.iter().map(Vec::len).eq(*lengths)));
               }
           }
       });
    assert!(read.get() > 100, "only {} files were read", read.get());
}

#[test]
fn whatever_the_labels_and_notes_every_row_comes_back_or_the_file_is_refused() {
    let text = r##"(Mouse|New York|x|Total|#|%|!|//|1|2\.5|-|"|,|;| |\t|\n|é|NA){0,4}"##;
    let rows = proptest::collection::vec((text, text, any::<bool>()), 1..6);
    let read = Cell::new(0);
    proptest!(seeded_cases(20_000), |(rows in rows, separator in "[,;\t]", has_note in any::<bool>())| {
        // A label that begins with a mark and a space is a comment by definition.
        let label = |text: &String| format!("{}{text}", if text.trim_start().starts_with(['#', '%', '!', '/']) { "" } else { "a" });
        let cell = |text: String, is_quoted: bool| if is_quoted { format!("\"{}\"", text.replace('"', "\"\"")) } else { text.replace('\n', " ") };
        let values: Vec<f64> = (0..rows.len()).map(|row| 1.25 + (row * row) as f64 * 0.37).collect();
        let line = |((first, note, is_quoted), value): (&(String, String, bool), &f64)| {
            let cells = [cell(label(first), *is_quoted), value.to_string(), cell(note.clone(), *is_quoted)];
            cells[..2 + usize::from(has_note)].join(&separator) + "\n"
        };
        // With a stray separator in every row, it is a file of R's, whose row names have no heading.
        let has_stray = |(first, note, is_quoted): &(String, String, bool)| !is_quoted && (first.contains(&separator) || has_note && note.contains(&separator));
        if rows.iter().all(has_stray) {
            return Ok(());
        }
        let header = ["label", "value", "note"][..2 + usize::from(has_note)].join(&separator) + "\n";
        let file = rows.iter().zip(&values).map(line).fold(header, |file, line| file + &line);
        let table = Table::parse("t".to_owned(), &file, None, &Options::default(), &["value"]);
        if let Ok((cells, table)) = table.and_then(|table| Ok((table.series(&[], "value", &Coordinates::default()).map(|series| series.cells)?, table))) {
            let (found, account) = (cells.iter().map(|cell| cell.number()).collect::<Vec<_>>(), table.account("t"));
            let is_told = ["as comments", "Within the quotes"].iter().any(|words| account.contains(words));
            let has_excuse = rows.iter().any(|(first, note, is_quoted)| {
                !is_quoted && (note.contains('"') || first.contains('"') || first.trim_start().starts_with(['#', '%', '!', '/']))
            });
            prop_assert!(found == values || (is_told && has_excuse), "{file:?} gave {found:?}: {account}");
            read.set(read.get() + usize::from(found == values));
        }
    });
    assert!(read.get() > 10_000, "only {} files were read whole", read.get());
}
