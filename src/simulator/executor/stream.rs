//! Keeps a stream worker's answers paired with the right θ.
//!
//! An answer carries no id, so one line too many shifts all that follow. Each worker's lines are
//! therefore counted when its input closes. After any upset, the job in hand is run *alone*, in a
//! process of its own, and so are the answers before it, newest first, until one is seen to be right.

use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use super::slots::Slot;
use super::workers::{Next, Shared};
use crate::base::error::Result;
use crate::problem::{Cause, Job};
use crate::simulator::{Outcome, Program, Reply, Scratch, Worker, raw};

/// Fast jobs are sent several at a time: about this much work, which is all that a kill can cost.
const CHUNK_TIME: Duration = Duration::from_millis(1);
const MOST_IN_CHUNK: usize = 64;
/// A chunk must fit in the smallest pipe, or both sides could wait to write.
const CHUNK_BYTES: usize = 16_000;
/// Matches in a row that rule out chance when answers are as short as `0` and `1`.
const MATCHES_TO_TRUST: usize = 20;
/// Jobs in a row that had an answer and now get none. The program is then down, and more would only lose good results.
const SILENCES_OF_AN_OUTAGE: usize = 3;
const FLUSH_HINT_AFTER: Duration = Duration::from_secs(10);

struct Conversation<'a> {
    shared: &'a Shared,
    program: &'a Program,
    scratch: &'a Scratch,
    /// The present worker's jobs, each with a hash of its answer and that answer's length.
    answered: Vec<(Job, u64, usize)>,
    longest: Duration,
}

/// What a job gives in a process of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LoneResult {
    None,
    /// A line of output, by its hash.
    Line(u64),
    Several,
}

/// How a worker's life ended.
enum End {
    Clean,
    Surplus,
    /// Over this job, which has no answer yet; true if the worker hung.
    Upset(Job, bool),
}

pub async fn converse(shared: &Shared, program: &Program, scratch: &Scratch, slot: &Slot) -> Result<()> {
    let mut conversation =
        Conversation { shared, program, scratch, answered: Vec::new(), longest: Duration::ZERO };
    let mut silent_workers = 0;
    while let Some(first) = shared.queue.take_one() {
        let end = match Worker::start(program, &first, scratch, &shared.guardian) {
            Ok(Ok(mut worker)) => {
                let end = conversation.serve(&mut worker, first).await?;
                worker.end().await;
                end
            }
            Ok(Err(_)) if shared.give_way(&first, slot) => return Ok(()),
            _ => End::Upset(first, false),
        };
        let mut shifted = matches!(end, End::Surplus);
        if let End::Upset(job, hung) = &end {
            let answer = conversation.run_alone(job, None).await?;
            silent_workers =
                if *hung && conversation.answered.is_empty() && matches!(answer, LoneResult::Line(_)) {
                    silent_workers + 1
                } else {
                    0
                };
            if silent_workers == 3 {
                return Err(shared.broken(
                    job,
                    "the worker answers only once its input is closed; it must flush after each line",
                ));
            }
        }
        if !matches!(end, End::Clean) {
            shifted |= conversation.verify().await?;
        }
        if shifted {
            tracing::warn!(
                "a worker's answers were out of step; it is replaced, and those runs are repeated"
            );
            shared.queue.distrust_interrupted();
        }
        conversation.answered.clear();
    }
    Ok(())
}

fn hash(line: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    line.hash(&mut hasher);
    hasher.finish()
}

