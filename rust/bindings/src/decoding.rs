//! Decoders of other formats.

use std::path::PathBuf;

use formats::variant_calls::{Outputs, Wanted};
use formats::{ped, tgeno, variant_calls};
use genotypes::table;
use numpy::PyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::packed::Returned;
use crate::workers::Workers;

#[derive(IntoPyObject)]
pub struct CallsSummary<'py> {
    samples: Vec<String>,
    variants: Vec<u8>,
    /// A row and its end, and so on.
    reserved: Returned<'py, u64>,
    multiallelic: usize,
    without_genotypes: usize,
    uncalled: Returned<'py, usize>,
    with_likelihoods: usize,
    table: Option<Returned<'py, u32>>,
    without_reads: usize,
    odd: usize,
    first_fault: Option<String>,
}

/// `likelihoods` says whether those are wanted. With `None` the file decides.
#[pyfunction]
#[pyo3(signature = (workers, path, bed, cells, *, likelihoods, is_beagle))]
pub fn convert_variant_calls<'py>(
    workers: &Bound<'py, Workers>,
    path: PathBuf,
    bed: PathBuf,
    cells: PathBuf,
    likelihoods: Option<bool>,
    is_beagle: bool,
) -> PyResult<CallsSummary<'py>> {
    let wanted =
        likelihoods.map_or(Wanted::Either, |wanted| if wanted { Wanted::Likelihoods } else { Wanted::Calls });
    let outputs = Outputs { bed: &bed, likelihoods: &cells, wanted };
    let found = workers
        .get()
        .run(workers.py(), |context| variant_calls::convert(context, &path, is_beagle, outputs))?;
    Ok(CallsSummary {
        samples: found.samples,
        variants: found.variants,
        reserved: PyArray1::from_iter(
            workers.py(),
            found.reserved.iter().flat_map(|&(row, end)| [row as u64, end]),
        ),
        multiallelic: found.multiallelic,
        without_genotypes: found.without_genotypes,
        uncalled: PyArray1::from_vec(workers.py(), found.uncalled),
        with_likelihoods: found.with_likelihoods,
        table: found.table.map(|table| PyArray1::from_vec(workers.py(), table)),
        without_reads: found.without_reads,
        odd: found.odd,
        first_fault: found.first_fault,
    })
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
pub fn convert_tgeno(
    workers: &Bound<Workers>,
    path: PathBuf,
    snps: usize,
    samples: usize,
    bed: PathBuf,
) -> PyResult<()> {
    workers.get().run(workers.py(), |context| tgeno::convert(context, &path, snps, samples, &bed))
}

#[pyfunction]
pub fn with_tabs(py: Python, text: &[u8], columns: usize) -> PyResult<Vec<u8>> {
    py.detach(|| table::with_tabs(text, columns)).map_err(|table::Ragged { line, fields, expected }| {
        PyValueError::new_err(format!("line {line} has {fields} fields, not {expected}"))
    })
}
