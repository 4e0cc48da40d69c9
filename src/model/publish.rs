//! A run's posterior as a report, and in the forms that other tools read.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Model;
use crate::analysis::Results;
use crate::diagnostics::{Details, Diagnosis};
use crate::error::Result;
use crate::export;
use crate::matrix::Matrix;
use crate::posterior::Posterior;
use crate::problem::{Factor, Observation};
use crate::report::Report;
use crate::store::{DETAILS, DIAGNOSIS, REPORT, SUMMARY};

impl Model {
    /// Writes the run's report.html, its plots and posterior.nc again, and returns the report's path.
    pub fn report(&self) -> Result<PathBuf> {
        self.in_pool(|| self.publish_run())
    }

    /// Writes the run's posterior for GetDist, as `ROOT.txt`, `ROOT.paramnames` and `ROOT.ranges`.
    pub fn export_getdist(&self, root: impl AsRef<Path>) -> Result<()> {
        let posterior = Posterior::new(&self.trained_for, &self.surrogate, &self.observation)?;
        let (joint, thetas) = (&posterior.joint, self.draws()?.split(posterior.joint.width()).0);
        let mut logs = self.in_pool(|| Ok(posterior.log_likelihood_at(&thetas)))?;
        let constant: f64 = joint.prior().factors.iter().map(Factor::log_normaliser).sum();
        logs.iter_mut()
            .zip(thetas.rows())
            .for_each(|(log, theta)| *log += joint.log_density(theta) + constant);
        let draws = Matrix::from_rows(
            joint.quantities().len(),
            thetas.rows().map(|theta| joint.with_derived(theta.to_vec())),
        );
        export::write_getdist(root.as_ref(), joint, &draws, &logs)
    }

    pub(crate) fn publish_run(&self) -> Result<PathBuf> {
        let Self { archive, trained_for, surrogate, observation, .. } = self;
        let results = Results::new(
            trained_for,
            &*surrogate.likelihood,
            observation,
            archive.json(SUMMARY)?,
            self.draws()?,
        )?;
        let diagnosis: Option<Diagnosis> =
            archive.path.join(DIAGNOSIS).exists().then(|| archive.json(DIAGNOSIS)).transpose()?;
        self.publish(&archive.path, &results, &archive.json(DETAILS)?, diagnosis.as_ref())?;
        Ok(archive.path.join(REPORT))
    }

    pub(super) fn publish_reuse(
        &self,
        out: &Path,
        observation: &Observation,
        summary: Value,
        draws: Matrix,
    ) -> Result<()> {
        let results =
            Results::new(&self.plan.problem, &*self.surrogate.likelihood, observation, summary, draws)?;
        self.publish(out, &results, &Details::default(), None)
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
