//! Matching the server's messages to calls, and noticing when none come.

use tokio::time::Instant;

use super::{ClientConnection, Expected, NO_REPLY, Phase, Slot, State, Ticket, is_two_way};
use crate::proto::client::Remote;
use crate::proto::dialect::avro_js;
use crate::proto::framing::{Frame, Matching};
use crate::proto::reserved::{GO_AWAY, WORKING};
use crate::proto::time::instant_after;
use crate::{Error, ErrorKind};

impl ClientConnection {
    /// Whether a caller waits for the server.
    pub fn awaits_reply(&self) -> bool {
        self.waiting > 0 && self.unanswered > 0
    }

    /// Notes that bytes have come, whole messages or not.
    #[inline]
    pub fn on_received(&mut self, now: Instant) {
        (self.is_silent, self.has_lost_a_caller) = (false, false);
        self.silence.stop();
        self.watch_server(now);
    }

    /// Hands a message to the call that it answers, if any.
    #[inline]
    pub fn on_frame(&mut self, frame: Frame) {
        match &frame.bytes[..] {
            GO_AWAY => return self.on_go_away(),
            WORKING => return,
            _ => {}
        }
        let ticket = match self.format.matching {
            Matching::BySerial => frame.serial,
            Matching::InOrder => {
                self.next_in_order(|| Remote::read_ping_reply(&frame.bytes).is_some())
            }
            Matching::ByCount(last) => self.next_by_count(last, &frame),
            Matching::ById => match avro_js::number_of_reply(&frame.bytes) {
                Ok(ticket) => ticket,
                Err(error) => return self.fail(&error),
            },
        };
        // A call that is not yet written cannot be the one that is answered.
        let is_open = |slot: &&mut Slot| slot.is_sent && !matches!(slot.state, State::Done(_));
        let Some(slot) = self.slots.get_mut(ticket).filter(is_open).filter(|_| is_two_way(ticket))
        else {
            return;
        };
        // A server reads in order, so it has taken all that came before the call that it answers.
        self.one_ways.confirmed = self.one_ways.confirmed.max(slot.one_ways_before);
        self.unanswered -= 1;
        self.handover_ping.take_if(|ping| *ping == ticket);
        if self.last_ping == Some(ticket) {
            self.delivery = Remote::read_ping_reply(&frame.bytes).unwrap_or(Ok(()));
            self.phase = Phase::Closed;
        }
        // It may have been answered before the rest of its batch was written.
        if let Some(framed) = self.framed.iter_mut().find(|framed| framed.ticket == Some(ticket)) {
            framed.ticket = None;
        }
        self.finish(ticket, frame.refusal.map_or(Ok(frame.bytes), Err));
    }

    /// The call that the next message answers, or [`NO_REPLY`].
    fn next_in_order(&mut self, is_fence: impl FnOnce() -> bool) -> Ticket {
        let ticket = match self.expected.front() {
            Some(&(Expected::Reply(ticket) | Expected::Pong(ticket))) => ticket,
            Some(Expected::Fence) if is_fence() => NO_REPLY,
            _ => return NO_REPLY,
        };
        self.expected.pop_front();
        ticket
    }

    /// The same, from a server whose `last` message had that number. Only its pings get empty answers.
    fn next_by_count(&mut self, last: u32, frame: &Frame) -> Ticket {
        let (serial, due) = (frame.serial, last.wrapping_add(1));
        if serial != due {
            let text = format!(
                "the server neither repeats serials nor counts: its answer {due} has the serial {serial}"
            );
            self.fail(&Error::new(ErrorKind::Malformed, text));
            return NO_REPLY;
        }
        self.format.matching = Matching::ByCount(serial);
        let is_empty = frame.bytes.is_empty() && frame.refusal.is_none();
        let is_skipped = is_empty && matches!(self.expected.front(), Some(Expected::Reply(_)));
        let ticket = self.next_in_order(|| is_empty);
        if is_skipped {
            // This is the answer to the fence behind the call, which fails for having no response.
            self.next_in_order(|| true);
        }
        ticket
    }

    pub(super) fn watch_server(&mut self, now: Instant) {
        if self.unanswered == 0 && !self.is_blocked {
            self.is_silent = false;
            return self.silence.stop();
        }
        self.silence.observe(now, self.taken);
        self.next_look.get_or_insert_with(|| instant_after(now, self.limits.stall_timeout / 4));
    }

    /// Notes whether the server, which has `taken` this many bytes in all, has fallen silent.
    pub(super) fn look_at_server(&mut self, now: Instant, taken: u64) {
        self.taken = taken;
        self.watch_server(now);
        self.is_silent = self.silence.deadline().is_some_and(|deadline| deadline <= now);
        if self.is_silent && self.has_lost_a_caller {
            self.retire();
        }
    }

    /// Callers are giving up. If the server has long been silent too, the path may be dead, so
    /// later calls take another.
    pub(super) fn lose_a_caller(&mut self) {
        self.has_lost_a_caller = true;
        if self.is_silent {
            self.retire();
        }
    }
}
