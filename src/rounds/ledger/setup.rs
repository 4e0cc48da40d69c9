//! What the pilot runs show of the observation and the set-up, and the errors that end a run there.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Ledger;
use crate::base::error::{Error, Result};
use crate::base::warning::{Code, Warning};
use crate::problem::{Measurement, Observation, Simulation, ValueName, name_ranges};
use crate::store::{Batch, Origin};

/// Fewer runs might lack a prediction by chance.
const FEWEST_FOR_A_MISTAKE: usize = 4;

impl Ledger<'_> {
    /// The ids of the runs from the prior that were proposed beside the pilot's first, or after the inherited ones.
    pub fn head_start(&self) -> Option<Range<usize>> {
        self.runner.history.batches.values().find(|batch| batch.origin == Origin::HeadStart).map(Batch::ids)
    }

    /// The pilot's own simulations among the first `done`.
    pub fn pilot_runs(&self, done: usize) -> Vec<&Simulation> {
        let batches = self
            .runner
            .history
            .batches
            .range(..done)
            .map(|(_, batch)| batch)
            .filter(|batch| batch.round == 0);
        let ids = batches.flat_map(Batch::ids).filter(|id| *id < done);
        ids.filter_map(|id| self.runner.history.simulations.get(&id)).collect()
    }

    /// How many runs fit from this id on, before the next batch on record or the budget's end.
    pub fn room_at(&self, id: usize) -> usize {
        self.batch_from(id).map_or(usize::MAX, |batch| batch.first).min(self.budget).saturating_sub(id)
    }

    /// A table of data is read by the outputs' commonest lengths. `None` until a simulation has shown some.
    pub fn resolve_observation(&self, done: usize) -> Result<Option<Observation>> {
        let whole =
            self.pilot_runs(done).into_iter().chain(self.imported.iter().filter(|row| !row.is_partial()));
        let alike = by_lengths(whole, &self.measurement);
        let Some((lengths, examples)) = alike.iter().max_by_key(|(_, examples)| examples.len()) else {
            return Ok(None);
        };
        match self.context.plan.observed.resolve(lengths, &self.measurement) {
            Ok(observation) => Ok(Some(observation)),
            Err(Error::Input { place, cause }) => {
                Err(Error::input(place, self.error_showing(examples[0], &cause)))
            }
            Err(other) => Err(other),
        }
    }

    /// `exact` are the columns of x that two seeds left the same.
    pub fn pilot_warnings(&self, done: usize, exact: &[usize], observation: &Observation) -> Vec<Warning> {
        let lengths = by_lengths(self.pilot_runs(done), &self.measurement);
        let only_lengths = lengths.keys().next().filter(|_| lengths.len() == 1);
        let found = [
            deterministic(&self.measurement.value_names(), exact),
            only_lengths.and_then(|lengths| length_differs(&self.measurement, lengths, observation)),
        ];
        found.into_iter().flatten().collect()
    }

    /// Stops the run before its budget is spent, if no pilot run gives some prediction.
    pub fn check_predictions(&self, done: usize) -> Result<()> {
        let mut runs = self.pilot_runs(done);
        runs.retain(|run| !run.outputs.is_empty());
        let mistakes: Option<Vec<String>> =
            runs.iter().map(|run| self.context.plan.problem.mistake_in_predictions(run)).collect();
        match mistakes.filter(|_| runs.len() >= FEWEST_FOR_A_MISTAKE) {
            Some(mistakes) => Err(self.error_showing(
                runs[0],
                &format!("in all of the first {} runs that succeeded: {}", runs.len(), mistakes[0]),
            )),
            None => Ok(()),
        }
    }

    pub fn not_random(&self, example: &Simulation, pairs: usize) -> Error {
        let remedy = match &self.context.plan.program {
            Some(program) if !program.receives_seed() => "pass it \"{{seed}}\"",
            _ => "make it use the seed that it is given",
        };
        let headline = format!(
            "the simulator repeats itself: for each of {pairs} θ it gave the same output with two seeds.\n  If it is deterministic, \
             add the measurement's noise to its output, as in `noise: {{normal: {{sd: 0.1}}}}`.\n  If it is random, {remedy}."
        );
        self.error_showing(example, &headline)
    }

    /// If none of the runs gave any output, they say nothing about θ, and the next run starts afresh.
    pub fn all_failed(&mut self, done: usize, advice: &str) -> Error {
        let runs = self.pilot_runs(done);
        let example = self.example_failure(done).unwrap_or(runs[0]);
        let error = self
            .error_showing(example, &format!("the first {} simulations all failed; {advice}", runs.len()));
        if self.context.lineage.inherited == 0 && runs.iter().all(|run| run.outputs.is_empty()) {
            self.runner.journal.abandon().err().unwrap_or(error)
        } else {
            error
        }
    }
}

/// The simulations that gave outputs, by those outputs' lengths.
fn by_lengths<'a>(
    simulations: impl IntoIterator<Item = &'a Simulation>,
    measurement: &Measurement,
) -> BTreeMap<Vec<usize>, Vec<&'a Simulation>> {
    let mut alike: BTreeMap<Vec<usize>, Vec<&Simulation>> = BTreeMap::new();
    for simulation in simulations.into_iter().filter(|simulation| !simulation.outputs.is_empty()) {
        alike.entry(measurement.output_lengths(simulation)).or_default().push(simulation);
    }
    alike
}

fn deterministic(names: &[ValueName], exact: &[usize]) -> Option<Warning> {
    let message = format!(
        "Two seeds gave the same {} at the same θ. If the real measurement has an error, declare it as `noise`; \
         without it the posterior is too narrow.",
        name_ranges(names, exact)
    );
    (!exact.is_empty()).then(|| Warning::new(Code::Deterministic, message))
}

/// Summaries hide an output's length, though their spread depends on it.
fn length_differs(
    measurement: &Measurement,
    simulated: &[usize],
    observation: &Observation,
) -> Option<Warning> {
    let observed = &observation.output_lengths;
    let output = (0..simulated.len()).find(|output| ![0, simulated[*output]].contains(&observed[*output]))?;
    let message = format!(
        "The simulator gives {} values for `{}`, and the observation has {}. Their summaries are comparable only if \
         both are made in the same way.",
        simulated[output], measurement.outputs[output].name, observed[output]
    );
    Some(Warning::new(Code::LengthDiffers, message))
}
