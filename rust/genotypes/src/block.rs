//! A short run of SNPs, laid out so that either SNPs or samples can be decoded into lanes.

use std::ops::Range;

use fearless_simd::{i32x16, prelude::*};

use crate::lanes::LANES;
use crate::reader::RowReader;
use crate::{LOW_BITS, Matrix, Result};

/// The most SNPs in a block, and the most samples that a kernel takes at once: three tiles fit in L1.
pub const TILE_ROWS: usize = 128;
/// The code of a missing call. The other codes count the allele: 0, 1 or 2.
pub const MISSING: i32 = 3;

/// 16 SNPs by 16 samples: one word a SNP.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Square([i32; LANES]);

#[derive(Default)]
pub struct Block {
    /// By panel of SNPs, then by panel of samples. Padding is missing.
    squares: Vec<Square>,
    stride: usize,
}

/// A place in a block: which SNP is there, and whether A1 is counted rather than A2.
#[derive(Clone, Copy)]
pub struct Slot {
    pub snp: usize,
    pub flipped: bool,
}

/// From .bed coding. `flip` is `LOW_BITS` to count A1, or else 0.
#[inline(always)]
pub(crate) fn codes(word: u64, flip: u64) -> u64 {
    let odd = (word ^ word >> 1) & LOW_BITS;
    (word & LOW_BITS ^ flip & !odd) << 1 | odd
}

impl Block {
    /// Loads a run of SNPs in order, counting A2.
    #[inline(always)]
    pub fn load(&mut self, matrix: &Matrix, snps: Range<usize>) -> Result<()> {
        self.load_slots(matrix, snps.clone(), snps.map(|snp| Slot { snp, flipped: false }))
    }

    /// Loads those of a run of SNPs that are in `slots`, in that order.
    #[inline(always)]
    pub fn load_slots(
        &mut self,
        matrix: &Matrix,
        snps: Range<usize>,
        slots: impl ExactSizeIterator<Item = Slot>,
    ) -> Result<()> {
        self.stride = matrix.samples().div_ceil(2 * LANES) * 2;
        self.squares.resize(slots.len().div_ceil(LANES) * self.stride, Square([!0; LANES]));
        if !slots.len().is_multiple_of(LANES) {
            self.squares[slots.len() / LANES * self.stride..].fill(Square([!0; LANES]));
        }
        let mut reader = RowReader::new(matrix, snps);
        for (place, slot) in slots.enumerate() {
            let (pairs, _) = self.squares[place / LANES * self.stride..][..self.stride].as_chunks_mut::<2>();
            let flip = if slot.flipped { LOW_BITS } else { 0 };
            for (pair, &word) in pairs.iter_mut().zip(reader.row(slot.snp)?) {
                let codes = codes(word, flip);
                pair[0].0[place % LANES] = codes as i32;
                pair[1].0[place % LANES] = (codes >> 32) as i32;
            }
        }
        Ok(())
    }

    /// One panel of SNPs in lanes; rows are the samples from `first_sample`, a multiple of 16, on.
    #[inline(always)]
    pub fn snps_in_lanes(&self, panel: usize, first_sample: usize) -> impl Codes {
        SnpsInLanes(&self.squares[panel * self.stride + first_sample / LANES..])
    }

    /// One panel of samples in lanes; rows are the block's SNPs.
    #[inline(always)]
    pub fn samples_in_lanes(&self, panel: usize) -> impl Codes {
        SamplesInLanes { squares: &self.squares[panel..], stride: self.stride }
    }
}

pub trait Codes: Copy {
    /// The codes of four rows, from row `4 * quad` on.
    fn quad<S: Simd>(self, simd: S, quad: usize) -> [i32x16<S>; 4];
}

#[derive(Clone, Copy)]
struct SnpsInLanes<'a>(&'a [Square]);

impl Codes for SnpsInLanes<'_> {
    #[inline(always)]
    fn quad<S: Simd>(self, simd: S, quad: usize) -> [i32x16<S>; 4] {
        let words = i32x16::load_array_ref(simd, &self.0[quad / 4].0) >> (8 * (quad % 4) as u32);
        [words & 3, (words >> 2) & 3, (words >> 4) & 3, (words >> 6) & 3]
    }
}

#[derive(Clone, Copy)]
struct SamplesInLanes<'a> {
    squares: &'a [Square],
    stride: usize,
}

impl Codes for SamplesInLanes<'_> {
    #[inline(always)]
    fn quad<S: Simd>(self, simd: S, quad: usize) -> [i32x16<S>; 4] {
        let shifts = i32x16::load_array(simd, [0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30]);
        let words = &self.squares[quad / 4 * self.stride].0[4 * (quad % 4)..][..4];
        let mut codes = [shifts; 4];
        for row in 0..4 {
            codes[row] = (i32x16::splat(simd, words[row]) >> shifts) & 3;
        }
        codes
    }
}
