//! Packed genotypes in slabs of SNPs. Those that fit stay on the card, and the rest are sent for each sweep.

use std::ops::Range;
use std::sync::Arc;

use genotypes::{Context, Matrix, transfer};

use crate::pass::Buffer;
use crate::{Card, Result};

const SLAB_BYTES: usize = 256 << 20;
/// Of the free memory: the most for one slab, and for all that stay. The rest is for a sweep's sums.
const SLAB_SHARE: f64 = 0.1;
const RESIDENT_SHARE: f64 = 0.7;

pub struct Calls {
    pub(crate) card: Arc<Card>,
    pub(crate) matrix: Matrix,
    /// In a row, of 32 calls each.
    pub(crate) words: usize,
    slab_snps: usize,
    resident: Vec<Buffer<u64>>,
}

impl Calls {
    pub fn upload(context: &Context, card: Arc<Card>, matrix: Matrix) -> Result<Self> {
        let (words, free) = (matrix.samples().div_ceil(32).max(1), card.free_bytes()? as f64);
        let slab_snps = (SLAB_BYTES.min((SLAB_SHARE * free) as usize) / (8 * words)).max(1);
        let mut calls = Self { card, matrix, words, slab_snps, resident: vec![] };
        for snps in calls.slabs().take_while(|snps| ((8 * words * snps.end) as f64) < RESIDENT_SHARE * free) {
            calls.resident.push(calls.send(context, snps)?);
        }
        Ok(calls)
    }

    /// Samples and SNPs.
    pub fn shape(&self) -> (usize, usize) {
        (self.matrix.samples(), self.matrix.snps())
    }

    pub fn resident_snps(&self) -> usize {
        self.matrix.snps().min(self.resident.len() * self.slab_snps)
    }

    fn slabs(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let (snps, step) = (self.matrix.snps(), self.slab_snps);
        (0..snps).step_by(step).map(move |first| first..snps.min(first + step))
    }

    fn send(&self, context: &Context, snps: Range<usize>) -> Result<Buffer<u64>> {
        let rows = transfer::code_rows(context, &self.matrix.select_snps(&snps.collect::<Vec<_>>()))?;
        Buffer::of(&self.card, rows.as_slice().expect("a new array is in C order"))
    }

    /// Visits runs of at most `most` SNPs in order, each with the address of its first row.
    pub(crate) fn each_chunk(
        &self,
        context: &Context,
        most: usize,
        mut visit: impl FnMut(Range<usize>, u64) -> Result<()>,
    ) -> Result<()> {
        for (index, snps) in self.slabs().enumerate() {
            let sent =
                (index >= self.resident.len()).then(|| self.send(context, snps.clone())).transpose()?;
            let slab = sent.as_ref().unwrap_or_else(|| &self.resident[index]);
            for first in snps.clone().step_by(most) {
                context.proceed()?;
                visit(first..snps.end.min(first + most), slab.at((first - snps.start) * self.words))?;
            }
        }
        Ok(())
    }
}
