//! The accelerated gradient method for nonconvex penalties of Yang, Asgharian and Bhatnagar, with restarts.

use fearless_simd::prelude::*;
use genotypes::{Context, Result};

use crate::penalty::soft_threshold;
use crate::problem::{Problem, add_scaled};

const POWER_STEPS: usize = 30;
/// The power method comes up from below.
const POWER_MARGIN: f64 = 1.05;
const LEAST_RUN: usize = 3;

/// Without `momentum` this is ISTA.
#[inline(always)]
pub(crate) fn solve<S: Simd>(
    simd: S,
    context: &Context,
    problem: &Problem,
    momentum: bool,
) -> Result<(Vec<f64>, usize)> {
    let ridge = (0..problem.size()).map(|j| problem.penalty(j).ridge()).fold(0.0, f64::max);
    let short = 0.99 / (largest_eigenvalue(simd, problem) + ridge).max(problem.shape.concavity()).max(1e-30);
    // The bold sequence takes long steps, and the careful one short steps from a mixture of the two.
    let (mut bold, mut careful) = (problem.unmoved(), problem.unmoved());
    let (mut mixture, mut slopes) = (problem.start.to_vec(), vec![0.0; problem.size()]);
    let (mut alpha, mut run, mut last_stride, mut iterations) = (1.0, 0, 0.0, 0);
    loop {
        context.proceed()?;
        let mut stride = 0.0;
        for j in 0..problem.size() {
            let value = (1.0 - alpha) * careful.coefficients[j] + alpha * bold.coefficients[j];
            let slope = (1.0 - alpha) * problem.slope_at(&careful, j) + alpha * problem.slope_at(&bold, j);
            slopes[j] = slope - problem.penalty(j).smooth_slope(value);
            stride += (value - std::mem::replace(&mut mixture[j], value)).powi(2);
        }
        for j in 0..problem.size() {
            let step = |from: f64, size: f64| {
                soft_threshold(from + size * slopes[j], size * problem.penalty(j).lasso())
            };
            problem.set(simd, &mut careful, j, step(mixture[j], short));
            if momentum {
                let value = step(bold.coefficients[j], short / alpha);
                problem.set(simd, &mut bold, j, value);
            }
        }
        (iterations, run) = (iterations + 1, run + 1);
        if iterations >= problem.max_iterations || problem.worst_violation(&careful) <= problem.target {
            return Ok((careful.coefficients, iterations));
        }
        if !momentum || (run > LEAST_RUN && stride < last_stride) {
            bold.clone_from(&careful);
            (alpha, run) = (1.0, 0);
        } else {
            alpha = 2.0 / (1.0 + f64::sqrt(1.0 + 4.0 / (alpha * alpha)));
        }
        last_stride = stride;
    }
}

#[inline(always)]
fn largest_eigenvalue<S: Simd>(simd: S, problem: &Problem) -> f64 {
    // An irregular start, since the leading vector of a pair of opposed columns is orthogonal to an even one.
    let mut vector: Vec<f32> = (0..problem.size()).map(|j| (j as f32 * 2.4).sin() + 0.3).collect();
    let length = |vector: &[f32]| vector.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>().sqrt();
    for _ in 0..POWER_STEPS {
        let (mut image, scale) = (vec![0.0; problem.size()], 1.0 / length(&vector).max(1e-30) as f32);
        for (j, &weight) in vector.iter().enumerate() {
            add_scaled(simd, &mut image, problem.row(j), scale * weight);
        }
        vector = image;
    }
    POWER_MARGIN * length(&vector)
}
