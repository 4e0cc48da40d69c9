//! One entry of `parameters`, and `constraints`.

use std::sync::Arc;

use super::entry::Entry;
use super::lists::{ListReader, Owner};
use crate::base::error::{Result, excerpt, suggest};
use crate::base::limits;
use crate::problem::expression::{Expression, Inputs, Scope};
use crate::problem::{Coordinates, Declaration, Family, Law, Levels};

const KINDS: [&str; 15] = [
    "uniform",
    "loguniform",
    "normal",
    "lognormal",
    "exponential",
    "gamma",
    "beta",
    "student_t",
    "multivariate_normal",
    "fixed",
    "integer",
    "poisson",
    "categorical",
    "periodic",
    "dirichlet",
];
const BOUNDS: [&str; 2] = ["min", "max"];

/// What the settings of a prior may use.
pub struct PriorReader<'a> {
    /// The constants, and the parameters so far.
    pub scope: &'a Scope,
    pub files: &'a ListReader<'a>,
    /// The parameters that are still to come.
    pub later: Vec<&'a str>,
}

impl PriorReader<'_> {
    pub fn declaration(&self, name: &str, entry: &Entry) -> Result<Declaration> {
        let (kind, settings) = entry.variant_beside(&KINDS, &["size", "per"])?;
        if let Some(misplaced) = ["size", "per"].iter().find_map(|key| settings.get(key)) {
            return Err(misplaced.fail(format!("this goes beside `{kind}`, and not among its settings")));
        }
        let size = entry.optional("size", |size| self.size(size))?;
        let per = entry.optional("per", |per| Ok(per.text()?.to_owned()))?;
        let bounded = |law: Law, keys: &[&str]| -> Result<_> {
            settings.allow(&[keys, &BOUNDS].concat())?;
            let bound = |(key, default): (&str, f64)| match settings.get(key) {
                None if !keys.is_empty() => Ok(Expression::numbers(vec![default])),
                Some(typed) if let Ok(bound) = typed.bound() => Ok(Expression::numbers(vec![bound])),
                _ => self.setting(&settings, key),
            };
            let bounds = BOUNDS.into_iter().zip([f64::NEG_INFINITY, f64::INFINITY]).map(bound);
            Ok((
                law,
                keys.iter().map(|key| self.setting(&settings, key)).chain(bounds).collect::<Result<_>>()?,
            ))
        };
        let scalar = |keys: &[&str], family: fn(&[f64]) -> Family| bounded(Law::Scalar(family), keys);
        let (law, settings) = match kind {
            "uniform" => scalar(&[], |_| Family::Uniform)?,
            "loguniform" => scalar(&[], |_| Family::LogUniform)?,
            "normal" => scalar(&["mean", "sd"], |v| Family::Normal { mean: v[0], sd: v[1] })?,
            "lognormal" => scalar(&["mu", "sigma"], |v| Family::LogNormal { mu: v[0], sigma: v[1] })?,
            "exponential" => scalar(&["rate"], |v| Family::Gamma { shape: 1.0, rate: v[0] })?,
            "gamma" => scalar(&["shape", "rate"], |v| Family::Gamma { shape: v[0], rate: v[1] })?,
            "beta" => scalar(&["alpha", "beta"], |v| Family::Beta { alpha: v[0], beta: v[1] })?,
            "student_t" => {
                scalar(&["df", "loc", "scale"], |v| Family::StudentT { df: v[0], loc: v[1], scale: v[2] })?
            }
            "integer" => bounded(Law::Integer, &[])?,
            "poisson" => bounded(Law::Poisson, &["rate"])?,
            "periodic" => bounded(Law::Periodic, &[])?,
            "dirichlet" => (Law::Dirichlet, vec![self.alpha(settings.allow(&["alpha"])?, size)?]),
            "categorical" => self.categorical(settings.allow(&["values", "probabilities"])?)?,
            "multivariate_normal" => {
                let covariance = settings.allow(&["mean", "covariance"])?.require("covariance")?;
                let law = Law::multivariate_normal(&self.files.covariance(
                    &covariance,
                    limits::PARAMETERS,
                    Owner { name, coordinates: &Coordinates::default() },
                )?);
                (law.map_err(|cause| settings.fail(cause))?, vec![self.setting(&settings, "mean")?])
            }
            "fixed" if per.is_some() => {
                return Err(entry.require("per")?.fail("a fixed value is the same in every group"));
            }
            "fixed" => {
                (Law::Fixed(settings.each(|value| levels(value, std::slice::from_ref(value)))?), Vec::new())
            }
            other => unreachable!("`{other}` is in KINDS and has no reader"),
        };
        Ok(Declaration { name: name.to_owned(), law, settings, size, per })
    }

    /// A number, or a constant.
    fn size(&self, entry: &Entry) -> Result<usize> {
        let allowed = 1..=limits::PARAMETERS;
        let named =
            entry.text().ok().and_then(|name| self.scope.get(name)).filter(|known| known.is_constant());
        match named.and_then(|constant| constant.evaluate(Inputs::default()).ok()).as_deref() {
            Some(&[size]) if size.fract() == 0.0 && allowed.contains(&(size as usize)) => Ok(size as usize),
            _ => entry.count(allowed),
        }
    }

    /// An expression, a list or `{file, column}`.
    fn setting(&self, settings: &Entry, key: &str) -> Result<Expression> {
        let entry = settings.require(key)?;
        if entry.value.is_object() {
            return Ok(Expression::numbers(self.files.column(&entry, key)?));
        }
        let text = entry.value.to_string();
        let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        match words.find(|word| self.later.contains(word)) {
            Some(later) => entry.expression(self.scope).map_err(|_| {
                entry.fail(format!(
                    "a setting can use only the parameters before it, and `{later}` is not one"
                ))
            }),
            None if let Some(word) =
                entry.value.as_str().filter(|text| text.chars().all(char::is_alphabetic)) =>
            {
                entry.expression(self.scope).map_err(|_| {
                    let advice = suggest(word, self.scope.keys().map(String::as_str));
                    entry.fail(format!(
                        "expected a number, found `{}`, which is no known name; {advice}",
                        excerpt(word)
                    ))
                })
            }
            None => entry.expression(self.scope),
        }
    }

    /// One number serves a `size` of shares.
    fn alpha(&self, settings: &Entry, size: Option<usize>) -> Result<Expression> {
        let alpha = self.setting(settings, "alpha")?;
        Ok(size.map_or(alpha.clone(), |size| alpha.repeated_to(size)))
    }

    fn categorical(&self, settings: &Entry) -> Result<(Law, Vec<Expression>)> {
        let values = settings.require("values")?;
        let levels = levels(&values, &values.items())?;
        let count = levels.values.len();
        let probabilities = match settings.get("probabilities") {
            Some(_) => self.setting(settings, "probabilities")?,
            None => Expression::numbers(vec![1.0 / count as f64; count]),
        };
        Ok(if count == 1 {
            (Law::Fixed(vec![levels]), Vec::new())
        } else {
            (Law::Categorical(levels), vec![probabilities])
        })
    }
}

