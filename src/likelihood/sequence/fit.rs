//! From simulations to a trained sequence form.

use rayon::prelude::*;

use super::affine::{self, Regression};
use super::history::{self, SeriesHistory};
use super::series::Series;
use super::structure::OutputColumns;
use super::{Place, Sequence, SeriesNetworks, gaps, places};
use crate::base::error::Result;
use crate::base::math::matrix::Matrix;
use crate::base::math::whitening::Moments;
use crate::base::seed::{scatter, stratified};
use crate::likelihood::encoding::EncodedValue;
use crate::likelihood::explosions::Explosions;
use crate::likelihood::flow::FlowOptions;
use crate::likelihood::nn::ensemble::{self, Effort, Examples};
use crate::likelihood::nn::kernel::mixture::TARGET;
use crate::likelihood::nn::{Losses, Network, Shape};
use crate::likelihood::screen::{find_constants, find_copies};
use crate::likelihood::training_set::TrainingSet;
use crate::likelihood::{Dataset, LEAST_WORTH, Likelihood, Omission, Omitted};
use crate::problem::{Kind, Observation};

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
/// Rows among which copies are sought.
const MOST_SCREENED: usize = 400;
/// The other series that one reads: the two before it, and the one after.
const MOST_NEIGHBOURS: usize = 3;
/// Simulations whose rows are made at once.
const CHUNK: usize = 256;

/// What is settled once, on every success, whichever are then trained on.
pub struct SequenceTrainer<'a> {
    data: &'a Dataset<'a>,
    observation: &'a Observation,
    explosions: Explosions,
    series: Vec<Series>,
    is_modelled: Vec<bool>,
    omitted: Vec<Omitted>,
}

impl<'a> SequenceTrainer<'a> {
    pub fn new(data: &'a Dataset<'a>, observation: &'a Observation, explosions: Explosions) -> Self {
        let mut omissions = plain_omissions(data, observation, &explosions);
        let is_modelled: Vec<bool> = omissions.iter().map(Option::is_none).collect();
        let (mut series, mut successes) = (Vec::new(), data.successes.clone());
        explosions.cut_off(&mut successes.x);
        for (observable, columns) in data.measurement.observables.iter().zip(observation.columns()) {
            let output =
                OutputColumns { columns: columns.clone(), kind: observable.kind, is_modelled: &is_modelled };
            match output.series(&successes, &observation.trials) {
                Ok(one) => series.push(one),
                Err(reason) => {
                    omissions[columns].iter_mut().for_each(|omission| _ = omission.get_or_insert(reason))
                }
            }
        }
        let count = series.len();
        for (index, one) in series.iter_mut().enumerate() {
            for step in [count - 1, count.saturating_sub(2), 1] {
                let other = (index + step) % count;
                if other != index
                    && !one.neighbours.contains(&other)
                    && one.neighbours.len() < MOST_NEIGHBOURS
                {
                    one.neighbours.push(other);
                }
            }
        }
        Self { data, observation, explosions, series, omitted: Omitted::each(&omissions), is_modelled }
    }

    /// Learns from the simulations at these positions.
    pub fn fit(&self, positions: &[usize], options: FlowOptions) -> Result<Sequence> {
        let (mut set, mut series) = (self.data.training_set(positions), self.series.clone());
        (options.progress)(0, series.len());
        self.explosions.cut_off(&mut set.x);
        series.iter().for_each(|one| one.drop_impossible(&mut set.x, &self.is_modelled));
        series.par_iter_mut().for_each(|one| {
            OutputColumns { columns: one.columns(), kind: None, is_modelled: &self.is_modelled }
                .complete(one, &set);
        });
        let mut partial = self.data.partial_set(positions);
        series.iter().for_each(|one| one.drop_impossible(&mut partial.x, &self.is_modelled));
        set.extend(&partial);
        gaps::add(&mut set.x, &self.observation.trials, options.seed.child("gaps", 0));
        let places = places(&series, &self.omitted);
        let (mut conditionals, mut losses) = (Vec::new(), Vec::new());
        for own in 0..series.len() {
            let is_read =
                |place: &Place| place.series == own || series[own].neighbours.contains(&place.series);
            let rows = TrainingRows {
                series: &series,
                own,
                places: places.iter().copied().filter(is_read).collect(),
                set: &set,
            };
            let (conditional, own_losses) = rows.learn(options)?;
            conditionals.push(conditional);
            losses.push(own_losses);
            (options.progress)(own + 1, series.len());
        }
        let (omitted, standardiser) = (self.omitted.clone(), self.data.standardiser.clone());
        Ok(Sequence { series, conditionals, omitted, losses: Losses::total(&losses), standardiser })
    }
}

/// A sequence form of all of these simulations, whatever the form of the run's likelihood.
pub fn learn_sequence(
    data: &Dataset,
    observation: &Observation,
    options: FlowOptions,
) -> Result<Box<dyn Likelihood>> {
    Ok(Box::new(
        SequenceTrainer::new(data, observation, Explosions::default())
            .fit(&Vec::from_iter(0..data.len()), options)?,
    ))
}

