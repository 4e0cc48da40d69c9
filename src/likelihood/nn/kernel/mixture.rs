//! The Gaussian mixture that a network's head describes: log probability and its gradient.
//!
//! Component k has weight softmax(logit)ₖ, mean m + eˢ δₖ and scale exp(s + εₖ). Sharing m and s lets
//! every row teach where the distribution is and how wide, whichever component explains it.

use pulp::Simd;

use super::LANES;
use super::vector::Vector;
use crate::likelihood::nn::head::{COMPONENTS, HEAD, LOCATION, LOG_SCALE, LOG_WIDTHS, LOGITS, OFFSETS};

pub const LOG_SCALE_LIMIT: f32 = 12.0;
pub const LOG_WIDTH_LIMIT: f32 = 6.0;

/// Rows of a target: the cell's lower edge, its upper edge, and its width, which is 0 for a point.
pub const TARGET: usize = 3;

/// Cells narrower than this many scales count as density × width; `f32` cannot subtract their tails.
const NARROW: f32 = 0.03;
const LN_SQRT_2PI: f32 = crate::base::math::stats::LN_SQRT_2PI as f32;

/// One component's log probability, and its derivatives by the standardised mean and by the log scale.
#[derive(Clone, Copy)]
struct ComponentTerm<S: Simd> {
    log_probability: Vector<S>,
    by_mean: Vector<S>,
    by_log_scale: Vector<S>,
}

#[inline(always)]
fn point<S: Simd>(z: Vector<S>, log_scale: Vector<S>) -> ComponentTerm<S> {
    ComponentTerm {
        log_probability: z * z * -0.5 - log_scale - LN_SQRT_2PI,
        by_mean: z,
        by_log_scale: z * z - 1.0,
    }
}

/// ln(Φ(high) - Φ(low)), through Mills' ratio so that it holds far into the tails.
#[inline(always)]
fn interval<S: Simd>(low: Vector<S>, high: Vector<S>, width: Vector<S>) -> ComponentTerm<S> {
    let one = low.constant(1.0);
    // Mirror the cell so that `far` is at least as far from 0 as `near`.
    let mirrored = (low + high).below(0.0);
    let (near, far) = ((-high).when(mirrored, low), (-low).when(mirrored, high));
    let far_over_near = (width * (near + far) * -0.5).exp().flushed();
    let log_near = near * near * -0.5 - LN_SQRT_2PI;
    let (near_tail, far_tail) = (near.abs().mills_ratio(), far_over_near * far.abs().mills_ratio());
    let (straddles, near_density) = (near.below(0.0), log_near.exp().flushed());
    // The probability, divided by φ(near) unless the cell contains 0.
    let mass =
        (one - near_density * (near_tail + far_tail)).when(straddles, near_tail - far_tail).clamp(1e-30, 2.0);
    let near_ratio = near_density.when(straddles, one) / mass;
    let by_mean = near_ratio * (one - far_over_near);
    ComponentTerm {
        log_probability: mass.ln() + one.constant(0.0).when(straddles, log_near),
        by_mean: (-by_mean).when(mirrored, by_mean),
        by_log_scale: near_ratio * (near - far * far_over_near),
    }
}

/// The normalised exponentials of `logs`, and the log of their sum.
#[inline(always)]
fn softmax<S: Simd>(mut logs: [Vector<S>; COMPONENTS]) -> ([Vector<S>; COMPONENTS], Vector<S>) {
    let mut largest = logs[0];
    for log in logs {
        largest = largest.max(log);
    }
    let mut total = largest.constant(0.0);
    for log in &mut logs {
        *log = (*log - largest).exp().flushed();
        total = total + *log;
    }
    let share = total.constant(1.0) / total;
    for weight in &mut logs {
        *weight = *weight * share;
    }
    (logs, largest + total.ln())
}

