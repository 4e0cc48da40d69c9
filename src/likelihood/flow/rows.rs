//! Rows of x as a flow takes them: with their learnt summaries, encoded, and perhaps with gaps.

use std::borrow::Cow;

use rayon::prelude::*;

use super::linear::{LinearVariable, VariableSource};
use super::summariser::Summariser;
use super::{Flow, OutputNetworks};
use crate::base::math::matrix::Matrix;
use crate::likelihood::ModelledValue;
use crate::likelihood::encoding::EncodedValue;
use crate::likelihood::nn::kernel::LANES;

/// A cell for each modelled output. A row is encoded once, and then asked about under many contexts.
pub struct Encoded {
    /// The encoded values, as if no edge moved.
    pub(super) cells: Vec<EncodedValue>,
    values: Vec<f64>,
}

impl Encoded {
    /// Whether only the last modelled value can differ. Nothing reads that one, so such rows share every pass.
    pub(super) fn leads_as(&self, other: &Self) -> bool {
        let leading = self.values.len().saturating_sub(1);
        self.values[..leading] == other.values[..leading]
    }

    pub(super) fn cell(
        &self,
        position: usize,
        conditional: &OutputNetworks,
        context: &[f64],
    ) -> EncodedValue {
        self.cell_from(position, conditional, conditional.edge_at(context))
    }

    pub(super) fn value(&self, position: usize) -> f64 {
        self.values[position]
    }

    pub(super) fn cell_from(&self, position: usize, conditional: &OutputNetworks, edge: f64) -> EncodedValue {
        match conditional.edge {
            Some(_) => conditional.encoding.encode_from(edge, self.values[position]),
            None => self.cells[position],
        }
    }
}

/// A learnt summary is never missing.
fn is_missing(x: &[f64], column: usize) -> bool {
    x.get(column).is_some_and(|value| value.is_nan())
}

impl Flow {
    pub fn encode(&self, x: &[f64]) -> Encoded {
        self.encode_extended(&self.extended_row(x))
    }

    pub(super) fn encode_extended(&self, x: &[f64]) -> Encoded {
        Encoded {
            cells: self.conditionals.iter().map(|one| one.encoding.encode(x[one.output])).collect(),
            values: self.outputs().map(|output| x[output]).collect(),
        }
    }

    /// The rows with their learnt summaries appended.
    pub(super) fn extended<'a>(&self, x: &'a Matrix) -> Cow<'a, Matrix> {
        if self.summarisers.is_empty() {
            return Cow::Borrowed(x);
        }
        let extend = |rows: &[&[f64]]| {
            let mut extended: Vec<Vec<f64>> = rows.iter().map(|row| row.to_vec()).collect();
            for summariser in &self.summarisers {
                let summaries = summariser
                    .apply(rows)
                    .unwrap_or_else(|_| vec![vec![f64::NAN; summariser.count()]; rows.len()]);
                extended.iter_mut().zip(summaries).for_each(|(row, summaries)| row.extend(summaries));
            }
            extended
        };
        let rows: Vec<Vec<f64>> =
            x.rows().collect::<Vec<_>>().par_chunks(LANES).flat_map_iter(extend).collect();
        let summaries: usize = self.summarisers.iter().map(Summariser::count).sum();
        Cow::Owned(Matrix::from_rows(x.width() + summaries, rows))
    }

    fn extended_row(&self, x: &[f64]) -> Vec<f64> {
        self.extended(&Matrix::from_rows(x.len(), [x])).values().to_vec()
    }

    pub(super) fn modelled(&self, x: &[f64]) -> Vec<ModelledValue> {
        let x = self.extended_row(x);
        let cells = self.encode_extended(&x).cells;
        let step = |output: usize| self.conditionals.iter().find(|one| one.output == output)?.encoding.step();
        let value = |(output, cell): (usize, EncodedValue)| ModelledValue {
            column: output,
            value: x[output],
            is_discrete: cell.width > 0.0,
            step: step(output),
        };
        self.outputs().zip(cells).map(value).collect()
    }

    pub(super) fn impossible(&self, x: &[f64]) -> Vec<usize> {
        let x = &self.extended_row(x);
        let refused = self.conditionals.iter().filter(|one| !one.encoding.admits(x[one.output]));
        let changed = self.omitted.iter().filter(|omitted| omitted.is_contradicted_by(x));
        refused.map(|one| one.output).chain(changed.map(|omitted| omitted.column)).collect()
    }

    /// How many of the modelled outputs `x` has.
    pub(super) fn used(&self, x: &[f64]) -> usize {
        self.outputs().filter(|output| !is_missing(x, *output)).count()
    }

    fn is_lacking(&self, variable: &LinearVariable, x: &[f64]) -> bool {
        matches!(variable.source, VariableSource::Output(position) if is_missing(x, self.conditionals[position].output))
    }

    /// For each variable, whether `x` lacks it or one that it depends on.
    pub(super) fn unknown_in(&self, x: &[f64]) -> Vec<bool> {
        let mut unknown = Vec::new();
        for variable in &self.variables {
            unknown.push(self.is_lacking(variable, x) || variable.sources().any(|earlier| unknown[earlier]));
        }
        unknown
    }

    /// Whether the values that `x` lacks can be left out exactly, because none that it has depends on them.
    pub(super) fn serves(&self, x: &[f64]) -> bool {
        let unknown = self.unknown_in(x);
        let is_stranded = |variable: &LinearVariable| {
            unknown[variable.index]
                && matches!(variable.source, VariableSource::Output(_))
                && !self.is_lacking(variable, x)
        };
        if self.variables.iter().any(is_stranded) {
            return false;
        }
        // A stack and a summariser each take their values together.
        let breaks_stack = self.stack.is_some() && unknown.contains(&true) && self.used(x) > 0;
        let mut series = self.summarisers.iter().flat_map(|summariser| &summariser.output.columns);
        !breaks_stack && !series.any(|column| is_missing(x, *column))
    }
}
