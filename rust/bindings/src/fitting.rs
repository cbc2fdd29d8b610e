//! The sweep, and the quadratic models that it leaves.

use admixture::basis::ShiftSearch;
use admixture::{Domain, Fixed, Method, Sweep, moves, triangle};
use ndarray::Ix2;
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::arrays::{optional, quadratics, require, values};
use crate::packed::{Packed, Returned};
use crate::workers::Workers;

type Rows<'py> = Returned<'py, f32, Ix2>;

/// As `Plan` in compute/cpu.py.
#[derive(FromPyObject)]
pub struct Plan<'py> {
    moves_q: bool,
    moves_p: bool,
    em: bool,
    fixed_p: Option<PyReadonlyArray1<'py, bool>>,
    snp_weights: Option<PyReadonlyArray1<'py, u8>>,
    ploidy: Option<PyReadonlyArray1<'py, u8>>,
    thinning: usize,
    phase: usize,
    sure: f32,
    modelled: usize,
}

#[derive(IntoPyObject)]
pub struct Outcome<'py> {
    p: Rows<'py>,
    multipliers: Rows<'py>,
    p_gain: f64,
    p_slope: Returned<'py, f64, Ix2>,
    p_models: Rows<'py>,
    loglik: f64,
    q_gradient: Rows<'py>,
    q_hessian: Rows<'py>,
}

#[pyfunction]
#[pyo3(signature = (workers, packed, q, p, plan, stored=None))]
pub fn sweep<'py>(
    workers: &Bound<'py, Workers>,
    packed: &Packed,
    q: PyReadonlyArray2<f32>,
    p: PyReadonlyArray2<f32>,
    plan: Plan,
    mut stored: Option<PyReadwriteArray2<f32>>,
) -> PyResult<Outcome<'py>> {
    let (matrix, k) = (&packed.0, q.shape()[1]);
    require(k > 0 && plan.thinning > 0, "K and the thinning must be at least 1")?;
    let fixed_p = optional(&plan.fixed_p, "fixed_p", matrix.snps())?.map_or(Fixed::None, Fixed::Rows);
    let sweep = Sweep {
        matrix,
        k,
        q: values(&q, "q", &[matrix.samples(), k])?,
        p: values(&p, "p", &[matrix.snps(), k])?,
        method: if plan.em { Method::Em } else { Method::Newton },
        fixed_p: if plan.moves_p { fixed_p } else { Fixed::All },
        moves_q: plan.moves_q,
        snp_weights: optional(&plan.snp_weights, "snp_weights", matrix.snps())?,
        ploidy: optional(&plan.ploidy, "ploidy", matrix.samples())?,
        thinning: plan.thinning,
        phase: plan.phase,
        sure: plan.sure,
        modelled: plan.modelled,
    };
    let stored = match &mut stored {
        Some(stored) => {
            values(stored, "stored", &[stored.shape()[0], triangle(k) + k])?;
            stored.as_slice_mut()?
        }
        None => &mut [],
    };
    let (outcome, py) = (packed.run(workers, |context| sweep.run(context, stored))?, workers.py());
    Ok(Outcome {
        p: outcome.p.into_pyarray(py),
        multipliers: outcome.multipliers.into_pyarray(py),
        p_gain: outcome.p_gain,
        p_slope: outcome.p_slope.into_pyarray(py),
        p_models: outcome.p_models.into_pyarray(py),
        loglik: outcome.loglik,
        q_gradient: outcome.q_gradient.into_pyarray(py),
        q_hessian: outcome.q_hessian.into_pyarray(py),
    })
}

fn domain(simplex: bool) -> Domain {
    if simplex { Domain::Simplex } else { Domain::Box }
}

