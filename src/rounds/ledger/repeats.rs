//! Tells accidents and outages from failures that belong to their θ, by running them again.
//!
//! The least expected failures are repeated first. The rest are believed for as long as every repeat fails too; after one
//! accident, all are repeated.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::flight::Dispatch;
use super::runner::{Intake, RECENT, Returns, Runner, Stage};
use super::suspects::{CONFIRMING, Streak, least_expected};
use crate::base::error::{Error, Result};
use crate::problem::{FailurePolicy, Job, Patience, Simulation};
use crate::store::JournalContents;
use crate::store::record::v6::Reproducibility;

/// Failures that are repeated after one batch, unless there have been accidents.
const MOST_REPEATS: usize = 64;
/// Where there are accidents, a repeat may be one too, so this many in a row must fail.
pub(super) const FRUITLESS: usize = 6;
/// The pause between tries doubles from the first to the second, and then grows with the outage.
const PAUSES: [Duration; 2] = [Duration::from_millis(50), Duration::from_secs(2)];
/// A try has at most one run for each so many of the budget.
const BUDGET_FOR_A_TRY: usize = 48;
/// By default an outage is also waited for as long as this many runs take.
const RUNS_WAITED: f32 = 10.0;

impl Runner<'_> {
    /// `returns` are those of the batch, and of any repeats that ran beside it.
    pub(super) fn settle_failures(
        &mut self,
        mut returns: Returns,
        stage: Stage,
        intake: Intake,
    ) -> Result<()> {
        let (mut fruitless, mut withdrawn, mut has_repeated) = (0, Vec::new(), false);
        loop {
            self.note_accidents(returns.recovered);
            let has_accidents = self.history.audit.accidents > 0;
            fruitless = if returns.recovered > 0 { 0 } else { fruitless + returns.failed_again.len() };
            let is_settled = !has_accidents || !self.has_exact_repeats() || fruitless >= FRUITLESS;
            if self.is_up && is_settled {
                self.confirm(&returns.failed_again);
                if has_repeated && !has_accidents {
                    return Ok(());
                }
            }

            let can_wait = stage == Stage::Earlier && self.is_expensive() && self.is_up && !has_accidents;
            let repeats = [std::mem::take(&mut withdrawn), self.suspects(stage)].concat();
            if repeats.is_empty()
                || can_wait && Streak::all(&self.history).is_empty() && self.has_all(&repeats)
            {
                return Ok(());
            } else if !self.is_up {
                (withdrawn, fruitless) = (self.await_program(intake)?, 0);
                (returns, has_repeated) = (Returns::default(), false);
                continue;
            }
            // A cluster starts jobs in any order, so the batch's own control may have come before an outage.
            let needs_control = has_accidents || self.executor.is_queued();
            let controls = if needs_control && self.executor.backend.batch_size().is_none() {
                self.controls()
            } else {
                Vec::new()
            };
            if repeats.iter().any(|job| self.history.audit.first_call.contains(&job.id)) {
                self.history.audit.reproducibility = Reproducibility::Regrouped;
            }
            returns = self.dispatch(Dispatch { repeats, controls, ..Dispatch::default() }, intake)?;
            has_repeated = true;
            self.judge(std::mem::take(&mut returns.controls), intake)?;
        }
    }

    fn has_all(&self, jobs: &[Job]) -> bool {
        jobs.iter().all(|job| self.result_of(job).is_some())
    }

    /// Whether a job is known to give the same result each time. If not, a failure that is an outcome of the model would
    /// pass for an accident, and only a streak is run again.
    fn has_exact_repeats(&self) -> bool {
        self.history.audit.is_exact() && self.executor.backend.batch_size().is_none()
    }

    fn note_accidents(&mut self, count: usize) {
        let JournalContents { audit, simulations, .. } = &mut self.history;
        let has_recovered = |id: &usize| simulations.get(id).is_some_and(|run| run.broke_off().is_none());
        if audit.accidents == 0 && count > 0 || audit.confirmed.iter().any(has_recovered) {
            // The program has been mended, or is unreliable, so that one repeat was too few.
            audit.confirmed.clear();
        }
        audit.accidents += count;
    }

    fn confirm(&mut self, ids: &[usize]) {
        let causes = ids.iter().filter_map(|id| self.history.simulations.get(id)?.broke_off());
        self.repeated_causes.extend(causes);
        self.history.audit.confirmed.extend(ids);
    }

    /// The failed jobs to repeat now.
    pub(super) fn suspects(&self, stage: Stage) -> Vec<Job> {
        let JournalContents { audit, simulations, .. } = &self.history;
        let failed: Vec<&Simulation> = simulations.values().filter(|run| run.broke_off().is_some()).collect();
        // Until something has succeeded, it is for the pilot to give up.
        if self.plan.settings.failures != FailurePolicy::Auto
            || failed.is_empty()
            || !self.has_program()
            || self.replayable().next().is_none()
        {
            return Vec::new();
        }
        let streaks = Streak::all(&self.history);
        let is_open = |run: &&Simulation| !audit.confirmed.contains(&run.job.id);
        let open: Vec<&Simulation> = failed.iter().copied().filter(is_open).collect();
        let members = |streak: &Streak| {
            streak.ids.iter().map(|id| &simulations[id]).filter(is_open).collect::<Vec<_>>()
        };
        // A program that cannot run here has added nothing to what the folder held.
        let is_unavailable = !self.unreplayed.is_empty() && self.unvouched.is_empty();

        let mut chosen: Vec<&Simulation> = Vec::new();
        if !self.has_exact_repeats() || is_unavailable {
            chosen.extend(streaks.iter().flat_map(members));
        } else {
            // One of each cause, even if it has repeated before, shows whether the program has been mended.
            let causes: BTreeSet<_> = failed.iter().filter_map(|run| run.broke_off()).collect();
            for cause in causes.difference(&self.repeated_causes) {
                let own: Vec<_> =
                    failed.iter().copied().filter(|run| run.broke_off() == Some(*cause)).collect();
                chosen.extend(least_expected(&own, &self.history).first());
            }
            for streak in &streaks {
                chosen.extend(least_expected(&members(streak), &self.history).into_iter().take(CONFIRMING));
            }
            let spare =
                self.spare(stage).min(MOST_REPEATS).saturating_sub(chosen.len() + usize::from(!self.is_up));
            if audit.accidents > 0 || open.len() <= spare {
                chosen.extend(open);
            } else if spare > 0 {
                chosen.extend(least_expected(&open, &self.history).into_iter().take(spare));
            }
        }
        chosen.retain(|run| !self.is_being_repeated(run.job.id));
        chosen.sort_by_key(|run| run.job.id);
        chosen.dedup_by_key(|run| run.job.id);
        chosen.into_iter().map(|run| run.job.clone()).collect()
    }

    /// Returns once the program gives values. If it was down, what failed meanwhile has been withdrawn, and is returned.
    fn await_program(&mut self, intake: Intake) -> Result<Vec<Job>> {
        let Some(mut failed) = self.try_program(1, intake)? else { return Ok(Vec::new()) };
        self.recall_ahead(intake)?;
        let withdrawn = self.withdraw(self.failed_in_outage())?;
        let seconds = self.replayable().rev().take(RECENT).map(|run| run.seconds).fold(0.0, f32::max);
        let patience = self.plan.settings.patience;
        let longest = patience.time().max(match patience {
            Patience::Default => Duration::from_secs_f32(RUNS_WAITED * seconds),
            _ => Duration::ZERO,
        });
        // While they fail quickly, a try has more and more runs. Those tell a program that is down from an unreliable one.
        let most_runs = if let Patience::Runs(_) = patience { 1 } else { self.budget / BUDGET_FOR_A_TRY };
        let most_tries = if let Patience::Runs(most) = patience { most } else { usize::MAX };
        let (began, mut pause, mut count, mut took) = (Instant::now(), PAUSES[0], 1, Duration::ZERO);
        for tries in 1.. {
            if tries == 2 {
                tracing::warn!(
                    "simulation {} once succeeded and now fails, so the program is down; waiting for it",
                    failed.job.id
                );
            }
            if began.elapsed() >= longest || tries >= most_tries {
                return Err(self.outage(&failed, withdrawn.len()));
            }
            self.stop.sleep(pause.saturating_sub(took))?;
            pause = (2 * pause).min(PAUSES[1].max(began.elapsed() / 20));
            let tried = Instant::now();
            let Some(again) = self.try_program(count, intake)? else { break };
            (failed, took) = (again, tried.elapsed());
            if took < PAUSES[1] {
                count = (2 * count).min(most_runs).max(1);
            }
        }
        Ok(withdrawn)
    }

    /// Replays up to `count` successes. Returns one of them if all now fail.
    fn try_program(&mut self, count: usize, intake: Intake) -> Result<Option<Simulation>> {
        let controls = self.witnesses().take(count).cloned().collect();
        let replayed = self
            .dispatch(Dispatch { controls, ends_at_success: true, ..Dispatch::default() }, intake)?
            .controls;
        let is_up = replayed.iter().any(|one| !one.again.outputs.is_empty());
        let failed = replayed.first().filter(|_| !is_up).map(|one| one.again.clone());
        if self.executor.backend.batch_size().is_none() {
            self.judge(replayed, intake)?;
        }
        self.is_up = is_up;
        Ok(failed)
    }

    /// The ids of the failures that an outage may have caused.
    fn failed_in_outage(&self) -> BTreeSet<usize> {
        let JournalContents { audit, simulations, .. } = &self.history;
        let mut ids: BTreeSet<usize> =
            Streak::all(&self.history).into_iter().flat_map(|streak| streak.ids).collect();
        if self.has_exact_repeats() {
            let latest = simulations.values().rev().take_while(|run| run.broke_off().is_some());
            let unvouched = self.unvouched.iter().filter(|id| simulations[id].broke_off().is_some());
            ids.extend(latest.map(|run| run.job.id).chain(unvouched.copied()));
        }
        ids.retain(|id| !audit.confirmed.contains(id));
        ids
    }

    fn outage(&self, failed: &Simulation, withdrawn: usize) -> Error {
        let (detail, printed) =
            failed.failure.as_ref().map_or(("", ""), |failure| (&failure.detail, &failure.printed));
        let lines = [
            format!(
                "the program is down: simulation {} once succeeded, and now fails: {detail}",
                failed.job.id
            ),
            self.executor.backend.describe(&failed.job, &self.plan.problem.inputs()),
            printed.to_owned(),
            format!(
                "  The {withdrawn} runs that failed meanwhile do not count. Every finished simulation is kept, and the same \
                 command resumes the run.\n  To wait longer, set `simulator.patience`, as in `patience: 2h`."
            ),
        ];
        Error::Simulator(lines.into_iter().filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n"))
    }
}
