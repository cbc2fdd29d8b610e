//! What a fit leaves unexplained, g − 2h, added up over groups of samples.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};
use genotypes::block::Block;
use genotypes::grid::Grid;
use genotypes::lanes::{LANES, Lanes, from_panel, to_panels};
use genotypes::{Context, Matrix, Result};
use ndarray::Array3;

use crate::tile::{each_call, each_tile, excess, if_called, inner};

pub struct Residuals<'a> {
    pub matrix: &'a Matrix,
    pub k: usize,
    pub q: &'a [f32],
    pub p: &'a [f32],
    /// Each sample's group, below `count`.
    pub groups: &'a [i32],
    pub count: usize,
}

impl Residuals<'_> {
    /// SNPs × 2 × groups: the sums of the residuals, and of their squares.
    pub fn by_group(&self, context: &Context) -> Result<Array3<f32>> {
        let width = 2 * self.count;
        let q = to_panels(self.q, self.k, 0.0);
        let grid = Grid::new(self.matrix, width);
        let mut sums = vec![0.0; self.matrix.snps() * width];
        grid.each_block(
            context,
            sums.chunks_mut(grid.block_snps * width),
            |snps, out, block| dispatch!(context.level, simd => self.add_block(simd, &q, snps, block, out)),
        )?;
        Ok(Array3::from_shape_vec((self.matrix.snps(), 2, self.count), sums).expect("sized above"))
    }

    #[inline(always)]
    fn add_block<S: Simd>(
        &self,
        simd: S,
        q: &[Lanes],
        snps: Range<usize>,
        block: &mut Block,
        out: &mut [f32],
    ) -> Result<()> {
        let k = self.k;
        block.load(self.matrix, snps.clone())?;
        let panels = to_panels(&self.p[snps.start * k..snps.end * k], k, 0.0);
        let mut totals = vec![Lanes::ZERO; 2 * self.count];
        for (panel, (p, out)) in panels.chunks_exact(k).zip(out.chunks_mut(LANES * totals.len())).enumerate()
        {
            totals.fill(Lanes::ZERO);
            let (sums, squares) = totals.split_at_mut(self.count);
            let codes = block.snps_in_lanes(panel, 0);
            for (index, q) in q.chunks(k).enumerate() {
                each_tile!(S, ROWS, first => {
                    let (start, h) = (index * LANES + first, inner::<S, ROWS>(simd, p, q, first));
                    each_call!(simd, codes, start, ROWS, row, code => {
                        // Padding has no calls, and so may join any group.
                        let group = self.groups.get(start + row).map_or(0, |&group| group as usize);
                        let residual = if_called(simd, excess(h[row], code), code);
                        let (sum, square) = (&mut sums[group], &mut squares[group]);
                        sum.store(sum.load(simd) + residual);
                        square.store(residual.mul_add(residual, square.load(simd)));
                    });
                });
            }
            from_panel(&totals, out);
        }
        Ok(())
    }
}
