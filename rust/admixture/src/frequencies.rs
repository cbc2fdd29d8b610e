//! The first half of a sweep: a step for each SNP's row of P, with Q held.

use std::ops::Range;

use fearless_simd::{f32x16, prelude::*};
use genotypes::Result;
use genotypes::block::{Block, Slot, TILE_ROWS};
use genotypes::lanes::{LANES, Lanes, accumulate, get_lane, set_lane};

use crate::qp::{Domain, Solver};
use crate::sweep::{Method, Pass};
use crate::tile::{Likelihood, Residual, Shares, Tiles, weight};
use crate::{BOUND, triangle};

/// A stored Hessian is dropped once some call's probability may have changed by this share.
const STALE_CHANGE: f32 = 0.2;
/// It is also dropped if its SNP gains this many times its block's mean.
const OUTLYING_GAIN: f32 = 8.0;

/// A block's rows of the arrays that have one for each SNP.
pub(crate) struct Rows<'a> {
    pub(crate) p: &'a mut [f32],
    pub(crate) pressure: &'a mut [f32],
    /// Empty if this block has no room in the store.
    pub(crate) stored: &'a mut [f32],
    pub(crate) gain: &'a mut f64,
}

/// A block of SNPs, with their rows of P.
#[derive(Default)]
pub(crate) struct Frequencies {
    pub(crate) block: Block,
    /// Those that need a fresh Hessian come first, so that they fill as few panels as they can.
    pub(crate) slots: Vec<Slot>,
    fresh_panels: usize,
    /// Panels of the rarer allele's frequencies, because f32 is coarse near 1.
    pub(crate) panels: Vec<Lanes>,
}

/// Whether a stored Hessian may be far from the present one. See [`crate::Sweep::stored`].
#[inline(always)]
fn is_stale(p: &[f32], record: &[f32]) -> bool {
    let k = p.len();
    let (hessian, anchor) = record.split_at(triangle(k));
    let (mut stale, mut corner) = (anchor[0] == 0.0, 0);
    for a in 0..k {
        // No call's h or 1 − h changes by a larger share than either of these ratios.
        let change = (p[a] - anchor[a]).abs();
        stale |= (change > STALE_CHANGE * anchor[a].min(1.0 - anchor[a]))
            & (change * change * hessian[corner] > STALE_CHANGE.powi(2));
        corner += k - a;
    }
    stale
}

impl Frequencies {
    #[inline(always)]
    pub(crate) fn load(&mut self, pass: &Pass, snps: Range<usize>, stored: &[f32]) -> Result<()> {
        let (k, record) = (pass.k, triangle(pass.k) + pass.k);
        let row = |snp: usize| &pass.sweep.p[snp * k..][..k];
        let newton = pass.moves_p && pass.sweep.method == Method::Newton;
        let mut reused = Vec::with_capacity(snps.len());
        self.slots.clear();
        for (index, snp) in snps.clone().enumerate().filter(|&(_, snp)| pass.sweep.snp_weight(snp) > 0) {
            let slot = Slot { snp, flipped: 2.0 * row(snp).iter().sum::<f32>() > k as f32 };
            let fresh =
                newton && (stored.is_empty() || is_stale(row(snp), &stored[index * record..][..record]));
            if fresh { &mut self.slots } else { &mut reused }.push(slot);
        }
        self.fresh_panels = self.slots.len().div_ceil(LANES);
        self.slots.append(&mut reused);
        self.panels.clear();
        self.panels.resize(self.slots.len().div_ceil(LANES) * k, Lanes([0.5; LANES]));
        for (slots, panel) in self.slots.chunks(LANES).zip(self.panels.chunks_exact_mut(k)) {
            for (lane, slot) in slots.iter().enumerate() {
                let (offset, sign) = orientation(slot);
                for (column, &p) in panel.iter_mut().zip(row(slot.snp)) {
                    // In f32, 1 − (1 − BOUND) is a little above BOUND.
                    let value = offset + sign * p;
                    column.0[lane] = if value < 1.002 * BOUND { BOUND } else { value };
                }
            }
        }
        self.block.load_slots(pass.sweep.matrix, snps, self.slots.iter().copied())
    }

