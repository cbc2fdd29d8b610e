//! Genotypes on their way to the card. The CPUs fill one pinned buffer while the other is copied and kernels run.

use std::ops::Range;

use cudarc::driver::result;
use genotypes::{Context, Matrix, transfer};

use crate::stage::Stage;
use crate::{Card, Mark, Memory, Result};

/// 16 MB. A copy of this size runs at the link's full speed, and pinning more would only delay the first one.
const STAGE_WORDS: usize = 2 << 20;

impl Card {
    /// Puts these SNPs' rows at the start of `memory`, once the card has passed `after`. Later kernels see them.
    pub fn send(
        &self,
        context: &Context,
        matrix: &Matrix,
        snps: Range<usize>,
        memory: &Memory,
        after: &Mark,
    ) -> Result<()> {
        let width = transfer::row_words(matrix);
        assert!(width > 0 && 8 * width * snps.len() <= memory.bytes());
        let step = (STAGE_WORDS / width).min(snps.len()).max(1);
        // A lock held while the pool's threads fill a stage could be wanted by a task that one of them steals.
        let idle = self.idle_stages.lock().expect("no holder panics").pop();
        let mut stages = match idle.filter(|[stage, _]| stage.words.len() >= step * width) {
            Some(stages) => stages,
            None => [
                Stage::new(self.stream.context(), step * width)?,
                Stage::new(self.stream.context(), step * width)?,
            ],
        };
        self.sending.wait(&after.0)?;
        let sent = snps.clone().step_by(step).try_for_each(|first| {
            stages.swap(0, 1);
            let (Stage { words, copied }, rows) = (&mut stages[0], first..snps.end.min(first + step));
            copied.synchronize()?;
            let words = &mut words.as_mut_slice()?[..rows.len() * width];
            transfer::copy_rows(context, matrix, rows, words)?;
            let address = memory.address() + (8 * width * (first - snps.start)) as u64;
            // SAFETY: the rows fit, as was checked, and the stage is neither filled nor freed until it is `copied`.
            unsafe { result::memcpy_htod_async(address, words, self.sending.cu_stream()) }?;
            Ok(copied.record(&self.sending)?)
        });
        // Even after a failure, so that the memory is not freed under a copy.
        self.stream.wait(&self.sending.record_event(None)?)?;
        self.idle_stages.lock().expect("no holder panics").push(stages);
        sent
    }
}
