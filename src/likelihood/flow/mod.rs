//! The conditional normalizing flow p(x | context), whose context is the standardised features of the inputs.
//!
//! It is autoregressive. Each output is put on the real line (`encoding`, perhaps from an `edge`), has its linear dependence
//! removed (`linear`), and then follows a Gaussian mixture given by an ensemble of small networks.
//! A long series or an image is first reduced to learnt summaries (`summariser`), and a `stack` may replace the networks.

mod bijection;
mod density;
mod dependence;
mod edge;
mod fit;
mod gradient;
mod image;
mod likelihood;
mod linear;
mod members;
mod options;
mod outline;
mod proposal;
mod rows;
mod series;
mod single;
mod stack;
mod stacked;
mod stored;
mod summariser;
#[cfg(test)]
mod tests;
mod trainer;
mod walk;

pub use density::Counted;
use edge::Edge;
pub use likelihood::FlowLikelihood;
use linear::LinearVariable;
pub use options::{FlowOptions, Parents};
pub use outline::{Outline, Summarised};
pub use proposal::{GivenFlow, ProposalFlow};
pub use single::SingleFlow;
use stack::Stack;
pub use stack::{Architecture, Map, Mask};
use summariser::Summariser;

use super::encoding::{EncodedValue, Encoding};
use super::layout::{Layout, LearntSummaries, Modelled, Omitted};
use crate::likelihood::nn::{Losses, Network};

const EDGED: &str = "lying above an edge that moves with the parameters";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Flow {
    /// Their summaries count as further columns of x, after its own.
    summarisers: Vec<Summariser>,
    variables: Vec<LinearVariable>,
    conditionals: Vec<OutputNetworks>,
    omitted: Vec<Omitted>,
    stack: Option<Stack>,
    losses: Losses,
}

/// The distribution of one output, given the context and the outputs before it.
#[derive(Clone, Debug, PartialEq)]
struct OutputNetworks {
    /// The output's column in x.
    output: usize,
    encoding: Encoding,
    /// The encoding is then of the distance from it.
    edge: Option<Edge>,
    members: Vec<Network>,
    diverged: usize,
    /// Whether later outputs read this one in units of its learnt mean and sd.
    scored: bool,
}

impl OutputNetworks {
    fn edge_at(&self, context: &[f64]) -> f64 {
        self.edge.as_ref().map_or(0.0, |edge| edge.at(context))
    }

    fn cell(&self, context: &[f64], x: f64) -> EncodedValue {
        self.encoding.encode_from(self.edge_at(context), x)
    }

    fn describe(&self) -> String {
        match (&self.edge, &self.encoding) {
            (None, encoding) => encoding.describe(),
            (Some(_), Encoding::Coded { codes, .. }) => format!("{EDGED}, or the code {}", codes.describe()),
            (Some(_), _) => EDGED.to_owned(),
        }
    }
}

impl Flow {
    /// The columns of x that are modelled, in order.
    fn outputs(&self) -> impl Iterator<Item = usize> {
        self.conditionals.iter().map(|conditional| conditional.output)
    }

    fn layout(&self) -> Layout {
        let modelled = |one: &OutputNetworks| Modelled { column: one.output, kind: one.describe() };
        let summaries =
            |one: &Summariser| LearntSummaries { series: one.output.columns[0], count: one.count() };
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
