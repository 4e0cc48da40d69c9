//! One task as the run sees it: what its shard and the queue say, and what follows from that.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::commands::{self, QueueListing};
use super::replies::{Listing, Refusal};
use super::shard::Shard;
use super::submission::{STEP_LOG, Submission};
use crate::base::error::{Error, excerpt};
use crate::store::record::v6::KeptRun;

/// How long a shard may take to show all that was written: after a clean end, and after any other.
const VISIBILITY: [Duration; 2] = [Duration::from_secs(60), Duration::from_secs(2)];
/// How long a job may take to appear in the queue when it is unknown whether `sbatch` got through.
const UNCONFIRMED: Duration = Duration::from_secs(30);
/// Attempts in a row that may end without one result.
const MOST_SETBACKS: usize = 4;

pub struct Task {
    pub submission: Submission,
    pub index: usize,
    pub is_step: bool,
    /// The jobs that it answers for.
    pub ids: Vec<usize>,
    pub setbacks: usize,
    /// Submitted by an earlier process, perhaps with other settings, so its faults are not this one's.
    pub is_adopted: bool,
    pub shard: Shard,
    /// What is kept of the result that comes next in it.
    pub kept: Option<KeptRun>,
    pub has_started: bool,
    pub has_results: bool,
    /// The shard's last word: perhaps an error.
    pub ending: Option<Option<String>>,
    /// The queue's last word.
    pub listing: Listing,
    /// When to stop waiting for the shard of a task that Slurm has done with.
    deadline: Option<Instant>,
}

impl Task {
    pub fn new(
        submission: &Submission,
        index: usize,
        is_step: bool,
        ids: Vec<usize>,
        setbacks: usize,
    ) -> Self {
        Self {
            submission: submission.clone(),
            index,
            is_step,
            ids,
            setbacks,
            is_adopted: false,
            shard: Shard::at(submission.file(index, "shard")),
            kept: None,
            has_started: false,
            has_results: false,
            ending: None,
            listing: Listing::default(),
            deadline: None,
        }
    }

    pub fn find<'a>(&self, queue: &'a QueueListing) -> Option<&'a Listing> {
        let directory = &self.submission.0;
        let key = if self.is_step { directory.file_name()?.into() } else { directory.clone() };
        queue.get(&(key.clone(), Some(self.index))).or_else(|| queue.get(&(key, None)))
    }

    /// Takes note of its line in the queue, or that it has none.
    pub fn update(&mut self, listing: Option<&Listing>) {
        let wait = match listing {
            // A task on a node that has died stays in this state for as long as the node is away.
            Some(listing) if listing.state == "COMPLETING" => Some(VISIBILITY[0]),
            Some(listing) if !listing.has_ended() => None,
            Some(listing) => Some(VISIBILITY[usize::from(listing.state != "COMPLETED")]),
            None if self.has_started || self.submission.is_confirmed() => Some(VISIBILITY[1]),
            None => Some(UNCONFIRMED),
        };
        self.deadline =
            wait.map(|wait| Instant::now() + wait).map(|new| self.deadline.map_or(new, |old| old.min(new)));
        let gone = || Listing {
            state: "no longer in the queue".to_owned(),
            reason: String::new(),
            ..self.listing.clone()
        };
        self.listing = listing.cloned().unwrap_or_else(gone);
    }

    pub fn is_over(&self) -> bool {
        self.ending.is_some()
            || self.listing.can_never_start()
            || self.deadline.is_some_and(|deadline| deadline <= Instant::now())
    }

    /// Whether `sbatch` gave no answer, and nothing has shown that it got through.
    pub fn was_never_seen(&self) -> bool {
        !self.submission.is_confirmed() && self.listing.id.is_empty() && !self.has_started
    }

    /// The count of setbacks with which its unfinished jobs are submitted again, or why they are not.
    pub fn retry(&self) -> Result<usize, Error> {
        let has_failed = ["FAILED", "COMPLETED"].contains(&self.listing.state.as_str());
        let what = match &self.ending {
            _ if self.is_adopted => return Ok(0),
            _ if self.has_results => return Ok(0),
            _ if self.was_never_seen() => return Ok(self.setbacks),
            Some(Some(error)) => return Err(Error::Simulator(format!("on the cluster: {error}"))),
            _ if self.listing.can_never_start() => "can never start".to_owned(),
            _ if has_failed && !self.has_started => "failed before its first simulation".to_owned(),
            _ if self.setbacks + 1 < MOST_SETBACKS => return Ok(self.setbacks + 1),
            _ => format!("ended {MOST_SETBACKS} times in a row without finishing a simulation"),
        };
        let code = commands::exit_code(&self.listing.id).filter(|_| self.listing.has_ended());
        let mut lines = vec![format!(
            "Slurm's job {} {what}: {}",
            self.listing.id,
            [self.state()].into_iter().chain(code).collect::<Vec<_>>().join(", ")
        )];
        for log in [self.submission.file(self.index, "log"), self.submission.0.join(STEP_LOG)] {
            let text = String::from_utf8_lossy(&std::fs::read(&log).unwrap_or_default()).into_owned();
            lines.extend((!text.is_empty()).then(|| format!("  {} ends:", log.display())));
            lines.extend(
                text.lines()
                    .skip(text.lines().count().saturating_sub(6))
                    .map(|line| format!("    {}", excerpt(line))),
            );
        }
        lines.push("  see to `executor.slurm`; every finished simulation is kept, and the same command resumes the run".to_owned());
        Err(Error::Simulator(lines.join("\n")))
    }

    /// Slurm's state and reason.
    pub fn state(&self) -> String {
        match (&self.ending, self.listing.reason.as_str()) {
            (Some(Some(error)), _) => excerpt(error),
            (_, "" | "None") => self.listing.state.clone(),
            (_, reason) => format!("{} ({reason})", self.listing.state),
        }
    }
}

/// They are found by their directory, so no other run's job can be among them.
pub fn cancel(tasks: &[Task]) {
    let live: Vec<&Task> = tasks.iter().filter(|task| task.ending.is_none()).collect();
    if live.is_empty() {
        return;
    }
    let cancelled = commands::queue(live.iter().any(|task| task.is_step)).and_then(|queue| {
        let ids = live
            .iter()
            .filter_map(|task| task.find(&queue))
            .filter(|listing| !listing.has_ended())
            .map(|listing| listing.id.clone());
        commands::cancel(&Vec::from_iter(ids.collect::<HashSet<_>>()))
    });
    live.iter()
        .filter(|task| cancelled.is_err() || !task.submission.is_confirmed())
        .for_each(|task| task.submission.revoke());
    if let Err(Refusal(cause)) = cancelled {
        tracing::warn!("cannot cancel this run's jobs, which will stop after their next simulation: {cause}");
    }
}
