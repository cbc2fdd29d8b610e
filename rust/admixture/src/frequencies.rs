//! The first half of a sweep: a step for each SNP's row of P, with Q held.

use std::ops::Range;

use fearless_simd::{f32x16, prelude::*};
use genotypes::Result;
use genotypes::block::{Codes, TILE_ROWS};
use genotypes::lanes::{LANES, Lanes};

use crate::pass::{Method, Pass};
use crate::qp::{Domain, Solver};
use crate::size::{Size, with_size};
use crate::snps::{Snps, turned, with_block};
use crate::store::Records;
use crate::tile::{Call, add_products, each_call, each_tile, inner, pair_products, shares};
use crate::{BOUND, triangle};

/// A stored Hessian is dropped if its SNP gains this many times its block's mean.
const OUTLYING_GAIN: f32 = 8.0;
/// The panels of samples whose pair products are made at once: at K = 10 they take half of L1.
const PAIRED_PANELS: usize = 8;

/// A block's rows of the arrays that have one for each SNP.
pub(crate) struct Rows<'a> {
    pub(crate) p: &'a mut [f32],
    pub(crate) multipliers: &'a mut [f32],
    pub(crate) records: Records<'a>,
    pub(crate) summary: &'a mut Summary,
}

/// What a block's Newton step leaves beside its rows. See [`crate::Outcome`].
#[derive(Clone, Default)]
pub(crate) struct Summary {
    pub(crate) gain: f64,
    pub(crate) slope: Vec<f32>,
    pub(crate) models: Vec<f32>,
}

#[derive(Default)]
pub(crate) struct Frequencies {
    pub(crate) snps: Snps,
    /// The SNPs that need a fresh Hessian come first, so that they fill as few panels as they can.
    fresh_panels: usize,
}

impl Frequencies {
    #[inline(always)]
    pub(crate) fn load<S: Simd>(
        &mut self,
        simd: S,
        pass: &Pass,
        snps: Range<usize>,
        records: &mut Records,
    ) -> Result<()> {
        let (k, sweep, order) = (pass.k, pass.sweep, &mut self.snps.order);
        order.clear();
        order.extend(snps.clone().filter(|&snp| sweep.snp_weight(snp) > 0));
        let mut reused = vec![];
        if !records.values.is_empty() {
            reused.extend(order.extract_if(.., |&mut snp| !records.is_stale(snp, &sweep.p[snp * k..][..k])));
        }
        self.fresh_panels = order.len().div_ceil(LANES);
        order.append(&mut reused);
        self.snps.load(simd, sweep.matrix, snps, sweep.p, k)
    }

    #[inline(always)]
    pub(crate) fn step<S: Simd>(&mut self, simd: S, pass: &Pass, mut rows: Rows) {
        let (k, first) = (pass.k, rows.records.first_snp);
        rows.p.copy_from_slice(&pass.sweep.p[first * k..][..rows.p.len()]);
        match pass.sweep.method {
            Method::Newton => {
                let (gradients, mut hessians) = self.newton_sums(simd, pass);
                with_size!(simd: S, k, size => self.newton_step(simd, size, pass, &gradients, &mut hessians, &mut rows));
            }
            Method::Em => self.em_step(simd, pass, &mut rows),
        }
    }

    /// The gradients of all panels, and the Hessians of the fresh ones with room for one more.
    #[inline(always)]
    fn newton_sums<S: Simd>(&self, simd: S, pass: &Pass) -> (Vec<Lanes>, Vec<Lanes>) {
        let (k, pairs) = (pass.k, triangle(pass.k));
        let mut gradients = vec![Lanes::ZERO; self.snps.p.len()];
        let mut hessians = vec![Lanes::ZERO; (self.fresh_panels + 1) * pairs];
        let mut q_pairs = vec![Lanes::ZERO; PAIRED_PANELS * pairs * usize::from(self.fresh_panels > 0)];
        let runs = pass.q.chunks(PAIRED_PANELS * k).zip(pass.weighted_q().chunks(PAIRED_PANELS * k));
        for (run, (q, weighted)) in runs.enumerate() {
            for ((q, weighted), out) in q.chunks(k).zip(weighted.chunks(k)).zip(q_pairs.chunks_mut(pairs)) {
                pair_products(simd, weighted, q, out);
            }
            for (panel, (p, gradient)) in self.snps.p.chunks(k).zip(gradients.chunks_mut(k)).enumerate() {
                with_block!(&self.snps.observed, block => {
                    let codes = block.snps_in_lanes(panel, run * PAIRED_PANELS * LANES);
                    if panel < self.fresh_panels {
                        let hessian = &mut hessians[panel * pairs..][..pairs];
                        add_curved(simd, p, [q, weighted, &q_pairs], codes, gradient, hessian);
                    } else {
                        add_slopes(simd, p, [q, weighted], codes, gradient);
                    }
                });
            }
        }
        (gradients, hessians)
    }

