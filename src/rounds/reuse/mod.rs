//! Carries a folder's simulations over to a changed study of the same program.
//!
//! They become the first ids of a new journal, in the study's own inputs and outputs, so nothing later need know of the change.

mod account;
mod coverage;
mod outputs;

use std::collections::HashSet;

use indexmap::IndexMap;

use super::design::pilot::FIRST_RUNS;
use crate::base::error::{Error, Result};
use crate::base::math::matrix::Matrix;
use crate::base::math::stats;
use crate::base::seed::Seed;
use crate::problem::{Job, Simulation};
use crate::store::record::v6::{Audit, Lineage, ResultKey};
use crate::store::{Archive, Batch, Folder, Journal, JournalContents, Keep, Manifest, Origin};
use crate::workflow::{Plan, Translation, Untranslatable, Workflow};
use account::Account;
use outputs::{Rereader, SelectorMap};

/// Runs that are written to the journal as one batch, which bounds the memory that long outputs take.
const MOST_VALUES_IN_BATCH: usize = 1 << 22;
/// An output that no old run has takes at least so many new ones.
const FEWEST_NEW: usize = 2 * FIRST_RUNS;

/// One earlier study, with its simulations.
struct Earlier {
    archive: Archive,
    plan: Plan,
    history: JournalContents,
}

/// A run that serves the new study.
struct Candidate<'a> {
    theta: Vec<f64>,
    origin: Origin,
    /// The study in whose pilot it was, if any.
    pilot_of: Option<usize>,
    /// Its record in each study that has it, by that study's position. Their selectors may differ.
    records: Vec<(usize, &'a Simulation)>,
}

/// Writes the folder's next journal, and fills in the manifest's lineage. `last` is the folder's own manifest.
pub fn carry_over(
    plan: &Plan,
    folder: &Folder,
    last: &Manifest,
    manifest: &mut Manifest,
) -> Result<(Journal, JournalContents)> {
    let own = Archive { path: folder.path().to_owned(), manifest: last.clone() };
    let open = |archive: Archive| {
        Ok(Earlier { plan: Workflow::study_of(&archive)?, history: archive.history(Keep::Short)?, archive })
    };
    let studies: Vec<Earlier> = own.with_ancestors().into_iter().map(open).collect::<Result<_>>()?;
    let study = studies.iter().map(|earlier| earlier.archive.manifest.lineage.study + 1).max().unwrap_or(1);
    manifest.lineage =
        Lineage { study, shelves: folder.shelves_after(last), varied: plan.varied(), ..Lineage::default() };
    let (seed, mut account) = (manifest.root_seed(), Account::default());
    account.changes =
        studies.last().map(|latest| latest.archive.manifest.differences(manifest)).unwrap_or_default();

    let candidates = candidates(plan, &studies, seed, &mut account);
    let maps = studies.iter().map(|earlier| SelectorMap::new(plan, earlier)).collect();
    let mut rereader = Rereader { plan, studies: &studies, maps, kept: own.kept_runs()? };
    let journal = folder.next_journal()?;
    let ids = write(&journal, candidates, &mut rereader, &mut account)?;
    let room = plan.settings.simulations.saturating_sub(account.reused);
    if let Some(cause) = account.obstacle(plan, room < FEWEST_NEW) {
        return Err(Error::folder(folder.path(), cause));
    }

    let mut gap = coverage::gap(plan, &studies, room, seed);
    account.exploring = gap.thetas.len();
    if let Some(last) = studies.last().filter(|_| account.never_given(plan).is_some()) {
        let room = room.saturating_sub(FIRST_RUNS + gap.thetas.len());
        gap.thetas.extend(coverage::near_last_posterior(plan, last, room, seed));
    }
    let inputs =
        gap.thetas.into_iter().zip(account.reused..).map(|(theta, id)| plan.inputs_for(theta, id, seed));
    let thetas = Matrix::from_rows(plan.problem.domains.len(), inputs);
    if thetas.height() > 0 {
        journal.propose(&Batch { round: 1, first: account.reused, origin: Origin::HeadStart, thetas })?;
    }
    let lineage = &mut manifest.lineage;
    (lineage.inherited, lineage.unexplored, lineage.account) =
        (account.reused, gap.unexplored, account.in_words(plan));
    Ok((journal, folder.next_history(audit(&studies, &ids))?))
}

