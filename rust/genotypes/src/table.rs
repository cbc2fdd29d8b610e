//! PLINK's text files separate fields by any run of blanks, which no CSV reader takes.

/// A line with the wrong number of fields.
#[derive(Debug, PartialEq)]
pub struct Ragged {
    /// Counted from 1.
    pub line: usize,
    pub fields: usize,
    pub expected: usize,
}

/// Rewrites text with one tab between fields and without blank lines.
///
/// Every line must have as many fields as the first, and at least `columns`. Later fields are dropped.
pub fn with_tabs(text: &[u8], columns: usize) -> std::result::Result<Vec<u8>, Ragged> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let mut out = Vec::with_capacity(text.len() + 1);
    let ending = if text.contains(&b'\n') { b'\n' } else { b'\r' };
    let mut width = None;
    for (index, line) in text.split(|&byte| byte == ending).enumerate() {
        let mut fields = 0;
        for field in line.split(u8::is_ascii_whitespace).filter(|field| !field.is_empty()) {
            fields += 1;
            if fields <= columns {
                out.extend_from_slice(field);
                out.push(if fields == columns { b'\n' } else { b'\t' });
            }
        }
        if fields > 0 {
            let expected = *width.get_or_insert(fields.max(columns));
            if fields != expected {
                return Err(Ragged { line: index + 1, fields, expected });
            }
        }
    }
    Ok(out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blanks_become_tabs() {
        assert_eq!(with_tabs(b"\xef\xbb\xbf a  b c\r\n\r\nd\te\tf", 2).unwrap(), b"a\tb\nd\te\n");
    }

    #[test]
    fn a_short_line_is_named() {
        assert_eq!(with_tabs(b"a b\n\nc\n", 2), Err(Ragged { line: 3, fields: 1, expected: 2 }));
    }
}
