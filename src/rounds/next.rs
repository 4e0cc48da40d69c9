//! The algorithm of the rounds, as a pure function from what has happened to what should happen next.

use super::design::stopping::{self, RoundResult};
use super::design::{RecordedBatch, Round, Schedule};
use super::planning;
use crate::likelihood::{Forms, Phase, sizes};
use crate::store::record::v6::Lineage;
use crate::workflow::{Plan, Until};

/// Inherited simulations are fitted in so many steps, which truncate them and show whether they have settled.
const REVIEWED_SHARES: [f64; 3] = [1.0 / 3.0, 0.6, 1.0];

#[derive(Debug, PartialEq)]
pub enum Action {
    /// Draw θ for the round, and write them to the journal.
    Propose(Round),
    /// Start the program at those θ, and go on meanwhile.
    Simulate(Round),
    /// Wait for the simulations that the round's model is to know, and learn a likelihood from them.
    Fit(Round),
    Finish,
}

pub fn next(history: &History, rules: &Rules) -> Action {
    let History { last, is_fitted, results, .. } = history;
    if !is_fitted && rules.needs_model(last) {
        return Action::Fit(last.clone());
    }
    if last.phase == Phase::Final {
        let is_spent = last.ids.end >= rules.budget();
        return match is_spent || stopping::more_needed(results) == 0 {
            true => Action::Finish,
            // It had not settled after all, so its model only proposes the next round.
            false => Action::Fit(Round { phase: Phase::Proposal, ..last.clone() }),
        };
    }

    let mut round = rules.schedule(history).after(last, history.batch_from(last.ids.end));
    let has_later_batch = history.batch_from(round.ids.end).is_some();
    if rules.until == Until::Settled && stopping::is_settled(results) && !has_later_batch {
        round.phase = Phase::Final;
        if rules.planned.is_review(last) || rules.planned.is_review(&round) {
            // The inherited simulations are enough.
            round.ids.end = round.ids.start;
        }
    }
    match history.is_proposed(&round) {
        true => Action::Simulate(round),
        false => Action::Propose(round),
    }
}

/// What has happened so far.
pub struct History {
    /// Each batch that the journal has proposed, in order. A resumed run begins with some.
    pub batches: Vec<RecordedBatch>,
    /// The latest round that was started.
    pub last: Round,
    /// Whether a fit has been tried for it.
    is_fitted: bool,
    /// Each round that had a model.
    pub results: Vec<RoundResult>,
}

impl History {
    pub fn after_pilot(simulations: usize, batches: Vec<RecordedBatch>) -> Self {
        Self { batches, last: Round::pilot(simulations), is_fitted: false, results: Vec::new() }
    }

    pub fn simulated(&mut self, round: Round) {
        (self.last, self.is_fitted) = (round, false);
    }

    /// `result` is `None` if there was too little to learn from. It replaces any that the round had.
    pub fn fitted(&mut self, round: Round, result: Option<RoundResult>) {
        self.results.truncate(self.results_before(&round).len());
        self.results.extend(result);
        (self.last, self.is_fitted) = (round, true);
    }

    pub fn results_before(&self, round: &Round) -> &[RoundResult] {
        &self.results[..self.results.partition_point(|result| result.round.number < round.number)]
    }

    /// The first batch that starts at or after an id.
    fn batch_from(&self, id: usize) -> Option<&RecordedBatch> {
        self.batches.iter().find(|batch| batch.ids.start >= id)
    }

    fn is_proposed(&self, round: &Round) -> bool {
        round.ids.is_empty() || self.batches.iter().any(|batch| batch.ids.start == round.ids.start)
    }
}

/// What the workflow and the pilot have fixed about the rounds.
pub struct Rules {
    planned: Schedule,
    until: Until,
    /// Whether rounds may be merged once the posterior has roughly settled.
    may_shorten: bool,
    /// Whether every simulation is from the prior.
    is_amortized: bool,
    has_table: bool,
    /// An emulator's inputs, if its rounds may shrink while it searches.
    searched: Option<usize>,
}

impl Rules {
    pub fn new(plan: &Plan, forms: &Forms, budget: usize) -> Self {
        let settings = &plan.settings;
        let may_shorten = settings.rounds.is_none() && settings.until == Until::Budget;
        Self {
            planned: planning::schedule(plan, forms, budget),
            until: settings.until,
            may_shorten,
            is_amortized: settings.is_amortized(forms.profile()),
            has_table: !plan.imported.is_empty(),
            searched: Some(forms.emulated_inputs().len())
                .filter(|inputs| settings.rounds.is_none() && *inputs <= sizes::MOST_SEARCHED),
        }
    }

    /// With rounds that make no simulation, if the first `done` are inherited or the pilot's. Those that explore a new part of
    /// the prior come last, so a model that lacks them would mislead.
    pub fn reviewing(mut self, lineage: &Lineage, done: usize, explores: bool) -> Self {
        if lineage.inherited > 0 && !self.is_amortized {
            self.planned.review(done, if explores { &[1.0] } else { &REVIEWED_SHARES });
        }
        self
    }

    pub fn budget(&self) -> usize {
        self.planned.budget()
    }

