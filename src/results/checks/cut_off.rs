//! Whether crashes have shaped the posterior. Where runs crash or time out, the likelihood is unknown, and not zero.
//!
//! The draws are moved under the posterior that they would have if no run crashed. They then cross the edge of a region of
//! crashes only if the likelihood is high there, and so never reach a mode that the model has made up deep inside it.

use super::CheckResult;
use super::failures::{FailureRegion, RunAtValue, worst_range};
use crate::base::error::Result;
use crate::base::event::Stop;
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::Seed;
use crate::base::warning::Code;
use crate::likelihood::Dataset;
use crate::posterior::sampler::Population;
use crate::posterior::{Drawn, Posterior, Sample};
use crate::problem::{Cause, Joint};

/// The total variation by which crashes may move a posterior. With the usual error of learning, that leaves a posterior
/// right.
const MOST_MOVED: f64 = 0.07;
/// A parameter bounds the region if it tells its inside from its outside this well, beside the one that does best.
const AS_TELLING: f64 = 0.7;
const MOST_NAMED: usize = 3;
/// Where a run has less than this chance of not crashing, next to nothing has been learnt.
const MOSTLY_CRASHES: f64 = 0.1;
/// They outline a region that the posterior lies wholly inside.
const PRIOR_DRAWS: usize = 1000;

/// `runs` are the simulations that the likelihood was learnt from, if they are at hand.
pub fn check(
    posterior: &Posterior,
    drawn: &Drawn,
    runs: Option<&Dataset>,
    seed: Seed,
    stop: &Stop,
) -> Result<Option<CheckResult>> {
    let Posterior { prior, surrogate, observation, joint, .. } = posterior;
    let Some((success, commonest)) = surrogate.success.as_ref().and_then(|one| Some((one, one.crash()?)))
    else {
        return Ok(None);
    };
    let declared = success.without_crashes();
    let uncut = posterior.with_success(&declared)?;
    let thetas = match &drawn.points {
        Some(points) => prior.constrain_rows(&Population::spread_from(&uncut, points, seed, stop)?.points()),
        None => {
            let mut sample = Sample::from_prior(&uncut, 0, seed);
            sample.temper(&uncut, 1.0, stop)?;
            sample.thetas(prior)
        }
    };
    let log_chances =
        |thetas: &Matrix| stats::difference(&posterior.log_success(thetas), &uncut.log_success(thetas));
    let (logs, trials) = (log_chances(&thetas), observation.trials.height() as f64);
    let log_mean = stats::log_sum_exp(&logs) - (logs.len() as f64).ln();
    let weights: Vec<f64> = logs.iter().map(|log| (log - log_mean).exp()).collect();
    let shifted = stats::mean(&weights.iter().map(|weight| (1.0 - weight).max(0.0)).collect::<Vec<_>>());
    // A sharp likelihood can outweigh the learnt chance, and take the posterior itself deep into the region.
    let is_inside = |log: &f64| *log < trials * MOSTLY_CRASHES.ln();
    let moved = shifted.max(logs.iter().filter(|log| is_inside(log)).count() as f64 / logs.len() as f64);

    // Of a gentle slope, the lower half.
    let level = (0.5 * stats::range(&weights).1).max(1.0 - 2.0 * shifted).min(1.0);
    let is_cut: Vec<bool> =
        weights.iter().zip(&logs).map(|(weight, log)| *weight < level || is_inside(log)).collect();
    let in_prior = || {
        let mut rng = seed.child("prior", 0).rng();
        let thetas = Matrix::from_rows(joint.width(), (0..PRIOR_DRAWS).map(|_| joint.draw(&mut rng)));
        region_in_words(joint, &thetas, &log_chances(&thetas).iter().map(is_inside).collect::<Vec<_>>())
    };
    let region = region_in_words(joint, &thetas, &is_cut).or_else(in_prior);
    let region = region.unwrap_or("around the posterior".to_owned());

    let nearest = runs.filter(|_| !joint.is_hierarchy()).and_then(|runs| nearest_crash(&uncut, runs));
    let (cause, example) = nearest.unwrap_or((commonest, String::new()));
    let remedy = match cause {
        Cause::Timeout(_) => "Raise `simulator.timeout`, and the same command repeats them.",
        Cause::TooLarge(_) => "Raise `simulator.max_output`, and the same command repeats them.",
        Cause::Killed => "Give them more memory and set `on_kill: retry`, and the same command repeats them.",
        _ => "Mend the simulator there, and run again.",
    };
    let message = format!(
        "Runs {region} fail by {}{example}. That cuts off about {:.0}% of the posterior, where the likelihood is unknown. {remedy} \
         If such θ truly cannot have given the data, declare the failure, or set `inference.failures: informative`.",
        cause.describe(),
        100.0 * moved
    );
    let measure = "share of the posterior that crashes and timeouts cut off";
    Ok(Some(CheckResult::new(Code::CutOff, measure, moved, MOST_MOVED, message)))
}

/// The ranges of the parameters that best tell the draws that are cut off from the others.
fn region_in_words(joint: &Joint, thetas: &Matrix, is_cut: &[bool]) -> Option<String> {
    let range = |(column, name): (usize, &String)| {
        let outcome = |(theta, failed): (&[f64], &bool)| RunAtValue { value: theta[column], failed: *failed };
        let mut outcomes: Vec<RunAtValue> = thetas.rows().zip(is_cut).map(outcome).collect();
        outcomes.sort_by(|a, b| a.value.total_cmp(&b.value));
        worst_range(name, &outcomes)
    };
    let ranges: Vec<FailureRegion> = joint.names().iter().enumerate().filter_map(range).collect();
    let contrast = |one: &FailureRegion| one.rate - one.rate_elsewhere;
    let best = ranges.iter().map(contrast).reduce(f64::max)?;
    let telling = ranges.iter().filter(|one| contrast(one) >= AS_TELLING * best).take(MOST_NAMED);
    Some(format!("with {}", telling.map(FailureRegion::in_words).collect::<Vec<_>>().join(" and ")))
}

/// The cause of the crash with the highest likelihood, and the words that quote it.
fn nearest_crash(uncut: &Posterior, runs: &Dataset) -> Option<(Cause, String)> {
    let is_crash = |position: &usize| runs.causes[*position].is_some_and(|cause| !cause.is_declared());
    let crashed: Vec<usize> = (0..runs.len()).filter(is_crash).collect();
    let logs = uncut.log_likelihood_at(&runs.inputs.select(crashed.iter().copied()));
    let (position, _) =
        crashed.into_iter().zip(logs).max_by(|a, b| a.1.max(f64::MIN).total_cmp(&b.1.max(f64::MIN)))?;
    let run = runs.simulations[position];
    let example =
        run.failure.as_ref().map(|failure| format!(" (simulation {}: {})", run.job.id, failure.detail));
    Some((runs.causes[position]?, example.unwrap_or_default()))
}
