//! How the budget is shared among rounds, which round is the last, and how far the simulations run ahead of the models.

use std::ops::Range;

use serde::Serialize;

use crate::likelihood::Phase;

/// An emulator's rounds have at least this many runs, so that a few workers are kept busy.
const SMALLEST_BATCH: usize = 4;
/// While it searches, they have a third of their usual runs, and no fewer than this.
const SMALLEST_SEARCH: usize = 8;
/// After its first round, each has about this share of the budget.
const BATCHES: usize = 16;
/// With more inputs than this a single run changes little, and a round is expensive, so there are half as many.
const MANY_INPUTS: usize = 40;
/// More runs from the prior than this, and 10 for each input, teach it little about the posterior.
const LARGEST_FIRST_ROUND: usize = 200;

const FIRST_TRUNCATED_ROUND: usize = 3;
const UNTRUNCATED_ROUND: usize = 5;
const LARGE_ROUND: usize = 500;

/// Where the rounds end. The last is the budget.
#[derive(Clone, Debug)]
pub struct Schedule {
    ends: Vec<usize>,
    /// A proposal round's model leaves out this many of the latest simulations, which run while it is trained.
    lag: usize,
    /// The first rounds make no simulation, and learn from so many of those that are there.
    reviews: Vec<usize>,
    /// This proposal round trains on everything again, so that a mode that was lost early can come back.
    untruncated: usize,
    /// The size of the next round, if it is to be a small one of a search.
    searching: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Round {
    /// Rounds count from 1. Round 0 is the pilot, with any table.
    pub number: usize,
    /// The ids of the round's own simulations.
    pub ids: Range<usize>,
    /// How many of the simulations up to its end its model does without, unless it is the last.
    pub lag: usize,
    pub phase: Phase,
    /// Whether it is the one that trains on everything again, unless it is the last.
    pub is_untruncated: bool,
    /// Whether it is a small one, since the emulator is still looking for the posterior.
    pub is_searching: bool,
}

/// A batch that the journal has proposed.
#[derive(Clone, Debug)]
pub struct RecordedBatch {
    pub round: usize,
    pub ids: Range<usize>,
}

impl Round {
    pub fn pilot(simulations: usize) -> Self {
        Self {
            number: 0,
            ids: 0..simulations,
            lag: 0,
            phase: Phase::Proposal,
            is_untruncated: false,
            is_searching: false,
        }
    }

    /// Its model learns from the simulations before this id.
    pub fn known(&self) -> usize {
        if self.phase == Phase::Final { self.ids.end } else { self.ids.end - self.lag }
    }

    /// Whether networks may leave out the simulations that are far from the posterior.
    pub fn may_truncate(&self) -> bool {
        self.number >= FIRST_TRUNCATED_ROUND && (!self.is_untruncated || self.phase == Phase::Final)
    }
}

impl Schedule {
    fn of(ends: Vec<usize>) -> Self {
        Self { ends, lag: 0, reviews: Vec::new(), untruncated: UNTRUNCATED_ROUND, searching: None }
    }

    pub fn equal(budget: usize, rounds: usize) -> Self {
        Self::of((1..=rounds).map(|round| round * budget / rounds).collect())
    }

    /// Each round adds `growth` times the simulations so far, so that a run which settles early wastes few.
    /// It adds no fewer than `least`.
    pub fn growing(budget: usize, first: usize, growth: f64, least: usize) -> Self {
        Self::stepping(budget, first, |done| least.max((growth * done as f64) as usize))
    }

    /// A fifth of the budget from the prior, and then small batches, since each run changes where the next is wanted.
    pub fn of_small_batches(budget: usize, inputs: usize, least: usize) -> Self {
        let first =
            (budget / 5).min(LARGEST_FIRST_ROUND + 10 * inputs).max((inputs + 5).min(budget / 2)).max(10);
        let batches = if inputs > MANY_INPUTS { BATCHES / 2 } else { BATCHES };
        Self::stepping(budget, first, |done| (budget / batches).min(done / 2).max(least))
    }

    fn stepping(budget: usize, first: usize, step: impl Fn(usize) -> usize) -> Self {
        let ends = std::iter::successors(Some(first), |done| Some(done + step(*done).max(SMALLEST_BATCH)));
        Self::of(
            ends.take_while(|end| end + step(*end).max(SMALLEST_BATCH) / 2 <= budget)
                .chain([budget])
                .collect(),
        )
    }

    /// The schedule for a budget that is larger by `lag`. Its models learn from as many simulations as these would.
    pub fn lagging(self, lag: usize) -> Self {
        Self { ends: self.ends.iter().map(|end| end + lag).collect(), lag, ..self }
    }

    /// Adds a round for each of these shares of the `done` simulations.
    pub fn review(&mut self, done: usize, shares: &[f64]) {
        self.reviews = shares.iter().map(|share| (share * done as f64) as usize).collect();
    }

    pub fn is_review(&self, round: &Round) -> bool {
        (1..=self.reviews.len()).contains(&round.number)
    }

    pub fn first_end(&self) -> usize {
        self.ends[0]
    }

    /// The size of the first round that is proposed from a model, or of the only one.
    pub fn batch(&self) -> usize {
        self.ends.get(1).map_or(self.budget(), |second| second - self.ends[0])
    }

    /// How many simulations each planned model learns from.
    pub fn cuts(&self) -> Vec<usize> {
        self.ends[..self.ends.len() - 1].iter().map(|end| end - self.lag).collect()
    }

