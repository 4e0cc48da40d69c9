//! The tasks that an earlier process left in a run folder. Each of their jobs may be taken over once.

use std::collections::BTreeSet;
use std::path::Path;

use super::submission::Submission;
use super::tally::JobTally;
use super::task::{Task, cancel};
use crate::problem::Job;
use crate::store::record::v1::Order;

/// The oldest come first.
#[derive(Default)]
pub struct Leftovers(Vec<Leftover>);

struct Leftover {
    submission: Submission,
    index: usize,
    is_step: bool,
    /// Those that nobody has taken over.
    jobs: Vec<Job>,
}

impl Leftover {
    fn task(&self, ids: Vec<usize>) -> Task {
        let mut task = Task::new(&self.submission, self.index, self.is_step, ids, 0);
        task.is_adopted = true;
        task
    }
}

impl Leftovers {
    /// Those below `directory`. Any that work for another `identity` than that of `own` are cancelled.
    pub fn find(directory: &Path, own: &Order) -> Self {
        let (mut valid, mut foreign) = (Self::default(), Self::default());
        for submission in Submission::all(directory) {
            let Ok(order) = submission.order() else { continue };
            let leftover = |index: usize| Leftover {
                submission: submission.clone(),
                index,
                is_step: order.cpus_in_step.is_some(),
                jobs: submission.share(index).unwrap_or_default().jobs,
            };
            let Self(list) = if order.identity == own.identity { &mut valid } else { &mut foreign };
            list.extend((0..order.tasks).map(leftover));
        }
        foreign.cancel();
        valid
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The tasks that have some of the tally's jobs, the oldest first, and the ids that none has. A job is answered for
    /// by the last task to be given it.
    pub fn adopt(&mut self, tally: &JobTally) -> (Vec<Task>, Vec<usize>) {
        let (mut unclaimed, mut tasks): (BTreeSet<usize>, _) = (tally.ids().collect(), Vec::new());
        for leftover in self.0.iter_mut().rev() {
            let wanted = leftover.jobs.extract_if(.., |job| tally.takes_old_result_of(job));
            let ids: Vec<usize> = wanted.map(|job| job.id).filter(|id| unclaimed.remove(id)).collect();
            tasks.extend((!ids.is_empty()).then(|| leftover.task(ids)));
        }
        tasks.reverse();
        (tasks, Vec::from_iter(unclaimed))
    }

    pub fn cancel(&mut self) {
        cancel(&self.0.drain(..).map(|leftover| leftover.task(Vec::new())).collect::<Vec<_>>());
    }
}
