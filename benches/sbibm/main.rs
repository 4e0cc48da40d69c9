//! The sbibm benchmark through the real engine, beside the published scores. See docs/benchmarks.md.

mod published;
mod scorer;
mod tasks;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use clap::Parser;
use nalgebra::DMatrix;
use rayon::prelude::*;
use simfer::{Run, Workflow};

use published::Published;
use tasks::Task;

type Fallible<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The rounds in which the benchmark's paper ran sequential methods.
const PEER_ROUNDS: &str = "10";

#[derive(Parser)]
struct Options {
    /// The benchmark's data: TASK/N/observation.csv and the rest
    folder: PathBuf,
    /// [default: all ten]
    #[arg(long, value_delimiter = ',')]
    tasks: Vec<String>,
    #[arg(long, value_delimiter = ',', default_value = "1000,10000")]
    budgets: Vec<usize>,
    #[arg(long, value_delimiter = ',', default_value = "1,2,3,4,5")]
    observations: Vec<usize>,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// A command that prints the C2ST, given REFERENCE.csv DRAWS.csv [default: a quick scorer]
    #[arg(long)]
    judge: Option<String>,
    /// A command to time beside simfer, given TASK OBSERVATION.csv SIMULATIONS ROUNDS DRAWS.csv THREADS.
    /// Its last line is JSON, with its seconds under `total`
    #[arg(long)]
    peer: Option<String>,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

/// One posterior.
struct Trial {
    reference: PathBuf,
    draws: PathBuf,
    seconds: f64,
    warnings: Vec<String>,
}

fn main() -> Fallible<()> {
    let mut options = Options::parse();
    if options.tasks.is_empty() {
        options.tasks = tasks::SMALL.iter().chain(&tasks::WIDE).map(|name| (*name).to_owned()).collect();
    }
    let published = Published::read(&options.folder)?;
    for &budget in &options.budgets {
        println!(
            "\n{budget} simulations\n{:24} {:>6} {:>9} {:>8}  each observation",
            "task", "C2ST", "published", "seconds"
        );
        let (mut small, mut speed_ups) = ([Vec::new(), Vec::new()], Vec::new());
        for task in &options.tasks {
            let best = published.best(task, budget, &options.observations);
            let (score, seconds) = options
                .row(task, best, |observation, out| options.run_simfer(task, observation, budget, out))?;
            if tasks::SMALL.contains(&task.as_str()) {
                small.iter_mut().zip([score, best]).for_each(|(scores, score)| scores.push(score));
            }
            if let Some(peer) = &options.peer {
                let run = |observation, out: &Path| options.run_peer(peer, task, observation, budget, out);
                speed_ups.push((options.row("  the peer", best, run)?.1 / seconds).ln());
            }
        }
        println!(
            "{:24} {:6.3} {:9.3}",
            format!("mean of {} small", small[0].len()),
            mean(&small[0]),
            mean(&small[1])
        );
        // Linux alone reports it.
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        if let Some(peak) = status.lines().find_map(|line| line.strip_prefix("VmHWM:")) {
            println!("peak memory so far: {}", peak.trim());
        }
        if !speed_ups.is_empty() {
            println!("{:.0} times faster than the peer (geometric mean)", mean(&speed_ups).exp());
        }
    }
    Ok(())
}

impl Options {
    /// Prints one method's row of the table, and returns its mean score and seconds.
    fn row(
        &self,
        label: &str,
        best: f64,
        run: impl Fn(usize, &Path) -> Fallible<Trial>,
    ) -> Fallible<(f64, f64)> {
        let scratch = tempfile::tempdir()?;
        let trials = self
            .observations
            .iter()
            .map(|observation| run(*observation, &scratch.path().join(observation.to_string())));
        let trials: Vec<Trial> = trials.collect::<Fallible<_>>()?;
        let scores: Vec<f64> = trials.par_iter().map(|trial| self.score(trial)).collect::<Fallible<_>>()?;
        let seconds = mean(&trials.iter().map(|trial| trial.seconds).collect::<Vec<_>>());
        let warnings: Vec<&str> =
            trials.iter().flat_map(|trial| &trial.warnings).map(String::as_str).collect();
        println!(
            "{label:24} {:6.3} {best:9.3} {seconds:8.2}  {scores:.3?} {}",
            mean(&scores),
            warnings.join(" ")
        );
        Ok((mean(&scores), seconds))
    }

