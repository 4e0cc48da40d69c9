//! What crosses to Python when a piece of work has ended.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::PathBuf;

use pyo3::prelude::*;
use serde::Serialize;
use simfer::{Frame, Inference};

use crate::bytes;

#[derive(IntoPyObject)]
pub struct Table {
    names: Vec<String>,
    rows: Vec<u8>,
    /// For a column of positions, the words that they stand for.
    words: HashMap<String, Vec<String>>,
    warnings: Vec<String>,
}

impl Table {
    pub fn of(frame: &Frame) -> Self {
        let words = frame.names().iter().filter_map(|name| Some((name.clone(), frame.words(name)?.to_vec())));
        Self {
            names: frame.names().to_vec(),
            rows: bytes(frame.rows().flatten()),
            words: words.collect(),
            warnings: frame
                .warnings()
                .iter()
                .map(|warning| format!("{}: {}", warning.code, warning.message))
                .collect(),
        }
    }
}

#[derive(Default, IntoPyObject)]
pub struct Answer {
    /// As the command prints it, without and with `--json`.
    pub text: String,
    pub json: String,
    /// These are of a posterior.
    pub folder: Option<PathBuf>,
    pub label: String,
    pub draws: Option<Table>,
}

impl Answer {
    pub fn of(results: &(impl Display + Serialize)) -> Self {
        Self {
            text: results.to_string(),
            json: serde_json::to_string(results).unwrap_or_default(),
            ..Self::default()
        }
    }

    pub fn of_posterior(inference: Inference) -> Self {
        Self {
            text: inference.summary().to_string(),
            json: inference.json(),
            folder: Some(inference.folder().to_owned()).filter(|folder| !folder.as_os_str().is_empty()),
            label: String::new(),
            draws: Some(Table::of(&inference.frame())),
        }
    }
}
