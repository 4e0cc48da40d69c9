//! The sbibm benchmark through the real engine, beside the published scores. See docs/benchmarks.md.

mod amortized;
#[path = "../judge/mod.rs"]
mod judge;
mod likelihoods;
#[path = "../memory/mod.rs"]
mod memory;
mod observations;
mod prior;
mod published;
#[path = "../smc/mod.rs"]
mod smc;
mod tasks;
#[path = "../verdicts/mod.rs"]
mod verdicts;

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Instant;

use clap::Parser;
use rayon::prelude::*;
use simfer::{Estimate, Event, Inference, Run, Verdict, Workflow};

use judge::{Fallible, Judge, last_line, mean, read_table};
use observations::FIRST_NEW;
use published::Published;
use tasks::Task;
use verdicts::Judgement;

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
    /// Those from 101 on are new, and are held against the paper's scores for its first five
    #[arg(long, value_delimiter = ',', default_value = "1,2,3,4,5")]
    observations: Vec<usize>,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[command(flatten)]
    judge: Judge,
    /// A command to time beside simfer, given TASK OBSERVATION.csv SIMULATIONS ROUNDS DRAWS.csv THREADS.
    /// Its last line is JSON, with its seconds under `total`
    #[arg(long)]
    peer: Option<String>,
    /// Train one model of the whole prior for each task, and measure its further uses
    #[arg(long)]
    amortized: bool,
    /// Score the sampler of the new observations' exact draws, on these of the benchmark's own
    #[arg(long)]
    check_exact: bool,
}

/// One posterior.
struct Trial {
    reference: PathBuf,
    draws: PathBuf,
    seconds: f64,
    warnings: Vec<String>,
    /// Absent for a peer.
    judgement: Option<Judgement>,
    /// The time after sampling: checks, evidence, the report and the other files.
    concluding: f64,
}

fn main() -> Fallible<()> {
    let mut options = Options::parse();
    if options.tasks.is_empty() {
        options.tasks = tasks::SMALL.iter().chain(&tasks::WIDE).map(|name| (*name).to_owned()).collect();
    }
    if options.check_exact {
        return observations::check(&options);
    }
    let new: Vec<usize> =
        options.observations.iter().copied().filter(|number| *number >= FIRST_NEW).collect();
    for task in &options.tasks {
        new.iter().try_for_each(|observation| observations::make(task, &options.folder, *observation))?;
    }
    if options.amortized {
        return amortized::measure(&options);
    }
    let published = Published::read(&options.folder)?;
    for &budget in &options.budgets {
        println!(
            "\n{budget} simulations\n{:24} {:>6} {:>9} {:>8}  each observation",
            "task", "C2ST", "published", "seconds"
        );
        let (mut small, mut speed_ups, mut all) = ([Vec::new(), Vec::new()], Vec::new(), Vec::new());
        for task in &options.tasks {
            let best = published.best(
                task,
                budget,
                if new.is_empty() { &options.observations } else { &[1, 2, 3, 4, 5] },
            );
            let row = options
                .row(task, best, |observation, out| options.run_simfer(task, observation, budget, out))?;
            let (score, seconds) = means(&row);
            all.extend(row);
            if tasks::SMALL.contains(&task.as_str()) {
                small.iter_mut().zip([score, best]).for_each(|(scores, score)| scores.push(score));
            }
            if let Some(peer) = &options.peer {
                let run = |observation, out: &Path| options.run_peer(peer, task, observation, budget, out);
                speed_ups.push((means(&options.row("  the peer", best, run)?).1 / seconds).ln());
            }
        }
        println!(
            "{:24} {:6.3} {:9.3}",
            format!("mean of {} small", small[0].len()),
            mean(&small[0]),
            mean(&small[1])
        );
        let scores: Vec<f64> = all.iter().map(|(score, _)| *score).collect();
        println!("{:24} {:6.3}", format!("mean of all {}", options.tasks.len()), mean(&scores));
        print_checks(&all);
        println!("peak memory so far: {}", memory::peak());
        if !speed_ups.is_empty() {
            println!("{:.0} times faster than the peer (geometric mean)", mean(&speed_ups).exp());
        }
    }
    Ok(())
}

/// The mean score and seconds.
fn means(row: &[(f64, Trial)]) -> (f64, f64) {
    let (scores, seconds): (Vec<_>, Vec<_>) =
        row.iter().map(|(score, trial)| (*score, trial.seconds)).unzip();
    (mean(&scores), mean(&seconds))
}

