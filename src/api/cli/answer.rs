//! What each command says on stdout when it is done, for people and as JSON.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Value, json};
use simfer::{
    Check, Comparison, Diagnosis, ForecastSummary, Frame, Inference, Labelled, State, Status, Summary,
    Verdict,
};

#[derive(Clone, Copy)]
pub enum Closing {
    Done,
    /// `check` has found a problem.
    Unready,
    /// A posterior has the verdict `failed`.
    Untrusted,
}

pub enum Answer {
    Message {
        text: String,
        json: Value,
        ending: Closing,
    },
    Table(Frame),
    /// Text that is printed as it is, whatever `--json` says.
    Verbatim(String),
}

impl Answer {
    pub fn write(&self, mut out: impl Write, as_json: bool) -> io::Result<()> {
        match self {
            Self::Message { json, .. } if as_json => writeln!(out, "{json:#}")?,
            Self::Message { text, .. } | Self::Verbatim(text) => out.write_all(text.as_bytes())?,
            Self::Table(frame) if as_json => {
                let rows: Vec<_> = frame.rows().collect();
                let words: BTreeMap<_, _> =
                    frame.names().iter().filter_map(|name| Some((name, frame.words(name)?))).collect();
                let table = json!({"columns": frame.names(), "rows": rows, "words": words, "warnings": frame.warnings()});
                writeln!(out, "{table}")?;
            }
            Self::Table(frame) => frame.write_csv(&mut out)?,
        }
        out.flush()
    }

    pub fn ending(&self) -> Closing {
        if let Self::Message { ending, .. } = self { *ending } else { Closing::Done }
    }

