//! Sums of logarithms without a logarithm a call: multiply, and move the exponent into an integer.

use std::f64::consts::LN_2;

use fearless_simd::{f32x16, i32x16, prelude::*};
use genotypes::lanes::{LANES, Lanes};

const MANTISSA_BITS: u32 = 23;
/// Four probabilities of BOUND² would underflow, so mantissas are kept near 2⁶⁴.
const RESTING_EXPONENT: i32 = 127 + 64;
const RESTING: f32 = f32::from_bits((RESTING_EXPONENT as u32) << MANTISSA_BITS);

#[derive(Clone)]
pub(crate) struct LogProduct {
    mantissa: Lanes,
    exponent: [i64; LANES],
}

/// A product while one block is multiplied in, which is too short to overflow its exponent.
pub(crate) struct Running<S: Simd> {
    mantissa: f32x16<S>,
    exponent: i32x16<S>,
    steps: i64,
}

impl<S: Simd> Running<S> {
    /// Multiplies by the absolute values of four probabilities.
    #[inline(always)]
    pub(crate) fn multiply(&mut self, [a, b, c, d]: [f32x16<S>; 4]) {
        let bits: i32x16<S> = ((self.mantissa * (a * b)) * (c * d)).abs().bitcast();
        self.exponent += bits >> MANTISSA_BITS;
        self.mantissa = ((bits & ((1 << MANTISSA_BITS) - 1)) | RESTING_EXPONENT << MANTISSA_BITS).bitcast();
        self.steps += 1;
    }
}

impl LogProduct {
    pub(crate) const ONE: Self = Self { mantissa: Lanes([RESTING; LANES]), exponent: [0; LANES] };

    #[inline(always)]
    pub(crate) fn begin<S: Simd>(&self, simd: S) -> Running<S> {
        Running { mantissa: self.mantissa.load(simd), exponent: i32x16::splat(simd, 0), steps: 0 }
    }

    #[inline(always)]
    pub(crate) fn end<S: Simd>(&mut self, running: Running<S>) {
        self.mantissa.store(running.mantissa);
        for (total, sum) in self.exponent.iter_mut().zip(running.exponent.to_array()) {
            *total += i64::from(sum) - running.steps * i64::from(RESTING_EXPONENT);
        }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        for lane in 0..LANES {
            let product = self.mantissa.0[lane] * (other.mantissa.0[lane] / RESTING);
            let carries = product >= 2.0 * RESTING;
            self.mantissa.0[lane] = if carries { product / 2.0 } else { product };
            self.exponent[lane] += other.exponent[lane] + i64::from(carries);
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
        let mut product = LogProduct::ONE;
        dispatch!(Level::new(), simd => {
            let mut running = product.begin(simd);
            running.multiply([f32x16::splat(simd, least); 4]);
            running.multiply([least, least, least, 1.0].map(|value| f32x16::splat(simd, value)));
            product.end(running);
        });
        product.merge(&product.clone());
        assert!((product.ln(3) - 14.0 * f64::from(-least).ln()).abs() < 1e-5);
    }
}
