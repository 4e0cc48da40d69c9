//! The first few runs, which show whether the simulator works, fits the observation, and is random.

use std::collections::{BTreeMap, BTreeSet};

use super::Study;
use super::campaign::{Campaign, draw_from_prior};
use crate::diagnostics::name_ranges;
use crate::error::{Error, Result};
use crate::event::Warning;
use crate::simulator::{Cause, Simulation};
use crate::stats::bits;
use crate::workflow::Observation;

const FIRST_RUNS: usize = 8;
/// A simulator that fails in nine runs of ten gets this far without a success once in a thousand.
const PATIENCE: usize = 64;
/// Failures that have taken this long in all are not worth more patience.
const PATIENCE_SECONDS: f32 = 30.0;
/// Repeats of one θ that must all agree before a coarse output counts as not random.
const MOST_PAIRS: usize = 32;

pub struct Opening {
    pub simulations: usize,
    pub observation: Observation,
    pub warnings: Vec<Warning>,
}

enum Verdict {
    Ready(Vec<Warning>),
    TryThese(Vec<Vec<f64>>),
}

pub fn open(study: Study, campaign: &mut Campaign) -> Result<Opening> {
    let mut observation = study.plan.observed.known().cloned();
    let mut simulated = 0;
    if study.plan.settings.simulations == 0 {
        let observation = resolve(study, campaign, 0)?
            .ok_or_else(|| Error::input("`table`", "every row lacks an output"))?;
        observation.fix_lengths(&mut campaign.measurement);
        return Ok(Opening { simulations: 0, observation, warnings: Vec::new() });
    }
    loop {
        if observation.is_none() {
            observation = resolve(study, campaign, simulated)?;
        }
        if let Some(observation) = &observation {
            observation.fix_lengths(&mut campaign.measurement);
        }
        let next = campaign.batch_from(simulated).map(|batch| (batch.first, batch.round));
        let room = next.map_or(campaign.budget(), |(first, _)| first.min(campaign.budget())) - simulated;
        if next != Some((simulated, 0)) || simulated >= campaign.budget() {
            match review(study, campaign, simulated, room)? {
                Verdict::TryThese(mut thetas) => {
                    thetas.truncate(room);
                    campaign.record(0, simulated, thetas, true)?;
                }
                Verdict::Ready(mut warnings) => {
                    let observation = observation
                        .ok_or_else(|| Error::Simulator("no simulation gave any output".to_owned()))?;
                    warnings.extend(length_warning(campaign, simulated, &observation));
                    // The user may wish to stop before the budget is spent.
                    warnings
                        .iter()
                        .for_each(|warning| tracing::warn!("({}) {}", warning.code, warning.message));
                    return Ok(Opening { simulations: simulated, observation, warnings });
                }
            }
        }
        let ids = campaign.next_round(0, simulated);
        campaign.simulate(0, ids.clone())?;
        simulated = ids.end;
    }
}

/// The outputs' commonest lengths, a simulation that has them, and whether all do.
fn usual_lengths<'a>(simulations: &[&'a Simulation]) -> Option<(Vec<usize>, &'a Simulation, bool)> {
    let mut alike: BTreeMap<Vec<usize>, Vec<&Simulation>> = BTreeMap::new();
    for simulation in simulations.iter().filter(|simulation| !simulation.outputs.is_empty()) {
        alike.entry(simulation.outputs.iter().map(Vec::len).collect()).or_default().push(simulation);
    }
    let unanimous = alike.len() == 1;
    alike
        .into_iter()
        .max_by_key(|(_, group)| group.len())
        .map(|(lengths, group)| (lengths, group[0], unanimous))
}

fn resolve(study: Study, campaign: &Campaign, simulated: usize) -> Result<Option<Observation>> {
    let simulations: Vec<&Simulation> =
        campaign.simulations(simulated).into_iter().chain(campaign.imported()).collect();
    let Some((lengths, example, _)) = usual_lengths(&simulations) else { return Ok(None) };
    let observation = study.plan.observed.resolve(&lengths, &campaign.measurement);
    observation.map(|observation| Some(observation.without_empty_trials())).map_err(|error| match error {
        Error::Input { place, cause } => Error::input(place, campaign.blame(example, &cause)),
        other => other,
    })
}

/// Summaries hide an output's length, though their spread depends on it.
fn length_warning(campaign: &Campaign, simulated: usize, observation: &Observation) -> Option<Warning> {
    let (lengths, ..) =
        usual_lengths(&campaign.simulations(simulated)).filter(|(.., unanimous)| *unanimous)?;
    let index = (0..lengths.len())
        .find(|index| ![0, lengths[*index]].contains(&observation.output_lengths[*index]))?;
    let message = format!(
        "The simulator gives {} values for `{}`, and the observation has {}. Their summaries are comparable only if \
         both are made in the same way.",
        lengths[index], campaign.measurement.noises[index].0, observation.output_lengths[index]
    );
    Some(Warning::new("length_differs", message))
}

