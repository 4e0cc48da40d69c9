//! Whether the emulator sees another place where the data might be fitted, and has too few runs there to tell.

use super::CheckResult;
use super::finding::more_simulations;
use crate::base::error::Result;
use crate::base::event::Stop;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::Seed;
use crate::base::warning::Code;
use crate::likelihood::{BoundLikelihood, Emulation};
use crate::posterior::{Posterior, Sample};
use crate::rounds::design::acquisition;

const PARTICLES: usize = 256;
/// A θ is unexplored if the emulator's error there is this many sd of the noise, and so many times that in the posterior.
const UNKNOWN: f64 = 1.5;
const FAR_WORSE: f64 = 3.0;
/// It lies apart if the way from it to the posterior falls by this many nats, at one of so many steps.
const BARRIER: f64 = 8.0;
const STEPS: usize = 8;
const MOST_SHARE: f64 = 0.05;
/// With more runs than this for each input, the rounds have looked in many such places and found nothing. That is unless
/// the posterior itself took them all, as it did if the error of its log likelihood is still this large.
const SHORT_SEARCH: usize = 30;
const UNFINISHED: f64 = 0.3;

pub struct OtherModes<'a> {
    pub posterior: &'a Posterior<'a>,
    /// Its draws.
    pub thetas: &'a Matrix,
    pub simulations: usize,
    /// The least estimate of that error.
    pub error: f64,
    pub seed: Seed,
    pub stop: &'a Stop,
}

impl OtherModes<'_> {
    /// `None` unless an emulator's variance can tell.
    pub fn check(&self) -> Result<Option<CheckResult>> {
        let Posterior { prior, surrogate, observation, joint, .. } = self.posterior;
        let emulation =
            surrogate.likelihood.emulation().filter(|_| acquisition::seeks_modes(prior, observation));
        let Some(overall) = emulation.map(Emulation::overall) else { return Ok(None) };
        let mut hopeful = Posterior::new(joint.problem, surrogate, observation)?;
        let Some(uncertain) = overall.bind_uncertain(&hopeful.cells[0].trials) else { return Ok(None) };
        hopeful.cells[0].likelihood = uncertain;
        let mut sample = Sample::from_prior(&hopeful, PARTICLES, self.seed);
        let (from_prior, found) =
            (sample.thetas(prior), self.thetas.select(0..PARTICLES.min(self.thetas.height())));
        sample.temper(&hopeful, 1.0, self.stop)?;

        let known = stats::band(overall.errors_at(&found)).map_or(0.0, |band| band[4]);
        let (possible, unknown) = (sample.thetas(prior), UNKNOWN.max(FAR_WORSE * known));
        let inputs: Vec<usize> =
            (0..prior.width()).filter(|column| !joint.problem.measurement.noise_uses(*column)).collect();
        let sds: Vec<f64> = (0..prior.width()).map(|column| stats::sd(&from_prior.column(column))).collect();
        let distance = |a: &[f64], b: &[f64]| {
            inputs.iter().map(|at| ((a[*at] - b[*at]) / sds[*at]).powi(2).max(0.0)).sum::<f64>()
        };
        let is_apart = |theta: &[f64]| {
            let nearest = found.rows().min_by(|a, b| distance(a, theta).total_cmp(&distance(b, theta)));
            nearest
                .is_some_and(|nearest| fall_between(&*hopeful.cells[0].likelihood, theta, nearest) > BARRIER)
        };
        let candidates =
            possible.rows().zip(overall.errors_at(&possible)).filter(|(_, error)| *error > unknown);
        let apart: Vec<&[f64]> = candidates.map(|(theta, _)| theta).filter(|theta| is_apart(theta)).collect();

        let spread = |theta: &[f64]| apart.iter().map(|other| distance(theta, other).sqrt()).sum::<f64>();
        let middle = apart.iter().min_by(|a, b| spread(a).total_cmp(&spread(b)));
        let place = |at: &usize| {
            Some(format!("`{}` = {}", joint.problem.parameters[*at], stats::rounded(middle?[*at], 3)))
        };
        let message = format!(
            "The data might also be fitted near {}, where the emulator has too few runs to tell. {}",
            inputs.iter().filter_map(place).collect::<Vec<_>>().join(", "),
            more_simulations(self.simulations)
        );
        let code = if self.simulations < SHORT_SEARCH * inputs.len() || self.error > UNFINISHED {
            Code::PossibleMode
        } else {
            Code::Unexplored
        };
        let measure = "share of the places where the data might be fitted that lie apart from the posterior";
        Ok(Some(CheckResult::new(
            code,
            measure,
            apart.len() as f64 / possible.height() as f64,
            MOST_SHARE,
            message,
        )))
    }
}

/// How far the log likelihood falls below both ends, on the straight way between them.
fn fall_between(likelihood: &dyn BoundLikelihood, from: &[f64], to: &[f64]) -> f64 {
    let way = Matrix::from_fn(STEPS + 1, from.len(), |step, at| {
        from[at] + (to[at] - from[at]) * step as f64 / STEPS as f64
    });
    let logs = likelihood.log_likelihood(&way);
    logs[0].min(logs[STEPS]) - stats::range(&logs).0
}
