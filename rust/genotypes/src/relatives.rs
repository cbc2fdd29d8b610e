//! The bit counts behind the KING-robust kinship of pairs of samples.
//!
//! For unrelated samples of one population, SNPs at which both are heterozygous are twice as common as those at
//! which they are opposite homozygotes, whatever the allele frequencies. The excess measures kinship.

use std::ops::Range;

use fearless_simd::dispatch;
use ndarray::Array2;
use rayon::prelude::*;

use crate::reader::RowReader;
use crate::{Context, LOW_BITS, Matrix, Result, WORD_CALLS};

const WORDS: usize = 16;
const STRETCH_SNPS: usize = 64 * WORDS;
/// The screen drops a pair once its excess is this many standard deviations short.
const CERTAINTY: f32 = 2.5;
const TILE_SAMPLES: usize = 64;

/// One sample's calls at a run of SNPs, a bit for each. A missing call has no bit in any plane.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Stretch {
    heterozygous: [u64; WORDS],
    homozygous: [u64; WORDS],
    /// Set for two copies of A2.
    second: [u64; WORDS],
}

#[inline(always)]
fn count(bits: impl Fn(usize) -> u64) -> u32 {
    (0..WORDS).map(|word| u64::from(bits(word).count_ones())).sum::<u64>() as u32
}

impl Stretch {
    /// The SNPs at which both are heterozygous, and those at which they are opposite homozygotes.
    #[inline(always)]
    fn shared(&self, other: &Self) -> [u32; 2] {
        [
            count(|w| self.heterozygous[w] & other.heterozygous[w]),
            count(|w| self.homozygous[w] & other.homozygous[w] & (self.second[w] ^ other.second[w])),
        ]
    }

    /// Its heterozygotes where the other is called.
    #[inline(always)]
    fn heterozygotes(&self, other: &Self) -> u32 {
        count(|w| self.heterozygous[w] & (other.heterozygous[w] | other.homozygous[w]))
    }
}

/// Turns a 64 × 64 matrix of bits about its diagonal.
fn transpose(rows: &mut [u64; 64]) {
    let (mut step, mut mask) = (32, u64::from(u32::MAX));
    while step > 0 {
        for row in (0..64).filter(|row| row & step == 0) {
            let swapped = (rows[row] >> step ^ rows[row + step]) & mask;
            rows[row] ^= swapped << step;
            rows[row + step] ^= swapped;
        }
        step /= 2;
        mask ^= mask << step;
    }
}

/// A stretch for each sample, from the SNP `first` on.
fn by_sample(context: &Context, matrix: &Matrix, first: usize) -> Result<Vec<Stretch>> {
    context.proceed()?;
    let snps = first..matrix.snps().min(first + STRETCH_SNPS);
    let width = matrix.samples().div_ceil(WORD_CALLS);
    let mut rows = vec![LOW_BITS; STRETCH_SNPS * width];
    let mut reader = RowReader::new(matrix, snps.clone());
    for (snp, row) in snps.zip(rows.chunks_exact_mut(width)) {
        row.copy_from_slice(reader.row(snp)?);
    }
    let mut stretches = vec![Stretch::default(); matrix.samples()];
    stretches.par_chunks_mut(WORD_CALLS).enumerate().for_each(|(column, stretches)| {
        for word in 0..WORDS {
            let mut bits = std::array::from_fn(|snp| rows[(64 * word + snp) * width + column]);
            transpose(&mut bits);
            for (stretch, &[low, high]) in stretches.iter_mut().zip(bits.as_chunks().0) {
                stretch.heterozygous[word] = high & !low;
                stretch.homozygous[word] = !(high ^ low);
                stretch.second[word] = high & low;
            }
        }
    });
    Ok(stretches)
}

struct Screen {
    /// By run of SNPs, then by sample.
    stretches: Vec<Vec<Stretch>>,
    /// Each sample's heterozygotes, and the share of SNPs that it has called, in each run.
    totals: Vec<Vec<[f32; 2]>>,
    least_kinship: f32,
}

impl Screen {
    #[inline(always)]
    fn passes(&self, a: usize, b: usize) -> bool {
        let (mut shortfall, mut variance) = (0.0, 0.0);
        for (stretches, totals) in self.stretches.iter().zip(&self.totals) {
            let [both, opposite] = stretches[a].shared(&stretches[b]).map(|count| count as f32);
            let heterozygotes = totals[a][0] * totals[b][1] + totals[b][0] * totals[a][1];
            shortfall += self.least_kinship * heterozygotes - (both - 2.0 * opposite);
            variance += both + 4.0 * opposite;
            if shortfall > 0.0 && shortfall * shortfall > CERTAINTY * CERTAINTY * variance {
                return false;
            }
        }
        variance > 0.0
    }

    #[inline(always)]
    fn pairs_with_earlier(&self, samples: Range<usize>) -> Vec<[u32; 2]> {
        let mut pairs = vec![];
        for a in 0..samples.end {
            for b in samples.start.max(a + 1)..samples.end {
                if self.passes(a, b) {
                    pairs.push([a as u32, b as u32]);
                }
            }
        }
        pairs
    }
}