    #[inline(always)]
    pub(crate) fn newton_step<S: Simd>(&mut self, simd: S, pass: &Pass, first_snp: usize, rows: Rows) {
        let (k, pairs) = (pass.k, triangle(pass.k));
        let mut gradients = vec![Lanes::ZERO; self.panels.len()];
        let mut hessians = vec![Lanes::ZERO; (self.fresh_panels + 1) * pairs];
        let mut tiles = Tiles::new();
        for (index, q) in pass.q_rows.chunks(TILE_ROWS * k).enumerate() {
            let samples = index * TILE_ROWS..index * TILE_ROWS + q.len() / k;
            for (panel, (p, gradient)) in
                self.panels.chunks_exact(k).zip(gradients.chunks_exact_mut(k)).enumerate()
            {
                let codes = self.block.snps_in_lanes(panel, samples.start);
                if panel < self.fresh_panels {
                    tiles.fill::<S, Likelihood>(simd, p, q, codes);
                    for (residual, product) in tiles.first[..samples.len()].iter().zip(&mut tiles.second) {
                        product.store(weight(simd, residual.load(simd), product.load(simd)));
                    }
                    let hessian = &mut hessians[panel * pairs..][..pairs];
                    accumulate(simd, &tiles.second, samples.clone(), &pass.q_pairs, hessian);
                } else {
                    tiles.fill::<S, Residual>(simd, p, q, codes);
                }
                accumulate(simd, &tiles.first, samples.clone(), &pass.q_weighted, gradient);
            }
        }

        let mut solver = Solver::new(simd, k, Domain::Box);
        let mut pressure = vec![Lanes::ZERO; k];
        let mut snp_gains = [Lanes::ZERO; TILE_ROWS / LANES];
        for (panel, (slots, p)) in self.slots.chunks(LANES).zip(self.panels.chunks_exact_mut(k)).enumerate() {
            let hessian = &mut hessians[panel.min(self.fresh_panels) * pairs..][..pairs];
            let recorded = if rows.stored.is_empty() { &[] } else { slots };
            for (lane, slot) in recorded.iter().enumerate() {
                let (stored, anchor) =
                    rows.stored[(slot.snp - first_snp) * (pairs + k)..].split_at_mut(pairs);
                if panel < self.fresh_panels {
                    get_lane(hessian, lane, stored);
                    anchor[..k].copy_from_slice(&pass.sweep.p[slot.snp * k..][..k]);
                } else {
                    set_lane(hessian, lane, stored);
                }
            }
            let gradient = &gradients[panel * k..][..k];
            soften(simd, p, gradient, &pass.alleles, panel >= self.fresh_panels, &mut pressure, hessian);
            let gains = solver.solve(p, None, gradient, hessian);
            snp_gains[panel].store(gains);
            let free = free_lanes(simd, pass, slots);
            for a in 0..k {
                let value = solver.step[a].mul_add(free, p[a].load(simd)).max(BOUND).min(1.0 - BOUND);
                p[a].store(value);
                pressure[a].store(solver.pressure[a]);
            }
            for (lane, slot) in slots.iter().enumerate() {
                let weight = free[lane] * pass.sweep.snp_weight(slot.snp) as f32;
                *rows.gain += f64::from(weight * gains[lane]);
                let sign = orientation(slot).1;
                for (out, column) in rows.pressure[(slot.snp - first_snp) * k..].iter_mut().zip(&pressure) {
                    *out = sign * column.0[lane];
                }
            }
        }
        // A stored Hessian that has gone wrong makes its SNP swing, and so stand out as the rest settle.
        let snp_gains = snp_gains.iter().flat_map(|gains| gains.0);
        let outlier = (OUTLYING_GAIN * snp_gains.clone().sum::<f32>() / self.slots.len() as f32).max(1e-5);
        for (slot, gain) in self.slots.iter().zip(snp_gains) {
            if gain > outlier && !rows.stored.is_empty() {
                rows.stored[(slot.snp - first_snp) * (pairs + k) + pairs] = 0.0;
            }
        }
        self.write(pass, first_snp, rows.p);
    }

