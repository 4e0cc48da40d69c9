//! How one output's values lie on the real line that the flow models.
//!
//! A continuous value is a point. A count, a label or a repeated value such as an exact zero is a
//! cell, and its probability is the flow's mass in that cell.

use crate::likelihood::nn::kernel::mixture::TARGET;

/// An increasing map that makes a distribution closer to normal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Warp {
    Identity,
    Log,
    /// √(x + offset), which steadies the variance of a Poisson count.
    Root {
        offset: f64,
    },
    /// Linear within `scale` of `centre` and logarithmic beyond.
    Asinh {
        centre: f64,
        scale: f64,
    },
    /// The logarithm of the distance from one hard edge, less that from the other. One of them may be lacking.
    Between {
        low: Option<f64>,
        high: Option<f64>,
    },
}

/// The logarithm of the distance between two points, or 0 if one is lacking.
fn log_distance(from: Option<f64>, to: Option<f64>) -> f64 {
    from.zip(to).map_or(0.0, |(from, to)| Warp::Log.apply(to - from))
}

impl Warp {
    pub fn apply(self, x: f64) -> f64 {
        match self {
            Self::Identity => x,
            Self::Log => x.max(f64::MIN_POSITIVE).ln(),
            Self::Root { offset } => (x + offset).abs().sqrt().copysign(x + offset),
            Self::Asinh { centre, scale } => libm::asinh(((x - centre) / scale).clamp(f64::MIN, f64::MAX)),
            Self::Between { low, high } => log_distance(low, Some(x)) - log_distance(Some(x), high),
        }
    }

    pub fn invert(self, t: f64) -> f64 {
        let x = match self {
            Self::Identity => t,
            Self::Log => t.exp().max(f64::MIN_POSITIVE),
            Self::Root { offset } => t * t.abs() - offset,
            Self::Asinh { centre, scale } => centre + scale * t.sinh(),
            Self::Between { low: Some(low), high: Some(high) } => low + (high - low) / (1.0 + (-t).exp()),
            Self::Between { low: Some(low), .. } => low + t.exp(),
            Self::Between { high, .. } => high.unwrap_or(0.0) - (-t).exp(),
        };
        x.clamp(f64::MIN, f64::MAX)
    }

    pub fn log_derivative(self, x: f64) -> f64 {
        match self {
            Self::Identity => 0.0,
            Self::Log => -self.apply(x),
            Self::Root { offset } => -(2.0 * (x + offset).abs().sqrt()).ln(),
            Self::Asinh { centre, scale } => -(x - centre).hypot(scale).ln(),
            Self::Between { low, high } => {
                log_distance(low, high) - log_distance(low, Some(x)) - log_distance(Some(x), high)
            }
        }
    }

    pub fn log_derivative_derivative(self, x: f64) -> f64 {
        match self {
            Self::Identity => 0.0,
            Self::Log => -x.recip(),
            Self::Root { offset } => -0.5 / (x + offset),
            Self::Asinh { centre, scale } => -(x - centre) / (x - centre).hypot(scale).powi(2),
            Self::Between { low, high } => [low, high].iter().flatten().map(|edge| (edge - x).recip()).sum(),
        }
    }
}

/// Where a value lies on the line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct EncodedValue {
    /// What later outputs are conditioned on.
    pub centre: f64,
    pub low: f64,
    pub high: f64,
    /// 0 for a point. Kept apart from the edges, whose difference is lost in a count of 10¹⁵.
    pub width: f64,
    /// The log derivative of the map at a point; 0 for a cell, whose probability has no units.
    pub log_derivative: f64,
}

/// Stands for infinity, and leaves room to square a standardised value in `f32`.
pub const FAR: f64 = 1e7;

impl EncodedValue {
    /// The value as the kernels take it: less what a regression expects, and in units of its error.
    pub fn target(self, expected: f64, unit: f64) -> [f32; TARGET] {
        let low = (self.low - expected) / unit;
        if self.width == 0.0 {
            let point = low.clamp(-FAR, FAR) as f32;
            return [point, point, 0.0];
        }
        let (low, high) =
            (low.clamp(-2.0 * FAR, FAR), ((self.high - expected) / unit).clamp(-FAR, 2.0 * FAR));
        let width = if self.width.is_finite() { (self.width / unit).max(1e-30) } else { high - low };
        [low as f32, high as f32, width as f32]
    }

