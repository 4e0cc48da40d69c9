//! The final Markov chains, which thin themselves until their draws are nearly independent.

use std::ops::Range;

use rayon::prelude::*;

use super::Target;
use super::convergence::Convergence;
use super::hamiltonian::{Hamiltonian, TrajectoryStats};
use super::moves::{GROUP, Moves};
use super::particle::Particle;
use super::smc::{Population, TrajectoryBudget, has_many_dimensions};
use crate::base::error::Result;
use crate::base::event::Stop;
use crate::base::math::matrix::Matrix;
use crate::base::seed::{Rng, Seed};

/// Chains are many, because the likelihood is evaluated in batches.
const MOST_CHAINS: usize = 2 * GROUP;
/// Shorter chains would make R-hat too noisy to judge by.
const SHORTEST_CHAIN: usize = 78;
/// Independent draws seldom pass this, even in four chains of 25.
const R_HAT_OF_SHORT_CHAINS: f64 = 1.1;
/// Few chains would leave most of a batch empty, so each is joined from pieces that run side by side. A piece of this
/// many draws that is stuck still fails every demand.
const SHORTEST_PIECE: usize = 16;
/// Rounds that tune the Hamiltonian moves, each with a metric from the round before.
const WARM_UP_ROUNDS: usize = 3;
const WARM_UP: TrajectoryBudget = TrajectoryBudget {
    renewal: 2.0,
    measure: TrajectoryStats::least_renewal,
    most_trajectories: 10,
    most_leapfrogs: 64.0,
};
/// Chains without gradients are thinned this far at most, and then begin again with them, unless steps are expensive.
const WIDEST_WITHOUT_GRADIENTS: usize = 48;
const WIDEST_WITH_BOTH: usize = 96;
const WIDEST_HAMILTONIAN: usize = 32;
const WIDEST_IF_EXPENSIVE: usize = 256;
const LEAPFROGS_FOR_A_STEP: f64 = 4.0;

pub struct Chains {
    /// Chain after chain, all of one length.
    pub points: Matrix,
    pub count: usize,
    /// Steps between kept draws.
    pub thinning: usize,
    /// Whether they met the demand.
    pub is_mixed: bool,
}

impl Chains {
    /// Whether they are too short to meet a demand but by luck, and show no plain sign of being stuck.
    fn could_be_mixed(&self) -> bool {
        let is_plausible = |column: usize| {
            Convergence::of(&self.points.column(column), self.count).r_hat <= R_HAT_OF_SHORT_CHAINS
        };
        self.points.height() < self.count * SHORTEST_CHAIN && (0..self.points.width()).all(is_plausible)
    }
}

/// Moves that leave the posterior invariant, for a group of chains in step.
pub trait Kernel: Sync {
    type State: Send + Clone;

    /// The number of a step selects its move.
    fn advance(&self, states: &mut [Self::State], steps: Range<usize>, rng: &mut Rng);

    fn position(state: &Self::State) -> &[f64];
}

/// When the draws are good enough.
#[derive(Clone, Copy)]
pub enum Demand {
    NearlyIndependent {
        widest_thinning: usize,
    },
    /// A lower demand, for expensive steps. Draws may repeat, and are worth a fraction of their number.
    WellMixed {
        widest_thinning: usize,
    },
    /// For many posteriors, of which some would fall short of a higher one by chance.
    Resampled,
    /// For those of them whose moves are seldom accepted.
    ResampledAtLength,
}

impl Demand {
    fn thinnings(self) -> Range<usize> {
        match self {
            Self::NearlyIndependent { widest_thinning } => 3..widest_thinning,
            Self::WellMixed { widest_thinning } => 1..widest_thinning,
            Self::Resampled | Self::ResampledAtLength => 1..1,
        }
    }

    pub(super) fn is_met(self, points: &Matrix, chains: usize) -> bool {
        let draws = points.height() as f64;
        let repeats = points.rows().zip(points.rows().skip(1)).filter(|(a, b)| a == b).count();
        let is_mixed = |column: usize| {
            let Convergence { r_hat, ess_bulk, ess_tail } = Convergence::of(&points.column(column), chains);
            match self {
                Self::NearlyIndependent { .. } => {
                    r_hat <= 1.008 && ess_bulk >= 0.7 * draws && ess_tail >= 0.5 * draws
                }
                Self::WellMixed { .. } => r_hat <= 1.01 && ess_bulk.min(ess_tail) >= 0.2 * draws,
                Self::Resampled => r_hat <= 1.013 && ess_bulk >= 0.6 * draws && ess_tail >= 0.4 * draws,
                Self::ResampledAtLength => r_hat <= 1.013 && ess_bulk.min(ess_tail) >= 0.3 * draws,
            }
        };
        let most_repeats = match self {
            Self::NearlyIndependent { .. } => 0.015,
            Self::Resampled => 0.1,
            Self::WellMixed { .. } | Self::ResampledAtLength => 1.0,
        };
        repeats as f64 <= most_repeats * draws && (0..points.width()).into_par_iter().all(is_mixed)
    }
}

/// A number of chains that divides `draws` if one is near; otherwise the draws are rounded up.
pub(super) fn chain_count(draws: usize) -> usize {
    let most = (draws / SHORTEST_CHAIN).clamp(4, MOST_CHAINS);
    (most.div_ceil(2)..=most).rev().find(|count| draws.is_multiple_of(*count)).unwrap_or(most)
}

/// One or both of the kinds of move.
struct Combined<'a, T> {
    target: &'a T,
    moves: Option<Moves>,
    hamiltonian: Option<Hamiltonian>,
}

