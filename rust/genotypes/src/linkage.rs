//! Pruning SNPs in linkage disequilibrium, by the squared correlation of their calls.

use std::collections::VecDeque;
use std::ops::Range;

use fearless_simd::{dispatch, prelude::*, u8x32, u64x4};
use rayon::prelude::*;

use crate::block::TILE_ROWS;
use crate::counts::bit_planes;
use crate::reader::RowReader;
use crate::{Context, Matrix, Result};

/// One bit for each of 256 samples.
type Bits = [u64; 4];
/// A byte that gains up to 32 in each round can take this many.
const BYTE_ROUNDS: usize = 7;

/// A SNP, with its calls taken as copies of the minor allele.
#[derive(Default)]
struct Snp {
    index: usize,
    carriers: Vec<Bits>,
    homozygotes: Vec<Bits>,
    called: Vec<Bits>,
    missing: f64,
    doubles: f64,
    sum: f64,
    minor_frequency: f64,
}

#[inline(always)]
fn shared(a: &[Bits], b: &[Bits]) -> f64 {
    a.as_flattened().iter().zip(b.as_flattened()).map(|(a, b)| u64::from((a & b).count_ones())).sum::<u64>()
        as f64
}

/// Returns how many bits it set.
#[inline(always)]
fn fill(bits: &mut Vec<Bits>, planes: &[[u64; 2]], pick: impl Fn(u64, u64) -> u64) -> f64 {
    bits.resize(planes.len().div_ceil(4), [0; 4]);
    for (bits, &[low, high]) in bits.as_flattened_mut().iter_mut().zip(planes) {
        *bits = pick(low, high);
    }
    shared(bits, bits)
}

impl Snp {
    /// Returns whether the calls vary.
    #[inline(always)]
    fn load(&mut self, index: usize, planes: &[[u64; 2]], samples: f64) -> bool {
        let calls = fill(&mut self.called, planes, |low, high| !low | high);
        let mut doubles = fill(&mut self.homozygotes, planes, |low, high| low & high);
        let mut carriers = fill(&mut self.carriers, planes, |_, high| high);
        if carriers + doubles > calls {
            doubles = fill(&mut self.homozygotes, planes, |low, high| !(low | high));
            carriers = fill(&mut self.carriers, planes, |low, _| !low);
        }
        (self.index, self.missing, self.doubles, self.sum) =
            (index, samples - calls, doubles, carriers + doubles);
        self.minor_frequency = self.sum / (2.0 * calls);
        calls * (self.sum + 2.0 * doubles) > self.sum * self.sum
    }

    /// The sum of the two SNPs' products.
    #[inline(always)]
    fn dot<S: Simd>(&self, simd: S, other: &Self) -> f64 {
        let mut total = u64x4::splat(simd, 0);
        for first in (0..self.carriers.len()).step_by(BYTE_ROUNDS) {
            let mut bytes = u8x32::splat(simd, 0);
            let ours = self.carriers[first..].iter().zip(&self.homozygotes[first..]);
            let theirs = other.carriers[first..].iter().zip(&other.homozygotes[first..]);
            for ((a1, a2), (b1, b2)) in ours.zip(theirs).take(BYTE_ROUNDS) {
                let (a1, a2) = (u64x4::load_array_ref(simd, a1), u64x4::load_array_ref(simd, a2));
                let (b1, b2) = (u64x4::load_array_ref(simd, b1), u64x4::load_array_ref(simd, b2));
                let fours = (a2 & b2).to_bytes().count_ones();
                bytes += (a1 & b1).to_bytes().count_ones()
                    + (a1 & b2 | a2 & b1).to_bytes().count_ones()
                    + fours
                    + fours;
            }
            total += bytes.pairwise_widening_add().pairwise_widening_add().pairwise_widening_add();
        }
        total.reduce_sum() as f64
    }

    /// The sum and the sum of squares over the samples that the other SNP has calls for.
    #[inline(always)]
    fn moments_beside(&self, other: &Self) -> (f64, f64) {
        let (carriers, doubles) =
            (shared(&self.carriers, &other.called), shared(&self.homozygotes, &other.called));
        (carriers + doubles, carriers + 3.0 * doubles)
    }

    /// The least that those two can be.
    #[inline(always)]
    fn least_moments_beside(&self, other: &Self) -> (f64, f64) {
        let lost_doubles = self.doubles.min(other.missing);
        let squares = self.sum + 2.0 * self.doubles - other.missing - 3.0 * lost_doubles;
        ((self.sum - other.missing - lost_doubles).max(0.0), squares)
    }

    /// Whether r², over the samples called at both, is above the threshold.
    #[inline(always)]
    fn is_linked<S: Simd>(&self, simd: S, other: &Self, samples: f64, threshold: f64) -> bool {
        let dot = self.dot(simd, other);
        // Bounds on what the missing calls can change settle most pairs without counting them.
        let ((sum, squares), (other_sum, other_squares)) =
            (self.least_moments_beside(other), other.least_moments_beside(self));
        let share = 1.0 / (samples - self.missing - other.missing).max(1.0);
        let most_cross = (dot - sum * other_sum / samples).max(self.sum * other.sum * share - dot);
        let spread = (squares - self.sum * self.sum * share).max(0.0);
        let other_spread = (other_squares - other.sum * other.sum * share).max(0.0);
        if most_cross * most_cross < threshold * spread * other_spread {
            return false;
        }
        let calls = shared(&self.called, &other.called);
        let ((sum, squares), (other_sum, other_squares)) =
            (self.moments_beside(other), other.moments_beside(self));
        let cross = calls * dot - sum * other_sum;
        let spreads = (calls * squares - sum * sum) * (calls * other_squares - other_sum * other_sum);
        cross * cross > threshold * (1.0 + 1e-12) * spreads
    }
}

/// Which SNPs to keep so that none is linked to another in its window. Of a linked pair the rarer one goes,
/// as do SNPs that do not vary. SNP j's window begins at `starts[j]`, and the starts never decrease.
pub fn prune(context: &Context, matrix: &Matrix, starts: &[usize], threshold: f64) -> Result<Vec<bool>> {
    let mut breaks: Vec<usize> = (0..starts.len()).filter(|&snp| starts[snp] == snp).collect();
    breaks.push(starts.len());
    let runs = breaks.par_windows(2).with_max_len(1 + breaks.len() / 256).map(
        |run| dispatch!(context.level, simd => prune_run(simd, context, matrix, run[0]..run[1], starts, threshold)),
    );
    Ok(runs.collect::<Result<Vec<_>>>()?.concat())
}

#[inline(always)]
fn prune_run<S: Simd>(
    simd: S,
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
            if !snp.load(index, &planes, samples) {
                continue;
            }
            let mut spare = Snp::default();
            while window.front().is_some_and(|oldest| oldest.index < starts[index]) {
                spare = window.pop_front().expect("just seen");
            }
            for place in (0..window.len()).rev() {
                if snp.is_linked(simd, &window[place], samples, threshold) {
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