    /// What turns the log probability of that target into the value's own.
    pub fn log_jacobian(self, log_unit: f64) -> f64 {
        if self.width == 0.0 { self.log_derivative - log_unit } else { 0.0 }
    }

    fn between(low: f64, high: f64) -> Self {
        Self { centre: 0.5 * (low + high), low, high, width: high - low, log_derivative: 0.0 }
    }

    pub fn opened(self, below: bool, above: bool) -> Self {
        Self {
            low: if below { f64::NEG_INFINITY } else { self.low },
            high: if above { f64::INFINITY } else { self.high },
            width: if below || above { f64::INFINITY } else { self.width },
            ..self
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Encoding {
    /// Points, with the line cut open by `gap` at each atom. An atom that is the lowest or the highest
    /// possible value takes the whole tail.
    Continuous { warp: Warp, atoms: Vec<f64>, gap: f64, floored: bool, capped: bool },
    /// Multiples of `step`, never negative if `floored`.
    Count { warp: Warp, step: f64, floored: bool },
    /// A few values, in increasing order; the cell of level k is k ± ½.
    Label { levels: Vec<f64> },
    /// Measurements, and a few codes that stand in their place, such as -999 for no response. A code's size means nothing.
    Coded { measured: Box<Encoding>, codes: Codes },
}

/// Each code has a cell of width `gap`, from `bound` upwards, which is past every measurement.
#[derive(Clone, Debug, PartialEq)]
pub struct Codes {
    pub values: Vec<f64>,
    pub bound: f64,
    pub gap: f64,
}

impl Codes {
    pub fn describe(&self) -> String {
        self.values.iter().map(f64::to_string).collect::<Vec<_>>().join(" or ")
    }

    fn cell(&self, x: f64) -> Option<EncodedValue> {
        let place = self.values.iter().position(|code| *code == x)?;
        let low = self.bound + place as f64 * self.gap;
        Some(EncodedValue::between(low, low + self.gap).opened(false, place + 1 == self.values.len()))
    }

    fn at(&self, t: f64) -> Option<f64> {
        let place = ((t - self.bound) / self.gap) as usize;
        (t >= self.bound).then(|| self.values[place.min(self.values.len() - 1)])
    }
}

impl Encoding {
    /// A missing value's cell is the whole line, whose probability is 1.
    pub fn encode(&self, x: f64) -> EncodedValue {
        self.encode_from(0.0, x)
    }

    /// With the warp's origin moved to `edge`, which is 0 for an output that has atoms or labels.
    pub fn encode_from(&self, edge: f64, x: f64) -> EncodedValue {
        match self {
            _ if x.is_nan() => EncodedValue::between(0.0, 0.0).opened(true, true),
            Self::Coded { measured, codes } => codes.cell(x).unwrap_or_else(|| measured.encode_from(edge, x)),
            Self::Continuous { warp, atoms, gap, floored, capped } => {
                let x = x - edge;
                let below = atoms.partition_point(|atom| *atom < x);
                let t = warp.apply(x) + gap * below as f64;
                if atoms.get(below) == Some(&x) {
                    return EncodedValue::between(t, t + gap)
                        .opened(*floored && below == 0, *capped && below + 1 == atoms.len());
                }
                EncodedValue {
                    centre: t,
                    low: t,
                    high: t,
                    width: 0.0,
                    log_derivative: warp.log_derivative(x),
                }
            }
            Self::Count { warp, step, floored } => {
                let x = x - edge;
                let mut cell = EncodedValue::between(warp.apply(x - 0.5 * step), warp.apply(x + 0.5 * step));
                if x.abs() > 1e6 * step {
                    cell.width = step * warp.log_derivative(x).exp();
                }
                cell.opened(*floored && x < 0.5 * step, false)
            }
            Self::Label { levels } => {
                let level = levels.windows(2).filter(|pair| x > 0.5 * (pair[0] + pair[1])).count();
                EncodedValue::between(level as f64 - 0.5, level as f64 + 0.5)
                    .opened(level == 0, level + 1 == levels.len())
            }
        }
    }

    /// The value whose point or cell holds `t`.
    pub fn decode(&self, t: f64) -> f64 {
        self.decode_from(0.0, t)
    }

    pub fn decode_from(&self, edge: f64, t: f64) -> f64 {
        match self {
            Self::Coded { measured, codes } => codes.at(t).unwrap_or_else(|| measured.decode_from(edge, t)),
            Self::Continuous { warp, atoms, gap, .. } => {
                let mut below = 0.0;
                for &atom in atoms {
                    let cell = self.encode(atom);
                    if (cell.low..=cell.high).contains(&t) {
                        return atom;
                    }
                    below += f64::from(t > cell.high);
                }
                edge + warp.invert(t - gap * below)
            }
            Self::Count { warp, step, floored } => {
                let count = ((edge + warp.invert(t)) / step).round();
                step * if *floored { count.max(0.0) } else { count }
            }
            Self::Label { levels } => levels[(t.round().max(0.0) as usize).min(levels.len() - 1)],
        }
    }

    /// Whether `x` is a value that this output can take at all.
    pub fn admits(&self, x: f64) -> bool {
        match self {
            _ if x.is_nan() => true,
            Self::Coded { measured, codes } => codes.values.contains(&x) || measured.admits(x),
            Self::Continuous { warp, atoms, floored, capped, .. } => {
                !(*warp == Warp::Log && x <= 0.0
                    || matches!(*warp, Warp::Between { low, high } if low.is_some_and(|low| x <= low) || high.is_some_and(|high| x >= high))
                    || *floored && x < atoms[0]
                    || *capped && x > atoms[atoms.len() - 1])
            }
            Self::Count { floored, .. } => !(*floored && x < 0.0),
            Self::Label { levels } => {
                let tolerance = 1e-4 * (levels[levels.len() - 1] - levels[0]);
                levels.iter().any(|level| (level - x).abs() <= tolerance)
            }
        }
    }

    /// The step of the grid that its values are on, if they are. Whole numbers that are few are labels, a step apart.
    pub fn step(&self) -> Option<f64> {
        match self {
            Self::Continuous { .. } => None,
            Self::Count { step, .. } => Some(*step),
            Self::Label { levels } if levels.iter().all(|level| level.fract() == 0.0) => Some(1.0),
            Self::Label { levels } => levels.windows(2).map(|pair| pair[1] - pair[0]).reduce(f64::min),
            Self::Coded { measured, .. } => measured.step(),
        }
    }

    pub fn is_code(&self, x: f64) -> bool {
        matches!(self, Self::Coded { codes, .. } if codes.values.contains(&x))
    }

    pub fn warp(&self) -> Warp {
        match self {
            Self::Continuous { warp, .. } | Self::Count { warp, .. } => *warp,
            Self::Label { .. } => Warp::Identity,
            Self::Coded { measured, .. } => measured.warp(),
        }
    }

    /// The least variance that a regression on the centres should admit, so that it does not fit a discrete output
    /// exactly: that of a uniform spread over the cell at `typical`.
    pub fn variance_floor(&self, typical: f64) -> f64 {
        match self {
            Self::Continuous { .. } => 0.0,
            Self::Count { warp, step, .. } => {
                (step * warp.log_derivative(warp.invert(typical)).exp()).powi(2) / 12.0
            }
            Self::Label { .. } => 1.0 / 12.0,
            Self::Coded { measured, .. } => measured.variance_floor(typical),
        }
    }

    /// The kind in a user's words.
    pub fn describe(&self) -> String {
        match self {
            Self::Coded { measured, codes } => {
                format!("{}, or the code {}", measured.describe(), codes.describe())
            }
            Self::Continuous { atoms, .. } if atoms[..] == [0.0] => "zero-inflated".to_owned(),
            Self::Continuous { atoms, .. } if !atoms.is_empty() => {
                format!("real, and often exactly {atoms:?}")
            }
            Self::Continuous { warp: Warp::Log, .. } => "positive".to_owned(),
            Self::Continuous { warp: Warp::Asinh { .. }, .. } => "heavy-tailed".to_owned(),
            Self::Continuous { warp: Warp::Between { .. }, .. } => "bounded".to_owned(),
            Self::Continuous { .. } => "real".to_owned(),
            Self::Count { step: 1.0, .. } => "count".to_owned(),
            Self::Count { step, .. } => {
                format!("count, in steps of {}", crate::base::math::stats::rounded(*step, 3))
            }
            Self::Label { levels } if levels.len() == 2 => "binary".to_owned(),
            Self::Label { .. } => "label".to_owned(),
        }
    }
}
