//! How long a round's work took, and from that how long the rest of the run will take. No result depends on it.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::likelihood::Form;
use crate::rounds::design::{Phase, Round};

/// The powers of the simulations' number with which the time of a fit grows.
const NETWORKS_GROWTH: f64 = 0.3;
const EMULATOR_GROWTH: f64 = 0.7;
/// The final tempering, the chains and the checks take about as long as this many guiding temperings.
const FINAL_SAMPLING: f64 = 10.0;

#[derive(Clone, Copy)]
pub enum Work {
    /// All of the round's fit, the others included.
    Whole,
    Comparing,
    Tempering,
}

/// The seconds of each kind of work.
#[derive(Default)]
pub struct Times(Mutex<[f64; 3]>);

impl Times {
    pub fn measure<T>(&self, work: Work, perform: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = perform();
        self.0.lock().unwrap_or_else(PoisonError::into_inner)[work as usize] +=
            started.elapsed().as_secs_f64();
        result
    }

    /// For the rounds that follow the one that was timed, which had `simulations`. The final networks have `final_effort`
    /// times the effort of a guide.
    pub fn project(&self, simulations: usize, rounds: &[Round], form: Form, final_effort: f64) -> Duration {
        let [whole, comparing, tempering] = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let training = (whole - comparing - tempering).max(0.0);
        let (growth, final_effort) = match form {
            Form::Emulator => (EMULATOR_GROWTH, 1.0),
            Form::Flow | Form::Sequence => (NETWORKS_GROWTH, final_effort),
        };
        let seconds = |round: &Round| {
            let scale = (round.ids.end as f64 / simulations as f64).powf(growth);
            match round.phase {
                Phase::Guiding => scale * training + tempering,
                Phase::Final => {
                    scale * (final_effort * training + 2.0 * comparing) + FINAL_SAMPLING * tempering
                }
            }
        };
        Duration::try_from_secs_f64(rounds.iter().map(seconds).sum()).unwrap_or_default()
    }
}
