//! The columns of a table that hold θ and the conditions.

use super::Table;
use crate::base::error::{Error, Result};
use crate::base::math::matrix::Matrix;
use crate::problem::{Domain, Problem};

impl Table {
    /// The inputs that it has. One with a header may leave out those that have a default.
    pub fn given_inputs(&self, problem: &Problem) -> Vec<String> {
        let is_given = |(column, name): &(usize, String)| {
            problem.default_for(*column).is_none()
                || self.headings.nearest().is_none()
                || !self.headings.find(name).is_empty()
        };
        problem.inputs().into_iter().enumerate().filter(is_given).map(|(_, name)| name).collect()
    }

    /// Gives each column of words the numbers that stand for them.
    pub fn number_inputs(&mut self, problem: &Problem) -> Result<()> {
        for (name, domain) in problem.inputs().iter().zip(&problem.domains) {
            domain.words().map(|levels| self.number_words(name, levels)).transpose()?;
        }
        Ok(())
    }

    /// Every input and then the further columns, of which the first `complete` must have a value in every row.
    pub fn inputs_and(&self, problem: &Problem, further: &[String], complete: usize) -> Result<Matrix> {
        let (inputs, given) = (problem.inputs(), self.given_inputs(problem));
        let names: Vec<&str> = given.iter().chain(further).map(String::as_str).collect();
        let read =
            self.matrix(&names, if further.is_empty() { 0 } else { given.len() }, given.len() + complete)?;
        let places: Vec<Option<usize>> =
            inputs.iter().map(|name| given.iter().position(|own| own == name)).collect();
        let mut rows = Matrix::with_width(inputs.len() + further.len());
        for (row, values) in read.rows().enumerate() {
            let value = |(column, place): (usize, &Option<usize>)| {
                place.map(|place| values[place]).or(problem.default_for(column))
            };
            let own: Vec<f64> = places.iter().enumerate().filter_map(value).collect();
            for ((value, domain), name) in own.iter().zip(&problem.domains).zip(&inputs) {
                if let Domain::Levels(levels) = domain
                    && levels.position(*value).is_none()
                {
                    let cause =
                        format!("`{name}` is {value}, and can only be `{}`", levels.typed.join("`, `"));
                    return Err(Error::input(self.place(row), cause));
                }
            }
            rows.push(&[&own, &values[given.len()..]].concat());
        }
        Ok(rows)
    }
}
