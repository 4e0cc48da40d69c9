//! Results as text for people.

use std::collections::BTreeMap;
use std::path::Path;

use simfer::{Estimate, Failures, Inference, State, Status, Summary};

pub fn inference(inference: &Inference) -> String {
    let summary = inference.summary();
    let header =
        ["", "mean", "sd", "5%", "95%", "MAP", "MLE", "ESS bulk", "ESS tail", "R-hat"].map(str::to_owned);
    let rows: Vec<[String; 10]> =
        [header].into_iter().chain(summary.parameters.iter().chain(&summary.derived).map(row)).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let aligned = |row: &[String; 10]| {
        let numbers: String =
            (1..row.len()).map(|column| format!("  {:>1$}", row[column], width(column))).collect();
        format!("{:<1$}{numbers}", row[0], width(0))
    };
    let mut lines: Vec<String> = rows.iter().map(aligned).collect();

    let reused = if summary.reused > 0 { format!(" ({} reused)", summary.reused) } else { String::new() };
    let trials = if summary.trials > 1 {
        format!(", given {} independent trials", summary.trials)
    } else {
        String::new()
    };
    lines.push(format!(
        "\n{} draws from {} simulations{reused} in {} round(s){trials}.",
        summary.draws, summary.simulations, summary.rounds
    ));
    let (evidence, caution) = (&summary.evidence, summary.evidence.caution.as_deref().unwrap_or_default());
    lines.push(
        format!("The log evidence is {:.2} ± {:.2}. {caution}", evidence.log_evidence, evidence.error)
            .trim_end()
            .to_owned(),
    );
    lines.extend(summary.notes.iter().map(|note| note.message.clone()));
    lines.extend(failures(&summary.failures));
    lines.extend(
        summary.warnings.iter().map(|warning| format!("\nwarning ({}): {}", warning.code, warning.message)),
    );
    let file = |name: &str| inference.folder().join(name).display().to_string();
    lines.push(format!(
        "\nThe draws are in {}, and this summary in {}.\n",
        file("posterior.csv"),
        file("summary.json")
    ));
    lines.join("\n")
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

fn row(estimate: &Estimate) -> [String; 10] {
    let Estimate { name, mean, sd, q05, q95, ess_bulk, ess_tail, r_hat, map, mle, .. } = estimate;
    let [mean, spread, low, high, map, mle] =
        [mean, sd, q05, q95, map, mle].map(|value| resolving(*value, *sd));
    [
        name.clone(),
        mean,
        spread,
        low,
        high,
        map,
        mle,
        format!("{ess_bulk:.0}"),
        format!("{ess_tail:.0}"),
        format!("{r_hat:.3}"),
    ]
}

/// A value with enough digits to show three of `spread`.
fn resolving(value: f64, spread: f64) -> String {
    let Some(spread) = [spread, value, 1.0].into_iter().find(|size| size.is_normal()) else {
        return value.to_string();
    };
    let last_place = spread.abs().log10().floor() - 2.0;
    if (-7.0..=4.0).contains(&last_place) {
        format!("{value:.*}", (-last_place).max(0.0) as usize)
    } else {
        format!("{value:.*e}", (value.abs().log10().floor() - last_place).clamp(1.0, 16.0) as usize)
    }
}

fn failures(failures: &Failures) -> Vec<String> {
    let total = (failures.count > 0).then(|| format!("{} simulation(s) failed:", failures.count));
    let causes = failures
        .causes
        .iter()
        .map(|cause| format!("  {} by {}, as in {}", cause.count, cause.cause, cause.example));
    let regions = failures.regions.iter().map(|region| {
        let [low, high] = [region.low, region.high].map(|value| resolving(value, region.high - region.low));
        let (inside, outside) = (100.0 * region.rate, 100.0 * region.rate_elsewhere);
        format!(
            "  {inside:.0}% of those with {} from {low} to {high}, and {outside:.0}% of the rest",
            region.parameter
        )
    });
    total.into_iter().chain(causes).chain(regions).collect()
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
