//! Predictions from runs of the real program.

use super::carried::{self, Fitted};
use super::table::{DrawSelection, Predicted, PredictedSeries};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::Seed;
use crate::base::warning::{Code, Warning};
use crate::problem::{Joint, Simulation, Subject};

pub struct FromRuns {
    pub predicted: Predicted,
    pub warnings: Vec<Warning>,
    pub notes: Vec<Warning>,
}

impl Predicted {
    /// `runs` has one for each row. Each predictand that some of them lack has a warning.
    pub fn of_runs(
        joint: &Joint,
        selection: DrawSelection,
        runs: &[&Simulation],
        mut fitted: Option<Fitted>,
        seed: Seed,
    ) -> FromRuns {
        let (values, mut warnings) = (joint.problem.predictands_in(runs), Vec::new());
        let successes = runs.iter().filter(|run| !run.outputs.is_empty()).count();
        let mut tables = Vec::new();
        for (position, one) in joint.problem.predictands().iter().enumerate() {
            let lists = || values.iter().map(|run| &run[position]);
            let (length, count) =
                stats::commonest(lists().map(Vec::len).filter(|length| *length > 0)).unwrap_or_default();
            let measurement = &joint.problem.measurement;
            let is_summarised = position < measurement.outputs.len() && measurement.is_summarised(position);
            let table =
                Matrix::from_ragged(if is_summarised && count < successes { 0 } else { length }, lists());
            let whole = table.rows().filter(|row| row.iter().all(|value| value.is_finite())).count();
            if whole < successes && !is_summarised {
                let message = format!(
                    "{} of the {successes} runs that succeeded gave no `{}`, or one of another length than most, or one that is not finite. Its bands are of the others.{}",
                    successes - whole,
                    one.name,
                    runs.iter()
                        .filter_map(|run| run.failure.as_ref())
                        .find(|failure| failure.subject == Subject::Prediction(one.name.clone()))
                        .map_or(String::new(), |failure| format!(" In one: {}", failure.detail))
                );
                warnings.push(Warning::new(Code::PredictionLacking, message));
            }
            tables.push(table);
        }
        let inputs = Matrix::from_rows(joint.problem.domains.len(), runs.iter().map(|run| &run.job.theta));
        carried::add_discrepancy(joint.problem, &inputs, &mut tables, fitted.as_mut(), seed);
        let notes = carried::notes(joint.problem, &tables, fitted.as_ref());
        let predicted = Self::new(joint, selection, &inputs, tables, fitted.as_ref(), seed);
        warnings.extend(
            predicted
                .series
                .iter()
                .filter_map(PredictedSeries::lack_of_noise)
                .map(|message| Warning::new(Code::PredictionLacking, message)),
        );
        FromRuns { predicted, warnings, notes }
    }

    /// Each series less the baseline's, in the rows that both have. `baseline` has a table for each series.
    pub fn less(&self, baseline: &[Matrix]) -> Self {
        let alike = || {
            self.series.iter().zip(baseline).filter(|(series, other)| series.clean.width() == other.width())
        };
        let rows =
            alike().map(|(series, other)| series.clean.height().min(other.height())).min().unwrap_or(0);
        let difference = |(series, other): (&PredictedSeries, &Matrix)| PredictedSeries {
            name: series.name.clone(),
            is_output: series.is_output,
            clean: Matrix::from_fn(rows, other.width(), |row, column| {
                series.clean.row(row)[column] - other.row(row)[column]
            }),
            noisy: None,
        };
        let selection = DrawSelection { rows: self.selection.rows[..rows].to_vec(), chains: 1 };
        Self { selection, series: alike().map(difference).collect() }
    }
}
