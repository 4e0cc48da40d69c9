//! The round loop: propose, record, simulate, train, and at the end sample.

mod answer;
mod campaign;
mod check;
mod conclusion;
mod dataset;
mod diagnose;
mod learner;
mod lesson;
mod opening;
mod results;

pub use answer::{Conclusion, Question};
pub use campaign::Campaign;
pub use check::{Check, check};
pub use diagnose::Examination;
pub use learner::Trained;
pub use results::Results;

use crate::error::Result;
use crate::event::{Event, Stop};
use crate::seed::Seed;
use crate::store::Folder;
use crate::workflow::Plan;
use learner::Learner;

/// What stays the same throughout a run.
#[derive(Clone, Copy)]
pub struct Study<'a> {
    pub plan: &'a Plan,
    pub folder: &'a Folder,
    pub seed: Seed,
    pub stop: &'a Stop,
    pub notify: &'a (dyn Fn(Event) + Sync),
}

/// A resumed run takes the same path, and finds in the folder what is already done.
pub fn infer(study: Study, mut campaign: Campaign) -> Result<Conclusion> {
    let opening = opening::open(study, &mut campaign)?;
    let mut learner = Learner::new(study, &opening.observation);
    let (mut round, mut simulated) = (0, opening.simulations);
    study.folder.save_observation(&opening.observation)?;
    if !study.plan.imported.is_empty() {
        learner.learn(round, &campaign, simulated, false)?;
    }
    loop {
        round += 1;
        let ids = campaign.next_round(round, simulated);
        if !campaign.is_proposed(&ids) {
            campaign.record(round, ids.start, learner.propose(ids.clone())?, !learner.has_model())?;
        }
        campaign.simulate(round, ids.clone())?;
        simulated = ids.end;
        let is_last = simulated >= campaign.budget();
        learner.learn(round, &campaign, simulated, is_last)?;
        if is_last {
            return conclusion::conclude(study, &campaign, learner, &opening);
        }
    }
}
