//! Products by looking up sums: the method of the four Russians.
//!
//! Four calls make one byte, and a table holds, for each byte, their sum of 16 columns of the operand. One
//! addition then does the work of four multiplications, with no decoding. Tables pay once they are used a few
//! hundred times. Each sum runs in file order, so neither threads nor the sizes of tasks change a result.

use std::array;
use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*};
use ndarray::Array2;
use rayon::prelude::*;

use crate::block::codes;
use crate::factors::Product;
use crate::lanes::{LANES, Lanes};
use crate::reader::RowReader;
use crate::{Context, LOW_BITS, Result, WORD_CALLS};

/// With fewer uses than this, building a table costs more than it saves.
pub(crate) const LEAST_USES: usize = 256;
/// Tables take 16 columns in the time that decoding takes this many.
pub(crate) const LEAST_WIDTH: usize = 8;
/// The calls in one index of four bytes. Four tables' common entries fit in a 32 KB cache.
const INDEX_CALLS: usize = 16;
/// The indices that a task holds, and those of a slab that all tasks share.
const HELD_BYTES: usize = 16 << 20;
/// A task's sums stay in the second cache.
const MOST_SNPS: usize = 2048;
const MOST_SAMPLES: usize = 6144;
/// Rows that are turned together, so that whole cache lines are written.
const TURNED_ROWS: usize = 32;
const TASKS_PER_THREAD: usize = 2;

/// The spare entries shift each table's common entries into other sets of the cache.
type Table = [Lanes; 256 + 5];

struct Tables(Box<[Table; 4]>);

impl Default for Tables {
    fn default() -> Self {
        Self(Box::new([[Lanes::ZERO; _]; 4]))
    }
}

