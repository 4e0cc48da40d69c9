//! The rows that the networks of one series learn from, and their training.

use rayon::prelude::*;

use super::affine::{self, Regression};
use super::features::Past;
use super::history::SeriesHistory;
use super::series::{Neighbourhood, Series};
use super::{Place, SeriesNetworks};
use crate::base::error::Result;
use crate::base::math::matrix::Matrix;
use crate::base::math::whitening::Moments;
use crate::base::seed::{scatter, stratified};
use crate::likelihood::LEAST_WORTH;
use crate::likelihood::encoding::EncodedValue;
use crate::likelihood::flow::FlowOptions;
use crate::likelihood::nn::ensemble::{self, Effort, Examples, Relevance};
use crate::likelihood::nn::kernel::mixture::TARGET;
use crate::likelihood::nn::{Losses, Network, Regressors, Shape};
use crate::likelihood::training_set::TrainingSet;

/// The linear part is fitted to the values of this many simulations at the full effort, and never to fewer rows than the
/// next. Its error adds up along a series.
const REGRESSED_WORTH: usize = 1000;
const FEWEST_REGRESSED: usize = 40_000;
/// The rows of a regression's table that are made and summed at once.
const ROWS_IN_PART: usize = 8192;
/// Numbers in the table that one series' networks learn from, at the full effort, unless the series is very long. It bounds
/// the memory.
const MOST_NUMBERS: usize = 36_000_000;
/// The length of the training, relative to a flow's, for all series together.
const LENGTH: f64 = 1.5;
/// However long a series is, its table has no more numbers than this.
const MOST_NUMBERS_OF_ANY: usize = 250_000_000;
const MOST_REGRESSED: usize = 4_000_000;
const MOST_REGRESSORS: usize = 48;
/// About this many rows are made at once.
const ROWS_IN_CHUNK: usize = 250_000;

/// The most rows that networks with so many inputs learn from, at the full effort.
fn most_rows(inputs: usize, length: usize) -> usize {
    (MOST_NUMBERS / (inputs + TARGET))
        .max((LEAST_WORTH * length).min(MOST_NUMBERS_OF_ANY / (inputs + TARGET)))
}

/// The rows of a regression, at this share of the full effort.
fn regressed_rows(share: f64, length: usize) -> usize {
    FEWEST_REGRESSED.max((share * (REGRESSED_WORTH * length).min(MOST_REGRESSED) as f64) as usize)
}

impl SeriesNetworks {
    /// The most simulations that its rows can amount to.
    pub fn worth(&self, length: usize) -> usize {
        match self.members[0].shape {
            Shape { depth: 0, .. } => regressed_rows(1.0, length) / length,
            Shape { inputs, .. } => most_rows(inputs, length) / length,
        }
    }
}

/// The values of one series in the simulations, each with what came before it.
pub struct TrainingRows<'a> {
    series: &'a [Series],
    own: usize,
    /// The places of that series and of those that it reads.
    places: Vec<Place>,
    set: &'a TrainingSet,
    /// The values that a simulation has, on average. A catalogue has far fewer than it has room for.
    length: usize,
}

impl<'a> TrainingRows<'a> {
    pub fn new(series: &'a [Series], own: usize, places: Vec<Place>, set: &'a TrainingSet) -> Self {
        let Series { track, given, .. } = &series[own];
        let present = |x: &[f64]| track.columns().filter(|column| !x[*column].is_nan()).count();
        let length = match track.is_catalogue() {
            true => set.x.rows().map(present).sum::<usize>().div_ceil(set.x.height()),
            false => track.length - given,
        };
        Self { series, own, places, set, length: length.max(1) }
    }

    /// The features before any value, and how many of them are regressors.
    fn first_features(&self) -> (Vec<f64>, usize) {
        let (histories, mut first) = (SeriesHistory::of_each(self.series), Vec::new());
        let regressors =
            Past { series: self.series, histories: &histories, own: self.own }.features(&mut first);
        (first, regressors)
    }

    /// Visits the position, the features and the cell of about `wanted` values in all, of which these are one simulation's.
    fn visit(&self, simulation: usize, wanted: usize, mut visit: impl FnMut(usize, &[f64], EncodedValue)) {
        let (one, x) = (&self.series[self.own], self.set.x.row(simulation));
        let (mut histories, mut features) = (SeriesHistory::of_each(self.series), Vec::new());
        for place in &self.places {
            let value = place.value(x);
            let is_wanted = || scatter(simulation * one.track.length + place.position, self.total()) < wanted;
            if place.series == self.own && place.position >= one.given && !value.is_nan() && is_wanted() {
                Past { series: self.series, histories: &histories, own: self.own }.features(&mut features);
                visit(place.position, &features, place.cell(one, histories[self.own].last, value));
            }
            histories[place.series].push(&self.series[place.series], value);
        }
    }

    fn total(&self) -> usize {
        self.set.x.height() * self.length
    }

