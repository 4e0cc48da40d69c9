//! Predictions from `run` and from `predict`, against exact draws. Each model has two parameters, which a grid covers.

#[allow(dead_code, reason = "the other benchmarks use the rest")]
#[path = "verdicts/mod.rs"]
mod verdicts;

use std::path::Path;
use std::time::Instant;

use clap::Parser;
use rand::distr::weighted::WeightedIndex;
use rand::rngs::ChaCha8Rng as Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::{Gamma, Poisson, StandardNormal};
use simfer::{Forecast, Run, Workflow};
use statrs::function::gamma::ln_gamma;

type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

const GRID: usize = 300;
const EXACT_DRAWS: usize = 20_000;
const RUNS_OF_PREDICT: usize = 4000;
const DECAY_NOISE: f64 = 0.03;
const GAP: std::ops::Range<usize> = 11..19;

#[derive(Parser)]
struct Options {
    /// Each seeds a run and its data
    #[arg(long, value_delimiter = ',', default_value = "1,2,3")]
    seeds: Vec<u64>,
    /// Only the problems whose names hold this
    #[arg(long, default_value = "")]
    only: String,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Model {
    /// a exp(-b t), under declared noise.
    Decay,
    /// Each value is a times the last, with normal steps of sd b.
    Autoregression,
    /// Each value is normal, with a variance of b plus a times the square of the last.
    Volatility,
    /// Steps of mean a and sd b, with a gap.
    Walk,
    /// Poisson counts that share a gamma rate of mean 10 a and shape 10 b. The rate and further counts are predicted.
    Counts,
}

#[derive(Clone, Copy)]
struct Problem {
    name: &'static str,
    model: Model,
    observed: usize,
    predicted: usize,
    budget: usize,
}

const PROBLEMS: [Problem; 6] = [
    Problem { name: "decay", model: Model::Decay, observed: 10, predicted: 20, budget: 60 },
    Problem {
        name: "autoregression",
        model: Model::Autoregression,
        observed: 60,
        predicted: 10,
        budget: 4000,
    },
    Problem {
        name: "long autoregression",
        model: Model::Autoregression,
        observed: 400,
        predicted: 100,
        budget: 4000,
    },
    Problem { name: "volatility", model: Model::Volatility, observed: 100, predicted: 3, budget: 4000 },
    Problem { name: "a gap in a walk", model: Model::Walk, observed: 30, predicted: 0, budget: 4000 },
    Problem { name: "shared rate", model: Model::Counts, observed: 20, predicted: 3, budget: 4000 },
];
/// Of both parameters.
const PRIOR: (f64, f64) = (0.1, 0.95);

fn normal(rng: &mut Rng) -> f64 {
    rng.sample(StandardNormal)
}

fn log_normal(x: f64, mean: f64, sd: f64) -> f64 {
    -0.5 * ((x - mean) / sd).powi(2) - sd.ln()
}

/// Spreads equal counts over their cell, so that cells of equal mass can be made.
fn untied((row, value): (usize, f64)) -> f64 {
    value + 1e-6 * (row as f64 * 0.618_034).fract()
}

fn counts(shape: f64, scale: f64, length: usize, rng: &mut Rng) -> (f64, Vec<f64>) {
    let rate = rng.sample(Gamma::new(shape, scale).expect("both are positive")).max(1e-9);
    (rate, (0..length).map(|_| rng.sample(Poisson::new(rate).expect("it is positive"))).collect())
}

impl Problem {
    /// The mean and sd of a value, given the last.
    fn step(self, [a, b]: [f64; 2], last: f64) -> (f64, f64) {
        match self.model {
            Model::Autoregression => (a * last, b),
            Model::Volatility => (0.0, (b + a * last * last).sqrt()),
            _ => (last + a, b),
        }
    }

    fn path(self, theta: [f64; 2], start: f64, length: usize, rng: &mut Rng) -> Vec<f64> {
        let next = |last: &mut f64, _| {
            let (mean, sd) = self.step(theta, *last);
            *last = mean + sd * normal(rng);
            Some(*last)
        };
        (0..length).scan(start, next).collect()
    }

