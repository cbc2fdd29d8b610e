//! Long moves of many rows, which no model has checked and so are kept from crashing into a bound.

use ndarray::Array2;
use rayon::prelude::*;

use crate::{BOUND, Domain, MAX_SHRINK};

const ROWS_PER_TASK: usize = 2048;

/// `rows + factor · (rows − previous)`
pub fn extrapolate(domain: Domain, k: usize, rows: &[f32], previous: &[f32], factor: f32) -> Array2<f32> {
    map_chunks(k, rows, previous, |rows, previous, out| {
        for ((out, &value), &previous) in out.iter_mut().zip(rows).zip(previous) {
            *out = limited(value, value + factor * (value - previous));
        }
        if domain == Domain::Simplex {
            for row in out.chunks_exact_mut(k) {
                let total: f32 = row.iter().sum();
                row.iter_mut().for_each(|value| *value = (*value / total).max(BOUND));
            }
        }
    })
}

/// `p · basis`, except that a frequency whose bound has a multiplier stays there.
pub fn rebase(k: usize, p: &[f32], multipliers: Option<&[f32]>, basis: &[f32]) -> Array2<f32> {
    let is_free = multipliers.is_none();
    map_chunks(k, p, multipliers.unwrap_or(p), |p, multipliers, out| {
        let rows = ndarray::ArrayView2::from_shape((p.len() / k, k), p).expect("whole rows");
        let moved = rows.dot(&ndarray::ArrayView2::from_shape((k, k), basis).expect("square"));
        let moved = moved.as_slice().expect("a product of C-ordered matrices is C-ordered");
        for (((out, &value), &multipliers), &moved) in out.iter_mut().zip(p).zip(multipliers).zip(moved) {
            *out = if is_free | (multipliers == 0.0) { limited(value, moved) } else { value };
        }
    })
}

#[inline(always)]
fn limited(from: f32, to: f32) -> f32 {
    let (least, most) = (from - MAX_SHRINK * from, from + MAX_SHRINK * (1.0 - from));
    to.max(least.max(BOUND)).min(most.min(1.0 - BOUND))
}

fn map_chunks(
    k: usize,
    a: &[f32],
    b: &[f32],
    map: impl Fn(&[f32], &[f32], &mut [f32]) + Sync,
) -> Array2<f32> {
    let (mut out, length) = (vec![0.0; a.len()], ROWS_PER_TASK * k);
    (a.par_chunks(length), b.par_chunks(length), out.par_chunks_mut(length))
        .into_par_iter()
        .for_each(|(a, b, out)| map(a, b, out));
    Array2::from_shape_vec((a.len() / k, k), out).expect("whole rows")
}
