//! Labels, times, places and shapes: how lists are matched by them, and how results show them.

use serde_json::Value;
use simfer::{Array, Result, Returned, Run, Simulator, Workflow};

use crate::exact::{EMULATED, assert_follows, bell};
use crate::golden::{fixture, text};
use crate::in_rust::normal;
use crate::study::{Ended, ROOT, Study};

/// A line through wells at 1, 2 and 4, which the program prints in an order of its own.
const WELLS: &str = r#"parameters: {a: {uniform: {min: -2, max: 2}}}
simulator: {command: [printf, 'well h\np10 %s\np1 %s\np2 %s\n', "{{4 * a}}", "{{a}}", "{{2 * a}}"]}
outputs:
  head:
    column: h
    key: {column: well, values: {file: wells.csv, column: name}}
    places: {file: wells.csv, column: [east, north]}
    noise: {normal: {sd: {file: data.csv, column: error}}}
observed: {head: {file: data.csv, column: h}}
inference: {simulations: 30, draws: 2000}
"#;
const DATA: &str = "well,h,error\np1,0.6,0.2\np2,0.9,0.3\np10,2.1,0.5\n";

fn wells() -> Study {
    let study = Study::new(WELLS);
    study.write("wells.csv", "name,east,north\np1,0,0\np2,100,20\np10,30,90\n");
    study.write("data.csv", DATA);
    study
}

fn infer(study: &Study, data: &str, options: &str) -> Ended {
    study.write("new.csv", data);
    study.line(format!("infer out --observed new.csv --out new {options}").trim())
}

#[test]
fn new_data_bring_their_own_error_bars_and_may_lack_a_well() {
    let study = wells();
    study.posterior(&[]);
    infer(&study, "error,h,well\n0.1,-2.2,P10\n0.05,-0.4,p1\n", "").is(0, &["no row for `p2`"]);
    assert_follows(&study.column("new/posterior.csv", "a"), EMULATED, (-2.0, 2.0), |a| {
        bell(-2.2, 4.0 * a, 0.1) * bell(-0.4, a, 0.05)
    });
    let bare = "well,h\np1,0.6\np2,0.9\np10,2.1\n";
    infer(&study, bare, "").is(2, &["no such column", "--set 'outputs.head.noise.normal.sd="]);
    infer(&study, bare, "--set outputs.head.noise.normal.sd=0.1").is(0, &[]);
    assert_follows(&study.column("new/posterior.csv", "a"), EMULATED, (-2.0, 2.0), |a| {
        bell(0.6, a, 0.1) * bell(0.9, 2.0 * a, 0.1) * bell(2.1, 4.0 * a, 0.1)
    });
}

#[test]
fn error_bars_follow_the_rows_that_are_chosen_for_new_data() {
    let study = wells();
    let both = "year,well,h,error\n1,p1,0.6,0.2\n1,p2,0.9,0.3\n1,p10,2.1,0.5\n2,p1,0.4,0.1\n2,p2,1,0.1\n2,p10,2,0.1\n";
    study.write("data.csv", both);
    study.posterior(&[
        "--set",
        "observed.head.where.year=1",
        "--set",
        "outputs.head.noise.normal.sd.where.year=1",
    ]);
    infer(&study, both, "--set observed.head.where.year=2").is(0, &[]);
    assert_follows(&study.column("new/posterior.csv", "a"), EMULATED, (-2.0, 2.0), |a| {
        bell(0.4, a, 0.1) * bell(1.0, 2.0 * a, 0.1) * bell(2.0, 4.0 * a, 0.1)
    });
}

#[test]
fn a_folder_keeps_its_order_when_the_file_of_keys_is_sorted() {
    let study = wells();
    let first = study.posterior(&[]);
    study.write("wells.csv", "north,name,east\n90,p10,30\n0,p1,0\n20,p2,100\n");
    assert!(study.posterior(&[]) == first && study.summary()["simulations"] == 30);
    study.write("data.csv", "h,error\n2.1,0.5\n0.6,0.2\n0.9,0.3\n");
    study.run(&[]).is(2, &["has no keys"]);
}

