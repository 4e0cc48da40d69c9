//! A few trial runs, shown in full, by which a user gets a workflow right.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Serialize, Serializer};
use serde_json::json;

use crate::api::elapsed::{self, RunTimer};
use crate::base::error::{Result, excerpt, first_few};
use crate::base::math::stats::{self, rounded};
use crate::base::seed::Seed;
use crate::problem::noise::Side;
use crate::problem::{Job, Kind, Measurement, Observation, Simulation};
use crate::rounds::design::proposal;
use crate::rounds::planning;
use crate::simulator::Mode;
use crate::simulator::executor::slurm::Slurm;
use crate::simulator::executor::{Backend, Executor, Finished};
use crate::workflow::Plan;

const PRIOR_DRAWS: usize = 5;
const LINES_SHOWN: usize = 40;
const VALUES_SHOWN: usize = 60;

/// What `simfer check` found. It displays as a report for people to read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Check {
    /// What would stop `run`, or make its result wrong. Empty if all is well.
    pub problems: Vec<String>,
    /// The mean time of a run.
    pub run_time: Duration,
    /// How long `run` is likely to take from start to end, if it spends the whole budget in a new folder.
    pub elapsed: Duration,
    lines: Vec<String>,
}

impl Serialize for Check {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fields = json!({
            "ready": self.problems.is_empty(),
            "problems": self.problems,
            "seconds_per_simulation": self.run_time.as_secs_f64(),
            "seconds_in_all": self.elapsed.as_secs_f64(),
        });
        fields.serialize(serializer)
    }
}

impl std::fmt::Display for Check {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.lines.iter().try_for_each(|line| writeln!(formatter, "{line}"))?;
        match &self.problems[..] {
            [] => writeln!(formatter, "\nThe workflow is ready to run."),
            problems => problems.iter().try_for_each(|problem| writeln!(formatter, "\nproblem: {problem}")),
        }
    }
}

pub fn check(plan: &Plan, executor: &Executor, seed: Seed, workers: usize) -> Result<Check> {
    let mut measurement = plan.problem.measurement.clone();
    plan.observed.known().inspect(|observation| observation.impose_on(&mut measurement));
    if plan.settings.simulations == 0 {
        return check_table(plan, measurement);
    }
    let run = |jobs: Vec<Job>, measurement: &Measurement| -> Result<Vec<Finished>> {
        let mut results = BTreeMap::new();
        let keep = |arrived: Vec<Finished>| {
            results.extend(arrived.into_iter().map(|finished| (finished.simulation.job.id, finished)));
            Ok(())
        };
        executor.run(executor.assign(jobs, measurement), keep)?;
        Ok(results.into_values().collect())
    };
    let thetas = [plan.problem.prior.typical().to_vec()].into_iter().chain(proposal::from_prior(
        &plan.problem.prior,
        0..PRIOR_DRAWS,
        seed,
    ));
    let job =
        |(id, theta)| Job { id, seed: seed.for_simulation(id), theta: plan.inputs_for(theta, id, seed) };
    let runs = run(thetas.enumerate().map(job).collect(), &measurement)?;
    let mut check = Check {
        problems: Vec::new(),
        run_time: Duration::ZERO,
        elapsed: Duration::ZERO,
        lines: plan.accounts.iter().map(|account| format!("{account}\n")).collect(),
    };

    let shown = runs
        .iter()
        .min_by_key(|run| (run.simulation.failure.is_some(), run.simulation.outputs.is_empty()))
        .unwrap_or(&runs[0]);
    check.show_inputs(plan, &executor.backend, &shown.simulation.job);
    check.show_outputs(plan, shown);
    check.show_failures(plan, &executor.backend, &runs);
    let mut forms = planning::presumed_forms(plan);
    if shown.simulation.failure.is_none() {
        check.problems.extend(plan.problem.mistake_in_predictions(&shown.simulation));
        let lengths = measurement.output_lengths(&shown.simulation);
        match plan.observed.resolve(&lengths, &measurement) {
            Ok(observation) => check.show_observation(&mut measurement, &observation, &shown.simulation),
            Err(error) => check.problems.push(error.to_string()),
        }
        check.lines.extend(unchanging_values(plan, &runs));
        let good: Vec<&Finished> =
            runs.iter().filter(|run| run.simulation.failure.is_none()).take(3).collect();
        let reseeded =
            good.iter().zip(runs.len()..).map(|(run, id)| job((id, run.simulation.job.theta.clone())));
        let repeated = Job { id: 2 * runs.len(), ..shown.simulation.job.clone() };
        let again = run(reseeded.chain([repeated]).collect(), &measurement)?;
        check.show_seed(plan, &good, &again);
        if good.iter().zip(&again).any(|(first, again)| !has_same_outputs(&measurement, first, again)) {
            forms = plan.settings.forms.clone();
        }
    }
    let unused = plan.unused_parameters();
    if !unused.is_empty() {
        check.lines.push(format!("Neither the program nor the noise is given `{}`.", unused.join("`, `")));
    }
    let seconds = RunTimer { plan, executor, measurement: &measurement, workers, seed }.seconds(&runs)?;
    let (budget, workers) =
        (plan.settings.simulations, plan.settings.slurm.as_ref().map_or(workers, Slurm::capacity));
    let computing = elapsed::computing(plan, &forms, measurement.width());
    check.run_time = Duration::from_secs_f64(stats::mean(&seconds));
    check.elapsed = Duration::from_secs_f64(elapsed::in_all(plan, &forms, &seconds, workers, computing));
    let shown = |seconds: f64| humantime::format_duration(Duration::from_secs(seconds.ceil() as u64));
    check.lines.push(format!(
        "A run takes {} s, so {budget} simulations on {workers} workers take about {}. That allows roughly {} for training and sampling{}.",
        rounded(check.run_time.as_secs_f64(), 2),
        shown(check.elapsed.as_secs_f64()),
        shown(computing),
        if plan.settings.slurm.is_some() { ", and nothing for the queue" } else { "" }
    ));
    Ok(check)
}

