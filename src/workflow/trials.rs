//! A table of trials, with what is known of each row apart from its outputs: conditions and labels.

use indexmap::IndexMap;

use super::parameters::groupings;
use super::table::Table;
use crate::base::error::Result;
use crate::problem::{Domain, Groups, Measurement, Observation, Prior};

pub struct TrialTable {
    /// The table without its columns of conditions and labels.
    pub table: Table,
    /// For each row, or empty if there are none.
    pub conditions: Vec<Vec<f64>>,
    /// One for each condition.
    pub domains: Vec<Domain>,
    groups: Groups,
}

impl TrialTable {
    /// The conditions' `domains` are taken from the table if they are not given.
    pub fn new(
        mut table: Table,
        prior: &Prior,
        conditions: &[String],
        known: &IndexMap<String, Domain>,
    ) -> Result<Self> {
        let domain = |name: &String| match known.get(name) {
            Some(domain) => Ok(domain.clone()),
            None => Ok(table.levels_in(name)?.map_or(Domain::Real, Domain::Levels)),
        };
        let domains: Vec<Domain> = conditions.iter().map(domain).collect::<Result<_>>()?;
        let labels: Vec<_> =
            groupings(prior).into_iter().map(|name| table.take_labels(name)).collect::<Result<_>>()?;
        for (name, domain) in conditions.iter().zip(&domains) {
            domain.words().map(|levels| table.number_words(name, levels)).transpose()?;
        }
        let names: Vec<&str> = conditions.iter().map(String::as_str).collect();
        let conditions = if names.is_empty() { Vec::new() } else { table.take_columns(&names)? };
        Ok(Self { table, conditions, domains, groups: Groups::new(&labels).sorted() })
    }

    /// Finds the columns that are headed by the labels or times of an output's values.
    pub fn labelled_as(mut self, measurement: &Measurement) -> Result<Self> {
        for output in &measurement.outputs {
            self.table.label_columns(&output.name, &output.coordinates)?;
        }
        Ok(self)
    }

    /// Gives each trial the conditions and labels of its row.
    pub fn annotate(&self, mut observation: Observation) -> Result<Observation, String> {
        for (rows, key) in [(self.conditions.len(), "conditions"), (self.groups.of_trials.len(), "per")] {
            if ![0, observation.trials.height()].contains(&rows) {
                return Err(format!("with `{key}`, each row must be one trial and hold all of its outputs"));
            }
        }
        if !self.conditions.is_empty() {
            observation.conditions.clone_from(&self.conditions);
        }
        present(Observation { groups: self.groups.clone(), ..observation })
    }

    /// An observation that has its rows' conditions and labels, and no values.
    pub fn outline(&self) -> Observation {
        let (trials, lengths, output_lengths, censored, gaps) = Default::default();
        Observation {
            trials,
            conditions: self.conditions.clone(),
            lengths,
            output_lengths,
            censored,
            gaps,
            groups: self.groups.clone(),
        }
    }
}

pub fn present(observation: Observation) -> Result<Observation, String> {
    if observation.is_absent() { Err("every value is missing".to_owned()) } else { Ok(observation) }
}
