//! The names that a part of a workflow mentions.

use serde_json::Value;

use crate::simulator::number;

/// Those of any expressions in it, and not of its keys or its numbers.
pub fn words_in_values(value: &Value) -> Vec<String> {
    match value {
        Value::String(text)
            if number::parse(&text.replace('_', ""), false).is_none() && !text.ends_with(".inf") =>
        {
            words(text)
        }
        Value::Array(items) => items.iter().flat_map(words_in_values).collect(),
        Value::Object(map) => map.values().flat_map(words_in_values).collect(),
        _ => Vec::new(),
    }
}

pub fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').map(str::to_owned).collect()
}

pub fn words_in_placeholders(template: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(template);
    text.split("{{").skip(1).flat_map(|rest| words(rest.split("}}").next().unwrap_or_default())).collect()
}