fn has_same_outputs(measurement: &Measurement, a: &Finished, b: &Finished) -> bool {
    measurement.outputs_of(&a.simulation) == measurement.outputs_of(&b.simulation)
}

/// Values that are alike in every run, as a column of times is when it has been read by mistake.
fn unchanging_values(plan: &Plan, runs: &[Finished]) -> Option<String> {
    let good: Vec<&Simulation> =
        runs.iter().map(|run| &run.simulation).filter(|run| run.failure.is_none()).collect();
    let (first, others) = good.split_first().filter(|_| good.len() > 2)?;
    let mut found = Vec::new();
    for (index, (output, values)) in plan.outputs.iter().zip(&first.outputs).enumerate() {
        let is_alike = |at: &usize| {
            others.iter().all(|run| run.outputs.get(index).and_then(|own| own.get(*at)) == Some(&values[*at]))
        };
        let names = output.coordinates.names(&output.name, values.len());
        // Zeros are common before anything has happened.
        let alike = (0..values.len()).filter(|at| values[*at] != 0.0).filter(is_alike);
        found.extend(alike.map(|at| format!("{}{}", names[at].name, names[at].aside())));
    }
    (!found.is_empty()).then(|| {
        format!(
            "\nThese were the same in every run, so see that they are read from the right place: {}.",
            first_few(found.into_iter())
        )
    })
}

/// With no simulator, the first good row of the table stands in for a run.
fn check_table(plan: &Plan, mut measurement: Measurement) -> Result<Check> {
    let good: Vec<_> =
        plan.imported.iter().filter(|row| row.failure.is_none() && !row.is_partial()).collect();
    let lines =
        vec![format!("The table has {} rows, of which {} are complete.", plan.imported.len(), good.len())];
    let mut check = Check {
        problems: Vec::new(),
        run_time: Duration::ZERO,
        elapsed: Duration::ZERO,
        lines: [plan.accounts.clone(), lines].concat(),
    };
    match good.first() {
        Some(row) => {
            check
                .lines
                .push(format!("The first:\n{}", Backend::Absent.describe(&row.job, &plan.problem.inputs())));
            let observation = plan.observed.resolve(&measurement.output_lengths(row), &measurement)?;
            check.show_observation(&mut measurement, &observation, row);
        }
        None => check.problems.push("every row lacks an output".to_owned()),
    }
    Ok(check)
}

