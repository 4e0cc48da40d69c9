//! The time that a whole command has left, from its events.

use std::time::{Duration, Instant};

use simfer::Event;

/// A rate that is measured over less than this says little, and neither does an estimate that is shorter.
const SHORTEST: Duration = Duration::from_secs(1);
/// Until a model has been trained, simulations that take this long are taken to be most of the run.
const OUTLASTS_TRAINING: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct TimeEstimate {
    /// Simulations, or the observations that `infer` answers.
    counted: Option<PhaseCount>,
    /// The time that those have taken, and how many they are.
    counting: Duration,
    timed: usize,
    /// What was left of the other work at the last event, if that is known.
    computing: Option<Duration>,
    /// The simulations that the run is likely to end with, if that is known.
    expected: Option<usize>,
    last: Option<Last>,
}

#[derive(Clone, Copy)]
struct PhaseCount {
    done: usize,
    total: usize,
    /// Whether training follows.
    is_of_run: bool,
}

#[derive(Clone, Copy)]
struct Last {
    at: Instant,
    was_counted: bool,
}

impl TimeEstimate {
    pub fn record(&mut self, event: &Event, now: Instant) {
        self.computing = self.computing_at(now);
        let count = match *event {
            Event::Simulated { round, done, total, .. } => {
                Some(PhaseCount { done, total, is_of_run: round > 0 })
            }
            Event::Inferred { done, total, .. } => Some(PhaseCount { done, total, is_of_run: false }),
            _ => None,
        };
        if let Event::Planned { computing, expected, .. } = *event {
            self.expected = Some(expected);
            // One round may have had extra work, so a rise is only half believed.
            let before = self.computing.filter(|before| (SHORTEST..computing).contains(before));
            let blend = |before: Duration| before.mul_f64(computing.div_duration_f64(before).sqrt());
            self.computing = Some(before.map_or(computing, blend));
        }
        match (count, self.counted, self.last) {
            (Some(count), Some(before), _) if count.total != before.total => *self = Self::default(),
            (Some(count), Some(before), Some(last)) => {
                // Simulations that end while a model is trained add no time of their own.
                self.counting += if last.was_counted { now - last.at } else { Duration::ZERO };
                self.timed += count.done.saturating_sub(before.done);
            }
            _ => {}
        }
        self.counted = count.or(self.counted);
        self.last = Some(Last { at: now, was_counted: count.is_some() });
    }

    fn computing_at(&self, now: Instant) -> Option<Duration> {
        let spent = self.last.filter(|last| !last.was_counted).map_or(Duration::ZERO, |last| now - last.at);
        Some(self.computing?.saturating_sub(spent))
    }

    /// The time that is left: `None` while it is not known, or once it has been overrun.
    pub fn left(&self, now: Instant) -> Option<Duration> {
        let PhaseCount { done, total, is_of_run } = self.counted?;
        let total = self.expected.unwrap_or(total);
        let counting = self.counting.mul_f64(total.saturating_sub(done) as f64 / self.timed.max(1) as f64);
        let is_rate_known = self.timed > 0 && self.counting >= SHORTEST;
        let left = match self.computing_at(now) {
            Some(computing) => counting + computing,
            None if is_rate_known && (!is_of_run || counting >= OUTLASTS_TRAINING) => counting,
            None => return None,
        };
        (left >= SHORTEST).then_some(left)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// After events at those seconds, and at the last of them.
    fn seconds_left(events: &[(u64, Event)]) -> Option<u64> {
        let (start, mut estimate) = (Instant::now(), TimeEstimate::default());
        let at = |seconds: u64| start + Duration::from_secs(seconds);
        events.iter().for_each(|(seconds, event)| estimate.record(event, at(*seconds)));
        estimate.left(at(events.last()?.0)).map(|left| left.as_secs())
    }

    #[test]
    fn the_time_left_counts_the_simulations_and_the_training_to_come() {
        let simulated = |done| Event::Simulated { round: 1, done, total: 800 };
        let events = [
            (0, simulated(0)),
            (2, simulated(100)),
            (2, Event::Trained { round: 1, done: 0, total: 1 }),
            (
                7,
                Event::Planned {
                    round: 2,
                    done: 100,
                    total: 800,
                    expected: 800,
                    computing: Duration::from_secs(30),
                },
            ),
        ];
        assert_eq!(seconds_left(&events[..3]), None);
        assert_eq!(seconds_left(&events), Some(14 + 30));
    }

    #[test]
    fn a_run_that_has_settled_has_only_its_last_round_left() {
        let simulated = |done| Event::Simulated { round: 1, done, total: 800 };
        let planned =
            Event::Planned { round: 2, done: 100, total: 800, expected: 150, computing: Duration::ZERO };
        assert_eq!(seconds_left(&[(0, simulated(0)), (10, simulated(100)), (10, planned)]), Some(5));
    }

    #[test]
    fn slow_simulations_are_an_estimate_by_themselves() {
        let simulated = |done| Event::Simulated { round: 1, done, total: 101 };
        assert_eq!(seconds_left(&[(0, simulated(0)), (60, simulated(1))]), Some(6000));
    }
}
