//! One value of a workflow, which knows where it stands and so can say what is wrong with it.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde_json::Value;

use super::document::Document;
use super::locate::PathStep;
use crate::base::error::{Error, Result, excerpt, suggest};
use crate::problem::expression::{Expression, Scope};
use crate::simulator::number;

#[derive(Clone)]
pub struct Entry<'a> {
    document: &'a Document,
    pub value: &'a Value,
    path: Vec<PathStep>,
}

impl<'a> Entry<'a> {
    pub fn root(document: &'a Document) -> Self {
        Self { document, value: &document.tree, path: Vec::new() }
    }

    pub fn to_root(&self) -> Self {
        Self::root(self.document)
    }

    fn child(&self, step: PathStep, value: &'a Value) -> Self {
        Self { document: self.document, value, path: [&self.path[..], &[step]].concat() }
    }

    /// The keys that lead here, with dots between them.
    pub fn keys(&self) -> String {
        let keys = self.path.iter().filter_map(|step| match step {
            PathStep::Key(key) => Some(excerpt(key)),
            PathStep::Index(_) => None,
        });
        keys.collect::<Vec<_>>().join(".")
    }

    /// The file and line, then the keys that lead here.
    pub fn place(&self) -> String {
        let (place, keys) = (self.document.place(&self.path), self.keys());
        if keys.is_empty() || place.ends_with(&format!(" {keys}")) {
            place
        } else {
            format!("{place}: {keys}")
        }
    }

    /// Adds to what the workflow says of the files that it has read.
    pub fn record(&self, account: String) {
        self.document.record(account);
    }

    pub fn fail(&self, cause: impl ToString) -> Error {
        Error::input(self.place(), cause)
    }

    pub fn expected(&self, wanted: &str) -> Error {
        let found = match self.value {
            Value::String(text) => format!("`{}`", excerpt(text)),
            Value::Array(_) => "a list".to_owned(),
            Value::Object(_) => "a map".to_owned(),
            _ => "nothing".to_owned(),
        };
        self.fail(format!("expected {wanted}, found {found}"))
    }

    /// A map's entries in order, without those that have no value.
    pub fn entries(&self) -> Result<Vec<(&'a str, Self)>> {
        Ok(self.all_entries()?.into_iter().filter(|(_, entry)| !entry.value.is_null()).collect())
    }

    pub fn all_entries(&self) -> Result<Vec<(&'a str, Self)>> {
        let map = self.value.as_object().ok_or_else(|| self.expected("a map of `key: value`"))?;
        Ok(map
            .iter()
            .map(|(key, value)| (key.as_str(), self.child(PathStep::Key(key.clone()), value)))
            .collect())
    }

    /// Checks that this is a map with none but these keys.
    pub fn allow(&self, known: &[&str]) -> Result<&Self> {
        match self.all_entries()?.into_iter().find(|(key, _)| !known.contains(key)) {
            Some((key, entry)) if key.contains(':') => {
                Err(entry.fail("unknown key; a colon needs a space after it"))
            }
            Some((key, entry)) => Err(entry.fail(format!(
                "unknown key `{}`; {}",
                excerpt(key),
                suggest(key, known.iter().copied())
            ))),
            None => Ok(self),
        }
    }

    pub fn get(&self, key: &str) -> Option<Self> {
        self.value
            .get(key)
            .filter(|value| !value.is_null())
            .map(|value| self.child(PathStep::Key(key.to_owned()), value))
    }

    pub fn require(&self, key: &str) -> Result<Self> {
        self.get(key).ok_or_else(|| self.fail(format!("`{key}` is missing")))
    }

    pub fn optional<T>(&self, key: &str, read: impl FnOnce(&Self) -> Result<T>) -> Result<Option<T>> {
        self.get(key).as_ref().map(read).transpose()
    }

    /// The one key of a map such as `{normal: {...}}`, and its value.
    pub fn variant(&self, known: &[&str]) -> Result<(&'a str, Self)> {
        self.variant_beside(known, &[])
    }

    /// Reads a variant from a map that may have these other keys too.
    pub fn variant_beside(&self, known: &[&str], others: &[&str]) -> Result<(&'a str, Self)> {
        let wanted = format!("exactly one of `{}`, with its settings", known.join("`, `"));
        if !self.value.is_object() {
            return Err(self.expected(&wanted));
        }
        let mut entries = self.allow(&[known, others].concat())?.all_entries()?;
        entries.retain(|(key, _)| known.contains(key));
        match entries.as_slice() {
            [only] => Ok(only.clone()),
            _ => Err(self.fail(format!("expected {wanted}"))),
        }
    }

