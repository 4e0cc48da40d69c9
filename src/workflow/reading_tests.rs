//! The output selectors, from their YAML to the numbers that they read.

use std::collections::BTreeMap;
use std::path::Path;

use proptest::prelude::*;

use super::Workflow;
use crate::simulator::read::{Output, Sources, read_all};

fn output(selector: &str) -> Vec<Output> {
    let text = format!(
        "parameters: {{a: {{uniform: {{min: 0, max: 1}}}}}}\nsimulator: {{command: [model]}}\n\
         outputs: {{x: {selector}}}\nobserved: {{x: 0}}\ninference: {{simulations: 100}}"
    );
    Workflow::from_yaml(&text)
        .unwrap()
        .plan(super::SimulatorSource::Workflow)
        .unwrap_or_else(|error| panic!("{error}"))
        .outputs
}

fn read_with(outputs: &[Output], printed: impl AsRef<[u8]>) -> Result<Vec<f64>, String> {
    let readings = read_all(outputs, &mut Sources::of_text(printed.as_ref().to_vec()));
    readings.map(|mut readings| readings.remove(0).values).map_err(|failure| failure.detail)
}

fn read(selector: &str, printed: impl AsRef<[u8]>) -> Result<Vec<f64>, String> {
    read_with(&output(selector), printed)
}

const REPORT: &str = "\
 CASE 1   alpha = 2.0
   time    lift   drag coeff
   ----    ----   ----------
    0.0    1.5    -1.0D-2
    1.0    2.5    -2.0D-2
\x0c
   time    lift   drag coeff
    2.0    4.5    -3.0D-2
 END
 vmax = 5.6e+00 at= 1.1e-04
 CASE 2   alpha = 4.0
   time    lift   drag coeff
    0.0    7.0    0
 END
";

#[test]
fn text_is_selected_by_pattern_position_column_and_key() {
    for (selector, expected) in [
        ("{find: alpha, match: every}", &[2.0, 4.0][..]),
        ("{find: alpha, match: last}", &[4.0]),
        ("{find: vmax, column: 1}", &[5.6]),
        (r"{find: {regex: 'vmax = (\S+) at= (\S+)'}}", &[5.6, 1.1e-4]),
        ("{find: CASE, match: 2, offset: 2}", &[0.0, 7.0, 0.0]),
        ("{find: END, match: every, offset: -1, column: -2}", &[4.5, 7.0]),
        ("{find: CASE, match: first, offset: 3, rows: 2, column: 2}", &[1.5, 2.5]),
        ("{find: CASE, match: every, until: END, column: LIFT}", &[1.5, 2.5, 4.5, 7.0]),
        (
            "{until: END, column: [drag coeff, lift], key: {column: time, values: [2, 0]}}",
            &[-0.03, 4.5, -0.01, 1.5],
        ),
        (
            "{until: END, column: lift, interpolate: {column: time, at: 'range(0.5, 2, 0.5)'}}",
            &[2.0, 2.5, 3.5, 4.5],
        ),
    ] {
        assert_eq!(read(selector, REPORT).as_deref(), Ok(expected), "{selector}");
        assert_eq!(
            read(selector, REPORT.replace('\n', "\r\n")).as_deref(),
            Ok(expected),
            "{selector} with CRLF"
        );
    }
}

#[test]
fn what_is_absent_or_doubtful_fails_the_run() {
    for (selector, reason) in [
        ("{}", "`CASE` is not a number"),
        ("{find: alpha}", "is there 2 times"),
        ("{find: beta}", "`beta` is not there"),
        ("{find: vmax}", "`at=` is not a number"),
        ("{find: CASE, match: 2, until: STOP, column: lift}", "does not line up"),
        ("{until: END, column: lift, key: {column: time, values: [3]}}", "no row has the key `3`"),
        (
            "{until: END, column: lift, interpolate: {column: time, at: [-0.1]}}",
            "outside the simulated range",
        ),
    ] {
        assert!(
            read(selector, REPORT).is_err_and(|found| found.contains(reason)),
            "{selector}: {:?}",
            read(selector, REPORT)
        );
    }
}

