//! A setting of a noise, worked out at one θ.

use std::ops::Index;

use crate::problem::expression::{Expression, Inputs};

pub fn one_number(name: &str, expression: &Expression, inputs: Inputs) -> Result<f64, String> {
    match expression.evaluate(inputs)?[..] {
        [only] => Ok(only),
        ref values => Err(format!("its `{name}` must be one number, and has {} values", values.len())),
    }
}

/// One number for a whole output, or one for each of its values.
#[derive(Clone, Debug)]
pub struct NoiseSetting(pub Vec<f64>);

impl NoiseSetting {
    pub fn of(name: &str, expression: &Expression, inputs: Inputs, length: usize) -> Result<Self, String> {
        let mut values = expression.evaluate(inputs)?;
        let has_gaps = |list: &[f64]| list.iter().any(|value| value.is_nan());
        if ![1, length].contains(&values.len()) {
            return Err(format!("its {name} has {} values, and the output has {length}", values.len()));
        }
        if values.len() > 1 && has_gaps(&values) && expression.lists().into_iter().any(has_gaps) {
            // A file of error bars has gaps where the data do, and nothing is compared there.
            values.iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = 0.0);
        }
        match values.iter().find(|value| !(0.0..f64::INFINITY).contains(*value)) {
            Some(bad) => Err(format!("its {name} is {bad}")),
            None => Ok(Self(values)),
        }
    }
}

impl Index<usize> for NoiseSetting {
    type Output = f64;

    fn index(&self, position: usize) -> &f64 {
        &self.0[position.min(self.0.len() - 1)]
    }
}
