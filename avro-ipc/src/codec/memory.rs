//! Counting the memory that decoding allocates, and asking a meter for more.

use std::fmt;

use super::{DataError, DataErrorKind};

/// Decides whether a decoder may allocate more. See [`Decoder::metered`](super::Decoder::metered).
pub trait MemoryMeter: Sync {
    /// Grants `bytes` more, or returns `false` to make decoding fail.
    fn grow(&self, bytes: usize) -> bool;
}

/// The memory that the decoded values hold, and how much has been granted for them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Memory {
    pub(super) used: usize,
    pub(super) granted: usize,
}

/// The meter of a decoder, if it has one.
#[derive(Clone, Copy)]
pub(super) struct Meter<'a>(pub(super) Option<&'a dyn MemoryMeter>);

impl Memory {
    pub(super) const UNLIMITED: Self = Self { used: 0, granted: usize::MAX };

    #[inline]
    pub(super) fn charge(&mut self, bytes: usize, meter: &Meter<'_>) -> Result<(), DataError> {
        self.used = self.used.saturating_add(bytes);
        if self.used > self.granted { self.grow(bytes, meter) } else { Ok(()) }
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self, charged: usize, meter: &Meter<'_>) -> Result<(), DataError> {
        // Steps that grow with the value keep the number of calls logarithmic.
        let step = (self.used - self.granted).max((self.used - charged) / 4);
        if meter.0.is_some_and(|meter| meter.grow(step)) {
            self.granted = self.granted.saturating_add(step);
            return Ok(());
        }
        let cause =
            format!("the memory budget has no room for a value of {} bytes or more", self.used);
        self.used -= charged;
        Err(DataError::new(DataErrorKind::Limit, cause))
    }
}

impl fmt::Debug for Meter<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_some() { "metered" } else { "unmetered" })
    }
}
