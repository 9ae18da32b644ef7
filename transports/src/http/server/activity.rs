//! What hyper does not tell of a server's connection: its requests, and whether its peer has stalled.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use avro_ipc::Limits;
use avro_ipc::proto::server::{InTransit, Lifetime};
use avro_ipc::proto::time::{PROGRESS_STEP, StallTimer, earliest, instant_after};
use tokio::time::Instant;

use crate::lock;

/// Closing an HTTP/1 connection fails a request that is on its way. This is longer than our own
/// client keeps an idle one.
const SHORTEST_HTTP1_IDLE: Duration = Duration::from_secs(5);

/// Shared by the socket, the requests and the connection's task.
#[derive(Clone)]
pub(super) struct Activity(Arc<Mutex<State>>);

pub(super) struct State {
    pub(super) is_http2: bool,
    pub(super) has_had_requests: bool,
    /// When a server that is stopping waits no longer for a quiet client.
    pub(super) stopping_until: Option<Instant>,
    /// Requests whose heads have come, and that have not been answered.
    pub(super) open_requests: usize,
    /// The bytes of an HTTP/1 request's head that has not ended.
    pub(super) head_size: usize,
    pub(super) heard_at: Instant,
    pub(super) in_transit: InTransit,
    /// When the first request must have begun.
    first_request_by: Instant,
    head_stall: StallTimer,
    /// HTTP/2 replies that hyper has been given and has not let go.
    pub(super) unsent_replies: usize,
    /// The bytes written, and a whole step for each reply that has gone.
    reply_progress: u64,
    reply_stall: StallTimer,
    lifetime: Lifetime,
    /// When a request or a reply last ended.
    used_at: Instant,
    retirement: Retirement,
    /// How long a client that has been told to go may say nothing.
    patience: Duration,
}

/// How far a connection is in being closed for its idleness or its age.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Retirement {
    NotDue,
    Due,
    Begun,
}

impl Activity {
    pub(super) fn new(limits: &Limits, lifetime: Lifetime) -> Self {
        let now = Instant::now();
        Self(Arc::new(Mutex::new(State {
            is_http2: false,
            has_had_requests: false,
            stopping_until: None,
            open_requests: 0,
            head_size: 0,
            heard_at: now,
            in_transit: InTransit::new(now, limits.drain_timeout),
            first_request_by: instant_after(now, limits.handshake_timeout),
            head_stall: StallTimer::new(limits.stall_timeout),
            unsent_replies: 0,
            reply_progress: 0,
            reply_stall: StallTimer::new(limits.stall_timeout),
            lifetime,
            used_at: now,
            retirement: Retirement::NotDue,
            patience: limits.stall_timeout,
        })))
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0)
    }

    /// Counts a request whose head has come, until the guard is dropped.
    pub(super) fn open_request(&self) -> impl Send + 'static + use<> {
        let mut state = self.state();
        (state.has_had_requests, state.head_size) = (true, 0);
        state.head_stall.stop();
        state.open_requests += 1;
        Guard(self.clone(), |state| state.open_requests -= 1)
    }

    /// Counts an HTTP/2 reply until the guard is dropped. A client can hold one back by flow
    /// control, which blocks no write to its socket.
    pub(super) fn unsent_reply(&self) -> impl Send + 'static + use<> {
        self.state().unsent_replies += 1;
        Guard(self.clone(), |state| {
            state.unsent_replies -= 1;
            state.reply_progress += PROGRESS_STEP;
        })
    }
}

struct Guard(Activity, fn(&mut State));

impl Drop for Guard {
    fn drop(&mut self) {
        let mut state = self.0.state();
        self.1(&mut state);
        if state.lifetime != Lifetime::default() {
            state.used_at = Instant::now();
        }
    }
}

impl State {
    pub(super) fn on_read(&mut self, bytes: &[u8], now: Instant) {
        self.heard_at = now;
        self.is_http2 |=
            !self.has_had_requests && self.head_size == 0 && bytes.starts_with(b"PRI ");
        if !self.is_http2 && self.open_requests == 0 {
            self.head_size += bytes.len();
            self.head_stall.observe(now, 0);
        }
    }

    pub(super) fn on_written(&mut self, count: usize, now: Instant) {
        self.reply_progress += count as u64;
        self.in_transit.add(count, now);
    }

    /// When a stopping server has waited long enough for a client that does not close.
    pub(super) fn quiet_at(&self) -> Option<Instant> {
        Some(self.stopping_until?.min(self.in_transit.quiet_at(self.heard_at)))
    }

    /// Applies the time limits, and says when to do so again. Hyper's own header timeout would
    /// also close idle connections, failing Python's next call.
    pub(super) fn check(&mut self, now: Instant) -> io::Result<Option<Instant>> {
        match self.unsent_replies {
            0 => self.reply_stall.stop(),
            _ => self.reply_stall.observe(now, self.reply_progress),
        }
        self.reply_stall.check(now, "writing to the peer")?;
        self.head_stall.check(now, "a request's head")?;
        let first_request_by =
            (!self.has_had_requests && self.head_size == 0).then_some(self.first_request_by);
        if first_request_by.is_some_and(|by| by <= now) {
            // Health checks and idle pools connect and say nothing, so this counts as leaving.
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let stalls_at = earliest([self.head_stall.deadline(), self.reply_stall.deadline()]);
        Ok(earliest([first_request_by, stalls_at, self.check_lifetime(now)?]))
    }

    fn check_lifetime(&mut self, now: Instant) -> io::Result<Option<Instant>> {
        let is_busy = self.open_requests + self.unsent_replies + self.head_size > 0;
        let shortest = if self.is_http2 { Duration::ZERO } else { SHORTEST_HTTP1_IDLE };
        // The end of an HTTP/2 request does not wake this task, so a busy one is looked at too.
        let idle_at = self.lifetime.idle_timeout.map(|timeout| match is_busy {
            true => instant_after(now, timeout.max(Duration::from_millis(100))),
            false => instant_after(self.used_at, timeout.max(shortest)),
        });
        if self.retirement == Retirement::NotDue {
            // An HTTP/1 connection learns of its age from its next response.
            let due_at = earliest([idle_at, self.lifetime.ends_at.filter(|_| self.is_http2)]);
            if due_at.is_none_or(|at| at > now) || !self.has_had_requests {
                return Ok(due_at.filter(|at| *at > now));
            }
            (self.retirement, self.used_at) = (Retirement::Due, now);
        }
        // Hyper would wait for ever for a frozen HTTP/2 peer to acknowledge the end.
        let since = if is_busy || !self.is_http2 { now } else { self.used_at.max(self.heard_at) };
        let given_up_at = instant_after(since, self.patience);
        if given_up_at <= now {
            Err(io::ErrorKind::UnexpectedEof.into())
        } else {
            Ok(Some(given_up_at))
        }
    }

    /// Says, once, that hyper is to end the connection gracefully.
    pub(super) fn take_retirement(&mut self) -> bool {
        let is_due = self.retirement == Retirement::Due;
        if is_due {
            self.retirement = Retirement::Begun;
        }
        is_due
    }

    /// Whether the next HTTP/1 response is to be the last.
    pub(super) fn wants_to_close(&self) -> bool {
        self.stopping_until.is_some()
            || self.lifetime.ends_at.is_some_and(|at| at <= Instant::now())
    }
}
