//! The state of one connection of a server: what it reads, what it writes, and how it ends.

mod retirement;
mod standstill;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use self::retirement::Retirement;
use self::standstill::Standstill;
use super::drain::{Drain, InTransit, Stage, Status};
use super::replies::Replies;
use super::{Accepted, Answer, Backlog, Body, Failure, Session, Work};
use crate::proto::framing::{Deframer, Format, Frame, Outbox};
use crate::proto::handshake::ServerHandshake;
use crate::proto::memory::Account;
use crate::proto::reserved::{GO_AWAY, WORKING};
use crate::proto::time::{Recheck, StallTimer, earliest, instant_after};
use crate::{Limits, Peer};

/// With this much waiting to be written, not even pings are read.
const MAX_UNSENT: usize = 1 << 20;
/// How often a connection that is not being read looks whether its client has left.
const PROBE_INTERVAL: Duration = Duration::from_millis(250);

/// Names the answer that a call or a ping is owed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token(pub(super) u32);

/// What the operating system knows of a connection without reading it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Probe {
    /// The bytes that were written and that the peer's host has not acknowledged.
    pub unacknowledged: usize,
    /// Whether the peer has closed, even if that is behind bytes that have not been read.
    pub has_hung_up: bool,
    /// Whether it can receive nothing more either, as after a reset or failed keep-alives.
    pub is_gone: bool,
}

/// The state of one connection of a server.
///
/// A driver reads as much as [`read_size`](Self::read_size) allows and passes it to
/// [`on_received`](Self::on_received), which gives the work for an
/// [`Admission`](super::Admission). It brings back each [`answer`](Self::answer), writes the
/// [`outbox`](Self::outbox), and calls [`advance`](Self::advance) after each round of that.
#[derive(Debug)]
pub struct ServerConnection {
    session: Session,
    deframer: Deframer,
    replies: Replies,
    input: Input,
    /// When bytes last came, or the connection opened.
    heard_at: Instant,
    /// When the message that is arriving began to.
    began_at: Instant,
    in_transit: InTransit,
    stall: StallTimer,
    standstill: Standstill,
    /// When to look again at what gives no signal: free memory, a hang-up, or the drain.
    look_at: Option<Instant>,
    recheck: Recheck,
    drain: Option<Box<Drain>>,
    retirement: Option<Box<Retirement>>,
    /// Pings that wait their turn.
    pings: usize,
    /// The calls that had started when the client last heard of it, and when to tell it next.
    reported: (u64, Instant),
    /// Why a one-way call was not run, to be told in the answers to pings.
    refusal: Option<Box<Failure>>,
    failure: Option<io::Error>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Input {
    /// There may be more to read.
    Flowing,
    /// Everything that has reached this host has been read.
    CaughtUp,
    /// It is we who are not reading, because calls or answers are piling up.
    Paused,
    /// The same, because the memory budget is spent.
    ShortOfMemory,
    Ended,
}

impl ServerConnection {
    /// A connection from `peer` that opened at `now`, and whose memory is charged to `account`.
    pub fn new(
        server: Arc<ServerHandshake>,
        format: Format,
        peer: Peer,
        account: &Arc<Account>,
        now: Instant,
    ) -> Self {
        let limits = server.limits();
        Self {
            deframer: Deframer::new(format.framing, limits, account.clone()).checking_protocol(),
            replies: Replies::new(format, account),
            input: Input::Flowing,
            heard_at: now,
            began_at: now,
            in_transit: InTransit::new(now, limits.drain_timeout),
            stall: StallTimer::new(limits.stall_timeout),
            standstill: Standstill::default(),
            look_at: None,
            recheck: Recheck::default(),
            drain: None,
            retirement: None,
            pings: 0,
            reported: (0, now),
            refusal: None,
            failure: None,
            session: Session::new(server, peer, account.clone()).framed(format.framing),
        }
    }

    fn limits(&self) -> &Limits {
        self.session.limits()
    }

