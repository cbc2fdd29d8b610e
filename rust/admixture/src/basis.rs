//! The change of basis that the models of a sample of the rows of Q and P like best.

use genotypes::{Context, Result};
use ndarray::{Array2, ArrayView2};

use crate::Models;
use crate::lbfgs::{Climb, inner};

/// The search ends when its next step promises less than this share of what it has gained.
const LEAST_PROGRESS: f64 = 0.003;
/// Or less than this much log-likelihood, which is rounding.
const LEAST_PROMISE: f64 = 1e-5;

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

impl ShiftSearch<'_> {
    /// Climbs from no shift, where the gain over all rows has this `slope`.
    pub fn run(
        &self,
        context: &Context,
        slope: ArrayView2<f64>,
        evaluations: usize,
    ) -> Result<(Array2<f64>, f64)> {
        // The sampled rows give the curvature, but the slope is a small difference of large sums, and takes all rows.
        let slope = self.left.t().dot(&slope).dot(&self.right.t());
        let (base, sampled_slope) = self.modelled(context, &Array2::zeros(slope.dim()))?;
        let correction = &slope - sampled_slope;
        let climb = Climb { evaluations, least_gain: LEAST_PROMISE, least_share: LEAST_PROGRESS };
        let (position, value) = climb.run(slope, |trial| {
            self.modelled(context, trial).map(|(gain, slope)| {
                let price = self.damping / 2.0 * inner(trial, trial);
                (gain - base + inner(&correction, trial) - price, slope + &correction - self.damping * trial)
            })
        })?;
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
