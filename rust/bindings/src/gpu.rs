//! The GPU, and genotypes that lie on it.

use std::sync::Arc;

use ndarray::Ix2;
use numpy::{IntoPyArray, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::arrays::{quadratics, require};
use crate::errors::gpu_to_python;
use crate::packed::{Packed, Returned};
use crate::workers::Workers;

#[pyclass(frozen, module = "openadmix._core")]
pub struct Card(Arc<cuda::Card>);

#[pymethods]
impl Card {
    #[new]
    fn new(py: Python) -> PyResult<Self> {
        Ok(Self(Arc::new(py.detach(cuda::Card::open).map_err(gpu_to_python)?)))
    }

    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    fn upload(&self, workers: &Bound<Workers>, packed: &Packed) -> PyResult<Uploaded> {
        require(packed.0.samples() > 0, "there must be a sample")?;
        let calls = packed
            .run(workers, |context| Ok(cuda::Calls::upload(context, self.0.clone(), packed.0.clone())))?;
        Ok(Uploaded(calls.map_err(gpu_to_python)?))
    }

    fn best_proportions<'py>(
        &self,
        py: Python<'py>,
        rows: PyReadonlyArray2<f32>,
        gradients: PyReadonlyArray2<f32>,
        hessians: PyReadonlyArray2<f32>,
    ) -> PyResult<(Returned<'py, f32, Ix2>, f64)> {
        let (rows, gradients, hessians, k) = quadratics(&rows, &gradients, &hessians)?;
        let (best, gain) =
            py.detach(|| self.0.best_proportions(k, rows, gradients, hessians)).map_err(gpu_to_python)?;
        Ok((best.into_pyarray(py), gain))
    }
}

#[pyclass(frozen, module = "openadmix._core")]
pub struct Uploaded(pub cuda::Calls);

#[pymethods]
impl Uploaded {
    #[getter]
    fn resident_snps(&self) -> usize {
        self.0.resident_snps()
    }
}

/// The assembler's report on the kernels for K populations and a compute capability such as 90. It needs no GPU.
#[pyfunction]
pub fn compile_kernels(py: Python, k: usize, capability: i32) -> PyResult<String> {
    Ok(py.detach(|| cuda::compile(k, capability)).map_err(gpu_to_python)?.1)
}
