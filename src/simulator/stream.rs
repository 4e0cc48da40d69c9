//! A long-lived worker that is sent lines `SEED θ1 θ2 ...` and answers each with a line of numbers.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::child::Ending;
use super::clock::Clock;
use super::guardian::ProcessGroup;
use super::read::{self, Output, Sources};
use super::{Guardian, Outcome, Program, Scratch, process};
use crate::base::error::excerpt;
use crate::problem::{Cause, Job};

/// How long a worker has to exit once its input is closed, and to finish its stderr once killed.
const GRACE: Duration = Duration::from_secs(1);
const STDERR_KEPT: usize = 8192;

/// What came back in place of one answer.
pub enum Reply {
    Line(Vec<u8>),
    /// The worker is of no more use.
    Broke(Ending),
}

pub struct Worker {
    child: Child,
    group: ProcessGroup,
    stdin: Option<ChildStdin>,
    stdout: BufReader<ChildStdout>,
    stderr: JoinHandle<Vec<u8>>,
    clock: Arc<Clock>,
}

impl Worker {
    /// The inner error is the outcome for a job that no worker could be started for.
    pub fn start(
        program: &Program,
        job: &Job,
        scratch: &Scratch,
        guardian: &Guardian,
    ) -> Result<Result<Self, Outcome>, String> {
        let rendered = program.render(job)?;
        let launch = || guardian.spawn(rendered.launch(&rendered.command, scratch), Stdio::piped());
        let (mut child, group) = match program.fill(scratch, &rendered).and_then(|()| launch()) {
            Ok(started) => started,
            Err(error) => return process::lost(&error).map(Err),
        };
        let (stdout, stderr) =
            child.stdout.take().zip(child.stderr.take()).ok_or("the worker has no pipes")?;
        let (stdin, stdout, clock) = (child.stdin.take(), BufReader::new(stdout), Arc::new(program.clock()));
        let stderr = tokio::spawn(keep_end(stderr, clock.clone()));
        Ok(Ok(Self { child, group, stdin, stdout, stderr, clock }))
    }

    /// The requests must fit in a pipe. If the worker has gone, the next reply says so.
    pub async fn send(&mut self, requests: &str) {
        if let Some(stdin) = &mut self.stdin {
            stdin.write_all(requests.as_bytes()).await.ok();
        }
    }

    pub fn close_input(&mut self) {
        self.stdin = None;
    }

    /// Whether output that has not been asked for is already waiting.
    pub fn has_output(&self) -> bool {
        !self.stdout.buffer().is_empty()
    }

    pub async fn reply(&mut self, most_bytes: usize) -> Reply {
        self.reply_by(&self.clock.clone(), most_bytes).await
    }

    async fn reply_by(&mut self, clock: &Clock, most_bytes: usize) -> Reply {
        let read =
            async {
                let mut line = Vec::new();
                (&mut self.stdout).take(most_bytes as u64 + 1).read_until(b'\n', &mut line).await.ok();
                match line.last() {
                    _ if line.len() > most_bytes => Reply::Broke(Ending::TooLarge),
                    Some(b'\n') => Reply::Line(line),
                    // Half a line may be half a number.
                    _ => self.child.wait().await.map_or(Reply::Broke(Ending::TimedOut), |status| {
                        Reply::Broke(Ending::Exited(status))
                    }),
                }
            };
        tokio::select! {
            biased;
            reply = read => reply,
            why = clock.given_up(self.group.leader) => Reply::Broke(why.into()),
        }
    }

    /// Closes the input, and returns the next line if there is one. `longest` is the longest that an answer has taken.
    pub async fn surplus(&mut self, longest: Duration, most_bytes: usize) -> Option<Vec<u8>> {
        self.close_input();
        match self.reply_by(&Clock::running(Some(GRACE + 4 * longest)), most_bytes).await {
            Reply::Line(line) => Some(line),
            Reply::Broke(_) => None,
        }
    }

    /// Returns once its directory is free for another.
    pub async fn end(&mut self) {
        match self.child.try_wait() {
            Ok(Some(status)) if status.success() => self.group.close(),
            _ => self.group.end().await,
        }
    }

    /// Ends the worker, and completes the outcome of its last job with what it printed.
    pub async fn conclude(mut self, outcome: Outcome, stdout: &[u8], scratch: &Scratch) -> Outcome {
        self.end().await;
        self.child.wait().await.ok();
        let stderr = timeout(GRACE, self.stderr).await.ok().and_then(Result::ok).unwrap_or_default();
        process::conclude(outcome, stdout, &stderr, scratch)
    }
}

impl Reply {
    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::Broke(Ending::TimedOut))
    }

    pub fn outcome(&self, program: &Program, outputs: &[Output]) -> Outcome {
        let line = match self {
            Self::Line(line) => line,
            Self::Broke(ending) => {
                let silent = || Outcome::Failed(Cause::Exit.because("the worker exited without an answer"));
                return program.judge(ending, &[], &[0], "the worker").unwrap_or_else(silent);
            }
        };
        let declared =
            line.trim_ascii_start().get(..4).is_some_and(|start| start.eq_ignore_ascii_case(b"fail"));
        let readings = if declared {
            Err(Cause::Declared.because(format!(
                "the worker answered \"{}\"",
                excerpt(String::from_utf8_lossy(line).trim())
            )))
        } else {
            read::read_all(outputs, &mut Sources::of_text(line.clone()))
        };
        readings.map_or_else(Outcome::Failed, |readings| Outcome::Done(readings, String::new()))
    }
}

async fn keep_end(mut pipe: ChildStderr, clock: Arc<Clock>) -> Vec<u8> {
    let mut kept = Vec::with_capacity(2 * STDERR_KEPT);
    while pipe.read_buf(&mut kept).await.is_ok_and(|count| count > 0) {
        clock.hear(&kept);
        kept.drain(..kept.len().saturating_sub(STDERR_KEPT));
    }
    clock.without_announcements(kept)
}
