//! How far apart values are, for errors that correlate: by their places, their times, or else their positions.

use std::collections::HashMap;
use std::sync::OnceLock;

use super::coordinates::{Coordinates, proper_shape};
use super::keys::{KeyColumn, KeyRole};
use super::timeline::Timeline;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;

const DAYS_IN_MONTH: f64 = 30.436_875;
/// Dates are of calendar months if each lies within this share of a month of a whole number of them from the first.
const MONTH_SLACK: f64 = 0.1;
/// Times are even if each lies within this share of a step of a whole number of them.
const STEP_SLACK: f64 = 1e-3;
/// Two values at one time are this many steps apart, so that their errors can still differ.
const SHORTEST_LAG: f64 = 1e-9;

/// The values of one output or prediction.
#[derive(Clone, Copy)]
pub struct ValueList<'a> {
    pub coordinates: &'a Coordinates,
    pub length: usize,
}

/// Of the values of one or more lists in turn. The first list decides what counts as distance, and what a step is.
#[derive(Clone, Debug)]
pub struct Geometry {
    /// A row of coordinates for each value, between which a discrepancy's distances are taken.
    pub points: Matrix,
    /// The values along those, if they have one axis.
    pub line: Option<Vec<usize>>,
    pub steps: TimeSteps,
    /// From each value to those before it.
    distances: OnceLock<Vec<Vec<f64>>>,
}

/// The values as series in time. Each column, label and replicate is a series of its own.
#[derive(Clone, Debug, Default)]
pub struct TimeSteps {
    /// Series by series, in time.
    pub order: Vec<usize>,
    /// Each value's time, in steps.
    at: Vec<f64>,
    series: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Lag {
    steps: f64,
    /// Whether a negative correlation keeps its sign.
    is_odd: bool,
}

impl Lag {
    pub fn is_one(self) -> bool {
        self.steps == 1.0 && self.is_odd
    }

    /// Of an AR(1) series whose neighbours correlate by `rho`.
    pub fn correlation(self, rho: f64) -> f64 {
        match self.is_one() {
            true => rho,
            false => rho.abs().powf(self.steps).copysign(if self.is_odd { rho } else { 1.0 }),
        }
    }
}

impl TimeSteps {
    /// `None` if the values are of different series.
    pub fn lag(&self, a: usize, b: usize) -> Option<Lag> {
        let nearest = |value: usize| (self.at[value] + 0.5) as i64;
        (self.series[a] == self.series[b]).then(|| Lag {
            steps: (self.at[a] - self.at[b]).abs().max(SHORTEST_LAG),
            is_odd: (nearest(a) - nearest(b)) % 2 != 0,
        })
    }

    /// Of these values alone, which are in time's order.
    pub fn select(&self, values: &[usize]) -> Self {
        Self {
            order: Vec::from_iter(0..values.len()),
            at: values.iter().map(|value| self.at[*value]).collect(),
            series: values.iter().map(|value| self.series[*value]).collect(),
        }
    }

    /// For each value, the first that has its series and its time.
    pub fn twins(&self) -> Vec<usize> {
        let mut first = HashMap::new();
        let twin =
            |value: usize| *first.entry((self.series[value], self.at[value].to_bits())).or_insert(value);
        (0..self.at.len()).map(twin).collect()
    }
}

/// What tells one list's values apart in time.
struct ValueTimes {
    /// Positions, unless `is_known`.
    times: Vec<f64>,
    is_known: bool,
    /// The column, the labels and the number of earlier replicates.
    series: Vec<(usize, String, usize)>,
}

impl ValueList<'_> {
    /// Whether distances to this one's values can be taken in the same terms as among those of `first`.
    pub fn lies_beside(self, first: Self) -> bool {
        let axes = |list: Self| list.coordinates.places.as_ref().map(|places| places.axes.len());
        match axes(first) {
            Some(_) => axes(self) == axes(first) && self.places().is_some(),
            None => first.grid().is_none() && self.is_timed_like(first),
        }
    }

    /// Whether its times can be set beside those of `first`. A list with none follows the last of those.
    pub fn is_timed_like(self, first: Self) -> bool {
        let [own, other] = [self, first].map(|list| &list.coordinates.timeline);
        match [self, first].map(|list| list.times().is_known) {
            [true, true] => own.is_date == other.is_date,
            [false, _] => !own.is_known(),
            [true, false] => false,
        }
    }

