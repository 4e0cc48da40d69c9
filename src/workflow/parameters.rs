//! `parameters`, `constraints`, `constants` and `derived`: the prior, and the names that expressions may use.

use indexmap::{IndexMap, IndexSet};

use super::entry::Entry;
use super::kept::Kept;
use super::lists::{ListReader, is_table};
use super::prior::{self, PriorReader};
use crate::base::error::Result;
use crate::base::limits;
use crate::problem::expression::{Expression, Inputs, Scope};
use crate::problem::{Derived, Domain, Factor, Law, Prior, PriorFault};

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

/// The names so far.
#[derive(Default)]
struct Declared {
    scope: Scope,
    verbatim: IndexMap<String, String>,
    /// A value for each column of θ, at which expressions show their lengths.
    typical: Vec<f64>,
}

impl Names {
    pub fn new(root: &Entry, files: &ListReader, kept: &Kept) -> Result<Self> {
        let (section, mut declared) = (root.require("parameters")?, Declared::default());
        let entries = section.all_entries()?;
        declared.add_constants(root, &entries, files)?;
        let constants = declared.scope.clone();
        let factors = declared.add_parameters(&entries, files, kept)?;
        if factors.iter().all(|factor| factor.dimension() == 0) {
            return Err(section.fail("there must be at least one parameter that is not fixed"));
        }
        let parameters: Vec<String> = factors.iter().flat_map(columns).collect();
        let derived = declared.add_derived(root)?;
        let constraints =
            root.list("constraints", |entry| prior::constraint(entry, &declared.scope, &declared.typical))?;
        let mut prior = Prior::new(factors, constraints).map_err(|refusal| match refusal {
            PriorFault::Settings(position, invalid) => {
                entries[position].1.fail(format!("at some draws of the parameters that it depends on, {invalid}"))
            }
            PriorFault::Rare { met, tried } => root.get("constraints").unwrap_or(section).fail(format!(
                "{met} of {tried} draws from the prior met them, and the limit is one in {}. Narrow the priors, or state a bound as \
                 `min` or `max`, which may be an expression. Two real numbers are never equal, so make one of them `derived`",
                limits::DRAWS_TO_MEET_CONSTRAINTS
            )),
        })?;
        let spacing = |(column, name): (usize, &String)| Some((column, *kept.varied.get(name)?));
        let fixed =
            parameters.iter().enumerate().filter(|(column, _)| prior.supports[*column].domain.is_fixed());
        prior.varied = fixed.filter_map(spacing).collect();
        let conditions = declared.add_conditions(root, &kept.conditions, parameters.len())?;
        let Declared { scope, verbatim, .. } = declared;
        Ok(Self { prior, parameters, conditions, derived, constants, verbatim, scope })
    }

    /// One likelihood serves all groups only if a trial does not depend on the population's parameters.
    pub fn refuse_population(&self, expression: &Expression) -> Result<(), String> {
        match expression
            .columns()
            .into_iter()
            .find(|column| self.prior.is_population.get(*column) == Some(&true))
        {
            Some(column) => Err(format!(
                "`{}` belongs to the population, since a prior with `per` depends on it, so neither the program nor the noise can use it. \
                 To bound a grouped value by it, make that value a `derived` fraction of it",
                self.parameters[column]
            )),
            None => Ok(()),
        }
    }
}

/// The columns of the data that `per` names.
pub fn groupings(prior: &Prior) -> Vec<&str> {
    let names: IndexSet<&str> = prior.factors.iter().filter_map(|factor| factor.per.as_deref()).collect();
    Vec::from_iter(names)
}

impl Declared {
    fn check(&self, name: &str, entry: &Entry) -> Result<()> {
        check_name(name, entry, self.scope.contains_key(name) || self.verbatim.contains_key(name))
    }

