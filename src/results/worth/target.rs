//! The quantity whose variance a measurement is to reduce.

use crate::base::error::{Error, Result, excerpt, suggest};
use crate::base::math::matrix::Matrix;
use crate::base::math::smoother::{centred, column_squares};
use crate::base::seed::stratified;
use crate::problem::{Joint, column_names};
use crate::results::prediction::Predicted;

/// So many stand for a longer list.
pub const MOST_VALUES: usize = 64;

pub struct WorthTarget {
    /// The prediction or output that it is of. Otherwise it is among the posterior's columns.
    pub series: Option<String>,
    pub columns: Vec<usize>,
    /// How many values it has, of which `columns` may be a sample.
    pub length: usize,
}

/// A target's values, beside the joint θ that each row is of.
pub struct TargetDraws {
    pub thetas: Matrix,
    /// Centred.
    pub values: Matrix,
    /// Their rows in the predictions.
    pub rows: Vec<usize>,
}

impl TargetDraws {
    /// Summed over its values.
    pub fn variance(&self) -> f64 {
        column_squares(&self.values).iter().sum::<f64>() / (self.values.height() as f64 - 1.0)
    }
}

impl WorthTarget {
    fn of(series: Option<&str>, columns: std::ops::Range<usize>) -> Self {
        let sample = stratified(columns.len(), MOST_VALUES).map(|at| columns.start + at);
        Self { series: series.map(str::to_owned), columns: sample.collect(), length: columns.len() }
    }

    /// By the name of a list or of one value, or else by a label. Letter case counts only where it tells two apart.
    pub fn named(name: &str, joint: &Joint, predicted: Option<&Predicted>) -> Result<Self> {
        let mut known: Vec<(String, Self)> = Vec::new();
        known.extend(
            joint.variables.iter().map(|one| (one.name.clone(), Self::of(None, one.columns.clone()))),
        );
        let quantities = joint.quantities();
        known.extend(
            (0..)
                .zip(&quantities)
                .map(|(column, one)| (one.name.clone(), Self::of(None, column..column + 1))),
        );
        let mut labels = Vec::new();
        for series in predicted.iter().flat_map(|predicted| &predicted.series) {
            let (own, length) = (Some(&*series.name), series.clean.width());
            let one = |(at, name): (usize, String)| (name, Self::of(own, at..at + 1));
            known.push((series.name.clone(), Self::of(own, 0..length)));
            known.extend(column_names(&series.name, length).into_iter().enumerate().map(one));
            labels.extend(
                joint
                    .problem
                    .coordinates_of(&series.name, length)
                    .labels(length)
                    .into_iter()
                    .enumerate()
                    .map(one),
            );
        }
        let fail = |cause: String| Error::input(format!("--for {}", excerpt(name)), cause);
        labels.retain(|(label, _)| !label.is_empty() && label.eq_ignore_ascii_case(name));
        let exact = known.iter().position(|(own, _)| own == name);
        let target = match exact.or_else(|| known.iter().position(|(own, _)| own.eq_ignore_ascii_case(name)))
        {
            Some(position) => known.swap_remove(position).1,
            None if labels.len() == 1 => labels.swap_remove(0).1,
            None if labels.is_empty() => {
                let advice = suggest(name, known.iter().map(|(own, _)| own.as_str()));
                return Err(fail(format!(
                    "the run has no such parameter, derived value or learnt prediction; {advice}"
                )));
            }
            None => {
                return Err(fail(format!(
                    "{} values have this label; name one by its position, as in `head[3]`",
                    labels.len()
                )));
            }
        };
        match target.series.is_none()
            && target.columns.iter().any(|column| quantities[*column].domain.words().is_some())
        {
            true => Err(fail(
                "its values are words, which have no variance; name a `derived` comparison of it".to_owned(),
            )),
            false => Ok(target),
        }
    }

    /// `draws` are of the joint θ. With predictions, only their rows are taken. `None` if it was not predicted.
    pub fn draws(&self, joint: &Joint, draws: &Matrix, predicted: Option<&Predicted>) -> Option<TargetDraws> {
        let thetas = predicted
            .map_or_else(|| draws.clone(), |own| draws.select(own.selection.rows.iter().map(|row| row.draw)));
        let values = match &self.series {
            Some(name) => predicted?.named(name)?.clean.select_columns(&self.columns),
            None => {
                let whole = thetas.rows().map(|theta| joint.with_derived(theta.to_vec()));
                Matrix::from_rows(joint.quantities().len(), whole).select_columns(&self.columns)
            }
        };
        let rows: Vec<usize> = (0..values.height())
            .filter(|row| values.row(*row).iter().all(|value| value.is_finite()))
            .collect();
        (2 * rows.len() > values.height()).then(|| TargetDraws {
            thetas: thetas.select(rows.iter().copied()),
            values: centred(values.select(rows.iter().copied())),
            rows,
        })
    }
}
