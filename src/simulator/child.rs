//! Child processes, each in a group of its own that is ended whole.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use crate::error::excerpt;

/// How long to wait for pipes held open by a process that has left its group.
const PIPE_GRACE: Duration = Duration::from_secs(2);
const SLOT_BYTES: usize = 12;

/// Ends the live groups if simfer is killed outright and cannot do so itself.
///
/// A shell waits for the end of a pipe from this process, then kills the groups listed in an unnamed file.
#[derive(Clone)]
pub struct Guardian(Arc<Watch>);

struct Watch {
    shell: Option<(std::process::Child, File)>,
    taken: Mutex<Vec<bool>>,
}

impl Guardian {
    /// Simulations can run without one, so a failure to start it is no error.
    pub fn start() -> Self {
        let start = || -> io::Result<_> {
            let list = tempfile::tempfile()?;
            let mut shell = std::process::Command::new("/bin/sh");
            shell.args([
                "-c",
                "read -r _; for group in $(cat <&2); do kill -s KILL -- \"-$group\" 2>&-; done",
            ]);
            shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(list.try_clone()?).process_group(0);
            Ok((shell.spawn()?, list))
        };
        Self(Arc::new(Watch { shell: start().ok(), taken: Mutex::default() }))
    }

    fn enlist(&self, group: Pid) -> usize {
        let mut taken = self.0.taken.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = taken.iter().position(|taken| !taken).unwrap_or(taken.len());
        if slot == taken.len() {
            taken.push(true)
        } else {
            taken[slot] = true
        }
        self.write(slot, &group.as_raw_nonzero().to_string());
        slot
    }

    fn release(&self, slot: usize) {
        self.write(slot, "");
        self.0.taken.lock().unwrap_or_else(PoisonError::into_inner)[slot] = false;
    }

    fn write(&self, slot: usize, text: &str) {
        if let Some((_, list)) = &self.0.shell {
            list.write_all_at(format!("{text:SLOT_BYTES$}").as_bytes(), (slot * SLOT_BYTES) as u64).ok();
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some((shell, _)) = &mut self.shell {
            shell.wait().ok();
        }
    }
}

/// Kills a process group when dropped, so that no way out of a run leaves it behind.
pub struct Group {
    leader: Pid,
    slot: usize,
    guardian: Guardian,
}

impl Drop for Group {
    fn drop(&mut self) {
        kill_process_group(self.leader, Signal::KILL).ok();
        self.guardian.release(self.slot);
    }
}

pub fn spawn(mut command: Command, stdin: Stdio, guardian: &Guardian) -> io::Result<(Child, Group)> {
    let child =
        command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).spawn()?;
    let leader = child.id().and_then(|id| Pid::from_raw(id as i32)).ok_or(io::ErrorKind::NotFound)?;
    Ok((child, Group { leader, slot: guardian.enlist(leader), guardian: guardian.clone() }))
}

pub enum Ending {
    Exited(ExitStatus),
    TimedOut,
    TooLarge,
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
    timeout: Option<Duration>,
    most_bytes: usize,
    guardian: &Guardian,
) -> io::Result<Ended> {
    let (mut child, group) = spawn(command, input.map_or_else(Stdio::null, |_| Stdio::piped()), guardian)?;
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
            tokio::try_join!(feed, drain(out, &mut stdout, most_bytes), drain(err, &mut stderr, most_bytes))
        };
        let (mut pipes, mut drained) = (std::pin::pin!(pipes), None);
        let mut deadline = std::pin::pin!(after(timeout));
        let ending = loop {
            tokio::select! {
                biased;
                result = &mut pipes, if drained.is_none() => if drained.insert(result).is_err() {
                    break Ending::TooLarge;
                },
                status = child.wait() => break Ending::Exited(status?),
                () = &mut deadline => break Ending::TimedOut,
            }
        };
        drop(group);
        if drained.is_none() {
            drained = tokio::time::timeout(PIPE_GRACE, pipes).await.ok();
        }
        if matches!(drained, Some(Err(Overflow))) { Ending::TooLarge } else { ending }
    };
    child.wait().await?;
    Ok(Ended { ending, stdout, stderr })
}

/// Ends after the timeout, or never.
pub async fn after(timeout: Option<Duration>) {
    match timeout {
        Some(timeout) => tokio::time::sleep(timeout).await,
        None => std::future::pending().await,
    }
}

struct Overflow;

async fn drain(
    pipe: Option<impl AsyncRead + Unpin>,
    bytes: &mut Vec<u8>,
    most: usize,
) -> Result<(), Overflow> {
    if let Some(pipe) = pipe {
        bytes.reserve(4096);
        pipe.take(most as u64 + 1).read_to_end(bytes).await.ok();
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
