//! Addressed randomness: every use derives its own stream, so no result depends on scheduling.

use rand::SeedableRng;

/// ChaCha's output is fixed by its specification; `StdRng`'s may change between versions.
pub type Rng = rand::rngs::ChaCha8Rng;

/// A node in a tree of independent random streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Seed(u64);

impl Seed {
    pub fn new(root: u64) -> Self {
        Self(mix(root))
    }

    pub fn child(self, purpose: &str, index: usize) -> Self {
        let named = purpose.bytes().fold(self.0, |state, byte| mix(state ^ u64::from(byte)));
        Self(mix(mix(named) ^ index as u64))
    }

    pub fn rng(self) -> Rng {
        Rng::seed_from_u64(self.0)
    }

    /// The seed handed to simulation `id`: in 1..2³¹-1, and different for every `id` below 2³¹-2.
    ///
    /// A Feistel network permutes the 32-bit integers; walking its cycle until it is back in range
    /// permutes the range.
    pub fn for_simulation(self, id: usize) -> u32 {
        let key = self.child("simulator", 0).0;
        let mut value = id as u32 + 1;
        loop {
            for round in 0..4_u64 {
                let (left, right) = (value >> 16, value & 0xffff);
                let scrambled = mix(key ^ (round << 16) ^ u64::from(right)) as u32 & 0xffff;
                value = (right << 16) | (left ^ scrambled);
            }
            if (1..i32::MAX as u32).contains(&value) {
                return value;
            }
        }
    }
}

/// A fixed number below `range` for each index, with no pattern.
pub fn scatter(index: usize, range: usize) -> usize {
    (mix(index as u64) % range as u64) as usize
}

/// At most `most` of the indices below `count`, in order: one from each of as many equal stretches.
///
/// A fixed stride would fall in step with a table that is a grid, or with trials whose conditions take turns.
pub fn stratified(count: usize, most: usize) -> impl ExactSizeIterator<Item = usize> + Clone {
    let size = count.min(most);
    (0..size).map(move |stretch| {
        let (start, end) = (stretch * count / size, (stretch + 1) * count / size);
        start + scatter(stretch, end - start)
    })
}

/// The SplitMix64 step, a bijection in which every input bit reaches every output bit.
fn mix(state: u64) -> u64 {
    let z = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    #[test]
    fn simulator_seeds_are_in_range_and_never_repeat() {
        let seeds: HashSet<u32> = (0..500_000).map(|id| Seed::new(3).for_simulation(id)).collect();
        assert_eq!(seeds.len(), 500_000);
        assert!(seeds.iter().all(|seed| (1..i32::MAX as u32).contains(seed)));
    }

    #[test]
    fn children_differ_by_purpose_index_and_parent() {
        let (one, two) = (Seed::new(1), Seed::new(2));
        let children = [one.child("a", 0), one.child("a", 1), one.child("b", 0), two.child("a", 0)];
        assert_eq!(children.iter().map(|seed| seed.0).collect::<HashSet<_>>().len(), 4);
    }
}
