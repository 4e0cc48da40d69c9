//! How the budget is shared among rounds, and which round is the last.

use std::ops::Range;

/// An emulator's rounds have at least this many runs, so that a few workers are kept busy.
const SMALLEST_BATCH: usize = 4;
/// After its first round, each has about this share of the budget.
const BATCHES: usize = 16;
/// With more inputs than this a single run changes little, and a round is dear, so there are half as many.
const MANY_INPUTS: usize = 40;
/// More runs from the prior than this, and 10 for each input, teach it little about the posterior.
const LARGEST_FIRST_ROUND: usize = 200;

/// Where the rounds end. The last is the budget.
#[derive(Clone, Debug)]
pub struct Schedule(Vec<usize>);

#[derive(Clone, Debug)]
pub struct Round {
    /// From 1. Round 0 is the pilot, with any table.
    pub number: usize,
    /// Of its own simulations. It trains on those before them too.
    pub ids: Range<usize>,
    pub phase: Phase,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Its model only guides the next proposals.
    Guiding,
    /// Its model gives the posterior.
    Final,
}

impl Round {
    pub fn pilot(simulations: usize) -> Self {
        Self { number: 0, ids: 0..simulations, phase: Phase::Guiding }
    }
}

impl Schedule {
    pub fn equal(budget: usize, rounds: usize) -> Self {
        Self((1..=rounds).map(|round| round * budget / rounds).collect())
    }

    /// Each round adds `growth` times the simulations so far, so that a run which settles early wastes few.
    pub fn growing(budget: usize, first: usize, growth: f64) -> Self {
        Self::stepping(budget, first, |done| (growth * done as f64) as usize)
    }

    /// A fifth of the budget from the prior, and then small batches, since each run changes where the next is wanted.
    pub fn for_emulator(budget: usize, inputs: usize) -> Self {
        let first =
            (budget / 5).min(LARGEST_FIRST_ROUND + 10 * inputs).max((inputs + 5).min(budget / 2)).max(10);
        let batches = if inputs > MANY_INPUTS { BATCHES / 2 } else { BATCHES };
        Self::stepping(budget, first, |done| (budget / batches).min(done / 2))
    }

    fn stepping(budget: usize, first: usize, step: impl Fn(usize) -> usize) -> Self {
        let ends = std::iter::successors(Some(first), |done| Some(done + step(*done).max(SMALLEST_BATCH)));
        Self(
            ends.take_while(|end| end + step(*end).max(SMALLEST_BATCH) / 2 <= budget)
                .chain([budget])
                .collect(),
        )
    }

    pub fn budget(&self) -> usize {
        self.0.last().copied().unwrap_or(0)
    }

    /// `recorded` is the first batch on record that does not begin within `last`. It is followed, whatever the
    /// schedule was when it was proposed.
    pub fn after(&self, last: &Round, recorded: Option<Range<usize>>) -> Round {
        let (number, first) = (last.number + 1, last.ids.end);
        // A remainder of less than half a round joins the next.
        let is_far_enough = |index: &usize| {
            let half = if number == 1 || *index == 0 { 0 } else { (self.0[*index] - self.0[index - 1]) / 2 };
            self.0[*index] > first + half
        };
        let scheduled = (0..self.0.len()).find(is_far_enough).map_or(self.budget(), |index| self.0[index]);
        let end = match recorded {
            Some(batch) if batch.start == first => batch.end,
            Some(later) => scheduled.min(later.start),
            None => scheduled,
        };
        let end = end.min(self.budget()).max(first);
        Round {
            number,
            ids: first..end,
            phase: if end >= self.budget() { Phase::Final } else { Phase::Guiding },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_share_the_budget_and_follow_the_record() {
        let schedule = Schedule::equal(300, 3);
        let first = schedule.after(&Round::pilot(8), None);
        assert_eq!((first.number, first.ids.clone(), first.phase), (1, 8..100, Phase::Guiding));
        assert_eq!(schedule.after(&first, Some(100..170)).ids, 100..170);
        assert_eq!(schedule.after(&first, Some(150..170)).ids, 100..150);
        let last = schedule.after(&Round { ids: 100..170, ..first }, None);
        assert_eq!((last.ids, last.phase), (170..300, Phase::Final));
    }
}
