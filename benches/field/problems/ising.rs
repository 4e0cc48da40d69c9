//! The Ising model on a torus, by Swendsen and Wang's (1987) clusters, with Kaufman's (1949) partition function.

use std::f64::consts::PI;

use rand::RngExt;

use super::image::{self, Imager, Layout};
use crate::Rng;
use crate::case::{Case, Reference};
use crate::prior::Prior;

const SIDE: usize = 32;
/// Some fifteen autocorrelation times at the critical point.
const SWEEPS: usize = 80;

struct Ising;

pub fn case(rng: &mut Rng) -> Case {
    let parameters = vec![Prior::Uniform { min: 0.05, max: 0.6 }.named("coupling")];
    image::observe(parameters, Ising, Layout::square(SIDE), Reference::Importance, rng)
}

fn bonds() -> impl Iterator<Item = [usize; 2]> {
    (0..SIDE * SIDE).flat_map(|site| {
        [[site, site / SIDE * SIDE + (site + 1) % SIDE], [site, (site + SIDE) % (SIDE * SIDE)]]
    })
}

fn root(parents: &mut [usize], mut site: usize) -> usize {
    while parents[site] != site {
        parents[site] = parents[parents[site]];
        site = parents[site];
    }
    site
}

impl Imager for Ising {
    fn simulate(&self, theta: &[f64], rng: &mut Rng) -> Vec<f64> {
        let joining = 1.0 - (-2.0 * theta[0]).exp();
        // From an ordered start, no wall between domains has to melt.
        let mut spins = vec![true; SIDE * SIDE];
        for _ in 0..SWEEPS {
            let mut parents: Vec<usize> = (0..spins.len()).collect();
            for [a, b] in bonds() {
                if spins[a] == spins[b] && rng.random_bool(joining) {
                    let joined = root(&mut parents, a);
                    parents[joined] = root(&mut parents, b);
                }
            }
            let coins: Vec<bool> = spins.iter().map(|_| rng.random()).collect();
            spins = (0..spins.len()).map(|site| coins[root(&mut parents, site)]).collect();
        }
        spins.into_iter().map(|is_up| if is_up { 1.0 } else { -1.0 }).collect()
    }

    fn log_likelihood(&self, theta: &[f64], spins: &[f64]) -> f64 {
        theta[0] * bonds().map(|[a, b]| spins[a] * spins[b]).sum::<f64>() - log_partition(theta[0])
    }
}

/// Up to a constant.
fn log_partition(coupling: f64) -> f64 {
    let (side, twice) = (SIDE as f64, 2.0 * coupling);
    let gamma = |index: usize| match index {
        0 => twice + coupling.tanh().ln(),
        _ => (twice.cosh() / twice.tanh() - (index as f64 * PI / side).cos()).acosh(),
    };
    // A product of hyperbolic cosines plus that of the sines, over the even indices or the odd ones.
    let log_products = |parity: usize| {
        let halves = (0..SIDE).map(|index| 0.5 * side * gamma(2 * index + parity));
        halves.clone().map(|half| half.cosh().ln()).sum::<f64>()
            + halves.map(f64::tanh).product::<f64>().ln_1p()
    };
    let (even, odd) = (log_products(0), log_products(1));
    0.5 * side * side * twice.sinh().ln() + odd + (even - odd).exp().ln_1p()
}
