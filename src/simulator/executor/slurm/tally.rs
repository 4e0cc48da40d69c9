//! Which jobs of an assignment have a result, as the shards are merged.

use std::collections::{BTreeMap, BTreeSet};

use super::submission::Share;
use super::task::Task;
use crate::base::error::Result;
use crate::problem::{Job, Simulation};
use crate::simulator::executor::Finished;
use crate::simulator::executor::failures::KeptFailures;
use crate::store::record::v1::ShardRecord;

pub type ResultSink<'a> = &'a mut dyn FnMut(Vec<Finished>) -> Result<()>;

pub struct JobTally<'a> {
    /// Each job by its id, and whether it has a result.
    jobs: BTreeMap<usize, (Job, bool)>,
    pub reruns: BTreeSet<usize>,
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
            reruns: BTreeSet::new(),
            is_stream,
            kept_failures,
            keep,
        }
    }

    pub fn ids(&self) -> impl Iterator<Item = usize> {
        self.jobs.keys().copied()
    }

    /// Whether an earlier process may have run this job for it.
    pub fn takes_old_result_of(&self, job: &Job) -> bool {
        self.jobs.get(&job.id).is_some_and(|(own, _)| own == job) && !self.reruns.contains(&job.id)
    }

    /// Hands over whatever is new in a task's shard.
    pub fn merge(&mut self, task: &mut Task, has_ended: bool) -> Result<()> {
        while let Some(records) = Some(task.shard.read(has_ended)?).filter(|records| !records.is_empty()) {
            let mut arrived = Vec::new();
            for record in records {
                match record {
                    ShardRecord::Started => task.has_started = true,
                    ShardRecord::Ended(error) => task.ending = Some(error),
                    ShardRecord::Kept(kept) => task.kept = Some(kept),
                    ShardRecord::Finished(record) => {
                        let simulation = Simulation::from(record);
                        let kept = task.kept.take().filter(|kept| kept.result == (&simulation).into());
                        if task.is_adopted && !self.takes_old_result_of(&simulation.job) {
                            continue;
                        }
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
                            arrived.push(Finished {
                                simulation,
                                lines: Vec::new(),
                                printed: String::new(),
                                raw: kept.map(|kept| kept.raw),
                            });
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
        self.share(self.ids())
    }
}
