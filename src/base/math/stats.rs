//! Statistics of a slice, and the standard normal distribution.

use std::f64::consts::SQRT_2;

pub use statrs::consts::LN_SQRT_2PI;

/// The normal score past which a tail's probability underflows.
pub const FARTHEST: f64 = 37.0;

/// A key under which equal values, NaN too, are equal.
pub fn bits(values: &[f64]) -> Vec<u64> {
    values.iter().map(|value| value.to_bits()).collect()
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The sample variance, with n - 1 in the denominator.
pub fn variance(values: &[f64]) -> f64 {
    let centre = mean(values);
    values.iter().map(|value| (value - centre).powi(2)).sum::<f64>() / (values.len() as f64 - 1.0)
}

pub fn sd(values: &[f64]) -> f64 {
    variance(values).sqrt()
}

/// A closed interval.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub const EVERYTHING: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    pub fn spanning(values: &[f64]) -> Self {
        let (low, high) = range(values);
        Self { low, high }
    }

    pub fn width(self) -> f64 {
        self.high - self.low
    }

    /// The interval with this much more at each end.
    pub fn padded(self, margin: f64) -> Self {
        Self { low: self.low - margin, high: self.high + margin }
    }

    pub fn contains(self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }
}

/// The smallest and the largest value.
pub fn range(values: &[f64]) -> (f64, f64) {
    values.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &v| (low.min(v), high.max(v)))
}

pub fn sorted(values: &[f64]) -> Vec<f64> {
    let mut keys: Vec<i64> = values.iter().map(|value| ordered(value.to_bits() as i64)).collect();
    keys.sort_unstable();
    keys.into_iter().map(|key| f64::from_bits(ordered(key) as u64)).collect()
}

/// Turns the bits of a float into an integer of the same order, and back. Those sort twice as fast.
fn ordered(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

/// The positions of the values, from the least to the greatest.
pub fn order(values: &[f64]) -> Vec<usize> {
    let mut keys: Vec<(i64, usize)> =
        values.iter().map(|value| ordered(value.to_bits() as i64)).zip(0..).collect();
    keys.sort_unstable_by_key(|(key, _)| *key);
    keys.into_iter().map(|(_, position)| position).collect()
}

/// Linear interpolation between order statistics, as in NumPy and R.
pub fn quantile(sorted: &[f64], probability: f64) -> f64 {
    let Some(last) = sorted.len().checked_sub(1) else { return f64::NAN };
    let position = probability.clamp(0.0, 1.0) * last as f64;
    let (below, above) = (sorted[position.floor() as usize], sorted[position.ceil() as usize]);
    if below == above { below } else { below + (above - below) * position.fract() }
}

/// With the number of times that it comes.
pub fn commonest(values: impl Iterator<Item = usize>) -> Option<(usize, usize)> {
    let mut values: Vec<usize> = values.collect();
    values.sort_unstable();
    values.chunk_by(|a, b| a == b).map(|alike| (alike[0], alike.len())).max_by_key(|(_, count)| *count)
}

/// The 5%, 25%, 50%, 75% and 95% quantiles.
pub type Band = [f64; 5];

/// `None` if no value is finite.
pub fn band(values: impl IntoIterator<Item = f64>) -> Option<Band> {
    let values = sorted(&values.into_iter().filter(|value| value.is_finite()).collect::<Vec<_>>());
    (!values.is_empty())
        .then(|| [0.05, 0.25, 0.5, 0.75, 0.95].map(|probability| quantile(&values, probability)))
}

/// Kolmogorov's distance: the largest gap between these values' distribution function and the uniform one.
pub fn distance_from_uniform(values: &[f64]) -> f64 {
    let step = (values.len() as f64).recip();
    let gaps = sorted(values)
        .into_iter()
        .enumerate()
        .map(|(rank, value)| (value - (rank as f64 + 0.5) * step).abs());
    gaps.fold(0.0, f64::max) + 0.5 * step
}

/// Ranks from 1, ties sharing their mean.
pub fn ranks(values: &[f64]) -> Vec<f64> {
    let mut ranks = vec![0.0; values.len()];
    let mut below = 0;
    for ties in order(values).chunk_by(|a, b| values[*a] == values[*b]) {
        ties.iter().for_each(|index| ranks[*index] = below as f64 + (ties.len() as f64 + 1.0) / 2.0);
        below += ties.len();
    }
    ranks
}

/// The values shifted and scaled to mean 0 and sd 1; all zero if they are constant.
pub fn standardised(values: &[f64]) -> Vec<f64> {
    let (centre, spread) = (mean(values), sd(values));
    values.iter().map(|value| if spread > 0.0 { (value - centre) / spread } else { 0.0 }).collect()
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    // Separate partial sums let the compiler vectorise the loop.
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        (0..8).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

/// How many equally weighted draws these weights are worth (Kish).
pub fn effective_size(weights: &[f64]) -> f64 {
    weights.iter().sum::<f64>().powi(2) / dot(weights, weights)
}

/// A position, with the chance that its weight says. `uniform` is from 0 to 1.
pub fn pick(mut weights: impl Iterator<Item = f64> + Clone, uniform: f64) -> usize {
    let mut left = uniform * weights.clone().sum::<f64>();
    let passes = |weight: f64| {
        left -= weight;
        left < 0.0
    };
    weights.position(passes).unwrap_or(0)
}

/// Systematic resampling: `count` positions in increasing order, each about as often as its weight says. `offset` is uniform.
pub fn systematic(weights: &[f64], count: usize, offset: f64) -> impl Iterator<Item = usize> {
    let spacing = weights.iter().sum::<f64>() / count as f64;
    let (mut source, mut reached) = (0, weights[0]);
    (0..count).map(move |index| {
        while reached <= (index as f64 + offset) * spacing && source + 1 < weights.len() {
            source += 1;
            reached += weights[source];
        }
        source
    })
}

/// The sum of `terms` over its standard error, if their mean is zero. Neighbours of one group may depend on each other.
pub fn clustered_score(mut terms: impl Iterator<Item = f64>, groups: &[usize]) -> f64 {
    let (mut sum, mut squares) = (0.0, 1e-300);
    for group in groups.chunk_by(|a, b| a == b) {
        let total: f64 = terms.by_ref().take(group.len()).sum();
        sum += total;
        squares += total * total;
    }
    sum / squares.sqrt()
}

/// Adds `factor` times `from`, as far as both reach.
pub fn add_scaled(to: &mut [f64], factor: f64, from: &[f64]) {
    to.iter_mut().zip(from).for_each(|(to, from)| *to += factor * from);
}

pub fn difference(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}

pub fn log_sum_exp(values: &[f64]) -> f64 {
    let largest = range(values).1;
    if !largest.is_finite() {
        return largest;
    }
    largest + values.iter().map(|value| (value - largest).exp()).sum::<f64>().ln()
}

/// exp(-x) to 13 digits, for x from 0 to 48, where it stops. Unlike the library's, it becomes vector instructions.
#[inline(always)]
pub fn decay(x: f64) -> f64 {
    let small = if x < 48.0 { x } else { 48.0 } / -256.0;
    let series = [10.0, 9.0, 8.0, 7.0, 6.0, 5.0, 4.0, 3.0, 2.0, 1.0]
        .iter()
        .fold(1.0, |sum, term: &f64| 1.0 + sum * small * term.recip());
    (0..8).fold(series, |power, _| power * power)
}

pub fn normal_cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z / SQRT_2)
}

