//! EIGENSOFT's transposed format: a row for each sample, with the first SNP in a byte's highest bits.

use std::fs::File;
use std::path::Path;

use fearless_simd::dispatch;
use genotypes::{Context, Error, Result};
use positioned_io::{RandomAccessFile, ReadAt, WriteAt};
use rayon::prelude::*;

const HEADER_BYTES: usize = 48;
/// The file is read in stripes of about this size, each of which holds some SNPs of every sample.
const STRIPE_BYTES: usize = 64 << 20;
/// A task takes one cache line of each sample.
const TASK_BYTES: usize = 64;
/// The calls in a word, and so the side of the squares that are turned.
const SIDE: usize = 32;
const LOW_BITS: u64 = 0x5555_5555_5555_5555;

/// Appends the rows of a TGENO file to `bed`.
pub fn convert(context: &Context, path: &Path, snps: usize, samples: usize, bed: &Path) -> Result<()> {
    let file = File::open(path).map_err(Error::reading(path))?;
    let out = File::options().write(true).open(bed).map_err(Error::writing(bed))?;
    let header_bytes = out.metadata().map_err(Error::writing(bed))?.len();
    let out = RandomAccessFile::try_new(out).map_err(Error::writing(bed))?;
    let (sample_bytes, row_bytes) = (snps.div_ceil(4), samples.div_ceil(4));
    if snps == 0 || samples == 0 {
        return Ok(());
    }
    // An odd number of cache lines, so that a column of them does not fall into one set of the cache.
    let width = ((STRIPE_BYTES / samples).min(sample_bytes).div_ceil(TASK_BYTES) | 1) * TASK_BYTES;
    let mut stripe = vec![0; width * samples.next_multiple_of(SIDE)];
    for first in (0..sample_bytes).step_by(width) {
        let length = width.min(sample_bytes - first);
        let parts = stripe.par_chunks_mut(width).take(samples).enumerate();
        parts
            .try_for_each(|(sample, part)| {
                file.read_exact_at((HEADER_BYTES + sample * sample_bytes + first) as u64, &mut part[..length])
            })
            .map_err(Error::reading(path))?;
        (0..length).step_by(TASK_BYTES).par_bridge().try_for_each_init(Vec::new, |rows, start| {
            context.proceed()?;
            let snp = 4 * (first + start);
            rows.resize((4 * TASK_BYTES).min(snps - snp) * row_bytes, 0);
            dispatch!(context.level, _simd => turn(&stripe, width, start, rows, row_bytes));
            (&out).write_all_at(header_bytes + (snp * row_bytes) as u64, rows).map_err(Error::writing(bed))
        })?;
    }
    Ok(())
}

/// Fills the rows of the SNPs that begin at byte `start` of each sample's part of the stripe.
#[inline(always)]
fn turn(stripe: &[u8], width: usize, start: usize, rows: &mut [u8], row_bytes: usize) {
    for (group, parts) in stripe.chunks_exact(SIDE * width).enumerate() {
        for (word, rows) in rows.chunks_mut(SIDE * row_bytes).enumerate() {
            let mut square: [u64; SIDE] = std::array::from_fn(|sample| {
                let bytes = parts[sample * width + start + 8 * word..].first_chunk();
                u64::from_be_bytes(*bytes.expect("a part is whole cache lines"))
            });
            transpose(&mut square);
            for (row, &calls) in rows.chunks_exact_mut(row_bytes).zip(square.iter().rev()) {
                let (bytes, rest) = (recoded(calls).to_le_bytes(), &mut row[8 * group..]);
                match rest.first_chunk_mut() {
                    Some(whole) => *whole = bytes,
                    None => rest.copy_from_slice(&bytes[..rest.len()]),
                }
            }
        }
    }
}

/// Swaps the two off-diagonal quarters of the square, then those of each quarter, and so on.
#[inline(always)]
fn transpose(square: &mut [u64; SIDE]) {
    for half in [16, 8, 4, 2, 1] {
        let mask = u64::MAX / ((1 << (2 * half)) + 1);
        for block in square.chunks_exact_mut(2 * half) {
            let (upper, lower) = block.split_at_mut(half);
            for (upper, lower) in upper.iter_mut().zip(lower) {
                let difference = (*upper >> (2 * half) ^ *lower) & mask;
                *upper ^= difference << (2 * half);
                *lower ^= difference;
            }
        }
    }
}

/// From 0, 1, 2 and 3 for missing, to the codes of a .bed: 00, 10, 11 and 01.
#[inline(always)]
fn recoded(calls: u64) -> u64 {
    let high = calls >> 1 & LOW_BITS;
    (high ^ calls & LOW_BITS) << 1 | high
}
