//! A model as safetensors: a tensor for each network or table, and the rest as JSON in the metadata.

use std::collections::HashMap;

use safetensors::SafeTensors;
use safetensors::tensor::{Dtype, TensorView};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::v1::model::{self, Conditional, Flow, Likelihood};
use super::{v2, v3};

#[derive(Debug)]
pub enum Unreadable {
    /// The bytes are not those that were written.
    Damaged(String),
    /// They are, and this release does not know what they mean.
    Undecodable(String),
}

/// A record whose flows have weights, which are saved as tensors.
pub trait ModelFile: Serialize + DeserializeOwned {
    fn flows(&mut self) -> Vec<&mut Flow>;

    fn tables(&mut self) -> Vec<(String, &mut Vec<f64>)> {
        Vec::new()
    }

    fn weights(&mut self) -> Vec<(String, &mut Vec<f32>)> {
        named_weights(self.flows())
    }

    fn into_bytes(mut self) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
        let description = serde_json::to_string(&self)?;
        let tables: Vec<(String, Vec<f64>)> =
            self.tables().into_iter().map(|(name, values)| (name, std::mem::take(values))).collect();
        let tables: Vec<(&str, &[u8])> =
            tables.iter().map(|(name, values)| (name.as_str(), bytemuck::cast_slice(values))).collect();
        let weights = self.weights();
        let tensors: Vec<(&str, &[u8])> =
            weights.iter().map(|(name, values)| (name.as_str(), bytemuck::cast_slice(values))).collect();
        let metadata = HashMap::from([
            ("crc32".to_owned(), checksum(&description, [&tensors[..], &tables].concat())),
            ("model".to_owned(), description),
        ]);
        let mut views = Vec::new();
        for (name, bytes) in tensors {
            views.push((name, TensorView::new(Dtype::F32, vec![bytes.len() / 4], bytes)?));
        }
        for (name, bytes) in tables {
            views.push((name, TensorView::new(Dtype::F64, vec![bytes.len() / 8], bytes)?));
        }
        Ok(safetensors::serialize(views, Some(metadata))?)
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self, Unreadable> {
        let damaged = |error: safetensors::SafeTensorError| Unreadable::Damaged(error.to_string());
        let header = SafeTensors::read_metadata(bytes).map_err(damaged)?.1;
        let tensors = SafeTensors::deserialize(bytes).map_err(damaged)?;
        let entry = |key: &str| {
            let found = header.metadata().as_ref().and_then(|entries| entries.get(key));
            found.ok_or_else(|| Unreadable::Damaged("its metadata is incomplete".to_owned()))
        };
        let contents = tensors.iter().map(|(name, tensor)| (name, tensor.data())).collect();
        if checksum(entry("model")?, contents) != *entry("crc32")? {
            return Err(Unreadable::Damaged("its checksum does not match".to_owned()));
        }
        let mut model: Self = serde_json::from_str(entry("model")?)
            .map_err(|error| Unreadable::Undecodable(error.to_string()))?;
        // The checksum does not cover the tensors' names.
        for (name, weights) in model.weights() {
            let tensor = tensors.tensor(&name).map_err(damaged)?;
            *weights = tensor.data().as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect();
        }
        for (name, values) in model.tables() {
            let tensor = tensors.tensor(&name).map_err(damaged)?;
            *values = tensor.data().as_chunks().0.iter().map(|bytes| f64::from_le_bytes(*bytes)).collect();
        }
        Ok(model)
    }
}

impl ModelFile for v2::Model {
    fn flows(&mut self) -> Vec<&mut Flow> {
        let v2::Surrogate { likelihood, success, .. } = &mut self.surrogate;
        match likelihood {
            v2::Form::Flow { flow, partial } => {
                [&mut **flow].into_iter().chain(partial).chain(success).collect()
            }
            v2::Form::Emulator(_) => success.iter_mut().collect(),
        }
    }

    fn tables(&mut self) -> Vec<(String, &mut Vec<f64>)> {
        let v2::Form::Emulator(emulator) = &mut self.surrogate.likelihood else { return Vec::new() };
        named_tables("emulator", emulator)
    }
}

fn named_tables<'a>(prefix: &str, emulator: &'a mut v2::Emulator) -> Vec<(String, &'a mut Vec<f64>)> {
    let own = [
        ("metric", &mut emulator.metric),
        ("points", &mut emulator.points),
        ("weights", &mut emulator.weights),
        ("centre", &mut emulator.centre),
        ("basis", &mut emulator.basis),
        ("reference", &mut emulator.reference),
        ("target", &mut emulator.target),
        ("amplitudes", &mut emulator.amplitudes),
        ("typical_errors", &mut emulator.typical_errors),
    ];
    let overall = emulator.overall.iter_mut().flat_map(|overall| named_tables("overall", overall));
    own.into_iter()
        .map(|(name, table)| (format!("{prefix}.{name}"), &mut table.values))
        .chain(overall)
        .collect()
}

