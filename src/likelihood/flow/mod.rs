//! The conditional normalizing flow p(x | context), whose context is the inputs with θ in standard units.
//!
//! It is autoregressive. Each output is put on the real line (`encoding`), has its linear dependence
//! removed (`whitening`), and then follows a Gaussian mixture given by an ensemble of small networks.
//! A long series is first reduced to learnt summaries (`series`), and a `stack` may replace the networks.

mod bijection;
mod density;
mod dependence;
mod encoding;
mod fit;
mod gaussian_mixture;
mod kind;
mod likelihood;
mod members;
mod options;
mod ordering;
mod outline;
mod rows;
mod screen;
mod series;
mod stack;
mod stacked;
mod stored;
#[cfg(test)]
mod tests;
mod trainer;
mod walk;
mod whitening;

use encoding::Encoding;
pub use likelihood::FlowLikelihood;
pub use options::{FlowOptions, Parents};
pub use outline::Outline;
use series::Summariser;
use stack::Stack;
pub use stack::{Architecture, Map, Mask};
pub use trainer::FlowTrainer;
use whitening::Variable;

use super::layout::{Layout, LearntSummaries, Modelled, Omitted};
use crate::nn::{Losses, Network};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Flow {
    /// Their summaries count as further columns of x, after its own.
    summarisers: Vec<Summariser>,
    variables: Vec<Variable>,
    conditionals: Vec<Conditional>,
    omitted: Vec<Omitted>,
    stack: Option<Stack>,
    losses: Losses,
}

/// The distribution of one output, given the context and the outputs before it.
#[derive(Clone, Debug, PartialEq)]
struct Conditional {
    /// Its column in x.
    output: usize,
    encoding: Encoding,
    members: Vec<Network>,
    diverged: usize,
    /// Whether later outputs read this one in units of its learnt mean and sd.
    scored: bool,
}

impl Flow {
    /// The columns of x that are modelled, in order.
    fn outputs(&self) -> impl Iterator<Item = usize> {
        self.conditionals.iter().map(|conditional| conditional.output)
    }

    fn layout(&self) -> Layout {
        let modelled = |one: &Conditional| Modelled { column: one.output, kind: one.encoding.describe() };
        let summaries = |one: &Summariser| LearntSummaries { series: one.columns[0], count: one.count() };
        Layout {
            modelled: self.conditionals.iter().map(modelled).collect(),
            omitted: self.omitted.clone(),
            summaries: self.summarisers.iter().map(summaries).collect(),
        }
    }

    /// How often a member diverged in training.
    pub fn divergences(&self) -> usize {
        self.conditionals.iter().map(|conditional| conditional.diverged).sum()
    }
}
