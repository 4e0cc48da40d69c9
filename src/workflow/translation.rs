//! Puts a simulation's inputs in the terms of another study of the same program, if that would have made the same call.

use indexmap::IndexMap;
use serde_json::Value;

use super::Plan;
use super::words::words;
use crate::base::seed::Seed;
use crate::problem::Domain;
use crate::problem::expression::{Inputs, Scope};

/// Two ways of working out one number may differ by this share of it.
const ROUNDING: f64 = 1e-12;

/// The names by which a study tells its program what to do.
#[derive(Clone)]
pub struct Vocabulary {
    pub(super) scope: Scope,
    /// Constants as they were typed, among them those that are words.
    pub(super) verbatim: IndexMap<String, String>,
    /// The words in the placeholders of the command, the templates and the environment.
    pub(super) placeholders: Vec<String>,
    pub(super) line: InputLine,
}

/// What a stream worker or a function is given.
#[derive(Clone)]
pub(super) enum InputLine {
    /// The program is a process.
    None,
    /// Every parameter and condition, even those that are meant for the noise.
    Everything,
    Listed(Vec<String>),
}

impl InputLine {
    /// `simulator` is that section of a workflow.
    pub fn of(simulator: &Value) -> Self {
        let text = |item: &Value| item.as_str().unwrap_or_default().trim().to_owned();
        match &simulator["inputs"] {
            Value::Null if !simulator["command"].is_null() && simulator["mode"] != "stream" => Self::None,
            Value::Null => Self::Everything,
            Value::Array(items) => Self::Listed(items.iter().map(text).collect()),
            only => Self::Listed(vec![text(only)]),
        }
    }
}

/// One value of a name.
#[derive(Clone, Debug)]
enum Given {
    Number(f64),
    Word(String),
}

impl PartialEq for Given {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Number(a), Self::Number(b)) => (a - b).abs() <= ROUNDING * a.abs(),
            (Self::Word(a), Self::Word(b)) => a == b,
            _ => false,
        }
    }
}

impl Plan {
    /// `None` if the study has no such name.
    fn value_of(&self, name: &str, theta: &[f64]) -> Option<Vec<Given>> {
        let Some(expression) = self.vocabulary.scope.get(name) else {
            return Some(vec![Given::Word(self.vocabulary.verbatim.get(name)?.clone())]);
        };
        let domains = expression.as_parameters().map_or(&[][..], |columns| &self.problem.domains[columns]);
        let given =
            |(at, value): (usize, f64)| match domains.get(at).filter(|domain| domain.words().is_some()) {
                Some(domain) => Given::Word(domain.text(value).unwrap_or_default()),
                None => Given::Number(value),
            };
        Some(
            expression
                .evaluate(Inputs { theta, ..Inputs::default() })
                .ok()?
                .into_iter()
                .enumerate()
                .map(given)
                .collect(),
        )
    }

    /// The value of a constant or a fixed parameter, if it is of numbers and the program is given it.
    pub(super) fn still_numbers(&self, name: &str) -> Option<Vec<f64>> {
        let (prior, expression) = (&self.problem.prior, self.vocabulary.scope.get(name)?);
        let is_given = match prior.factors.iter().find(|factor| factor.name == name) {
            Some(factor) => {
                let is_given = |column| self.passes_on(column) && !self.is_meant_for_noise(column);
                factor.dimension() == 0 && factor.columns.clone().any(is_given)
            }
            None => expression.is_constant() && self.identity.contains_key(&format!("constants.{name}")),
        };
        let number = |value: Given| if let Given::Number(number) = value { Some(number) } else { None };
        is_given.then(|| self.value_of(name, prior.typical())?.into_iter().map(number).collect())?
    }

    /// The name of each parameter and condition, with its columns.
    fn named_inputs(&self) -> impl Iterator<Item = (&str, std::ops::Range<usize>)> {
        let (prior, conditions) = (&self.problem.prior, &self.problem.conditions);
        let parameters = prior.factors.iter().map(|factor| (&*factor.name, factor.columns.clone()));
        parameters
            .chain(conditions.iter().zip(prior.width()..).map(|(name, column)| (&**name, column..column + 1)))
    }

    /// Whether the program is given this column only because it is given everything. Replays show if it reads it after all.
    fn is_meant_for_noise(&self, column: usize) -> bool {
        matches!(self.vocabulary.line, InputLine::Everything)
            && column < self.problem.prior.width()
            && self.problem.measurement.noise_uses(column)
    }
}

/// From the inputs of one study to those of another.
pub struct Translation<'a> {
    from: &'a Plan,
    to: &'a Plan,
    placeholders: &'a [String],
    /// The items of each study's line, without the parameters of the noise that only one has.
    lines: [Vec<&'a str>; 2],
    /// For each of the other study's columns, whether the program has no use for it, so that it may be drawn afresh.
    is_free: Vec<bool>,
}

