//! A flow to and from its record.

use super::edge::Edge;
use super::image::Image;
use super::linear::{LinearVariable, Term, VariableSource};
use super::stack::{Architecture, Map, Mask, Stack};
use super::summariser::{LongOutput, Summariser};
use super::{Flow, OutputNetworks};
use crate::likelihood::nn::dense::{LayerShape, Layers};
use crate::likelihood::nn::{Buffer, Scaling, Unit};
use crate::likelihood::stored::{each, omissions_from, omissions_record};
use crate::problem::Channel;
use crate::store::record::v1::model as record;
use crate::store::record::v6::StoredImage;
use crate::store::record::{same_variants, v3};

impl Flow {
    /// The flow's record, without its edges and codes.
    pub fn base_record(&self) -> record::Flow {
        record::Flow {
            summarisers: each(&self.summarisers),
            columns: each(&self.variables),
            conditionals: each(&self.conditionals),
            omissions: omissions_record(&self.omitted),
            stack: self.stack.as_ref().map(Into::into),
            losses: (&self.losses).into(),
        }
    }
}

impl From<&Flow> for v3::Flow {
    fn from(flow: &Flow) -> Self {
        let edge = |Edge { offset, slopes, growth_rates }: Edge| v3::Edge { offset, slopes, growth_rates };
        let additions = |one: &OutputNetworks| v3::Additions {
            edge: one.edge.clone().map(edge),
            codes: one.encoding.codes_record(),
        };
        Self { base: flow.base_record(), additions: flow.conditionals.iter().map(additions).collect() }
    }
}

impl From<v3::Flow> for Flow {
    fn from(v3::Flow { base, additions }: v3::Flow) -> Self {
        let mut flow = Self::from(base);
        for (conditional, v3::Additions { edge, codes }) in flow.conditionals.iter_mut().zip(additions) {
            conditional.edge =
                edge.map(|v3::Edge { offset, slopes, growth_rates }| Edge { offset, slopes, growth_rates });
            conditional.encoding = conditional.encoding.clone().with_codes(codes);
        }
        flow
    }
}

impl From<record::Flow> for Flow {
    fn from(flow: record::Flow) -> Self {
        Self {
            summarisers: each(flow.summarisers),
            variables: each(flow.columns),
            conditionals: each(flow.conditionals),
            omitted: omissions_from(flow.omissions),
            stack: flow.stack.map(Into::into),
            losses: flow.losses.into(),
        }
    }
}

impl From<&LinearVariable> for record::Column {
    fn from(variable: &LinearVariable) -> Self {
        let LinearVariable { index, source, centre, spread, scale, .. } = *variable;
        let terms = variable.terms.iter().map(|term| (term.earlier, term.coefficient)).collect();
        Self { index, source: source.into(), centre, spread, terms, scale, inputs: variable.inputs.clone() }
    }
}

impl From<record::Column> for LinearVariable {
    fn from(record::Column { index, source, centre, spread, terms, scale, inputs }: record::Column) -> Self {
        let terms = terms.into_iter().map(|(earlier, coefficient)| Term { earlier, coefficient }).collect();
        Self { index, source: source.into(), centre, spread, terms, scale, inputs }
    }
}

impl From<&OutputNetworks> for record::Conditional {
    fn from(conditional: &OutputNetworks) -> Self {
        let OutputNetworks { output, diverged, scored, .. } = *conditional;
        let (encoding, members) = ((&conditional.encoding).into(), each(&conditional.members));
        Self { output, encoding, members, diverged, scored }
    }
}

impl From<record::Conditional> for OutputNetworks {
    fn from(
        record::Conditional { output, encoding, members, diverged, scored }: record::Conditional,
    ) -> Self {
        Self { output, encoding: encoding.into(), edge: None, members: each(members), diverged, scored }
    }
}

impl From<&Summariser> for record::Summariser {
    fn from(Summariser { output, warp, scaling, layers, readout }: &Summariser) -> Self {
        let image = |Image { shape, channels }: Image| StoredImage {
            shape,
            channels: channels.iter().map(|channel| [channel.first, channel.stride]).collect(),
        };
        Self {
            columns: output.columns.clone(),
            image: output.image.clone().map(image),
            warp: (*warp).into(),
            scaling: units(scaling),
            layers: layers.into(),
            readout: readout.clone(),
        }
    }
}

impl From<record::Summariser> for Summariser {
    fn from(
        record::Summariser { columns, warp, scaling: units, layers, readout, image }: record::Summariser,
    ) -> Self {
        let image = image.map(|StoredImage { shape, channels }| Image {
            shape,
            channels: channels.into_iter().map(|[first, stride]| Channel { first, stride }).collect(),
        });
        Self {
            output: LongOutput { columns, image },
            warp: warp.into(),
            scaling: scaling(units),
            layers: layers.into(),
            readout,
        }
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

same_variants!(VariableSource, record::Source: Context(index), Output(position), Pool);
same_variants!(Mask, record::Mask: Autoregressive, Coupling);
same_variants!(Map, record::Map: Affine, Spline);
