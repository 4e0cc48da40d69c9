//! The Hudson's Bay Company's pelts under the Lotka-Volterra equations, which ngspice solves.
//! Model, priors and reference draws: posteriordb.

use std::path::Path;

use super::ode::{State, trajectory};
use crate::case::{Case, InputFile, Reference, Simulator};
use crate::draws::read_column;
use crate::prior::Prior;
use crate::{Fallible, noise};

const CIRCUIT: &str = include_str!("../../../simulators/lynx_hare/lv.cir.tpl");
const PROGRAM: &str = r#"simulator:
  command: [ngspice, -n, -b, lv.cir]
  templates: [lv.cir.tpl]
  forbid: simulation(s) aborted
  timeout: 20s
outputs:
  hare:
    from: out.txt
    column: 2
    interpolate: {column: 1, at: "range(0, 20)", reach: 0.01}
    noise: {lognormal: {sigma: sigma_hare}}
  lynx:
    from: out.txt
    column: 4
    interpolate: {column: 3, at: "range(0, 20)", reach: 0.01}
    noise: {lognormal: {sigma: sigma_lynx}}"#;

pub fn case(data: &Path) -> Fallible<Case> {
    let pelts = data.join("lynx-hare/lynx_hare.csv");
    let (hare, lynx) = (read_column(&pelts, "hare")?, read_column(&pelts, "lynx")?);
    let rate = Prior::PositiveNormal { mean: 1.0, sd: 0.5 };
    let interaction = Prior::PositiveNormal { mean: 0.05, sd: 0.05 };
    let start = Prior::LogNormal { mu: 10_f64.ln(), sigma: 1.0 };
    let sigma = Prior::LogNormal { mu: -1.0, sigma: 1.0 };
    Ok(Case {
        parameters: vec![
            rate.named("alpha"),
            interaction.named("beta"),
            rate.named("gamma"),
            interaction.named("delta"),
            start.named("hare0"),
            start.named("lynx0"),
            sigma.named("sigma_hare"),
            sigma.named("sigma_lynx"),
        ],
        sections: format!("{PROGRAM}\nobserved:\n  hare: {hare:?}\n  lynx: {lynx:?}"),
        files: vec![InputFile { name: "lv.cir.tpl", text: CIRCUIT.to_owned() }],
        simulator: Simulator::Program,
        log_likelihood: Box::new(move |theta| log_likelihood(theta, &hare, &lynx)),
        reference: Reference::Published(data.join("lynx-hare/reference_draws.csv")),
        truth: None,
    })
}

fn log_likelihood(theta: &[f64], hare: &[f64], lynx: &[f64]) -> f64 {
    let [alpha, beta, gamma, delta, hare0, lynx0, sigma_hare, sigma_lynx] =
        std::array::from_fn(|index| theta[index]);
    let slope = |state: State| {
        State::new((alpha - beta * state[1]) * state[0], (delta * state[0] - gamma) * state[1])
    };
    let years = hare.iter().zip(lynx).zip(trajectory(State::new(hare0, lynx0), 10, slope));
    years
        .map(|((&hare, &lynx), state)| {
            noise::lognormal(hare, state[0], sigma_hare) + noise::lognormal(lynx, state[1], sigma_lynx)
        })
        .sum()
}
