//! How a flow is to treat each column of x. It is settled once, on every success, whichever are then trained on.

use super::ordering::is_ordered;
use super::screen::screen;
use super::series::SHORTEST_SERIES;
use crate::error::{Error, Result};
use crate::likelihood::Omission;
use crate::likelihood::training_set::TrainingSet;
use crate::matrix::Matrix;
use crate::problem::{Kind, Measurement, Observation};

/// An output of this many values, with no kind of its own, is a series if its order matters.
const LONG: usize = 200;

#[derive(Clone)]
pub struct Outline {
    /// The kind imposed on each column.
    pub kinds: Vec<Option<Kind>>,
    pub omissions: Vec<Option<Omission>>,
    /// The columns of each series that is replaced by learnt summaries.
    pub series: Vec<Vec<usize>>,
    /// Rows of x that the flow will be asked about, so that no encoding rules them out; NaN is passed over.
    pub expected: Matrix,
}

impl Outline {
    /// `lacking` marks the columns to leave out.
    pub(super) fn new(
        data: &TrainingSet,
        measurement: &Measurement,
        observation: &Observation,
        lacking: &[bool],
    ) -> Result<Self> {
        let (mut kinds, mut series) = (Vec::new(), Vec::new());
        for (observable, length) in measurement.observables.iter().zip(&observation.lengths) {
            let columns = kinds.len()..kinds.len() + length;
            let present: Vec<usize> = columns.clone().filter(|column| !lacking[*column]).collect();
            let looks_like_series = || present.len() >= LONG && is_ordered(data, &present);
            let kind = observable.kind.or_else(|| looks_like_series().then_some(Kind::Series));
            kinds.extend(columns.map(|column| if lacking[column] { Some(Kind::Ignored) } else { kind }));
            if kind != Some(Kind::Series) || present.is_empty() {
                continue;
            }
            if present.len() < SHORTEST_SERIES {
                let cause = format!(
                    "a series needs {SHORTEST_SERIES} values, and this has {}; remove its `kind`",
                    present.len()
                );
                return Err(Error::input(format!("`{}`", observable.name), cause));
            }
            series.push(present);
        }
        Ok(Self { omissions: screen(data, &kinds), kinds, series, expected: observation.trials.clone() })
    }
}
