//! What the values of an output or a prediction stand for: their labels, times, places and shape.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::keys::{KeyColumn, KeyRole, distinct_rows};
use super::names::{ValueName, column_names};
use super::timeline::Timeline;

/// By the name of an output or a prediction.
pub type NamedCoordinates = IndexMap<String, Arc<Coordinates>>;

/// The values come row by row, and each row has a key in each of `keys`. A run folder stores this as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Coordinates {
    pub keys: Vec<KeyColumn>,
    /// The values in a row, if that is known before the program runs.
    pub width: Option<usize>,
    /// What they are drawn against.
    pub timeline: Timeline,
    pub places: Option<Locations>,
    /// Empty for a plain list.
    pub shape: Vec<usize>,
    /// The values in a row, if there are any number of rows in no order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub catalogue: Option<usize>,
    /// The output whose errors go on into this prediction.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follows: Option<String>,
    #[serde(skip)]
    pub order: RowOrder,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Locations {
    /// The names of one to three axes.
    pub axes: Vec<String>,
    pub points: Vec<Vec<f64>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum RowOrder {
    #[default]
    AsGiven,
    /// The run folder's, and no longer that of the file of keys. A list without keys could be in either.
    OfFolder,
    /// The run folder's, which gives way to any other that the file of keys now has.
    Superseded,
    /// That of a file of keys which an older run folder did not keep.
    Lost,
    /// Why the observed rows may not be in the program's order.
    Doubtful(String),
}

/// A shape without its axes of one value. Empty if that leaves a plain list.
pub fn proper_shape(shape: &[usize]) -> Vec<usize> {
    let axes: Vec<usize> = shape.iter().copied().filter(|length| *length != 1).collect();
    if axes.len() > 1 { axes } else { Vec::new() }
}

impl Coordinates {
    /// Takes the keys of a file's rows, and any times among them as the timeline.
    pub fn take_keys(&mut self, keys: &[&KeyColumn], width: usize) {
        let Some(first) = keys.first() else { return };
        (self.keys, self.width) = (keys.iter().copied().cloned().collect(), Some(width));
        let times =
            keys.iter().find(|key| key.role == KeyRole::Time && distinct_rows([**key]) == first.texts.len());
        if let Some(timeline) =
            times.and_then(|key| Timeline::of_texts(key.heading().unwrap_or("date"), &key.texts))
        {
            self.timeline = Timeline { columns: self.timeline.columns.clone(), ..timeline };
        }
    }

    /// Whether the two have the same keys in the same order, under whatever headings.
    pub fn has_keys_of(&self, other: &Self) -> bool {
        self.keys.iter().map(|key| &key.texts).eq(other.keys.iter().map(|key| &key.texts))
    }

    /// How many rows have keys.
    pub fn rows(&self) -> usize {
        self.keys.first().map_or(0, |key| key.texts.len())
    }

    /// Whether the keys are those of a list of this length. Those of a file's rows may turn out to be of trials.
    pub fn keys_fit(&self, length: usize) -> bool {
        let rows = self.rows();
        rows > 0
            && length > 0
            && self.width.map_or(length.is_multiple_of(rows), |width| rows * width == length)
    }

    /// For a list of this length. What does not fit it is left out, and even times go on as far as need be.
    pub fn fitted_to(&self, length: usize) -> Self {
        let is_of_trials = self.rows() > 1 && self.width == Some(length);
        let untimed = || Timeline { columns: self.timeline.columns.clone(), ..Timeline::default() };
        let timeline =
            if is_of_trials { untimed().fitted_to(length) } else { self.timeline.fitted_to(length) };
        let (keys, width) = if self.keys_fit(length) {
            (self.keys.clone(), length / self.rows())
        } else if timeline.is_known() && length > 1 {
            (vec![KeyColumn::of_times(&timeline, vec![timeline.label.clone()])], timeline.width())
        } else {
            (Vec::new(), timeline.width())
        };
        Self {
            keys,
            width: Some(width),
            places: self.places.clone().filter(|places| length.is_multiple_of(places.points.len())),
            shape: match self.catalogue {
                Some(width) if length.is_multiple_of(width) => vec![length / width, width],
                _ if self.shape.iter().product::<usize>() == length => self.shape.clone(),
                _ => Vec::new(),
            },
            catalogue: self.catalogue,
            order: self.order.clone(),
            follows: self.follows.clone(),
            timeline,
        }
    }

    /// Whether these can be the coordinates of one observed list of this length. The error says why not.
    pub fn check(&self, name: &str, length: usize) -> Result<(), String> {
        match (&self.order, &self.places) {
            (RowOrder::Doubtful(why), _) if self.keys_fit(length) => Err(why.clone()),
            (_, Some(places)) if !length.is_multiple_of(places.points.len()) => {
                Err(format!("`{name}` has {length} values, and {} `places`", places.points.len()))
            }
            _ => Ok(()),
        }
    }

    /// Whether an array of this shape can hold the values. The error names both shapes.
    pub fn check_shape(&self, shape: &[usize]) -> Result<(), String> {
        if let (Some(width), [_, .., last]) = (self.catalogue, shape)
            && *last != width
        {
            return Err(format!("its rows have {last} values, and its `shape` is [any, {width}]"));
        }
        let (own, other) = (proper_shape(&self.shape), proper_shape(shape));
        if own.is_empty() || other.is_empty() || own == other {
            return Ok(());
        }
        let text = |shape: &[usize]| shape.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
        let hint = if own.iter().rev().eq(&other) { "; transpose one of them" } else { "" };
        Err(format!(
            "its shape is ({}), and that of the workflow or its observation is ({}){hint}",
            text(&other),
            text(&own)
        ))
    }

    /// Whether each position of the timeline is a row with a label, and no time.
    pub fn is_drawn_by_label(&self) -> bool {
        !self.timeline.is_known()
            && self.timeline.times.len() == self.rows()
            && self.keys.iter().any(|key| key.role == KeyRole::Label)
    }

    /// A row's labels as they were typed.
    pub fn row_label(&self, row: usize) -> String {
        let labels = self.keys.iter().filter(|key| key.role == KeyRole::Label);
        labels.map(|key| key.texts[row].as_str()).collect::<Vec<_>>().join(", ")
    }

    /// A row's labels, times and places in words.
    pub fn describe_row(&self, row: usize) -> String {
        self.keys.iter().map(|key| key.describe(row)).collect::<Vec<_>>().join(", ")
    }

    /// The label of each of `length` values, which is empty if it has none.
    pub fn labels(&self, length: usize) -> Vec<String> {
        self.fitted_to(length).of_each_value(length, Self::row_label)
    }

    /// The label of each of `length` values, or else its time or place.
    pub fn value_labels(&self, length: usize) -> Vec<String> {
        let described = self.names("", length).into_iter().map(|value| value.label);
        self.labels(length)
            .into_iter()
            .zip(described)
            .map(|(own, other)| if own.is_empty() { other } else { own })
            .collect()
    }

    /// The name of each of `length` values, for messages.
    pub fn names(&self, name: &str, length: usize) -> Vec<ValueName> {
        let fitted = self.fitted_to(length);
        let labels = match fitted.keys.is_empty() && !fitted.shape.is_empty() {
            true => (0..length).map(|position| fitted.describe_cell(position)).collect(),
            false => fitted.of_each_value(length, Self::describe_row),
        };
        column_names(name, length)
            .into_iter()
            .zip(labels)
            .map(|(name, label)| ValueName { name, label })
            .collect()
    }

    fn of_each_value(&self, length: usize, of_row: fn(&Self, usize) -> String) -> Vec<String> {
        let width = self.width.unwrap_or(1);
        let of_value = |position: usize| {
            let column =
                self.timeline.columns.get(position % width).filter(|_| self.timeline.width() == width);
            let parts = [of_row(self, position / width)].into_iter().chain(column.cloned());
            parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ")
        };
        (0..length).map(of_value).collect()
    }

    /// As in "row 3, column 5".
    fn describe_cell(&self, mut position: usize) -> String {
        let mut parts = Vec::new();
        for (length, axis) in self.shape.iter().rev().zip(["column", "row", "layer"]) {
            parts.insert(0, format!("{axis} {}", position % length + 1));
            position /= length;
        }
        parts.join(", ")
    }
}
