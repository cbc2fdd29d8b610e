//! The penalised solvers.

use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use regression::{Problem, Shape, Solver};

use crate::arrays::{require, values};
use crate::packed::Returned;
use crate::workers::Workers;

/// Returns the coefficients, the start's violation of stationarity, and the iterations. `gram` may have room to spare.
#[pyfunction]
#[pyo3(signature = (workers, gram, slope, start, lambdas, *, shape, solver, tolerance, target, max_iterations))]
#[expect(clippy::too_many_arguments, reason = "keyword arguments in Python")]
pub fn minimise<'py>(
    workers: &Bound<'py, Workers>,
    gram: PyReadonlyArray2<f32>,
    slope: PyReadonlyArray1<f64>,
    start: PyReadonlyArray1<f64>,
    lambdas: PyReadonlyArray1<f64>,
    shape: (String, f64),
    solver: &str,
    tolerance: f64,
    target: f64,
    max_iterations: usize,
) -> PyResult<(Returned<'py, f64>, f64, usize)> {
    let (size, stride, py) = (start.len(), gram.shape()[0], workers.py());
    require(size <= stride, "the Gram matrix is too small")?;
    let shape = match (shape.0.as_str(), shape.1) {
        ("elastic-net", share @ 0.0..=1.0) => Shape::ElasticNet(share),
        ("scad", a @ 2.0..) => Shape::Scad(a),
        ("mcp", gamma @ 1.0..) => Shape::Mcp(gamma),
        _ => return Err(PyValueError::new_err("no such penalty")),
    };
    let method = match solver {
        "cd" => Solver::CoordinateDescent,
        "ag" => Solver::AcceleratedGradient,
        "ista" => Solver::Ista,
        _ => return Err(PyValueError::new_err("no such solver")),
    };
    let problem = Problem {
        gram: values(&gram, "gram", &[stride, stride])?,
        stride,
        slope: values(&slope, "slope", &[size])?,
        start: values(&start, "start", &[size])?,
        shape,
        lambdas: values(&lambdas, "lambdas", &[size])?,
        tolerance,
        target,
        max_iterations,
    };
    let solution = workers.get().run(py, |context| problem.solve(context, method))?;
    Ok((solution.coefficients.into_pyarray(py), solution.violation, solution.iterations))
}