/// The pairs, smaller index first, that may have at least this kinship. All of the view is held in memory.
pub fn screen(context: &Context, matrix: &Matrix, least_kinship: f32) -> Result<Array2<u32>> {
    let firsts = (0..matrix.snps()).step_by(STRETCH_SNPS);
    let stretches =
        firsts.clone().map(|first| by_sample(context, matrix, first)).collect::<Result<Vec<_>>>()?;
    let totals = firsts.zip(&stretches).map(|(first, stretches)| {
        let snps = STRETCH_SNPS.min(matrix.snps() - first) as f32;
        let totals = |s: &Stretch| {
            [s.heterozygotes(s) as f32, count(|w| s.heterozygous[w] | s.homozygous[w]) as f32 / snps]
        };
        stretches.iter().map(totals).collect()
    });
    let screen = Screen { totals: totals.collect(), stretches, least_kinship };
    let tiles = (0..matrix.samples().div_ceil(TILE_SAMPLES)).into_par_iter().with_max_len(1).map(|tile| {
        context.proceed()?;
        let samples = tile * TILE_SAMPLES..matrix.samples().min((tile + 1) * TILE_SAMPLES);
        Ok(dispatch!(context.level, _ => screen.pairs_with_earlier(samples)))
    });
    Ok(tiles.collect::<Result<Vec<_>>>()?.concat().into())
}

/// For each pair, over the SNPs called in both: double heterozygotes, opposite homozygotes, each one's
/// heterozygotes, and all of them.
pub fn pair_counts(context: &Context, matrix: &Matrix, pairs: &[[u32; 2]]) -> Result<Array2<u32>> {
    let mut counts = vec![[0; 5]; pairs.len()];
    for first in (0..matrix.snps()).step_by(STRETCH_SNPS) {
        let stretches = by_sample(context, matrix, first)?;
        counts.par_chunks_mut(1024).zip(pairs.par_chunks(1024)).for_each(|(counts, pairs)| {
            dispatch!(context.level, _ => add_counts(&stretches, pairs, counts));
        });
    }
    Ok(counts.into())
}

/// Samples × samples: the SNPs that are called in both.
pub fn shared_calls(context: &Context, matrix: &Matrix) -> Result<Array2<u32>> {
    const RUN_SNPS: usize = 8 * STRETCH_SNPS;
    let samples = matrix.samples();
    let mut counts = vec![0; samples * samples];
    for start in (0..matrix.snps()).step_by(RUN_SNPS) {
        let mut called = vec![[[0; WORDS]; RUN_SNPS / STRETCH_SNPS]; samples];
        for (place, first) in (start..matrix.snps().min(start + RUN_SNPS)).step_by(STRETCH_SNPS).enumerate() {
            for (called, stretch) in called.iter_mut().zip(by_sample(context, matrix, first)?) {
                called[place] = std::array::from_fn(|w| stretch.heterozygous[w] | stretch.homozygous[w]);
            }
        }
        let tiles = counts.par_chunks_mut(TILE_SAMPLES * samples).zip(called.par_chunks(TILE_SAMPLES));
        tiles.enumerate().with_max_len(1).for_each(|(tile, (counts, own))| {
            let earlier = &called[..tile * TILE_SAMPLES + own.len()];
            dispatch!(context.level, _ => add_shared(own, earlier, counts));
        });
    }
    for a in 0..samples {
        (a + 1..samples).for_each(|b| counts[a * samples + b] = counts[b * samples + a]);
    }
    Ok(Array2::from_shape_vec((samples, samples), counts).expect("sized above"))
}

#[inline(always)]
fn add_shared<const RUN: usize>(
    own: &[[[u64; WORDS]; RUN]],
    others: &[[[u64; WORDS]; RUN]],
    counts: &mut [u32],
) {
    let samples = counts.len() / own.len();
    for (column, other) in others.iter().enumerate() {
        for (row, own) in own.iter().enumerate() {
            let words = own.as_flattened().iter().zip(other.as_flattened());
            counts[row * samples + column] +=
                words.map(|(a, b)| u64::from((a & b).count_ones())).sum::<u64>() as u32;
        }
    }
}

#[inline(always)]
fn add_counts(stretches: &[Stretch], pairs: &[[u32; 2]], counts: &mut [[u32; 5]]) {
    for (counts, pair) in counts.iter_mut().zip(pairs) {
        let [a, b] = pair.map(|sample| &stretches[sample as usize]);
        let [both, opposite] = a.shared(b);
        let called = count(|w| (a.heterozygous[w] | a.homozygous[w]) & (b.heterozygous[w] | b.homozygous[w]));
        let found = [both, opposite, a.heterozygotes(b), b.heterozygotes(a), called];
        counts.iter_mut().zip(found).for_each(|(count, found)| *count += found);
    }
}
