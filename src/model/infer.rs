//! Posteriors for new observations, or under a new prior.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use indexmap::IndexMap;
use rayon::prelude::*;

use super::Model;
use crate::analysis::{Analysis, Sampler, prediction_seed};
use crate::diagnostics::warnings::{self, Remedy};
use crate::diagnostics::{Details, Summary, name_ranges};
use crate::error::{Error, Result};
use crate::event::Event;
use crate::export;
use crate::inference::Inference;
use crate::likelihood::{Dataset, Form};
use crate::matrix::Matrix;
use crate::posterior::{Posterior, Sample};
use crate::prediction::Learner;
use crate::problem::{Groups, Joint, Noise, Observation};
use crate::seed::Seed;
use crate::stats;
use crate::store::{DETAILS, refuse_run_folder};
use crate::timeline::Timeline;
use crate::warning::{Note, Reach, Warning};
use crate::workflow::Data;

/// The posterior of the trials that have one label.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Labelled {
    /// As it was typed.
    pub label: String,
    /// Holds its posterior.csv, summary.json, posterior.nc and report.html.
    pub folder: PathBuf,
    /// Its estimates, checks and warnings.
    pub summary: Summary,
}

/// A folder's name for each label: the label itself if that is safe, and no other's whatever the letter case.
fn folder_names(labels: &[String]) -> Vec<String> {
    let mut taken = HashSet::from([export::ESTIMATES.to_owned()]);
    let name = |label: &String| {
        let is_safe = |at: usize, c: char| c.is_alphanumeric() || (at > 0 && "-.".contains(c));
        let mut name: String =
            label.chars().take(60).enumerate().map(|(at, c)| if is_safe(at, c) { c } else { '_' }).collect();
        while !taken.insert(name.to_lowercase()) {
            name = format!("{}_{}", name.chars().take(60).collect::<String>(), taken.len());
        }
        name
    };
    labels.iter().map(name).collect()
}

