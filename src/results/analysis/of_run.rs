//! The end of a run: the posterior, and the checks that look at the simulations.

use super::choice;
use super::sampling::{Analyser, Analysis, prediction_seed};
use crate::base::error::Result;
use crate::base::event::{CONCLUDING_STEPS, Event};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats::{self, Interval};
use crate::base::warning::{Code, Note, Warning};
use crate::likelihood::{Dataset, Explosions, HeldOut, Success, Surrogate};
use crate::posterior::{Drawn, Posterior};
use crate::problem::{Observation, Problem, Quantity};
use crate::results::checks::support::SimulatedLevels;
use crate::results::checks::{
    Details, Failures, Finding, Stopping, Verdict, calibration, convergence, failure_rates, warnings,
};
use crate::results::prediction::Predictor;
use crate::rounds::FinalFit;
use crate::rounds::context::RunContext;
use crate::rounds::design::nearness::Nearness;
use crate::rounds::design::proposal::proposal_trials;
use crate::rounds::design::stopping;
use crate::rounds::ledger::Ledger;
use crate::workflow::Plan;

/// The fewest simulations that calibration is tested among. A truncated flow is trained on as many.
const FEWEST_NEAREST: usize = 200;
/// Fewer runs at other values than one say too little of a parameter.
const FEWEST_VARIED: usize = 8;

pub fn of_run(context: RunContext, ledger: &Ledger, last: FinalFit) -> Result<Analysis> {
    let RunContext { plan, lineage, seed, stop, notify, .. } = context;
    let FinalFit { pilot, fit, mut sample, round, history } = last;
    let observation = &pilot.observation;
    let (problem, names) = (&plan.problem, &plan.problem.parameters);
    let data = ledger.dataset(round.ids.end);
    let mut posterior = Posterior::new(problem, &fit.surrogate, observation)?.reporting_to(notify);
    if posterior.has_very_many_trials() {
        sample = posterior.weigh_trials(seed.child("weighted trials", 0), stop)?;
    }
    let drawn = Drawn::by_chains(&posterior, sample, plan.settings.draws, seed, stop)?;
    notify(Event::Concluded { done: 0, total: CONCLUDING_STEPS });
    let sampler =
        Analyser { plan, posterior: &posterior, simulations: data.len(), runs: Some(&data), seed, stop };
    let analysis = sampler.analyse(&drawn)?;
    let (inliers, Analysis { draws, quantities, mut summary, outliers, .. }) = (analysis.inliers(), analysis);
    stop.check()?;

    let (likelihood, profile) = (&*fit.surrogate.likelihood, fit.surrogate.likelihood.profile());
    let fell_back = pilot.forms.profile().has_exact_noise && !profile.has_exact_noise;
    let proposing = proposal_trials(observation, profile.proposal_trials);
    let nearness = Nearness::new(problem, &fit.surrogate, &proposing, fit.floor, &data)?;
    let log_likelihoods = nearness.at(&data.inputs);
    let is_within: Vec<bool> = log_likelihoods.iter().map(|log| *log >= nearness.floor).collect();
    let pool = nearest(&data, &log_likelihoods, nearness.floor);
    let explosions = match plan.settings.is_amortized(profile) {
        true => Explosions::default(),
        false => Explosions::find(&data, observation),
    };
    let details = Details {
        stages: history.iter().map(|progress| progress.posterior.clone()).collect(),
        ranks: HeldOut::new(&data, &pool, &[likelihood], &explosions, seed.child("held out", 0))
            .ranks(likelihood, names.len()),
        failure_rates: failure_rates(&data.simulations, &data.causes, names.len()),
        ..Details::default()
    };

    summary.reused = ledger.reused.min(data.len());
    summary.rounds = round.number;
    let more_needed = stopping::more_needed(&history);
    summary.stopping =
        Some(Stopping { settled: more_needed == 0, saved: ledger.budget() - round.ids.end, more_needed });
    if fell_back {
        let why = "The emulator could not follow the program, as when that is chaotic, rough or random, or gives an observed 0 only for some θ, so the flow was used.";
        summary.notes.push(Warning::note(Note::FellBack, why));
    }
    if let Some(comparison) = fit.ranking.as_ref().filter(|comparison| comparison.standings.len() > 1) {
        summary.notes.insert(0, choice::note(comparison));
        summary.record([choice::information_lost(comparison)]);
    }
    let would_fit = would_fit(&posterior, &data, fit.floor);
    summary.failures =
        Failures::of(&data.simulations, &data.causes, would_fit.as_ref().unwrap_or(&is_within), names);
    summary.failures.accidents = ledger.runner.history.audit.accidents;
    // An emulator is held against the exact likelihood, which says more than these signs can.
    let is_flow = !profile.has_exact_noise;
    summary.record(convergence::rounds(&details.stages, &posterior.joint.names()).filter(|_| is_flow));
    summary.record(calibration::judge(&details.ranks, names, "held-out simulations", data.len()));
    if is_flow {
        let outputs = observation.value_names(&problem.measurement);
        summary.record(SimulatedLevels::of(&data.successes.x).check(&inliers, &outputs));
        summary.notes.extend(unchecked(&summary.checks, likelihood.members().len()));
    }
    summary.notes.extend(plan.accounts.iter().map(|account| Warning::note(Note::Read, account)));
    summary.notes.extend((lineage.inherited > 0).then(|| Warning::note(Note::Reused, &lineage.account)));
    summary.notes.extend(partial_rows(plan));
    // These come first, since the others may follow from them.
    let causes = pilot.warnings.iter().cloned().chain(warnings::coarse_format(&coarsely_written(
        plan,
        &quantities,
        &draws,
    )));
    summary.warnings.splice(..0, causes);
    // A table need not cover the prior.
    let extrapolates_well = fit.surrogate.extrapolates_well() && plan.imported.is_empty();
    let found = [
        match extrapolates_well {
            true => warnings::unseen_conditions(observation, &fit.surrogate.region),
            false => sampler.outside_training(&drawn, warnings::Remedy::MoreSimulations),
        },
        warnings::not_amortized(
            if plan.settings.is_amortized(profile) && !fell_back {
                ledger.proposed_from_posterior()
            } else {
                0
            },
            data.len(),
        ),
        warnings::few_simulations(
            relevant_successes(&data, &is_within, observation),
            data.standardiser.width_of(names.len()),
            data.len(),
        )
        .filter(|_| is_flow && !extrapolates_well),
        warnings::unexplored(lineage.unexplored, &never_varied(plan, &data)),
        summary.failures.warning(plan.settings.failures).filter(|_| !summary.warns_of(Code::CutOff)),
    ];
    summary.warnings.extend(found.into_iter().flatten());
    summary.warnings.extend(incidents(plan, ledger, &fit.surrogate));
    let is_said = summary.verdict() == Verdict::Failed || summary.warns_of(Code::MoreNeeded);
    summary.warnings.extend(warnings::more_needed(more_needed).filter(|_| !is_said));
    summary.blame_model_first();
    let mut analysis = Analysis {
        draws,
        quantities,
        summary,
        details,
        predicted: None,
        observation: observation.clone(),
        outliers,
    };
    let inputs = plan.effective_inputs(&[]);
    let whole = data.simulations.iter().any(|run| run.is_partial()).then(|| ledger.whole_runs(round.ids.end));
    analysis.predict(&Predictor {
        joint: &posterior.joint,
        likelihood,
        data: whole.as_ref().unwrap_or(&data),
        inputs,
        seed: prediction_seed(seed),
        stop,
        notify,
    })?;
    Ok(analysis)
}

