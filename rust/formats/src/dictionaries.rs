//! The numbers by which BCF records name contigs and fields (VCF 4.3, section 6.2.1).
//!
//! Only ID and IDX are read. Real headers break the rules for the other keys, and bcftools lets them.

use std::collections::HashMap;

pub(crate) struct Dictionaries {
    pub(crate) contigs: HashMap<usize, String>,
    pub(crate) fields: HashMap<String, usize>,
}

impl Dictionaries {
    pub(crate) fn of(header: &str) -> Self {
        let (mut contigs, mut fields) = (HashMap::new(), HashMap::from([("PASS".to_owned(), 0)]));
        for (kind, entry) in header.lines().filter_map(|line| line.split_once("=<")) {
            let dictionary = match kind {
                "##contig" => &mut contigs,
                "##FILTER" | "##INFO" | "##FORMAT" => &mut fields,
                _ => continue,
            };
            let value = |key| pairs(entry).find_map(|pair| pair.trim().strip_prefix(key));
            let index = value("IDX=").and_then(|index| index.parse().ok()).unwrap_or(dictionary.len());
            if let Some(id) = value("ID=") {
                dictionary.entry(id.to_owned()).or_insert(index);
            }
        }
        Self { contigs: contigs.into_iter().map(|(name, index)| (index, name)).collect(), fields }
    }
}

/// The parts of `ID=DP,Description="a, b">`.
fn pairs(entry: &str) -> impl Iterator<Item = &str> {
    let (mut quoted, mut escaped) = (false, false);
    let entry = entry.trim_end();
    entry.strip_suffix('>').unwrap_or(entry).split(move |letter| {
        quoted ^= letter == '"' && !escaped;
        escaped = letter == '\\' && !escaped;
        letter == ',' && !quoted
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_are_numbered_by_idx_or_else_in_order() {
        let header = "##contig=<ID=a>\n##contig=<ID=b>\n##INFO=<ID=DP>\n##FORMAT=<ID=DP>\n##FORMAT=<ID=GT>\n\
            ##INFO=<ID=X,Description=\"\\\",IDX=5,\",IDX=9>";
        let found = Dictionaries::of(header);
        assert_eq!(found.contigs[&1], "b");
        assert_eq!([found.fields["DP"], found.fields["GT"], found.fields["X"]], [1, 2, 9]);
    }
}