    /// How many bytes to read next; zero for none. `wants_input` is the admission's word.
    #[inline]
    pub fn read_size(&mut self, wants_input: bool, now: Instant) -> usize {
        if self.input == Input::Ended {
            return 0;
        }
        let reads = if wants_input && !self.holds_too_many_answers() {
            self.standstill = Standstill::default();
            true
        } else {
            self.standstill.reads_on(now, self.deframer.received(), self.session.limits())
        };
        let (input, size) = match reads && self.replies.backlog().unsent < MAX_UNSENT {
            false => (Input::Paused, 0),
            true => match self.deframer.read_size() {
                0 => (Input::ShortOfMemory, 0),
                size => (Input::Flowing, size),
            },
        };
        if size == 0 {
            // The client is not to blame for this wait.
            self.stall.stop();
            self.heard_at = now;
        }
        self.input = input;
        size
    }

    #[inline]
    fn holds_too_many_answers(&self) -> bool {
        self.replies.held() >= self.limits().max_in_flight.max(64)
    }

    /// The deframer, for a driver that reads large messages straight into place.
    pub fn deframer(&mut self) -> &mut Deframer {
        &mut self.deframer
    }

    /// Takes bytes that arrived at `now`, and hands the calls and pings in them to `queue`.
    #[inline]
    pub fn on_received(&mut self, bytes: &[u8], now: Instant, mut queue: impl FnMut(Token, Work)) {
        (self.heard_at, self.recheck) = (now, Recheck::default());
        let is_declining = self.drain.as_ref().is_some_and(|drain| drain.stage > Stage::Running);
        let took_notices = self.session.takes_notices();
        if !self.deframer.is_midway() {
            self.began_at = now;
        }
        let Self { session, replies, stall, pings, refusal: first_refusal, began_at, .. } = self;
        let mut is_refused = false;
        let fed = self.deframer.feed(bytes, |Frame { serial, bytes, refusal }| {
            stall.stop();
            let mut accepted = match refusal {
                _ if is_refused => return,
                None => session.accept(bytes, now),
                Some(refusal) => session.refuse(bytes, &refusal, now),
            };
            // A client measures the time that is left when it writes a call's first byte.
            let delay = now - std::mem::replace(began_at, now);
            if let (Accepted::Call(job), false) = (&mut accepted, delay.is_zero()) {
                job.backdate(delay);
            }
            let answer = match accepted {
                Accepted::Call(job) if !job.wants_answer() => {
                    return queue(Token(0), Work::Call(job));
                }
                Accepted::Call(job) if is_declining => job.decline(),
                Accepted::Call(job) => return queue(replies.promise(serial), Work::Call(job)),
                Accepted::Ping(answer) => {
                    *pings += 1;
                    return queue(replies.promise(serial), Work::Ping(answer));
                }

                Accepted::Answer(answer) => answer,
                Accepted::Refused(answer) => {
                    is_refused = true;
                    answer
                }
            };
            if answer.is_silent() {
                return note_refusal(first_refusal, answer);
            }
            let token = replies.promise(serial);
            replies.push(token, answer, session.limits());
        });
        // A client whose handshake comes after the shutdown began has yet to hear of it.
        if self.drain.is_some() && !took_notices && self.session.takes_notices() {
            self.replies.notify(GO_AWAY);
        }
        if is_refused || fed.is_err() {
            self.end_input(fed.err());
        }
    }

    /// Notes that a read found nothing.
    #[inline]
    pub fn on_caught_up(&mut self) {
        if self.input == Input::Flowing {
            self.input = Input::CaughtUp;
        }
    }

    /// Notes that the stream has ended or failed. The answers that are owed are still written,
    /// since a client may close only its sending half.
    pub fn end_input(&mut self, failure: Option<io::Error>) {
        self.input = Input::Ended;
        self.failure = self.failure.take().or(failure);
        self.stall.stop();
        self.session.cancel();
    }