    fn of_posteriors<'a>(
        text: String,
        json: Value,
        summaries: impl IntoIterator<Item = &'a Summary>,
    ) -> Self {
        let has_failed = summaries.into_iter().any(|summary| summary.verdict() == Verdict::Failed);
        Self::Message { text, json, ending: if has_failed { Closing::Untrusted } else { Closing::Done } }
    }

    fn new(text: String, json: Value) -> Self {
        Self::Message { text, json, ending: Closing::Done }
    }

    pub fn started(folder: &Path, files: &[PathBuf], omitted: &[String]) -> Self {
        let files: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
        let workflow = folder.join(super::init::WORKFLOW);
        let listed =
            (!omitted.is_empty()).then(|| format!("Not carried over:\n  {}\n", omitted.join("\n  ")));
        let text = format!(
            "Wrote\n  {}\n{}Next:\n  simfer check {workflow}\n  simfer run {workflow}\n",
            files.join("\n  "),
            listed.unwrap_or_default(),
            workflow = workflow.display()
        );
        Self::new(text, json!({"files": files, "omitted": omitted}))
    }

    pub fn check(check: &Check) -> Self {
        let ending = if check.problems.is_empty() { Closing::Done } else { Closing::Unready };
        Self::Message { text: check.to_string(), json: json!(check), ending }
    }

    pub fn inference(inference: &Inference) -> Self {
        let file = |name: &str| inference.folder().join(name).display().to_string();
        let mut text = format!(
            "{}The draws are in {}, and the report in {}.\n",
            inference.summary(),
            file("posterior.csv"),
            file("report.html")
        );
        if !inference.summary().predictions.is_empty() {
            text += &format!(
                "The predictions are in {}, and their quantiles in {}.\n",
                file("predictions.csv"),
                file("bands.csv")
            );
        }
        let mut json = judged(inference.summary());
        json["folder"] = json!(inference.folder().to_string_lossy());
        Self::of_posteriors(text, json, [inference.summary()])
    }

    pub fn each(summaries: &[Summary], folder: &Path) -> Self {
        let warnings = gathered_warnings("row", (1..).map(|row: usize| row.to_string()).zip(summaries));
        let text = warnings + &several(summaries.len(), folder, &folder.join("1"));
        Self::of_posteriors(text, summaries.iter().map(judged).collect(), summaries)
    }

    pub fn by(results: &[Labelled], folder: &Path) -> Self {
        let warnings =
            gathered_warnings("label", results.iter().map(|one| (one.label.clone(), &one.summary)));
        let labelled = |one: &Labelled| {
            let mut json = judged(&one.summary);
            (json["label"], json["folder"]) = (json!(one.label), json!(one.folder.to_string_lossy()));
            json
        };
        let first = results.first().map_or(folder, |one| &one.folder);
        let text = warnings + &several(results.len(), folder, first);
        Self::of_posteriors(
            text,
            results.iter().map(labelled).collect(),
            results.iter().map(|one| &one.summary),
        )
    }

    pub fn diagnosis(diagnosis: &Diagnosis, folder: &Path) -> Self {
        let text = format!("{diagnosis}The plots are in {}.\n", folder.join("report.html").display());
        Self::new(text, json!(diagnosis))
    }

    pub fn forecast(summary: &ForecastSummary, folder: &Path) -> Self {
        let [draws, bands, report] = ["predictions.csv", "bands.csv", "report.html"]
            .map(|name| folder.join(name).display().to_string());
        let mut json = json!(summary);
        json["folder"] = json!(folder.to_string_lossy());
        Self::new(
            format!(
                "{summary}The runs are in {draws}, their quantiles in {bands}, and the report in {report}.\n"
            ),
            json,
        )
    }

    /// Results that have one table, and a report. Its millions of rows are made into JSON only if that is wanted.
    pub fn table_of(results: &(impl Display + Serialize), table: &str, folder: &Path, as_json: bool) -> Self {
        #[derive(Serialize)]
        struct InFolder<'a, T> {
            #[serde(flatten)]
            results: &'a T,
            folder: &'a str,
        }
        let [table, report] = [table, "report.html"].map(|name| folder.join(name).display().to_string());
        Self::Verbatim(match as_json {
            true => {
                let whole = InFolder { results, folder: &folder.to_string_lossy() };
                serde_json::to_string_pretty(&whole).expect("its keys are all text") + "\n"
            }
            false => format!("{results}Every value is in {table}, and the report in {report}.\n"),
        })
    }

    pub fn comparison(comparison: &Comparison) -> Self {
        Self::new(comparison.to_string(), json!(comparison))
    }

    pub fn report(path: &Path) -> Self {
        Self::new(format!("{}\n", path.display()), json!({"path": path.to_string_lossy()}))
    }

    pub fn saved(path: &Path) -> Self {
        Self::new(String::new(), json!({"path": path.to_string_lossy()}))
    }

    pub fn status(status: &Status, folder: &Path) -> Self {
        let state = match status.state {
            State::Running => "running",
            State::Finished => "finished",
            _ => "stopped; the command that began it resumes it",
        };
        let heading = format!("{}: {state}", folder.display());
        if status.table_rows > 0 {
            return Self::new(
                format!("{heading}\nsimulations: {}, from a table\n", status.table_rows),
                json!(status),
            );
        }
        let mut lines = vec![
            heading,
            format!("simulations: {} of {}, in round {}", status.simulations, status.budget, status.round),
            format!("failed: {}", status.failures.values().sum::<usize>()),
        ];
        lines.extend(status.failures.iter().map(|(cause, count)| format!("  {count} by {cause}")));
        lines.push(format!("simulator time: {:.1} s", status.simulator_seconds));
        lines.extend(
            (status.damaged_records > 0)
                .then(|| format!("damaged journal records: {}", status.damaged_records)),
        );
        Self::new(lines.join("\n") + "\n", json!(status))
    }
}

/// A line for each code. `unit` is what each summary is of.
fn gathered_warnings<'a>(unit: &str, summaries: impl Iterator<Item = (String, &'a Summary)>) -> String {
    let mut warned: BTreeMap<&str, (usize, String, &str)> = BTreeMap::new();
    for (name, summary) in summaries {
        for warning in &summary.warnings {
            warned.entry(&warning.code).or_insert((0, name.clone(), &warning.message)).0 += 1;
        }
    }
    warned
        .iter()
        .map(|(code, (count, name, message))| {
            format!("warning ({code}) for {count} {unit}(s), first for {unit} {name}: {message}\n")
        })
        .collect()
}

fn several(count: usize, folder: &Path, first: &Path) -> String {
    format!(
        "{count} posteriors are summarised in {}; the draws are in {} and so on.\n",
        folder.join("summary.csv").display(),
        first.display()
    )
}

fn judged(summary: &Summary) -> Value {
    let mut json = json!(summary);
    json["verdict"] = json!(summary.verdict());
    json
}
