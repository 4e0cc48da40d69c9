//! Flows as safetensors: a tensor for each network, and the rest as JSON in the metadata.

use std::collections::HashMap;

use safetensors::SafeTensors;
use safetensors::tensor::{Dtype, TensorView};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Flow;
use super::kernel::Buffer;
use super::network::Network;

/// A value that holds flows, whose weights are saved as tensors.
pub trait HasFlows: Serialize + DeserializeOwned + Clone {
    fn flows(&mut self) -> Vec<&mut Flow>;
}

fn networks<T: HasFlows>(holder: &mut T) -> Vec<(String, &mut Network)> {
    let mut named = Vec::new();
    for (index, flow) in holder.flows().into_iter().enumerate() {
        for conditional in &mut flow.conditionals {
            let prefix = format!("flow{index}.output{}", conditional.output);
            named.extend(
                conditional
                    .members
                    .iter_mut()
                    .enumerate()
                    .map(|(k, member)| (format!("{prefix}.member{k}"), member)),
            );
        }
    }
    named
}

/// safetensors has no checksum of its own, and a damaged weight would go unseen.
fn checksum(description: &str, networks: &[(String, &mut Network)]) -> String {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(description.as_bytes());
    networks.iter().for_each(|(_, network)| hasher.update(bytemuck::cast_slice(&network.weights)));
    format!("{:08x}", hasher.finalize())
}

pub fn to_bytes<T: HasFlows>(holder: &T) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    let (description, mut holder) = (serde_json::to_string(holder)?, holder.clone());
    let networks = networks(&mut holder);
    let metadata = HashMap::from([
        ("crc32".to_owned(), checksum(&description, &networks)),
        ("model".to_owned(), description),
    ]);
    let mut tensors = Vec::new();
    for (name, network) in &networks {
        tensors.push((
            name,
            TensorView::new(Dtype::F32, vec![network.weights.len()], bytemuck::cast_slice(&network.weights))?,
        ));
    }
    Ok(safetensors::serialize(tensors, Some(metadata))?)
}

pub fn from_bytes<T: HasFlows>(bytes: &[u8]) -> Result<T, Box<dyn std::error::Error>> {
    let (header, tensors) = (SafeTensors::read_metadata(bytes)?.1, SafeTensors::deserialize(bytes)?);
    let entry = |key: &str| {
        header.metadata().as_ref().and_then(|entries| entries.get(key)).ok_or("its metadata is incomplete")
    };
    let mut holder: T = serde_json::from_str(entry("model")?)?;
    let mut networks = networks(&mut holder);
    for (name, network) in &mut networks {
        let values: Vec<f32> = tensors
            .tensor(name)?
            .data()
            .as_chunks()
            .0
            .iter()
            .map(|bytes| f32::from_le_bytes(*bytes))
            .collect();
        network.weights = Buffer::zeros(values.len());
        network.weights[..values.len()].copy_from_slice(&values);
    }
    if checksum(entry("model")?, &networks) != *entry("crc32")? {
        return Err("its checksum does not match".into());
    }
    Ok(holder)
}
