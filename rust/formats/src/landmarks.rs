//! Where the samples' fields of a VCF line end, and which of them hold a value of zero.

const BLOCK: usize = 64;
/// The bytes after a colon that show whether its value is zero.
const AHEAD: usize = 3;

/// Lists the places of each tab, of the end, and of each colon before a `0` or a list that starts `0,0`.
///
/// A search for each tab in turn would cost more than all else that is done with a call.
#[inline(always)]
pub(crate) fn find(text: &[u8], places: &mut Vec<u32>) {
    places.clear();
    for start in (0..=text.len()).step_by(BLOCK) {
        let rest = &text[start..];
        let mut bits = rest.first_chunk().map_or_else(|| of_last_block(rest), of_block);
        let count = places.len() + bits.count_ones() as usize;
        // Four at a time, so that the number of rounds is easy to predict. The spare ones are dropped.
        while bits != 0 {
            places.extend(std::array::from_fn::<_, 4, _>(|_| {
                let place = start as u32 + bits.trailing_zeros();
                bits &= bits.wrapping_sub(1);
                place
            }));
        }
        places.truncate(count);
    }
}

fn of_last_block(rest: &[u8]) -> u64 {
    let mut padded = [0; BLOCK + AHEAD];
    padded[..rest.len()].copy_from_slice(rest);
    padded[rest.len()] = b'\t';
    of_block(&padded)
}

#[inline(always)]
fn of_block(bytes: &[u8; BLOCK + AHEAD]) -> u64 {
    let mut flags = [0; BLOCK];
    for (n, flag) in flags.iter_mut().enumerate() {
        let (here, digit, next, then) = (bytes[n], bytes[n + 1], bytes[n + 2], bytes[n + 3]);
        let ends = (next == b':') | (next == b'\t') | ((next == b',') & (then == b'0'));
        *flag = u8::from((here == b'\t') | ((here == b':') & (digit == b'0') & ends));
    }
    // The product gathers the low bits of eight bytes in its top byte.
    let gathered = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().enumerate().fold(0, |bits, (n, eight)| bits | gathered(eight) << (8 * n))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tabs_and_zeros_are_found_at_any_offset() {
        for offset in 0..2 * BLOCK {
            let (text, mut places) = ("x".repeat(offset) + ":0,3:10\t:0,0\t:0", vec![]);
            find(text.as_bytes(), &mut places);
            assert_eq!(places, [7, 8, 12, 13, 15].map(|place| (offset + place) as u32));
        }
    }
}
