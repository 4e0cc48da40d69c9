//! Simulations as rows to train on.

use std::collections::{BTreeSet, HashMap};

use rayon::prelude::*;

use super::training_set::TrainingSet;
use crate::base::math::matrix::Matrix;
use crate::problem::{Cause, MOST_COPIES, Measurement, Problem, Simulation, Standardiser, Subject};

/// Simulations measured at once, which bounds the memory that their rows take before they are packed.
const CHUNK: usize = 16_384;
/// Copies of a simulation with fresh noise are added until one of these is reached, or their own limit.
const ROWS_WITH_COPIES: usize = 40_000;
const VALUES_WITH_COPIES: usize = 4_000_000;

/// A simulation is known here by its position in `simulations`.
pub struct Dataset<'a> {
    pub simulations: Vec<&'a Simulation>,
    pub inputs: Matrix,
    /// Why each simulation failed, if it did.
    pub causes: Vec<Option<Cause>>,
    /// A row for each success, whose origin is its position.
    pub successes: TrainingSet,
    /// Likewise for each run that was made for other outputs, with NaN for the values that it lacks. It is no success, and no failure.
    pub partial: TrainingSet,
    pub measurement: &'a Measurement,
    pub standardiser: Standardiser,
}

impl<'a> Dataset<'a> {
    /// `measurement` is the problem's, with the observation's lengths.
    pub fn new(simulations: Vec<&'a Simulation>, problem: &Problem, measurement: &'a Measurement) -> Self {
        let standardiser = problem.standardiser();
        let thetas = simulations.iter().map(|simulation| &simulation.job.theta);
        let inputs = Matrix::from_rows(problem.inputs().len(), thetas);
        let mut successes = TrainingSet {
            context: Matrix::with_width(standardiser.width()),
            x: Matrix::with_width(measurement.width()),
            origins: Vec::new(),
        };
        let (mut causes, mut partial) = (Vec::new(), successes.clone());
        let measure = |simulation: &&Simulation| measurement.of_simulation(simulation, 0);
        let measured =
            simulations.chunks(CHUNK).flat_map(|chunk| chunk.par_iter().map(measure).collect::<Vec<_>>());
        for (position, x) in measured.enumerate() {
            if let Ok(x) = &x {
                let set = if measurement.is_incomplete(x) { &mut partial } else { &mut successes };
                set.push(&standardiser.row(inputs.row(position)), x, position);
            }
            causes.push(x.err().map(|failure| failure.cause));
        }
        Self { simulations, inputs, causes, successes, partial, measurement, standardiser }
    }

    pub fn len(&self) -> usize {
        self.simulations.len()
    }

    pub fn success_count(&self) -> usize {
        self.successes.origins.len()
    }

    pub fn growth_rates(&self) -> Vec<f64> {
        self.standardiser.growth_rates()
    }

    fn is_partial(&self, position: usize) -> bool {
        self.partial.origins.binary_search(&position).is_ok()
    }

    /// The positions among these at which the simulation succeeded.
    pub fn successful(&self, positions: &[usize]) -> Vec<usize> {
        positions
            .iter()
            .copied()
            .filter(|position| self.causes[*position].is_none() && !self.is_partial(*position))
            .collect()
    }

    /// The positions of the successes, without those that only repeat an earlier one in these inputs.
    pub fn distinct_successes(&self, inputs: &[usize]) -> Vec<usize> {
        let mut first = HashMap::new();
        let is_new = |position: &usize| {
            let key: Vec<u64> =
                inputs.iter().map(|column| self.inputs.row(*position)[*column].to_bits()).collect();
            let earlier = *first.entry(key).or_insert(*position);
            let outputs = |position: usize| self.measurement.outputs_of(self.simulations[position]);
            earlier == *position || outputs(earlier) != outputs(*position)
        };
        self.successes.origins.iter().copied().filter(is_new).collect()
    }

