//! The one place where a view's rows are fetched, masked and cut to its samples.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

use crate::lanes::LANES;
use crate::likelihoods::{CELLS, EMPTY};
use crate::matrix::Part;
use crate::selection::Selection;
use crate::{LOW_BITS, Matrix, Result, WORD_CALLS};

/// Unwanted bytes worth reading through, to save a request to the file system.
const MAX_GAP_BYTES: usize = 32 << 10;

thread_local! {
    /// Passed from one reader to the next. Dask's workers set malloc to unmap what is freed, and faulting
    /// in a new window for each block would slow a sweep by a fifth.
    static WINDOW: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// Reads a short run of a view's SNPs, in any order.
pub(crate) struct RowReader<'a> {
    matrix: &'a Matrix,
    snps: Range<usize>,
    window: Vec<u8>,
    window_rows: Range<usize>,
    words: Vec<u64>,
    spare: Vec<u64>,
    codes: Vec<u8>,
}

impl<'a> RowReader<'a> {
    pub(crate) fn new(matrix: &'a Matrix, snps: Range<usize>) -> Self {
        let window = WINDOW.take();
        Self { matrix, snps, window, window_rows: 0..0, words: vec![], spare: vec![], codes: vec![] }
    }

    /// One SNP in .bed coding, with the last word filled up with missing calls.
    #[inline(always)]
    pub(crate) fn row(&mut self, snp: usize) -> Result<&[u64]> {
        let (row, part) = self.fetch(snp)?;
        let bytes = stored_row(part, row, &self.window, &self.window_rows);
        self.words.clear();
        if part.source.table.is_some() {
            let (whole, rest) = bytes.as_chunks::<{ 2 * WORD_CALLS }>();
            self.words.extend(whole.iter().map(likeliest));
            if !rest.is_empty() {
                self.words.push(likeliest(&std::array::from_fn(|place| *rest.get(place).unwrap_or(&0))));
            }
        } else {
            let (whole, rest) = bytes.as_chunks();
            self.words.extend(whole.iter().map(|&word| u64::from_le_bytes(word)));
            if !rest.is_empty() {
                self.words.push(rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)));
            }
        }
        if let Some(fold) = &self.matrix.fold {
            fold.apply(row, &mut self.words);
        }
        if let Some(shuffle) = &self.matrix.shuffle {
            self.narrow(&part.selection, shuffle.samples);
            shuffle.apply(crate::row_rng(row, shuffle.seed), &mut self.words, &mut self.codes);
            self.narrow(&shuffle.then, self.matrix.samples());
        } else {
            self.narrow(&part.selection, self.matrix.samples());
        }
        Ok(&self.words)
    }

    /// One SNP as words of likelihoods, filled up to whole panels with empty ones.
    #[inline(always)]
    pub(crate) fn likelihoods(&mut self, snp: usize, out: &mut Vec<u32>) -> Result<()> {
        let ((row, part), samples) = (self.fetch(snp)?, self.matrix.samples());
        out.clear();
        match (part.source.table.as_ref().and_then(|table| table.as_array::<CELLS>()), &part.selection) {
            (None, _) => out.resize(samples, 0),
            (Some(table), selection) => {
                let cells = stored_row(part, row, &self.window, &self.window_rows).as_chunks().0;
                let word = |&cell: &[u8; 2]| table[usize::from(u16::from_le_bytes(cell))];
                match selection {
                    None => out.extend(cells.iter().map(word)),
                    Some(selection) => {
                        out.extend(selection.samples.iter().map(|&sample| word(&cells[sample])))
                    }
                }
            }
        }
        if part.source.table.is_none() || self.matrix.fold.is_some() {
            for (out, &calls) in out.chunks_mut(WORD_CALLS).zip(self.row(snp)?) {
                for (place, word) in out.iter_mut().enumerate() {
                    let code = (calls >> (2 * place)) as u32 & 3;
                    *word = if code == EMPTY { EMPTY } else { *word | code };
                }
            }
        }
        out.resize(samples.next_multiple_of(LANES), EMPTY);
        Ok(())
    }

    /// The SNP's stored row and its part. The row is then resident, or in the window.
    #[inline(always)]
    fn fetch(&mut self, snp: usize) -> Result<(usize, &'a Part)> {
        let row = self.matrix.row(snp);
        let part = self.matrix.part_of(row);
        if part.source.resident().is_none() && !self.window_rows.contains(&row) {
            self.fill_window(part, snp)?;
        }
        Ok((row, part))
    }

    #[inline(always)]
    fn narrow(&mut self, selection: &Option<Arc<Selection>>, samples: usize) {
        if let Some(selection) = selection {
            selection.apply(&self.words, &mut self.spare);
            std::mem::swap(&mut self.words, &mut self.spare);
        }
        if let (Some(last), used @ 1..) = (self.words.last_mut(), samples % WORD_CALLS) {
            let padding = u64::MAX << (2 * used);
            *last = *last & !padding | LOW_BITS & padding;
        }
    }

    /// Reads the SNP's row, and those of its neighbours in the run that lie near it in the file.
    fn fill_window(&mut self, part: &Part, snp: usize) -> Result<()> {
        let stored = part.first_row..part.first_row + part.source.snps;
        let reach = 1 + MAX_GAP_BYTES / part.source.row_bytes().max(1);
        let follows = |snp: usize| {
            let (before, after) = (self.matrix.row(snp - 1), self.matrix.row(snp));
            stored.contains(&before) && stored.contains(&after) && (before..=before + reach).contains(&after)
        };
        let first = (self.snps.start + 1..=snp).rfind(|&snp| !follows(snp)).unwrap_or(self.snps.start);
        let end = (snp + 1..self.snps.end).find(|&snp| !follows(snp)).unwrap_or(self.snps.end);
        let rows = self.matrix.row(first)..self.matrix.row(end - 1) + 1;
        part.source.read(rows.start - stored.start..rows.end - stored.start, &mut self.window)?;
        self.window_rows = rows;
        Ok(())
    }
}

#[inline(always)]
fn stored_row<'a>(part: &'a Part, row: usize, window: &'a [u8], window_rows: &Range<usize>) -> &'a [u8] {
    let (rows, first) =
        part.source.resident().map_or((window, window_rows.start), |rows| (rows, part.first_row));
    &rows[(row - first) * part.source.row_bytes()..][..part.source.row_bytes()]
}

/// The calls in the low bits of 32 cells.
#[inline(always)]
fn likeliest(cells: &[u8; 2 * WORD_CALLS]) -> u64 {
    let four = |&cells: &[u8; 8]| {
        ((u64::from_le_bytes(cells) & 0x0003_0003_0003_0003).wrapping_mul(0x0100_0400_1000_4000) >> 56) as u8
    };
    u64::from_le_bytes(std::array::from_fn(|byte| four(&cells.as_chunks().0[byte])))
}

impl Drop for RowReader<'_> {
    fn drop(&mut self) {
        WINDOW.set(std::mem::take(&mut self.window));
    }
}
