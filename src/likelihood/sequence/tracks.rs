//! Divides x into the tracks of its series: each channel of each output, with its neighbourhood and its limits.

use std::ops::Range;
use std::sync::Arc;

use super::map::{AbsentSites, SiteMap};
use super::series::{Neighbourhood, Track};
use crate::base::math::stats::Interval;
use crate::problem::{Channel, Field, Kind, Measurement, Observation};

/// Lags that a series always reads.
pub const NEAR_LAGS: usize = 8;

pub struct PlannedSeries {
    pub track: Track,
    /// What the user says of it.
    pub kind: Option<Kind>,
    /// Which observable it is of.
    pub observable: usize,
}

/// `is_modelled` says so of each column of x.
pub fn plan(
    measurement: &Measurement,
    observation: &Observation,
    is_modelled: &[bool],
    treatment: AbsentSites,
) -> Vec<PlannedSeries> {
    let (mut all, lacking) = (Vec::<PlannedSeries>::new(), observation.lacking());
    for (index, (observable, columns)) in
        measurement.observables.iter().zip(observation.columns()).enumerate()
    {
        let Field { sites, channels } = measurement.field_of(observable, columns.len());
        let length = sites.count();
        let neighbourhood = if observable.is_catalogue() {
            Neighbourhood::Catalogue { count: None }
        } else if sites.is_map() {
            let is_absent = |site: &usize| {
                let mut own = channels.iter().map(|channel| columns.start + channel.position(*site));
                match treatment {
                    AbsentSites::LeftOut => own.all(|column| !is_modelled[column]),
                    AbsentSites::Last => own.any(|column| lacking[column]),
                }
            };
            let absent: Vec<usize> = (0..length).filter(is_absent).collect();
            // Outputs on one map read each other site by site.
            let mut known = all.iter().filter_map(|one| one.track.map());
            let shared = known.find(|map| map.sites == sites && map.absent == absent).cloned();
            Neighbourhood::Map(shared.unwrap_or_else(|| Arc::new(SiteMap::new(sites, absent, treatment))))
        } else {
            Neighbourhood::Lags((1..length.min(NEAR_LAGS + 1)).collect())
        };
        let output = (0..measurement.outputs.len()).find(|output| observable.is_output(*output));
        let limits = output.map(|output| observation.limits(output, measurement)).unwrap_or_default();
        for channel in channels {
            let limits = limits_of(channel, length, &limits, &columns, observation);
            let track = Track {
                channel: channel.from(columns.start),
                length,
                neighbourhood: neighbourhood.clone(),
                limits,
            };
            all.push(PlannedSeries { track, kind: observable.kind, observable: index });
        }
    }
    all
}

/// One limit holds at every site if the data allow that. A simulation's neighbours are then censored as the data's are.
fn limits_of(
    channel: Channel,
    length: usize,
    limits: &[Interval],
    columns: &Range<usize>,
    observation: &Observation,
) -> Vec<Interval> {
    if limits.is_empty() {
        return vec![Interval::EVERYTHING];
    }
    let each: Vec<Interval> = (0..length).map(|site| limits[channel.position(site)]).collect();
    let tightest = |a: Interval, b: &Interval| Interval { low: a.low.max(b.low), high: a.high.min(b.high) };
    let common = each.iter().fold(Interval::EVERYTHING, tightest);
    let is_within = |x: &[f64]| {
        channel
            .of(&x[columns.clone()], length)
            .into_iter()
            .all(|value| value.is_nan() || common.contains(value))
    };
    if common.width() > 0.0 && observation.trials.rows().all(is_within) { vec![common] } else { each }
}
