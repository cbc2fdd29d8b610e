//! Cyclic coordinate descent, with Anderson's extrapolation every few passes.

use fearless_simd::prelude::*;
use genotypes::{Context, Result};

use crate::problem::{Problem, State};

const MEMORY: usize = 8;
/// Raising a coordinate's curvature to this much above the penalty's concavity still gives a step that descends.
const CONVEXITY: f64 = 1.1;

#[inline(always)]
pub(crate) fn solve<S: Simd>(simd: S, context: &Context, problem: &Problem) -> Result<(Vec<f64>, usize)> {
    let least = (CONVEXITY * problem.shape.concavity()).max(1e-30);
    let mut state = problem.unmoved();
    let (mut history, mut passes) = (vec![state.clone()], 0);
    loop {
        context.proceed()?;
        for j in 0..problem.size() {
            let curvature = f64::from(problem.row(j)[j]).max(least);
            let pull = curvature * state.coefficients[j] + problem.slope_at(&state, j);
            problem.set(simd, &mut state, j, problem.penalty(j).minimiser(pull, curvature));
        }
        passes += 1;
        if passes >= problem.max_iterations || problem.worst_violation(&state) <= problem.target {
            return Ok((state.coefficients, passes));
        }
        history.push(state.clone());
        if history.len() > MEMORY {
            let leap = extrapolate(simd, problem, &history);
            if rise(problem, &state, &leap) < 0.0 {
                state = leap;
            }
            history = vec![state.clone()];
        }
    }
}

/// Of the objective.
#[inline(always)]
fn rise(problem: &Problem, from: &State, to: &State) -> f64 {
    let term = |j: usize| {
        let (old, new, penalty) = (from.coefficients[j], to.coefficients[j], problem.penalty(j));
        let slope = (problem.slope_at(from, j) + problem.slope_at(to, j)) / 2.0;
        penalty.value(new) - penalty.value(old) - slope * (new - old)
    };
    (0..problem.size()).map(term).sum()
}

/// The mixture of the last states whose steps come nearest to cancelling.
#[inline(always)]
fn extrapolate<S: Simd>(simd: S, problem: &Problem, history: &[State]) -> State {
    let step =
        |i: usize| history[i + 1].coefficients.iter().zip(&history[i].coefficients).map(|(a, b)| a - b);
    let mut system = [[1.0; MEMORY + 1]; MEMORY];
    for a in 0..MEMORY {
        for b in 0..=a {
            let product: f64 = step(a).zip(step(b)).map(|(x, y)| x * y).sum();
            (system[a][b], system[b][a]) = (product, product);
        }
        system[a][a] *= 1.0 + 1e-8;
    }
    for pivot in 0..MEMORY {
        let row = system[pivot].map(|entry| entry / system[pivot][pivot]);
        for other in &mut system {
            let factor = other[pivot];
            other.iter_mut().zip(row).for_each(|(entry, above)| *entry -= factor * above);
        }
        system[pivot] = row;
    }
    let total: f64 = system.iter().map(|row| row[MEMORY]).sum();
    let (last, mut leap) = (&history[MEMORY], history[MEMORY].clone());
    for j in 0..problem.size() {
        let shift: f64 = (0..MEMORY)
            .map(|i| system[i][MEMORY] / total * (history[i + 1].coefficients[j] - last.coefficients[j]))
            .sum();
        // The penalty has a corner at 0, which the steps know nothing of.
        let value = last.coefficients[j] + shift;
        let crosses = value * last.coefficients[j] <= 0.0 && problem.penalty(j).lasso() > 0.0;
        problem.set(simd, &mut leap, j, if crosses { 0.0 } else { value });
    }
    leap
}
