//! One step of the admixture fit.
//!
//! With h = q·p, a call with g copies of A2 has the log-likelihood g ln h + (2 − g) ln(1 − h). Matrices
//! are row-major f32. A Hessian is that of the negative log-likelihood, stored as its upper triangle by rows.

pub mod basis;
pub mod divergence;
mod frequencies;
mod log_product;
mod models;
pub mod moves;
mod proportions;
pub mod qp;
pub mod residuals;
mod sweep;
mod tile;

pub use models::Models;
pub use qp::Domain;
pub use sweep::{Fixed, Method, Outcome, Sweep};

/// P stays within [BOUND, 1 − BOUND], and Q above BOUND, as in ADMIXTURE.
pub const BOUND: f32 = 1e-5;

/// The largest share of its distance from 0 or 1 that a value which matters to some call may lose in one move.
pub const MAX_SHRINK: f32 = 0.75;

/// The entries in one triangle of a K × K matrix.
pub const fn triangle(k: usize) -> usize {
    k * (k + 1) / 2
}

/// Appends the triangle of `weight · row' row`.
#[inline(always)]
fn push_pairs(row: &[f32], weight: f32, out: &mut Vec<f32>) {
    for (a, &first) in row.iter().enumerate() {
        let first = weight * first;
        out.extend(row[a..].iter().map(|&second| first * second));
    }
}
