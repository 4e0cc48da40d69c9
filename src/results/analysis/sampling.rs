//! From the draws of a posterior to the estimates, and the checks that need no simulations.

use crate::base::error::Result;
use crate::base::event::Stop;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::Seed;
use crate::base::warning::{Code, Note, Warning};
use crate::likelihood::Dataset;
use crate::posterior::sampler::{self, Search, Target};
use crate::posterior::{Drawn, Posterior, StandIn};
use crate::problem::{Observation, Quantity};
use crate::results::checks::expected_error::ExpectedError;
use crate::results::checks::influence::Influence;
use crate::results::checks::modes::OtherModes;
use crate::results::checks::warnings::Remedy;
use crate::results::checks::{
    self, Details, Estimate, Evidence, Failures, OutlierTable, Peaks, Summary, convergence, cut_off,
    misspecification, priors, residuals, warnings,
};
use crate::results::prediction::{LearntPredictions, Predicted, Predictor};
use crate::workflow::Plan;

pub struct Analysis {
    /// Chain after chain: the parameters, then the derived values.
    pub draws: Matrix,
    /// One for each column.
    pub quantities: Vec<Quantity>,
    pub summary: Summary,
    pub details: Details,
    pub predicted: Option<Predicted>,
    pub observation: Observation,
    pub outliers: Option<OutlierTable>,
}

impl Analysis {
    /// The data without their likely outliers, which is what the model answers for.
    pub fn inliers(&self) -> Observation {
        self.observation.without(&self.outliers.as_ref().map(OutlierTable::likely).unwrap_or_default())
    }

    pub fn predict(&mut self, predictor: &Predictor) -> Result<()> {
        if let Some(LearntPredictions { predicted, estimates, checks, notes }) =
            predictor.learn(&self.draws, self.summary.chains)?
        {
            (self.predicted, self.summary.predictions) = (Some(predicted), estimates);
            self.summary.record(checks);
            self.summary.notes.extend(notes);
        }
        self.details.replicated = predictor.replicate(&self.draws, self.summary.chains)?;
        Ok(())
    }
}

pub struct Analyser<'a> {
    pub plan: &'a Plan,
    pub posterior: &'a Posterior<'a>,
    /// How many the likelihood was learnt from.
    pub simulations: usize,
    /// The simulations themselves, if they are at hand.
    pub runs: Option<&'a Dataset<'a>>,
    pub seed: Seed,
    pub stop: &'a Stop,
}

/// From that of summary.json, so that the noise can be drawn again.
pub fn prediction_seed(seed: Seed) -> Seed {
    seed.child("predictions", 0)
}

#[derive(Clone, Copy)]
enum Peak {
    Likelihood,
    Posterior,
}

