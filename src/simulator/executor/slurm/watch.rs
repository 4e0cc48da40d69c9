//! Sees one assignment through Slurm: submits its tasks, merges their shards, and replaces those that end early.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::commands;
use super::replies::{Listing, Obstacle, Refusal};
use super::submission::{Share, Submission};
use super::tally::JobTally;
use super::task::{Task, cancel};
use super::{Cluster, Slurm};
use crate::base::error::{Error, Result};
use crate::simulator::executor::Assignment;
use crate::store::record::v1::Order;

/// The pause between looks at the shards, and at the queue, grows with the assignment's age from the first to the second.
const SHARD_PAUSE: [Duration; 2] = [Duration::from_millis(50), Duration::from_secs(5)];
const QUEUE_PAUSE: [Duration; 2] = [Duration::from_secs(3), Duration::from_secs(60)];
/// Slurm looks at a waiting job again within a minute. After this long, its reason is no longer that of a job that has ended.
const STANDSTILL: Duration = Duration::from_secs(120);
const LONGEST_OUTAGE: Duration = Duration::from_secs(3600);

pub struct Watch<'a> {
    cluster: &'a Cluster,
    order: Order,
    pub tally: JobTally<'a>,
    tasks: Vec<Task>,
    /// How many of them the cluster's count has.
    counted: usize,
    pub submitted: Vec<Submission>,
    /// The `srun` of each step that this process has started.
    steps: Vec<(PathBuf, Child)>,
    of_listing: Outage,
    of_submitting: Outage,
    /// Shrinks when Slurm has no room for an array, and grows when it has.
    most_tasks: usize,
    /// The reasons for waiting that have been logged.
    reasons: HashSet<String>,
    /// Whether Slurm has refused a submission since the last look at the queue.
    was_refused: bool,
    /// Since when no job of the user's has been under way, and no node has been awaited.
    idle_since: Instant,
}

impl<'a> Watch<'a> {
    /// `adopted` are the tasks of an earlier process that have some of the tally's jobs.
    pub fn new(cluster: &'a Cluster, order: Order, tally: JobTally<'a>, adopted: Vec<Task>) -> Self {
        Self {
            cluster,
            order,
            tally,
            tasks: adopted,
            counted: 0,
            submitted: Vec::new(),
            steps: Vec::new(),
            of_listing: Outage::default(),
            of_submitting: Outage::default(),
            most_tasks: usize::MAX,
            reasons: HashSet::new(),
            was_refused: false,
            idle_since: Instant::now(),
        }
    }

    /// Returns when every job has a result, or at a pause. Unless the controller is out of reach, no task outlives an error.
    pub fn complete(&mut self, slurm: &Slurm, unclaimed: Vec<usize>, assignment: &Assignment) -> Result<()> {
        let mut outcome = self.supervise(slurm, unclaimed, assignment);
        let is_out_of_reach = self.of_listing.since.is_some() || self.of_submitting.has_lasted();
        if outcome.is_ok() || !is_out_of_reach || self.cluster.stop.is_requested() {
            // The first error is the one to report.
            outcome = outcome.and(self.withdraw());
        }
        self.count_tasks();
        outcome
    }

    /// Brings the cluster's count of tasks up to date, and returns it.
    fn count_tasks(&mut self) -> usize {
        let (all, before) =
            (&self.cluster.state.tasks, std::mem::replace(&mut self.counted, self.tasks.len()));
        all.fetch_add(self.counted, Ordering::Relaxed);
        all.fetch_sub(before, Ordering::Relaxed) - before
    }

    /// Cancels every task, and keeps what they have finished.
    pub fn withdraw(&mut self) -> Result<()> {
        let mut tasks = std::mem::take(&mut self.tasks);
        cancel(&tasks);
        tasks.iter_mut().try_for_each(|task| self.tally.merge(task, true))
    }

