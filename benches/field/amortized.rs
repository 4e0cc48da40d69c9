//! One model, trained on the whole prior, for many sets of data.

use std::path::Path;

use rand::SeedableRng;
use rayon::prelude::*;
use simfer::{Data, Model, Run, Workflow};
use statrs::distribution::{ContinuousCDF, Normal};
use statrs::statistics::{self, Median, Statistics};

use crate::case::{Case, Simulator, WORKFLOW};
use crate::options::Options;
use crate::problems::Problem;
use crate::report::print_headings;
use crate::{Fallible, Rng, prior};

/// The seeds of the data are apart from those of the runs.
const FIRST_DATA: u64 = 1000;
const GRID: i32 = 192;

pub fn print(problems: &[&Problem], count: u64, options: &Options) -> Fallible<()> {
    print_headings(&[
        "problem",
        "seed",
        "median error of the mean",
        "of the exact mean",
        "ratio",
        "rms shift in exact sd",
    ]);
    for problem in problems {
        for &seed in &options.seeds {
            let folder = tempfile::tempdir()?;
            let model = train(problem.case(seed, &options.folders)?, problem.budget, seed, folder.path())?;
            let (mut errors, mut exact_errors, mut shifts) = (Vec::new(), Vec::new(), Vec::new());
            for data in 0..count {
                let case = problem.case(FIRST_DATA + seed * count + data, &options.folders)?;
                let (Some([truth]), [file]) = (case.truth.as_deref(), &case.files[..]) else {
                    return Err("the problem needs one parameter, and synthetic data in one file".into());
                };
                let path = folder.path().join(file.name);
                std::fs::write(&path, &file.text)?;
                let grid = quantiles(&case);
                let own = Moments::of(&grid, &model.log_likelihood(Some(&Data::from_file(path)?), &grid)?);
                let logs: Vec<f64> = grid.par_iter().map(|theta| (case.log_likelihood)(&[*theta])).collect();
                let exact = Moments::of(&grid, &logs);
                errors.push((own.mean - truth).abs());
                exact_errors.push((exact.mean - truth).abs());
                shifts.push((own.mean - exact.mean) / exact.sd);
            }
            let [own, exact] = [errors, exact_errors].map(|errors| statistics::Data::new(errors).median());
            let (ratio, shift) = (own / exact, shifts.quadratic_mean());
            println!("| {} | {seed} | {own:.4} | {exact:.4} | {ratio:.3} | {shift:.3} |", problem.name);
        }
    }
    Ok(())
}

fn train(case: Case, budget: usize, seed: u64, folder: &Path) -> Fallible<Model> {
    case.write_workflow(folder, budget)?;
    let Simulator::InRust(simulate) = case.simulator else {
        return Err("this problem's simulator is a program".into());
    };
    let workflow = Workflow::from_file(folder.join(WORKFLOW))?
        .set("inference.rounds", "1")?
        .set("inference.draws", "1000")?;
    let simulator = move |theta: &[f64], seed: u32| simulate(theta, &mut Rng::seed_from_u64(seed.into()));
    Run::new(workflow).seed(seed).simulator(simulator).out(folder.join("run")).execute()?;
    Ok(Model::open(folder.join("run"))?)
}

/// Values of the one parameter that have equal prior mass.
fn quantiles(case: &Case) -> Vec<f64> {
    let scores =
        (0..GRID).map(|step| Normal::standard().inverse_cdf((f64::from(step) + 0.5) / f64::from(GRID)));
    scores.map(|z| prior::constrain(&case.parameters, &[z])[0]).collect()
}

struct Moments {
    mean: f64,
    sd: f64,
}

impl Moments {
    /// Of the posterior, by quadrature.
    fn of(quantiles: &[f64], log_likelihoods: &[f64]) -> Self {
        let top = Statistics::max(log_likelihoods);
        let weights = log_likelihoods.iter().map(|log| (log - top).exp());
        let moment = |power: i32| {
            let terms =
                quantiles.iter().zip(weights.clone()).map(|(value, weight)| value.powi(power) * weight);
            terms.sum::<f64>() / weights.clone().sum::<f64>()
        };
        Self { mean: moment(1), sd: (moment(2) - moment(1).powi(2)).sqrt() }
    }
}
