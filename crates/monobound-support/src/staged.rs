//! Writing a file so that it appears whole or not at all.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

/// A file that replaces its destination on [`commit`](Self::commit).
///
/// Until then it has no name, so nothing is left behind if it is dropped or the process is killed. A new file gets the
/// usual permissions, an old one's are kept, and a symbolic link is followed. A device or a pipe cannot be replaced,
/// and is written to directly.
#[derive(Debug)]
pub struct StagedFile {
    file: File,
    /// `None` when `file` is the destination itself.
    destination: Option<PathBuf>,
}

impl StagedFile {
    /// Starts a file in the folder of `destination`.
    ///
    /// # Errors
    /// When the folder does not exist, or it or an existing file may not be written to.
    pub fn create(destination: &Path) -> io::Result<Self> {
        let existing = || OpenOptions::new().append(true).open(destination);
        let Some(path) = follow_links(destination)? else { return Ok(Self { file: existing()?, destination: None }) };
        match fs::metadata(&path) {
            Ok(metadata) if !metadata.is_file() => return Ok(Self { file: existing()?, destination: None }),
            // Renaming would replace even a file that its owner has made read-only.
            Ok(_) => drop(existing()?),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
        Ok(Self { file: tempfile::tempfile_in(folder(&path))?, destination: Some(path) })
    }

    /// Flushes the file to disk and moves it into place.
    ///
    /// # Errors
    /// When the disk is full or the destination cannot be replaced. The old file is then untouched.
    pub fn commit(mut self) -> io::Result<()> {
        let Some(destination) = self.destination else { return Ok(()) };
        let old = fs::metadata(&destination).ok();
        let seal = |file: &File| {
            old.as_ref().map_or(Ok(()), |old| take_over(file, old))?;
            file.sync_all()
        };
        // Sealing is the slow step, so it comes while the file still has no name.
        seal(&self.file)?;
        let named = tempfile::Builder::new().make_in(folder(&destination), |path| {
            link(&self.file, path).or_else(|_| {
                let mut copy = File::create_new(path)?;
                let copied =
                    seal(&copy).and_then(|()| self.file.rewind()).and_then(|()| io::copy(&mut self.file, &mut copy));
                copied.and_then(|_| copy.sync_all()).inspect_err(|_| drop(fs::remove_file(path)))
            })
        })?;
        Ok(named.persist(destination)?)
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

fn folder(path: &Path) -> &Path {
    path.parent().expect("an absolute path to a file has a folder")
}

/// The absolute path that a chain of links ends at, whether or not a file is there yet. `None` for a name such as
/// `/dev/stdout`, which stands for an open file and not for a place.
fn follow_links(path: &Path) -> io::Result<Option<PathBuf>> {
    let mut path = std::path::absolute(path)?;
    // The system gives up on a loop at about this length too, and the caller then gets its error.
    for _ in 0..40 {
        if path.starts_with("/proc") || path.starts_with("/dev/fd") {
            return Ok(None);
        }
        let Ok(target) = fs::read_link(&path) else { break };
        path = folder(&path).join(target);
    }
    Ok(Some(path))
}

/// Gives a file the permissions of the one that it replaces and, where we are allowed to, its group and owner.
fn take_over(file: &File, old: &fs::Metadata) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        let _ = fchown(file, None, Some(old.gid())).and_then(|()| fchown(file, Some(old.uid()), None));
    }
    file.set_permissions(old.permissions())
}

/// Gives a nameless file a name. Only Linux can, and not on every file system; elsewhere the file is copied.
#[cfg(target_os = "linux")]
fn link(file: &File, path: &Path) -> io::Result<()> {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, linkat};
    Ok(linkat(CWD, format!("/proc/self/fd/{}", file.as_raw_fd()), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
}

#[cfg(not(target_os = "linux"))]
fn link(_: &File, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
