//! A view as files and indices.

use std::path::PathBuf;

use numpy::PyArray1;
use pyo3::prelude::*;

use crate::packed::{Packed, Returned};

#[derive(IntoPyObject)]
struct Stored<'py> {
    path: Option<PathBuf>,
    snps: usize,
    samples: usize,
    chosen: Option<Returned<'py, usize>>,
}

#[derive(IntoPyObject)]
pub struct Layout<'py> {
    parts: Vec<Stored<'py>>,
    rows: Option<Returned<'py, usize>>,
    shuffle_seed: Option<u64>,
    shuffled_chosen: Option<Returned<'py, usize>>,
}

#[pyfunction]
pub fn layout<'py>(py: Python<'py>, packed: &Packed) -> Layout<'py> {
    let copy = |indices: Option<&[usize]>| indices.map(|indices| PyArray1::from_slice(py, indices));
    let layout = packed.0.layout();
    let parts = layout.parts.iter().map(|part| Stored {
        path: part.path.map(PathBuf::from),
        snps: part.snps,
        samples: part.samples,
        chosen: copy(part.chosen),
    });
    Layout {
        parts: parts.collect(),
        rows: copy(layout.rows),
        shuffle_seed: layout.shuffle_seed,
        shuffled_chosen: copy(layout.shuffled_chosen),
    }
}
