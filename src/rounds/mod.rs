//! Sequential neural likelihood (Papamakarios, Sterratt and Murray 2019): propose, simulate and fit, in rounds.
//!
//! [`next::next`] decides what to do, and [`run`] does it. A few `pilot` runs come first, to show what kind of program it
//! is. The `ledger` has the simulations, `training` the models, and `design` the statistics of where to simulate.
//!
//! It may import every folder but `results` and `api`.

pub mod context;
pub mod design;
pub mod ledger;
mod next;
mod pilot;
pub mod planning;
mod proposals;
pub mod reuse;
mod training;

use crate::base::error::Result;
use crate::likelihood::Phase;
use crate::posterior::Sample;
use context::RunContext;
use design::Round;
use design::stopping::RoundResult;
use ledger::Ledger;
use next::{Action, History, Rules, next};
use pilot::Pilot;
use training::{Fit, Trainer};

/// What the rounds have come to.
pub struct FinalFit {
    pub pilot: Pilot,
    pub round: Round,
    pub fit: Fit,
    /// Particles at the posterior of `fit`.
    pub sample: Sample,
    /// Each round that had a model.
    pub history: Vec<RoundResult>,
}

/// Every action first looks in the run folder for its result, so a resumed run takes the same steps as a new one.
pub fn run(context: RunContext, ledger: &mut Ledger) -> Result<FinalFit> {
    let pilot = pilot::run(context, ledger)?;
    let rules = Rules::new(context.plan, &pilot.forms, ledger.budget()).reviewing(
        context.lineage,
        pilot.simulations,
        ledger.head_start().is_some(),
    );
    let mut history = History::after_pilot(pilot.simulations, ledger.batches());
    let mut trainer = Trainer::new(context, &pilot, rules.budget());
    loop {
        match next(&history, &rules) {
            Action::Propose(round) => {
                trainer.announce(&rules.expected_from(&round, &history));
                let proposal = trainer.propose(&round, ledger, &rules.schedule(&history).cuts())?;
                ledger.propose(round.number, round.ids.start, proposal)?;
                history.batches = ledger.batches();
            }
            Action::Simulate(round) => {
                ledger.start(&round, &rules.schedule(&history).cuts())?;
                history.simulated(round);
            }
            Action::Fit(round) => {
                match round.phase {
                    Phase::Proposal => ledger.wait_for(..round.known())?,
                    Phase::Final => ledger.wait_for(..)?,
                }
                let result = trainer.fit(&round, ledger, history.results_before(&round))?;
                history.fitted(round, result);
            }
            Action::Finish => {
                let (fit, sample) = trainer.finish()?;
                return Ok(FinalFit { pilot, round: history.last, fit, sample, history: history.results });
            }
        }
    }
}