#[pyfunction]
#[pyo3(signature = (workers, rows, previous, factor, *, simplex))]
pub fn extrapolate<'py>(
    workers: &Bound<'py, Workers>,
    rows: PyReadonlyArray2<f32>,
    previous: PyReadonlyArray2<f32>,
    factor: f32,
    simplex: bool,
) -> PyResult<Rows<'py>> {
    let (shape, py) = (rows.shape(), workers.py());
    require(shape[1] > 0, "K must be at least 1")?;
    let (rows, previous) = (values(&rows, "rows", shape)?, values(&previous, "previous", shape)?);
    let moved = workers
        .get()
        .run(py, |_| Ok(moves::extrapolate(domain(simplex), shape[1], rows, previous, factor)))?;
    Ok(moved.into_pyarray(py))
}

#[pyfunction]
pub fn rebase<'py>(
    workers: &Bound<'py, Workers>,
    p: PyReadonlyArray2<f32>,
    multipliers: Option<PyReadonlyArray2<f32>>,
    basis: PyReadonlyArray2<f32>,
) -> PyResult<Rows<'py>> {
    let (shape, k, py) = (p.shape(), p.shape()[1], workers.py());
    require(k > 0, "K must be at least 1")?;
    let p = values(&p, "p", shape)?;
    let multipliers =
        multipliers.as_ref().map(|multipliers| values(multipliers, "multipliers", shape)).transpose()?;
    let basis = values(&basis, "basis", &[k, k])?;
    Ok(workers.get().run(py, |_| Ok(moves::rebase(k, p, multipliers, basis)))?.into_pyarray(py))
}

#[pyclass(frozen, module = "openadmix._core")]
pub struct Models {
    models: admixture::Models,
    workers: Py<Workers>,
}

#[pymethods]
impl Models {
    #[new]
    #[pyo3(signature = (workers, rows, gradients, hessians, *, simplex))]
    fn new(
        workers: Bound<Workers>,
        rows: PyReadonlyArray2<f32>,
        gradients: PyReadonlyArray2<f32>,
        hessians: PyReadonlyArray2<f32>,
        simplex: bool,
    ) -> PyResult<Self> {
        let (rows, gradients, hessians, k) = quadratics(&rows, &gradients, &hessians)?;
        let models = workers.get().run(workers.py(), |_| {
            Ok(admixture::Models::new(domain(simplex), k, rows, gradients, hessians))
        })?;
        Ok(Self { models, workers: workers.unbind() })
    }

    #[pyo3(signature = (shift=None))]
    fn solve<'py>(
        &self,
        py: Python<'py>,
        shift: Option<PyReadonlyArray2<f32>>,
    ) -> PyResult<(Rows<'py>, f64, Returned<'py, f64, Ix2>)> {
        let square = [self.models.k(); 2];
        let shift = shift.as_ref().map(|shift| values(shift, "shift", &square)).transpose()?;
        let (rows, gain, slope) = self.workers.get().run(py, |context| self.models.solve(context, shift))?;
        Ok((rows.into_pyarray(py), gain, slope.into_pyarray(py)))
    }
}

#[pyfunction]
pub fn best_shift<'py>(
    workers: &Bound<'py, Workers>,
    models: (Bound<Models>, Bound<Models>),
    weights: (f64, f64),
    slope: PyReadonlyArray2<f64>,
    whitening: (PyReadonlyArray2<f64>, PyReadonlyArray2<f64>),
    damping: f64,
    evaluations: usize,
) -> PyResult<(Returned<'py, f64, Ix2>, f64)> {
    let (samples, snps) = (&models.0.get().models, &models.1.get().models);
    let (k, slope, left, right) =
        (samples.k(), slope.as_array(), whitening.0.as_array(), whitening.1.as_array());
    let agree = snps.k() == k && slope.dim() == (k, k) && left.nrows() == k && right.ncols() == k;
    require(agree, "the models, the slope and the whitening must have one K")?;
    let search = ShiftSearch { samples: (samples, weights.0), snps: (snps, weights.1), left, right, damping };
    let (shift, gain) = workers.get().run(workers.py(), |context| search.run(context, slope, evaluations))?;
    Ok((shift.into_pyarray(workers.py()), gain))
}
