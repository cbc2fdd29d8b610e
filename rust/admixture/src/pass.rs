//! What a sweep is asked to do, and what its two halves share.

use fearless_simd::Level;
use genotypes::Matrix;
use genotypes::lanes::{LANES, Lanes, add_panel, to_panels};
use rayon::prelude::*;

use crate::triangle;

/// For light work on each sample, fewer would cost more to hand out than to do.
pub(crate) const SAMPLES_PER_TASK: usize = 1024;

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

impl Sweep<'_> {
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
}

/// A sweep, with Q in the forms that its kernels need.
pub(crate) struct Pass<'a> {
    pub(crate) sweep: &'a Sweep<'a>,
    pub(crate) k: usize,
    pub(crate) moves_p: bool,
    pub(crate) level: Level,
    pub(crate) q: Vec<Lanes>,
    /// Q times half the ploidy, unless that is 1 for all.
    weighted_q: Option<Vec<Lanes>>,
    /// How many of a SNP's alleles come from each population.
    pub(crate) alleles: Vec<f32>,
    /// Between the SNPs that give their models. It is a power of two, so that finding them takes no division.
    model_spacing: usize,
}

impl<'a> Pass<'a> {
    pub(crate) fn new(sweep: &'a Sweep<'a>, level: Level) -> Self {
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
}
