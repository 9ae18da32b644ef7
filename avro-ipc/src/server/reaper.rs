//! The task that refuses a connection's queued calls as they become too late, so that their
//! callers learn in time that they did not run.

use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep_until};

use super::dispatcher::State;
use super::{Dispatcher, runner};

/// A sweep walks the whole queue, so it takes the calls of this much time at once.
const SHORTEST_PAUSE: Duration = Duration::from_millis(2);

/// A task that sweeps once, and is stopped when this is dropped.
#[derive(Debug)]
pub(super) struct Reaper {
    /// When the first call becomes too late.
    due_at: Instant,
    task: AbortHandle,
}

impl Drop for Reaper {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Makes sure of a sweep by the time that a queued call can be too late.
#[inline]
pub(super) fn arm(dispatcher: &Dispatcher, state: &mut State) {
    match state.admission.shed_at() {
        None => state.reaper = None,
        Some(at) if state.reaper.as_ref().is_some_and(|reaper| reaper.due_at <= at) => {}
        Some(due_at) => {
            state.reaper = Handle::try_current().ok().map(|runtime| Reaper {
                due_at,
                task: runtime.spawn(sweep(dispatcher.clone(), due_at)).abort_handle(),
            });
        }
    }
}

async fn sweep(dispatcher: Dispatcher, at: Instant) {
    sleep_until(at.max(Instant::now() + SHORTEST_PAUSE)).await;
    let late = dispatcher.state().admission.shed(Instant::now());
    // Refusing a call logs it, which must not happen under the lock.
    let answers: Vec<_> = late.into_iter().map(|(to, job)| (to, job.refuse_as_late())).collect();
    let mut state = dispatcher.state();
    answers.into_iter().for_each(|(recipient, answer)| _ = state.deliver(recipient, answer));
    state.reaper = None;
    arm(&dispatcher, &mut state);
    runner::wake_connection(state, true);
    runner::wake(&dispatcher, dispatcher.state());
}
