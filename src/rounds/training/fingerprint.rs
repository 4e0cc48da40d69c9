//! The key by which a resumed run knows a saved model.

use serde::Serialize;

use crate::base::digest;
use crate::base::seed::Seed;
use crate::likelihood::{Dataset, Forms};
use crate::problem::{FailurePolicy, Observation};
use crate::rounds::context::RunContext;
use crate::rounds::design::Round;
use crate::store::record::FORMAT;

/// Everything that a fit depends on. A setting that is missing here lets a stale model be loaded.
#[derive(Serialize)]
struct FitSpec<'a> {
    release: &'static str,
    format: u64,
    /// The fingerprint of the model before, by which this one's simulations are truncated.
    earlier: Option<&'a str>,
    seed: Seed,
    round: &'a Round,
    /// Checksums of x, whole and in part, and of the inputs.
    simulations: [u32; 3],
    observation: Vec<u8>,
    identity: Vec<(&'a String, &'a String)>,
    measuring: &'a str,
    lists: String,
    forms: &'a Forms,
    has_one_round: bool,
    members: usize,
    failures: FailurePolicy,
}

pub fn of(
    RunContext { plan, seed, .. }: RunContext,
    round: &Round,
    forms: &Forms,
    data: &Dataset,
    observation: &Observation,
    earlier: Option<&str>,
) -> String {
    let spec = FitSpec {
        release: env!("CARGO_PKG_VERSION"),
        format: FORMAT,
        earlier,
        seed,
        round,
        simulations: [&data.successes.x, &data.partial.x, &data.inputs]
            .map(|table| crc32fast::hash(bytemuck::cast_slice(table.values()))),
        observation: observation.to_bytes().expect("plain data can be written to memory"),
        identity: plan.identity.iter().collect(),
        measuring: &plan.measuring,
        lists: plan.lists_digest(),
        forms,
        has_one_round: plan.settings.rounds == Some(1),
        members: plan.settings.members,
        failures: plan.settings.failures,
    };
    digest::of_value(&spec)
}
