//! Bit counts over pairs of samples.

use genotypes::relatives;
use ndarray::Ix2;
use numpy::{PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::arrays::{require, values};
use crate::packed::{Packed, Returned};
use crate::workers::Workers;

#[pyfunction]
pub fn screen_pairs<'py>(
    workers: &Bound<'py, Workers>,
    packed: &Packed,
    least_kinship: f32,
) -> PyResult<Returned<'py, u32, Ix2>> {
    require(packed.0.samples() > 0, "there must be a sample")?;
    packed.array(workers, |context| relatives::screen(context, &packed.0, least_kinship))
}

#[pyfunction]
pub fn pair_counts<'py>(
    workers: &Bound<'py, Workers>,
    packed: &Packed,
    pairs: PyReadonlyArray2<u32>,
) -> PyResult<Returned<'py, u32, Ix2>> {
    let (pairs, samples) = (values(&pairs, "pairs", &[pairs.shape()[0], 2])?, packed.0.samples());
    let known = samples > 0 && pairs.iter().all(|&sample| (sample as usize) < samples);
    require(known, "each pair must be of the view's samples")?;
    packed.array(workers, |context| relatives::pair_counts(context, &packed.0, pairs.as_chunks().0))
}
