//! The work that every server does before it answers `get` or `cart`.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use nix::time::ClockId;
use tokio::sync::Semaphore;

use crate::sample;

/// The processor time that [`Handler::Burn`] takes.
pub(crate) const BURN: Duration = Duration::from_micros(200);

/// How many calls of [`Handler::Limited`] a server runs at once.
pub const LIMIT: usize = 4;

static RUNS: AtomicU64 = AtomicU64::new(0);

/// How often this process has begun the work of [`Handler::Compute`] or [`Handler::Query`].
pub(crate) fn runs() -> u64 {
    RUNS.load(Relaxed)
}

/// What a handler does before it answers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Handler {
    /// Nothing.
    Ready,
    /// Yields to the runtime once.
    Suspend,
    /// Sleeps for a millisecond.
    Sleep,
    /// Keeps its core busy for 200 µs.
    Burn,
    /// Does a fixed amount of arithmetic, which takes about 8 ms.
    Compute,
    /// Sleeps for 10 ms, as if it asked a database.
    Query,
    /// The same, after waiting for one of the server's [`LIMIT`] permits.
    Limited,
}

impl Handler {
    /// Does the work.
    pub async fn run(self) {
        match self {
            Self::Ready => {}
            Self::Suspend => tokio::task::yield_now().await,
            // Boxed, so that the other handlers' futures stay small.
            Self::Sleep => Box::pin(tokio::time::sleep(Duration::from_millis(1))).await,
            Self::Burn => burn(),
            Self::Compute => compute(),
            Self::Query => Box::pin(query()).await,
            Self::Limited => Box::pin(limited_query()).await,
        }
    }
}

fn compute() {
    RUNS.fetch_add(1, Relaxed);
    // Each step needs the one before, so that none can be skipped or done in parallel.
    black_box((0..3_000_000).fold(black_box(0), |mixed, _| sample::noise(mixed as usize >> 1)));
}

async fn query() {
    RUNS.fetch_add(1, Relaxed);
    tokio::time::sleep(Duration::from_millis(10)).await;
}

async fn limited_query() {
    static PERMITS: Semaphore = Semaphore::const_new(LIMIT);
    let _permit = PERMITS.acquire().await;
    query().await;
}

/// Spins by the thread's own clock: time spent waiting for a core must not count as work.
fn burn() {
    let used = || {
        let time = ClockId::CLOCK_THREAD_CPUTIME_ID.now();
        Duration::from(time.expect("threads have a processor clock"))
    };
    let end = used() + BURN;
    while used() < end {}
}
