//! The work that every server does before it answers `get` or `cart`.

use std::time::Duration;

use nix::time::ClockId;

/// The processor time that [`Handler::Burn`] takes.
pub(crate) const BURN: Duration = Duration::from_micros(200);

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
        }
    }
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