    /// The outputs, and then the predictions.
    fn simulate(self, theta @ [a, b]: [f64; 2], rng: &mut Rng) -> Vec<f64> {
        let length = self.observed + self.predicted;
        match self.model {
            Model::Decay => (0..length).map(|time| a * (-b * time as f64 / 5.0).exp()).collect(),
            Model::Counts => {
                let (rate, mut values) = counts(10.0 * b, a / b, length, rng);
                values[self.observed] = rate;
                values
            }
            _ => self.path(theta, 0.0, length, rng),
        }
    }

    fn log_likelihood(self, theta @ [a, b]: [f64; 2], x: &[f64], rng: &mut Rng) -> f64 {
        let term = |at: usize| match at {
            _ if x[at].is_nan() => 0.0,
            _ if at > 0 && x[at - 1].is_nan() => {
                let steps = (GAP.len() + 1) as f64;
                log_normal(x[at], x[GAP.start - 1] + steps * a, steps.sqrt() * b)
            }
            _ => {
                let (mean, sd) = self.step(theta, if at == 0 { 0.0 } else { x[at - 1] });
                log_normal(x[at], mean, sd)
            }
        };
        match self.model {
            Model::Decay => x
                .iter()
                .zip(self.simulate(theta, rng))
                .map(|(x, clean)| log_normal(*x, clean, DECAY_NOISE))
                .sum(),
            Model::Counts => {
                let (shape, rate, total) = (10.0 * b, b / a, x.iter().sum::<f64>());
                shape * rate.ln() - ln_gamma(shape) + ln_gamma(shape + total)
                    - (shape + total) * (rate + x.len() as f64).ln()
            }
            _ => (0..x.len()).map(term).sum(),
        }
    }

    /// What was not observed, given θ and x.
    fn given(self, theta @ [a, b]: [f64; 2], x: &[f64], rng: &mut Rng) -> Vec<f64> {
        match self.model {
            Model::Decay => self.fresh(theta, rng),
            Model::Counts => {
                let (rate, mut values) = counts(
                    10.0 * b + x.iter().sum::<f64>(),
                    (b / a + x.len() as f64).recip(),
                    self.predicted,
                    rng,
                );
                values[0] = rate;
                values
            }
            Model::Walk => {
                let free = self.path(theta, x[GAP.start - 1], GAP.len() + 1, rng);
                let miss = (x[GAP.end] - free[GAP.len()]) / free.len() as f64;
                (0..GAP.len()).map(|at| free[at] + (at + 1) as f64 * miss).collect()
            }
            _ => self.path(theta, x[x.len() - 1], self.predicted, rng),
        }
    }

    /// The same in a new history.
    fn fresh(self, theta: [f64; 2], rng: &mut Rng) -> Vec<f64> {
        let all = self.simulate(theta, rng);
        if self.model == Model::Walk { all[GAP].to_vec() } else { all[self.observed..].to_vec() }
    }

    fn names(self) -> Vec<String> {
        match self.model {
            Model::Walk => GAP.map(|at| format!("x[{}]", at + 1)).collect(),
            _ => (1..=self.predicted).map(|at| format!("y[{at}]")).collect(),
        }
    }

    fn observe(self, rng: &mut Rng) -> Vec<f64> {
        let mut x =
            self.simulate([(); 2].map(|()| rng.random_range(0.3..0.9)), rng)[..self.observed].to_vec();
        match self.model {
            Model::Decay => x.iter_mut().for_each(|value| *value += DECAY_NOISE * normal(rng)),
            Model::Walk => x[GAP].fill(f64::NAN),
            _ => {}
        }
        x
    }

    fn workflow(self, x: &[f64]) -> String {
        let columns =
            |first: usize, count: usize| format!("column: {:?}", Vec::from_iter(first + 1..=first + count));
        let prior = format!("{{uniform: {{min: {}, max: {}}}}}", PRIOR.0, PRIOR.1);
        let noise = if self.model == Model::Decay {
            format!(", noise: {{normal: {{sd: {DECAY_NOISE}}}}}")
        } else {
            String::new()
        };
        let predictions = if self.predicted > 0 {
            format!("predictions: {{y: {{{}}}}}", columns(self.observed, self.predicted))
        } else {
            String::new()
        };
        format!(
            "parameters: {{a: {prior}, b: {prior}}}\noutputs: {{x: {{{}{noise}}}}}\n{predictions}\nobserved: {{x: {x:?}}}\ninference: {{simulations: {}}}",
            columns(0, self.observed),
            self.budget
        )
    }

