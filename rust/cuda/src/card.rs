//! The GPU. All work but the sending of genotypes goes to one stream, which keeps it in order.

use std::sync::{Arc, Mutex};

use cudarc::driver::result::{device, mem_pool};
use cudarc::driver::sys::{self, CUdevice_attribute, CUmemPool_attribute, CUmemoryPool};
use cudarc::driver::{CudaContext, CudaEvent, CudaStream};

use crate::stage::Stage;
use crate::{Error, Result};

const LEAST_DRIVER: i32 = 12_000;
const LEAST_CAPABILITY: i32 = 70;

pub struct Card {
    pub name: String,
    /// Such as 90, for 9.0.
    pub capability: i32,
    pub processors: usize,
    pub(crate) stream: Arc<CudaStream>,
    /// Copies on this one overlap with kernels on the other.
    pub(crate) sending: Arc<CudaStream>,
    pub(crate) idle_stages: Mutex<Vec<[Stage; 2]>>,
    pub(crate) has_pool: bool,
}

/// The point that the work given to the card so far will reach.
pub struct Mark(pub(crate) CudaEvent);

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
        // SAFETY: this only concerns cudarc's own arrays, and `Memory` is not one.
        unsafe { context.disable_event_tracking() };
        let (major, minor) = context.compute_capability()?;
        if 10 * major + minor < LEAST_CAPABILITY {
            return Err(Error::OldCard(major, minor));
        }
        let card = Self {
            name: context.name()?,
            capability: 10 * major + minor,
            processors: context.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?
                as usize,
            stream: context.default_stream(),
            sending: context.new_stream()?,
            idle_stages: Mutex::default(),
            has_pool: context.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? > 0,
        };
        if let Some(pool) = card.pool()? {
            // By default a pool gives freed memory back at every wait, and each sweep would map it anew.
            let (attribute, mut never) = (CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, u64::MAX);
            // SAFETY: the attribute is a u64.
            unsafe { mem_pool::set_attribute(pool, attribute, (&raw mut never).cast()) }?;
        }
        Ok(card)
    }

    /// Makes this the calling thread's card, as any call of the driver needs.
    pub(crate) fn bind(&self) -> Result<()> {
        Ok(self.stream.context().bind_to_thread()?)
    }

    fn pool(&self) -> Result<Option<CUmemoryPool>> {
        // SAFETY: the device is the context's own.
        let pool = || unsafe { device::get_default_mem_pool(self.stream.context().cu_device()) };
        Ok(self.has_pool.then(pool).transpose()?)
    }

    /// With what the pool holds and nothing uses.
    pub fn free_bytes(&self) -> Result<usize> {
        self.stream.synchronize()?;
        let (mut reserved, mut used) = (0u64, 0u64);
        if let Some(pool) = self.pool()? {
            use CUmemPool_attribute::{
                CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, CU_MEMPOOL_ATTR_USED_MEM_CURRENT,
            };
            // SAFETY: both attributes are u64.
            unsafe {
                mem_pool::get_attribute(
                    pool,
                    CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT,
                    (&raw mut reserved).cast(),
                )?;
                mem_pool::get_attribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, (&raw mut used).cast())?;
            }
        }
        Ok(self.stream.context().mem_get_info()?.0 + reserved.saturating_sub(used) as usize)
    }

    /// Lets other programs have the memory that the pool holds and nothing uses.
    pub fn trim(&self) -> Result<()> {
        self.stream.synchronize()?;
        if let Some(pool) = self.pool()? {
            // SAFETY: the default pool lasts as long as the process.
            unsafe { mem_pool::trim_to(pool, 0) }?;
        }
        Ok(())
    }

    pub fn mark(&self) -> Result<Mark> {
        Ok(Mark(self.stream.record_event(None)?))
    }
}
