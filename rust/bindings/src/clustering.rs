//! The steps of SKFR.

use ndarray::Ix2;
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::arrays::{require, values};
use crate::packed::Returned;
use crate::workers::Workers;

#[pyfunction]
pub fn feature_scores<'py>(
    workers: &Bound<'py, Workers>,
    counts: PyReadonlyArray3<u32>,
    slope: PyReadonlyArray1<f64>,
    intercept: PyReadonlyArray1<f64>,
) -> PyResult<Returned<'py, f64>> {
    let (counts, slope, intercept) = (counts.as_array(), slope.as_array(), intercept.as_array());
    let (snps, clusters, genotypes) = counts.dim();
    require(
        clusters > 0 && genotypes == 3 && slope.len() == snps && intercept.len() == snps,
        "shapes differ",
    )?;
    let scores = workers.get().run(workers.py(), |_| Ok(skfr::ranking::scores(counts, slope, intercept)))?;
    Ok(scores.into_pyarray(workers.py()))
}

#[pyfunction]
pub fn kmeans<'py>(
    workers: &Bound<'py, Workers>,
    points: PyReadonlyArray2<f32>,
    k: usize,
    seeds: Vec<u64>,
) -> PyResult<Vec<(Returned<'py, f32, Ix2>, f64)>> {
    require(k > 0 && !points.is_empty(), "K-means needs a cluster and a point")?;
    let width = points.shape()[1];
    let points = values(&points, "points", points.shape())?;
    let runs = workers.get().run(workers.py(), |_| Ok(skfr::kmeans::cluster(points, width, k, &seeds)))?;
    Ok(runs.into_iter().map(|(centres, loss)| (centres.into_pyarray(workers.py()), loss)).collect())
}
