//! Sequential neural likelihood (Papamakarios, Sterratt and Murray 2019): propose, simulate, fit, and at the end sample.

mod pilot;

use crate::analysis::{self, Analysis};
use crate::context::RunContext;
use crate::design::{Phase, Round, Schedule, proposal};
use crate::error::Result;
use crate::simulations::Simulations;
use crate::store::Origin;
use crate::training::Trainer;

/// A resumed run takes the same path, and finds in the folder what is already done.
pub fn infer(context: RunContext, mut simulations: Simulations) -> Result<Analysis> {
    let RunContext { plan, seed, .. } = context;
    let pilot = pilot::run(context, &mut simulations)?;
    let schedule = Schedule { budget: simulations.budget(), rounds: plan.settings.rounds };
    let mut trainer = Trainer::new(context, &pilot.observation);

    let mut round = Round::pilot(pilot.simulations);
    if !plan.imported.is_empty() && !schedule.is_amortized() {
        trainer.fit(&round, &simulations)?;
    }
    while round.phase != Phase::Final {
        round = schedule.after(&round, simulations.batch_from(round.ids.end).map(|batch| batch.ids()));
        if !simulations.is_proposed(&round.ids) {
            let (thetas, origin) = match trainer.propose(round.ids.len())? {
                Some(thetas) => (thetas, Origin::Posterior),
                None => (proposal::from_prior(&plan.problem.prior, round.ids.clone(), seed), Origin::Prior),
            };
            simulations.propose(round.number, round.ids.start, thetas, origin)?;
        }
        simulations.run(round.number, round.ids.clone())?;
        if round.phase == Phase::Final || !schedule.is_amortized() {
            trainer.fit(&round, &simulations)?;
        }
    }
    analysis::of_run(context, &simulations, trainer.finish()?, &pilot.observation, &pilot.warnings)
}