    fn places(self) -> Option<Vec<Vec<f64>>> {
        let points = &self.coordinates.places.as_ref()?.points;
        let width = self.length.is_multiple_of(points.len()).then(|| self.length / points.len())?;
        Some((0..self.length).map(|value| points[value / width].clone()).collect())
    }

    /// The cells of an array that has no times.
    fn grid(self) -> Option<Vec<Vec<f64>>> {
        let shape = proper_shape(&self.coordinates.shape);
        let cell = |value: usize| {
            let along = |axis: usize| value / shape[axis + 1..].iter().product::<usize>() % shape[axis];
            (0..shape.len()).map(|axis| along(axis) as f64).collect()
        };
        let fits = !shape.is_empty() && shape.iter().product::<usize>() == self.length;
        (fits && !self.coordinates.timeline.is_known()).then(|| (0..self.length).map(cell).collect())
    }

    fn times(self) -> ValueTimes {
        let Self { coordinates, length } = self;
        let has_keys = coordinates.keys_fit(length) && coordinates.width != Some(length);
        let timeline = match has_keys && coordinates.timeline.times.len() == coordinates.rows() {
            true => coordinates.timeline.clone(),
            false => coordinates.fitted_to(length).timeline,
        };
        let (width, is_known) = ((length / timeline.times.len().max(1)).max(1), timeline.is_known());
        let time = |value: usize| match is_known {
            true => timeline.times[value / width],
            false => (timeline.times[value / width] - 1.0) * width as f64 + (value % width + 1) as f64,
        };
        let times: Vec<f64> = (0..length).map(time).collect();
        let is_label = |key: &&KeyColumn| {
            let is_timeline =
                || Timeline::of_texts("", &key.texts).is_some_and(|own| own.times == timeline.times);
            is_known && key.role != KeyRole::Time && key.texts.len() == timeline.times.len() && !is_timeline()
        };
        // Labels that never repeat only name the times.
        let repeats = |key: &&KeyColumn| super::keys::distinct_rows([*key]) < key.texts.len();
        let labels: Vec<&KeyColumn> = coordinates.keys.iter().filter(is_label).filter(repeats).collect();
        let mut replicates = HashMap::new();
        let series = |value: usize| {
            let column = if is_known { value % width } else { 0 };
            let label = labels.iter().map(|key| &*key.texts[value / width]).collect::<Vec<_>>().join("\n");
            let count = replicates.entry((column, label.clone(), times[value].to_bits())).or_insert(0);
            *count += 1;
            (column, label, *count)
        };
        ValueTimes { series: (0..length).map(series).collect(), times, is_known }
    }
}

