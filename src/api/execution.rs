//! Takes a plan through a run folder: from what that holds, through the rounds, to the files of the posterior.

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;

use crate::base::error::Result;
use crate::base::event::{CONCLUDING_STEPS, Event, Stop};
use crate::base::files;
use crate::results::analysis::{self, Analysis};
use crate::results::export;
use crate::rounds::context::RunContext;
use crate::rounds::ledger::Ledger;
use crate::rounds::{self, planning, reuse};
use crate::simulator::executor::slurm::{Cluster, ClusterState, Slurm, Submission};
use crate::simulator::executor::{Backend, Executor, Places};
use crate::store::record::{FORMAT, v1::Order, v6::Lineage};
use crate::store::{Beginning, DETAILS, Folder, Manifest};
use crate::workflow::Plan;

pub const DEFAULT_SEED: u64 = 1;

/// The options of a command that are no part of its workflow.
#[derive(Clone, Copy)]
pub struct Execution<'a> {
    pub out: &'a Path,
    pub task_program: &'a Path,
    pub seed: Option<u64>,
    pub stop: &'a Stop,
    pub notify: &'a (dyn Fn(Event) + Sync),
}

impl<'a> Execution<'a> {
    /// Writes all of a run's files but its report. `identity` is everything that the backend's results depend on.
    pub fn infer(
        &self,
        mut plan: Plan,
        backend: Backend,
        identity: IndexMap<String, String>,
        workers: usize,
    ) -> Result<Analysis> {
        let (folder, earlier) = Folder::open(self.out)?;
        let workers = settle_concurrency(&mut plan, workers, earlier.as_ref());
        let mut manifest = self.manifest(&plan, identity, earlier.as_ref());
        Submission::check_all(&folder.submissions()?)?;
        let beginning = folder.begin(earlier.as_ref(), &mut manifest)?;
        let (changed, (journal, history)) = match beginning {
            Beginning::Own(journal, history) => (None, (journal, *history)),
            Beginning::After(last) => (Some(last), reuse::carry_over(&plan, &folder, last, &mut manifest)?),
        };
        let context = self.context(&plan, &folder, &manifest);
        let executor = self.executor(context, &manifest, backend, workers)?;
        let mut ledger = Ledger::open(context, &executor, journal, history)?;
        match changed {
            Some(last) => {
                folder.succeed(last, &manifest, &ledger.runner.journal, &plan.resolved(), &plan.lists)?
            }
            None => folder.adopt(earlier.as_ref(), &manifest, &plan.resolved())?,
        }
        if changed.is_some() && !matches!(executor.backend, Backend::Absent) {
            tracing::info!("{}", manifest.lineage.account);
        }
        folder.save_lists(&plan.lists)?;
        if plan.settings.simulations > 0 && !plan.settings.keeping.is_off() {
            folder.keep_beside(&ledger.runner.journal, plan.settings.most_kept)?;
        }
        let last = rounds::run(context, &mut ledger)?;
        let analysis = analysis::of_run(context, &ledger, last)?;
        drop(ledger);
        drop(executor);
        (self.notify)(Event::Concluded { done: 1, total: CONCLUDING_STEPS });
        files::write_json(&self.out.join(DETAILS), &analysis.details)?;
        export::write(self.out, &analysis, &plan.problem, manifest.seed)?;
        (self.notify)(Event::Concluded { done: 2, total: CONCLUDING_STEPS });
        Ok(analysis)
    }

    pub fn manifest(
        &self,
        plan: &Plan,
        identity: IndexMap<String, String>,
        earlier: Option<&Manifest>,
    ) -> Manifest {
        Manifest {
            format: FORMAT,
            seed: self.seed.or(earlier.map(|earlier| earlier.seed)).unwrap_or(DEFAULT_SEED),
            budget: plan.settings.simulations,
            directory: plan.directory.display().to_string(),
            parameters: plan.problem.parameters.clone(),
            conditions: plan.problem.conditions.clone(),
            outputs: plan.problem.measurement.outputs.iter().map(|output| output.name.clone()).collect(),
            identity,
            settings: plan.digest(),
            concurrency: plan.settings.concurrency,
            lineage: Lineage { varied: plan.varied(), ..Lineage::default() },
        }
    }

    pub fn context(&self, plan: &'a Plan, folder: &'a Folder, manifest: &'a Manifest) -> RunContext<'a> {
        RunContext {
            plan,
            folder,
            lineage: &manifest.lineage,
            seed: manifest.root_seed(),
            stop: self.stop,
            notify: self.notify,
        }
    }

    pub fn executor(
        &self,
        RunContext { plan, folder, .. }: RunContext,
        manifest: &Manifest,
        backend: Backend,
        workers: usize,
    ) -> Result<Arc<Executor>> {
        let directory = folder.submissions()?;
        let cluster = plan.program.clone().map(|program| Cluster {
            directory,
            simfer: self.task_program.to_owned(),
            order: Order {
                workflow: plan.resolved(),
                directory: plan.directory.clone(),
                identity: manifest.identity.clone(),
                coordinates: plan.problem.coordinates(),
                ..Order::default()
            },
            program,
            has_shared_scratch: plan.settings.scratch.is_some(),
            slurm: plan.settings.slurm.clone(),
            stop: self.stop.clone(),
            state: ClusterState::default(),
        });
        let places = Places {
            scratch: &plan.settings.scratch.clone().unwrap_or(folder.scratch()),
            failed: folder.failed(),
            workers,
            locks: None,
            cluster,
        };
        Executor::new(backend, &plan.outputs, &plan.problem.inputs(), places, self.stop).map(Arc::new)
    }
}

/// Fills in `inference.concurrency`, or else holds the workers to it. Returns how many may work on this machine.
///
/// A run that is resumed keeps its own, so that other workers change no draw.
pub fn settle_concurrency(plan: &mut Plan, workers: usize, earlier: Option<&Manifest>) -> usize {
    if let Some(most) = plan.settings.concurrency {
        plan.settings.slurm.iter_mut().for_each(|slurm| slurm.limit_to(most));
        return workers.min(most);
    }
    let capacity = plan.settings.slurm.as_ref().map_or(workers, Slurm::capacity);
    let resumed =
        earlier.filter(|earlier| earlier.settings == plan.digest()).and_then(|earlier| earlier.concurrency);
    plan.settings.concurrency = resumed.or_else(|| Some(planning::usual_concurrency(plan, capacity)));
    workers
}
