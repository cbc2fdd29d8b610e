//! Calls in and out of the packed form.

use std::ops::Range;

use ndarray::{Array2, ArrayView2, ArrayViewMut1};
use rayon::prelude::*;

use crate::grid::Grid;
use crate::reader::RowReader;
use crate::{Context, Matrix, Result, Source, WORD_CALLS};

/// Packs SNPs × samples counts of A2. Any value but 0, 1 and 2 is a missing call.
pub fn pack(counts: ArrayView2<i8>) -> Source {
    let (snps, samples) = counts.dim();
    let row_bytes = samples.div_ceil(4);
    let mut rows = vec![0; snps * row_bytes];
    let code = |count: i8| 0b01_11_10_00 >> (2 * (count as u8).min(3)) & 3;
    let mut padded = vec![0; 4 * row_bytes];
    for (counts, row) in counts.rows().into_iter().zip(rows.chunks_exact_mut(row_bytes.max(1))) {
        ArrayViewMut1::from(&mut padded[..samples]).assign(&counts);
        for (byte, &[a, b, c, d]) in row.iter_mut().zip(padded.as_chunks().0) {
            *byte = code(a) | code(b) << 2 | code(c) << 4 | code(d) << 6;
        }
    }
    Source::in_memory(rows, snps, samples, None)
}

/// SNPs × samples counts of A2, with −1 for a missing call.
pub fn unpack(context: &Context, matrix: &Matrix) -> Result<Array2<i8>> {
    map_rows(context, matrix, matrix.samples(), |_, words, out| {
        for (sample, count) in out.iter_mut().enumerate() {
            *count = [0, -1, 1, 2][(words[sample / WORD_CALLS] >> (2 * (sample % WORD_CALLS)) & 3) as usize];
        }
    })
}

/// SNPs × samples, in which g copies of A2 at a SNP are `coding[snp][g]`, and a missing call is 0.
pub fn decode(context: &Context, matrix: &Matrix, coding: &[[f32; 3]]) -> Result<Array2<f32>> {
    map_rows(context, matrix, matrix.samples(), |snp, words, out| {
        let [none, one, two] = coding[snp];
        let values = [none, 0.0, one, two];
        for (out, &word) in out.chunks_mut(WORD_CALLS).zip(words) {
            for (place, value) in out.iter_mut().enumerate() {
                *value = values[(word >> (2 * place) & 3) as usize];
            }
        }
    })
}

/// The view's rows as a .bed holds them after its header.
pub fn bed_rows(context: &Context, matrix: &Matrix) -> Result<Array2<u8>> {
    let spare_bits = 2 * (matrix.samples().next_multiple_of(4) - matrix.samples());
    map_rows(context, matrix, matrix.samples().div_ceil(4), |_, words, out| {
        let (whole, rest) = out.as_chunks_mut();
        whole.iter_mut().zip(words).for_each(|(bytes, word)| *bytes = word.to_le_bytes());
        rest.copy_from_slice(&words[words.len() - 1].to_le_bytes()[..rest.len()]);
        // The format pads with zeros.
        out[out.len() - 1] &= u8::MAX >> spare_bits;
    })
}

/// The words of one row in [`copy_rows`].
pub fn row_words(matrix: &Matrix) -> usize {
    matrix.samples().div_ceil(WORD_CALLS)
}

/// Writes these SNPs in .bed coding, with the last word of each filled up with missing calls.
pub fn copy_rows(context: &Context, matrix: &Matrix, snps: Range<usize>, out: &mut [u64]) -> Result<()> {
    /// 256 kB, so that a few megabytes keep every thread busy.
    const TASK_WORDS: usize = 32 << 10;
    let width = row_words(matrix);
    let step = TASK_WORDS.div_ceil(width);
    out.par_chunks_mut(step * width).zip(snps.into_par_iter().step_by(step)).try_for_each(|(rows, first)| {
        context.proceed()?;
        let mut reader = RowReader::new(matrix, first..first + rows.len() / width);
        for (snp, out) in (first..).zip(rows.chunks_exact_mut(width)) {
            out.copy_from_slice(reader.row(snp)?);
        }
        Ok(())
    })
}

fn map_rows<T: Copy + Default + Send>(
    context: &Context,
    matrix: &Matrix,
    width: usize,
    convert: impl Fn(usize, &[u64], &mut [T]) + Sync,
) -> Result<Array2<T>> {
    let grid = Grid::new(matrix, 0);
    let mut result = vec![T::default(); matrix.snps() * width];
    grid.each_block(context, result.chunks_mut(grid.block_snps * width.max(1)), |snps, rows, _: &mut ()| {
        let mut reader = RowReader::new(matrix, snps.clone());
        for (snp, out) in snps.zip(rows.chunks_exact_mut(width)) {
            convert(snp, reader.row(snp)?, out);
        }
        Ok(())
    })?;
    Ok(Array2::from_shape_vec((matrix.snps(), width), result).expect("sized above"))
}
