//! Memory for weights and activations.

use std::ops::{Deref, DerefMut};

#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct CacheLine([f32; 16]);

/// Numbers aligned for the widest registers, a multiple of 16 long.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Buffer(Vec<CacheLine>);

impl Buffer {
    pub fn zeros(length: usize) -> Self {
        Self(vec![CacheLine([0.0; 16]); length.div_ceil(16)])
    }

    pub fn of(values: &[f32]) -> Self {
        let mut buffer = Self::zeros(values.len());
        buffer[..values.len()].copy_from_slice(values);
        buffer
    }
}

impl Deref for Buffer {
    type Target = [f32];
    #[inline(always)]
    fn deref(&self) -> &[f32] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for Buffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}
