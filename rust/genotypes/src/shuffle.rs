//! Each SNP's calls in a random order of its own, made again whenever the row is read.

use std::sync::Arc;

use fastrand::Rng;

use crate::selection::Selection;
use crate::{LOW_BITS, WORD_CALLS};

#[derive(Clone)]
pub(crate) struct Shuffle {
    pub(crate) seed: u64,
    pub(crate) samples: usize,
    /// Samples that were chosen after shuffling.
    pub(crate) then: Option<Arc<Selection>>,
}

impl Shuffle {
    /// `row` is filled up with missing calls. `codes` is scratch.
    #[inline(always)]
    pub(crate) fn apply(&self, mut rng: Rng, row: &mut [u64], codes: &mut Vec<u8>) {
        let count = |bits: fn(u64) -> u64| {
            row.iter().map(|&word| (bits(word) & LOW_BITS).count_ones() as usize).sum()
        };
        let mut counts: [usize; 4] =
            [count(|w| !(w | w >> 1)), 0, count(|w| !w & w >> 1), count(|w| w & w >> 1)];
        counts[1] = self.samples - counts.iter().sum::<usize>();
        // Fisher and Yates's shuffle from the inside out, which has nothing to do for the commonest call.
        let commonest = (0..4).max_by_key(|&code| counts[code]).expect("there are four");
        codes.clear();
        codes.resize(row.len() * WORD_CALLS, commonest as u8);
        let mut filled = counts[commonest];
        for code in (0..4).filter(|&code| code != commonest) {
            for last in filled..filled + counts[code] {
                let place = ((u128::from(rng.u64(..)) * (last as u128 + 1)) >> 64) as usize;
                codes[last] = codes[place];
                codes[place] = code as u8;
            }
            filled += counts[code];
        }
        for (word, codes) in row.iter_mut().zip(codes.as_chunks::<WORD_CALLS>().0) {
            *word =
                u64::from_le_bytes(std::array::from_fn(|byte| crate::pack_four(codes.as_chunks().0[byte])));
        }
    }
}