/// Writes each lane's log probability. With `GRADIENT`, overwrites `head` with the gradient of its negative.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "the index also selects rows of the head")]
pub fn log_probability<S: Simd, const GRADIENT: bool>(
    simd: S,
    head: &mut [f32],
    target: &[f32],
    result: &mut [f32; LANES],
) {
    let (head, target) = (&mut head[..HEAD * LANES], &target[..TARGET * LANES]);
    let has_cells = target[2 * LANES..].iter().fold(false, |any, width| any | (*width > 0.0));
    let zero = Vector::splat(simd, 0.0);
    for lane in (0..LANES).step_by(S::F32_LANES) {
        let mut raw = [zero; HEAD];
        for row in 0..HEAD {
            raw[row] = Vector::load(simd, head, row * LANES + lane);
        }
        let log_scale = raw[LOG_SCALE].clamp(-LOG_SCALE_LIMIT, LOG_SCALE_LIMIT);
        let precision = (-log_scale).exp();
        let low = (Vector::load(simd, target, lane) - raw[LOCATION]) * precision;
        let high = (Vector::load(simd, target, LANES + lane) - raw[LOCATION]) * precision;
        let width = Vector::load(simd, target, 2 * LANES + lane);
        let log_width = if has_cells { zero.when(width.below(1e-35), width.ln()) } else { zero };

        let (mut logits, mut joint) = ([zero; COMPONENTS], [zero; COMPONENTS]);
        let (mut by_offset, mut by_log_width) = ([zero; COMPONENTS], [zero; COMPONENTS]);
        for k in 0..COMPONENTS {
            let own_log_width = raw[LOG_WIDTHS + k].clamp(-LOG_WIDTH_LIMIT, LOG_WIDTH_LIMIT);
            let sharpness = (-own_log_width).exp();
            let (low, high) = ((low - raw[OFFSETS + k]) * sharpness, (high - raw[OFFSETS + k]) * sharpness);
            let middle = (low + high) * 0.5;
            let mut term = point(middle, log_scale + own_log_width - log_width);
            if has_cells {
                let width = width * precision * sharpness;
                let (narrow, cell) =
                    ((width * (middle.abs() + 1.0)).below(NARROW), interval(low, high, width));
                term = ComponentTerm {
                    log_probability: term.log_probability.when(narrow, cell.log_probability),
                    by_mean: term.by_mean.when(narrow, cell.by_mean),
                    by_log_scale: term.by_log_scale.when(narrow, cell.by_log_scale),
                };
            }
            logits[k] = if k == 0 { zero } else { raw[LOGITS + k] };
            joint[k] = logits[k] + term.log_probability;
            (by_offset[k], by_log_width[k]) = (term.by_mean * sharpness, term.by_log_scale);
        }
        let ((weights, normaliser), (responsibilities, total)) = (softmax(logits), softmax(joint));
        (total - normaliser).store(result, lane);

        if GRADIENT {
            let (mut by_location, mut by_log_scale) = (zero, zero);
            for k in 0..COMPONENTS {
                let (offset, log_width) =
                    (-responsibilities[k] * by_offset[k], -responsibilities[k] * by_log_width[k]);
                by_location = by_location + offset;
                by_log_scale = by_log_scale + offset.mul_add(raw[OFFSETS + k], log_width);
                (weights[k] - responsibilities[k]).store(head, (LOGITS + k) * LANES + lane);
                offset.store(head, (OFFSETS + k) * LANES + lane);
                let unclamped = raw[LOG_WIDTHS + k].abs().below(LOG_WIDTH_LIMIT);
                log_width.when(unclamped, zero).store(head, (LOG_WIDTHS + k) * LANES + lane);
            }
            (by_location * precision).store(head, LOCATION * LANES + lane);
            let unclamped = raw[LOG_SCALE].abs().below(LOG_SCALE_LIMIT);
            by_log_scale.when(unclamped, zero).store(head, LOG_SCALE * LANES + lane);
        }
    }
}

/// Adds `share` of each lane's point, less its mixture's mean and divided by its sd, to `scores`.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "the index also selects rows of the head")]
pub fn add_scores<S: Simd>(
    simd: S,
    head: &[f32],
    points: &[f32; LANES],
    share: f32,
    scores: &mut [f32; LANES],
) {
    let zero = Vector::splat(simd, 0.0);
    for lane in (0..LANES).step_by(S::F32_LANES) {
        let (mut logits, mut offsets) = ([zero; COMPONENTS], [zero; COMPONENTS]);
        for k in 0..COMPONENTS {
            logits[k] = if k == 0 { zero } else { Vector::load(simd, head, (LOGITS + k) * LANES + lane) };
            offsets[k] = Vector::load(simd, head, (OFFSETS + k) * LANES + lane);
        }
        let (weights, mut mean, mut variance) = (softmax(logits).0, zero, zero);
        for k in 0..COMPONENTS {
            mean = weights[k].mul_add(offsets[k], mean);
        }
        for k in 0..COMPONENTS {
            let log_width = Vector::load(simd, head, (LOG_WIDTHS + k) * LANES + lane)
                .clamp(-LOG_WIDTH_LIMIT, LOG_WIDTH_LIMIT);
            let distance = offsets[k] - mean;
            variance = weights[k].mul_add(distance.mul_add(distance, (log_width * 2.0).exp()), variance);
        }
        let log_scale =
            Vector::load(simd, head, LOG_SCALE * LANES + lane).clamp(-LOG_SCALE_LIMIT, LOG_SCALE_LIMIT);
        let shifted = Vector::load(simd, points, lane) - Vector::load(simd, head, LOCATION * LANES + lane);
        let score = (shifted * (-log_scale).exp() - mean) / variance.sqrt();
        (Vector::load(simd, scores, lane) + score * share).store(scores, lane);
    }
}
