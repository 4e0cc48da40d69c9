//! Rank-normalised split R-hat, and bulk and tail effective sample size.
//!
//! After Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), with ArviZ's conventions.

use crate::base::math::stats;

#[derive(Clone, Copy, Debug)]
pub struct Convergence {
    pub r_hat: f64,
    pub ess_bulk: f64,
    pub ess_tail: f64,
}

impl Convergence {
    pub fn worse(self, other: Self) -> Self {
        Self {
            r_hat: self.r_hat.max(other.r_hat),
            ess_bulk: self.ess_bulk.min(other.ess_bulk),
            ess_tail: self.ess_tail.min(other.ess_tail),
        }
    }

    /// `values` holds `chains` equally long chains, one after another.
    pub fn of(values: &[f64], chains: usize) -> Self {
        let length = values.len() / chains;
        let half = length / 2;
        if half < 2 || values.iter().any(|value| !value.is_finite()) {
            return Self { r_hat: f64::NAN, ess_bulk: f64::NAN, ess_tail: f64::NAN };
        }
        if values.iter().all(|value| *value == values[0]) {
            // Chains that begin apart agree on one value only if it is certain.
            return Self { r_hat: 1.0, ess_bulk: values.len() as f64, ess_tail: values.len() as f64 };
        }
        let split: Vec<f64> = values
            .chunks(length)
            .flat_map(|chain| [&chain[..half], &chain[length - half..]])
            .flatten()
            .copied()
            .collect();
        let (order, table) = (stats::order(&split), RankScores::for_count(split.len()));
        let of_split: Vec<f64> = order.iter().map(|position| split[*position]).collect();
        let median = stats::quantile(&of_split, 0.5);
        let distances: Vec<f64> = split.iter().map(|value| (value - median).abs()).collect();
        // That order falls and then rises in the distance, which a stable sort merges in one pass.
        let mut outwards = order.clone();
        outwards[..split.len() / 2].reverse();
        outwards.sort_by(|a, b| distances[*a].total_cmp(&distances[*b]));
        let (bulk, folded) = (table.of(&split, &order), table.of(&distances, &outwards));
        let sorted = if split.len() == values.len() { of_split } else { stats::sorted(values) };
        let tail = |probability: f64| {
            let edge = stats::quantile(&sorted, probability);
            ess(&split.iter().map(|value| f64::from(*value <= edge)).collect::<Vec<_>>(), half)
        };
        Self {
            r_hat: r_hat(&bulk, half).max(r_hat(&folded, half)),
            ess_bulk: ess(&bulk, half),
            ess_tail: tail(0.05).min(tail(0.95)),
        }
    }
}

/// The normal scores of the ranks of so many values.
struct RankScores {
    count: usize,
    /// Those of the whole ranks up to the middle. The rest are their negatives.
    lower: Vec<f64>,
}

impl RankScores {
    fn for_count(count: usize) -> Self {
        Self { count, lower: (1..=count / 2).map(|rank| Self::exact(rank as f64, count)).collect() }
    }

    fn exact(rank: f64, count: usize) -> f64 {
        stats::normal_quantile((rank - 0.375) / (count as f64 + 0.25))
    }

    /// `order` sorts the values, which are of an even number. Ties share the score of their mean rank.
    fn of(&self, values: &[f64], order: &[usize]) -> Vec<f64> {
        let (mut scores, mut below) = (vec![0.0; self.count], 0);
        for ties in order.chunk_by(|a, b| values[*a] == values[*b]) {
            let score = match ties.len() {
                1 if below < self.lower.len() => self.lower[below],
                1 => -self.lower[self.count - 1 - below],
                tied => Self::exact(below as f64 + (tied as f64 + 1.0) / 2.0, self.count),
            };
            ties.iter().for_each(|position| scores[*position] = score);
            below += ties.len();
        }
        scores
    }
}

/// The mean variance within chains, and the estimate of the whole variance.
fn variances(values: &[f64], length: usize) -> (f64, f64) {
    let within = stats::mean(&values.chunks(length).map(stats::variance).collect::<Vec<_>>());
    let between = stats::variance(&values.chunks(length).map(stats::mean).collect::<Vec<_>>());
    (within, within * (length as f64 - 1.0) / length as f64 + between)
}

fn r_hat(values: &[f64], length: usize) -> f64 {
    let (within, whole) = variances(values, length);
    (whole / within).sqrt()
}

/// Sums autocorrelations in pairs, while the pairs stay positive, forcing them to decrease (Geyer).
fn ess(values: &[f64], length: usize) -> f64 {
    let count = values.len() as f64;
    let (within, whole) = variances(values, length);
    if whole == 0.0 {
        return count;
    }
    let centred = |chain: &[f64]| {
        let mean = stats::mean(chain);
        chain.iter().map(|value| value - mean).collect::<Vec<_>>()
    };
    let chains: Vec<Vec<f64>> = values.chunks(length).map(centred).collect();
    let correlation = |lag: usize| {
        let covariance =
            chains.iter().map(|chain| stats::dot(&chain[lag..], &chain[..length - lag])).sum::<f64>() / count;
        1.0 - (within - covariance) / whole
    };
    let (mut even, mut odd) = (1.0, correlation(1));
    let (mut total, mut ceiling, mut lag) = (0.0, f64::INFINITY, 2);
    while lag + 2 < length && even + odd > 0.0 {
        ceiling = ceiling.min(even + odd);
        total += ceiling;
        (even, odd) = (correlation(lag), correlation(lag + 1));
        lag += 2;
    }
    let last = if even + odd >= 0.0 { even } else { even.max(0.0) };
    count / (2.0 * total - 1.0 + last).max(count.log10().recip())
}
