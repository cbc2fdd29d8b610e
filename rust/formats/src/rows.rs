//! From the records of a VCF or BCF file to rows of a .bed file, each of which has two alleles.

use fearless_simd::Level;

use crate::Fault;
use crate::calls::{self, Counted, MISSING};
use crate::landmarks::Landmarks;
use crate::likelihoods::Wanted;

/// A gVCF's stand-ins for any allele that was not seen.
const NO_ALLELE: [&[u8]; 4] = [b".", b"<NON_REF>", b"<*>", b"<X>"];
/// As many as GATK genotypes. Records with more are repeats, which no model of SNPs holds.
const MOST_SPLIT_ALLELES: usize = 6;

#[derive(Default)]
pub struct Summary {
    pub samples: Vec<String>,
    /// A line for each row that was written: CHROM, ID, POS, ALT and REF, with tabs. Beagle gives its
    /// first three columns.
    pub variants: Vec<u8>,
    pub rows: usize,
    /// The rows that are no variants in their own right. Each is a block of reference calls with its last
    /// position or, with 0, one ALT of a multi-allelic record.
    pub reserved: Vec<(usize, u64)>,
    pub multiallelic: usize,
    pub without_genotypes: usize,
    /// The rows that have likelihoods and no calls.
    pub uncalled: Vec<usize>,
    /// The records that have likelihoods, whether or not they were read.
    pub with_likelihoods: usize,
    /// What the stored likelihoods stand for, if they were kept.
    pub table: Option<Vec<u32>>,
    /// Calls of 0/0 that rest on no read, and so were taken as missing.
    pub without_reads: usize,
    /// Records that make no sense.
    pub odd: usize,
    pub first_fault: Option<Fault>,
}

impl Summary {
    pub(crate) fn append(&mut self, later: Self) {
        self.variants.extend(later.variants);
        self.reserved.extend(later.reserved.iter().map(|&(row, end)| (self.rows + row, end)));
        self.uncalled.extend(later.uncalled.iter().map(|&row| self.rows + row));
        self.rows += later.rows;
        self.with_likelihoods += later.with_likelihoods;
        self.multiallelic += later.multiallelic;
        self.without_genotypes += later.without_genotypes;
        self.without_reads += later.without_reads;
        self.odd += later.odd;
        self.first_fault = self.first_fault.take().or(later.first_fault);
    }
}

pub(crate) struct Site<'a> {
    pub(crate) chromosome: &'a [u8],
    pub(crate) id: &'a [u8],
    pub(crate) position: u64,
    pub(crate) reference: &'a [u8],
    /// With commas between them.
    pub(crate) alternates: &'a [u8],
}

/// What a format knows of one record beyond its site.
pub(crate) trait Calls {
    fn has_calls(&self) -> bool;
    fn has_likelihoods(&self) -> bool;
    fn is_imputed(&self) -> bool;
    /// Replaces the word of each sample that has likelihoods.
    fn fill_likelihoods(
        &self,
        counted: Counted,
        words: &mut [u32],
        scratch: &mut Scratch,
    ) -> Result<(), Fault>;
    /// Fills a code for each sample, and returns how many calls it dropped for having no read.
    fn fill(&self, counted: Counted, codes: &mut [u8], scratch: &mut Scratch) -> Result<usize, Fault>;
    /// The last position that the record covers, if it says.
    fn end(&self) -> Option<u64>;
}

/// What one task keeps from record to record.
pub(crate) struct Scratch {
    pub(crate) level: Level,
    pub(crate) landmarks: Landmarks,
    /// Whether the landmarks are this record's, as they are for its second ALT.
    pub(crate) is_of_record: bool,
}

pub(crate) struct Rows {
    pub(crate) summary: Summary,
    pub(crate) packed: Vec<u8>,
    /// The same rows as likelihoods, if those may be wanted.
    pub(crate) words: Option<Vec<u32>>,
    wanted: Wanted,
    codes: Vec<u8>,
    samples: usize,
    scratch: Scratch,
}

impl Rows {
    pub(crate) fn new(level: Level, samples: usize, wanted: Wanted) -> Self {
        let codes = vec![0; samples.next_multiple_of(4)];
        Self {
            summary: Summary::default(),
            packed: vec![],
            words: (wanted != Wanted::Calls).then(Vec::new),
            wanted,
            codes,
            samples,
            scratch: Scratch { level, landmarks: Landmarks::default(), is_of_record: false },
        }
    }