impl Geometry {
    /// Each later list [lies beside](ValueList::lies_beside) the first, or is [timed like it](ValueList::is_timed_like) if
    /// only the steps are wanted.
    pub fn of(lists: &[ValueList]) -> Self {
        let mut each: Vec<ValueTimes> = lists.iter().map(|list| list.times()).collect();
        let own = stats::sorted(&each[0].times);
        let (origin, end) = (own.first().copied().unwrap_or(0.0), own.last().copied().unwrap_or(0.0));
        let in_months = |time: f64| (time - origin) / DAYS_IN_MONTH;
        let is_whole = |value: f64, slack: f64| (value - value.round()).abs() < slack;
        let is_monthly = lists[0].coordinates.timeline.is_date
            && own.iter().all(|time| is_whole(in_months(*time), MONTH_SLACK))
            && own.windows(2).all(|pair| pair[0] == pair[1] || pair[1] - pair[0] > DAYS_IN_MONTH / 2.0);
        let measured = |time: f64| match in_months(time) {
            months if is_monthly && is_whole(months, MONTH_SLACK) => months.round(),
            months if is_monthly => months,
            _ => time - origin,
        };
        let step = step(&own.iter().map(|time| measured(*time)).collect::<Vec<_>>());
        let in_time = step * if is_monthly { DAYS_IN_MONTH } else { 1.0 };
        let (first_is_known, first_series) = (each[0].is_known, each[0].series.last().cloned());
        for (list, later) in lists.iter().zip(&mut each).skip(1).filter(|(_, later)| !later.is_known) {
            // A list of positions that the output does not have is the same output, in a longer scenario.
            let has_positions =
                list.coordinates.timeline.continues.is_some() || list.coordinates.follows.is_none();
            if first_is_known || !has_positions {
                later.times = (1..=list.length).map(|count| end + count as f64 * in_time).collect();
                later.series = first_series.iter().cycle().take(list.length).cloned().collect();
            }
        }

        let times: Vec<f64> = each.iter().flat_map(|list| &list.times).copied().collect();
        let mut at: Vec<f64> = times.iter().map(|time| measured(*time) / step).collect();
        if at.iter().all(|steps| is_whole(*steps, STEP_SLACK)) {
            at.iter_mut().for_each(|steps| *steps = steps.round());
        }
        let earliest = at.iter().copied().fold(0.0, f64::min).floor();
        at.iter_mut().for_each(|steps| *steps -= earliest);
        let mut numbers = HashMap::new();
        let number = |series| {
            let next = numbers.len();
            *numbers.entry(series).or_insert(next)
        };
        let series: Vec<usize> = each.iter().flat_map(|list| &list.series).map(number).collect();
        let mut order: Vec<usize> = (0..at.len()).collect();
        order.sort_by(|a, b| series[*a].cmp(&series[*b]).then(at[*a].total_cmp(&at[*b])));

        let places: Option<Vec<_>> = lists.iter().map(|list| list.places().or_else(|| list.grid())).collect();
        let is_alike =
            |rows: &Vec<Vec<f64>>| !rows.is_empty() && rows.iter().all(|row| row.len() == rows[0].len());
        let points = match places.map(|places| places.concat()).filter(is_alike) {
            Some(rows) => Matrix::from_rows(rows[0].len(), rows),
            None => Matrix::from_values(1, times),
        };
        let along = || {
            let mut line: Vec<usize> = (0..points.height()).collect();
            line.sort_by(|a, b| points.values()[*a].total_cmp(&points.values()[*b]));
            line
        };
        Self {
            line: (points.width() == 1).then(along),
            points,
            steps: TimeSteps { order, at, series },
            distances: OnceLock::new(),
        }
    }

    /// To each value before this one. They are kept, so this is for geometries of a few thousand values.
    pub fn distances_before(&self, value: usize) -> &[f64] {
        let of_value = |a: usize| (0..a).map(|b| self.distance(a, b)).collect();
        &self.distances.get_or_init(|| (0..self.points.height()).map(of_value).collect())[value]
    }

    pub fn distance(&self, a: usize, b: usize) -> f64 {
        match (self.points.row(a), self.points.row(b)) {
            ([a], [b]) => (a - b).abs(),
            (a, b) => a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f64>().sqrt(),
        }
    }
}

/// The commonest gap between these rising times, or the median if none repeats.
fn step(times: &[f64]) -> f64 {
    let gaps: Vec<f64> = times.windows(2).map(|pair| pair[1] - pair[0]).filter(|gap| *gap > 0.0).collect();
    let gaps = stats::sorted(&gaps);
    // Of equally common ones, the shortest.
    let commonest = gaps.chunk_by(|a, b| b - a <= 1e-4 * a).rev().max_by_key(|alike| alike.len());
    match commonest {
        None => 1.0,
        Some([_]) => stats::quantile(&gaps, 0.5),
        Some(alike) => stats::mean(alike),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn steps(texts: &[&str]) -> Vec<f64> {
        let texts: Vec<String> = texts.iter().map(|text| (*text).to_owned()).collect();
        let coordinates =
            Coordinates { timeline: Timeline::of_texts("time", &texts).unwrap(), ..Coordinates::default() };
        Geometry::of(&[ValueList { coordinates: &coordinates, length: texts.len() }]).steps.at
    }

    #[test]
    fn a_step_is_the_commonest_gap_or_else_the_median_and_months_are_even() {
        assert_eq!(steps(&["0", "10", "12", "14", "15"]), [0.0, 5.0, 6.0, 7.0, 7.5]);
        assert_eq!(steps(&["0", "1", "3", "7"]), [0.0, 0.5, 1.5, 3.5]);
        assert_eq!(steps(&["0.1", "0.2", "0.3", "0.5"]), [0.0, 1.0, 2.0, 4.0]);
        assert_eq!(steps(&["2001-01-31", "2001-02-28", "2001-03-31", "2001-06-30"]), [0.0, 1.0, 2.0, 5.0]);
        assert_eq!(steps(&["2001-01-01", "2001-02-01", "2001-02-02", "2001-02-03"]), [0.0, 31.0, 32.0, 33.0]);
    }
}
