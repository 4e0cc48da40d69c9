//! Which failures look least like facts about θ.

use crate::base::math::matrix::Matrix;
use crate::base::seed::stratified;
use crate::likelihood::nn::Scaling;
use crate::problem::Simulation;
use crate::store::JournalContents;

/// The chance that a run with no outage has a streak.
const FALSE_ALARM: f64 = 0.01;
/// The rate of failure changes from round to round, so a streak is also held against this many runs on each side.
const WINDOW: usize = 50;
/// A streak in which this many failures have repeated is no outage.
pub const CONFIRMING: usize = 2;
const NEIGHBOURS: usize = 5;
/// The runs among which neighbours are sought, and the failures that are ranked.
const MOST_LANDMARKS: usize = 256;
const MOST_RANKED: usize = 2048;

/// More failures in a row than chance explains.
pub struct Streak {
    pub ids: Vec<usize>,
}

impl Streak {
    /// The streaks that no repeats have borne out. Runs start in the order of their ids, which thus stand for time.
    pub fn all(history: &JournalContents) -> Vec<Self> {
        let (ids, failed): (Vec<usize>, Vec<bool>) =
            history.simulations.iter().map(|(id, run)| (*id, run.broke_off().is_some())).unzip();
        let count = |flags: &[bool]| flags.iter().filter(|failed| **failed).count();
        let (failures, positions) = (count(&failed), Vec::from_iter(0..ids.len()));
        let is_improbable = |run: &&[usize]| {
            let window = &failed[run[0].saturating_sub(WINDOW)..ids.len().min(run[0] + run.len() + WINDOW)];
            let rate = |failures: usize, runs: usize| {
                (failures - run.len() + 1) as f64 / (runs - run.len() + 2) as f64
            };
            let rate = rate(failures, ids.len()).max(rate(count(window), window.len()));
            ids.len() as f64 * rate.powf(run.len() as f64) < FALSE_ALARM
        };
        let is_unconfirmed = |streak: &Self| {
            streak.ids.iter().filter(|id| history.audit.confirmed.contains(id)).count() < CONFIRMING
        };
        positions
            .chunk_by(|a, b| failed[*a] && failed[*b] && ids[*a] + 1 == ids[*b])
            .filter(|run| run.len() > 1)
            .filter(is_improbable)
            .map(|run| Self { ids: run.iter().map(|position| ids[*position]).collect() })
            .filter(is_unconfirmed)
            .collect()
    }
}

/// The failures with the most successes around their θ first, and of those the undeclared ones, and then the latest.
pub fn least_expected<'a>(failures: &[&'a Simulation], history: &JournalContents) -> Vec<&'a Simulation> {
    let Some(width) = failures.first().map(|run| run.job.theta.len()) else { return Vec::new() };
    let all: Vec<&Simulation> = history.simulations.values().collect();
    let landmarks: Vec<&Simulation> =
        stratified(all.len(), MOST_LANDMARKS).map(|position| all[position]).collect();
    let Scaling(units) = Scaling::of(&Matrix::from_rows(width, landmarks.iter().map(|run| &run.job.theta)));
    let distance = |a: &Simulation, b: &Simulation| -> f64 {
        let steps = a.job.theta.iter().zip(&b.job.theta).zip(&units);
        steps.map(|((a, b), unit)| ((a - b) / unit.spread).powi(2)).sum()
    };
    let successes_around = |failure: &Simulation| {
        let others = landmarks.iter().filter(|other| other.job.id != failure.job.id);
        let mut others: Vec<(f64, &Simulation)> =
            others.map(|other| (distance(failure, other), *other)).collect();
        others.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        others.iter().take(NEIGHBOURS).filter(|(_, other)| other.broke_off().is_none()).count()
    };
    let mut ranked = failures[failures.len().saturating_sub(MOST_RANKED)..].to_vec();
    ranked.sort_by_cached_key(|run| {
        let is_undeclared = run.broke_off().is_some_and(|cause| !cause.is_declared());
        std::cmp::Reverse((successes_around(run), is_undeclared, run.job.id))
    });
    ranked
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::seed::scatter;
    use crate::problem::{Cause, Job};

    /// θ is spread over 0 to 1.
    fn history(count: usize, fails: impl Fn(usize, f64) -> bool) -> JournalContents {
        let mut history = JournalContents::default();
        for id in 0..count {
            let theta = scatter(id, 10_000) as f64 / 10_000.0;
            let failure = fails(id, theta).then(|| Box::new(Cause::Exit.because("")));
            let outputs = if failure.is_some() { Vec::new() } else { vec![vec![theta]] };
            history
                .simulations
                .insert(id, Simulation::new(Job { id, seed: 1, theta: vec![theta] }, 0.0, outputs, failure));
        }
        history
    }

    #[test]
    fn an_outage_is_a_streak_and_a_region_that_fails_is_none() {
        assert!(Streak::all(&history(2000, |_, theta| theta > 0.4)).is_empty());
        let mut interrupted = history(2000, |id, theta| theta > 0.7 || (900..930).contains(&id));
        let streaks = Streak::all(&interrupted);
        assert!(streaks.len() == 1 && (900..930).all(|id| streaks[0].ids.contains(&id)));
        interrupted.audit.confirmed.extend([901, 920]);
        assert!(Streak::all(&interrupted).is_empty());
    }

    #[test]
    fn a_failure_among_successes_is_the_least_expected() {
        let accident = (100..).find(|id| scatter(*id, 10_000) < 3000).unwrap();
        let history = history(500, |id, theta| theta > 0.6 || id == accident);
        let failures: Vec<_> = history.simulations.values().filter(|run| run.broke_off().is_some()).collect();
        assert_eq!(least_expected(&failures, &history)[0].job.id, accident);
    }
}
