//! The packed matrix of calls or of genotype likelihoods, and the passes over it that need no model.

pub mod block;
mod context;
pub mod counts;
mod error;
mod factors;
mod fold;
pub mod grid;
pub mod lanes;
pub mod layout;
pub mod likelihood_passes;
pub mod likelihoods;
pub mod linkage;
mod lookup;
mod matrix;
pub mod places;
pub mod product;
mod reader;
pub mod relatives;
mod selection;
mod shuffle;
pub mod sketches;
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

/// Four codes, one a byte, as one byte of a packed row.
#[inline(always)]
pub fn pack_four(codes: [u8; 4]) -> u8 {
    (u32::from_le_bytes(codes).wrapping_mul(0x0104_1040) >> 24) as u8
}

/// Random numbers that belong to one row.
fn row_rng(row: usize, seed: u64) -> fastrand::Rng {
    fastrand::Rng::with_seed(fastrand::Rng::with_seed(row as u64).u64(..) ^ seed)
}
