//! One cell of observed data: a number, a missing value, or a limit such as `<0.5`.

use super::dialect::{self, is_missing};
use crate::problem::{Datum, Side};

#[derive(Clone, Copy, Debug, serde::Serialize)]
pub enum TableCell {
    /// NaN is missing.
    Exact(f64),
    /// A value at the limit or beyond it.
    From(Side, f64),
    Beyond(Side, f64),
}

impl TableCell {
    pub fn parse(text: &str, decimal_comma: bool) -> Option<Self> {
        if is_missing(text) {
            return Some(Self::Exact(f64::NAN));
        }
        let value = dialect::parse_number(dialect::bare(text), decimal_comma)?;
        Some(match dialect::inequality(text) {
            None => Self::Exact(value),
            Some(inequality) if inequality.includes_limit => Self::From(inequality.side, value),
            Some(inequality) => Self::Beyond(inequality.side, value),
        })
    }

    /// The value, or the limit.
    pub fn number(self) -> f64 {
        match self {
            Self::Exact(number) | Self::From(_, number) | Self::Beyond(_, number) => number,
        }
    }

    pub fn exact(self) -> Option<f64> {
        if let Self::Exact(value) = self { Some(value) } else { None }
    }

    pub fn as_real(self) -> Datum {
        match self {
            Self::Exact(value) => value.into(),
            Self::From(side, value) | Self::Beyond(side, value) => Datum { value, censored: Some(side) },
        }
    }

    /// A limit becomes the nearest count that is possible: `<5` is 4 or fewer.
    pub fn as_count(self) -> Datum {
        match self {
            Self::Exact(value) => value.into(),
            Self::From(side, limit) => {
                Datum { value: side.sign() * (side.sign() * limit).floor(), censored: Some(side) }
            }
            Self::Beyond(side, limit) => Datum {
                value: side.sign() * ((side.sign() * limit).ceil() - 1.0) + 0.0,
                censored: Some(side),
            },
        }
    }
}
