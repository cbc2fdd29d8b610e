//! What a format that has a record for each variant must provide.

use crate::Fault;
use crate::rows::Rows;

pub(crate) enum Problem {
    /// The record is skipped.
    Odd(Fault),
    /// Nothing after it can be trusted.
    Fatal(Fault),
}

impl Problem {
    pub(crate) fn of_line(line: &[u8], fault: Fault) -> Self {
        match line.last() {
            Some(b'\n') => Self::Odd(fault),
            _ => Self::Fatal(format!("{fault}. The file seems to be cut short")),
        }
    }
}

pub(crate) trait Format: Sized + Sync {
    /// What messages call a record.
    const RECORD: &str;

    /// The header, its bytes and its records, or `None` if it goes on beyond `bytes`.
    fn header(bytes: &[u8], at_end: bool) -> Result<Option<(Self, usize, usize)>, Fault>;
    fn samples(&self) -> &[String];
    /// Whether what it calls likelihoods are known to be something else.
    fn has_posteriors(&self) -> bool {
        false
    }
    /// The length of the first record, or `None` if it goes on beyond `bytes`.
    fn record_length(bytes: &[u8], at_end: bool) -> Option<usize>;
    fn decode(&self, record: &[u8], rows: &mut Rows) -> Result<(), Problem>;
}
