//! Busy polling for HTTP, where hyper reads the sockets and each call has a connection of its own.
//!
//! So one task watches for all the connections of a client or a server. It lives only while it does.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use crate::framing::Watch;
use crate::lock;

pub(crate) struct Lookout {
    limit: Duration,
    /// Made on first use, when the runtime is known. `None` if watching is off there.
    state: OnceLock<Option<Arc<Mutex<State>>>>,
}

struct State {
    watch: Watch,
    is_expecting: bool,
    has_task: bool,
}

impl State {
    fn goes_on(&mut self) -> bool {
        self.has_task = self.is_expecting && self.watch.goes_on();
        self.has_task
    }
}

impl Lookout {
    pub(crate) fn new(limit: Duration) -> Self {
        Self { limit, state: OnceLock::new() }
    }

    /// A message has been sent, and another may soon come.
    pub(super) fn expect(&self) {
        let Some(shared) = self.state() else { return };
        let mut state = lock(shared);
        state.is_expecting = true;
        if !state.has_task && state.goes_on() {
            drop(state);
            let shared = shared.clone();
            tokio::spawn(async move {
                while lock(&shared).goes_on() {
                    tokio::task::yield_now().await;
                }
            });
        }
    }

    pub(super) fn arrived(&self) {
        if let Some(mut state) = self.state().map(|state| lock(state)) {
            state.is_expecting = false;
            state.watch.arrived();
        }
    }

    fn state(&self) -> Option<&Arc<Mutex<State>>> {
        let start = || {
            let watch = Some(Watch::new(self.limit)).filter(Watch::is_on)?;
            Some(Arc::new(Mutex::new(State { watch, is_expecting: false, has_task: false })))
        };
        self.state.get_or_init(start).as_ref()
    }
}

#[cfg(test)]
mod tests {
    use tokio::runtime::Handle;
    use tokio::task::yield_now;

    use super::*;

    fn tasks() -> usize {
        Handle::current().metrics().num_alive_tasks()
    }

    #[tokio::test]
    async fn one_task_watches_until_a_message_arrives() {
        let lookout = Lookout::new(Duration::from_secs(3600));
        for _ in 0..10 {
            lookout.expect();
            yield_now().await;
            assert_eq!(tasks(), 1);
        }
        lookout.arrived();
        for _ in 0..10 {
            yield_now().await;
        }
        assert_eq!(tasks(), 0);
    }

    #[tokio::test]
    async fn it_gives_up_at_the_limit_and_then_leaves_waits_unwatched() {
        let lookout = Lookout::new(Duration::from_nanos(1));
        lookout.expect();
        assert_eq!(tasks(), 1);
        tokio::time::sleep(Duration::from_millis(1)).await;
        yield_now().await;
        lookout.arrived();
        lookout.expect();
        assert_eq!(tasks(), 0);
    }

    #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
    async fn nothing_watches_where_there_are_more_workers() {
        Lookout::new(Duration::from_secs(3600)).expect();
        assert_eq!(tasks(), 0);
    }
}