    fn posterior(self, x: &[f64], rng: &mut Rng) -> Fallible<Vec<[f64; 2]>> {
        let at = |cell: usize, within: [f64; 2]| {
            let place = |index: usize, within: f64| {
                PRIOR.0 + (PRIOR.1 - PRIOR.0) * (index as f64 + within) / GRID as f64
            };
            [place(cell / GRID, within[0]), place(cell % GRID, within[1])]
        };
        let logs: Vec<f64> =
            (0..GRID * GRID).map(|cell| self.log_likelihood(at(cell, [0.5; 2]), x, rng)).collect();
        let best = logs.iter().copied().fold(f64::MIN, f64::max);
        let cells = WeightedIndex::new(logs.iter().map(|log| (log - best).exp()))?;
        Ok((0..EXACT_DRAWS).map(|_| at(rng.sample(&cells), rng.random())).collect())
    }

    /// The mean and the greatest over the predicted values, and that of their sum, which shows their dependence.
    fn distances(self, folder: &Path, exact: &[Vec<f64>]) -> Fallible<String> {
        let mut table = csv::Reader::from_path(folder.join("predictions.csv"))?;
        let headings = table.headers()?.clone();
        let columns: Option<Vec<usize>> =
            self.names().iter().map(|name| headings.iter().position(|own| own == name)).collect();
        let (columns, mut found) = (columns.ok_or("a prediction is missing")?, Vec::new());
        for record in table.records() {
            let record = record?;
            found
                .push(columns.iter().map(|column| record[*column].parse()).collect::<Result<Vec<f64>, _>>()?);
        }
        let distance = |value: &dyn Fn(&Vec<f64>) -> f64| {
            let [found, exact] = [&found[..], exact]
                .map(|rows| rows.iter().map(value).enumerate().map(untied).collect::<Vec<_>>());
            verdicts::total_variation(&found, &exact)
        };
        let each: Vec<f64> = (0..columns.len()).map(|column| distance(&|row| row[column])).collect();
        let (mean, worst) =
            (each.iter().sum::<f64>() / each.len() as f64, each.iter().copied().fold(0.0, f64::max));
        Ok(format!("{mean:.3}, {worst:.3}, {:.3}", distance(&|row| row.iter().sum())))
    }

    fn measure(self, seed: u64) -> Fallible<String> {
        let (mut rng, scratch) = (Rng::seed_from_u64(seed), tempfile::tempdir()?);
        let (x, [fitted, forecast]) =
            (self.observe(&mut rng), ["run", "predict"].map(|name| scratch.path().join(name)));
        let simulator = move |theta: &[f64], seed: u32| {
            Ok(self.simulate([theta[0], theta[1]], &mut Rng::seed_from_u64(seed.into())))
        };
        let (run, started) = (
            Run::new(Workflow::from_yaml(&self.workflow(&x))?).simulator(simulator).seed(seed).out(&fitted),
            Instant::now(),
        );
        let inference = run.execute()?;
        let (seconds, summary) = (started.elapsed().as_secs_f64(), inference.summary());
        run.out(&forecast).predict(&Forecast::of(&fitted).runs(RUNS_OF_PREDICT))?;
        let thetas = self.posterior(&x, &mut rng)?;
        let given: Vec<Vec<f64>> = thetas.iter().map(|theta| self.given(*theta, &x, &mut rng)).collect();
        let fresh: Vec<Vec<f64>> = thetas.iter().map(|theta| self.fresh(*theta, &mut rng)).collect();
        let (of_run, of_predict) = (self.distances(&fitted, &given)?, self.distances(&forecast, &fresh)?);
        let error = summary.predictions[0].error.unwrap_or(f64::NAN);
        Ok(format!(
            "| {} | {seed} | {of_run} | {error:.2} | {of_predict} | {:?} | {seconds:.1} |",
            self.name,
            summary.verdict()
        ))
    }
}

fn main() -> Fallible<()> {
    let options = Options::parse();
    println!("Distances: the mean over the values, the worst, and that of their sum.\n");
    println!(
        "| problem | seed | `run` | its stated error | `predict` | verdict | seconds |\n|---|---|---|---|---|---|---|"
    );
    for problem in PROBLEMS.iter().filter(|problem| problem.name.contains(&options.only)) {
        for seed in &options.seeds {
            println!("{}", problem.measure(*seed)?);
        }
    }
    Ok(())
}
