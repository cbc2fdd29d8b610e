//! One pass over the genotypes: a step for P, then the sums from which Q takes its step.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*};
use genotypes::grid::{Grid, SamplePass};
use genotypes::lanes::{LANES, Lanes, add_panel, from_panel, to_panels};
use genotypes::{Context, Matrix, Result};
use ndarray::Array2;
use rayon::prelude::*;

use crate::frequencies::{Frequencies, Rows, Summary};
use crate::proportions::{Operands, Scratch, Sums};
use crate::snps::with_block;
use crate::store::Records;
use crate::triangle;

/// For light work on each sample, fewer would cost more to hand out than to do.
const SAMPLES_PER_TASK: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Newton,
    Em,
}

/// Which rows of P keep their values.
#[derive(Clone, Copy)]
pub enum Fixed<'a> {
    None,
    Rows(&'a [bool]),
    All,
}

impl Fixed<'_> {
    #[inline(always)]
    pub fn holds(&self, row: usize) -> bool {
        match self {
            Self::None => false,
            Self::Rows(fixed) => fixed[row],
            Self::All => true,
        }
    }
}

pub struct Sweep<'a> {
    pub matrix: &'a Matrix,
    pub k: usize,
    pub q: &'a [f32],
    /// Frequencies of A2.
    pub p: &'a [f32],
    pub method: Method,
    pub fixed_p: Fixed<'a>,
    /// Whether Q's gradients and Hessians are wanted.
    pub moves_q: bool,
    /// How many times each SNP counts. One that does not is skipped, and keeps its row.
    pub snp_weights: Option<&'a [u8]>,
    /// The alleles that each sample's calls count for: 1 or 2.
    pub ploidy: Option<&'a [u8]>,
    /// Q's Hessians take ordinary calls from one SNP in this many. At 1 they are exact.
    pub thinning: usize,
    /// Another phase draws other calls.
    pub phase: usize,
    /// A call is sure to be drawn if its size is above this times K and the thinning. Its size is its curvature
    /// times the squared range of its SNP's frequencies, which for a usual call is about 1.
    pub sure: f32,
    /// About how many evenly spaced SNPs give their models.
    pub modelled: usize,
}

pub struct Outcome {
    /// Empty if all of P is fixed.
    pub p: Array2<f32>,
    /// The gradient that is left where a bound stopped the Newton step of P.
    pub pressure: Array2<f32>,
    /// What the models predict that the step of P gained.
    pub p_gain: f64,
    /// `pressure' · p`, with each SNP's weight.
    pub p_slope: Array2<f64>,
    /// For a sample of the SNPs: the new row, its pressure and its Hessian, the last two times the SNP's weight.
    pub p_models: Array2<f32>,
    /// At the old Q and the new P, as are the sums below.
    pub loglik: f64,
    /// Up to a constant in each row. For EM, the factors that multiply Q.
    pub q_gradient: Array2<f32>,
    /// Holds for steps that keep a row's sum.
    pub q_hessian: Array2<f32>,
}

/// A sweep, with Q in the forms that its kernels need.
pub(crate) struct Pass<'a> {
    pub(crate) sweep: &'a Sweep<'a>,
    pub(crate) k: usize,
    moves_p: bool,
    level: Level,
    pub(crate) q: Vec<Lanes>,
    /// Q times half the ploidy, unless that is 1 for all.
    weighted_q: Option<Vec<Lanes>>,
    /// How many of a SNP's alleles come from each population.
    pub(crate) alleles: Vec<f32>,
    /// Between the SNPs that give their models. It is a power of two, so that finding them takes no division.
    model_spacing: usize,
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
        let (mut p, mut pressure) = (vec![0.0; length], vec![0.0; length]);
        let mut summaries = vec![Summary::default(); grid.blocks()];

        let record = triangle(k) + k;
        let (mut p_left, mut pressure_left, mut stored_left) = (&mut p[..], &mut pressure[..], stored);
        let inputs = summaries.iter_mut().enumerate().map(|(block, summary)| {
            let snps = grid.block(block);
            let values =
                stored_left.split_off_mut(..stored_left.len().min(snps.len() * record)).unwrap_or_default();
            Rows {
                p: p_left.split_off_mut(..snps.len() * k).unwrap_or_default(),
                pressure: pressure_left.split_off_mut(..snps.len() * k).unwrap_or_default(),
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
            pressure: rows(pressure, k),
            p_gain: summaries.iter().map(|summary| summary.gain).sum(),
            p_slope,
            p_models: rows(summaries.into_iter().flat_map(|summary| summary.models).collect(), record + k),
            loglik: logliks.iter().sum(),
            q_gradient: self.by_sample(&sums, gradient_width, |sums| &sums.gradient),
            q_hessian: self.by_sample(&sums, hessian_width, |sums| &sums.hessian),
        })
    }

    /// Half the ploidy.
    pub fn sample_weight(&self, sample: usize) -> f32 {
        self.ploidy.and_then(|ploidy| ploidy.get(sample)).map_or(1.0, |&ploidy| f32::from(ploidy) / 2.0)
    }

    #[inline(always)]
    pub fn snp_weight(&self, snp: usize) -> u8 {
        self.snp_weights.map_or(1, |weights| weights[snp])
    }

    /// The numbers in a sample's gradient and in its Hessian.
    pub fn sum_widths(&self) -> (usize, usize) {
        match (self.moves_q, self.method) {
            (false, _) => (0, 0),
            (true, Method::Em) => (self.k, 0),
            (true, Method::Newton) => (self.k, triangle(self.k)),
        }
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

impl<'a> Pass<'a> {
    fn new(sweep: &'a Sweep<'a>, level: Level) -> Self {
        let k = sweep.k;
        let q = to_panels(sweep.q, k, 1.0 / k as f32);
        let weighted_q = sweep.ploidy.filter(|ploidy| ploidy.contains(&1)).map(|_| {
            let weighted = |(index, column): (usize, &Lanes)| {
                Lanes(std::array::from_fn(|lane| {
                    column.0[lane] * sweep.sample_weight(index / k * LANES + lane)
                }))
            };
            q.par_iter().enumerate().with_min_len(SAMPLES_PER_TASK).map(weighted).collect::<Vec<_>>()
        });
        let mut totals = vec![Lanes::ZERO; k];
        weighted_q.as_ref().unwrap_or(&q).chunks(k).for_each(|panel| add_panel(&mut totals, panel));
        let padding = (q.len() * LANES - sweep.q.len()) as f32 / (k * k) as f32;
        Self {
            sweep,
            k,
            moves_p: !matches!(sweep.fixed_p, Fixed::All),
            level,
            alleles: totals
                .iter()
                .map(|total| 2.0 * (total.0.iter().sum::<f32>() - padding).max(crate::BOUND))
                .collect(),
            q,
            weighted_q,
            model_spacing: sweep.matrix.snps().div_ceil(sweep.modelled.max(1)).next_power_of_two(),
        }
    }

    #[inline(always)]
    pub(crate) fn weighted_q(&self) -> &[Lanes] {
        self.weighted_q.as_ref().unwrap_or(&self.q)
    }

    #[inline(always)]
    pub(crate) fn is_modelled(&self, snp: usize) -> bool {
        snp & (self.model_spacing - 1) == 0
    }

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
