//! What the corrected estimator needs.

use admixture::lbfgs::Climb;
use admixture::regression::{Predictors, Regression};
use ndarray::{Array1, Ix2};
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods, ToPyArray};
use pyo3::prelude::*;

use crate::arrays::{optional, require, values};
use crate::packed::{Packed, Returned};
use crate::workers::Workers;

type Rows<'py> = Returned<'py, f32, Ix2>;

/// `predictors` are a row for each SNP if they are `given`, and otherwise the precision of their prior.
#[pyfunction]
#[pyo3(signature = (workers, packed, q, ploidy, predictors, *, given, linked))]
pub fn regress<'py>(
    workers: &Bound<'py, Workers>,
    packed: &Packed,
    q: PyReadonlyArray2<f32>,
    ploidy: Option<PyReadonlyArray1<u8>>,
    predictors: PyReadonlyArray2<f32>,
    given: bool,
    linked: usize,
) -> PyResult<(Rows<'py>, Returned<'py, f64>, Rows<'py>)> {
    let (matrix, k, py) = (&packed.0, q.shape()[1], workers.py());
    require(k > 0, "K must be at least 1")?;
    let predictors = match given {
        true => Predictors::Given(values(&predictors, "predictors", &[matrix.snps(), k + 1])?),
        false => Predictors::Shrunk(values(&predictors, "precision", &[k, k])?),
    };
    let (q, ploidy) =
        (values(&q, "q", &[matrix.samples(), k])?, optional(&ploidy, "ploidy", matrix.samples())?);
    let found = packed
        .run(workers, |context| Regression { matrix, k, q, ploidy, predictors, linked }.run(context))?;
    Ok((found.predictors.into_pyarray(py), found.moments.into_pyarray(py), found.sums.into_pyarray(py)))
}

/// Climbs from 0 on a function of `size` numbers that returns its value and slope.
#[pyfunction]
pub fn maximise<'py>(
    objective: &Bound<'py, PyAny>,
    size: usize,
    evaluations: usize,
    least_gain: f64,
) -> PyResult<Returned<'py, f64>> {
    let evaluate = |position: &Array1<f64>| -> PyResult<_> {
        let (value, slope): (f64, PyReadonlyArray1<f64>) =
            objective.call1((position.to_pyarray(objective.py()),))?.extract()?;
        Ok((value, Array1::from(values(&slope, "the slope", &[size])?.to_vec())))
    };
    let (base, slope) = evaluate(&Array1::zeros(size))?;
    let climb = Climb { evaluations, least_gain, least_share: 0.0 };
    let (top, _) = climb.run(slope, |trial| evaluate(trial).map(|(value, slope)| (value - base, slope)))?;
    Ok(top.into_pyarray(objective.py()))
}
