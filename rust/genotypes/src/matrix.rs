//! A view of one or more sources: chosen SNPs, chosen samples, a fold mask and a shuffle. No call is copied.

use std::sync::Arc;

use crate::fold::FoldMask;
use crate::selection::Selection;
use crate::shuffle::Shuffle;
use crate::{Fold, Result, Source};

#[derive(Clone)]
pub struct Matrix {
    pub(crate) parts: Vec<Part>,
    /// Row numbers across all parts; `None` is every row in order.
    pub(crate) rows: Option<Arc<[usize]>>,
    samples: usize,
    pub(crate) fold: Option<Arc<FoldMask>>,
    pub(crate) shuffle: Option<Shuffle>,
}

#[derive(Clone)]
pub(crate) struct Part {
    pub(crate) source: Arc<Source>,
    /// Beside a source of likelihoods, the calls that its file gave for the same rows.
    pub(crate) calls: Option<Arc<Source>>,
    pub(crate) selection: Option<Arc<Selection>>,
    pub(crate) first_row: usize,
}

impl From<Source> for Matrix {
    fn from(source: Source) -> Self {
        let samples = source.samples;
        let parts = vec![Part { source: Arc::new(source), calls: None, selection: None, first_row: 0 }];
        Self { parts, rows: None, samples, fold: None, shuffle: None }
    }
}

impl Matrix {
    /// Puts the SNPs of plain views with equally many samples one after another.
    pub fn stack(views: &[Matrix]) -> Self {
        let samples = views[0].samples;
        let (mut parts, mut rows, mut offset) = (vec![], vec![], 0);
        for view in views {
            assert!(view.samples == samples && view.fold.is_none() && view.shuffle.is_none());
            rows.extend((0..view.snps()).map(|snp| offset + view.row(snp)));
            parts.extend(
                view.parts.iter().map(|part| Part { first_row: offset + part.first_row, ..part.clone() }),
            );
            offset += view.stored_rows();
        }
        Self { parts, rows: Some(rows.into()), samples, fold: None, shuffle: None }
    }

    pub fn snps(&self) -> usize {
        self.rows.as_ref().map_or_else(|| self.stored_rows(), |rows| rows.len())
    }

    pub fn samples(&self) -> usize {
        self.samples
    }

    /// If so, its calls are the likeliest genotypes, and any part that has only calls counts as certain.
    pub fn has_likelihoods(&self) -> bool {
        self.shuffle.is_none() && self.parts.iter().any(|part| part.source.table.is_some())
    }

    /// Likelihoods that keep these calls beside them, if each is one whole source, and of one shape.
    pub fn with_calls(&self, calls: &Self) -> Option<Self> {
        let whole = |view: &Self| match &view.parts[..] {
            [part @ Part { selection: None, .. }] if view.rows.is_none() => Some(part.clone()),
            _ => None,
        };
        let parts = vec![Part { calls: Some(whole(calls)?.source), ..whole(self)? }];
        ((self.snps(), self.samples) == (calls.snps(), calls.samples)).then(|| Self { parts, ..self.clone() })
    }

    /// The same view of the calls, unless some likelihoods have none beside them.
    pub fn called(&self) -> Option<Self> {
        let called = |part: &Part| match part.source.table {
            Some(_) => Some(Part { source: part.calls.clone()?, calls: None, ..part.clone() }),
            None => Some(part.clone()),
        };
        Some(Self { parts: self.parts.iter().map(called).collect::<Option<_>>()?, ..self.clone() })
    }

    pub fn select_snps(&self, snps: &[usize]) -> Self {
        Self { rows: Some(snps.iter().map(|&snp| self.row(snp)).collect()), ..self.clone() }
    }

    pub fn select_samples(&self, samples: &[usize]) -> Self {
        let narrow = |old: &mut Option<Arc<Selection>>| {
            let stored = |&sample: &usize| old.as_ref().map_or(sample, |old| old.samples[sample]);
            *old = Some(Arc::new(Selection::new(samples.iter().map(stored).collect())));
        };
        let mut view = Self { samples: samples.len(), ..self.clone() };
        match &mut view.shuffle {
            Some(shuffle) => narrow(&mut shuffle.then),
            None => view.parts.iter_mut().for_each(|part| narrow(&mut part.selection)),
        }
        view
    }

    /// Each SNP's calls dealt at random among the samples of a view that is not shuffled already.
    pub fn shuffled(&self, seed: u64) -> Option<Self> {
        let shuffle = Some(Shuffle { seed, samples: self.samples, then: None });
        self.shuffle.is_none().then(|| Self { shuffle, ..self.clone() })
    }

    /// The mask belongs to the stored calls, so every view of the same sources hides the same ones.
    pub fn masked(&self, fold: Fold) -> Self {
        let widest = self.parts.iter().map(|part| part.source.samples).max().unwrap_or(0);
        Self { fold: Some(Arc::new(FoldMask::new(fold, widest))), ..self.clone() }
    }

    /// Fails if a file is no longer the size that it was opened at.
    pub fn check_sources(&self) -> Result<()> {
        self.parts.iter().try_for_each(|part| part.source.check_size())
    }

    pub(crate) fn row(&self, snp: usize) -> usize {
        self.rows.as_ref().map_or(snp, |rows| rows[snp])
    }

    pub(crate) fn part_of(&self, row: usize) -> &Part {
        &self.parts[self.parts.partition_point(|part| part.first_row <= row) - 1]
    }

    fn stored_rows(&self) -> usize {
        self.parts.last().map_or(0, |part| part.first_row + part.source.snps)
    }
}
