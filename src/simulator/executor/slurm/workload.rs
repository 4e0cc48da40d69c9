//! Finished shards, for benches/shards.rs to merge.

use std::path::{Path, PathBuf};

use super::leftovers::Leftovers;
use super::tally::JobTally;
use super::{Share, Submission};
use crate::base::error::Result;
use crate::problem::Job;
use crate::simulator::executor::Finished;
use crate::simulator::executor::failures::KeptFailures;
use crate::store::frames::Appender;
use crate::store::record::v1::{self, Order, ShardRecord};

/// A submission whose tasks have all ended.
pub struct Shards {
    directory: PathBuf,
    results: usize,
}

fn job(id: usize) -> Job {
    Job { id, seed: id as u32, theta: vec![id as f64; 5] }
}

impl Shards {
    /// Each result has five parameters and this many outputs.
    pub fn write(directory: &Path, tasks: usize, results: usize, outputs: usize) -> Result<Self> {
        let shares: Vec<Share> = (0..tasks)
            .map(|first| Share {
                jobs: (first..results).step_by(tasks).map(job).collect(),
                ..Share::default()
            })
            .collect();
        let submission =
            Submission::create(directory, &Order { tasks, ..Order::default() }, &shares, |_| String::new())?;
        for (task, share) in shares.into_iter().enumerate() {
            let finished = |job: Job| {
                ShardRecord::Finished(v1::Simulation {
                    job: (&job).into(),
                    seconds: 1.0,
                    outputs: vec![vec![0.5; outputs]],
                    failure: None,
                })
            };
            Appender::open(&submission.file(task, "shard"), 0)?
                .append(share.jobs.into_iter().map(finished).chain([ShardRecord::Ended(None)]))?;
        }
        Ok(Self { directory: directory.to_owned(), results })
    }

    /// Finds the tasks, and merges their shards into one file as a run does. Returns the number of results.
    pub fn merge(&self, journal: &Path) -> Result<usize> {
        let (mut journal, mut count, kept_failures) =
            (Appender::open(journal, 0)?, 0, KeptFailures::in_directory(PathBuf::new()));
        let mut keep = |arrived: Vec<Finished>| {
            count += arrived.len();
            journal.append(arrived.iter().map(|finished| v1::Simulation::from(&finished.simulation)))
        };
        let mut tally =
            JobTally::new((0..self.results).map(job).collect(), Vec::new(), false, &kept_failures, &mut keep);
        let (tasks, _) = Leftovers::find(&self.directory, &Order::default()).adopt(&tally);
        tasks.into_iter().try_for_each(|mut task| tally.merge(&mut task, false))?;
        journal.sync().map(|()| count)
    }
}
