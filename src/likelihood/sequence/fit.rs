//! From simulations to a trained sequence form.

use std::borrow::Cow;

use rayon::prelude::*;

use super::map::AbsentSites;
use super::rows::TrainingRows;
use super::series::{Neighbourhood, Series};
use super::structure::OutputColumns;
use super::tracks::{self, PlannedSeries};
use super::{Place, Sequence, gaps, places};
use crate::base::error::Result;
use crate::base::math::matrix::Matrix;
use crate::base::seed::stratified;
use crate::likelihood::explosions::Explosions;
use crate::likelihood::flow::FlowOptions;
use crate::likelihood::nn::Losses;
use crate::likelihood::screen::{find_constants, find_copies};
use crate::likelihood::{Dataset, Likelihood, Omission, Omitted, sizes};
use crate::problem::{Kind, Observation};

/// Rows among which copies are sought.
const MOST_SCREENED: usize = 400;
/// The other series that one reads: the two before it, and the one after.
const MOST_OTHERS: usize = 3;

/// What is settled once, on every success, whichever are then trained on.
pub struct SequenceTrainer<'a> {
    data: &'a Dataset<'a>,
    /// The patterns of gaps that simulations are given. `None` if they are to stay whole.
    observed: Option<Matrix>,
    explosions: Explosions,
    series: Vec<Series>,
    is_modelled: Vec<bool>,
    omitted: Vec<Omitted>,
}

impl<'a> SequenceTrainer<'a> {
    pub fn new(data: &'a Dataset<'a>, observation: &Observation, explosions: Explosions) -> Self {
        Self::with(data, observation, explosions, AbsentSites::LeftOut)
    }

    fn with(
        data: &'a Dataset<'a>,
        observation: &Observation,
        explosions: Explosions,
        absent: AbsentSites,
    ) -> Self {
        let mut omissions = plain_omissions(data, observation, &explosions, absent);
        let is_modelled: Vec<bool> = omissions.iter().map(Option::is_none).collect();
        let mut successes = Cow::Borrowed(&data.successes);
        if !explosions.is_empty() {
            explosions.cut_off(&mut successes.to_mut().x);
        }
        let (mut series, mut observables) = (Vec::new(), Vec::new());
        for PlannedSeries { track, kind, observable } in
            tracks::plan(data.measurement, observation, &is_modelled, absent)
        {
            let output = OutputColumns { track: &track, kind, is_modelled: &is_modelled };
            match output.series(&successes, &observation.trials) {
                Ok(one) => {
                    let known = track.map().filter(|_| absent == AbsentSites::Last);
                    series.push(Series {
                        given: known.map_or(0, |map| track.length - map.absent.len()),
                        ..one
                    });
                    observables.push(observable);
                }
                Err(reason) => track.columns().for_each(|column| _ = omissions[column].get_or_insert(reason)),
            }
        }
        link(&mut series, &observables);
        for one in series.iter().filter(|one| one.track.is_catalogue() && one.count().is_none()) {
            let unused = one.track.columns().filter(|column| data.successes.x.row(0)[*column].is_nan());
            unused.for_each(|column| omissions[column] = Some(Omission::Ignored));
        }
        let observed = (absent == AbsentSites::LeftOut).then(|| observation.trials.clone());
        Self { data, observed, explosions, series, omitted: Omitted::each(&omissions), is_modelled }
    }

    /// Learns from the simulations at these positions.
    pub fn fit(&self, positions: &[usize], options: FlowOptions) -> Result<Sequence> {
        let (mut set, mut series) = (self.data.training_set(positions), self.series.clone());
        (options.progress)(0, series.len());
        self.explosions.cut_off(&mut set.x);
        series.iter().for_each(|one| one.drop_impossible(&mut set.x, &self.is_modelled));
        series.par_iter_mut().for_each(|one| {
            OutputColumns { track: &one.track.clone(), kind: None, is_modelled: &self.is_modelled }
                .complete(one, &set);
        });
        let mut partial = self.data.partial_set(positions);
        series.iter().for_each(|one| one.drop_impossible(&mut partial.x, &self.is_modelled));
        set.extend(&partial);
        if let Some(observed) = &self.observed {
            gaps::add(&mut set.x, observed, self.data.measurement, options.seed.child("gaps", 0));
        }
        let places = places(&series, &self.omitted);
        let (mut conditionals, mut losses) = (Vec::new(), Vec::new());
        for own in 0..series.len() {
            let is_read = |place: &Place| {
                [Some(own), series[own].count()].contains(&Some(place.series))
                    || series[own].others.contains(&place.series)
            };
            let rows =
                TrainingRows::new(&series, own, places.iter().copied().filter(is_read).collect(), &set);
            let (conditional, own_losses) = rows.learn(options)?;
            conditionals.push(conditional);
            losses.push(own_losses);
            (options.progress)(own + 1, series.len());
        }
        let (omitted, standardiser) = (self.omitted.clone(), self.data.standardiser.clone());
        Ok(Sequence { series, conditionals, omitted, losses: Losses::total(&losses), standardiser })
    }
}

/// Tells each series which others it reads. `observables` has the observable of each.
fn link(series: &mut [Series], observables: &[usize]) {
    let count = series.len();
    for (index, one) in series.iter_mut().enumerate() {
        if let Neighbourhood::Catalogue { count } = &mut one.track.neighbourhood {
            // A catalogue's count is the observable before its rows.
            *count = observables.iter().position(|other| other + 1 == observables[index]);
            one.others = (0..index).filter(|other| observables[*other] == observables[index]).collect();
            continue;
        }
        for step in [count - 1, count.saturating_sub(2), 1] {
            let other = (index + step) % count;
            if other != index && !one.others.contains(&other) && one.others.len() < MOST_OTHERS {
                one.others.push(other);
            }
        }
    }
}

/// A sequence form of all of these simulations, whatever the form of the run's likelihood.
pub fn learn_sequence(
    data: &Dataset,
    observation: &Observation,
    absent: AbsentSites,
    options: FlowOptions,
) -> Result<Box<dyn Likelihood>> {
    Ok(Box::new(
        SequenceTrainer::with(data, observation, Explosions::default(), absent)
            .fit(&Vec::from_iter(0..data.len()), options)?,
    ))
}

/// The columns that are ignored, never observed, constant or copies.
fn plain_omissions(
    data: &Dataset,
    observation: &Observation,
    explosions: &Explosions,
    absent: AbsentSites,
) -> Vec<Option<Omission>> {
    let (x, lacking) = (&data.successes.x, observation.unobserved(data.measurement));
    let mut omissions = Vec::new();
    for (observable, columns) in data.measurement.observables.iter().zip(observation.columns()) {
        let is_ignored = |column: usize| {
            lacking[column] && absent == AbsentSites::LeftOut || observable.kind == Some(Kind::Ignored)
        };
        omissions.extend(columns.map(|column| is_ignored(column).then_some(Omission::Ignored)));
    }
    // A catalogue's values have no position of their own, so they are hidden from the search.
    let rows =
        || data.measurement.columns().filter(|(one, _)| one.is_catalogue()).map(|(_, columns)| columns);
    let mut found = omissions.clone();
    rows().for_each(|columns| found[columns].fill(Some(Omission::Ignored)));
    find_constants(x, &mut found);
    if x.width() <= sizes::MOST_IN_FLOW {
        // The values of a series that explodes are all copies of each other.
        let screened = explosions.whole(x, stratified(x.height(), MOST_SCREENED).collect());
        find_copies(&x.select(screened), &mut found);
    }
    rows().for_each(|columns| found[columns.clone()].copy_from_slice(&omissions[columns]));
    found
}
