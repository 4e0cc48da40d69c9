//! Posteriors for new observations, or under a new prior.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::Model;
use crate::diagnostics::{Summary, name_ranges, warnings};
use crate::engine::{Conclusion, Question};
use crate::error::{Error, Result};
use crate::event::{Event, Warning};
use crate::export;
use crate::inference::Inference;
use crate::mcmc::Population;
use crate::posterior::Posterior;
use crate::seed::Seed;
use crate::stats;
use crate::store::refuse_run_folder;
use crate::workflow::{Data, Observation, Workflow};

impl Model {
    /// The posterior for a table whose rows are independent trials, or else for the run's own observation.
    ///
    /// Writes posterior.csv, summary.json, posterior.nc and report.html to `out`.
    pub fn infer(&self, observed: Option<&Data>, out: impl AsRef<Path>) -> Result<Inference> {
        let (out, observation) = (out.as_ref(), observed.map(|data| self.observe(data)).transpose()?);
        refuse_run_folder(out)?;
        self.in_pool(|| {
            let observation =
                observation.map_or_else(|| self.observation.clone(), Observation::without_empty_trials);
            let conclusion = self.conclude(&observation, Seed::new(self.seed), &*self.notify)?;
            export::write(out, &conclusion, self.seed)?;
            self.publish_reuse(
                out,
                &observation,
                export::stamped(&conclusion.summary, self.seed),
                conclusion.draws.clone(),
            )?;
            Ok(Inference { conclusion, folder: out.to_owned() })
        })
    }

    /// A posterior for each row of a table.
    ///
    /// Writes each one's posterior.csv and summary.json to `out/1`, `out/2` and so on, and all their estimates to `out/summary.csv`.
    pub fn infer_each(&self, observed: &Data, out: impl AsRef<Path>) -> Result<Vec<Summary>> {
        let (out, all) = (out.as_ref(), self.observe(observed)?);
        refuse_run_folder(out)?;
        let (done, total) = (AtomicUsize::new(0), all.trials.height());
        if let Some(row) = all.trials.rows().position(|x| self.likelihood.flow_for(x).is_none()) {
            return Err(Error::input(
                observed.name(),
                format!("row {} lacks a value that others depend on in this model", row + 1),
            ));
        }
        let one = |row: usize| {
            let conclusion =
                self.conclude(&all.select([row]), Seed::new(self.seed).child("observation", row), &drop)?;
            export::write(&out.join((row + 1).to_string()), &conclusion, self.seed)?;
            (self.notify)(Event::Inferred { done: done.fetch_add(1, Ordering::Relaxed) + 1, total });
            Ok(conclusion.summary)
        };
        let summaries: Vec<Summary> = self.in_pool(|| (0..total).into_par_iter().map(one).collect())?;
        export::write_estimates(out, &summaries)?;
        Ok(summaries)
    }

    fn observe(&self, data: &Data) -> Result<Observation> {
        self.observation.read_alike(data, &Workflow::as_run(&self.archive)?, &self.plan)
    }

    /// What the model's own run, and any diagnosis of it, say about its answer for this observation.
    fn doubts(&self, observation: &Observation) -> Result<Vec<Warning>> {
        let is_same =
            stats::bits(observation.trials.values()) == stats::bits(self.observation.trials.values());
        let mut doubts =
            warnings::inherited(self.archive.warnings()?, is_same || self.likelihood.region.focused);
        let (then, now) = (self.observation.lacking(), observation.lacking());
        let unused: Vec<usize> = (0..now.len()).filter(|column| then[*column] && !now[*column]).collect();
        doubts.extend(warnings::not_modelled(
            (!unused.is_empty()).then(|| name_ranges(&self.outputs(), &unused)),
        ));
        Ok(doubts)
    }

    fn conclude(
        &self,
        observation: &Observation,
        seed: Seed,
        notify: &(dyn Fn(Event) + Sync),
    ) -> Result<Conclusion> {
        let (plan, region) = (&self.plan, &self.likelihood.region);
        let mut posterior =
            Posterior::new(&plan.prior, &self.likelihood, &observation.trials, &observation.conditions)?;
        posterior.units = &self.trained_under.prior;
        let size = (plan.settings.draws / 2).clamp(512, 2048).max(32 * plan.parameters.len());
        let mut population = Population::from_prior(&posterior, size, seed.child("population", 0));
        // A focused model never covers the prior, so there the posterior alone is judged.
        let prior = posterior.standard(&population.points());
        let beyond = prior
            .rows()
            .filter(|theta| self.has_new_prior && !region.focused && !region.spans(theta))
            .count();
        population.temper(&posterior, 1.0, &self.stop)?;
        let (simulations, rounds) = self.archive.totals()?;
        let question = Question {
            plan,
            posterior: &posterior,
            observation,
            simulations,
            seed,
            stop: &self.stop,
            notify,
        };
        let mut conclusion = question.answer(&mut population)?;

        let summary = &mut conclusion.summary;
        summary.rounds = rounds;
        summary.warnings.extend(self.doubts(observation)?);
        summary.warnings.extend(question.outside_training(&population));
        summary.warnings.extend(warnings::outside_training(
            "new prior",
            beyond as f64 / prior.height() as f64,
            false,
        ));
        let focus = "The model was focused on the run's own posterior, and cannot see modes far from that.";
        summary.notes.extend(region.focused.then(|| Warning::new("focused", focus.to_owned())));
        Ok(conclusion)
    }
}
