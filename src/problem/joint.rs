//! The parameters of all trials together, and the columns of a posterior.
//!
//! A simulation has one value of each parameter. The *joint* θ has one for each label where a parameter is `per` a
//! grouping. With no groupings the two are the same.

use std::collections::HashSet;
use std::ops::Range;

use super::domain::Domain;
use super::groups::Groups;
use super::observation::Observation;
use super::prior::{Factor, FactorAt, Invalid, Normaliser, Prior};
use super::{Derived, Problem};
use crate::base::limits;
use crate::base::math::matrix::Matrix;
use crate::base::seed::{Rng, Seed};
use crate::problem::expression::Inputs;

/// A joint prior's normaliser is from this many draws that meet the constraints, or from those among so many values.
const NORMALISING_DRAWS: usize = 2000;
const NORMALISING_VALUES: usize = 10_000_000;

/// A named parameter or derived value: its elements, for each label in turn.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    /// The variable's columns in the posterior.
    pub columns: Range<usize>,
    pub length: usize,
    pub is_vector: bool,
    /// Those that it has a value for each label of.
    pub groupings: Vec<usize>,
    /// For each of those labels, a cell that has it. With no grouping there is one.
    pub cells: Vec<usize>,
    /// The variable's columns in one trial's θ. A derived value has none.
    pub source: Option<Range<usize>>,
}

impl Variable {
    /// The columns for the label at this position.
    pub fn of_label(&self, label: usize) -> Range<usize> {
        self.columns.start + label * self.length..self.columns.start + (label + 1) * self.length
    }
}

/// One column of the posterior.
#[derive(Clone, Debug)]
pub struct Quantity {
    pub name: String,
    pub domain: Domain,
    /// The quantity's column in one trial's θ. A derived value has none.
    pub source: Option<usize>,
}

pub struct Joint<'a> {
    pub problem: &'a Problem,
    pub observation: &'a Observation,
    /// One for each factor of the prior, and then for each derived value.
    pub variables: Vec<Variable>,
}

impl<'a> Joint<'a> {
    pub fn new(problem: &'a Problem, observation: &'a Observation) -> Self {
        let Groups { groupings, cells, .. } = &observation.groups;
        let grouping =
            |factor: &Factor| groupings.iter().position(|one| factor.per.as_ref() == Some(&one.name));
        let mut variables: Vec<Variable> = Vec::new();
        let mut add = |name: &str, length: usize, is_vector: bool, groupings: Vec<usize>, source| {
            let (mut seen, first) = (HashSet::new(), variables.last().map_or(0, |last| last.columns.end));
            let is_new = |cell: &usize| {
                seen.insert(groupings.iter().map(|one| cells[*cell][*one]).collect::<Vec<_>>())
            };
            let cells: Vec<usize> = (0..cells.len()).filter(is_new).collect();
            let columns = first..first + length * cells.len();
            variables.push(Variable {
                name: name.to_owned(),
                columns,
                length,
                is_vector,
                groupings,
                cells,
                source,
            });
        };
        for factor in &problem.prior.factors {
            let own = Vec::from_iter(grouping(factor));
            add(&factor.name, factor.columns.len(), factor.is_vector, own, Some(factor.columns.clone()));
        }
        for Derived { name, expression, length } in &problem.derived {
            let is_read = |factor: &&Factor| {
                factor.per.is_some() && factor.columns.clone().any(|column| expression.uses_parameter(column))
            };
            let read: Vec<usize> =
                problem.prior.factors.iter().filter(is_read).filter_map(grouping).collect();
            add(
                name,
                *length,
                *length > 1,
                (0..groupings.len()).filter(|one| read.contains(one)).collect(),
                None,
            );
        }
        Self { problem, observation, variables }
    }

