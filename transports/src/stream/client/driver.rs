//! The task that does the I/O of one connection of a client, and keeps its calls' deadlines.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use avro_ipc::proto::client::Phase;
use avro_ipc::proto::framing::{Deframer, Outbox};
use avro_ipc::proto::time::{Recheck, StallTimer, earliest};
use avro_ipc::telemetry::OpenConnection;
use avro_ipc::{Error, ErrorKind, Limits};
use tokio::io::AsyncWrite;
use tokio::time::Instant;

use super::connection::Connection;
use crate::net::dialer::kind_of;
use crate::net::monitor::Traffic;
use crate::net::socket::{Socket, close_gently};
use crate::net::stack::Stacked;
use crate::net::timer::Timer;
use crate::stream::busy_poll::BusyPoll;
use crate::stream::io::{Turn, drive, poll_read, poll_send};

/// Reads in one poll, after which the callers get their turn.
const READS_PER_POLL: usize = 16;
/// With fewer callers than this, a second write costs more than it saves.
const SPLIT_BATCH: usize = 32;
/// How long replies are still read after a write has failed.
const LAST_READS: Duration = Duration::from_secs(1);

pub(super) struct Driver {
    connection: Arc<Connection>,
    socket: Socket,
    traffic: Arc<Traffic>,
    deframer: Deframer,
    /// Times a message that has begun to arrive.
    stall: StallTimer,
    /// The pauses of a wait for memory.
    recheck: Recheck,
    outbox: Outbox,
    /// Why nothing more can be written, and until when what the server sent before is still read.
    write_failure: Option<(io::Error, Instant)>,
    has_shut_down: bool,
    used_at: Instant,
    /// Whether the callers have had a turn to add to the current batch.
    has_yielded: bool,
    timer: Timer,
    busy_poll: BusyPoll,
    /// Callers to wake once the lock is released.
    wakers: Vec<Waker>,
}

impl Driver {
    pub(super) fn new(
        connection: Arc<Connection>,
        dialed: Stacked,
        deframer: Deframer,
        limits: &Limits,
    ) -> Self {
        Self {
            connection,
            socket: dialed.socket,
            traffic: dialed.traffic,
            deframer,
            stall: StallTimer::new(limits.stall_timeout),
            recheck: Recheck::default(),
            outbox: Outbox::default(),
            write_failure: None,
            has_shut_down: false,
            used_at: Instant::now(),
            has_yielded: false,
            timer: Timer::default(),
            busy_poll: BusyPoll::new(limits.busy_poll),
            wakers: Vec::new(),
        }
    }

