//! Sequential neural likelihood (Papamakarios, Sterratt and Murray 2019): propose, simulate, fit, and at the end sample.

mod pilot;

pub use pilot::Pilot;

use crate::base::error::Result;
use crate::rounds::context::RunContext;
use crate::rounds::design::{Phase, Round, stopping};
use crate::rounds::ledger::{Simulations, Stage};
use crate::rounds::training::{FinalFit, Trainer};
use crate::workflow::Until;

/// A resumed run takes the same path, and finds in the folder what is already done.
pub fn infer(context: RunContext, simulations: &mut Simulations) -> Result<(Pilot, FinalFit)> {
    let settings = &context.plan.settings;
    let pilot = pilot::run(context, simulations)?;
    simulations.read_long_outputs()?;
    let mut trainer = Trainer::new(context, &pilot.observation, pilot.method.clone(), simulations.budget());

    let mut round = Round::pilot(pilot.simulations);
    if !context.plan.imported.is_empty() {
        trainer.fit(&round, simulations)?;
    }
    while round.phase != Phase::Final {
        round =
            trainer.schedule.after(&round, simulations.batch_from(round.ids.end).map(|batch| batch.ids()));
        let is_last_on_record = simulations.batch_from(round.ids.end).is_none();
        let may_stop_early = settings.until == Until::Settled
            && round.phase == Phase::Guiding
            && is_last_on_record
            && stopping::is_settled(&trainer.history);
        if may_stop_early {
            round.phase = Phase::Final;
        }
        if !simulations.is_proposed(&round.ids) {
            let proposal = trainer.propose(&round)?;
            simulations.propose(round.number, round.ids.start, proposal.thetas, proposal.origin)?;
        }
        let stage = if round.phase == Phase::Final { Stage::Last } else { Stage::Earlier };
        simulations.run(round.number, round.ids.clone(), stage)?;
        if may_stop_early {
            if trainer.fit_if_settled(&round, simulations)? {
                break;
            }
            round.phase = Phase::Guiding;
        }
        trainer.fit(&round, simulations)?;
    }
    let last = trainer.finish()?;
    Ok((pilot, last))
}
