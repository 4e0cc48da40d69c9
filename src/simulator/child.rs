//! Runs a child process to its end, and shows what it printed.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::Guardian;
use super::clock::{Clock, GivenUp};
use crate::base::error::excerpt;

/// How long to wait for pipes held open by a process that has left its group.
const PIPE_GRACE: Duration = Duration::from_secs(2);

pub enum Ending {
    Exited(ExitStatus),
    TimedOut,
    TooLarge,
    /// It was stopped for using the terminal, where nobody would answer it.
    Terminal,
}

impl From<GivenUp> for Ending {
    fn from(why: GivenUp) -> Self {
        match why {
            GivenUp::TimedOut => Self::TimedOut,
            GivenUp::Terminal => Self::Terminal,
        }
    }
}

pub struct Ended {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// Runs a command to its end, reading at most `most_bytes` from each of stdout and stderr.
pub async fn run(
    command: Command,
    input: Option<&[u8]>,
    clock: &Clock,
    most_bytes: usize,
    guardian: &Guardian,
) -> io::Result<Ended> {
    let (mut child, mut group) =
        guardian.spawn(command, input.map_or_else(Stdio::null, |_| Stdio::piped()))?;
    let (stdin, out, err) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let ending = {
        let feed = async {
            if let Some((mut pipe, input)) = stdin.zip(input) {
                // A program need not read all of its input.
                pipe.write_all(input).await.ok();
            }
            Ok(())
        };
        let pipes = async {
            tokio::try_join!(
                feed,
                drain(out, &mut stdout, most_bytes, None),
                drain(err, &mut stderr, most_bytes, Some(clock))
            )
        };
        let (mut pipes, mut drained) = (std::pin::pin!(pipes), None);
        let mut deadline = std::pin::pin!(clock.given_up(group.leader));
        let ending = loop {
            tokio::select! {
                biased;
                result = &mut pipes, if drained.is_none() => if drained.insert(result).is_err() {
                    break Ending::TooLarge;
                },
                status = child.wait() => break Ending::Exited(status?),
                why = &mut deadline => break why.into(),
            }
        };
        let rest = async {
            if drained.is_none() {
                drained = tokio::time::timeout(PIPE_GRACE, pipes).await.ok();
            }
        };
        if matches!(ending, Ending::Exited(_)) {
            group.close();
            rest.await;
            if drained.is_none() {
                group.end().await;
            }
        } else {
            tokio::join!(group.end(), rest);
        }
        if matches!(drained, Some(Err(Overflow))) { Ending::TooLarge } else { ending }
    };
    child.wait().await?;
    Ok(Ended { ending, stdout, stderr: clock.without_announcements(stderr) })
}

struct Overflow;

async fn drain(
    pipe: Option<impl AsyncRead + Unpin>,
    bytes: &mut Vec<u8>,
    most: usize,
    clock: Option<&Clock>,
) -> Result<(), Overflow> {
    if let Some(mut pipe) = pipe.map(|pipe| pipe.take(most as u64 + 1)) {
        bytes.reserve(4096);
        while pipe.read_buf(bytes).await.is_ok_and(|count| count > 0) {
            clock.inspect(|clock| clock.hear(bytes));
        }
    }
    if bytes.len() > most { Err(Overflow) } else { Ok(()) }
}

/// A name with a slash is relative to `directory`; any other is sought on the PATH.
pub fn find_program(name: &str, directory: &Path) -> Result<PathBuf, String> {
    which::which_in(name, std::env::var_os("PATH"), directory).map_err(|_| {
        let (path, name) = (directory.join(name), excerpt(name));
        match (path.is_file(), name.contains('/')) {
            (true, true) => format!("{} is not executable; try `chmod +x`", path.display()),
            (true, false) => {
                format!("`{name}` is not on the PATH; for the file beside the workflow, write `./{name}`")
            }
            (false, _) if name.contains(' ') => {
                format!(
                    "there is no program `{name}`; give the program and each argument as separate list items"
                )
            }
            (false, true) => format!("there is no program `{name}` in {}", directory.display()),
            (false, false) => format!("there is no program `{name}` on the PATH"),
        }
    })
}

/// A command as one would type it into a shell.
pub fn shown(arguments: &[impl AsRef<str>]) -> String {
    let plain = |c: char| c.is_alphanumeric() || "+-./:=_,@%".contains(c);
    let quote = |word: &str| {
        if !word.is_empty() && word.chars().all(plain) {
            word.to_owned()
        } else {
            format!("'{}'", word.replace('\'', "'\\''"))
        }
    };
    arguments.iter().map(|argument| quote(argument.as_ref())).collect::<Vec<_>>().join(" ")
}

/// Fortran's run-time libraries print the cause, and then a list of addresses.
fn without_backtrace(stderr: &[u8]) -> &[u8] {
    let headings = ["Error termination. Backtrace:", "Backtrace for this error:", "Image              PC"];
    let start = headings.iter().find_map(|heading| memchr::memmem::rfind(stderr, heading.as_bytes()));
    &stderr[..start.unwrap_or(stderr.len())]
}

/// The last `count` lines of each stream, indented for a message.
pub fn printed(stdout: &[u8], stderr: &[u8], count: usize) -> String {
    let mut shown = Vec::new();
    for (name, bytes) in [("stdout", stdout), ("stderr", without_backtrace(stderr))] {
        let text = String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(500 * count)..]);
        let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        if !lines.is_empty() {
            shown.push(format!("  {name} ends:"));
            shown.extend(
                lines[lines.len().saturating_sub(count)..]
                    .iter()
                    .map(|line| format!("    {}", excerpt(line))),
            );
        }
    }
    if shown.is_empty() { "  it printed nothing".to_owned() } else { shown.join("\n") }
}
