//! Sees to it that no process of a simulator outlives its run, or simfer.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

use super::descendants::Descendants;

const SLOT_BYTES: usize = 12;
/// Waits for the end of its input, then ends the groups that its stderr lists and the processes that have the variable `$0`.
const LAST_RESORT: &str = r#"read -r _; groups=$(cat <&2); exec 2>&-
for signal in TERM KILL; do
  for group in $groups; do kill -s $signal -- "-$group"; done
  marked=$(grep -lF "$0=" /proc/[0-9]*/environ | cut -d/ -f3)
  for process in $marked; do kill -s $signal "$process"; done
  [ $signal = KILL ] || [ -z "$groups$marked" ] || sleep 1
done"#;

/// Starts each run in a group of its own, with a variable in its environment that its descendants inherit.
///
/// Those that are left end when it is dropped. If simfer is killed outright, a shell that waits on a pipe from it ends them.
#[derive(Clone)]
pub struct Guardian(Arc<GuardianState>);

struct GuardianState {
    variable: String,
    runs: AtomicU64,
    /// With the unnamed file that lists the live groups.
    shell: Option<(std::process::Child, File)>,
    taken: Mutex<Vec<bool>>,
    /// Each ends a run that was abandoned.
    endings: Mutex<Vec<JoinHandle<()>>>,
}

impl Guardian {
    /// Simulations can run without its shell, so a failure to start that is no error.
    pub fn start() -> Self {
        let variable = format!("SIMFER_RUN_{:016X}", rand::random::<u64>());
        let start = || -> io::Result<_> {
            let list = tempfile::tempfile()?;
            let mut shell = std::process::Command::new("/bin/sh");
            shell.args(["-c", LAST_RESORT, &variable]);
            shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(list.try_clone()?).process_group(0);
            Ok((shell.spawn()?, list))
        };
        let (shell, (runs, taken, endings)) = (start().ok(), Default::default());
        Self(Arc::new(GuardianState { variable, runs, shell, taken, endings }))
    }

    pub fn spawn(&self, mut command: Command, stdin: Stdio) -> io::Result<(Child, ProcessGroup)> {
        let run = self.0.runs.fetch_add(1, Ordering::Relaxed);
        command.env(&self.0.variable, run.to_string()).process_group(0);
        let child = command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let leader = child.id().and_then(|id| Pid::from_raw(id as i32)).ok_or(io::ErrorKind::NotFound)?;
        Ok((
            child,
            ProcessGroup { leader, run, slot: self.enlist(leader), is_over: false, guardian: self.clone() },
        ))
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

impl Drop for GuardianState {
    fn drop(&mut self) {
        for ending in self.endings.get_mut().unwrap_or_else(PoisonError::into_inner).drain(..) {
            ending.join().ok();
        }
        if *self.runs.get_mut() > 0 {
            Descendants { group: None, mark: format!("{}=", self.variable) }.end();
        }
        if let Some((shell, _)) = &mut self.shell {
            shell.kill().and_then(|()| shell.wait()).ok();
        }
    }
}

/// One run's processes. They are ended when it is dropped, so that no way out of a run leaves them behind.
pub struct ProcessGroup {
    pub leader: Pid,
    run: u64,
    slot: usize,
    is_over: bool,
    guardian: Guardian,
}

impl ProcessGroup {
    fn descendants(&self) -> Descendants {
        let mark = format!("{}={}\0", self.guardian.0.variable, self.run);
        Descendants { group: Some(self.leader).filter(|_| !self.is_over), mark }
    }

    /// Ends the group after its program has exited. What has left the group may be a server that other runs share, so it
    /// stays for now.
    pub fn close(&mut self) {
        kill_process_group(self.leader, Signal::KILL).ok();
        self.is_over = true;
    }

    /// Ends all of its descendants.
    pub async fn end(&mut self) {
        let descendants = self.descendants();
        tokio::task::spawn_blocking(move || descendants.end()).await.ok();
        self.is_over = true;
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if !self.is_over {
            // On a thread, so that the graces of many runs pass together.
            let descendants = self.descendants();
            match std::thread::Builder::new().spawn(move || descendants.end()) {
                Ok(ending) => {
                    let mut endings = self.guardian.0.endings.lock().unwrap_or_else(PoisonError::into_inner);
                    endings.retain(|ending| !ending.is_finished());
                    endings.push(ending);
                }
                Err(_) => self.close(),
            }
        }
        self.guardian.release(self.slot);
    }
}
