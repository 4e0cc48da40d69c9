//! The scale on which an output is emulated: that on which its noise is most nearly additive.

use crate::base::math::stats;
use crate::problem::Noise;
use crate::problem::noise::{NoiseAt, Transform};

/// Below about this many counts, only the absolute error of a mean matters.
const FEW_COUNTS: f64 = 0.25;
/// Its square is still a number, in units of any noise.
const LARGEST: f64 = 1e100;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scale {
    Identity,
    /// The Box-Cox transform of the value, or of `floor` if that is more. A `lambda` of 0 is the logarithm.
    BoxCox {
        lambda: f64,
        floor: f64,
    },
    ShiftedLog {
        offset: f64,
    },
    /// The logit of a probability, with `offset` added to it and to its complement.
    Logit {
        offset: f64,
    },
    /// Linear within `width` of zero, and logarithmic beyond.
    Asinh {
        width: f64,
    },
}

impl Scale {
    /// `least` is the least positive value that matters.
    pub fn for_noise(noise: &NoiseAt, least: f64) -> Self {
        let floor = 1e-9 * least;
        match noise {
            NoiseAt::Additive(additive) => match additive.transform {
                Transform::Identity => Self::Identity,
                Transform::Log => Self::BoxCox { lambda: 0.0, floor },
                Transform::BoxCox(lambda) => Self::BoxCox { lambda, floor },
            },
            NoiseAt::Counts(counts) => match counts.most_trials() {
                Some(trials) => Self::Logit { offset: FEW_COUNTS / trials.max(1.0) },
                None => Self::ShiftedLog { offset: FEW_COUNTS },
            },
        }
    }

    /// For values that span many decades. It is the logarithm over data of one sign, and otherwise linear over them.
    pub fn compressing(observed: &[f64]) -> Option<Self> {
        let width = match stats::range(observed) {
            (low, high) if low * high > 0.0 => 0.01 * low.abs().min(high.abs()),
            (low, high) => 0.5 * (high - low),
        };
        width.is_normal().then_some(Self::Asinh { width })
    }

    /// Whether this noise adds to the emulated values as they are.
    pub fn is_that_of(self, noise: &Noise) -> bool {
        match self {
            Self::Identity => noise.fixed_transform() == Some(Transform::Identity),
            Self::BoxCox { lambda, .. } => noise.fixed_transform() == Some(Transform::box_cox(lambda)),
            Self::ShiftedLog { .. } | Self::Logit { .. } | Self::Asinh { .. } => false,
        }
    }

    pub fn apply(self, clean: f64) -> f64 {
        match self {
            Self::Identity => clean.clamp(-LARGEST, LARGEST),
            Self::Asinh { width } => libm::asinh((clean / width).clamp(f64::MIN, f64::MAX)),
            Self::BoxCox { lambda, floor } => Transform::box_cox(lambda).apply(clean.max(floor)),
            Self::ShiftedLog { offset } => (clean.max(0.0) + offset).ln(),
            Self::Logit { offset } => {
                ((clean.clamp(0.0, 1.0) + offset) / (1.0 - clean.clamp(0.0, 1.0) + offset)).ln()
            }
        }
    }

    /// A mean stays just above zero, so that no count is impossible for an error of the emulator's.
    pub fn invert(self, emulated: f64) -> f64 {
        match self {
            Self::Identity => emulated,
            Self::Asinh { width } => (width * emulated.sinh()).clamp(-LARGEST, LARGEST),
            Self::BoxCox { lambda, .. } => Transform::box_cox(lambda).invert(emulated),
            Self::ShiftedLog { offset } => (emulated.min(30.0).exp() - offset).max(1e-6 * offset),
            Self::Logit { offset } => ((1.0 + 2.0 * offset) / (1.0 + (-emulated).exp()) - offset)
                .clamp(1e-6 * offset, 1.0 - 1e-6 * offset),
        }
    }

    /// The nearest value at which the noise has a spread to measure errors by.
    pub fn interior(self, clean: f64) -> f64 {
        match self {
            Self::Identity | Self::Asinh { .. } => clean,
            Self::BoxCox { floor: least, .. } | Self::ShiftedLog { offset: least } => clean.max(least),
            Self::Logit { offset } => clean.clamp(offset, 1.0 - offset),
        }
    }

    pub fn derivative(self, clean: f64) -> f64 {
        match self {
            Self::Identity => 1.0,
            Self::Asinh { width } => clean.hypot(width).recip(),
            Self::BoxCox { lambda, .. } => Transform::box_cox(lambda).derivative(clean),
            Self::ShiftedLog { offset } => (clean + offset).recip(),
            Self::Logit { offset } => (clean + offset).recip() + (1.0 - clean + offset).recip(),
        }
    }
}