/// Finite however far out `z` is.
pub fn normal_log_cdf(z: f64) -> f64 {
    if z > -FARTHEST { normal_cdf(z).ln() } else { normal_log_density(z) - (-z - z.recip()).ln() }
}

/// The normal score of a point with these probabilities below and above it, from whichever is the more exact.
pub fn normal_score(below: f64, above: f64) -> f64 {
    let score = if below < above { normal_quantile(below) } else { -normal_quantile(above) };
    score.clamp(-FARTHEST, FARTHEST)
}

pub fn normal_quantile(probability: f64) -> f64 {
    -SQRT_2 * statrs::function::erf::erfc_inv(2.0 * probability)
}

pub fn normal_log_density(z: f64) -> f64 {
    -0.5 * z * z - LN_SQRT_2PI
}

/// A number for people to read: about `digits` significant digits, with an exponent only where needed.
pub fn rounded(value: f64, digits: usize) -> String {
    let magnitude = value.abs().log10().floor();
    if value == 0.0 || !value.is_finite() {
        value.to_string()
    } else if (-4.0..7.0).contains(&magnitude) {
        format!("{value:.*}", (digits as f64 - 1.0 - magnitude).max(0.0) as usize)
    } else {
        format!("{value:.*e}", digits.saturating_sub(1))
    }
}

/// A value with enough digits to show three of `spread`.
pub fn resolving(value: f64, spread: f64) -> String {
    let Some(spread) = [spread, value, 1.0].into_iter().find(|size| size.is_normal()) else {
        return value.to_string();
    };
    let last_place = spread.abs().log10().floor() - 2.0;
    if (-7.0..=4.0).contains(&last_place) {
        format!("{value:.*}", (-last_place).max(0.0) as usize)
    } else {
        format!("{value:.*e}", (value.abs().log10().floor() - last_place).clamp(1.0, 16.0) as usize)
    }
}
