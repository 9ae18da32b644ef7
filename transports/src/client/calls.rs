//! The calls in flight on one connection: serials, deadlines and replies. It does no I/O.

use std::collections::VecDeque;
use std::task::{Poll, Waker};
use std::time::Duration;

use avro_ipc::Error;
use avro_ipc::codec::Encoder;
use avro_ipc::wire::{Deadline, Remote, instant_after};
use bytes::Bytes;
use tokio::time::Instant;

use super::slots::{Slots, Ticket};
use crate::framing::{Batch, Frame, Framing};

/// The serial of the handshake and of every one-way call. No two-way call gets it, so a stray
/// answer to a one-way call finds nobody.
pub(super) const NO_REPLY: u32 = 0;
/// avsc drops serials above 16 bits.
const LAST_SERIAL: u32 = 0xffff;
/// With more than this reserved, finding a free serial gets slow, and the connection is replaced.
const MAX_RESERVED: usize = 60_000;
const _: () = assert!(MAX_RESERVED < LAST_SERIAL as usize, "a free serial must be left");

struct Slot {
    state: State,
    deadline: Deadline,
    /// The batch that carries the request.
    batch: u64,
}

enum State {
    Waiting(Waker),
    Done(Result<Bytes, Error>),
    /// The caller has yet to learn that its deadline passed, and the reply may still come.
    Expired,
    /// The caller has gone. The serial stays reserved until the reply comes.
    Abandoned,
}

/// What the next message answers, in a framing without serials.
enum Expected {
    Reply(Ticket),
    /// A ping sent behind one-way calls. Java answers a one-way that it cannot decode, and all such
    /// errors arrive before the ping's answer.
    Fence,
}

pub(super) struct Calls {
    framing: Framing,
    slots: Slots<Slot>,
    /// The calls that `start_clocks` has yet to see.
    untimed: Vec<Ticket>,
    /// Slots whose caller is still here.
    callers: usize,
    /// Two-way calls whose reply has not come.
    unanswered: usize,
    last_serial: u32,
    last_one_way: u32,
    expected: VecDeque<Expected>,
    needs_fence: bool,
    batch: Batch,
    /// Counts from 1; lower numbers have been taken for writing.
    batch_number: u64,
    batch_calls: usize,
    batch_one_ways: Vec<Ticket>,
    next_deadline: Option<Instant>,
}

impl Calls {
    pub(super) fn new(framing: Framing) -> Self {
        Self {
            framing,
            slots: Slots::new(),
            untimed: Vec::new(),
            callers: 0,
            unanswered: 0,
            last_serial: 0,
            last_one_way: 0,
            expected: VecDeque::new(),
            needs_fence: false,
            batch: Batch::default(),
            batch_number: 1,
            batch_calls: 0,
            batch_one_ways: Vec::new(),
            next_deadline: None,
        }
    }

    pub(super) fn has_callers(&self) -> bool {
        self.callers > 0
    }

    pub(super) fn awaits_reply(&self) -> bool {
        self.callers > 0 && self.unanswered > 0
    }

    #[inline]
    pub(super) fn is_out_of_serials(&self) -> bool {
        self.slots.len() >= MAX_RESERVED
    }

    /// No waiting call has an earlier deadline.
    pub(super) fn next_deadline(&self) -> Option<Instant> {
        self.next_deadline
    }

    /// Adds a call to the batch. The caller has checked that serials are left.
    #[inline]
    pub(super) fn submit(
        &mut self,
        one_way: bool,
        deadline: Deadline,
        waker: &Waker,
        write: impl FnOnce(&mut Encoder) -> Result<(), Error>,
    ) -> Result<Ticket, Error> {
        let ticket = self.free_ticket(one_way);
        if self.needs_fence && !one_way {
            self.needs_fence = false;
            self.framing.put(self.batch.encoder(), NO_REPLY, Remote::write_ping);
            self.expected.push_back(Expected::Fence);
        }
        self.framing.frame(self.batch.encoder(), if one_way { NO_REPLY } else { ticket }, write)?;
        if one_way {
            self.batch_one_ways.push(ticket);
            self.needs_fence = self.framing == Framing::Plain;
        } else if self.framing == Framing::Plain {
            self.expected.push_back(Expected::Reply(ticket));
        }
        let state = State::Waiting(waker.clone());
        self.slots.insert(ticket, Slot { state, deadline, batch: self.batch_number });
        self.callers += 1;
        self.unanswered += usize::from(!one_way);
        self.batch_calls += 1;
        self.untimed.push(ticket);
        Ok(ticket)
    }

    /// Fixes the deadlines of the calls that came since the last time, with one reading of the clock.
    /// Gives that reading if any of them is two-way.
    pub(super) fn start_clocks(&mut self) -> Option<Instant> {
        if self.untimed.is_empty() {
            return None;
        }
        let (now, mut any_two_way) = (Instant::now(), false);
        // Calls mostly have the same timeout, and adding to an `Instant` is not cheap.
        let mut last = (Duration::ZERO, now);
        for ticket in self.untimed.drain(..) {
            let Some(slot) = self.slots.get_mut(ticket) else { continue };
            let deadline = match slot.deadline {
                Deadline::At(deadline) => deadline,
                Deadline::After(timeout) => {
                    if timeout != last.0 {
                        last = (timeout, instant_after(now, timeout));
                    }
                    last.1
                }
            };
            slot.deadline = Deadline::At(deadline);
            self.next_deadline =
                Some(self.next_deadline.map_or(deadline, |next| next.min(deadline)));
            any_two_way |= ticket <= LAST_SERIAL;
        }
        any_two_way.then_some(now)
    }

