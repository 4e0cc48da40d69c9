//! The tasks' exact log likelihoods, up to a constant.

use std::f64::consts::SQRT_2;
use std::path::Path;

use nalgebra::DVector;

use crate::tasks::{infected, populations};
use crate::{Fallible, read_table};

type LogLikelihood = Box<dyn Fn(&[f64]) -> f64 + Sync>;

/// As a function of θ. `folder` holds the benchmark's data.
pub fn of(task: &str, folder: &Path, x: Vec<f64>) -> Fallible<LogLikelihood> {
    Ok(match task {
        "two_moons" => Box::new(move |theta| two_moons(theta, &x)),
        "gaussian_mixture" => Box::new(move |theta| {
            let squares = squared_distance(theta, &x);
            -0.5 * squares + (100.0 * (-49.5 * squares).exp()).ln_1p()
        }),
        "gaussian_linear" | "gaussian_linear_uniform" => {
            Box::new(move |theta| -5.0 * squared_distance(theta, &x))
        }
        "slcp" => Box::new(move |theta| slcp(theta, &x)),
        "slcp_distractors" => {
            let (order, mut unmixed) =
                (read_table(&folder.join(task).join("permutation.csv"), false)?, x.clone());
            order.iter().zip(x).for_each(|(index, value)| unmixed[*index as usize] = value);
            Box::new(move |theta| slcp(theta, &unmixed[..8]))
        }
        "bernoulli_glm" | "bernoulli_glm_raw" => {
            let (design, x) =
                (read_table(&folder.join("bernoulli_glm/design_matrix.csv"), false)?, DVector::from(x));
            let sums = if task.ends_with("raw") { design.tr_mul(&x) } else { x };
            Box::new(move |theta| {
                let theta = DVector::from_column_slice(theta);
                theta.dot(&sums) - (&design * theta).map(|drive| drive.exp().ln_1p()).sum()
            })
        }
        "sir" => Box::new(move |theta| {
            let term = |(share, count): (&f64, &f64)| {
                count * share.max(1e-300).ln() + (1000.0 - count) * (-share).ln_1p()
            };
            infected(theta).iter().zip(&x).map(term).sum()
        }),
        "lotka_volterra" => Box::new(move |theta| {
            -50.0
                * populations(theta)
                    .iter()
                    .zip(&x)
                    .map(|(clean, seen)| (seen / clean).ln().powi(2))
                    .sum::<f64>()
        }),
        _ => return Err(format!("there is no task `{task}`").into()),
    })
}

fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum()
}

fn two_moons(theta: &[f64], x: &[f64]) -> f64 {
    let across = x[0] - 0.25 + (theta[0] + theta[1]).abs() / SQRT_2;
    let radius = across.hypot(x[1] - (theta[1] - theta[0]) / SQRT_2);
    if across > 0.0 { -0.5 * ((radius - 0.1) / 0.01).powi(2) - radius.ln() } else { f64::NEG_INFINITY }
}

fn slcp(theta: &[f64], x: &[f64]) -> f64 {
    let [first, second] = [theta[2], theta[3]].map(|root| root.powi(4) + 1e-6);
    let shared = theta[4].tanh() * (theta[2] * theta[3]).powi(2);
    let determinant = first * second - shared * shared;
    let term = |pair: &[f64]| {
        let (a, b) = (pair[0] - theta[0], pair[1] - theta[1]);
        -0.5 * ((second * a * a - 2.0 * shared * a * b + first * b * b) / determinant + determinant.ln())
    };
    x.chunks(2).map(term).sum()
}
