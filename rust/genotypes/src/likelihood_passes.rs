//! Genotype likelihoods in and out of the packed form, and the passes over them that need no model.

use fearless_simd::{dispatch, f32x16, i32x16, prelude::*};
use ndarray::{Array1, Array3};

use crate::grid::Grid;
use crate::lanes::LANES;
use crate::likelihoods::{Coder, EMPTY, Entries, ONE, values, word};
use crate::reader::RowReader;
use crate::{Context, Matrix, Result, Source};

/// EM for a SNP's frequency stops at this change, or after this many steps.
const SETTLED: f32 = 1e-6;
const MAX_STEPS: usize = 100;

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
