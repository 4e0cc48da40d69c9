//! A run's posterior as a report, and in the forms that other tools read.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Model;
use crate::diagnostics::{Details, Diagnosis};
use crate::engine::Results;
use crate::error::Result;
use crate::export;
use crate::matrix::Matrix;
use crate::posterior::Posterior;
use crate::report::Report;
use crate::store::{DETAILS, DIAGNOSIS, REPORT, SUMMARY};
use crate::workflow::Observation;

impl Model {
    /// Writes the run's report.html, its plots and posterior.nc again, and returns the report's path.
    pub fn report(&self) -> Result<PathBuf> {
        self.in_pool(|| self.publish_run())
    }

    /// Writes the run's posterior for GetDist, as `ROOT.txt`, `ROOT.paramnames` and `ROOT.ranges`.
    pub fn export_getdist(&self, root: impl AsRef<Path>) -> Result<()> {
        let (plan, Observation { trials, conditions, .. }) = (&self.trained_under, &self.observation);
        let (root, thetas) = (root.as_ref(), self.archive.draws()?.split(plan.parameters.len()).0);
        let standard =
            Matrix::from_rows(thetas.width(), thetas.rows().map(|theta| plan.prior.to_standard(theta)));
        let posterior = Posterior::new(&plan.prior, &self.likelihood, trials, conditions)?;
        let mut logs = self.in_pool(|| Ok(posterior.log_likelihood_in_parallel(&standard)))?;
        logs.iter_mut().zip(thetas.rows()).for_each(|(log, theta)| *log += plan.prior.log_density(theta));
        let draws = Matrix::from_rows(
            plan.quantities().len(),
            thetas.rows().map(|theta| plan.with_derived(theta.to_vec())),
        );
        export::write_getdist(root, plan, &draws, &logs)
    }

    pub(crate) fn publish_run(&self) -> Result<PathBuf> {
        let Self { archive, trained_under: plan, likelihood, observation, .. } = self;
        let results = Results::new(
            plan,
            &plan.prior,
            likelihood,
            observation,
            archive.json(SUMMARY)?,
            archive.draws()?,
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
        let results = Results::new(
            &self.plan,
            &self.trained_under.prior,
            &self.likelihood,
            observation,
            summary,
            draws,
        )?;
        self.publish(out, &results, &Details::default(), None)
    }

    fn publish(
        &self,
        folder: &Path,
        results: &Results,
        details: &Details,
        diagnosis: Option<&Diagnosis>,
    ) -> Result<()> {
        let (manifest, workflow) = (&self.archive.manifest, &self.archive.workflow()?.1);
        let report =
            Report { results, details, diagnosis, manifest, workflow, is_reuse: folder != self.archive.path };
        let (reported, exported) =
            rayon::join(|| report.write(folder), || export::write_netcdf(folder, results));
        reported.and(exported)
    }
}
