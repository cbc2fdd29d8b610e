//! The working set, and the smaller problem over its active coefficients on which a method runs.

use fearless_simd::{f32x16, prelude::*};

use crate::{Penalty, Shape};

const NEAR: f64 = 0.9;

pub struct Problem<'a> {
    /// Symmetric, with `stride` entries from one row to the next.
    pub gram: &'a [f32],
    pub stride: usize,
    /// How fast the loss falls along each coefficient, at `start`.
    pub slope: &'a [f64],
    pub start: &'a [f64],
    pub shape: Shape,
    /// Each coefficient's λ.
    pub lambdas: &'a [f64],
    /// The violation of stationarity that is allowed.
    pub tolerance: f64,
    /// The same where the start is outside the tolerance.
    pub target: f64,
    pub max_iterations: usize,
}

/// Coefficients with G·Δ. That is small beside the slope, so f32 is enough for it.
#[derive(Clone)]
pub(crate) struct State {
    pub(crate) coefficients: Vec<f64>,
    pub(crate) spent: Vec<f32>,
}

#[inline(always)]
pub(crate) fn add_scaled<S: Simd>(simd: S, sums: &mut [f32], row: &[f32], factor: f32) {
    let ((sums, last_sums), (row, last)) = (sums.as_chunks_mut::<16>(), row.as_chunks::<16>());
    for (sum, entries) in sums.iter_mut().zip(row) {
        f32x16::load_array_ref(simd, entries)
            .mul_add(factor, f32x16::load_array_ref(simd, sum))
            .store_array(sum);
    }
    last_sums.iter_mut().zip(last).for_each(|(sum, entry)| *sum += factor * entry);
}

impl Problem<'_> {
    #[inline(always)]
    pub(crate) fn size(&self) -> usize {
        self.start.len()
    }

    #[inline(always)]
    pub(crate) fn row(&self, j: usize) -> &[f32] {
        &self.gram[j * self.stride..][..self.size()]
    }

    #[inline(always)]
    pub(crate) fn penalty(&self, j: usize) -> Penalty {
        Penalty { shape: self.shape, lambda: self.lambdas[j] }
    }

    pub(crate) fn unmoved(&self) -> State {
        State { coefficients: self.start.to_vec(), spent: vec![0.0; self.size()] }
    }

    #[inline(always)]
    pub(crate) fn set<S: Simd>(&self, simd: S, state: &mut State, j: usize, value: f64) {
        let step = value - std::mem::replace(&mut state.coefficients[j], value);
        if step != 0.0 {
            add_scaled(simd, &mut state.spent, self.row(j), step as f32);
        }
    }

    #[inline(always)]
    pub(crate) fn slope_at(&self, state: &State, j: usize) -> f64 {
        self.slope[j] - f64::from(state.spent[j])
    }

    /// Whether a coefficient of 0 may soon move. Taking it in now is cheaper than starting again for it.
    pub(crate) fn is_near(&self, state: &State, j: usize) -> bool {
        self.slope_at(state, j).abs() > NEAR * self.penalty(j).lasso()
    }

    #[inline(always)]
    pub(crate) fn violation(&self, state: &State, j: usize) -> f64 {
        self.penalty(j).violation(state.coefficients[j], self.slope_at(state, j))
    }

    #[inline(always)]
    pub(crate) fn worst_violation(&self, state: &State) -> f64 {
        (0..self.size()).fold(0.0, |worst, j| self.violation(state, j).max(worst))
    }
}