    /// Whether a record has anything that is wanted. One that has not is counted.
    #[inline(always)]
    pub(crate) fn wants(&mut self, calls: &impl Calls) -> bool {
        let wants = calls.has_calls() || self.reads_likelihoods(calls);
        self.summary.without_genotypes += usize::from(!wants);
        wants
    }

    /// Imputed calls know more than the sample's own reads.
    #[inline(always)]
    fn reads_likelihoods(&self, calls: &impl Calls) -> bool {
        match self.wanted {
            Wanted::Calls => false,
            Wanted::Likelihoods => calls.has_likelihoods(),
            Wanted::Either => calls.has_likelihoods() && !(calls.has_calls() && calls.is_imputed()),
        }
    }

    /// A record that fails adds nothing.
    #[inline(always)]
    pub(crate) fn push(&mut self, site: &Site, calls: &impl Calls) -> Result<(), Fault> {
        let names = [site.chromosome, site.id, site.reference, site.alternates];
        if names.iter().any(|name| name.iter().any(u8::is_ascii_control)) {
            return Err("a name or allele holds a control character".into());
        }
        let listed = site.alternates.split(|&byte| byte == b',');
        let highest = if site.alternates == b"." { 0 } else { listed.clone().count() as u32 };
        let real = (1..).zip(listed).filter(|(_, allele)| !NO_ALLELE.contains(allele));
        let count = real.clone().count();
        let unchanged = (count == 0).then_some((0, &b"."[..]));
        // A * marks a deletion that began earlier, and has its own record there.
        let wanted = real.filter(|(_, allele)| count == 1 || *allele != b"*").take(MOST_SPLIT_ALLELES);
        self.scratch.is_of_record = false;
        let reads_likelihoods = self.reads_likelihoods(calls);
        for (alternate, allele) in wanted.chain(unchanged) {
            let (counted, codes) = (Counted { alternate, highest }, &mut self.codes[..self.samples]);
            let mut dropped = 0;
            match calls.has_calls() {
                true => dropped = calls.fill(counted, codes, &mut self.scratch)?,
                false => codes.fill(MISSING),
            }
            if let Some(words) = &mut self.words {
                // A call is the word of a certain genotype.
                let mut row: Vec<_> = codes.iter().copied().map(u32::from).collect();
                if reads_likelihoods {
                    calls.fill_likelihoods(counted, &mut row, &mut self.scratch)?;
                }
                words.append(&mut row);
            }
            calls::push_row(&self.codes, &mut self.packed);
            self.summary.uncalled.extend((!calls.has_calls()).then_some(self.summary.rows));
            let block_end = if count == 0 { calls.end().filter(|&end| end > site.position) } else { None };
            match block_end.or((count > 1).then_some(0)) {
                Some(end) => self.summary.reserved.push((self.summary.rows, end)),
                None => self.summary.without_reads += dropped,
            }
            self.push_variant(
                site,
                if count > 1 { trimmed(allele, site.reference) } else { [allele, site.reference] },
            );
        }
        self.summary.multiallelic += usize::from(count > 1);
        self.summary.with_likelihoods += usize::from(calls.has_likelihoods());
        Ok(())
    }

    fn push_variant(&mut self, site: &Site, [alternate, reference]: [&[u8]; 2]) {
        let mut digits = std::fmt::NumBuffer::new();
        let position = site.position.format_into(&mut digits).as_bytes();
        self.push_names(&[site.chromosome, site.id, position, alternate, reference]);
    }

    /// Ends a row, with its line of `variants`.
    pub(crate) fn push_names(&mut self, fields: &[&[u8]]) {
        for (place, field) in (1..).zip(fields) {
            self.summary.variants.extend_from_slice(if field.is_empty() { b"." } else { field });
            self.summary.variants.push(if place < fields.len() { b'\t' } else { b'\n' });
        }
        self.summary.rows += 1;
    }
}

/// A SNP that shares its record with a deletion is padded to the deletion's length.
fn trimmed<'a>(mut alternate: &'a [u8], mut reference: &'a [u8]) -> [&'a [u8]; 2] {
    while alternate.len() > 1 && reference.len() > 1 && alternate.last() == reference.last() {
        (alternate, reference) = (&alternate[..alternate.len() - 1], &reference[..reference.len() - 1]);
    }
    [alternate, reference]
}
