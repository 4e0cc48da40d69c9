//! What was learnt of the predictions, as a table and as estimates with their accuracy.

use super::carried::{self, Fitted};
use super::draws::{Method, PredictandDraws};
use super::predictor::Predictor;
use super::table::{DrawSelection, MOST_LACKING, Predicted};
use crate::base::error::Result;
use crate::base::math::matrix::Matrix;
use crate::base::warning::{Code, Note, Warning};
use crate::results::checks::{CheckResult, PredictionEstimate};

const FEWEST_ROWS: usize = 1000;
/// The most values in the table, unless that would leave it fewer rows: if there are `predictions`, and if there are none.
const MOST_VALUES: usize = 2_000_000;
const MOST_UNASKED: usize = 400_000;
/// The table of a very large output has fewer rows still.
const MOST_VALUES_OF_ANY: usize = 25_000_000;
/// The largest error of a prediction, in its posterior sd.
const MOST_ERROR: f64 = 0.3;
const LEAST_COVERAGE: f64 = 0.8;

pub struct LearntPredictions {
    pub predicted: Predicted,
    pub estimates: Vec<PredictionEstimate>,
    pub checks: Vec<CheckResult>,
    pub notes: Vec<Warning>,
}

impl Predictor<'_> {
    /// `None` if there is nothing to predict: a random program's outputs, given the data, are the data.
    pub fn learn(&self, draws: &Matrix, chains: usize) -> Result<Option<LearntPredictions>> {
        let (problem, observation) = (self.joint.problem, self.joint.observation);
        let (outputs, is_asked) = (problem.measurement.outputs.len(), !problem.predictions.is_empty());
        let has_gaps = |output: usize| observation.has_gaps_in(output, &problem.measurement);
        if !is_asked
            && (observation.is_absent()
                || (self.likelihood.emulation().is_none() && !(0..outputs).any(has_gaps)))
        {
            return Ok(None);
        }
        let example = self.data.successes.origins.first().map(|first| &self.data.simulations[*first].outputs);
        let width = self.joint.width()
            + example.map_or(observation.trials.width(), |lists| lists.iter().map(Vec::len).sum());
        let wanted = (if is_asked { MOST_VALUES } else { MOST_UNASKED } / width).max(FEWEST_ROWS);
        let wanted = wanted.min(MOST_VALUES_OF_ANY / width);
        let selection = DrawSelection::by_chain(wanted, draws.height(), chains, observation.trials.height());
        let queries = selection.inputs(self.joint, draws);
        let mut parts = self.parts(&queries, is_asked)?;
        let mut clean: Vec<Matrix> = parts.iter_mut().map(|part| std::mem::take(&mut part.values)).collect();
        let emulated = || self.likelihood.emulation().map(|_| clean[..outputs].to_vec());
        let mut fitted = Fitted::new(problem, observation, &queries, emulated);
        carried::add_discrepancy(problem, &queries, &mut clean, fitted.as_mut(), self.seed);

        let (mut estimates, mut checks) = (Vec::new(), Vec::new());
        let mut notes = carried::notes(problem, &clean, fitted.as_ref());
        for (position, (one, part)) in problem.predictands().iter().zip(&parts).enumerate() {
            if position >= outputs {
                checks.extend(judge(&one.name, part));
            } else if part.method == Method::None && is_asked && !problem.measurement.is_summarised(position)
            {
                let message = format!(
                    "`{}` is not in predictions.csv, since the simulations to learn it from are not at hand.",
                    one.name
                );
                notes.push(Warning::note(Note::NotPredicted, message));
            }
            if part.method != Method::None && (position >= outputs || has_gaps(position)) {
                estimates.push(PredictionEstimate {
                    error: part.error.filter(|error| error.is_finite()),
                    coverage: part.coverage.filter(|share| share.is_finite()),
                    ..PredictionEstimate::of(
                        &one.name,
                        position < outputs,
                        part.method.name(),
                        &clean[position],
                    )
                });
            }
        }
        if parts.iter().all(|part| part.method == Method::None) && !is_asked {
            return Ok(None);
        }
        let predicted = Predicted::new(self.joint, selection, &queries, clean, fitted.as_ref(), self.seed);
        checks.extend(predicted.series.iter().filter(|series| !series.is_output).filter_map(|series| {
            let measure = format!("whether the noise of {} is undefined", series.name);
            Some(CheckResult::count(Code::PredictionLacking, &measure, 1, series.lack_of_noise()?))
        }));
        Ok(Some(LearntPredictions { predicted, estimates, checks, notes }))
    }
}

impl Method {
    fn name(self) -> &'static str {
        match self {
            Self::Emulator => "emulator",
            Self::Flow => "flow",
            Self::Sequence => "sequence",
            Self::Expression | Self::Observed | Self::None => "expression",
        }
    }
}

fn judge(name: &str, part: &PredictandDraws) -> Vec<CheckResult> {
    let remedy = "`simfer predict` runs the real program at the posterior.";
    let lacking = format!("share of the runs near the posterior that gave no {name}");
    if part.method == Method::None {
        let message = format!(
            "`{name}` could not be learnt: too few of the simulations at hand gave it, or its length varies or is past the limit. {remedy}"
        );
        return vec![CheckResult::count(
            Code::PredictionLacking,
            &format!("whether {name} could not be learnt"),
            1,
            message,
        )];
    }
    let mut checks = Vec::new();
    checks.extend((part.lacking > 0.0).then(|| {
        let message = format!(
            "{:.0}% of the simulations near the posterior gave no value of `{name}`. It was learnt from the others, so it misses whatever made those fail.",
            100.0 * part.lacking
        );
        CheckResult::new(Code::PredictionLacking, &lacking, part.lacking, MOST_LACKING, message)
    }));
    checks.extend(part.error.map(|error| {
        let message = format!("`{name}` was learnt from the simulations with an error of about {error:.1} of its posterior sd. {remedy}");
        CheckResult::new(Code::PredictionInaccurate, &format!("error of the prediction {name}, in posterior sd"), error, MOST_ERROR, message)
    }));
    checks.extend(part.coverage.filter(|share| share.is_finite()).map(|coverage| {
        let message = format!("The 90% intervals of `{name}` held only {:.0}% of held-out simulations. More simulations would help.", 100.0 * coverage);
        let measure = format!("share of held-out simulations outside the 90% intervals of {name}");
        CheckResult::new(Code::PredictionInaccurate, &measure, 1.0 - coverage, 1.0 - LEAST_COVERAGE, message)
    }));
    checks
}