    #[inline(always)]
    pub(crate) fn em_step<S: Simd>(&mut self, simd: S, pass: &Pass, first_snp: usize, out: &mut [f32]) {
        let k = pass.k;
        let mut tiles = Tiles::new();
        for (panel, (slots, p)) in self.slots.chunks(LANES).zip(self.panels.chunks_exact_mut(k)).enumerate() {
            let (mut counted, mut other) = (vec![Lanes::ZERO; k], vec![Lanes::ZERO; k]);
            for (index, q) in pass.q_rows.chunks(TILE_ROWS * k).enumerate() {
                let samples = index * TILE_ROWS..index * TILE_ROWS + q.len() / k;
                tiles.fill::<S, Shares>(simd, p, q, self.block.snps_in_lanes(panel, samples.start));
                accumulate(simd, &tiles.first, samples.clone(), &pass.q_weighted, &mut counted);
                accumulate(simd, &tiles.second, samples, &pass.q_weighted, &mut other);
            }
            let free = free_lanes(simd, pass, slots);
            for a in 0..k {
                let old = p[a].load(simd);
                let copies = old * counted[a].load(simd);
                let alleles = copies + (-old + 1.0) * other[a].load(simd);
                p[a].store(
                    (alleles * free).simd_gt(0.0).select((copies / alleles).max(BOUND).min(1.0 - BOUND), old),
                );
            }
        }
        self.write(pass, first_snp, out);
    }

    #[inline(always)]
    fn write(&self, pass: &Pass, first_snp: usize, out: &mut [f32]) {
        let k = pass.k;
        out.copy_from_slice(&pass.sweep.p[first_snp * k..][..out.len()]);
        for (slots, panel) in self.slots.chunks(LANES).zip(self.panels.chunks_exact(k)) {
            for (lane, slot) in slots.iter().enumerate() {
                let out = &mut out[(slot.snp - first_snp) * k..][..k];
                if !pass.sweep.fixed_p.holds(slot.snp) {
                    let (offset, sign) = orientation(slot);
                    for (out, column) in out.iter_mut().zip(panel) {
                        *out = (offset + sign * column.0[lane]).max(BOUND);
                    }
                }
            }
        }
    }
}

/// Lowers the curvature along each frequency that is moving away from its nearer bound.
///
/// There the likelihood is like c ln p − np, on which Newton's method does no more than double p. The exact
/// step is Newton's times 1 + gradient/n. That factor tends to 1 as the fit converges.
#[inline(always)]
fn soften<S: Simd>(
    simd: S,
    p: &[Lanes],
    gradient: &[Lanes],
    alleles: &[f32],
    reused: bool,
    scales: &mut [Lanes],
    hessian: &mut [Lanes],
) {
    for a in 0..p.len() {
        let outward = gradient[a].load(simd) * (p[a].load(simd) * -2.0 + 1.0);
        let factor = (outward / alleles[a]).max(0.0) + 1.0;
        if reused {
            // So steep a gradient may come from one carrier that the stored Hessian knows nothing of.
            let diagonal = &mut hessian[triangle(p.len()) - triangle(p.len() - a)];
            let least = factor.simd_gt(2.0).select(outward * outward * 0.25, f32x16::splat(simd, 0.0));
            diagonal.store(diagonal.load(simd).max(least));
        }
        scales[a].store(f32x16::splat(simd, 1.0) / factor.sqrt());
    }
    let mut entries = hessian.iter_mut();
    for a in 0..p.len() {
        for (scale, entry) in scales[a..].iter().zip(&mut entries) {
            entry.store(entry.load(simd) * scale.load(simd) * scales[a].load(simd));
        }
    }
}

/// `offset + sign · p` turns A2's frequency into the slot's, and back.
#[inline(always)]
fn orientation(slot: &Slot) -> (f32, f32) {
    let offset = f32::from(u8::from(slot.flipped));
    (offset, 1.0 - 2.0 * offset)
}

/// 1 in the lanes whose SNP may move, and 0 in the rest.
#[inline(always)]
fn free_lanes<S: Simd>(simd: S, pass: &Pass, slots: &[Slot]) -> f32x16<S> {
    let mut free = Lanes::ZERO;
    for (free, slot) in free.0.iter_mut().zip(slots) {
        *free = f32::from(u8::from(!pass.sweep.fixed_p.holds(slot.snp)));
    }
    free.load(simd)
}
