//! One timer for a connection, whose wanted time changes often.

use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::time::{Instant, Sleep, sleep_until};

/// Setting tokio's timer takes a lock. So this one is only ever brought forward, and may fire early.
#[derive(Default)]
pub(crate) struct Timer(Option<Pin<Box<Sleep>>>);

impl Timer {
    /// Has the task woken by `wanted`. Ready if the timer has fired, after which it must be polled anew.
    #[inline]
    pub(crate) fn poll(&mut self, cx: &mut Context<'_>, wanted: Option<Instant>) -> Poll<()> {
        let Some(wanted) = wanted else {
            self.0 = None;
            return Poll::Pending;
        };
        let sleep = self.0.get_or_insert_with(|| Box::pin(sleep_until(wanted)));
        if wanted < sleep.deadline() {
            sleep.as_mut().reset(wanted);
        }
        let fired = sleep.as_mut().poll(cx);
        self.0.take_if(|_| fired.is_ready());
        fired
    }
}
