//! The order of the kernels in a sweep, and in the step of Q.

use std::ops::Range;

use admixture::triangle;
use genotypes::Context;
use ndarray::Array2;

use crate::compiler::{THREADS, strip, tile};
use crate::pass::{Buffer, Pass};
use crate::{Calls, Card, Result};

/// Of the free memory, the most for the sums of all samples, and as much for those of a chunk of rows.
const SUMS_SHARE: f64 = 0.25;
const CHUNK_BYTES: usize = 1 << 30;

pub struct Sweep<'a> {
    pub k: usize,
    pub q: &'a [f32],
    pub p: &'a [f32],
    pub em: bool,
    pub moves_q: bool,
    pub moves_p: bool,
    pub fixed_p: Option<&'a [bool]>,
    pub snp_weights: Option<&'a [u8]>,
    pub ploidy: Option<&'a [u8]>,
}

pub struct Outcome {
    pub p: Array2<f32>,
    pub pressure: Array2<f32>,
    pub p_gain: f64,
    pub loglik: f64,
    pub q_gradient: Array2<f32>,
    pub q_hessian: Array2<f32>,
}

/// As in kernels/pass.cu.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Score,
    Newton,
    Em,
}

impl Mode {
    fn name(self) -> &'static str {
        ["score", "newton", "em"][self as usize]
    }

    /// The blocks that share one row's sums.
    fn squares(self, k: usize) -> usize {
        let strips = k.div_ceil(strip(k));
        [1, triangle(strips), strips][self as usize]
    }
}

/// The f64 sums of one row.
fn width(k: usize) -> usize {
    k + triangle(k) + 1
}

fn rows(values: Vec<f32>, count: usize, width: usize) -> Array2<f32> {
    Array2::from_shape_vec((count, width), values).expect("sized by the caller")
}

impl Card {
    /// How many parts to cut the other matrix into, so that few rows still fill the card.
    fn splits(&self, k: usize, mode: Mode, rows: usize, others: usize, room: usize) -> usize {
        let wanted = self.blocks_wanted.div_ceil(rows.div_ceil(THREADS).max(1) * mode.squares(k));
        wanted.min(others.div_ceil(tile(k))).min(room / (8 * width(k) * rows).max(1)).max(1)
    }

    fn room(&self) -> Result<usize> {
        Ok((SUMS_SHARE * self.free_bytes()? as f64) as usize)
    }

    /// The rows at which the models of Q are highest, and their gain.
    pub fn best_proportions(
        &self,
        k: usize,
        q: &[f32],
        gradients: &[f32],
        hessians: &[f32],
    ) -> Result<(Array2<f32>, f64)> {
        let (pairs, count) = (triangle(k), q.len() / k);
        let (mut best, mut gain) = (vec![0.0; q.len()], 0.0);
        let most = (self.room()?.min(CHUNK_BYTES) / (12 * (pairs + k) + 8)).max(1);
        for (index, best) in best.chunks_mut(most * k).enumerate() {
            let samples = best.len() / k;
            let own =
                |values: &[f32], width| Buffer::of(self, &values[index * most * width..][..samples * width]);
            let (q, gradients, hessians) = (own(q, k)?, own(gradients, k)?, own(hessians, pairs)?);
            let (out, totals) = (Buffer::zeros(self, samples * k)?, Buffer::zeros(self, samples)?);
            let scratch = Buffer::<f32>::zeros(self, 2 * pairs * samples)?;
            let pass = Pass {
                q: q.at(0),
                gradients: gradients.at(0),
                hessians: hessians.at(0),
                p: out.at(0),
                totals: totals.at(0),
                scratch: scratch.at(0),
                samples: samples as i32,
                ..Pass::default()
            };
            self.launch("sample_newton_step", k, [samples, 1, 1], &pass)?;
            out.read(best)?;
            gain += totals.sum(samples)?;
        }
        Ok((rows(best, count, k), gain))
    }
}

/// A sweep under way.
struct Progress<'a> {
    card: &'a Card,
    sweep: &'a Sweep<'a>,
    /// With all that stays the same from one chunk of SNPs to the next.
    pass: Pass,
    p_mode: Option<Mode>,
    q_mode: Mode,
    room: usize,
    p: Vec<f32>,
    pressure: Vec<f32>,
    p_gain: f64,
}

