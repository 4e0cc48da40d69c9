//! Where a likelihood was trained, and whether a point lies there.

use super::dataset::Dataset;
use super::texture::{self, Oddity};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats::{self, Interval};
use crate::base::math::whitening::{Moments, Whitening};
use crate::base::seed::stratified;
use crate::problem::{Field, Measurement, Observation, Standardiser};
use crate::store::record::{v1, v6};

/// JSON has no word for infinity.
const UNBOUNDED: f64 = 1e300;
const FEWEST_FOR_SPREADS: usize = 50;
const MOST_FOR_SPREADS: usize = 1000;
const LANDMARKS: usize = 400;
/// In reaches.
const REMOTE: f64 = 2.0;
/// The share of a range by which a point may lie beyond it.
const SLACK: f64 = 0.02;
/// Among many trials a few lie beyond those that were drawn to simulate.
const CONDITION_SLACK: f64 = 0.2;

#[derive(Clone, Debug)]
pub struct Region {
    /// Whether simulations far from one observation's posterior were left out.
    pub is_truncated: bool,
    pub simulations: usize,
    standardiser: Standardiser,
    /// The range of each standardised feature that was trained on.
    bounds: Vec<Interval>,
    /// The range of each column of x, over every success. The values of a map or a catalogue share theirs.
    pub outputs: Vec<Interval>,
    /// The sd of each under the prior, by its quartiles. A model of format 5 or earlier has none.
    spreads: Vec<f64>,
    textures: Vec<v6::Textures>,
    /// Some of those inputs, whitened by `whitening`.
    landmarks: Vec<Vec<f64>>,
    whitening: Vec<Vec<f64>>,
    /// A point that is further than this from every landmark lies in a gap.
    reach: f64,
}

fn ranges(table: &Matrix) -> Vec<Interval> {
    (0..table.width()).map(|column| Interval::spanning(&table.column(column))).collect()
}

/// Among so many values, one of a heavy tail would always lie far beyond those of its own column.
fn ranges_of_x(Dataset { successes, measurement, .. }: &Dataset) -> Vec<Interval> {
    let mut all = ranges(&successes.x);
    for (observable, columns) in measurement.columns() {
        let (Field { sites, channels }, own) =
            (measurement.field_of(observable, columns.len()), &mut all[columns]);
        for channel in channels.into_iter().filter(|_| sites.is_map() || observable.is_catalogue()) {
            let positions = || (0..sites.count()).map(|site| channel.position(site));
            let ends = positions().flat_map(|at| [own[at].low, own[at].high]).filter(|end| end.is_finite());
            let whole = Some(Interval::spanning(&Vec::from_iter(ends))).filter(|whole| whole.width() >= 0.0);
            positions().for_each(|at| own[at] = whole.unwrap_or(Interval { low: 0.0, high: 0.0 }));
        }
    }
    all
}

/// Of the first rows, which are from the prior.
fn spreads(x: &Matrix) -> Vec<f64> {
    let first = x.select(0..(x.height() / 8).clamp(FEWEST_FOR_SPREADS, MOST_FOR_SPREADS).min(x.height()));
    let spread =
        |column: usize| stats::band(first.column(column)).map_or(0.0, |band| (band[3] - band[1]) / 1.349);
    (0..x.width()).map(spread).collect()
}

impl Region {
    /// How widely a column of x varies under the prior.
    pub fn spread(&self, column: usize) -> Option<f64> {
        let by_range = self.outputs.get(column)?.width() / 6.0;
        self.spreads.get(column).copied().filter(|spread| *spread > 0.0).or(Some(by_range))
    }

    /// `trained_on` are positions in the dataset.
    pub fn of(data: &Dataset, trained_on: &[usize]) -> Self {
        let contexts = &data.standardiser.rows(&data.inputs.select(data.successful(trained_on)));
        let x = &data.successes.x;
        let rows = contexts.height();
        let sample = contexts.select(stratified(rows, LANDMARKS));
        let moments =
            Moments::of(sample.clone()).with_ridge(|column| 1e-6 * stats::variance(&sample.column(column)));
        let mut region = Self {
            is_truncated: rows < x.height(),
            simulations: rows,
            standardiser: data.standardiser.clone(),
            bounds: ranges(contexts),
            outputs: ranges_of_x(data),
            spreads: spreads(x),
            textures: Vec::new(),
            landmarks: Vec::new(),
            whitening: Whitening::of(&moments, 0.0).matrix().rows().map(Vec::from).collect(),
            reach: 0.0,
        };
        region.landmarks = sample.rows().map(|context| region.whitened(context)).collect();
        let gaps: Vec<f64> = region
            .landmarks
            .iter()
            .map(|point| region.distances(point).filter(|gap| *gap > 0.0).fold(1e30, f64::min))
            .collect();
        region.reach = 1.5 * stats::quantile(&stats::sorted(&gaps), 0.99);
        region
    }

    /// For a likelihood whose residuals cannot show an image that the simulator does not give.
    pub fn with_textures(self, data: &Dataset) -> Self {
        Self { textures: texture::of_simulations(data), ..self }
    }

