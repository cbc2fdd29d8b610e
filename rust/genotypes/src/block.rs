//! A short run of SNPs, laid out so that either SNPs or samples can be decoded into lanes.

use std::ops::Range;

use fearless_simd::{Level, dispatch, i32x16, prelude::*, u64x8};

use crate::lanes::LANES;
use crate::likelihoods::{EMPTY, flipped};
use crate::reader::RowReader;
use crate::{LOW_BITS, Matrix, Result};

/// The most SNPs in a block, and the most samples that a kernel takes at once.
pub const TILE_ROWS: usize = 128;
/// The code of a missing call. The other codes count the allele: 0, 1 or 2.
pub const MISSING: i32 = 3;

/// 16 SNPs by 16 samples: one word a SNP.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Square([i32; LANES]);

#[derive(Default)]
pub struct Block {
    /// By panel of samples, then by panel of SNPs. Padding is missing.
    squares: Vec<Square>,
    stride: usize,
}

/// From .bed coding. `flip` is `LOW_BITS` to count A1, or else 0.
#[inline(always)]
pub(crate) fn codes(word: u64, flip: u64) -> u64 {
    let odd = (word ^ word >> 1) & LOW_BITS;
    (word & LOW_BITS ^ flip & !odd) << 1 | odd
}

impl Block {
    /// Loads a run of SNPs in order, counting A2.
    pub fn load(&mut self, matrix: &Matrix, snps: Range<usize>) -> Result<()> {
        let order: Vec<_> = snps.clone().collect();
        dispatch!(Level::new(), simd => self.load_in_order(simd, matrix, snps, &order, &[]))
    }

    /// Loads those of a run of SNPs that are in `order`. A set bit of a panel's `flips` counts A1 in that lane.
    #[inline(always)]
    pub fn load_in_order<S: Simd>(
        &mut self,
        simd: S,
        matrix: &Matrix,
        snps: Range<usize>,
        order: &[usize],
        flips: &[u16],
    ) -> Result<()> {
        let sample_panels = matrix.samples().div_ceil(LANES);
        self.stride = order.len().div_ceil(LANES);
        self.squares.resize(sample_panels * self.stride, Square([!0; LANES]));
        // A panel's rows, cut into runs of 16 words. Turning the 16 runs of one place gives 16 squares.
        let mut places = vec![[Square([!0; LANES]); LANES]; sample_panels.div_ceil(LANES)];
        let mut reader = RowReader::new(matrix, snps);
        for (panel, snps) in order.chunks(LANES).enumerate() {
            for lane in 0..LANES {
                let words = match snps.get(lane) {
                    Some(&snp) => reader.row(snp)?,
                    None => &[],
                };
                let (runs, last) = words.as_chunks::<{ LANES / 2 }>();
                let mut padded = [LOW_BITS; LANES / 2];
                for index in 0..LANES / 2 {
                    padded[index] = last.get(index).copied().unwrap_or(LOW_BITS);
                }
                let flip =
                    if flips.get(panel).is_some_and(|flips| flips >> lane & 1 == 1) { LOW_BITS } else { 0 };
                for (index, place) in places.iter_mut().enumerate() {
                    let mut run = *runs.get(index).unwrap_or(&padded);
                    for word in &mut run {
                        *word = codes(*word, flip);
                    }
                    u64x8::load_array(simd, run).bitcast::<i32x16<S>>().store_array(&mut place[lane].0);
                }
            }
            let mut squares = self.squares[panel..].iter_mut().step_by(self.stride);
            for place in &places {
                for (word, square) in transposed(simd, place).into_iter().zip(&mut squares) {
                    word.store_array(&mut square.0);
                }
            }
        }
        Ok(())
    }

    /// One panel of SNPs in lanes; rows are the samples from `first_sample`, a multiple of 16, on.
    #[inline(always)]
    pub fn snps_in_lanes(&self, panel: usize, first_sample: usize) -> impl Codes {
        SnpsInLanes {
            squares: &self.squares[first_sample / LANES * self.stride + panel..],
            stride: self.stride,
        }
    }

    /// One panel of samples in lanes; rows are the block's SNPs.
    #[inline(always)]
    pub fn samples_in_lanes(&self, panel: usize) -> impl Codes {
        SamplesInLanes(&self.squares[panel * self.stride..][..self.stride])
    }
}

/// The same for genotype likelihoods. Its codes are the words of [`crate::likelihoods`].
#[derive(Default)]
pub struct LikelihoodBlock {
    /// By panel of samples, then by panel of SNPs: a row for each SNP, and a row for each sample.
    by_sample: Vec<[Square; LANES]>,
    by_snp: Vec<[Square; LANES]>,
    stride: usize,
}