#[test]
fn json_and_npy() {
    let json = r#"{"runs": [{"peak": 1.5, "path": [[1, 2], [3, 4]]}, {"peak": -2e3, "path": null}]}"#;
    assert_eq!(read("{json: 'runs[*].peak'}", json), Ok(vec![1.5, -2000.0]));
    assert_eq!(read("{json: '$.runs[0].path'}", json), Ok(vec![1.0, 2.0, 3.0, 4.0]));
    assert!(read("{json: 'runs[*].path'}", json).unwrap_err().contains("null"));

    let header = format!("{:117}\n", "{'descr': '<f4', 'fortran_order': True, 'shape': (2, 3), }");
    let values = [11.0_f32, 21.0, 12.0, 22.0, 13.0, 23.0].map(f32::to_le_bytes);
    let npy = [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), values.as_flattened()].concat();
    assert_eq!(read("{binary: npy}", &npy), Ok(vec![11.0, 12.0, 13.0, 21.0, 22.0, 23.0]));
    assert_eq!(read("{binary: npy, column: -1}", &npy), Ok(vec![13.0, 23.0]));
    assert!(read("{binary: npy}", &npy[..npy.len() - 1]).is_err());
}

/// forms.f90 wrote the files, and expected.csv holds the values that it had in memory.
#[test]
fn every_form_that_gfortran_prints_is_read_rightly_or_fails() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/fortran-output");
    let mut files: BTreeMap<String, Vec<f64>> = BTreeMap::new();
    for row in csv::Reader::from_path(folder.join("expected.csv")).unwrap().records().flatten() {
        files.entry(row[0].to_owned()).or_default().push(row[2].parse().unwrap());
    }
    assert_eq!(files.len(), 24);
    for (file, mut expected) in files {
        let bytes = std::fs::read(folder.join(&file)).unwrap();
        let selectors: &[&str] = match file.split('.').next().unwrap() {
            "overflow_stars" | "overflow_stars_spaced" | "nan_infinity" => &[],
            "run_together_digits" => &["{widths: 8}"],
            "run_together_integers" => &["{widths: 4}"],
            "decimal_comma" => &["{decimal: comma}"],
            "namelist" => &["{namelist: x}", "{namelist: res.beta}", "{namelist: N}"],
            "list_directed_mixed" => &["{column: [1, 2, 3, 5, 6, 7]}"],
            "unformatted_sequential_f64" => &["{binary: {type: f64, record: 2}}"],
            "unformatted_sequential_f32" => &["{binary: {type: f32, record: 1}}"],
            "unformatted_sequential_mixed" => &["{binary: {type: f64, record: every, skip: 12}}"],
            "unformatted_sequential_bigendian" => &["{binary: {type: f64, record: last, endian: big}}"],
            "stream_f64" | "stream_matrix_2x3" => &["{binary: f64}"],
            _ => &["{}"],
        };
        // Whole numbers that touch look like one, and only their count shows it.
        if selectors != ["{}"] {
            assert!(
                read("{}", &bytes)
                    .map_or(true, |values| file == "run_together_integers.txt" && values.len() < 4),
                "{file}"
            );
        }
        if selectors.is_empty() {
            assert!(read("{widths: 8}", &bytes).is_err(), "{file}");
            continue;
        } else if file == "scale_factor.txt" {
            // The program itself prints these ten times too large.
            expected[1..].iter_mut().for_each(|value| *value *= 10.0);
        }
        let found: Vec<f64> = selectors.iter().flat_map(|selector| read(selector, &bytes).unwrap()).collect();
        assert_eq!(found.len(), expected.len(), "{file}");
        let printed_precision = |(found, expected): (&f64, &f64)| {
            (found - expected).abs() <= 1e-4 * expected.abs()
                || (*found == 0.0 && file == "bare_point.txt" && expected.abs() < 5e-4)
        };
        assert!(found.iter().zip(&expected).all(printed_precision), "{file}: {found:?} against {expected:?}");
    }
}

const SELECTORS: [&str; 12] = [
    "{}",
    "{decimal: comma, offset: -2}",
    "{widths: [3, 5], column: [1, -1]}",
    "{separator: ';', column: t}",
    "{find: t, match: every, offset: -1, rows: 2}",
    "{find: {regex: '(.)=(.*)'}, match: last}",
    "{column: x, key: {column: t, values: [1]}, until: '/'}",
    "{column: 2, interpolate: {column: 1, at: [1], reach: 1}}",
    "{namelist: x, match: every}",
    "{json: '$..x'}",
    "{binary: {type: i16, record: every, skip: 1, count: 1, repeat: true, width: 2}, column: -1}",
    "{binary: npy, column: 1}",
];

