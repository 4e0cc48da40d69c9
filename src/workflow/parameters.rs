//! `parameters`, `constants` and `derived`: the prior, and the names that expressions may use.

use indexmap::IndexMap;

use super::entry::Entry;
use super::lists::ListReader;
use crate::error::Result;
use crate::expression::{Expression, Inputs, Scope};
use crate::limits;
use crate::problem::{Derived, Factor, Family, Prior, Scalar};

const FAMILIES: [&str; 9] = [
    "uniform",
    "loguniform",
    "normal",
    "lognormal",
    "exponential",
    "gamma",
    "beta",
    "student_t",
    "multivariate_normal",
];

pub struct Names {
    pub prior: Prior,
    /// The columns of θ.
    pub parameters: Vec<String>,
    /// Known values that differ between trials. They follow θ in a job.
    pub conditions: Vec<String>,
    pub derived: Vec<Derived>,
    pub constants: Scope,
    /// Constants as they were typed.
    pub verbatim: IndexMap<String, String>,
    /// Parameters, constants, derived values and conditions.
    pub scope: Scope,
}

impl Names {
    /// `known_conditions` are a finished run's, whose `observed` is not at hand.
    pub fn new(root: &Entry, files: &ListReader, known_conditions: &[String]) -> Result<Self> {
        let (mut scope, mut factors, mut parameters) = (Scope::new(), Vec::new(), Vec::new());
        let section = root.require("parameters")?;
        for (name, entry) in section.all_entries()? {
            check_name(name, &entry, scope.contains_key(name))?;
            let factor = factor(&entry)?;
            let first = parameters.len();
            parameters.extend(columns(
                name,
                factor.dimension(),
                matches!(factor, Factor::MultivariateNormal { .. }),
            ));
            if parameters.len() > limits::PARAMETERS {
                return Err(
                    entry.fail(format!("there are more parameters than the limit of {}", limits::PARAMETERS))
                );
            }
            scope.insert(name.to_owned(), Expression::parameters(first..parameters.len()));
            factors.push(factor);
        }
        if factors.is_empty() {
            return Err(section.fail("there must be at least one parameter"));
        }
        let prior = Prior::new(factors);

        let (mut constants, mut verbatim) = (Scope::new(), IndexMap::new());
        for (name, entry) in root.optional("constants", Entry::entries)?.unwrap_or_default() {
            check_name(name, &entry, scope.contains_key(name))?;
            if entry.value.is_object() {
                let numbers = files.column(&entry, name)?;
                verbatim.insert(
                    name.to_owned(),
                    numbers.iter().map(f64::to_string).collect::<Vec<_>>().join(" "),
                );
                constants.insert(name.to_owned(), Expression::numbers(numbers));
                continue;
            }
            verbatim.insert(name.to_owned(), entry.each(Entry::text)?.join(" "));
            // Any other text may be a word that the program wants, such as the name of a solver.
            if let Ok(numbers) = entry.each(Entry::number) {
                constants.insert(name.to_owned(), Expression::numbers(numbers));
            }
        }
        scope.extend(constants.clone());

        let (mut derived, median) = (Vec::new(), prior.median());
        for (name, entry) in root.optional("derived", Entry::entries)?.unwrap_or_default() {
            check_name(name, &entry, scope.contains_key(name) || verbatim.contains_key(name))?;
            let expression = entry.expression(&scope)?;
            let length = expression
                .evaluate(Inputs { theta: &median, ..Inputs::default() })
                .map_err(|cause| entry.fail(cause))?
                .len();
            derived
                .push(Derived { expression: expression.clone(), columns: columns(name, length, length > 1) });
            if derived.iter().map(|derived| derived.columns.len()).sum::<usize>() > limits::DERIVED {
                return Err(entry
                    .fail(format!("there are more derived values than the limit of {}", limits::DERIVED)));
            }
            scope.insert(name.to_owned(), expression);
        }
        let mut conditions = known_conditions.to_vec();
        for (column, name) in (parameters.len()..).zip(known_conditions) {
            scope.insert(name.clone(), Expression::parameters(column..column + 1));
        }
        let listed = root
            .get("observed")
            .filter(|_| super::observed::is_table(root))
            .and_then(|observed| observed.get("conditions"));
        for entry in listed.iter().flat_map(Entry::items) {
            let (name, column) = (entry.text()?, parameters.len() + conditions.len());
            check_name(name, &entry, scope.contains_key(name) || verbatim.contains_key(name))?;
            if column >= limits::PARAMETERS {
                return Err(entry.fail(format!(
                    "there are more parameters and conditions than the limit of {}",
                    limits::PARAMETERS
                )));
            }
            scope.insert(name.to_owned(), Expression::parameters(column..column + 1));
            conditions.push(name.to_owned());
        }
        Ok(Self { prior, parameters, conditions, derived, constants, verbatim, scope })
    }
}

fn columns(name: &str, length: usize, is_vector: bool) -> Vec<String> {
    (1..=length)
        .map(|position| if is_vector { format!("{name}[{position}]") } else { name.to_owned() })
        .collect()
}

fn check_name(name: &str, entry: &Entry, taken: bool) -> Result<()> {
    let is_word = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    if !is_word {
        Err(entry.fail("a name must start with a letter, and hold only letters, digits and `_`"))
    } else if taken || ["seed", "chain", "draw"].contains(&name) {
        Err(entry.fail(format!("the name `{name}` is taken")))
    } else {
        Ok(())
    }
}

fn factor(entry: &Entry) -> Result<Factor> {
    let (family, settings) = entry.variant(&FAMILIES)?;
    if family == "multivariate_normal" {
        settings.allow(&["mean", "covariance"])?;
        let mean = settings.require("mean")?.each(Entry::number)?;
        if mean.len() > limits::PARAMETERS {
            return Err(
                settings.fail(format!("there are more parameters than the limit of {}", limits::PARAMETERS))
            );
        }
        let covariance = settings.require("covariance")?.each(|row| row.each(Entry::number))?;
        return Factor::multivariate_normal(mean, &covariance).map_err(|cause| settings.fail(cause));
    }
    type Make = fn(&[f64]) -> Family;
    let (keys, make): (&[&str], Make) = match family {
        "uniform" => (&[], |_| Family::Uniform),
        "loguniform" => (&[], |_| Family::LogUniform),
        "normal" => (&["mean", "sd"], |v| Family::Normal { mean: v[0], sd: v[1] }),
        "lognormal" => (&["mu", "sigma"], |v| Family::LogNormal { mu: v[0], sigma: v[1] }),
        "exponential" => (&["rate"], |v| Family::Gamma { shape: 1.0, rate: v[0] }),
        "gamma" => (&["shape", "rate"], |v| Family::Gamma { shape: v[0], rate: v[1] }),
        "beta" => (&["alpha", "beta"], |v| Family::Beta { alpha: v[0], beta: v[1] }),
        "student_t" => (&["df", "loc", "scale"], |v| Family::StudentT { df: v[0], loc: v[1], scale: v[2] }),
        other => unreachable!("`{other}` is in FAMILIES and has no reader"),
    };
    settings.allow(&[keys, &["min", "max"]].concat())?;
    let values: Vec<f64> = keys.iter().map(|key| settings.require(key)?.number()).collect::<Result<_>>()?;
    let scalar = Scalar::new(
        make(&values),
        settings.optional("min", Entry::bound)?,
        settings.optional("max", Entry::bound)?,
    );
    scalar.map(Factor::Scalar).map_err(|cause| settings.fail(cause))
}