    pub(super) async fn run(mut self, peer: String) {
        let _open = OpenConnection::dialed(&peer);
        drive(|cx| {
            self.poll(cx).unwrap_or_else(|cause| {
                tracing::debug!(target: "avro_ipc", peer, %cause, "a connection ended");
                let context = format!("the connection to {peer} was lost");
                self.fail(&Error::caused_by(kind_of(&cause), context, cause));
                Poll::Ready(Turn::Finished)
            })
        })
        .await;
        close_gently(&mut self.socket).await;
        // Only calls that were given up can be left. The end of the stream would wait behind them,
        // and a server that is not reading would never learn that we have gone.
        if self.traffic.probe().unacknowledged > 0
            && self.connection.final_delivery().is_some_and(|delivery| delivery.is_ok())
        {
            self.traffic.reset_on_close();
        }
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> io::Result<Poll<Turn>> {
        let now = Instant::now();
        // Reading comes first, so that no call is written to a connection known to be closed.
        let (has_more, retry_at) = self.receive(cx, now)?;
        self.send(cx, now);
        if let Some((error, _)) = self.write_failure.take_if(|(_, until)| *until <= now) {
            return Err(error);
        }
        let retry_at = earliest([retry_at, self.write_failure.as_ref().map(|(_, until)| *until)]);

        let mut state = self.connection.state();
        while self
            .timer
            .poll(cx, earliest([state.core.timeout(), self.stall.deadline(), retry_at]))
            .is_ready()
        {
            let (now, probe) = (Instant::now(), self.traffic.probe());
            state.core.on_timeout(now, self.traffic.taken(probe), probe.unacknowledged == 0);
            self.stall.check(now, "an incoming message")?;
            if retry_at.is_some() {
                cx.waker().wake_by_ref();
                break;
            }
        }
        let has_held_back = !self.wakers.is_empty();
        state.core.take_wakers(&mut self.wakers);
        let (phase, awaits_reply) = (state.core.phase(), state.core.awaits_reply());
        let is_delivery_known = phase > Phase::Draining && state.core.delivery().is_some();
        let is_handed_over = phase != Phase::Open && !state.core.is_handing_over();
        let has_work = state.core.needs_driver() || state.core.can_transmit();
        self.connection.park_driver(state, cx.waker());
        if has_work && self.write_failure.is_none() {
            cx.waker().wake_by_ref();
        }

        let is_idle = self.wakers.is_empty() && !has_work;
        // If all callers ran before the next write, client and server would take turns at being idle. So half
        // of them go first, and their calls are written before the rest run.
        let mut to_wake = self.wakers.len();
        if to_wake >= SPLIT_BATCH && phase == Phase::Open && !has_held_back {
            (to_wake, self.has_yielded) = (to_wake / 2, true);
            cx.waker().wake_by_ref();
        }
        self.wakers.drain(..to_wake).for_each(Waker::wake);
        if is_delivery_known || is_handed_over {
            self.connection.delivered.notify_waiters();
        }
        if phase == Phase::HalfClosed && !self.has_shut_down {
            self.has_shut_down = Pin::new(&mut self.socket).poll_shutdown(cx).is_ready();
        }
        Ok(match phase {
            Phase::Closed => Poll::Ready(Turn::Finished),
            _ if has_more || (awaits_reply && is_idle && self.busy_poll.goes_on()) => {
                Poll::Ready(Turn::Yield)
            }
            _ => Poll::Pending,
        })
    }

    /// Says whether there may be more to read at once, or when to look again for the memory to.
    fn receive(
        &mut self,
        cx: &mut Context<'_>,
        now: Instant,
    ) -> io::Result<(bool, Option<Instant>)> {
        for _ in 0..READS_PER_POLL {
            let size = self.deframer.read_size();
            if size == 0 {
                self.stall.stop();
                return Ok((false, Some(now + self.recheck.next_pause())));
            }
            let Poll::Ready(read) = poll_read(cx, &mut self.socket, &mut self.deframer, size)?
            else {
                if self.deframer.is_midway() {
                    self.stall.observe(now, self.deframer.received());
                }
                return Ok((false, None));
            };
            let Some(bytes) = read else {
                return Err(server_closed());
            };
            self.recheck = Recheck::default();
            self.busy_poll.arrived();
            let mut state = self.connection.state();
            let fed = self.deframer.feed(&bytes, |frame| {
                self.stall.stop();
                state.core.on_frame(frame);
            });
            state.core.on_received(now);
            if state.core.phase() == Phase::Closed {
                return Ok((false, None));
            }
            fed?;
        }
        Ok((true, None))
    }

    fn send(&mut self, cx: &mut Context<'_>, mut now: Instant) {
        let mut state = self.connection.state();
        while self.write_failure.is_none() {
            if self.outbox.is_empty() {
                // A woken task runs next, which would mean one write for each call. Going to the
                // back of the queue once lets the callers that are ready add theirs.
                let may_grow = state.core.can_transmit() && state.core.queue_may_grow();
                if may_grow && !std::mem::replace(&mut self.has_yielded, true) {
                    return;
                }
                if state.core.has_queued() && self.traffic.has_closed_since(self.used_at, now) {
                    state.core.retire();
                    self.write_failure = Some((server_closed(), now + LAST_READS));
                    return;
                }
                self.outbox = state.core.transmit(now);
                if self.outbox.is_empty() {
                    return;
                }
            }
            (self.has_yielded, self.used_at) = (false, now);
            drop(state);
            let sent = poll_send(cx, &mut self.socket, &mut self.outbox);
            (state, now) = (self.connection.state(), Instant::now());
            match sent {
                Poll::Ready(Ok(())) => state.core.on_written(&mut self.outbox, now),
                Poll::Ready(Err(error)) => {
                    state.core.retire();
                    self.write_failure = Some((error, now + LAST_READS));
                }
                Poll::Pending => return state.core.on_blocked(&mut self.outbox, now),
            }
        }
    }

    fn fail(&mut self, error: &Error) {
        let mut state = self.connection.state();
        state.core.fail(error);
        state.core.take_wakers(&mut self.wakers);
        self.connection.release(state, false);
        self.wakers.drain(..).for_each(Waker::wake);
        self.connection.delivered.notify_waiters();
    }
}

fn server_closed() -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, "the server closed it")
}

/// Callers on another runtime must not wait for a driver whose own runtime has shut down.
impl Drop for Driver {
    fn drop(&mut self) {
        self.fail(&Error::new(ErrorKind::Connection, "the connection's task was stopped"));
    }
}
