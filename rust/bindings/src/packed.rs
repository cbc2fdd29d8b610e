//! The packed matrix, and the passes that need no model.

use std::path::PathBuf;

use genotypes::product::Product;
use genotypes::{Context, Fold, Matrix, Source, counts, likelihood_passes, likelihoods, linkage, transfer};
use ndarray::{Array, Dimension, Ix1, Ix2, Ix3};
use numpy::{
    Element, IntoPyArray, PyArray, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3,
    PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{indices, optional, require, values};
use crate::errors::to_python;
use crate::workers::Workers;

pub type Returned<'py, T, D = Ix1> = Bound<'py, PyArray<T, D>>;

#[pyclass(frozen, module = "openadmix._core")]
pub struct Packed(pub Matrix);

impl Packed {
    pub fn run<T: Send>(
        &self,
        workers: &Bound<Workers>,
        pass: impl FnOnce(&Context) -> genotypes::Result<T> + Send,
    ) -> PyResult<T> {
        self.0.check_sources().map_err(to_python)?;
        workers.get().run(workers.py(), pass)
    }

    pub fn array<'py, T: Element, D: Dimension>(
        &self,
        workers: &Bound<'py, Workers>,
        pass: impl FnOnce(&Context) -> genotypes::Result<Array<T, D>> + Send,
    ) -> PyResult<Returned<'py, T, D>> {
        Ok(self.run(workers, pass)?.into_pyarray(workers.py()))
    }
}

#[pymethods]
impl Packed {
    #[staticmethod]
    #[pyo3(signature = (path, snps, samples, mapped, table=None))]
    fn open_bed(
        path: PathBuf,
        snps: usize,
        samples: usize,
        mapped: bool,
        table: Option<PyReadonlyArray1<u32>>,
    ) -> PyResult<Self> {
        let table = optional(&table, "table", likelihoods::CELLS)?.map(<[u32]>::to_vec);
        Ok(Self(Source::open_bed(&path, snps, samples, mapped, table).map_err(to_python)?.into()))
    }

    #[staticmethod]
    fn from_rows(rows: PyReadonlyArray2<u8>, samples: usize) -> PyResult<Self> {
        let snps = rows.shape()[0];
        let bytes = values(&rows, "rows", &[snps, samples.div_ceil(4)])?;
        Ok(Self(Source::in_memory(bytes.to_vec(), snps, samples, None).into()))
    }

    #[staticmethod]
    fn pack(py: Python, counts: PyReadonlyArray2<i8>) -> Self {
        let counts = counts.as_array();
        Self(py.detach(|| transfer::pack(counts)).into())
    }

    #[staticmethod]
    fn pack_likelihoods(py: Python, triples: PyReadonlyArray3<f32>) -> PyResult<Self> {
        let (snps, samples) = (triples.shape()[0], triples.shape()[1]);
        let triples = values(&triples, "triples", &[snps, samples, 3])?.as_chunks().0;
        Ok(Self(py.detach(|| likelihood_passes::pack(triples, snps, samples)).into()))
    }

    #[staticmethod]
    fn stack(views: Vec<PyRef<Self>>) -> PyResult<Self> {
        let views: Vec<Matrix> = views.iter().map(|view| view.0.clone()).collect();
        let alike =
            views.first().is_some_and(|first| views.iter().all(|view| view.samples() == first.samples()));
        require(alike, "stacking takes one or more views with equally many samples")?;
        Ok(Self(Matrix::stack(&views)))
    }

    #[getter]
    fn snps(&self) -> usize {
        self.0.snps()
    }

    #[getter]
    fn samples(&self) -> usize {
        self.0.samples()
    }

    #[getter]
    fn has_likelihoods(&self) -> bool {
        self.0.has_likelihoods()
    }

    fn with_calls(&self, calls: &Self) -> PyResult<Self> {
        let both = self.0.with_calls(&calls.0).map(Self);
        both.ok_or_else(|| PyValueError::new_err("they must be two whole sources of one shape"))
    }

    fn called(&self) -> Option<Self> {
        self.0.called().map(Self)
    }

