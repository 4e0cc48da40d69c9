//! Arithmetic on one SIMD register of `f32`, for whichever instruction set was chosen.
//!
//! Everything is `inline(always)`: only code inlined into the dispatched function is compiled for
//! that instruction set. For the same reason the kernels use loops and no closures.

use std::ops::{Add, Div, Mul, Neg, Sub};

use pulp::Simd;

#[derive(Clone, Copy)]
pub struct Vector<S: Simd> {
    pub simd: S,
    pub raw: S::f32s,
}

macro_rules! operator {
    ($trait:ident, $method:ident, $instruction:ident) => {
        impl<S: Simd> $trait for Vector<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.with(self.simd.$instruction(self.raw, other.raw))
            }
        }
        impl<S: Simd> $trait<f32> for Vector<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: f32) -> Self {
                self.$method(self.constant(other))
            }
        }
    };
}

operator!(Add, add, add_f32s);
operator!(Sub, sub, sub_f32s);
operator!(Mul, mul, mul_f32s);
operator!(Div, div, div_f32s);

impl<S: Simd> Neg for Vector<S> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        self.with(self.simd.neg_f32s(self.raw))
    }
}

impl<S: Simd> Vector<S> {
    #[inline(always)]
    pub fn splat(simd: S, value: f32) -> Self {
        Self { simd, raw: simd.splat_f32s(value) }
    }

    #[inline(always)]
    pub fn load(simd: S, values: &[f32], at: usize) -> Self {
        Self { simd, raw: bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[at..at + S::F32_LANES])) }
    }

    #[inline(always)]
    pub fn store(self, values: &mut [f32], at: usize) {
        values[at..at + S::F32_LANES].copy_from_slice(bytemuck::cast_slice(&[self.raw]));
    }

    #[inline(always)]
    fn with(self, raw: S::f32s) -> Self {
        Self { simd: self.simd, raw }
    }

    #[inline(always)]
    pub fn constant(self, value: f32) -> Self {
        Self::splat(self.simd, value)
    }

    #[inline(always)]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        self.with(self.simd.mul_add_e_f32s(self.raw, factor.raw, addend.raw))
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        self.with(self.simd.max_f32s(self.raw, other.raw))
    }

    /// Keeps NaN, so that a diverged network is noticed: x86 returns the second operand then.
    #[inline(always)]
    pub fn clamp(self, low: f32, high: f32) -> Self {
        self.with(self.simd.min_f32s(self.constant(high).raw, self.constant(low).max(self).raw))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        self.with(self.simd.abs_f32s(self.raw))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        self.with(self.simd.sqrt_f32s(self.raw))
    }

    #[inline(always)]
    pub fn sum(self) -> f32 {
        self.simd.reduce_sum_f32s(self.raw)
    }

    #[inline(always)]
    pub fn below(self, bound: f32) -> S::m32s {
        self.simd.less_than_f32s(self.raw, self.constant(bound).raw)
    }

    /// `self` in the lanes where `mask` is set, `other` in the rest.
    #[inline(always)]
    pub fn when(self, mask: S::m32s, other: Self) -> Self {
        self.with(self.simd.select_f32s(mask, self.raw, other.raw))
    }

    /// Zero in place of tiny values, whose products would be subnormal and very slow.
    #[inline(always)]
    pub fn flushed(self) -> Self {
        self.constant(0.0).when(self.abs().below(1e-15), self)
    }

    /// Horner's rule, highest power first.
    #[inline(always)]
    pub fn polynomial<const N: usize>(self, coefficients: [f32; N]) -> Self {
        let mut value = self.constant(coefficients[0]);
        for &coefficient in &coefficients[1..] {
            value = value.mul_add(self, self.constant(coefficient));
        }
        value
    }

    /// Relative error below 4e-6; the argument is clamped to ±40.
    #[inline(always)]
    pub fn exp(self) -> Self {
        let (power, rest) = self.exp_factors(std::f32::consts::LOG2_E);
        power * rest
    }

    /// 1 + e⁻ˣ, as accurate as `exp`.
    #[inline(always)]
    pub fn one_plus_exp_of_negative(self) -> Self {
        let (power, rest) = self.exp_factors(-std::f32::consts::LOG2_E);
        power.mul_add(rest, self.constant(1.0))
    }

    /// 2^(`rate` x), as a whole power of two and the rest.
    #[inline(always)]
    fn exp_factors(self, rate: f32) -> (Self, Self) {
        // Adding 1.5 × 2²³ rounds to an integer and leaves it, biased as an exponent, in the low bits.
        const ROUNDER: f32 = 12_582_912.0 + 127.0;
        let (simd, x, rate) = (self.simd, self.clamp(-40.0, 40.0), self.constant(rate));
        let shifted = x.mul_add(rate, self.constant(ROUNDER));
        let fraction = x.mul_add(rate, self.constant(ROUNDER) - shifted);
        let power = simd.wrapping_dyn_shl_u32s(simd.transmute_u32s_f32s(shifted.raw), simd.splat_u32s(23));
        (self.with(simd.transmute_f32s_u32s(power)), fraction.polynomial(EXP2))
    }

    /// The logarithm of positive, normal arguments; it keeps NaN.
    #[inline(always)]
    pub fn ln(self) -> Self {
        const TWO_TO_23: f32 = 8_388_608.0;
        let simd = self.simd;
        let bits = simd.transmute_u32s_f32s(self.raw);
        let biased = simd.wrapping_dyn_shr_u32s(bits, simd.splat_u32s(23));
        let exponent = simd.transmute_f32s_u32s(simd.or_u32s(biased, simd.splat_u32s(TWO_TO_23.to_bits())));
        let fraction = simd.and_u32s(bits, simd.splat_u32s(0x007f_ffff));
        let mantissa =
            self.with(simd.transmute_f32s_u32s(simd.or_u32s(fraction, simd.splat_u32s(1_f32.to_bits()))));
        // ln(m / √2) = 2 atanh(s), whose series is short because |s| < 0.18.
        let s = (mantissa - std::f32::consts::SQRT_2) / (mantissa + std::f32::consts::SQRT_2);
        let series = (s * s).polynomial([2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0]) * s;
        (self.with(exponent) - (TWO_TO_23 + 127.0) + 0.5) * std::f32::consts::LN_2 + series + self * 0.0
    }

    /// Mills' ratio (1 - Φ(x)) / φ(x) for x ≥ 0, with relative error below 1e-6.
    #[inline(always)]
    pub fn mills_ratio(self) -> Self {
        let t = self.constant(1.0) / self.mul_add(self.constant(0.25), self.constant(1.0));
        t * t.polynomial(MILLS)
    }
}

