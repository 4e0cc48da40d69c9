//! Results as text for people.

use std::fmt::{self, Display, Formatter};

use crate::base::math::stats::{resolving, rounded};
use crate::base::warning::Warning;
use crate::results::checks::{
    Diagnosis, Estimate, Failures, ForecastSummary, PredictionEstimate, Score, Stopping, Summary, Verdict,
};
use crate::results::compare::Comparison;

/// A longer vector has only its first few values in the table.
const LONGEST_LISTED: usize = 20;
const SHOWN_OF_LONGER: usize = 5;

impl Display for Summary {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        let mut lines = table(self.parameters.iter().chain(&self.derived).collect());
        lines.extend(predictions("predicted", &self.predictions));
        let reused = reused(self.reused);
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

impl Display for ForecastSummary {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        let mut lines = vec![format!(
            "{} runs{} of the program, at draws from the posterior.",
            self.simulations,
            reused(self.reused)
        )];
        lines.extend(predictions("predicted", &self.predictions));
        lines.extend(predictions("less the baseline", &self.differences));
        lines.extend(scores(&self.scores));
        lines.push(String::new());
        lines.extend(self.notes.iter().map(|note| note.message.clone()).chain(failures(&self.failures)));
        lines.extend(
            self.warnings.iter().map(|warning| format!("warning ({}): {}\n", warning.code, warning.message)),
        );
        writeln!(formatter, "{}", lines.join("\n"))
    }
}

impl Display for Comparison {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        let mut rows = vec![
            ["", "log evidence", "log Bayes factor", "error", "Bayes factor", "probability"]
                .map(str::to_owned),
        ];
        for (rank, model) in self.models.iter().enumerate() {
            let [evidence, factor, error] =
                [model.log_evidence, model.log_bayes_factor, model.error].map(|value| format!("{value:.2}"));
            let (name, ratio) =
                (model.folder.display().to_string(), rounded(model.log_bayes_factor.exp(), 2));
            rows.push([
                name,
                evidence,
                factor,
                if rank == 0 { "-".to_owned() } else { error },
                ratio,
                format!("{:.3}", model.probability),
            ]);
        }
        writeln!(formatter, "{}\n", aligned(&rows).join("\n"))?;
        writeln!(
            formatter,
            "Factors are against the first, and probabilities take the models as equally likely before. They depend on the widths of the priors."
        )?;
        for model in self.models.iter().skip(1).filter(|model| -model.log_bayes_factor < 2.0 * model.error) {
            writeln!(
                formatter,
                "{} is within two errors of the first, so their order is not sure.",
                model.folder.display()
            )?;
        }
        let cautions = self
            .models
            .iter()
            .flat_map(|model| model.cautions.iter().map(|caution| (model.folder.display(), caution)));
        cautions
            .into_iter()
            .try_for_each(|(folder, caution)| writeln!(formatter, "warning: {folder}: {caution}"))
    }
}

fn reused(count: usize) -> String {
    if count > 0 { format!(" ({count} reused)") } else { String::new() }
}

/// With an empty line before them, if there are any.
fn predictions(heading: &str, estimates: &[PredictionEstimate]) -> Vec<String> {
    let is_learnt = estimates.iter().any(|estimate| estimate.method != "program");
    let learnt = |text: &str| if is_learnt { text.to_owned() } else { String::new() };
    let mut rows = vec![
        [heading, "values", "mean", "sd", "5%", "95%", &learnt("learnt by"), &learnt("error, in sd")]
            .map(str::to_owned),
    ];
    for PredictionEstimate { name, length, method, error, mean, sd, q05, q95, .. } in
        estimates.iter().take(2 * LONGEST_LISTED)
    {
        let [mean, spread, low, high] = [mean, sd, q05, q95].map(|value| beside(*value, *sd));
        let error = error.map_or("-".to_owned(), |error| format!("{error:.2}"));
        rows.push([
            name.clone(),
            length.to_string(),
            mean,
            spread,
            low,
            high,
            learnt(method),
            learnt(&error),
        ]);
    }
    let more = (estimates.len() >= rows.len())
        .then(|| format!("{} more are in summary.json.", estimates.len() + 1 - rows.len()));
    [String::new()].into_iter().chain(aligned(&rows)).chain(more).filter(|_| !estimates.is_empty()).collect()
}

fn scores(scores: &[Score]) -> Vec<String> {
    let mut rows =
        vec![["held back", "values", "in the 50% band", "in the 90% band", "CRPS"].map(str::to_owned)];
    for Score { name, values, coverage_50, coverage_90, crps, .. } in scores {
        let [inner, outer] = [coverage_50, coverage_90].map(|share| format!("{:.0}%", 100.0 * share));
        rows.push([name.clone(), values.to_string(), inner, outer, rounded(*crps, 3)]);
    }
    let bare = scores.iter().filter(|score| !score.with_noise);
    let remarks = bare.map(|score| {
        format!("`{}` has no `noise`, so its bands leave out any error of the measurement.", score.name)
    });
    [String::new()].into_iter().chain(aligned(&rows)).chain(remarks).filter(|_| !scores.is_empty()).collect()
}

/// The first column to the left, and the others to the right.
pub(super) fn aligned<const COLUMNS: usize>(rows: &[[String; COLUMNS]]) -> Vec<String> {
    let widths: [usize; COLUMNS] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; COLUMNS]| {
        let numbers: String =
            (1..COLUMNS).map(|column| format!("  {:>1$}", row[column], widths[column])).collect();
        format!("{:<1$}{numbers}", row[0], widths[0]).trim_end().to_owned()
    };
    rows.iter().map(line).collect()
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
    aligned(&rows).into_iter().chain(remarks.first().map(|_| String::new())).chain(remarks).collect()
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
        let (inside, outside) = (100.0 * region.rate, 100.0 * region.rate_elsewhere);
        format!("  {inside:.0}% of those with {}, and {outside:.0}% of the rest", region.in_words())
    });
    let accidents = (failures.accidents > 0).then(|| {
        format!("{} run(s) failed by accident or in an outage, and were repeated.", failures.accidents)
    });
    total.into_iter().chain(causes).chain(regions).chain(accidents).collect()
}
