//! Framing queued calls, and taking back those that the stream has no room for.

use bytes::Bytes;
use tokio::time::Instant;

use super::{ClientConnection, Expected, Framed, NO_REPLY, State, is_two_way};
use crate::Request;
use crate::codec::Encoder;
use crate::proto::client::{Ticket, write_ping};
use crate::proto::dialect::avro_js::Id;
use crate::proto::framing::{Matching, Outbox};
use crate::proto::time::timed_out;

/// No more calls are added to a batch of this size.
const FULL_BATCH: usize = 64 * 1024;

impl ClientConnection {
    /// Whether any call waits to be written.
    #[inline]
    pub fn has_queued(&self) -> bool {
        !self.queue.is_empty()
    }

    /// Whether a call waits to be written, and the stream was not full when it was last tried.
    #[inline]
    pub fn can_transmit(&self) -> bool {
        self.has_queued() && !self.is_blocked
    }

    /// Whether other callers are about, who may soon add to the queue.
    #[inline]
    pub fn queue_may_grow(&self) -> bool {
        self.callers > self.queue.len()
    }

    /// Frames queued calls, each with the time that it has left at `now`. Call it when the last
    /// outbox is empty, and report the write with [`on_written`](Self::on_written) or
    /// [`on_blocked`](Self::on_blocked).
    pub fn transmit(&mut self, now: Instant) -> Outbox {
        self.advance(now);
        // While the stream is full, any more than one would only be taken back again.
        while self.batch.len() < if self.is_blocked { 1 } else { FULL_BATCH }
            && let Some(ticket) = self.queue.pop_front()
        {
            self.frame(ticket, now);
        }
        self.batch.take().into()
    }

    #[inline]
    fn frame(&mut self, ticket: Ticket, now: Instant) {
        let Some(slot) = self.slots.get_mut(ticket) else { return };
        if !matches!(slot.state, State::Waiting(_)) {
            return self.finish(ticket, Err(timed_out("the call to be sent").unsent()));
        }
        let (out, framing, is_two_way) =
            (self.batch.encoder(), self.format.framing, is_two_way(ticket));
        let begin = |ticket, out: &Encoder, needed_fence| Framed {
            ticket,
            start: out.len(),
            mark: out.mark(),
            needed_fence,
        };
        let matching = self.format.matching;
        // A server that counts may take the last call for one-way, and never answer it.
        let follows_call = matches!(matching, Matching::ByCount(_))
            && matches!(self.expected.back(), Some(Expected::Reply(_)));
        if is_two_way && (std::mem::take(&mut self.needs_fence) || follows_call) {
            self.framed.push(begin(None, out, true));
            framing.frame(out, NO_REPLY, |out| write_ping(out, None));
            self.expected.push_back(Expected::Fence);
        }
        let framed = begin(Some(ticket), out, self.needs_fence);
        let written = framing.try_frame(out, if is_two_way { ticket } else { NO_REPLY }, |out| {
            let id = (matching == Matching::ById).then(|| Id::of_call(ticket));
            let entry = id.as_ref().map(Id::entry);
            match &slot.request {
                Some(request) => {
                    self.remote.write_call_with(request, now, out, entry, &self.limits)
                }
                None => {
                    write_ping(out, entry);
                    Ok(())
                }
            }
        });
        if let Err(error) = written {
            return self.finish(ticket, Err(error));
        }
        (slot.is_sent, slot.one_ways_before) = (true, self.one_ways.framed);
        self.one_ways.framed += u64::from(!is_two_way);
        self.framed.push(framed);
        self.unanswered += usize::from(is_two_way);
        if matches!(matching, Matching::InOrder | Matching::ByCount(_)) {
            match (is_two_way, slot.request.as_ref().is_none_or(Request::is_ping)) {
                (true, true) => self.expected.push_back(Expected::Pong(ticket)),
                (true, false) => self.expected.push_back(Expected::Reply(ticket)),
                (false, _) => self.needs_fence = true,
            }
        }
    }

    /// Notes that the stream has taken all of the outbox, and has been flushed.
    pub fn on_written(&mut self, outbox: &mut Outbox, now: Instant) {
        (*outbox, self.is_blocked) = (Outbox::default(), false);
        let mut framed = std::mem::take(&mut self.framed);
        for ticket in framed.drain(..).filter_map(|framed| framed.ticket) {
            if !is_two_way(ticket) {
                self.one_ways.written = self.one_ways.framed;
                self.finish(ticket, Ok(Bytes::new()));
            } else if let Some(slot) = self.slots.get_mut(ticket) {
                slot.request = None;
            }
        }
        self.framed = framed;
        self.watch_server(now);
    }

    /// Notes that the stream takes no more for now. The messages that it has not begun go back into
    /// the queue, where they can still expire or be abandoned.
    pub fn on_blocked(&mut self, outbox: &mut Outbox, now: Instant) {
        self.is_blocked = true;
        while let Some(Framed { ticket, mark, needed_fence, .. }) =
            self.framed.pop_if(|framed| framed.start >= outbox.written())
        {
            outbox.truncate(mark);
            self.needs_fence = needed_fence;
            if ticket.is_none_or(is_two_way) {
                self.expected.pop_back();
            }
            let Some(ticket) = ticket else { continue };
            if let Some(slot) = self.slots.get_mut(ticket) {
                slot.is_sent = false;
                self.unanswered -= usize::from(is_two_way(ticket));
                self.one_ways.framed -= u64::from(!is_two_way(ticket));
                self.queue.push_front(ticket);
            }
        }
        self.advance(now);
        self.watch_server(now);
    }
}