/// A minimax fit of 2ˣ from -½ to ½, which is exact at 0.
const EXP2: [f32; 5] = [0.009582873, 0.055906482, 0.24024099, 0.6931242, 1.0];

/// A least-squares fit of Mills' ratio / t as a polynomial in t = 1 / (1 + x / 4).
const MILLS: [f32; 10] = [
    0.050289817,
    -0.20560314,
    0.24446858,
    -0.0838541,
    0.16191767,
    0.14715704,
    0.20465939,
    0.23427646,
    0.25000244,
    0.24999999,
];

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::math::stats;
    use proptest::prelude::*;

    fn of(x: f32) -> Vector<pulp::Scalar> {
        Vector::splat(pulp::Scalar, x)
    }

    proptest! {
        #![proptest_config(crate::testing::seeded_cases(2000))]

        #[test]
        fn elementary_functions_are_accurate(x in -39.0_f32..39.0) {
            prop_assert!((of(x).exp().raw / x.exp() - 1.0).abs() < 5e-6);
            prop_assert!((of(x.exp()).ln().raw - x).abs() < 1e-5);
            let z = f64::from(x.abs()).min(35.0);
            let exact = stats::normal_cdf(-z) / stats::normal_log_density(z).exp();
            prop_assert!((f64::from(of(z as f32).mills_ratio().raw) / exact - 1.0).abs() < 2e-6);
        }
    }
}