#[test]
fn a_covariance_a_constant_and_a_table_of_trials_are_matched_by_label() {
    let study = wells();
    let draws = |noise: &str, more: &[&str]| {
        study.posterior(&[&["--set", &format!("outputs.head.noise={noise}")], more].concat())
    };
    let correlated =
        draws("{multivariate_normal: {covariance: [[1, 0.8, 0.1], [0.8, 1, 0.2], [0.1, 0.2, 4]]}}", &[]);
    for file in [
        ",p1,p10,p2\np1,1,0.1,0.8\np10,0.1,4,0.2\np2,0.8,0.2,1\n",
        ",p10,p2,p1\np2,0.2,1,0.8\np1,0.1,0.8,1\np10,4,0.2,0.1\n",
        "p10;p1;p2\n4;0,1;0,2\n0,1;1;0,8\n0,2;0,8;1\n",
    ] {
        study.write("c.csv", file);
        assert!(draws("{multivariate_normal: {covariance: {file: c.csv}}}", &[]) == correlated, "{file}");
    }
    study.write("c.csv", ",p1,p3,p2\np1,1,0.1,0.8\np3,0.1,4,0.2\np2,0.8,0.2,1\n");
    study
        .run(&["--set", "outputs.head.noise={multivariate_normal: {covariance: {file: c.csv}}}"])
        .is(2, &["`p3`", "`p10`"]);

    let listed = draws("{normal: {sd: [0.25, 0.5, 1]}}", &[]);
    study.write("gauges.csv", "well,width\np10,2\np1,0.5\np2,1\n");
    assert!(
        draws("{normal: {sd: width / 2}}", &["--set", "constants.width={file: gauges.csv, column: width}"])
            == listed
    );
    study.write("wide.csv", "p2,p10,p1\n0.9,2.1,0.6\n");
    assert!(draws("{normal: {sd: [0.25, 0.5, 1]}}", &["--set", "observed=wide.csv"]) == listed);
    infer(&study, "p2,p11,p1\n0.9,2.1,0.6\n", "").is(2, &["`p10`", "`p11`"]);
    infer(&study, "b,c,a\n0.9,2.1,0.6\n", "").is(2, &["labels of `head`"]);
}

#[test]
fn results_name_each_well() {
    let study = wells();
    study.check(&[]).is(0, &["(p10)"]);
    study.posterior(&["--set", "predictions.twice=2 * a"]);
    let bands = text(&study, "out/bands.csv");
    assert!(bands.lines().any(|line| line.starts_with("head[3],") && line.ends_with(",p10")), "{bands}");
    assert!(
        text(&study, "out/plots/map.svg").contains("p10")
            && text(&study, "out/plots/predictive.svg").contains("p10")
    );
    study.write("data.csv", DATA.replace("2.1", "-2.1"));
    study.run(&["--set", "outputs.head.noise={lognormal: {sigma: 1}}"]).is(2, &["`head[3]` (p10)"]);
}

#[test]
fn held_back_values_and_a_baseline_are_matched_by_label() {
    let study = wells();
    study.posterior(&[]);
    let score = |data: &str| {
        study.write("later.csv", data);
        study.line("predict out -n 40 --observed later.csv --out scored").is(0, &[]);
        serde_json::from_slice::<Value>(&study.read("scored/summary.json")).unwrap()["scores"].clone()
    };
    assert_eq!(score("well,head\np10,2\np1,0.5\n"), score("head\n0.5\nNA\n2\n"));
    study.write("later.csv", "well,head\np3,2\np1,0.5\n");
    study.line("predict out -n 40 --observed later.csv --out refused").is(2, &["`p3`"]);

    study
        .line("predict out -n 40 --set outputs.head.key.values=[p2,p10,p1] --baseline scored --out turned")
        .is(0, &[]);
    assert!(study.column("turned/differences.csv", "head[1]").iter().all(|difference| *difference == 0.0));
}

const LINE: &str = "parameters: {a: {uniform: {min: 0, max: 5}}}
outputs: {y: {noise: {normal: {sd: 0.1}}}}
observed: {y: {file: data.csv, column: y}}
inference: {simulations: 30, draws: 200}";

