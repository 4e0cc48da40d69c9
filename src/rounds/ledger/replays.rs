//! Shows whether the program is the one that made the simulations, by running some of them again.

use std::collections::BTreeSet;

use super::agreement::{self, Difference, Precision, reseeded};
use super::flight::Dispatch;
use super::repeats::FRUITLESS;
use super::runner::{Intake, RECENT, Replayed, Returns, Runner, Stage};
use super::table::is_row;
use crate::base::error::{Error, Result};
use crate::base::seed::stratified;
use crate::base::warning::{Code, Warning};
use crate::problem::{Cause, Kind, Observable, Simulation};
use crate::store::record::v6::Reproducibility;

/// A folder's simulations are replayed at least this often, and once for each so many, up to the most.
const FEWEST_REPLAYS: usize = 2;
const SIMULATIONS_FOR_A_REPLAY: usize = 40;
const MOST_REPLAYS: usize = 200;
/// Replays beyond the first few take about this many seconds at most.
const REPLAY_SECONDS: f32 = 10.0;
const REPLAYS_AT_ANY_COST: usize = 4;
/// Matches in a row that show coarse outputs to follow from the seed, and pairs that show that they have changed.
const COARSE_MATCHES: usize = 6;
const COARSE_PAIRS: usize = 24;

const REMEDY: &str = "Undo the change to go on with them, or choose a new folder with `--out`.";

fn gave_values(replayed: &Replayed) -> bool {
    !replayed.again.outputs.is_empty()
}

