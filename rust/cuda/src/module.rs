//! Compiled kernels, loaded on the card.

use std::ffi::{CString, c_void};
use std::sync::Arc;

use cudarc::driver::{result, sys};

use crate::{Card, Result};

pub const MAX_ARGUMENTS: usize = 32;

pub struct Module {
    card: Arc<Card>,
    module: sys::CUmodule,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Module {}
unsafe impl Sync for Module {}

impl Module {
    /// # Safety
    /// `code` is a whole cubin, since the driver takes its length from its header.
    pub unsafe fn load(card: Arc<Card>, code: &[u8]) -> Result<Self> {
        card.bind()?;
        // SAFETY: as above.
        Ok(Self { module: unsafe { result::module::load_data(code.as_ptr().cast()) }?, card })
    }

    /// Each argument is a number or an address, in the low bytes of its word.
    ///
    /// # Safety
    /// No parameter of the kernel is over 8 bytes, and it has no more than `MAX_ARGUMENTS`.
    pub unsafe fn launch(
        &self,
        kernel: CString,
        grid: (u32, u32, u32),
        threads: u32,
        arguments: &[u64],
    ) -> Result<()> {
        self.card.bind()?;
        let mut words = [0; MAX_ARGUMENTS];
        words[..arguments.len()].copy_from_slice(arguments);
        let mut places = words.each_mut().map(|word| std::ptr::from_mut(word).cast::<c_void>());
        // SAFETY: the module is loaded, and the driver copies the arguments before it returns.
        unsafe {
            let function = result::module::get_function(self.module, kernel)?;
            Ok(result::launch_kernel(
                function,
                grid,
                (threads, 1, 1),
                0,
                self.card.stream.cu_stream(),
                &mut places,
            )?)
        }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: it is unloaded once, after its kernels have ended.
        let _ = self.card.stream.synchronize().and_then(|()| unsafe { result::module::unload(self.module) });
    }
}
