//! How long a round's work took, and from that how long the rest of the run will take. No result depends on it.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::likelihood::Phase;
use crate::rounds::design::Round;

/// The final tempering, the chains and the checks take about as long as this many temperings of a proposal round.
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
pub struct Stopwatch(Mutex<[f64; 3]>);

impl Stopwatch {
    pub fn measure<T>(&self, work: Work, perform: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = perform();
        self.0.lock().unwrap_or_else(PoisonError::into_inner)[work as usize] +=
            started.elapsed().as_secs_f64();
        result
    }

    /// The round had `simulations`. The final training takes `final_effort` times as long as a proposal round's.
    pub fn timing(&self, simulations: usize, growth: f64, final_effort: f64) -> Timing {
        let [whole, comparing, tempering] = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let training = (whole - comparing - tempering).max(0.0);
        Timing { simulations, training, comparing, tempering, growth, final_effort }
    }
}

/// The seconds that one round took, and how they grow.
#[derive(Clone, Copy)]
pub struct Timing {
    simulations: usize,
    training: f64,
    comparing: f64,
    tempering: f64,
    /// The power of the number of simulations with which a fit's time grows.
    growth: f64,
    final_effort: f64,
}

impl Timing {
    pub fn project(self, rounds: &[Round]) -> Duration {
        let Self { simulations, training, comparing, tempering, growth, final_effort } = self;
        let seconds = |round: &Round| {
            let scale = (round.known() as f64 / simulations as f64).powf(growth);
            match round.phase {
                Phase::Proposal => scale * training + tempering,
                Phase::Final => {
                    scale * (final_effort * training + 2.0 * comparing) + FINAL_SAMPLING * tempering
                }
            }
        };
        Duration::try_from_secs_f64(rounds.iter().map(seconds).sum()).unwrap_or_default()
    }
}
