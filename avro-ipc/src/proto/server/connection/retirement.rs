//! Ending a connection that has become idle or old, without failing a call.
//!
//! An avro-ipc client is told to go away, and closes once its calls have ended. Any other client
//! would lose its calls in flight, so its connection is closed only in a pause between calls.

use std::time::Duration;

use tokio::time::Instant;

use super::{Drain, GO_AWAY, Input, ServerConnection};
use crate::proto::server::Lifetime;
use crate::proto::time::{earliest, instant_after};

/// The pause in which the old connection of another library's client is closed.
const PAUSE: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct Retirement {
    lifetime: Lifetime,
    /// When the client was told to go away.
    told_at: Option<Instant>,
}

impl ServerConnection {
    /// Has the connection end once it is idle or old.
    pub fn set_lifetime(&mut self, lifetime: Lifetime) {
        self.retirement = (lifetime != Lifetime::default())
            .then(|| Box::new(Retirement { lifetime, told_at: None }));
    }

    /// Moves on towards the end, and says when to look again.
    pub(super) fn advance_retirement(&mut self, now: Instant) -> Option<Instant> {
        let patience = self.limits().stall_timeout;
        let retirement = self.retirement.as_deref_mut().filter(|_| self.drain.is_none())?;
        let Lifetime { idle_timeout, ends_at } = retirement.lifetime;
        let is_idle = self.input == Input::CaughtUp
            && self.replies.is_settled()
            && !self.deframer.is_midway();
        // A go-away can follow replies that are still on their way, but a close must not.
        let used_at = match retirement.told_at.is_none() && self.session.takes_notices() {
            true => self.in_transit.written_at().max(self.heard_at),
            false => self.in_transit.used_at(self.heard_at),
        };
        let idle_for = |time| is_idle.then(|| instant_after(used_at, time));
        let idle_at = idle_timeout.and_then(idle_for);
        let due_at = match retirement.told_at {
            // A client that was told and does not close is frozen.
            Some(told_at) => idle_for(patience).map(|at| at.max(instant_after(told_at, patience))),
            // A client that has just connected gets to make a call, however slow its handshake was.
            None if self.session.takes_notices() => {
                let first_chance = (!self.session.has_had_calls()).then_some(used_at + PAUSE);
                earliest([idle_at, ends_at]).map(|at| first_chance.map_or(at, |it| it.max(at)))
            }
            None => earliest([idle_at, ends_at.zip(idle_for(PAUSE)).map(|(a, b)| a.max(b))]),
        }?;
        if due_at > now {
            return Some(due_at);
        }
        if retirement.told_at.is_none() && self.session.takes_notices() {
            retirement.told_at = Some(now);
            self.replies.notify(GO_AWAY);
        } else {
            // A one-way call may cross the end of our half, and is still read.
            let drain = Drain::half_closed(now, self.limits().drain_timeout);
            (self.drain, self.look_at, self.heard_at) = (Some(Box::new(drain)), Some(now), now);
        }
        Some(now)
    }
}
