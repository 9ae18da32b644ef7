//! Moves a deep recursion to another stack before it overflows the thread's.
//!
//! A limit on depth does not bound the stack, because the frames of a record grow with its fields. A Rust type can
//! hold itself only through a pointer, an array or a map, so those check for room before they go on.

use std::cell::Cell;

use super::{DataError, DataErrorKind};

thread_local! {
    /// The lowest address that the current stack should reach. It is set when the thread first checks for room.
    static FLOOR: Cell<usize> = const { Cell::new(UNSET) };
}

const UNSET: usize = usize::MAX;

/// Whether a `T` should be handled within [`grow`] rather than here.
#[inline(always)]
pub(crate) fn is_short_for<T>() -> bool {
    here().saturating_sub(needed_for::<T>()) < FLOOR.get()
}

/// Whether a `T` needs more than a thread's own stack is trusted with, even as the outermost value.
pub(crate) const fn is_large<T>() -> bool {
    needed_for::<T>() > segments::OWN_STACK
}

/// Runs `work` where there is room for a `T`.
#[cold]
#[inline(never)]
pub(crate) fn grow<T, R>(work: impl FnOnce() -> Result<R, DataError>) -> Result<R, DataError> {
    let (mut work, mut outcome) = (Some(work), None);
    run_with_room(needed_for::<T>(), &mut || outcome = work.take().map(|work| work()));
    outcome.unwrap_or_else(|| Err(no_stack()))
}

const fn needed_for<T>() -> usize {
    size_of::<T>().saturating_mul(segments::STACK_PER_BYTE)
}

#[inline(always)]
fn here() -> usize {
    let marker = std::mem::MaybeUninit::<u8>::uninit();
    marker.as_ptr().addr()
}

/// Does not run `work` if there is no room to be had.
fn run_with_room(needed: usize, work: &mut dyn FnMut()) {
    if FLOOR.get() == UNSET {
        FLOOR.set(here().saturating_sub(segments::OWN_STACK));
        if needed < segments::OWN_STACK {
            return work();
        }
    }
    segments::run(needed, work);
}

#[cold]
fn no_stack() -> DataError {
    DataError::new(DataErrorKind::Limit, "the value nests too deep for the stack that can be had")
}

#[cfg(any(all(unix, target_arch = "aarch64"), all(any(unix, windows), target_arch = "x86_64")))]
mod segments {
    use std::cell::Cell;

    use corosensei::stack::{DefaultStack, Stack};

    use super::FLOOR;

    /// How much of a thread's own stack is used. The rest is for the caller, and for the frames between two checks.
    pub(super) const OWN_STACK: usize = 128 << 10;
    /// The stack that reading takes for each byte of a value. Unoptimised code copies it several times at each level.
    pub(super) const STACK_PER_BYTE: usize = 32;
    /// How much of a segment is used. As much again lies below its floor, which costs no memory until it is touched.
    const USABLE: usize = 4 << 20;

    thread_local! {
        /// The items of an array can each cross to a new segment, and must not each pay for mapping one.
        static SPARE: Cell<Option<DefaultStack>> = const { Cell::new(None) };
    }

    /// Puts the floor back when the work ends, even by a panic.
    struct RestoreFloor(usize);

    impl Drop for RestoreFloor {
        fn drop(&mut self) {
            FLOOR.set(self.0);
        }
    }

    pub(super) fn run(needed: usize, work: &mut dyn FnMut()) {
        let size = needed.saturating_mul(2).saturating_add(2 * USABLE);
        let fits = |spare: &DefaultStack| spare.base().get() - spare.limit().get() >= size;
        let spare = SPARE.try_with(Cell::take).ok().flatten().filter(fits);
        let Some(mut segment) = spare.or_else(|| DefaultStack::new(size).ok()) else { return };
        let _restore = RestoreFloor(FLOOR.replace(segment.limit().get() + USABLE));
        corosensei::on_stack(&mut segment, work);
        // The thread-local is gone if the thread is ending, and the segment is then freed instead of kept.
        _ = SPARE.try_with(|spare| spare.set(Some(segment)));
    }
}

/// This platform cannot switch stacks, so a value that needs more than half of 1 MiB is refused.
#[cfg(not(any(
    all(unix, target_arch = "aarch64"),
    all(any(unix, windows), target_arch = "x86_64")
)))]
mod segments {
    pub(super) const OWN_STACK: usize = 512 << 10;
    /// A generous estimate would refuse values that fit.
    pub(super) const STACK_PER_BYTE: usize = 1;

    pub(super) fn run(_needed: usize, _work: &mut dyn FnMut()) {}
}