impl<T: Target> Kernel for Combined<'_, T> {
    type State = Particle;

    fn advance(&self, particles: &mut [Particle], steps: Range<usize>, rng: &mut Rng) {
        if let Some(moves) = &self.moves {
            moves.advance(self.target, particles, steps.clone(), rng);
        }
        if let Some(hamiltonian) = &self.hamiltonian {
            // Beside other moves, there are a few leapfrogs for each of those.
            let period = if self.moves.is_some() {
                (hamiltonian.tuning.leapfrogs() / LEAPFROGS_FOR_A_STEP).ceil() as usize
            } else {
                1
            };
            let mut gradients = None;
            for _ in steps.filter(|step| step.is_multiple_of(period)) {
                hamiltonian.advance(self.target, particles, &mut gradients, rng);
            }
        }
    }

    fn position(particle: &Particle) -> &[f64] {
        &particle.point
    }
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
    let mut kernel = Combined { target, moves: None, hamiltonian: None };
    let mut demand = Demand::WellMixed { widest_thinning: WIDEST_HAMILTONIAN };
    if !has_many_dimensions(target.dimension()) {
        kernel.moves = Some(fitted_moves(target, population, seed, stop)?);
        let first =
            match target.is_expensive() || kernel.moves.iter().any(|moves| moves.straightened.is_some()) {
                true if !target.is_expensive() => Demand::WellMixed { widest_thinning: 2 * WIDEST_WITH_BOTH },
                true => Demand::WellMixed { widest_thinning: WIDEST_IF_EXPENSIVE },
                false => Demand::NearlyIndependent { widest_thinning: WIDEST_WITHOUT_GRADIENTS },
            };
        let chains = run_chains(&kernel, &population.particles, draws, first, seed, stop, progress)?;
        if matches!(first, Demand::WellMixed { .. })
            || chains.is_mixed
            || demand.is_met(&chains.points, chains.count)
            || chains.could_be_mixed()
        {
            return Ok(chains);
        }
        demand = Demand::WellMixed { widest_thinning: WIDEST_WITH_BOTH };
    }
    for _ in 0..WARM_UP_ROUNDS {
        kernel.hamiltonian = Some(population.move_by_gradients(target, WARM_UP, stop)?);
    }
    if kernel.moves.is_some() {
        // A ridge may bend only in its far tail, where the population does not show it.
        let mut moves = fitted_moves(target, population, seed, stop)?;
        moves.straighten(target, &mut seed.child("straighten", 0).rng());
        kernel.moves = Some(moves);
    }
    run_chains(&kernel, &population.particles, draws, demand, seed, stop, progress)
}

/// Fitted to the particles that no chain starts from. A mixture of those alone would seldom propose the far ends of a ridge.
fn fitted_moves(target: &impl Target, population: &mut Population, seed: Seed, stop: &Stop) -> Result<Moves> {
    population.move_by_mixtures(target, 1.0, stop)?;
    let (acceptance, mut rng) = (population.move_by_mixtures(target, 1.0, stop)?, seed.child("fit", 0).rng());
    let others = population.points().select(MOST_CHAINS..population.particles.len());
    let mut moves = Moves::new(others, 1.0, &mut rng);
    moves.adapt(acceptance);
    if acceptance.follows_ridge(population.particles.len()) {
        moves.straighten(target, &mut rng);
    } else if moves.is_irregular() {
        moves.reach(&population.flattened(target, stop)?, &mut rng);
    }
    Ok(moves)
}

/// `starts` are states at the posterior, one at least for each chain that there can be.
pub fn run_chains<K: Kernel>(
    kernel: &K,
    starts: &[K::State],
    draws: usize,
    demand: Demand,
    seed: Seed,
    stop: &Stop,
    progress: &(dyn Fn(usize, usize) + Sync),
) -> Result<Chains> {
    let (count, width) = (chain_count(draws), K::position(&starts[0]).len());
    let whole = draws.div_ceil(count);
    let pieces = (GROUP / count).min(whole / SHORTEST_PIECE).max(1);
    let (length, mut states, mut steps) = (whole.div_ceil(pieces), starts[..count * pieces].to_vec(), 0);
    let mut extend = |chains: &mut [Matrix], thinning: usize| -> Result<()> {
        let group = |(index, (states, chains)): (usize, (&mut [K::State], &mut [Matrix]))| {
            let mut rng = seed.child("from step", steps).child("group", index).rng();
            for first in (steps..).step_by(thinning).take(length) {
                stop.check()?;
                kernel.advance(states, first..first + thinning, &mut rng);
                chains.iter_mut().zip(&*states).for_each(|(chain, state)| chain.push(K::position(state)));
                if index == 0 {
                    progress(first + thinning, steps + length * thinning);
                }
            }
            Ok(())
        };
        states.par_chunks_mut(GROUP).zip(chains.par_chunks_mut(GROUP)).enumerate().try_for_each(group)?;
        steps += length * thinning;
        Ok(())
    };
    let (mut chains, mut thinning) =
        (vec![Matrix::with_width(width); count * pieces], demand.thinnings().start);
    extend(&mut chains, thinning)?;
    loop {
        let points = Matrix::from_rows(
            width,
            chains.chunks(pieces).flat_map(|chain| chain.iter().flat_map(Matrix::rows).take(whole)),
        );
        let is_mixed = demand.is_met(&points, count);
        if is_mixed || 2 * thinning > demand.thinnings().end {
            return Ok(Chains { points, count, thinning, is_mixed });
        }
        // Run as long again and keep every second draw, so that no step is wasted.
        extend(&mut chains, thinning)?;
        chains.iter_mut().for_each(|chain| *chain = chain.select((1..2 * length).step_by(2)));
        thinning *= 2;
    }
}
