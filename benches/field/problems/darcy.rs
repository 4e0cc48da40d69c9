//! The heads at some wells of an aquifer, whose parameters are the modes of its field.

use std::sync::Arc;

use nalgebra::DVector;
use rand::SeedableRng;

use super::aquifer::{Aquifer, CELLS, NOISE_SD};
use crate::case::{Case, Reference, Simulator};
use crate::exact::{LeastSquares, Linearised};
use crate::prior::{self, Prior};
use crate::{Rng, noise};

pub struct Size {
    pub modes: usize,
    pub wells: usize,
}

pub fn case(Size { modes, wells }: Size, rng: &mut Rng) -> Case {
    let prior = Prior::Normal { mean: 0.0, sd: 1.0 };
    let parameters: Vec<_> = (1..=modes).map(|mode| prior.named(format!("mode{mode}"))).collect();
    let truth = prior::sample(&parameters, rng);
    let wells = rand::seq::index::sample(&mut Rng::seed_from_u64(0), CELLS, wells).into_vec();
    let aquifer = Arc::new(Aquifer::heterogeneous(modes, wells));
    let observed: Vec<f64> =
        aquifer.heads(&truth).iter().map(|head| head + NOISE_SD * prior::normal(rng)).collect();
    let survey = Arc::new(Survey { aquifer: aquifer.clone(), observed });
    Case {
        parameters,
        sections: format!(
            "outputs:\n  head: {{noise: {{normal: {{sd: {NOISE_SD}}}}}}}\nobserved:\n  head: {:?}",
            survey.observed
        ),
        files: Vec::new(),
        simulator: Simulator::deterministic(move |theta| aquifer.heads(theta)),
        reference: Reference::Hmc(survey.clone()),
        log_likelihood: Box::new(move |theta| {
            let heads = survey.aquifer.heads(theta);
            noise::independent(&survey.observed, &heads, |head, mean| noise::normal(head, mean, NOISE_SD))
        }),
        truth: Some(truth),
    }
}

struct Survey {
    aquifer: Arc<Aquifer>,
    observed: Vec<f64>,
}

impl LeastSquares for Survey {
    fn linearise(&self, z: &DVector<f64>) -> Linearised<'_> {
        let flow = self.aquifer.solve(z.as_slice());
        let wells = self.observed.iter().zip(&self.aquifer.wells);
        let residuals: Vec<f64> =
            wells.map(|(head, &well)| (head - flow.pressure[well]) / NOISE_SD).collect();
        Linearised {
            residuals: residuals.into(),
            adjoint: Box::new(move |weights| self.aquifer.gradient(&flow, weights.as_slice()) / NOISE_SD),
        }
    }
}
