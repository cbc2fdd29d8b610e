//! How a pass is divided into tasks.
//!
//! SNPs are cut into blocks, and samples into panels. A pass takes a slab of blocks at a time, in file
//! order: one task a block prepares it, then one task for each few panels adds it to their sums. Few
//! samples would give too few of those tasks, so blocks are dealt into stripes with sums of their own.
//! Blocks and stripes depend on the data's shape alone, so the number of threads never changes a result.

use std::ops::Range;

use rayon::prelude::*;

use crate::block::{LikelihoodBlock, TILE_ROWS};
use crate::lanes::LANES;
use crate::{Context, Matrix, Result};

const BLOCK_BYTES: usize = 1 << 20;
const SLAB_BYTES_PER_THREAD: usize = 2 << 20;
/// Every sample's sums are read and written once for each slab, which this many SNPs make worth while.
const LEAST_SLAB_SNPS: usize = 512;
const MOST_SLAB_BYTES: usize = 64 << 20;
const PANELS_PER_TASK: usize = 4;
/// Enough to balance 64 threads.
const TASKS_WANTED: usize = 256;
const STRIPE_BYTES: usize = 32 << 20;
/// Keeps the cost of adding up the stripes small beside that of filling them.
const BLOCKS_PER_STRIPE: usize = 4;

#[derive(Clone, Copy)]
pub struct Grid {
    snps: usize,
    pub block_snps: usize,
    bytes_per_snp: usize,
    panels: usize,
    /// Block b is added to the sums of stripe b modulo this, and each stripe takes its blocks in order.
    pub stripes: usize,
}

impl Grid {
    /// For a pass that keeps `width` numbers for each sample and for each SNP in a slab.
    pub fn new(matrix: &Matrix, width: usize) -> Self {
        let entry_bits = if matrix.has_likelihoods() { LikelihoodBlock::ENTRY_BITS } else { 2 };
        Self::of_shape(matrix.samples(), matrix.snps(), entry_bits, width)
    }

    fn of_shape(samples: usize, snps: usize, entry_bits: usize, width: usize) -> Self {
        let row_bytes = width * size_of::<f32>();
        let bytes_per_snp = samples * entry_bits / 8 + row_bytes + 1;
        let block_snps = (BLOCK_BYTES / bytes_per_snp / LANES * LANES).clamp(2 * LANES, TILE_ROWS);
        let panels = samples.div_ceil(LANES);
        let stripes = (TASKS_WANTED / panels.div_ceil(PANELS_PER_TASK).max(1))
            .min(STRIPE_BYTES / (samples * row_bytes).max(1))
            .min(snps / block_snps / BLOCKS_PER_STRIPE)
            .max(1);
        Self { snps, block_snps, bytes_per_snp, panels, stripes }
    }

    pub fn blocks(&self) -> usize {
        self.snps.div_ceil(self.block_snps)
    }

    pub fn block(&self, index: usize) -> Range<usize> {
        index * self.block_snps..self.snps.min((index + 1) * self.block_snps)
    }

    /// A whole number of blocks for each stripe, and several for each thread.
    fn slab_blocks(&self) -> usize {
        let per_thread = (SLAB_BYTES_PER_THREAD / (self.block_snps * self.bytes_per_snp)).max(2);
        let least =
            (LEAST_SLAB_SNPS / self.block_snps).min(MOST_SLAB_BYTES / (self.block_snps * self.bytes_per_snp));
        (per_thread * rayon::current_num_threads()).max(least).next_multiple_of(self.stripes)
    }

    /// Runs `visit` on each block with its item of `outputs`. `Scratch` is kept between a thread's blocks.
    pub fn each_block<Output: Send, Scratch: Default>(
        &self,
        context: &Context,
        outputs: impl Iterator<Item = Output> + Send,
        visit: impl Fn(Range<usize>, Output, &mut Scratch) -> Result<()> + Sync,
    ) -> Result<()> {
        // A bridge hands the blocks out in file order.
        outputs.enumerate().par_bridge().try_for_each_init(Scratch::default, |scratch, (index, output)| {
            context.proceed()?;
            visit(self.block(index), output, scratch)
        })
    }

