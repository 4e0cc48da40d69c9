//! The values that one input can take, and how they are written.

use std::sync::Arc;

use crate::base::math::stats::Interval;

#[derive(Clone, Debug, PartialEq)]
pub enum Domain {
    Real,
    Whole,
    /// The two ends are one point.
    Periodic(Interval),
    /// Categories, a text condition, or with one level a fixed value.
    Levels(Arc<Levels>),
}

/// A few values, each as it was typed. A word's value is its position, from 1.
#[derive(Debug, PartialEq)]
pub struct Levels {
    pub typed: Vec<String>,
    pub values: Vec<f64>,
    pub are_words: bool,
}

impl Levels {
    pub fn words(typed: Vec<String>) -> Arc<Self> {
        let values = (1..=typed.len()).map(|position| position as f64).collect();
        Arc::new(Self { typed, values, are_words: true })
    }

    pub fn numbers(typed: Vec<String>, values: Vec<f64>) -> Arc<Self> {
        Arc::new(Self { typed, values, are_words: false })
    }

    /// These words with the values that they have in `known`. Others follow those.
    pub fn numbered_as(&self, known: &Self) -> Arc<Self> {
        let value = |(at, word): (usize, &String)| {
            known.value_of(word).unwrap_or((known.typed.len() + at + 1) as f64)
        };
        Arc::new(Self {
            typed: self.typed.clone(),
            values: self.typed.iter().enumerate().map(value).collect(),
            are_words: true,
        })
    }

    pub fn position(&self, value: f64) -> Option<usize> {
        self.values.iter().position(|own| *own == value)
    }

    pub fn value_of(&self, text: &str) -> Option<f64> {
        let position = self.typed.iter().position(|own| own == text || as_cell(own) == text);
        position.map(|position| self.values[position])
    }
}

impl Domain {
    pub fn is_fixed(&self) -> bool {
        matches!(self, Self::Levels(levels) if levels.values.len() == 1)
    }

    pub fn is_discrete(&self) -> bool {
        matches!(self, Self::Whole | Self::Levels(_))
    }

    pub fn words(&self) -> Option<&Levels> {
        match self {
            Self::Levels(levels) if levels.are_words => Some(levels),
            _ => None,
        }
    }

    /// A discrete value as the user would type it. `None` for any other.
    pub fn text(&self, value: f64) -> Option<String> {
        match self {
            Self::Whole if value.fract() == 0.0 => Some(format!("{:.0}", value + 0.0)),
            Self::Levels(levels) => match levels.position(value) {
                Some(position) => Some(levels.typed[position].clone()),
                // A run from before the value was fixed is replayed as it was made.
                None => Self::Whole.text(value).filter(|_| self.is_fixed() && !levels.are_words),
            },
            _ => None,
        }
    }

    /// The domain's name in summary.json.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Real => "real",
            Self::Whole => "integer",
            Self::Periodic(_) => "periodic",
            Self::Levels(_) if self.is_fixed() => "fixed",
            Self::Levels(_) => "categorical",
        }
    }
}

/// Text for a CSV file, with an apostrophe first if a spreadsheet would take it for a formula.
pub fn as_cell(text: &str) -> String {
    let is_number = text.replace(['d', 'D'], "e").parse::<f64>().is_ok();
    let is_formula = text.len() > 1 && text.starts_with(['=', '+', '-', '@']) && !is_number;
    if is_formula { format!("'{text}") } else { text.to_owned() }
}

/// The text that `as_cell` was given.
pub fn from_cell(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| as_cell(text) == cell).unwrap_or(cell)
}
