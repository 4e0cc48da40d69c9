//! The gradient, by each member's head, of what is worked out from an ensemble's heads.

use pulp::Simd;

use super::LANES;
use super::heads::{Heads, add_to_mean};
use super::mixture::{self, LOG_SCALE_LIMIT, LOG_WIDTH_LIMIT};
use super::vector::Vector;
use crate::likelihood::nn::buffer::Buffer;
use crate::likelihood::nn::head::{COMPONENTS, HEAD, LOCATION, LOG_SCALE, LOG_WIDTHS, LOGITS, OFFSETS};

const PER_MEMBER: usize = HEAD * LANES;

/// Laid out as the heads are.
pub struct HeadGradients {
    sums: Buffer,
    /// One target's, before the members are weighed.
    own: Buffer,
    log_probabilities: Vec<[f32; LANES]>,
}

pub struct TargetGradients {
    pub log_probabilities: [f32; LANES],
    /// Their derivatives by a shift of the target.
    pub by_shift: [f32; LANES],
}

impl HeadGradients {
    pub fn zeros(members: usize) -> Self {
        let zeros = || Buffer::zeros(members * PER_MEMBER);
        Self { sums: zeros(), own: zeros(), log_probabilities: vec![[0.0; LANES]; members] }
    }

    pub fn clear(&mut self) {
        self.sums.fill(0.0);
    }

    #[inline(always)]
    pub(super) fn of_members(&self) -> std::slice::ChunksExact<'_, f32> {
        self.sums.chunks_exact(PER_MEMBER)
    }

    #[inline(always)]
    pub(super) fn add_log_probability<S: Simd>(
        &mut self,
        simd: S,
        heads: &Heads,
        target: &[f32],
        weights: &[f32],
    ) -> TargetGradients {
        let mut result = TargetGradients { log_probabilities: [0.0; LANES], by_shift: [0.0; LANES] };
        self.own.copy_from_slice(heads.values());
        for (counted, (own, log)) in
            self.own.chunks_exact_mut(PER_MEMBER).zip(&mut self.log_probabilities).enumerate()
        {
            mixture::log_probability::<S, true>(simd, own, target, log);
            add_to_mean(simd, &mut result.log_probabilities, counted, log);
        }
        let members = self.own.chunks_exact(PER_MEMBER).zip(self.sums.chunks_exact_mut(PER_MEMBER));
        let each = 1.0 / self.log_probabilities.len() as f32;
        for ((own, sums), log) in members.zip(&self.log_probabilities) {
            for lane in (0..LANES).step_by(S::F32_LANES) {
                let gap = Vector::load(simd, log, lane) - Vector::load(simd, &result.log_probabilities, lane);
                let share = (gap.exp() * each).flushed();
                // `own` is the gradient of the negative, and a shift of the target undoes one of the location.
                let by_shift = Vector::load(simd, &result.by_shift, lane);
                share
                    .mul_add(Vector::load(simd, own, LOCATION * LANES + lane), by_shift)
                    .store(&mut result.by_shift, lane);
                for at in (lane..PER_MEMBER).step_by(LANES) {
                    (share * Vector::load(simd, weights, lane) * -1.0)
                        .mul_add(Vector::load(simd, own, at), Vector::load(simd, sums, at))
                        .store(sums, at);
                }
            }
        }
        result
    }

    /// Adds the gradient of `weight` times one lane's score, as `Kernels::standardise` gives it, and returns its
    /// derivative by the point.
    pub fn add_score(&mut self, heads: &Heads, lane: usize, point: f32, weight: f32) -> f32 {
        let (weight, mut by_point) = (weight / self.log_probabilities.len() as f32, 0.0);
        for (head, sums) in heads.lane(lane).zip(self.sums.chunks_exact_mut(PER_MEMBER)) {
            let logits: [f32; COMPONENTS] =
                std::array::from_fn(|k| if k == 0 { 0.0 } else { head[LOGITS + k] });
            let largest = logits.into_iter().fold(0.0, f32::max);
            let odds = logits.map(|logit| (logit - largest).exp());
            let shares = odds.map(|own| own / odds.iter().sum::<f32>());
            let mean: f32 = (0..COMPONENTS).map(|k| shares[k] * head[OFFSETS + k]).sum();
            let offset = |k: usize| head[OFFSETS + k] - mean;
            let squared_widths: [f32; COMPONENTS] = std::array::from_fn(|k| {
                (2.0 * head[LOG_WIDTHS + k].clamp(-LOG_WIDTH_LIMIT, LOG_WIDTH_LIMIT)).exp()
            });
            let variance: f32 =
                (0..COMPONENTS).map(|k| shares[k] * (offset(k).powi(2) + squared_widths[k])).sum();
            let precision = (-head[LOG_SCALE].clamp(-LOG_SCALE_LIMIT, LOG_SCALE_LIMIT)).exp();
            let (scaled, per_sd) = ((point - head[LOCATION]) * precision, weight / variance.sqrt());
            let by_variance = -0.5 * (scaled - mean) * per_sd / variance;
            let mut add = |row: usize, derivative: f32| sums[row * LANES + lane] += derivative;
            add(LOCATION, -precision * per_sd);
            add(LOG_SCALE, -scaled * per_sd);
            for k in 0..COMPONENTS {
                let excess = offset(k).powi(2) + squared_widths[k] - variance;
                add(LOGITS + k, f32::from(k > 0) * shares[k] * (by_variance * excess - per_sd * offset(k)));
                add(OFFSETS + k, shares[k] * (2.0 * by_variance * offset(k) - per_sd));
                add(LOG_WIDTHS + k, 2.0 * by_variance * shares[k] * squared_widths[k]);
            }
            by_point += precision * per_sd;
        }
        by_point
    }
}