    /// Takes the answer to the work that came with `token`.
    #[inline]
    pub fn answer(&mut self, token: Token, mut answer: Answer) {
        if answer.is_silent() {
            return note_refusal(&mut self.refusal, answer);
        }
        self.pings -= usize::from(matches!(answer.body, Body::Nothing));
        if let (Body::Nothing, Some(failure)) = (&answer.body, &self.refusal)
            && self.session.takes_notices()
        {
            answer.body = Body::RefusalNotice(failure.clone());
        }
        self.replies.push(token, answer, self.session.limits());
    }

    /// Notes how many calls have `started` in all. A client whose ping waits behind them is told
    /// that they move, so that its `close` does not give up.
    #[inline]
    pub fn on_progress(&mut self, started: u64, now: Instant) {
        // Calls that start behind an unanswered one only add to the answers that wait for it.
        if !self.holds_too_many_answers() {
            self.standstill.on_progress(started, now);
        }
        if self.pings == 0 {
            self.reported = (started, now + PROBE_INTERVAL);
        } else if now >= self.reported.1 {
            if started != self.reported.0 && self.session.takes_notices() {
                self.replies.notify(WORKING);
            }
            self.reported = (started, now + PROBE_INTERVAL);
        }
    }

    /// The answers that have not gone out.
    #[inline]
    pub fn backlog(&self) -> Backlog {
        self.replies.backlog()
    }

    /// Whether answers wait to be written, and more are owed that could share their write.
    #[inline]
    pub fn batch_may_grow(&self) -> bool {
        self.replies.has_batch() && self.replies.owed() > 0
    }

    /// The bytes to write, if there are any. Once they are written and flushed, call
    /// [`on_written`](Self::on_written).
    #[inline]
    pub fn outbox(&mut self) -> Option<&mut Outbox> {
        if self.replies.outbox.is_empty() && self.replies.has_batch() {
            self.replies.load_outbox();
        }
        Some(&mut self.replies.outbox).filter(|outbox| !outbox.is_empty())
    }

    /// Notes that the stream has taken all of the outbox.
    #[inline]
    pub fn on_written(&mut self, now: Instant) {
        self.in_transit.add(self.replies.outbox.len(), now);
        self.replies.load_outbox();
    }

    /// Notes that a write failed or stalled. What has arrived is still read, since there may be
    /// one-way calls in it.
    pub fn on_write_error(&mut self, error: io::Error, now: Instant) {
        self.replies.close();
        self.session.cancel();
        if !is_hang_up(&error) {
            self.failure.get_or_insert(error);
            // Nothing is in transit, so nothing is waited for.
            let drain = Drain::half_closed(now, Duration::ZERO);
            (self.drain, self.look_at) = (Some(Box::new(drain)), Some(now));
        }
    }

    /// Begins to drain, because the server is stopping.
    pub fn shut_down(&mut self, now: Instant) {
        if self.drain.is_none() {
            self.drain = Some(Box::new(Drain::new(now, self.limits().drain_timeout)));
            self.look_at = Some(now);
            if self.session.takes_notices() {
                self.replies.notify(GO_AWAY);
            }
        }
    }

    /// Applies the time limits, and says when to call it again at the latest.
    #[inline]
    pub fn advance(&mut self, now: Instant, probe: impl FnOnce() -> Probe) -> Option<Instant> {
        if self.input == Input::Ended {
            return self.await_last_answers(now, probe);
        }
        let is_paused = matches!(self.input, Input::Paused | Input::ShortOfMemory);
        if self.deframer.is_midway() && !is_paused {
            self.stall.observe(now, self.deframer.received());
        }
        let first_message_by = (self.deframer.received() == 0 && !is_paused)
            .then(|| instant_after(self.heard_at, self.limits().handshake_timeout));
        if let Err(stalled) = self.stall.check(now, "an incoming message") {
            self.end_input(Some(stalled));
        } else if first_message_by.is_some_and(|by| by <= now) {
            // Health checks and idle pools connect and say nothing, so this is no failure.
            self.end_input(None);
        } else if is_paused || self.drain.is_some() {
            self.look(now, probe);
        } else {
            self.look_at = None;
        }
        let report_at = (self.pings > 0).then_some(self.reported.1);
        let retire_at = self.retirement.is_some().then(|| self.advance_retirement(now)).flatten();
        earliest([self.stall.deadline(), first_message_by, self.look_at, report_at, retire_at])
    }

