//! Counting the memory that decoding allocates, and asking a meter for more.

use std::fmt;

use super::{DataError, DataErrorKind};

/// Decides whether a decoder may allocate more. See [`Decoder::metered`](super::Decoder::metered).
pub trait MemoryMeter: Sync {
    /// Grants `bytes` more, or returns `false` to make decoding fail.
    fn grow(&self, bytes: usize) -> bool;
}

/// How much memory has been granted for the decoded values, and how much of that they have not taken.
#[derive(Clone, Copy, Debug)]
pub(super) struct Memory {
    granted: usize,
    left: usize,
}

/// The meter of a decoder, if it has one.
#[derive(Clone, Copy)]
pub(super) struct Meter<'a>(pub(super) Option<&'a dyn MemoryMeter>);

impl Memory {
    pub(super) const UNLIMITED: Self = Self { granted: usize::MAX, left: usize::MAX };

    #[inline]
    pub(super) fn used(&self) -> usize {
        self.granted - self.left
    }

    #[inline]
    pub(super) fn limit_to(&mut self, granted: usize) {
        let used = self.used();
        self.granted = granted.max(used);
        self.left = self.granted - used;
    }

    /// Takes `bytes`, or returns `false` if [`grow`](Self::grow) has to.
    #[inline(always)]
    pub(super) fn take(&mut self, bytes: usize) -> bool {
        self.left.checked_sub(bytes).map(|left| self.left = left).is_some()
    }

    #[inline]
    pub(super) fn give_back(&mut self, bytes: usize) {
        self.left += bytes;
    }

    /// Takes `bytes`, which are more than is left, if the meter grants the rest.
    pub(super) fn grow(&mut self, bytes: usize, meter: Meter<'_>) -> Result<(), DataError> {
        let (used, missing) = (self.used(), bytes - self.left);
        // Steps that grow with the value keep the number of calls logarithmic.
        let step = missing.max(used / 4);
        match (self.granted.checked_add(step), meter.0) {
            (Some(granted), Some(meter)) if meter.grow(step) => {
                *self = Self { granted, left: step - missing };
                Ok(())
            }
            _ => {
                let size = used.saturating_add(bytes);
                let cause =
                    format!("the memory budget has no room for a value of {size} bytes or more");
                Err(DataError::new(DataErrorKind::Limit, cause))
            }
        }
    }
}

impl fmt::Debug for Meter<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_some() { "metered" } else { "unmetered" })
    }
}
