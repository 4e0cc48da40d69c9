//! What each member of an ensemble makes of a block's inputs, kept so that many targets can share it.

use pulp::Simd;

use super::LANES;
use super::mixture;
use super::vector::Vector;
use crate::likelihood::nn::buffer::Buffer;
use crate::likelihood::nn::head::HEAD;

#[derive(Default)]
pub struct Heads(Buffer);

impl Heads {
    pub(super) fn for_members(&mut self, members: usize) -> impl Iterator<Item = &mut [f32]> {
        if self.0.len() != members * HEAD * LANES {
            self.0 = Buffer::zeros(members * HEAD * LANES);
        }
        self.0.chunks_exact_mut(HEAD * LANES)
    }

    #[inline(always)]
    pub(super) fn values(&self) -> &[f32] {
        &self.0
    }

    /// Each member's head in one lane.
    pub fn lane(&self, lane: usize) -> impl Iterator<Item = [f32; HEAD]> {
        self.0.chunks_exact(HEAD * LANES).map(move |head| std::array::from_fn(|row| head[row * LANES + lane]))
    }

    #[inline(always)]
    pub(super) fn log_probability<S: Simd>(&mut self, simd: S, target: &[f32]) -> [f32; LANES] {
        let (mut total, mut next) = ([0.0; LANES], [0.0; LANES]);
        for (counted, head) in self.0.chunks_exact_mut(HEAD * LANES).enumerate() {
            mixture::log_probability::<S, false>(simd, head, target, &mut next);
            add_to_mean(simd, &mut total, counted, &next);
        }
        total
    }

    #[inline(always)]
    pub(super) fn scores<S: Simd>(&self, simd: S, points: &[f32; LANES]) -> [f32; LANES] {
        let (mut scores, share) = ([0.0; LANES], (HEAD * LANES) as f32 / self.0.len() as f32);
        for head in self.0.chunks_exact(HEAD * LANES) {
            mixture::add_scores(simd, head, points, share, &mut scores);
        }
        scores
    }
}

/// Both are logarithms, and `mean` is that of `counted` probabilities.
#[inline(always)]
pub(super) fn add_to_mean<S: Simd>(simd: S, mean: &mut [f32; LANES], counted: usize, next: &[f32; LANES]) {
    if counted == 0 {
        *mean = *next;
        return;
    }
    let share = 1.0 / (counted + 1) as f32;
    for at in (0..LANES).step_by(S::F32_LANES) {
        let (old, new) = (Vector::load(simd, mean, at), Vector::load(simd, next, at));
        let larger = old.max(new);
        let blend = (old - larger).exp() * (1.0 - share) + (new - larger).exp() * share;
        (larger + blend.ln()).store(mean, at);
    }
}
