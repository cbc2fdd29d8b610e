//! Solving a problem on the coefficients that matter, by either solver.

use fearless_simd::dispatch;
use genotypes::{Context, Result};

use crate::problem::Problem;
use crate::{accelerated, descent};

#[derive(Clone, Copy, PartialEq)]
pub enum Solver {
    CoordinateDescent,
    AcceleratedGradient,
    /// The same without momentum.
    Ista,
}

pub struct Solution {
    pub coefficients: Vec<f64>,
    /// The worst, at the start.
    pub violation: f64,
    pub iterations: usize,
}

impl Problem<'_> {
    pub fn solve(&self, context: &Context, solver: Solver) -> Result<Solution> {
        let mut state = self.unmoved();
        let (violation, mut iterations) = (self.worst_violation(&state), 0);
        while violation > self.tolerance
            && iterations < self.max_iterations
            && self.worst_violation(&state) > self.target
        {
            let is_active = |&j: &usize| state.coefficients[j] != 0.0 || self.is_near(&state, j);
            let active: Vec<usize> = (0..self.size()).filter(is_active).collect();
            let mut gram = Vec::with_capacity(active.len().pow(2));
            for row in active.iter().map(|&j| self.row(j)) {
                gram.extend(active.iter().map(|&j| row[j]));
            }
            let pick = |value: &dyn Fn(usize) -> f64| active.iter().map(|&j| value(j)).collect::<Vec<_>>();
            let part = Problem {
                gram: &gram,
                stride: active.len(),
                slope: &pick(&|j| self.slope_at(&state, j)),
                start: &pick(&|j| state.coefficients[j]),
                lambdas: &pick(&|j| self.lambdas[j]),
                // A margin for the rounding of the sums below.
                target: 0.9 * self.target,
                max_iterations: self.max_iterations - iterations,
                ..*self
            };
            let (solved, used) = dispatch!(context.level, simd => match solver {
                Solver::CoordinateDescent => descent::solve(simd, context, &part),
                _ => accelerated::solve(simd, context, &part, solver == Solver::AcceleratedGradient),
            })?;
            iterations += used;
            for (&j, &value) in active.iter().zip(&solved) {
                dispatch!(context.level, simd => self.set(simd, &mut state, j, value));
            }
        }
        Ok(Solution { coefficients: state.coefficients, violation, iterations })
    }
}
