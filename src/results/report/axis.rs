//! An axis that stays readable for values near 1e-20, on a large offset, or across orders of magnitude.

use std::ops::Range;

use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint, Ranged};
use plotters::coord::types::RangedCoordf64;

use crate::base::dates;
use crate::base::math::circular;
use crate::base::math::stats;
use crate::problem::{Coordinates, Domain, Levels};

const LONGEST_NAME: usize = 24;
/// Positive values whose ends differ by this factor are shown by their logarithm.
const WIDE: f64 = 300.0;
/// A series whose ends differ by this factor is drawn on a logarithmic axis too, if most of it lies low.
const WIDE_SERIES: f64 = 15.0;
/// In pixels, of a character beside a tick.
pub const LETTER: usize = 6;

#[derive(Clone)]
pub struct Axis {
    name: String,
    is_logarithmic: bool,
    is_date: bool,
    /// A value is drawn at (value - offset) / unit.
    offset: f64,
    unit: f64,
    pub range: Range<f64>,
    /// The domain by which the ticks are named.
    domain: Domain,
}

impl Axis {
    pub fn between(name: &str, low: f64, high: f64) -> Self {
        let (low, high) = match (low.clamp(-1e300, 1e300), high.clamp(-1e300, 1e300)) {
            (low, high) if high - low > 1e-14 * high.abs().max(1e-280) => (low, high),
            (low, high) if low <= high && low.abs() > 1e-280 => {
                (low - 0.5 * low.abs(), low + 0.5 * low.abs())
            }
            _ => (-1.0, 1.0),
        };
        let (span, power) = (high - low, |value: f64| 10_f64.powf(value.log10().floor()));
        let offset = if high.abs() > 1e3 * span {
            (low / power(10.0 * span)).round() * power(10.0 * span)
        } else {
            0.0
        };
        let size = (low - offset).abs().max((high - offset).abs());
        let unit = if (1e-2..1e5).contains(&size) { 1.0 } else { power(size) };
        Self {
            name: shortened(name),
            is_logarithmic: false,
            is_date: false,
            offset,
            unit,
            domain: Domain::Real,
            range: (low - offset) / unit..(high - offset) / unit,
        }
    }

    /// With a margin around the finite ones of these values, which stops at `ends`.
    pub fn around(name: &str, values: impl IntoIterator<Item = f64>, ends: [Option<f64>; 2]) -> Self {
        let (low, high) =
            stats::range(&values.into_iter().filter(|value| value.is_finite()).collect::<Vec<_>>());
        let margin = if high > low { 0.06 * (high - low) } else { 0.0 };
        Self::between(
            name,
            (low - margin).max(ends[0].unwrap_or(f64::MIN)),
            (high + margin).min(ends[1].unwrap_or(f64::MAX)),
        )
    }

    /// An axis that spans the values, and is logarithmic if they span orders of magnitude.
    pub fn spanning(name: &str, values: &[f64], ends: [Option<f64>; 2]) -> Self {
        let (low, high) = stats::range(values);
        if low > 0.0 && high > WIDE * low {
            Self::logarithmic(name, low, high, ends)
        } else {
            Self::around(name, values.iter().copied(), ends)
        }
    }

    fn logarithmic(name: &str, low: f64, high: f64, ends: [Option<f64>; 2]) -> Self {
        let ends = ends.map(|end| end.filter(|end| *end > 0.0).map(f64::log10));
        let linear = Self::around(name, [low, high].map(f64::log10), ends);
        Self {
            is_logarithmic: true,
            offset: 0.0,
            unit: 1.0,
            range: linear.value(0.0)..linear.value(1.0),
            ..linear
        }
    }

    pub fn of_series(name: &str, values: &[f64]) -> Self {
        let ((low, high), median) =
            (stats::range(values), stats::band(values.iter().copied()).map_or(0.0, |band| band[2]));
        // A tail that dies away over many orders of magnitude would take all the room.
        match low > 0.0 && high > WIDE_SERIES * low && median < 0.2 * high && low > 1e-4 * median {
            true => Self::logarithmic(name, low, high, [None; 2]),
            false => Self::around(name, values.iter().copied(), [None; 2]),
        }
    }

    /// Rows that have labels and no times stand at their positions, under those labels.
    pub fn of_rows(coordinates: &Coordinates, times: impl Iterator<Item = f64>) -> Self {
        let ((low, high), timeline) = (stats::range(&times.collect::<Vec<_>>()), &coordinates.timeline);
        if let Some(key) = coordinates.keys.first().filter(|_| coordinates.is_drawn_by_label()) {
            let labels =
                Levels::words((0..coordinates.rows()).map(|row| coordinates.row_label(row)).collect());
            return Self::between(key.heading().unwrap_or_default(), low - 0.5, high + 0.5)
                .of(&Domain::Levels(labels));
        }
        let axis = Self::between(&timeline.label, low - 0.015 * (high - low), high + 0.015 * (high - low));
        match timeline.is_date {
            true => Self {
                is_date: true,
                offset: 0.0,
                unit: 1.0,
                range: axis.value(0.0)..axis.value(1.0),
                ..axis
            },
            false => axis.of(if timeline.is_known() { &Domain::Real } else { &Domain::Whole }),
        }
    }

    /// With more words in its name, if there are any.
    pub fn followed_by(mut self, words: &str) -> Self {
        self.name += if self.name.is_empty() || words.is_empty() { "" } else { ", " };
        self.name += &shortened(words);
        self
    }

