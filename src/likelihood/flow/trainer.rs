//! Learns the flows that an observation needs, from whichever simulations the caller chooses.

use super::Flow;
use super::likelihood::FlowLikelihood;
use super::options::FlowOptions;
use super::outline::Outline;
use crate::base::error::Result;
use crate::likelihood::dataset::Dataset;
use crate::problem::Observation;

impl FlowLikelihood {
    /// Learns from the simulations at these positions. `served` are those trials of `observation` that it must serve.
    pub fn fit(
        data: &Dataset,
        positions: &[usize],
        outline: &Outline,
        observation: &Observation,
        served: &Observation,
        options: FlowOptions,
    ) -> Result<Self> {
        let (set, lacking_some) = (data.training_set(positions), data.partial_set(positions));
        let flow = Flow::fit_with_partial(&set, &lacking_some, outline, options)?;
        let (mut patterns, mut partial) = (Vec::new(), Vec::new());
        let layout = flow.layout();
        let needs_own_flow = |x: &&[f64]| !flow.serves(x) || !layout.needed_copies(x).is_empty();
        for x in served.trials.rows().filter(|_| !observation.is_absent()).filter(needs_own_flow) {
            let lacking: Vec<bool> = x.iter().map(|value| value.is_nan()).collect();
            if !patterns.contains(&lacking) {
                let outline = Outline::without(data, observation, &lacking, outline.summarised)?;
                partial.push(Flow::fit_with_partial(&set, &lacking_some, &outline, options)?);
                patterns.push(lacking);
            }
        }
        Ok(Self::new(flow, partial, &data.standardiser))
    }
}
