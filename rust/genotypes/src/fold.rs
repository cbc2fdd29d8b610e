//! Cross-validation masks, applied as rows are read.

use fastrand::Rng;

use crate::{LOW_BITS, WORD_CALLS};

/// Places in the tape at which a SNP's mask may start.
const STARTS: usize = 8192;

/// One of `count` random parts of the calls. The same seed and count give disjoint parts that cover all.
#[derive(Clone, Copy)]
pub struct Fold {
    pub index: u32,
    pub count: u32,
    pub seed: u64,
    /// Whether the fold's calls are the only ones read, rather than the ones hidden.
    pub held_out: bool,
}

/// A tape of random masks. Each SNP reads it from its own start, which costs one load a word.
pub(crate) struct FoldMask {
    pub(crate) hidden: Vec<u64>,
    seed: u64,
}

impl FoldMask {
    pub(crate) fn new(fold: Fold, samples: usize) -> Self {
        let mut rng = Rng::with_seed(fold.seed);
        let mut hide_call = || (rng.u32(..fold.count) == fold.index) != fold.held_out;
        let hidden = (0..STARTS + samples.div_ceil(WORD_CALLS))
            .map(|_| (0..WORD_CALLS).fold(0, |word, _| (word << 2) | (3 * u64::from(hide_call()))))
            .collect();
        Self { hidden, seed: fold.seed }
    }

    pub(crate) fn start(&self, snp: usize) -> usize {
        crate::row_rng(snp, self.seed).u32(..STARTS as u32) as usize
    }

    pub(crate) fn apply(&self, snp: usize, row: &mut [u64]) {
        for (word, hidden) in row.iter_mut().zip(&self.hidden[self.start(snp)..]) {
            *word = *word & !hidden | LOW_BITS & hidden;
        }
    }
}