    fn supervise(&mut self, slurm: &Slurm, unclaimed: Vec<usize>, assignment: &Assignment) -> Result<()> {
        let Assignment { stop, pause, turn, .. } = assignment;
        let share = self.tally.share(unclaimed);
        let in_queue = slurm.jobs.min(share.jobs.len().div_ceil(slurm.workers));
        let mut backlog = deal(share, slurm.allocated_nodes().unwrap_or(in_queue));
        let (began, mut next_look) = (Instant::now(), Instant::now());
        let interval =
            |[least, most]: [Duration; 2], share: u32| (began.elapsed() / share).clamp(least, most);
        loop {
            self.tasks.iter_mut().try_for_each(|task| self.tally.merge(task, false))?;
            self.reap_steps();
            backlog.extend(self.retire()?);
            if self.tasks.is_empty() && backlog.is_empty() || pause.is_requested() {
                return Ok(());
            }
            stop.check()?;
            if next_look <= Instant::now() {
                self.look(slurm)?;
                (self.was_refused, next_look) = (false, Instant::now() + interval(QUEUE_PAUSE, 8));
            }
            // The steps in an allocation share each node's workers among themselves.
            let room = slurm.allocated_nodes().unwrap_or(slurm.jobs.saturating_sub(self.count_tasks()));
            if turn.has_come() && !self.was_refused {
                self.submit(slurm, &mut backlog, room)?;
                self.count_tasks();
                if backlog.is_empty() {
                    turn.pass();
                }
            }
            // The shards are read once more before a stop.
            stop.sleep(interval(SHARD_PAUSE, 20)).ok();
        }
    }

    /// Drops the tasks that are over, and returns what they have left undone.
    fn retire(&mut self) -> Result<Vec<Share>> {
        let mut shares = Vec::new();
        while let Some(position) = self.tasks.iter().position(Task::is_over) {
            let task = &mut self.tasks[position];
            self.tally.merge(task, true)?;
            let share = self.tally.share(task.ids.iter().copied());
            if !share.jobs.is_empty() {
                let (setbacks, left) = (task.retry()?, share.jobs.len());
                tracing::warn!(
                    "Slurm's task {} is {}; its last {left} simulations are submitted again",
                    task.listing.id,
                    task.state()
                );
                shares.push(Share { setbacks, ..share });
            }
            let task = self.tasks.remove(position);
            if task.listing.can_never_start() || task.was_never_seen() {
                cancel(&[task]);
            }
        }
        Ok(shares)
    }

    /// The end of its `srun` is the end of a step.
    fn reap_steps(&mut self) {
        for (directory, _) in self.steps.extract_if(.., |(_, srun)| !matches!(srun.try_wait(), Ok(None))) {
            let ended = Listing { id: "step".to_owned(), state: "FAILED".to_owned(), ..Listing::default() };
            self.tasks
                .iter_mut()
                .filter(|task| task.submission.0 == directory)
                .for_each(|task| task.update(Some(&ended)));
        }
    }

    fn look(&mut self, slurm: &Slurm) -> Result<()> {
        let is_queued = |task: &Task| !task.is_step || task.is_adopted;
        if !self.tasks.iter().any(is_queued) {
            self.of_listing.since = None;
            return Ok(());
        }
        let mut queue = match commands::queue(self.tasks.iter().any(|task| task.is_step)) {
            Ok(queue) => queue,
            Err(refusal) => return self.of_listing.endure(refusal),
        };
        self.of_listing.since = None;
        let has_several = slurm.has_several_partitions();
        let is_under_way = |listing: &Listing| listing.state != "PENDING" && !listing.has_ended();
        let awaits_nodes =
            queue.values().any(Listing::may_await_nodes) && commands::has_nodes_out_of_service();
        if awaits_nodes || queue.values().any(is_under_way) {
            self.idle_since = Instant::now();
        }
        for listing in queue.values_mut() {
            listing.has_several_partitions = has_several;
            listing.is_at_standstill = self.idle_since.elapsed() > STANDSTILL;
        }
        for task in self.tasks.iter_mut().filter(|task| is_queued(task)) {
            task.update(task.find(&queue));
            if task.listing.state == "PENDING" && self.reasons.insert(task.state()) {
                tracing::info!("Slurm's task {} is {}", task.listing.id, task.state());
            }
        }
        Ok(())
    }

