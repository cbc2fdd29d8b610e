//! Decoders of other formats.

use std::path::PathBuf;

use formats::{ped, variant_calls};
use genotypes::table;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::workers::Workers;

#[pyfunction]
pub fn convert_variant_calls(
    workers: &Bound<Workers>,
    path: PathBuf,
    bed: PathBuf,
) -> PyResult<(Vec<String>, Vec<u8>, usize, usize)> {
    let summary = workers.get().run(workers.py(), |context| variant_calls::convert(context, &path, &bed))?;
    Ok((summary.samples, summary.variants, summary.multiallelic, summary.without_genotypes))
}

type PedSummary = (Vec<u8>, Vec<[String; 2]>, Vec<bool>);

#[pyfunction]
pub fn convert_ped(
    workers: &Bound<Workers>,
    path: PathBuf,
    snps: usize,
    bed: PathBuf,
) -> PyResult<PedSummary> {
    let summary = workers.get().run(workers.py(), |context| ped::convert(context, &path, snps, &bed))?;
    Ok((summary.samples, summary.alleles, summary.multiallelic))
}

#[pyfunction]
pub fn with_tabs(py: Python, text: &[u8], columns: usize) -> PyResult<Vec<u8>> {
    py.detach(|| table::with_tabs(text, columns)).map_err(|table::Ragged { line, fields, expected }| {
        PyValueError::new_err(format!("line {line} has {fields} fields, not {expected}"))
    })
}
