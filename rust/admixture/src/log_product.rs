//! Sums of logarithms without a logarithm a call: multiply, and move the exponent into an integer.

use std::f64::consts::LN_2;

use fearless_simd::{f32x16, prelude::*, u32x16};
use genotypes::block::TILE_ROWS;
use genotypes::lanes::{LANES, Lanes};

use crate::tile::Tile;

/// A row of ones, which fills a list of rows up to a multiple of four.
pub(crate) const PADDING: u8 = TILE_ROWS as u8;

const MANTISSA_BITS: u32 = 23;
/// Four probabilities of BOUND² would underflow, so mantissas are kept near 2⁶⁴.
const RESTING_EXPONENT: u32 = 127 + 64;
const RESTING: f32 = f32::from_bits(RESTING_EXPONENT << MANTISSA_BITS);

#[derive(Clone)]
pub(crate) struct LogProduct {
    mantissa: Lanes,
    exponent: [i64; LANES],
}

impl LogProduct {
    pub(crate) const ONE: Self = Self { mantissa: Lanes([RESTING; LANES]), exponent: [0; LANES] };

    /// Multiplies by the absolute values in the listed rows of the tile.
    #[inline(always)]
    pub(crate) fn multiply<S: Simd>(&mut self, simd: S, tile: &Tile, rows: &[[u8; 4]]) {
        let mut mantissa = self.mantissa.load(simd);
        let mut exponents = u32x16::splat(simd, 0);
        for quad in rows {
            let [a, b, c, d] = quad.map(|row| &tile[usize::from(row)]);
            let product = (mantissa * (a.load(simd) * b.load(simd))) * (c.load(simd) * d.load(simd));
            let bits: u32x16<S> = product.bitcast();
            exponents += (bits << 1) >> (MANTISSA_BITS + 1);
            mantissa = ((bits & ((1 << MANTISSA_BITS) - 1)) | RESTING.to_bits()).bitcast::<f32x16<S>>();
        }
        self.mantissa.store(mantissa);
        let resting = rows.len() as i64 * i64::from(RESTING_EXPONENT);
        for (total, sum) in self.exponent.iter_mut().zip(exponents.to_array()) {
            *total += i64::from(sum) - resting;
        }
    }

    pub(crate) fn ln(&self, lane: usize) -> f64 {
        self.exponent[lane] as f64 * LN_2 + f64::from(self.mantissa.0[lane] / RESTING).ln()
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    #[test]
    fn the_least_likely_calls_do_not_underflow() {
        let least = -crate::BOUND * crate::BOUND;
        let mut tile = [Lanes([least; LANES]); _];
        tile[usize::from(PADDING)] = Lanes([1.0; LANES]);
        let mut product = LogProduct::ONE;
        dispatch!(Level::new(), simd => product.multiply(simd, &tile, &[[0, 1, 2, 3], [4, 4, 5, PADDING]]));
        assert!((product.ln(3) - 7.0 * f64::from(-least).ln()).abs() < 1e-5);
    }
}
