//! A study of heads along a line of wells, whose posterior is known whatever is changed.

use std::ops::RangeInclusive;

use crate::exact::{EMULATED, assert_follows, bell};
use crate::study::Study;

pub const SD: f64 = 0.5;
pub const BUDGET: usize = 30;
/// At wells 1 to 6.
const HEADS: [f64; 6] = [1.9, 1.7, 2.9, 2.6, 3.9, 4.8];
const WORKFLOW: &str = r#"parameters:
  slope: {normal: {mean: 0, sd: 2}}
constants: {base: 1}
simulator:
  command: [awk, -v, "slope={{slope}}", -v, "base={{base}}", -v, "seed={{seed}}", -f, wells.awk]
  files: [wells.awk]
outputs:
  head: {column: head, key: {column: well, values: {file: wells.csv, column: well}}, noise: {normal: {sd: 0.5}}}
observed:
  head: {file: wells.csv, column: head}
inference: {simulations: 30, draws: 4000}
"#;
const PROGRAM: &str = r#"BEGIN {
  print "well x head"
  for (x = 1; x <= 6; x++) printf "w%d %d %.10g\n", x, x, base + slope * x
  printf "%.10g\n", 10 * slope > "flux.txt"
  print seed, slope >> (ENVIRON["TRACES"] "/calls")
}"#;

/// Its data are of the first three wells.
pub fn study() -> Study {
    let study = Study::new(WORKFLOW);
    study.write("wells.awk", PROGRAM);
    study.write("wells.csv", table(1..=3));
    study
}

pub fn table(wells: RangeInclusive<usize>) -> String {
    let rows: String = wells.map(|well| format!("w{well},{well},{}\n", HEADS[well - 1])).collect();
    format!("well,x,head\n{rows}")
}

pub fn likelihood(slope: f64, base: f64, sd: f64, wells: RangeInclusive<usize>) -> f64 {
    wells.map(|well| bell(HEADS[well - 1], base + slope * well as f64, sd)).product()
}

/// `likelihood` is that of the slope, whose prior is the workflow's.
#[track_caller]
pub fn assert_slope(draws: &[f64], likelihood: impl Fn(f64) -> f64) {
    assert_follows(draws, EMULATED, (-2.0, 3.0), |slope| bell(slope, 0.0, 2.0) * likelihood(slope));
}