impl ModelFile for v3::Model {
    fn flows(&mut self) -> Vec<&mut Flow> {
        let v3::Surrogate { likelihood, success, crashes, .. } = &mut self.surrogate;
        let own = match likelihood {
            v3::Form::Flow { flow, partial } => [&mut **flow].into_iter().chain(partial).collect(),
            v3::Form::Replicates(replicates) => vec![&mut replicates.flow],
            v3::Form::Emulator(_) | v3::Form::Sequence(_) => Vec::new(),
        };
        let crashes = crashes.iter_mut().map(|crashes| &mut crashes.flow);
        own.into_iter().map(|flow| &mut flow.base).chain(success).chain(crashes).collect()
    }

    fn tables(&mut self) -> Vec<(String, &mut Vec<f64>)> {
        let v3::Form::Emulator(emulator) = &mut self.surrogate.likelihood else { return Vec::new() };
        named_tables("emulator", emulator)
    }

    fn weights(&mut self) -> Vec<(String, &mut Vec<f32>)> {
        // Weights that are not named here are not saved.
        match self.surrogate.likelihood {
            v3::Form::Flow { .. } | v3::Form::Replicates(_) | v3::Form::Emulator(_) => {
                return named_weights(self.flows());
            }
            v3::Form::Sequence(_) => {}
        }
        let crashes = self.surrogate.crashes.iter_mut().map(|crashes| &mut crashes.flow);
        let mut named = named_weights(self.surrogate.success.iter_mut().chain(crashes).collect());
        if let v3::Form::Sequence(sequence) = &mut self.surrogate.likelihood {
            for (series, conditional) in sequence.conditionals.iter_mut().enumerate() {
                for (member, network) in conditional.members.iter_mut().enumerate() {
                    named.push((format!("sequence.series{series}.member{member}"), &mut network.weights));
                }
            }
        }
        named
    }
}

impl v3::Model {
    /// A folder that was begun in an earlier format keeps its models as they are.
    pub fn of_any_format(bytes: &[u8]) -> Result<Self, Unreadable> {
        let earlier =
            || v2::Model::from_bytes(bytes).or_else(|_| model::Model::from_bytes(bytes).map(Into::into));
        Self::from_bytes(bytes).or_else(|error| match error {
            Unreadable::Undecodable(_) => earlier().map(Self::from).map_err(|_| error),
            Unreadable::Damaged(_) => Err(error),
        })
    }
}

impl ModelFile for model::Model {
    fn flows(&mut self) -> Vec<&mut Flow> {
        let Likelihood { flow, partial, success, .. } = &mut self.likelihood;
        [flow].into_iter().chain(partial).chain(success).collect()
    }
}

fn named_weights(flows: Vec<&mut Flow>) -> Vec<(String, &mut Vec<f32>)> {
    let mut named = Vec::new();
    for (index, Flow { summarisers, conditionals, stack, .. }) in flows.into_iter().enumerate() {
        for Conditional { output, members, .. } in conditionals {
            for (member, network) in members.iter_mut().enumerate() {
                named.push((format!("flow{index}.output{output}.member{member}"), &mut network.weights));
            }
        }
        for summariser in summarisers {
            let first = summariser.columns.first().copied().unwrap_or_default();
            named.push((format!("flow{index}.series{first}"), &mut summariser.layers.weights));
        }
        if let Some(stack) = stack {
            named.push((format!("flow{index}.stack"), &mut stack.layers.weights));
        }
    }
    named
}

/// safetensors has no checksum of its own, and a damaged weight would go unseen.
///
/// The tensors count in the order of their names, with numbers compared by value. So the checksum can be tested
/// without understanding the description.
fn checksum(description: &str, mut tensors: Vec<(&str, &[u8])>) -> String {
    let digits_padded = |name: &str| -> Vec<String> {
        let padded = |part: &str| {
            let word = part.trim_end_matches(|c: char| c.is_ascii_digit());
            format!("{word}{:0>20}", &part[word.len()..])
        };
        name.split('.').map(padded).collect()
    };
    tensors.sort_by_cached_key(|(name, _)| digits_padded(name));
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(description.as_bytes());
    tensors.iter().for_each(|(_, bytes)| hasher.update(bytes));
    format!("{:08x}", hasher.finalize())
}
