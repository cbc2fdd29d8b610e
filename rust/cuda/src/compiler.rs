//! The kernels are compiled for one K, so that a thread's sums are in registers.

use std::ffi::{CStr, CString};

use admixture::{BOUND, MAX_SHRINK, qp};
use cudarc::nvrtc::result::{NvrtcError, compile_program, create_program, destroy_program, get_program_log};
use cudarc::nvrtc::sys;

use crate::{Error, Result};

const SOURCE: &str = concat!(
    include_str!("../kernels/pass.cu"),
    include_str!("../kernels/sums.cu"),
    include_str!("../kernels/qp.cu"),
    include_str!("../kernels/steps.cu"),
);

pub(crate) const THREADS: usize = 128;

/// The side of the square of a Hessian that one thread sums.
pub(crate) fn strip(k: usize) -> usize {
    if k <= 16 { k } else { 8 }
}

/// The rows that pass through shared memory at once. They must fit in its 48 kB.
pub(crate) fn tile(k: usize) -> usize {
    if k <= 32 { 128 } else { 32 }
}

/// Machine code for a compute capability such as 90, and the assembler's report.
///
/// PTX would not do, since a driver rejects that of a toolchain newer than itself.
pub fn compile(k: usize, capability: i32) -> Result<(Vec<u8>, String)> {
    // SAFETY: this only tries to load the library.
    if !unsafe { sys::is_culib_present() } {
        return Err(Error::NoCompiler);
    }
    let sizes = [
        ("K", k),
        ("THREADS", THREADS),
        ("STRIP", strip(k)),
        ("TILE", tile(k)),
        ("BLOCK_ROUNDS", qp::BLOCK_ROUNDS),
        ("MAX_ROUNDS", qp::MAX_ROUNDS),
    ];
    let numbers = [
        ("BOUND", BOUND),
        ("MAX_SHRINK", MAX_SHRINK),
        ("RIDGE", qp::RIDGE),
        ("LEAST_CURVATURE", qp::LEAST_CURVATURE),
        ("LEAST_GAIN", qp::LEAST_GAIN),
    ];
    let mut options = vec![format!("--gpu-architecture=sm_{capability}")];
    options.extend(["--std=c++17", "--ftz=true", "--ptxas-options=--verbose"].map(String::from));
    options.extend(sizes.map(|(name, value)| format!("-D{name}={value}")));
    options.extend(numbers.map(|(name, value)| format!("-D{name}={value:e}f")));

    let failure = |error: NvrtcError| Error::Compilation(error.to_string());
    let source = CString::new(SOURCE).expect("source files hold no NUL");
    let program = create_program(&source, None).map_err(failure)?;
    // SAFETY: the program and its source live until it is destroyed, and the buffers have the sizes that it gives.
    unsafe {
        let code = compile_program(program, &options).and_then(|()| {
            let mut size = 0;
            sys::nvrtcGetCUBINSize(program, &mut size).result()?;
            let mut code = vec![0u8; size];
            sys::nvrtcGetCUBIN(program, code.as_mut_ptr().cast()).result().map(|()| code)
        });
        let log =
            get_program_log(program).map(|log| CStr::from_ptr(log.as_ptr()).to_string_lossy().into_owned());
        destroy_program(program).map_err(failure)?;
        let log = log.map_err(failure)?;
        code.map(|code| (code, log.clone())).map_err(|error| Error::Compilation(format!("{error} {log}")))
    }
}
