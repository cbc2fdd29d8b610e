use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cancelled")]
    Cancelled,
    #[error("Cannot read {}: {source}.", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("Cannot write {}: {source}. Make room, or choose another output prefix.", path.display())]
    Write { path: PathBuf, source: io::Error },
    #[error("{}: {message}.", path.display())]
    Malformed { path: PathBuf, message: String },
    #[error("{} changed size while it was open. Run again once it is complete.", path.display())]
    Resized { path: PathBuf },
}

impl Error {
    pub fn reading(path: &Path) -> impl Fn(io::Error) -> Self {
        |source| Self::Read { path: path.to_owned(), source }
    }

    pub fn writing(path: &Path) -> impl Fn(io::Error) -> Self {
        |source| Self::Write { path: path.to_owned(), source }
    }
}

pub type Result<T> = std::result::Result<T, Error>;
