//! Matching the server's messages to calls, and noticing when none come.

use tokio::time::Instant;

use super::{ClientConnection, Expected, NO_REPLY, Phase, Slot, State, is_two_way};
use crate::proto::client::Remote;
use crate::proto::framing::{Frame, Matching};
use crate::proto::reserved::{GO_AWAY, WORKING};
use crate::proto::time::instant_after;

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
            Matching::InOrder => match self.expected.front() {
                None => return,
                Some(&Expected::Reply(ticket)) => ticket,
                Some(Expected::Fence) => match Remote::read_ping_reply(&frame.bytes) {
                    Some(_) => NO_REPLY,
                    None => return,
                },
            },
        };
        self.expected.pop_front();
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
