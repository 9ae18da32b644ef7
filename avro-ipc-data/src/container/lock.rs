//! Keeps a file to one writer at a time. Two would write over each other's blocks.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use same_file::Handle;

use crate::{Error, ErrorKind};

/// The files that this process has locked. The system's lock does not tell apart two writers that
/// share one `File`, or clones of it.
static LOCKED: Mutex<Vec<Arc<Handle>>> = Mutex::new(Vec::new());

/// An exclusive lock on a file, until it is dropped or the process ends.
#[derive(Debug)]
pub(super) struct Lock(Arc<Handle>);

impl Lock {
    /// Fails rather than waits, since the other writer may be waiting for this one.
    pub(super) fn new(file: File) -> Result<Self, Error> {
        let handle = Arc::new(Handle::from_file(file)?);
        let mut locked = LOCKED.lock().unwrap_or_else(PoisonError::into_inner);
        if locked.contains(&handle) {
            return Err(in_use());
        }
        handle.as_file().try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => in_use(),
            TryLockError::Error(error) => {
                io::Error::new(error.kind(), format!("cannot lock the file: {error}")).into()
            }
        })?;
        locked.push(handle.clone());
        Ok(Self(handle))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing keeps the lock while a clone of the file is open. If unlocking fails, closing the last clone frees it.
        let _ = self.0.as_file().unlock();
        LOCKED.lock().unwrap_or_else(PoisonError::into_inner).retain(|other| *other != self.0);
    }
}

fn in_use() -> Error {
    Error::new(
        ErrorKind::Locked,
        "another writer is using the file; try again when it has finished",
    )
}

/// A file that no other writer of this crate, in any process, can have until it is dropped.
///
/// It is open for reading and writing. While another writer has the file, opening fails with
/// [`ErrorKind::Locked`] and changes nothing.
#[derive(Debug)]
pub struct LockedFile(Lock);

impl LockedFile {
    /// Opens an existing file, for [`Writer::append`](super::Writer::append).
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::lock(path.as_ref(), false)
    }

    /// Creates a file, or empties an existing one once it has the lock.
    pub fn create(path: impl AsRef<Path>) -> Result<Self, Error> {
        let file = Self::lock(path.as_ref(), true)?;
        file.as_file().set_len(0)?;
        Ok(file)
    }

    fn lock(path: &Path, create: bool) -> Result<Self, Error> {
        let file = File::options().read(true).write(true).create(create).truncate(false).open(path);
        let lock = Lock::new(file?)?;
        // Between opening and locking, another writer may have renamed a new file to this path.
        if *lock.0 == Handle::from_path(path)? { Ok(Self(lock)) } else { Err(in_use()) }
    }

    /// The file itself, as for `sync_all`.
    pub fn as_file(&self) -> &File {
        self.0.0.as_file()
    }
}

impl Read for LockedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.as_file().read(buffer)
    }
}

impl Write for LockedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.as_file().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.as_file().flush()
    }
}

impl Seek for LockedFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.as_file().seek(to)
    }
}
