//! Posteriors for new observations, or under a new prior.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::Model;
use crate::analysis::{Analysis, Sampler};
use crate::diagnostics::warnings::{self, Remedy};
use crate::diagnostics::{Summary, name_ranges};
use crate::error::{Error, Result};
use crate::event::Event;
use crate::export;
use crate::inference::Inference;
use crate::likelihood::Form;
use crate::mcmc::Population;
use crate::posterior::Posterior;
use crate::problem::{Noise, Observation};
use crate::seed::Seed;
use crate::stats;
use crate::store::refuse_run_folder;
use crate::warning::{Note, Reach, Warning};
use crate::workflow::{Data, Workflow};

impl Model {
    /// The posterior for a table whose rows are independent trials, or else for the run's own observation.
    ///
    /// Writes posterior.csv, summary.json, posterior.nc and report.html to `out`.
    pub fn infer(&self, observed: Option<&Data>, out: impl AsRef<Path>) -> Result<Inference> {
        let (out, observation) = (out.as_ref(), observed.map(|data| self.observe(data)).transpose()?);
        refuse_run_folder(out)?;
        self.in_pool(|| {
            let dropped = observation.as_ref().and_then(warnings::empty_trials);
            let observation =
                observation.map_or_else(|| self.observation.clone(), Observation::without_empty_trials);
            let mut analysis = self.analyse(&observation, Seed::new(self.seed), &*self.notify)?;
            analysis.summary.warnings.extend(dropped);
            export::write(out, &analysis, self.seed)?;
            self.publish_reuse(
                out,
                &observation,
                export::stamped(&analysis.summary, self.seed),
                analysis.draws.clone(),
            )?;
            Ok(Inference { analysis, folder: out.to_owned() })
        })
    }

    /// A posterior for each row of a table.
    ///
    /// Writes each one's posterior.csv and summary.json to `out/1`, `out/2` and so on, and all their estimates to `out/summary.csv`.
    pub fn infer_each(&self, observed: &Data, out: impl AsRef<Path>) -> Result<Vec<Summary>> {
        let (out, all) = (out.as_ref(), self.observe(observed)?);
        refuse_run_folder(out)?;
        let (done, total) = (AtomicUsize::new(0), all.trials.height());
        if let Some(row) = all.trials.rows().position(|x| self.surrogate.likelihood.marginal(x).is_none()) {
            return Err(Error::input(
                observed.name(),
                format!("row {} lacks a value that others depend on in this model", row + 1),
            ));
        }
        let one = |row: usize| {
            let analysis =
                self.analyse(&all.select([row]), Seed::new(self.seed).child("observation", row), &drop)?;
            export::write(&out.join((row + 1).to_string()), &analysis, self.seed)?;
            (self.notify)(Event::Inferred { done: done.fetch_add(1, Ordering::Relaxed) + 1, total });
            Ok(analysis.summary)
        };
        let summaries: Vec<Summary> = self.in_pool(|| (0..total).into_par_iter().map(one).collect())?;
        export::write_estimates(out, &summaries)?;
        Ok(summaries)
    }

    fn observe(&self, data: &Data) -> Result<Observation> {
        self.observation.read_alike(data, &Workflow::as_run(&self.archive)?, &self.plan.problem)
    }

    /// What the model's own run, and any diagnosis of it, say about its answer for this observation.
    fn inherited(&self, observation: &Observation) -> Result<Vec<Warning>> {
        let is_same =
            stats::bits(observation.trials.values()) == stats::bits(self.observation.trials.values());
        let needed =
            if is_same || self.surrogate.region.focused { Reach::SameRegion } else { Reach::EveryUse };
        let mut inherited = warnings::inherited(self.archive.warnings()?, needed);
        if !is_same && !self.plan.lists.is_empty() {
            let has_bars = |noise: &Noise| noise.settings().iter().any(|setting| !setting.lists().is_empty());
            let outputs = self.plan.problem.measurement.outputs.iter();
            let with_bars = outputs.filter(|output| output.noise.as_ref().is_some_and(has_bars));
            inherited.extend(warnings::kept_error_bars(
                &with_bars.map(|output| &*output.name).collect::<Vec<_>>(),
            ));
        }
        let (then, now) = (self.observation.lacking(), observation.lacking());
        let mut unused: BTreeSet<usize> = (0..now.len())
            .filter(|column| {
                then[*column] && !now[*column] && self.surrogate.likelihood.form() != Form::Emulator
            })
            .collect();
        for x in observation.trials.rows().filter(|x| x.iter().any(|value| value.is_nan())) {
            let marginal = self.surrogate.likelihood.marginal(x);
            unused.extend(marginal.into_iter().flat_map(|marginal| marginal.layout().needed_copies(x)));
        }
        let unused = Vec::from_iter(unused);
        inherited.extend(warnings::not_modelled(
            (!unused.is_empty()).then(|| name_ranges(&self.outputs(), &unused)),
        ));
        Ok(inherited)
    }

    fn analyse(
        &self,
        observation: &Observation,
        seed: Seed,
        notify: &(dyn Fn(Event) + Sync),
    ) -> Result<Analysis> {
        let (plan, region) = (&self.plan, &self.surrogate.region);
        let prior = &plan.problem.prior;
        if self.surrogate.likelihood.form() != Form::Emulator {
            observation
                .check_limits(&self.observation, &plan.problem.measurement)
                .map_err(|cause| Error::input("the observation", cause))?;
        }
        let posterior = Posterior::new(prior, &self.surrogate, observation)?;
        let size = posterior.particles((plan.settings.draws / 2).clamp(512, 2048));
        let mut population = Population::from_prior(&posterior, size, seed.child("population", 0));
        let from_prior = prior.constrain_rows(&population.points());
        population.temper(&posterior, 1.0, &self.stop)?;
        let totals = self.archive.totals()?;
        let sampler = Sampler {
            plan,
            posterior: &posterior,
            simulations: totals.simulations,
            runs: None,
            seed,
            stop: &self.stop,
            notify,
        };
        let mut analysis = sampler.analyse(&mut population)?;

        let summary = &mut analysis.summary;
        summary.rounds = totals.rounds;
        summary.warnings.extend(self.inherited(observation)?);
        let remedy = Remedy::for_reuse(region);
        summary.warnings.extend(sampler.outside_training(&population, remedy));
        if region.focused {
            // It never covers the prior, so the posterior alone is judged.
            summary.notes.push(Warning::note(
                Note::Focused,
                "The model was focused on the run's own posterior, and cannot see modes far from that.",
            ));
        } else if self.has_new_prior {
            let beyond = from_prior.rows().filter(|theta| !region.spans(theta)).count();
            summary.warnings.extend(warnings::outside_training(
                "new prior",
                beyond as f64 / from_prior.height() as f64,
                remedy,
            ));
        }
        summary.blame_model_first();
        Ok(analysis)
    }
}
