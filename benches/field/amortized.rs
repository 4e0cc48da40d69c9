//! One model, trained on the whole prior, for many sets of data.

use std::path::Path;

use rand::SeedableRng;
use simfer::{Data, Model, Run, Workflow};
use statrs::statistics::{self, Median, Statistics};

use crate::case::{Case, Simulator, WORKFLOW};
use crate::options::Options;
use crate::problems::Problem;
use crate::report::print_headings;
use crate::{Fallible, Rng, prior};

/// The seeds of the data are apart from those of the runs.
const FIRST_DATA: u64 = 1000;
const GRID: i32 = 300;

pub fn print(problems: &[&Problem], count: u64, options: &Options) -> Fallible<()> {
    print_headings(&["problem", "seed", "median error of the mean", "of the exact mean", "ratio"]);
    for problem in problems {
        for &seed in &options.seeds {
            let folder = tempfile::tempdir()?;
            let model = train(problem.case(seed, &options.folders)?, problem.budget, seed, folder.path())?;
            let (mut errors, mut exact_errors) = (Vec::new(), Vec::new());
            for data in 0..count {
                let case = problem.case(FIRST_DATA + seed * count + data, &options.folders)?;
                let (Some([truth]), [file]) = (case.truth.as_deref(), &case.files[..]) else {
                    return Err("the problem needs one parameter, and synthetic data in one file".into());
                };
                let own = folder.path().join(data.to_string());
                case.write_workflow(&own, problem.budget)?;
                let inference = model.infer(Some(&Data::from_file(own.join(file.name))?), own.join("out"))?;
                errors.push((inference.summary().parameters[0].mean - truth).abs());
                exact_errors.push((exact_mean(&case) - truth).abs());
            }
            let [own, exact] = [errors, exact_errors].map(|errors| statistics::Data::new(errors).median());
            println!("| {} | {seed} | {own:.4} | {exact:.4} | {:.3} |", problem.name, own / exact);
        }
    }
    Ok(())
}

fn train(case: Case, budget: usize, seed: u64, folder: &Path) -> Fallible<Model> {
    case.write_workflow(folder, budget)?;
    let Simulator::InRust(simulate) = case.simulator else {
        return Err("this problem's simulator is a program".into());
    };
    let workflow = Workflow::from_file(folder.join(WORKFLOW))?.set("inference.rounds", "1")?;
    let simulator = move |theta: &[f64], seed: u32| simulate(theta, &mut Rng::seed_from_u64(seed.into()));
    Run::new(workflow).seed(seed).simulator(simulator).out(folder.join("run")).execute()?;
    Ok(Model::open(folder.join("run"))?.set("inference.draws", "1000")?)
}

/// By quadrature.
fn exact_mean(case: &Case) -> f64 {
    let points: Vec<[f64; 1]> =
        (-GRID..=GRID).map(|step| [4.0 * f64::from(step) / f64::from(GRID)]).collect();
    let logs: Vec<f64> = points.iter().map(|z| case.log_likelihood_at(z) + prior::log_density(z)).collect();
    let top = Statistics::max(&logs);
    let weights = logs.iter().map(|log| (log - top).exp());
    let values = points.iter().map(|z| prior::constrain(&case.parameters, z)[0]);
    values.zip(weights.clone()).map(|(value, weight)| value * weight).sum::<f64>() / weights.sum::<f64>()
}
