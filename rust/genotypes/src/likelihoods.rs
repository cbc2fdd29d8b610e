//! Genotype likelihoods, in two bytes an entry.
//!
//! A *word* holds one entry: the .bed code of its likeliest genotype, and the fourth roots of the other two
//! likelihoods over that one's, in 15 bits each. What is stored is its *cell*, which keeps 7 bits of each root.
//! A source's table gives each cell the mean of the words that fell into it. Likelihoods come from small counts of
//! reads, so most cells see one value and give it back whole.

use fearless_simd::{f32x16, i32x16, mask32x16, prelude::*};

/// The words of certain genotypes, by copies of A2, and of an entry without reads. They are the .bed codes.
const NONE: u32 = 0b00;
pub(crate) const ONE: u32 = 0b10;
const TWO: u32 = 0b11;
pub const EMPTY: u32 = 0b01;

pub const CELLS: usize = 1 << 16;
const LARGEST_ROOT: u32 = (1 << 15) - 1;
/// ANGSD writes a third with six decimals, and other programs make the three add up to 1.
const FLAT: f32 = 0.9999;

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
    pub is_heterozygous: mask32x16<S>,
    pub is_empty: mask32x16<S>,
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
