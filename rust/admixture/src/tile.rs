//! A tile is one panel against a few rows of another. Its calls stay in registers from their h to their sums.

use fearless_simd::{f32x16, i32x16, prelude::*};
use genotypes::block::{Codes, MISSING};
use genotypes::lanes::{LANES, Lanes, is_wide};
use genotypes::likelihoods::Entries;

/// Runs `$body` for each tile of a panel, with the constant `$rows` and the tile's `$first` row.
macro_rules! each_tile {
    ($simd:ty, $rows:ident, $first:ident => $body:block) => {
        if genotypes::lanes::is_wide::<$simd>() {
            const $rows: usize = genotypes::lanes::LANES;
            for $first in 0..1 $body
        } else {
            // Four rows take half of AVX2's registers.
            const $rows: usize = 4;
            for $first in (0..genotypes::lanes::LANES).step_by($rows) $body
        }
    };
}
pub(crate) use each_tile;

pub(crate) type Tile<S, const ROWS: usize> = [f32x16<S>; ROWS];

#[inline(always)]
fn rows_of<const ROWS: usize>(column: &Lanes, first: usize) -> &[f32; ROWS] {
    &column.0.as_chunks().0[first / ROWS % (LANES / ROWS)]
}

#[inline(always)]
pub(crate) fn loaded<S: Simd, const ROWS: usize>(simd: S, rows: &[Lanes]) -> Tile<S, ROWS> {
    let mut tile = [f32x16::splat(simd, 0.0); ROWS];
    for (entry, row) in tile.iter_mut().zip(&rows[..ROWS]) {
        *entry = row.load(simd);
    }
    tile
}

/// The inner products of the rows in the lanes of `own` with some rows of `others`. For Q and P they are h.
#[inline(always)]
pub(crate) fn inner<S: Simd, const ROWS: usize>(
    simd: S,
    own: &[Lanes],
    others: &[Lanes],
    first: usize,
) -> Tile<S, ROWS> {
    let mut tile = [f32x16::splat(simd, 0.0); ROWS];
    let others = &others[..own.len()];
    for a in 0..own.len() {
        let (own, others) = (own[a].load(simd), rows_of::<ROWS>(&others[a], first));
        for row in 0..ROWS {
            tile[row] = own.mul_add(others[row], tile[row]);
        }
    }
    tile
}

/// `sums[c] += Σ tile[row] · operand[c][first + row]`
#[inline(always)]
pub(crate) fn add_products<S: Simd, const ROWS: usize>(
    simd: S,
    tile: &Tile<S, ROWS>,
    operand: &[Lanes],
    first: usize,
    sums: &mut [Lanes],
) {
    for (sum, column) in sums.iter_mut().zip(operand) {
        let factors = rows_of::<ROWS>(column, first);
        // Chains of four, which the CPU overlaps.
        let mut total = sum.load(simd);
        for chain in (0..ROWS).step_by(4) {
            let mut part =
                if chain == 0 { tile[0].mul_add(factors[0], total) } else { tile[chain] * factors[chain] };
            for row in chain + 1..chain + 4 {
                part = tile[row].mul_add(factors[row], part);
            }
            total = if chain == 0 { part } else { total + part };
        }
        sum.store(total);
    }
}

/// The upper triangle of `first' second`, for each lane.
#[inline(always)]
pub(crate) fn pair_products<S: Simd>(simd: S, first: &[Lanes], second: &[Lanes], pairs: &mut [Lanes]) {
    let mut pairs = pairs.iter_mut();
    for (a, first) in first.iter().enumerate() {
        let first = first.load(simd);
        for (second, pair) in second[a..].iter().zip(&mut pairs) {
            pair.store(first * second.load(simd));
        }
    }
}

/// Runs `$body` for each `$row` of a tile, with its `$code`s. `$start` is the tile's first row in `$codes`.
macro_rules! each_call {
    ($simd:expr, $codes:expr, $start:expr, $rows:expr, $row:ident, $code:ident => $body:block) => {
        crate::tile::each_call!(@quads [0 1 2 3] $simd, $codes, $start, $rows, $row, $code => $body)
    };
    // Written out, since a loop that the compiler leaves rolled puts the tile in memory.
    (@quads [$($quad:literal)*] $simd:expr, $codes:expr, $start:expr, $rows:expr, $row:ident, $code:ident => $body:block) => {
        $(if 4 * $quad < $rows {
            let quad = genotypes::block::Codes::quad($codes, $simd, $start / 4 + $quad);
            for place in 0..4 {
                let ($row, $code) = ((4 * $quad + place) % $rows, quad[place]);
                $body
            }
        })*
    };
}
pub(crate) use each_call;

/// AVX-512's estimate is good to 6e-5, which moves no optimum.
#[inline(always)]
pub(crate) fn reciprocal<S: Simd>(simd: S, x: f32x16<S>) -> f32x16<S> {
    if is_wide::<S>() { x.approximate_recip() } else { f32x16::splat(simd, 1.0) / x }
}

#[inline(always)]
pub(crate) fn if_called<S: Simd>(simd: S, value: f32x16<S>, code: i32x16<S>) -> f32x16<S> {
    code.simd_lt(MISSING).select(value, f32x16::splat(simd, 0.0))
}