    /// The planned schedule, as the results so far have shortened it.
    pub fn schedule(&self, History { results, .. }: &History) -> Schedule {
        let mut schedule = self.planned.clone();
        for (index, result) in results.iter().enumerate() {
            if self.may_shorten
                && !result.profile.picks_its_runs
                && stopping::is_roughly_settled(&results[..=index])
            {
                schedule.shorten(&result.round);
            }
        }
        if let Some(inputs) = self.searched.filter(|_| stopping::is_searching(results)) {
            schedule.search(inputs);
        }
        schedule
    }

    /// The rounds from this one on. Under `until: settled`, they end where the results so far suggest.
    pub fn expected_from(&self, round: &Round, history: &History) -> Vec<Round> {
        let mut rounds = [vec![round.clone()], self.schedule(history).rest(round)].concat();
        if self.until == Until::Settled {
            let enough = round.ids.start + stopping::more_needed(&history.results);
            // One round shows that it has settled, and one more follows.
            rounds.truncate(rounds.partition_point(|later| later.ids.end < enough) + 2);
            rounds.last_mut().into_iter().for_each(|last| last.phase = Phase::Final);
        }
        rounds
    }

    /// The pilot's few runs are worth a model only beside a table.
    fn needs_model(&self, round: &Round) -> bool {
        round.phase == Phase::Final || !self.is_amortized && (round.number > 0 || self.has_table)
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;
    use crate::base::math::matrix::Matrix;
    use crate::posterior::RoundPosterior;

    fn rules(until: Until) -> Rules {
        Rules {
            planned: Schedule::equal(600, 6),
            until,
            may_shorten: false,
            is_amortized: false,
            has_table: false,
            searched: None,
        }
    }

    /// The actions of a whole run, in short. `error` gives the error of each round's model, whose posterior stays put.
    fn actions(rules: &Rules, batches: Vec<Range<usize>>, error: fn(&Round) -> f64) -> String {
        let batches = (0..).zip(batches).map(|(round, ids)| RecordedBatch { round, ids }).collect();
        let (mut history, mut actions) = (History::after_pilot(8, batches), Vec::new());
        loop {
            match next(&history, rules) {
                Action::Propose(round) => {
                    actions.push(format!("propose {:?}", round.ids));
                    history.batches.push(RecordedBatch { round: round.number, ids: round.ids });
                    history.batches.sort_by_key(|batch| batch.ids.start);
                }
                Action::Simulate(round) => history.simulated(round),
                Action::Fit(round) => {
                    let word = if round.phase == Phase::Final { "final" } else { "fit" };
                    actions.push(format!("{word} {}", round.known()));
                    let posterior =
                        RoundPosterior::new(round.known(), &Matrix::from_fn(100, 1, |row, _| row as f64));
                    let (profile, error) = (Forms::new(None, None).profile(), Some(error(&round)));
                    history.fitted(round.clone(), Some(RoundResult { round, profile, posterior, error }));
                }
                Action::Finish => return actions.join(", "),
            }
        }
    }

    #[test]
    fn a_settled_run_has_one_more_round_unless_it_is_to_spend_its_budget() {
        assert_eq!(
            actions(&rules(Until::Settled), Vec::new(), |_| 0.1),
            "propose 8..100, fit 100, propose 100..200, fit 200, propose 200..300, final 300"
        );
        assert!(
            actions(&rules(Until::Budget), Vec::new(), |_| 0.1)
                .ends_with("fit 500, propose 500..600, final 600")
        );
    }

    #[test]
    fn a_run_goes_on_if_its_last_model_has_not_settled_after_all() {
        let actions =
            actions(&rules(Until::Settled), Vec::new(), |round| if round.number == 3 { 0.5 } else { 0.1 });
        assert!(
            actions.ends_with("final 300, fit 300, propose 300..400, fit 400, propose 400..500, final 500")
        );
    }

    #[test]
    fn models_lag_behind_the_proposals_until_the_last() {
        let lagging = Rules { planned: Schedule::equal(300, 3).lagging(50), ..rules(Until::Budget) };
        assert_eq!(
            actions(&lagging, Vec::new(), |_| 1.0),
            "propose 8..150, fit 100, propose 150..250, fit 200, propose 250..350, final 350"
        );
    }

    #[test]
    fn a_resumed_run_follows_the_journal_and_uses_all_of_it() {
        assert_eq!(
            actions(&rules(Until::Settled), vec![0..8, 8..90, 90..200, 200..300, 300..350], |_| 0.1),
            "fit 90, fit 200, fit 300, final 350"
        );
    }

    #[test]
    fn only_a_table_is_fitted_before_the_first_round_and_an_amortized_run_is_fitted_once() {
        let with_table = Rules { has_table: true, ..rules(Until::Budget) };
        assert!(actions(&with_table, Vec::new(), |_| 1.0).starts_with("fit 8, propose 8..100"));
        let amortized = Rules { is_amortized: true, planned: Schedule::equal(600, 1), ..with_table };
        assert_eq!(actions(&amortized, vec![0..8, 8..100], |_| 1.0), "propose 100..600, final 600");
    }
}
