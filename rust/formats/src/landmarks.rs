//! Where the samples' fields of a VCF line end, and which of them hold a value of zero.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

const BLOCK: usize = 64;
/// The bytes after a colon that show whether its value is zero.
const AHEAD: usize = 3;
/// Places are written this many at a time, so that the number of rounds is easy to predict.
const ROUND: usize = 4;

/// What is known of one line's fields. Its memory is kept from line to line.
#[derive(Default)]
pub(crate) struct Landmarks {
    /// The place of each tab and of the end, and then stale ones.
    ends: Vec<u32>,
    /// The place of each colon before a `0` or a list that starts `0,0`.
    zeros: Vec<u32>,
    /// The first four bytes of each field, which nearly always hold its whole call.
    pub(crate) heads: Vec<[u8; 4]>,
}

impl Landmarks {
    /// A search for each tab in turn would cost more than all else that is done with a call.
    pub(crate) fn find(&mut self, level: Level, text: &[u8]) {
        let count = dispatch!(level, simd => self.find_places(simd, text));
        let head = |start: usize| match text[start..].first_chunk() {
            Some(&head) => head,
            None => std::array::from_fn(|offset| *text.get(start + offset).unwrap_or(&b'\t')),
        };
        self.heads.clear();
        self.heads.push(head(0));
        self.heads.extend(self.ends[..count - 1].iter().map(|&end| head(end as usize + 1)));
    }

    pub(crate) fn field(&self, sample: usize) -> Range<usize> {
        sample.checked_sub(1).map_or(0, |before| self.ends[before] as usize + 1)..self.ends[sample] as usize
    }

    /// The sample of each zero.
    pub(crate) fn with_zeros(&self) -> impl Iterator<Item = usize> {
        self.zeros.iter().scan(0, |sample, &place| {
            while self.ends[*sample] < place {
                *sample += 1;
            }
            Some(*sample)
        })
    }

    /// Returns the number of fields.
    #[inline(always)]
    fn find_places<S: Simd>(&mut self, simd: S, text: &[u8]) -> usize {
        let (mut count, mut last) = (0, [0; BLOCK + AHEAD]);
        self.zeros.clear();
        for start in (0..text.len() + 1).step_by(BLOCK) {
            let rest = &text[start..];
            let block = rest.first_chunk().unwrap_or_else(|| {
                last.fill(0);
                last[..rest.len()].copy_from_slice(rest);
                last[rest.len()] = b'\t';
                &last
            });
            let (mut tabs, mut zeros) = (holds(simd, block, b'\t'), zeros_in(simd, block));
            if self.ends.len() < count + BLOCK {
                self.ends.resize(2 * (count + BLOCK), 0);
            }
            let rounds = self.ends[count..][..BLOCK].as_chunks_mut::<ROUND>().0;
            count += tabs.count_ones() as usize;
            for round in rounds {
                for place in round {
                    *place = start as u32 + tabs.trailing_zeros();
                    tabs &= tabs.wrapping_sub(1);
                }
                if tabs == 0 {
                    break;
                }
            }
            while zeros != 0 {
                self.zeros.push(start as u32 + zeros.trailing_zeros());
                zeros &= zeros - 1;
            }
        }
        count
    }
}

#[inline(always)]
fn zeros_in<S: Simd>(simd: S, bytes: &[u8; BLOCK + AHEAD]) -> u64 {
    let ends = holds(simd, &bytes[2..], b':') | holds(simd, &bytes[2..], b'\t');
    let goes_on = holds(simd, &bytes[2..], b',') & holds(simd, &bytes[3..], b'0');
    holds(simd, bytes, b':') & holds(simd, &bytes[1..], b'0') & (ends | goes_on)
}

#[inline(always)]
fn holds<S: Simd>(simd: S, bytes: &[u8], wanted: u8) -> u64 {
    u8x64::from_slice(simd, &bytes[..BLOCK]).simd_eq(wanted).to_bitmask()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tabs_and_zeros_are_found_at_any_offset() {
        for offset in 0..2 * BLOCK {
            let (text, mut found) = ("x".repeat(offset) + ":0,3:10\t:0,0\t:0", Landmarks::default());
            found.find(Level::new(), text.as_bytes());
            let fields = [0..offset + 7, offset + 8..offset + 12, offset + 13..offset + 15];
            assert_eq!([0, 1, 2].map(|sample| found.field(sample)), fields);
            assert_eq!(found.heads[1..], [*b":0,0", *b":0\t\t"]);
            assert_eq!(found.with_zeros().collect::<Vec<_>>(), [1, 2]);
        }
    }
}
