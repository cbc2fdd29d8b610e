//! The terms of each call, for one panel against a run of other rows.

use fearless_simd::{f32x16, i32x16, prelude::*};
use genotypes::block::{Codes, MISSING, TILE_ROWS};
use genotypes::lanes::Lanes;

/// One row more than is ever filled, for [`crate::log_product::PADDING`].
pub(crate) type Tile = [Lanes; TILE_ROWS + 1];

pub(crate) struct Tiles {
    pub(crate) first: Tile,
    pub(crate) second: Tile,
}

/// What is worked out from each call and its h.
pub(crate) trait Terms {
    fn store<S: Simd>(simd: S, h: f32x16<S>, code: i32x16<S>, first: &mut Lanes, second: &mut Lanes);
}

/// First: the residual r = g/h − (2 − g)/(1 − h), which is 0 for a missing call.
pub(crate) struct Residual;

/// First: the residual. Second: the product of the two alleles' probabilities, negative for a
/// heterozygote and 1 for a missing call. See [`weight`].
pub(crate) struct Likelihood;

/// First: g − 2h, which is 0 for a missing call.
pub(crate) struct Excess;

/// First: g/h. Second: (2 − g)/(1 − h). Both are 0 for a missing call.
pub(crate) struct Shares;

#[inline(always)]
fn only<S: Simd>(simd: S, mask: fearless_simd::mask32x16<S>, value: f32x16<S>) -> f32x16<S> {
    mask.select(value, f32x16::splat(simd, 0.0))
}

impl Terms for Residual {
    #[inline(always)]
    fn store<S: Simd>(simd: S, h: f32x16<S>, code: i32x16<S>, first: &mut Lanes, _: &mut Lanes) {
        let excess = code.to_float::<f32x16<S>>() - (h + h);
        first.store(only(simd, code.simd_lt(MISSING), excess) / (-h).mul_add(h, h));
    }
}

impl Terms for Excess {
    #[inline(always)]
    fn store<S: Simd>(simd: S, h: f32x16<S>, code: i32x16<S>, first: &mut Lanes, _: &mut Lanes) {
        first.store(only(simd, code.simd_lt(MISSING), code.to_float::<f32x16<S>>() - (h + h)));
    }
}

impl Terms for Likelihood {
    #[inline(always)]
    fn store<S: Simd>(simd: S, h: f32x16<S>, code: i32x16<S>, first: &mut Lanes, second: &mut Lanes) {
        // Each allele is h or h − 1, so that r = 1/a + 1/b takes one division.
        let one = f32x16::splat(simd, 1.0);
        let a = h - only(simd, code.simd_lt(1), one);
        let b = h - only(simd, code.simd_lt(2), one);
        let called = code.simd_lt(MISSING);
        let product = a * b;
        first.store(only(simd, called, a + b) / product);
        second.store(called.select(product, one));
    }
}

impl Terms for Shares {
    #[inline(always)]
    fn store<S: Simd>(simd: S, h: f32x16<S>, code: i32x16<S>, first: &mut Lanes, second: &mut Lanes) {
        let (copies, called) = (code.to_float::<f32x16<S>>(), code.simd_lt(MISSING));
        first.store(only(simd, called, copies / h));
        second.store(only(simd, called, (copies - 2.0) / (h - 1.0)));
    }
}

/// The curvature g/h² + (2 − g)/(1 − h)² = 1/a² + 1/b², from the terms of [`Likelihood`].
#[inline(always)]
pub(crate) fn weight<S: Simd>(simd: S, residual: f32x16<S>, product: f32x16<S>) -> f32x16<S> {
    // A missing call gives −2, and so 0.
    residual.mul_sub(residual, f32x16::splat(simd, 2.0) / product).max(0.0)
}

impl Tiles {
    pub(crate) fn new() -> Self {
        Self { first: [Lanes::ZERO; _], second: [Lanes([1.0; _]); _] }
    }

    /// Fills a row of the tiles for each row of `others`, whose number is a multiple of four.
    #[inline(always)]
    pub(crate) fn fill<S: Simd, T: Terms>(
        &mut self,
        simd: S,
        panel: &[Lanes],
        others: &[f32],
        codes: impl Codes,
    ) {
        simd.vectorize(
            #[inline(always)]
            || {
                let k = panel.len();
                let quads = others.len() / (4 * k);
                let (first, second) = (self.first.as_chunks_mut::<4>().0, self.second.as_chunks_mut::<4>().0);
                for (others, out) in others.chunks_exact(4 * k).zip(first.iter_mut()) {
                    let rows =
                        [&others[..k], &others[k..][..k], &others[2 * k..][..k], &others[3 * k..][..k]];
                    let mut h = [f32x16::splat(simd, 0.0); 4];
                    for a in 0..k {
                        let own = panel[a].load(simd);
                        for row in 0..4 {
                            h[row] = own.mul_add(rows[row][a], h[row]);
                        }
                    }
                    for row in 0..4 {
                        out[row].store(h[row]);
                    }
                }
                // A loop of its own: in one with the above, the divisions stall the multiplications.
                for (quad, (first, second)) in first[..quads].iter_mut().zip(second).enumerate() {
                    let codes = codes.quad(simd, quad);
                    for row in 0..4 {
                        T::store(simd, first[row].load(simd), codes[row], &mut first[row], &mut second[row]);
                    }
                }
            },
        );
    }
}