impl Runner<'_> {
    /// The simulations whose values are at hand.
    pub(super) fn replayable(&self) -> impl DoubleEndedIterator<Item = &Simulation> {
        self.history.simulations.values().filter(|run| !run.outputs.is_empty() && run.measured.is_empty())
    }

    /// Chooses some of the journal's simulations, from first to last.
    pub(super) fn choose_replays(&mut self) {
        let runs: Vec<&Simulation> = self.replayable().collect();
        let Some(last) = runs.last() else { return };
        let seconds = runs.iter().map(|run| run.seconds).sum::<f32>() / runs.len() as f32;
        let affordable = ((REPLAY_SECONDS / seconds) as usize).clamp(REPLAYS_AT_ANY_COST, MOST_REPLAYS);
        let count =
            (FEWEST_REPLAYS + self.history.simulations.len() / SIMULATIONS_FOR_A_REPLAY).min(affordable);
        let spread = stratified(runs.len() - 1, count - 1).map(|position| runs[position]).chain([*last]);
        let spread: Vec<Simulation> = spread.cloned().collect();
        self.unreplayed = match self.first_call() {
            Some(call) => call,
            None => {
                if self.executor.backend.batch_size().is_some() || !self.history.audit.first_call.is_empty() {
                    self.history.audit.reproducibility = Reproducibility::Regrouped;
                }
                spread
            }
        };
    }

    /// A simulator that takes a batch may share its randomness among the rows, so only a whole call can be replayed.
    fn first_call(&self) -> Option<Vec<Simulation>> {
        let (size, audit) = (self.executor.backend.batch_size()?, &self.history.audit);
        let is_possible = (1..=size).contains(&audit.first_call.len()) && !audit.is_inexact();
        audit
            .first_call
            .iter()
            .map(|id| self.history.simulations.get(id).cloned())
            .collect::<Option<_>>()
            .filter(|_| is_possible)
    }

    /// One that is itself in doubt may have been made after a change, so its replay says nothing of those before it.
    fn can_vouch(&self, run: &Simulation) -> bool {
        !self.unvouched.contains(&run.job.id) && !is_row(run)
    }

    /// The successes from the latest back, and first those that can vouch for others.
    pub(super) fn witnesses(&self) -> impl Iterator<Item = &Simulation> {
        let those = |can: bool| self.replayable().rev().filter(move |run| self.can_vouch(run) == can);
        those(true).chain(those(false))
    }

    /// Some successes, as many as it takes to test the program. Of an expensive one they are the quickest.
    pub(super) fn controls(&self) -> Vec<Simulation> {
        let is_coarse = self.is_untested() && self.replayable().next_back().is_some_and(agreement::is_coarse);
        let count = if is_coarse { self.coarse_matches().saturating_sub(self.matches).max(1) } else { 1 };
        let mut first: Vec<&Simulation> = self.witnesses().take(RECENT.max(count)).collect();
        if self.is_expensive() {
            first.sort_by(|a, b| {
                self.can_vouch(b).cmp(&self.can_vouch(a)).then(a.seconds.total_cmp(&b.seconds))
            });
        }
        first.into_iter().take(count).cloned().collect()
    }

    fn coarse_matches(&self) -> usize {
        COARSE_MATCHES.min(self.allowance() / 2)
    }

    /// Replays the journal's simulations now, unless they can run beside `missing` others that an expensive program has to make.
    pub fn verify(&mut self, has_missing: bool, intake: Intake) -> Result<()> {
        if has_missing && self.is_expensive() { Ok(()) } else { self.replay_now(Vec::new(), intake) }
    }

    /// Judges the replays that ran beside a batch, and makes those that are due and could not.
    pub(super) fn settle_replays(
        &mut self,
        returns: &mut Returns,
        stage: Stage,
        intake: Intake,
    ) -> Result<()> {
        let (replays, controls) =
            (std::mem::take(&mut returns.replays), std::mem::take(&mut returns.controls));
        let has_control = !controls.is_empty();
        if !replays.is_empty() || self.is_up {
            self.replay_now(replays, intake)?;
        }
        self.judge(controls, intake)?;

        let is_due = match self.executor.backend.batch_size() {
            Some(_) => self.is_untested(),
            None => stage == Stage::Last || self.is_untested() && !self.is_expensive(),
        };
        if is_due && !has_control && !self.unvouched.is_empty() {
            let controls = match self.executor.backend.batch_size() {
                Some(_) => {
                    self.first_call().filter(|call| call.len() <= self.spare(Stage::Last)).unwrap_or_default()
                }
                None => self.controls(),
            };
            let replayed = self.dispatch(Dispatch { controls, ..Dispatch::default() }, intake)?.controls;
            self.judge(replayed, intake)?;
        }
        Ok(())
    }

    pub(super) fn replay(&mut self, replays: Vec<Simulation>, intake: Intake) -> Result<Vec<Replayed>> {
        Ok(self.dispatch(Dispatch { replays, ..Dispatch::default() }, intake)?.replays)
    }

    /// Makes the replays that are waiting, and judges them with those that were `made`. If all fail, they wait on.
    fn replay_now(&mut self, mut made: Vec<Replayed>, intake: Intake) -> Result<()> {
        let (rows, own): (Vec<_>, Vec<_>) = self.unreplayed.drain(..).partition(is_row);
        made.extend(self.replay(own, intake)?);
        made.extend(self.replay(rows, intake)?);
        if !made.iter().any(gave_values) {
            self.unreplayed = made.into_iter().map(|one| one.recorded).collect();
            return Ok(());
        }
        self.is_up |= self.unvouched.is_empty();
        let (rows, own): (Vec<_>, Vec<_>) = made.into_iter().partition(|one| is_row(&one.recorded));
        self.judge_table(rows, intake)?;
        if own.is_empty() {
            return Ok(());
        }
        let (own, failed): (Vec<_>, Vec<_>) = own.into_iter().partition(gave_values);
        let pairs: Vec<_> = own.iter().map(|one| (&one.recorded, &one.again)).collect();
        let (shifted, count) = (agreement::shifted_list(&pairs), own.len());
        self.judge(own, intake)?;
        if !self.history.audit.is_inexact() {
            return self.retry_failed(failed, intake);
        }
        if let Some(list) = shifted {
            let name = &self.plan.outputs[list].name;
            return Err(self.changed(
                format!("at the θ of {count} of them, `{name}` has shifted by more than chance allows"),
                intake,
            ));
        }
        let why = match self.history.audit.reproducibility {
            Reproducibility::Regrouped => "their batches cannot be made again",
            _ if self.plan.program.as_ref().is_some_and(|program| !program.receives_seed()) => {
                "the program takes no seed"
            }
            _ => "the same seed gives other values",
        };
        self.doubts.insert(format!(
            "The folder's simulations could not be replayed, since {why}. {count} new runs show no large shift, but if the \
             simulator has changed, use a new folder."
        ));
        Ok(())
    }

    /// A success that now fails time and again, while others do not, shows a change too.
    fn retry_failed(&mut self, mut failed: Vec<Replayed>, intake: Intake) -> Result<()> {
        let is_of_limit = |cause| matches!(cause, Cause::Timeout(_) | Cause::TooLarge(_) | Cause::Killed);
        failed.retain(|one| {
            !one.recorded.outputs.is_empty() && !one.again.broke_off().is_some_and(is_of_limit)
        });
        let mut fruitless = 0;
        while !failed.is_empty() && fruitless < FRUITLESS && self.executor.backend.batch_size().is_none() {
            let replays: Vec<Simulation> = failed.into_iter().map(|one| one.recorded).collect();
            let is_other = |run: &&Simulation| replays.iter().all(|own| own.job != run.job);
            let controls = self.replayable().rfind(is_other).into_iter().cloned().collect();
            let returns = self.dispatch(Dispatch { replays, controls, ..Dispatch::default() }, intake)?;
            let recovered;
            (recovered, failed) = returns.replays.into_iter().partition::<Vec<_>, _>(gave_values);
            fruitless = if recovered.is_empty() { fruitless + failed.len().min(FRUITLESS / 2) } else { 0 };
            self.judge(recovered, intake)?;
            if !self.is_up {
                self.unreplayed.extend(failed.into_iter().map(|one| one.recorded));
                return Ok(());
            }
        }
        match failed.first().and_then(|one| Some((one.again.job.id, one.again.failure.as_ref()?))) {
            Some((id, failure)) => {
                Err(self
                    .changed(format!("simulation {id} succeeded, and now fails: {}", failure.detail), intake))
            }
            None => Ok(()),
        }
    }

    pub(super) fn difference(&self, recorded: &Simulation, again: &Simulation) -> Option<Difference> {
        if recorded.outputs == again.outputs {
            return None;
        }
        let (others, precision): (Vec<&Simulation>, _) = match is_row(recorded) {
            true => (self.sample_of_table(RECENT), Precision::Printed),
            false => (self.replayable().rev().take(RECENT).collect(), Precision::Full),
        };
        // Such an output may be the time that a run took.
        let mut compared = again.clone();
        for (list, values) in compared.outputs.iter_mut().enumerate() {
            let is_ignored =
                |one: &Observable| one.kind == Some(Kind::Ignored) && one.expression.is_output(list);
            if self.plan.problem.measurement.observables.iter().any(is_ignored) {
                values.clear();
            }
        }
        agreement::difference(recorded, &compared, &others, precision)
    }

    /// Whether a replay is a reason to start no more runs until it has been looked into.
    pub(super) fn contradicts(&self, recorded: &Simulation, again: &Simulation) -> bool {
        !is_row(recorded) && !self.history.audit.is_inexact() && self.difference(recorded, again).is_some()
    }

    /// Draws the consequences of replays of the journal's own simulations.
    pub(super) fn judge(&mut self, mut replayed: Vec<Replayed>, intake: Intake) -> Result<()> {
        let call: Vec<Simulation> = replayed.iter().map(|one| one.again.clone()).collect();
        replayed.retain(gave_values);
        if replayed.is_empty() || self.history.audit.is_inexact() {
            return self.refuse_shared_generator(intake);
        }
        let differing =
            replayed.iter().find_map(|one| Some((one, self.difference(&one.recorded, &one.again)?)));
        let Some((Replayed { again, .. }, difference)) = differing else {
            self.matches += replayed.len();
            if self.matches >= self.coarse_matches()
                || !replayed.iter().all(|one| agreement::is_coarse(&one.again))
            {
                self.history.audit.reproducibility = Reproducibility::Exact;
            }
            self.unvouched.clear();
            return Ok(());
        };

        let is_batched = self.executor.backend.batch_size().is_some();
        // Two fresh copies of a process agree with each other, whatever generator they share.
        let repeats_itself = match self.executor.backend.is_copied() && again.job.id >= self.first_new {
            true => Some(false),
            false => self.repeats_itself(if is_batched { call } else { vec![again.clone()] }, intake)?,
        };
        match repeats_itself {
            Some(true) => {}
            Some(false) => {
                self.history.audit.reproducibility = Reproducibility::Irreproducible;
                return self.refuse_shared_generator(intake);
            }
            None => tracing::warn!("simulation {} gave other values, and then failed", again.job.id),
        }
        let evidence = format!(
            "in simulation {}, `{}` {difference}",
            again.job.id, self.plan.outputs[difference.list].name
        );
        // Without noise the program must be random.
        let must_vary =
            !self.plan.problem.measurement.adds_noise() && !is_batched && !agreement::is_coarse(again);
        if must_vary && self.repeats_itself(vec![reseeded(again)], intake)? == Some(true) {
            let cause = format!(
                "the same seed gave other values: {evidence}.\n  Other seeds now give those same values, as when a program seeds \
                 itself from the clock, or a worker only once. Make it use the seed of each run."
            );
            return Err(self
                .withdraw_unvouched(intake)
                .err()
                .unwrap_or(Error::Changed { folder: self.folder.clone(), cause }));
        }
        Err(self.changed(evidence, intake))
    }

    /// Whether the jobs of these results give them again. `None` if they all fail.
    pub(super) fn repeats_itself(
        &mut self,
        mut results: Vec<Simulation>,
        intake: Intake,
    ) -> Result<Option<bool>> {
        if results.len() == 1 && agreement::is_coarse(&results[0]) && !is_row(&results[0]) {
            let others = self.replayable().rev().filter(|run| run.job != results[0].job).take(COARSE_PAIRS);
            let others = others.cloned().collect();
            results.extend(self.replay(others, intake)?.into_iter().filter(gave_values).map(|one| one.again));
        }
        for _ in 0..FRUITLESS {
            let replayed = self.replay(results.clone(), intake)?;
            if replayed.iter().any(gave_values) {
                return Ok(Some(
                    replayed.iter().all(|one| self.difference(&one.recorded, &one.again).is_none()),
                ));
            }
        }
        Ok(None)
    }

    /// Copies of a process share any generator that it had, and so give the same noise.
    fn refuse_shared_generator(&mut self, intake: Intake) -> Result<()> {
        if self.history.audit.reproducibility != Reproducibility::Irreproducible
            || !self.executor.backend.is_copied()
        {
            return Ok(());
        }
        self.withdraw_unvouched(intake)?;
        Err(Error::Simulator(
            "the same seed gave other values, so the function draws from a generator of its own. Its `workers` are copies of \
             one process, in which other seeds would then give the same values.\n  Take all randomness from `rng`, or use one worker."
                .to_owned(),
        ))
    }

    /// Withdraws what the changed program may have made.
    fn changed(&mut self, evidence: String, intake: Intake) -> Error {
        let withdrawn = match self.withdraw_unvouched(intake) {
            Ok(count) => count,
            Err(error) => return error,
        };
        let kept = self.history.simulations.len();
        let outcome = match withdrawn {
            0 => "No run of the changed one is mixed with them".to_owned(),
            _ => format!("The {withdrawn} latest runs may be of the changed one, and do not count"),
        };
        let cause = format!(
            "the simulator has changed since it made the folder's {kept} simulations: {evidence}.\n  {outcome}. {REMEDY}"
        );
        Error::Changed { folder: self.folder.clone(), cause }
    }

    /// Which simulations were taken on trust, and why.
    pub fn unverified(&self) -> Vec<Warning> {
        let mut doubts: BTreeSet<String> = self.doubts.clone();
        if !self.unreplayed.is_empty() {
            doubts.insert(
                "The simulator fails at runs that once succeeded, so the old simulations could not be replayed. If it has \
                 changed, they are not its own: use a new folder."
                    .to_owned(),
            );
        }
        doubts.into_iter().map(|doubt| Warning::new(Code::Unverified, doubt)).collect()
    }

    /// A warning if the seed does not decide a run.
    pub fn unseeded(&self) -> Option<Warning> {
        let lacks_seed = self.plan.program.as_ref().is_some_and(|program| !program.receives_seed());
        let is_irreproducible = self.history.audit.reproducibility == Reproducibility::Irreproducible;
        let cause = match lacks_seed {
            true if is_irreproducible || !self.plan.problem.measurement.adds_noise() => {
                "The program is not given \"{{seed}}\""
            }
            false if is_irreproducible => "The same seed gave other values",
            _ => return None,
        };
        let message = format!(
            "{cause}, so this run cannot be reproduced, and a failure cannot be told from an accident. If the simulator seeds \
             itself from the clock or by a constant, runs share their noise, and the posterior is wrong."
        );
        Some(Warning::new(Code::Unseeded, message))
    }
}