#[test]
fn the_times_of_the_observed_file_hold_for_new_data() {
    let study = Study::new(LINE);
    study.write("data.csv", "minute,y\n5,1\n10,2\n15,3\n");
    study.run_in_rust(|theta, _| vec![theta[0], 2.0 * theta[0], 3.0 * theta[0]]);
    let draws = |data: &str, options: &str| {
        infer(&study, data, options).is(0, &[]);
        text(&study, "new/posterior.csv")
    };
    let expected = draws("2\n4\n6\n", "");
    assert!(draws("y;Minute\r\n6;15,0\r\n2;5,0\r\n4;10,0\r\n", "") == expected);
    for other in ["minute,y\n3,2\n6,4\n9,6\n", "mins,y\n3,2\n6,4\n9,6\n"] {
        infer(&study, other, "").is(2, &[" 3`", "`minute 5`"]);
        assert!(draws(other, "--set observed.key=[]") == expected);
    }
}

#[test]
fn stations_that_are_numbers_are_found_in_any_column() {
    let study =
        Study::new(&LINE.replace("{y: {noise", "{y: {key: {column: st, values: [101, 102, 103]}, noise"));
    study.write("data.csv", "y,gauge\n3,103\n1,101\n2,102\n");
    study.run_in_rust(|theta, _| vec![theta[0], 2.0 * theta[0], 3.0 * theta[0]]);
    assert!(study.draws("a").iter().all(|a| (a - 1.0).abs() < 0.15));
    infer(&study, "y,no\n3,104\n1,101\n2,102\n", "").is(2, &["`no 104`", "`st 103`"]);
    infer(&study, "y,gauge\n3,203\n1,201\n2,202\n", "").is(2, &["`gauge 203`"]);
}

#[test]
fn a_constant_that_is_also_the_key_may_come_in_another_order() {
    let study = Study::new(&format!(
        "{}\nconstants: {{x: {{file: data.csv}}, e: {{file: data.csv}}}}\nsimulator: {{command: [echo, '{{{{a * x}}}}']}}",
        LINE.replace("0.1", "2 * e").replace("200", "2000")
    ));
    study.write("data.csv", "x,y,e\n0.5,1,0.1\n1.5,3,0.1\n2.5,5,0.2\n");
    study.posterior(&[]);
    infer(&study, "e,y,x\n0.02,5,2.5\n0.01,1.1,0.5\n0.05,3,1.5\n", "").is(0, &[]);
    assert_follows(&study.column("new/posterior.csv", "a"), EMULATED, (1.5, 2.5), |a| {
        bell(5.0, 2.5 * a, 0.04) * bell(1.1, 0.5 * a, 0.02) * bell(3.0, 1.5 * a, 0.1)
    });
}

#[test]
fn times_out_of_order_are_refused_unless_the_programs_order_is_known() {
    let study = Study::new(&format!("{LINE}\nsimulator: {{command: [echo, '{{{{a}}}}', 2, 3]}}"));
    study.write("data.csv", "date,y\n2001-01-03,3\n2001-01-02,2\n2001-01-01,1\n");
    study.run(&[]).is(2, &["2001-01-02 follows 2001-01-03"]);
    let text = study.check(&["--set", "outputs.y.times=[2001-01-01, 2001-01-02]"]).is(0, &[]).text;
    assert!(text.contains(" 1.0 (2001-01-01)"), "{text}");
    study.check(&["--set", "observed.y.key=[]"]).is(0, &[" 3.0 (2001-01-03)"]);
    for (dates, code, found) in [
        (["36894", "36893", "36892"], 0, " 1.0 (2001-01-01)"),
        (["3 Jan 2001", "2 Jan 2001", "1 Jan 2001"], 2, "`3 Jan 2001`"),
    ] {
        study.write("data.csv", format!("when,y\n{},3\n{},2\n{},1\n", dates[0], dates[1], dates[2]));
        study.check(&["--set", "outputs.y.times=[2001-01-01, 2001-01-02]"]).is(code, &[found]);
    }
}

