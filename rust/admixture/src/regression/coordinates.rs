//! Each sample's weighted regression on the frequencies that the other samples give.

use fearless_simd::{f32x16, prelude::*};
use genotypes::lanes::{LANES, Lanes};

use super::pass::{Pass, place};
use super::posterior::Posterior;
use crate::tile::{each_call, each_tile, excess, if_called, inner, loaded, reciprocal};
use crate::triangle;

/// A predicted frequency near 0 is mostly noise, so a call's variance is taken at no less than this many of the
/// prediction's standard errors, kept between these shares of the pooled frequency. All three were chosen on
/// simulated panels.
const LEAST_ERRORS: f32 = 1.5;
const LEAST_SHARES: (f32, f32) = (0.1, 0.6);
/// A call that alone sets its frequencies has a leverage of 1, and no weight. This keeps its terms finite.
const LEAST_FREEDOM: f32 = 1e-3;

/// The score, and the triangle of the information. Then over the stretches of linked SNPs, each with its score s
/// and the trace t of its information: the triangle of Σ s's, Σ t·s, Σ t², and the number that have any.
pub(super) fn sum_count(k: usize) -> usize {
    2 * (k + triangle(k) + 1)
}

pub(super) struct Scratch {
    /// For each population, a tile of its frequency less the mixture's.
    contrasts: Vec<[Lanes; LANES]>,
    /// What a sample's own call does to each frequency, where that is the same at every SNP.
    influences: Vec<Lanes>,
    tiles: [[Lanes; LANES]; 5],
}

impl Scratch {
    pub(super) fn new(k: usize) -> Self {
        Self {
            contrasts: vec![[Lanes::ZERO; _]; k],
            influences: vec![Lanes::ZERO; k],
            tiles: [[Lanes::ZERO; _]; _],
        }
    }
}

/// Adds a block to the sums of one panel of samples.
#[inline(always)]
pub(super) fn add<S: Simd>(
    simd: S,
    pass: &Pass,
    posterior: &Posterior,
    samples: usize,
    scratch: &mut Scratch,
    sums: &mut [Lanes],
) {
    let (k, zero, one) = (pass.regression.k, f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0));
    let (q, weight) = (&pass.q[samples * k..][..k], pass.weights[samples].load(simd));
    let (codes, is_inside) = (posterior.block.samples_in_lanes(samples), !posterior.inverses.is_empty());
    let Scratch { contrasts, influences, tiles: [leverages, pulls, mixtures, weights, residuals] } = scratch;
    let (is_own, mut leverage) = (is_inside && posterior.shared.is_empty(), zero);
    for (a, inverse) in posterior.shared.chunks(k).enumerate() {
        let mut influence = zero;
        for b in 0..k {
            influence = q[b].load(simd).mul_add(inverse[b], influence);
        }
        influences[a].store(influence);
        leverage = influence.mul_add(q[a].load(simd), leverage);
    }
    for (panel, predictors) in posterior.predictors.chunks(k + 1).enumerate() {
        each_tile!(S, ROWS, first => {
            // What the sample's own call does to each frequency, for each unit of its residual.
            for row in 0..ROWS {
                leverages[row].store(leverage);
            }
            for a in 0..if is_own { k } else { 0 } {
                let influence = inner::<S, ROWS>(simd, q, &posterior.inverses[(panel * k + a) * k..], first);
                for row in 0..ROWS {
                    contrasts[a][row].store(influence[row]);
                    leverages[row].store(influence[row].mul_add(q[a].load(simd), leverages[row].load(simd)));
                }
            }
            let h = inner::<S, ROWS>(simd, q, predictors, first);
            each_call!(simd, codes, panel * LANES + first, ROWS, row, code => {
                let freedom = (-weight).mul_add(leverages[row].load(simd), 1.0).max(LEAST_FREEDOM);
                let (inside, copies) = (excess(h[row], code) * 0.5, code.to_float::<f32x16<S>>());
                let residual = inside / freedom;
                let mixture = h[row] + inside - residual;
                let own = weight * posterior.dilutions[panel].0[first + row];
                let pooled = (-own).mul_add(copies, predictors[k].0[first + row]) / own.mul_add(-2.0, 1.0);
                let others = -pooled + 1.0;
                let error = if is_inside { (leverages[row].load(simd) * pooled * others * 0.5).max(0.0).sqrt() } else { one };
                let variance = floored(mixture, pooled, error) * floored(-mixture + 1.0, others, error);
                pulls[row].store(if is_inside { if_called(simd, weight * residual, code) } else { zero });
                mixtures[row].store(if_called(simd, mixture, code));
                weights[row].store(if_called(simd, weight * freedom * 2.0 * reciprocal(simd, variance.max(1e-9)), code));
                residuals[row].store(if_called(simd, residual, code));
            });
            for a in 0..k {
                for row in 0..ROWS {
                    let influence = if is_own { &contrasts[a][row] } else { &influences[a] }.load(simd);
                    let others = (-pulls[row].load(simd)).mul_add(influence, predictors[a].0[first + row]);
                    contrasts[a][row].store(others - mixtures[row].load(simd));
                }
            }
            let (sums, linked) = sums.split_at_mut(sum_count(k));
            let mut information = sums[k..].iter_mut();
            for a in 0..k {
                let mut weighted = loaded::<S, ROWS>(simd, &contrasts[a]);
                for row in 0..ROWS {
                    weighted[row] *= weights[row].load(simd);
                }
                add_inner(simd, &weighted, residuals, &mut linked[a]);
                for (contrast, entry) in contrasts[a..].iter().zip(&mut information) {
                    add_inner(simd, &weighted, contrast, entry);
                }
            }
        });
        if posterior.ends[panel] {
            end_stretch(simd, k, sums);
        }
    }
}