    /// The simulations that `succeeded` has an answer for, given their causes of failure, with 1 for a success and 0 otherwise.
    pub fn outcomes(&self, succeeded: impl Fn(Option<Cause>) -> Option<bool>) -> TrainingSet {
        // A partial run might have failed by an output that it lacks.
        let failed_by = |run: &&Simulation| match run.failure.as_deref().map(|failure| &failure.subject) {
            Some(Subject::Output(name)) => {
                self.measurement.outputs.iter().position(|output| output.name == *name)
            }
            _ => None,
        };
        let doubtful: BTreeSet<usize> = self.simulations.iter().filter_map(failed_by).collect();
        let is_unknown = |position: usize| {
            let lacks =
                |list: &usize| self.simulations[position].outputs[*list].iter().any(|value| value.is_nan());
            self.is_partial(position) && doubtful.iter().any(lacks)
        };
        let answer = |(position, cause): (usize, &Option<Cause>)| {
            Some((position, f64::from(succeeded(*cause).filter(|_| !is_unknown(position))?)))
        };
        let (origins, outcomes): (Vec<usize>, Vec<f64>) =
            self.causes.iter().enumerate().filter_map(answer).unzip();
        let context = self.standardiser.rows(&self.inputs.select(origins.iter().copied()));
        TrainingSet { context, x: Matrix::from_values(1, outcomes), origins }
    }

    /// The rows of these simulations. Noise that is added here costs no simulation, so each has several draws of it.
    pub fn training_set(&self, positions: &[usize]) -> TrainingSet {
        self.rows_of(
            &self.successes,
            positions.iter().copied().filter(|position| !self.is_partial(*position)).collect(),
        )
    }

    /// As `training_set`, of the partial runs among them.
    pub fn partial_set(&self, positions: &[usize]) -> TrainingSet {
        self.rows_of(
            &self.partial,
            positions.iter().copied().filter(|position| self.is_partial(*position)).collect(),
        )
    }

    /// `first` has the first copy of each of these simulations, unless that failed.
    fn rows_of(&self, first: &TrainingSet, positions: Vec<usize>) -> TrainingSet {
        let rows: Vec<usize> =
            positions.iter().filter_map(|position| first.origins.binary_search(position).ok()).collect();
        let wanted = ROWS_WITH_COPIES.min(VALUES_WITH_COPIES / first.x.width());
        let copies = (wanted / rows.len().max(1)).clamp(1, MOST_COPIES);
        if copies == 1 || !self.measurement.adds_noise() {
            return first.select(&rows);
        }
        let noisy = |position: &usize| -> Vec<Vec<f64>> {
            let measure = |copy| self.measurement.of_simulation(self.simulations[*position], copy).ok();
            (0..copies).filter_map(measure).collect()
        };
        // Each copy stands or falls alone. To ask that the first succeed would favour runs whose copies mostly do.
        let mut set = self.successes.select(&[]);
        for (position, rows) in positions.iter().zip(positions.par_iter().map(noisy).collect::<Vec<_>>()) {
            let context = self.standardiser.row(self.inputs.row(*position));
            rows.iter().for_each(|x| set.push(&context, x, *position));
        }
        set
    }
}

#[cfg(test)]
mod tests {
    use crate::problem::Noise;
    use crate::problem::expression::{Expression, Scope};
    use crate::testing;

    #[test]
    fn a_run_weighs_as_much_as_its_chance_of_giving_a_summary() {
        let mut problem = testing::problem(1, 1);
        problem.measurement.outputs[0].noise = Some(Noise::Poisson);
        let scope = Scope::from([("x".to_owned(), Expression::output(0))]);
        problem.measurement.observables[0].expression = Expression::parse("log(x)", &scope).unwrap();
        let mut rates = [0.3, 30.0].into_iter().cycle();
        let simulations = testing::simulations(1000, || (vec![0.0], rates.next().into_iter().collect()));
        let set = testing::dataset(&simulations, &problem).training_set(&(0..1000).collect::<Vec<_>>());
        let rows = |parity: usize| set.origins.iter().filter(|origin| *origin % 2 == parity).count() as f64;
        let chance = 1.0 - (-0.3_f64).exp();
        let error = (chance * (1.0 - chance) / rows(1)).sqrt();
        assert!((rows(0) / rows(1) - chance).abs() < 4.0 * error, "{} of {}", rows(0), rows(1));
    }
}
