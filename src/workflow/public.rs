//! A workflow as a page that is made to be shared may show it.

use serde_json::Value;

use super::document::{self, Document};
use super::words::words_in_values;

const HIDDEN: &str = "(not shown)";
/// A shorter value is no secret, and would match ordinary words and numbers.
const SHORTEST_SECRET: usize = 6;

pub struct PublicWorkflow {
    /// As YAML, without the values of `env` or the constants that only those use, and without `executor`.
    pub text: String,
    secrets: Vec<String>,
}

impl PublicWorkflow {
    /// `resolved` is a run's workflow. Nothing is shown of one that cannot be read.
    pub fn new(resolved: &str) -> Self {
        let mut tree =
            Document::parse(String::new(), resolved).map(|document| document.tree).unwrap_or_default();
        tree.as_object_mut().map(|sections| sections.shift_remove("executor"));
        let mut hidden = Vec::new();
        let mut hide = |value: &mut Value| hidden.push(std::mem::replace(value, HIDDEN.into()));
        let used = words_in_values(&tree["simulator"]["env"]);
        tree.pointer_mut("/simulator/env")
            .and_then(Value::as_object_mut)
            .into_iter()
            .flatten()
            .for_each(|(_, value)| hide(value));
        let used_elsewhere = words_in_values(&tree);
        let constants = tree.get_mut("constants").and_then(Value::as_object_mut).into_iter().flatten();
        constants
            .filter(|(name, _)| used.contains(name) && !used_elsewhere.contains(name))
            .for_each(|(_, value)| hide(value));
        let secrets = hidden.iter().filter_map(Value::as_str).filter(|text| text.len() >= SHORTEST_SECRET);
        Self { text: document::to_yaml(&tree), secrets: secrets.map(str::to_owned).collect() }
    }

    /// Takes the hidden values out of the messages in a report, which may quote what a program printed.
    pub fn redact(&self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact(item)),
            Value::Object(entries) => {
                for (key, value) in entries {
                    match value {
                        Value::String(text) if ["message", "example"].contains(&key.as_str()) => {
                            self.secrets.iter().for_each(|secret| *text = text.replace(secret, HIDDEN));
                        }
                        other => self.redact(other),
                    }
                }
            }
            _ => {}
        }
    }
}