impl Analyser<'_> {
    /// The summary's counts of rounds and failures are left for the caller.
    pub fn analyse(&self, drawn: &Drawn) -> Result<Analysis> {
        let Self { plan, posterior, simulations, runs, .. } = *self;
        let Posterior { prior, surrogate, observation, ref joint, .. } = *posterior;
        let problem = &plan.problem;
        let Drawn { chains, thetas, .. } = drawn;

        let quantities = joint.quantities();
        let draws = Matrix::from_rows(
            quantities.len(),
            chains.points.rows().map(|theta| joint.with_derived(theta.to_vec())),
        );
        let mut parameters =
            Estimate::of_columns(&quantities, &draws, chains.count, &self.peaks(drawn, quantities.len()));
        let derived = parameters.split_off(joint.width());

        let layout = surrogate.likelihood.layout();
        let outputs = layout.names(&observation.value_names(&problem.measurement));
        let profile = surrogate.likelihood.profile();
        let all_trials =
            posterior.stand_in.map(|_| Posterior::new(problem, surrogate, observation)).transpose()?;
        let outliers = OutlierTable::of(all_trials.as_ref().unwrap_or(posterior), thetas)?;
        let likely = outliers.as_ref().map(OutlierTable::likely).unwrap_or_default();
        let inliers = (!likely.is_empty()).then(|| observation.without(&likely));
        // A flow cannot always leave a value out, and then has nothing that it could be checked on.
        let of_inliers = inliers.as_ref().map(|inliers| Posterior::new(problem, surrogate, inliers).ok());
        let checked = of_inliers.as_ref().map_or(Some(posterior), Option::as_ref);
        let errors = checked.map(|checked| checked.errors(thetas, runs)).unwrap_or_default();
        let trial_count = observation.trials.height();
        let has_networks = !profile.has_exact_noise && !observation.is_absent();
        let expected = has_networks.then(|| ExpectedError::of(posterior, thetas, &errors));
        let mut summary = Summary {
            simulations,
            reused: 0,
            rounds: 0,
            likelihood: profile.name.to_owned(),
            stopping: None,
            trials: trial_count,
            error_over_trials: expected.filter(|_| trial_count > 1).map(|error| error.shift),
            draws: draws.height(),
            chains: chains.count,
            thinning: chains.thinning,
            parameters,
            derived,
            predictions: Vec::new(),
            outliers: outliers.as_ref().map(OutlierTable::notable).unwrap_or_default(),
            evidence: Evidence::new(drawn.evidence, posterior, checked.unwrap_or(posterior), thetas, &errors),
            failures: Failures::default(),
            notes: checks::notes(
                &layout,
                &outputs,
                &observation.unobserved(&problem.measurement),
                &surrogate.region,
            ),
            checks: Vec::new(),
            warnings: Vec::new(),
        };
        summary.notes.extend(priors::notes(prior));
        summary.notes.extend(posterior.stand_in.map(|StandIn { trials, error, .. }| {
            let message = format!(
                "The sampler used {trials} weighted trials in the place of all {trial_count}. Across the posterior their log likelihood is within {error:.3} (sd) of that of all."
            );
            Warning::note(Note::WeightedTrials, message)
        }));
        summary.record(cut_off::check(posterior, drawn, runs, self.seed.child("cut off", 0), self.stop)?);
        if let Some(checked) = checked {
            summary.record(misspecification::learnt(checked, &thetas.select(0..32), &outputs)?);
        }
        let error = errors.iter().map(|error| error.sd / drawn.error_allowance).fold(f64::INFINITY, f64::min);
        summary.record(
            OtherModes {
                posterior,
                thetas,
                simulations,
                error,
                seed: self.seed.child("modes", 0),
                stop: self.stop,
            }
            .check()?,
        );
        summary.record([convergence::chains(&summary.parameters, draws.height(), chains.count)]);
        summary.record(expected.map(|error| error.judge(simulations)));
        summary.record(convergence::own_errors(&errors, drawn.error_allowance, simulations));
        summary.notes.extend(outliers.as_ref().map(OutlierTable::note));
        match &outliers {
            Some(outliers) => summary.record([outliers.check()]),
            None => summary.record(
                Influence { posterior, thetas, seed: self.seed.child("influence", 0), stop: self.stop }
                    .check()?,
            ),
        }
        if let Some(checked) = checked {
            summary.record(residuals::test(
                checked,
                &thetas.select(0..15),
                summary.warns_of(Code::Influential),
            )?);
        }
        if !observation.is_absent() {
            summary.record(priors::compare(joint, &draws));
        }
        let found = [
            warnings::stage_limit(drawn.hit_stage_limit),
            warnings::no_observation(observation.is_absent()),
            warnings::uninformative(&layout),
        ];
        summary.warnings.extend(found.into_iter().flatten());
        Ok(Analysis {
            draws,
            quantities,
            summary,
            details: Details::default(),
            predicted: None,
            observation: observation.clone(),
            outliers,
        })
    }

    pub fn outside_training(&self, drawn: &Drawn, remedy: Remedy) -> Option<Warning> {
        let Posterior { surrogate, observation, .. } = self.posterior;
        let (region, inputs) = (&surrogate.region, self.posterior.joint.some_inputs(&drawn.thetas));
        let share = match surrogate.likelihood.profile().has_exact_noise {
            // Its own variance is the better judge of θ, but is too small past the runs that it was fitted to.
            true if region.is_truncated => {
                Some(region.share_past_one_bound(&inputs)).filter(|share| *share > 0.5)
            }
            true => None,
            false => Some(region.share_outside(&inputs)),
        };
        warnings::unseen_conditions(observation, &surrogate.region)
            .or_else(|| warnings::outside_training("posterior", share?, remedy))
    }

    fn peaks(&self, drawn: &Drawn, width: usize) -> Peaks {
        let Posterior { prior, joint, .. } = self.posterior;
        // A hierarchy's density grows without bound as its spread shrinks.
        let Some(points) = &drawn.points else {
            return Peaks { mle: vec![f64::NAN; width], map: vec![f64::NAN; width] };
        };
        let peak = |peak: Peak| joint.with_derived(prior.constrain(&self.peak(points, drawn.search, peak)));
        let (low, high) =
            stats::range(&Vec::from_iter(drawn.thetas.rows().map(|theta| prior.log_density(theta))));
        if low == high {
            let mle = peak(Peak::Likelihood);
            return Peaks { map: mle.clone(), mle };
        }
        let (mle, map) = rayon::join(|| peak(Peak::Likelihood), || peak(Peak::Posterior));
        Peaks { mle, map }
    }

    /// The highest point within the region that was trained on, in unconstrained coordinates.
    fn peak(&self, points: &Matrix, search: Search, peak: Peak) -> Vec<f64> {
        let Posterior { prior, surrogate, .. } = self.posterior;
        let addend = |point: &[f64]| {
            let theta = prior.constrain(point);
            match peak {
                _ if !surrogate.region.spans(&theta) || !self.posterior.log_prior(point).is_finite() => {
                    f64::NAN
                }
                Peak::Likelihood => 0.0,
                Peak::Posterior => prior.log_density(&theta),
            }
        };
        sampler::maximise(self.posterior, addend, points, search, self.seed.child("peak", peak as usize))
    }
}
