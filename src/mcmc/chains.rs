//! The final Markov chains, which thin themselves until their draws are nearly independent.

use rayon::prelude::*;

use super::Target;
use super::convergence::Convergence;
use super::moves::{GROUP, Moves, Particle};
use super::smc::Population;
use crate::error::Result;
use crate::event::Stop;
use crate::matrix::Matrix;
use crate::seed::Seed;

/// Chains are many, because the likelihood is evaluated in batches.
const MOST_CHAINS: usize = 2 * GROUP;
/// Shorter chains would make R-hat too noisy to judge by.
const SHORTEST_CHAIN: usize = 78;
const WIDEST_THINNING: usize = 256;

pub struct Chains {
    /// Chain after chain, all of one length.
    pub points: Matrix,
    pub count: usize,
    /// Steps between kept draws.
    pub thinning: usize,
}

/// A number of chains that divides `draws` if one is near; otherwise the draws are rounded up.
fn chain_count(draws: usize) -> usize {
    let most = (draws / SHORTEST_CHAIN).clamp(4, MOST_CHAINS);
    (most.div_ceil(2)..=most).rev().find(|count| draws.is_multiple_of(*count)).unwrap_or(most)
}

/// Runs chains from a population that is at the posterior. `progress` is told steps done and planned.
pub fn sample(
    target: &impl Target,
    population: &mut Population,
    draws: usize,
    seed: Seed,
    stop: &Stop,
    progress: &(dyn Fn(usize, usize) + Sync),
) -> Result<Chains> {
    population.refresh(target, stop)?;
    let (acceptance, count) = (population.refresh(target, stop)?, chain_count(draws));
    let others = population.points().select(count..population.particles.len());
    let mut moves = Moves::new(others, 1.0, &mut seed.child("fit", 0).rng());
    moves.adapt(acceptance);
    let length = draws.div_ceil(count);
    let mut particles = population.particles[..count].to_vec();
    let mut steps = 0;
    let mut extend = |chains: &mut [Matrix], thinning: usize| -> Result<()> {
        let group = |(index, (particles, chains)): (usize, (&mut [Particle], &mut [Matrix]))| {
            let mut rng = seed.child("from step", steps).child("group", index).rng();
            for first in (steps..).step_by(thinning).take(length) {
                stop.check()?;
                moves.advance(target, particles, first..first + thinning, &mut rng);
                chains.iter_mut().zip(&*particles).for_each(|(chain, particle)| chain.push(&particle.point));
                if index == 0 {
                    progress(first + thinning, steps + length * thinning);
                }
            }
            Ok(())
        };
        particles.par_chunks_mut(GROUP).zip(chains.par_chunks_mut(GROUP)).enumerate().try_for_each(group)?;
        steps += length * thinning;
        Ok(())
    };

    let mut chains = vec![Matrix::with_width(target.dimension()); count];
    let mut thinning = if target.is_dear() { 1 } else { 3 };
    extend(&mut chains, thinning)?;
    loop {
        let points = Matrix::from_rows(target.dimension(), chains.iter().flat_map(Matrix::rows));
        let is_enough =
            if target.is_dear() { well_mixed(&points, count) } else { nearly_independent(&points, count) };
        if is_enough || 2 * thinning > WIDEST_THINNING {
            return Ok(Chains { points, count, thinning });
        }
        // Run as long again and keep every second draw, so that no step is wasted.
        extend(&mut chains, thinning)?;
        chains.iter_mut().for_each(|chain| *chain = chain.select((1..2 * length).step_by(2)));
        thinning *= 2;
    }
}

/// Draws may repeat, and are worth a fraction of their number.
fn well_mixed(points: &Matrix, chains: usize) -> bool {
    let mixed = |column: usize| {
        let Convergence { r_hat, ess_bulk, ess_tail } = Convergence::of(&points.column(column), chains);
        r_hat <= 1.01 && ess_bulk.min(ess_tail) >= 0.2 * points.height() as f64
    };
    (0..points.width()).into_par_iter().all(mixed)
}

fn nearly_independent(points: &Matrix, chains: usize) -> bool {
    let draws = points.height() as f64;
    let repeats = points.rows().zip(points.rows().skip(1)).filter(|(a, b)| a == b).count();
    let mixed = |column: usize| {
        let Convergence { r_hat, ess_bulk, ess_tail } = Convergence::of(&points.column(column), chains);
        r_hat <= 1.008 && ess_bulk >= 0.7 * draws && ess_tail >= 0.5 * draws
    };
    repeats as f64 <= 0.015 * draws && (0..points.width()).into_par_iter().all(mixed)
}
