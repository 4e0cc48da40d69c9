//! Learns the flows that an observation needs, from whichever simulations the caller chooses.

use super::Flow;
use super::likelihood::FlowLikelihood;
use super::options::FlowOptions;
use super::outline::{Outline, Summarised};
use crate::base::error::Result;
use crate::likelihood::dataset::Dataset;
use crate::problem::Observation;

pub struct FlowTrainer<'a> {
    data: &'a Dataset<'a>,
    observation: &'a Observation,
    summarised: Summarised,
    pub outline: Outline,
}

impl<'a> FlowTrainer<'a> {
    pub fn new(data: &'a Dataset<'a>, observation: &'a Observation, summarised: Summarised) -> Result<Self> {
        let outline = Outline::new(data, observation, &observation.lacking(), summarised)?;
        Ok(Self { data, observation, summarised, outline })
    }

    /// Learns from the simulations at these positions a likelihood that serves each trial of `served`.
    pub fn fit(
        &self,
        positions: &[usize],
        served: &Observation,
        options: FlowOptions,
    ) -> Result<FlowLikelihood> {
        let Self { data, observation, summarised, ref outline } = *self;
        let set = data.training_set(positions);
        let flow = Flow::fit(&set, outline, options)?;
        let (mut patterns, mut partial) = (Vec::new(), Vec::new());
        let layout = flow.layout();
        let needs_own_flow = |x: &&[f64]| !flow.serves(x) || !layout.needed_copies(x).is_empty();
        for x in served.trials.rows().filter(|_| !observation.is_absent()).filter(needs_own_flow) {
            let lacking: Vec<bool> = x.iter().map(|value| value.is_nan()).collect();
            if !patterns.contains(&lacking) {
                let outline = Outline::new(data, observation, &lacking, summarised)?;
                partial.push(Flow::fit(&set, &outline, options)?);
                patterns.push(lacking);
            }
        }
        Ok(FlowLikelihood::new(flow, partial, &data.standardiser))
    }
}
