//! The packed 2-bit genotype matrix, and the passes over it that need no model.

pub mod block;
mod context;
pub mod counts;
mod error;
mod fold;
pub mod grid;
pub mod lanes;
pub mod linkage;
mod matrix;
pub mod product;
mod reader;
mod selection;
mod source;
pub mod table;
pub mod transfer;

pub use context::Context;
pub use error::{Error, Result};
pub use fold::Fold;
pub use matrix::Matrix;
pub use source::Source;

/// Calls in one 64-bit word of a packed row.
const WORD_CALLS: usize = 32;
/// The low bit of every call; also a word of missing calls in .bed coding.
const LOW_BITS: u64 = 0x5555_5555_5555_5555;
