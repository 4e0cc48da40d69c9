//! Brief training, for the unit tests.

use super::Dataset;
use super::flow::{FlowLikelihood, FlowOptions, Outline, Parents, Summarised};
use super::nn::ensemble::Effort;
use crate::base::event::Stop;
use crate::base::seed::Seed;
use crate::testing::first_as_observed;

pub fn brief(stop: &Stop) -> FlowOptions<'_> {
    FlowOptions {
        architecture: None,
        effort: Effort::new(2, 0.5),
        parents: Parents::Tested,
        seed: Seed::new(2),
        stop,
        progress: &|_, _| {},
    }
}

/// Briefly trained on every simulation.
pub fn flow(data: &Dataset) -> FlowLikelihood {
    let (observation, all) = (first_as_observed(data), Vec::from_iter(0..data.len()));
    let outline = Outline::of(data, &observation, Summarised::Declared).unwrap();
    FlowLikelihood::fit(data, &all, &outline, &observation, &observation, brief(&Stop::new())).unwrap()
}
