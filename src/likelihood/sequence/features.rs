//! What the networks read before a value. Stored weights mean what they did only while this stays as it is.
//!
//! Each list begins with its regressors: the features that are linear in the earlier values.

use std::sync::Arc;

use super::history::SeriesHistory;
use super::kriging::PARENTS;
use super::map::SiteMap;
use super::series::{Neighbourhood, Series};

/// The latest values of another series that are read, or its nearest on the same map.
const OF_OTHERS: usize = 5;
/// The nearest neighbours on a map, of which the networks are told whether each is there.
const FLAGGED: usize = 6;

/// One series, and the others, so far.
pub struct Past<'a> {
    pub series: &'a [Series],
    pub histories: &'a [SeriesHistory],
    pub own: usize,
}

impl Past<'_> {
    /// Writes the features from which the next value is predicted, and returns how many are regressors.
    pub fn features(&self, features: &mut Vec<f64>) -> usize {
        let (one, position) = (&self.series[self.own], self.histories[self.own].len());
        features.clear();
        let regressors = match &one.track.neighbourhood {
            Neighbourhood::Lags(lags) => self.along_line(lags, features),
            Neighbourhood::Map(map) => self.on_map(map, features),
            Neighbourhood::Catalogue { count } => self.in_catalogue(*count, features),
        };
        features.extend(one.forcing.iter().map(|pattern| pattern[position]));
        regressors
    }

    fn others(&self) -> impl Iterator<Item = (&Series, &SeriesHistory)> + Clone {
        self.series[self.own].others.iter().map(|other| (&self.series[*other], &self.histories[*other]))
    }

    fn along_line(&self, lags: &[usize], features: &mut Vec<f64>) -> usize {
        let (one, history) = (&self.series[self.own], &self.histories[self.own]);
        features.extend(lags.iter().map(|lag| history.lag(*lag)));
        self.others().for_each(|(_, other)| features.extend((1..=OF_OTHERS).map(|lag| other.lag(lag))));
        let regressors = features.len() + history.means().len();
        history.add_state(one, features);
        self.others().for_each(|(series, other)| other.add_state(series, features));
        // The ends of a series are often unlike its middle.
        let (done, length) = (history.len() as f64, one.track.length as f64);
        features.extend([done / length, done.ln_1p(), (length - done).ln(), f64::from(history.is_blank())]);
        regressors
    }

    fn on_map(&self, map: &Arc<SiteMap>, features: &mut Vec<f64>) -> usize {
        let history = &self.histories[self.own];
        let (position, around) = (history.len(), history.around(map));
        let mut parents = [0.0; PARENTS];
        for (value, parent) in parents.iter_mut().zip(map.parents(position)) {
            *value = history.at(parent).unwrap_or(around.value);
        }
        features.extend(map.kriging(position).predictions(&parents));
        let (kriged, named) = (features[0], map.named(position).map(|other| history.at(other?)));
        features.extend(named.clone().map(|value| value.unwrap_or(kriged)));
        features.extend(around.means);
        features.push(history.overall_mean());
        for (series, other) in self.others() {
            if series.track.map().is_some_and(|own| Arc::ptr_eq(own, map)) {
                // The value at the site itself is there if its channel comes first.
                let near =
                    [position].into_iter().chain(map.parents(position)).chain(std::iter::repeat(position));
                features
                    .extend(near.take(OF_OTHERS).map(|site| other.at(site).unwrap_or(other.overall_mean())));
            } else {
                features.extend([other.lag(1), other.overall_mean()]);
            }
        }
        let regressors = features.len();
        features.extend([(around.variance + 1e-6).ln(), history.overall_log_variance()]);
        features.extend(named.clone().take(FLAGGED).map(|value| f64::from(value.is_none())));
        features.push(named.skip(FLAGGED).filter(Option::is_none).count() as f64);
        features.extend(map.kriging(position).description);
        features.extend(map.points.row(position));
        regressors
    }

    /// The earlier columns of its own row, and of the earlier rows only their averages.
    fn in_catalogue(&self, count: Option<usize>, features: &mut Vec<f64>) -> usize {
        let history = &self.histories[self.own];
        let in_row = self.others().map(|(_, other)| other.at(history.len()));
        features.extend(in_row.clone().map(|value| value.unwrap_or(0.0)));
        features.extend(self.others().map(|(_, other)| other.overall_mean()));
        features.push(history.overall_mean());
        let regressors = features.len();
        features.extend(in_row.map(|value| f64::from(value.is_none())));
        features.extend([history.overall_log_variance(), (history.len() as f64).ln_1p()]);
        features.extend(count.map(|count| self.histories[count].lag(1)));
        regressors
    }
}
