//! The sequence form as a `Likelihood`.

use super::bound::{BoundSequence, PreparedRow};
use super::series::Series;
use super::{Place, Sequence, places};
use crate::base::error::Result;
use crate::base::math::matrix::Matrix;
use crate::likelihood::nn::folds::fold;
use crate::likelihood::{
    BoundLikelihood, Form, Layout, Likelihood, Modelled, ModelledValue, TrainingLog, ValueVisitor,
};
use crate::problem::Trial;
use crate::store::record::v3;

/// What is modelled of one value of x.
struct Amount<'a> {
    place: Place,
    series: &'a Series,
    amount: f64,
}

impl Sequence {
    /// What is modelled of each value, in the order of the columns.
    fn amounts(&self, x: &[f64]) -> Vec<Amount<'_>> {
        let mut places = places(&self.series, &self.omitted);
        places.sort_unstable_by_key(|place| (place.series, place.position));
        let mut amounts = Vec::new();
        for (series, own) in self.series.iter().zip(places.chunk_by(|a, b| a.series == b.series)) {
            let each = own.iter().zip(series.increments.amounts(own.iter().map(|place| place.value(x))));
            let modelled = each.filter(|(place, _)| place.is_modelled);
            amounts.extend(modelled.map(|(place, amount)| Amount { place: *place, series, amount }));
        }
        amounts.sort_unstable_by_key(|one| one.place.column);
        amounts
    }

    fn member_count(&self) -> usize {
        self.conditionals.iter().map(|conditional| conditional.members.len()).max().unwrap_or(1)
    }
}

impl Likelihood for Sequence {
    fn form(&self) -> Form {
        Form::Sequence
    }

    fn layout(&self) -> Layout {
        let kinds: Vec<String> = self.series.iter().map(Series::describe).collect();
        let places = places(&self.series, &self.omitted).into_iter().filter(|place| place.is_modelled);
        let mut modelled: Vec<Modelled> = places
            .map(|place| Modelled { column: place.column, kind: kinds[place.series].clone() })
            .collect();
        modelled.sort_unstable_by_key(|one| one.column);
        Layout { modelled, omitted: self.omitted.clone(), summaries: Vec::new() }
    }

    fn serves(&self, _: &[f64]) -> bool {
        true
    }

    fn marginal(&self, _: &[f64]) -> Option<&dyn Likelihood> {
        Some(self)
    }

    fn bind<'a>(&'a self, trials: &[Trial<'a>]) -> Option<Box<dyn BoundLikelihood + 'a>> {
        Some(Box::new(BoundSequence::new(self, trials)))
    }

    fn log_density(&self, inputs: &Matrix, x: &Matrix) -> Vec<f64> {
        let context = self.standardiser.rows(inputs);
        match x.height() {
            1 => PreparedRow::new(self, x.row(0)).log_density(self, &context),
            _ => self.log_densities(&context, x),
        }
    }

    fn forward(&self, inputs: &Matrix, x: &Matrix) -> Result<Matrix> {
        Ok(self.scores(&self.standardiser.rows(inputs), x))
    }

    fn inverse(&self, inputs: &Matrix, z: &Matrix) -> Result<Matrix> {
        Ok(self.values(&self.standardiser.rows(inputs), z))
    }

    fn walk(&self, inputs: &Matrix, x: &[f64], visit: ValueVisitor) -> Option<()> {
        self.visit_values(&self.standardiser.rows(inputs), x, visit);
        Some(())
    }

    fn modelled(&self, x: &[f64]) -> Vec<ModelledValue> {
        let value = |Amount { place, series, amount }: Amount| ModelledValue {
            column: place.column,
            value: x[place.column],
            is_discrete: series.encoding.encode(amount).width > 0.0
                || [place.limits.low, place.limits.high].contains(&amount),
            step: series.encoding.step(),
        };
        self.amounts(x).into_iter().map(value).collect()
    }

    fn impossible(&self, x: &[f64]) -> Vec<usize> {
        let refused = self.amounts(x).into_iter().filter(|one| !one.series.encoding.admits(one.amount));
        let changed = self.omitted.iter().filter(|omitted| omitted.is_contradicted_by(x));
        refused.map(|one| one.place.column).chain(changed.map(|omitted| omitted.column)).collect()
    }

    fn members(&self) -> Vec<Box<dyn Likelihood>> {
        let member = |index: usize| -> Box<dyn Likelihood> {
            let mut member = self.clone();
            for members in member.conditionals.iter_mut().map(|conditional| &mut conditional.members) {
                *members = vec![members.swap_remove(index % members.len())];
            }
            Box::new(member)
        };
        (0..self.member_count()).map(member).collect()
    }

    fn held_out_by(&self, simulation: usize) -> Option<usize> {
        let is_linear = self.conditionals.iter().all(|conditional| conditional.members[0].shape.depth == 0);
        if is_linear { Some(0) } else { Some(fold(simulation)).filter(|fold| *fold < self.member_count()) }
    }

    fn training_log(&self) -> TrainingLog {
        let divergences = self.conditionals.iter().map(|conditional| conditional.diverged).sum();
        TrainingLog {
            losses: self.losses.clone(),
            divergences,
            outputs: self.series.len(),
            linear_terms: None,
            worth: self
                .conditionals
                .iter()
                .zip(&self.series)
                .map(|(one, series)| one.worth(series.track.length))
                .min(),
        }
    }

    fn to_record(&self) -> v3::Form {
        v3::Form::Sequence(Box::new(self.record()))
    }
}
