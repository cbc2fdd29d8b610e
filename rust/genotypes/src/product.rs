//! Products of the genotypes with a thin matrix. Small ones are decoded here, and large ones looked up.

use std::ops::Range;

use fearless_simd::{Level, dispatch, f32x16, i32x16, prelude::*};
use ndarray::Array2;

use crate::block::{Block, Codes, MISSING, TILE_ROWS};
pub use crate::factors::Product;
use crate::grid::{Grid, SamplePass};
use crate::lanes::{LANES, Lanes, accumulate, add_panel, from_panel, to_panels};
use crate::{Context, Result, lookup};

/// The parabola through a SNP's three values, highest power first. It decodes faster than a table.
#[inline(always)]
fn parabola(&[none, one, two]: &[f32; 3]) -> [f32; 3] {
    let bend = ((two - one) - (one - none)) / 2.0;
    [bend, one - none - bend, none]
}

#[inline(always)]
fn value<S: Simd>(simd: S, codes: i32x16<S>, [a, b, c]: [f32x16<S>; 3]) -> f32x16<S> {
    let copies = codes.to_float::<f32x16<S>>();
    codes.simd_eq(MISSING).select(f32x16::splat(simd, 0.0), copies.mul_add(a, b).mul_add(copies, c))
}

impl Product<'_> {
    fn suits_tables(&self) -> bool {
        self.width >= lookup::LEAST_WIDTH
            && self.matrix.snps().min(self.matrix.samples()) >= lookup::LEAST_USES
    }

    /// SNPs × width, for an operand with a row for each sample.
    pub fn by_snp(&self, context: &Context) -> Result<Array2<f32>> {
        if self.suits_tables() && self.coding.iter().all(lookup::is_additive) {
            return lookup::by_snp(self, context);
        }
        let grid = Grid::new(self.matrix, self.width);
        let mut result = vec![0.0; self.matrix.snps() * self.width];
        grid.each_block(
            context,
            result.chunks_mut(grid.block_snps * self.width),
            |snps, out, block| dispatch!(context.level, simd => self.block_by_snp(simd, snps, block, out)),
        )?;
        Ok(Array2::from_shape_vec((self.matrix.snps(), self.width), result).expect("sized above"))
    }

    #[inline(always)]
    fn block_by_snp<S: Simd>(
        &self,
        simd: S,
        snps: Range<usize>,
        block: &mut Block,
        out: &mut [f32],
    ) -> Result<()> {
        block.load(self.matrix, snps.clone())?;
        let parabolas: Vec<_> = self.coding[snps.clone()].iter().flat_map(parabola).collect();
        let parabolas = to_panels(&parabolas, 3, 0.0);
        let mut sums = vec![Lanes::ZERO; snps.len().div_ceil(LANES) * self.width];
        let mut tile = [Lanes::ZERO; TILE_ROWS];
        for (index, operand) in self.operand.chunks(TILE_ROWS * self.width).enumerate() {
            let rows = operand.len() / self.width;
            for (panel, sums) in sums.chunks_exact_mut(self.width).enumerate() {
                let [a, b, c] = &parabolas.as_chunks().0[panel];
                let parabola = [a.load(simd), b.load(simd), c.load(simd)];
                let codes = block.snps_in_lanes(panel, index * TILE_ROWS);
                for (quad, values) in tile.as_chunks_mut::<4>().0[..rows.div_ceil(4)].iter_mut().enumerate() {
                    let codes = codes.quad(simd, quad);
                    for row in 0..4 {
                        values[row].store(value(simd, codes[row], parabola));
                    }
                }
                accumulate(simd, &tile, 0..rows, operand, sums);
            }
        }
        for (panel, rows) in sums.chunks_exact(self.width).zip(out.chunks_mut(LANES * self.width)) {
            from_panel(panel, rows);
        }
        Ok(())
    }

    /// Samples × width, for an operand with a row for each SNP.
    pub fn by_sample(&self, context: &Context) -> Result<Array2<f32>> {
        if self.suits_tables() {
            return lookup::by_sample(self, context);
        }
        let grid = Grid::new(self.matrix, self.width);
        let pass = BySample { product: self, level: context.level };
        let sums = grid.sum_by_sample(context, &pass, (0..grid.blocks()).map(|_| ()))?;
        let mut result = vec![0.0; self.matrix.samples() * self.width];
        for (panel, rows) in sums.iter().zip(result.chunks_mut(LANES * self.width)) {
            from_panel(panel, rows);
        }
        Ok(Array2::from_shape_vec((self.matrix.samples(), self.width), result).expect("sized above"))
    }

    #[inline(always)]
    fn add_block<S: Simd>(
        &self,
        simd: S,
        block: &CodedBlock,
        panel: usize,
        tile: &mut [Lanes],
        sums: &mut [Lanes],
    ) {
        let codes = block.block.samples_in_lanes(panel);
        let quads = block.parabolas.as_chunks::<4>().0.iter().zip(tile.as_chunks_mut::<4>().0);
        for (quad, (parabolas, values)) in quads.enumerate() {
            let codes = codes.quad(simd, quad);
            for row in 0..4 {
                let [a, b, c] = parabolas[row];
                values[row].store(value(
                    simd,
                    codes[row],
                    [a.simd_into(simd), b.simd_into(simd), c.simd_into(simd)],
                ));
            }
        }
        accumulate(simd, tile, block.snps.clone(), self.operand, sums);
    }
}

#[derive(Default)]
struct CodedBlock {
    block: Block,
    snps: Range<usize>,
    /// Filled up to a multiple of four.
    parabolas: Vec<[f32; 3]>,
}

struct BySample<'a> {
    product: &'a Product<'a>,
    level: Level,
}

impl SamplePass for BySample<'_> {
    type Input = ();
    type Prepared = CodedBlock;
    type Sums = Vec<Lanes>;

    fn zero(&self) -> Self::Sums {
        vec![Lanes::ZERO; self.product.width]
    }

    fn prepare(&self, snps: Range<usize>, _: (), coded: &mut CodedBlock) -> Result<()> {
        coded.snps = snps.clone();
        coded.parabolas.clear();
        coded.parabolas.extend(self.product.coding[snps.clone()].iter().map(parabola));
        coded.parabolas.resize(snps.len().next_multiple_of(4), [0.0; 3]);
        dispatch!(self.level, _ => coded.block.load(self.product.matrix, snps))
    }

    fn add<'a>(
        &self,
        blocks: impl Iterator<Item = &'a Self::Prepared>,
        first_panel: usize,
        sums: &mut [Self::Sums],
    ) {
        let mut tile = [Lanes::ZERO; TILE_ROWS];
        for block in blocks {
            for (panel, sums) in (first_panel..).zip(sums.iter_mut()) {
                dispatch!(self.level, simd => self.product.add_block(simd, block, panel, &mut tile, sums));
            }
        }
    }

    fn merge(total: &mut Self::Sums, part: &Self::Sums) {
        add_panel(total, part);
    }
}
