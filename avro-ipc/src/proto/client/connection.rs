//! The state of one connection of a client, and its calls from their submission to their end.

mod ending;
mod receiving;
mod sending;

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Poll, Waker};

use bytes::Bytes;
use tokio::time::Instant;

use super::Remote;
use super::slots::{Slots, Ticket};
use crate::codec::Mark;
use crate::proto::framing::{Batch, Format};
use crate::proto::memory::{Account, Charge, Usage};
use crate::proto::time::{StallTimer, earliest, timed_out};
use crate::{Error, ErrorKind, Limits, Request};

/// The serial of the handshake and of every one-way call. No two-way call gets it, so a stray
/// answer to a one-way call finds nobody.
const NO_REPLY: u32 = 0;
/// avsc drops serials above 16 bits.
const LAST_SERIAL: u32 = 0xffff;
/// With more than this reserved, finding a free serial gets slow, and the connection is replaced.
const MAX_RESERVED: usize = 60_000;

/// How far a connection has come towards its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Phase {
    /// It takes calls.
    Open,
    /// It takes no more, and finishes those that it has.
    Draining,
    /// It waits for the answer to a ping, which shows that the server has taken every one-way call.
    Confirming,
    /// The same, and the driver is to shut down its sending half. The server's handlers may be
    /// waiting to be cancelled, with the ping queued behind them.
    HalfClosed,
    /// It is over; see [`ClientConnection::delivery`].
    Closed,
}

#[derive(Debug)]
struct Slot {
    state: State,
    /// Kept until the stream has begun to take it, since it may have to be framed again.
    request: Option<Request>,
    /// Whether the server may have seen it.
    is_sent: bool,
    /// How many one-way calls were written before it.
    one_ways_before: u64,
    deadline: Option<Instant>,
}

#[derive(Debug)]
enum State {
    Waiting(Waker),
    Done(Result<Bytes, Error>),
    /// The caller has yet to learn that its deadline passed, and the reply may still come.
    Expired,
    /// The caller has gone. The serial stays reserved until the reply comes.
    Abandoned,
}

/// Counts of the one-way calls, from the connection's start.
#[derive(Debug, Default)]
struct OneWays {
    framed: u64,
    /// Those that returned `Ok`.
    written: u64,
    /// Those that the server is known to have taken.
    confirmed: u64,
}

impl OneWays {
    fn are_unconfirmed(&self) -> bool {
        self.confirmed < self.written
    }
}

/// One message of the batch that is being written.
#[derive(Debug)]
struct Framed {
    /// `None` for a fence, and for a call that has been answered already.
    ticket: Option<Ticket>,
    start: usize,
    mark: Mark,
    /// Whether a fence was due before it, as it is again if the message is taken back.
    needed_fence: bool,
}

/// What the next message answers, where replies come in order.
#[derive(Debug)]
enum Expected {
    Reply(Ticket),
    /// The answer to a ping that somebody waits for.
    Pong(Ticket),
    /// A ping sent behind one-way calls. Java answers a one-way that it cannot decode, and all such
    /// errors arrive before the ping's answer.
    Fence,
}

/// The state of one connection of a client, after its handshake.
///
/// Callers [`submit`](Self::submit) calls and [`poll`](Self::poll) for their replies. A driver
/// writes what [`transmit`](Self::transmit) gives it, hands it the frames that it reads, calls
/// [`on_timeout`](Self::on_timeout), and wakes the callers in [`take_wakers`](Self::take_wakers).
#[derive(Debug)]
pub struct ClientConnection {
    remote: Arc<Remote>,
    format: Format,
    limits: Limits,
    phase: Phase,
    slots: Slots<Slot>,
    /// Slots whose caller is still here.
    callers: usize,
    /// Those of them whose call has not ended.
    waiting: usize,
    /// Two-way calls that are written and not answered.
    unanswered: usize,
    last_serial: u32,
    last_one_way: u32,
    /// No waiting call has an earlier deadline.
    next_deadline: Option<Instant>,
    wakers: Vec<Waker>,
    /// The replies that their callers have yet to pick up.
    held: (usize, Charge),

