//! Moves each half of a population by a kernel that is fitted to the other.
//!
//! A kernel that is fitted to the particles which it moves draws those in the tails inwards, and leaves them too narrow.

use std::ops::Range;

use rayon::prelude::*;

use super::Target;
use super::moves::{Acceptance, GROUP, Moves};
use super::particle::{Particle, points_of};
use crate::base::error::Result;
use crate::base::event::Stop;
use crate::base::seed::Seed;

pub struct Halves {
    kernels: [Moves; 2],
    /// The groups of particles in the first half.
    middle: usize,
}

impl Halves {
    /// There are two groups of particles or more.
    pub fn fit(particles: &[Particle], power: f64, seed: Seed) -> Self {
        let middle = particles.len() / GROUP / 2;
        let (first, second) = particles.split_at(middle * GROUP);
        let fit = |half: usize, others: &[Particle]| {
            Moves::new(points_of(others), power, &mut seed.child("fit", half).rng())
        };
        Self { kernels: rayon::join(|| fit(0, second), || fit(1, first)).into(), middle }
    }

    pub fn straighten(&mut self, target: &impl Target, seed: Seed) {
        let straighten = |(half, moves): (usize, &mut Moves)| {
            moves.straighten(target, &mut seed.child("straighten", half).rng())
        };
        self.kernels.par_iter_mut().enumerate().for_each(straighten);
    }

    /// Takes the steps of these numbers, and adapts to how they went.
    pub fn advance(
        &mut self,
        target: &impl Target,
        particles: &mut [Particle],
        steps: Range<usize>,
        seed: Seed,
        stop: &Stop,
    ) -> Result<Acceptance> {
        let advance = |(group, particles): (usize, &mut [Particle])| {
            stop.check()?;
            let kernel = &self.kernels[usize::from(group >= self.middle)];
            Ok(kernel.advance(target, particles, steps.clone(), &mut seed.child("group", group).rng()))
        };
        let counts: Vec<Acceptance> =
            particles.par_chunks_mut(GROUP).enumerate().map(advance).collect::<Result<_>>()?;
        let acceptance: Acceptance = counts.into_iter().sum();
        for moves in &mut self.kernels {
            moves.adapt(acceptance);
            moves.straightened.take_if(|_| !acceptance.follows_ridge(particles.len()));
        }
        Ok(acceptance)
    }
}
