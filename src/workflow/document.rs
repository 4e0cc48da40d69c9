//! YAML as a tree in which every scalar is the text that was typed, so that `007` and `1.10` reach a command unchanged.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use indexmap::IndexSet;
use regex::Regex;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};
use serde_yaml::Value as Shape;

use super::locate::{self, PathStep};
use crate::base::error::{Error, Result, excerpt};
use crate::base::limits;

const QUOTE_PLACEHOLDERS: &str = "a value with a placeholder needs quotes, as in \"{{beta}}\"";

#[derive(Clone, Debug)]
pub struct Document {
    name: String,
    text: String,
    /// Only nulls, strings, lists and maps.
    pub tree: Value,
    /// The entries that are not in the text, each with where it came from.
    changed: Vec<(String, Vec<PathStep>)>,
    /// What has been read from each table, in words.
    accounts: Arc<Mutex<IndexSet<String>>>,
}

impl Document {
    pub fn parse(name: String, text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let tree = tree_of(text).map_err(|(line, cause)| match line {
            Some(line) => Error::input(format!("{name}:{line}"), cause),
            None => Error::input(&name, cause),
        })?;
        Ok(Self { name, text: text.to_owned(), tree, changed: Vec::new(), accounts: Arc::default() })
    }

    /// A copy that has read no table yet.
    pub fn unread(&self) -> Self {
        Self { accounts: Arc::default(), ..self.clone() }
    }

    pub fn record(&self, account: String) {
        self.accounts.lock().unwrap_or_else(PoisonError::into_inner).insert(account);
    }

    pub fn accounts(&self) -> Vec<String> {
        self.accounts.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }

    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let fail = |cause: String| Error::input(format!("--set {}", excerpt(key)), cause);
        let (mut node, mut path) = (&mut self.tree, Vec::new());
        for part in key.trim().split('.') {
            if node.is_null() {
                *node = Value::Object(Map::new());
            }
            node = match node {
                _ if path.len() == limits::NESTING => return Err(fail(too_deep())),
                Value::Object(map) if !part.is_empty() => {
                    path.push(PathStep::Key(part.to_owned()));
                    map.entry(part).or_insert(Value::Null)
                }
                Value::Array(items) => {
                    let index = part.parse().ok().filter(|position| (1..=items.len()).contains(position));
                    let index = index.ok_or_else(|| {
                        fail(format!("expected a position from 1 to {} in this list", items.len()))
                    })? - 1;
                    path.push(PathStep::Index(index));
                    &mut items[index]
                }
                _ => return Err(fail(format!("there can be no key `{}` there", excerpt(part)))),
            };
        }
        *node = tree_of(value).map_err(|(_, cause)| fail(cause))?;
        self.changed.push((format!("--set {}", excerpt(key)), path));
        Ok(())
    }

    /// Says that the entry under these keys is from another file.
    pub fn came_from(&mut self, keys: [&str; 2], place: String) {
        self.changed.push((place, keys.map(|key| PathStep::Key(key.to_owned())).to_vec()));
    }

    /// The sections that say how outputs become x, as text to compare.
    pub fn measuring(&self) -> String {
        ["constants", "derived", "outputs", "summaries"]
            .map(|section| self.tree[section].to_string())
            .concat()
            + &self
                .tree
                .get("outliers")
                .filter(|section| !section.is_null())
                .map(Value::to_string)
                .unwrap_or_default()
    }

    /// The file and line of an entry, or the option that set it.
    pub fn place(&self, path: &[PathStep]) -> String {
        let (line, exact) = locate::line(&self.text, path);
        let responsible =
            |changed: &[PathStep]| path.starts_with(changed) || (!exact && changed.starts_with(path));
        match (self.changed.iter().rev().find(|(_, changed)| responsible(changed)), line) {
            (Some((place, _)), _) => place.clone(),
            (None, Some(line)) => format!("{}:{line}", self.name),
            (None, None) => self.name.clone(),
        }
    }
}

/// A tree as YAML, with numbers unquoted where that keeps their text.
pub fn to_yaml(tree: &Value) -> String {
    fn shape(value: &Value) -> Shape {
        match value {
            Value::String(text) => {
                let number =
                    text.parse::<serde_yaml::Number>().ok().filter(|number| number.to_string() == *text);
                number.map_or_else(|| text.as_str().into(), Shape::Number)
            }
            Value::Array(items) => items.iter().map(shape).collect(),
            Value::Object(map) => {
                Shape::Mapping(map.iter().map(|(key, value)| (key.as_str().into(), shape(value))).collect())
            }
            _ => Shape::Null,
        }
    }
    serde_yaml::to_string(&shape(tree)).unwrap_or_default()
}