    /// The moments of the context, the features and the encoded value, over about `rows` values.
    fn moments(&self, rows: usize) -> Moments {
        let (one, height) = (&self.series[self.own], self.set.x.height());
        let simulations: Vec<usize> = stratified(height, (10 * rows / self.length).max(200)).collect();
        let (first, _) = self.first_features();
        let width = self.set.context.width() + first.len() + 1;
        let of_part = |part: &[usize]| {
            let mut values = Vec::new();
            for &simulation in part {
                self.visit(simulation, rows * height / simulations.len(), |_, features, cell| {
                    values.extend(self.set.context.row(simulation));
                    values.extend(features);
                    values.push(cell.centre);
                });
            }
            Moments::of(Matrix::from_values(width, values))
        };
        let in_part = (ROWS_IN_PART * simulations.len() / rows.min(self.total())).max(1);
        // In order, so that the sums do not depend on the threads.
        let parts: Vec<Moments> = simulations.par_chunks(in_part).map(of_part).collect();
        let moments = parts.into_iter().reduce(Moments::joined).filter(|moments| moments.count >= 2);
        moments.unwrap_or_else(|| {
            // The observed gaps left nothing of it.
            let row = |side: f64| {
                [self.set.context.row(0), &first, &[one.unit.centre + side * one.unit.spread]].concat()
            };
            Moments::of(Matrix::from_rows(width, [-1.0, 1.0].map(row)))
        })
    }

    fn linear_part(&self, share: f64) -> SeriesNetworks {
        let (one, of_context) = (&self.series[self.own], self.set.context.width());
        let moments = self.moments(regressed_rows(share, self.length));
        let response = moments.centre.len() - 1;
        let floor = one.encoding.variance_floor(moments.centre[response]);
        SeriesNetworks {
            regression: Regression::fit(&moments, of_context, floor),
            context: affine::whitening(&moments, 0..of_context),
            features: affine::whitening(&moments, of_context..response),
            members: Vec::new(),
            diverged: 0,
        }
    }

    pub fn learn(&self, options: FlowOptions) -> Result<(SeriesNetworks, Losses)> {
        let share = options.effort.length.min(1.0).powi(2);
        let linear = self.linear_part(share);
        let SeriesNetworks { context: by_context, features: by_features, regression, .. } = &linear;
        let one = &self.series[self.own];
        let of_context = by_context.width() + usize::from(one.response.is_some());
        let inputs = Network::standard_normal((of_context + by_features.width()).max(1)).shape.inputs;
        let wanted = (share * most_rows(inputs, self.length) as f64) as usize;
        let of_simulation = |simulation: usize| {
            let centred = by_context.centred(self.set.context.row(simulation));
            let (context, shift): (Vec<f32>, f64) =
                (affine::inputs(by_context, &centred).collect(), regression.of_context(&centred));
            let mut rows = Vec::new();
            self.visit(simulation, wanted, |position, features, cell| {
                let response = one.responding(position, self.set.context.row(simulation));
                let (centred, start) = (by_features.centred(features), rows.len());
                rows.extend(
                    context.iter().copied().chain(response).chain(affine::inputs(by_features, &centred)),
                );
                rows.resize(start + inputs, 0.0);
                rows.extend(cell.target(shift + regression.of_features(&centred), regression.unit));
            });
            rows
        };
        let (mut values, mut origins) =
            (Vec::with_capacity((wanted + wanted / 50).min(self.total()) * (inputs + TARGET)), Vec::new());
        let chunk = (ROWS_IN_CHUNK * self.set.x.height() / wanted.min(self.total()).max(1)).max(4);
        for first in (0..self.set.x.height()).step_by(chunk) {
            options.stop.check()?;
            let simulations = first..self.set.x.height().min(first + chunk);
            for (simulation, rows) in
                simulations.clone().zip(simulations.into_par_iter().map(of_simulation).collect::<Vec<_>>())
            {
                origins.resize(origins.len() + rows.len() / (inputs + TARGET), self.set.origins[simulation]);
                values.extend(rows);
            }
        }
        // Noisy copies of a simulation repeat the rest of what it shows.
        let independent = origins.len() * self.set.simulations() / self.set.x.height();
        let linear_features = self.first_features().1;
        let count = by_features.rows.partition_point(|weights| weights.len() <= linear_features);
        let regressors = Regressors { first: of_context, count: count.min(MOST_REGRESSORS) };
        let examples =
            Examples { inputs, context: of_context, regressors, values, origins: &origins, independent };
        let terms = options.effort.terms * self.length;
        let length = options.effort.length * LENGTH / (self.series.len() as f64).sqrt();
        let is_series = matches!(one.track.neighbourhood, Neighbourhood::Lags(_));
        let inputs = if is_series { Relevance::Useful } else { Relevance::MostlyIdle };
        let effort = Effort { terms, length, inputs, ..options.effort };
        let ensemble =
            ensemble::train(&examples, effort, options.seed.child("series", self.own), options.stop)?;
        Ok((
            SeriesNetworks { members: ensemble.members, diverged: ensemble.diverged, ..linear },
            ensemble.losses,
        ))
    }
}
