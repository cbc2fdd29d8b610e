//! Borrowing NumPy's memory, after checking what the kernels assume of it.

use ndarray::Dimension;
use numpy::{Element, PyReadonlyArray, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;

/// The values of a C-ordered array of the given shape.
pub fn values<'a, T: Element, D: Dimension>(
    array: &'a PyReadonlyArray<T, D>,
    name: &str,
    shape: &[usize],
) -> PyResult<&'a [T]> {
    if array.shape() != shape {
        return Err(PyValueError::new_err(format!("{name} has shape {:?}, not {shape:?}", array.shape())));
    }
    // `as_slice` alone would also take Fortran order.
    require(array.is_c_contiguous(), &format!("{name} must be C-contiguous"))?;
    Ok(array.as_slice()?)
}

pub fn optional<'a, T: Element>(
    array: &'a Option<PyReadonlyArray1<T>>,
    name: &str,
    length: usize,
) -> PyResult<Option<&'a [T]>> {
    array.as_ref().map(|array| values(array, name, &[length])).transpose()
}

type Rows<'a> = &'a [f32];

/// Rows with their gradients and Hessians, and K.
pub fn quadratics<'a>(
    rows: &'a PyReadonlyArray2<f32>,
    gradients: &'a PyReadonlyArray2<f32>,
    hessians: &'a PyReadonlyArray2<f32>,
) -> PyResult<(Rows<'a>, Rows<'a>, Rows<'a>, usize)> {
    let (count, k) = (rows.shape()[0], rows.shape()[1]);
    require(k > 0, "K must be at least 1")?;
    let hessians = values(hessians, "hessians", &[count, admixture::triangle(k)])?;
    Ok((values(rows, "rows", &[count, k])?, values(gradients, "gradients", &[count, k])?, hessians, k))
}

pub fn indices(array: &PyReadonlyArray1<i64>, length: usize) -> PyResult<Vec<usize>> {
    let check = |&index: &i64| {
        let inside = usize::try_from(index).ok().filter(|&index| index < length);
        inside.ok_or_else(|| PyIndexError::new_err(format!("index {index} is not below {length}")))
    };
    array.as_array().iter().map(check).collect()
}

pub fn require(condition: bool, message: &str) -> PyResult<()> {
    if condition { Ok(()) } else { Err(PyValueError::new_err(message.to_owned())) }
}
