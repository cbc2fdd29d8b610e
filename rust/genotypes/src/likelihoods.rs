//! Genotype likelihoods, in two bytes an entry.
//!
//! A *word* holds one entry: the .bed code of its likeliest genotype, and the fourth roots of the other two
//! likelihoods over that one's, in 15 bits each. What is stored is its *cell*, which keeps 7 bits of each root.
//! A source's table gives each cell the mean of the words that fell into it. Likelihoods come from small counts of
//! reads, so most cells see one value and give it back whole.

use fearless_simd::{dispatch, f32x16, i32x16, prelude::*};
use ndarray::{Array1, Array3};

use crate::grid::Grid;
use crate::lanes::LANES;
use crate::reader::RowReader;
use crate::{Context, Matrix, Result, Source};

/// The words of certain genotypes, by copies of A2, and of an entry without reads. They are the .bed codes.
const NONE: u32 = 0b00;
const ONE: u32 = 0b10;
const TWO: u32 = 0b11;
pub const EMPTY: u32 = 0b01;

pub const CELLS: usize = 1 << 16;
const LARGEST_ROOT: u32 = (1 << 15) - 1;
/// ANGSD writes a third with six decimals, and other programs make the three add up to 1.
const FLAT: f32 = 0.9999;
/// EM for a SNP's frequency stops at this change, or after this many steps.
const SETTLED: f32 = 1e-6;
const MAX_STEPS: usize = 100;

/// From the likelihoods of 0, 1 and 2 copies of A2, on any scale. If they are equal or NaN the entry is empty.
#[inline(always)]
pub fn word([none, one, two]: [f32; 3]) -> u32 {
    let (most, least) = (none.max(one).max(two), none.min(one).min(two));
    let (code, first, second) = match () {
        () if none == most => (NONE, one, two),
        () if two == most => (TWO, none, one),
        () => (ONE, none, two),
    };
    let root = |value: f32| ((value / most).sqrt().sqrt() * LARGEST_ROOT as f32 + 0.5) as u32;
    let says_something = least < FLAT * most && (none + one + two).is_finite();
    if says_something { joined(code, [root(first), root(second)]) } else { EMPTY }
}

/// The three likelihoods, with the largest as 1.
pub fn values(word: u32) -> [f32; 3] {
    let [first, second] = roots(word).map(|root| (root as f32 / LARGEST_ROOT as f32).powi(4));
    match word & 3 {
        NONE => [1.0, first, second],
        ONE => [first, 1.0, second],
        TWO => [first, second, 1.0],
        _ => [1.0; 3],
    }
}

#[inline(always)]
fn joined(code: u32, [first, second]: [u32; 2]) -> u32 {
    code | first << 2 | second << 17
}

#[inline(always)]
fn roots(word: u32) -> [u32; 2] {
    [word >> 2 & LARGEST_ROOT, word >> 17]
}

/// The same entry by copies of A1.
#[inline(always)]
pub(crate) fn flipped(word: u32) -> u32 {
    let ([first, second], is_homozygous) = (roots(word), !(word ^ word >> 1) & 1);
    joined(word & 3 ^ (3 * is_homozygous), [second, first])
}

/// Sixteen entries, as [`values`] gives them. An empty one has no meaningful values.
pub struct Entries<S: Simd> {
    pub values: [f32x16<S>; 3],
    pub is_heterozygous: fearless_simd::mask32x16<S>,
    pub is_empty: fearless_simd::mask32x16<S>,
}

impl<S: Simd> Entries<S> {
    #[inline(always)]
    pub fn new(simd: S, words: i32x16<S>) -> Self {
        let (code, one) = (words & 3, f32x16::splat(simd, 1.0));
        let (first, second) = (fourth_power(words >> 2), fourth_power(words >> 17));
        let (is_none, is_two) = (code.simd_eq(NONE as i32), code.simd_eq(TWO as i32));
        let middle = is_none.select(first, is_two.select(second, one));
        Self {
            values: [is_none.select(one, first), middle, is_two.select(one, second)],
            is_heterozygous: code.simd_eq(ONE as i32),
            is_empty: code.simd_eq(EMPTY as i32),
        }
    }
}

#[inline(always)]
fn fourth_power<S: Simd>(bits: i32x16<S>) -> f32x16<S> {
    let root = (bits & LARGEST_ROOT as i32).to_float::<f32x16<S>>() * (1.0 / LARGEST_ROOT as f32);
    (root * root) * (root * root)
}

/// Turns words into cells, and learns their table.
pub struct Coder {
    /// For each cell: its entries, and the sums of their two roots.
    sums: Vec<[u64; 3]>,
}

impl Default for Coder {
    fn default() -> Self {
        Self { sums: vec![[0; 3]; CELLS] }
    }
}

impl Coder {
    pub fn cells(&mut self, words: &[u32]) -> Vec<u8> {
        let cell_of = |&word: &u32| {
            let [first, second] = roots(word);
            let cell = (word & 3 | first >> 8 << 2 | second >> 8 << 9) as u16;
            let sums = &mut self.sums[usize::from(cell)];
            *sums = [sums[0] + 1, sums[1] + u64::from(first), sums[2] + u64::from(second)];
            cell.to_le_bytes()
        };
        words.iter().map(cell_of).collect::<Vec<_>>().into_flattened()
    }

