//! One process for one job, and the verdict on how it ended.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rustix::io::Errno;
use rustix::process::Signal;

use super::child::{self, Ended, Ending};
use super::clock::Clock;
use super::program::Rendered;
use super::read::{self, Output, Source, Sources};
use super::{Guardian, Outcome, Program, Scratch};
use crate::problem::{Cause, Failure, Job};

/// What a program prints when the machine, and not θ, has let it down.
const MACHINE_FAULTS: [&str; 10] = [
    "Unable to contact slurm controller",
    "Unable to confirm allocation",
    "Unable to create step for job",
    "Application launch failed",
    "timeout waiting for task launch",
    "Node failure on",
    "No space left on device",
    "Disk quota exceeded",
    "Too many open files",
    "Stale file handle",
];
/// What `srun` prints when a rank is killed for its memory. It then exits with 1.
const OUT_OF_MEMORY: [&str; 3] = [": Out Of Memory", "oom-kill event", "oom_kill event"];
/// A program that gives up through MPI has its ranks killed, and that is its own doing.
const ABORTS: [&str; 2] = ["MPI_Abort", "MPI_ABORT"];
/// What `srun` prints while other steps hold the CPUs.
const STEP_WAITS: [&str; 2] = ["step creation temporarily disabled", "step creation still disabled"];
pub(super) const LINES_SHOWN: usize = 4;

impl Program {
    /// Runs a job in `scratch`, and returns what it printed too. An error means that no job could run as this is written.
    pub async fn run(
        &self,
        job: &Job,
        outputs: &[Output],
        scratch: &Scratch,
        guardian: &Guardian,
    ) -> Result<(Outcome, Sources), String> {
        let rendered = self.render(job)?;
        let mut sources = Sources::in_directory(scratch.path(), self.most_bytes);
        let outcome = match self.execute(job, &rendered, scratch, guardian, &mut sources).await {
            Ok(Some(outcome)) => outcome,
            Ok(None) => {
                match self.obeys_rules(&mut sources).and_then(|()| read::read_all(outputs, &mut sources)) {
                    Ok(readings) => Outcome::Done(readings, String::new()),
                    Err(failure) => Outcome::Failed(failure),
                }
            }
            Err(error) => return Ok((lost(&error)?, sources)),
        };
        Ok((conclude(outcome, &sources.stdout, &sources.stderr, scratch), sources))
    }

    /// The outcome, if a command ended badly.
    async fn execute(
        &self,
        job: &Job,
        rendered: &Rendered,
        scratch: &Scratch,
        guardian: &Guardian,
        sources: &mut Sources,
    ) -> io::Result<Option<Outcome>> {
        if self.staging.entries.is_empty() {
            self.fill(scratch, rendered)?;
        } else {
            tokio::task::block_in_place(|| self.fill(scratch, rendered))?;
        }
        let launch = |words: &[OsString]| rendered.launch(&self.preferring_own(words, scratch), scratch);
        if !rendered.pre.is_empty() {
            let clock = Clock::running(self.timeout);
            let pre = child::run(launch(&rendered.pre), None, &clock, self.most_bytes, guardian).await?;
            if let Some(outcome) = self.judge(&pre.ending, &pre.stderr, &[0], "the `pre` command") {
                (sources.stdout, sources.stderr) = (pre.stdout, pre.stderr);
                return Ok(Some(outcome));
            }
        }
        let (command, clock) = (launch(&rendered.command), self.clock());
        let Ended { ending, stdout, stderr } =
            child::run(command, rendered.stdin.as_deref(), &clock, self.most_bytes, guardian).await?;
        let mut outcome = self.judge(&ending, &stderr, &self.exit_codes, "the program");
        sources.stderr = stderr;
        if outcome.is_none() && !self.staging.maybe_results.is_empty() {
            outcome = self.staging.stale_result(job, scratch).map(Outcome::Failed);
        }
        if outcome.is_none() && !rendered.post.is_empty() {
            let (command, clock) = (launch(&rendered.post), Clock::running(self.timeout));
            let post = child::run(command, Some(&stdout), &clock, self.most_bytes, guardian).await?;
            outcome = self.judge(&post.ending, &post.stderr, &[0], "the `post` command");
            sources.post = post.stdout;
            sources.stderr.extend(post.stderr);
        }
        sources.unwritten = self.staging.unwritten_results(scratch);
        sources.stdout = stdout;
        Ok(outcome)
    }

