//! The error of the model itself: a Gaussian process over places or times (Kennedy and O'Hagan 2001).

use super::setting::{NoiseSetting, one_number};
use crate::base::math::semiseparable::Transition;
use crate::base::math::stats::decay;
use crate::base::math::vectorised;
use crate::problem::expression::{Expression, Inputs};

#[derive(Clone, Debug)]
pub struct Discrepancy {
    pub sd: Expression,
    pub range: Expression,
    pub smoothness: Smoothness,
}

/// The workflow's `kernel`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Smoothness {
    Exponential,
    Matern32,
    Gaussian,
}

/// A kernel with its range, which may be infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Correlogram {
    pub smoothness: Smoothness,
    pub range: f64,
}

pub struct DiscrepancyAt {
    pub sd: NoiseSetting,
    pub correlogram: Correlogram,
}

impl Discrepancy {
    pub fn settings(&self) -> [&Expression; 2] {
        [&self.sd, &self.range]
    }

    pub fn at(&self, inputs: Inputs, length: usize) -> Result<DiscrepancyAt, String> {
        let range = one_number("range", &self.range, inputs)?;
        if range.is_nan() || range <= 0.0 {
            return Err(format!("its discrepancy's `range` is {range}, and must be above 0"));
        }
        Ok(DiscrepancyAt {
            sd: NoiseSetting::of("discrepancy's `sd`", &self.sd, inputs, length)?,
            correlogram: Correlogram { smoothness: self.smoothness, range },
        })
    }
}

fn map_quickly(values: &mut [f64], function: impl Fn(f64) -> f64) {
    vectorised(
        #[inline(always)]
        || values.iter_mut().for_each(|value| *value = function(*value)),
    );
}

/// exp(-decay r) (cosine cos(frequency r) + sine sin(frequency r)).
struct Oscillation {
    decay: f64,
    frequency: f64,
    cosine: f64,
    sine: f64,
}

/// Their sum is within 5e-9 of exp(-r² / 2), which has no finite state of its own. They were fitted by least squares.
#[rustfmt::skip]
const GAUSSIAN: [Oscillation; 5] = [
    Oscillation { decay: 2.8896940749043982, frequency: 0.4349542449550796, cosine: 12.892566447219032, sine: 39.07689130169907 },
    Oscillation { decay: 2.8997763021620315, frequency: 1.3138536410157018, cosine: -15.978581408432316, sine: -12.099728628407618 },
    Oscillation { decay: 2.931569784913953, frequency: 2.2139865202277074, cosine: 4.540423146001917, sine: 0.7042502704779312 },
    Oscillation { decay: 2.978229158741664, frequency: 3.1109899565279946, cosine: -0.46613947385193555, sine: 0.0805086459340818 },
    Oscillation { decay: 2.8887003364878057, frequency: 4.095103931702151, cosine: 0.011731284349282944, sine: -0.00771711427759092 },
];

impl Correlogram {
    /// Turns distances into correlations.
    pub fn correlate(self, distances: &mut [f64]) {
        let (rate, root) = (self.range.recip(), 3_f64.sqrt() / self.range);
        match self.smoothness {
            Smoothness::Exponential => map_quickly(distances, |distance| decay(rate * distance)),
            Smoothness::Matern32 => {
                map_quickly(distances, |distance| (1.0 + root * distance) * decay(root * distance))
            }
            Smoothness::Gaussian => map_quickly(distances, |distance| decay(0.5 * (rate * distance).powi(2))),
        }
    }

    /// Along a line it is carried by a few states. Each has its h and its g, as a semiseparable covariance takes them.
    pub(super) fn states(self) -> Vec<[f64; 2]> {
        match self.smoothness {
            Smoothness::Exponential => vec![[1.0, 1.0]],
            Smoothness::Matern32 => vec![[1.0, 1.0], [0.0, 1.0]],
            Smoothness::Gaussian => {
                GAUSSIAN.iter().flat_map(|one| [[1.0, one.cosine], [0.0, one.sine]]).collect()
            }
        }
    }

    /// Over this distance, for the first states of all.
    pub(super) fn transition<const D: usize>(self, distance: f64) -> Transition<D> {
        let (r, mut transition) = (distance / self.range, Transition::ZERO);
        let Transition { diagonal, above, below } = &mut transition;
        match self.smoothness {
            Smoothness::Exponential => diagonal[0] = (-r).exp(),
            Smoothness::Matern32 => {
                diagonal[..2].fill((-(3_f64.sqrt()) * r).exp());
                above[0] = 3_f64.sqrt() * r * diagonal[0];
            }
            Smoothness::Gaussian => {
                for (first, Oscillation { decay, frequency, .. }) in (0..).step_by(2).zip(GAUSSIAN) {
                    let (size, (sine, cosine)) = ((-decay * r).exp(), (frequency * r).sin_cos());
                    diagonal[first..first + 2].fill(size * cosine);
                    (above[first], below[first]) = (size * sine, -size * sine);
                }
            }
        }
        transition
    }
}
