//! Holding the process to a budget, and reporting how near it came.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crate::harness::MIB;
use crate::harness::process::{cap_heap_growth, heap};

pub(crate) struct Gauge {
    budget: usize,
    before: usize,
    /// Sampled, so it may miss a brief peak. The cap misses none.
    peak: Arc<AtomicUsize>,
}

impl Gauge {
    /// From now on, the process aborts if its heap grows by more than `budget` and a quarter.
    pub(crate) fn start(budget: usize) -> Self {
        let peak = Arc::new(AtomicUsize::new(0));
        let watched = Arc::downgrade(&peak);
        std::thread::spawn(move || {
            while watched.upgrade().map(|peak| peak.fetch_max(heap(), Relaxed)).is_some() {
                std::thread::sleep(Duration::from_millis(1));
            }
        });
        // Printing a backtrace takes memory, and hangs if it gets none.
        let print = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            cap_heap_growth(usize::MAX / 2);
            print(panic);
        }));
        cap_heap_growth(budget + budget / 4);
        Self { budget, before: heap(), peak }
    }

    /// By how much the heap has grown.
    pub(crate) fn growth(&self) -> usize {
        heap().saturating_sub(self.before)
    }

    pub(crate) fn report(&self, case: &str) {
        let peak = self.peak.load(Relaxed).saturating_sub(self.before);
        println!("{case}: peak of {} MiB in a budget of {} MiB", peak / MIB, self.budget / MIB);
    }
}

impl Drop for Gauge {
    fn drop(&mut self) {
        cap_heap_growth(usize::MAX / 2);
    }
}