/// The runs whose inputs the new study has, each once, in the order in which they were made.
fn candidates<'a>(
    plan: &Plan,
    studies: &'a [Earlier],
    seed: Seed,
    account: &mut Account,
) -> Vec<Candidate<'a>> {
    let (mut found, mut refused) = (IndexMap::<ResultKey, Candidate>::new(), IndexMap::new());
    let (standardiser, mut superseded) = (plan.problem.standardiser(), HashSet::new());
    for (position, earlier) in studies.iter().enumerate() {
        let translation = Translation::new(&earlier.plan, plan, plan);
        for run in earlier.history.simulations.values() {
            // A later study may have repeated an inherited failure, with success.
            if run.job.id < earlier.archive.manifest.lineage.inherited
                && !found.contains_key(&ResultKey::from(run))
            {
                superseded.insert(run.job.seed);
            }
            if let Some(known) = found.get_mut(&ResultKey::from(run)) {
                known.records.push((position, run));
                continue;
            }
            // A pair at one θ stays one, unless it is to show that an emulated program ignores the noise's parameters.
            let of_theta = stats::bits(&run.job.theta)
                .into_iter()
                .fold(seed, |seed, bits| seed.child("inherited", bits as usize));
            let own_seed =
                if plan.may_emulate() { of_theta.child("run", run.job.seed as usize) } else { of_theta };
            let theta = translation.apply(&run.job.theta, own_seed).and_then(|theta| {
                let is_readable = |column: &usize| {
                    standardiser.row(&theta[..=*column]).iter().all(|feature| feature.is_finite())
                };
                match is_readable(&(theta.len() - 1)) {
                    true => Ok(theta),
                    false => Err(Untranslatable(
                        plan.problem.inputs().swap_remove((0..).take_while(is_readable).count()),
                    )),
                }
            });
            let batch = earlier.history.batch_of(run.job.id);
            let origin = if batch.is_some_and(|batch| batch.origin != Origin::Posterior) {
                Origin::Prior
            } else {
                Origin::Posterior
            };
            let pilot_of = batch.filter(|batch| batch.round == 0).map(|_| position);
            match theta {
                Ok(theta) => {
                    _ = found.insert(
                        run.into(),
                        Candidate { theta, origin, pilot_of, records: vec![(position, run)] },
                    )
                }
                Err(Untranslatable(name)) => _ = refused.insert(ResultKey::from(run), name),
            }
        }
    }
    refused.retain(|key, _| !found.contains_key(key));
    refused.into_values().for_each(|name| *account.left_out.entry(name).or_default() += 1);
    let mut seen = HashSet::new();
    let mut latest: Vec<Candidate> = found
        .into_iter()
        .rev()
        .filter(|(key, _)| !superseded.contains(&key.seed) || seen.insert(key.seed))
        .map(|(_, run)| run)
        .collect();
    latest.reverse();
    latest
}

/// Returns the new id of each run that stands for a pilot, by its seed.
fn write(
    journal: &Journal,
    mut candidates: Vec<Candidate>,
    rereader: &mut Rereader,
    account: &mut Account,
) -> Result<IndexMap<u32, usize>> {
    let pilot = take_pilot(&mut candidates, rereader)?;
    let ids = pilot.iter().map(|run| run.records[0].1.job.seed).zip(0..).collect();
    for (round, runs) in [(0, pilot), (1, candidates)] {
        for alike in runs.chunk_by(|a, b| a.origin == b.origin) {
            let mut rest = alike;
            while !rest.is_empty() {
                let (first, mut simulations, mut values) = (account.reused, Vec::new(), 0);
                while let Some(run) =
                    (values < MOST_VALUES_IN_BATCH).then(|| rest.split_off_first()).flatten()
                {
                    let job = Job {
                        id: first + simulations.len(),
                        seed: run.records[0].1.job.seed,
                        theta: run.theta.clone(),
                    };
                    let carried = rereader.carry(job, &run.records)?;
                    account.count(&carried);
                    values += carried.simulation.size() + run.theta.len();
                    simulations.push(carried.simulation);
                }
                let thetas =
                    Matrix::from_rows(alike[0].theta.len(), simulations.iter().map(|run| &run.job.theta));
                journal.propose(&Batch { round, first, origin: alike[0].origin, thetas })?;
                journal.finish(simulations.iter())?;
            }
        }
    }
    Ok(ids)
}

/// The runs of the first pilot that has all of the study's values, which spare it one of its own.
fn take_pilot<'a>(
    candidates: &mut Vec<Candidate<'a>>,
    rereader: &mut Rereader,
) -> Result<Vec<Candidate<'a>>> {
    for study in 0..rereader.studies.len() {
        let mut is_whole = Vec::new();
        for run in candidates.iter().filter(|run| run.pilot_of == Some(study)) {
            is_whole
                .push(!rereader.carry(run.records[0].1.job.clone(), &run.records)?.simulation.is_partial());
        }
        if !is_whole.is_empty() && !is_whole.contains(&false) {
            return Ok(candidates.extract_if(.., |run| run.pilot_of == Some(study)).collect());
        }
    }
    Ok(Vec::new())
}

/// What replays have shown of the program still holds. `ids` are those of the pilot, in which any first call lies.
fn audit(studies: &[Earlier], ids: &IndexMap<u32, usize>) -> Audit {
    let first_call = |Earlier { history, .. }: &Earlier| -> Option<Vec<usize>> {
        history
            .audit
            .first_call
            .iter()
            .map(|id| ids.get(&history.simulations.get(id)?.job.seed).copied())
            .collect()
    };
    Audit {
        reproducibility: studies
            .last()
            .map(|latest| latest.history.audit.reproducibility)
            .unwrap_or_default(),
        first_call: studies.iter().rev().find_map(first_call).unwrap_or_default(),
        ..Audit::default()
    }
}
