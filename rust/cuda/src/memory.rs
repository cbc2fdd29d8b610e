//! Bytes on the card.

use std::sync::Arc;

use cudarc::driver::result;

use crate::{Card, Error, Result};

/// Larger blocks are rare, and the driver maps them sooner by themselves than into a pool.
const MOST_POOLED_BYTES: usize = 1 << 30;

pub struct Memory {
    card: Arc<Card>,
    address: u64,
    bytes: usize,
    is_pooled: bool,
}

impl Memory {
    /// Its content is undefined.
    pub fn new(card: Arc<Card>, bytes: usize) -> Result<Self> {
        card.bind()?;
        let is_pooled = card.has_pool && bytes <= MOST_POOLED_BYTES;
        // SAFETY: the host never reads through the address. The driver refuses to allocate no bytes.
        let allocate = || unsafe {
            match is_pooled {
                true => result::malloc_async(card.stream.cu_stream(), bytes.max(1)),
                false => result::malloc_sync(bytes.max(1)),
            }
        };
        let address = match allocate().map_err(Error::from) {
            Err(Error::Memory) => card.trim().and_then(|()| Ok(allocate()?)),
            other => other,
        }?;
        Ok(Self { card, address, bytes, is_pooled })
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn clear(&self) -> Result<()> {
        self.card.bind()?;
        // SAFETY: these bytes were allocated.
        Ok(unsafe {
            result::memset_d8_async(self.address, 0, self.bytes.max(1), self.card.stream.cu_stream())
        }?)
    }

    pub fn write(&self, values: &[u8]) -> Result<()> {
        assert_eq!(values.len(), self.bytes);
        self.card.bind()?;
        if !values.is_empty() {
            // SAFETY: the sizes agree, and `values` outlives the wait.
            unsafe { result::memcpy_htod_async(self.address, values, self.card.stream.cu_stream()) }?;
        }
        Ok(self.card.stream.synchronize()?)
    }

    pub fn read(&self, out: &mut [u8]) -> Result<()> {
        assert_eq!(out.len(), self.bytes);
        self.card.bind()?;
        if !out.is_empty() {
            // SAFETY: the sizes agree, and `out` outlives the wait.
            unsafe { result::memcpy_dtoh_async(out, self.address, self.card.stream.cu_stream()) }?;
        }
        Ok(self.card.stream.synchronize()?)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let stream = &self.card.stream;
        // SAFETY: it is freed once, after the kernels that were launched before.
        let free = || unsafe {
            match self.is_pooled {
                true => result::free_async(self.address, stream.cu_stream()),
                false => stream.synchronize().and_then(|()| result::free_sync(self.address)),
            }
        };
        // A card that has failed says so again at the next call.
        let _ = self.card.bind().map(|()| free());
    }
}
