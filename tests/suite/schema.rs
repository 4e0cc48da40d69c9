//! The JSON Schema agrees with the workflows and with the reader.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use simfer::Workflow;

use crate::study::{ROOT, Study};

pub fn schema() -> Value {
    serde_json::from_str(&Workflow::schema()).unwrap()
}

pub fn validate(schema: Value, yaml: &str) -> Result<(), String> {
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.add_resource("file:///workflow.json", schema).unwrap();
    let index = compiler.compile("file:///workflow.json", &mut schemas).unwrap();
    let workflow: Value = serde_yaml::from_str(yaml).map_err(|error| error.to_string())?;
    schemas.validate(&workflow, index).map_err(|error| format!("{error:#}"))
}

#[test]
fn every_workflow_validates() {
    let paths: Vec<_> = glob::glob(&format!("{ROOT}/workflows/*.yaml")).unwrap().flatten().collect();
    assert!(!paths.is_empty());
    for path in paths {
        assert_eq!(validate(schema(), &std::fs::read_to_string(&path).unwrap()), Ok(()), "{path:?}");
    }
}

#[test]
fn ordinary_mistakes_do_not_validate() {
    let flu = std::fs::read_to_string(format!("{ROOT}/workflows/flu.yaml")).unwrap();
    for (right, wrong) in [
        ("sd: 1,", "std: 1,"),
        ("exponential", "exp"),
        ("simulations: ", "simulations: many"),
        ("timeout", "time"),
        ("from:", "in:"),
    ] {
        assert!(validate(schema(), &flu.replace(right, wrong)).is_err(), "{wrong}");
    }
}

#[test]
fn the_schema_has_the_keys_that_the_reader_has() {
    let (study, schema) = (Study::toy(), schema());

    for (key, pointer) in [
        ("qqqqqqqq", ""),
        ("parameters.theta", "/definitions/prior"),
        ("simulator", "/definitions/simulator"),
        ("outputs.x", "/definitions/output"),
        ("outputs.x.interpolate", "/definitions/output/properties/interpolate"),
        ("outputs.x.binary", "/definitions/output/properties/binary/anyOf/2"),
        ("outputs.x.noise", "/definitions/noise/anyOf/1"),
        ("flow", "/properties/flow/anyOf/1"),
        ("inference", "/properties/inference"),
        ("executor", "/properties/executor/anyOf/1"),
        ("executor.slurm", "/definitions/slurm"),
    ] {
        let unknown = if key.ends_with("binary") {
            json!({"type": "f64", "qqqqqqqq": 1})
        } else {
            json!({"qqqqqqqq": 1})
        };
        let message = study.check(&["--set", &format!("{key}={unknown}")]).is(2, &["one of"]).text;
        let listed = message.split("one of").nth(1).unwrap().lines().next().unwrap();
        let mut read: BTreeSet<_> = listed
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| !word.is_empty())
            .collect();
        // Predictions share the definition of an output, and have one more key.
        read.extend((key == "outputs.x").then_some("continues"));
        let described = schema.pointer(pointer).unwrap()["properties"].as_object().unwrap();
        assert_eq!(read, described.keys().map(String::as_str).collect(), "{key}");
    }
}
