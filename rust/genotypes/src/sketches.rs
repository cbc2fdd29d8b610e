//! Finds the pairs of samples whose sketches, strings of bits, agree more often than chance would have them.

use std::array;

use fearless_simd::{dispatch, prelude::*, u64x8};
use ndarray::Array2;
use rayon::prelude::*;

use crate::{Context, Result};

/// Pairs are judged after each stage of this many words.
pub const STAGE_WORDS: usize = 64;
/// A pair is dropped once its agreement is this many standard deviations short.
const CERTAINTY: f32 = 2.3;
const LANES: usize = 8;
/// The first stage of this many panels stays in the first cache, while all earlier samples pass it.
const PANELS: usize = 4;

/// The first stage of 32 samples, side by side.
type Tile = [[[u64; LANES]; PANELS]; STAGE_WORDS];

struct Search<'a> {
    bits: &'a [u64],
    words: usize,
    /// The most bits that may differ by the end of each stage.
    limits: Vec<u64>,
}

/// The pairs, smaller index first, in which bits that agree may exceed those that differ by `least_agreement` of all.
pub fn similar(context: &Context, bits: &[u64], words: usize, least_agreement: f32) -> Result<Array2<u32>> {
    let limit = |stage: usize| {
        let count = (64 * STAGE_WORDS * stage) as f32;
        ((count * (1.0 - least_agreement) + CERTAINTY * count.sqrt()) / 2.0) as u64
    };
    let search = Search { bits, words, limits: (1..=words / STAGE_WORDS).map(limit).collect() };
    let tiles =
        (0..(bits.len() / words).div_ceil(LANES * PANELS)).into_par_iter().with_max_len(1).map(|tile| {
            context.proceed()?;
            Ok(dispatch!(context.level, simd => search.pairs_with_earlier(simd, tile * LANES * PANELS)))
        });
    Ok(tiles.collect::<Result<Vec<_>>>()?.concat().into())
}

impl Search<'_> {
    #[inline(always)]
    fn stages(&self, sample: usize) -> &[[u64; STAGE_WORDS]] {
        self.bits[sample * self.words..][..self.words].as_chunks().0
    }

    #[inline(always)]
    fn pairs_with_earlier<S: Simd>(&self, simd: S, first: usize) -> Vec<[u32; 2]> {
        let end = (self.bits.len() / self.words).min(first + LANES * PANELS);
        let member = |panel: usize, lane: usize| (first + panel * LANES + lane).min(end - 1);
        let tile: Tile = array::from_fn(|word| {
            array::from_fn(|panel| array::from_fn(|lane| self.stages(member(panel, lane))[0][word]))
        });
        let mut pairs = vec![];
        for a in 0..end {
            let mut counts = [u64x8::splat(simd, 0); PANELS];
            for (&own, others) in self.stages(a)[0].iter().zip(&tile) {
                for panel in 0..PANELS {
                    counts[panel] += (u64x8::load_array_ref(simd, &others[panel]) ^ own).count_ones();
                }
            }
            let (mut differing, mut passed) = ([[0; LANES]; PANELS], 0);
            for panel in 0..PANELS {
                counts[panel].store_array(&mut differing[panel]);
                passed |= counts[panel].simd_le(self.limits[0]).to_bitmask() << (panel * LANES);
            }
            while passed != 0 {
                let place = passed.trailing_zeros() as usize;
                passed &= passed - 1;
                let b = first + place;
                if a < b && b < end && self.passes_later_stages(a, b, differing.as_flattened()[place]) {
                    pairs.push([a as u32, b as u32]);
                }
            }
        }
        pairs
    }

    #[inline(always)]
    fn passes_later_stages(&self, a: usize, b: usize, mut differing: u64) -> bool {
        for ((a, b), &limit) in self.stages(a).iter().zip(self.stages(b)).zip(&self.limits).skip(1) {
            differing += a.iter().zip(b).map(|(a, b)| u64::from((a ^ b).count_ones())).sum::<u64>();
            if differing > limit {
                return false;
            }
        }
        true
    }
}
