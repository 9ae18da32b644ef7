//! How a client's connection ends, and learns whether the server took its one-way calls.

use std::task::Waker;
use std::time::Duration;

use tokio::time::Instant;

use super::{ClientConnection, Phase, Slot, State, Ticket, closing};
use crate::{Error, ErrorKind};

/// How long a server may leave the last ping unanswered before it is shown that we have left.
const HALF_CLOSE_AFTER: Duration = Duration::from_secs(1);

impl ClientConnection {
    /// Takes no more calls, and fails the queued ones as unsent, so that they go elsewhere.
    pub fn retire(&mut self) {
        if self.phase == Phase::Open {
            self.phase = Phase::Draining;
            for ticket in std::mem::take(&mut self.queue) {
                self.finish(ticket, Err(closing()));
            }
        }
    }

    /// The next connection's one-way calls wait for this one's, so those are confirmed at once,
    /// and not only after the last two-way call has ended.
    pub(super) fn on_go_away(&mut self) {
        let was_open = self.phase == Phase::Open;
        self.retire();
        self.is_told_to_go = true;
        if was_open && self.is_handing_over() && self.waiting > 0 {
            self.handover_ping = Some(self.enqueue_ping());
        }
    }

    /// Whether the server has sent a go-away, and has yet to confirm one-way calls. Those of the
    /// next connection could overtake them.
    #[inline]
    pub fn is_handing_over(&self) -> bool {
        self.is_told_to_go
            && self.phase != Phase::Closed
            && self.one_ways.confirmed < self.one_ways.framed
    }

    fn has_waiting_callers(&self) -> bool {
        self.waiting > usize::from(self.handover_ping.is_some())
    }

    fn enqueue_ping(&mut self) -> Ticket {
        self.waiting += 1;
        let state = State::Waiting(Waker::noop().clone());
        let ping =
            Slot { state, request: None, is_sent: false, one_ways_before: 0, deadline: None };
        self.enqueue(false, ping)
    }

    /// Takes no more calls, and writes the queued ones. `is_watched` says that the caller will wait
    /// for the [`delivery`](Self::delivery).
    pub fn close(&mut self, is_watched: bool) {
        self.phase = self.phase.max(Phase::Draining);
        self.is_watched |= is_watched;
        self.is_silent = false;
        self.silence.stop();
    }

    /// Whether the server took every one-way call, once that is known or the server has been silent
    /// for `Limits::stall_timeout`.
    pub fn delivery(&self) -> Option<Result<(), Error>> {
        match self.phase {
            Phase::Closed => Some(self.delivery.clone()),
            Phase::Confirming | Phase::HalfClosed if self.is_silent => {
                let limit = self.limits.stall_timeout;
                let text = format!(
                    "the server has not confirmed the one-way calls, and has taken nothing for \
                     {limit:?} (Limits::stall_timeout)"
                );
                Some(Err(Error::new(ErrorKind::Timeout, text)))
            }
            _ => None,
        }
    }

    /// Moves on towards the end, once the last caller has left.
    pub(super) fn advance(&mut self, now: Instant) {
        if self.phase != Phase::Draining || self.has_waiting_callers() {
            return;
        }
        // Once they are confirmed, a ping only asks whether any was refused, and is not worth a wait.
        let wants_ping = self.one_ways.written > 0 && !self.is_blocked;
        if !self.one_ways.are_unconfirmed() && !wants_ping {
            self.phase = Phase::Closed;
            return;
        }
        self.last_ping = Some(self.enqueue_ping());
        self.half_close_at = Some(now + HALF_CLOSE_AFTER);
        self.phase = Phase::Confirming;
    }

    /// Whether the driver has something to do that no read, write or timeout will bring about.
    #[inline]
    pub fn needs_driver(&self) -> bool {
        self.phase != Phase::Open
            && (!self.wakers.is_empty()
                || (self.phase == Phase::Draining && !self.has_waiting_callers()))
    }

    /// Decides what to do about a last ping that has not been answered.
    pub(super) fn on_late_ping(&mut self, now: Instant, is_all_taken: bool) {
        if !self.one_ways.are_unconfirmed() {
            self.phase = Phase::Closed;
            return;
        }
        // Some servers close on a half-close without answering, which would fail a `close`.
        let is_awaited = self.is_watched && self.unanswered == 1 && !self.is_silent;
        let is_due = is_all_taken && !self.is_blocked && !self.has_queued() && !is_awaited;
        self.half_close_at = (!is_due).then(|| now + HALF_CLOSE_AFTER);
        self.phase = self.phase.max(if is_due { Phase::HalfClosed } else { self.phase });
    }

    /// Ends the connection because of `error`. Calls that were never written are told so.
    pub fn fail(&mut self, error: &Error) {
        if std::mem::replace(&mut self.phase, Phase::Closed) == Phase::Closed {
            return;
        }
        if self.one_ways.are_unconfirmed() {
            let context = "the server did not confirm that it has taken every one-way call";
            self.delivery = Err(Error::caused_by(ErrorKind::Connection, context, error.clone()));
        }
        for slot in self.slots.values_mut().filter(|slot| matches!(slot.state, State::Waiting(_))) {
            let error = if slot.is_sent { error.clone() } else { error.clone().unsent() };
            if let State::Waiting(waker) =
                std::mem::replace(&mut slot.state, State::Done(Err(error)))
            {
                self.waiting -= 1;
                self.wakers.push(waker);
            }
        }
        self.queue.clear();
    }
}