/// They are numbers only if all of them are.
fn levels(list: &Entry, items: &[Entry]) -> Result<Arc<Levels>> {
    if !(1..=limits::LEVELS).contains(&items.len()) {
        return Err(list.fail(format!("expected from 1 value up to the limit of {}", limits::LEVELS)));
    }
    let text = |item: &Entry| match item.value.as_str().map(str::trim) {
        Some(text) if !text.is_empty() && !text.contains(char::is_control) => Ok(text.to_owned()),
        _ => Err(item.expected("a number or a word")),
    };
    let typed: Vec<String> = items.iter().map(text).collect::<Result<_>>()?;
    // YAML allows `1_000`, which no program would read.
    let number = |(item, text): (&Entry, &String)| item.number().ok().filter(|_| !text.contains('_'));
    let levels = match items.iter().zip(&typed).map(number).collect() {
        Some(values) => Levels::numbers(typed, values),
        None => Levels::words(typed),
    };
    let is_repeat = |at: &usize| {
        levels.typed[..*at].contains(&levels.typed[*at]) || levels.values[..*at].contains(&levels.values[*at])
    };
    match (0..items.len()).find(is_repeat) {
        Some(at) => Err(items[at].fail(format!("`{}` is there twice", excerpt(&levels.typed[at])))),
        None => Ok(levels),
    }
}

/// `example` is a θ of the right width.
pub fn constraint(entry: &Entry, scope: &Scope, example: &[f64]) -> Result<Expression> {
    let expression = Expression::parse_condition(entry.text()?, scope).map_err(|cause| entry.fail(cause))?;
    expression.evaluate(Inputs { theta: example, ..Inputs::default() }).map_err(|cause| entry.fail(cause))?;
    Ok(expression)
}
