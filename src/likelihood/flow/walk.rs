//! The one pass over a flow's variables, on which its density and both of its maps are built.

use std::ops::Range;

use super::linear::{LinearVariable, VariableSource, Whitened};
use super::{Flow, OutputNetworks};
use crate::base::math::matrix::Matrix;

/// One modelled output, when everything before it is known. Each slice has a value for each row.
pub(super) struct OutputStep<'a> {
    /// The output's position among those that are modelled.
    pub position: usize,
    pub conditional: &'a OutputNetworks,
    pub variable: &'a LinearVariable,
    /// What the regression expects.
    pub prediction: &'a [f64],
    pub table: &'a mut Whitened,
    /// For the visitor to fill: the encoded values that later outputs are conditioned on.
    pub centres: &'a mut [f64],
}

impl Flow {
    /// Visits the modelled outputs in order, for these rows of the context. Returns all of their variables.
    pub(super) fn walk(
        &self,
        context: &Matrix,
        rows: Range<usize>,
        mut visit: impl FnMut(OutputStep),
    ) -> Whitened {
        let (mut table, mut centres) = (Whitened::new(rows.len()), vec![0.0; rows.len()]);
        for variable in &self.variables {
            let prediction = &table.predict(variable);
            match variable.source {
                VariableSource::Context(index) => {
                    table.push(variable, prediction, |row| context.row(rows.start + row)[index])
                }
                VariableSource::Pool => table.push(variable, prediction, |_| 0.0),
                VariableSource::Output(position) => {
                    let conditional = &self.conditionals[position];
                    visit(OutputStep {
                        position,
                        conditional,
                        variable,
                        prediction,
                        table: &mut table,
                        centres: &mut centres,
                    });
                    table.push(variable, prediction, |row| centres[row]);
                }
            }
        }
        table
    }
}
