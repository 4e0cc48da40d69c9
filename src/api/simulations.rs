//! The simulations in a run folder, as a table.

use std::path::Path;

use crate::api::frame::Frame;
use crate::base::error::{Error, Result};
use crate::problem::Simulation;
use crate::store::{Archive, Keep};
use crate::workflow::{SimulatorSource, Workflow};

/// A folder does not copy the table that its run learnt from, so that is read again.
pub fn table_rows(archive: &Archive) -> Result<Vec<Simulation>> {
    Ok(Workflow::as_run(archive)?.plan(SimulatorSource::Workflow)?.imported)
}

impl Frame {
    /// The simulations in a run folder, finished or not, in the form that `table` reads. For a run that made none, they are
    /// the rows of its table, as that is now.
    ///
    /// The outputs, and any predictions that were read, are those before noise and summaries, and are NaN for a run that gave none, or of other lengths.
    pub fn of_simulations(folder: impl AsRef<Path>) -> Result<Self> {
        let archive = Archive::open(folder.as_ref().to_owned())?;
        let (manifest, mut simulations) = (&archive.manifest, archive.history(Keep::All)?.simulations);
        if simulations.is_empty() && manifest.budget == 0 {
            simulations = table_rows(&archive)?.into_iter().enumerate().collect();
        }
        let lengths_of =
            |lists: &[Vec<f64>]| lists.iter().take(manifest.outputs.len()).map(Vec::len).collect::<Vec<_>>();
        let with_outputs = simulations.values().filter(|simulation| !simulation.outputs.is_empty());
        let example =
            with_outputs.min_by_key(|simulation| (simulation.is_partial(), simulation.failure.is_some()));
        let lengths = lengths_of(
            &example
                .ok_or_else(|| Error::folder(folder.as_ref(), "it holds no simulation that succeeded"))?
                .outputs,
        );
        let outputs = manifest
            .outputs
            .iter()
            .zip(&lengths)
            .flat_map(|(name, length)| crate::problem::column_names(name, *length));
        let predicted = |(list, name): (usize, &str)| {
            let lengths = simulations
                .values()
                .filter(|run| !run.is_partial())
                .filter_map(|simulation| Some(simulation.outputs.get(list)?.len()));
            Some((
                list,
                name.to_owned(),
                crate::base::math::stats::commonest(lengths.filter(|length| *length > 0))?.0,
            ))
        };
        let read = manifest.identity.get("predictions").into_iter().flat_map(|names| names.split(", "));
        let predictions: Vec<(usize, String, usize)> =
            (manifest.outputs.len()..).zip(read).filter_map(predicted).collect();
        let outputs = outputs.chain(
            predictions.iter().flat_map(|(_, name, length)| crate::problem::column_names(name, *length)),
        );
        let names: Vec<String> =
            manifest.parameters.iter().chain(&manifest.conditions).cloned().chain(outputs).collect();
        for run in simulations.values_mut() {
            let lacking = run
                .outputs
                .iter_mut()
                .zip(&lengths)
                .filter(|(values, _)| matches!(values[..], [only] if only.is_nan()));
            lacking.for_each(|(values, length)| values.resize(*length, f64::NAN));
        }
        if let Some(odd) = simulations
            .values()
            .find(|simulation| simulation.failure.is_none() && lengths_of(&simulation.outputs) != lengths)
        {
            return Err(Error::folder(
                folder.as_ref(),
                format!(
                    "simulation {} has outputs of other lengths than the first, so they make no table",
                    odd.job.id
                ),
            ));
        }
        let rows = simulations.values().map(|simulation| {
            // A noise or a summary that failed on these outputs may since have been mended.
            let fits = lengths_of(&simulation.outputs) == lengths;
            let predicted = predictions.iter().flat_map(|(list, _, length)| {
                let values = simulation.outputs.get(*list).filter(|values| values.len() == *length);
                (0..*length).map(move |at| values.map_or(&f64::NAN, |values| &values[at]))
            });
            let outputs =
                simulation.outputs.iter().take(lengths.len()).flatten().chain(predicted).filter(|_| fits);
            simulation
                .job
                .theta
                .iter()
                .chain(outputs)
                .copied()
                .chain(std::iter::repeat(f64::NAN))
                .take(names.len())
                .collect::<Vec<_>>()
        });
        // The numbers are all that a later run needs, so a workflow that cannot be read loses only the words.
        let plan = Workflow::of_archive(&archive).and_then(|workflow| workflow.plan(SimulatorSource::Caller));
        Ok(Self::new(
            names.clone(),
            &plan.map(|plan| plan.problem.domains).unwrap_or_default(),
            rows,
            Vec::new(),
        ))
    }
}