    /// Submits up to `room` of the shares.
    fn submit(&mut self, slurm: &Slurm, backlog: &mut Vec<Share>, room: usize) -> Result<()> {
        let (nodes, mut room) = (slurm.allocated_nodes(), room.min(backlog.len()));
        if self.of_listing.since.is_some() {
            return Ok(());
        }
        let size = nodes.unwrap_or_else(|| if room > 1 { commands::array_size() } else { 1 });
        while room > 0 {
            let shares: Vec<Share> = backlog.drain(..size.min(self.most_tasks).min(room)).collect();
            let order =
                Order { tasks: shares.len(), cpus_in_step: nodes.map(|_| slurm.cpus), ..self.order.clone() };
            let index = if nodes.is_some() { "SLURM_PROCID" } else { "SLURM_ARRAY_TASK_ID" };
            let script =
                |directory: &Path| slurm.script(&self.cluster.simfer, &order.directory, directory, index);
            let submission = Submission::create(&self.cluster.directory, &order, &shares, script)?;
            let task = |(index, share): (usize, &Share)| {
                Task::new(
                    &submission,
                    index,
                    nodes.is_some(),
                    share.jobs.iter().map(|job| job.id).collect(),
                    share.setbacks,
                )
            };
            let started = match nodes {
                Some(_) => commands::start_step(&submission.0, shares.len()).map(|srun| {
                    self.steps.push((submission.0.clone(), srun));
                    "step".to_owned()
                }),
                None => commands::submit(
                    &submission.0,
                    shares.len(),
                    &slurm.request(self.cluster.has_shared_scratch),
                ),
            };
            if started.as_ref().is_err_and(|refusal| refusal.obstacle() != Obstacle::Outage) {
                submission.clone().remove();
            } else {
                // A request that timed out may have got through, and then the queue will show it.
                self.tasks.extend(shares.iter().enumerate().map(task));
                self.submitted.push(submission.clone());
            }
            self.was_refused = started.is_err();
            match started {
                Ok(id) => {
                    tracing::info!(
                        "Slurm has {} simulations as job {id}, in {} task(s)",
                        shares.iter().map(|share| share.jobs.len()).sum::<usize>(),
                        shares.len()
                    );
                    submission.confirm(&id)?;
                    room -= shares.len();
                    (self.of_submitting.since, self.most_tasks) = (None, self.most_tasks.saturating_mul(2));
                }
                Err(refusal) => match refusal.obstacle() {
                    Obstacle::Outage => return self.of_submitting.endure(refusal),
                    Obstacle::Lasting => {
                        return Err(Error::Simulator(format!("Slurm refused the job: {}", refusal.0)));
                    }
                    obstacle => {
                        if self.reasons.insert("no room".to_owned()) {
                            tracing::warn!(
                                "Slurm has no room for all the tasks, so they are submitted as it gets some: {}",
                                refusal.0
                            );
                        }
                        // On a full queue `sbatch` itself has waited, so the next try is after a look at the shards.
                        let must_wait = shares.len() == 1 || obstacle == Obstacle::FullQueue;
                        (self.of_submitting.since, self.most_tasks) = (None, (shares.len() / 2).max(1));
                        backlog.splice(..0, shares);
                        if must_wait {
                            return Ok(());
                        }
                    }
                },
            }
        }
        Ok(())
    }
}

/// Since when the controller has not answered one kind of command.
#[derive(Default)]
struct Outage {
    since: Option<Instant>,
}

impl Outage {
    fn has_lasted(&self) -> bool {
        self.since.is_some_and(|since| since.elapsed() >= LONGEST_OUTAGE)
    }

    /// The tasks work on without the controller, so it is waited for.
    fn endure(&mut self, Refusal(cause): Refusal) -> Result<()> {
        if self.since.is_none() {
            tracing::warn!("Slurm does not answer, and is tried again for an hour: {cause}");
            self.since = Some(Instant::now());
        }
        match self.has_lasted() {
            false => Ok(()),
            true => Err(Error::Simulator(format!(
                "Slurm has not answered for an hour: {cause}\n  its jobs go on, and the same command finds them again"
            ))),
        }
    }
}

/// Jobs go to the tasks in turn, so that each gets the same mix of θ.
fn deal(Share { jobs, interrupted, .. }: Share, tasks: usize) -> Vec<Share> {
    let count = tasks.min(jobs.len());
    let hand = |jobs: &[_], first: usize| jobs.iter().skip(first).step_by(count).cloned().collect();
    (0..count)
        .map(|first| Share { jobs: hand(&jobs, first), interrupted: hand(&interrupted, first), setbacks: 0 })
        .collect()
}
