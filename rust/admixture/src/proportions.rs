//! The second half of a sweep: each sample's log-likelihood, gradient and Hessian at the new P.
//!
//! A Hessian only steers the step, so it may be estimated. Most of it is a sum of many like terms, for
//! which every n-th SNP is enough. The rest comes from a few *surprising* calls, whose allele is far more
//! likely in one population than in the sample's own mixture. Those are always added.

use fearless_simd::{f32x16, prelude::*};
use genotypes::block::{Codes, TILE_ROWS};
use genotypes::lanes::{LANES, Lanes, accumulate, add_panel, get_lane};

use crate::frequencies::Frequencies;
use crate::log_product::{LogProduct, PADDING};
use crate::push_pairs;
use crate::sweep::{Method, Pass};
use crate::tile::{Likelihood, Shares, Tiles, weight};

/// A call is surprising if its residual times the range of its SNP's frequencies is above this.
const SURPRISE: f32 = 6.0;

/// One panel of samples.
pub(crate) struct Sums {
    /// For EM, the factors that multiply Q.
    pub(crate) gradient: Vec<Lanes>,
    pub(crate) hessian: Vec<Lanes>,
    product: LogProduct,
    merged: [f64; LANES],
}

impl Sums {
    pub(crate) fn new(pass: &Pass) -> Self {
        let (gradient, hessian) = pass.sweep.sum_widths();
        let (gradient, hessian) = (vec![Lanes::ZERO; gradient], vec![Lanes::ZERO; hessian]);
        Self { gradient, hessian, product: LogProduct::ONE, merged: [0.0; LANES] }
    }

    pub(crate) fn loglik(&self, lane: usize) -> f64 {
        self.merged[lane] + self.product.ln(lane)
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        add_panel(&mut self.gradient, &other.gradient);
        add_panel(&mut self.hessian, &other.hessian);
        (0..LANES).for_each(|lane| self.merged[lane] += other.loglik(lane));
    }
}

/// A SNP that adds to the Hessians.
#[derive(Clone, Copy)]
struct Curved {
    row: usize,
    /// The size of residual above which a call is surprising.
    surprise: f32,
    /// How many SNPs its ordinary calls stand for.
    stands_for: f32,
}

/// A block's rows of P, in the forms that the sums need.
#[derive(Default)]
pub(crate) struct Operands {
    p: Vec<f32>,
    /// Each row as many times as its SNP's weight.
    counted: Vec<u8>,
    /// Newton: p less its mean, which changes nothing on the simplex and keeps f32 Hessians sound. EM: p.
    first: Vec<f32>,
    /// Newton: the pair products of `first`, for each of `curved`. EM: 1 − p.
    second: Vec<f32>,
    curved: Vec<Curved>,
}

pub(crate) struct Scratch {
    tiles: Tiles,
    weights: [Lanes; TILE_ROWS],
}

impl Scratch {
    pub(crate) fn new() -> Self {
        Self { tiles: Tiles::new(), weights: [Lanes::ZERO; TILE_ROWS] }
    }
}

impl Operands {
    #[inline(always)]
    pub(crate) fn prepare(&mut self, pass: &Pass, frequencies: &Frequencies) {
        let k = pass.k;
        self.p.resize(frequencies.panels.len() * LANES, 0.0);
        for (row, p) in self.p.chunks_exact_mut(k).enumerate() {
            get_lane(&frequencies.panels[row / LANES * k..][..k], row, p);
        }
        self.counted.clear();
        for (row, slot) in frequencies.slots.iter().enumerate() {
            self.counted.extend(std::iter::repeat_n(row as u8, pass.sweep.snp_weight(slot.snp).into()));
        }
        self.counted.resize(self.counted.len().next_multiple_of(4), PADDING);
        self.first.clear();
        self.second.clear();
        self.curved.clear();
        if !pass.moves_q {
            return;
        }
        let mut centred = vec![0.0; k];
        for (row, (slot, p)) in frequencies.slots.iter().zip(self.p.chunks_exact(k)).enumerate() {
            let weight = f32::from(pass.sweep.snp_weight(slot.snp));
            if pass.sweep.method == Method::Em {
                self.first.extend(p.iter().map(|p| weight * p));
                self.second.extend(p.iter().map(|p| weight * (1.0 - p)));
                continue;
            }
            let (mut least, mut most, mut sum) = (1.0, 0.0, 0.0);
            for &p in p {
                (least, most, sum) =
                    (if p < least { p } else { least }, if p > most { p } else { most }, sum + p);
            }
            centred.iter_mut().zip(p).for_each(|(centred, p)| *centred = p - sum / k as f32);
            self.first.extend(centred.iter().map(|centred| weight * centred));
            let surprise = SURPRISE / (most - least);
            let thinning = pass.sweep.thinning;
            let stands_for =
                if slot.snp % thinning == pass.sweep.phase % thinning { thinning as f32 } else { 0.0 };
            if stands_for > 0.0 || 2.0 > surprise * least.min(1.0 - most) {
                self.curved.push(Curved { row, surprise, stands_for });
                push_pairs(&centred, weight, &mut self.second);
            }
        }
    }

    #[inline(always)]
    pub(crate) fn add<S: Simd>(
        &self,
        simd: S,
        pass: &Pass,
        q: &[Lanes],
        codes: impl Codes,
        scratch: &mut Scratch,
        sums: &mut Sums,
    ) {
        let Scratch { tiles, weights } = scratch;
        let rows = 0..self.first.len() / pass.k;
        tiles.fill::<S, Likelihood>(simd, q, &self.p, codes);
        sums.product.multiply(simd, &tiles.second, self.counted.as_chunks().0);
        if !pass.moves_q {
            return;
        }
        if pass.sweep.method == Method::Em {
            tiles.fill::<S, Shares>(simd, q, &self.p, codes);
            accumulate(simd, &tiles.first, rows.clone(), &self.first, &mut sums.gradient);
            accumulate(simd, &tiles.second, rows, &self.second, &mut sums.gradient);
            return;
        }
        accumulate(simd, &tiles.first, rows, &self.first, &mut sums.gradient);

        // Two loops, so that no load waits for a store whose address depends on an earlier load.
        let mut wanted = [false; TILE_ROWS];
        for (wanted, curved) in wanted.iter_mut().zip(&self.curved) {
            let (low, high) = tiles.first[curved.row].load(simd).abs().split();
            *wanted = low.max(high).simd_gt(curved.surprise).any_true() | (curved.stands_for > 0.0);
        }
        let (mut chosen, mut count) = ([0; TILE_ROWS], 0);
        for (index, &wanted) in wanted[..self.curved.len()].iter().enumerate() {
            chosen[count % TILE_ROWS] = index;
            count += usize::from(wanted);
        }
        for (out, &index) in weights.iter_mut().zip(&chosen[..count]) {
            let Curved { row, surprise, stands_for } = self.curved[index];
            let residual = tiles.first[row].load(simd);
            let calls =
                residual.abs().simd_gt(surprise).select(f32x16::splat(simd, 1.0), stands_for.simd_into(simd));
            out.store(calls * weight(simd, residual, tiles.second[row].load(simd)));
        }
        if count > 0 {
            accumulate(simd, weights, chosen[..count].iter().copied(), &self.second, &mut sums.hessian);
        }
    }
}
