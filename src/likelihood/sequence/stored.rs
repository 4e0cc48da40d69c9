//! A sequence form to and from its record.

use std::sync::Arc;

use super::affine::Regression;
use super::map::{AbsentSites, SiteMap};
use super::series::{Increments, Neighbourhood, PositionEffect, Series, Track};
use super::{Sequence, SeriesNetworks};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats::Interval;
use crate::base::math::whitening::Whitening;
use crate::likelihood::encoding::Encoding;
use crate::likelihood::nn::Unit;
use crate::likelihood::stored::{each, omissions_from, omissions_record};
use crate::problem::{Channel, Sites, Standardiser};
use crate::store::record::v6::StoredNeighbourhood;
use crate::store::record::{same_variants, v3};

impl Sequence {
    pub(super) fn record(&self) -> v3::Sequence {
        let record = |(index, one): (usize, &Series)| one.record(&self.series[..index]);
        v3::Sequence {
            series: self.series.iter().enumerate().map(record).collect(),
            conditionals: each(self.conditionals.clone()),
            omissions: omissions_record(&self.omitted),
            losses: (&self.losses).into(),
        }
    }

    pub fn from_record(record: v3::Sequence, standardiser: &Standardiser) -> Self {
        let mut series = Vec::new();
        for one in record.series {
            series.push(Series::from_record(one, &series));
        }
        Self {
            series,
            conditionals: each(record.conditionals),
            omitted: omissions_from(record.omissions),
            losses: record.losses.into(),
            standardiser: standardiser.clone(),
        }
    }
}

fn map_record(map: &Arc<SiteMap>, earlier: &[Series]) -> StoredNeighbourhood {
    let shared = earlier.iter().position(|other| other.track.map().is_some_and(|own| Arc::ptr_eq(own, map)));
    match (shared, &map.sites, map.absent.clone()) {
        (Some(series), ..) => StoredNeighbourhood::SameAs(series),
        (None, Sites::Grid(shape), absent) => StoredNeighbourhood::Grid { shape: shape.clone(), absent },
        (None, sites, absent) => {
            StoredNeighbourhood::Places { points: sites.points().rows().map(Vec::from).collect(), absent }
        }
    }
}

impl Series {
    fn record(&self, earlier: &[Self]) -> v3::Series {
        let Track { channel, length, neighbourhood, limits } = &self.track;
        let (lags, neighbourhood) = match neighbourhood {
            Neighbourhood::Lags(lags) => (lags.clone(), None),
            Neighbourhood::Map(map) => (Vec::new(), Some(map_record(map, earlier))),
            &Neighbourhood::Catalogue { count } => {
                (Vec::new(), Some(StoredNeighbourhood::Catalogue { count }))
            }
        };
        let ends = |own: &Interval| [own.low, own.high].map(|end| Some(end).filter(|end| end.is_finite()));
        v3::Series {
            first: channel.first,
            length: *length,
            increments: self.increments.into(),
            encoding: (&self.encoding).into(),
            codes: self.encoding.codes_record(),
            unit: [self.unit.centre, self.unit.spread],
            typical: self.typical,
            memory: self.memory,
            lags,
            neighbours: self.others.clone(),
            forcing: self.forcing.clone(),
            response: self
                .response
                .clone()
                .map(|PositionEffect { centre, slopes }| v3::Response { centre, slopes }),
            stride: Some(channel.stride).filter(|stride| *stride > 1),
            neighbourhood,
            limits: if limits[..] == [Interval::EVERYTHING] {
                Vec::new()
            } else {
                limits.iter().map(ends).collect()
            },
        }
    }

    fn from_record(record: v3::Series, earlier: &[Self]) -> Self {
        let map =
            |sites, absent| Neighbourhood::Map(Arc::new(SiteMap::new(sites, absent, AbsentSites::LeftOut)));
        let neighbourhood = match record.neighbourhood {
            None => Neighbourhood::Lags(record.lags),
            Some(StoredNeighbourhood::Grid { shape, absent }) => map(Sites::Grid(shape), absent),
            Some(StoredNeighbourhood::Places { points, absent }) => {
                map(Sites::Places(Matrix::from_rows(points[0].len(), points)), absent)
            }
            Some(StoredNeighbourhood::SameAs(series)) => earlier[series].track.neighbourhood.clone(),
            Some(StoredNeighbourhood::Catalogue { count }) => Neighbourhood::Catalogue { count },
        };
        let interval = |[low, high]: [Option<f64>; 2]| Interval {
            low: low.unwrap_or(f64::NEG_INFINITY),
            high: high.unwrap_or(f64::INFINITY),
        };
        let limits = if record.limits.is_empty() { vec![[None; 2]] } else { record.limits };
        Self {
            track: Track {
                channel: Channel { first: record.first, stride: record.stride.unwrap_or(1) },
                length: record.length,
                neighbourhood,
                limits: limits.into_iter().map(interval).collect(),
            },
            given: 0,
            increments: record.increments.into(),
            encoding: Encoding::from(record.encoding).with_codes(record.codes),
            unit: Unit { centre: record.unit[0], spread: record.unit[1] },
            typical: record.typical,
            memory: record.memory,
            others: record.neighbours,
            forcing: record.forcing,
            response: record
                .response
                .map(|v3::Response { centre, slopes }| PositionEffect { centre, slopes }),
        }
    }
}

impl From<SeriesNetworks> for v3::Conditional {
    fn from(SeriesNetworks { context, features, regression, members, diverged }: SeriesNetworks) -> Self {
        let Regression { intercept, context_slopes, feature_slopes, unit } = regression;
        let [context, features] =
            [context, features].map(|Whitening { centre, rows }| v3::Whitening { centre, rows });
        Self {
            context,
            features,
            intercept,
            context_slopes,
            feature_slopes,
            unit,
            members: each(&members),
            diverged,
        }
    }
}

impl From<v3::Conditional> for SeriesNetworks {
    fn from(record: v3::Conditional) -> Self {
        let v3::Conditional {
            context,
            features,
            intercept,
            context_slopes,
            feature_slopes,
            unit,
            members,
            diverged,
        } = record;
        let [context, features] =
            [context, features].map(|v3::Whitening { centre, rows }| Whitening { centre, rows });
        let regression = Regression { intercept, context_slopes, feature_slopes, unit };
        Self { context, features, regression, members: each(members), diverged }
    }
}

same_variants!(Increments, v3::Increments: No, Rising { origin }, Falling { origin });
