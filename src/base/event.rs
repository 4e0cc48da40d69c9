//! What passes between a running engine and its caller: progress outwards, a stop request inwards.

use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use crate::base::error::{Error, Result};

/// The checks, the tables and the report.
pub(crate) const CONCLUDING_STEPS: usize = 3;
const LOOK_FOR_STOP: Duration = Duration::from_millis(50);

/// How far a run has come.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// A simulation has ended.
    #[non_exhaustive]
    Simulated {
        /// The round, from 1; 0 for the simulations of a diagnosis or a forecast.
        round: usize,
        /// Simulations so far in the whole run, failed ones included.
        done: usize,
        /// The simulation budget.
        total: usize,
    },
    /// Training has begun, or one more output has been learnt.
    #[non_exhaustive]
    Trained {
        /// The round, from 1; 0 for the proposal that `infer_each` learns.
        round: usize,
        /// Outputs learnt so far in this round.
        done: usize,
        /// Outputs to learn.
        total: usize,
    },
    /// Particles have taken one more stage from the prior towards a posterior.
    #[non_exhaustive]
    Tempered {
        /// Stages so far.
        done: usize,
        /// Stages in all, as far as can be foreseen.
        total: usize,
    },
    /// A round has its model, and the next is being planned.
    #[non_exhaustive]
    Planned {
        /// The next round.
        round: usize,
        /// Simulations so far.
        done: usize,
        /// The simulation budget.
        total: usize,
        /// The simulations that the run is likely to end with. `until: settled` may leave some of the budget.
        expected: usize,
        /// Roughly how long the rest of the run will take, apart from its simulations.
        computing: Duration,
    },
    /// The checks have begun, or the writing of the tables, or that of the report.
    #[non_exhaustive]
    Concluded {
        /// How many of those steps are done.
        done: usize,
        /// Steps in all.
        total: usize,
    },
    /// The final chains have advanced. `total` grows when they have to run longer.
    #[non_exhaustive]
    Sampled {
        /// Steps taken by each chain.
        done: usize,
        /// Steps planned.
        total: usize,
    },
    /// One more predicted value has been learnt.
    #[non_exhaustive]
    Predicted {
        /// Values so far.
        done: usize,
        /// Values in all.
        total: usize,
    },
    /// One more row of a table, or one more test observation, has its posterior.
    #[non_exhaustive]
    Inferred {
        /// Rows so far.
        done: usize,
        /// Rows in all.
        total: usize,
    },
}

impl Event {
    /// The stage in words, such as `round 2: training`.
    pub fn stage(&self) -> String {
        match self {
            Self::Simulated { round: 0, .. } => "simulating".to_owned(),
            Self::Simulated { round, .. } => format!("round {round}: simulating"),
            Self::Trained { round: 0, .. } => "learning a proposal".to_owned(),
            Self::Tempered { .. } => "tempering".to_owned(),
            Self::Planned { round, .. } => format!("round {round}: planning"),
            Self::Concluded { .. } => "checking and writing".to_owned(),
            Self::Trained { round, .. } => format!("round {round}: training"),
            Self::Sampled { .. } => "sampling the posterior".to_owned(),
            Self::Inferred { .. } => "inferring".to_owned(),
            Self::Predicted { .. } => "learning predictions".to_owned(),
        }
    }

    /// How much of its stage is done, and how much there is.
    pub fn counts(&self) -> (usize, usize) {
        match *self {
            Self::Simulated { done, total, .. }
            | Self::Trained { done, total, .. }
            | Self::Planned { done, total, .. }
            | Self::Tempered { done, total }
            | Self::Concluded { done, total }
            | Self::Sampled { done, total }
            | Self::Inferred { done, total }
            | Self::Predicted { done, total } => (done, total),
        }
    }
}

/// Asks a run to stop, from any thread. Clones share one request.
#[derive(Clone, Debug, Default)]
pub struct Stop(CancellationToken);

impl Stop {
    /// A handle on which no stop has been requested.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes the run end its simulators and return [`Error::Stopped`].
    pub fn request(&self) {
        self.0.cancel();
    }

    /// Whether [`Stop::request`] has been called.
    pub fn is_requested(&self) -> bool {
        self.0.is_cancelled()
    }

    /// A handle that is requested with this one, and can also be requested alone.
    pub(crate) fn child(&self) -> Self {
        Self(self.0.child_token())
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.is_requested() { Err(Error::Stopped) } else { Ok(()) }
    }

    pub(crate) fn sleep(&self, time: Duration) -> Result<()> {
        let began = Instant::now();
        while let Some(left) = time.checked_sub(began.elapsed()).filter(|_| !self.is_requested()) {
            std::thread::sleep(left.min(LOOK_FOR_STOP));
        }
        self.check()
    }

    pub(crate) async fn requested(&self) {
        self.0.cancelled().await;
    }
}
