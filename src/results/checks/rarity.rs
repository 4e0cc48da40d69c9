//! How many of the largest normal scores chance does not explain.

use statrs::distribution::{DiscreteCDF, Poisson};

use crate::base::math::stats;

/// The chances of a false alarm, over all values.
#[derive(Clone, Copy)]
pub struct Rarity {
    /// For one value that is far out.
    pub alone: f64,
    /// For several that are each beyond `far_out`, and too many together.
    pub together: f64,
    pub far_out: f64,
}

/// `sizes` are the absolute scores of some of `count` values, the largest first.
pub fn unexplained(sizes: &[f64], count: usize, Rarity { alone, together, far_out }: Rarity) -> usize {
    let expected = |size: f64| 2.0 * stats::normal_cdf(-size) * count as f64;
    let singly = sizes.partition_point(|size| expected(*size) < alone);
    let is_crowded = |(others, size): (usize, &f64)| {
        Poisson::new(expected(*size)).map_or(0.0, |poisson| poisson.sf(others as u64)) < together
    };
    let rest = &sizes[singly..sizes.partition_point(|size| *size > far_out).max(singly)];
    singly + rest.iter().enumerate().rposition(is_crowded).map_or(0, |last| last + 1)
}
