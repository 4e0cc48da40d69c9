//! What the networks read of the past. Stored weights mean what they did only while this stays as it is.

use super::series::Series;

/// The share of a running mean or variance that each new value leaves. At 1, all of the past counts alike.
const MEAN_RATES: [f64; 3] = [0.8, 0.95, 1.0];
const VARIANCE_RATES: [f64; 4] = [0.5, 0.8, 0.95, 1.0];
/// Each starts from what is typical, with the weight of this many values.
const STARTING_WEIGHT: f64 = 0.5;
/// The latest values of a neighbouring series that are read.
const NEIGHBOUR_LAGS: usize = 5;

#[derive(Clone, Copy)]
struct RunningMean {
    rate: f64,
    weight: f64,
    value: f64,
}

impl RunningMean {
    fn new(rate: f64, value: f64) -> Self {
        Self { rate, weight: STARTING_WEIGHT, value }
    }

    fn add(&mut self, value: f64) {
        self.weight = self.rate * self.weight + 1.0;
        self.value += (value - self.value) / self.weight;
    }
}

/// One series so far.
#[derive(Clone)]
pub struct SeriesHistory {
    /// Encoded and standardised, by position. A gap repeats the value before it.
    values: Vec<f64>,
    /// The last value that was there, in its own units.
    pub last: f64,
    present: usize,
    /// Positions since then.
    gap: usize,
    gap_share: RunningMean,
    means: [RunningMean; 3],
    /// Running variances of the innovations, relative to the typical one.
    variances: [RunningMean; 4],
    /// The sum of the amounts in their own units, which is what a count of cases has used up.
    total: f64,
}

impl SeriesHistory {
    pub fn of_each(series: &[Series]) -> Vec<Self> {
        let start = |series: &Series| Self {
            values: Vec::new(),
            last: series.increments.origin(),
            present: 0,
            gap: 0,
            gap_share: RunningMean::new(MEAN_RATES[0], 0.0),
            means: MEAN_RATES.map(|rate| RunningMean::new(rate, 0.0)),
            variances: VARIANCE_RATES.map(|rate| RunningMean::new(rate, 1.0)),
            total: STARTING_WEIGHT * series.typical,
        };
        series.iter().map(start).collect()
    }

    /// NaN is a gap.
    pub fn push(&mut self, series: &Series, x: f64) {
        let before = self.lag(1);
        self.gap_share.add(f64::from(x.is_nan()));
        if x.is_nan() {
            self.gap += 1;
            self.values.push(before);
            return;
        }
        let amount = series.increments.amount(self.last, x);
        let value = series.standardised(amount);
        if self.present == 0 {
            self.values.fill(value);
        } else {
            let square = (value - series.memory * before).powi(2) / (1.0 - series.memory * series.memory);
            self.variances.iter_mut().for_each(|variance| variance.add(square));
        }
        self.means.iter_mut().for_each(|mean| mean.add(value));
        self.total += if series.encoding.is_code(amount) { series.typical } else { amount };
        self.values.push(value);
        (self.last, self.present, self.gap) = (x, self.present + 1, 0);
    }

    /// Before the start, the first value stands in.
    fn lag(&self, lag: usize) -> f64 {
        self.values.get(self.values.len().saturating_sub(lag)).copied().unwrap_or(0.0)
    }

    fn add_state(&self, series: &Series, features: &mut Vec<f64>) {
        let warp = series.encoding.warp();
        features.extend(self.means.iter().map(|mean| mean.value));
        features.extend(self.variances.iter().map(|variance| (variance.value + 1e-6).ln()));
        features.push(warp.apply(self.total / (self.present as f64 + STARTING_WEIGHT)));
        features.push(warp.apply(self.total));
        features.push(if self.gap == 0 { 0.0 } else { (self.gap as f64).ln_1p() });
        features.push(self.gap_share.value);
    }
}

/// Writes the features from which the next value of series `own` is predicted.
pub fn features(series: &[Series], histories: &[SeriesHistory], own: usize, features: &mut Vec<f64>) {
    let (one, history) = (&series[own], &histories[own]);
    let (position, length) = (history.values.len(), one.length as f64);
    features.clear();
    features.extend(one.lags.iter().map(|lag| history.lag(*lag)));
    for &other in &one.neighbours {
        features.extend((1..=NEIGHBOUR_LAGS).map(|lag| histories[other].lag(lag)));
    }
    history.add_state(one, features);
    one.neighbours.iter().for_each(|&other| histories[other].add_state(&series[other], features));
    // The ends of a series are often unlike its middle.
    let done = position as f64;
    features.extend([done / length, done.ln_1p(), (length - done).ln(), f64::from(history.present == 0)]);
    features.extend(one.forcing.iter().map(|pattern| pattern[position]));
}
