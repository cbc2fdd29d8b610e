//! The GPU: its memory, its kernels, and genotypes on their way to it.

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::Arc;

use admixture::{BOUND, MAX_SHRINK, qp};
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::prelude::*;

use crate::arrays::{require, values};
use crate::errors::gpu_to_python;
use crate::packed::{Packed, Returned};
use crate::workers::Workers;

/// Any call of the driver may wait for the card.
fn detached<T: Send>(py: Python, call: impl FnOnce() -> cuda::Result<T> + Send) -> PyResult<T> {
    py.detach(call).map_err(gpu_to_python)
}

#[pyclass(frozen, module = "openadmix._core")]
pub struct Card(Arc<cuda::Card>);

#[pyclass(frozen, module = "openadmix._core")]
pub struct CardMark(cuda::Mark);

#[pymethods]
impl Card {
    #[new]
    fn new(py: Python) -> PyResult<Self> {
        Ok(Self(Arc::new(detached(py, cuda::Card::open)?)))
    }

    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    #[getter]
    fn capability(&self) -> i32 {
        self.0.capability
    }

    #[getter]
    fn processors(&self) -> usize {
        self.0.processors
    }

    fn free_bytes(&self, py: Python) -> PyResult<usize> {
        detached(py, || self.0.free_bytes())
    }

    fn trim(&self, py: Python) -> PyResult<()> {
        detached(py, || self.0.trim())
    }

    fn mark(&self) -> PyResult<CardMark> {
        self.0.mark().map(CardMark).map_err(gpu_to_python)
    }

    fn allocate(&self, py: Python, bytes: usize) -> PyResult<CardMemory> {
        detached(py, || cuda::Memory::new(self.0.clone(), bytes)).map(CardMemory)
    }

    fn load(&self, py: Python, code: &[u8]) -> PyResult<CardModule> {
        // SAFETY: the only caller passes what NVRTC gave it, or a copy whose digest it has checked.
        detached(py, || unsafe { cuda::Module::load(self.0.clone(), code) }).map(CardModule)
    }

    fn send(
        &self,
        workers: &Bound<Workers>,
        packed: &Packed,
        snps: (usize, usize),
        memory: &CardMemory,
        after: &CardMark,
    ) -> PyResult<()> {
        let (snps, row_bytes) = (snps.0..snps.1, 8 * genotypes::transfer::row_words(&packed.0));
        require(row_bytes > 0, "there must be a sample")?;
        require(
            snps.end <= packed.0.snps() && snps.len() * row_bytes <= memory.0.bytes(),
            "the SNPs must fit",
        )?;
        packed
            .run(workers, |context| Ok(self.0.send(context, &packed.0, snps, &memory.0, &after.0)))?
            .map_err(gpu_to_python)
    }
}

#[pyclass(frozen, module = "openadmix._core")]
pub struct CardMemory(cuda::Memory);

#[pymethods]
impl CardMemory {
    #[getter]
    fn address(&self) -> u64 {
        self.0.address()
    }

    fn clear(&self) -> PyResult<()> {
        self.0.clear().map_err(gpu_to_python)
    }

    fn write(&self, py: Python, source: PyReadonlyArray1<u8>) -> PyResult<()> {
        let source = values(&source, "source", &[self.0.bytes()])?;
        detached(py, || self.0.write(source))
    }

    fn read(&self, py: Python, mut target: PyReadwriteArray1<u8>) -> PyResult<()> {
        values(&target, "target", &[self.0.bytes()])?;
        let target = target.as_slice_mut()?;
        detached(py, || self.0.read(target))
    }
}

#[pyclass(frozen, module = "openadmix._core")]
pub struct CardModule(cuda::Module);

#[pymethods]
impl CardModule {
    fn launch(&self, kernel: &str, grid: (u32, u32, u32), threads: u32, arguments: Vec<u64>) -> PyResult<()> {
        require(arguments.len() <= cuda::MAX_ARGUMENTS, "there are too many arguments")?;
        // SAFETY: the only caller makes a word of each parameter in the kernel's source, and knows no larger type.
        unsafe { self.0.launch(CString::new(kernel)?, grid, threads, &arguments) }.map_err(gpu_to_python)
    }
}

type Numbers<'py> = Returned<'py, u32>;
type Mask<'py> = (Returned<'py, u64>, Numbers<'py>, Numbers<'py>);

/// The places of a view's SNPs and samples in `whole`, and its fold's tape, starts and stored samples.
#[pyfunction]
pub fn places_in<'py>(
    py: Python<'py>,
    view: &Packed,
    whole: &Packed,
) -> Option<(Numbers<'py>, Numbers<'py>, Option<Mask<'py>>)> {
    let places = py.detach(|| view.0.places_in(&whole.0))?;
    let mask = places.mask.map(|mask| {
        (mask.tape.into_pyarray(py), mask.starts.into_pyarray(py), mask.stored_samples.into_pyarray(py))
    });
    Some((places.snps.into_pyarray(py), places.samples.into_pyarray(py), mask))
}

/// What the GPU's kernels share with the CPU's, as literals of C.
#[pyfunction]
pub fn kernel_constants() -> HashMap<&'static str, String> {
    let counts = [("BLOCK_ROUNDS", qp::BLOCK_ROUNDS), ("MAX_ROUNDS", qp::MAX_ROUNDS)];
    let numbers = [
        ("BOUND", BOUND),
        ("MAX_SHRINK", MAX_SHRINK),
        ("RIDGE", qp::RIDGE),
        ("LEAST_CURVATURE", qp::LEAST_CURVATURE),
        ("LEAST_GAIN", qp::LEAST_GAIN),
    ];
    let counts = counts.map(|(name, value)| (name, value.to_string()));
    counts.into_iter().chain(numbers.map(|(name, value)| (name, format!("{value:e}f")))).collect()
}
