//! The ten tasks of sbibm (Lueckmann et al. 2021), each as priors and a simulator.

use std::f64::consts::{FRAC_PI_2, SQRT_2};
use std::path::Path;

use nalgebra::DVector;
use rand::rngs::ChaCha8Rng as Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::{Binomial, Exp1, StandardNormal};

use crate::prior::Prior;
use crate::{Fallible, read_table};

pub const SMALL: [&str; 8] = [
    "two_moons",
    "gaussian_mixture",
    "gaussian_linear",
    "gaussian_linear_uniform",
    "slcp",
    "bernoulli_glm",
    "sir",
    "lotka_volterra",
];
pub const WIDE: [&str; 2] = ["bernoulli_glm_raw", "slcp_distractors"];

type Model = Box<dyn Fn(&[f64], &mut Rng) -> Vec<f64> + Send + Sync>;

pub struct Task {
    pub prior: Prior,
    model: Model,
}

impl simfer::Simulator for Task {
    fn simulate(&self, theta: &[f64], seed: u32) -> Result<Vec<f64>, String> {
        Ok((self.model)(theta, &mut Rng::seed_from_u64(seed.into())))
    }
}

impl Task {
    /// `folder` holds the benchmark's data.
    pub fn named(name: &str, folder: &Path) -> Fallible<Self> {
        let uniform = |count, bound| Prior::Uniform { count, bound };
        let (prior, model): (Prior, Model) = match name {
            "two_moons" => (uniform(2, 1.0), Box::new(two_moons)),
            "gaussian_mixture" => (uniform(2, 10.0), Box::new(gaussian_mixture)),
            "gaussian_linear" => (Prior::Normal { count: 10, sd: 0.1_f64.sqrt() }, Box::new(gaussian_linear)),
            "gaussian_linear_uniform" => (uniform(10, 1.0), Box::new(gaussian_linear)),
            "slcp" => (uniform(5, 3.0), Box::new(slcp)),
            "slcp_distractors" => (uniform(5, 3.0), slcp_distractors(&folder.join(name))?),
            "bernoulli_glm" | "bernoulli_glm_raw" => {
                bernoulli_glm(&folder.join("bernoulli_glm"), name.ends_with("raw"))?
            }
            "sir" => (
                Prior::LogNormal { mu: vec![0.4_f64.ln(), 0.125_f64.ln()], sigma: vec![0.5, 0.2] },
                Box::new(sir),
            ),
            "lotka_volterra" => (
                Prior::LogNormal { mu: vec![-0.125, -3.0, -0.125, -3.0], sigma: vec![0.5; 4] },
                Box::new(lotka_volterra),
            ),
            _ => return Err(format!("there is no task `{name}`").into()),
        };
        Ok(Self { prior, model })
    }
}

fn normal(rng: &mut Rng) -> f64 {
    rng.sample(StandardNormal)
}

fn two_moons(theta: &[f64], rng: &mut Rng) -> Vec<f64> {
    let (angle, radius) = (rng.random_range(-FRAC_PI_2..FRAC_PI_2), 0.1 + 0.01 * normal(rng));
    vec![
        radius * angle.cos() + 0.25 - (theta[0] + theta[1]).abs() / SQRT_2,
        radius * angle.sin() + (theta[1] - theta[0]) / SQRT_2,
    ]
}

fn gaussian_mixture(theta: &[f64], rng: &mut Rng) -> Vec<f64> {
    let sd = if rng.random() { 1.0 } else { 0.1 };
    theta.iter().map(|mean| mean + sd * normal(rng)).collect()
}

fn gaussian_linear(theta: &[f64], rng: &mut Rng) -> Vec<f64> {
    theta.iter().map(|mean| mean + 0.1_f64.sqrt() * normal(rng)).collect()
}

fn slcp(theta: &[f64], rng: &mut Rng) -> Vec<f64> {
    let first_sd = (theta[2].powi(4) + 1e-6).sqrt();
    let shared = theta[4].tanh() * (theta[2] * theta[3]).powi(2) / first_sd;
    let own = (theta[3].powi(4) + 1e-6 - shared * shared).sqrt();
    let pair = |_| {
        let (first, second) = (normal(rng), normal(rng));
        [theta[0] + first_sd * first, theta[1] + shared * first + own * second]
    };
    (0..4).flat_map(pair).collect()
}

