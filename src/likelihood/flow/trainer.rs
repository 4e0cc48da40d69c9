//! Learns the flows that an observation needs, from whichever simulations the caller chooses.

use super::Flow;
use super::likelihood::FlowLikelihood;
use super::options::FlowOptions;
use super::outline::Outline;
use crate::error::Result;
use crate::likelihood::dataset::Dataset;
use crate::matrix::Matrix;
use crate::problem::Observation;

pub struct FlowTrainer<'a> {
    data: &'a Dataset<'a>,
    observation: &'a Observation,
    options: FlowOptions<'a>,
    outline: Outline,
}

impl<'a> FlowTrainer<'a> {
    pub fn new(
        data: &'a Dataset<'a>,
        observation: &'a Observation,
        options: FlowOptions<'a>,
    ) -> Result<Self> {
        let outline = Outline::new(&data.successes, data.measurement, observation, &observation.lacking())?;
        Ok(Self { data, observation, options, outline })
    }

    /// Learns from the simulations at these positions a likelihood that serves each of `trials`.
    pub fn fit(&self, positions: &[usize], trials: &Matrix) -> Result<FlowLikelihood> {
        let Self { data, observation, options, ref outline } = *self;
        let set = data.training_set(positions);
        let flow = Flow::fit(&set, outline, options)?;
        let (mut patterns, mut partial) = (Vec::new(), Vec::new());
        let layout = flow.layout();
        let needs_own_flow = |x: &&[f64]| !flow.serves(x) || !layout.needed_copies(x).is_empty();
        for x in trials.rows().filter(|_| !observation.is_absent()).filter(needs_own_flow) {
            let lacking: Vec<bool> = x.iter().map(|value| value.is_nan()).collect();
            if !patterns.contains(&lacking) {
                let outline = Outline::new(&data.successes, data.measurement, observation, &lacking)?;
                partial.push(Flow::fit(&set, &outline, options)?);
                patterns.push(lacking);
            }
        }
        Ok(FlowLikelihood::new(flow, partial, &data.standardiser))
    }
}
