//! The state of one connection of a client: its calls, their deadlines, and how it ends.

use std::collections::VecDeque;
use std::task::{Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use std::sync::Arc;
use tokio::time::Instant;

use super::slots::{Slots, Ticket};
use super::{Remote, write_ping};
use crate::codec::Mark;
use crate::proto::framing::{Batch, Format, Frame, Matching, Outbox};
use crate::proto::memory::{Account, Charge, Usage};
use crate::proto::reserved::{GO_AWAY, WORKING};
use crate::proto::time::{StallTimer, earliest, instant_after, timed_out};
use crate::{Error, ErrorKind, Limits, Request};

/// The serial of the handshake and of every one-way call. No two-way call gets it, so a stray
/// answer to a one-way call finds nobody.
const NO_REPLY: u32 = 0;
/// avsc drops serials above 16 bits.
const LAST_SERIAL: u32 = 0xffff;
/// With more than this reserved, finding a free serial gets slow, and the connection is replaced.
const MAX_RESERVED: usize = 60_000;
/// No more calls are added to a batch of this size.
const FULL_BATCH: usize = 64 * 1024;
/// How long a server may leave the last ping unanswered before it is shown that we have left.
const HALF_CLOSE_AFTER: Duration = Duration::from_secs(1);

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
}

/// What the next message answers, where replies come in order.
#[derive(Debug)]
enum Expected {
    Reply(Ticket),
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

    /// Callers are giving up. If the server has long been silent too, the path may be dead, so
    /// later calls take another.
    fn lose_a_caller(&mut self) {
        self.has_lost_a_caller = true;
        if self.is_silent {
            self.retire();
        }
    }

    /// Takes no more calls, and fails the queued ones as unsent, so that they go elsewhere.
    pub fn retire(&mut self) {
        if self.phase == Phase::Open {
            self.phase = Phase::Draining;
            for ticket in std::mem::take(&mut self.queue) {
                self.finish(ticket, Err(closing()));
            }
        }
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

    /// Whether a caller waits for the server.
    pub fn awaits_reply(&self) -> bool {
        self.waiting > 0 && self.unanswered > 0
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
        if is_two_way && std::mem::take(&mut self.needs_fence) {
            self.framed.push(Framed { ticket: None, start: out.len(), mark: out.mark() });
            framing.frame(out, NO_REPLY, |out| write_ping(out, None));
            self.expected.push_back(Expected::Fence);
        }
        let framed = Framed { ticket: Some(ticket), start: out.len(), mark: out.mark() };
        let written = framing.try_frame(out, if is_two_way { ticket } else { NO_REPLY }, |out| {
            match &slot.request {
                Some(request) => self.remote.write_call(request, now, out, &self.limits),
                None => {
                    write_ping(out, None);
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
        if self.format.matching == Matching::InOrder {
            if is_two_way {
                self.expected.push_back(Expected::Reply(ticket))
            } else {
                self.needs_fence = true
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
        while let Some(Framed { ticket, mark, .. }) =
            self.framed.pop_if(|framed| framed.start >= outbox.written())
        {
            outbox.truncate(mark);
            if ticket.is_none_or(is_two_way) {
                self.expected.pop_back();
            }
            let Some(ticket) = ticket else {
                self.needs_fence = true;
                continue;
            };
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
            GO_AWAY => return self.retire(),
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

    fn watch_server(&mut self, now: Instant) {
        if self.unanswered == 0 && !self.is_blocked {
            self.is_silent = false;
            return self.silence.stop();
        }
        self.silence.observe(now, self.taken);
        self.next_look.get_or_insert_with(|| instant_after(now, self.limits.stall_timeout / 4));
    }

    /// Moves on towards the end, once the last caller has left.
    fn advance(&mut self, now: Instant) {
        if self.phase != Phase::Draining || self.waiting > 0 {
            return;
        }
        // Once they are confirmed, a ping only asks whether any was refused, and is not worth a wait.
        let wants_ping = self.one_ways.written > 0 && !self.is_blocked;
        if !self.one_ways.are_unconfirmed() && !wants_ping {
            self.phase = Phase::Closed;
            return;
        }
        self.waiting += 1;
        let state = State::Waiting(Waker::noop().clone());
        let ping =
            Slot { state, request: None, is_sent: false, one_ways_before: 0, deadline: None };
        self.last_ping = Some(self.enqueue(false, ping));
        self.half_close_at = Some(now + HALF_CLOSE_AFTER);
        self.phase = Phase::Confirming;
    }

    /// Whether the driver has something to do that no read, write or timeout will bring about.
    #[inline]
    pub fn needs_driver(&self) -> bool {
        self.phase != Phase::Open
            && (!self.wakers.is_empty() || (self.phase == Phase::Draining && self.waiting == 0))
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
            self.taken = taken;
            self.watch_server(now);
            self.is_silent = self.silence.deadline().is_some_and(|deadline| deadline <= now);
            if self.is_silent && self.has_lost_a_caller {
                self.retire();
            }
        }
        let is_late = self.half_close_at.is_some_and(|at| at <= now);
        if is_late && !self.one_ways.are_unconfirmed() {
            self.phase = Phase::Closed;
            self.half_close_at = None;
        } else if is_late {
            // Some servers close on a half-close without answering, which would fail a `close`.
            let is_awaited = self.is_watched && self.unanswered == 1 && !self.is_silent;
            let is_due = is_all_taken && !self.is_blocked && !self.has_queued() && !is_awaited;
            self.half_close_at = (!is_due).then(|| now + HALF_CLOSE_AFTER);
            self.phase = self.phase.max(if is_due { Phase::HalfClosed } else { self.phase });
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