/// `room` is the number of further runs that the opening may have.
fn review(study: Study, campaign: &mut Campaign, simulated: usize, room: usize) -> Result<Verdict> {
    let fresh = |count: usize| draw_from_prior(study.plan, study.seed, simulated..simulated + count);
    if simulated == 0 {
        let mut thetas = fresh(FIRST_RUNS);
        thetas[1] = thetas[0].clone();
        return Ok(Verdict::TryThese(thetas));
    }
    let simulations = campaign.simulations(simulated);
    let mut by_theta: BTreeMap<Vec<u64>, (&Simulation, Vec<Vec<f64>>)> = BTreeMap::new();
    for simulation in &simulations {
        if let Ok(x) = campaign.measure(simulation, 0) {
            by_theta.entry(bits(&simulation.job.theta)).or_insert((simulation, Vec::new())).1.push(x);
        }
    }
    if by_theta.is_empty() {
        return match give_up(study, campaign, &simulations, room) {
            None => Ok(Verdict::TryThese(fresh(
                simulated.min(study.plan.settings.patience.unwrap_or(PATIENCE) - simulated),
            ))),
            Some(error) if simulations.iter().all(|simulation| simulation.outputs.is_empty()) => {
                campaign.abandon().and(Err(error))
            }
            Some(error) => Err(error),
        };
    }

    let pairs: Vec<_> = by_theta.values().filter(|(_, rows)| rows.len() > 1).collect();
    let rows: Vec<&Vec<f64>> = by_theta.values().map(|(_, rows)| &rows[0]).collect();
    if pairs.iter().any(|(_, rows)| rows[0] != rows[1]) {
        let repeats = |column: &usize| {
            pairs
                .iter()
                .all(|(_, rows)| rows[0][*column] == rows[1][*column] && rows[0][*column].fract() != 0.0)
        };
        let varies = |column: &usize| {
            rows.iter().map(|x| x[*column].to_bits()).collect::<BTreeSet<_>>().len() == rows.len().max(5)
        };
        let exact: Vec<usize> = (0..rows[0].len()).filter(repeats).filter(varies).collect();
        return Ok(Verdict::Ready(
            (!exact.is_empty()).then(|| repeats_itself(campaign, &exact)).into_iter().collect(),
        ));
    }
    let distinct = rows.iter().map(|x| bits(x)).collect::<BTreeSet<_>>().len();
    let exhausted = pairs.len() >= MOST_PAIRS || room == 0 || simulated >= 4 * PATIENCE;
    if (pairs.len() >= 6 && distinct == rows.len()) || (exhausted && pairs.len() >= 4 && distinct >= 6) {
        let seed = match &study.plan.program {
            Some(program) if !program.receives_seed() => "pass it \"{{seed}}\"",
            _ => "make it use the seed that it is given",
        };
        return Err(campaign.blame(pairs[0].0, &format!(
            "the simulator repeats itself: for each of {} θ it gave the same output with two seeds.\n  If it is deterministic, \
             add the measurement's noise to its output, as in `noise: {{normal: {{sd: 0.1}}}}`.\n  If it is random, {seed}.",
            pairs.len()
        )));
    }
    let singles: Vec<Vec<f64>> =
        by_theta.values().filter(|(_, rows)| rows.len() == 1).map(|(one, _)| one.job.theta.clone()).collect();
    Ok(match () {
        () if exhausted && pairs.len() < 4 => Verdict::Ready(Vec::new()),
        () if exhausted => {
            Verdict::Ready(vec![repeats_itself(campaign, &(0..rows[0].len()).collect::<Vec<_>>())])
        }
        () if singles.is_empty() => Verdict::TryThese(fresh(FIRST_RUNS)),
        () => Verdict::TryThese(singles),
    })
}

fn repeats_itself(campaign: &Campaign, columns: &[usize]) -> Warning {
    let message = format!(
        "Two seeds gave the same {} at the same θ. If the real measurement has an error, declare it as `noise`; \
         without it the posterior is too narrow.",
        name_ranges(&campaign.measurement.column_names(), columns)
    );
    Warning::new("deterministic", message)
}

/// The error to stop with, when no run has succeeded and more are not worth trying.
fn give_up(study: Study, campaign: &Campaign, simulations: &[&Simulation], room: usize) -> Option<Error> {
    let failures: Vec<_> =
        simulations.iter().filter_map(|simulation| campaign.measure(simulation, 0).err()).collect();
    let same_length =
        failures.iter().all(|failure| failure.cause == Cause::Length && failure.detail == failures[0].detail);
    let seconds: f32 = simulations.iter().map(|simulation| simulation.seconds).sum();
    let patient = match study.plan.settings.patience {
        Some(patience) => simulations.len() < patience,
        None => simulations.len() < PATIENCE && seconds < PATIENCE_SECONDS && !same_length,
    };
    if patient && room > 0 {
        return None;
    }
    let advice = if same_length {
        "; if the observation lacks a value, write `NA` in its place"
    } else {
        "; if most θ are meant to fail, raise `simulator.patience`"
    };
    let example = campaign.example_failure(simulations.len()).unwrap_or(simulations[0]);
    Some(campaign.blame(example, &format!("the first {} simulations all failed{advice}", simulations.len())))
}
