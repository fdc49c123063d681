//! Reading a spec or a model file as editors and shells save it.

use std::io;
use std::path::Path;

/// A file's text: UTF-8, or whatever a byte-order mark says. Windows PowerShell's `>` writes UTF-16.
pub(crate) fn read(path: &Path) -> io::Result<String> {
    match encoding_rs::UTF_8.decode(&std::fs::read(path)?) {
        (text, _, false) => Ok(text.into_owned()),
        _ => {
            Err(io::Error::new(io::ErrorKind::InvalidData, "it is not UTF-8 text; check the name, or save it as UTF-8"))
        }
    }
}
