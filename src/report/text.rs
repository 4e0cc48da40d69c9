//! Results as text for people.

use std::fmt::{self, Display, Formatter};

use crate::diagnostics::{Diagnosis, Estimate, Failures, Stopping, Summary, Verdict};
use crate::stats::{resolving, rounded};
use crate::warning::Warning;

/// Of a longer vector, the table has only the first few values.
const LONGEST_LISTED: usize = 20;
const SHOWN_OF_LONGER: usize = 5;

impl Display for Summary {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        let mut lines = table(self.parameters.iter().chain(&self.derived).collect());
        let reused = if self.reused > 0 { format!(" ({} reused)", self.reused) } else { String::new() };
        let trials = if self.trials > 1 {
            format!(", given {} independent trials", self.trials)
        } else {
            String::new()
        };
        lines.push(format!(
            "\n{} draws from {} simulations{reused} in {} round(s){trials}.",
            self.draws, self.simulations, self.rounds
        ));
        lines.extend(self.stopping.and_then(stopping));
        lines.extend(emulator_error(self));
        lines.extend(self.error_over_trials.map(|error| {
            format!(
                "Added over the trials, the learnt likelihood's error may move a mean by about {error:.2} sd."
            )
        }));
        let (evidence, caution) = (&self.evidence, self.evidence.caution.as_deref().unwrap_or_default());
        lines.push(
            format!("The log evidence is {:.2} ± {:.2}. {caution}", evidence.log_evidence, evidence.error)
                .trim_end()
                .to_owned(),
        );
        lines.extend(self.notes.iter().map(|note| note.message.clone()));
        lines.extend(failures(&self.failures));
        writeln!(formatter, "{}", lines.join("\n"))?;
        conclude(formatter, &self.warnings, self.verdict())
    }
}

impl Display for Diagnosis {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        writeln!(
            formatter,
            "Of {} fresh simulations, {} served as test observations.",
            self.simulations, self.observations
        )?;
        self.notes.iter().try_for_each(|note| writeln!(formatter, "{}", note.message))?;
        writeln!(formatter, "\ncredibility  expected coverage  TARP")?;
        for row in &self.coverage {
            writeln!(formatter, "{:11.2}  {:17.2}  {:4.2}", row.level, row.highest_density, row.tarp)?;
        }
        writeln!(formatter, "\n found  limit")?;
        for check in &self.checks {
            writeln!(
                formatter,
                "{:>6} {:>6}  {}",
                rounded(check.value, 3),
                rounded(check.limit, 3),
                check.measure
            )?;
        }
        conclude(formatter, &self.warnings, self.verdict())
    }
}

fn stopping(Stopping { settled, saved, more_needed }: Stopping) -> Option<String> {
    match settled {
        _ if saved > 0 && settled => {
            Some(format!("The posterior had settled, which saved {saved} simulations."))
        }
        _ if saved > 0 => Some(format!(
            "The run stopped {saved} simulations early, but its last round had not settled; `until: budget` spends them."
        )),
        true => None,
        false if more_needed == 0 => None,
        false => {
            Some(format!("It would take roughly {more_needed} more simulations for the posterior to settle."))
        }
    }
}

fn emulator_error(summary: &Summary) -> Option<String> {
    let check = summary.checks.iter().find(|check| check.measure.contains("emulator"))?;
    Some(format!("The {} is {}.", check.measure, rounded(check.value, 2)))
}

fn conclude(formatter: &mut Formatter, warnings: &[Warning], verdict: Verdict) -> fmt::Result {
    warnings
        .iter()
        .try_for_each(|warning| writeln!(formatter, "\nwarning ({}): {}", warning.code, warning.message))?;
    writeln!(formatter, "\n{verdict}")
}

/// A dash where there is no such number.
pub(super) fn beside(value: f64, spread: f64) -> String {
    if value.is_nan() { "-".to_owned() } else { resolving(value, spread) }
}

/// The estimates, and then what their columns cannot say.
fn table(estimates: Vec<&Estimate>) -> Vec<String> {
    let stem = |estimate: &Estimate| estimate.name.split('[').next().unwrap_or_default().to_owned();
    let mut rows = vec![
        ["", "mean", "sd", "5%", "95%", "MAP", "MLE", "ESS bulk", "ESS tail", "R-hat"].map(str::to_owned),
    ];
    let mut remarks = Vec::new();
    for vector in estimates.chunk_by(|a, b| stem(a) == stem(b)) {
        let shown = if vector.len() > LONGEST_LISTED { &vector[..SHOWN_OF_LONGER] } else { vector };
        rows.extend(shown.iter().filter(|estimate| estimate.kind != "fixed").map(|estimate| row(estimate)));
        remarks.extend(shown.iter().filter_map(|estimate| remark(estimate)));
        if shown.len() < vector.len() {
            remarks.push(format!(
                "`{}` has {} more values, which are in summary.json.",
                stem(vector[0]),
                vector.len() - shown.len()
            ));
        }
    }
    let widths: [usize; 10] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let aligned = |row: &[String; 10]| {
        let numbers: String =
            (1..row.len()).map(|column| format!("  {:>1$}", row[column], widths[column])).collect();
        format!("{:<1$}{numbers}", row[0], widths[0])
    };
    rows.iter().map(aligned).chain(remarks.first().map(|_| String::new())).chain(remarks).collect()
}

fn row(estimate: &Estimate) -> [String; 10] {
    let Estimate { name, mean, sd, q05, q95, ess_bulk, ess_tail, r_hat, map, mle, .. } = estimate;
    let number =
        |value: &f64| if estimate.kind == "categorical" { "-".to_owned() } else { beside(*value, *sd) };
    let value = |value: &f64| {
        if estimate.kind == "integer" && !value.is_nan() { format!("{value:.0}") } else { number(value) }
    };
    let ([mean, spread], [low, high, map, mle]) = ([mean, sd].map(number), [q05, q95, map, mle].map(value));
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

fn remark(estimate: &Estimate) -> Option<String> {
    let (name, chances) =
        (&estimate.name, estimate.probabilities().map(|(value, chance)| format!("{value} {chance:.3}")));
    match &*estimate.kind {
        "fixed" => Some(format!("`{name}` is fixed at {}.", estimate.probabilities().next()?.0)),
        "categorical" => {
            Some(format!("The probabilities of `{name}`: {}.", chances.collect::<Vec<_>>().join(", ")))
        }
        "periodic" => Some(format!(
            "`{name}` is periodic: its mean and sd are circular, and its interval may run past the end."
        )),
        _ => None,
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
