//! Kills runs at random moments, resumes them with other workers, and compares their draws with an unbroken run's.

use std::ops::Range;
use std::process::{Command, Stdio};
use std::time::Instant;

use rand::{RngExt, SeedableRng};

use crate::plume::{SD, Site};
use crate::{Fallible, Rng};

/// Runs that are killed for each unbroken one.
const KILLED: u64 = 5;

struct Form {
    name: &'static str,
    wells: usize,
    noise: f64,
    budget: usize,
    settings: &'static [&'static str],
}

const FORMS: [Form; 6] = [
    Form { name: "emulator", wells: 12, noise: 0.0, budget: 50, settings: &[] },
    Form { name: "flow", wells: 3, noise: SD, budget: 300, settings: &[] },
    Form { name: "sequence", wells: 4, noise: SD, budget: 200, settings: &["inference.likelihood=sequence"] },
    Form { name: "summaries", wells: 32, noise: SD, budget: 200, settings: &["outputs.value.kind=series"] },
    // The plume is far from every well, so that all are alike.
    Form {
        name: "replicates",
        wells: 6,
        noise: SD,
        budget: 200,
        settings: &["parameters.centre={fixed: 100}", "parameters.background.uniform.max=3"],
    },
    Form { name: "stack", wells: 2, noise: SD, budget: 200, settings: &["flow={layers: 1, width: 8}"] },
];

fn command(site: &Site, form: &Form, seed: u64, out: &str, workers: usize) -> Command {
    let until = if seed / FORMS.len() as u64 % 2 == 1 { "settled" } else { "budget" };
    let concurrency = [3, 16, 40][seed as usize / (2 * FORMS.len()) % 3];
    let mut command = Command::new(env!("CARGO_BIN_EXE_simfer"));
    command.arg("run").arg(site.path("workflow.yaml")).arg("--out").arg(site.path(out));
    command.args(["--seed", &seed.to_string(), "--workers", &workers.to_string(), "--set"]);
    command.arg(format!(
        "inference={{simulations: {}, draws: 200, members: 2, until: {until}, concurrency: {concurrency}}}",
        form.budget
    ));
    command
        .args(form.settings.iter().flat_map(|setting| ["--set", setting]))
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command
}

pub fn measure(seeds: Range<u64>) -> Fallible<()> {
    let (mut runs, mut kills, mut differing) = (0, 0, 0);
    for seed in seeds {
        let (site, form, mut rng) =
            (Site::new(seed)?, &FORMS[seed as usize % FORMS.len()], Rng::seed_from_u64(seed));
        site.write(form.wells, [0.0005, 0.02], form.noise)?;
        let began = Instant::now();
        command(&site, form, seed, "whole", 8).status()?;
        let (whole, expected) = (began.elapsed(), std::fs::read(site.path("whole/posterior.csv"))?);
        for out in (0..KILLED).map(|number| number.to_string()) {
            let (before, mut is_finished) = (kills, false);
            while !is_finished {
                let mut child = command(&site, form, seed, &out, rng.random_range(2..=24)).spawn()?;
                if kills == before || rng.random_bool(0.3) {
                    std::thread::sleep(whole.mul_f64(0.8 * rng.random::<f64>()));
                    child.kill()?;
                }
                match child.wait()?.code() {
                    None => kills += 1,
                    Some(0) if kills > before => is_finished = true,
                    // It was too quick to be killed.
                    Some(0) => std::fs::remove_dir_all(site.path(&out))?,
                    Some(code) => return Err(format!("{}, seed {seed}: exit code {code}", form.name).into()),
                }
            }
            runs += 1;
            if std::fs::read(site.path(&out).join("posterior.csv"))? != expected {
                differing += 1;
                println!("{}, seed {seed}: other draws", form.name);
            }
        }
        eprintln!("{}, seed {seed}: {:.1} s unbroken", form.name, whole.as_secs_f64());
    }
    println!(
        "{runs} runs were killed {kills} times in all, and {differing} had other draws than an unbroken run"
    );
    Ok(())
}
