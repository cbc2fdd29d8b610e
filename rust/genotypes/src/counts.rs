//! Genotype counts, by bit counting. The last axis of each result is 0, 1 and 2 copies of A2.

use std::ops::Range;
use std::sync::Mutex;

use fearless_simd::dispatch;
use ndarray::{Array2, Array3};

use crate::grid::Grid;
use crate::reader::RowReader;
use crate::{Context, LOW_BITS, Matrix, Result, WORD_CALLS};

/// The low bit of each call with 0, 1 and 2 copies.
#[inline(always)]
fn indicators(word: u64) -> [u64; 3] {
    let (low, high) = (word & LOW_BITS, word >> 1 & LOW_BITS);
    [!(low | high) & LOW_BITS, high & !low, high & low]
}

/// The low and the high bits of a row's calls. Two words interleave into one, so a bit count covers 64 samples.
#[inline(always)]
pub(crate) fn bit_planes(row: &[u64], planes: &mut Vec<[u64; 2]>) {
    let split = |&[a, b]: &[u64; 2]| [a & LOW_BITS | (b & LOW_BITS) << 1, a >> 1 & LOW_BITS | b & !LOW_BITS];
    let (pairs, rest) = row.as_chunks();
    planes.resize(row.len().div_ceil(2), [0; 2]);
    for (plane, pair) in planes.iter_mut().zip(pairs) {
        *plane = split(pair);
    }
    if let [word] = *rest {
        planes[pairs.len()] = split(&[word, LOW_BITS]);
    }
}

/// SNPs × clusters × 3. A sample whose label is not in `0..clusters` is left out, and costs nothing.
pub fn by_cluster(
    context: &Context,
    matrix: &Matrix,
    labels: &[i32],
    clusters: usize,
) -> Result<Array3<u32>> {
    // Each cluster's samples, as masks over the bit planes.
    let mut members: Vec<Vec<(usize, u64)>> = vec![vec![]; clusters];
    for (sample, &label) in labels.iter().enumerate() {
        let Some(masks) = usize::try_from(label).ok().and_then(|label| members.get_mut(label)) else {
            continue;
        };
        let (pair, bit) = (sample / 64, 1 << (2 * (sample % WORD_CALLS) + sample / WORD_CALLS % 2));
        match masks.last_mut() {
            Some((last, mask)) if *last == pair => *mask |= bit,
            _ => masks.push((pair, bit)),
        }
    }
    let grid = Grid::new(matrix, 0);
    let mut counts = vec![[0; 3]; matrix.snps() * clusters];
    grid.each_block(context, counts.chunks_mut(grid.block_snps * clusters), |snps, counts, planes| {
        dispatch!(context.level, _ => count_clusters(matrix, snps, &members, planes, counts))
    })?;
    Ok(Array3::from_shape_vec((matrix.snps(), clusters, 3), counts.into_flattened()).expect("sized above"))
}

#[inline(always)]
fn count_clusters(
    matrix: &Matrix,
    snps: Range<usize>,
    members: &[Vec<(usize, u64)>],
    planes: &mut Vec<[u64; 2]>,
    counts: &mut [[u32; 3]],
) -> Result<()> {
    let mut reader = RowReader::new(matrix, snps.clone());
    for (snp, counts) in snps.zip(counts.chunks_exact_mut(members.len())) {
        bit_planes(reader.row(snp)?, planes);
        for (masks, count) in members.iter().zip(counts) {
            let mut total = [0; 3];
            for &(pair, mask) in masks {
                let [low, high] = planes[pair];
                total[0] += (mask & !(low | high)).count_ones();
                total[1] += (mask & high & !low).count_ones();
                total[2] += (mask & high & low).count_ones();
            }
            *count = total;
        }
    }
    Ok(())
}

/// Samples × 3.
pub fn by_sample(context: &Context, matrix: &Matrix) -> Result<Array2<u64>> {
    let grid = Grid::new(matrix, 0);
    let totals = Mutex::new(vec![[0; 3]; matrix.samples()]);
    // Long runs of blocks share one visit to the totals.
    let run = (grid.blocks() / (4 * rayon::current_num_threads())).clamp(1, 64);
    grid.each_block(context, 0..grid.blocks(), |snps, index, _: &mut ()| {
        if index % run == 0 {
            let snps = snps.start..matrix.snps().min(snps.start + run * grid.block_snps);
            let mut counts = vec![[0; 3]; matrix.samples()];
            for first in snps.clone().step_by(BYTE_ROWS) {
                context.proceed()?;
                dispatch!(context.level, _ => count_samples(matrix, first..snps.end.min(first + BYTE_ROWS), &mut counts))?;
            }
            let mut totals = totals.lock().expect("no holder panics");
            for (total, &count) in totals.as_flattened_mut().iter_mut().zip(counts.as_flattened()) {
                *total += u64::from(count);
            }
        }
        Ok(())
    })?;
    let totals = totals.into_inner().expect("no holder panics");
    Ok(Array2::from_shape_vec((matrix.samples(), 3), totals.into_flattened()).expect("sized above"))
}

/// The most rows that a one-byte counter can take.
const BYTE_ROWS: usize = 255;

#[inline(always)]
fn count_samples(matrix: &Matrix, snps: Range<usize>, counts: &mut [[u32; 3]]) -> Result<()> {
    const BYTE_LOW_BITS: u64 = 0x0101_0101_0101_0101;
    let mut reader = RowReader::new(matrix, snps.clone());
    // Eight one-byte counters to a word: byte b of word [genotype][s] is for the word's sample 4b + s.
    let mut bytes = vec![[[0u64; 4]; 3]; matrix.samples().div_ceil(WORD_CALLS)];
    for snp in snps {
        for (bytes, &word) in bytes.iter_mut().zip(reader.row(snp)?) {
            for (bytes, bits) in bytes.iter_mut().zip(indicators(word)) {
                for shift in 0..4 {
                    bytes[shift] += bits >> (2 * shift) & BYTE_LOW_BITS;
                }
            }
        }
    }
    for (counts, bytes) in counts.chunks_mut(WORD_CALLS).zip(&bytes) {
        for (sample, count) in counts.iter_mut().enumerate() {
            for genotype in 0..3 {
                count[genotype] += (bytes[genotype][sample % 4] >> (8 * (sample / 4))) as u32 & 0xff;
            }
        }
    }
    Ok(())
}
