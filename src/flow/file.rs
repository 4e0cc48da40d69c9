//! Flows as safetensors: a tensor for each network, and the rest as JSON in the metadata.

use std::collections::HashMap;

use safetensors::SafeTensors;
use safetensors::tensor::{Dtype, TensorView};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::kernel::Buffer;
use super::{Conditional, Flow};

/// A value that holds flows, whose weights are saved as tensors.
pub trait HasFlows: Serialize + DeserializeOwned + Clone {
    fn flows(&mut self) -> Vec<&mut Flow>;
}

fn weights<T: HasFlows>(holder: &mut T) -> Vec<(String, &mut Buffer)> {
    let mut named = Vec::new();
    for (index, Flow { summarisers, conditionals, stack, .. }) in holder.flows().into_iter().enumerate() {
        for Conditional { output, members, .. } in conditionals {
            let name = |member: usize| format!("flow{index}.output{output}.member{member}");
            named.extend(
                members.iter_mut().enumerate().map(|(member, network)| (name(member), &mut network.weights)),
            );
        }
        named.extend(
            summarisers
                .iter_mut()
                .map(|one| (format!("flow{index}.series{}", one.columns[0]), &mut one.layers.weights)),
        );
        named.extend(stack.iter_mut().map(|stack| (format!("flow{index}.stack"), &mut stack.layers.weights)));
    }
    named
}

/// safetensors has no checksum of its own, and a damaged weight would go unseen.
fn checksum(description: &str, buffers: &[(String, &mut Buffer)]) -> String {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(description.as_bytes());
    buffers.iter().for_each(|(_, buffer)| hasher.update(bytemuck::cast_slice(buffer)));
    format!("{:08x}", hasher.finalize())
}

pub fn to_bytes<T: HasFlows>(holder: &T) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    let (description, mut holder) = (serde_json::to_string(holder)?, holder.clone());
    let buffers = weights(&mut holder);
    let metadata = HashMap::from([
        ("crc32".to_owned(), checksum(&description, &buffers)),
        ("model".to_owned(), description),
    ]);
    let mut tensors = Vec::new();
    for (name, buffer) in &buffers {
        tensors.push((name, TensorView::new(Dtype::F32, vec![buffer.len()], bytemuck::cast_slice(buffer))?));
    }
    Ok(safetensors::serialize(tensors, Some(metadata))?)
}

pub fn from_bytes<T: HasFlows>(bytes: &[u8]) -> Result<T, Box<dyn std::error::Error>> {
    let (header, tensors) = (SafeTensors::read_metadata(bytes)?.1, SafeTensors::deserialize(bytes)?);
    let entry = |key: &str| {
        header.metadata().as_ref().and_then(|entries| entries.get(key)).ok_or("its metadata is incomplete")
    };
    let mut holder: T = serde_json::from_str(entry("model")?)?;
    let mut buffers = weights(&mut holder);
    for (name, buffer) in &mut buffers {
        let values: Vec<f32> = tensors
            .tensor(name)?
            .data()
            .as_chunks()
            .0
            .iter()
            .map(|bytes| f32::from_le_bytes(*bytes))
            .collect();
        **buffer = Buffer::of(&values);
    }
    if checksum(entry("model")?, &buffers) != *entry("crc32")? {
        return Err("its checksum does not match".into());
    }
    Ok(holder)
}