    fn add_constants(
        &mut self,
        root: &Entry,
        parameters: &[(&str, Entry)],
        files: &ListReader,
    ) -> Result<()> {
        for (name, entry) in root.optional("constants", Entry::entries)?.unwrap_or_default() {
            check_name(name, &entry, parameters.iter().any(|(parameter, _)| *parameter == name))?;
            let (typed, numbers) = if entry.value.is_object() {
                let numbers = files.column(&entry, name)?;
                (numbers.iter().map(f64::to_string).collect::<Vec<_>>().join(" "), Some(numbers))
            } else {
                // Any other text may be a word that the program wants, such as the name of a solver.
                (entry.each(Entry::text)?.join(" "), entry.each(Entry::number).ok())
            };
            self.verbatim.insert(name.to_owned(), typed);
            self.scope.extend(numbers.map(|numbers| (name.to_owned(), Expression::numbers(numbers))));
        }
        Ok(())
    }

    fn add_parameters(
        &mut self,
        entries: &[(&str, Entry)],
        files: &ListReader,
        kept: &Kept,
    ) -> Result<Vec<Factor>> {
        let mut factors: Vec<Factor> = Vec::new();
        for (position, (name, entry)) in entries.iter().enumerate() {
            self.check(name, entry)?;
            let later = entries[position..].iter().take(limits::PARAMETERS).map(|(name, _)| *name).collect();
            let mut declaration =
                PriorReader { scope: &self.scope, files, later }.declaration(name, entry)?;
            if let (Law::Fixed(values), Some(known)) =
                (&mut declaration.law, kept.words.get(*name).and_then(Domain::words))
            {
                values.iter_mut().filter(|one| one.are_words).for_each(|one| *one = one.numbered_as(known));
            }
            let factor = Factor::new(declaration, &self.typical).map_err(|cause| entry.fail(cause))?;
            let is_grouped_parent = |parent: &&Factor| {
                parent.per.is_some() && factor.parents.iter().any(|one| parent.columns.contains(one))
            };
            if let Some(parent) = factors.iter().filter(|_| factor.per.is_none()).find(is_grouped_parent) {
                return Err(entry.fail(format!(
                    "it depends on `{}`, which has a value for each group, so it needs a `per` too",
                    parent.name
                )));
            }
            self.scope.insert((*name).to_owned(), Expression::parameters(factor.columns.clone()));
            self.typical.extend(factor.typical(&self.typical));
            factors.push(factor);
        }
        Ok(factors)
    }

    fn add_derived(&mut self, root: &Entry) -> Result<Vec<Derived>> {
        let mut derived: Vec<Derived> = Vec::new();
        for (name, entry) in root.optional("derived", Entry::entries)?.unwrap_or_default() {
            self.check(name, &entry)?;
            let expression = entry.expression(&self.scope)?;
            let values = expression.evaluate(Inputs { theta: &self.typical, ..Inputs::default() });
            let length = values.map_err(|cause| entry.fail(cause))?.len();
            derived.push(Derived { name: name.to_owned(), expression: expression.clone(), length });
            if derived.iter().map(|derived| derived.length).sum::<usize>() > limits::DERIVED {
                return Err(entry
                    .fail(format!("there are more derived values than the limit of {}", limits::DERIVED)));
            }
            self.scope.insert(name.to_owned(), expression);
        }
        Ok(derived)
    }

    /// Declares the conditions, whose columns begin at `first`.
    fn add_conditions(&mut self, root: &Entry, known: &[String], first: usize) -> Result<Vec<String>> {
        let mut conditions = known.to_vec();
        for (column, name) in (first..).zip(known) {
            self.scope.insert(name.clone(), Expression::parameters(column..column + 1));
        }
        let observed = root.get("observed").filter(|_| is_table(root));
        for entry in observed.and_then(|observed| observed.get("conditions")).iter().flat_map(Entry::items) {
            let (name, column) = (entry.text()?, first + conditions.len());
            self.check(name, &entry)?;
            if column >= limits::PARAMETERS {
                return Err(entry.fail(format!(
                    "there are more parameters and conditions than the limit of {}",
                    limits::PARAMETERS
                )));
            }
            self.scope.insert(name.to_owned(), Expression::parameters(column..column + 1));
            conditions.push(name.to_owned());
        }
        Ok(conditions)
    }
}

fn columns(Factor { name, columns, is_vector, .. }: &Factor) -> impl Iterator<Item = String> {
    (1..=columns.len())
        .map(move |position| if *is_vector { format!("{name}[{position}]") } else { name.clone() })
}

pub fn check_name(name: &str, entry: &Entry, taken: bool) -> Result<()> {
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