fn slcp_distractors(folder: &Path) -> Fallible<Model> {
    let table = |name: &str| read_table(&folder.join(name), false);
    let (centres, factors, order) =
        (table("noise_loc.csv")?, table("noise_scale_tril.csv")?, table("permutation.csv")?);
    Ok(Box::new(move |theta, rng| {
        let (mut values, width) = (slcp(theta, rng), centres.ncols());
        let component = rng.random_range(0..centres.nrows());
        // Half of a chi-squared variable with two degrees of freedom is exponential.
        let divisor = rng.sample::<f64, _>(Exp1).sqrt();
        let noise =
            factors.rows(component * width, width) * DVector::from_fn(width, |_, _| normal(rng) / divisor);
        values.extend(noise.iter().zip(&centres.row(component)).map(|(noise, centre)| noise + centre));
        order.iter().map(|index| values[*index as usize]).collect()
    }))
}

fn bernoulli_glm(folder: &Path, raw: bool) -> Fallible<(Prior, Model)> {
    let design = read_table(&folder.join("design_matrix.csv"), false)?;
    let prior = Prior::correlated(read_table(&folder.join("prior_covariance.csv"), false)?)?;
    let model = move |theta: &[f64], rng: &mut Rng| {
        let drive = &design * DVector::from_column_slice(theta);
        let spikes = drive.map(|drive| f64::from(rng.random_bool(1.0 / (1.0 + (-drive).exp()))));
        if raw { spikes } else { design.tr_mul(&spikes) }.data.into()
    };
    Ok((prior, Box::new(model)))
}

/// Ten states, `interval` apart, by the classical Runge-Kutta method.
fn solve(start: [f64; 2], interval: f64, steps: usize, rate: impl Fn([f64; 2]) -> [f64; 2]) -> Vec<[f64; 2]> {
    let step = interval / steps as f64;
    let moved = |from: [f64; 2], time: f64, by: [f64; 2]| [from[0] + time * by[0], from[1] + time * by[1]];
    let advance = |now: [f64; 2], _| {
        let a = rate(now);
        let b = rate(moved(now, step / 2.0, a));
        let c = rate(moved(now, step / 2.0, b));
        let d = rate(moved(now, step, c));
        moved(now, step / 6.0, [0, 1].map(|i| a[i] + 2.0 * (b[i] + c[i]) + d[i]))
    };
    std::iter::successors(Some(start), |state| Some((0..steps).fold(*state, advance))).take(10).collect()
}

/// The share that is infected, at each time.
pub fn infected(theta: &[f64]) -> Vec<f64> {
    let rate = |[susceptible, infected]: [f64; 2]| {
        [-theta[0] * susceptible * infected, (theta[0] * susceptible - theta[1]) * infected]
    };
    solve([1.0 - 1e-6, 1e-6], 17.0, 68, rate).iter().map(|state| state[1].clamp(0.0, 1.0)).collect()
}

fn sir(theta: &[f64], rng: &mut Rng) -> Vec<f64> {
    let count = |share| Binomial::new(1000, share).map_or(f64::NAN, |law| rng.sample(law) as f64);
    infected(theta).into_iter().map(count).collect()
}

/// The prey at each time, and then the predators.
pub fn populations(theta: &[f64]) -> Vec<f64> {
    let rate = |[prey, predators]: [f64; 2]| {
        [(theta[0] - theta[1] * predators) * prey, (theta[3] * prey - theta[2]) * predators]
    };
    let states = solve([30.0, 1.0], 2.1, 84, rate);
    let values = [0, 1].into_iter().flat_map(|species| states.iter().map(move |state| state[species]));
    values.map(|value| value.clamp(1e-10, 1e4)).collect()
}

fn lotka_volterra(theta: &[f64], rng: &mut Rng) -> Vec<f64> {
    populations(theta).iter().map(|value| value * (0.1 * normal(rng)).exp()).collect()
}