    pub fn prior(&self) -> &'a Prior {
        &self.problem.prior
    }

    pub fn groups(&self) -> &'a Groups {
        &self.observation.groups
    }

    pub fn is_hierarchy(&self) -> bool {
        !self.groups().is_empty()
    }

    pub fn parameters(&self) -> &[Variable] {
        &self.variables[..self.prior().factors.len()]
    }

    /// The columns of the joint θ, which the derived values follow.
    pub fn width(&self) -> usize {
        self.parameters().last().map_or(0, |last| last.columns.end)
    }

    /// The text of each of a variable's labels.
    pub fn labels(&self, variable: &Variable) -> Vec<String> {
        let Groups { groupings, cells, .. } = self.groups();
        let text = |cell: &usize| {
            let each = variable.groupings.iter().map(|one| &*groupings[*one].labels[cells[*cell][*one]]);
            each.collect::<Vec<_>>().join(",")
        };
        variable.cells.iter().map(text).collect()
    }

    pub fn quantities(&self) -> Vec<Quantity> {
        let mut quantities = Vec::new();
        for variable @ Variable { name, length, is_vector, groupings, source, .. } in &self.variables {
            for (label, element) in
                self.labels(variable).iter().flat_map(|label| (0..*length).map(move |at| (label, at)))
            {
                let name = match (groupings.is_empty(), is_vector) {
                    (true, false) => name.clone(),
                    (true, true) => format!("{name}[{}]", element + 1),
                    (false, false) => format!("{name}[{label}]"),
                    (false, true) => format!("{name}[{label},{}]", element + 1),
                };
                let source = source.as_ref().map(|columns| columns.start + element);
                let domain =
                    source.map_or(Domain::Real, |column| self.prior().supports[column].domain.clone());
                quantities.push(Quantity { name, domain, source });
            }
        }
        quantities
    }

    /// The names of the joint θ's columns.
    pub fn names(&self) -> Vec<String> {
        self.quantities().into_iter().take(self.width()).map(|quantity| quantity.name).collect()
    }

    /// For each column of one trial's θ, the column of the joint θ that holds it in this cell.
    pub fn columns_in(&self, cell: usize) -> impl Iterator<Item = usize> {
        let labels = &self.groups().cells[cell];
        self.parameters()
            .iter()
            .flat_map(|one| one.of_label(one.groupings.first().map_or(0, |grouping| labels[*grouping])))
    }

    /// The θ of this cell's trials.
    pub fn in_cell(&self, theta: &[f64], cell: usize) -> Vec<f64> {
        self.columns_in(cell).map(|column| theta[column]).collect()
    }

    /// What a simulation of this trial would be given.
    pub fn inputs(&self, theta: &[f64], trial: usize) -> Vec<f64> {
        let mut inputs = self.in_cell(theta, self.groups().cell_of(trial));
        inputs.extend(&self.observation.conditions[trial]);
        inputs
    }

    /// The inputs of one trial for each row of θ, with trials from all over the data.
    pub fn some_inputs(&self, thetas: &Matrix) -> Matrix {
        let trial = |row: usize| crate::base::seed::scatter(row, self.observation.trials.height());
        let rows = thetas.rows().enumerate().map(|(row, theta)| self.inputs(theta, trial(row)));
        Matrix::from_rows(self.prior().width() + self.problem.conditions.len(), rows)
    }

    /// θ, followed by its derived values.
    pub fn with_derived(&self, mut row: Vec<f64>) -> Vec<f64> {
        let variables = &self.variables[self.parameters().len()..];
        for (Derived { expression, length, .. }, variable) in self.problem.derived.iter().zip(variables) {
            for cell in &variable.cells {
                let values =
                    expression.evaluate(Inputs { theta: &self.in_cell(&row, *cell), ..Inputs::default() });
                row.extend(
                    values.ok().filter(|values| values.len() == *length).unwrap_or(vec![f64::NAN; *length]),
                );
            }
        }
        row
    }

    /// Whether the factor at this position has other settings for each label.
    pub fn varies_by_label(&self, position: usize) -> bool {
        self.prior().factors[position]
            .parents
            .iter()
            .any(|parent| self.prior().factor_of(*parent).per.is_some())
    }

    /// The distribution of the factor at this position for one label.
    pub fn conditional(&self, theta: &[f64], position: usize, label: usize) -> Result<FactorAt<'a>, Invalid> {
        let factor = &self.prior().factors[position];
        if factor.parents.is_empty() {
            factor.given(&[])
        } else {
            factor.given(&self.in_cell(theta, self.variables[position].cells[label]))
        }
    }

    /// The log density of the factor at this position, for each label. The constraints have no part in it.
    pub fn log_densities(&self, theta: &[f64], position: usize) -> Vec<f64> {
        let (variable, varies) = (&self.variables[position], self.varies_by_label(position));
        let mut conditional = self.conditional(theta, position, 0);
        let term = |label: usize| {
            if varies && label > 0 {
                conditional = self.conditional(theta, position, label);
            }
            conditional
                .as_ref()
                .map_or(f64::NEG_INFINITY, |own| own.log_density(&theta[variable.of_label(label)]))
        };
        (0..variable.cells.len()).map(term).collect()
    }

    /// The log density of all factors, with no regard to the constraints.
    pub fn log_density(&self, theta: &[f64]) -> f64 {
        (0..self.parameters().len()).flat_map(|position| self.log_densities(theta, position)).sum()
    }

    /// Whether θ meets the constraints in every cell.
    pub fn meets_constraints(&self, theta: &[f64]) -> bool {
        let mut cells = (0..self.groups().cells.len()).filter(|_| self.prior().has_constraints());
        cells.all(|cell| self.prior().meets_constraints(&self.in_cell(theta, cell)))
    }

    /// `None` if the draw is cut off.
    fn attempt(&self, rng: &mut Rng) -> Option<Vec<f64>> {
        let mut theta = vec![0.0; self.width()];
        for (position, variable) in self.parameters().iter().enumerate() {
            for label in 0..variable.cells.len() {
                let values = self.conditional(&theta, position, label).ok()?.draw(rng);
                theta[variable.of_label(label)].copy_from_slice(&values);
            }
        }
        self.meets_constraints(&theta).then_some(theta)
    }

    /// From the joint prior, which is cut to where the constraints hold in every cell.
    pub fn draw(&self, rng: &mut Rng) -> Vec<f64> {
        if !self.is_hierarchy() {
            return self.prior().draw(rng);
        }
        loop {
            if let Some(theta) = self.attempt(rng) {
                return theta;
            }
        }
    }

    /// Tries until `wanted` draws have met the constraints, or `most` have been made. Returns both counts.
    fn tally(&self, wanted: usize, most: usize) -> [usize; 2] {
        let (mut rng, mut met, mut tried) = (Seed::new(0).rng(), 0, 0);
        while tried < most && met < wanted {
            (met, tried) = (met + usize::from(self.attempt(&mut rng).is_some()), tried + 1);
        }
        [met, tried]
    }

    pub fn normaliser(&self) -> Normaliser {
        if !self.is_hierarchy() || !self.prior().is_cut() {
            return self.prior().normaliser();
        }
        let [met, tried] = self.tally(NORMALISING_DRAWS, NORMALISING_VALUES / self.width());
        Normaliser::of_counts(met, tried)
    }

    /// Whether the groups of these data suit the prior. The error says why not.
    pub fn check(&self) -> Result<(), String> {
        let (Groups { groupings, cells, .. }, columns) =
            (self.groups(), self.variables.last().map_or(0, |last| last.columns.end));
        if !self.is_hierarchy() {
            return Ok(());
        } else if columns > limits::GROUPED_COLUMNS {
            return Err(format!(
                "its groups make {columns} columns of the posterior, and the limit is {}",
                limits::GROUPED_COLUMNS
            ));
        }
        for (factor, child) in self.prior().factors.iter().zip(&self.variables) {
            let is_read = |parent: &&Variable| {
                parent.source.iter().any(|own| factor.parents.iter().any(|one| own.contains(one)))
            };
            let outer = self.parameters().iter().filter(is_read).flat_map(|parent| &parent.groupings);
            for (&outer, &inner) in
                outer.flat_map(|outer| child.groupings.iter().map(move |inner| (outer, inner)))
            {
                if let Some(odd) =
                    cells.iter().find(|cell| cell[outer] != cells[child.cells[cell[inner]]][outer])
                {
                    let (inner_name, outer_name) = (&groupings[inner].name, &groupings[outer].name);
                    return Err(format!(
                        "the prior of `{}` depends on the `{outer_name}`, and `{inner_name}` {} has more than one",
                        factor.name,
                        crate::base::error::excerpt(&groupings[inner].labels[odd[inner]])
                    ));
                }
            }
        }
        // Each try costs as much as all the groups, so a tenth as many are allowed.
        let (wanted, each) = (5, limits::DRAWS_TO_MEET_CONSTRAINTS / 10);
        if self.tally(wanted, wanted * each)[0] < wanted {
            return Err(format!(
                "fewer than one draw from the prior in {each} meets the `constraints` in all {} groups at once; state them as `min` and `max`, which may be expressions",
                cells.len()
            ));
        }
        Ok(())
    }
}
