//! One task of a Slurm submission, on its node.

use std::path::Path;
use std::time::Duration;

use crate::api::run::Run;
use crate::base::error::{Error, Result};
use crate::base::event::Stop;
use crate::simulator::executor::slurm::{Share, Submission, directory_on_node, workers_on_node};
use crate::simulator::executor::{Executor, Finished, Places};
use crate::store::Manifest;
use crate::store::frames::Appender;
use crate::store::record::v1::{Order, ShardRecord};
use crate::store::record::v5::PREDICTED_FROM;
use crate::workflow::Workflow;

/// Seconds for which to wait until the submission's files are visible on this node.
const PATIENCE: usize = 60;
/// When Slurm ends a task, a simulator may get the signal first and exit as if it had failed.
const SIGNAL_DELAY: Duration = Duration::from_millis(100);

/// Runs the task's share of the jobs, and appends each result to its shard.
pub fn run_task(directory: &Path, index: usize, stop: &Stop) -> Result<()> {
    let submission = Submission(directory.to_owned());
    let read = || Ok::<_, Error>((submission.order()?, submission.share(index)?));
    for _ in (0..PATIENCE).take_while(|_| read().is_err() && stop.check().is_ok()) {
        std::thread::sleep(Duration::from_secs(1));
    }
    let (order, share) = read()?;
    let mut shard = Appender::open(&submission.file(index, "shard"), usize::MAX)?;
    shard.append([ShardRecord::Started])?;
    let outcome = simulate(&submission, &order, share, stop, |arrived| {
        if arrived.iter().any(|finished| finished.simulation.failure.is_some()) {
            std::thread::sleep(SIGNAL_DELAY);
        }
        let records = |mut finished: Finished| {
            let kept = finished.take_kept().map(ShardRecord::Kept);
            kept.into_iter().chain([ShardRecord::Finished((&finished.simulation).into())])
        };
        let is_sound = |finished: &Finished| finished.simulation.failure.is_none() || stop.check().is_ok();
        shard.append(arrived.into_iter().filter(is_sound).flat_map(records))?;
        if submission.is_revoked() { Err(Error::Stopped) } else { Ok(()) }
    });
    if !matches!(outcome, Err(Error::Stopped)) {
        shard.append([ShardRecord::Ended(outcome.as_ref().err().map(Error::to_string))])?;
    }
    shard.sync().and(outcome)
}

fn simulate(
    submission: &Submission,
    order: &Order,
    share: Share,
    stop: &Stop,
    keep: impl FnMut(Vec<Finished>) -> Result<()>,
) -> Result<()> {
    if submission.is_revoked() {
        return Err(Error::Stopped);
    }
    let run = Run::new(Workflow::of_order(order)?).stop(stop.clone());
    let (mut plan, _) = run.plan()?;
    let (backend, identity) = run.prepare(&plan)?;
    if let Some((name, _)) = order
        .identity
        .iter()
        .chain(&identity)
        .filter(|(name, _)| *name != PREDICTED_FROM)
        .find(|(name, _)| order.identity.get(*name) != identity.get(*name))
    {
        return Err(Error::Simulator(format!(
            "{} is not what it was where the run began; if that does not change the results, set `simulator.version`",
            Manifest::title(name)
        )));
    }
    plan.problem
        .measurement
        .observables
        .iter_mut()
        .zip(&order.lengths)
        .for_each(|(observable, length)| observable.length = *length);
    let scratch = plan.settings.scratch.clone().or_else(|| std::env::var_os("SLURM_TMPDIR").map(Into::into));
    let places = Places {
        scratch: &scratch.unwrap_or_else(std::env::temp_dir),
        failed: submission.failed(),
        workers: order.cpus_in_step.map_or(order.workers, |cpus| workers_on_node(order.workers, cpus)),
        locks: order.cpus_in_step.and_then(|_| directory_on_node()),
        cluster: None,
    };
    let executor = Executor::new(
        backend.launched_by(&order.launcher),
        &plan.outputs,
        &plan.problem.inputs(),
        places,
        stop,
    )?;
    let mut assignment = executor.assign(share.jobs, &plan.problem.measurement);
    assignment.interrupted = share.interrupted;
    if order.keeps {
        assignment.keeping = plan.settings.keeping;
    }
    executor.run(assignment, keep).map(drop)
}
