//! Which jobs of a batch have a result, as the shards are merged.

use std::collections::BTreeMap;

use super::submission::{Share, Submission};
use super::task::Task;
use crate::base::error::Result;
use crate::problem::{Job, Simulation};
use crate::simulator::executor::Finished;
use crate::simulator::executor::failures::KeptFailures;
use crate::store::record::v1::{Order, ShardRecord};

pub type ResultSink<'a> = &'a mut dyn FnMut(Vec<Finished>) -> Result<()>;

pub struct JobTally<'a> {
    /// Each job by its id, and whether it has a result.
    jobs: BTreeMap<usize, (Job, bool)>,
    /// A stream worker may correct a result that it has given.
    is_stream: bool,
    kept_failures: &'a KeptFailures,
    keep: ResultSink<'a>,
}

impl<'a> JobTally<'a> {
    pub fn new(
        jobs: Vec<Job>,
        finished: Vec<Job>,
        is_stream: bool,
        kept_failures: &'a KeptFailures,
        keep: ResultSink<'a>,
    ) -> Self {
        let entries = |jobs: Vec<Job>, is_done| jobs.into_iter().map(move |job| (job.id, (job, is_done)));
        Self {
            jobs: entries(jobs, false).chain(entries(finished, true)).collect(),
            is_stream,
            kept_failures,
            keep,
        }
    }

    /// The tasks that an earlier process left, the oldest first. A job is answered for by the last to be given it.
    /// With them come the ids that none answers for.
    pub fn adopt(&self, submissions: &[Submission], own: &Order) -> (Vec<Task>, Vec<usize>) {
        let (mut unclaimed, mut tasks): (BTreeMap<_, _>, _) =
            (self.jobs.iter().map(|(id, (job, _))| (*id, job)).collect(), Vec::new());
        for (submission, order) in
            submissions.iter().rev().filter_map(|submission| Some((submission, submission.order().ok()?)))
        {
            let is_valid = order.identity == own.identity;
            for index in (0..order.tasks).rev() {
                let jobs = submission.share(index).unwrap_or_default().jobs;
                let claim = |job: &&Job| {
                    is_valid && unclaimed.get(&job.id) == Some(job) && unclaimed.remove(&job.id).is_some()
                };
                let mut task = Task::new(
                    submission,
                    index,
                    order.cpus_in_step.is_some(),
                    jobs.iter().filter(claim).map(|job| job.id).collect(),
                    0,
                );
                task.is_adopted = true;
                if !is_valid {
                    task.shard.ignore();
                }
                tasks.push(task);
            }
        }
        tasks.reverse();
        (tasks, unclaimed.into_keys().collect())
    }

    /// Hands over whatever is new in a task's shard.
    pub fn merge(&mut self, task: &mut Task, has_ended: bool) -> Result<()> {
        while let Some(records) = Some(task.shard.read(has_ended)?).filter(|records| !records.is_empty()) {
            let mut arrived = Vec::new();
            for record in records {
                match record {
                    ShardRecord::Started => task.has_started = true,
                    ShardRecord::Ended(error) => task.ending = Some(error),
                    ShardRecord::Finished(record) => {
                        let simulation = Simulation::from(record);
                        let Some((_, is_done)) =
                            self.jobs.get_mut(&simulation.job.id).filter(|entry| entry.0 == simulation.job)
                        else {
                            continue;
                        };
                        task.has_results |= !*is_done;
                        if !std::mem::replace(is_done, true) || self.is_stream {
                            simulation.failure.iter().for_each(|failure| {
                                self.kept_failures.adopt(&simulation.job, failure, &task.submission.failed())
                            });
                            arrived.push(Finished { simulation, lines: Vec::new(), printed: String::new() });
                        }
                    }
                }
            }
            (self.keep)(arrived)?;
        }
        Ok(())
    }

    /// What is left to do of these jobs.
    pub fn share(&self, ids: impl IntoIterator<Item = usize>) -> Share {
        let mut share = Share::default();
        for (job, is_done) in ids.into_iter().filter_map(|id| self.jobs.get(&id)) {
            if !is_done {
                share.jobs.push(job.clone());
            } else if self.is_stream {
                share.interrupted.push(job.clone());
            }
        }
        share
    }

    pub fn rest(&self) -> Share {
        self.share(self.jobs.keys().copied())
    }
}