/// Why a simulation is none of the other study's: the name that the program would be given another value of.
pub struct Untranslatable(pub String);

impl<'a> Translation<'a> {
    /// `current` is the one of them that is being run, and so knows the program's templates.
    pub fn new(from: &'a Plan, to: &'a Plan, current: &'a Plan) -> Self {
        let is_as_before = |name: &str| {
            let key = format!("parameters.{name}");
            from.identity.contains_key(&key) && from.identity.get(&key) == to.identity.get(&key)
        };
        let is_of_noise = |name: &str| {
            let in_study = |plan: &Plan| {
                let columns = plan.named_inputs().find(|(own, _)| *own == name).map(|(_, columns)| columns);
                columns.map(|mut columns| columns.all(|column| plan.is_meant_for_noise(column)))
            };
            // One that both studies vary may also be the program's.
            let is_fixed = |plan: &Plan| {
                plan.problem.prior.factors.iter().any(|one| one.name == name && one.dimension() == 0)
            };
            match [from, to].map(in_study) {
                [Some(true), None] | [None, Some(true)] => true,
                [Some(true), Some(true)] => is_fixed(from) || is_fixed(to),
                _ => false,
            }
        };
        let line = |plan: &'a Plan| -> Vec<&'a str> {
            let is_given = |columns: &std::ops::Range<usize>| {
                plan.problem.prior.is_population.get(columns.start) != Some(&true)
            };
            match &plan.vocabulary.line {
                InputLine::None => Vec::new(),
                InputLine::Listed(items) => items.iter().map(String::as_str).collect(),
                InputLine::Everything => {
                    let names =
                        plan.named_inputs().filter(|(_, columns)| is_given(columns)).map(|(name, _)| name);
                    names.filter(|name| !is_of_noise(name)).collect()
                }
            }
        };
        let (placeholders, lines) = (&current.vocabulary.placeholders[..], [from, to].map(line));
        let used: Vec<String> =
            lines[1].iter().flat_map(|item| words(item)).chain(placeholders.iter().cloned()).collect();
        let is_used = |column: usize| {
            used.iter().filter_map(|name| to.vocabulary.scope.get(name)).any(|one| one.uses_parameter(column))
        };
        let is_free = to.named_inputs().flat_map(|(name, columns)| {
            let is_condition = columns.start >= to.problem.prior.width();
            columns.map(move |column| (column, is_condition || is_as_before(name)))
        });
        let is_free = is_free.map(|(column, is_kept)| !is_kept && !is_used(column)).collect();
        Self { from, to, placeholders, lines, is_free }
    }

    /// What the other study lacks, or has no use for, is drawn from its prior by `seed`.
    pub fn apply(&self, theta: &[f64], seed: Seed) -> Result<Vec<f64>, Untranslatable> {
        let Self { from, to, .. } = self;
        let mut translated = to.with_conditions(to.problem.prior.draw(&mut seed.rng()), 0, seed);
        translated.resize(to.problem.domains.len(), 0.0);
        for (name, columns) in to.named_inputs() {
            let values = from.value_of(name, theta).filter(|values| values.len() == columns.len());
            for (column, value) in
                columns.zip(values.into_iter().flatten()).filter(|(column, _)| !self.is_free[*column])
            {
                let domain = &to.problem.domains[column];
                let converted = match (value, domain) {
                    (Given::Word(word), _) => domain.words().and_then(|levels| levels.value_of(&word)),
                    (Given::Number(_), _) if domain.words().is_some() => None,
                    (Given::Number(number), Domain::Levels(levels))
                        if !to.problem.prior.varied.contains_key(&column) =>
                    {
                        levels.position(number).map(|_| number)
                    }
                    (Given::Number(number), _) => Some(number),
                };
                translated[column] = converted.ok_or_else(|| Untranslatable(name.to_owned()))?;
            }
        }
        self.check(theta, &translated).map(|()| translated)
    }

    /// Whether the program is given the same by both studies.
    fn check(&self, theta: &[f64], translated: &[f64]) -> Result<(), Untranslatable> {
        let Self { from, to, placeholders, lines: [old, new], .. } = self;
        let differs = |name: &&String| from.value_of(name, theta) != to.value_of(name, translated);
        if let Some(name) = placeholders.iter().find(differs) {
            return Err(Untranslatable(name.clone()));
        }
        for position in 0..old.len().max(new.len()) {
            let (old, new) = (old.get(position), new.get(position));
            let is_same = match old.zip(new) {
                Some((old, new)) if old == new => !words(old).iter().any(|name| differs(&name)),
                Some((old, new)) => {
                    from.value_of(old, theta).is_some_and(|old| Some(old) == to.value_of(new, translated))
                }
                None => false,
            };
            if !is_same {
                return Err(Untranslatable(new.or(old).copied().unwrap_or_default().to_owned()));
            }
        }
        Ok(())
    }
}