fn partial_rows(plan: &Plan) -> Option<Warning> {
    let count = plan.imported.iter().filter(|row| row.is_partial()).count();
    let message = format!(
        "{count} rows of `table` lack some outputs, whatever their θ, and teach those that they have. If they are failures, set \
         `inference.failures: informative`."
    );
    (count > 0).then(|| Warning::note(Note::Reused, message))
}

/// The parameters that the program is given, and that were constants in nearly all of the simulations.
fn never_varied<'a>(plan: &'a Plan, data: &Dataset) -> Vec<&'a str> {
    let Problem { prior, parameters, .. } = &plan.problem;
    let is_still = |column: &usize| {
        let values = stats::sorted(&data.inputs.column(*column));
        let most_alike = values.chunk_by(|a, b| a == b).map(<[f64]>::len).max().unwrap_or(0);
        values.len() - most_alike < FEWEST_VARIED && most_alike >= FEWEST_VARIED
    };
    let free = plan
        .effective_inputs(&[])
        .into_iter()
        .filter(|column| *column < prior.width() && !prior.has_default(*column));
    free.filter(is_still).map(|column| &*parameters[column]).collect()
}

/// Whether each run would lie within the posterior if none failed. Only an emulator can say so of θ that always fail.
fn would_fit(posterior: &Posterior, data: &Dataset, floor: f64) -> Option<Vec<bool>> {
    let Surrogate { likelihood, success, .. } = posterior.surrogate;
    let fit = || posterior.cells[0].likelihood.log_likelihood(&data.inputs.split(posterior.prior.width()).0);
    // The floor is that of the proposal trials.
    let has_all_trials =
        proposal_trials(posterior.observation, likelihood.profile().proposal_trials).trials.height()
            == posterior.observation.trials.height();
    (likelihood.profile().has_exact_noise
        && success.is_some()
        && has_all_trials
        && !posterior.joint.is_hierarchy())
    .then(|| fit().into_iter().map(|log| log >= floor).collect())
}

