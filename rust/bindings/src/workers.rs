//! Runs a pass on a pool of our own, without the GIL, while the calling thread watches for Ctrl-C.

use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fearless_simd::Level;
use genotypes::Context;
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::errors::to_python;

const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

thread_local! {
    /// Set while this thread does the jobs of a `map`.
    static JOB: RefCell<Option<Arc<Context>>> = const { RefCell::new(None) };
}

/// The instruction sets that this CPU has, best first.
fn levels() -> Vec<(&'static str, Level)> {
    let best = Level::new();
    let found = cfg_select! {
        any(target_arch = "x86", target_arch = "x86_64") => [
            ("avx512", best.as_avx512().map(Level::Avx512)),
            ("avx2", best.as_avx2().map(Level::Avx2)),
            ("sse4.2", best.as_sse4_2().map(Level::Sse4_2)),
            ("baseline", Some(Level::baseline())),
        ],
        target_arch = "aarch64" => [("neon", Some(best))],
        _ => [("baseline", Some(best))],
    };
    found.into_iter().filter_map(|(name, level)| Some((name, level?))).collect()
}

#[pyfunction]
pub fn simd_levels() -> Vec<&'static str> {
    levels().into_iter().map(|(name, _)| name).collect()
}

#[pyclass(frozen, module = "openadmix._core")]
pub struct Workers {
    #[pyo3(get)]
    threads: usize,
    #[pyo3(get)]
    simd: &'static str,
    level: Level,
    /// With the process that started it: a forked child has the pool but not its threads.
    pool: Mutex<Option<(u32, Arc<ThreadPool>)>>,
}

#[pymethods]
impl Workers {
    #[new]
    #[pyo3(signature = (threads, simd=None))]
    fn new(threads: usize, simd: Option<&str>) -> PyResult<Self> {
        let found = levels().into_iter().find(|&(name, _)| simd.is_none_or(|wanted| wanted == name));
        let (simd, level) =
            found.ok_or_else(|| PyValueError::new_err(format!("simd must be one of {:?}", simd_levels())))?;
        Ok(Self { threads: threads.max(1), simd, level, pool: Mutex::new(None) })
    }

    /// Calls each job on one of the pool's threads, and gives their results in order. Small passes then need
    /// no handing over between threads, and a thread that has run out of jobs helps with the others' passes.
    fn map(&self, py: Python, jobs: Vec<Py<PyAny>>) -> PyResult<Vec<Py<PyAny>>> {
        if jobs.len() < 2 || JOB.with_borrow(Option::is_some) {
            return jobs.iter().map(|job| job.call0(py)).collect();
        }
        let (context, next) = (Arc::new(Context::new(self.level)), AtomicUsize::new(0));
        let (results, failure) = (Mutex::new(vec![]), Mutex::new(None));
        let work = |py: Python| {
            while let (index, Ok(())) = (next.fetch_add(1, Ordering::Relaxed), context.proceed())
                && let Some(job) = jobs.get(index)
            {
                match job.call0(py) {
                    Ok(result) => results.lock().expect("no holder panics").push((index, result)),
                    Err(error) => {
                        failure.lock().expect("no holder panics").get_or_insert(error);
                        context.cancel();
                    }
                }
            }
        };
        self.watch(py, &context, || {
            rayon::broadcast(|_| {
                let outer = JOB.replace(Some(context.clone()));
                Python::attach(work);
                JOB.set(outer);
            })
        })?;
        failure.into_inner().expect("no holder panics").map_or(Ok(()), Err)?;
        let mut results = results.into_inner().expect("no holder panics");
        results.sort_by_key(|&(index, _)| index);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }
}

impl Workers {
    fn pool(&self) -> PyResult<Arc<ThreadPool>> {
        let mut slot = self.pool.lock().expect("no holder panics");
        match &*slot {
            Some((process, pool)) if *process == std::process::id() => Ok(pool.clone()),
            _ => {
                let pool = ThreadPoolBuilder::new().num_threads(self.threads).build();
                let pool = Arc::new(pool.map_err(|error| PyOSError::new_err(error.to_string()))?);
                // Dropping the parent's pool would wait on locks that nobody here will release.
                std::mem::forget(slot.replace((std::process::id(), pool.clone())));
                Ok(pool)
            }
        }
    }

    pub fn run<T: Send>(
        &self,
        py: Python,
        pass: impl FnOnce(&Context) -> genotypes::Result<T> + Send,
    ) -> PyResult<T> {
        // A job of `map` is on the pool already, and its caller is the one that watches.
        if let Some(context) = JOB.with_borrow(Clone::clone) {
            return py.detach(|| pass(&context)).map_err(to_python);
        }
        let context = &Context::new(self.level);
        self.watch(py, context, || pass(context))?.map_err(to_python)
    }

    fn watch<T: Send>(&self, py: Python, context: &Context, work: impl FnOnce() -> T + Send) -> PyResult<T> {
        let pool = self.pool()?;
        py.detach(|| {
            pool.in_place_scope(|scope| {
                let (sender, receiver) = channel();
                scope.spawn(move |_| drop(sender.send(work())));
                loop {
                    match receiver.recv_timeout(SIGNAL_INTERVAL) {
                        Ok(result) => return Ok(result),
                        Err(RecvTimeoutError::Timeout) => {
                            Python::attach(|py| py.check_signals()).inspect_err(|_| context.cancel())?;
                        }
                        // The pass panicked, and the scope is about to pass that on.
                        Err(RecvTimeoutError::Disconnected) => {
                            return Err(to_python(genotypes::Error::Cancelled));
                        }
                    }
                }
            })
        })
    }
}
