//! Finds and ends all that a run has started, in whichever process group or session it has gone to.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

/// The time between SIGTERM and SIGKILL. `mpirun` and `srun` need it to end their ranks on other nodes.
const GRACE: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(20);

/// The processes that are in a group or have a mark in their environment, and the descendants of those.
pub struct Descendants {
    pub group: Option<Pid>,
    /// The beginning of an entry of the environment, and its closing NUL if it is the whole entry.
    pub mark: String,
}

/// Linux does not repeat a number at one time.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Identity {
    pid: i32,
    started: u64,
}

struct Process {
    identity: Identity,
    parent: i32,
    group: i32,
}

/// `None` if it has ended.
fn process(pid: i32) -> Option<Process> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The program's name, in brackets, may hold anything.
    let after_name = str::from_utf8(&stat[memchr::memrchr(b')', &stat)? + 1..]).ok()?;
    let fields: Vec<&str> = after_name.split_whitespace().collect();
    fields.first().filter(|state| !["Z", "X"].contains(state))?;
    let identity = Identity { pid, started: fields.get(19)?.parse().ok()? };
    Some(Process { identity, parent: fields[1].parse().ok()?, group: fields[2].parse().ok()? })
}

/// Every process, or `None` on a system that has no /proc.
fn processes() -> Option<Vec<Process>> {
    let entries = std::fs::read_dir("/proc").ok()?.flatten();
    Some(entries.filter_map(|entry| process(entry.file_name().to_str()?.parse().ok()?)).collect())
}

fn send(signal: Signal, processes: &HashSet<Identity>) {
    for pid in processes.iter().filter_map(|one| Pid::from_raw(one.pid)) {
        kill_process(pid, signal).ok();
    }
}

impl Descendants {
    /// The descendants that are alive. An orphan with no mark is found only if it was `known` before.
    fn find(&self, known: &HashSet<Identity>) -> Option<HashSet<Identity>> {
        let is_marked = |pid: i32| {
            std::fs::read(format!("/proc/{pid}/environ"))
                .is_ok_and(|environment| memchr::memmem::find(&environment, self.mark.as_bytes()).is_some())
        };
        let group = self.group.map(|group| group.as_raw_nonzero().get());
        let (mut found, mut others): (Vec<Process>, Vec<Process>) =
            processes()?.into_iter().partition(|one| {
                known.contains(&one.identity) || Some(one.group) == group || is_marked(one.identity.pid)
            });
        let mut next = 0;
        while let Some(parent) = found.get(next).map(|one| one.identity.pid) {
            found.extend(others.extract_if(.., |one| one.parent == parent));
            next += 1;
        }
        Some(found.into_iter().map(|one| one.identity).collect())
    }

    fn signal_group(&self, signal: Signal) {
        self.group.map(|group| kill_process_group(group, signal));
    }

    /// Blocks until they have ended, for little longer than the grace.
    pub fn end(&self) {
        let Some(mut alive) = self.find(&HashSet::new()) else {
            if self.group.is_some() {
                self.signal_group(Signal::TERM);
                std::thread::sleep(GRACE);
            }
            return self.signal_group(Signal::KILL);
        };
        // A stopped process acts on no signal until it goes on.
        [Signal::TERM, Signal::CONT].into_iter().for_each(|signal| send(signal, &alive));
        let began = Instant::now();
        while !alive.is_empty() && began.elapsed() < 2 * GRACE {
            if began.elapsed() > GRACE {
                send(Signal::KILL, &alive);
            }
            std::thread::sleep(PAUSE.max(began.elapsed() / 8));
            alive = self.find(&alive).unwrap_or_default();
        }
    }
}

/// Ends a process group, all that it has started, and whatever has the variable `mark` in its environment.
pub fn end_process_group(leader: u32, mark: &str) {
    Descendants { group: Pid::from_raw(leader as i32), mark: format!("{mark}=") }.end();
}
