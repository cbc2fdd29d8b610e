//! A block's SNPs in lanes: their calls, and their rows of P.

use std::ops::Range;

use fearless_simd::{f32x16, mask32x16, prelude::*};
use genotypes::block::{Block, LikelihoodBlock};
use genotypes::lanes::{LANES, Lanes, get_lane, set_lane};
use genotypes::{Matrix, Result};

use crate::BOUND;

pub(crate) enum Observed {
    Calls(Block),
    Likelihoods(LikelihoodBlock),
}

impl Default for Observed {
    fn default() -> Self {
        Self::Calls(Block::default())
    }
}

/// Runs `$body` with `$block` as whichever kind of block `$observed` holds.
macro_rules! with_block {
    ($observed:expr, $block:ident => $body:expr) => {
        match $observed {
            crate::snps::Observed::Calls($block) => $body,
            crate::snps::Observed::Likelihoods($block) => $body,
        }
    };
}
pub(crate) use with_block;

/// Each SNP counts its rarer allele here, because f32 is coarse near 1.
#[derive(Default)]
pub(crate) struct Snps {
    pub(crate) observed: Observed,
    /// The SNP in each lane of each panel. The caller fills it before `load`.
    pub(crate) order: Vec<usize>,
    /// For each panel, the lanes that count A1.
    flips: Vec<u16>,
    pub(crate) p: Vec<Lanes>,
}

impl Snps {
    #[inline(always)]
    pub(crate) fn load<S: Simd>(
        &mut self,
        simd: S,
        matrix: &Matrix,
        snps: Range<usize>,
        p: &[f32],
        k: usize,
    ) -> Result<()> {
        self.p.clear();
        self.p.resize(self.order.len().div_ceil(LANES) * k, Lanes([0.5; LANES]));
        self.flips.clear();
        for (snps, panel) in self.order.chunks(LANES).zip(self.p.chunks_exact_mut(k)) {
            for (lane, &snp) in snps.iter().enumerate() {
                set_lane(panel, lane, &p[snp * k..][..k]);
            }
            let mut sum = f32x16::splat(simd, 0.0);
            for column in &*panel {
                sum += column.load(simd);
            }
            let flipped = sum.simd_gt(k as f32 / 2.0);
            self.flips.push(flipped.to_bitmask() as u16);
            for column in panel {
                let value = turned(flipped, column.load(simd));
                // In f32, 1 − (1 − BOUND) is a little above BOUND.
                column.store(value.simd_lt(1.002 * BOUND).select(f32x16::splat(simd, BOUND), value));
            }
        }
        if matrix.has_likelihoods() && matches!(self.observed, Observed::Calls(_)) {
            self.observed = Observed::Likelihoods(LikelihoodBlock::default());
        }
        with_block!(&mut self.observed, block => block.load_in_order(simd, matrix, snps, &self.order, &self.flips))
    }

    pub(crate) fn panels(&self) -> usize {
        self.flips.len()
    }

    #[inline(always)]
    pub(crate) fn in_panel(&self, panel: usize) -> &[usize] {
        &self.order[panel * LANES..self.order.len().min((panel + 1) * LANES)]
    }

    #[inline(always)]
    pub(crate) fn flipped<S: Simd>(&self, simd: S, panel: usize) -> mask32x16<S> {
        mask32x16::from_bitmask(simd, self.flips[panel].into())
    }

    /// A value for each SNP of a panel, and 0 in the lanes that hold none.
    #[inline(always)]
    pub(crate) fn lanes(&self, panel: usize, value: impl Fn(usize) -> f32) -> Lanes {
        let mut lanes = Lanes::ZERO;
        for (lane, &snp) in lanes.0.iter_mut().zip(self.in_panel(panel)) {
            *lane = value(snp);
        }
        lanes
    }

    /// Copies a panel's lanes to the rows of their SNPs in `rows`, which start at the SNP `first`.
    #[inline(always)]
    pub(crate) fn scatter(&self, panel: usize, values: &[Lanes], first: usize, rows: &mut [f32]) {
        for (lane, &snp) in self.in_panel(panel).iter().enumerate() {
            get_lane(values, lane, &mut rows[(snp - first) * values.len()..][..values.len()]);
        }
    }
}

/// Turns A2's frequency into that of the allele which a lane counts, and back.
#[inline(always)]
pub(crate) fn turned<S: Simd>(flipped: mask32x16<S>, p: f32x16<S>) -> f32x16<S> {
    flipped.select(-p + 1.0, p)
}
