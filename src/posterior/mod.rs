//! Prior × learnt likelihood, and the `sampler`s that draw from it.
//!
//! It may import `base`, `problem`, `store` and `likelihood`.

mod cell;
mod drawn;
mod hierarchy;
mod learnt_proposal;
mod outliers;
mod quantiles;
mod sample;
pub mod sampler;
mod strays;
mod weighted_trials;

use rayon::prelude::*;

pub use drawn::Drawn;
pub use learnt_proposal::LearntProposal;
pub use quantiles::RoundPosterior;
pub use sample::Sample;
pub use weighted_trials::StandIn;

use crate::base::error::Result;
use crate::base::event::Event;
use crate::base::math::gradients::{Evaluations, Linearised};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::{Rng, stratified};
use crate::likelihood::sizes::{CHEAP, EXPENSIVE};
use crate::likelihood::{Dataset, ErrorEstimate, Success, Surrogate};
use crate::problem::{Joint, Observation, Prior, Problem, Trial};
pub use cell::Cell;
use outliers::Contamination;
use sampler::{Slopes, Target};

/// A round's near proposals are as wide as the number of trials to this power would leave them.
pub const NEAR_TRIALS: f64 = 0.6;
/// Rows of θ that one thread evaluates at a time.
const CHUNK: usize = 256;
/// Of an unconstrained coordinate, to find how θ changes with it.
const DIFFERENCE: f64 = 1e-7;
const FEWEST_PARTICLES: usize = 256;
/// The draws and the cells at which a likelihood's error is measured.
const DRAWS_FOR_ERRORS: usize = 256;
const CELLS_FOR_ERRORS: usize = 16;

pub struct Posterior<'a> {
    pub prior: &'a Prior,
    pub joint: Joint<'a>,
    pub surrogate: &'a Surrogate,
    pub observation: &'a Observation,
    /// One, unless it is a hierarchy.
    pub cells: Vec<Cell<'a>>,
    /// If the cell has a few weighted trials in the place of all.
    pub stand_in: Option<StandIn>,
    /// Set by `infer --each`: accept a lower ESS to save evaluations.
    pub is_one_of_many: bool,
    outliers: Option<Contamination<'a>>,
    notify: &'a (dyn Fn(Event) + Sync),
}

impl<'a> Posterior<'a> {
    pub fn new(problem: &'a Problem, surrogate: &'a Surrogate, observation: &'a Observation) -> Result<Self> {
        let outliers =
            problem.measurement.outliers.as_ref().map(|own| Contamination::new(own, surrogate, observation));
        let cell = |trials| Cell::new(surrogate, trials, observation.trials.height(), outliers.as_ref());
        Ok(Self {
            prior: &problem.prior,
            joint: Joint::new(problem, observation),
            surrogate,
            observation,
            cells: observation.trials_by_cell().into_iter().map(cell).collect::<Result<_>>()?,
            stand_in: None,
            outliers,
            is_one_of_many: false,
            notify: &drop,
        })
    }

    /// Says that tempering begins, and has it show its progress.
    pub fn reporting_to(self, notify: &'a (dyn Fn(Event) + Sync)) -> Self {
        notify(Event::Tempered { done: 0, total: 1 });
        Self { notify, ..self }
    }

    fn cell(&self, trials: Vec<Trial<'a>>) -> Result<Cell<'a>> {
        Cell::new(self.surrogate, trials, self.observation.trials.height(), self.outliers.as_ref())
    }

    /// The posterior chance that each of a cell's trials is an outlier, or each column of the only trial.
    pub fn outlier_chances(&self, cell: usize, thetas: &Matrix) -> Result<Vec<f64>> {
        let chances = |outliers: &Contamination<'a>| {
            outliers.chances(&self.cells[cell].trials, &self.in_cell(thetas, cell))
        };
        self.outliers.as_ref().map_or(Ok(Vec::new()), chances)
    }