#[test]
fn a_changed_input_of_the_program_and_a_flows_changed_error_bars_are_refused() {
    let study = Study::new(&format!(
        "{LINE}\nconstants: {{load: {{file: data.csv, column: load}}}}\nsimulator: {{command: [echo, '{{{{a * load}}}}']}}"
    ));
    study.write("data.csv", "site,load,y\nA,1,2\nB,2,4\nC,4,8\n");
    study.posterior(&[]);
    infer(&study, "site,load,y\nC,4,4\nA,1,1\nB,2,2\n", "").is(0, &[]);
    infer(&study, "site,load,y\nA,1,2\nB,4,8\nC,8,16\n", "").is(2, &["`load[2]` (B) was 2, and is 4"]);

    let flow = Study::new(
        &LINE.replace("0.1", "{file: data.csv, column: e}").replace("30,", "200, rounds: 1, members: 2,"),
    );
    flow.write("data.csv", "y,e\n1,0.5\n2,0.25\n");
    flow.run_in_rust(|theta, rng| vec![theta[0] + normal(rng), theta[0]]);
    infer(&flow, "y,e\n2,0.5\n3,0.25\n", "").is(0, &[]);
    infer(&flow, "y,e\n2,0.5\n3,0.75\n", "").is(2, &["error bars differ", "simfer run"]);
}

/// Gives an array of this shape.
struct Image([usize; 2]);

impl Simulator for Image {
    fn simulate(&self, theta: &[f64], _: u32) -> Result<Vec<f64>, String> {
        Ok((1..=6).map(|pixel| theta[0] * f64::from(pixel)).collect())
    }

    fn simulate_batch(&self, thetas: &[Vec<f64>], _: &[u32]) -> Result<Vec<Returned>> {
        let array = |theta: &Vec<f64>| Array {
            values: self.simulate(theta, 0).unwrap(),
            shape: self.0.to_vec(),
            ..Array::default()
        };
        Ok(thetas.iter().map(|theta| Returned::Arrays(vec![array(theta)])).collect())
    }
}

pub fn npy(shape: &str, values: &[f64]) -> Vec<u8> {
    let header =
        format!("{:117}\n", format!("{{'descr': '<f8', 'fortran_order': False, 'shape': ({shape}), }}"));
    let bytes: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &bytes].concat()
}

#[test]
fn an_array_brings_its_shape_and_a_transposed_one_is_refused() {
    let study = Study::new(&LINE.replace("data.csv, column: y", "data.npy"));
    let pixels = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
    study.write("data.npy", npy("3, 2", &pixels));
    let run = |shape| {
        Run::new(Workflow::from_file(study.path("workflow.yaml")).unwrap())
            .simulator(Image(shape))
            .out(study.path("out"))
            .execute()
    };
    let error = run([2, 3]).err().unwrap().to_string();
    assert!(error.contains("(2, 3)") && error.contains("(3, 2)"), "{error}");
    run([3, 2]).unwrap();
    assert!(text(&study, "out/plots/images.svg").contains("y, residual"));

    study.write("new.npy", npy("2, 3", &pixels));
    study.line("infer out --observed new.npy --out new").is(2, &["transpose"]);
    study.write("new.npy", npy("2, 3, 2", &[pixels, pixels].concat()));
    study.line("infer out --observed new.npy --out new").is(0, &["2 independent trials"]);
    infer(&study, "1.1,2\n3,4\n5,6\n", "").is(0, &[]);
    infer(&study, "1.1,2,3\n4,5,6\n", "").is(2, &["transpose"]);
}

#[test]
fn a_code_that_the_program_never_gives_is_named() {
    let study = Study::new(
        "parameters: {p: {uniform: {min: 0, max: 1}}}\nobserved: data.csv\ninference: {simulations: 300, rounds: 1, draws: 200}",
    );
    study.write("data.csv", "x\n0\n1\n1\n");
    let inference = study.run_in_rust(|theta, rng| vec![(theta[0] - 0.5 + 0.3 * normal(rng)).signum()]);
    let faults: Vec<_> = inference.summary().warnings.iter().filter(|warning| warning.is_fault()).collect();
    assert!(matches!(faults[..], [only] if only.message.contains("never gives 0")), "{faults:?}");
    infer(&study, "x\n0\n", "").is(0, &["never gives 0"]);
    assert!(!infer(&study, "x\n-1\n", "").is(0, &[]).text.contains("never gives"));
}

