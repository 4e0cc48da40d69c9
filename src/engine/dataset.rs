//! Simulations as rows to train on.

use rayon::prelude::*;

use super::Campaign;
use crate::flow::TrainingSet;
use crate::matrix::Matrix;
use crate::simulator::{Cause, Simulation};
use crate::workflow::Plan;

/// Simulations measured at once, which bounds the memory that their rows take before they are packed.
const CHUNK: usize = 16_384;
/// Copies of a simulation with fresh noise are added until one of these is reached.
const MOST_COPIES: usize = 16;
const ROWS_WITH_COPIES: usize = 40_000;
const VALUES_WITH_COPIES: usize = 4_000_000;

pub struct Dataset<'a> {
    campaign: &'a Campaign<'a>,
    pub simulations: Vec<&'a Simulation>,
    /// Each simulation's θ in standard units, then its conditions.
    pub contexts: Matrix,
    /// Why each simulation failed, if it did.
    pub causes: Vec<Option<Cause>>,
    /// A row for each success. Its group is its position in `simulations`.
    pub successes: TrainingSet,
}

impl<'a> Dataset<'a> {
    pub fn new(campaign: &'a Campaign<'a>, count: usize, plan: &Plan, width: usize) -> Self {
        let (prior, simulations): (_, Vec<_>) =
            (&plan.prior, campaign.imported().iter().chain(campaign.simulations(count)).collect());
        let (mut contexts, mut causes) = (Matrix::with_width(plan.inputs().len()), Vec::new());
        let mut successes =
            TrainingSet { context: contexts.clone(), x: Matrix::with_width(width), groups: Vec::new() };
        let measure = |simulation: &&Simulation| {
            (prior.to_standard(&simulation.job.theta), campaign.measure(simulation, 0))
        };
        for (context, x) in
            simulations.chunks(CHUNK).flat_map(|chunk| chunk.par_iter().map(measure).collect::<Vec<_>>())
        {
            if let Ok(x) = &x {
                successes.push(&context, x, causes.len());
            }
            contexts.push(&context);
            causes.push(x.err().map(|failure| failure.cause));
        }
        Self { campaign, simulations, contexts, causes, successes }
    }

    pub fn failures(&self) -> usize {
        self.causes.len() - self.successes.groups.len()
    }

    /// Every simulation, with 1 for a success and 0 for a failure.
    pub fn outcomes(&self) -> TrainingSet {
        let x = Matrix::from_rows(1, self.causes.iter().map(|cause| [f64::from(cause.is_none())]));
        TrainingSet { context: self.contexts.clone(), x, groups: (0..self.causes.len()).collect() }
    }

    /// These rows of `successes`. Noise that the engine adds costs no simulation, so each is drawn several times.
    pub fn training_set(&self, rows: &[usize]) -> TrainingSet {
        let wanted = ROWS_WITH_COPIES.min(VALUES_WITH_COPIES / self.successes.x.width());
        let copies = if self.campaign.measurement.adds_noise() {
            (wanted / rows.len()).clamp(1, MOST_COPIES)
        } else {
            1
        };
        if copies == 1 {
            return self.successes.select(rows);
        }
        let noisy = |row: &usize| -> Vec<Vec<f64>> {
            let simulation = self.simulations[self.successes.groups[*row]];
            (0..copies).filter_map(|copy| self.campaign.measure(simulation, copy).ok()).collect()
        };
        let mut set = self.successes.select(&[]);
        for (row, copies) in rows.iter().zip(rows.par_iter().map(noisy).collect::<Vec<_>>()) {
            copies
                .iter()
                .for_each(|x| set.push(self.successes.context.row(*row), x, self.successes.groups[*row]));
        }
        set
    }
}
