//! A handler that a runner has started, and the task that it gets once it has waited.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::ready;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::dispatcher::Recipient;
use super::runner::Report;
use super::{Dispatcher, Running};
use crate::proto::server::{Answer, Costs, Started};
use crate::proto::time::Recheck;

pub(super) struct Handler {
    pub(super) running: Running,
    pub(super) recipient: Recipient,
    pub(super) call: Started,
    pub(super) began_at: Instant,
}

impl Handler {
    #[inline]
    pub(super) fn finish(self, costs: &Costs, answer: Answer, now: Instant) -> Report {
        if answer.is_result() {
            self.running.record_run(costs, self.began_at, now);
        }
        Report::Finished(self.recipient, self.call, answer)
    }

    /// Runs the handler to its end.
    pub(super) async fn resume(mut self, dispatcher: Dispatcher) {
        let (server, call) = (&dispatcher.acceptor().0, self.call);
        let (is_slow, is_suspect) = server.costs.is_slow_after_wait(call.message());
        let mut longest_poll = (is_suspect || call.is_sampled()).then_some(Duration::ZERO);
        let (mut pause, mut turn, mut recheck) = (None, None, Recheck::default());
        let answer = poll_fn(|cx| {
            // Many handlers that end together would make more replies than there is memory for.
            while call.wants_answer() && !self.may_reply(&dispatcher) {
                turn = None;
                let timer = pause.get_or_insert_with(|| Box::pin(sleep(recheck.next_pause())));
                ready!(timer.as_mut().poll(cx));
                pause = None;
            }
            if is_slow {
                let passing = turn.get_or_insert_with(|| Box::pin(server.turnstile.pass()));
                ready!(passing.as_mut().poll(cx));
                turn = None;
            }
            let Some(longest) = &mut longest_poll else {
                return Pin::new(&mut self.running).poll(cx);
            };
            let before = Instant::now();
            let polled = Pin::new(&mut self.running).poll(cx);
            *longest = before.elapsed().max(*longest);
            polled
        })
        .await;
        longest_poll.into_iter().for_each(|it| server.costs.record_later_polls(call.message(), it));
        self.finish(&server.costs, answer, Instant::now()).send(&dispatcher);
    }

    #[inline]
    fn may_reply(&self, dispatcher: &Dispatcher) -> bool {
        let expected = dispatcher.acceptor().0.costs.expected_reply(self.call.message());
        dispatcher.account().has_room_for_reply(expected)
            || !dispatcher.state().can_wait(&self.recipient)
    }
}
