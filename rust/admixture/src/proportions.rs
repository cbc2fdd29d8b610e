//! The second half of a sweep: each sample's log-likelihood, gradient and Hessian at the new P.
//!
//! A Hessian only steers the step, so it may be estimated. Most of it is a sum of many like terms, for
//! which one SNP in n is enough. The rest comes from a few *surprising* calls, whose allele is far more likely
//! in one population than in the sample's own mixture. So each call is drawn with a chance that grows with its
//! size, from 1/n up to 1, and is divided by that chance. All the calls of a SNP share one random number.

use fearless_simd::{f32x16, prelude::*};
use genotypes::block::{Codes, TILE_ROWS};
use genotypes::lanes::{LANES, Lanes, add_panel};

use crate::log_product::{LogProduct, Running};
use crate::pass::{Method, Pass};
use crate::snps::Snps;
use crate::tile::{Call, Tile, add_products, each_call, each_tile, inner, loaded, pair_products, shares};
use crate::triangle;

/// 2³² over the golden ratio, whose multiples spread more evenly than random numbers do.
const GOLDEN: u32 = 0x9e37_79b9;

/// One panel of samples.
pub(crate) struct Sums {
    /// For EM, the factors that multiply Q.
    pub(crate) gradient: Vec<Lanes>,
    pub(crate) hessian: Vec<Lanes>,
    pub(crate) likelihood: LogProduct,
}

impl Sums {
    pub(crate) fn new(pass: &Pass) -> Self {
        let (gradient, hessian) = pass.sweep.sum_widths();
        Self {
            gradient: vec![Lanes::ZERO; gradient],
            hessian: vec![Lanes::ZERO; hessian],
            likelihood: LogProduct::ONE,
        }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        add_panel(&mut self.gradient, &other.gradient);
        add_panel(&mut self.hessian, &other.hessian);
        self.likelihood.merge(&other.likelihood);
    }
}

/// A block's rows of P as panels, in the forms that the sums need.
#[derive(Default)]
pub(crate) struct Operands {
    weights: Vec<Lanes>,
    /// Newton: p less its mean, which changes nothing on the simplex and keeps f32 Hessians sound. EM: p.
    /// Both are times the SNP's weight.
    first: Vec<Lanes>,
    /// Newton: the pair products of the centred p or, if the Hessians are thinned, that p itself. EM: 1 − p.
    second: Vec<Lanes>,
    /// The curvature above which a call is sure to be drawn, and that above which it is drawn in this pass.
    sure: Vec<Lanes>,
    drawn: Vec<Lanes>,
}

pub(crate) struct Scratch {
    /// The curvature of each call of a block.
    curvatures: [Lanes; TILE_ROWS],
    centred: Vec<Lanes>,
    pairs: Vec<Lanes>,
}

impl Scratch {
    pub(crate) fn new(k: usize) -> Self {
        Self {
            curvatures: [Lanes::ZERO; _],
            centred: vec![Lanes::ZERO; k],
            pairs: vec![Lanes::ZERO; triangle(k)],
        }
    }
}

impl Operands {
    #[inline(always)]
    pub(crate) fn prepare<S: Simd>(&mut self, simd: S, pass: &Pass, snps: &Snps) {
        let (k, sweep) = (pass.k, pass.sweep);
        self.weights.clear();
        self.weights
            .extend((0..snps.panels()).map(|panel| snps.lanes(panel, |snp| sweep.snp_weight(snp).into())));
        if !sweep.moves_q {
            return;
        }
        let is_dense = sweep.method == Method::Newton && sweep.thinning == 1;
        let width = if is_dense { triangle(k) } else { k };
        self.first.resize(snps.p.len(), Lanes::ZERO);
        self.second.resize(snps.panels() * width, Lanes::ZERO);
        self.sure.resize(snps.panels(), Lanes::ZERO);
        self.drawn.resize(snps.panels(), Lanes::ZERO);
        let mut centred = vec![Lanes::ZERO; k];
        for (panel, p) in snps.p.chunks(k).enumerate() {
            let (first, second) =
                (&mut self.first[panel * k..][..k], &mut self.second[panel * width..][..width]);
            let weight = self.weights[panel].load(simd);
            if sweep.method == Method::Em {
                for a in 0..k {
                    first[a].store(weight * p[a].load(simd));
                    second[a].store(weight * (-p[a].load(simd) + 1.0));
                }
                continue;
            }
            let (mut least, mut most, mut sum) = (p[0].load(simd), p[0].load(simd), f32x16::splat(simd, 0.0));
            for p in p {
                (least, most, sum) = (least.min(p.load(simd)), most.max(p.load(simd)), sum + p.load(simd));
            }
            if !is_dense {
                let thinning = sweep.thinning as f32;
                let sure =
                    f32x16::splat(simd, sweep.sure * k as f32 * thinning) / ((most - least) * (most - least));
                // By the SNP's own number, since its place in the block depends on its frequencies.
                let draw = |snp: usize| {
                    (((snp + sweep.phase) as u32).wrapping_mul(GOLDEN) >> 8) as f32 / (1 << 24) as f32
                };
                let draws = snps.lanes(panel, draw).load(simd);
                self.sure[panel].store(sure);
                self.drawn[panel]
                    .store(draws.simd_lt(1.0 / thinning).select(f32x16::splat(simd, 0.0), draws * sure));
            }
            for a in 0..k {
                centred[a].store(p[a].load(simd) - sum / k as f32);
                first[a].store(weight * centred[a].load(simd));
            }
            if is_dense {
                pair_products(simd, first, &centred, second)
            } else {
                second.copy_from_slice(&centred)
            }
        }
    }

