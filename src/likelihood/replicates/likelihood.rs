//! Replicates as a `Likelihood`.

use super::{Replicates, most_rows, stacked};
use crate::base::error::Result;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::likelihood::stored::omissions_record;
use crate::likelihood::{
    BoundLikelihood, Form, Layout, Likelihood, Modelled, ModelledValue, Omitted, TrainingLog, ValueStep,
    ValueVisitor,
};
use crate::problem::Trial;
use crate::store::record::v3;

impl Replicates {
    fn of_row(&self, x: &[f64]) -> Matrix {
        stacked(&self.columns, &Matrix::of_row(x))
    }

    /// Each row, once for each replicate.
    fn repeated(&self, inputs: &Matrix) -> Matrix {
        inputs.select((0..inputs.height()).flat_map(|row| std::iter::repeat_n(row, self.columns.len())))
    }

    /// The reverse of `stacked`, in the order of the replicates.
    fn side_by_side(&self, stacked: Matrix) -> Matrix {
        Matrix::from_values(stacked.width() * self.columns.len(), stacked.values().to_vec())
    }
}

impl Likelihood for Replicates {
    fn form(&self) -> Form {
        Form::Replicates
    }

    fn replicates(&self) -> &[Vec<usize>] {
        &self.columns
    }

    fn layout(&self) -> Layout {
        let (one, mut layout) =
            (self.flow.layout(), Layout { omitted: self.omitted.clone(), ..Layout::default() });
        for columns in &self.columns {
            layout.modelled.extend(one.modelled.iter().map(|Modelled { column, kind }| Modelled {
                column: columns[*column],
                kind: format!("{} independent replicates ({kind})", self.columns.len()),
            }));
            layout.omitted.extend(
                one.omitted.iter().map(|omitted| Omitted { column: columns[omitted.column], ..*omitted }),
            );
        }
        layout.omitted.sort_by_key(|omitted| omitted.column);
        layout
    }

    fn serves(&self, x: &[f64]) -> bool {
        self.of_row(x).rows().all(|replicate| self.flow.serves(replicate))
    }

    fn marginal(&self, x: &[f64]) -> Option<&dyn Likelihood> {
        self.serves(x).then_some(self)
    }

    fn bind<'a>(&'a self, trials: &[Trial<'a>]) -> Option<Box<dyn BoundLikelihood + 'a>> {
        let tables: Vec<Matrix> = trials.iter().map(|trial| self.of_row(trial.x)).collect();
        let mut replicates: Vec<Trial> = Vec::new();
        for (trial, table) in trials.iter().zip(&tables) {
            replicates.extend(
                table.rows().filter(|x| x.iter().any(|value| !value.is_nan())).map(|x| Trial { x, ..*trial }),
            );
        }
        replicates
            .sort_by_cached_key(|replicate| (stats::bits(replicate.conditions), stats::bits(replicate.x)));
        replicates.dedup_by(|next, kept| {
            let is_same = next.conditions == kept.conditions && next.x == kept.x;
            kept.count += if is_same { next.count } else { 0.0 };
            is_same
        });
        self.flow.bind_copies(&replicates)
    }

    fn log_density(&self, inputs: &Matrix, x: &Matrix) -> Vec<f64> {
        let terms = self.flow.log_density(&self.repeated(inputs), &stacked(&self.columns, x));
        terms.chunks(self.columns.len()).map(|terms| terms.iter().sum()).collect()
    }

    fn forward(&self, inputs: &Matrix, x: &Matrix) -> Result<Matrix> {
        Ok(self.side_by_side(self.flow.forward(&self.repeated(inputs), &stacked(&self.columns, x))?))
    }

    fn inverse(&self, inputs: &Matrix, z: &Matrix) -> Result<Matrix> {
        let z = Matrix::from_values(z.width() / self.columns.len(), z.values().to_vec());
        Ok(self.side_by_side(self.flow.inverse(&self.repeated(inputs), &z)?))
    }

    fn walk(&self, inputs: &Matrix, x: &[f64], visit: ValueVisitor) -> Option<()> {
        self.columns.iter().zip(self.of_row(x).rows()).try_for_each(|(columns, replicate)| {
            self.flow.walk(inputs, replicate, &mut |step| {
                visit(ValueStep { column: columns[step.column], ..step })
            })
        })
    }

    fn modelled(&self, x: &[f64]) -> Vec<ModelledValue> {
        let mut values: Vec<ModelledValue> = Vec::new();
        for (columns, replicate) in self.columns.iter().zip(self.of_row(x).rows()) {
            let own = self.flow.modelled(replicate).into_iter();
            values.extend(own.map(|value| ModelledValue { column: columns[value.column], ..value }));
        }
        // In the order of x, as every form has them, so that evidences can be compared.
        values.sort_by_key(|value| value.column);
        values
    }

    fn impossible(&self, x: &[f64]) -> Vec<usize> {
        let mut found: Vec<usize> = self
            .omitted
            .iter()
            .filter(|omitted| omitted.is_contradicted_by(x))
            .map(|omitted| omitted.column)
            .collect();
        for (columns, replicate) in self.columns.iter().zip(self.of_row(x).rows()) {
            found.extend(self.flow.impossible(replicate).into_iter().map(|own| columns[own]));
        }
        found
    }

    fn members(&self) -> Vec<Box<dyn Likelihood>> {
        let member = |index: usize| -> Box<dyn Likelihood> {
            Box::new(Self {
                flow: self.flow.member(index),
                columns: self.columns.clone(),
                omitted: self.omitted.clone(),
            })
        };
        (0..self.flow.member_count()).map(member).collect()
    }

    fn held_out_by(&self, simulation: usize) -> Option<usize> {
        self.flow.held_out_by(simulation)
    }

    fn training_log(&self) -> TrainingLog {
        let count = self.columns.len();
        TrainingLog { worth: Some(most_rows(count) / count), ..self.flow.training_log() }
    }

    fn to_record(&self) -> v3::Form {
        let (flow, omissions) = (self.flow.main_record(), omissions_record(&self.omitted));
        v3::Form::Replicates(Box::new(v3::Replicates { flow, columns: self.columns.clone(), omissions }))
    }
}