#[test]
fn no_output_causes_a_panic_or_a_value_that_is_not_finite() {
    let outputs = SELECTORS.map(output);
    let words = r#"(t|x|x\(|\)|&g |/|=|é|\*|[0-9]{1,3}|[-+.,;eD"'{}\[\]:!]|nan| |  |\n|\r\n){0,60}"#;
    let npy = r"\{'descr': '[<>|][fiub][1248]', 'fortran_order': (True|False), 'shape': \(([0-9]{1,20}, ){0,3}\), \}\n.{0,40}";
    let framed = |rest: String| {
        [b"\x93NUMPY\x01\x00", &[rest.find('\n').unwrap_or(0) as u8 + 1, 0][..], rest.as_bytes()].concat()
    };
    let small_bytes = proptest::collection::vec(prop_oneof![0..6_u8, any::<u8>()], 0..60);
    proptest!(crate::testing::seeded_cases(3000), |(printed in prop_oneof![4 => words.prop_map(String::into_bytes), 1 => small_bytes, 1 => npy.prop_map(framed)])| {
        for output in &outputs {
            prop_assert!(read_with(output, &printed).iter().flatten().all(|value| value.is_finite()));
        }
    });
}

#[test]
fn printed_numbers_come_back_whatever_their_form() {
    let plain = output("{}");
    let forms = proptest::collection::vec((-9.0..9.0_f64, -200..200_i32, 0..3_usize, 0..3_usize), 1..12);
    proptest!(crate::testing::seeded_cases(1000), |(numbers in forms)| {
        let (mut printed, mut expected) = (String::new(), Vec::new());
        for (mantissa, exponent, letter, gap) in numbers {
            // Fortran drops the letter before three digits, and the blank before a sign.
            let letter = if exponent.abs() > 99 { "" } else { ["E", "D", "e"][letter] };
            let gap = [if mantissa < 0.0 { "" } else { " " }, "   ", "\r\n"][gap];
            printed += &format!("{gap}{mantissa:.5}{letter}{exponent:+03}");
            expected.push(format!("{mantissa:.5}e{exponent}").parse::<f64>().unwrap());
        }
        prop_assert_eq!(read_with(&plain, &printed), Ok(expected));
    });
}

#[test]
fn what_is_not_selected_hides_nothing() {
    assert_eq!(
        read("{json: peak}", r#"{"note": "NaN", "fit": NaN, "range": [-Infinity, Infinity], "peak": 2.5}"#),
        Ok(vec![2.5])
    );
    assert!(read("{json: fit}", r#"{"fit": NaN}"#).is_err());
    assert_eq!(
        read("{namelist: n}", "&OUT\n N=3          ,8          ,26         ,\n /\n"),
        Ok(vec![3.0, 8.0, 26.0])
    );
    for before in ["PATH=/data/run,", "PATH='/data/\nrun',", "Z=2*(1.0,2.0),", "OK=T,"] {
        assert_eq!(
            read("{namelist: x}", format!("&OUT\n {before}\n X=1.5,\n /\n")),
            Ok(vec![1.5]),
            "{before}"
        );
    }
}

#[test]
fn an_exponent_with_no_letter_is_told_from_a_second_number_by_widths() {
    assert!(read("{from: stdout}", " 12.346-102\n").is_err());
    assert_eq!(read("{widths: [11]}", " 12.346-102\n"), Ok(vec![12.346e-102]));
    assert_eq!(read("{widths: [6, 4]}", "  1.50-123\n"), Ok(vec![1.5, -123.0]));
}

#[test]
fn npy_has_small_types_too() {
    for (kind, bytes, value) in
        [("|i1", &[0xfd_u8][..], -3.0), ("<u2", &[0x01, 0x80], 32769.0), ("<f2", &[0x00, 0x3e], 1.5)]
    {
        let header =
            format!("{:<117}\n", format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': (1,), }}"));
        let file = [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), bytes].concat();
        assert_eq!(read("{binary: npy}", file), Ok(vec![value]), "{kind}");
    }
}
