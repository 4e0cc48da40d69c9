//! A run's posterior as a report, and in the forms that other tools read.

use std::path::{Path, PathBuf};

use super::Model;
use crate::base::error::Result;
use crate::base::math::matrix::Matrix;
use crate::posterior::Posterior;
use crate::results::analysis::{Analysis, Results, prediction_seed};
use crate::results::checks::{Details, Diagnosis};
use crate::results::export;
use crate::results::prediction::Predicted;
use crate::results::report::Report;
use crate::store::record::FORMAT;
use crate::store::{DETAILS, DIAGNOSIS, Manifest, ModelOfResults, REPORT, SUMMARY};
use crate::workflow::Workflow;

impl Model {
    /// Writes the run's report.html, its plots and posterior.nc again, and returns the report's path.
    pub fn report(&self) -> Result<PathBuf> {
        self.in_pool(|| self.publish_run(None))
    }

    /// Writes the run's posterior for GetDist, as `ROOT.txt`, `ROOT.paramnames` and `ROOT.ranges`.
    pub fn export_getdist(&self, root: impl AsRef<Path>) -> Result<()> {
        let posterior = Posterior::new(&self.trained_for, &self.surrogate, &self.observation)?;
        let (joint, thetas) = (&posterior.joint, self.draws()?.split(posterior.joint.width()).0);
        let mut logs = self.in_pool(|| Ok(posterior.log_likelihood_at(&thetas)))?;
        logs.iter_mut().zip(thetas.rows()).for_each(|(log, theta)| *log += joint.log_density(theta));
        let draws = Matrix::from_rows(
            joint.quantities().len(),
            thetas.rows().map(|theta| joint.with_derived(theta.to_vec())),
        );
        export::write_getdist(root.as_ref(), joint, &draws, &logs)
    }

    /// Predictions that are not at hand are read from the folder.
    pub(crate) fn publish_run(&self, at_hand: Option<&Predicted>) -> Result<PathBuf> {
        let Self { archive, trained_for, surrogate, observation, .. } = self;
        let mut results = Results::new(
            trained_for,
            &*surrogate.likelihood,
            observation,
            archive.json(SUMMARY)?,
            self.draws()?,
        )?;
        if results.summary["predictions"].as_array().is_some_and(|all| !all.is_empty()) {
            let seed = prediction_seed(archive.manifest.root_seed());
            let (Results { joint, draws, chains, .. }, is_emulated) =
                (&results, surrogate.likelihood.emulation().is_some());
            results.predicted = match at_hand {
                Some(predicted) => Some(predicted.clone()),
                None => {
                    export::predictions::read_run(&archive.path, joint, draws, *chains, is_emulated, seed)?
                }
            };
        }
        let diagnosis: Option<Diagnosis> =
            archive.path.join(DIAGNOSIS).exists().then(|| archive.json(DIAGNOSIS)).transpose()?;
        self.publish(&archive.path, &results, &archive.json(DETAILS)?, diagnosis.as_ref())?;
        Ok(archive.path.join(REPORT))
    }

    pub(super) fn publish_reuse(&self, out: &Path, analysis: &Analysis) -> Result<()> {
        let Analysis { draws, summary, details, predicted, observation, .. } = analysis;
        let stamped = export::stamped(summary, &summary.warnings, self.seed);
        let results = Results::new(
            &self.plan.problem,
            &*self.surrogate.likelihood,
            observation,
            stamped,
            draws.clone(),
        )?;
        let predicted = predicted.clone().filter(|_| !summary.predictions.is_empty());
        self.publish(out, &Results { predicted, ..results }, details, None)?;

        let (mut manifest, mut changes) = (self.archive.manifest.clone(), self.changes.iter());
        let priors = self.plan.identity.iter().filter(|(key, _)| key.starts_with("parameters"));
        manifest.identity.extend(priors.map(|(key, value)| (key.clone(), value.clone())));
        let workflow = changes
            .try_fold(Workflow::as_run(&self.archive)?, |workflow, (key, value)| workflow.set(key, value))?;
        let model = ModelOfResults {
            run: &self.archive,
            manifest: Manifest { format: FORMAT, seed: self.seed, ..manifest },
            workflow: workflow.text(),
            lists: &self.plan.lists,
            coordinates: self.plan.problem.coordinates(),
            observation,
        };
        model.save(out)
    }

    fn publish(
        &self,
        folder: &Path,
        results: &Results,
        details: &Details,
        diagnosis: Option<&Diagnosis>,
    ) -> Result<()> {
        let (manifest, workflow) = (&self.archive.manifest, &self.archive.workflow()?);
        let report =
            Report { results, details, diagnosis, manifest, workflow, is_reuse: folder != self.archive.path };
        let (reported, exported) =
            rayon::join(|| report.write(folder), || export::write_netcdf(folder, results));
        reported.and(exported)
    }
}
