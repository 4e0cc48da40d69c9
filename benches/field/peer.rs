//! Serves the exact log joint, the residuals or simulations to another method, and scores its posteriors.
//!
//! The peer is given DIMENSION BUDGET SEED, and works in the space where the prior is a standard normal.
//! Each line that it prints is a [`Message`] in JSON.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use rand::SeedableRng;
use serde::Deserialize;

use crate::case::{Case, Reference, Simulator};
use crate::distance::{distance, marginals};
use crate::draws::Draws;
use crate::{Fallible, Rng, prior};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Message {
    /// Answered by a line with the log joint there, which is `-inf` where the simulator fails.
    Evaluate(Vec<f64>),
    /// Answered by a line with the observed values less the predicted ones, in sd of their noise, if that is normal.
    Residuals(Vec<f64>),
    /// Answered by a line with one simulation there.
    Simulate(Vec<f64>),
    /// Answered by a line with the text of the workflow's file of that name, as a string in JSON.
    Read(String),
    /// Of several after as many evaluations, the best counts.
    Posterior { evaluations: usize, draws: Vec<Vec<f64>> },
}

/// The distance after some runs of the simulator.
pub struct Checkpoint {
    pub runs: usize,
    pub distance: f64,
}

pub fn run(command: &str, case: &Case, exact: &Draws, budget: usize, seed: u64) -> Fallible<Vec<Checkpoint>> {
    let mut words = command.split_whitespace();
    let mut peer = Command::new(words.next().ok_or("the command is empty")?)
        .args(words)
        .args([case.parameters.len().to_string(), budget.to_string(), seed.to_string()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .map_err(|error| format!("cannot start `{command}`: {error}"))?;
    let checkpoints = serve(&mut peer, case, exact, &mut Rng::seed_from_u64(seed));
    if checkpoints.is_err() {
        peer.kill()?;
    }
    let status = peer.wait()?;
    let checkpoints = checkpoints?;
    if status.success() { Ok(checkpoints) } else { Err(format!("`{command}` ended with {status}").into()) }
}

fn serve(peer: &mut Child, case: &Case, exact: &Draws, rng: &mut Rng) -> Fallible<Vec<Checkpoint>> {
    let mut replies = peer.stdin.take().expect("stdin is piped");
    let mut checkpoints = Vec::new();
    for line in BufReader::new(peer.stdout.take().expect("stdout is piped")).lines() {
        match serde_json::from_str(&line?)? {
            Message::Evaluate(z) => {
                writeln!(replies, "{}", case.log_likelihood_at(&z) + prior::log_density(&z))?
            }
            Message::Residuals(z) => {
                let Reference::Hmc(model) = &case.reference else {
                    return Err("this problem gives no residuals".into());
                };
                writeln!(
                    replies,
                    "{}",
                    serde_json::to_string(model.linearise(&z.into()).residuals.as_slice())?
                )?
            }
            Message::Simulate(z) => {
                let Simulator::InRust(simulate) = &case.simulator else {
                    return Err("this problem's simulator is a program".into());
                };
                let x = simulate(&prior::constrain(&case.parameters, &z), rng)?;
                writeln!(replies, "{}", serde_json::to_string(&x)?)?
            }
            Message::Read(name) => {
                let file = case.files.iter().find(|file| file.name == name).ok_or("there is no such file")?;
                writeln!(replies, "{}", serde_json::to_string(&file.text)?)?
            }
            Message::Posterior { evaluations, draws } => {
                let rows: Vec<_> = draws.iter().map(|z| prior::constrain(&case.parameters, z)).collect();
                let marginals = marginals(&Draws::from_rows(case.names(), &rows), exact);
                let rival = checkpoints.pop_if(|last: &mut Checkpoint| last.runs == evaluations);
                let distance = distance(&marginals).min(rival.map_or(1.0, |rival| rival.distance));
                checkpoints.push(Checkpoint { runs: evaluations, distance });
            }
        }
    }
    Ok(checkpoints)
}
