//! What the pass is asked to do, and what its two steps share.

use std::ops::Range;

use fearless_simd::Level;
use genotypes::Matrix;
use genotypes::lanes::{Lanes, to_panels};
use rayon::prelude::*;

use crate::triangle;

#[derive(Clone, Copy)]
pub enum Predictors<'a> {
    /// Estimated from these samples, under a prior with this K × K precision, in units of one diploid sample.
    Shrunk(&'a [f32]),
    /// From other samples: for each SNP, its K frequencies and then the pooled one.
    Given(&'a [f32]),
}

pub struct Regression<'a> {
    pub matrix: &'a Matrix,
    pub k: usize,
    pub q: &'a [f32],
    pub ploidy: Option<&'a [u8]>,
    pub predictors: Predictors<'a>,
    /// The scores of so many SNPs in a row, rounded up to whole panels, are added before they are squared.
    /// At 0 no sample is regressed.
    pub linked: usize,
}

pub(super) struct Pass<'a> {
    pub(super) regression: &'a Regression<'a>,
    pub(super) level: Level,
    pub(super) q: Vec<Lanes>,
    /// Half of each sample's ploidy, which is 0 for padding.
    pub(super) weights: Vec<Lanes>,
    /// The triangle of Σ weight · q'q over all samples.
    pub(super) gram: Vec<f32>,
}

/// A block's real place, which is not the one that the grid gives it.
pub(super) struct Turn<'a> {
    pub(super) snps: Range<usize>,
    pub(super) ends_stripe: bool,
    pub(super) predictors: &'a mut [f32],
    pub(super) moments: &'a mut [f32],
}

impl<'a> Pass<'a> {
    pub(super) fn new(regression: &'a Regression<'a>, level: Level) -> Self {
        let (k, ploidy) = (regression.k, regression.ploidy);
        let weight = |sample: usize| ploidy.map_or(1.0, |ploidy| f32::from(ploidy[sample]) / 2.0);
        let weights: Vec<f32> = (0..regression.matrix.samples()).map(weight).collect();
        let entries: Vec<_> = (0..k).flat_map(|a| (a..k).map(move |b| (a, b))).collect();
        let entry = |&(a, b): &(usize, usize)| {
            let terms =
                regression.q.chunks_exact(k).zip(&weights).map(|(q, weight)| f64::from(weight * q[a] * q[b]));
            terms.sum::<f64>() as f32
        };
        let gram = entries.par_iter().map(entry).collect();
        Self {
            regression,
            level,
            q: to_panels(regression.q, k, 0.0),
            weights: to_panels(&weights, 1, 0.0),
            gram,
        }
    }
}

/// Where the entry (a, b) of a symmetric K × K matrix lies in its upper triangle.
#[inline(always)]
pub(super) fn place(k: usize, a: usize, b: usize) -> usize {
    triangle(k) - triangle(k - a.min(b)) + a.abs_diff(b)
}
