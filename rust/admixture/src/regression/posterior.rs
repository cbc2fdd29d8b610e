//! Each SNP's frequencies, by a ridge regression of its calls on Q. It is linear in the calls, so a sample can be
//! left out of it exactly.

use fearless_simd::{f32x16, prelude::*};
use genotypes::block::{Block, MISSING};
use genotypes::lanes::{LANES, Lanes, from_panel, set_lane};

use super::pass::{Pass, Predictors, Turn, place};
use crate::tile::{add_products, each_call, each_tile, if_called, loaded, pair_products};
use crate::triangle;

/// With more samples that lack a call in a tile, adding them all is quicker than picking those out.
const SPARSE_ROWS: u32 = 6;

/// A block's SNPs share the mean of their inverses if no leverage is then out by more than this. It is so unless
/// a population is both small and often missing.
const LEVERAGE_ERROR: f32 = 0.002;

/// The triangles of δ'δ/s and of the inverse precision, where δ is p less the pooled m and s = m(1 − m); then the
/// residual sum of squares over s, its degrees of freedom, and the number of SNPs.
pub(super) fn moment_count(k: usize) -> usize {
    2 * triangle(k) + 3
}

#[derive(Default)]
pub(super) struct Posterior {
    pub(super) block: Block,
    /// For each panel: K frequencies, and the pooled one.
    pub(super) predictors: Vec<Lanes>,
    /// For each panel, the K × K inverse of the precision. Empty if the predictors are given.
    pub(super) inverses: Vec<Lanes>,
    /// The mean of those, if it can stand for them all, and else empty.
    pub(super) shared: Vec<f32>,
    /// For each panel, how far the pooled frequency falls for each allele that is left out.
    pub(super) dilutions: Vec<Lanes>,
    /// For each panel, whether it is the last of some linked SNPs.
    pub(super) ends: Vec<bool>,
}

impl Posterior {
    #[inline(always)]
    pub(super) fn prepare<S: Simd>(&mut self, simd: S, pass: &Pass, turn: Turn) {
        let (k, panels) = (pass.regression.k, turn.snps.len().div_ceil(LANES));
        let (first, linked) = (turn.snps.start / LANES, pass.regression.linked.div_ceil(LANES).max(1));
        self.ends.clear();
        self.ends
            .extend((1..=panels).map(|end| (first + end) % linked == 0 || turn.ends_stripe && end == panels));
        self.predictors.clear();
        self.predictors.resize(panels * (k + 1), Lanes([0.5; LANES]));
        self.dilutions.resize(panels, Lanes::ZERO);
        match pass.regression.predictors {
            Predictors::Given(rows) => {
                for (index, row) in
                    rows[turn.snps.start * (k + 1)..turn.snps.end * (k + 1)].chunks(k + 1).enumerate()
                {
                    set_lane(&mut self.predictors[index / LANES * (k + 1)..], index, row);
                }
            }
            Predictors::Shrunk(precision) => {
                self.shrink(simd, pass, precision, turn.moments);
                self.share(simd, k, turn.snps.len());
            }
        }
        for (panel, rows) in self.predictors.chunks(k + 1).zip(turn.predictors.chunks_mut(LANES * (k + 1))) {
            from_panel(panel, rows);
        }
    }

    #[inline(always)]
    fn shrink<S: Simd>(&mut self, simd: S, pass: &Pass, precision: &[f32], moments: &mut [f32]) {
        let (k, pairs, zero) = (pass.regression.k, triangle(pass.regression.k), f32x16::splat(simd, 0.0));
        let sums = self.sum_calls(simd, pass);
        self.inverses.resize(self.ends.len() * k * k, Lanes::ZERO);
        let (mut totals, mut centred, mut deviations) =
            (vec![zero; moments.len()], vec![zero; k], vec![zero; k]);
        for (panel, sums) in sums.chunks(k + 2 + pairs).enumerate() {
            let (copies, squares, calls, absent) =
                (&sums[..k], sums[k].load(simd), sums[k + 1].load(simd), &sums[k + 2..]);
            let inverse = &mut self.inverses[panel * k * k..][..k * k];
            let (mut weight, mut total) = (zero, zero);
            for a in 0..k {
                centred[a] = zero;
                for b in 0..k {
                    let entry = (-absent[place(k, a, b)].load(simd) + pass.gram[place(k, a, b)]).max(0.0);
                    inverse[a * k + b].store(entry + precision[a * k + b]);
                    centred[a] += entry;
                }
                (weight, total) = (weight + centred[a], total + copies[a].load(simd));
            }
            // Half an allele of each kind keeps the pooled frequency off 0 and 1.
            let (mean, pooled) = (total / (weight * 2.0).max(1e-3), (total + 0.5) / (weight * 2.0 + 1.0));
            let mean = calls.simd_gt(0.5).select(mean, f32x16::splat(simd, 0.5));
            invert(simd, k, inverse);
            let mut residual = squares * 0.25 - mean * mean * weight;
            for a in 0..k {
                centred[a] = copies[a].load(simd) * 0.5 - mean * centred[a];
            }
            for a in 0..k {
                deviations[a] = zero;
                for b in 0..k {
                    deviations[a] = inverse[a * k + b].load(simd).mul_add(centred[b], deviations[a]);
                }
                residual -= deviations[a] * centred[a];
                self.predictors[panel * (k + 1) + a].store(mean + deviations[a]);
            }
            self.predictors[panel * (k + 1) + k].store(pooled);
            self.dilutions[panel].store(f32x16::splat(simd, 1.0) / (weight * 2.0 + 1.0));

            let varies = total.min(weight * 2.0 - total).simd_gt(0.5) & calls.simd_gt(1.5);
            let counts = varies.select(f32x16::splat(simd, 1.0), zero);
            let scale = varies.select(f32x16::splat(simd, 1.0) / (mean - mean * mean), zero);
            for a in 0..k {
                for b in a..k {
                    totals[place(k, a, b)] += deviations[a] * deviations[b] * scale;
                    totals[pairs + place(k, a, b)] += inverse[a * k + b].load(simd) * counts;
                }
            }
            totals[2 * pairs] += residual * scale;
            totals[2 * pairs + 1] += (calls - 1.0) * counts;
            totals[2 * pairs + 2] += counts;
        }
        for (moment, total) in moments.iter_mut().zip(totals) {
            *moment = total.reduce_sum();
        }
    }

