//! The one place where Rust's errors become Python's.

use genotypes::Error;
use pyo3::PyErr;
use pyo3::exceptions::PyKeyboardInterrupt;

pyo3::import_exception!(openadmix.errors, DeviceError);
pyo3::import_exception!(openadmix.errors, InputError);
pyo3::import_exception!(openadmix.errors, OutputError);

pub fn to_python(error: Error) -> PyErr {
    match error {
        Error::Cancelled => PyKeyboardInterrupt::new_err(()),
        Error::Write { .. } => OutputError::new_err(error.to_string()),
        other => InputError::new_err(other.to_string()),
    }
}

pub fn gpu_to_python(error: cuda::Error) -> PyErr {
    match error {
        cuda::Error::Genotypes(error) => to_python(error),
        other => DeviceError::new_err(other.to_string()),
    }
}
