//! The change of basis that the models of a sample of the rows of Q and P like best.

use genotypes::{Context, Result};
use ndarray::{Array2, ArrayView2};

use crate::Models;

/// The search ends when its next step promises less than this share of what it has gained.
const LEAST_PROGRESS: f64 = 0.003;
/// Or less than this much log-likelihood, which is rounding.
const LEAST_PROMISE: f64 = 1e-5;
/// Armijo's usual share of the promised gain that a step must deliver.
const SUFFICIENT: f64 = 1e-4;

/// It works on Z, for the shift `left · Z · right`.
pub struct ShiftSearch<'a> {
    /// Each with the number of rows that one of its rows stands for.
    pub samples: (&'a Models, f64),
    pub snps: (&'a Models, f64),
    pub left: ArrayView2<'a, f64>,
    pub right: ArrayView2<'a, f64>,
    /// The price of ½‖Z‖².
    pub damping: f64,
}

/// A step, the fall of the slope over it, and their inner product.
type Secant = (Array2<f64>, Array2<f64>, f64);

fn inner(a: &Array2<f64>, b: &Array2<f64>) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl ShiftSearch<'_> {
    /// A few steps of L-BFGS up from no shift, where the gain over all rows has this `slope`.
    pub fn run(
        &self,
        context: &Context,
        slope: ArrayView2<f64>,
        evaluations: usize,
    ) -> Result<(Array2<f64>, f64)> {
        // The sampled rows give the curvature, but the slope is a small difference of large sums, and takes all rows.
        let mut slope = self.left.t().dot(&slope).dot(&self.right.t());
        let mut position = Array2::zeros(slope.dim());
        let (base, sampled_slope) = self.modelled(context, &position)?;
        let correction = &slope - sampled_slope;
        let (mut value, mut direction, mut history) = (0.0, 2.0 * &slope, vec![]);
        for _ in 0..evaluations {
            let promise = inner(&slope, &direction);
            if promise.is_nan() || promise <= LEAST_PROMISE.max(LEAST_PROGRESS * value) {
                break;
            }
            let trial = &position + &direction;
            let (gain, trial_slope) = self.modelled(context, &trial)?;
            let trial_value =
                gain - base + inner(&correction, &trial) - self.damping / 2.0 * inner(&trial, &trial);
            let trial_slope = trial_slope + &correction - self.damping * &trial;
            let change = &slope - &trial_slope;
            let bend = inner(&direction, &change);
            if trial_value > value + SUFFICIENT * promise {
                if bend > 0.0 {
                    history.push((direction.clone(), change, bend));
                }
                (position, value, slope) = (trial, trial_value, trial_slope);
                direction = quasi_newton(&history, &slope).unwrap_or(2.0 * direction);
            } else {
                direction *= if bend > 0.0 { (promise / bend).clamp(0.1, 0.5) } else { 0.1 };
            }
        }
        Ok((self.left.dot(&position).dot(&self.right), value))
    }

    /// The models' gain at Z, and its slope. To first order, P undoes a shift S by the shift −S'.
    fn modelled(&self, context: &Context, position: &Array2<f64>) -> Result<(f64, Array2<f64>)> {
        let shift = self.left.dot(position).dot(&self.right);
        let forward: Vec<f32> = shift.iter().map(|&entry| entry as f32).collect();
        let backward: Vec<f32> = shift.t().iter().map(|&entry| -entry as f32).collect();
        let (q, p) =
            rayon::join(|| self.samples.0.probe(context, &forward), || self.snps.0.probe(context, &backward));
        let ((q_gain, q_slope), (p_gain, p_slope)) = (q?, p?);
        let slope = self.samples.1 * q_slope - self.snps.1 * &p_slope.t();
        Ok((self.samples.1 * q_gain + self.snps.1 * p_gain, self.left.t().dot(&slope).dot(&self.right.t())))
    }
}

fn quasi_newton(history: &[Secant], slope: &Array2<f64>) -> Option<Array2<f64>> {
    let (_, last_change, last_bend) = history.last()?;
    let (mut direction, mut weights) = (slope.clone(), vec![]);
    for (step, change, bend) in history.iter().rev() {
        weights.push(inner(step, &direction) / bend);
        direction.scaled_add(-weights[weights.len() - 1], change);
    }
    direction *= last_bend / inner(last_change, last_change);
    for ((step, change, bend), weight) in history.iter().zip(weights.iter().rev()) {
        let excess = weight - inner(change, &direction) / bend;
        direction.scaled_add(excess, step);
    }
    Some(direction)
}