impl Tables {
    /// `terms[call][code]` is what that call adds. Only entries made of the first `CODES` codes are filled.
    #[inline(always)]
    fn fill<S: Simd, const CODES: usize>(&mut self, terms: &[[f32x16<S>; CODES]; INDEX_CALLS]) {
        for (table, [a, b, c, d]) in self.0.iter_mut().zip(terms.as_chunks().0) {
            let mut low = [*a; CODES];
            for second in 0..CODES {
                for first in 0..CODES {
                    low[second][first] = a[first] + b[second];
                }
            }
            for fourth in 0..CODES {
                for third in 0..CODES {
                    let high = c[third] + d[fourth];
                    for second in 0..CODES {
                        for first in 0..CODES {
                            table[fourth << 6 | third << 4 | second << 2 | first]
                                .store(high + low[second][first]);
                        }
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn add<'a, S: Simd>(&self, simd: S, indices: impl Iterator<Item = &'a [u8; 4]>, sums: &mut [Lanes]) {
        let [a, b, c, d] = &*self.0;
        for (index, sum) in indices.zip(sums) {
            let found = (a[usize::from(index[0])].load(simd) + b[usize::from(index[1])].load(simd))
                + (c[usize::from(index[2])].load(simd) + d[usize::from(index[3])].load(simd));
            sum.store(sum.load(simd) + found);
        }
    }
}

/// The operand in strips of 16 columns, each with rows of zeros up to `rows`.
fn strips(operand: &[f32], width: usize, rows: usize) -> Vec<Vec<Lanes>> {
    let strip = |first: usize| {
        let mut strip = vec![Lanes::ZERO; rows];
        for (lanes, row) in strip.iter_mut().zip(operand.chunks_exact(width)) {
            let columns = &row[first..width.min(first + LANES)];
            lanes.0[..columns.len()].copy_from_slice(columns);
        }
        strip
    };
    (0..width.div_ceil(LANES)).into_par_iter().map(|index| strip(index * LANES)).collect()
}

/// Whether each further copy adds the same amount, to rounding.
pub(crate) fn is_additive(&[none, one, two]: &[f32; 3]) -> bool {
    ((two - one) - (one - none)).abs() <= 4.0 * f32::EPSILON * none.abs().max(two.abs())
}

/// Counting the allele whose absence is nearest 0, which is the rarer, keeps sums from cancelling.
fn counts_first_allele(&[none, _, two]: &[f32; 3]) -> bool {
    two.abs() < none.abs()
}

#[derive(Default)]
struct SnpTask {
    tables: Tables,
    /// By word of samples, then by SNP. A missing call is 0 copies here.
    copies: Vec<[u8; 8]>,
    rows: Vec<u64>,
    absent: Vec<u32>,
    /// By SNP, then by strip: the operand's sum over the samples that are missing.
    missing: Vec<Lanes>,
    sums: Vec<Lanes>,
}

/// SNPs × width, for a coding that is additive.
pub(crate) fn by_snp(product: &Product, context: &Context) -> Result<Array2<f32>> {
    let (snps, width) = (product.matrix.snps(), product.width);
    let words = product.matrix.samples().div_ceil(WORD_CALLS);
    let strips = strips(product.operand, width, words * WORD_CALLS);
    let mut totals = vec![0.0; width];
    for row in product.operand.chunks_exact(width) {
        totals.iter_mut().zip(row).for_each(|(total, &value)| *total += f64::from(value));
    }
    let shared = snps.div_ceil(TASKS_PER_THREAD * rayon::current_num_threads());
    let length = shared.min(HELD_BYTES / (8 * words)).clamp(LEAST_USES, MOST_SNPS);
    let mut result = vec![0.0; snps * width];
    let blocks = result.chunks_mut(length * width).enumerate().par_bridge();
    blocks.try_for_each_init(SnpTask::default, |task, (block, out)| {
        let snps = block * length..snps.min((block + 1) * length);
        dispatch!(context.level, simd => task.load(simd, product, snps.clone(), &strips))?;
        for (number, strip) in strips.iter().enumerate() {
            context.proceed()?;
            dispatch!(context.level, simd => task.sum(simd, snps.len(), strip));
            for (place, (coding, out)) in
                product.coding[snps.clone()].iter().zip(out.chunks_mut(width)).enumerate()
            {
                let base = if counts_first_allele(coding) { coding[2] } else { coding[0] };
                let (copies, missing) = (&task.sums[place], &task.missing[place * strips.len() + number]);
                for (lane, column) in (number * LANES..width.min((number + 1) * LANES)).enumerate() {
                    let called = totals[column] as f32 - missing.0[lane];
                    out[column] = base * called + (coding[1] - base) * copies.0[lane];
                }
            }
        }
        Ok(())
    })?;
    Ok(Array2::from_shape_vec((snps, width), result).expect("sized above"))
}

impl SnpTask {
    /// An odd number of cache lines, so that the words of one SNP do not compete for one set of the cache.
    fn stride(snps: usize) -> usize {
        (snps.div_ceil(8) | 1) * 8
    }

    #[inline(always)]
    fn load<S: Simd>(
        &mut self,
        simd: S,
        product: &Product,
        snps: Range<usize>,
        strips: &[Vec<Lanes>],
    ) -> Result<()> {
        let (words, stride) = (strips[0].len() / WORD_CALLS, Self::stride(snps.len()));
        self.copies.resize(words * stride, [0; 8]);
        self.rows.resize(words * TURNED_ROWS, 0);
        self.absent.resize(strips[0].len() + 2, 0);
        self.missing.clear();
        let mut reader = RowReader::new(product.matrix, snps.clone());
        for first in snps.clone().step_by(TURNED_ROWS) {
            let turned = first..snps.end.min(first + TURNED_ROWS);
            for (snp, copies) in turned.clone().zip(self.rows.chunks_exact_mut(words)) {
                let row = reader.row(snp)?;
                let flip = if counts_first_allele(&product.coding[snp]) { LOW_BITS } else { 0 };
                for (copies, &word) in copies.iter_mut().zip(row) {
                    *copies = codes(word, flip) & !(missing_bits(word) * 3);
                }
                let count = list_missing(row, &mut self.absent);
                for strip in strips {
                    self.missing.push(sum_of_rows(simd, strip, &self.absent[..count]));
                }
            }
            for (word, copies) in self.copies.chunks_exact_mut(stride).enumerate() {
                for (row, copies) in copies[first - snps.start..][..turned.len()].iter_mut().enumerate() {
                    *copies = self.rows[row * words + word].to_le_bytes();
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn sum<S: Simd>(&mut self, simd: S, snps: usize, strip: &[Lanes]) {
        self.sums.clear();
        self.sums.resize(snps, Lanes::ZERO);
        let mut terms = [[f32x16::splat(simd, 0.0); 3]; INDEX_CALLS];
        for (half, rows) in strip.as_chunks::<INDEX_CALLS>().0.iter().enumerate() {
            for (terms, row) in terms.iter_mut().zip(rows) {
                terms[1] = row.load(simd);
                terms[2] = terms[1] + terms[1];
            }
            self.tables.fill(&terms);
            let words = self.copies[half / 2 * Self::stride(snps)..][..snps].iter();
            self.tables.add(simd, words.map(|word| &word.as_chunks().0[half % 2]), &mut self.sums);
        }
    }
}

/// The low bit of each missing call of a word in .bed coding.
#[inline(always)]
fn missing_bits(word: u64) -> u64 {
    word & !(word >> 1) & LOW_BITS
}

/// Writes the samples that are missing, and returns their number. `absent` has two places to spare.
#[inline(always)]
fn list_missing(row: &[u64], absent: &mut [u32]) -> usize {
    let mut count = 0;
    let (pairs, last) = row.as_chunks();
    let last = last.first().map(|&word| [word, 0]);
    for (number, &[first, second]) in pairs.iter().chain(&last).enumerate() {
        // The two words' calls alternate.
        let mut bits = missing_bits(first) | missing_bits(second) << 1;
        let (start, end) = (64 * number as u32, count + bits.count_ones() as usize);
        // Two are written whether they exist or not, since a branch on each would be mispredicted.
        loop {
            for place in &mut absent[count..count + 2] {
                *place = start + bits.trailing_zeros();
                bits &= bits.wrapping_sub(1);
            }
            if bits == 0 {
                break;
            }
            count += 2;
        }
        count = end;
    }
    for place in &mut absent[..count] {
        *place = *place & !63 | (*place & 63) >> 1 | (*place & 1) << 5;
    }
    count
}

#[inline(always)]
fn sum_of_rows<S: Simd>(simd: S, strip: &[Lanes], rows: &[u32]) -> Lanes {
    // A function of its own keeps the sums in registers, and four of them keep the additions from waiting.
    simd.vectorize(
        #[inline(always)]
        || {
            let (mut sums, mut lanes) = ([f32x16::splat(simd, 0.0); 4], Lanes::ZERO);
            let (fours, rest) = rows.as_chunks::<4>();
            for rows in fours {
                for place in 0..4 {
                    sums[place] += strip[rows[place] as usize].load(simd);
                }
            }
            for &row in rest {
                sums[0] += strip[row as usize].load(simd);
            }
            lanes.store((sums[0] + sums[1]) + (sums[2] + sums[3]));
            lanes
        },
    )
}

/// Samples × width.
pub(crate) fn by_sample(product: &Product, context: &Context) -> Result<Array2<f32>> {
    let (samples, snps, width) = (product.matrix.samples(), product.matrix.snps(), product.width);
    let padded = samples.next_multiple_of(WORD_CALLS);
    let strips = strips(product.operand, width, snps.next_multiple_of(INDEX_CALLS));
    let tiles = rayon::current_num_threads().div_ceil(strips.len());
    let tile = padded.div_ceil(padded.div_ceil(MOST_SAMPLES).next_multiple_of(tiles)).max(LEAST_USES);
    let slab_snps = (HELD_BYTES / 2 / (4 * padded)).max(rayon::current_num_threads()) * INDEX_CALLS;
    let mut indices = vec![[0; 4]; slab_snps.min(strips[0].len()) / INDEX_CALLS * padded];
    let mut sums = vec![vec![Lanes::ZERO; padded]; strips.len()];
    for first in (0..snps).step_by(slab_snps) {
        let indices = &mut indices[..slab_snps.min(strips[0].len() - first) / INDEX_CALLS * padded];
        indices.par_chunks_mut(padded).enumerate().try_for_each_init(
            Vec::new,
            |rows, (group, indices)| {
                context.proceed()?;
                dispatch!(context.level, _ => turn(product, first + group * INDEX_CALLS, rows, indices))
            },
        )?;
        let tasks = sums.par_iter_mut().zip(&strips).flat_map(|(sums, strip)| {
            sums.par_chunks_mut(tile)
                .enumerate()
                .with_max_len(1)
                .map(move |(number, sums)| (strip, number, sums))
        });
        tasks.for_each_init(Tables::default, |tables, (strip, number, sums)| {
            for (group, indices) in indices.chunks_exact(padded).enumerate() {
                let start = first + group * INDEX_CALLS;
                let (coding, rows, indices) =
                    (&product.coding[start..], &strip[start..], &indices[number * tile..]);
                dispatch!(context.level, simd => add_group(simd, tables, coding, rows, indices, sums));
            }
        });
    }
    let mut result = Array2::zeros((samples, width));
    let rows = result.as_slice_mut().expect("it is new").par_chunks_mut(width).with_min_len(MOST_SAMPLES);
    rows.enumerate().for_each(|(sample, row)| {
        for (columns, sums) in row.chunks_mut(LANES).zip(&sums) {
            columns.copy_from_slice(&sums[sample].0[..columns.len()]);
        }
    });
    Ok(result)
}

/// Gives each sample its calls at the 16 SNPs from `first` on, in .bed coding.
#[inline(always)]
fn turn(product: &Product, first: usize, rows: &mut Vec<u64>, indices: &mut [[u8; 4]]) -> Result<()> {
    let (words, snps) = (indices.len() / WORD_CALLS, first..product.matrix.snps().min(first + INDEX_CALLS));
    let mut reader = RowReader::new(product.matrix, snps.clone());
    rows.clear();
    for snp in snps {
        rows.extend_from_slice(reader.row(snp)?);
    }
    rows.resize(INDEX_CALLS * words, LOW_BITS);
    // Swaps the corners of ever smaller squares of calls, in both halves of each word at once.
    for (step, mask) in [
        (8, 0x0000_ffff_0000_ffff),
        (4, 0x00ff_00ff_00ff_00ff),
        (2, 0x0f0f_0f0f_0f0f_0f0f),
        (1, 0x3333_3333_3333_3333),
    ] {
        for rows in rows.chunks_exact_mut(2 * step * words) {
            let (upper, lower) = rows.split_at_mut(step * words);
            for (upper, lower) in upper.iter_mut().zip(lower) {
                let swapped = (*upper >> (2 * step) ^ *lower) & mask;
                *upper ^= swapped << (2 * step);
                *lower ^= swapped;
            }
        }
    }
    let rows: [&[u64]; INDEX_CALLS] = array::from_fn(|row| &rows[row * words..][..words]);
    for (word, indices) in indices.as_chunks_mut::<WORD_CALLS>().0.iter_mut().enumerate() {
        for sample in 0..INDEX_CALLS {
            indices[sample] = (rows[sample][word] as u32).to_le_bytes();
            indices[sample + INDEX_CALLS] = ((rows[sample][word] >> 32) as u32).to_le_bytes();
        }
    }
    Ok(())
}

#[inline(always)]
fn add_group<S: Simd>(
    simd: S,
    tables: &mut Tables,
    coding: &[[f32; 3]],
    rows: &[Lanes],
    indices: &[[u8; 4]],
    sums: &mut [Lanes],
) {
    let zero = f32x16::splat(simd, 0.0);
    let mut terms = [[zero; 4]; INDEX_CALLS];
    for ((terms, &[none, one, two]), row) in terms.iter_mut().zip(coding).zip(rows) {
        let row = row.load(simd);
        *terms = [row * none, zero, row * one, row * two];
    }
    tables.fill(&terms);
    tables.add(simd, indices.iter(), sums);
}
