//! What each command says when it is done.

use std::collections::BTreeMap;
use std::path::Path;

use simfer::{Inference, State, Status, Summary};

pub fn inference(inference: &Inference) -> String {
    let file = |name: &str| inference.folder().join(name).display().to_string();
    format!(
        "{}The draws are in {}, and the report in {}.\n",
        inference.summary(),
        file("posterior.csv"),
        file("report.html")
    )
}

pub fn each(summaries: &[Summary], folder: &Path) -> String {
    let mut warned: BTreeMap<&str, (usize, usize, &str)> = BTreeMap::new();
    for (row, warning) in (1..)
        .zip(summaries)
        .flat_map(|(row, summary)| summary.warnings.iter().map(move |warning| (row, warning)))
    {
        warned.entry(&warning.code).or_insert((0, row, &warning.message)).0 += 1;
    }
    let warnings = warned.iter().map(|(code, (count, row, message))| {
        format!("warning ({code}) for {count} row(s), first for row {row}: {message}\n")
    });
    let (table, first) = (folder.join("summary.csv"), folder.join("1"));
    let files = format!(
        "{} posteriors are summarised in {}; the draws are in {} and so on.\n",
        summaries.len(),
        table.display(),
        first.display()
    );
    warnings.chain([files]).collect()
}

pub fn status(status: &Status, folder: &Path) -> String {
    let state = match status.state {
        State::Running => "running",
        State::Finished => "finished",
        _ => "stopped; the command that began it resumes it",
    };
    let mut lines = vec![
        format!("{}: {state}", folder.display()),
        format!("simulations: {} of {}, in round {}", status.simulations, status.budget, status.round),
        format!("failed: {}", status.failures.values().sum::<usize>()),
    ];
    lines.extend(status.failures.iter().map(|(cause, count)| format!("  {count} by {cause}")));
    lines.push(format!("simulator time: {:.1} s", status.simulator_seconds));
    lines.extend(
        (status.damaged_records > 0).then(|| format!("damaged journal records: {}", status.damaged_records)),
    );
    lines.join("\n") + "\n"
}
