//! An allocator that counts each thread's memory, with the header and rounding that glibc gives each block.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

#[derive(Clone, Copy)]
pub(crate) struct Usage {
    pub(crate) held: isize,
    pub(crate) peak: isize,
    /// All that was allocated, whether or not it was freed again.
    pub(crate) total: isize,
}

const NOTHING: Usage = Usage { held: 0, peak: 0, total: 0 };

thread_local! {
    static USAGE: Cell<Usage> = const { Cell::new(NOTHING) };
}

pub(crate) fn measure(work: impl FnOnce()) -> Usage {
    USAGE.set(NOTHING);
    work();
    USAGE.get()
}

fn count(layout: Layout, sign: isize) {
    let change = sign * (layout.size() + 8).next_multiple_of(16).max(32) as isize;
    let Usage { held, peak, total } = USAGE.get();
    USAGE.set(Usage {
        held: held + change,
        peak: peak.max(held + change),
        total: total + change.max(0),
    });
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: each call is passed on to the system's allocator unchanged.
#[expect(unsafe_code, reason = "an allocator cannot be written without it")]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout, 1);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(layout, -1);
        unsafe { System.dealloc(block, layout) }
    }
}