#[test]
fn an_old_folder_takes_its_coordinates_from_its_workflow() {
    let study = fixture(5, "line");
    infer(&study, "date,y\n2001-03-01,2.9\n2001-01-01,1\n2001-02-01,2.1\n", "").is(0, &[]);
    let turned = text(&study, "new/posterior.csv");
    infer(&study, "y\n1\n2.1\n2.9\n", "").is(0, &[]);
    assert!(turned == text(&study, "new/posterior.csv"));
    infer(&study, "date,y\n2001-04-01,1\n2001-04-02,2.1\n2001-04-03,2.9\n", "")
        .is(2, &["`2001-04-01`", "`2001-03-01`"]);
}

#[test]
fn a_folder_without_its_coordinates_needs_its_file_of_keys_as_it_was() {
    let study = wells();
    study.posterior(&[]);
    std::fs::remove_file(study.path("out/coordinates.json")).unwrap();
    let turned = "well,h,error\np10,2.1,0.5\np1,0.6,0.2\np2,0.9,0.3\n";
    infer(&study, turned, "").is(0, &[]);
    let matched = text(&study, "new/posterior.csv");
    study.write("wells.csv", "name,east,north\np10,30,90\np1,0,0\np2,100,20\n");
    infer(&study, turned, "").is(2, &["gone or has changed"]);
    infer(&study, DATA, "--set observed.key=[]").is(0, &[]);
    assert!(matched == text(&study, "new/posterior.csv"));
}

#[test]
#[ignore = "needs ArviZ"]
fn arviz_gets_labels_counts_and_censoring() {
    let study = wells();
    study.write("data.csv", "well,h\np1,3\np2,<9\np10,14\n");
    study.posterior(&[
        "--set",
        "outputs.head.noise=poisson",
        "--set",
        "parameters.a.uniform={min: 1, max: 6}",
    ]);
    let pythons = ["python3".to_owned()].into_iter().chain(std::env::var("PYTHON_WITH_ARVIZ_1"));
    for python in pythons {
        let output = study
            .command(&python, &[&format!("{ROOT}/tests/data/read_coordinates.py"), "out"])
            .output()
            .unwrap();
        let read: Value =
            serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", Ended::from(output).text));
        assert_eq!(
            read,
            serde_json::json!({"kinds": ["i", "i"], "p10": 14, "censored": [0, -1, 0], "north": 90.0})
        );
    }
}

/// Two wells at three times, of which the data have four.
const PUMPING: &str = r#"parameters: {a: {uniform: {min: -2, max: 2}}}
simulator:
  command: [printf, 'well time s\nA 1.0 %s\nA 2.0 %s\nA 3.0 9\nB 1.0 %s\nB 2.0 9\nB 3.0 %s\n', "{{a}}", "{{2 * a}}", "{{3 * a}}", "{{4 * a}}"]
outputs:
  s:
    column: s
    key: {column: [well, time], values: {file: test.csv, column: [site, day]}}
    noise: {normal: {sd: 0.5, ar1: 0.6}}
observed: {s: {file: test.csv, column: s}}
inference: {simulations: 30, draws: 2000}
"#;

#[test]
fn a_key_of_wells_and_times_picks_the_rows_and_parts_the_series() {
    let study = Study::new(PUMPING);
    study.write("test.csv", "site,day,s\nB,3,2.3\nA,1,0.9\nB,1,1.2\nA,2,0.8\n");
    let pair = |first: f64, second: f64, rho: f64| {
        -0.5 * (first * first + (second - rho * first).powi(2) / (1.0 - rho * rho)) / 0.25
    };
    let exact = |a: f64| (pair(0.9 - a, 0.8 - 2.0 * a, 0.6) + pair(1.2 - 3.0 * a, 2.3 - 4.0 * a, 0.36)).exp();
    study.posterior(&[]);
    assert_follows(&study.column("out/posterior.csv", "a"), EMULATED, (-2.0, 2.0), exact);

    // The wells are the same, so only the second column tells that other rows are read.
    study.write("test.csv", "site,day,s\nB,2,2.3\nA,1,0.9\nB,1,1.2\nA,2,0.8\n");
    study.line("check workflow.yaml").is(0, &["were the same in every run", "s[1]"]);
    study.line("run workflow.yaml --out out").is(0, &["misspecified"]);
    study.write("test.csv", "site,day,s\nB,4,2.3\nA,1,0.9\n");
    study.line("check workflow.yaml").is(1, &["no row has the key `B, 4`, from line 2 on"]);
}