    /// The axis for values of this kind. Categories are drawn at their positions, from 1, and angles may run past their
    /// ends.
    pub fn of(self, domain: &Domain) -> Self {
        Self { domain: domain.clone(), ..self }
    }

    /// Where its ticks are drawn, each with its text, if it is `length` pixels long and a text needs `room(text)`.
    pub fn ticks(&self, length: usize, room: impl Fn(&str) -> usize) -> Vec<(f64, String)> {
        let Range { start, end } = self.range;
        let at_most = |most: usize| match &self.domain {
            _ if self.is_date => dates::ticks(start, end, most),
            _ if self.is_logarithmic => logarithmic_ticks(start, end, most),
            Domain::Levels(levels) => {
                let places = (1..=levels.typed.len()).step_by(levels.typed.len().div_ceil(most));
                places
                    .map(|place| self.at(place as f64))
                    .filter(|at| self.range.contains(at))
                    .map(|at| (at, self.tick(at)))
                    .collect()
            }
            _ => RangedCoordf64::from(start..end)
                .key_points(most.min(11))
                .into_iter()
                .map(|at| (at, self.tick(at)))
                .filter(|tick| !tick.1.is_empty())
                .collect(),
        };
        let fits = |ticks: &Vec<(f64, String)>| {
            let is_clear = |pair: &[(f64, String)]| {
                (pair[1].0 - pair[0].0) / (end - start) * length as f64
                    >= (room(&pair[0].1) + room(&pair[1].1)) as f64 / 2.0
            };
            ticks.windows(2).all(is_clear)
        };
        let most =
            if matches!(self.domain, Domain::Levels(_)) { length / 10 } else { (length / 16).clamp(5, 11) };
        (2..=most).rev().map(at_most).find(fits).unwrap_or_else(|| at_most(2))
    }

    /// What to write beside a tick that is drawn here.
    fn tick(&self, at: f64) -> String {
        let (value, plain) =
            (self.offset + self.unit * at, |value: f64| ((value * 1e9).round() / 1e9 + 0.0).to_string());
        match &self.domain {
            domain if domain.is_discrete() && (value - value.round()).abs() > 1e-6 => String::new(),
            Domain::Levels(levels) => (value.round() as usize)
                .checked_sub(1)
                .and_then(|at| levels.typed.get(at))
                .map(|word| shortened(word))
                .unwrap_or_default(),
            Domain::Periodic(circle) if self.offset == 0.0 && !circle.contains(value) => {
                let wrapped = circular::wrapped(*circle, value) / self.unit;
                plain(stats::resolving(wrapped, self.range.end - self.range.start).parse().unwrap_or(wrapped))
            }
            _ => plain(at),
        }
    }

    /// Where a value is drawn.
    pub fn at(&self, value: f64) -> f64 {
        ((if self.is_logarithmic { value.max(f64::MIN_POSITIVE).log10() } else { value }) - self.offset)
            / self.unit
    }

    /// How far along the axis a value lies, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        (self.at(value) - self.range.start) / (self.range.end - self.range.start)
    }

    /// The value that lies a share of the way along.
    pub fn value(&self, share: f64) -> f64 {
        let value =
            self.offset + self.unit * (self.range.start + share * (self.range.end - self.range.start));
        if self.is_logarithmic { 10_f64.powf(value) } else { value }
    }

    pub fn label(&self) -> String {
        let mut label = self.name.clone();
        if self.offset != 0.0 {
            let digits: f64 = format!("{:.13e}", self.offset.abs()).parse().unwrap_or_default();
            let shown =
                if (1e-3..1e7).contains(&digits) { digits.to_string() } else { format!("{digits:e}") };
            label += &format!(" {} {shown}", if self.offset > 0.0 { '−' } else { '+' });
        }
        if self.unit != 1.0 { format!("{label} (×{:.0e})", self.unit) } else { label }
    }
}

/// `start` and `end` are logarithms.
fn logarithmic_ticks(start: f64, end: f64, most: usize) -> Vec<(f64, String)> {
    let digits: &[i32] = if 3.0 * (end - start) <= most as f64 { &[1, 2, 5] } else { &[1] };
    let stride = ((end - start) / most as f64).ceil().max(1.0) as i32;
    let powers = (start.floor() as i32..=end.ceil() as i32).filter(|power| power % stride == 0);
    let tick = |power: i32, digit: i32| {
        let text = format!("{digit}e{power}");
        let plain =
            text.parse::<f64>().ok().filter(|_| (-3..=4).contains(&power)).map(|value| value.to_string());
        (f64::from(power) + f64::from(digit).log10(), plain.unwrap_or(text))
    };
    powers
        .flat_map(|power| digits.iter().map(move |digit| tick(power, *digit)))
        .filter(|tick| (start..=end).contains(&tick.0))
        .collect()
}

/// An axis as plotters draws it.
pub struct Ticked {
    pub range: Range<f64>,
    pub ticks: Vec<f64>,
}

impl Ranged for Ticked {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, limit: (i32, i32)) -> i32 {
        RangedCoordf64::from(self.range.clone()).map(value, limit)
    }

    fn key_points<Hint: KeyPointHint>(&self, _: Hint) -> Vec<f64> {
        self.ticks.clone()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

/// Text that fits beside a small plot, and that XML can hold.
pub fn shortened(name: &str) -> String {
    let shown = name.chars().map(|c| if c.is_control() { ' ' } else { c });
    if name.chars().count() <= LONGEST_NAME {
        shown.collect()
    } else {
        shown.take(LONGEST_NAME - 1).chain(['…']).collect()
    }
}
