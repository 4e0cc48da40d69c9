//! Reads the numbers at a JSONPath.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;
use serde_json_path::JsonPath;

use super::Reading;
use crate::base::error::excerpt;
use crate::problem::{Cause, Failure};

/// A string, or a number that Python writes and JSON lacks.
static NOT_FINITE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""(?:[^"\\]|\\.)*"|-?Infinity|NaN"#).unwrap_or_else(|error| unreachable!("{error}"))
});

#[derive(Clone, Debug)]
pub struct JsonQuery {
    typed: String,
    path: JsonPath,
}

impl JsonQuery {
    /// The leading `$.` is optional.
    pub fn parse(typed: &str) -> Result<Self, String> {
        // The parser recurses on brackets.
        if typed.matches(['[', '(']).count() > crate::base::limits::NESTING {
            return Err(format!("the path has more than {} brackets", crate::base::limits::NESTING));
        }
        let root = if typed.starts_with('$') {
            ""
        } else if typed.starts_with(['[', '.']) {
            "$"
        } else {
            "$."
        };
        let path =
            JsonPath::parse(&format!("{root}{typed}")).map_err(|error| format!("not a JSONPath: {error}"))?;
        Ok(Self { typed: typed.to_owned(), path })
    }

    /// The text may hold several documents, as JSON Lines does.
    pub(super) fn read(&self, text: &str) -> Result<Reading, Failure> {
        let mut reading = Reading::default();
        let is_strict = !text.contains("NaN") && !text.contains("Infinity");
        let as_text = |found: &Captures| {
            if found[0].starts_with('"') { found[0].to_owned() } else { format!("\"{}\"", &found[0]) }
        };
        let text = if is_strict { text.into() } else { NOT_FINITE.replace_all(text, as_text) };
        for document in serde_json::Deserializer::from_str(&text).into_iter::<Value>() {
            let document =
                document.map_err(|error| Cause::Unreadable.because(format!("not JSON: {error}")))?;
            self.path.query(&document).iter().try_for_each(|value| self.collect(value, &mut reading))?;
        }
        if reading.values.is_empty() {
            return Err(Cause::Missing.because(format!("there is no number at `{}`", self.typed)));
        }
        Ok(reading)
    }

    fn collect(&self, value: &Value, reading: &mut Reading) -> Result<(), Failure> {
        match value {
            Value::Array(items) => items.iter().try_for_each(|item| self.collect(item, reading)),
            Value::Bool(flag) => reading.push(f64::from(*flag), 0),
            other => {
                let wrong = || {
                    Cause::Unreadable.because(format!(
                        "`{}` holds {}",
                        self.typed,
                        excerpt(&other.to_string())
                    ))
                };
                reading.push(other.as_f64().ok_or_else(wrong)?, 0)
            }
        }
    }
}