    #[inline(always)]
    fn newton_step<S: Simd>(
        &mut self,
        simd: S,
        size: impl Size,
        pass: &Pass,
        gradients: &[Lanes],
        hessians: &mut [Lanes],
        rows: &mut Rows,
    ) {
        let (k, pairs, sweep, first) = (size.k(), triangle(size.k()), pass.sweep, rows.records.first_snp);
        let mut solver = Solver::new(simd, size, Domain::Box);
        let (mut softened, mut multipliers, mut new) =
            (size.triangle(Lanes::ZERO), size.row(Lanes::ZERO), size.row(Lanes::ZERO));
        let (softened, multipliers, new) = (softened.as_mut(), multipliers.as_mut(), new.as_mut());
        let (mut slope, mut gains) =
            (vec![f32x16::splat(simd, 0.0); k * k], [Lanes::ZERO; TILE_ROWS / LANES]);
        for panel in 0..self.snps.panels() {
            let hessian = &mut hessians[panel.min(self.fresh_panels) * pairs..][..pairs];
            let is_reused = panel >= self.fresh_panels;
            for (lane, &snp) in self.snps.in_panel(panel).iter().enumerate().take(rows.records.values.len()) {
                match is_reused {
                    true => rows.records.recall(snp, hessian, lane),
                    false => rows.records.keep(snp, &sweep.p[snp * k..][..k], hessian, lane),
                }
            }
            let (flipped, free) = (self.snps.flipped(simd, panel), self.free_lanes(pass, panel).load(simd));
            let weights = self.snps.lanes(panel, |snp| sweep.snp_weight(snp).into());
            let (p, gradient) = (&mut self.snps.p[panel * k..][..k], &gradients[panel * k..][..k]);
            softened.copy_from_slice(hessian);
            soften(simd, p, gradient, &pass.alleles[..k], is_reused, multipliers, softened);
            gains[panel].store(solver.solve(p, None, gradient, softened));
            rows.summary.gain +=
                f64::from((gains[panel].load(simd) * free * weights.load(simd)).reduce_sum());
            for a in 0..k {
                let value = solver.step()[a].mul_add(free, p[a].load(simd)).max(BOUND).min(1.0 - BOUND);
                p[a].store(value);
                new[a].store(turned(flipped, value).max(BOUND));
                multipliers[a].store(flipped.select(-solver.multipliers()[a], solver.multipliers()[a]));
            }
            for (multipliers, slope) in multipliers.iter().zip(slope.chunks_exact_mut(k)) {
                let multipliers = multipliers.load(simd) * weights.load(simd);
                for (slope, new) in slope.iter_mut().zip(&*new) {
                    *slope = multipliers.mul_add(new.load(simd), *slope);
                }
            }
            self.write(pass, panel, new, rows);
            self.snps.scatter(panel, multipliers, first, rows.multipliers);
            for (lane, _) in
                self.snps.in_panel(panel).iter().enumerate().filter(|(_, snp)| pass.is_modelled(**snp))
            {
                rows.summary.models.extend(new.iter().map(|entry| entry.0[lane]));
                rows.summary
                    .models
                    .extend(multipliers.iter().chain(&*hessian).map(|entry| weights.0[lane] * entry.0[lane]));
            }
        }
        for slope in slope {
            rows.summary.slope.push(slope.reduce_sum());
        }
        if !rows.records.values.is_empty() {
            self.forget_outliers(&gains, &mut rows.records);
        }
    }

    /// A stored Hessian that has gone wrong makes its SNP swing, and so stand out as the rest settle.
    fn forget_outliers(&self, gains: &[Lanes], records: &mut Records) {
        let gains = gains.iter().flat_map(|gains| gains.0);
        let outlier = (OUTLYING_GAIN * gains.clone().sum::<f32>() / self.snps.order.len() as f32).max(1e-5);
        for (&snp, _) in self.snps.order.iter().zip(gains).filter(|&(_, gain)| gain > outlier) {
            records.forget(snp);
        }
    }