impl LikelihoodBlock {
    pub(crate) const ENTRY_BITS: usize = 64;

    /// As [`Block::load_in_order`].
    #[inline(always)]
    pub fn load_in_order<S: Simd>(
        &mut self,
        simd: S,
        matrix: &Matrix,
        snps: Range<usize>,
        order: &[usize],
        flips: &[u16],
    ) -> Result<()> {
        let (sample_panels, empty) = (matrix.samples().div_ceil(LANES), [Square([0; LANES]); LANES]);
        self.stride = order.len().div_ceil(LANES);
        self.by_sample.resize(sample_panels * self.stride, empty);
        self.by_snp.resize(sample_panels * self.stride, empty);
        let (mut reader, mut words) = (RowReader::new(matrix, snps), vec![]);
        for row in 0..self.stride * LANES {
            match order.get(row) {
                Some(&snp) => reader.likelihoods(snp, &mut words)?,
                None => words.fill(EMPTY),
            }
            if flips[row / LANES] >> (row % LANES) & 1 == 1 {
                for word in &mut words {
                    *word = flipped(*word);
                }
            }
            let squares = self.by_sample[row / LANES..].iter_mut().step_by(self.stride);
            for (square, words) in squares.zip(words.as_chunks::<LANES>().0) {
                square[row % LANES] = Square(words.map(u32::cast_signed));
            }
        }
        for (by_snp, by_sample) in self.by_snp.iter_mut().zip(&self.by_sample) {
            for (words, row) in transposed(simd, by_sample).into_iter().zip(by_snp) {
                words.store_array(&mut row.0);
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn snps_in_lanes(&self, panel: usize, first_sample: usize) -> impl Codes {
        Words { squares: &self.by_snp[first_sample / LANES * self.stride + panel..], stride: self.stride }
    }

    #[inline(always)]
    pub fn samples_in_lanes(&self, panel: usize) -> impl Codes {
        Words { squares: &self.by_sample[panel * self.stride..], stride: 1 }
    }
}

#[inline(always)]
fn transposed<S: Simd>(simd: S, squares: &[Square; LANES]) -> [i32x16<S>; LANES] {
    let mut rows = [i32x16::splat(simd, 0); LANES];
    for row in 0..LANES {
        rows[row] = i32x16::load_array_ref(simd, &squares[row].0);
    }
    for _ in 0..LANES.ilog2() {
        let old = rows;
        for row in 0..LANES / 2 {
            (rows[2 * row], rows[2 * row + 1]) = old[row].interleave(old[row + LANES / 2]);
        }
    }
    rows
}

pub trait Codes: Copy {
    const ARE_LIKELIHOODS: bool = false;

    /// The codes of four rows, from row `4 * quad` on.
    fn quad<S: Simd>(self, simd: S, quad: usize) -> [i32x16<S>; 4];
}

#[derive(Clone, Copy)]
struct SnpsInLanes<'a> {
    squares: &'a [Square],
    stride: usize,
}

impl Codes for SnpsInLanes<'_> {
    #[inline(always)]
    fn quad<S: Simd>(self, simd: S, quad: usize) -> [i32x16<S>; 4] {
        let words =
            i32x16::load_array_ref(simd, &self.squares[quad / 4 * self.stride].0) >> (8 * (quad % 4) as u32);
        [words & 3, (words >> 2) & 3, (words >> 4) & 3, (words >> 6) & 3]
    }
}

#[derive(Clone, Copy)]
struct Words<'a> {
    squares: &'a [[Square; LANES]],
    stride: usize,
}

impl Codes for Words<'_> {
    const ARE_LIKELIHOODS: bool = true;

    #[inline(always)]
    fn quad<S: Simd>(self, simd: S, quad: usize) -> [i32x16<S>; 4] {
        let rows = &self.squares[quad / 4 * self.stride][4 * (quad % 4)..][..4];
        let mut words = [i32x16::splat(simd, 0); 4];
        for row in 0..4 {
            words[row] = i32x16::load_array_ref(simd, &rows[row].0);
        }
        words
    }
}

#[derive(Clone, Copy)]
struct SamplesInLanes<'a>(&'a [Square]);

impl Codes for SamplesInLanes<'_> {
    #[inline(always)]
    fn quad<S: Simd>(self, simd: S, quad: usize) -> [i32x16<S>; 4] {
        let shifts = i32x16::load_array(simd, [0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30]);
        let words = &self.0[quad / 4].0[4 * (quad % 4)..][..4];
        let mut codes = [shifts; 4];
        for row in 0..4 {
            codes[row] = (i32x16::splat(simd, words[row]) >> shifts) & 3;
        }
        codes
    }
}