impl Check {
    fn show_text(&mut self, title: String, bytes: &[u8]) {
        let text = String::from_utf8_lossy(bytes);
        self.lines.push(format!("\n{title}:"));
        self.lines.extend(text.lines().take(LINES_SHOWN).map(|line| format!("  {}", excerpt(line))));
        self.lines.extend(
            text.lines()
                .count()
                .checked_sub(LINES_SHOWN + 1)
                .map(|more| format!("  ... and {} more lines", more + 1)),
        );
    }

    fn show_inputs(&mut self, plan: &Plan, backend: &Backend, job: &Job) {
        self.lines.push(format!("A run:\n{}", backend.describe(job, &plan.problem.inputs())));
        let Backend::Program(program) = backend else { return };
        let Ok(rendered) = program.render(job) else { return };
        self.lines.extend(
            rendered.env.iter().map(|(name, value)| format!("  environment: {name}={}", value.display())),
        );
        let how = |linked: bool| if linked { "linked" } else { "copied" };
        self.lines.extend(
            program
                .staging
                .entries
                .iter()
                .map(|staged| format!("  {}: {}", how(staged.linked), staged.name.display())),
        );
        if program.mode == Mode::Stream {
            self.show_text(
                "Its line on stdin".to_owned(),
                program.request(job).unwrap_or_default().as_bytes(),
            );
        }
        if let Some(stdin) = &rendered.stdin {
            let ending = if stdin.ends_with(b"\n") {
                ""
            } else {
                " (with no final newline, which a Fortran namelist needs)"
            };
            self.show_text(format!("Its stdin{ending}"), stdin);
        }
        rendered
            .files
            .iter()
            .for_each(|(name, bytes)| self.show_text(format!("Its file {}", name.display()), bytes));
    }

    fn show_outputs(&mut self, plan: &Plan, run: &Finished) {
        for ((output, values), lines) in plan.outputs.iter().zip(&run.simulation.outputs).zip(&run.lines) {
            let how = if output.interpolation.is_some() { ", interpolated" } else { "" };
            let role = if output.is_prediction { "Prediction" } else { "Output" };
            self.lines.push(format!("\n{role} `{}`, {} value(s){how}:", output.name, values.len()));
            let names = output.coordinates.names(&output.name, values.len());
            for (position, (value, line)) in (1..).zip(values.iter().zip(lines)).take(VALUES_SHOWN) {
                let line = if *line == 0 { String::new() } else { format!(", line {line}") };
                self.lines.push(format!(
                    "  {position:>4}  {:<24} {}{line}{}",
                    format!("{value:?}"),
                    output.reader.source,
                    names[position - 1].aside()
                ));
            }
            self.lines.extend(
                (values.len() > VALUES_SHOWN)
                    .then(|| format!("  ... and {} more", values.len() - VALUES_SHOWN)),
            );
        }
    }

    fn show_failures(&mut self, plan: &Plan, backend: &Backend, runs: &[Finished]) {
        let failed: Vec<_> =
            runs.iter().filter_map(|run| Some((run, run.simulation.failure.as_ref()?))).collect();
        self.lines.push(format!(
            "\n{} of {} runs succeeded, at the prior's median and at draws from it.",
            runs.len() - failed.len(),
            runs.len()
        ));
        for (index, (run, failure)) in failed.iter().enumerate() {
            if failed[..index].iter().all(|(_, earlier)| earlier.cause != failure.cause) {
                let how = backend.describe(&run.simulation.job, &plan.problem.inputs());
                self.lines.push(format!("A failure: {}\n{how}\n{}", failure.detail, run.printed));
            }
        }
        if failed.len() == runs.len() {
            self.problems.push(format!("every run failed: {}", failed[0].1.detail));
        }
    }