fn judge_verdict(inference: &Inference, reference: &Path) -> Fallible<Judgement> {
    let (summary, exact) = (inference.summary(), read_table(reference, true)?);
    let beside = |(column, estimate): (usize, &Estimate)| {
        (inference.draws(&estimate.name).unwrap_or_default(), exact.column(column).as_slice().to_vec())
    };
    let pairs: Vec<(Vec<f64>, Vec<f64>)> = summary.parameters.iter().enumerate().map(beside).collect();
    Ok(Judgement {
        distance: mean(
            &pairs.iter().map(|(draws, exact)| verdicts::total_variation(draws, exact)).collect::<Vec<_>>(),
        ),
        has_lost_mode: pairs.iter().any(|(draws, exact)| verdicts::loses_mode(draws, exact)),
        has_failed: summary.verdict() == Verdict::Failed,
        has_lost_information: summary.warnings.iter().any(|warning| warning.code == "information_lost"),
    })
}

/// Whether the verdicts go with the distances, and what they cost.
fn print_checks(all: &[(f64, Trial)]) {
    verdicts::print_table(&all.iter().filter_map(|(_, trial)| trial.judgement).collect::<Vec<_>>());
    let shares: Vec<f64> = all.iter().map(|(_, trial)| 100.0 * trial.concluding / trial.seconds).collect();
    let most = shares.iter().copied().fold(0.0, f64::max);
    println!("checks, evidence and files: {:.1}% of a run on average, {most:.1}% at most", mean(&shares));
}

impl Options {
    /// Prints one method's row of the table, and returns each trial with its score.
    fn row(
        &self,
        label: &str,
        best: f64,
        run: impl Fn(usize, &Path) -> Fallible<Trial>,
    ) -> Fallible<Vec<(f64, Trial)>> {
        let scratch = tempfile::tempdir()?;
        let trials = self
            .observations
            .iter()
            .map(|observation| run(*observation, &scratch.path().join(observation.to_string())));
        let trials: Vec<Trial> = trials.collect::<Fallible<_>>()?;
        let scores: Vec<f64> = trials
            .par_iter()
            .map(|trial| self.judge.score(&trial.reference, &trial.draws))
            .collect::<Fallible<_>>()?;
        let seconds = mean(&trials.iter().map(|trial| trial.seconds).collect::<Vec<_>>());
        let warnings: Vec<&str> =
            trials.iter().flat_map(|trial| &trial.warnings).map(String::as_str).collect();
        println!(
            "{label:24} {:6.3} {best:9.3} {seconds:8.2}  {scores:.3?} {}",
            mean(&scores),
            warnings.join(" ")
        );
        Ok(scores.into_iter().zip(trials).collect())
    }

    fn file(&self, task: &str, observation: usize, name: &str) -> PathBuf {
        match observation {
            FIRST_NEW.. => observations::folder(task, observation).join(name),
            _ => self.folder.join(task).join(observation.to_string()).join(name),
        }
    }

    /// A task's workflow gives only the priors, the observation and the keys of `inference`.
    fn run(&self, name: &str, observation: usize, inference: &str) -> Fallible<Run> {
        let task = Task::named(name, &self.folder)?;
        let priors = task.prior.yaml();
        let observed = serde_json::to_string(&self.file(name, observation, "observation.csv"))?;
        let text = format!("parameters:\n{priors}observed: {observed}\ninference: {{{inference}}}");
        Ok(Run::new(Workflow::from_yaml(&text)?).simulator(task).seed(self.seed))
    }

    fn run_simfer(&self, name: &str, observation: usize, budget: usize, out: &Path) -> Fallible<Trial> {
        let (sender, events) = mpsc::channel();
        let run =
            self.run(name, observation, &format!("simulations: {budget}"))?.out(out).on_event(move |event| {
                if let Event::Sampled { .. } = event {
                    sender.send(Instant::now()).ok();
                }
            });
        let started = Instant::now();
        let inference = run.execute()?;
        let concluding = events.try_iter().last().unwrap_or(started).elapsed().as_secs_f64();
        let (seconds, reference) =
            (started.elapsed().as_secs_f64(), self.file(name, observation, "reference_posterior.csv"));
        let judgement = judge_verdict(&inference, &reference)?;
        Ok(Trial {
            seconds,
            reference,
            judgement: Some(judgement),
            draws: out.join("posterior.csv"),
            warnings: inference
                .summary()
                .warnings
                .iter()
                .filter(|warning| warning.is_fault())
                .map(|warning| warning.code.clone())
                .collect(),
            concluding,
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
            judgement: None,
            concluding: 0.0,
        })
    }
}
