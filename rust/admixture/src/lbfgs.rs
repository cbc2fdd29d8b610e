//! A few steps of L-BFGS up from 0. SciPy's would take longer to import than a small fit takes to run.

use ndarray::{Array, Dimension};

/// Armijo's usual share of the promised gain that a step must deliver.
const SUFFICIENT: f64 = 1e-4;

/// The climb ends when its next step promises less than `least_gain`, or than `least_share` of what it has gained.
pub struct Climb {
    pub evaluations: usize,
    pub least_gain: f64,
    pub least_share: f64,
}

/// A step, the fall of the slope over it, and their inner product.
type Secant<D> = (Array<f64, D>, Array<f64, D>, f64);

pub(crate) fn inner<D: Dimension>(a: &Array<f64, D>, b: &Array<f64, D>) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Climb {
    /// `objective` gives the gain over 0, and the slope. Its curvature should be near 1. Returns the top and its gain.
    pub fn run<D: Dimension, Error>(
        &self,
        mut slope: Array<f64, D>,
        mut objective: impl FnMut(&Array<f64, D>) -> Result<(f64, Array<f64, D>), Error>,
    ) -> Result<(Array<f64, D>, f64), Error> {
        let mut position = Array::zeros(slope.dim());
        let (mut value, mut direction, mut history) = (0.0, 2.0 * &slope, vec![]);
        for _ in 0..self.evaluations {
            let promise = inner(&slope, &direction);
            if promise.is_nan() || promise <= self.least_gain.max(self.least_share * value) {
                break;
            }
            let trial = &position + &direction;
            let (trial_value, trial_slope) = objective(&trial)?;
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
        Ok((position, value))
    }
}

fn quasi_newton<D: Dimension>(history: &[Secant<D>], slope: &Array<f64, D>) -> Option<Array<f64, D>> {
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