    /// A handler that is stuck must not keep the socket of a client that has gone.
    #[cold]
    fn await_last_answers(
        &mut self,
        now: Instant,
        probe: impl FnOnce() -> Probe,
    ) -> Option<Instant> {
        // An avro-ipc client ends its half only when it waits for nothing but its last ping.
        let is_unwanted = self.session.takes_notices()
            && self.pings + self.replies.held() + self.replies.backlog().unsent == 0;
        if is_unwanted || (self.look_at.take_if(|at| *at <= now).is_some() && probe().is_gone) {
            self.replies.close();
        }
        Some(*self.look_at.get_or_insert(now + 4 * PROBE_INTERVAL))
    }

    #[cold]
    fn look(&mut self, now: Instant, probe: impl FnOnce() -> Probe) {
        let is_due = self.look_at.take_if(|at| *at <= now).is_some();
        if is_due {
            let probe = probe();
            if probe.has_hung_up {
                self.session.cancel();
            }
            self.look_at = self.advance_drain(now, probe);
        }
        let pause = match self.input {
            Input::ShortOfMemory if is_due || self.look_at.is_none() => self.recheck.next_pause(),
            _ => PROBE_INTERVAL,
        };
        self.look_at = earliest([self.look_at, Some(now + pause)]);
    }

    fn advance_drain(&mut self, now: Instant, probe: Probe) -> Option<Instant> {
        if probe.unacknowledged > 0 {
            self.in_transit.add(0, now);
        }
        // Without a handshake, no call can have been reported as sent, so a stall is not waited out.
        let quiet_at = self.in_transit.quiet_at(self.heard_at);
        let is_midway =
            self.deframer.is_midway() && (self.session.is_established() || now < quiet_at);
        let status = Status {
            is_told: self.session.takes_notices(),
            has_one_ways: self.session.has_one_ways(),
            is_caught_up: self.input == Input::CaughtUp,
            is_settled: self.replies.is_settled() && !is_midway,
            quiet_at,
        };
        let drain = self.drain.as_mut()?;
        let next = drain.advance(now, &status);
        if self.deframer.received() == 0 && status.is_caught_up {
            drain.stage = Stage::Closed;
        }
        if drain.stage >= Stage::HalfClosed {
            self.replies.close();
        }
        Some(next)
    }

    /// Whether the driver is to shut down its sending half, and go on reading.
    pub fn is_half_closed(&self) -> bool {
        self.drain.as_ref().is_some_and(|drain| drain.stage >= Stage::HalfClosed)
    }

    /// Whether there is nothing more to read or write.
    #[inline]
    pub fn is_finished(&self) -> bool {
        (self.input == Input::Ended && self.replies.is_settled())
            || self.drain.as_ref().is_some_and(|drain| drain.stage == Stage::Closed)
    }

    /// Whether no answer is owed or waiting.
    pub fn is_idle(&self) -> bool {
        self.replies.is_settled()
    }

    /// Whether a handshake has succeeded.
    pub fn is_established(&self) -> bool {
        self.session.is_established()
    }

    /// Ends the connection, and tells its handlers.
    ///
    /// # Errors
    /// Gives what went wrong with it, unless the client merely left.
    pub fn close(&mut self) -> io::Result<()> {
        self.session.cancel();
        self.failure.take().filter(|error| !is_hang_up(error)).map_or(Ok(()), Err)
    }
}

fn note_refusal(first: &mut Option<Box<Failure>>, answer: Answer) {
    if let Body::Failed(failure) = answer.body {
        first.get_or_insert(failure);
    }
}

/// Whether the peer merely left, as health checks and port probes do.
pub fn is_hang_up(error: &io::Error) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionReset, NotConnected, UnexpectedEof};
    matches!(error.kind(), UnexpectedEof | ConnectionReset | BrokenPipe | NotConnected)
}
