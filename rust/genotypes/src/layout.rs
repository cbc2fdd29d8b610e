//! A view as files and indices, from which another machine can open the same calls.

use std::path::Path;

use crate::Matrix;

pub struct Stored<'a> {
    /// `None` for rows in memory, or in a file that no longer has its name.
    pub path: Option<&'a Path>,
    pub snps: usize,
    pub samples: usize,
    pub chosen: Option<&'a [usize]>,
}

/// Stack the parts, take `rows`, shuffle, and then take `shuffled_chosen`. `None` skips a step.
pub struct Layout<'a> {
    pub parts: Vec<Stored<'a>>,
    pub rows: Option<&'a [usize]>,
    pub shuffle_seed: Option<u64>,
    pub shuffled_chosen: Option<&'a [usize]>,
}

impl Matrix {
    /// A fold mask is no part of it, since that is an argument of each pass.
    pub fn layout(&self) -> Layout<'_> {
        let parts = self.parts.iter().map(|part| Stored {
            path: part.source.path(),
            snps: part.source.snps,
            samples: part.source.samples,
            chosen: part.selection.as_ref().map(|selection| &selection.samples[..]),
        });
        let shuffle = self.shuffle.as_ref();
        Layout {
            parts: parts.collect(),
            rows: self.rows.as_deref(),
            shuffle_seed: shuffle.map(|shuffle| shuffle.seed),
            shuffled_chosen: shuffle.and_then(|shuffle| Some(&shuffle.then.as_ref()?.samples[..])),
        }
    }
}
