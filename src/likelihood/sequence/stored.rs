//! A sequence form to and from its record.

use super::affine::Regression;
use super::series::{Increments, PositionEffect, Series};
use super::{Sequence, SeriesNetworks};
use crate::base::math::whitening::Whitening;
use crate::likelihood::encoding::Encoding;
use crate::likelihood::nn::Unit;
use crate::likelihood::stored::{each, omissions_from, omissions_record};
use crate::problem::Standardiser;
use crate::store::record::{same_variants, v3};

impl Sequence {
    pub(super) fn record(&self) -> v3::Sequence {
        v3::Sequence {
            series: each(self.series.clone()),
            conditionals: each(self.conditionals.clone()),
            omissions: omissions_record(&self.omitted),
            losses: (&self.losses).into(),
        }
    }

    pub fn from_record(record: v3::Sequence, standardiser: &Standardiser) -> Self {
        Self {
            series: each(record.series),
            conditionals: each(record.conditionals),
            omitted: omissions_from(record.omissions),
            losses: record.losses.into(),
            standardiser: standardiser.clone(),
        }
    }
}

impl From<Series> for v3::Series {
    fn from(series: Series) -> Self {
        let Series {
            first,
            length,
            increments,
            encoding,
            unit,
            typical,
            memory,
            lags,
            neighbours,
            forcing,
            response,
        } = series;
        let response = response.map(|PositionEffect { centre, slopes }| v3::Response { centre, slopes });
        let (increments, unit, codes) =
            (increments.into(), [unit.centre, unit.spread], encoding.codes_record());
        Self {
            first,
            length,
            increments,
            encoding: (&encoding).into(),
            codes,
            unit,
            typical,
            memory,
            lags,
            neighbours,
            forcing,
            response,
        }
    }
}

impl From<v3::Series> for Series {
    fn from(series: v3::Series) -> Self {
        let v3::Series {
            first,
            length,
            increments,
            encoding,
            codes,
            unit: [centre, spread],
            typical,
            memory,
            lags,
            neighbours,
            forcing,
            response,
        } = series;
        let response = response.map(|v3::Response { centre, slopes }| PositionEffect { centre, slopes });
        let (encoding, unit) = (Encoding::from(encoding).with_codes(codes), Unit { centre, spread });
        Self {
            first,
            length,
            increments: increments.into(),
            encoding,
            unit,
            typical,
            memory,
            lags,
            neighbours,
            forcing,
            response,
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
