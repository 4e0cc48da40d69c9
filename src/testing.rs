//! Helpers shared by the unit tests.

use proptest::test_runner::{Config, RngSeed};

pub fn seeded_cases(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