    /// How the observed images and maps compare with the simulations'.
    pub fn oddities(&self, measurement: &Measurement, observation: &Observation) -> Vec<Oddity> {
        self.textures
            .iter()
            .flat_map(|textures| texture::oddities(textures, measurement, observation))
            .collect()
    }

    /// For a likelihood that is exact in every input but these.
    pub fn bounded_only_in(mut self, inputs: &[usize]) -> Self {
        let features = self.standardiser.features_of(inputs);
        for (_, bounds) in
            self.bounds.iter_mut().enumerate().filter(|(feature, _)| !features.contains(feature))
        {
            *bounds = Interval { low: -UNBOUNDED, high: UNBOUNDED };
        }
        // An emulator's variance shows the gaps between its runs.
        self.reach = UNBOUNDED;
        self
    }

    fn whitened(&self, context: &[f64]) -> Vec<f64> {
        self.whitening.iter().map(|weights| stats::dot(weights, context)).collect()
    }

    fn distances(&self, point: &[f64]) -> impl Iterator<Item = f64> {
        self.landmarks.iter().map(move |landmark| {
            landmark.iter().zip(point).map(|(a, b)| (a - b) * (a - b)).sum::<f64>().sqrt()
        })
    }

    /// For each feature of θ, the variance of these inputs over that of the simulations.
    pub fn variance_ratios(&self, inputs: &Matrix, parameters: usize) -> Vec<f64> {
        let whitened = inputs.rows().map(|inputs| self.whitened(&self.standardiser.row(inputs)));
        let whitened = Matrix::from_rows(self.whitening.len(), whitened);
        (0..self.standardiser.width_of(parameters))
            .map(|column| stats::variance(&whitened.column(column)))
            .collect()
    }

    /// Whether θ, with or without its conditions, lies within the ranges that were trained on.
    pub fn spans(&self, inputs: &[f64]) -> bool {
        let context = self.standardiser.row(inputs);
        context
            .iter()
            .zip(&self.bounds)
            .all(|(value, range)| range.padded(SLACK * range.width()).contains(*value))
    }

    /// Whether a trial's conditions lie well outside the ranges that were trained on.
    pub fn excludes(&self, conditions: &[f64]) -> bool {
        let conditions = self.standardiser.conditions(conditions);
        let bounds = &self.bounds[self.bounds.len() - conditions.len()..];
        conditions
            .iter()
            .zip(bounds)
            .any(|(value, range)| !range.padded(CONDITION_SLACK * range.width()).contains(*value))
    }

    /// The share of these inputs that lie beyond the simulations, or in a gap between them.
    pub fn share_outside(&self, inputs: &Matrix) -> f64 {
        let is_inside = |inputs: &&[f64]| {
            let point = self.whitened(&self.standardiser.row(inputs));
            self.spans(inputs) && self.distances(&point).any(|distance| distance <= self.reach)
        };
        let sample = || stratified(inputs.height(), 1000).map(|row| inputs.row(row));
        1.0 - sample().filter(is_inside).count() as f64 / sample().count() as f64
    }

    /// Whether these inputs are several times as far from the simulations as any of those is from its neighbours.
    pub fn is_remote(&self, inputs: &[f64]) -> bool {
        if self.landmarks.is_empty() || self.reach >= UNBOUNDED {
            return false;
        }
        let point = self.whitened(&self.standardiser.row(inputs));
        self.distances(&point).all(|distance| distance > REMOTE * self.reach)
    }

    /// The greatest share of these inputs that lie beyond the simulations in one feature. It does not grow with their number.
    pub fn share_past_one_bound(&self, inputs: &Matrix) -> f64 {
        let contexts = self.standardiser.rows(inputs);
        let count = |(feature, range): (usize, &Interval)| {
            contexts.rows().filter(|row| !range.padded(SLACK * range.width()).contains(row[feature])).count()
        };
        self.bounds.iter().enumerate().map(count).max().unwrap_or(0) as f64 / inputs.height() as f64
    }

    pub fn to_record(&self) -> v1::model::Region {
        let ends = |ranges: &[Interval]| ranges.iter().map(|range| [range.low, range.high]).collect();
        v1::model::Region {
            focused: self.is_truncated,
            simulations: self.simulations,
            bounds: ends(&self.bounds),
            outputs: ends(&self.outputs),
            spreads: self.spreads.clone(),
            textures: self.textures.clone(),
            landmarks: self.landmarks.clone(),
            whitening: self.whitening.clone(),
            reach: self.reach,
        }
    }

    pub fn from_record(record: v1::model::Region, standardiser: Standardiser) -> Self {
        let v1::model::Region {
            focused,
            simulations,
            bounds,
            outputs,
            spreads,
            textures,
            landmarks,
            whitening,
            reach,
        } = record;
        let ranges =
            |ends: Vec<[f64; 2]>| ends.into_iter().map(|[low, high]| Interval { low, high }).collect();
        let (bounds, outputs) = (ranges(bounds), ranges(outputs));
        Self {
            is_truncated: focused,
            simulations,
            standardiser,
            bounds,
            outputs,
            spreads,
            textures,
            landmarks,
            whitening,
            reach,
        }
    }
}
