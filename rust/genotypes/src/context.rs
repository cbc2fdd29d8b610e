use std::sync::atomic::{AtomicBool, Ordering};

use fearless_simd::Level;

use crate::{Error, Result};

/// What every pass needs from its caller. Passes run on the current rayon pool.
pub struct Context {
    pub level: Level,
    cancelled: AtomicBool,
}

impl Context {
    pub fn new(level: Level) -> Self {
        Self { level, cancelled: AtomicBool::new(false) }
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// Each task calls this first, so a cancelled pass ends within one task's time.
    pub fn proceed(&self) -> Result<()> {
        if self.cancelled.load(Ordering::Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }
}
