//! Decoders that stream other formats into the rows of a .bed file, or into rows of genotype likelihoods.

mod bcf;
mod beagle;
mod calls;
mod dictionaries;
mod format;
mod keeper;
mod landmarks;
mod likelihoods;
pub mod ped;
mod rows;
mod stream;
pub mod tgeno;
pub mod variant_calls;
mod vcf;

use std::path::Path;

use genotypes::Error;

/// No line or record may be longer. It bounds the memory that a damaged file can claim.
pub const MAX_RECORD_BYTES: usize = 1 << 30;

/// What is wrong with a record, to be told after its place.
type Fault = String;

fn malformed(path: &Path, message: impl ToString) -> Error {
    Error::Malformed { path: path.to_owned(), message: message.to_string() }
}

fn lossy(text: &[u8]) -> String {
    String::from_utf8_lossy(&text[..text.len().min(40)]).into_owned()
}
