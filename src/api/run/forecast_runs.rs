//! Writes what the runs of a forecast gave: its tables, scores and differences.

use std::path::Path;

use crate::api::model::Model;
use crate::base::error::{Error, Result};
use crate::base::files;
use crate::base::math::matrix::Matrix;
use crate::base::warning::{Code, Note, Warning};
use crate::problem::{Joint, KeyColumn, KeyPair, Replicated, RowMatch, Simulation, as_cell, column_names};
use crate::results::checks::{Failures, ForecastSummary, PredictionEstimate};
use crate::results::export;
use crate::results::prediction::{self, Predicted};
use crate::results::report::ForecastReport;
use crate::store::{DIFFERENCES, Manifest, SUMMARY};
use crate::workflow::held_back::HeldBack;
use crate::workflow::{Plan, Workflow};

/// The runs of a forecast, once all have ended.
pub struct ForecastRuns<'a> {
    pub model: &'a Model,
    /// The workflow of its run.
    pub calibration: &'a Workflow,
    pub plan: &'a Plan,
    pub joint: &'a Joint<'a>,
    /// One for each run.
    pub draws: &'a Matrix,
    pub runs: &'a [&'a Simulation],
    pub predicted: Predicted,
    pub warnings: Vec<Warning>,
    pub notes: Vec<Warning>,
}