    #[inline(always)]
    fn em_step<S: Simd>(&mut self, simd: S, pass: &Pass, rows: &mut Rows) {
        let k = pass.k;
        for panel in 0..self.snps.panels() {
            let (flipped, free) = (self.snps.flipped(simd, panel), self.free_lanes(pass, panel).load(simd));
            let p = &mut self.snps.p[panel * k..][..k];
            let (mut counted, mut other) = (vec![Lanes::ZERO; k], vec![Lanes::ZERO; k]);
            for (index, (q, weighted)) in pass.q.chunks(k).zip(pass.weighted_q().chunks(k)).enumerate() {
                each_tile!(S, ROWS, first => {
                    let (h, start) = (inner::<S, ROWS>(simd, p, q, first), index * LANES + first);
                    let tiles = with_block!(&self.snps.observed, block => shares(simd, h, block.snps_in_lanes(panel, 0), start));
                    add_products(simd, &tiles[0], weighted, first, &mut counted);
                    add_products(simd, &tiles[1], weighted, first, &mut other);
                });
            }
            let mut new = vec![Lanes::ZERO; k];
            for a in 0..k {
                let old = p[a].load(simd);
                let copies = old * counted[a].load(simd);
                let alleles = copies + (-old + 1.0) * other[a].load(simd);
                let value =
                    (alleles * free).simd_gt(0.0).select((copies / alleles).max(BOUND).min(1.0 - BOUND), old);
                p[a].store(value);
                new[a].store(turned(flipped, value).max(BOUND));
            }
            self.write(pass, panel, &new, rows);
        }
    }

    #[inline(always)]
    fn write(&self, pass: &Pass, panel: usize, new: &[Lanes], rows: &mut Rows) {
        let (k, first) = (new.len(), rows.records.first_snp);
        self.snps.scatter(panel, new, first, rows.p);
        // Turning a row over and back may change its last bit.
        for &snp in self.snps.in_panel(panel).iter().filter(|&&snp| pass.sweep.fixed_p.holds(snp)) {
            rows.p[(snp - first) * k..][..k].copy_from_slice(&pass.sweep.p[snp * k..][..k]);
        }
    }

    /// 1 in the lanes whose SNP may move, and 0 in the rest.
    #[inline(always)]
    fn free_lanes(&self, pass: &Pass, panel: usize) -> Lanes {
        self.snps.lanes(panel, |snp| f32::from(!pass.sweep.fixed_p.holds(snp)))
    }
}

/// Adds some panels of samples to the gradient of one panel of SNPs.
#[inline(always)]
fn add_slopes<S: Simd>(
    simd: S,
    p: &[Lanes],
    [q, weighted]: [&[Lanes]; 2],
    codes: impl Codes,
    gradient: &mut [Lanes],
) {
    simd.vectorize(
        #[inline(always)]
        || {
            for (index, (q, weighted)) in
                q.chunks_exact(p.len()).zip(weighted.chunks_exact(p.len())).enumerate()
            {
                each_tile!(S, ROWS, first => {
                    let mut tile = inner::<S, ROWS>(simd, p, q, first);
                    each_call!(simd, codes, index * LANES + first, ROWS, row, code => {
                        tile[row] = Call::residual(simd, tile[row], code, codes);
                    });
                    add_products(simd, &tile, weighted, first, gradient);
                });
            }
        },
    );
}

/// The same for the gradient and the Hessian.
#[inline(always)]
fn add_curved<S: Simd>(
    simd: S,
    p: &[Lanes],
    [q, weighted, pairs]: [&[Lanes]; 3],
    codes: impl Codes,
    gradient: &mut [Lanes],
    hessian: &mut [Lanes],
) {
    simd.vectorize(
        #[inline(always)]
        || {
            let panels = q.chunks_exact(p.len()).zip(weighted.chunks_exact(p.len())).zip(pairs.chunks_exact(hessian.len()));
            for (index, ((q, weighted), pairs)) in panels.enumerate() {
                each_tile!(S, ROWS, first => {
                    let mut tile = inner::<S, ROWS>(simd, p, q, first);
                    let mut weights = tile;
                    each_call!(simd, codes, index * LANES + first, ROWS, row, code => {
                        Call { residual: tile[row], weight: weights[row], .. } = Call::new(simd, tile[row], code, codes);
                    });
                    add_products(simd, &tile, weighted, first, gradient);
                    add_products(simd, &weights, pairs, first, hessian);
                });
            }
        },
    );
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
