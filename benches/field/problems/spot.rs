//! A faint source in an image of Poisson counts. Its place is drawn anew for each image, and is no parameter.

use rand::RngExt;
use rand_distr::{Distribution, Poisson};

use super::image::{self, Imager, Layout};
use crate::Rng;
use crate::case::{Case, Reference};
use crate::prior::Prior;

const SIDE: usize = 24;
/// The source is on one of this many places along each axis, half a pixel apart, and clear of the edges.
const PLACES: usize = 32;
const MARGIN: f64 = 4.0;

struct Spot;

pub fn case(rng: &mut Rng) -> Case {
    let parameters = vec![
        Prior::Uniform { min: 1.0, max: 4.0 }.named("background"),
        Prior::Uniform { min: 2.0, max: 10.0 }.named("peak"),
        Prior::Uniform { min: 0.8, max: 2.0 }.named("width"),
    ];
    image::observe(parameters, Spot, Layout::square(SIDE), Reference::Importance, rng)
}

/// Along one axis.
fn profile(place: usize, width: f64) -> [f64; SIDE] {
    std::array::from_fn(|pixel| (-0.5 * ((pixel as f64 - MARGIN - 0.5 * place as f64) / width).powi(2)).exp())
}

impl Imager for Spot {
    fn simulate(&self, theta: &[f64], rng: &mut Rng) -> Vec<f64> {
        let [down, across] = [(); 2].map(|()| profile(rng.random_range(0..PLACES), theta[2]));
        let rates = down.iter().flat_map(|a| across.map(|b| theta[0] + theta[1] * a * b));
        rates.map(|rate| Poisson::new(rate).expect("the rate is positive").sample(rng)).collect()
    }

    fn log_likelihood(&self, theta: &[f64], counts: &[f64]) -> f64 {
        let [background, peak, width] = std::array::from_fn(|index| theta[index]);
        let profiles: Vec<[f64; SIDE]> = (0..PLACES).map(|place| profile(place, width)).collect();
        // Against an image with no source.
        let log_ratio = |down: &[f64; SIDE], across: &[f64; SIDE]| {
            let sources = down.iter().flat_map(|a| across.map(|b| peak * a * b));
            let lit = sources.zip(counts).filter(|(source, _)| *source > 1e-3);
            lit.map(|(source, count)| count * (source / background).ln_1p() - source).sum::<f64>()
        };
        let ratios: Vec<f64> =
            profiles.iter().flat_map(|down| profiles.iter().map(|across| log_ratio(down, across))).collect();
        let top = ratios.iter().copied().fold(f64::MIN, f64::max);
        let unlit: f64 = counts.iter().map(|count| count * background.ln() - background).sum();
        unlit + top + ratios.iter().map(|ratio| (ratio - top).exp()).sum::<f64>().ln()
    }
}