    pub fn table(&self) -> Vec<u32> {
        let mean = |(cell, &[count, first, second]): (u32, &[u64; 3])| {
            joined(cell & 3, [first, second].map(|sum| ((sum + count / 2) / count.max(1)) as u32))
        };
        (0..).zip(&self.sums).map(mean).collect()
    }
}

/// From SNPs × samples triples, as [`word`] takes them.
pub fn pack(triples: &[[f32; 3]], snps: usize, samples: usize) -> Source {
    let mut coder = Coder::default();
    let cells = coder.cells(&triples.iter().copied().map(word).collect::<Vec<_>>());
    Source::in_memory(cells, snps, samples, Some(coder.table()))
}

/// SNPs × samples × 3, as [`values`] gives them.
pub fn unpack(context: &Context, matrix: &Matrix) -> Result<Array3<f32>> {
    let triples = map_rows(context, matrix, matrix.samples(), |words, out| {
        out.iter_mut().zip(words).for_each(|(out, &word)| *out = values(word));
    })?;
    let shape = (matrix.snps(), matrix.samples(), 3);
    Ok(Array3::from_shape_vec(shape, triples.into_flattened()).expect("sized above"))
}

/// What the log-likelihood gains if each entry's three are scaled to add up to 1, as NGSadmix has them.
///
/// A sweep scales them so that a certain one counts as its call does: the largest is 1, or ½ for a heterozygote.
pub fn log_scale(context: &Context, matrix: &Matrix) -> Result<f64> {
    let sums = map_rows(context, matrix, 1, |words, out| {
        let sum_of = |&word: &u32| {
            f64::from(values(word).iter().sum::<f32>()) * if word & 3 == ONE { 0.5 } else { 1.0 }
        };
        let products = words[..matrix.samples()].chunks(256).map(|run| run.iter().map(sum_of).product());
        out[0] = -products.map(f64::ln).sum::<f64>();
    })?;
    Ok(sums.iter().sum())
}

/// Each SNP's likeliest frequency of A2 in one population.
pub fn frequencies(context: &Context, matrix: &Matrix) -> Result<Array1<f32>> {
    let each =
        |words: &[u32], out: &mut [f32]| out[0] = dispatch!(context.level, simd => frequency(simd, words));
    Ok(map_rows(context, matrix, 1, each)?.into())
}

#[inline(always)]
fn frequency<S: Simd>(simd: S, words: &[u32]) -> f32 {
    let entries = words.iter().filter(|&&word| word != EMPTY).count().max(1);
    let (mut h, zero) = (0.5f32, f32x16::splat(simd, 0.0));
    for _ in 0..MAX_STEPS {
        let mut shares = zero;
        for panel in words.as_chunks::<LANES>().0 {
            let Entries { values: [none, one, two], is_empty, .. } =
                Entries::new(simd, i32x16::load_array(simd, panel.map(u32::cast_signed)));
            let (other, counted) = (none * (1.0 - h) + one * h, one * (1.0 - h) + two * h);
            shares += is_empty.select(zero, counted * h / (other * (1.0 - h) + counted * h).max(1e-30));
        }
        let before = std::mem::replace(&mut h, shares.reduce_sum() / entries as f32);
        if (h - before).abs() < SETTLED {
            break;
        }
    }
    h
}

fn map_rows<T: Copy + Default + Send>(
    context: &Context,
    matrix: &Matrix,
    width: usize,
    convert: impl Fn(&[u32], &mut [T]) + Sync,
) -> Result<Vec<T>> {
    let grid = Grid::new(matrix, 0);
    let mut result = vec![T::default(); matrix.snps() * width];
    grid.each_block(context, result.chunks_mut(grid.block_snps * width.max(1)), |snps, rows, words| {
        let mut reader = RowReader::new(matrix, snps.clone());
        for (snp, out) in snps.zip(rows.chunks_exact_mut(width)) {
            reader.likelihoods(snp, words)?;
            convert(words, out);
        }
        Ok(())
    })?;
    Ok(result)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_gives_its_likelihoods_back_for_either_allele() {
        for triple in [[1.0, 0.5, 0.01], [0.2, 1.0, 0.0], [1e-6, 0.03, 1.0], [1.0; 3]] {
            let (own, other) = (values(word(triple.map(|value| value / 7.0))), values(flipped(word(triple))));
            for copies in 0..3 {
                assert!((own[copies] - triple[copies]).abs() <= 3e-3 * triple[copies]);
                assert!((other[2 - copies] - triple[copies]).abs() <= 3e-3 * triple[copies]);
            }
        }
    }

    #[test]
    fn what_says_nothing_is_empty() {
        for triple in [[0.0; 3], [0.333333, 0.333333, 0.333334], [f32::NAN, 0.0, 1.0]] {
            assert_eq!(word(triple), EMPTY);
        }
    }
}