    fn likelihoods<'py>(&self, workers: &Bound<'py, Workers>) -> PyResult<Returned<'py, f32, Ix3>> {
        self.array(workers, |context| likelihood_passes::unpack(context, &self.0))
    }

    fn likeliest_frequencies<'py>(&self, workers: &Bound<'py, Workers>) -> PyResult<Returned<'py, f32>> {
        self.array(workers, |context| likelihood_passes::frequencies(context, &self.0))
    }

    fn log_scale(&self, workers: &Bound<Workers>) -> PyResult<f64> {
        self.run(workers, |context| likelihood_passes::log_scale(context, &self.0))
    }

    fn select_snps(&self, snps: PyReadonlyArray1<i64>) -> PyResult<Self> {
        Ok(Self(self.0.select_snps(&indices(&snps, self.snps())?)))
    }

    fn select_samples(&self, samples: PyReadonlyArray1<i64>) -> PyResult<Self> {
        Ok(Self(self.0.select_samples(&indices(&samples, self.samples())?)))
    }

    fn masked(&self, index: u32, count: u32, seed: u64, held_out: bool) -> PyResult<Self> {
        require(index < count, "a fold's index must be below the number of folds")?;
        Ok(Self(self.0.masked(Fold { index, count, seed, held_out })))
    }

    fn shuffled(&self, seed: u64) -> PyResult<Self> {
        self.0.shuffled(seed).map(Self).ok_or_else(|| PyValueError::new_err("it is shuffled already"))
    }

    fn unpack<'py>(&self, workers: &Bound<'py, Workers>) -> PyResult<Returned<'py, i8, Ix2>> {
        self.array(workers, |context| transfer::unpack(context, &self.0))
    }

    fn decode<'py>(
        &self,
        workers: &Bound<'py, Workers>,
        coding: PyReadonlyArray2<f32>,
    ) -> PyResult<Returned<'py, f32, Ix2>> {
        let coding = values(&coding, "coding", &[self.snps(), 3])?.as_chunks().0;
        self.array(workers, |context| transfer::decode(context, &self.0, coding))
    }

    fn bed_rows<'py>(&self, workers: &Bound<'py, Workers>) -> PyResult<Returned<'py, u8, Ix2>> {
        self.array(workers, |context| transfer::bed_rows(context, &self.0))
    }

    fn counts_by_cluster<'py>(
        &self,
        workers: &Bound<'py, Workers>,
        labels: PyReadonlyArray1<i32>,
        clusters: usize,
    ) -> PyResult<Returned<'py, u32, Ix3>> {
        require(clusters > 0, "there must be a cluster")?;
        let labels = values(&labels, "labels", &[self.samples()])?;
        self.array(workers, |context| counts::by_cluster(context, &self.0, labels, clusters))
    }

    fn counts_by_sample<'py>(&self, workers: &Bound<'py, Workers>) -> PyResult<Returned<'py, u64, Ix2>> {
        self.array(workers, |context| counts::by_sample(context, &self.0))
    }

    fn prune<'py>(
        &self,
        workers: &Bound<'py, Workers>,
        starts: PyReadonlyArray1<i64>,
        threshold: f64,
    ) -> PyResult<Returned<'py, bool>> {
        let starts = indices(&starts, self.snps())?;
        let valid = starts.len() == self.snps()
            && starts.is_sorted()
            && starts.iter().enumerate().all(|(snp, &start)| start <= snp);
        require(valid, "each window must start by its SNP, and no earlier than the one before")?;
        self.array(workers, |context| Ok(linkage::prune(context, &self.0, &starts, threshold)?.into()))
    }

    fn product<'py>(
        &self,
        workers: &Bound<'py, Workers>,
        coding: PyReadonlyArray2<f32>,
        operand: PyReadonlyArray2<f32>,
        by_snp: bool,
    ) -> PyResult<Returned<'py, f32, Ix2>> {
        let width = operand.shape()[1];
        require(width > 0, "the operand must have a column")?;
        let coding = values(&coding, "coding", &[self.snps(), 3])?.as_chunks().0;
        let operand =
            values(&operand, "operand", &[if by_snp { self.samples() } else { self.snps() }, width])?;
        let product = Product { matrix: &self.0, coding, operand, width };
        self.array(
            workers,
            |context| if by_snp { product.by_snp(context) } else { product.by_sample(context) },
        )
    }
}
