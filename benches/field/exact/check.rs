//! Tests the exact draws themselves.

use statrs::statistics::Statistics;

use super::{Replicate, cached, draws};
use crate::Fallible;
use crate::case::Reference;
use crate::distance::{distance, marginals};
use crate::draws::Draws;
use crate::options::Options;
use crate::problems::Problem;
use crate::report::{number, print_headings};

/// Published draws are compared with a sample of our own, which tests the likelihood as well as the sampler.
pub fn print(problems: &[&Problem], options: &Options) -> Fallible<()> {
    print_headings(&["problem", "seed", "distance", "worst parameter", "rms error of the truth, in sd"]);
    for problem in problems {
        // Real data are the same for every seed.
        let seeds = if problem.is_real() { &options.seeds[..1] } else { &options.seeds };
        for &seed in seeds {
            let case = problem.case(seed, &options.folders)?;
            if let Reference::Maximum(theta) = &case.reference {
                let peak = (case.log_likelihood)(theta);
                println!("| {} | {seed} | log likelihood {peak:.1} at the maximum | - | - |", problem.name);
                continue;
            }
            let exact = draws(problem.name, &case)?;
            let marginals = marginals(&cached(problem.name, &case, Replicate::Second)?, &exact);
            let worst = marginals.iter().map(|marginal| marginal.total_variation).fold(0.0, f64::max);
            let error = number(case.truth.map_or(f64::NAN, |truth| rms_error(&truth, &exact)), 2);
            println!("| {} | {seed} | {:.3} | {worst:.3} | {error} |", problem.name, distance(&marginals));
        }
    }
    Ok(())
}

/// About 1 if the likelihood is that of the simulator.
fn rms_error(truth: &[f64], exact: &Draws) -> f64 {
    truth
        .iter()
        .zip(&exact.columns)
        .map(|(truth, draws)| (truth - draws.mean()) / draws.std_dev())
        .quadratic_mean()
}
