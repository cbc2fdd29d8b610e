//! Hessians of P that are kept between sweeps, since with many samples they cost more than the rest of one.
//!
//! A SNP's record is its Hessian and then the row of P where that was taken. Zeros there stand for no record.

use genotypes::lanes::{Lanes, get_lane, set_lane};

use crate::triangle;

/// A stored Hessian is dropped once some call's probability may have changed by this share.
const STALE_CHANGE: f32 = 0.2;

/// The records of one block, which has none if the store had no room for it.
pub(crate) struct Records<'a> {
    pub(crate) values: &'a mut [f32],
    pub(crate) k: usize,
    pub(crate) first_snp: usize,
}

impl Records<'_> {
    #[inline(always)]
    fn of(&mut self, snp: usize) -> Option<(&mut [f32], &mut [f32])> {
        let (pairs, width) = (triangle(self.k), triangle(self.k) + self.k);
        let start = (snp - self.first_snp) * width;
        self.values.get_mut(start..start + width).map(|record| record.split_at_mut(pairs))
    }

    /// Whether there is no Hessian that is near the one at this row of P.
    #[inline(always)]
    pub(crate) fn is_stale(&mut self, snp: usize, p: &[f32]) -> bool {
        let Some((hessian, anchor)) = self.of(snp) else { return true };
        let (mut stale, mut corner) = (anchor[0] == 0.0, 0);
        for a in 0..p.len() {
            // No call's h or 1 − h changes by a larger share than either of these ratios.
            let change = (p[a] - anchor[a]).abs();
            stale |= (change > STALE_CHANGE * anchor[a].min(1.0 - anchor[a]))
                & (change * change * hessian[corner] > STALE_CHANGE.powi(2));
            corner += p.len() - a;
        }
        stale
    }

    #[inline(always)]
    pub(crate) fn keep(&mut self, snp: usize, p: &[f32], hessians: &[Lanes], lane: usize) {
        if let Some((hessian, anchor)) = self.of(snp) {
            get_lane(hessians, lane, hessian);
            anchor.copy_from_slice(p);
        }
    }

    #[inline(always)]
    pub(crate) fn recall(&mut self, snp: usize, hessians: &mut [Lanes], lane: usize) {
        if let Some((hessian, _)) = self.of(snp) {
            set_lane(hessians, lane, hessian);
        }
    }

    #[inline(always)]
    pub(crate) fn forget(&mut self, snp: usize) {
        if let Some((_, anchor)) = self.of(snp) {
            anchor[0] = 0.0;
        }
    }
}
