//! One pass over the genotypes: a step for P, then the sums from which Q takes its step.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*};
use genotypes::grid::{Grid, SamplePass};
use genotypes::lanes::{LANES, Lanes, from_panel, to_panels};
use genotypes::{Context, Matrix, Result};
use ndarray::Array2;
use rayon::prelude::*;

use crate::frequencies::{Frequencies, Rows};
use crate::proportions::{Operands, Scratch, Sums};
use crate::{push_pairs, triangle};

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
    /// Which one of them it is.
    pub phase: usize,
}

pub struct Outcome {
    /// Empty if all of P is fixed.
    pub p: Array2<f32>,
    /// The gradient that is left where a bound stopped the Newton step of P.
    pub pressure: Array2<f32>,
    /// What the models predict that the step of P gained.
    pub p_gain: f64,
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
    pub(crate) moves_p: bool,
    pub(crate) moves_q: bool,
    level: Level,
    q_panels: Vec<Lanes>,
    /// Filled up to whole panels, as are the next two.
    pub(crate) q_rows: Vec<f32>,
    /// Times half the ploidy, as is the next.
    pub(crate) q_weighted: Vec<f32>,
    pub(crate) q_pairs: Vec<f32>,
    pub(crate) alleles: Vec<f32>,
}

impl Sweep<'_> {
    /// `stored` keeps Hessians between sweeps, for as many of the first SNPs as it has room for. A SNP's
    /// record is its Hessian and then the row of P where that was taken; zeros stand for no record. A
    /// Hessian is used again until its row of P has moved far, so the caller clears them when Q has.
    pub fn run(&self, context: &Context, stored: &mut [f32]) -> Result<Outcome> {
        let (k, samples) = (self.k, self.matrix.samples());
        let pass = Pass::new(self, context.level);
        let (gradient_width, hessian_width) = self.sum_widths();
        let grid = Grid::new(self.matrix, gradient_width + hessian_width);
        let length = if pass.moves_p { self.p.len() } else { 0 };
        let (mut p, mut pressure, mut gains) =
            (vec![0.0; length], vec![0.0; length], vec![0.0; grid.blocks()]);

        let record = triangle(k) + k;
        let (mut p_left, mut pressure_left, mut stored_left) = (&mut p[..], &mut pressure[..], stored);
        let inputs = gains.iter_mut().enumerate().map(|(block, gain)| {
            let snps = grid.block(block).len();
            Rows {
                p: p_left.split_off_mut(..snps * k).unwrap_or_default(),
                pressure: pressure_left.split_off_mut(..snps * k).unwrap_or_default(),
                stored: stored_left.split_off_mut(..snps * record).unwrap_or_else(|| {
                    stored_left = &mut [];
                    &mut []
                }),
                gain,
            }
        });
        let sums = grid.sum_by_sample(context, &pass, inputs)?;

        let loglik =
            (0..samples).map(|i| f64::from(self.sample_weight(i)) * sums[i / LANES].loglik(i % LANES)).sum();
        let by_snp = |values| Array2::from_shape_vec((length / k, k), values).expect("sized above");
        Ok(Outcome {
            p: by_snp(p),
            pressure: by_snp(pressure),
            p_gain: gains.iter().sum(),
            loglik,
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

    /// How many of a SNP's alleles come from each population.
    pub fn alleles(&self) -> Vec<f32> {
        let mut alleles = vec![0.0; self.k];
        for (sample, q) in self.q.chunks_exact(self.k).enumerate() {
            alleles.iter_mut().zip(q).for_each(|(sum, q)| *sum += 2.0 * self.sample_weight(sample) * q);
        }
        alleles
    }

    fn by_sample(&self, sums: &[Sums], width: usize, part: impl Fn(&Sums) -> &[Lanes] + Sync) -> Array2<f32> {
        let mut values = vec![0.0; self.matrix.samples() * width];
        values.par_chunks_mut(LANES * width.max(1)).zip(sums).enumerate().for_each(
            |(panel, (rows, sums))| {
                from_panel(part(sums), rows);
                for (sample, row) in (panel * LANES..).zip(rows.chunks_exact_mut(width)) {
                    let weight = self.sample_weight(sample);
                    row.iter_mut().for_each(|value| *value *= weight);
                }
            },
        );
        Array2::from_shape_vec((self.matrix.samples(), width), values).expect("sized above")
    }
}

impl<'a> Pass<'a> {
    fn new(sweep: &'a Sweep<'a>, level: Level) -> Self {
        let (k, even) = (sweep.k, 1.0 / sweep.k as f32);
        let moves_p = !matches!(sweep.fixed_p, Fixed::All);
        let (mut q_rows, mut q_weighted, mut q_pairs) = (vec![], vec![], vec![]);
        if moves_p {
            q_rows.extend_from_slice(sweep.q);
            q_rows.resize(sweep.q.len().next_multiple_of(LANES * k), even);
            q_weighted.reserve(q_rows.len());
            q_pairs.reserve(q_rows.len() / k * triangle(k));
            for (sample, q) in q_rows.chunks_exact(k).enumerate() {
                let weight = sweep.sample_weight(sample);
                q_weighted.extend(q.iter().map(|q| weight * q));
                push_pairs(q, weight, &mut q_pairs);
            }
        }
        let q_panels = to_panels(sweep.q, k, even);
        Self {
            sweep,
            k,
            moves_p,
            moves_q: sweep.moves_q,
            level,
            q_panels,
            q_rows,
            q_weighted,
            q_pairs,
            alleles: sweep.alleles(),
        }
    }

    #[inline(always)]
    fn step_block<S: Simd>(
        &self,
        simd: S,
        snps: Range<usize>,
        rows: Rows,
        prepared: &mut (Frequencies, Operands),
    ) -> Result<()> {
        let (frequencies, operands) = prepared;
        frequencies.load(self, snps.clone(), rows.stored)?;
        match (self.moves_p, self.sweep.method) {
            (false, _) => (),
            (true, Method::Newton) => frequencies.newton_step(simd, self, snps.start, rows),
            (true, Method::Em) => frequencies.em_step(simd, self, snps.start, rows.p),
        }
        operands.prepare(self, frequencies);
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
        let mut scratch = Scratch::new();
        for (frequencies, operands) in blocks.filter(|(frequencies, _)| !frequencies.slots.is_empty()) {
            for (panel, sums) in (first_panel..).zip(sums.iter_mut()) {
                let (q, codes) =
                    (&self.q_panels[panel * self.k..][..self.k], frequencies.block.samples_in_lanes(panel));
                dispatch!(self.level, simd => operands.add(simd, self, q, codes, &mut scratch, sums));
            }
        }
    }

    fn merge(total: &mut Sums, part: &Sums) {
        total.merge(part);
    }
}
