//! Fused CPU kernels for the networks of an ensemble. `nn::definition` states the same functions in candle.

mod head_gradients;
mod heads;
pub mod mixture;
mod optimiser;
mod pass;
mod product;
mod transpose;
mod vector;

use pulp::{Arch, Simd, WithSimd};

pub use head_gradients::{HeadGradients, TargetGradients};
pub use heads::Heads;
pub use optimiser::{Optimiser, Update};
pub use pass::Block;

use super::network::Network;

/// Rows that go through a network together.
pub const LANES: usize = 64;

/// The kernels, compiled for one instruction set.
#[derive(Clone, Copy)]
pub struct Kernels(Arch);

/// Defines a method of `Kernels` whose body is compiled once for each instruction set.
macro_rules! dispatched {
    ($(#[$doc:meta])* fn $name:ident($simd:ident, $($argument:ident: $type:ty),*) -> $output:ty $body:block) => {
        $(#[$doc])*
        pub fn $name<'a>(self, $($argument: $type),*) -> $output {
            struct Call<'a>($($type),*);
            impl<'a> WithSimd for Call<'a> {
                type Output = $output;
                #[inline(always)]
                fn with_simd<S: Simd>(self, $simd: S) -> $output {
                    let Call($($argument),*) = self;
                    $body
                }
            }
            self.0.dispatch(Call($($argument),*))
        }
    };
}

impl Kernels {
    /// The widest instruction set that this processor has.
    pub fn best() -> Self {
        Self(Arch::new())
    }

    /// Every instruction set that this processor has, by name.
    #[cfg(any(test, feature = "bench"))]
    pub fn available() -> Vec<(&'static str, Self)> {
        let mut sets = vec![("scalar", Self(Arch::Scalar))];
        #[cfg(target_arch = "x86_64")]
        {
            sets.extend(pulp::x86::V3::try_new().map(|simd| ("AVX2", Self(Arch::V3(simd)))));
            sets.extend(pulp::x86::V4::try_new().map(|simd| ("AVX-512", Self(Arch::V4(simd)))));
        }
        #[cfg(target_arch = "aarch64")]
        sets.push(("NEON", Self::best()));
        sets
    }

    /// Runs any SIMD code with this instruction set.
    #[cfg(feature = "bench")]
    pub fn dispatch<T: WithSimd>(self, code: T) -> T::Output {
        self.0.dispatch(code)
    }

    dispatched! {
        /// The log of the members' mean probability of each lane's target.
        fn evaluate(simd, members: &'a [Network], block: &'a mut Block) -> [f32; LANES] {
            let mut total = [0.0; LANES];
            for (counted, member) in members.iter().enumerate() {
                let next = block.forward::<S, false>(simd, &member.weights);
                heads::add_to_mean(simd, &mut total, counted, &next);
            }
            total
        }
    }

    dispatched! {
        /// Passes the block's inputs through each member, and looks at no target.
        fn find_heads(simd, members: &'a [Network], block: &'a mut Block, heads: &'a mut Heads) -> () {
            for (member, head) in members.iter().zip(heads.for_members(members.len())) {
                block.forward_to_head::<S, false>(simd, &member.weights);
                head.copy_from_slice(block.head());
            }
        }
    }

    dispatched! {
        /// As `evaluate`, for inputs whose heads are known. `target` is in lines, as a block's is.
        fn evaluate_heads(simd, heads: &'a mut Heads, target: &'a [f32]) -> [f32; LANES] {
            heads.log_probability(simd, target)
        }
    }

    dispatched! {
        /// The members' mean of each point's distance from their mean, in units of their sd.
        fn standardise(simd, heads: &'a Heads, points: &'a [f32; LANES]) -> [f32; LANES] {
            heads.scores(simd, points)
        }
    }

    dispatched! {
        /// As `evaluate_heads`, and adds each lane's weight times the gradient of the result by the heads to `gradients`.
        fn differentiate_heads(simd, heads: &'a Heads, target: &'a [f32], weights: &'a [f32], gradients: &'a mut HeadGradients) -> TargetGradients {
            gradients.add_log_probability(simd, heads, target, weights)
        }
    }

    dispatched! {
        /// Adds the gradient by the block's inputs, in lines, of a function that has these gradients by the members' heads.
        /// The members have no regressors.
        fn pull_back(simd, members: &'a [Network], block: &'a mut Block, gradients: &'a HeadGradients, by_inputs: &'a mut [f32]) -> () {
            for (member, by_head) in members.iter().zip(gradients.of_members()) {
                block.forward_to_head::<S, true>(simd, &member.weights);
                block.backward_to_inputs(simd, &member.weights, by_head, by_inputs);
            }
        }
    }

    dispatched! {
        /// Adds each row of a matrix, times its factor, to `sums`.
        fn add_rows(simd, matrix: &'a [f32], factors: &'a [f32], sums: &'a mut [f32]) -> () {
            product::add_rows(simd, matrix, factors, sums);
        }
    }

    dispatched! {
        /// Each row of a matrix times `vector`.
        fn dot_rows(simd, matrix: &'a [f32], vector: &'a [f32], products: &'a mut [f32]) -> () {
            product::dot_rows(simd, matrix, vector, products);
        }
    }

    dispatched! {
        /// Adds the gradient of the block's negative log probability to the optimiser's.
        fn add_gradient(simd, optimiser: &'a mut Optimiser, block: &'a mut Block) -> () {
            block.forward::<S, true>(simd, &optimiser.weights);
            block.backward(simd, &optimiser.weights, &mut optimiser.gradient);
        }
    }

    dispatched! {
        /// Takes one step along the gradient, and clears it.
        fn update(simd, optimiser: &'a mut Optimiser, step: Update) -> () {
            optimiser.update(simd, step);
        }
    }
}
