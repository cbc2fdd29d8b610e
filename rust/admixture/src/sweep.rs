//! One pass over the genotypes: a step for P, then the sums from which Q takes its step.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};
use genotypes::grid::{Grid, SamplePass};
use genotypes::lanes::{LANES, Lanes, from_panel};
use genotypes::{Context, Result};
use ndarray::Array2;
use rayon::prelude::*;

use crate::frequencies::{Frequencies, Rows, Summary};
use crate::pass::{Pass, SAMPLES_PER_TASK, Sweep};
use crate::proportions::{Operands, Scratch, Sums};
use crate::snps::with_block;
use crate::store::Records;
use crate::triangle;

pub struct Outcome {
    /// Empty if all of P is fixed.
    pub p: Array2<f32>,
    /// The gradient that is left where a bound stopped the Newton step of P.
    pub multipliers: Array2<f32>,
    /// What the models predict that the step of P gained.
    pub p_gain: f64,
    /// `multipliers' · p`, with each SNP's weight.
    pub p_slope: Array2<f64>,
    /// For a sample of the SNPs: the new row, its multipliers and its Hessian, the last two times the SNP's weight.
    pub p_models: Array2<f32>,
    /// At the old Q and the new P, as are the sums below.
    pub loglik: f64,
    /// Up to a constant in each row. For EM, the factors that multiply Q.
    pub q_gradient: Array2<f32>,
    /// Holds for steps that keep a row's sum.
    pub q_hessian: Array2<f32>,
}

impl Sweep<'_> {
    /// `stored` keeps Hessians between sweeps, for as many of the first SNPs as it has room for. One is
    /// used again until its row of P has moved far, so the caller clears them when Q has.
    pub fn run(&self, context: &Context, stored: &mut [f32]) -> Result<Outcome> {
        let (k, samples) = (self.k, self.matrix.samples());
        let pass = Pass::new(self, context.level);
        let (gradient_width, hessian_width) = self.sum_widths();
        let grid = Grid::new(self.matrix, gradient_width + hessian_width);
        let length = if pass.moves_p { self.p.len() } else { 0 };
        let (mut p, mut multipliers) = (vec![0.0; length], vec![0.0; length]);
        let mut summaries = vec![Summary::default(); grid.blocks()];

        let record = triangle(k) + k;
        let (mut p_left, mut multipliers_left, mut stored_left) = (&mut p[..], &mut multipliers[..], stored);
        let inputs = summaries.iter_mut().enumerate().map(|(block, summary)| {
            let snps = grid.block(block);
            let values =
                stored_left.split_off_mut(..stored_left.len().min(snps.len() * record)).unwrap_or_default();
            Rows {
                p: p_left.split_off_mut(..snps.len() * k).unwrap_or_default(),
                multipliers: multipliers_left.split_off_mut(..snps.len() * k).unwrap_or_default(),
                records: Records { values, k, first_snp: snps.start },
                summary,
            }
        });
        let sums = grid.sum_by_sample(context, &pass, inputs)?;

        let of_sample =
            |i: usize| f64::from(self.sample_weight(i)) * sums[i / LANES].likelihood.ln(i % LANES);
        let logliks: Vec<f64> =
            (0..samples).into_par_iter().with_min_len(SAMPLES_PER_TASK).map(of_sample).collect();
        let mut p_slope = Array2::zeros((k, k));
        for summary in &summaries {
            p_slope.iter_mut().zip(&summary.slope).for_each(|(total, &slope)| *total += f64::from(slope));
        }
        let rows = |values: Vec<f32>, width| {
            Array2::from_shape_vec((values.len() / width, width), values).expect("whole rows")
        };
        Ok(Outcome {
            p: rows(p, k),
            multipliers: rows(multipliers, k),
            p_gain: summaries.iter().map(|summary| summary.gain).sum(),
            p_slope,
            p_models: rows(summaries.into_iter().flat_map(|summary| summary.models).collect(), record + k),
            loglik: logliks.iter().sum(),
            q_gradient: self.by_sample(&sums, gradient_width, |sums| &sums.gradient),
            q_hessian: self.by_sample(&sums, hessian_width, |sums| &sums.hessian),
        })
    }

    fn by_sample(&self, sums: &[Sums], width: usize, part: impl Fn(&Sums) -> &[Lanes] + Sync) -> Array2<f32> {
        let mut values = vec![0.0; self.matrix.samples() * width];
        values
            .par_chunks_mut(LANES * width.max(1))
            .zip(sums)
            .enumerate()
            .with_min_len(SAMPLES_PER_TASK / LANES)
            .for_each(|(panel, (rows, sums))| {
                from_panel(part(sums), rows);
                for (sample, row) in (panel * LANES..).zip(rows.chunks_exact_mut(width)) {
                    let weight = self.sample_weight(sample);
                    row.iter_mut().for_each(|value| *value *= weight);
                }
            });
        Array2::from_shape_vec((self.matrix.samples(), width), values).expect("sized above")
    }
}

impl Pass<'_> {
    #[inline(always)]
    fn step_block<S: Simd>(
        &self,
        simd: S,
        snps: Range<usize>,
        mut rows: Rows,
        (frequencies, operands): &mut (Frequencies, Operands),
    ) -> Result<()> {
        frequencies.load(simd, self, snps, &mut rows.records)?;
        if self.moves_p {
            frequencies.step(simd, self, rows);
        }
        operands.prepare(simd, self, &frequencies.snps);
        Ok(())
    }
}

impl<'a> SamplePass for Pass<'a> {
    type Input = Rows<'a>;
    type Prepared = (Frequencies, Operands);
    type Sums = Sums;

    fn zero(&self) -> Sums {
        Sums::new(self)
    }

    fn prepare(&self, snps: Range<usize>, rows: Rows, prepared: &mut Self::Prepared) -> Result<()> {
        dispatch!(self.level, simd => self.step_block(simd, snps, rows, prepared))
    }

    fn add<'b>(
        &self,
        blocks: impl Iterator<Item = &'b Self::Prepared>,
        first_panel: usize,
        sums: &mut [Sums],
    ) {
        let mut scratch = Scratch::new(self.k);
        for (Frequencies { snps, .. }, operands) in
            blocks.filter(|(frequencies, _)| frequencies.snps.panels() > 0)
        {
            for (panel, sums) in (first_panel..).zip(sums.iter_mut()) {
                let rows = (&snps.p[..], &self.q[panel * self.k..][..self.k]);
                with_block!(&snps.observed, block => {
                    let codes = block.samples_in_lanes(panel);
                    dispatch!(self.level, simd => operands.add(simd, self, rows, codes, &mut scratch, sums))
                });
            }
        }
    }

    fn merge(total: &mut Sums, part: &Sums) {
        total.merge(part);
    }
}
