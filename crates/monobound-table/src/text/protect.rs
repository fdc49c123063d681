//! Keeping text from becoming a formula when a spreadsheet opens it.
//!
//! Such text gets an apostrophe in front. So does text that already looks protected, so that reading can take exactly
//! one off again.

/// Whether text needs an apostrophe in front.
pub(super) fn needs_protection(text: &str) -> bool {
    let is_negative_number = |text: &str| {
        text.strip_prefix('-').is_some_and(|digits| {
            digits.starts_with(|c: char| c.is_ascii_digit() || c == '.')
                && digits.replace(',', ".").parse::<f64>().is_ok()
        })
    };
    let body = text.trim_start_matches('\'');
    body.starts_with(['\t', '\r'])
        || body.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
            && !is_negative_number(body.trim())
}

/// The text that a cell stands for.
pub(super) fn unprotect(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| needs_protection(text)).unwrap_or(cell)
}
