//! The one argument of every kernel, and the arrays that it points to.

use cudarc::driver::{CudaSlice, DevicePtr, DeviceRepr, ValidAsZeroBits};

use crate::{Card, Result};

/// The same as `Pass` in kernels/pass.cu, which describes it.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Pass {
    pub(crate) calls: u64,
    pub(crate) q: u64,
    pub(crate) sample_weights: u64,
    pub(crate) alleles: u64,
    pub(crate) snp_weights: u64,
    pub(crate) fixed: u64,
    pub(crate) p: u64,
    pub(crate) pressure: u64,
    pub(crate) oriented: u64,
    pub(crate) flipped: u64,
    pub(crate) sums: u64,
    pub(crate) scratch: u64,
    pub(crate) gradients: u64,
    pub(crate) hessians: u64,
    pub(crate) totals: u64,
    pub(crate) samples: i32,
    pub(crate) snps: i32,
    pub(crate) words: i32,
    pub(crate) splits: i32,
    pub(crate) mode: i32,
    pub(crate) first_snp: i32,
    pub(crate) kept_every: i32,
}

// SAFETY: it is plain numbers, in C's layout.
unsafe impl DeviceRepr for Pass {}

/// An array on the card. It has at least one entry, since the driver refuses to allocate none.
pub(crate) struct Buffer<T>(CudaSlice<T>);

impl<T: DeviceRepr + ValidAsZeroBits> Buffer<T> {
    pub(crate) fn zeros(card: &Card, length: usize) -> Result<Self> {
        Ok(Self(card.stream.alloc_zeros(length.max(1))?))
    }

    pub(crate) fn of(card: &Card, values: &[T]) -> Result<Self> {
        if values.is_empty() { Self::zeros(card, 0) } else { Ok(Self(card.stream.clone_htod(values)?)) }
    }

    pub(crate) fn at(&self, index: usize) -> u64 {
        self.0.device_ptr(self.0.stream()).0 + (index * size_of::<T>()) as u64
    }

    /// Copies the first entries back.
    pub(crate) fn read(&self, out: &mut [T]) -> Result<()> {
        if !out.is_empty() {
            self.0.stream().memcpy_dtoh(&self.0.slice(..out.len()), out)?;
        }
        Ok(self.0.stream().synchronize()?)
    }
}

impl Buffer<f64> {
    /// Of the first entries, in order.
    pub(crate) fn sum(&self, length: usize) -> Result<f64> {
        let mut values = vec![0.0; length];
        self.read(&mut values).map(|()| values.iter().sum())
    }
}
