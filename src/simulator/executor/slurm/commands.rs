//! Slurm's commands.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use super::replies::{Listing, Refusal};
use super::submission::{SCRIPT, STEP_LOG};

/// Slurm's own default, for a controller that does not say.
const ARRAY_SIZE: usize = 1001;
/// With these, jobs would be hidden from the listing or from a cancellation, or `sbatch` would not return.
const MISLEADING: [&str; 4] = ["SQUEUE_", "SCANCEL_", "SBATCH_CLUSTERS", "SBATCH_WAIT"];
/// These tell of the job that simfer runs in, and would clash with the request of a new one.
const OF_OUTER_JOB: [&str; 5] =
    ["SLURM_MEM_PER_", "SLURM_CPU_BIND", "SLURM_CPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_NTASKS_PER_"];

/// By a submission's directory, or a step's name, and the task's index if the line is of one task.
pub type QueueListing = HashMap<(PathBuf, Option<usize>), Listing>;

/// In a group of its own, so that Ctrl-C does not leave it unknown whether a job was submitted.
fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    remove_variables(&mut command, &MISLEADING);
    command.stdin(Stdio::null()).process_group(0);
    command
}

fn remove_variables(command: &mut Command, prefixes: &[&str]) {
    for (name, _) in std::env::vars_os() {
        if prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
}

fn unstarted(command: &Command, error: &std::io::Error) -> Refusal {
    Refusal(format!(
        "cannot run `{}` ({error}); start simfer where Slurm's commands work",
        command.get_program().display()
    ))
}

fn ask(command: &mut Command) -> Result<String, Refusal> {
    let output = command.output().map_err(|error| unstarted(command, &error))?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(Refusal(text(&output.stderr))) }
}

/// The most tasks that an array may have.
pub fn array_size() -> usize {
    let config = ask(command("scontrol").args(["show", "config"])).unwrap_or_default();
    let setting = |name: &str| {
        config
            .split(name)
            .nth(1)?
            .trim_start_matches([' ', '='])
            .split(|c: char| !c.is_ascii_digit())
            .next()?
            .parse()
            .ok()
    };
    setting("MaxArraySize").unwrap_or(ARRAY_SIZE).min(setting("max_array_tasks").unwrap_or(usize::MAX)).max(1)
}

/// Returns the job's id. A task that ends early is submitted again by simfer, with only what it has left.
pub fn submit(directory: &Path, tasks: usize, request: &[String]) -> Result<String, Refusal> {
    let mut sbatch = command("sbatch");
    remove_variables(&mut sbatch, &OF_OUTER_JOB);
    sbatch.args(request).args([
        "--parsable",
        "--no-requeue",
        "--output=%a.log",
        &format!("--array=0-{}", tasks - 1),
    ]);
    ask(sbatch.arg("--chdir").arg(directory).arg(directory.join(SCRIPT)))
}

/// One task on each node of this allocation, with all of that node's CPUs. The step is named after its directory.
pub fn start_step(directory: &Path, nodes: usize) -> Result<Child, Refusal> {
    let mut srun = command("srun");
    remove_variables(&mut srun, &["SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_TRES_PER_TASK"]);
    srun.args([format!("--nodes={nodes}"), format!("--ntasks={nodes}")]);
    srun.args([
        "--ntasks-per-node=1",
        "--overlap",
        "--export=ALL",
        "--cpu-bind=none",
        "--mpi=none",
        "--kill-on-bad-exit=0",
        "--wait=0",
        "--output=%t.log",
    ]);
    srun.arg("--job-name")
        .arg(directory.file_name().unwrap_or_default())
        .args(["bash", SCRIPT])
        .current_dir(directory);
    File::create(directory.join(STEP_LOG))
        .and_then(|log| srun.stdout(Stdio::null()).stderr(log).spawn())
        .map_err(|error| unstarted(&srun, &error))
}

/// All of this user's jobs, in one call. Slurm lists a job for some minutes after it ends, so `sacct` is not needed.
pub fn queue(with_steps: bool) -> Result<QueueListing, Refusal> {
    let list = |options: &[&str]| ask(command("squeue").args(["--me", "--all", "--noheader"]).args(options));
    let mut queue = parse_jobs(&list(&["--array", "--states=all", "--format=%i|%K|%T|%r|%Z"])?);
    if with_steps {
        for (id, name) in
            list(&["--steps", "--format=%i|%j"])?.lines().filter_map(|line| line.split_once('|'))
        {
            queue.insert(
                (name.into(), None),
                Listing { id: id.to_owned(), state: "RUNNING".to_owned(), ..Listing::default() },
            );
        }
    }
    Ok(queue)
}

fn parse_jobs(lines: &str) -> QueueListing {
    let entry = |line: &str| {
        let [id, index, state, reason, directory] = *line.splitn(5, '|').collect::<Vec<_>>() else {
            return None;
        };
        Some((
            (directory.into(), index.parse().ok()),
            Listing {
                id: id.to_owned(),
                state: state.to_owned(),
                reason: reason.to_owned(),
                ..Listing::default()
            },
        ))
    };
    lines.lines().filter_map(entry).collect()
}

/// Whether any node is down or drained. It is taken to be so if Slurm does not say.
pub fn has_nodes_out_of_service() -> bool {
    ask(command("sinfo").args(["--noheader", "--list-reasons"])).map_or(true, |nodes| !nodes.is_empty())
}

pub fn cancel(ids: &[String]) -> Result<(), Refusal> {
    ids.chunks(1000).try_for_each(|ids| ask(command("scancel").arg("--quiet").args(ids)).map(drop))
}

/// As in `ExitCode=7:0`, which is the code and then the signal.
pub fn exit_code(id: &str) -> Option<String> {
    let facts = ask(command("scontrol").args(["show", "job", id])).ok()?;
    facts.split_whitespace().find(|fact| fact.starts_with("ExitCode=")).map(str::to_owned)
}