    #[inline(always)]
    fn share<S: Simd>(&mut self, simd: S, k: usize, snps: usize) {
        self.shared.clear();
        if !snps.is_multiple_of(LANES) {
            return;
        }
        for entry in 0..k * k {
            let mut sum = f32x16::splat(simd, 0.0);
            for panel in self.inverses.chunks(k * k) {
                sum += panel[entry].load(simd);
            }
            self.shared.push(sum.reduce_sum() / snps as f32);
        }
        let mut error = f32x16::splat(simd, 0.0);
        for panel in self.inverses.chunks(k * k) {
            for entry in (0..k * k).step_by(k + 1) {
                error = error.max((panel[entry].load(simd) - self.shared[entry]).abs());
            }
        }
        if error.simd_gt(LEVERAGE_ERROR).any_true() {
            self.shared.clear();
        }
    }

    /// For each panel: Σ weight · g · q, Σ weight · g², the calls, and Σ weight · q'q over the missing calls.
    #[inline(always)]
    fn sum_calls<S: Simd>(&self, simd: S, pass: &Pass) -> Vec<Lanes> {
        let (k, pairs) = (pass.regression.k, triangle(pass.regression.k));
        let (zero, one) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0));
        let mut sums = vec![Lanes::ZERO; self.ends.len() * (k + 2 + pairs)];
        let (mut weighted, mut products) = (vec![Lanes::ZERO; k], vec![Lanes::ZERO; pairs]);
        for (index, (q, weights)) in pass.q.chunks(k).zip(&pass.weights).enumerate() {
            for (weighted, q) in weighted.iter_mut().zip(q) {
                weighted.store(q.load(simd) * weights.load(simd));
            }
            pair_products(simd, &weighted, q, &mut products);
            for (panel, sums) in sums.chunks_mut(k + 2 + pairs).enumerate() {
                let codes = self.block.snps_in_lanes(panel, index * LANES);
                let (mut squares, mut calls) = (zero, zero);
                let (mut absent, mut lacking) = ([Lanes::ZERO; LANES], 0u32);
                each_tile!(S, ROWS, first => {
                    let mut copies = [zero; ROWS];
                    each_call!(simd, codes, first, ROWS, row, code => {
                        copies[row] = if_called(simd, code.to_float(), code);
                        squares = (copies[row] * copies[row]).mul_add(weights.0[first + row], squares);
                        calls += if_called(simd, one, code);
                        absent[first + row].store(code.simd_eq(MISSING).select(one, zero));
                        lacking |= u32::from(code.simd_eq(MISSING).any_true()) << (first + row);
                    });
                    add_products(simd, &copies, &weighted, first, &mut sums[..k]);
                });
                for (sum, term) in sums[k..].iter_mut().zip([squares, calls]) {
                    sum.store(sum.load(simd) + term);
                }
                if lacking.count_ones() > SPARSE_ROWS {
                    each_tile!(S, ROWS, first => {
                        let tile = loaded::<S, ROWS>(simd, &absent[first..]);
                        add_products(simd, &tile, &products, first, &mut sums[k + 2..]);
                    });
                    continue;
                }
                for row in (0..LANES).filter(|row| lacking >> row & 1 == 1) {
                    for (sum, product) in sums[k + 2..].iter_mut().zip(&products) {
                        sum.store(absent[row].load(simd).mul_add(product.0[row], sum.load(simd)));
                    }
                }
            }
        }
        sums
    }
}

/// In place, by Gauss and Jordan's method, which a positive definite matrix lets go without pivoting.
#[inline(always)]
fn invert<S: Simd>(simd: S, k: usize, matrix: &mut [Lanes]) {
    for pivot in 0..k {
        let inverse = f32x16::splat(simd, 1.0) / matrix[pivot * k + pivot].load(simd).max(1e-4);
        matrix[pivot * k + pivot] = Lanes([1.0; LANES]);
        for entry in &mut matrix[pivot * k..][..k] {
            entry.store(entry.load(simd) * inverse);
        }
        for row in (0..k).filter(|&row| row != pivot) {
            let multiple = -std::mem::take(&mut matrix[row * k + pivot]).load(simd);
            for column in 0..k {
                let entry = matrix[pivot * k + column]
                    .load(simd)
                    .mul_add(multiple, matrix[row * k + column].load(simd));
                matrix[row * k + column].store(entry);
            }
        }
    }
}
