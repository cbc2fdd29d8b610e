//! Whether a file's likelihoods are worth keeping, and writing them if so.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use genotypes::likelihoods::{Coder, EMPTY, values};
use genotypes::{Error, Result};

use crate::likelihoods::Wanted;
use crate::rows::Rows;

/// The choice is made from as many of the first records as hold this many entries, within these limits.
const PROBED_ENTRIES: usize = 2_000_000;
const PROBED_RECORDS: (usize, usize) = (200, 5000);
/// Likelihoods are kept if some sample has this many calls among them, and they leave this much doubt on average:
/// the chance of another genotype if all three are equally common. That is so up to a mean depth of about 8.
const LEAST_CALLS: u32 = 20;
const LEAST_DOUBT: f32 = 0.03;

/// Writes rows of likelihoods for as long as they may be wanted.
pub(crate) struct Keeper<'a> {
    path: &'a Path,
    out: File,
    coder: Coder,
    pub(crate) wanted: Wanted,
    /// For each sample, its calls so far and the sum of their doubt.
    doubts: Vec<(u32, f32)>,
    probed: usize,
    uncalled: usize,
}

impl<'a> Keeper<'a> {
    pub(crate) fn new(path: &'a Path, wanted: Wanted, samples: usize) -> Result<Self> {
        let out = File::options().append(true).open(path).map_err(Error::writing(path))?;
        let (coder, doubts) = (Coder::default(), vec![(0, 0.0); samples]);
        Ok(Self { path, out, coder, wanted, doubts, probed: 0, uncalled: 0 })
    }

    pub(crate) fn add(&mut self, rows: &Rows) -> Result<()> {
        let Some(words) = &rows.words else { return Ok(()) };
        let (samples, summary) = (self.doubts.len(), &rows.summary);
        for (row, words) in words.chunks(samples).enumerate() {
            // A gVCF has many short blocks wherever its depth is low, so those would mislead.
            if self.wanted == Wanted::Either
                && summary.reserved.binary_search_by_key(&row, |own| own.0).is_err()
            {
                self.probe(words, summary.uncalled.binary_search(&row).is_ok());
            }
        }
        if self.wanted != Wanted::Calls {
            self.out.write_all(&self.coder.cells(words)).map_err(Error::writing(self.path))?;
        }
        Ok(())
    }

    /// The table of the cells, if the likelihoods were kept.
    pub(crate) fn finish(self) -> Option<Vec<u32>> {
        (self.chosen() == Wanted::Likelihoods).then(|| self.coder.table())
    }

    fn probe(&mut self, words: &[u32], is_uncalled: bool) {
        for ((calls, doubt), &word) in self.doubts.iter_mut().zip(words).filter(|(_, word)| **word != EMPTY) {
            *calls += 1;
            *doubt += 1.0 - 1.0 / values(word).iter().sum::<f32>();
        }
        self.probed += 1;
        self.uncalled += usize::from(is_uncalled);
        if self.probed >= (PROBED_ENTRIES / words.len()).clamp(PROBED_RECORDS.0, PROBED_RECORDS.1) {
            self.wanted = self.chosen();
        }
    }

    fn chosen(&self) -> Wanted {
        let is_doubtful =
            |&(calls, doubt): &(u32, f32)| calls >= LEAST_CALLS && doubt > LEAST_DOUBT * calls as f32;
        match self.wanted {
            Wanted::Either if 2 * self.uncalled > self.probed || self.doubts.iter().any(is_doubtful) => {
                Wanted::Likelihoods
            }
            Wanted::Either => Wanted::Calls,
            wanted => wanted,
        }
    }
}
