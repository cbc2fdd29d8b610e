//! A pinned buffer, through which genotypes go to the card.

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaEvent, PinnedHostSlice};

use crate::Result;

pub(crate) struct Stage {
    pub(crate) words: PinnedHostSlice<u64>,
    pub(crate) copied: CudaEvent,
}

impl Stage {
    pub(crate) fn new(context: &Arc<CudaContext>, length: usize) -> Result<Self> {
        // SAFETY: any bits are a u64, and only the words that were filled are sent.
        let words = unsafe { context.alloc_pinned_with_flags(length, 0) }?;
        Ok(Self { words, copied: context.new_event(None)? })
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        let _ = self.copied.synchronize();
    }
}
