//! How a flow is to treat each column of x. It is settled once, on every success, whichever are then trained on.

use super::image::Image;
use super::summariser::LongOutput;
use crate::base::error::{Error, Result};
use crate::base::math::matrix::Matrix;
use crate::likelihood::screen::screen;
use crate::likelihood::sizes::{SHORT, SHORTEST_SERIES};
use crate::likelihood::{Dataset, Omission};
use crate::problem::{Field, Kind, Observation, Sites};

#[derive(Clone)]
pub struct Outline {
    /// The kind imposed on each column.
    pub kinds: Vec<Option<Kind>>,
    pub omissions: Vec<Option<Omission>>,
    /// The outputs that are replaced by learnt summaries.
    pub series: Vec<LongOutput>,
    /// Rows of x that the flow will be asked about, so that no encoding rules them out; NaN is passed over.
    pub expected: Matrix,
    /// The inputs' growth rates, if edges that move with them are to be sought.
    pub edges: Option<Vec<f64>>,
    pub summarised: Summarised,
}

/// Which outputs are replaced by learnt summaries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Summarised {
    /// The outputs whose `kind` is `series`.
    Declared,
    /// Those too that have no `kind`, and are long enough.
    EveryLong,
}

impl Outline {
    /// For columns of these kinds, all modelled as they are.
    pub fn plain(kinds: Vec<Option<Kind>>) -> Self {
        let (omissions, expected) = (vec![None; kinds.len()], Matrix::with_width(kinds.len()));
        Self { kinds, omissions, series: Vec::new(), expected, edges: None, summarised: Summarised::Declared }
    }

    /// The outline of the columns that some trial has.
    pub fn of(data: &Dataset, observation: &Observation, summarised: Summarised) -> Result<Self> {
        Self::without(data, observation, &observation.lacking(), summarised)
    }

    /// `lacking` marks the columns to leave out.
    pub(super) fn without(
        data: &Dataset,
        observation: &Observation,
        lacking: &[bool],
        summarised: Summarised,
    ) -> Result<Self> {
        let (mut kinds, mut series) = (Vec::new(), Vec::new());
        for (observable, columns) in data.measurement.observables.iter().zip(observation.columns()) {
            let present: Vec<usize> = columns.clone().filter(|column| !lacking[*column]).collect();
            let is_long = summarised == Summarised::EveryLong && present.len() >= SHORTEST_SERIES;
            let kind = observable.kind.or(is_long.then_some(Kind::Series));
            kinds.extend(
                columns.clone().map(|column| if lacking[column] { Some(Kind::Ignored) } else { kind }),
            );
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
            let Field { sites, channels } = data.measurement.field_of(observable, columns.len());
            let channels = channels.into_iter().map(|channel| channel.from(columns.start)).collect();
            let image = if let Sites::Grid(shape) = sites { Some(Image { shape, channels }) } else { None };
            series.push(LongOutput { columns: present, image });
        }
        // A model of nothing observed may be asked about many trials.
        let has_trials = observation.trials.height() > 1 || observation.is_absent();
        let edges = (has_trials && kinds.len() < SHORT && data.partial.origins.is_empty())
            .then(|| data.growth_rates());
        let (omissions, mut expected) = (screen(&data.successes, &kinds), observation.trials.clone());
        data.partial.x.rows().for_each(|row| expected.push(row));
        Ok(Self { omissions, kinds, series, expected, edges, summarised })
    }
}
