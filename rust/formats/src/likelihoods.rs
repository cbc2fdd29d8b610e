//! The likelihoods of a VCF or BCF record, and whether a file's are worth keeping.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use genotypes::likelihoods::{Coder, EMPTY, values, word};
use genotypes::{Error, Result};

use crate::calls::Counted;
use crate::rows::Rows;

/// The choice is made from as many of the first records as hold this many entries, within these limits.
const PROBED_ENTRIES: usize = 2_000_000;
const PROBED_RECORDS: (usize, usize) = (200, 5000);
/// Likelihoods are kept if some sample has this many calls among them, and they leave this much doubt on average:
/// the chance of another genotype if all three are equally common. That is so up to a mean depth of about 8.
const LEAST_CALLS: u32 = 20;
const LEAST_DOUBT: f32 = 0.03;

/// The fields that hold likelihoods, the more exact first, and what turns their values into natural logarithms.
pub(crate) const FIELDS: [(&str, f32); 2] =
    [("GL", std::f32::consts::LN_10), ("PL", -0.1 * std::f32::consts::LN_10)];

#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    Calls,
    Likelihoods,
    /// The likelihoods if the calls are in doubt or absent.
    Either,
}

/// The word of one sample's list of logarithms, or `None` if that is no whole list for these alleles.
///
/// VCF 4.3, section 1.6.2: the genotype j/k with j ≤ k is at k(k + 1)/2 + j. A haploid has a value for each allele.
#[inline(always)]
pub(crate) fn from_logarithms(list: impl Iterator<Item = Option<f32>>, counted: Counted) -> Option<u32> {
    let (allele, alleles) = (counted.alternate.max(1) as usize, counted.highest as usize + 1);
    let mixed = allele * (allele + 1) / 2;
    let (places, mut found) = ([mixed + allele, mixed, 0, allele], [0.0; 4]);
    let (mut count, mut most) = (0, f32::NEG_INFINITY);
    for value in list {
        let value = value.filter(|value| *value < f32::INFINITY)?;
        for (found, place) in found.iter_mut().zip(places) {
            *found = if place == count { value } else { *found };
        }
        (count, most) = (count + 1, most.max(value));
    }
    let [alternate, both, reference, haploid] = found.map(|value| value - most);
    let triple = match count {
        _ if allele >= alleles => return None,
        _ if count == alleles * (alleles + 1) / 2 => [alternate.exp(), both.exp(), reference.exp()],
        // These make the likelihood linear in the frequency, as that of one allele is.
        _ if count == alleles => [haploid.exp(), haploid.exp().midpoint(reference.exp()), reference.exp()],
        _ => return None,
    };
    // The reads show a third allele, if the likeliest genotype is none of these.
    Some(if triple.contains(&1.0) { word(triple) } else { EMPTY })
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_read_by_its_alleles() {
        let read = |list: &[f32], alternate, highest| {
            from_logarithms(list.iter().map(|value| Some(value.ln())), Counted { alternate, highest })
        };
        assert_eq!(read(&[1.0, 0.5, 0.0], 1, 1), Some(word([0.0, 0.5, 1.0])));
        assert_eq!(read(&[1.0, 0.0], 1, 1), Some(word([0.0, 0.5, 1.0])));
        assert_eq!(read(&[0.5, 0.1, 0.1, 1.0, 0.1, 0.0], 2, 2), Some(word([0.0, 1.0, 0.5])));
        assert_eq!(read(&[0.5, 0.1, 0.1, 1.0, 0.1, 0.0], 1, 2), Some(EMPTY));
        assert_eq!(read(&[1.0, 0.5, 0.5, 0.0], 1, 1), None);
    }
}