    /// A list's items, or else this one value.
    pub fn items(&self) -> Vec<Self> {
        match self.value {
            Value::Array(items) => items
                .iter()
                .enumerate()
                .map(|(index, item)| self.child(PathStep::Index(index), item))
                .collect(),
            _ => vec![self.clone()],
        }
    }

    pub fn each<T>(&self, read: impl FnMut(&Self) -> Result<T>) -> Result<Vec<T>> {
        self.items().iter().map(read).collect()
    }

    /// The items under `key`; none if it is absent.
    pub fn list<T>(&self, key: &str, read: impl FnMut(&Self) -> Result<T>) -> Result<Vec<T>> {
        Ok(self.optional(key, |entry| entry.each(read))?.unwrap_or_default())
    }

    pub fn text(&self) -> Result<&'a str> {
        self.value.as_str().ok_or_else(|| self.expected("text"))
    }

    /// May be infinite.
    pub fn bound(&self) -> Result<f64> {
        let spelled =
            self.value.as_str().map(|text| text.to_lowercase().replace(".inf", "inf").replace('_', ""));
        let value =
            spelled.and_then(|text| number::parse(text.trim(), false)).filter(|value| !value.is_nan());
        value.ok_or_else(|| self.expected("a number"))
    }

    pub fn number(&self) -> Result<f64> {
        Some(self.bound()?).filter(|value| value.is_finite()).ok_or_else(|| self.expected("a finite number"))
    }

    pub fn integer(&self, range: RangeInclusive<isize>) -> Result<isize> {
        let fits = |value: &f64| {
            value.fract() == 0.0 && (*range.start() as f64..=*range.end() as f64).contains(value)
        };
        let wanted = || {
            self.expected(&format!(
                "a whole number from {} up to the limit of {}",
                range.start(),
                range.end()
            ))
        };
        Ok(self.bound().ok().filter(fits).ok_or_else(wanted)? as isize)
    }

    pub fn count(&self, range: RangeInclusive<usize>) -> Result<usize> {
        Ok(self.integer(*range.start() as isize..=*range.end() as isize)?.unsigned_abs())
    }

    pub fn choice<T: Copy>(&self, options: &[(&str, T)]) -> Result<T> {
        let names = || options.iter().map(|option| option.0);
        let text = self
            .value
            .as_str()
            .ok_or_else(|| self.expected(&format!("`{}`", names().collect::<Vec<_>>().join("` or `"))))?;
        let chosen = options.iter().find(|option| option.0.eq_ignore_ascii_case(text));
        Ok(chosen
            .ok_or_else(|| {
                self.fail(format!("unknown value `{}`; {}", excerpt(text), suggest(text, names())))
            })?
            .1)
    }

    pub fn flag(&self) -> Result<bool> {
        self.choice(&[("true", true), ("false", false), ("yes", true), ("no", false)])
    }

    /// A bare number is seconds.
    /// As in `200MB`.
    pub fn bytes(&self) -> Result<usize> {
        let text = self.text()?.to_lowercase();
        let digits = text.trim_end_matches(char::is_alphabetic);
        let power = match &text[digits.len()..] {
            "" | "b" => Some(0),
            "k" | "kb" | "kib" => Some(10),
            "m" | "mb" | "mib" => Some(20),
            "g" | "gb" | "gib" => Some(30),
            _ => None,
        };
        let bytes = digits
            .trim()
            .parse::<f64>()
            .ok()
            .zip(power)
            .map(|(number, power)| number * f64::from(1 << power));
        Ok(bytes
            .filter(|bytes| (1.0..1e14).contains(bytes))
            .ok_or_else(|| self.expected("a size such as `500KB` or `200MB`"))? as usize)
    }

    pub fn duration(&self) -> Result<Duration> {
        let seconds = self.number().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let duration = seconds.or_else(|| humantime::parse_duration(self.value.as_str()?).ok());
        duration
            .filter(|duration| !duration.is_zero())
            .ok_or_else(|| self.expected("a time such as `500ms`, `10s` or `2h`"))
    }

    /// An expression, or a list of them.
    pub fn expression(&self, scope: &Scope) -> Result<Expression> {
        if let Ok(numbers) = self.each(Self::number) {
            return if numbers.is_empty() {
                Err(self.fail("the list is empty"))
            } else {
                Ok(Expression::numbers(numbers))
            };
        }
        let parts = self.each(|item| item.value.as_str().ok_or_else(|| item.expected("an expression")))?;
        let text = if self.value.is_array() { format!("[{}]", parts.join(", ")) } else { parts.concat() };
        let advice = if text.contains("{{") { "; an expression needs no `{{ }}`" } else { "" };
        Expression::parse(&text, scope).map_err(|cause| self.fail(format!("{cause}{advice}")))
    }
}
