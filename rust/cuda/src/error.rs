use cudarc::driver::DriverError;
use cudarc::driver::sys::CUresult;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("No NVIDIA driver was found. Use a machine with a GPU, or --device cpu.")]
    NoDriver,
    #[error("The NVIDIA driver sees no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES, or use --device cpu.")]
    NoCard,
    #[error("The NVIDIA driver is for CUDA {}.{}, and 12.0 is needed. Update it, or use --device cpu.", .0 / 1000, .0 % 1000 / 10)]
    OldDriver(i32),
    #[error("The GPU has compute capability {0}.{1}, and 7.0 is needed. Use --device cpu.")]
    OldCard(i32, i32),
    #[error(
        "The GPU has too little free memory for this many samples at this K. Free some, or use --device cpu."
    )]
    Memory,
    #[error("The GPU failed: {0}.")]
    Driver(DriverError),
    #[error(transparent)]
    Genotypes(#[from] genotypes::Error),
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        match error.0 {
            CUresult::CUDA_ERROR_NO_DEVICE => Self::NoCard,
            CUresult::CUDA_ERROR_STUB_LIBRARY => Self::NoDriver,
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => Self::Memory,
            _ => Self::Driver(error),
        }
    }
}

pub type Result<T> = std::result::Result<T, Error>;