    /// The calls to write, oldest first.
    queue: VecDeque<Ticket>,
    batch: Batch,
    framed: Vec<Framed>,
    /// Whether the stream refused the last write.
    is_blocked: bool,
    expected: VecDeque<Expected>,
    needs_fence: bool,

    /// Runs while the server owes us something and sends nothing.
    silence: StallTimer,
    next_look: Option<Instant>,
    /// The bytes that the server was last seen to have taken.
    taken: u64,
    is_silent: bool,
    /// Whether a caller has given up since the server last sent anything.
    has_lost_a_caller: bool,

    one_ways: OneWays,
    /// Whether the server has asked for no more calls on this connection.
    is_told_to_go: bool,
    /// The ping that follows the one-way calls after a go-away, while it is unanswered.
    handover_ping: Option<Ticket>,
    /// The ping of [`Phase::Confirming`].
    last_ping: Option<Ticket>,
    half_close_at: Option<Instant>,
    /// Whether someone waits for the [`delivery`](Self::delivery).
    is_watched: bool,
    delivery: Result<(), Error>,
}

impl ClientConnection {
    /// A connection to `remote`, whose replies are charged to `account` until they are picked up.
    pub fn new(
        remote: Arc<Remote>,
        format: Format,
        limits: Limits,
        account: &Arc<Account>,
    ) -> Self {
        Self {
            remote,
            format,
            limits,
            phase: Phase::Open,
            slots: Slots::new(),
            callers: 0,
            waiting: 0,
            unanswered: 0,
            last_serial: 0,
            last_one_way: 0,
            next_deadline: None,
            wakers: Vec::new(),
            held: (0, account.charge(Usage::Running)),
            queue: VecDeque::new(),
            batch: Batch::default(),
            framed: Vec::new(),
            is_blocked: false,
            expected: VecDeque::new(),
            needs_fence: false,
            silence: StallTimer::new(limits.stall_timeout),
            next_look: None,
            taken: 0,
            is_silent: false,
            has_lost_a_caller: false,
            one_ways: OneWays::default(),
            is_told_to_go: false,
            handover_ping: None,
            last_ping: None,
            half_close_at: None,
            is_watched: false,
            delivery: Ok(()),
        }
    }

    /// How far the connection has come towards its end.
    #[inline]
    pub fn phase(&self) -> Phase {
        self.phase
    }

    /// Queues a call. `waker` is woken when it has ended.
    ///
    /// # Errors
    /// Fails, with the call unsent, if the connection takes no more.
    #[inline]
    pub fn submit(&mut self, request: Request, waker: &Waker) -> Result<Ticket, Error> {
        if self.slots.len() >= MAX_RESERVED || self.queue.len() >= MAX_RESERVED {
            self.retire();
        }
        if self.phase != Phase::Open {
            return Err(closing());
        }
        self.callers += 1;
        self.waiting += 1;
        let deadline = request.context().deadline();
        self.next_deadline = earliest([self.next_deadline, deadline]);
        let is_one_way = request.message().is_one_way();
        let state = State::Waiting(waker.clone());
        Ok(self.enqueue(
            is_one_way,
            Slot { state, request: Some(request), is_sent: false, one_ways_before: 0, deadline },
        ))
    }

    /// Serials go round rather than taking the lowest, so a repeated reply finds its serial unused.
    #[inline]
    fn enqueue(&mut self, is_one_way: bool, slot: Slot) -> Ticket {
        let ticket = self.slots.vacancy(|| {
            if is_one_way {
                self.last_one_way = self.last_one_way.wrapping_add(1).max(LAST_SERIAL + 1);
                self.last_one_way
            } else {
                self.last_serial = self.last_serial % LAST_SERIAL + 1;
                self.last_serial
            }
        });
        self.slots.insert(ticket, slot);
        self.queue.push_back(ticket);
        ticket
    }

