//! The Fulda in 1982 and 1983, from a fit of GR4J to the two years before.

use std::fs;
use std::path::Path;

use rand::SeedableRng;
use simfer::{Data, Forecast, Run, Workflow};
use statrs::statistics::Statistics;

use crate::gr4j::{self, Weather};
use crate::{Fallible, Rng, normal};

const WARM_UP: usize = 365;
const FITTED: usize = 731;
const LATER: usize = 730;
const DRAWS: usize = 1000;
const PRIORS: &str = "parameters:
  x1: {loguniform: {min: 50, max: 1500}}
  x2: {uniform: {min: -4, max: 3}}
  x3: {loguniform: {min: 10, max: 300}}
  x4: {uniform: {min: 1, max: 6}}
  melt: {uniform: {min: 0.5, max: 8}}
  sigma: {loguniform: {min: 0.02, max: 2}}
  rho: {uniform: {min: 0, max: 0.99}}
  lambda: {uniform: {min: -1, max: 1}}";
const NOISE: &str = "noise: {box_cox: {lambda: lambda, sd: sigma, ar1: rho}}";

fn crps(mut draws: Vec<f64>, truth: f64) -> f64 {
    draws.sort_by(f64::total_cmp);
    let term = |(rank, draw): (usize, &f64)| {
        2.0 * (draw - truth) * (f64::from(*draw > truth) - (rank as f64 + 0.5) / draws.len() as f64)
    };
    draws.iter().enumerate().map(term).mean()
}

pub fn measure(data: &Path, seed: u64) -> Fallible<()> {
    let numbers = |name: &str, skipped: usize| -> Fallible<Vec<Vec<f64>>> {
        let row = |line: &str| line.split([' ', ',']).skip(1).map(str::parse).collect::<Result<_, _>>();
        Ok(fs::read_to_string(data.join("fulda").join(name))?
            .lines()
            .skip(skipped)
            .map(row)
            .collect::<Result<_, _>>()?)
    };
    let weather = |row: &Vec<f64>| Weather { rain: row[0], evaporation: row[1], temperature: row[2] };
    let forcing = std::sync::Arc::new(numbers("forcing.txt", 0)?.iter().map(weather).collect::<Vec<_>>());
    let gauge: Vec<f64> = numbers("gauge.csv", 1 + WARM_UP)?
        .iter()
        .map(|row| if row[0] < 0.0 { f64::NAN } else { row[0] })
        .collect();
    let (scratch, later) = (tempfile::tempdir()?, &gauge[FITTED..FITTED + LATER]);
    let workflow = Workflow::from_yaml(&format!(
        "{PRIORS}\noutputs: {{flow: {{column: {:?}, {NOISE}}}}}\npredictions: {{later: {{column: {:?}, {NOISE}}}}}\n\
         observed: {{flow: {:?}}}\ninference: {{simulations: 500, draws: {DRAWS}}}",
        Vec::from_iter(1..=FITTED),
        Vec::from_iter(FITTED + 1..=FITTED + LATER),
        &gauge[..FITTED]
    ))?;
    let flows = move |theta: &[f64]| gr4j::flow(theta, &forcing)[WARM_UP..].to_vec();
    let simulator = flows.clone();
    let run = Run::new(workflow).simulator(move |theta: &[f64], _| Ok(simulator(theta))).seed(seed);
    let run = run.out(scratch.path().join("run"));
    let fit = run.execute()?;
    let held_back = scratch.path().join("later.csv");
    fs::write(&held_back, later.iter().fold("later\n".to_owned(), |text, flow| format!("{text}{flow}\n")))?;
    let forecast = Forecast::of(fit.folder()).runs(DRAWS).held_back(Data::from_file(held_back)?);
    let score = &run.out(scratch.path().join("forecast")).predict(&forecast)?.scores[0];
    println!(
        "The bands of 50% and 90% cover {:.2} and {:.2}, with a CRPS of {:.3}.",
        score.coverage_50, score.coverage_90, score.crps
    );

    // Each day's error given the day before's, as simfer draws the first day of a forecast.
    let columns = ["x1", "x2", "x3", "x4", "melt", "sigma", "rho", "lambda"]
        .map(|name| fit.draws(name).unwrap_or_default());
    let (mut rng, mut ahead) = (Rng::seed_from_u64(seed), vec![Vec::new(); LATER]);
    for draw in 0..DRAWS {
        let theta @ [.., sigma, rho, lambda] = columns.each_ref().map(|column| column[draw]);
        let (image, flows) = (|flow: f64| (flow.powf(lambda) - 1.0) / lambda, flows(&theta));
        for (day, draws) in (FITTED..).zip(&mut ahead) {
            let error = rho * (image(gauge[day - 1]) - image(flows[day - 1]))
                + sigma * (1.0 - rho * rho).sqrt() * normal(&mut rng);
            draws.extend(
                Some((1.0 + lambda * (image(flows[day]) + error)).powf(lambda.recip()))
                    .filter(|flow| flow.is_finite()),
            );
        }
    }
    let persistence =
        gauge[FITTED - 1..FITTED + LATER].windows(2).map(|pair| (pair[1] - pair[0]).abs()).mean();
    let own = ahead.into_iter().zip(later).map(|(draws, truth)| crps(draws, *truth)).mean();
    println!("One day ahead the CRPS is {own:.3}, and that of persistence {persistence:.3}.");
    Ok(())
}