/// The checks of a flow that had too little to go on.
fn unchecked(checks: &[Finding], members: usize) -> Option<Warning> {
    let needs = [
        (
            members > 1,
            "its error was not measured, which takes an ensemble of two or more networks (a linear fit has none)",
        ),
        (
            checks.iter().any(|check| check.code == Code::Biased.to_string()),
            "its calibration was not tested, which takes 30 held-out simulations near the posterior",
        ),
    ];
    let skipped: Vec<&str> =
        needs.into_iter().filter(|(was_made, _)| !was_made).map(|(_, why)| why).collect();
    let message = format!(
        "The flow is not fully checked: {}. `simfer diagnose`, or `model.diagnose` in Python, tests it on fresh simulations.",
        skipped.join(", and ")
    );
    (!skipped.is_empty()).then(|| Warning::note(Note::Unchecked, message))
}

/// How many successes have a θ within the posterior, and conditions like the observed ones.
fn relevant_successes(data: &Dataset, is_within: &[bool], observation: &Observation) -> usize {
    let count = observation.conditions[0].len();
    let simulated = |position: usize| &data.inputs.row(position)[data.inputs.width() - count..];
    let near_observed = |condition: usize| {
        let observed = Interval::spanning(
            &observation.conditions.iter().map(|trial| trial[condition]).collect::<Vec<_>>(),
        );
        let all = Interval::spanning(
            &(0..data.len()).map(|position| simulated(position)[condition]).collect::<Vec<_>>(),
        );
        observed.padded(0.1 * all.width())
    };
    let ranges: Vec<Interval> = (0..count).map(near_observed).collect();
    let is_relevant = |position: &&usize| {
        is_within[**position]
            && ranges.iter().zip(simulated(**position)).all(|(range, value)| range.contains(*value))
    };
    data.successes.origins.iter().filter(is_relevant).count()
}

/// What went amiss in the set-up or on the way, whatever the posterior is.
fn incidents(plan: &Plan, ledger: &Ledger, surrogate: &Surrogate) -> Vec<Warning> {
    let divergences = surrogate.likelihood.training_log().divergences
        + surrogate.success.as_ref().map_or(0, Success::divergences);
    let found = [
        warnings::diverged(divergences),
        warnings::unused(&plan.unused_parameters()),
        ledger.runner.unseeded(),
        warnings::damaged(ledger.damaged_records()),
    ];
    found.into_iter().flatten().chain(ledger.runner.unverified()).collect()
}

/// The parameters whose format rounds them in steps wider than their posterior sd.
fn coarsely_written<'a>(plan: &Plan, quantities: &'a [Quantity], draws: &Matrix) -> Vec<&'a str> {
    let Some(program) = &plan.program else { return Vec::new() };
    let is_coarse = |column: usize, source: usize| {
        let values: Vec<f64> = draws.rows().take(500).map(|row| row[column]).collect();
        let errors: Vec<f64> =
            values.iter().map(|value| (program.as_written(source, *value) - value).abs()).collect();
        // Rounding moves a value by a quarter of a step, on average.
        4.0 * stats::mean(&errors) > stats::sd(&values)
    };
    let coarse = quantities
        .iter()
        .enumerate()
        .filter(|(column, one)| one.source.is_some_and(|source| is_coarse(*column, source)));
    coarse.map(|(_, quantity)| &*quantity.name).collect()
}

/// The successes that lie within the posterior, or the nearest if those are too few. `log_likelihoods` are of all simulations.
fn nearest(data: &Dataset, log_likelihoods: &[f64], floor: f64) -> Vec<usize> {
    let log_likelihoods: Vec<f64> =
        data.successes.origins.iter().map(|group| log_likelihoods[*group].max(f64::MIN)).collect();
    let threshold =
        floor.min(stats::sorted(&log_likelihoods)[log_likelihoods.len().saturating_sub(FEWEST_NEAREST)]);
    (0..log_likelihoods.len()).filter(|row| log_likelihoods[*row] >= threshold).collect()
}
