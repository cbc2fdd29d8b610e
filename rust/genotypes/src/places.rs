//! Where a view's calls lie in a larger view, so that a GPU which holds the larger can cut the other out of it.

use std::sync::Arc;

use crate::Matrix;
use crate::matrix::Part;

pub struct Places {
    pub snps: Vec<u32>,
    pub samples: Vec<u32>,
    pub mask: Option<Mask>,
}

/// A fold hides a call if its bits are set in `tape`, at `stored_samples[sample]` calls after the word `starts[snp]`.
pub struct Mask {
    pub tape: Vec<u64>,
    pub starts: Vec<u32>,
    pub stored_samples: Vec<u32>,
}

impl Matrix {
    /// `None` unless `whole` shows every call of this view, and the places of samples are the same at every SNP.
    pub fn places_in(&self, whole: &Matrix) -> Option<Places> {
        let parts = || self.parts.iter().zip(&whole.parts);
        let same_sources = self.parts.len() == whole.parts.len()
            && parts().all(|(part, other)| Arc::ptr_eq(&part.source, &other.source));
        if !same_sources || self.shuffle.is_some() || whole.shuffle.is_some() || whole.fold.is_some() {
            return None;
        }
        let rows = |view: &Matrix| (0..view.snps()).map(|snp| view.row(snp) as u32).collect::<Vec<_>>();
        let samples =
            common(parts().map(|(part, other)| find(&stored_samples(part), &stored_samples(other))))??;
        let mask = match &self.fold {
            None => None,
            Some(fold) => Some(Mask {
                tape: fold.hidden.clone(),
                starts: (0..self.snps()).map(|snp| fold.start(self.row(snp)) as u32).collect(),
                stored_samples: common(self.parts.iter().map(stored_samples))?,
            }),
        };
        Some(Places { snps: find(&rows(self), &rows(whole))?, samples, mask })
    }
}

fn stored_samples(part: &Part) -> Vec<u32> {
    match &part.selection {
        Some(selection) => selection.samples.iter().map(|&sample| sample as u32).collect(),
        None => (0..part.source.samples as u32).collect(),
    }
}

/// The place of each wanted number, if all are there.
fn find(wanted: &[u32], among: &[u32]) -> Option<Vec<u32>> {
    let mut places = vec![None; *among.iter().max()? as usize + 1];
    among.iter().zip(0..).for_each(|(&number, place)| places[number as usize] = Some(place));
    wanted.iter().map(|&number| *places.get(number as usize)?).collect()
}

fn common<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
    values.next().filter(|first| values.all(|value| value == *first))
}
