//! Pareto-smoothed importance weights (Vehtari, Simpson, Gelman, Yao and Gabry 2024).

use super::stats;

/// Past this shape, the weights cannot be relied on.
const RELIABLE_SHAPE: f64 = 0.7;

pub struct SmoothedWeights {
    /// They sum to 1.
    pub weights: Vec<f64>,
    /// Of the generalised Pareto distribution that their tail follows.
    pub shape: f64,
}

impl SmoothedWeights {
    /// The largest weights give way to the quantiles of a fit to them.
    pub fn of(logs: &[f64]) -> Self {
        let top = logs.iter().copied().filter(|log| log.is_finite()).fold(f64::MIN, f64::max);
        let mut weights: Vec<f64> = logs.iter().map(|log| (log - top).exp().min(1.0)).collect();
        let mut order: Vec<usize> = (0..logs.len()).collect();
        order.sort_by(|a, b| weights[*a].total_cmp(&weights[*b]));
        let count = (logs.len() / 5).min(3 * logs.len().isqrt());
        let (threshold, tail) = (weights[order[logs.len() - count - 1]], &order[logs.len() - count..]);
        let excesses: Vec<f64> = tail.iter().map(|draw| weights[*draw] - threshold).collect();
        let [shape, scale] = fit(&excesses);
        for (rank, draw) in tail.iter().enumerate().filter(|_| shape.is_finite()) {
            let above = 1.0 - (rank as f64 + 0.5) / count as f64;
            weights[*draw] = (threshold + scale * (above.powf(-shape) - 1.0) / shape).min(1.0);
        }
        let total: f64 = weights.iter().sum();
        Self { weights: weights.iter().map(|weight| weight / total).collect(), shape }
    }

    pub fn are_reliable(&self) -> bool {
        self.shape < RELIABLE_SHAPE
    }
}

/// The shape and scale of rising values, by the posterior mean of Zhang and Stephens (2009). NaN if too many are 0.
fn fit(sorted: &[f64]) -> [f64; 2] {
    let (count, points) = (sorted.len(), 30 + sorted.len().isqrt());
    let Some((quartile, largest)) = sorted.get(count / 4).zip(sorted.last()) else { return [f64::NAN; 2] };
    let shape_at = |rate: f64| sorted.iter().map(|value| (-rate * value).ln_1p()).sum::<f64>() / count as f64;
    let rate = |point: usize| {
        largest.recip() + (1.0 - (points as f64 / (point as f64 + 0.5)).sqrt()) / (3.0 * quartile)
    };
    let rates: Vec<f64> = (0..points).map(rate).collect();
    let profile = |rate: &f64| count as f64 * ((-rate / shape_at(*rate)).ln() - shape_at(*rate) - 1.0);
    let logs: Vec<f64> = rates.iter().map(profile).collect();
    let total = stats::log_sum_exp(&logs);
    let mean: f64 = rates.iter().zip(&logs).map(|(rate, log)| rate * (log - total).exp()).sum();
    [shape_at(mean), -shape_at(mean) / mean]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shape_of_a_pareto_tail_is_found() {
        for shape in [0.2, 0.5, 1.2] {
            let logs: Vec<f64> =
                (0..4000).map(|rank| -shape * ((f64::from(rank) + 0.5) / 4000.0).ln()).collect();
            let smoothed = SmoothedWeights::of(&logs);
            assert!((smoothed.shape - shape).abs() < 0.05, "{} for {shape}", smoothed.shape);
            assert_eq!(smoothed.are_reliable(), shape < 0.7);
        }
    }
}
