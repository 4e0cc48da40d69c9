//! Posteriors for new observations, or under a new prior.

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::Model;
use crate::api::inference::Inference;
use crate::base::error::{Error, Result};
use crate::base::event::{CONCLUDING_STEPS, Event};
use crate::base::seed::Seed;
use crate::likelihood::Dataset;
use crate::posterior::LearntProposal;
use crate::problem::{Groups, Joint, NamedCoordinates, Observation};
use crate::results::analysis::{Analysis, prediction_seed};
use crate::results::checks::Summary;
use crate::results::export;
use crate::results::prediction::Predictor;
use crate::store::{ESTIMATES, claim_for_results};
use crate::workflow::Data;

/// The posterior of the trials that have one label.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Labelled {
    /// The label, as it was typed.
    pub label: String,
    /// Holds its posterior.csv, summary.json, posterior.nc and report.html.
    pub folder: PathBuf,
    /// The posterior's estimates, checks and warnings.
    pub summary: Summary,
}

/// A folder's name for each label: the label itself if that is safe, and no other's whatever the letter case.
fn folder_names(labels: &[String]) -> Vec<String> {
    let mut taken = HashSet::from([ESTIMATES.to_owned()]);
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
    /// A file of data at other keys or times is served by a model that is learnt again from what the run kept.
    /// Writes posterior.csv, summary.json, posterior.nc and report.html to `out`.
    pub fn infer(&self, observed: Option<&Data>, out: impl AsRef<Path>) -> Result<Inference> {
        let out = out.as_ref();
        let (model, observation) = match (self.observe(observed), observed) {
            (Err(refusal), Some(data)) => return self.read_again_for(data, refusal)?.model.infer(None, out),
            (served, _) => served?,
        };
        claim_for_results(out, &[])?;
        let analysis =
            self.in_pool(|| model.answer(observation, Seed::new(self.seed), &*self.notify, out))?;
        Ok(Inference { analysis, folder: out.to_owned(), seed: self.seed })
    }

    /// A posterior for each row of a table.
    ///
    /// Writes each one's posterior.csv and summary.json to `out/1`, `out/2` and so on, and all their estimates to `out/summary.csv`.
    pub fn infer_each(&self, observed: &Data, out: impl AsRef<Path>) -> Result<Vec<Summary>> {
        self.infer_each_with(observed, Some(out.as_ref()), |inference| inference.analysis.summary)
    }

    /// As [`Model::infer_each`], with whatever `keep` takes of each posterior. With no `out`, nothing is written.
    pub fn infer_each_with<T: Send>(
        &self,
        observed: &Data,
        out: Option<&Path>,
        keep: impl Fn(Inference) -> T + Sync,
    ) -> Result<Vec<T>> {
        let (model, all) = self.observe(Some(observed))?;
        model.each_of(&all, observed, out, keep)
    }

    fn each_of<T: Send>(
        &self,
        all: &Observation,
        observed: &Data,
        out: Option<&Path>,
        keep: impl Fn(Inference) -> T + Sync,
    ) -> Result<Vec<T>> {
        let (done, total) = (AtomicUsize::new(0), all.trials.height());
        let folders: Vec<PathBuf> =
            (1..=total).map(|row| out.map(|out| out.join(row.to_string())).unwrap_or_default()).collect();
        if let Some(row) = all.trials.rows().position(|x| self.surrogate.likelihood.marginal(x).is_none()) {
            return Err(Error::input(
                observed.name(),
                format!("row {} lacks a value that others depend on in this model", row + 1),
            ));
        }
        out.map(|out| claim_for_results(out, &folders)).transpose()?;
        let (seed, likelihood) = (Seed::new(self.seed), &*self.surrogate.likelihood);
        let progress = |done, total| (self.notify)(Event::Trained { round: 0, done, total });
        let proposal = self.in_pool(|| {
            LearntProposal::fit(
                &self.plan.problem,
                likelihood,
                all,
                seed.child("proposal", 0),
                &self.stop,
                &progress,
            )
        })?;
        (self.notify)(Event::Inferred { done: 0, total });
        let one = |row: usize| {
            let analysis =
                self.analyse(&all.subset(&[row]), proposal.as_ref(), seed.child("observation", row), &drop)?;
            out.map(|_| export::write(&folders[row], &analysis, &self.plan.problem, self.seed))
                .transpose()?;
            (self.notify)(Event::Inferred { done: done.fetch_add(1, Ordering::Relaxed) + 1, total });
            Ok((
                analysis.summary.clone(),
                keep(Inference { analysis, folder: folders[row].clone(), seed: self.seed }),
            ))
        };
        let (summaries, kept): (Vec<Summary>, Vec<T>) =
            self.in_pool(|| (0..total).into_par_iter().map(one).collect())?;
        let numbered = (1..).map(|row: usize| row.to_string()).zip(&summaries);
        out.map(|out| export::write_estimates(out, "observation", numbered)).transpose()?;
        Ok(kept)
    }

    /// A separate posterior for the trials of each label in one column of a table.
    ///
    /// Writes each one's results to a folder in `out` that is named after its label, and all their estimates to `out/summary.csv`.
    pub fn infer_by(&self, observed: &Data, column: &str, out: impl AsRef<Path>) -> Result<Vec<Labelled>> {
        let (out, (all, labels)) = (
            out.as_ref(),
            self.observation.read_labelled(observed, &self.reading, &self.plan.problem, column)?,
        );
        let (model, groups) = (self.serving(observed, &all)?, Groups::new(&[labels]));
        let (labels, done) = (&groups.groupings[0].labels, AtomicUsize::new(0));
        let folders: Vec<PathBuf> = folder_names(labels).iter().map(|name| out.join(name)).collect();
        claim_for_results(out, &folders)?;
        let one = |(cell, folder): (usize, &PathBuf)| {
            let own = all.subset(
                &(0..all.trials.height()).filter(|trial| groups.cell_of(*trial) == cell).collect::<Vec<_>>(),
            );
            let seed = Seed::new(self.seed).child("label", 0).child(&labels[cell], 0);
            let summary = model.answer(own, seed, &drop, folder)?.summary;
            (self.notify)(Event::Inferred {
                done: done.fetch_add(1, Ordering::Relaxed) + 1,
                total: labels.len(),
            });
            Ok(Labelled { label: labels[cell].clone(), folder: folder.clone(), summary })
        };
        (self.notify)(Event::Inferred { done: 0, total: labels.len() });
        let results: Vec<Labelled> = self.in_pool(|| folders.par_iter().enumerate().map(one).collect())?;
        export::write_estimates(out, column, results.iter().map(|one| (one.label.clone(), &one.summary)))?;
        Ok(results)
    }

    /// Analyses an observation, and writes all of its results.
    fn answer(
        &self,
        observation: Observation,
        seed: Seed,
        notify: &(dyn Fn(Event) + Sync),
        out: &Path,
    ) -> Result<Analysis> {
        let (dropped, observation) = (observation.empty_trials(), observation.without_empty_trials());
        let mut analysis = self.analyse(&observation, None, seed, notify)?;
        analysis.summary.warnings.extend(dropped);
        self.predict(&mut analysis, notify)?;
        notify(Event::Concluded { done: 1, total: CONCLUDING_STEPS });
        export::write(out, &analysis, &self.plan.problem, self.seed)?;
        notify(Event::Concluded { done: 2, total: CONCLUDING_STEPS });
        self.publish_reuse(out, &analysis)?;
        Ok(analysis)
    }

    /// Learns the predictions from the run's simulations. A table's rows are not among those.
    fn predict(&self, analysis: &mut Analysis, notify: &(dyn Fn(Event) + Sync)) -> Result<()> {
        let (observation, likelihood) = (analysis.observation.clone(), &*self.surrogate.likelihood);
        let needs_runs = !self.plan.problem.predictions.is_empty()
            || !likelihood.layout().omitted.is_empty()
            || [&observation, &self.observation]
                .iter()
                .any(|one| one.trials.height() == 1 && one.lacking().contains(&true));
        let measurement = self.trained_measurement();
        let runs = if needs_runs { self.simulations(&measurement)? } else { &[] };
        analysis.predict(&Predictor {
            joint: &Joint::new(&self.plan.problem, &observation),
            likelihood,
            data: &Dataset::new(
                runs.iter().filter(|run| !run.is_partial()).collect(),
                &self.trained_for,
                &measurement,
            ),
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

    /// New data or else the run's own, and the model as it serves them.
    pub(super) fn observe(&self, data: Option<&Data>) -> Result<(Cow<'_, Self>, Observation)> {
        let Some(data) = data else { return Ok((Cow::Borrowed(self), self.own_observation()?)) };
        let mut observation = self.observation.read_alike(data, &self.reading, &self.plan.problem)?;
        // The run's own groups keep its order, whatever that of the rows.
        let groups = observation.groups.after(&self.observation.groups);
        if groups.cells.len() == observation.groups.cells.len() {
            observation.groups = groups;
        }
        Ok((self.serving(data, &observation)?, observation))
    }

    /// The model with the error bars of new data, and with their coordinates where the run had none.
    fn serving(&self, data: &Data, observation: &Observation) -> Result<Cow<'_, Self>> {
        let (problem, lengths) = (&self.plan.problem, &self.observation.output_lengths);
        let lists = self.reading.error_bars_in(data, problem, lengths, &self.plan.lists)?;
        let mut coordinates = NamedCoordinates::new();
        for (output, length) in problem.measurement.outputs.iter().zip(lengths) {
            if observation.trials.height() == 1 && *length > 1 {
                let own = self.reading.coordinates_in(data, output, *length)?;
                coordinates.extend(own.map(|own| (output.name.clone(), Arc::new(own))));
            }
        }
        match lists.is_empty() && coordinates.is_empty() {
            true => Ok(Cow::Borrowed(self)),
            false => {
                self.with_noise_of(self.workflow.with_kept(lists, coordinates), data.name()).map(Cow::Owned)
            }
        }
    }
}