#[inline(always)]
fn floored<S: Simd>(frequency: f32x16<S>, pooled: f32x16<S>, error: f32x16<S>) -> f32x16<S> {
    frequency.max((error * LEAST_ERRORS).max(pooled * LEAST_SHARES.0).min(pooled * LEAST_SHARES.1))
}

#[inline(always)]
fn add_inner<S: Simd, const ROWS: usize>(
    simd: S,
    tile: &[f32x16<S>; ROWS],
    other: &[Lanes; LANES],
    sum: &mut Lanes,
) {
    let mut chains =
        [sum.load(simd), f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0)];
    for row in 0..ROWS {
        chains[row % 4] = tile[row].mul_add(other[row].load(simd), chains[row % 4]);
    }
    sum.store((chains[1] + chains[2]) + (chains[3] + chains[0]));
}

#[inline(always)]
fn end_stretch<S: Simd>(simd: S, k: usize, sums: &mut [Lanes]) {
    let (sums, linked) = sums.split_at_mut(sum_count(k));
    let (squares, crosses) = (k + triangle(k), k + 2 * triangle(k));
    let mut trace = f32x16::splat(simd, 0.0);
    for a in 0..k {
        trace += sums[k + place(k, a, a)].load(simd);
    }
    let size = trace - linked[k].load(simd);
    linked[k].store(trace);
    for a in 0..k {
        let score = linked[a].load(simd);
        increase(simd, &mut sums[a], score);
        increase(simd, &mut sums[crosses + a], size * score);
        for b in a..k {
            increase(simd, &mut sums[squares + place(k, a, b)], score * linked[b].load(simd));
        }
    }
    linked[..k].fill(Lanes::ZERO);
    increase(simd, &mut sums[crosses + k], size * size);
    increase(
        simd,
        &mut sums[crosses + k + 1],
        size.simd_gt(0.0).select(f32x16::splat(simd, 1.0), f32x16::splat(simd, 0.0)),
    );
}

#[inline(always)]
fn increase<S: Simd>(simd: S, sum: &mut Lanes, term: f32x16<S>) {
    sum.store(sum.load(simd) + term);
}