    /// Runs a pass, and returns its sums for each panel of samples. `inputs` has an item for each block.
    pub fn sum_by_sample<Pass: SamplePass>(
        &self,
        context: &Context,
        pass: &Pass,
        mut inputs: impl Iterator<Item = Pass::Input>,
    ) -> Result<Vec<Pass::Sums>> {
        let new_stripe = |_| (0..self.panels).into_par_iter().map(|_| pass.zero()).collect();
        let mut stripes: Vec<Vec<Pass::Sums>> = (0..self.stripes).into_par_iter().map(new_stripe).collect();
        let (mut ready, mut next): (Vec<Pass::Prepared>, Vec<Pass::Prepared>) = Default::default();
        let slab_blocks = self.slab_blocks();
        // One slab is prepared while the one before is added, so that threads seldom run out of tasks.
        for first in (0..self.blocks() + slab_blocks).step_by(slab_blocks) {
            let inputs: Vec<_> = inputs.by_ref().take(slab_blocks).collect();
            next.resize_with(inputs.len(), Default::default);
            let blocks = next.par_iter_mut().zip(inputs).enumerate().with_max_len(1);
            let prepare = || {
                blocks.try_for_each(|(index, (prepared, input))| {
                    context.proceed()?;
                    pass.prepare(self.block(first + index), input, prepared)
                })
            };
            let add = || {
                let stripes = stripes.par_iter_mut().take(ready.len()).enumerate().with_max_len(1);
                stripes.try_for_each(|(stripe, sums)| {
                    let tasks = sums.par_chunks_mut(PANELS_PER_TASK).enumerate().with_max_len(1);
                    tasks.try_for_each(|(task, sums)| {
                        context.proceed()?;
                        pass.add(
                            ready.iter().skip(stripe).step_by(self.stripes),
                            task * PANELS_PER_TASK,
                            sums,
                        );
                        Ok(())
                    })
                })
            };
            let (prepared, added): (Result<()>, Result<()>) = rayon::join(prepare, add);
            prepared.and(added)?;
            std::mem::swap(&mut ready, &mut next);
        }
        let mut totals = stripes.remove(0);
        totals.par_iter_mut().enumerate().for_each(|(panel, total)| {
            stripes.iter().for_each(|stripe| Pass::merge(total, &stripe[panel]));
        });
        Ok(totals)
    }
}

/// A pass whose result is a sum over SNPs for each sample.
pub trait SamplePass: Sync {
    type Input: Send;
    /// A block, ready to be added. It is used again for later blocks.
    type Prepared: Default + Send + Sync;
    /// The sums of one panel of samples.
    type Sums: Send + Sync;

    fn zero(&self) -> Self::Sums;
    fn prepare(&self, snps: Range<usize>, input: Self::Input, prepared: &mut Self::Prepared) -> Result<()>;
    fn add<'a>(
        &self,
        blocks: impl Iterator<Item = &'a Self::Prepared>,
        first_panel: usize,
        sums: &mut [Self::Sums],
    ) where
        Self::Prepared: 'a;
    fn merge(total: &mut Self::Sums, part: &Self::Sums);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shape_has_work_for_64_threads_in_little_memory() {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(64).build().unwrap();
        let width = 8 + 36;
        for (samples, snps) in [(40, 1_000_000), (300, 500_000), (2_500, 100_000), (500_000, 10_000_000)] {
            let grid = Grid::of_shape(samples, snps, 2, width);
            assert!(pool.install(|| grid.slab_blocks()).min(grid.blocks()) >= 2 * 64);
            assert!(grid.stripes * grid.panels.div_ceil(PANELS_PER_TASK) >= 3 * 64);
            assert!((grid.stripes - 1) * samples * width * size_of::<f32>() <= STRIPE_BYTES);
        }
    }
}
