//! The posterior predictive of those columns of x that the likelihood cannot draw.

use super::conditional::PredictiveFlows;
use super::draws::Method;
use super::predictor::{PredictionTask, Predictor};
use super::table::DrawSelection;
use crate::base::error::Result;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats::{self, Band};
use crate::likelihood::Omission;
use crate::likelihood::nn::ensemble::Effort;
use crate::problem::Job;

const ROWS: usize = 500;
/// The nearest runs that a regression has: a third of all, within these.
const FEWEST_RUNS: usize = 200;
const MOST_RUNS: usize = 2000;
const MOST_COLUMNS: usize = 5000;

impl Predictor<'_> {
    /// One for each column of x, or none if the likelihood draws all that were observed.
    pub fn replicate(&self, draws: &Matrix, chains: usize) -> Result<Vec<Option<Band>>> {
        let observation = self.joint.observation;
        let (lacking, width) = (observation.lacking(), observation.trials.width());
        let mut columns = self
            .likelihood
            .layout()
            .omitted_as(|reason| !matches!(reason, Omission::Constant(_) | Omission::AlmostConstant(_)));
        columns.retain(|column| *column < width && !lacking[*column] && !observation.is_absent());
        let queries = DrawSelection::by_chain(ROWS, draws.height(), chains, observation.trials.height())
            .inputs(self.joint, draws);
        let setting = (1..=MOST_COLUMNS).contains(&columns.len()).then(|| self.setting(&queries)).flatten();
        let Some(setting) = setting else { return Ok(Vec::new()) };
        let drawn = match self.measure_emulated(&setting) {
            Some(x) => columns.iter().map(|column| x.column(*column)).collect(),
            None => self.regress(&setting, &columns)?,
        };
        let mut bands = vec![None; width];
        columns.iter().zip(drawn).for_each(|(column, values)| bands[*column] = stats::band(values));
        Ok(bands)
    }

    /// Rows of x, if the program is deterministic.
    fn measure_emulated(&self, setting: &PredictionTask) -> Option<Matrix> {
        let measurement = self.data.measurement;
        let emulate = |output: usize| {
            let (length, share) = setting.nearby.length_of(output);
            let is_fit = share == 1.0 && length <= crate::base::limits::PREDICTED;
            is_fit
                .then(|| self.emulate(setting, output, length))
                .filter(|part| part.method == Method::Emulator)
        };
        let outputs = 0..measurement.outputs.len();
        outputs.clone().all(|output| self.is_deterministic(setting, output)).then_some(())?;
        let parts: Vec<_> = outputs.map(emulate).collect::<Option<_>>()?;
        let measure = |(id, theta): (usize, &[f64])| {
            let job = Job { id, seed: self.seed.for_simulation(id), theta: theta.to_vec() };
            measurement
                .measure(&job, &parts.iter().map(|part| part.values.row(id).to_vec()).collect::<Vec<_>>(), 0)
                .ok()
        };
        Some(Matrix::from_rows(
            self.joint.observation.trials.width(),
            setting.queries.rows().enumerate().filter_map(measure),
        ))
    }

    /// Each column's draws, from a regression on θ among the nearest runs.
    fn regress(&self, setting: &PredictionTask, columns: &[usize]) -> Result<Vec<Vec<f64>>> {
        let (all, successes) = (&setting.nearby.rows, &self.data.successes);
        let rows = &all[..(all.len() / 3).clamp(FEWEST_RUNS, MOST_RUNS).min(all.len())];
        let features = self.data.standardiser.features_of(&self.inputs_and_noise());
        let conditional = PredictiveFlows {
            thetas: &successes.context.select(rows.iter().copied()).select_columns(&features),
            features: None,
            queries: &self.data.standardiser.rows(setting.queries).select_columns(&features),
            effort: Effort::new(0, 0.0),
            seed: self.seed.child("replicates", 0),
            stop: self.stop,
            notify: &drop,
        };
        let targets = Matrix::from_fn(columns.len(), rows.len(), |column, row| {
            successes.x.row(rows[row])[columns[column]]
        });
        Ok(conditional.draw(&targets)?.into_iter().map(|drawn| drawn.values).collect())
    }
}
