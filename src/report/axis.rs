//! An axis that stays readable for values near 1e-20, on a large offset, or across orders of magnitude.

use std::ops::Range;

use crate::circular;
use crate::problem::Domain;
use crate::stats;

const LONGEST_NAME: usize = 24;
/// Positive values whose ends differ by this factor are shown by their logarithm.
const WIDE: f64 = 300.0;

#[derive(Clone)]
pub struct Axis {
    name: String,
    is_logarithmic: bool,
    /// A value is drawn at (value - offset) / unit.
    offset: f64,
    unit: f64,
    pub range: Range<f64>,
    /// By which its ticks are named.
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

    /// The same, but logarithmic if the values span orders of magnitude.
    pub fn spanning(name: &str, values: &[f64], ends: [Option<f64>; 2]) -> Self {
        let (low, high) = stats::range(values);
        if low > 0.0 && high > WIDE * low {
            let ends = ends.map(|end| end.filter(|end| *end > 0.0).map(f64::log10));
            Self { is_logarithmic: true, ..Self::around(name, [low, high].map(f64::log10), ends) }
        } else {
            Self::around(name, values.iter().copied(), ends)
        }
    }

    /// For values of this kind. Categories are drawn at their positions, from 1, and angles may run past their ends.
    pub fn of(self, domain: &Domain) -> Self {
        Self { domain: domain.clone(), ..self }
    }

    /// What to write beside a tick that is drawn here.
    pub fn tick(&self, at: f64) -> String {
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
        let mut label =
            if self.is_logarithmic { format!("log₁₀ {}", self.name) } else { self.name.clone() };
        if self.offset != 0.0 {
            let digits: f64 = format!("{:.13e}", self.offset.abs()).parse().unwrap_or_default();
            let shown =
                if (1e-3..1e7).contains(&digits) { digits.to_string() } else { format!("{digits:e}") };
            label += &format!(" {} {shown}", if self.offset > 0.0 { '−' } else { '+' });
        }
        if self.unit != 1.0 { format!("{label} (×{:.0e})", self.unit) } else { label }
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
