//! `executor`: where the simulations run.

use super::entry::Entry;
use crate::base::error::Result;
use crate::base::limits;
use crate::simulator::executor::slurm::Slurm;

const SLURM_KEYS: [&str; 12] = [
    "jobs",
    "cpus",
    "workers",
    "ranks",
    "partition",
    "account",
    "time",
    "memory",
    "name",
    "args",
    "setup",
    "allocation",
];
/// Keys that are passed on as they were typed, with their options.
const PASSED_ON: [(&str, &str); 5] = [
    ("partition", "partition"),
    ("account", "account"),
    ("time", "time"),
    ("memory", "mem"),
    ("name", "job-name"),
];
/// Options of `sbatch` with which simfer could not follow its jobs, in their long and short forms.
const RESERVED: [(&str, &str); 7] = [
    ("--array", "-a"),
    ("--output", "-o"),
    ("--chdir", "-D"),
    ("--clusters", "-M"),
    ("--wait", "-W"),
    ("--wrap", "--wrap"),
    ("--test-only", "--test-only"),
];

/// The number of local workers, and the cluster's settings.
pub fn executor(entry: &Entry) -> Result<(Option<usize>, Option<Slurm>)> {
    if entry.value == "local" {
        return Ok((None, None));
    } else if !entry.value.is_object() {
        return Err(entry.expected("`local`, `{local: {workers: N}}` or `{slurm: {jobs: N}}`"));
    }
    match &entry.allow(&["local", "slurm"])?.entries()?[..] {
        [] => Ok((None, None)),
        [("local", local)] => Ok((
            local.allow(&["workers"])?.optional("workers", |count| count.count(1..=limits::WORKERS))?,
            None,
        )),
        [(_, settings)] => Ok((None, Some(slurm(settings)?))),
        _ => Err(entry.fail("give `local` or `slurm`, and not both")),
    }
}

fn slurm(entry: &Entry) -> Result<Slurm> {
    entry.allow(&SLURM_KEYS)?;
    let count = |key| entry.optional(key, |count| count.count(1..=limits::WORKERS));
    let (ranks, workers) = (count("ranks")?.unwrap_or(1), count("workers")?);
    let cpus = count("cpus")?.or(workers).unwrap_or(1);
    if ranks > 1 && workers.is_some_and(|workers| workers > 1) {
        return Err(entry
            .require("workers")?
            .fail("with `ranks`, a task runs one simulation at a time; raise `jobs`"));
    }
    let mut options = Vec::new();
    for (key, option) in PASSED_ON {
        let text =
            |entry: &Entry| if key == "time" { time_limit(entry) } else { Ok(entry.text()?.to_owned()) };
        options.extend(entry.optional(key, text)?.map(|value| format!("--{option}={value}")));
    }
    options.extend(entry.list("args", argument)?);
    Ok(Slurm {
        jobs: entry.require("jobs")?.count(1..=limits::JOBS)?,
        cpus,
        workers: workers.unwrap_or(if ranks > 1 { 1 } else { cpus }),
        ranks,
        options,
        setup: entry.list("setup", |line| Ok(line.text()?.to_owned()))?,
        uses_allocation: entry.optional("allocation", Entry::flag)?.unwrap_or(true),
    })
}

/// In one of Slurm's own forms, or else as any other time in a workflow.
fn time_limit(entry: &Entry) -> Result<String> {
    match entry.text()? {
        own if own.chars().all(|c| c.is_ascii_digit() || ":-".contains(c)) => Ok(own.to_owned()),
        _ => Ok((entry.duration()?.as_secs_f64() / 60.0).ceil().to_string()),
    }
}

fn argument(entry: &Entry) -> Result<String> {
    let word = entry.text()?;
    let name = word.split('=').next().unwrap_or_default();
    // `sbatch` takes the beginning of a long option for the whole, and short ones that have no value may share a dash.
    let last_short =
        format!("-{}", word.strip_prefix('-').unwrap_or(word).trim_start_matches(['H', 'O', 'Q', 's', 'v']));
    if RESERVED
        .iter()
        .any(|(long, short)| (name.len() > 2 && long.starts_with(name)) || last_short.starts_with(short))
    {
        Err(entry.fail("simfer sets this option itself, or could not follow a job that had it"))
    } else if !word.starts_with('-') || name.contains(' ') {
        Err(entry
            .expected("one option in each item, with any value after `=`, as in `[--qos=long, --exclusive]`"))
    } else {
        Ok(word.to_owned())
    }
}
