//! Which parameters matter, and which measurements.

use std::path::Path;

use super::Model;
use crate::api::simulations::table_rows;
use crate::base::error::{Error, Result};
use crate::base::seed::Seed;
use crate::base::warning::Warning;
use crate::likelihood::Dataset;
use crate::posterior::Posterior;
use crate::problem::{Joint, Observation};
use crate::results::analysis::prediction_seed;
use crate::results::export::explained::{self, SENSITIVITY_TABLES, WORTH_TABLES};
use crate::results::export::predictions;
use crate::results::prediction::Predictor;
use crate::results::report;
use crate::results::sensitivity::{Over, Sensitivity};
use crate::results::worth::{Appraiser, OtherPosterior, Worth};
use crate::store::{PREDICTIONS, claim_for_tables};

/// The share of a posterior that may lie outside the simulations.
const MOST_OUTSIDE: f64 = 0.2;

impl Model {
    /// First-order and total Sobol indices of every output, summary and prediction, over the run's own prior or posterior.
    ///
    /// Writes sensitivity.csv and report.html to `out`.
    pub fn sensitivity(&self, over: Over, out: impl AsRef<Path>) -> Result<Sensitivity> {
        let out = out.as_ref();
        self.check_unchanged("sensitivity")?;
        claim_for_tables(out, "sensitivity", &SENSITIVITY_TABLES)?;
        self.in_pool(|| {
            let draws = self.draws()?;
            let mut own =
                self.with_predictor(&self.observation, |predictor| Sensitivity::of(predictor, over, &draws))?;
            own.warnings.extend(self.faults()?.into_iter().filter(|_| over == Over::Posterior));
            explained::write_sensitivity(out, &own)?;
            report::of_sensitivity(out, &own).map(|()| own)
        })
    }

    /// What each observed value has told of a parameter or a prediction, and what each gap or prediction would if it were measured.
    ///
    /// `target` may also name one value, by position or label. Writes worth.csv, outputs.csv, next.csv and report.html to `out`.
    pub fn worth(&self, target: &str, out: impl AsRef<Path>) -> Result<Worth> {
        let out = out.as_ref();
        self.check_unchanged("worth")?;
        claim_for_tables(out, "worth", &WORTH_TABLES)?;
        self.in_pool(|| {
            let (joint, draws, likelihood) = (self.joint(), self.draws()?, &*self.surrogate.likelihood);
            let draws = draws.split(joint.width()).0;
            let (folder, seed) = (&self.archive.path, Seed::new(self.seed));
            let (chains, is_emulated) = (self.archive.totals()?.chains, likelihood.emulation().is_some());
            let read =
                || predictions::read_run(folder, &joint, &draws, chains, is_emulated, prediction_seed(seed));
            let predicted = folder.join(PREDICTIONS).exists().then(read).transpose()?.flatten();
            let appraiser = Appraiser {
                joint: &joint,
                likelihood,
                draws: &draws,
                predicted: predicted.as_ref(),
                resample: &|observation, with_predictions| self.posterior_for(observation, with_predictions),
                seed: seed.child("worth", 0),
                notify: &*self.notify,
            };
            let mut worth = appraiser.worth(target)?;
            worth.warnings.extend(self.faults()?);
            explained::write_worth(out, &worth)?;
            report::of_worth(out, &worth, &self.trained_for).map(|()| worth)
        })
    }

    fn check_unchanged(&self, command: &str) -> Result<()> {
        self.changes.first().map_or(Ok(()), |(key, _)| {
            let cause = format!("`{command}` is of the run as it is; change the workflow and run it again, which reuses its simulations");
            Err(Error::input(key, cause))
        })
    }

    /// The run's reasons to think its posterior wrong.
    fn faults(&self) -> Result<Vec<Warning>> {
        let retold = |own: Warning| Warning { message: format!("From the run: {}", own.message), ..own };
        Ok(self.archive.warnings()?.into_iter().filter(Warning::is_fault).map(retold).collect())
    }

    /// Lends a predictor that has every simulation, and the rows of any table.
    fn with_predictor<T>(
        &self,
        observation: &Observation,
        work: impl FnOnce(&Predictor) -> Result<T>,
    ) -> Result<T> {
        let measurement = self.trained_measurement();
        let own = self.simulations(&measurement)?;
        let imported = if own.is_empty() { table_rows(&self.archive)? } else { Vec::new() };
        let runs = own.iter().chain(&imported).filter(|run| !run.is_partial()).collect();
        work(&Predictor {
            joint: &Joint::new(&self.trained_for, observation),
            likelihood: &*self.surrogate.likelihood,
            data: &Dataset::new(runs, &self.trained_for, &measurement),
            inputs: self.effective_inputs.clone(),
            seed: prediction_seed(Seed::new(self.seed)),
            stop: &self.stop,
            notify: &*self.notify,
        })
    }

    fn posterior_for(&self, observation: &Observation, with_predictions: bool) -> Result<OtherPosterior> {
        let mut posterior = Posterior::new(&self.trained_for, &self.surrogate, observation)?;
        let chains = self.draw(&mut posterior, None, Seed::new(self.seed).child("without", 0))?.chains;
        let draws = chains.points;
        let learn = || self.with_predictor(observation, |predictor| predictor.learn(&draws, chains.count));
        Ok(OtherPosterior {
            predicted: with_predictions.then(learn).transpose()?.flatten().map(|learnt| learnt.predicted),
            is_extrapolated: self.surrogate.region.share_outside(&posterior.joint.some_inputs(&draws))
                > MOST_OUTSIDE,
            draws,
        })
    }
}
