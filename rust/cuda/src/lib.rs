//! The sweep on an NVIDIA GPU. The driver and NVRTC are loaded when first needed, so nothing links against CUDA.

mod calls;
mod card;
mod compiler;
mod error;
mod pass;
mod sweep;

pub use calls::Calls;
pub use card::Card;
pub use compiler::compile;
pub use error::{Error, Result};
pub use sweep::{Outcome, Sweep};
