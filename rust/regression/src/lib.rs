//! Minimises a quadratic model of a loss, plus a penalty, over a working set of coefficients.
//!
//! Around the starting coefficients the model is −slope·Δ + ½ Δ'GΔ. The Gram matrix G is f32, and need only be
//! near the Hessian: the caller comes back with the exact slope until that is stationary too.

mod accelerated;
mod descent;
mod penalty;
mod problem;
mod solving;

pub use penalty::{Penalty, Shape};
pub use problem::Problem;
pub use solving::{Solution, Solver};
