//! New data for a finished run, read in the form of that run's own observation.

use super::observed::{is_table, observe, output_names, present, with_conditions};
use super::{Data, Observation, Observed, Plan, Workflow, selectors};
use crate::error::{Error, Result};
use crate::matrix::Matrix;
use crate::simulator::read::Column;

impl Observation {
    /// `workflow` is the run's, and this is its observation.
    pub fn read_alike(&self, data: &Data, workflow: &Workflow, plan: &Plan) -> Result<Self> {
        // A heading that the workflow named is surer than a position, but its column numbers are a last resort.
        let as_chosen = |by_name| self.in_chosen_columns(data, workflow, plan, by_name);
        as_chosen(true)
            .map_or_else(|| self.in_rows(data, plan).or_else(|error| as_chosen(false).ok_or(error)), Ok)
    }

    /// One trial, from the `column` that `observed` gave for each output.
    fn in_chosen_columns(
        &self,
        data: &Data,
        workflow: &Workflow,
        plan: &Plan,
        by_name: bool,
    ) -> Option<Self> {
        let (root, measurement) = (workflow.document.root(), &plan.measurement);
        let section = root.get("observed").filter(|_| !is_table(&root))?;
        let read = |name: &&str| {
            let entry = section.get(name)?;
            let columns = entry.list("column", selectors::column).ok()?;
            let names: Vec<&str> = columns.iter().filter_map(Column::name).collect();
            if columns.is_empty() || by_name && names.len() < columns.len() {
                return None;
            }
            data.parse(entry.optional("decimal", selectors::decimal_comma).ok()?, &names)
                .ok()?
                .select(&columns)
                .ok()
        };
        let outputs = output_names(measurement).iter().map(read).collect::<Option<_>>()?;
        let observation =
            observe(&[outputs], &vec![None; measurement.pieces.len()], measurement).and_then(present);
        observation.ok().filter(|observation| observation.output_lengths == self.output_lengths)
    }

    /// A trial from each row: as outputs, or as the columns of x if the header or the run gave summaries.
    fn in_rows(&self, data: &Data, plan: &Plan) -> Result<Self> {
        let (measurement, outputs) = (&plan.measurement, output_names(&plan.measurement));
        let pieces: Vec<&str> = measurement.pieces.iter().map(|piece| piece.name.as_str()).collect();
        let observed = Observed::of_table(data.parse(None, &outputs)?, &plan.conditions)?;
        let Observed::Table(table, conditions) = &observed else { return Ok(self.clone()) };
        // A summary may have its output's name, and the column is then the output, as it was for the run.
        let has_all = |names: &[&str]| names.iter().all(|name| table.length_of(name).is_some());
        if !self.output_lengths.contains(&0) && (has_all(&outputs) || !has_all(&pieces)) {
            return observed.resolve(&self.output_lengths, measurement);
        }
        let trials = table.trials(&pieces, &self.lengths)?;
        let trials = Matrix::from_rows(self.trials.width(), trials.iter().map(|pieces| pieces.concat()));
        let observation = Self { conditions: vec![Vec::new(); trials.height()], trials, ..self.clone() };
        with_conditions(observation, conditions).map_err(|cause| Error::input(&table.name, cause))
    }
}
