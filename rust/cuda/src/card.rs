//! The GPU, and the kernels that have been compiled for it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex};

use cudarc::driver::sys::{self, CUdevice_attribute};
use cudarc::driver::{CudaContext, CudaModule, CudaStream, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;

use crate::compiler::{THREADS, compile};
use crate::pass::Pass;
use crate::{Error, Result};

const LEAST_DRIVER: i32 = 12_000;
const LEAST_CAPABILITY: i32 = 70;
/// Enough to keep each multiprocessor full, and the last wave of blocks a small part of the whole.
const BLOCKS_PER_PROCESSOR: usize = 24;

pub struct Card {
    pub name: String,
    pub(crate) stream: Arc<CudaStream>,
    pub(crate) blocks_wanted: usize,
    capability: i32,
    modules: Mutex<HashMap<usize, Arc<CudaModule>>>,
}

impl Card {
    /// The first that CUDA_VISIBLE_DEVICES shows.
    pub fn open() -> Result<Self> {
        let mut version = 0;
        // SAFETY: cudarc panics on a call to a library that is absent, so that is tried first.
        unsafe {
            if !sys::is_culib_present() {
                return Err(Error::NoDriver);
            }
            sys::cuDriverGetVersion(&mut version).result()?;
        }
        if version < LEAST_DRIVER {
            return Err(Error::OldDriver(version));
        }
        let context = CudaContext::new(0)?;
        // SAFETY: all work goes to one stream, which keeps it in order.
        unsafe { context.disable_event_tracking() };
        let (major, minor) = context.compute_capability()?;
        if 10 * major + minor < LEAST_CAPABILITY {
            return Err(Error::OldCard(major, minor));
        }
        let processors = context.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        Ok(Self {
            name: context.name()?,
            stream: context.default_stream(),
            blocks_wanted: BLOCKS_PER_PROCESSOR * processors as usize,
            capability: 10 * major + minor,
            modules: Mutex::default(),
        })
    }

    pub(crate) fn free_bytes(&self) -> Result<usize> {
        // Freed memory goes back to the card when the stream is next waited for.
        self.stream.synchronize()?;
        Ok(self.stream.context().mem_get_info()?.0)
    }

    /// Runs a kernel with a thread for each of `rows`, times the other two sides of its grid.
    pub(crate) fn launch(&self, kernel: &str, k: usize, [rows, y, z]: [usize; 3], pass: &Pass) -> Result<()> {
        let function = match self.modules.lock().expect("no holder panics").entry(k) {
            Entry::Occupied(module) => module.get().load_function(kernel)?,
            Entry::Vacant(place) => {
                let code = Ptx::from_binary(compile(k, self.capability)?.0);
                place.insert(self.stream.context().load_module(code)?).load_function(kernel)?
            }
        };
        let grid_dim = (rows.div_ceil(THREADS) as u32, y as u32, z as u32);
        let config = LaunchConfig { grid_dim, block_dim: (THREADS as u32, 1, 1), shared_mem_bytes: 0 };
        // SAFETY: every kernel takes one Pass, whose arrays the callers size for its counts and keep alive.
        unsafe { self.stream.launch_builder(&function).arg(pass).launch(config) }?;
        Ok(())
    }
}
