//! Summaries of a finished fit.

use admixture::divergence;
use admixture::residuals::Residuals;
use ndarray::{Ix2, Ix3};
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::arrays::{require, values};
use crate::packed::{Packed, Returned};
use crate::workers::Workers;

#[pyfunction]
pub fn fst<'py>(
    workers: &Bound<'py, Workers>,
    p: PyReadonlyArray2<f32>,
) -> PyResult<Returned<'py, f64, Ix2>> {
    let (k, py) = (p.shape()[1], workers.py());
    require(k > 0, "K must be at least 1")?;
    let p = values(&p, "p", p.shape())?;
    Ok(workers.get().run(py, |_| Ok(divergence::fst(k, p)))?.into_pyarray(py))
}

#[pyfunction]
pub fn residual_sums<'py>(
    workers: &Bound<'py, Workers>,
    packed: &Packed,
    q: PyReadonlyArray2<f32>,
    p: PyReadonlyArray2<f32>,
    groups: PyReadonlyArray1<i32>,
    count: usize,
) -> PyResult<Returned<'py, f32, Ix3>> {
    let (matrix, k) = (&packed.0, q.shape()[1]);
    let groups = values(&groups, "groups", &[matrix.samples()])?;
    let known = groups.iter().all(|&group| usize::try_from(group).is_ok_and(|group| group < count));
    require(k > 0 && count > 0 && known, "K must be at least 1, and each group below their count")?;
    let (q, p) = (values(&q, "q", &[matrix.samples(), k])?, values(&p, "p", &[matrix.snps(), k])?);
    packed.array(workers, |context| Residuals { matrix, k, q, p, groups, count }.by_group(context))
}
