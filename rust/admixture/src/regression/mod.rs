//! The pass behind the corrected estimator: shrink each SNP's frequencies, then regress each sample's calls on
//! what the other samples say of them. docs/methods.md has the derivation.

mod coordinates;
mod pass;
mod posterior;

use std::ops::Range;

use fearless_simd::dispatch;
use genotypes::grid::{Grid, SamplePass};
use genotypes::lanes::{LANES, Lanes, add_panel, from_panel};
use genotypes::{Context, Result};
use ndarray::{Array1, Array2};
use rayon::prelude::*;

use coordinates::Scratch;
use pass::{Pass, Turn};
pub use pass::{Predictors, Regression};
use posterior::Posterior;

pub struct Regressed {
    /// As [`Predictors::Given`].
    pub predictors: Array2<f32>,
    /// Over the SNPs that vary. See [`posterior::moment_count`].
    pub moments: Array1<f64>,
    /// A row for each sample. See [`coordinates::sum_count`].
    pub sums: Array2<f32>,
}

impl Regression<'_> {
    pub fn run(&self, context: &Context) -> Result<Regressed> {
        let (k, samples, snps) = (self.k, self.matrix.samples(), self.matrix.snps());
        let (width, moment_count) = (self.sum_count(), posterior::moment_count(k));
        let grid = Grid::new(self.matrix, width.max(k * k));
        let (mut predictors, mut moments) =
            (vec![0.0; snps * (k + 1)], vec![0.0; grid.blocks() * moment_count]);

        // Linked SNPs must meet in one stripe, so each stripe is dealt a stretch of consecutive blocks.
        let outputs = predictors.chunks_mut(grid.block_snps * (k + 1)).zip(moments.chunks_mut(moment_count));
        let places = (0..grid.stripes).flat_map(|stripe| (stripe..grid.blocks()).step_by(grid.stripes));
        let mut turns: Vec<_> = places.zip(outputs.enumerate()).collect();
        turns.sort_by_key(|&(place, _)| place);
        let turns = turns.into_iter().map(|(place, (block, (predictors, moments)))| Turn {
            snps: grid.block(block),
            ends_stripe: place + grid.stripes >= grid.blocks(),
            predictors,
            moments,
        });
        let panels = grid.sum_by_sample(context, &Pass::new(self, context.level), turns)?;

        let mut sums = vec![0.0; samples * width];
        sums.par_chunks_mut(LANES * width.max(1))
            .zip(&panels)
            .for_each(|(rows, panel)| from_panel(&panel[..width], rows));
        let mut totals = Array1::zeros(moment_count);
        for block in moments.chunks(moment_count) {
            totals.iter_mut().zip(block).for_each(|(total, &moment)| *total += f64::from(moment));
        }
        Ok(Regressed {
            predictors: Array2::from_shape_vec((snps, k + 1), predictors).expect("sized above"),
            moments: totals,
            sums: Array2::from_shape_vec((samples, width), sums).expect("sized above"),
        })
    }

    fn sum_count(&self) -> usize {
        if self.linked > 0 { coordinates::sum_count(self.k) } else { 0 }
    }
}

impl<'a> SamplePass for Pass<'a> {
    type Input = Turn<'a>;
    type Prepared = Posterior;
    /// Those that are returned, and then the scores of the linked SNPs so far, and the trace before them.
    type Sums = Vec<Lanes>;

    fn zero(&self) -> Vec<Lanes> {
        let width = self.regression.sum_count();
        vec![Lanes::ZERO; if width > 0 { width + self.regression.k + 1 } else { 0 }]
    }

    fn prepare(&self, _: Range<usize>, turn: Turn, posterior: &mut Posterior) -> Result<()> {
        posterior.block.load(self.regression.matrix, turn.snps.clone())?;
        dispatch!(self.level, simd => posterior.prepare(simd, self, turn));
        Ok(())
    }

    fn add<'b>(
        &self,
        blocks: impl Iterator<Item = &'b Posterior>,
        first_panel: usize,
        sums: &mut [Vec<Lanes>],
    ) {
        if self.regression.linked == 0 {
            return;
        }
        let mut scratch = Scratch::new(self.regression.k);
        for posterior in blocks {
            for (panel, sums) in (first_panel..).zip(sums.iter_mut()) {
                dispatch!(self.level, simd => coordinates::add(simd, self, posterior, panel, &mut scratch, sums));
            }
        }
    }

    fn merge(total: &mut Vec<Lanes>, part: &Vec<Lanes>) {
        add_panel(total, part);
    }
}
