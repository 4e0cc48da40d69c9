//! A flow to and from its record.

use super::encoding::{Encoding, Warp};
use super::series::Summariser;
use super::stack::{Architecture, Map, Mask, Stack};
use super::whitening::{Source, Term, Variable};
use super::{Conditional, Flow};
use crate::likelihood::{Omission, Omitted};
use crate::nn::dense::{LayerShape, Layers};
use crate::nn::kernel::mixture;
use crate::nn::{self, Buffer, Loss, Losses, Network, Scaling, Shape, Unit, head};
use crate::record::same_variants;
use crate::record::v1::model::{self as record, constants};

// Stored weights mean what they did only under these.
const _: () = assert!(
    head::COMPONENTS == constants::COMPONENTS
        && head::HEAD == constants::HEAD
        && mixture::LOG_SCALE_LIMIT == constants::LOG_SCALE_LIMIT
        && mixture::LOG_WIDTH_LIMIT == constants::LOG_WIDTH_LIMIT
        && nn::SQUASH_KNEE == constants::SQUASH_KNEE
);

fn each<A, B: From<A>>(items: impl IntoIterator<Item = A>) -> Vec<B> {
    items.into_iter().map(B::from).collect()
}

impl From<&Flow> for record::Flow {
    fn from(flow: &Flow) -> Self {
        Self {
            summarisers: each(&flow.summarisers),
            columns: each(&flow.variables),
            conditionals: each(&flow.conditionals),
            omissions: flow.omitted.iter().map(|omitted| (omitted.column, omitted.reason.into())).collect(),
            stack: flow.stack.as_ref().map(Into::into),
            losses: flow.losses.0.iter().map(|loss| [loss.training, loss.held_out]).collect(),
        }
    }
}

impl From<record::Flow> for Flow {
    fn from(flow: record::Flow) -> Self {
        Self {
            summarisers: each(flow.summarisers),
            variables: each(flow.columns),
            conditionals: each(flow.conditionals),
            omitted: flow
                .omissions
                .into_iter()
                .map(|(column, reason)| Omitted { column, reason: reason.into() })
                .collect(),
            stack: flow.stack.map(Into::into),
            losses: Losses(
                flow.losses.into_iter().map(|[training, held_out]| Loss { training, held_out }).collect(),
            ),
        }
    }
}

impl From<&Variable> for record::Column {
    fn from(variable: &Variable) -> Self {
        let Variable { index, source, centre, spread, scale, .. } = *variable;
        let terms = variable.terms.iter().map(|term| (term.earlier, term.coefficient)).collect();
        Self { index, source: source.into(), centre, spread, terms, scale, inputs: variable.inputs.clone() }
    }
}

impl From<record::Column> for Variable {
    fn from(record::Column { index, source, centre, spread, terms, scale, inputs }: record::Column) -> Self {
        let terms = terms.into_iter().map(|(earlier, coefficient)| Term { earlier, coefficient }).collect();
        Self { index, source: source.into(), centre, spread, terms, scale, inputs }
    }
}

impl From<&Conditional> for record::Conditional {
    fn from(conditional: &Conditional) -> Self {
        let Conditional { output, diverged, scored, .. } = *conditional;
        let encoding = match conditional.encoding.clone() {
            Encoding::Continuous { warp, atoms, gap, floored, capped } => {
                record::Encoding::Continuous { warp: warp.into(), atoms, gap, floored, capped }
            }
            Encoding::Count { warp, step, floored } => {
                record::Encoding::Count { warp: warp.into(), step, floored }
            }
            Encoding::Label { levels } => record::Encoding::Label { levels },
        };
        let member = |network: &Network| {
            let Shape { inputs, width, depth } = network.shape;
            record::Network {
                shape: record::Shape { inputs, width, depth },
                weights: network.weights.to_vec(),
            }
        };
        Self { output, encoding, members: conditional.members.iter().map(member).collect(), diverged, scored }
    }
}

impl From<record::Conditional> for Conditional {
    fn from(
        record::Conditional { output, encoding, members, diverged, scored }: record::Conditional,
    ) -> Self {
        let encoding = match encoding {
            record::Encoding::Continuous { warp, atoms, gap, floored, capped } => {
                Encoding::Continuous { warp: warp.into(), atoms, gap, floored, capped }
            }
            record::Encoding::Count { warp, step, floored } => {
                Encoding::Count { warp: warp.into(), step, floored }
            }
            record::Encoding::Label { levels } => Encoding::Label { levels },
        };
        let member = |network: record::Network| {
            let record::Shape { inputs, width, depth } = network.shape;
            Network { shape: Shape { inputs, width, depth }, weights: Buffer::of(&network.weights) }
        };
        Self { output, encoding, members: members.into_iter().map(member).collect(), diverged, scored }
    }
}

impl From<&Summariser> for record::Summariser {
    fn from(Summariser { columns, warp, scaling, layers, readout }: &Summariser) -> Self {
        Self {
            columns: columns.clone(),
            warp: (*warp).into(),
            scaling: units(scaling),
            layers: layers.into(),
            readout: readout.clone(),
        }
    }
}

impl From<record::Summariser> for Summariser {
    fn from(
        record::Summariser { columns, warp, scaling: units, layers, readout }: record::Summariser,
    ) -> Self {
        Self { columns, warp: warp.into(), scaling: scaling(units), layers: layers.into(), readout }
    }
}

impl From<&Stack> for record::Stack {
    fn from(stack: &Stack) -> Self {
        let Architecture { mask, map, layers, width } = stack.architecture;
        Self {
            architecture: record::Architecture { mask: mask.into(), map: map.into(), layers, width },
            size: stack.size,
            scaling: units(&stack.scaling),
            layers: (&stack.layers).into(),
        }
    }
}

impl From<record::Stack> for Stack {
    fn from(stack: record::Stack) -> Self {
        let record::Architecture { mask, map, layers, width } = stack.architecture;
        Self {
            architecture: Architecture { mask: mask.into(), map: map.into(), layers, width },
            size: stack.size,
            scaling: scaling(stack.scaling),
            layers: stack.layers.into(),
        }
    }
}

impl From<&Layers> for record::Layers {
    fn from(Layers { shapes, weights }: &Layers) -> Self {
        Self {
            shapes: shapes.iter().map(|shape| [shape.outputs, shape.inputs]).collect(),
            weights: weights.to_vec(),
        }
    }
}

impl From<record::Layers> for Layers {
    fn from(record::Layers { shapes, weights }: record::Layers) -> Self {
        let shapes = shapes.into_iter().map(|[outputs, inputs]| LayerShape { outputs, inputs }).collect();
        Self { shapes, weights: Buffer::of(&weights) }
    }
}

fn units(scaling: &Scaling) -> Vec<[f64; 2]> {
    scaling.0.iter().map(|unit| [unit.centre, unit.spread]).collect()
}

fn scaling(units: Vec<[f64; 2]>) -> Scaling {
    Scaling(units.into_iter().map(|[centre, spread]| Unit { centre, spread }).collect())
}

same_variants!(Source, record::Source: Context(index), Output(position), Pool);
same_variants!(Warp, record::Warp: Identity, Log, Root { offset }, Asinh { centre, scale });
same_variants!(Omission, record::Omission: Constant(value), AlmostConstant(value), Copy(original), Uninformative, Summarised, Ignored);
same_variants!(Mask, record::Mask: Autoregressive, Coupling);
same_variants!(Map, record::Map: Affine, Spline);
