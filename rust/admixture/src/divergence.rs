//! Fst between the populations of a fit, as ADMIXTURE reports it.

use ndarray::Array2;
use rayon::prelude::*;

const ROWS_PER_TASK: usize = 512;

/// K × K. Each SNP's (a − b)² / (a(1 − b) + b(1 − a)) is weighted by m(1 − m), where m is the mean of a and b.
pub fn fst(k: usize, p: &[f32]) -> Array2<f64> {
    let sums_of = |rows: &[f32]| {
        let mut sums = vec![[0.0f32; 2]; k * k];
        for row in rows.chunks_exact(k) {
            for (index, &a) in row.iter().enumerate() {
                for (sum, &b) in sums[index * k..].iter_mut().zip(&row[..index]) {
                    let (weight, square) = ((a + b) * ((1.0 - a) + (1.0 - b)) / 4.0, (a - b) * (a - b));
                    sum[0] += weight * square / (2.0 * weight + square / 2.0).max(f32::MIN_POSITIVE);
                    sum[1] += weight;
                }
            }
        }
        sums
    };
    let mut totals = vec![[0.0; 2]; k * k];
    for rows in p.chunks(64 * ROWS_PER_TASK * k) {
        for sums in rows.par_chunks(ROWS_PER_TASK * k).map(sums_of).collect::<Vec<_>>() {
            let pairs = totals.as_flattened_mut().iter_mut().zip(sums.as_flattened());
            pairs.for_each(|(total, &sum)| *total += f64::from(sum));
        }
    }
    Array2::from_shape_fn((k, k), |(a, b)| {
        let [weighted, weight] = totals[a.max(b) * k + a.min(b)];
        weighted / weight.max(f64::MIN_POSITIVE)
    })
}
