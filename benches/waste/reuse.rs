//! The new runs that a changed study needs in its old folder, beside those that it needs in a new one.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::Fallible;
use crate::exact::{Bounds, Exact};
use crate::plume::{SD, Site};

const RIGHT: f64 = 0.10;

/// What a study is before its change, or after it.
#[derive(Clone, Copy)]
struct Stage {
    wells: usize,
    settings: &'static [&'static str],
}

struct Change {
    name: &'static str,
    before: Stage,
    after: Stage,
    /// Those of the priors after it.
    bounds: Bounds,
    is_of_emulator_only: bool,
}

/// A form, with the budget of the first study, and those that are tried.
struct Form {
    name: &'static str,
    noise: f64,
    wells: usize,
    first: usize,
    budgets: &'static [usize],
}

const FORMS: [Form; 2] = [
    Form { name: "emulator", noise: 0.0, wells: 30, first: 80, budgets: &[20, 30, 40, 50, 60, 80, 120, 160] },
    Form {
        name: "flow",
        noise: SD,
        wells: 8,
        first: 1500,
        budgets: &[200, 400, 600, 1000, 1500, 2500, 4000],
    },
];

fn changes(wells: usize) -> Vec<Change> {
    const SD_FREE: &[&str] =
        &["parameters.sd={uniform: {min: 0.02, max: 0.4}}", "outputs.value.noise.normal.sd=sd"];
    const CONSTANT: &[&str] = &[
        "parameters={mass: {uniform: {min: 1, max: 10}}, centre: {uniform: {min: 2, max: 10}}, width: {uniform: {min: 0.8, max: 4}}}",
        "constants.background=0.3",
    ];
    let (usual, fixed) = (Stage { wells, settings: &[] }, Bounds::USUAL.with(3, [0.3, 0.3]));
    let with = |settings| Stage { settings, ..usual };
    let change =
        |name, before, after, bounds| Change { name, before, after, bounds, is_of_emulator_only: false };
    let of_noise = |change: Change| Change { is_of_emulator_only: true, ..change };
    vec![
        change(
            "a narrower prior",
            usual,
            with(&["parameters.centre.uniform.min=5.5"]),
            Bounds::USUAL.with(1, [5.5, 10.0]),
        ),
        change("a wider prior", with(&["parameters.mass.uniform.max=6"]), usual, Bounds::USUAL),
        change(
            "a constraint",
            usual,
            with(&["constraints=[width < 1.85]"]),
            Bounds::USUAL.with(2, [0.8, 1.85]),
        ),
        of_noise(change("the noise's sd is freed", usual, with(SD_FREE), Bounds::USUAL.with(4, [0.02, 0.4]))),
        of_noise(change("the noise's sd is fixed", with(SD_FREE), usual, Bounds::USUAL)),
        change("a parameter is fixed", usual, with(&["parameters.background={fixed: 0.3}"]), fixed),
        change("a parameter becomes a constant", usual, with(CONSTANT), fixed),
        change("a constant becomes a parameter", with(CONSTANT), usual, Bounds::USUAL),
        change("more wells", usual, Stage { wells: wells * 3 / 2, ..usual }, Bounds::USUAL),
        change("fewer wells", Stage { wells: wells * 3 / 2, ..usual }, usual, Bounds::USUAL),
        change(
            "more wells, with nothing kept",
            with(&["simulator.keep=[]"]),
            Stage { wells: wells * 3 / 2, ..usual },
            Bounds::USUAL,
        ),
        change("a prediction", usual, with(&["predictions.all={column: value}"]), Bounds::USUAL),
    ]
}

/// The first of the budgets that gives a right posterior, as its new runs and its distance. The folder is put back each time.
fn needed(site: &Site, form: &Form, change: &Change, old: Option<&str>) -> Fallible<String> {
    let exact = Exact::new(change.bounds, &site.observed[..change.after.wells])?;
    let budgets: Vec<usize> = match old {
        Some(_) => [0, 1, 2, 4, 8].iter().map(|eighths| form.first + eighths * form.first / 8).collect(),
        None => form.budgets.to_vec(),
    };
    for budget in budgets {
        std::fs::remove_dir_all(site.path("out")).ok();
        if let Some(old) = old {
            std::process::Command::new("cp").arg("-r").args([site.path(old), site.path("out")]).status()?;
        }
        let workflow = site.write(change.after.wells, [0.0; 2], form.noise)?;
        let Ok(inference) = site.run(&workflow, change.after.settings, budget, "out")?.execute() else {
            continue;
        };
        let (summary, distance) = (inference.summary(), exact.distance(&inference));
        if distance <= RIGHT {
            return Ok(format!(
                "{} ({distance:.3}, {:?})",
                summary.simulations - summary.reused,
                summary.verdict()
            ));
        }
    }
    Ok("more than were tried".to_owned())
}

pub fn measure(seeds: Range<u64>) -> Fallible<()> {
    println!("| form | change | seed | new runs in the old folder | in a new one |\n|---|---|---|---|---|");
    for form in &FORMS {
        for change in
            changes(form.wells).iter().filter(|change| form.noise == 0.0 || !change.is_of_emulator_only)
        {
            for seed in seeds.clone() {
                let site = Site::new(seed)?;
                let workflow = site.write(change.before.wells, [0.0; 2], form.noise)?;
                site.run(&workflow, change.before.settings, form.first, "old")?.execute()?;
                let made: BTreeSet<u64> = site.take_log()?.iter().map(|call| call.seed).collect();
                assert_eq!(made.len(), form.first);
                let [reusing, afresh] = [Some("old"), None].map(|old| needed(&site, form, change, old));
                println!("| {} | {} | {seed} | {} | {} |", form.name, change.name, reusing?, afresh?);
            }
        }
    }
    Ok(())
}
