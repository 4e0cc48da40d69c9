//! A run of simfer in a process of its own, so that its time and memory are its alone.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::str::FromStr;
use std::time::{Duration, Instant};

use rand::SeedableRng;
use serde::{Deserialize, Serialize};
use simfer::{Run, Workflow};

use crate::case::{Simulator, WORKFLOW};
use crate::draws::read_text;
use crate::problems::{self, Folders};
use crate::{Fallible, Rng, memory};

const OUT: &str = "out";
const ENDING: &str = "ending.json";
const LOG: &str = "stderr.txt";
const POLL: Duration = Duration::from_millis(10);
/// The unit of the times in /proc.
const TICKS_PER_SECOND: f64 = 100.0;

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub problem: String,
    pub seed: u64,
    pub folders: Folders,
    pub changes: Vec<Change>,
    /// Holds the workflow, and takes the results.
    pub folder: PathBuf,
}

/// A value in YAML for a dotted key of the workflow.
#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    key: String,
    value: String,
}

impl FromStr for Change {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
        Ok(Self { key: key.to_owned(), value: value.to_owned() })
    }
}

pub struct Finished {
    pub summary: Summary,
    pub usage: Usage,
    pub wall_seconds: f64,
    pub posterior: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub enum Failure {
    Refused(String),
    Failed(String),
    TimedOut,
}

/// The part of summary.json that is reported.
#[derive(Deserialize)]
pub struct Summary {
    pub simulations: usize,
    pub verdict: String,
    pub warnings: Vec<Warning>,
    pub likelihood: Option<String>,
}

#[derive(Deserialize)]
pub struct Warning {
    pub code: String,
}

/// Linux alone reports these. They leave out the programs that simfer starts.
#[derive(Serialize, Deserialize)]
pub struct Usage {
    pub processor_seconds: Option<f64>,
    pub peak_megabytes: Option<f64>,
}

impl Job {
    /// Runs the job in a child, and waits for it.
    pub fn spawn(&self, timeout: Duration) -> Fallible<Result<Finished, Failure>> {
        let out = self.folder.join(OUT);
        // simfer would resume an earlier run.
        if out.exists() {
            fs::remove_dir_all(&out)?;
        }
        let started = Instant::now();
        let mut child = Command::new(std::env::current_exe()?)
            .args(["--child", &serde_json::to_string(self)?])
            .stdin(Stdio::null())
            .stderr(File::create(self.folder.join(LOG))?)
            .spawn()?;
        let status = loop {
            if let Some(status) = child.try_wait()? {
                break status;
            } else if started.elapsed() > timeout {
                child.kill()?;
                child.wait()?;
                return Ok(Err(Failure::TimedOut));
            }
            std::thread::sleep(POLL);
        };
        let wall_seconds = started.elapsed().as_secs_f64();
        if !status.success() {
            let printed = read_text(&self.folder.join(LOG))?;
            return Ok(Err(Failure::Failed(format!("{status}: {}", printed.trim()))));
        }
        let ending: Result<Usage, Failure> = serde_json::from_str(&read_text(&self.folder.join(ENDING))?)?;
        Ok(match ending {
            Ok(usage) => {
                let summary = serde_json::from_str(&read_text(&out.join("summary.json"))?)?;
                Ok(Finished { summary, usage, wall_seconds, posterior: out.join("posterior.csv") })
            }
            Err(failure) => Err(failure),
        })
    }

    /// The child's side.
    pub fn execute(&self) -> Fallible<()> {
        let case = problems::matching(&self.problem)?[0].case(self.seed, &self.folders)?;
        let ending = match self.infer(case.simulator) {
            Ok(()) => Ok(Usage { processor_seconds: processor_seconds(), peak_megabytes: peak_megabytes() }),
            Err(error) if error.is_bad_input() => Err(Failure::Refused(error.to_string())),
            Err(error) => Err(Failure::Failed(error.to_string())),
        };
        Ok(fs::write(self.folder.join(ENDING), serde_json::to_string(&ending)?)?)
    }

    fn infer(&self, simulator: Simulator) -> simfer::Result<()> {
        let mut workflow = Workflow::from_file(self.folder.join(WORKFLOW))?;
        for Change { key, value } in &self.changes {
            workflow = workflow.set(key, value)?;
        }
        let mut run = Run::new(workflow).seed(self.seed).out(self.folder.join(OUT));
        if let Simulator::InRust(simulate) = simulator {
            run = run.simulator(move |theta: &[f64], seed: u32| {
                simulate(theta, &mut Rng::seed_from_u64(seed.into()))
            });
        }
        run.execute().map(drop)
    }
}

fn processor_seconds() -> Option<f64> {
    let stat = fs::read_to_string("/proc/self/stat").ok()?;
    // The command's name may hold spaces. `utime` and `stime` are the 12th and 13th fields after it.
    let fields = stat.rsplit_once(')')?.1.split_whitespace();
    let ticks: Option<f64> = fields.skip(11).take(2).map(|field| field.parse::<f64>().ok()).sum();
    Some(ticks? / TICKS_PER_SECOND)
}

fn peak_megabytes() -> Option<f64> {
    Some(memory::peak().strip_suffix(" kB")?.parse::<f64>().ok()? / 1024.0)
}