    /// For a posterior that has roughly settled by the end of `last`. Large rounds then only cost time, so the rest of the budget
    /// goes to the untruncated round, if that is still to come, and the final one.
    pub fn shorten(&mut self, last: &Round) {
        let (done, budget) = (last.ids.end, self.budget());
        let remaining = self.ends.iter().filter(|end| **end > done).count();
        let kept = if last.number < self.untruncated { 2 } else { 1 };
        if last.ids.len() >= LARGE_ROUND && remaining > kept {
            self.ends.retain(|end| *end <= done);
            self.ends.extend((1..=kept).map(|round| done + round * (budget - done) / kept));
            self.untruncated = self.untruncated.min(last.number + 1);
        }
    }

    /// For an emulator that is still looking for the posterior, which takes many steps in turn. Many workers keep their batches.
    pub fn search(&mut self, inputs: usize) {
        let size = (inputs + 1).max(self.batch() / 3).max(SMALLEST_SEARCH);
        self.searching = (size < self.batch() && 2 * self.lag <= 3 * self.batch()).then_some(size);
    }

    pub fn budget(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    /// The rounds that are planned to follow this one.
    pub fn rest(&self, last: &Round) -> Vec<Round> {
        let usual = Self { searching: None, ..self.clone() };
        let next = |round: &Round| (round.phase != Phase::Final).then(|| usual.after(round, None));
        std::iter::successors(next(last), next).collect()
    }

    /// `recorded` is the first batch on record that does not begin within `last`. It is followed, whatever the
    /// schedule was when it was proposed.
    pub fn after(&self, last: &Round, recorded: Option<&RecordedBatch>) -> Round {
        let (number, first) = (last.number + 1, last.ids.end);
        let is_untruncated = number == self.untruncated;
        if let Some(known) = self.reviews.get(number - 1) {
            let phase = if *known >= self.budget() { Phase::Final } else { Phase::Proposal };
            return Round {
                number,
                ids: first..first,
                lag: first - known,
                phase,
                is_untruncated,
                is_searching: false,
            };
        }
        // A remainder of less than half a round joins the next.
        let is_far_enough = |index: &usize| {
            let half =
                if number == 1 || *index == 0 { 0 } else { (self.ends[*index] - self.ends[index - 1]) / 2 };
            self.ends[*index] > first + half
        };
        let scheduled =
            (0..self.ends.len()).find(is_far_enough).map_or(self.budget(), |index| self.ends[index]);
        let searching = self.searching.filter(|size| first + size + self.batch() / 2 < self.budget());
        let scheduled = searching.map_or(scheduled, |size| first + size);
        let end = match recorded {
            // The pilot and its head start have made the whole of the first round.
            _ if number == 1 && first >= self.ends[0] && recorded.is_none_or(|batch| batch.round > 1) => {
                first
            }
            Some(batch) if batch.ids.start == first => batch.ids.end,
            Some(later) => scheduled.min(later.ids.start),
            None => scheduled,
        };
        let end = end.min(self.budget()).max(first);
        let phase = if end >= self.budget() { Phase::Final } else { Phase::Proposal };
        // A round on record may be smaller than the lag.
        let lag =
            self.lag.min(end.saturating_sub(self.reviews.last().copied().unwrap_or(self.ends[0] - self.lag)));
        let lag = match searching {
            Some(size) => lag.min(size / 2),
            None if last.is_searching => lag.min(end - first),
            None => lag,
        };
        Round { number, ids: first..end, lag, phase, is_untruncated, is_searching: searching.is_some() }
    }
}

/// The ids in stretches that end at the `cuts`, which are in order. There is always one.
pub fn split(ids: Range<usize>, cuts: &[usize]) -> Vec<Range<usize>> {
    let inner = cuts.iter().copied().filter(|cut| ids.start < *cut && *cut < ids.end);
    let bounds: Vec<usize> = [ids.start].into_iter().chain(inner).chain([ids.end]).collect();
    bounds.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_share_the_budget_and_follow_the_record() {
        let schedule = Schedule::equal(300, 3);
        let first = schedule.after(&Round::pilot(8), None);
        assert_eq!((first.number, first.ids.clone(), first.phase), (1, 8..100, Phase::Proposal));
        assert_eq!(schedule.after(&first, Some(&RecordedBatch { round: 2, ids: 100..170 })).ids, 100..170);
        assert_eq!(schedule.after(&first, Some(&RecordedBatch { round: 3, ids: 150..170 })).ids, 100..150);
        let last = schedule.after(&Round { ids: 100..170, ..first }, None);
        assert_eq!((last.ids, last.phase), (170..300, Phase::Final));
    }

    #[test]
    fn a_round_that_becomes_the_last_may_truncate() {
        let fourth = Round { number: 4, ..Round::pilot(400) };
        let fifth = Schedule::equal(800, 8).after(&fourth, None);
        assert!(!fifth.may_truncate() && Round { phase: Phase::Final, ..fifth }.may_truncate());
    }

    /// Each round's end, and whether it may truncate.
    fn rounds_if_settled_from(settled: usize, budget: usize) -> Vec<(usize, bool)> {
        let (mut schedule, mut round, mut rounds) = (Schedule::equal(budget, 8), Round::pilot(8), Vec::new());
        while round.phase != Phase::Final {
            if round.number >= settled {
                schedule.shorten(&round);
            }
            round = schedule.after(&round, None);
            rounds.push((round.ids.end, round.may_truncate()));
        }
        rounds
    }

    #[test]
    fn a_settled_run_of_large_rounds_ends_after_one_that_is_untruncated() {
        assert_eq!(rounds_if_settled_from(2, 8000)[2..], [(5000, false), (8000, true)]);
        assert_eq!(rounds_if_settled_from(5, 8000)[4..], [(5000, false), (8000, true)]);
        assert_eq!(rounds_if_settled_from(2, 800).len(), 8);
    }
}