    /// The call's reply, which is empty for a one-way call. After it the ticket is void.
    #[inline]
    pub fn poll(&mut self, ticket: Ticket, waker: &Waker) -> Poll<Result<Bytes, Error>> {
        match self.slots.get_mut(ticket).map(|slot| &mut slot.state) {
            Some(State::Waiting(stored)) => {
                stored.clone_from(waker);
                Poll::Pending
            }
            _ => Poll::Ready(self.abandon(ticket)),
        }
    }

    /// Lets go of a call, and gives its reply if that has come, or else a timeout. A call that is
    /// still queued is never written. After it the ticket is void.
    ///
    /// # Errors
    /// Gives the call's failure.
    #[inline]
    pub fn abandon(&mut self, ticket: Ticket) -> Result<Bytes, Error> {
        let Some(slot) = self.slots.get_mut(ticket) else { return Err(closing()) };
        self.callers -= 1;
        self.waiting -= usize::from(matches!(slot.state, State::Waiting(_)));
        let is_sent = slot.is_sent;
        slot.request = None;
        if let State::Done(result) = std::mem::replace(&mut slot.state, State::Abandoned) {
            self.slots.remove(ticket);
            self.held.0 -= result.as_ref().map_or(0, Bytes::len);
            self.held.1.set(self.held.0);
            return result;
        }
        self.lose_a_caller();
        Err(match (is_sent, is_two_way(ticket)) {
            (true, true) => timed_out("a reply"),
            (true, false) => timed_out("the call to be sent"),
            (false, _) => timed_out("the call to be sent").unsent(),
        })
    }

    #[inline]
    fn finish(&mut self, ticket: Ticket, result: Result<Bytes, Error>) {
        let Some(slot) = self.slots.get_mut(ticket) else { return };
        slot.request = None;
        match slot.state {
            State::Done(_) => {}
            State::Abandoned => drop(self.slots.remove(ticket)),
            State::Waiting(_) | State::Expired => {
                self.held.0 += result.as_ref().map_or(0, Bytes::len);
                self.held.1.set(self.held.0);
                if let State::Waiting(waker) =
                    std::mem::replace(&mut slot.state, State::Done(result))
                {
                    self.waiting -= 1;
                    self.wakers.push(waker);
                }
            }
        }
    }

    /// When [`on_timeout`](Self::on_timeout) is to be called next.
    pub fn timeout(&self) -> Option<Instant> {
        earliest([self.next_deadline, self.next_look, self.half_close_at])
    }

    /// Ends overdue calls. The server has `taken` this many bytes in all, and `is_all_taken` says
    /// that no byte which was written is still on this host.
    pub fn on_timeout(&mut self, now: Instant, taken: u64, is_all_taken: bool) {
        if self.next_deadline.take_if(|next| *next <= now).is_some() {
            self.expire(now);
        }
        if self.next_look.take_if(|next| *next <= now).is_some() {
            self.look_at_server(now, taken);
        }
        if self.half_close_at.take_if(|at| *at <= now).is_some() {
            self.on_late_ping(now, is_all_taken);
        }
    }

    fn expire(&mut self, now: Instant) {
        for slot in self.slots.values_mut().filter(|slot| matches!(slot.state, State::Waiting(_))) {
            if slot.deadline.is_none_or(|deadline| deadline > now) {
                self.next_deadline = earliest([self.next_deadline, slot.deadline]);
            } else if let State::Waiting(waker) = std::mem::replace(&mut slot.state, State::Expired)
            {
                self.waiting -= 1;
                self.wakers.push(waker);
            }
        }
    }

    /// Moves the wakers of the calls that have ended into `wakers`.
    #[inline]
    pub fn take_wakers(&mut self, wakers: &mut Vec<Waker>) {
        wakers.append(&mut self.wakers);
    }
}

fn is_two_way(ticket: Ticket) -> bool {
    ticket <= LAST_SERIAL
}

/// The error for a call that a connection would no longer take.
fn closing() -> Error {
    Error::new(ErrorKind::Connection, "the connection closed before the call was sent").unsent()
}
