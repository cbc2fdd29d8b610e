//! An NVIDIA GPU: its memory, its kernels, and genotypes on their way to it.
//!
//! The driver is loaded when first needed, so nothing links against CUDA. The kernels, and the order in which they
//! run, are in `python/openadmix/compute/gpu`.

mod card;
mod error;
mod memory;
mod module;
mod sending;
mod stage;

pub use card::{Card, Mark};
pub use error::{Error, Result};
pub use memory::Memory;
pub use module::{MAX_ARGUMENTS, Module};
