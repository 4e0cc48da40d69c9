//! A simulator that is a function in the caller's process.

use std::sync::Arc;

use super::read::{self, Output, Reading, Sources};
use crate::base::error::{Result, excerpt};
use crate::problem::expression::{Expression, Inputs};
use crate::problem::{Cause, Failure};

/// How much is shown of an error of several lines, such as a traceback.
const LINES_SHOWN: usize = 12;

/// A simulator written in Rust. Calls come from several threads at once.
///
/// Any `Fn(&[f64], u32) -> Result<Vec<f64>, String>` is one.
pub trait Simulator: Send + Sync + 'static {
    /// The outputs for `theta`, which holds the workflow's parameters in order, then any conditions, or else the values
    /// of `simulator.inputs`. A word is its position in its list, from 1. A population's parameters are left out.
    ///
    /// All randomness must come from `seed`. An `Err` says that this θ cannot have given the data. A panic or a value
    /// that is not finite is a failure too, but one that must not shape the posterior.
    fn simulate(&self, theta: &[f64], seed: u32) -> Result<Vec<f64>, String>;

    /// One result for each θ and its seed; by default that of [`Simulator::simulate`]. simfer makes every run through this.
    ///
    /// An `Err` ends the whole run, and nothing of the batch is kept.
    fn simulate_batch(&self, thetas: &[Vec<f64>], seeds: &[u32]) -> Result<Vec<Returned>> {
        let one = |(theta, seed): (&Vec<f64>, &u32)| {
            self.simulate(theta, *seed).map_or_else(Returned::Failed, Returned::Values)
        };
        Ok(thetas.iter().zip(seeds).map(one).collect())
    }

    /// The most runs that the next batch may have. While it stays the same, a seed gives the same batches.
    fn batch_size(&self) -> usize {
        1
    }

    /// Change this text when the model changes. Replays may miss a change that touches few θ.
    fn version(&self) -> String {
        String::new()
    }

    /// Whether its calls run in copies of one process, which would share any generator that it had.
    #[doc(hidden)]
    fn is_copied(&self) -> bool {
        false
    }
}

impl<F: Fn(&[f64], u32) -> Result<Vec<f64>, String> + Send + Sync + 'static> Simulator for F {
    fn simulate(&self, theta: &[f64], seed: u32) -> Result<Vec<f64>, String> {
        self(theta, seed)
    }
}

/// What one run of a [`Simulator`] gave.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Returned {
    /// One list, from which each output takes what its selector says.
    Values(Vec<f64>),
    /// A list for each output and prediction, by its name. Others are passed over.
    Named(Vec<(String, Vec<f64>)>),
    /// Arrays that know their shape or their labels, which are checked against the observation's.
    Arrays(Vec<Array>),
    /// Why this θ cannot have given the data. Of several lines, the last is taken for the cause.
    Failed(String),
    /// The run broke down, so that nothing is known of its θ. The text says why.
    Crashed(String),
}

/// The values of one output or prediction, row by row.
#[derive(Clone, Debug, Default)]
pub struct Array {
    /// The output or prediction. An only array may have no name, and is then as [`Returned::Values`] is.
    pub name: String,
    /// Row by row.
    pub values: Vec<f64>,
    /// The length of each axis, or nothing for a plain list.
    pub shape: Vec<usize>,
    /// A word, number or date for each row, by which they are matched to the output's; or nothing.
    pub labels: Vec<String>,
}

/// Each output takes the array of its name. An only output may instead have its labels among the names of single numbers.
fn read_named(arrays: &[Array], outputs: &[Output]) -> Result<Vec<Reading>, Failure> {
    let names = || arrays.iter().map(|array| array.name.clone()).collect::<Vec<_>>();
    let own = |output: &Output| match arrays.iter().find(|array| array.name == output.name) {
        Some(array) => output.accept_array(array.values.clone(), &array.shape, &array.labels),
        None if outputs.len() == 1
            && output.has_labels()
            && arrays.iter().all(|array| array.values.len() == 1) =>
        {
            output.accept_array(arrays.iter().map(|array| array.values[0]).collect(), &[], &names())
        }
        None => {
            let detail =
                format!("it returned `{}`, and no `{}`", excerpt(&names().join("`, `")), output.name);
            Err(Cause::Missing.because(detail))
        }
    };
    outputs.iter().map(|output| output.spared(own(output))).collect()
}

impl Returned {
    pub(crate) fn read(self, outputs: &[Output]) -> Result<Vec<Reading>, Failure> {
        let cause = if matches!(self, Self::Crashed(_)) { Cause::Exception } else { Cause::Declared };
        match (self, outputs) {
            (Self::Failed(why) | Self::Crashed(why), _) => {
                let lines: Vec<String> = why.trim_end().lines().map(excerpt).collect();
                let shown =
                    lines[lines.len().saturating_sub(LINES_SHOWN)..].iter().map(|line| format!("    {line}"));
                let printed = shown.filter(|_| lines.len() > 1).collect::<Vec<_>>().join("\n");
                Err(Failure { printed, ..cause.because(lines.last().cloned().unwrap_or_default()) })
            }
            (Self::Values(values), [only]) if only.is_plain() => {
                only.accept(values).map(|reading| vec![reading])
            }
            (Self::Values(values), _) => {
                let line: String = values.iter().map(|value| format!("{value:e} ")).collect();
                read::read_all(outputs, &mut Sources::of_text(line.into_bytes()))
            }
            (Self::Named(lists), _) => {
                let array = |(name, values)| Array { name, values, ..Array::default() };
                read_named(&lists.into_iter().map(array).collect::<Vec<_>>(), outputs)
            }
            (Self::Arrays(mut arrays), _) => match (arrays.pop_if(|only| only.name.is_empty()), outputs) {
                (Some(array), [only]) if only.is_plain() => {
                    Ok(vec![only.accept_array(array.values, &array.shape, &array.labels)?])
                }
                (Some(array), _) => Self::Values(array.values).read(outputs),
                (None, _) => read_named(&arrays, outputs),
            },
        }
    }
}

/// A simulator that is given some expressions of a job's inputs in their place.
pub struct WithInputs {
    pub simulator: Arc<dyn Simulator>,
    pub inputs: Vec<Expression>,
    /// As it was at the start, if that was more than 1.
    pub batch_size: Option<usize>,
}

impl WithInputs {
    /// One result for each θ, unless the simulator miscounts.
    pub fn simulate<'a>(&self, jobs: impl Iterator<Item = (&'a [f64], u32)>) -> Result<Vec<Returned>> {
        let (mut thetas, mut seeds, mut invalid) = (Vec::new(), Vec::new(), Vec::new());
        for (position, (theta, seed)) in jobs.enumerate() {
            let values = self.inputs.iter().map(|input| input.evaluate(Inputs { theta, seed, outputs: &[] }));
            match values.collect::<Result<Vec<_>, _>>() {
                Ok(values) => {
                    thetas.push(values.concat());
                    seeds.push(seed);
                }
                Err(why) => invalid.push((position, why)),
            }
        }
        let mut results =
            if thetas.is_empty() { Vec::new() } else { self.simulator.simulate_batch(&thetas, &seeds)? };
        for (position, why) in invalid {
            results.insert(position.min(results.len()), Returned::Failed(why));
        }
        Ok(results)
    }
}