    /// Goes round rather than taking the lowest, so a repeated reply finds its serial unused.
    #[inline]
    fn free_ticket(&mut self, one_way: bool) -> Ticket {
        self.slots.vacancy(|| {
            if one_way {
                self.last_one_way = self.last_one_way.wrapping_add(1).max(LAST_SERIAL + 1);
                self.last_one_way
            } else {
                self.last_serial = self.last_serial % LAST_SERIAL + 1;
                self.last_serial
            }
        })
    }

    /// The call's reply, which is empty for a one-way call, and its deadline; after it the ticket is
    /// void. `None` means that the deadline has passed, and the call is to be abandoned.
    #[inline]
    pub(super) fn poll(
        &mut self,
        ticket: Ticket,
        waker: &Waker,
    ) -> Poll<Option<(Result<Bytes, Error>, Deadline)>> {
        match self.slots.get_mut(ticket).map(|slot| &mut slot.state) {
            Some(State::Waiting(stored)) => {
                stored.clone_from(waker);
                Poll::Pending
            }
            Some(State::Done(result)) => {
                let result = std::mem::replace(result, Ok(Bytes::new()));
                self.callers -= 1;
                Poll::Ready(self.slots.remove(ticket).map(|slot| (result, slot.deadline)))
            }
            _ => Poll::Ready(None),
        }
    }

    /// Lets go of a call that has no reply yet. Says whether its bytes still wait in the batch.
    pub(super) fn abandon(&mut self, ticket: Ticket) -> bool {
        let Some(slot) = self.slots.get_mut(ticket) else { return false };
        self.callers -= 1;
        let in_batch = slot.batch == self.batch_number;
        if ticket > LAST_SERIAL || matches!(slot.state, State::Done(_)) {
            self.slots.remove(ticket);
        } else {
            slot.state = State::Abandoned;
        }
        in_batch
    }

    pub(super) fn has_batch(&self) -> bool {
        !self.batch.is_empty()
    }

    /// Whether other callers are about, who may soon add to the batch.
    pub(super) fn batch_may_grow(&self) -> bool {
        self.callers > self.batch_calls
    }

    /// Takes the batch for writing, and moves the tickets of its one-way calls to `one_ways`.
    pub(super) fn take_batch(&mut self, one_ways: &mut Vec<Ticket>) -> Encoder {
        one_ways.append(&mut self.batch_one_ways);
        self.batch_number += 1;
        self.batch_calls = 0;
        self.batch.take(self.framing)
    }

    /// Hands a message to the call that it answers, if any, and gives that caller's waker.
    #[inline]
    pub(super) fn deliver(&mut self, frame: Frame) -> Option<Waker> {
        let ticket = match self.framing {
            Framing::Netty => Some(frame.serial).filter(|&serial| serial <= LAST_SERIAL)?,
            Framing::Plain => match self.expected.pop_front()? {
                Expected::Reply(ticket) => ticket,
                Expected::Fence => {
                    if !Remote::is_ping_reply(&frame.bytes) {
                        self.expected.push_front(Expected::Fence);
                    }
                    return None;
                }
            },
        };
        self.settle(ticket, frame.refusal.map_or(Ok(frame.bytes), Err))
    }

    #[inline]
    pub(super) fn settle(&mut self, ticket: Ticket, result: Result<Bytes, Error>) -> Option<Waker> {
        // A call that is not yet written cannot be the one that is answered.
        let slot = self.slots.get_mut(ticket).filter(|slot| slot.batch < self.batch_number)?;
        self.unanswered -=
            usize::from(ticket <= LAST_SERIAL && !matches!(slot.state, State::Done(_)));
        match slot.state {
            State::Done(_) => None,
            State::Abandoned => self.slots.remove(ticket).and(None),
            _ => std::mem::replace(&mut slot.state, State::Done(result)).into_waker(),
        }
    }

    /// Ends the calls whose deadlines have passed.
    pub(super) fn expire(&mut self, now: Instant, wakers: &mut impl Extend<Waker>) {
        self.next_deadline = None;
        for slot in self.slots.values_mut().filter(|slot| matches!(slot.state, State::Waiting(_))) {
            let Deadline::At(deadline) = slot.deadline else { continue };
            if deadline <= now {
                wakers.extend(std::mem::replace(&mut slot.state, State::Expired).into_waker());
            } else if self.next_deadline.is_none_or(|next| deadline < next) {
                self.next_deadline = Some(deadline);
            }
        }
    }

    /// Fails every waiting call, and tells those that were never written so.
    pub(super) fn fail_all(&mut self, error: &Error, wakers: &mut impl Extend<Waker>) {
        for slot in self.slots.values_mut().filter(|slot| matches!(slot.state, State::Waiting(_))) {
            let unsent = slot.batch == self.batch_number;
            let error = if unsent { error.clone().unsent() } else { error.clone() };
            wakers.extend(std::mem::replace(&mut slot.state, State::Done(Err(error))).into_waker());
        }
        self.batch.take(self.framing);
    }
}

impl State {
    fn into_waker(self) -> Option<Waker> {
        match self {
            Self::Waiting(waker) => Some(waker),
            _ => None,
        }
    }
}