impl Conversation<'_> {
    async fn serve(&mut self, worker: &mut Worker, first: Job) -> Result<End> {
        let Self { shared, program, .. } = *self;
        // A number takes at most 21 bytes, and a word may be longer than the first job's.
        let fields = program.request(&first).unwrap_or_default();
        let most =
            (CHUNK_BYTES / (21 * fields.split(' ').count()).max(2 * fields.len())).clamp(1, MOST_IN_CHUNK);
        // The first job of the run is the one on which a worker that does not flush shows itself.
        let hint = (first.id == 0 && program.timeout.is_none()).then(|| {
            tokio_util::task::AbortOnDropHandle::new(tokio::spawn(async {
                tokio::time::sleep(FLUSH_HINT_AFTER).await;
                tracing::warn!(
                    "the worker has not answered yet; if it should have, see that it flushes after each line"
                );
            }))
        });
        let (mut chunk, mut hint, mut busy) = (VecDeque::from([first]), hint, Duration::ZERO);
        while !chunk.is_empty() {
            let requests =
                chunk.iter().map(|job| program.request(job).map_err(|cause| shared.broken(job, &cause)));
            let mut started = Instant::now();
            worker.send(&requests.collect::<Result<String>>()?).await;
            while let Some(job) = chunk.pop_front() {
                let reply = worker.reply(program.most_bytes).await;
                let (outcome, took) = (reply.outcome(program, &shared.outputs), started.elapsed());
                (started, self.longest) = (started + took, self.longest.max(took));
                hint.take();
                let garbled = matches!(&outcome, Outcome::Failed(failure) if matches!(failure.cause, Cause::Unreadable | Cause::Missing));
                match &reply {
                    Reply::Line(line) if !(garbled || chunk.is_empty() && worker.has_output()) => {
                        // The first answer's time includes the start of the process.
                        busy += if self.answered.is_empty() { Duration::ZERO } else { took };
                        self.answered.push((job.clone(), hash(line), line.len()));
                        let mut finished = shared.finish(job, outcome, took);
                        if let Some(failure) = &mut finished.simulation.failure {
                            failure.printed = crate::simulator::printed(line, &[], 1);
                        }
                        shared
                            .report(shared.with_raw(finished, || raw::of_line(line, &shared.outputs)))
                            .await?;
                    }
                    _ => {
                        shared.queue.put_back(chunk.into_iter());
                        return Ok(End::Upset(job, reply.is_timeout()));
                    }
                }
            }
            let timed = self.answered.len() - 1;
            let affordable = timed as f64 * CHUNK_TIME.div_duration_f64(busy);
            chunk = shared.queue.take_some((affordable as usize).min(timed).clamp(1, most));
        }
        let surplus = worker.surplus(self.longest, program.most_bytes).await;
        Ok(if surplus.is_some() { End::Surplus } else { End::Clean })
    }

    /// Runs a job in a process of its own, and reports it unless its answer has the hash `known`.
    async fn run_alone(&self, job: &Job, known: Option<u64>) -> Result<LoneResult> {
        let Self { shared, program, scratch, .. } = *self;
        let broken = |cause: String| shared.broken(job, &cause);
        let mut losses = 0;
        loop {
            let (started, mut answer, mut lines) = (Instant::now(), LoneResult::None, Vec::new());
            let outcome = match Worker::start(program, job, scratch, &shared.guardian).map_err(broken)? {
                // Giving way here would leave the earlier answers unchecked.
                Err(outcome) => outcome,
                Ok(mut worker) => {
                    worker.send(&program.request(job).map_err(broken)?).await;
                    worker.close_input();
                    let reply = worker.reply(program.most_bytes).await;
                    let mut outcome = reply.outcome(program, &shared.outputs);
                    if let Reply::Line(line) = reply {
                        (answer, lines) = (LoneResult::Line(hash(&line)), line);
                        if let Some(extra) =
                            worker.surplus(self.longest.max(started.elapsed()), program.most_bytes).await
                        {
                            lines.extend(extra);
                            (answer, outcome) = (
                                LoneResult::Several,
                                Outcome::Failed(
                                    Cause::Unreadable.because("the worker answered with more than one line"),
                                ),
                            );
                        }
                    }
                    worker.conclude(outcome, &lines, scratch).await
                }
            };
            if let Next::Report = shared.next(job, &outcome, &mut losses).await? {
                if Some(answer) != known.map(LoneResult::Line) {
                    let finished = shared.finish(job.clone(), outcome, started.elapsed());
                    shared
                        .report(shared.with_raw(finished, || raw::of_line(&lines, &shared.outputs)))
                        .await?;
                }
                return Ok(answer);
            }
        }
    }

    /// Repeats the worker's latest jobs until they agree with its answers. True if any did not.
    async fn verify(&self) -> Result<bool> {
        let mut occurrences: HashMap<u64, usize> = HashMap::new();
        self.answered.iter().for_each(|(_, hash, _)| *occurrences.entry(*hash).or_default() += 1);
        let (mut matches, mut silences, mut shifted) = (0, 0, false);
        for (job, hash, length) in self.answered.iter().rev() {
            let answer = self.run_alone(job, Some(*hash)).await?;
            let agrees = answer == LoneResult::Line(*hash);
            silences = if answer == LoneResult::None { silences + 1 } else { 0 };
            (matches, shifted) = (if agrees { matches + 1 } else { 0 }, shifted || !agrees && silences == 0);
            if matches == MATCHES_TO_TRUST
                || silences == SILENCES_OF_AN_OUTAGE
                || (agrees && occurrences[hash] == 1 && *length > 6)
            {
                break;
            }
        }
        Ok(shifted)
    }
}