    fn file(&self, task: &str, observation: usize, name: &str) -> PathBuf {
        self.folder.join(task).join(observation.to_string()).join(name)
    }

    fn run_simfer(&self, name: &str, observation: usize, budget: usize, out: &Path) -> Fallible<Trial> {
        let task = Task::named(name, &self.folder)?;
        let priors: String = task
            .priors
            .iter()
            .enumerate()
            .map(|(index, prior)| format!("  theta{index}: {prior}\n"))
            .collect();
        let observed = serde_json::to_string(&self.file(name, observation, "observation.csv"))?;
        let text = format!("parameters:\n{priors}observed: {observed}\ninference: {{simulations: {budget}}}");
        let started = Instant::now();
        let inference =
            Run::new(Workflow::from_yaml(&text)?).simulator(task).seed(self.seed).out(out).execute()?;
        Ok(Trial {
            seconds: started.elapsed().as_secs_f64(),
            reference: self.file(name, observation, "reference_posterior.csv"),
            draws: out.join("posterior.csv"),
            warnings: inference.summary().warnings.iter().map(|warning| warning.code.clone()).collect(),
        })
    }

    fn run_peer(
        &self,
        peer: &str,
        task: &str,
        observation: usize,
        budget: usize,
        out: &Path,
    ) -> Fallible<Trial> {
        let (observed, threads) =
            (self.file(task, observation, "observation.csv"), rayon::current_num_threads().to_string());
        let arguments = [
            task,
            &observed.to_string_lossy(),
            &budget.to_string(),
            PEER_ROUNDS,
            &out.to_string_lossy(),
            &threads,
        ];
        let report: serde_json::Value = serde_json::from_str(&last_line(peer, &arguments)?)?;
        Ok(Trial {
            seconds: report["total"].as_f64().ok_or("the peer reported no `total`")?,
            reference: self.file(task, observation, "reference_posterior.csv"),
            draws: out.to_owned(),
            warnings: Vec::new(),
        })
    }

    fn score(&self, Trial { reference, draws, .. }: &Trial) -> Fallible<f64> {
        match &self.judge {
            Some(judge) => {
                Ok(last_line(judge, &[&reference.to_string_lossy(), &draws.to_string_lossy()])?.parse()?)
            }
            None => {
                let (reference, draws) = (read_table(reference, true)?, read_table(draws, true)?);
                // The parameters follow `chain` and `draw`.
                Ok(scorer::c2st(&reference, &draws.columns_range(draws.ncols() - reference.ncols()..).into()))
            }
        }
    }
}

/// The last line that a command prints. Its words are divided by spaces.
fn last_line(command: &str, arguments: &[&str]) -> Fallible<String> {
    let mut words = command.split_whitespace();
    let output =
        Command::new(words.next().ok_or("the command is empty")?).args(words).args(arguments).output()?;
    let line = String::from_utf8_lossy(&output.stdout)
        .lines()
        .last()
        .filter(|_| output.status.success())
        .map(str::to_owned);
    Ok(line.ok_or_else(|| format!("`{command}` failed: {}", String::from_utf8_lossy(&output.stderr)))?)
}

fn read_table(path: &Path, has_header: bool) -> Fallible<DMatrix<f64>> {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(has_header)
        .from_path(path)
        .map_err(|error| format!("{}: {error}", path.display()))?;
    let rows: Vec<Vec<f64>> = reader.deserialize().collect::<Result<_, _>>()?;
    Ok(DMatrix::from_row_slice(rows.len(), rows.first().map_or(0, Vec::len), &rows.concat()))
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}