impl Model {
    /// The posterior for a table whose rows are independent trials, or else for the run's own observation.
    ///
    /// Writes posterior.csv, summary.json, posterior.nc and report.html to `out`.
    pub fn infer(&self, observed: Option<&Data>, out: impl AsRef<Path>) -> Result<Inference> {
        let (out, observation) =
            (out.as_ref(), observed.map_or_else(|| self.own_observation(), |data| self.observe(data))?);
        refuse_run_folder(out)?;
        let timelines = self.timelines(observed, &observation)?;
        let analysis =
            self.in_pool(|| self.answer(observation, timelines, Seed::new(self.seed), &*self.notify, out))?;
        Ok(Inference { analysis, folder: out.to_owned() })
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
                self.analyse(&all.subset(&[row]), Seed::new(self.seed).child("observation", row), &drop)?;
            export::write(&out.join((row + 1).to_string()), &analysis, &self.plan.problem, self.seed)?;
            (self.notify)(Event::Inferred { done: done.fetch_add(1, Ordering::Relaxed) + 1, total });
            Ok(analysis.summary)
        };
        let summaries: Vec<Summary> = self.in_pool(|| (0..total).into_par_iter().map(one).collect())?;
        export::write_estimates(out, "observation", (1..).map(|row: usize| row.to_string()).zip(&summaries))?;
        Ok(summaries)
    }

    /// A separate posterior for the trials of each label in one column of a table.
    ///
    /// Writes each one's results to a folder in `out` that is named after its label, and all their estimates to `out/summary.csv`.
    pub fn infer_by(&self, observed: &Data, column: &str, out: impl AsRef<Path>) -> Result<Vec<Labelled>> {
        let (out, (all, labels)) = (
            out.as_ref(),
            self.observation.read_labelled(observed, &self.reading, &self.plan.problem, column)?,
        );
        let groups = Groups::new(&[labels]);
        let (labels, done) = (&groups.groupings[0].labels, AtomicUsize::new(0));
        let folders: Vec<PathBuf> = folder_names(labels).iter().map(|name| out.join(name)).collect();
        folders.iter().map(PathBuf::as_path).chain([out]).try_for_each(refuse_run_folder)?;
        let one = |(cell, folder): (usize, &PathBuf)| {
            let own = all.subset(
                &(0..all.trials.height()).filter(|trial| groups.cell_of(*trial) == cell).collect::<Vec<_>>(),
            );
            let seed = Seed::new(self.seed).child("label", 0).child(&labels[cell], 0);
            let summary = self.answer(own, IndexMap::new(), seed, &drop, folder)?.summary;
            (self.notify)(Event::Inferred {
                done: done.fetch_add(1, Ordering::Relaxed) + 1,
                total: labels.len(),
            });
            Ok(Labelled { label: labels[cell].clone(), folder: folder.clone(), summary })
        };
        let results: Vec<Labelled> = self.in_pool(|| folders.par_iter().enumerate().map(one).collect())?;
        export::write_estimates(out, column, results.iter().map(|one| (one.label.clone(), &one.summary)))?;
        Ok(results)
    }

    /// The columns of θ that a posterior has, as in posterior.csv without its derived values.
    pub fn parameters(&self) -> Vec<String> {
        self.joint().names()
    }

    /// The learnt log likelihood of a table of trials, or else of the run's own observation, at each θ in `thetas`.
    ///
    /// Those follow one another, each with a value for each of [`Model::parameters`]. Outside the prior's support,
    /// where nothing was learnt, it is minus infinity.
    pub fn log_likelihood(&self, observed: Option<&Data>, thetas: &[f64]) -> Result<Vec<f64>> {
        let observation = observed
            .map_or_else(|| self.own_observation(), |data| self.observe(data))?
            .without_empty_trials();
        self.check_limits(&observation)?;
        let posterior = Posterior::new(&self.plan.problem, &self.surrogate, &observation)?;
        let (joint, width) = (&posterior.joint, posterior.joint.width());
        if !thetas.len().is_multiple_of(width) {
            return Err(Error::input(
                "θ",
                format!("expected rows of {width} values, found {} in all", thetas.len()),
            ));
        }
        let is_allowed =
            |theta: &&[f64]| joint.log_density(theta).is_finite() && joint.meets_constraints(theta);
        let mut logs = posterior
            .log_likelihood_at(&Matrix::from_rows(width, thetas.chunks(width).filter(is_allowed)))
            .into_iter();
        Ok(thetas
            .chunks(width)
            .map(|theta| is_allowed(&theta).then(|| logs.next()).flatten().unwrap_or(f64::NEG_INFINITY))
            .collect())
    }

    /// A flow knows only the limits of censoring that it was trained with.
    fn check_limits(&self, observation: &Observation) -> Result<()> {
        match self.surrogate.likelihood.form() {
            Form::Emulator => Ok(()),
            _ => observation
                .check_limits(&self.observation, &self.plan.problem.measurement)
                .map_err(|cause| Error::input("the observation", cause)),
        }
    }

    /// Those of the new data, or the run's if these are its own data, or are at its times.
    fn timelines(
        &self,
        data: Option<&Data>,
        observation: &Observation,
    ) -> Result<IndexMap<String, Timeline>> {
        let of_data = data.filter(|_| observation.trials.height() == 1);
        let new = of_data
            .map(|data| self.reading.timelines_in(data, &self.plan.problem, &observation.output_lengths))
            .unwrap_or_default();
        let old = self.archive.json::<Details>(DETAILS)?.timelines;
        let is_same = match new.is_empty() {
            true => stats::bits(observation.trials.values()) == stats::bits(self.observation.trials.values()),
            false => {
                new.iter().all(|(name, own)| old.get(name).is_some_and(|other| other.times == own.times))
            }
        };
        Ok(if is_same { old } else { new })
    }

    /// Analyses an observation, and writes all of its results.
    fn answer(
        &self,
        observation: Observation,
        timelines: IndexMap<String, Timeline>,
        seed: Seed,
        notify: &(dyn Fn(Event) + Sync),
        out: &Path,
    ) -> Result<Analysis> {
        let (dropped, observation) =
            (warnings::empty_trials(&observation), observation.without_empty_trials());
        let mut analysis = self.analyse(&observation, seed, notify)?;
        analysis.summary.warnings.extend(dropped);
        analysis.details.timelines = timelines;
        self.predict(&mut analysis, notify)?;
        export::write(out, &analysis, &self.plan.problem, self.seed)?;
        self.publish_reuse(out, &analysis)?;
        Ok(analysis)
    }

    /// From the run's simulations. A table's rows are not among those.
    fn predict(&self, analysis: &mut Analysis, notify: &(dyn Fn(Event) + Sync)) -> Result<()> {
        let (observation, likelihood) = (analysis.observation.clone(), &*self.surrogate.likelihood);
        let needs_runs = !self.plan.problem.predictions.is_empty()
            || !likelihood.layout().omitted.is_empty()
            || [&observation, &self.observation]
                .iter()
                .any(|one| one.trials.height() == 1 && one.lacking().contains(&true));
        let mut measurement = self.trained_for.measurement.clone();
        self.observation.shape(&mut measurement);
        let runs = if needs_runs { self.simulations()? } else { &[] };
        analysis.predict(&Learner {
            joint: &Joint::new(&self.plan.problem, &observation),
            likelihood,
            data: &Dataset::new(runs.iter().collect(), &self.trained_for, &measurement),
            inputs: self.effective_inputs.clone(),
            seed: prediction_seed(Seed::new(self.seed)),
            stop: &self.stop,
            notify,
        })
    }

    /// With the groups that the prior now has.
    fn own_observation(&self) -> Result<Observation> {
        let (mut observation, prior) = (self.observation.clone(), &self.plan.problem.prior);
        let is_known =
            |name: &&String| observation.groups.groupings.iter().any(|grouping| grouping.name == **name);
        let named = || prior.factors.iter().filter_map(|factor| factor.per.as_ref());
        if let Some(new) = named().find(|name| !is_known(name)).filter(|_| !observation.is_absent()) {
            return Err(Error::input(
                "--observed",
                format!("the run's own data have no labels in `{new}`; give a table that has"),
            ));
        } else if named().next().is_none() {
            observation.groups = Groups::default();
        }
        Joint::new(&self.plan.problem, &observation)
            .check()
            .map_err(|cause| Error::input("the observation", cause))?;
        Ok(observation)
    }

    fn observe(&self, data: &Data) -> Result<Observation> {
        self.observation.read_alike(data, &self.reading, &self.plan.problem)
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
        self.check_limits(observation)?;
        let posterior = Posterior::new(&plan.problem, &self.surrogate, observation)?;
        let usual = (plan.settings.draws / 2).clamp(512, 2048);
        let mut sample = Sample::from_prior(&posterior, usual, seed.child("population", 0));
        let from_prior = posterior.joint.some_inputs(&sample.thetas(prior)).split(prior.width()).0;
        sample.temper(&posterior, 1.0, &self.stop)?;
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
        let mut analysis = sampler.analyse(&mut sample)?;

        let summary = &mut analysis.summary;
        summary.rounds = totals.rounds;
        summary.warnings.extend(self.inherited(observation)?);
        let remedy = Remedy::for_reuse(region);
        summary.warnings.extend(sampler.outside_training(&sample, remedy));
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