/// The most rows that networks with so many inputs learn from, at the full effort.
fn most_rows(inputs: usize, length: usize) -> usize {
    (MOST_NUMBERS / (inputs + TARGET)).max(LEAST_WORTH * length)
}

impl SeriesNetworks {
    /// The most simulations that its rows can amount to.
    pub fn worth(&self, length: usize) -> usize {
        match self.members[0].shape {
            Shape { depth: 0, .. } => REGRESSED_WORTH.max(FEWEST_REGRESSED / length),
            Shape { inputs, .. } => most_rows(inputs, length) / length,
        }
    }
}

/// The columns that are ignored, never observed, constant or copies.
fn plain_omissions(
    data: &Dataset,
    observation: &Observation,
    explosions: &Explosions,
) -> Vec<Option<Omission>> {
    let (x, lacking) = (&data.successes.x, observation.lacking());
    let mut omissions = Vec::new();
    for (observable, columns) in data.measurement.observables.iter().zip(observation.columns()) {
        let is_ignored = |column: usize| lacking[column] || observable.kind == Some(Kind::Ignored);
        omissions.extend(columns.map(|column| is_ignored(column).then_some(Omission::Ignored)));
    }
    find_constants(x, &mut omissions);
    // The values of a series that explodes are all copies of each other.
    let screened = explosions.whole(x, stratified(x.height(), MOST_SCREENED).collect());
    find_copies(&x.select(screened), &mut omissions);
    omissions
}

/// The values of one series in the simulations, each with what came before it.
struct TrainingRows<'a> {
    series: &'a [Series],
    own: usize,
    /// The places of that series and of its neighbours.
    places: Vec<Place>,
    set: &'a TrainingSet,
}

impl TrainingRows<'_> {
    /// Visits the position, the features and the cell of about `wanted` values in all, of which these are one simulation's.
    fn visit(&self, simulation: usize, wanted: usize, mut visit: impl FnMut(usize, &[f64], EncodedValue)) {
        let (one, x) = (&self.series[self.own], self.set.x.row(simulation));
        let (mut histories, mut features) = (SeriesHistory::of_each(self.series), Vec::new());
        for place in &self.places {
            let value = place.value(x);
            let is_wanted = || scatter(simulation * one.length + place.position, self.total()) < wanted;
            if place.series == self.own && !value.is_nan() && is_wanted() {
                history::features(self.series, &histories, self.own, &mut features);
                visit(place.position, &features, one.cell(histories[self.own].last, value));
            }
            histories[place.series].push(&self.series[place.series], value);
        }
    }

    fn total(&self) -> usize {
        self.set.x.height() * self.series[self.own].length
    }

    /// The moments of the context, the features and the encoded value, over about `rows` values.
    fn moments(&self, rows: usize) -> Moments {
        let (one, height) = (&self.series[self.own], self.set.x.height());
        let simulations: Vec<usize> = stratified(height, (10 * rows / one.length).max(200)).collect();
        let mut first = Vec::new();
        history::features(self.series, &SeriesHistory::of_each(self.series), self.own, &mut first);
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
        let moments =
            self.moments(FEWEST_REGRESSED.max((share * (REGRESSED_WORTH * one.length) as f64) as usize));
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

    fn learn(&self, options: FlowOptions) -> Result<(SeriesNetworks, Losses)> {
        let share = options.effort.length.min(1.0).powi(2);
        let linear = self.linear_part(share);
        let SeriesNetworks { context: by_context, features: by_features, regression, .. } = &linear;
        let one = &self.series[self.own];
        let of_context = by_context.width() + usize::from(one.response.is_some());
        let inputs = Network::standard_normal((of_context + by_features.width()).max(1)).shape.inputs;
        let wanted = (share * most_rows(inputs, one.length) as f64) as usize;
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
        for first in (0..self.set.x.height()).step_by(CHUNK) {
            options.stop.check()?;
            let simulations = first..self.set.x.height().min(first + CHUNK);
            for (simulation, rows) in
                simulations.clone().zip(simulations.into_par_iter().map(of_simulation).collect::<Vec<_>>())
            {
                origins.resize(origins.len() + rows.len() / (inputs + TARGET), self.set.origins[simulation]);
                values.extend(rows);
            }
        }
        // Noisy copies of a simulation repeat the rest of what it shows.
        let independent = origins.len() * self.set.simulations() / self.set.x.height();
        let examples = Examples { inputs, context: of_context, values, origins: &origins, independent };
        let terms = options.effort.terms * self.series[self.own].length;
        let length = options.effort.length * LENGTH / (self.series.len() as f64).sqrt();
        let effort = Effort { terms, length, ..options.effort };
        let ensemble =
            ensemble::train(&examples, effort, options.seed.child("series", self.own), options.stop)?;
        Ok((
            SeriesNetworks { members: ensemble.members, diverged: ensemble.diverged, ..linear },
            ensemble.losses,
        ))
    }
}
