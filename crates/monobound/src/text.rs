//! Reading a spec or a model file as editors and shells save it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

/// A file's text: UTF-8, or whatever a byte-order mark says. Windows PowerShell's `>` writes UTF-16.
pub(crate) fn read(path: &Path) -> io::Result<String> {
    decode(File::open(path)?)
}

/// The same text as a stream of UTF-8. Only a file with a byte-order mark is held in memory.
pub(crate) fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    let mut file = BufReader::new(File::open(path)?);
    Ok(match encoding_rs::Encoding::for_bom(file.fill_buf()?) {
        None => Box::new(file),
        Some(_) => Box::new(Cursor::new(decode(file)?)),
    })
}

fn decode(mut file: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => {
            Err(io::Error::new(io::ErrorKind::InvalidData, "it is not UTF-8 text; check the name, or save it as UTF-8"))
        }
    }
}
