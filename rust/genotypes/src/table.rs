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
/// If tabs alone give that, then spaces are parts of names.
pub fn with_tabs(text: &[u8], columns: usize) -> std::result::Result<Vec<u8>, Ragged> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    if text.contains(&b'\t')
        && let Ok(out) = split(text, columns, |&byte| byte == b'\t')
    {
        return Ok(out);
    }
    split(text, columns, u8::is_ascii_whitespace)
}

fn split(text: &[u8], columns: usize, divides: impl Fn(&u8) -> bool) -> std::result::Result<Vec<u8>, Ragged> {
    let mut out = Vec::with_capacity(text.len() + 1);
    let ending = if text.contains(&b'\n') { b'\n' } else { b'\r' };
    let mut width = None;
    for (index, line) in text.split(|&byte| byte == ending).enumerate() {
        let mut fields = 0;
        for field in line.split(&divides).map(<[u8]>::trim_ascii).filter(|field| !field.is_empty()) {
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
    fn names_between_tabs_keep_their_spaces() {
        assert_eq!(with_tabs(b"a b\tc\r\nd \te\r\n", 2).unwrap(), b"a b\tc\nd\te\n");
    }

    #[test]
    fn a_short_line_is_named() {
        assert_eq!(with_tabs(b"a b\n\nc\n", 2), Err(Ragged { line: 3, fields: 1, expected: 2 }));
    }
}
