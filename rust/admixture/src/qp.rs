//! Sixteen small quadratic programs at once, one a lane, by block principal pivoting.
//!
//! Each maximises g·d − ½ d'Hd over lower ≤ d ≤ upper, and on the simplex also Σd = 0.

use fearless_simd::{f32x16, mask32x16, prelude::*};
use genotypes::lanes::Lanes;

use crate::size::Size;
use crate::{BOUND, MAX_SHRINK, triangle};

/// Keeps a pivot above the rounding error of f32, as a share of its diagonal entry.
pub const RIDGE: f32 = 4e-6;
/// Gives a row with no calls a step of zero.
pub const LEAST_CURVATURE: f32 = 1e-6;
/// A bound is released only if that would gain more than rounding can explain.
pub const LEAST_GAIN: f32 = 1e-9;
/// Exchanging every wrong bound at once can cycle. After this many rounds, exchange one at a time.
pub const BLOCK_ROUNDS: usize = 10;
/// Only nearly singular problems get this far, and a part of their step will do.
pub const MAX_ROUNDS: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Domain {
    /// Rows of P.
    Box,
    /// Rows of Q.
    Simplex,
}

#[derive(Clone, Copy)]
struct Coordinate<S: Simd> {
    lower: f32x16<S>,
    upper: f32x16<S>,
    at_lower: mask32x16<S>,
    at_upper: mask32x16<S>,
    diagonal: f32x16<S>,
    inverse_pivot: f32x16<S>,
}

pub(crate) struct Solver<S: Simd, K: Size> {
    simd: S,
    domain: Domain,
    coordinates: K::Row<Coordinate<S>>,
    factor: K::Triangle<f32x16<S>>,
    /// The solution for a right-hand side of ones, which carries the simplex's multiplier.
    balance: K::Row<f32x16<S>>,
    step: K::Row<f32x16<S>>,
    multipliers: K::Row<f32x16<S>>,
}

/// A solver's arrays while it works.
struct Work<'a, S: Simd> {
    simd: S,
    domain: Domain,
    coordinates: &'a mut [Coordinate<S>],
    factor: &'a mut [f32x16<S>],
    balance: &'a mut [f32x16<S>],
    step: &'a mut [f32x16<S>],
    multipliers: &'a mut [f32x16<S>],
}

impl<S: Simd, K: Size> Solver<S, K> {
    #[inline(always)]
    pub(crate) fn new(simd: S, size: K, domain: Domain) -> Self {
        let (zero, no) = (f32x16::splat(simd, 0.0), mask32x16::splat(simd, false));
        let blank = Coordinate {
            lower: zero,
            upper: zero,
            at_lower: no,
            at_upper: no,
            diagonal: zero,
            inverse_pivot: zero,
        };
        let (coordinates, factor) = (size.row(blank), size.triangle(zero));
        Self {
            simd,
            domain,
            coordinates,
            factor,
            balance: size.row(zero),
            step: size.row(zero),
            multipliers: size.row(zero),
        }
    }

    #[inline(always)]
    pub(crate) fn step(&self) -> &[f32x16<S>] {
        self.step.as_ref()
    }

    /// The model's gradient after the step: zero except where a bound holds it back.
    #[inline(always)]
    pub(crate) fn multipliers(&self) -> &[f32x16<S>] {
        self.multipliers.as_ref()
    }

    /// Finds the step from `rows` that keeps `rows + offset + step` in the domain, and returns its gain.
    #[inline(always)]
    pub(crate) fn solve(
        &mut self,
        rows: &[Lanes],
        offset: Option<&[Lanes]>,
        gradient: &[Lanes],
        hessian: &[Lanes],
    ) -> f32x16<S> {
        let (simd, k) = (self.simd, self.step().len());
        let (rows, gradient, hessian) = (&rows[..k], &gradient[..k], &hessian[..triangle(k)]);
        let mut work = Work {
            simd,
            domain: self.domain,
            coordinates: self.coordinates.as_mut(),
            factor: self.factor.as_mut(),
            balance: self.balance.as_mut(),
            step: self.step.as_mut(),
            multipliers: self.multipliers.as_mut(),
        };
        work.set_bounds(rows, offset, gradient, hessian);
        let mut settled = mask32x16::splat(simd, false);
        for round in 0..MAX_ROUNDS {
            work.solve_face(gradient, hessian);
            settled = !work.exchange_bounds(round < BLOCK_ROUNDS);
            if settled.all_true() {
                break;
            }
        }
        if !settled.all_true() {
            work.settle_for_less(settled, gradient, hessian);
        }
        let mut gain = f32x16::splat(simd, 0.0);
        for a in 0..k {
            gain = work.step[a].mul_add(gradient[a].load(simd) + work.multipliers[a], gain);
        }
        gain * 0.5
    }
}

