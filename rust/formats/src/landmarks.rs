//! Where the samples' fields of a VCF line end, and which of them hold a value of zero.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

const BLOCK: usize = 64;
/// The bytes after a colon that show whether its value is zero.
const AHEAD: usize = 3;
/// Places are written this many at a time, so that the number of rounds is easy to predict.
const ROUND: usize = 4;

/// The places of each tab, of the end, and of each colon before a `0` or a list that starts `0,0`.
///
/// A search for each tab in turn would cost more than all else that is done with a call.
pub(crate) fn find<'a>(level: Level, text: &[u8], room: &'a mut Vec<u32>) -> &'a [u32] {
    dispatch!(level, simd => find_with(simd, text, room))
}

#[inline(always)]
fn find_with<'a, S: Simd>(simd: S, text: &[u8], room: &'a mut Vec<u32>) -> &'a [u32] {
    let (mut count, mut last) = (0, [0; BLOCK + AHEAD]);
    for start in (0..text.len() + 1).step_by(BLOCK) {
        let rest = &text[start..];
        let block = rest.first_chunk().unwrap_or_else(|| {
            last.fill(0);
            last[..rest.len()].copy_from_slice(rest);
            last[rest.len()] = b'\t';
            &last
        });
        let mut bits = of_block(simd, block);
        if room.len() < count + BLOCK {
            room.resize(2 * (count + BLOCK), 0);
        }
        let rounds = room[count..][..BLOCK].as_chunks_mut::<ROUND>().0;
        count += bits.count_ones() as usize;
        for round in rounds {
            for place in round {
                *place = start as u32 + bits.trailing_zeros();
                bits &= bits.wrapping_sub(1);
            }
            if bits == 0 {
                break;
            }
        }
    }
    &room[..count]
}

#[inline(always)]
fn of_block<S: Simd>(simd: S, bytes: &[u8; BLOCK + AHEAD]) -> u64 {
    let ends = holds(simd, &bytes[2..], b':') | holds(simd, &bytes[2..], b'\t');
    let goes_on = holds(simd, &bytes[2..], b',') & holds(simd, &bytes[3..], b'0');
    holds(simd, bytes, b'\t') | (holds(simd, bytes, b':') & holds(simd, &bytes[1..], b'0') & (ends | goes_on))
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
            let (text, mut room) = ("x".repeat(offset) + ":0,3:10\t:0,0\t:0", vec![]);
            let places = find(Level::new(), text.as_bytes(), &mut room);
            assert_eq!(places, [7, 8, 12, 13, 15].map(|place| (offset + place) as u32));
        }
    }
}
