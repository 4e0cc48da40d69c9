//! Four models of posteriordb, as random programs under the priors that Stan gives them.

use std::path::Path;

use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use serde::Deserialize;

use crate::case::{Case, Reference, Simulator};
use crate::draws::read_text;
use crate::exact::PARTICLES;
use crate::prior::{self, Parameter, Prior};
use crate::{Fallible, Rng, noise};

#[derive(Deserialize)]
struct Data {
    y: Vec<f64>,
    #[serde(default)]
    x: Vec<f64>,
}

fn read(outside: &Path, name: &str) -> Fallible<(Data, Reference)> {
    let path = outside.join("posteriordb").join(name);
    Ok((
        serde_json::from_str(&read_text(&path.with_extension("json"))?)?,
        Reference::Published(path.with_extension("csv")),
    ))
}

/// Each value is normal. `step` gives its mean and sd from θ and from the last value, mean and sd.
fn series(
    parameters: Vec<Parameter>,
    (data, reference): (Data, Reference),
    step: fn(&[f64], Option<[f64; 3]>) -> [f64; 2],
) -> Case {
    let length = data.y.len();
    let simulate = move |theta: &[f64], rng: &mut Rng| {
        let next = |last: &mut Option<[f64; 3]>, _| {
            let [mean, sd] = step(theta, *last);
            Some(last.insert([mean + sd * prior::normal(rng), mean, sd])[0])
        };
        (0..length).scan(None, next).collect()
    };
    Case {
        parameters,
        sections: format!("observed:\n  y: {:?}", data.y),
        files: Vec::new(),
        simulator: Simulator::stochastic(simulate),
        log_likelihood: Box::new(move |theta| {
            let term = |last: &mut Option<[f64; 3]>, y: &f64| {
                let [mean, sd] = step(theta, *last);
                *last = Some([*y, mean, sd]);
                Some(noise::normal(*y, mean, sd))
            };
            data.y.iter().scan(None, term).sum()
        }),
        reference,
        truth: None,
    }
}

pub fn arma(outside: &Path) -> Fallible<Case> {
    let normal = |sd: f64, name: &str| Prior::Normal { mean: 0.0, sd }.named(name);
    let parameters = vec![
        normal(10.0, "mu"),
        normal(2.0, "phi"),
        normal(2.0, "theta"),
        Prior::HalfCauchy { scale: 2.5 }.named("sigma"),
    ];
    Ok(series(parameters, read(outside, "arma11")?, |theta, last| {
        let [value, mean, _] = last.unwrap_or([theta[0]; 3]);
        [theta[0] + theta[1] * value + theta[2] * (value - mean), theta[3]]
    }))
}

pub fn garch(outside: &Path) -> Fallible<Case> {
    let parameters = [("mu", 10.0), ("alpha0", 10.0), ("alpha1", 1.0), ("beta1", 1.0)]
        .map(|(name, max)| Prior::Uniform { min: 0.0, max }.named(name));
    let mut case = series(parameters.into(), read(outside, "garch11")?, |theta, last| {
        let sd = |[value, mean, sd]: [f64; 3]| {
            (theta[1] + theta[2] * (value - mean).powi(2) + theta[3] * sd * sd).sqrt()
        };
        [theta[0], last.map_or(0.5, sd)]
    });
    let unconstrained = case.log_likelihood;
    case.log_likelihood =
        Box::new(move |theta| if theta[2] + theta[3] < 1.0 { unconstrained(theta) } else { f64::NAN });
    case.sections += "\nconstraints: [alpha1 + beta1 < 1]";
    Ok(case)
}

/// The first two parameters are the chances of going to the first state, from each.
pub fn hidden_markov(outside: &Path) -> Fallible<Case> {
    let (Data { y, .. }, chance) = (read(outside, "hmm_example")?.0, Prior::Uniform { min: 0.0, max: 1.0 });
    let length = y.len();
    Ok(Case {
        parameters: vec![
            chance.named("stay"),
            chance.named("back"),
            Prior::PositiveNormal { mean: 3.0, sd: 1.0 }.named("low"),
            Prior::Normal { mean: 10.0, sd: 1.0 }.named("high"),
        ],
        sections: format!("constraints: [low < high]\nobserved:\n  y: {y:?}"),
        files: Vec::new(),
        simulator: Simulator::stochastic(move |theta, rng| {
            let next = |first: &mut f64, _| {
                let state = usize::from(!rng.random_bool(*first));
                *first = theta[state];
                Some(theta[2 + state] + prior::normal(rng))
            };
            (0..length).scan(0.5, next).collect()
        }),
        log_likelihood: Box::new(move |theta| {
            let term = |first: &mut f64, y: &f64| {
                let [low, high] = [(*first, theta[2]), (1.0 - *first, theta[3])]
                    .map(|(chance, mean)| chance * noise::normal(*y, mean, 1.0).exp());
                *first = (low * theta[0] + high * theta[1]) / (low + high);
                Some((low + high).ln())
            };
            y.iter().scan(0.5, term).sum()
        }),
        reference: Reference::Smc { particles: PARTICLES },
        truth: None,
    })
}

pub fn gaussian_process(outside: &Path) -> Fallible<Case> {
    let (Data { x, y }, reference) = read(outside, "gp_regr")?;
    let factor = move |theta: &[f64]| {
        let entry = |a: usize, b: usize| {
            theta[1].powi(2) * (-0.5 * ((x[a] - x[b]) / theta[0]).powi(2)).exp()
                + f64::from(a == b) * theta[2]
        };
        DMatrix::from_fn(x.len(), x.len(), entry).cholesky()
    };
    let (of_simulator, half) = (factor.clone(), |sd: f64| Prior::PositiveNormal { mean: 0.0, sd });
    Ok(Case {
        parameters: vec![
            Prior::Gamma { shape: 25.0, rate: 4.0 }.named("rho"),
            half(2.0).named("alpha"),
            half(1.0).named("sigma"),
        ],
        sections: format!("observed:\n  y: {y:?}"),
        files: Vec::new(),
        simulator: Simulator::InRust(Box::new(move |theta, rng| {
            let lower = of_simulator(theta).ok_or("the covariance is singular")?.l();
            Ok((&lower * DVector::from(prior::normals(lower.nrows(), rng))).data.into())
        })),
        log_likelihood: Box::new(move |theta| {
            let y = DVector::from_column_slice(&y);
            factor(theta)
                .map_or(f64::NAN, |factor| -0.5 * (y.dot(&factor.solve(&y)) + factor.ln_determinant()))
        }),
        reference,
        truth: None,
    })
}
