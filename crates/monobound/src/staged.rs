//! Writing a file so that it appears whole or not at all.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// A file that replaces its destination on [`commit`](Self::commit), and leaves no trace if it is dropped first.
#[derive(Debug)]
pub struct StagedFile {
    file: NamedTempFile,
    destination: PathBuf,
}

impl StagedFile {
    /// Starts a file beside `destination`.
    ///
    /// # Errors
    /// When the folder does not exist or cannot be written to.
    pub fn create(destination: &Path) -> io::Result<Self> {
        let folder = destination.parent().filter(|folder| !folder.as_os_str().is_empty());
        let file = NamedTempFile::new_in(folder.unwrap_or(Path::new(".")))?;
        Ok(Self { file, destination: destination.to_owned() })
    }

    /// Flushes the file to disk and moves it into place.
    ///
    /// # Errors
    /// When the disk is full or the destination cannot be replaced. The old file is then untouched.
    pub fn commit(self) -> io::Result<()> {
        self.file.as_file().sync_all()?;
        self.file.persist(self.destination)?;
        Ok(())
    }
}

impl Write for StagedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
