//! The Fulda's daily discharge in 1980 and 1981, by the rainfall-runoff model GR4J in Fortran.

use std::path::Path;

use super::gr4j::{self, Weather};
use crate::case::{Case, InputFile, Reference, Simulator};
use crate::draws::{read_column, read_text};
use crate::prior::Prior;
use crate::{Fallible, noise};

const WARM_UP_DAYS: usize = 365;
const FITTED_DAYS: usize = 731;
const GAP: f64 = -999.0;
const PROGRAM: &str = r#"simulator:
  build: [gfortran, -O2, -o, gr4j, gr4j.f90]
  command: [./gr4j]
  stdin: "{{x1}} {{x2}} {{x3}} {{x4}} {{melt}}\n"
  links: [forcing.txt]"#;

#[derive(Clone, Copy)]
pub enum Errors {
    Independent,
    Ar1,
}

pub fn case(errors: Errors, data: &Path) -> Fallible<Case> {
    let folder = data.join("fulda");
    let forcing_text = read_text(&folder.join("forcing.txt"))?;
    let forcing: Option<Vec<Weather>> =
        forcing_text.lines().take(WARM_UP_DAYS + FITTED_DAYS).map(weather).collect();
    let forcing = forcing.ok_or("a line of forcing.txt is not a date and three numbers")?;
    let gauge = read_column(&folder.join("gauge.csv"), "q")?.into_iter().skip(WARM_UP_DAYS).take(FITTED_DAYS);
    let gauge: Vec<Option<f64>> = gauge.map(|flow| (flow != GAP).then_some(flow)).collect();
    let cleaned: String =
        gauge.iter().map(|flow| flow.map_or("NA\n".to_owned(), |flow| format!("{flow}\n"))).collect();

    let mut parameters = vec![
        Prior::LogUniform { min: 50.0, max: 1500.0 }.named("x1"),
        Prior::Uniform { min: -4.0, max: 3.0 }.named("x2"),
        Prior::LogUniform { min: 10.0, max: 300.0 }.named("x3"),
        Prior::Uniform { min: 1.0, max: 6.0 }.named("x4"),
        Prior::Uniform { min: 0.5, max: 8.0 }.named("melt"),
        Prior::LogUniform { min: 0.05, max: 2.0 }.named("sigma"),
    ];
    let (settings, reference) = match errors {
        Errors::Independent => ("sigma: sigma", "reference_independent.csv"),
        Errors::Ar1 => {
            parameters.push(Prior::Uniform { min: 0.0, max: 0.99 }.named("rho"));
            ("sigma: sigma, ar1: rho", "reference_ar1.csv")
        }
    };
    let header_and_warm_up = 1 + WARM_UP_DAYS;
    Ok(Case {
        parameters,
        sections: format!(
            "{PROGRAM}\noutputs:\n  flow:\n    from: flow.out\n    column: 2\n    offset: {header_and_warm_up}\n    \
             rows: {FITTED_DAYS}\n    noise: {{lognormal: {{{settings}}}}}\n\
             observed:\n  flow: {{file: gauge.csv, column: q}}"
        ),
        files: vec![
            InputFile { name: "gr4j.f90", text: include_str!("gr4j.f90").to_owned() },
            InputFile { name: "forcing.txt", text: forcing_text },
            InputFile { name: "gauge.csv", text: format!("q\n{cleaned}") },
        ],
        simulator: Simulator::Program,
        log_likelihood: Box::new(move |theta| {
            let rho = match errors {
                Errors::Independent => 0.0,
                Errors::Ar1 => theta[6],
            };
            log_likelihood(&gauge, &gr4j::flow(theta, &forcing)[WARM_UP_DAYS..], theta[5], rho)
        }),
        reference: Reference::Published(folder.join(reference)),
        truth: None,
    })
}

fn weather(line: &str) -> Option<Weather> {
    let mut numbers = line.split_whitespace().skip(1).map(|word| word.parse().ok());
    Some(Weather { rain: numbers.next()??, evaporation: numbers.next()??, temperature: numbers.next()?? })
}

/// `sigma` is the marginal sd of the log errors, which correlate by rho^k over k days, across gaps too.
fn log_likelihood(gauge: &[Option<f64>], flow: &[f64], sigma: f64, rho: f64) -> f64 {
    let (mut total, mut last_error, mut correlation) = (0.0, 0.0, 0.0_f64);
    for (observed, flow) in gauge.iter().zip(flow) {
        correlation *= rho;
        if let Some(observed) = observed {
            let error = (observed / flow).ln();
            total +=
                noise::normal(error, correlation * last_error, sigma * (1.0 - correlation.powi(2)).sqrt());
            (last_error, correlation) = (error, 1.0);
        }
    }
    total
}
