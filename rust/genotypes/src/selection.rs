//! Cutting a packed row down to chosen samples.

use crate::WORD_CALLS;

pub(crate) struct Selection {
    pub(crate) samples: Vec<usize>,
    /// For samples in file order, which is the common case and moves a word at a time.
    squeezes: Option<Vec<Squeeze>>,
}

/// Moves the chosen calls of one word to its low end, by shifts of 1, 2, 4, 8 and 16 calls.
struct Squeeze {
    word: usize,
    chosen: u64,
    movers: [u64; 5],
    first_bit: usize,
}

impl Squeeze {
    fn new(samples: &[usize], earlier: usize) -> Self {
        let (mut chosen, mut movers) = (0, [0; 5]);
        for (target, sample) in samples.iter().enumerate() {
            let mut place = sample % WORD_CALLS;
            let distance = place - target;
            chosen |= 3 << (2 * place);
            for stage in (0..5).filter(|stage| distance >> stage & 1 == 1) {
                movers[stage] |= 3 << (2 * place);
                place -= 1 << stage;
            }
        }
        Self { word: samples[0] / WORD_CALLS, chosen, movers, first_bit: 2 * earlier }
    }

    fn apply(&self, row: &[u64]) -> u64 {
        let mut calls = row[self.word] & self.chosen;
        for (stage, movers) in self.movers.iter().enumerate() {
            calls = calls & !movers | (calls & movers) >> (2 << stage);
        }
        calls
    }
}

impl Selection {
    pub(crate) fn new(samples: Vec<usize>) -> Self {
        let squeezes = samples.is_sorted_by(|a, b| a < b).then(|| {
            let mut earlier = 0;
            let by_word = samples.chunk_by(|a, b| a / WORD_CALLS == b / WORD_CALLS);
            by_word
                .map(|group| {
                    earlier += group.len();
                    Squeeze::new(group, earlier - group.len())
                })
                .collect()
        });
        Self { samples, squeezes }
    }

    pub(crate) fn apply(&self, row: &[u64], out: &mut Vec<u64>) {
        let words = self.samples.len().div_ceil(WORD_CALLS);
        out.clear();
        if let Some(squeezes) = &self.squeezes {
            out.resize(words + 1, 0);
            for squeeze in squeezes {
                let calls = u128::from(squeeze.apply(row)) << (squeeze.first_bit % 64);
                out[squeeze.first_bit / 64] |= calls as u64;
                out[squeeze.first_bit / 64 + 1] |= (calls >> 64) as u64;
            }
            out.truncate(words);
        } else {
            let call = |sample: usize| row[sample / WORD_CALLS] >> (2 * (sample % WORD_CALLS)) & 3;
            let pack = |group: &[usize]| group.iter().rfold(0, |word, &sample| word << 2 | call(sample));
            out.extend(self.samples.chunks(WORD_CALLS).map(pack));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn squeezing_equals_picking_one_by_one() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let row: Vec<u64> = (0..5).map(|_| rng.u64(..)).collect();
            let share = rng.f32();
            let mut selection = Selection::new((0..160).filter(|_| rng.f32() < share).collect());
            let (mut squeezed, mut picked) = (vec![], vec![]);
            selection.apply(&row, &mut squeezed);
            assert!(selection.squeezes.take().is_some());
            selection.apply(&row, &mut picked);
            assert_eq!(squeezed, picked);
        }
    }
}
