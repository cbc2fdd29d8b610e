use std::{io, path::PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cancelled")]
    Cancelled,
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("{} changed size while it was open. Run again once it is complete.", path.display())]
    Resized { path: PathBuf },
}

pub type Result<T> = std::result::Result<T, Error>;
