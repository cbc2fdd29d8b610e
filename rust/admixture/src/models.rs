//! The quadratic models of many rows of P or Q, to be solved once or for several shifts of their bounds.
//!
//! With a K × K `shift` S, a row x moves to x + d + xS, and only d has a price. That is how the model
//! sees a change of basis which Q makes and P undoes.

use fearless_simd::{dispatch, f32x16, prelude::*};
use genotypes::lanes::{LANES, Lanes, from_panel, to_panels};
use genotypes::{Context, Result};
use ndarray::Array2;
use rayon::prelude::*;

use crate::qp::{Domain, Solver};
use crate::size::{Size, with_size};
use crate::{BOUND, triangle};

const PANELS_PER_TASK: usize = 8;

pub struct Models {
    domain: Domain,
    k: usize,
    count: usize,
    rows: Vec<Lanes>,
    gradients: Vec<Lanes>,
    hessians: Vec<Lanes>,
}

impl Models {
    pub fn new(domain: Domain, k: usize, rows: &[f32], gradients: &[f32], hessians: &[f32]) -> Self {
        let mut models = Self {
            domain,
            k,
            count: rows.len() / k,
            rows: to_panels(rows, k, 1.0 / k.max(2) as f32),
            gradients: to_panels(gradients, k, 0.0),
            hessians: to_panels(hessians, triangle(k), 0.0),
        };
        if domain == Domain::Simplex {
            (
                models.rows.par_chunks(k),
                models.gradients.par_chunks_mut(k),
                models.hessians.par_chunks_mut(triangle(k)),
            )
                .into_par_iter()
                .with_min_len(PANELS_PER_TASK)
                .for_each(|(rows, gradient, hessian)| condition(rows, gradient, hessian));
        }
        models
    }

    pub fn k(&self) -> usize {
        self.k
    }

    /// The best rows, their gain over the present ones, and its derivative by each entry of the shift.
    pub fn solve(&self, context: &Context, shift: Option<&[f32]>) -> Result<(Array2<f32>, f64, Array2<f64>)> {
        let mut rows = vec![0.0; self.count * self.k];
        let outputs = rows.par_chunks_mut(PANELS_PER_TASK * LANES * self.k).map(Some);
        let (gain, slopes) = self.run_tasks(context, shift, outputs)?;
        Ok((Array2::from_shape_vec((self.count, self.k), rows).expect("sized above"), gain, slopes))
    }

    /// The same without the rows.
    pub(crate) fn probe(&self, context: &Context, shift: &[f32]) -> Result<(f64, Array2<f64>)> {
        let tasks = (0..self.count.div_ceil(PANELS_PER_TASK * LANES)).into_par_iter();
        self.run_tasks(context, Some(shift), tasks.map(|_| None))
    }

    fn run_tasks<'a>(
        &self,
        context: &Context,
        shift: Option<&[f32]>,
        outputs: impl IndexedParallelIterator<Item = Option<&'a mut [f32]>>,
    ) -> Result<(f64, Array2<f64>)> {
        let tasks = outputs.enumerate().map(|(task, rows)| {
            context.proceed()?;
            let mut slopes = vec![0.0; self.k * self.k];
            let gain = dispatch!(context.level, simd => self.run_sized(simd, task, shift, rows, &mut slopes));
            Ok((slopes, gain))
        });
        let (mut slopes, mut gain) = (Array2::zeros((self.k, self.k)), 0.0);
        for (task_slopes, task_gain) in tasks.collect::<Result<Vec<_>>>()? {
            slopes.iter_mut().zip(task_slopes).for_each(|(total, slope)| *total += f64::from(slope));
            gain += task_gain;
        }
        Ok((gain, slopes))
    }

    #[inline(always)]
    fn run_sized<S: Simd>(
        &self,
        simd: S,
        task: usize,
        shift: Option<&[f32]>,
        out: Option<&mut [f32]>,
        slopes: &mut [f32],
    ) -> f64 {
        with_size!(simd: S, self.k, size => self.run(simd, size, task, shift, out, slopes))
    }

    #[inline(always)]
    fn run<S: Simd>(
        &self,
        simd: S,
        size: impl Size,
        task: usize,
        shift: Option<&[f32]>,
        mut out: Option<&mut [f32]>,
        slopes: &mut [f32],
    ) -> f64 {
        let k = size.k();
        let mut solver = Solver::new(simd, size, self.domain);
        let mut moved = size.row(Lanes::ZERO);
        let moved = moved.as_mut();
        let mut products = vec![f32x16::splat(simd, 0.0); slopes.len()];
        let mut gain = 0.0;
        let first = task * PANELS_PER_TASK;
        for panel in first..self.count.div_ceil(LANES).min(first + PANELS_PER_TASK) {
            let rows = &self.rows[panel * k..][..k];
            for (b, moved) in moved.iter_mut().enumerate() {
                let mut sum = f32x16::splat(simd, 0.0);
                for (row, shift) in rows.iter().zip(shift.unwrap_or_default().chunks_exact(k)) {
                    sum = row.load(simd).mul_add(shift[b], sum);
                }
                moved.store(sum);
            }
            let hessian = &self.hessians[panel * triangle(k)..][..triangle(k)];
            let gains = solver.solve(rows, Some(moved), &self.gradients[panel * k..][..k], hessian);
            gain += f64::from(gains.reduce_sum());
            for (row, products) in rows.iter().zip(products.chunks_exact_mut(k)) {
                for (product, &multipliers) in products.iter_mut().zip(solver.multipliers()) {
                    *product = multipliers.mul_add(-row.load(simd), *product);
                }
            }
            if let Some(out) = &mut out {
                self.take_step(simd, rows, solver.step(), moved);
                let out = &mut out[(panel - first) * LANES * k..];
                let length = out.len().min(LANES * k);
                from_panel(moved, &mut out[..length]);
            }
        }
        for (slope, product) in slopes.iter_mut().zip(products) {
            *slope = product.reduce_sum();
        }
        gain
    }

    /// Adds the rows and the step to `moved`, and removes the rounding error from the constraints.
    #[inline(always)]
    fn take_step<S: Simd>(&self, simd: S, rows: &[Lanes], step: &[f32x16<S>], moved: &mut [Lanes]) {
        let mut total = f32x16::splat(simd, 0.0);
        for a in 0..moved.len() {
            let value = (rows[a].load(simd) + moved[a].load(simd) + step[a]).max(BOUND);
            moved[a].store(value);
            total += value;
        }
        for value in moved {
            let inside = match self.domain {
                Domain::Box => value.load(simd).min(1.0 - BOUND),
                Domain::Simplex => (value.load(simd) / total).max(BOUND),
            };
            value.store(inside);
        }
    }
}

/// Changes a model only off the simplex: the gradient gets mean zero under the row, so that its signs
/// tell which bounds hold, and the Hessian gets curvature along the ones, where it may have none.
fn condition(rows: &[Lanes], gradient: &mut [Lanes], hessian: &mut [Lanes]) {
    let k = rows.len();
    let (mut mean, mut curvature) = ([0.0; LANES], [f32::INFINITY; LANES]);
    for a in 0..k {
        for lane in 0..LANES {
            mean[lane] += rows[a].0[lane] * gradient[a].0[lane];
            curvature[lane] = curvature[lane].min(hessian[triangle(k) - triangle(k - a)].0[lane] / k as f32);
        }
    }
    for entry in gradient {
        (0..LANES).for_each(|lane| entry.0[lane] -= mean[lane]);
    }
    for entry in hessian {
        (0..LANES).for_each(|lane| entry.0[lane] += curvature[lane]);
    }
}