impl ForecastRuns<'_> {
    pub fn write(
        self,
        out: &Path,
        baseline: Option<&Path>,
        given: Vec<HeldBack>,
        manifest: &Manifest,
    ) -> Result<ForecastSummary> {
        let Self { plan, joint, draws, ref predicted, .. } = self;
        export::predictions::write(out, joint, draws, predicted)?;
        let (differences, notes) = baseline.map(|folder| self.differences(out, folder)).transpose()?.unzip();
        let (was_given, held_back) = (!given.is_empty(), self.unseen(given)?);
        let mut summary = self.summary(&held_back, differences.as_ref())?;
        summary.notes.extend(notes.into_iter().flatten());
        if was_given && held_back.is_empty() {
            summary.notes.push(Warning::note(
                Note::NotScored,
                "Nothing was scored: each value that was given is missing or censored, or the run was fitted to it.",
            ));
        }
        let stamped = export::stamped(&summary, &summary.warnings, manifest.seed);
        let report = ForecastReport {
            summary: &stamped,
            predicted,
            differences: differences.as_ref(),
            held_back: &held_back,
            problem: &plan.problem,
            workflow: &plan.resolved(),
        };
        report.write(out)?;
        export::write_forecast_netcdf(out, joint, draws, predicted)?;
        files::write_json(&out.join(SUMMARY), &stamped).map(|()| summary)
    }

    /// Writes them, and notes each series that is not paired as a user might think.
    fn differences(&self, out: &Path, baseline: &Path) -> Result<(Predicted, Vec<Warning>)> {
        let names: Vec<String> = self.predicted.series.iter().map(|series| series.name.clone()).collect();
        let keys = [export::predictions::read_keys(out)?, export::predictions::read_keys(baseline)?];
        let (mut tables, mut notes) = (export::predictions::read(baseline, &names)?, Vec::new());
        for (series, table) in self.predicted.series.iter().zip(&mut tables) {
            let (name, length) = (&series.name, series.clean.width());
            if table.width() != length {
                notes.push(format!(
                    "`{name}` has no difference, since the baseline lacks it or has it in another length."
                ));
                continue;
            }
            let [own, other] = keys.each_ref().map(|keys| {
                let key = |name: &String| keys.get(&as_cell(name)).cloned().unwrap_or_default();
                KeyColumn::of_labels(column_names(name, length).iter().map(key).collect())
            });
            match RowMatch::new(&[KeyPair { wanted: &own, given: &other }], Replicated::Nothing).permutation()
            {
                Some(order) => *table = table.select_columns(&order),
                None => {
                    let differs = |(own, other): &(&String, &String)| {
                        own != other && !own.is_empty() && !other.is_empty()
                    };
                    notes.extend(own.texts.iter().zip(&other.texts).find(differs).map(|(own, other)| {
                        format!("The difference of `{name}` is by position: it has {own} here, where the baseline has {other}.")
                    }));
                }
            }
        }
        let differences = self.predicted.less(&tables);
        export::predictions::write_rows(
            &out.join(DIFFERENCES),
            self.joint,
            self.draws,
            &differences.selection,
            &differences.series,
        )?;
        Ok((differences, notes.into_iter().map(|message| Warning::note(Note::Unpaired, message)).collect()))
    }

    /// Those of the values that are to be scored, each at its label or time.
    fn unseen(&self, given: Vec<HeldBack>) -> Result<Vec<HeldBack>> {
        let (run, mut unseen) = (self.model.joint(), Vec::new());
        for one in given {
            let (measurement, name) = (&run.problem.measurement, one.name.clone());
            let length = self.predicted.named(&name).map_or(0, |series| series.clean.width());
            let coordinates = self.plan.problem.coordinates_of(&name, length);
            // The run keeps only the summaries of an output that has them.
            let in_workflow = || {
                let all = self.calibration.held_back(None, &self.plan.problem).ok()?;
                Some(all.into_iter().find(|own| own.name == name)?.matched(&coordinates).ok()?.values)
            };
            let output = measurement.outputs.iter().position(|output| output.name == name);
            let fitted = output
                .and_then(|output| run.observation.all_values_of(output, measurement).or_else(in_workflow));
            unseen.extend(prediction::unseen(one.matched(&coordinates)?, &fitted.unwrap_or_default()));
        }
        Ok(unseen)
    }

    fn summary(&self, held_back: &[HeldBack], differences: Option<&Predicted>) -> Result<ForecastSummary> {
        let Self { model, plan, runs, predicted, .. } = self;
        let estimates = |predicted: &Predicted| {
            predicted
                .series
                .iter()
                .map(|one| PredictionEstimate::of(&one.name, one.is_output, "program", &one.clean))
                .collect()
        };
        let score = |one: &HeldBack| match predicted.named(&one.name) {
            Some(series) => prediction::score(one, series),
            None => Err(Error::input(
                &one.place,
                format!("no run gave `{}` in one length, so it cannot be scored", one.name),
            )),
        };
        let cause = |run: &&Simulation| {
            run.failure.as_ref().filter(|_| run.outputs.is_empty()).map(|failure| failure.cause)
        };
        let causes: Vec<_> = runs.iter().map(cause).collect();
        let failed = runs.iter().filter(|run| run.outputs.is_empty()).count();
        let message = format!(
            "{failed} of the {} runs failed. Their rows are NaN and the bands are of the others, so they miss whatever made those fail.",
            runs.len()
        );
        let mut warnings = self.warnings.clone();
        warnings.extend((failed > 0).then(|| Warning::new(Code::PredictionLacking, message)));
        let of_posterior = |warning: Warning| Warning {
            message: format!("Of the posterior: {}", warning.message),
            ..warning
        };
        let is_of_learning = |warning: &Warning| {
            matches!(warning.typed_code(), Some(Code::PredictionInaccurate | Code::PredictionLacking))
        };
        warnings.extend(
            model
                .archive
                .warnings()?
                .into_iter()
                .filter(|warning| !is_of_learning(warning))
                .map(of_posterior),
        );
        let is_fresh =
            !model.surrogate.likelihood.profile().has_exact_noise && model.observation.trials.height() == 1;
        let fresh = "If the program is random, each run is a new history, which knows the observed one only through the parameters. \
                     The `predictions` of `simfer run` go on from the observed one.";
        Ok(ForecastSummary {
            simulations: runs.len(),
            reused: 0,
            predictions: estimates(predicted),
            differences: differences.map(estimates).unwrap_or_default(),
            scores: held_back.iter().map(score).collect::<Result<_>>()?,
            failures: Failures::of(runs, &causes, &vec![true; runs.len()], &plan.problem.parameters),
            notes: is_fresh
                .then(|| Warning::note(Note::Unconditional, fresh))
                .into_iter()
                .chain(self.notes.clone())
                .collect(),
            warnings,
        })
    }
}
