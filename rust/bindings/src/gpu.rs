//! The GPU, and genotypes that lie on it.

use std::sync::Arc;

use ndarray::Ix2;
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::arrays::{optional, quadratics, require, values};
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
pub struct Uploaded(cuda::Calls);

type Rows<'py> = Returned<'py, f32, Ix2>;

#[pymethods]
impl Uploaded {
    #[getter]
    fn resident_snps(&self) -> usize {
        self.0.resident_snps()
    }

    /// P, its pressure and its gain, then the log-likelihood and Q's sums. `kept` gets evenly spaced SNPs' Hessians.
    #[expect(clippy::too_many_arguments, reason = "keyword arguments in Python")]
    fn sweep<'py>(
        &self,
        workers: &Bound<'py, Workers>,
        q: PyReadonlyArray2<f32>,
        p: PyReadonlyArray2<f32>,
        moves_q: bool,
        moves_p: bool,
        em: bool,
        fixed_p: Option<PyReadonlyArray1<bool>>,
        snp_weights: Option<PyReadonlyArray1<u8>>,
        ploidy: Option<PyReadonlyArray1<u8>>,
        mut kept: PyReadwriteArray2<f32>,
    ) -> PyResult<(Rows<'py>, Rows<'py>, f64, f64, Rows<'py>, Rows<'py>)> {
        let ((samples, snps), k, py) = (self.0.shape(), q.shape()[1], workers.py());
        require(k > 0, "K must be at least 1")?;
        let sweep = cuda::Sweep {
            k,
            q: values(&q, "q", &[samples, k])?,
            p: values(&p, "p", &[snps, k])?,
            em,
            moves_q,
            moves_p,
            fixed_p: optional(&fixed_p, "fixed_p", snps)?,
            snp_weights: optional(&snp_weights, "snp_weights", snps)?,
            ploidy: optional(&ploidy, "ploidy", samples)?,
        };
        values(&kept, "kept", &[kept.shape()[0], admixture::triangle(k)])?;
        let kept = kept.as_slice_mut()?;
        let cuda::Outcome { p, pressure, p_gain, loglik, q_gradient, q_hessian } = workers
            .get()
            .run(py, |context| Ok(self.0.sweep(context, &sweep, kept)))?
            .map_err(gpu_to_python)?;
        let [p, pressure, q_gradient, q_hessian] =
            [p, pressure, q_gradient, q_hessian].map(|rows| rows.into_pyarray(py));
        Ok((p, pressure, p_gain, loglik, q_gradient, q_hessian))
    }
}

/// The assembler's report on the kernels for K populations and a compute capability such as 90. It needs no GPU.
#[pyfunction]
pub fn compile_kernels(py: Python, k: usize, capability: i32) -> PyResult<String> {
    Ok(py.detach(|| cuda::compile(k, capability)).map_err(gpu_to_python)?.1)
}