    /// This posterior with another chance of success.
    pub fn with_success<'b>(&self, success: &'b Success) -> Result<Posterior<'b>>
    where
        'a: 'b,
    {
        let cell = |cell: &Cell<'a>| Ok(self.cell(cell.trials.clone())?.with_success(success));
        let cells = self.cells.iter().map(cell).collect::<Result<_>>()?;
        Ok(Posterior {
            cells,
            joint: Joint::new(self.joint.problem, self.observation),
            outliers: None,
            notify: &drop,
            ..*self
        })
    }

    fn cost(&self) -> usize {
        self.cells.iter().map(|cell| cell.likelihood.cost()).sum()
    }

    /// How many particles to use where `usual` would be right for a cheap likelihood.
    pub fn particles(&self, usual: usize) -> usize {
        let affordable = usual * CHEAP / self.cost().clamp(CHEAP, 4 * CHEAP);
        sampler::particles_for(self.prior.dimension(), affordable).max(FEWEST_PARTICLES)
    }

    pub fn is_cheap(&self) -> bool {
        self.cost() <= CHEAP
    }

    /// Each row of the joint θ, as this cell's trials have it.
    pub fn in_cell(&self, thetas: &Matrix, cell: usize) -> Matrix {
        thetas.select_columns(&self.joint.columns_in(cell).collect::<Vec<_>>())
    }

    /// For each row of the joint θ, the sum of a term of each cell.
    fn summed(&self, thetas: &Matrix, term: impl Fn(&Cell, &Matrix) -> Vec<f64>) -> Vec<f64> {
        let mut totals = vec![0.0; thetas.height()];
        for (index, cell) in self.cells.iter().enumerate() {
            stats::add_scaled(&mut totals, 1.0, &term(cell, &self.in_cell(thetas, index)));
        }
        totals
    }

    /// The log probability, for each row of θ, that every trial succeeds.
    pub fn log_success(&self, thetas: &Matrix) -> Vec<f64> {
        self.summed(thetas, |cell, thetas| cell.log_success(thetas))
    }

    /// The log likelihood at the joint θ that each row begins with, on all threads.
    pub fn log_likelihood_at(&self, rows: &Matrix) -> Vec<f64> {
        let of_chunk = |chunk: &[f64]| {
            self.summed(&Matrix::from_values(rows.width(), chunk.to_vec()), |cell, thetas| {
                cell.log_likelihood(thetas)
            })
        };
        rows.values().par_chunks(CHUNK * rows.width()).flat_map_iter(of_chunk).collect()
    }

    /// With its gradient by the joint θ.
    pub fn log_likelihood_gradients(&self, thetas: &Matrix) -> Evaluations {
        let mut total = Evaluations::zeros(thetas.height(), thetas.width());
        for (index, cell) in self.cells.iter().enumerate() {
            let own = cell.gradients(&self.in_cell(thetas, index));
            stats::add_scaled(&mut total.values, 1.0, &own.values);
            for (row, own) in total.gradients.rows_mut().zip(own.gradients.rows()) {
                self.joint
                    .columns_in(index)
                    .zip(own)
                    .for_each(|(column, derivative)| row[column] += derivative);
            }
        }
        total
    }

    /// The likelihood's own errors across these draws. In a hierarchy they are those of a typical cell.
    pub fn errors(&self, thetas: &Matrix, runs: Option<&Dataset>) -> Vec<ErrorEstimate> {
        let (thetas, runs) = (
            thetas.select(0..DRAWS_FOR_ERRORS.min(thetas.height())),
            runs.filter(|_| !self.joint.is_hierarchy()),
        );
        let of_cell = |cell: usize| {
            self.surrogate.likelihood.errors(&self.cells[cell].trials, &self.in_cell(&thetas, cell), runs)
        };
        ErrorEstimate::pooled(stratified(self.cells.len(), CELLS_FOR_ERRORS).map(of_cell).collect())
    }
}

/// A hierarchy is no such target, and has a sampler of its own.
impl Target for Posterior<'_> {
    fn dimension(&self) -> usize {
        self.prior.dimension()
    }

    fn draw_prior(&self, rng: &mut Rng) -> Vec<f64> {
        self.prior.draw_unconstrained(rng)
    }

    fn log_prior(&self, point: &[f64]) -> f64 {
        self.prior.unconstrained_log_density(point)
    }

    fn log_likelihood(&self, points: &Matrix) -> Vec<f64> {
        self.cells[0].log_likelihood(&self.prior.constrain_rows(points))
    }

    fn gradients(&self, points: &Matrix, power: f64) -> Evaluations {
        let thetas = self.prior.constrain_rows(points);
        let Evaluations { values, gradients } = self.cells[0].gradients(&thetas);
        let pulled = |row: usize| {
            self.prior.pull_back(
                points.row(row),
                thetas.row(row),
                gradients.row(row).iter().map(|derivative| power * derivative).collect(),
            )
        };
        Evaluations { values, gradients: Matrix::from_rows(points.width(), (0..points.height()).map(pulled)) }
    }

    fn outputs(&self, points: &Matrix, slopes: Slopes) -> Option<Linearised> {
        let end = |coordinate: usize| {
            let mut moved = points.clone();
            moved.rows_mut().for_each(|point| point[coordinate] += DIFFERENCE);
            self.prior.constrain_rows(&moved)
        };
        self.cells[0].trials.first().filter(|trial| trial.conditions.is_empty())?;
        let emulation = self.surrogate.likelihood.emulation()?;
        let steps: Vec<Matrix> =
            (0..if slopes == Slopes::ByEachCoordinate { points.width() } else { 0 }).map(end).collect();
        let Linearised { values, slopes } = emulation.scores(&self.prior.constrain_rows(points), &steps);
        Some(Linearised {
            values,
            slopes: slopes.into_iter().map(|own| own.scaled(DIFFERENCE.recip())).collect(),
        })
    }

    fn discrete_coordinates(&self) -> Vec<usize> {
        self.prior.discrete_coordinates()
    }

    fn tempered(&self, stages: usize, power: f64, goal: f64) {
        // A stage about doubles the power.
        (self.notify)(Event::Tempered {
            done: stages,
            total: stages + (goal / power).log2().ceil() as usize,
        });
    }

    fn is_expensive(&self) -> bool {
        self.is_one_of_many || self.cost() > EXPENSIVE
    }
}