impl<S: Simd> Work<'_, S> {
    #[inline(always)]
    fn set_bounds(
        &mut self,
        rows: &[Lanes],
        offset: Option<&[Lanes]>,
        gradient: &[Lanes],
        hessian: &[Lanes],
    ) {
        let (simd, k) = (self.simd, rows.len());
        let mut corner = 0;
        for (a, coordinate) in self.coordinates.iter_mut().enumerate() {
            let diagonal = hessian[corner].load(simd) + LEAST_CURVATURE;
            corner += k - a;
            let value = rows[a].load(simd);
            // A carrier's ln h falls away far faster than the model does. A carrier owes at most value·√H
            // of its h to this coordinate, so these limits leave it a share of its h, and yet let a
            // coordinate with no carriers go straight to the bound.
            let reach = f32x16::splat(simd, MAX_SHRINK) / diagonal.sqrt();
            let mut lower = (-value + BOUND).max(-reach.max(value * MAX_SHRINK));
            let mut upper = match self.domain {
                Domain::Box => (-value + (1.0 - BOUND)).min(reach.max((-value + 1.0) * MAX_SHRINK)),
                Domain::Simplex => f32x16::splat(simd, f32::INFINITY),
            };
            if let Some(offset) = offset {
                lower -= offset[a].load(simd);
                upper -= offset[a].load(simd);
            }
            let guess = gradient[a].load(simd) / diagonal;
            coordinate.at_lower = guess.simd_le(lower);
            coordinate.at_upper = guess.simd_ge(upper) & !coordinate.at_lower;
            if self.domain == Domain::Simplex {
                // The bounds add up to less than this times K, so one coordinate stays free to balance the rest.
                coordinate.at_lower &= lower.simd_gt(-0.5 * MAX_SHRINK / k as f32);
            }
            (coordinate.lower, coordinate.upper, coordinate.diagonal) = (lower, upper, diagonal);
        }
    }

    /// The best step with the held coordinates at their bounds.
    #[inline(always)]
    fn solve_face(&mut self, gradient: &[Lanes], hessian: &[Lanes]) {
        let simd = self.simd;
        let zero = f32x16::splat(simd, 0.0);
        for (step, c) in self.step.iter_mut().zip(&*self.coordinates) {
            *step = c.at_lower.select(c.lower, c.at_upper.select(c.upper, zero));
        }
        self.update_multipliers(gradient, hessian);
        self.factorise(hessian);
        substitute(self.factor, self.coordinates, self.multipliers);
        for (step, &free) in self.step.iter_mut().zip(&*self.multipliers) {
            *step += free;
        }
        let mut sum_multiplier = zero;
        if self.domain == Domain::Simplex {
            self.balance.fill(f32x16::splat(simd, 1.0));
            substitute(self.factor, self.coordinates, self.balance);
            let (mut excess, mut response) = (zero, zero);
            for (&step, &balance) in self.step.iter().zip(&*self.balance) {
                excess += step;
                response += balance;
            }
            sum_multiplier = excess / response.max(f32::MIN_POSITIVE);
            for (step, &balance) in self.step.iter_mut().zip(&*self.balance) {
                *step -= sum_multiplier * balance;
            }
        }
        self.update_multipliers(gradient, hessian);
        for (multipliers, c) in self.multipliers.iter_mut().zip(&*self.coordinates) {
            *multipliers = (c.at_lower | c.at_upper).select(*multipliers - sum_multiplier, zero);
        }
    }

    /// multipliers = gradient − H·step
    #[inline(always)]
    fn update_multipliers(&mut self, gradient: &[Lanes], mut hessian: &[Lanes]) {
        let (simd, k) = (self.simd, gradient.len());
        for (multipliers, gradient) in self.multipliers.iter_mut().zip(gradient) {
            *multipliers = gradient.load(simd);
        }
        for a in 0..k {
            let (row, rest) = hessian.split_at(k - a);
            hessian = rest;
            let own = self.step[a];
            let mut sum = row[0].load(simd) * own;
            for ((entry, &step), multipliers) in
                row[1..].iter().zip(&self.step[a + 1..]).zip(&mut self.multipliers[a + 1..])
            {
                let entry = entry.load(simd);
                sum = entry.mul_add(step, sum);
                *multipliers = entry.mul_add(-own, *multipliers);
            }
            self.multipliers[a] -= sum;
        }
    }

    /// H = U'D⁻¹U over the free coordinates. A held coordinate drops out through an inverse pivot of zero.
    #[inline(always)]
    fn factorise(&mut self, hessian: &[Lanes]) {
        let (simd, k) = (self.simd, self.coordinates.len());
        for (factor, entry) in self.factor.iter_mut().zip(hessian) {
            *factor = entry.load(simd);
        }
        let mut remaining = &mut self.factor[..];
        for (a, c) in self.coordinates.iter_mut().enumerate() {
            let (row, below) = remaining.split_at_mut(k - a);
            let held = c.at_lower | c.at_upper;
            let pivot = c.diagonal.mul_add(RIDGE, row[0].max(0.0) + LEAST_CURVATURE);
            c.inverse_pivot = held.select(f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0) / pivot);
            if !held.all_true() {
                let mut later = &mut below[..];
                for b in 1..row.len() {
                    let (target, rest) = later.split_at_mut(row.len() - b);
                    let multiple = -(row[b] * c.inverse_pivot);
                    for (target, &entry) in target.iter_mut().zip(&row[b..]) {
                        *target = entry.mul_add(multiple, *target);
                    }
                    later = rest;
                }
            }
            remaining = below;
        }
    }

    /// Holds the coordinates that crossed a bound, and frees those that pull away from one.
    /// Returns the lanes that changed.
    #[inline(always)]
    fn exchange_bounds(&mut self, all_at_once: bool) -> mask32x16<S> {
        let mut changed = mask32x16::splat(self.simd, false);
        for ((c, &step), &multipliers) in self.coordinates.iter_mut().zip(&*self.step).zip(&*self.multipliers)
        {
            let worthwhile = (multipliers * multipliers).simd_gt(c.diagonal * LEAST_GAIN);
            let mut lower = c.at_lower & multipliers.simd_gt(0.0) & worthwhile | step.simd_lt(c.lower);
            let mut upper = c.at_upper & multipliers.simd_lt(0.0) & worthwhile | step.simd_gt(c.upper);
            if !all_at_once {
                (lower, upper) = (lower & !changed, upper & !changed);
            }
            c.at_lower ^= lower;
            c.at_upper ^= upper;
            changed |= lower | upper;
        }
        changed
    }

    /// In lanes that ran out of rounds, makes the step feasible and goes only as far along it as helps.
    #[inline(always)]
    fn settle_for_less(&mut self, settled: mask32x16<S>, gradient: &[Lanes], hessian: &[Lanes]) {
        let simd = self.simd;
        let (zero, one) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0));
        let (mut excess, mut room) = (zero, zero);
        for (step, c) in self.step.iter_mut().zip(&*self.coordinates) {
            *step = step.max(c.lower).min(c.upper);
            excess += *step;
            room += *step - c.lower;
        }
        if self.domain == Domain::Simplex {
            for (step, c) in self.step.iter_mut().zip(&*self.coordinates) {
                *step = settled.select(*step, *step - excess * (*step - c.lower) / room);
            }
        }
        self.balance.copy_from_slice(self.multipliers);
        self.update_multipliers(gradient, hessian);
        let (mut slope, mut curvature) = (zero, zero);
        for a in 0..gradient.len() {
            slope += self.step[a] * gradient[a].load(simd);
            curvature += self.step[a] * (gradient[a].load(simd) - self.multipliers[a]);
        }
        let length = (slope / curvature.max(f32::MIN_POSITIVE)).max(zero).min(one);
        for a in 0..gradient.len() {
            let shortened = gradient[a].load(simd) + (self.multipliers[a] - gradient[a].load(simd)) * length;
            self.multipliers[a] = settled.select(self.balance[a], shortened);
            self.step[a] *= settled.select(one, length);
        }
    }
}

/// Overwrites a right-hand side with the solution, which is zero at held coordinates.
#[inline(always)]
fn substitute<S: Simd>(factor: &[f32x16<S>], coordinates: &[Coordinate<S>], values: &mut [f32x16<S>]) {
    let k = values.len();
    let mut corner = 0;
    for a in 0..k {
        let scaled = -(values[a] * coordinates[a].inverse_pivot);
        for (value, &entry) in values[a + 1..].iter_mut().zip(&factor[corner + 1..]) {
            *value = entry.mul_add(scaled, *value);
        }
        corner += k - a;
    }
    for a in (0..k).rev() {
        corner -= k - a;
        let mut value = values[a];
        for (&later, &entry) in values[a + 1..].iter().zip(&factor[corner + 1..corner + k - a]).rev() {
            value = entry.mul_add(-later, value);
        }
        values[a] = value * coordinates[a].inverse_pivot;
    }
}
