//! A catalogue: a Poisson number of sources, with a power-law flux above a threshold of 1 and a colour that
//! depends on it.

use rand_distr::{Distribution, Pareto, Poisson};

use super::image::{self, Imager, Layout};
use crate::case::{Case, Reference};
use crate::prior::{self, Prior};
use crate::{Rng, noise};

const COLOUR_SD: f64 = 0.3;

struct Sources;

pub fn case(rng: &mut Rng) -> Case {
    let parameters = vec![
        Prior::LogUniform { min: 60.0, max: 350.0 }.named("expected"),
        Prior::Uniform { min: 0.8, max: 3.0 }.named("index"),
        Prior::Uniform { min: -1.0, max: 1.0 }.named("colour"),
        Prior::Uniform { min: -0.5, max: 0.5 }.named("reddening"),
    ];
    let layout = Layout { keys: "shape: [any, 2]".to_owned(), columns: 2 };
    image::observe(parameters, Sources, layout, Reference::Importance, rng)
}

impl Imager for Sources {
    fn simulate(&self, theta: &[f64], rng: &mut Rng) -> Vec<f64> {
        let count = Poisson::new(theta[0]).expect("the mean is positive").sample(rng) as usize;
        let fluxes = Pareto::new(1.0, theta[1]).expect("the index is positive");
        let source = |_| {
            let flux: f64 = fluxes.sample(rng);
            [flux, theta[2] + theta[3] * flux.ln() + COLOUR_SD * prior::normal(rng)]
        };
        (0..count).flat_map(source).collect()
    }

    fn log_likelihood(&self, theta: &[f64], values: &[f64]) -> f64 {
        let [expected, index, colour, reddening] = std::array::from_fn(|at| theta[at]);
        let source = |row: &[f64]| {
            let magnitude = row[0].ln();
            (expected * index).ln() - index * magnitude
                + noise::normal(row[1], colour + reddening * magnitude, COLOUR_SD)
        };
        values.chunks(2).map(source).sum::<f64>() - expected
    }
}
