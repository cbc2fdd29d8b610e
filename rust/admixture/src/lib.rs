//! One step of the admixture fit.
//!
//! With h = q·p, a call with g copies of A2 has the log-likelihood g ln h + (2 − g) ln(1 − h). Matrices
//! are row-major f32. A Hessian is that of the negative log-likelihood, stored as its upper triangle by rows.

pub mod basis;
pub mod divergence;
mod frequencies;
pub mod lbfgs;
mod log_product;
mod models;
pub mod moves;
mod pass;
mod proportions;
pub mod qp;
pub mod regression;
pub mod residuals;
mod size;
mod snps;
mod store;
mod sweep;
mod tile;

pub use models::Models;
pub use pass::{Fixed, Method, Sweep};
pub use qp::Domain;
pub use sweep::Outcome;

/// P stays within [BOUND, 1 − BOUND], and Q above BOUND, as in ADMIXTURE.
pub const BOUND: f32 = 1e-5;

/// The largest share of its distance from 0 or 1 that a value which matters to some call may lose in one move.
pub const MAX_SHRINK: f32 = 0.75;

/// The entries in one triangle of a K × K matrix.
pub const fn triangle(k: usize) -> usize {
    k * (k + 1) / 2
}