    fn show_observation(
        &mut self,
        measurement: &mut Measurement,
        observation: &Observation,
        run: &Simulation,
    ) {
        observation.impose_on(measurement);
        let x = match measurement.measure(&run.job, &run.outputs, 0) {
            Ok(x) => x,
            Err(failure) => return self.problems.push(failure.detail),
        };
        let trials = observation.trials.height();
        let which = if trials > 1 {
            format!("the first of {trials} observed trials")
        } else {
            "the observation".to_owned()
        };
        self.lines.push(format!("\nThat run after noise and summaries, beside {which}:"));
        let (names, mut signs) = (measurement.value_names(), vec![""; x.len()]);
        for censored in observation.censored.iter().filter(|censored| censored.trial == 0) {
            let mut observables = observation.columns().zip(&measurement.observables);
            if let Some((columns, _)) = observables.find(|(_, one)| one.is_output(censored.output)) {
                signs[columns.start + censored.position] = match censored.side {
                    Side::Below => "at most ",
                    Side::Above => "at least ",
                };
            }
        }
        for (column, observed) in observation.trials.row(0).iter().enumerate().take(x.len().min(VALUES_SHOWN))
        {
            let (name, simulated) = (&names[column], &x[column]);
            let observed = if observed.is_nan() {
                "missing".to_owned()
            } else {
                format!("{}{observed:?}", signs[column])
            };
            self.lines.push(format!(
                "  {:<20} {:>14} {observed:>24}{}",
                name.name,
                rounded(*simulated, 6),
                name.aside()
            ));
        }
        self.lines
            .extend((x.len() > VALUES_SHOWN).then(|| format!("  ... and {} more", x.len() - VALUES_SHOWN)));
    }

    /// `again` holds each of `first` with another seed, then the first of them with the same seed.
    fn show_seed(&mut self, plan: &Plan, first: &[&Finished], again: &[Finished]) {
        let measurement = &plan.problem.measurement;
        let same = |a: &Finished, b: &Finished| has_same_outputs(measurement, a, b);
        let seed_matters = first.iter().zip(again).any(|(first, again)| !same(first, again));
        let is_coarse = first
            .iter()
            .flat_map(|run| measurement.outputs_of(&run.simulation).iter().flatten())
            .all(|value| value.fract() == 0.0 && value.abs() < 10.0);
        let finding = if !again.last().is_some_and(|repeated| same(first[0], repeated)) {
            "The same seed gave a different output, so runs cannot be reproduced; have the program use \"{{seed}}\"."
        } else if seed_matters {
            "The seed has an effect, and the same seed gives the same output."
        } else if plan.may_emulate() {
            "The seed has no effect: the program is deterministic, so it will be emulated under the declared noise."
        } else if plan.problem.measurement.adds_noise() {
            "The seed has no effect: the program is deterministic, and the declared noise is added to its output."
        } else if is_coarse {
            "The seed had no effect in these few runs; `run` will test it further."
        } else {
            self.problems.push(
                "the simulator repeats itself. If it is deterministic, add the measurement's noise to its output, as in \
                 `noise: {normal: {sd: 0.1}}`; if it is random, have it use \"{{seed}}\"."
                    .to_owned(),
            );
            "The seed has no effect."
        };
        self.lines.push(format!("\n{finding}"));
        let exact = exact_outputs(plan, first, again);
        if self.problems.is_empty() && !exact.is_empty() {
            self.problems.push(format!(
                "`{}` has no noise, and no seed changes it, so the posterior would be too narrow; add the \
                 measurement's `noise`",
                exact.join("`, `")
            ));
        }
    }
}

/// The outputs that enter x as they are, with real values that θ changes and the seed does not.
fn exact_outputs<'a>(plan: &'a Plan, first: &[&Finished], again: &[Finished]) -> Vec<&'a str> {
    let is_exact = |index: usize| {
        let values = |run: &Finished| run.simulation.outputs.get(index).cloned().unwrap_or_default();
        let repeats = first.iter().zip(again).all(|(first, again)| values(first) == values(again));
        let varies = first.len() > 2 && first.windows(2).all(|pair| values(pair[0]) != values(pair[1]));
        repeats && varies && first.iter().flat_map(|run| values(run)).any(|value| value.fract() != 0.0)
    };
    let Measurement { outputs, observables, .. } = &plan.problem.measurement;
    let is_compared = |name: &str| {
        observables.iter().any(|observable| observable.name == name && observable.kind != Some(Kind::Ignored))
    };
    let exact = outputs
        .iter()
        .enumerate()
        .filter(|(index, output)| output.noise.is_none() && is_compared(&output.name) && is_exact(*index));
    exact.map(|(_, output)| output.name.as_str()).collect()
}
