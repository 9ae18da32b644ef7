//! Waking callers no faster than the runtime runs them.
//!
//! A tokio worker queues 256 tasks. It moves any more to a queue that it seldom looks at while it
//! is busy, where some callers would wait a hundred times as long as the rest.

use std::cell::Cell;
use std::collections::VecDeque;
use std::task::{Context, Waker};

/// The most that a connection wakes at a time.
const BURST: usize = 128;
/// With this many woken on a thread and maybe not yet run, connections wait their turn.
const CROWDED_FROM: u64 = 64;
/// Each wait costs the connection a poll, and takes up one place in the queue itself.
const WAITS_PER_CALLER: usize = 2;

thread_local! {
    /// The callers that this thread has woken, and how many of them are known to have run.
    static WOKEN: Cell<u64> = const { Cell::new(0) };
    static RUN: Cell<u64> = const { Cell::new(0) };
}

/// The callers of one connection whose calls have ended.
#[derive(Default)]
pub(super) struct WakeQueue {
    wakers: VecDeque<Waker>,
    /// `WOKEN` when the task went to the back of the run queue. Those are ahead of it.
    behind: u64,
    /// Turns that it has waited since it last woke any.
    waits: usize,
}

impl WakeQueue {
    pub(super) fn is_empty(&self) -> bool {
        self.wakers.is_empty()
    }

    /// Wakes the next few, and has the task polled again if more are left.
    pub(super) fn wake_some(&mut self, cx: &Context<'_>) {
        if self.is_empty() {
            return;
        }
        // A task that has moved between threads brings another's count, which costs at most a turn.
        RUN.set(std::mem::take(&mut self.behind).clamp(RUN.get(), WOKEN.get()));
        let is_worth_waiting = self.waits < WAITS_PER_CALLER * (self.wakers.len() - 1);
        if WOKEN.get() - RUN.get() < CROWDED_FROM || !is_worth_waiting {
            self.waits = 0;
            let count = self.wakers.len().min(BURST);
            WOKEN.set(WOKEN.get() + count as u64);
            self.wakers.drain(..count).for_each(Waker::wake);
        } else {
            // Only a task that had to wait takes a place, so connections go in turn.
            self.behind = WOKEN.get();
            self.waits += 1;
        }
        if !self.is_empty() {
            cx.waker().wake_by_ref();
        }
    }

    pub(super) fn wake_all(&mut self) {
        self.wakers.drain(..).for_each(Waker::wake);
    }
}

impl Extend<Waker> for WakeQueue {
    #[inline]
    fn extend<I: IntoIterator<Item = Waker>>(&mut self, wakers: I) {
        wakers.into_iter().for_each(|waker| self.wakers.push_back(waker));
    }
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;
    use std::sync::{Arc, Mutex};
    use std::task::Poll;

    use super::*;
    use crate::lock;

    const CALLERS: usize = 1000;
    const CALLS: usize = 100 * CALLERS;

    /// The callers in the order in which they ran, on connections that answer every call at once.
    async fn turns(connections: usize) -> Vec<usize> {
        let turns = Arc::new(Mutex::new(Vec::new()));
        let mut tasks = tokio::task::JoinSet::new();
        for connection in 0..connections {
            let queue = Arc::new(Mutex::new(WakeQueue::default()));
            for caller in (connection..CALLERS).step_by(connections) {
                let (queue, turns) = (queue.clone(), turns.clone());
                tasks.spawn(poll_fn(move |cx| {
                    let mut turns = lock(&turns);
                    turns.push(caller);
                    lock(&queue).extend([cx.waker().clone()]);
                    if turns.len() < CALLS { Poll::Pending } else { Poll::Ready(()) }
                }));
            }
            tasks.spawn(poll_fn(move |cx| {
                lock(&queue).wake_some(cx);
                cx.waker().wake_by_ref();
                Poll::Pending
            }));
        }
        tasks.join_next().await;
        tasks.shutdown().await;
        lock(&turns).clone()
    }

    #[test]
    fn a_connection_waits_no_more_than_twice_for_each_caller_however_crowded_the_thread() {
        let cx = Context::from_waker(Waker::noop());
        for (callers, most_polls) in [(1, 1), (2, 3), (10, 19)] {
            let mut queue = WakeQueue::default();
            queue.extend(vec![Waker::noop().clone(); callers]);
            for _ in 0..most_polls {
                WOKEN.set(WOKEN.get() + CROWDED_FROM);
                queue.wake_some(&cx);
            }
            assert!(queue.is_empty(), "{callers} callers");
        }
    }

    #[test]
    fn no_caller_waits_much_longer_than_the_rest() {
        for connections in [1, 10, 50] {
            // At the start, tasks overflow into the shared queue. This interval soon empties it.
            let mut builder = tokio::runtime::Builder::new_multi_thread();
            let runtime = builder.worker_threads(1).global_queue_interval(31).build().unwrap();
            let turns = runtime.block_on(runtime.spawn(turns(connections))).unwrap();
            let mut last = [CALLS / 2; CALLERS];
            for (turn, &caller) in turns.iter().enumerate().skip(CALLS / 2) {
                last[caller] = turn;
                if turn % 100 == 0 {
                    let longest = turn - last.iter().min().unwrap();
                    assert!(
                        longest < 3 * CALLERS,
                        "{longest} calls passed one, on {connections} connections"
                    );
                }
            }
        }
    }
}
