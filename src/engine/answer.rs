//! From a population at the posterior to the draws, the estimates, and the checks that need no simulations.

use crate::diagnostics::{
    self, Details, Estimate, Evidence, Failures, Summary, convergence, misspecification, priors, warnings,
};
use crate::error::Result;
use crate::event::{Event, Stop, Warning};

use crate::matrix::Matrix;
use crate::mcmc::{self, Population, Target};
use crate::posterior::Posterior;
use crate::seed::Seed;
use crate::workflow::{Observation, Plan};

pub struct Conclusion {
    /// Chain after chain: the parameters in their own units, then the derived values.
    pub draws: Matrix,
    pub summary: Summary,
    pub details: Details,
}

/// What is asked of a likelihood.
pub struct Question<'a> {
    pub plan: &'a Plan,
    pub posterior: &'a Posterior<'a>,
    pub observation: &'a Observation,
    /// How many the likelihood was learnt from.
    pub simulations: usize,
    pub seed: Seed,
    pub stop: &'a Stop,
    pub notify: &'a (dyn Fn(Event) + Sync),
}

impl Question<'_> {
    /// The summary's counts of rounds and failures are left for the caller.
    pub fn answer(&self, population: &mut Population) -> Result<Conclusion> {
        let Self { plan, posterior, observation, simulations, seed, stop, notify } = *self;
        let progress = |done, total| notify(Event::Sampled { done, total });
        let chains = mcmc::sample(
            posterior,
            population,
            plan.settings.draws,
            seed.child("chains", 0),
            stop,
            &progress,
        )?;

        let names = plan.quantities();
        let row = |free: &[f64]| plan.with_derived(plan.prior.to_own(free));
        let draws = Matrix::from_rows(names.len(), chains.points.rows().map(row));
        let peaks = [false, true].map(|with_prior| row(&self.peak(population, with_prior)));
        let mut parameters = Estimate::of_columns(&names, &draws, chains.count, &peaks);
        let derived = parameters.split_off(plan.parameters.len());

        let likelihood = posterior.likelihood;
        let outputs = likelihood.flow.names(&observation.column_names(&plan.measurement));
        let typical = posterior.standard(&population.points().select(0..32));
        let found = [
            warnings::no_observation(observation.is_absent()),
            warnings::uninformative(&likelihood.flow),
            warnings::many_trials(observation.trials.height()),
        ];
        let mut summary = Summary {
            simulations,
            reused: 0,
            rounds: 0,
            trials: observation.trials.height(),
            draws: draws.height(),
            chains: chains.count,
            thinning: chains.thinning,
            parameters,
            derived,
            evidence: Evidence::new(
                mcmc::log_evidence(posterior, population, seed.child("evidence", 0)),
                posterior,
            ),
            failures: Failures::default(),
            notes: diagnostics::notes(
                &likelihood.flow,
                &outputs,
                &observation.lacking(),
                likelihood.region.focused,
            ),
            checks: Vec::new(),
            warnings: Vec::new(),
        };
        summary.record([
            misspecification::learnt(posterior, &typical, &outputs)?,
            convergence::chains(&summary.parameters, draws.height(), chains.count),
        ]);
        summary.record(convergence::members(
            posterior,
            observation,
            &population.points().select(0..256),
            simulations,
        )?);
        if !observation.is_absent() {
            summary.record(priors::compare(&plan.prior, &draws, &plan.parameters));
        }
        summary.warnings.extend(found.into_iter().flatten());
        Ok(Conclusion { draws, summary, details: Details::default() })
    }

    pub fn outside_training(&self, population: &Population) -> Option<Warning> {
        let (thetas, conditions) =
            (self.posterior.standard(&population.points()), &self.observation.conditions);
        let contexts = thetas
            .rows()
            .zip(conditions.iter().cycle())
            .map(|(theta, conditions)| [theta, conditions].concat());
        let region = &self.posterior.likelihood.region;
        let share = region.share_outside(&Matrix::from_rows(self.plan.inputs().len(), contexts));
        warnings::outside_training("posterior", share, region.focused)
    }

    /// The highest point of the likelihood, or of the posterior in own units, within the region that was trained on.
    fn peak(&self, population: &Population, with_prior: bool) -> Vec<f64> {
        let posterior = self.posterior;
        let heights = |points: &Matrix| {
            let standard = posterior.standard(points);
            let height = |(row, log_likelihood): (usize, f64)| match posterior
                .likelihood
                .region
                .spans(standard.row(row))
            {
                true if with_prior => {
                    log_likelihood + posterior.prior.log_density(&posterior.prior.to_own(points.row(row)))
                }
                true => log_likelihood,
                false => f64::NAN,
            };
            posterior.log_likelihood(points).into_iter().enumerate().map(height).collect()
        };
        mcmc::maximise(&population.points(), heights, self.seed.child("peak", with_prior.into()))
    }
}
