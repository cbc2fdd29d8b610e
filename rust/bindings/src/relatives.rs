//! Bit counts over pairs of samples.

use genotypes::{relatives, sketches};
use ndarray::Ix2;
use numpy::{IntoPyArray, PyReadonlyArray2, PyUntypedArrayMethods};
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

#[pyfunction]
pub fn similar_sketches<'py>(
    workers: &Bound<'py, Workers>,
    bits: PyReadonlyArray2<u64>,
    least_agreement: f32,
) -> PyResult<Returned<'py, u32, Ix2>> {
    let (samples, words) = (bits.shape()[0], bits.shape()[1]);
    require(words > 0 && words.is_multiple_of(sketches::STAGE_WORDS), "sketches must be of whole stages")?;
    let bits = values(&bits, "bits", &[samples, words])?;
    let pairs = workers
        .get()
        .run(workers.py(), |context| sketches::similar(context, bits, words, least_agreement))?;
    Ok(pairs.into_pyarray(workers.py()))
}

#[pyfunction]
pub fn shared_calls<'py>(
    workers: &Bound<'py, Workers>,
    packed: &Packed,
) -> PyResult<Returned<'py, u32, Ix2>> {
    require(packed.0.samples() > 0, "there must be a sample")?;
    packed.array(workers, |context| relatives::shared_calls(context, &packed.0))
}
