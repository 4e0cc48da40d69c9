//! Serves data at other times or stations than the run's, by a model that is learnt again from what its runs gave.

use std::path::Path;

use tempfile::TempDir;

use super::Model;
use crate::api::execution::Execution;
use crate::base::error::{During, Error, Result};
use crate::base::warning::{Note, Warning};
use crate::simulator::executor::Backend;
use crate::store::Keep;
use crate::workflow::{Data, SimulatorSource, Workflow};

/// A model, and the folder that it lives in.
pub struct Retrained {
    pub model: Model,
    _folder: TempDir,
}

impl Model {
    /// For data that this model has refused with `refusal`, which stands unless other keys or times would serve them.
    pub(super) fn read_again_for(&self, data: &Data, refusal: Error) -> Result<Retrained> {
        let (manifest, source) = (&self.archive.manifest, self.source());
        let plan =
            |workflow: Workflow| workflow.plan(source).ok().filter(|plan| plan.selects_other_than(manifest));
        let runs = || self.archive.history(Keep::Short).map_or(0, |history| history.simulations.len());
        let Some(plan) = self.reading.at_keys_of(data, &self.trained_for, runs).into_iter().find_map(plan)
        else {
            return Err(refusal);
        };
        let folder = tempfile::tempdir().during("create a directory in", &std::env::temp_dir())?;
        self.archive.lend_simulations(folder.path())?;
        let identity = manifest.with_program_of(plan.identity.clone());
        let execution = Execution {
            out: folder.path(),
            task_program: Path::new(""),
            seed: Some(manifest.seed),
            stop: &self.stop,
            notify: &*self.notify,
        };
        let analysis = match self.in_pool(|| execution.infer(plan, Backend::Absent, identity, 1)) {
            Err(Error::Stopped) => return Err(Error::Stopped),
            Err(error) => return Err(with_reason(refusal, &error)),
            Ok(analysis) => analysis,
        };
        let note = format!(
            "The data are at other keys or times than the run's, so its {} simulations were read again from what was kept, and a model was learnt from those.",
            analysis.summary.simulations
        );
        let opened = Model::open(folder.path())?;
        let model = Self {
            seed: self.seed,
            threads: self.threads,
            stop: self.stop.clone(),
            notify: self.notify.clone(),
            notes: vec![Warning::note(Note::Reused, note)],
            ..opened
        };
        let model = self.changes.iter().try_fold(model, |model, (key, value)| model.set(key, value))?;
        Ok(Retrained { model, _folder: folder })
    }

    fn source(&self) -> SimulatorSource {
        if self.reading.has_program() { SimulatorSource::Workflow } else { SimulatorSource::Caller }
    }
}

fn with_reason(refusal: Error, failure: &Error) -> Error {
    let Error::Input { place, cause } = refusal else { return refusal };
    let reason = match failure {
        Error::Folder { .. } => "what those would be read from was not kept".to_owned(),
        other => other.to_string(),
    };
    Error::input(
        place,
        format!(
            "{cause}\n  The run's simulations cannot be read again at these data's keys or times: {reason}"
        ),
    )
}
