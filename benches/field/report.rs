//! The results as Markdown.

use std::collections::BTreeSet;

use statrs::statistics::Statistics;

use crate::child::{Failure, Finished};
use crate::distance::Marginal;
use crate::judge::{Judged, Score};
use crate::problems::Problem;
use crate::verdicts::Judgement;

/// One problem at one budget.
pub struct Row {
    pub problem: &'static Problem,
    pub budget: usize,
    pub runs: Vec<Scored>,
}

pub struct Scored {
    pub seed: u64,
    pub result: Result<Judged, Failure>,
}

pub fn print_headings(headings: &[&str]) {
    println!("| {} |\n|{}", headings.join(" | "), "---|".repeat(headings.len()));
}

pub fn print_header() {
    print_headings(&[
        "problem",
        "budget",
        "simulations",
        "distance by seed",
        "mean",
        "verdict by seed",
        "likelihood",
        "wall s",
        "processor s",
        "peak MB",
    ]);
}

impl Row {
    /// Simulations and times are means over the runs that finished, and memory is their greatest.
    pub fn print(&self) {
        let finished: Vec<&Finished> = self.judged().map(|judged| &judged.run).collect();
        let likelihoods: BTreeSet<&str> =
            finished.iter().filter_map(|run| run.summary.likelihood.as_deref()).collect();
        let cells = [
            self.problem.name.to_owned(),
            self.budget.to_string(),
            number(finished.iter().map(|run| run.summary.simulations as f64).mean(), 0),
            self.runs.iter().map(Scored::score).collect::<Vec<_>>().join(", "),
            self.mean_score(),
            self.runs.iter().map(Scored::verdict).collect::<Vec<_>>().join("; "),
            Vec::from_iter(likelihoods).join(", "),
            number(finished.iter().map(|run| run.wall_seconds).mean(), 1),
            number(finished.iter().filter_map(|run| run.usage.processor_seconds).mean(), 1),
            number(finished.iter().filter_map(|run| run.usage.peak_megabytes).fold(f64::NAN, f64::max), 0),
        ];
        println!("| {} |", cells.join(" | "));
    }

    /// Of the runs that have a distance.
    pub fn judgements(&self) -> impl Iterator<Item = Judgement> {
        self.judged().filter(|judged| matches!(judged.score, Score::Marginals(_))).map(
            |Judged { run, score }| Judgement {
                distance: score.value(),
                has_lost_mode: score.has_lost_mode(),
                has_failed: run.summary.verdict == "failed",
                has_lost_information: run
                    .summary
                    .warnings
                    .iter()
                    .any(|warning| warning.code == "information_lost"),
            },
        )
    }

    /// What the table has no room for.
    pub fn print_notes(&self) {
        for Scored { seed, result } in &self.runs {
            let note = match result {
                Err(Failure::Refused(why) | Failure::Failed(why)) => why.clone(),
                Ok(Judged { score: Score::LogLikelihood { at_mean, at_maximum }, .. }) => format!(
                    "log likelihood {at_mean:.1} at the posterior mean, and {at_maximum:.1} at the maximum"
                ),
                _ => continue,
            };
            println!("\n{}: {note}", self.title(*seed));
        }
    }

    pub fn print_marginals(&self) {
        for Scored { seed, result } in &self.runs {
            if let Ok(Judged { score: Score::Marginals(marginals), .. }) = result {
                println!("\n{}\n", self.title(*seed));
                print_headings(&["parameter", "total variation", "shift in exact sd", "ratio of sds"]);
                for Marginal { name, total_variation, shift, sd_ratio, .. } in marginals {
                    println!("| {name} | {total_variation:.3} | {shift:+.2} | {sd_ratio:.2} |");
                }
            }
        }
    }

    fn title(&self, seed: u64) -> String {
        format!("{}, budget {}, seed {seed}", self.problem.name, self.budget)
    }

    fn judged(&self) -> impl Iterator<Item = &Judged> {
        self.runs.iter().filter_map(|run| run.result.as_ref().ok())
    }

    /// A mean of only the runs that finished would flatter.
    fn mean_score(&self) -> String {
        match self.judged().next() {
            Some(first) if self.judged().count() == self.runs.len() => {
                in_units_of(&first.score, self.judged().map(|judged| judged.score.value()).mean())
            }
            _ => "-".to_owned(),
        }
    }
}

impl Scored {
    fn score(&self) -> String {
        match &self.result {
            Ok(Judged { score, .. }) => {
                in_units_of(score, score.value()) + if score.has_lost_mode() { "*" } else { "" }
            }
            Err(Failure::Refused(_)) => "refused".to_owned(),
            Err(Failure::Failed(_)) => "failed".to_owned(),
            Err(Failure::TimedOut) => "timed out".to_owned(),
        }
    }

    fn verdict(&self) -> String {
        let Ok(Judged { run: Finished { summary, .. }, .. }) = &self.result else { return "-".to_owned() };
        let codes: BTreeSet<&str> = summary.warnings.iter().map(|warning| warning.code.as_str()).collect();
        if codes.is_empty() {
            summary.verdict.clone()
        } else {
            format!("{} ({})", summary.verdict, Vec::from_iter(codes).join(", "))
        }
    }
}

fn in_units_of(score: &Score, value: f64) -> String {
    match score {
        Score::Marginals(_) => format!("{value:.3}"),
        Score::LogLikelihood { .. } => format!("{value:.1} nats short"),
    }
}

pub fn number(value: f64, decimals: usize) -> String {
    if value.is_nan() { "-".to_owned() } else { format!("{value:.decimals$}") }
}
