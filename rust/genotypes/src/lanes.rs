//! Sixteen rows side by side, and the one matrix product that every kernel is built on.
//!
//! A *panel* is 16 rows of a matrix, stored as one [`Lanes`] a column. Kernels keep the rows that they
//! update in lanes and broadcast the rows that they sum over, so nothing is added across lanes.

use fearless_simd::{f32x16, prelude::*};
use rayon::prelude::*;

pub const LANES: usize = 16;

#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub struct Lanes(pub [f32; LANES]);

impl Lanes {
    pub const ZERO: Self = Self([0.0; LANES]);

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> f32x16<S> {
        f32x16::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, value: f32x16<S>) {
        value.store_array(&mut self.0);
    }
}

/// Whether one register holds all the lanes. Kernels then need more sums in flight, and have room for them.
#[inline(always)]
pub const fn is_wide<S: Simd>() -> bool {
    S::f32s::LEN >= LANES
}

/// Writes a row into one lane of a panel.
#[inline(always)]
pub fn set_lane(panel: &mut [Lanes], lane: usize, row: &[f32]) {
    for (column, &value) in panel.iter_mut().zip(row) {
        column.0[lane % LANES] = value;
    }
}

/// Reads a row out of one lane of a panel.
#[inline(always)]
pub fn get_lane(panel: &[Lanes], lane: usize, row: &mut [f32]) {
    for (column, value) in panel.iter().zip(row) {
        *value = column.0[lane % LANES];
    }
}

/// Rows of `width` values as panels, the last one filled up with `padding`.
pub fn to_panels(rows: &[f32], width: usize, padding: f32) -> Vec<Lanes> {
    let mut panels = vec![Lanes([padding; LANES]); (rows.len() / width).div_ceil(LANES) * width];
    let fill = |(panel, rows): (&mut [Lanes], &[f32])| {
        rows.chunks_exact(width).enumerate().for_each(|(lane, row)| set_lane(panel, lane, row));
    };
    panels.par_chunks_mut(width).zip(rows.par_chunks(LANES * width)).with_min_len(32).for_each(fill);
    panels
}

/// Fills up to 16 rows from one panel.
#[inline(always)]
pub fn from_panel(panel: &[Lanes], rows: &mut [f32]) {
    for (lane, row) in rows.chunks_exact_mut(panel.len()).enumerate() {
        get_lane(panel, lane, row);
    }
}

pub fn add_panel(sums: &mut [Lanes], other: &[Lanes]) {
    for (sum, other) in sums.iter_mut().zip(other) {
        for lane in 0..LANES {
            sum.0[lane] += other.0[lane];
        }
    }
}

/// `sums[c] += Σ tile[i] · operand[rows[i]][c]`, where `operand` has `sums.len()` columns.
#[inline(always)]
pub fn accumulate<S: Simd>(
    simd: S,
    tile: &[Lanes],
    rows: impl Iterator<Item = usize> + Clone,
    operand: &[f32],
    sums: &mut [Lanes],
) {
    // Six sums fill 12 of AVX2's 16 registers. Even strips keep the last one from idling the FMA units.
    let most = if is_wide::<S>() { 12 } else { 6 };
    let width = sums.len();
    let mut done = 0;
    for strips_left in (1..=width.div_ceil(most)).rev() {
        let strip = (width - done).div_ceil(strips_left);
        let (rows, operand, sums) = (rows.clone(), &operand[done..], &mut sums[done..]);
        match strip {
            1 => accumulate_strip::<S, 1>(simd, tile, rows, operand, width, sums),
            2 => accumulate_strip::<S, 2>(simd, tile, rows, operand, width, sums),
            3 => accumulate_strip::<S, 3>(simd, tile, rows, operand, width, sums),
            4 => accumulate_strip::<S, 4>(simd, tile, rows, operand, width, sums),
            5 => accumulate_strip::<S, 5>(simd, tile, rows, operand, width, sums),
            7 if is_wide::<S>() => accumulate_strip::<S, 7>(simd, tile, rows, operand, width, sums),
            8 if is_wide::<S>() => accumulate_strip::<S, 8>(simd, tile, rows, operand, width, sums),
            9 if is_wide::<S>() => accumulate_strip::<S, 9>(simd, tile, rows, operand, width, sums),
            10 if is_wide::<S>() => accumulate_strip::<S, 10>(simd, tile, rows, operand, width, sums),
            11 if is_wide::<S>() => accumulate_strip::<S, 11>(simd, tile, rows, operand, width, sums),
            12 if is_wide::<S>() => accumulate_strip::<S, 12>(simd, tile, rows, operand, width, sums),
            _ => accumulate_strip::<S, 6>(simd, tile, rows, operand, width, sums),
        }
        done += strip;
    }
}

#[inline(always)]
fn accumulate_strip<S: Simd, const STRIP: usize>(
    simd: S,
    tile: &[Lanes],
    rows: impl Iterator<Item = usize>,
    operand: &[f32],
    width: usize,
    sums: &mut [Lanes],
) {
    // A function of its own, so that the caller's values do not crowd the sums out of their registers.
    simd.vectorize(
        #[inline(always)]
        || {
            let mut partial = [f32x16::splat(simd, 0.0); STRIP];
            let last_start = operand.len() - STRIP;
            assert!(last_start < operand.len());
            for (values, row) in tile.iter().zip(rows) {
                let values = values.load(simd);
                let start = row * width;
                assert!(start <= last_start);
                let factors = &operand[start..start + STRIP];
                for column in 0..STRIP {
                    partial[column] = values.mul_add(factors[column], partial[column]);
                }
            }
            for column in 0..STRIP {
                let sum = sums[column].load(simd) + partial[column];
                sums[column].store(sum);
            }
        },
    );
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    #[test]
    fn accumulate_is_a_matrix_product_at_every_width() {
        let tile: Vec<Lanes> = (0..3).map(|i| Lanes(std::array::from_fn(|lane| (i + lane) as f32))).collect();
        let rows = [4, 0, 2];
        for width in 1..=20 {
            let operand: Vec<f32> = (0..5 * width).map(|value| value as f32).collect();
            let mut sums = vec![Lanes([1.0; LANES]); width];
            dispatch!(Level::new(), simd => accumulate(simd, &tile, rows.into_iter(), &operand, &mut sums));
            for (column, sum) in sums.iter().enumerate() {
                let term = |i: usize| tile[i].0[7] * operand[rows[i] * width + column];
                assert_eq!(sum.0[7], 1.0 + term(0) + term(1) + term(2));
            }
        }
    }
}
