//! Two-parameter problems whose posterior is known on a grid: the error as simulations grow, many trials, and a series.

mod judge;

use std::path::Path;
use std::time::Instant;

use clap::Parser;
use rand::distr::weighted::WeightedIndex;
use rand::rngs::ChaCha8Rng as Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::{Gamma, StandardNormal};
use simfer::{Data, Model, Run, Workflow};
use statrs::function::gamma::ln_gamma;

use judge::{Fallible, Judge, mean, write_table};

const DRAWS: usize = 10_000;

#[derive(Parser)]
struct Options {
    #[command(flatten)]
    judge: Judge,
}

/// A model of `length` values under uniform priors.
#[derive(Clone, Copy)]
struct Problem {
    ranges: [(f64, f64); 2],
    length: usize,
    simulate: fn(&[f64], usize, &mut Rng) -> Vec<f64>,
    log_likelihood: fn(&[f64], &[f64]) -> f64,
}

/// Independent gamma variables, by shape and scale.
const SKEWED: Problem = Problem {
    ranges: [(0.5, 5.0), (0.5, 3.0)],
    length: 1,
    simulate: |theta, length, rng| {
        (0..length).map(|_| Gamma::new(theta[0], theta[1]).map_or(f64::NAN, |law| rng.sample(law))).collect()
    },
    log_likelihood: |theta, x| {
        let constant = ln_gamma(theta[0]) + theta[0] * theta[1].ln();
        x.iter().map(|x| (theta[0] - 1.0) * x.ln() - x / theta[1] - constant).sum()
    },
};

/// A first-order autoregression from zero, by coefficient and the sd of its innovations.
const SERIES: Problem = Problem {
    ranges: [(-0.95, 0.95), (0.5, 2.0)],
    length: 500,
    simulate: |theta, length, rng| {
        let next = |last: &f64| Some(theta[0] * last + theta[1] * rng.sample::<f64, _>(StandardNormal));
        std::iter::successors(Some(0.0), next).skip(1).take(length).collect()
    },
    log_likelihood: |theta, x| {
        let innovations =
            x.iter().zip([&0.0].into_iter().chain(x)).map(|(now, last)| (now - theta[0] * last) / theta[1]);
        innovations.map(|z| -0.5 * z * z - theta[1].ln()).sum()
    },
};

impl Problem {
    fn run(self, rest: &str, out: &Path) -> Fallible<()> {
        let [a, b] = self.ranges.map(|(min, max)| format!("{{uniform: {{min: {min}, max: {max}}}}}"));
        let simulator = move |theta: &[f64], seed: u32| {
            Ok((self.simulate)(theta, self.length, &mut Rng::seed_from_u64(seed.into())))
        };
        Run::new(Workflow::from_yaml(&format!("parameters: {{a: {a}, b: {b}}}\n{rest}"))?)
            .simulator(simulator)
            .out(out)
            .execute()?;
        Ok(())
    }

    /// `length` values at a θ from the prior.
    fn observe(self, length: usize, rng: &mut Rng) -> Vec<f64> {
        (self.simulate)(&self.ranges.map(|(min, max)| rng.random_range(min..max)), length, rng)
    }

    /// The point that lies `within` a cell of a square grid.
    fn point(self, cell: usize, side: usize, within: [f64; 2]) -> Vec<f64> {
        let along = |axis: usize, step: usize| {
            self.ranges[axis].0
                + (self.ranges[axis].1 - self.ranges[axis].0) * (step as f64 + within[axis]) / side as f64
        };
        vec![along(0, cell / side), along(1, cell % side)]
    }

    fn exact(self, x: &[f64], side: usize) -> Vec<f64> {
        normalised(
            (0..side * side)
                .map(|cell| (self.log_likelihood)(&self.point(cell, side, [0.5; 2]), x))
                .collect(),
        )
    }
}

fn normalised(logs: Vec<f64>) -> Vec<f64> {
    let top = logs.iter().copied().fold(f64::MIN, f64::max);
    let total: f64 = logs.iter().map(|log| (log - top).exp()).sum();
    logs.iter().map(|log| (log - top).exp() / total).collect()
}

fn main() -> Fallible<()> {
    let Options { judge } = Options::parse();
    println!("{:>11} {:>15}", "simulations", "total variation");
    for budget in [1000, 3000, 10_000, 30_000, 100_000] {
        println!("{budget:11} {:15.4}", amortized_error(Problem { length: 3, ..SKEWED }, budget)?);
    }
    println!("\n{:24} {:>6} {:>8}  each observation", "20,000 simulations", "C2ST", "seconds");
    for (name, problem, trials) in [("50 skewed trials", SKEWED, 50), ("a series of 500", SERIES, 1)] {
        let (scores, seconds): (Vec<f64>, Vec<f64>) =
            (1..=5).map(|seed| score(problem, trials, seed, &judge)).collect::<Fallible<_>>()?;
        println!("{name:24} {:6.3} {:8.1}  {scores:.3?}", mean(&scores), mean(&seconds));
    }
    Ok(())
}

/// The total variation distance between the learnt and the exact posterior, averaged over observations.
fn amortized_error(problem: Problem, budget: usize) -> Fallible<f64> {
    let (folder, side, mut rng) = (tempfile::tempdir()?, 60, Rng::seed_from_u64(1));
    problem.run(&format!("inference: {{simulations: {budget}, rounds: 1}}"), folder.path())?;
    let model = Model::open(folder.path())?;
    let distance = |_| {
        let x = problem.observe(problem.length, &mut rng);
        let pairs = Data::from_rows(
            (0..side * side).map(|cell| [problem.point(cell, side, [0.5; 2]), x.clone()].concat()),
        );
        let learnt = normalised(model.density(&pairs)?.column("log_density").unwrap_or_default());
        Ok(learnt
            .iter()
            .zip(problem.exact(&x, side))
            .map(|(learnt, exact)| 0.5 * (learnt - exact).abs())
            .sum())
    };
    Ok(mean(&(0..100).map(distance).collect::<Fallible<Vec<f64>>>()?))
}

/// The C2ST and the seconds of one run.
fn score(problem: Problem, trials: usize, seed: u64, judge: &Judge) -> Fallible<(f64, f64)> {
    let (scratch, side, mut rng) = (tempfile::tempdir()?, 500, Rng::seed_from_u64(seed));
    let [observed, reference, out] =
        ["observed.csv", "reference.csv", "out"].map(|name| scratch.path().join(name));
    let x = problem.observe(trials * problem.length, &mut rng);
    write_table(&observed, &x.chunks(problem.length).map(<[f64]>::to_vec).collect::<Vec<_>>())?;
    let cells = WeightedIndex::new(problem.exact(&x, side))?;
    write_table(
        &reference,
        &(0..DRAWS).map(|_| problem.point(rng.sample(&cells), side, rng.random())).collect::<Vec<_>>(),
    )?;
    let started = Instant::now();
    problem.run(
        &format!("observed: {}\ninference: {{simulations: 20000}}", serde_json::to_string(&observed)?),
        &out,
    )?;
    let seconds = started.elapsed().as_secs_f64();
    Ok((judge.score(&reference, &out.join("posterior.csv"))?, seconds))
}
