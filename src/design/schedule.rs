//! How the budget is shared among rounds, and which round is the last.

use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    pub budget: usize,
    pub rounds: usize,
}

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
    /// Whether every simulation is from the prior, so that the model serves any observation.
    pub fn is_amortized(self) -> bool {
        self.rounds == 1
    }

    /// `recorded` is the first batch on record that does not begin within `last`. It is followed, whatever the
    /// schedule was when it was proposed.
    pub fn after(self, last: &Round, recorded: Option<Range<usize>>) -> Round {
        let (number, first) = (last.number + 1, last.ids.end);
        // A remainder of less than half a round joins the next.
        let shortest = if number == 1 { 0 } else { self.budget / (2 * self.rounds) };
        let mut ends = (1..=self.rounds).map(|round| round * self.budget / self.rounds);
        let scheduled = ends.find(|end| *end > first + shortest).unwrap_or(self.budget);
        let end = match recorded {
            Some(batch) if batch.start == first => batch.end,
            Some(later) => scheduled.min(later.start),
            None => scheduled,
        };
        let end = end.min(self.budget).max(first);
        Round {
            number,
            ids: first..end,
            phase: if end >= self.budget { Phase::Final } else { Phase::Guiding },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_share_the_budget_and_follow_the_record() {
        let schedule = Schedule { budget: 300, rounds: 3 };
        let first = schedule.after(&Round::pilot(8), None);
        assert_eq!((first.number, first.ids.clone(), first.phase), (1, 8..100, Phase::Guiding));
        assert_eq!(schedule.after(&first, Some(100..170)).ids, 100..170);
        assert_eq!(schedule.after(&first, Some(150..170)).ids, 100..150);
        let last = schedule.after(&Round { ids: 100..170, ..first }, None);
        assert_eq!((last.ids, last.phase), (170..300, Phase::Final));
    }
}
