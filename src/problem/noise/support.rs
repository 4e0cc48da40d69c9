//! Observed values that a noise could not have given, whatever the simulator's outputs are.

use super::counts::Counts;
use super::data::{Datum, Side};
use super::{Noise, NoiseAt};
use crate::base::limits;
use crate::problem::expression::{Expression, Inputs};

/// A noise, ready to look at the values of one output.
pub struct DataCheck<'a> {
    noise: &'a Noise,
    /// If its settings are the same for every θ.
    fixed: Option<NoiseAt<'a>>,
    /// The lists that it reads which have a value for each of the output's, such as error bars.
    lists: Vec<&'a [f64]>,
}

impl Noise {
    /// An error if its settings do not suit an output of this length.
    pub fn data_check(&self, length: usize) -> Result<DataCheck<'_>, String> {
        let settings = self.settings();
        if let Noise::Additive(additive) = self
            && additive.discrepancy().is_some()
            && length > limits::PLACES
        {
            let geometry = additive.geometry(length);
            let is_along = |line: &Vec<usize>| {
                !additive.is_correlated() || additive.ar1.is_some() && *line == geometry.steps.order
            };
            if !geometry.line.as_ref().is_some_and(is_along) {
                return Err(format!(
                    "its discrepancy is over {length} values that are no single series, and the limit is {}",
                    limits::PLACES
                ));
            }
        }
        let is_fixed = settings.iter().all(|setting| setting.is_constant());
        Ok(DataCheck {
            noise: self,
            fixed: is_fixed.then(|| self.at(Inputs::default(), length)).transpose()?,
            lists: settings
                .into_iter()
                .flat_map(Expression::lists)
                .filter(|list| list.len() == length)
                .collect(),
        })
    }
}

impl DataCheck<'_> {
    /// What is wrong with a value, in words that follow its name.
    pub fn objection(&self, position: usize, datum: Datum) -> Option<String> {
        let Datum { value, censored } = datum;
        let shown =
            if censored == Some(Side::Below) { format!("at most {value}") } else { value.to_string() };
        // Any noise leaves an output of exactly 0 as it is.
        let is_exact_zero = value == 0.0 && censored.is_none();
        if value.is_nan() {
            None
        } else if self.lists.iter().any(|list| list[position].is_nan()) {
            Some("is observed, but a list that its noise reads has a gap there; fill that in and run again, or write `NA` in the data".to_owned())
        } else if self.noise.rules_out(datum) && !is_exact_zero {
            let gives = if self.noise.gives_counts() { "whole numbers from 0 up" } else { "positive values" };
            Some(format!(
                "is {shown}, and {} noise gives only {gives}; write `NA` if it is missing",
                self.noise.name()
            ))
        } else if let Some(NoiseAt::Counts(Counts::Binomial(trials))) = &self.fixed
            && value > trials[position]
            && censored != Some(Side::Below)
        {
            Some(format!("is {value}, which is more than its noise's `n` of {}", trials[position]))
        } else {
            None
        }
    }
}