    /// Adds the block to the sums of the samples `q`.
    #[inline(always)]
    pub(crate) fn add<S: Simd>(
        &self,
        simd: S,
        pass: &Pass,
        (p, q): (&[Lanes], &[Lanes]),
        codes: impl Codes,
        scratch: &mut Scratch,
        sums: &mut Sums,
    ) {
        let (k, sweep) = (q.len(), pass.sweep);
        let mut product = sums.likelihood.begin(simd);
        let weighted = sweep.snp_weights.is_some();
        let mut chosen = 0u128;
        for (panel, p) in p.chunks_exact(k).enumerate() {
            let weights = weighted.then(|| &self.weights[panel]);
            each_tile!(S, ROWS, first => {
                let (start, h) = (panel * LANES + first, inner::<S, ROWS>(simd, q, p, first));
                let curvatures = &mut scratch.curvatures[start..][..ROWS];
                let residuals = calls(simd, h, (codes, start), weights, &mut product, curvatures);
                if !sweep.moves_q {
                    continue;
                }
                let operand = &self.first[panel * k..][..k];
                if sweep.method == Method::Em {
                    let tiles = shares(simd, inner::<S, ROWS>(simd, q, p, first), codes, start);
                    add_products(simd, &tiles[0], operand, first, &mut sums.gradient);
                    add_products(simd, &tiles[1], &self.second[panel * k..][..k], first, &mut sums.gradient);
                    continue;
                }
                add_products(simd, &residuals, operand, first, &mut sums.gradient);
                if sweep.thinning == 1 {
                    let pairs = &self.second[panel * sums.hessian.len()..];
                    add_products(simd, &loaded::<S, ROWS>(simd, curvatures), pairs, first, &mut sums.hessian);
                } else {
                    let (mut bits, drawn) = (0u32, &self.drawn[panel].0[first..][..ROWS]);
                    for row in (0..ROWS).rev() {
                        bits = 2 * bits + u32::from(curvatures[row].load(simd).simd_gt(drawn[row]).any_true());
                    }
                    chosen |= u128::from(bits) << start;
                }
            });
        }
        sums.likelihood.end(product);
        if sweep.moves_q && sweep.method == Method::Newton && sweep.thinning > 1 {
            self.add_chosen(simd, chosen, sweep.thinning as f32, scratch, &mut sums.hessian);
        }
    }

    /// Adds the SNPs whose bits are set to the Hessians, gathered into panels of their own.
    #[inline(always)]
    fn add_chosen<S: Simd>(
        &self,
        simd: S,
        mut chosen: u128,
        thinning: f32,
        scratch: &mut Scratch,
        hessian: &mut [Lanes],
    ) {
        let k = scratch.centred.len();
        while chosen != 0 {
            let (mut curvatures, count) = ([Lanes::ZERO; LANES], LANES.min(chosen.count_ones() as usize));
            for (place, out) in curvatures[..count].iter_mut().enumerate() {
                let row = chosen.trailing_zeros() as usize;
                let (panel, lane, curvature) = (row / LANES, row % LANES, scratch.curvatures[row].load(simd));
                chosen &= chosen - 1;
                let scaled = (curvature * thinning).min(self.sure[panel].0[lane]).max(curvature);
                let counted =
                    curvature.simd_gt(self.drawn[panel].0[lane]).select(scaled, f32x16::splat(simd, 0.0));
                out.store(counted * self.weights[panel].0[lane]);
                for (out, centred) in scratch.centred.iter_mut().zip(&self.second[panel * k..][..k]) {
                    out.0[place] = centred.0[lane];
                }
            }
            pair_products(simd, &scratch.centred, &scratch.centred, &mut scratch.pairs);
            for first in (0..count).step_by(4) {
                add_products(
                    simd,
                    &loaded::<S, 4>(simd, &curvatures[first..]),
                    &scratch.pairs,
                    first,
                    hessian,
                );
            }
        }
    }
}

/// Turns a tile of h into its residuals, stores its curvatures, and multiplies in its likelihoods.
#[inline(always)]
fn calls<S: Simd, const ROWS: usize>(
    simd: S,
    mut tile: Tile<S, ROWS>,
    (codes, start): (impl Codes, usize),
    weights: Option<&Lanes>,
    product: &mut Running<S>,
    curvatures: &mut [Lanes],
) -> Tile<S, ROWS> {
    let one = f32x16::splat(simd, 1.0);
    if let Some(weights) = weights {
        each_call!(simd, codes, start, ROWS, row, code => {
            let call = Call::new(simd, tile[row], code, codes);
            tile[row] = call.residual;
            curvatures[row].store(call.weight);
            for _ in 0..weights.0[(start + row) % LANES] as u8 {
                product.multiply([call.likelihood, one, one, one]);
            }
        });
    } else {
        let mut likelihoods = [one; 4];
        each_call!(simd, codes, start, ROWS, row, code => {
            let call = Call::new(simd, tile[row], code, codes);
            (tile[row], likelihoods[row % 4]) = (call.residual, call.likelihood);
            curvatures[row].store(call.weight);
            if row % 4 == 3 {
                product.multiply(likelihoods);
            }
        });
    }
    tile
}