/// g − 2h, which means nothing for a missing call.
#[inline(always)]
pub(crate) fn excess<S: Simd>(h: f32x16<S>, code: i32x16<S>) -> f32x16<S> {
    h.mul_add(-2.0, code.to_float::<f32x16<S>>())
}

/// All that a call gives to a Newton step.
pub(crate) struct Call<S: Simd> {
    /// The slope g/h − (2 − g)/(1 − h), which is 0 for a missing call.
    pub(crate) residual: f32x16<S>,
    /// The curvature g/h² + (2 − g)/(1 − h)², which is 0 for a missing call.
    pub(crate) weight: f32x16<S>,
    /// The product of the two alleles' probabilities, negative for a heterozygote and 1 for a missing call.
    pub(crate) likelihood: f32x16<S>,
}

impl<S: Simd> Call<S> {
    /// `code` is one of `_codes`, which are given for their kind.
    #[inline(always)]
    pub(crate) fn new<C: Codes>(simd: S, h: f32x16<S>, code: i32x16<S>, _codes: C) -> Self {
        if C::ARE_LIKELIHOODS {
            return Uncertain::new(simd, h, code).call(simd);
        }
        // Each allele is h or h − 1, so that r = 1/a + 1/b and w = 1/a² + 1/b² take one division.
        let (a, b) = (code.simd_lt(1).select(h - 1.0, h), code.simd_lt(2).select(h - 1.0, h));
        let likelihood = code.simd_lt(MISSING).select(a * b, f32x16::splat(simd, 1.0));
        let inverse = if_called(simd, reciprocal(simd, likelihood), code);
        let residual = (a + b) * inverse;
        Self { residual, weight: residual.mul_sub(residual, inverse + inverse), likelihood }
    }

    /// Alone it takes fewer steps, as (g − 2h)/(h − h²).
    #[inline(always)]
    pub(crate) fn residual<C: Codes>(simd: S, h: f32x16<S>, code: i32x16<S>, codes: C) -> f32x16<S> {
        if C::ARE_LIKELIHOODS {
            return Self::new(simd, h, code, codes).residual;
        }
        if_called(simd, excess(h, code) * reciprocal(simd, (-h).mul_add(h, h)), code)
    }
}

/// An entry with genotype likelihoods, whose own likelihood is L = L₀(1 − h)² + 2L₁h(1 − h) + L₂h².
struct Uncertain<S: Simd> {
    entries: Entries<S>,
    /// The likelihood if the first allele is the counted one, and if it is the other.
    given: [f32x16<S>; 2],
    likelihood: f32x16<S>,
    /// 2/L, or 0 for an empty entry.
    scale: f32x16<S>,
}

impl<S: Simd> Uncertain<S> {
    #[inline(always)]
    fn new(simd: S, h: f32x16<S>, word: i32x16<S>) -> Self {
        let (entries, rest) = (Entries::new(simd, word), -h + 1.0);
        let [none, one, two] = entries.values;
        let given = [two.mul_add(h, one * rest), one.mul_add(h, none * rest)];
        let likelihood = given[0].mul_add(h, given[1] * rest);
        let scale = entries.is_empty.select(f32x16::splat(simd, 0.0), reciprocal(simd, likelihood) * 2.0);
        Self { entries, given, likelihood, scale }
    }

    #[inline(always)]
    fn call(self, simd: S) -> Call<S> {
        let Entries { values: [none, one, two], is_heterozygous, is_empty } = self.entries;
        let residual = (self.given[0] - self.given[1]) * self.scale;
        let (square, bend) = (residual * residual, one.mul_add(-2.0, none + two));
        // A call's likelihood leaves out the heterozygote's factor of 2, and a certain entry is to count the same.
        let likelihood = is_heterozygous.select(self.likelihood * 0.5, self.likelihood);
        Call {
            residual,
            // Reads give L₁² ≥ L₀L₂, and then the curvature is at least half the square. Other numbers may not.
            weight: (-bend).mul_add(self.scale, square).max(square * 0.5),
            likelihood: is_empty.select(f32x16::splat(simd, 1.0), likelihood),
        }
    }
}

/// For EM: g/h and (2 − g)/(1 − h), which are 0 for a missing call. Likelihoods give g as its expected value.
#[inline(always)]
pub(crate) fn shares<S: Simd, const ROWS: usize, C: Codes>(
    simd: S,
    h: Tile<S, ROWS>,
    codes: C,
    start: usize,
) -> [Tile<S, ROWS>; 2] {
    let (mut counted, mut other) = (h, h);
    each_call!(simd, codes, start, ROWS, row, code => {
        if C::ARE_LIKELIHOODS {
            let Uncertain { given, scale, .. } = Uncertain::new(simd, h[row], code);
            (counted[row], other[row]) = (given[0] * scale, given[1] * scale);
        } else {
            let copies = code.to_float::<f32x16<S>>();
            counted[row] = if_called(simd, copies / h[row], code);
            other[row] = if_called(simd, (copies - 2.0) / (h[row] - 1.0), code);
        }
    });
    [counted, other]
}
