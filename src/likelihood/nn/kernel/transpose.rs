//! Turns feature-by-feature storage into row-by-row storage, for the weight evaluations.

use pulp::Simd;

use super::LANES;

/// `to[lane][feature] = from[feature][lane]`, for a multiple of 8 features.
#[inline(always)]
pub fn transpose<S: Simd>(from: &[f32], to: &mut [f32]) {
    let features = from.len() / LANES;
    #[cfg(target_arch = "x86_64")]
    if S::F32_LANES >= 8
        && let Some(avx2) = pulp::x86::V3::try_new()
    {
        for feature in (0..features).step_by(8) {
            for lane in (0..LANES).step_by(8) {
                block(avx2, &from[feature * LANES + lane..], &mut to[lane * features + feature..], features);
            }
        }
        return;
    }
    for (feature, lanes) in from.chunks_exact(LANES).enumerate() {
        for (lane, value) in lanes.iter().enumerate() {
            to[lane * features + feature] = *value;
        }
    }
}

/// An 8 × 8 block: interleave single values, then pairs, then halves.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn block(simd: pulp::x86::V3, from: &[f32], to: &mut [f32], stride: usize) {
    let avx = simd.avx;
    let mut rows = [avx._mm256_setzero_ps(); 8];
    for (index, row) in rows.iter_mut().enumerate() {
        *row = bytemuck::pod_read_unaligned(bytemuck::cast_slice(&from[index * LANES..][..8]));
    }
    let mut quads = rows;
    for base in [0, 4] {
        let [a, b, c, d] = [rows[base], rows[base + 1], rows[base + 2], rows[base + 3]];
        let low = [avx._mm256_unpacklo_ps(a, b), avx._mm256_unpacklo_ps(c, d)];
        let high = [avx._mm256_unpackhi_ps(a, b), avx._mm256_unpackhi_ps(c, d)];
        quads[base] = avx._mm256_shuffle_ps::<0x44>(low[0], low[1]);
        quads[base + 1] = avx._mm256_shuffle_ps::<0xee>(low[0], low[1]);
        quads[base + 2] = avx._mm256_shuffle_ps::<0x44>(high[0], high[1]);
        quads[base + 3] = avx._mm256_shuffle_ps::<0xee>(high[0], high[1]);
    }
    for index in 0..4 {
        let low = avx._mm256_permute2f128_ps::<0x20>(quads[index], quads[index + 4]);
        let high = avx._mm256_permute2f128_ps::<0x31>(quads[index], quads[index + 4]);
        to[index * stride..][..8].copy_from_slice(bytemuck::cast_slice(&[low]));
        to[(index + 4) * stride..][..8].copy_from_slice(bytemuck::cast_slice(&[high]));
    }
}
