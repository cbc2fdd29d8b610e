//! Pruning SNPs in linkage disequilibrium, by the squared correlation of their calls.

use std::collections::VecDeque;
use std::ops::Range;

use fearless_simd::dispatch;
use rayon::prelude::*;

use crate::block::TILE_ROWS;
use crate::counts::bit_planes;
use crate::reader::RowReader;
use crate::{Context, Matrix, Result};

/// A SNP with its calls taken as −1, 0 and 1, in planes of one bit a sample.
#[derive(Default)]
struct Snp {
    index: usize,
    homozygous: Vec<u64>,
    /// Which homozygote it is.
    positive: Vec<u64>,
    called: Vec<u64>,
    missing: f64,
    sum: f64,
    /// The sum of squared deviations from the mean.
    spread: f64,
    minor_frequency: f64,
}

#[inline(always)]
fn ones(words: impl Iterator<Item = u64>) -> f64 {
    words.map(|word| u64::from(word.count_ones())).sum::<u64>() as f64
}

#[inline(always)]
fn shared(a: &[u64], b: &[u64]) -> f64 {
    ones(a.iter().zip(b).map(|(a, b)| a & b))
}

impl Snp {
    #[inline(always)]
    fn load(&mut self, index: usize, planes: &[[u64; 2]], samples: f64) {
        self.index = index;
        self.homozygous.clear();
        self.homozygous.extend(planes.iter().map(|[low, high]| !(low ^ high)));
        self.positive.clear();
        self.positive.extend(planes.iter().map(|[low, high]| low & high));
        self.called.clear();
        self.called.extend(planes.iter().map(|[low, high]| !low | high));
        let (calls, squares) = (ones(self.called.iter().copied()), ones(self.homozygous.iter().copied()));
        self.missing = samples - calls;
        self.sum = 2.0 * ones(self.positive.iter().copied()) - squares;
        self.spread = squares - self.sum * self.sum / calls.max(1.0);
        self.minor_frequency = (1.0 - self.sum.abs() / calls.max(1.0)) / 2.0;
    }

    /// The sum and the sum of squares over the samples that the other SNP has calls for.
    #[inline(always)]
    fn moments_beside(&self, other: &Self) -> (f64, f64) {
        let squares = shared(&self.homozygous, &other.called);
        (2.0 * shared(&self.positive, &other.called) - squares, squares)
    }

    /// Whether r², over the samples called at both, is above the threshold.
    #[inline(always)]
    fn is_linked(&self, other: &Self, samples: f64, threshold: f64) -> bool {
        let (mut both, mut opposite) = (0, 0);
        let signs = self.positive.iter().zip(&other.positive);
        for ((a, b), (a_sign, b_sign)) in self.homozygous.iter().zip(&other.homozygous).zip(signs) {
            both += u64::from((a & b).count_ones());
            opposite += u64::from((a & b & (a_sign ^ b_sign)).count_ones());
        }
        let product = both as f64 - 2.0 * opposite as f64;
        // Each missing call moves the cross term by at most 2 and a spread by at most 4, which settles most pairs.
        let most_cross =
            (product - self.sum * other.sum / samples).abs() + 2.0 * (self.missing + other.missing);
        let least_spread =
            (self.spread - 4.0 * other.missing).max(0.0) * (other.spread - 4.0 * self.missing).max(0.0);
        if most_cross * most_cross < threshold * least_spread {
            return false;
        }
        let calls = shared(&self.called, &other.called);
        let ((sum, squares), (other_sum, other_squares)) =
            (self.moments_beside(other), other.moments_beside(self));
        let cross = calls * product - sum * other_sum;
        cross * cross
            > threshold
                * (1.0 + 1e-12)
                * (calls * squares - sum * sum)
                * (calls * other_squares - other_sum * other_sum)
    }
}

/// Which SNPs to keep so that none is linked to another in its window. Of a linked pair the rarer one goes,
/// as do SNPs that do not vary. SNP j's window begins at `starts[j]`, and the starts never decrease.
pub fn prune(context: &Context, matrix: &Matrix, starts: &[usize], threshold: f64) -> Result<Vec<bool>> {
    let mut breaks: Vec<usize> = (0..starts.len()).filter(|&snp| starts[snp] == snp).collect();
    breaks.push(starts.len());
    let runs = breaks.par_windows(2).with_max_len(1 + breaks.len() / 256).map(
        |run| dispatch!(context.level, _ => prune_run(context, matrix, run[0]..run[1], starts, threshold)),
    );
    Ok(runs.collect::<Result<Vec<_>>>()?.concat())
}

#[inline(always)]
fn prune_run(
    context: &Context,
    matrix: &Matrix,
    run: Range<usize>,
    starts: &[usize],
    threshold: f64,
) -> Result<Vec<bool>> {
    let samples = matrix.samples() as f64;
    let (mut kept, mut window, mut planes) = (vec![false; run.len()], VecDeque::<Snp>::new(), vec![]);
    let mut snp = Snp::default();
    for first in run.clone().step_by(TILE_ROWS) {
        let block = first..run.end.min(first + TILE_ROWS);
        let mut reader = RowReader::new(matrix, block.clone());
        'snps: for index in block {
            context.proceed()?;
            bit_planes(reader.row(index)?, &mut planes);
            snp.load(index, &planes, samples);
            if snp.spread < 1e-9 {
                continue;
            }
            let mut spare = Snp::default();
            while window.front().is_some_and(|oldest| oldest.index < starts[index]) {
                spare = window.pop_front().expect("just seen");
            }
            for place in (0..window.len()).rev() {
                if snp.is_linked(&window[place], samples, threshold) {
                    if snp.minor_frequency <= window[place].minor_frequency {
                        continue 'snps;
                    }
                    spare = window.remove(place).expect("in range");
                    kept[spare.index - run.start] = false;
                }
            }
            kept[index - run.start] = true;
            window.push_back(std::mem::replace(&mut snp, spare));
        }
    }
    Ok(kept)
}