impl Calls {
    /// The sweep of these calls, with every Hessian exact. `kept` gets those of evenly spaced SNPs, from the first.
    pub fn sweep(&self, context: &Context, sweep: &Sweep, kept: &mut [f32]) -> Result<Outcome> {
        let (card, k, samples, snps) = (&*self.card, sweep.k, self.matrix.samples(), self.matrix.snps());
        let mode = if sweep.em { Mode::Em } else { Mode::Newton };
        let p_mode = sweep.moves_p.then_some(mode);
        let (q_mode, room) = (if sweep.moves_q { mode } else { Mode::Score }, card.room()?);
        let most = (room.min(CHUNK_BYTES) / (16 * width(k) + 12 * k + 16)).clamp(1, snps.max(1));

        let sample_weights: Vec<f32> = (0..samples)
            .map(|sample| sweep.ploidy.map_or(1.0, |ploidy| f32::from(ploidy[sample]) / 2.0))
            .collect();
        let mut alleles = vec![0.0; k];
        for (q, weight) in sweep.q.chunks_exact(k).zip(&sample_weights) {
            alleles.iter_mut().zip(q).for_each(|(sum, q)| *sum += 2.0 * weight * q);
        }
        let (q, alleles) = (Buffer::of(card, sweep.q)?, Buffer::of(card, &alleles)?);
        let (sample_weights, hessians) =
            (Buffer::of(card, &sample_weights)?, Buffer::zeros(card, kept.len())?);
        let splits = card.splits(k, q_mode, samples, most, room);
        let sums = Buffer::<f64>::zeros(card, splits * width(k) * samples)?;
        let pass = Pass {
            q: q.at(0),
            sample_weights: sample_weights.at(0),
            alleles: alleles.at(0),
            sums: sums.at(0),
            hessians: if kept.is_empty() { 0 } else { hessians.at(0) },
            samples: samples as i32,
            words: 2 * self.words as i32,
            splits: splits as i32,
            mode: q_mode as i32,
            kept_every: snps.div_ceil((kept.len() / triangle(k)).max(1)).max(1) as i32,
            ..Pass::default()
        };
        let moved = if p_mode.is_some() { snps } else { 0 };
        let (p, pressure) = (vec![0.0; moved * k], vec![0.0; moved * k]);
        let mut progress = Progress { card, sweep, pass, p_mode, q_mode, room, p, pressure, p_gain: 0.0 };
        self.each_chunk(context, most, |snps, calls| progress.add_chunk(snps, calls))?;
        hessians.read(kept)?;

        let (gradient_width, hessian_width) = [(0, 0), (k, triangle(k)), (k, 0)][q_mode as usize];
        let (mut q_gradient, mut q_hessian) =
            (vec![0.0; samples * gradient_width], vec![0.0; samples * hessian_width]);
        let (gradients, hessians) =
            (Buffer::zeros(card, q_gradient.len())?, Buffer::zeros(card, q_hessian.len())?);
        let totals = Buffer::zeros(card, samples)?;
        let pass =
            Pass { gradients: gradients.at(0), hessians: hessians.at(0), totals: totals.at(0), ..pass };
        card.launch("gather_samples", k, [samples, 1, 1], &pass)?;
        gradients.read(&mut q_gradient)?;
        hessians.read(&mut q_hessian)?;
        Ok(Outcome {
            p: rows(progress.p, moved, k),
            pressure: rows(progress.pressure, moved, k),
            p_gain: progress.p_gain,
            loglik: totals.sum(samples)?,
            q_gradient: rows(q_gradient, samples, gradient_width),
            q_hessian: rows(q_hessian, samples, hessian_width),
        })
    }
}

impl Progress<'_> {
    /// Steps a chunk's rows of P, and adds its calls to the samples' sums.
    fn add_chunk(&mut self, snps: Range<usize>, calls: u64) -> Result<()> {
        let (card, k, count, samples) = (self.card, self.sweep.k, snps.len(), self.pass.samples as usize);
        let by_snp =
            |value: &dyn Fn(usize) -> u8| Buffer::of(card, &snps.clone().map(value).collect::<Vec<_>>());
        let weights = by_snp(&|snp| self.sweep.snp_weights.map_or(1, |weights| weights[snp]))?;
        let fixed = by_snp(&|snp| self.sweep.fixed_p.is_some_and(|fixed| fixed[snp]).into())?;
        let entries = snps.start * k..snps.end * k;
        let p = Buffer::of(card, &self.sweep.p[entries.clone()])?;
        let (oriented, flipped) = (Buffer::<f32>::zeros(card, count * k)?, Buffer::<u8>::zeros(card, count)?);
        let pass = Pass {
            calls,
            snp_weights: weights.at(0),
            fixed: fixed.at(0),
            p: p.at(0),
            oriented: oriented.at(0),
            flipped: flipped.at(0),
            snps: count as i32,
            first_snp: snps.start as i32,
            ..self.pass
        };
        card.launch("orient", k, [count, 1, 1], &pass)?;
        if let Some(mode) = self.p_mode {
            let splits = card.splits(k, mode, count, samples, self.room / 2);
            let sums = Buffer::<f64>::zeros(card, splits * width(k) * count)?;
            let scratch = Buffer::<f32>::zeros(card, 2 * triangle(k) * count)?;
            let (pressure, gains) = (Buffer::zeros(card, count * k)?, Buffer::zeros(card, count)?);
            let pass = Pass {
                sums: sums.at(0),
                scratch: scratch.at(0),
                pressure: pressure.at(0),
                totals: gains.at(0),
                splits: splits as i32,
                ..pass
            };
            card.launch(&format!("snp_{}_sums", mode.name()), k, [count, splits, mode.squares(k)], &pass)?;
            card.launch(&format!("snp_{}_step", mode.name()), k, [count, 1, 1], &pass)?;
            p.read(&mut self.p[entries.clone()])?;
            pressure.read(&mut self.pressure[entries])?;
            self.p_gain += gains.sum(count)?;
        }
        let grid = [samples, pass.splits as usize, self.q_mode.squares(k)];
        card.launch(&format!("sample_{}_sums", self.q_mode.name()), k, grid, &pass)
    }
}