    pub(super) fn judge(
        &self,
        ending: &Ending,
        stderr: &[u8],
        accepted: &[i32],
        who: &str,
    ) -> Option<Outcome> {
        let failed =
            |cause: Cause, detail: String| Some(Outcome::Failed(cause.because(format!("{who} {detail}"))));
        let says =
            |signs: &[&str]| signs.iter().any(|sign| memchr::memmem::find(stderr, sign.as_bytes()).is_some());
        match ending {
            Ending::Terminal => failed(
                Cause::Crash,
                "waited for an answer at the terminal (/dev/tty); give it its answers through `stdin`, or turn its prompts off".to_owned(),
            ),
            Ending::TimedOut if says(&STEP_WAITS) => {
                Some(Outcome::Lost(format!("{who} timed out after Slurm had kept it waiting for CPUs")))
            }
            Ending::TooLarge => failed(
                Cause::TooLarge(self.most_bytes),
                format!("printed more than {} bytes (`max_output`)", self.most_bytes),
            ),
            Ending::TimedOut => {
                let limit = self.timeout.unwrap_or_default();
                let detail = format!("was still running after {}", humantime::format_duration(limit));
                let advice = "raise `timeout`, or set `on_timeout: fail` if some θ never finish";
                let lost = self.retry_timeouts.then(|| Outcome::Lost(format!("{who} {detail}; {advice}")));
                lost.or_else(|| failed(Cause::Timeout(limit), detail))
            }
            Ending::Exited(status) => {
                let is_out_of_memory = says(&OUT_OF_MEMORY);
                let is_killed = is_out_of_memory || (killed_from_outside(*status) && !says(&ABORTS));
                let how = if is_out_of_memory { "by Slurm, for its memory".to_owned() } else { status.to_string() };
                match status.code() {
                    Some(code) if accepted.contains(&code) && !is_out_of_memory => None,
                    _ if is_killed && self.retry_kills => Some(Outcome::Lost(format!(
                        "{who} was killed from outside ({how}); if some θ run out of memory, set `on_kill: fail`"
                    ))),
                    _ if is_killed => failed(Cause::Killed, format!("was killed from outside ({how})")),
                    Some(code) => failed(Cause::Exit, format!("exited with code {code}")),
                    None => failed(Cause::Crash, format!("died ({status})")),
                }
            }
        }
    }

    /// Whether a run that failed for this cause would be given longer, more room or another try today.
    pub fn has_relaxed(&self, cause: Cause) -> bool {
        match cause {
            Cause::Timeout(limit) => self.retry_timeouts || self.timeout.is_none_or(|now| now > limit),
            Cause::TooLarge(limit) => self.most_bytes > limit,
            Cause::Killed => self.retry_kills,
            _ => false,
        }
    }

    fn obeys_rules(&self, sources: &mut Sources) -> Result<(), Failure> {
        for rule in &self.rules {
            let mut found = None;
            for source in &rule.sources {
                let text = match sources.bytes(source) {
                    Err(absent) if absent.cause == Cause::Missing && !rule.required => continue,
                    bytes => String::from_utf8_lossy(bytes?),
                };
                let line = text.lines().position(|line| rule.pattern.is_in(line));
                found = found.or(line.map(|line| format!("{source}, line {}", line + 1)));
            }
            let places = || rule.sources.iter().map(Source::to_string).collect::<Vec<_>>().join(" or ");
            match (rule.required, found) {
                (true, None) => {
                    return Err(Cause::Pattern.because(format!("{} is not in {}", rule.pattern, places())));
                }
                (false, Some(place)) => {
                    return Err(Cause::Pattern.because(format!("{} is in {place}", rule.pattern)));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Adds what was printed, and tells a failure that the machine caused from one that θ did.
pub(super) fn conclude(outcome: Outcome, stdout: &[u8], stderr: &[u8], scratch: &Scratch) -> Outcome {
    let printed = child::printed(stdout, stderr, LINES_SHOWN);
    let end = String::from_utf8_lossy(&stderr[stderr.len().saturating_sub(4096)..]);
    match outcome {
        Outcome::Done(readings, _) => Outcome::Done(readings, printed),
        Outcome::Failed(_) if scratch.is_full() => {
            Outcome::Lost(format!("the disk of {} is full", scratch.path().display()))
        }
        Outcome::Failed(failure) => {
            match MACHINE_FAULTS.iter().find(|fault| end.contains(*fault) || printed.contains(*fault)) {
                Some(fault) => Outcome::Lost(format!("the program reported \"{fault}\"")),
                None => Outcome::Failed(Failure { printed, ..failure }),
            }
        }
        lost => lost,
    }
}

fn killed_from_outside(status: ExitStatus) -> bool {
    // A launcher script passes its child's signal on as 128 + its number.
    let signal = status.signal().or(status.code().map(|code| code - 128));
    [Signal::KILL, Signal::TERM, Signal::HUP, Signal::INT, Signal::XFSZ]
        .iter()
        .any(|known| Some(known.as_raw()) == signal)
}

/// A shortage may pass; any other failure to start would recur in every run.
pub(super) fn lost(error: &io::Error) -> Result<Outcome, String> {
    let shortages =
        [Errno::NOSPC, Errno::DQUOT, Errno::MFILE, Errno::NFILE, Errno::AGAIN, Errno::NOMEM, Errno::FBIG];
    let passing = [Errno::TXTBSY, Errno::IO, Errno::STALE, Errno::NOTEMPTY];
    let message = format!("the program could not be started: {error}");
    match Errno::from_io_error(error) {
        Some(errno) if shortages.contains(&errno) || passing.contains(&errno) => {
            Ok(Outcome::Unstarted(message))
        }
        Some(Errno::NOEXEC | Errno::NOENT) => {
            Err(format!("{message}; a script needs a valid `#!` line, with Unix line ends"))
        }
        _ => Err(message),
    }
}
