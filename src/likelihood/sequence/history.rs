//! The values of a series so far, and their running statistics. Stored weights mean what they did only while this stays as it is.

use super::map::SiteMap;
use super::series::Series;

/// The share of a running mean or variance that each new value leaves. At 1, all of the past counts alike.
const MEAN_RATES: [f64; 3] = [0.8, 0.95, 1.0];
const VARIANCE_RATES: [f64; 4] = [0.5, 0.8, 0.95, 1.0];
/// Each starts from what is typical, with the weight of this many values.
const STARTING_WEIGHT: f64 = 0.5;
/// On a map, each site passes on this share of its nearest parents' means, and of their variance.
const LOCAL_MEAN_RATES: [f64; 2] = [0.7, 0.92];
const LOCAL_VARIANCE_RATE: f64 = 0.85;
const NEAREST: usize = 4;

/// The surroundings of a site on a map.
#[derive(Clone, Copy)]
pub struct Surroundings {
    /// The mean of the nearest values.
    pub value: f64,
    /// Means that reach further, and the variance of the steps between neighbours.
    pub means: [f64; 2],
    pub variance: f64,
}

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
    is_gap: Vec<bool>,
    /// On a map, each site's own, with its value.
    surroundings: Vec<Surroundings>,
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
            is_gap: Vec::new(),
            surroundings: Vec::new(),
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
        let (before, around) = (self.lag(1), series.track.map().map(|map| self.around(map)));
        self.gap_share.add(f64::from(x.is_nan()));
        self.is_gap.push(x.is_nan());
        if x.is_nan() {
            self.surroundings.extend(around);
            self.gap += 1;
            self.values.push(before);
            return;
        }
        let amount = series.increments.amount(self.last, x);
        let value = series.standardised(amount);
        let expected = series.memory * around.map_or(before, |around| around.value);
        let square = (value - expected).powi(2) / (1.0 - series.memory * series.memory);
        if self.present == 0 {
            self.values.fill(value);
        } else {
            self.variances.iter_mut().for_each(|variance| variance.add(square));
        }
        self.surroundings.extend(around.map(|around| {
            let blend = |rate: f64, old: f64, new: f64| rate * old + (1.0 - rate) * new;
            let means = std::array::from_fn(|at| blend(LOCAL_MEAN_RATES[at], around.means[at], value));
            Surroundings { value, means, variance: blend(LOCAL_VARIANCE_RATE, around.variance, square) }
        }));
        self.means.iter_mut().for_each(|mean| mean.add(value));
        self.total += if series.encoding.is_code(amount) { series.typical } else { amount };
        self.values.push(value);
        (self.last, self.present, self.gap) = (x, self.present + 1, 0);
    }

    /// The position of the next value.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn is_blank(&self) -> bool {
        self.present == 0
    }

    /// `None` in a gap, and if it is yet to come.
    pub fn at(&self, position: usize) -> Option<f64> {
        self.values.get(position).copied().filter(|_| !self.is_gap[position])
    }

    /// Those of the next site.
    pub fn around(&self, map: &SiteMap) -> Surroundings {
        let nearest = map.parents(self.len()).take(NEAREST).map(|parent| &self.surroundings[parent]);
        let count = nearest.clone().count() as f64;
        if count == 0.0 {
            return Surroundings { value: 0.0, means: [0.0; 2], variance: 1.0 };
        }
        let mean = |part: fn(&Surroundings) -> f64| nearest.clone().map(part).sum::<f64>() / count;
        Surroundings {
            value: mean(|one| one.value),
            means: [mean(|one| one.means[0]), mean(|one| one.means[1])],
            variance: mean(|one| one.variance),
        }
    }

    /// The first of its state.
    pub fn means(&self) -> [f64; 3] {
        self.means.map(|mean| mean.value)
    }

    pub fn overall_mean(&self) -> f64 {
        self.means[2].value
    }

    pub fn overall_log_variance(&self) -> f64 {
        (self.variances[3].value + 1e-6).ln()
    }

    /// Before the start, the first value stands in.
    pub fn lag(&self, lag: usize) -> f64 {
        self.values.get(self.values.len().saturating_sub(lag)).copied().unwrap_or(0.0)
    }

    pub fn add_state(&self, series: &Series, features: &mut Vec<f64>) {
        let warp = series.encoding.warp();
        features.extend(self.means());
        features.extend(self.variances.iter().map(|variance| (variance.value + 1e-6).ln()));
        features.push(warp.apply(self.total / (self.present as f64 + STARTING_WEIGHT)));
        features.push(warp.apply(self.total));
        features.push(if self.gap == 0 { 0.0 } else { (self.gap as f64).ln_1p() });
        features.push(self.gap_share.value);
    }
}