fn too_deep() -> String {
    format!("it is nested deeper than the limit of {} levels", limits::NESTING)
}

/// An error comes with its line, if that is known.
fn tree_of(text: &str) -> Result<Value, (Option<usize>, String)> {
    if text.len() > limits::WORKFLOW_BYTES {
        return Err((None, format!("it is larger than the limit of {} MiB", limits::WORKFLOW_BYTES >> 20)));
    } else if text.contains('\0') {
        return Err((None, "it is not UTF-8 text; save it as UTF-8".to_owned()));
    }
    // The parser's time grows with the square of the depth, so a hopeless depth is refused first.
    let mut depth = 0_usize;
    for (number, line) in (1..).zip(text.lines()) {
        for byte in line.bytes() {
            depth = (depth + usize::from(b"[{".contains(&byte)))
                .saturating_sub(usize::from(b"]}".contains(&byte)));
            if depth > 10 * limits::NESTING {
                return Err((Some(number), too_deep()));
            }
        }
    }
    let explain = |error: serde_yaml::Error| {
        let line = error.location().map(|location| location.line());
        let typed = line.and_then(|line| text.lines().nth(line.saturating_sub(1))).unwrap_or_default();
        let cause = match error.to_string() {
            cause if cause.contains("recursion limit") => too_deep(),
            cause if typed.starts_with('\t') => format!("{cause}; YAML is indented with spaces, not tabs"),
            cause
                if typed.contains("{{")
                    && !cause.contains("duplicate")
                    && !cause.contains(QUOTE_PLACEHOLDERS) =>
            {
                format!("{cause}; {QUOTE_PLACEHOLDERS}")
            }
            cause => cause,
        };
        (line, cause)
    };
    // The first pass says where the scalars are; only then can the second ask for each as text.
    let shape: Shape = serde_yaml::from_str(&without_huge_integers(text)).map_err(explain)?;
    if shape.is_null() {
        return Ok(Value::Null);
    }
    AsTyped { shape: &shape, depth: 0 }.deserialize(serde_yaml::Deserializer::from_str(text)).map_err(explain)
}

/// With a letter before each whole number that the parser's own tree has no room for.
fn without_huge_integers(text: &str) -> Cow<'_, str> {
    static HUGE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\b([0-9]{19,39})\b").unwrap_or_else(|error| unreachable!("{error}")));
    HUGE.replace_all(text, "x$1")
}

#[derive(Clone, Copy)]
struct AsTyped<'a> {
    shape: &'a Shape,
    depth: usize,
}

impl<'de> DeserializeSeed<'de> for AsTyped<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        match self.shape {
            Shape::Null => de::IgnoredAny::deserialize(deserializer).map(|_| Value::Null),
            Shape::Sequence(_) | Shape::Mapping(_) | Shape::Tagged(_) => deserializer.deserialize_any(self),
            _ => String::deserialize(deserializer).map(Value::String),
        }
    }
}

impl AsTyped<'_> {
    fn inner<'a, E: de::Error>(self, shape: &'a Shape) -> Result<AsTyped<'a>, E> {
        if self.depth < limits::NESTING {
            Ok(AsTyped { shape, depth: self.depth + 1 })
        } else {
            Err(E::custom(too_deep()))
        }
    }
}

impl<'de> Visitor<'de> for AsTyped<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a value without a `!` tag")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let shapes = self.shape.as_sequence().into_iter().flatten();
        shapes.map(|shape| Ok(items.next_element_seed(self.inner(shape)?)?.unwrap_or_default())).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut map = Map::new();
        for (key, shape) in self.shape.as_mapping().into_iter().flatten() {
            if key.is_mapping() || key.is_sequence() {
                return Err(de::Error::custom(QUOTE_PLACEHOLDERS));
            }
            let key = entries.next_key::<String>()?.unwrap_or_default();
            match entries.next_value_seed(self.inner(shape)?)? {
                // YAML's merge key.
                Value::Object(merged) if key == "<<" => {
                    merged.into_iter().for_each(|(key, value)| _ = map.entry(key).or_insert(value));
                }
                Value::Array(all) if key == "<<" && all.iter().all(Value::is_object) => {
                    let merged = all.iter().filter_map(Value::as_object).flatten();
                    merged.for_each(|(key, value)| _ = map.entry(key).or_insert_with(|| value.clone()));
                }
                value => drop(map.insert(key, value)),
            }
        }
        Ok(Value::Object(map))
    }
}
