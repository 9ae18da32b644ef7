//! What happened in a run. Times count from its beginning.

use std::cell::RefCell;
use std::time::Duration;

use avro_ipc::Error;
use avro_ipc::proto::balance::EjectionReason;
use bytes::Bytes;

use crate::network::Fault;
use crate::scenario::Scenario;

#[derive(Default)]
pub(crate) struct History {
    pub(crate) calls: Vec<CallRecord>,
    pub(crate) connections: Vec<ConnectionRecord>,
    /// When each client's `close` returned, and with what.
    pub(crate) closes: Vec<Option<(Duration, Result<(), Error>)>>,
    /// When a client ejected a server, or with `None` took it back.
    pub(crate) ejections: Vec<(Duration, usize, Option<EjectionReason>)>,
    pub(crate) drained_at: Option<Duration>,
    pub(crate) trace: Option<Vec<String>>,
}

#[derive(Clone, Default)]
pub(crate) struct CallRecord {
    /// The server that each attempt was for, and when it began.
    pub(crate) attempts: Vec<(usize, Duration)>,
    /// The connection of its last attempt.
    pub(crate) connection: Option<usize>,
    /// When a socket last took its first byte.
    pub(crate) written_at: Option<Duration>,
    /// When a server had read it.
    pub(crate) taken_at: Option<Duration>,
    /// When its handler started, each time that it did.
    pub(crate) runs: Vec<Duration>,
    /// Whether the server of its last attempt turned it away as too late.
    pub(crate) is_shed: bool,
    pub(crate) cancelled_at: Option<Duration>,
    pub(crate) ended_at: Duration,
    /// `None` if its future was dropped.
    pub(crate) result: Option<Result<Bytes, Error>>,
}

#[derive(Default)]
pub(crate) struct ConnectionRecord {
    /// Calls, in the order in which the client queued them and the server started them.
    pub(crate) submitted: Vec<usize>,
    pub(crate) started: Vec<usize>,
    pub(crate) most_running: usize,
    pub(crate) fault: Option<Fault>,
    /// Whether it ended while the client still took calls for it.
    pub(crate) has_ended_unannounced: bool,
    /// When the server's host learnt that the client had closed, if its socket was still open.
    pub(crate) hung_up_at: Option<Duration>,
}

thread_local!(static HISTORY: RefCell<History> = RefCell::default());

pub(crate) fn begin(scenario: &Scenario, is_traced: bool) {
    HISTORY.set(History {
        calls: vec![CallRecord::default(); scenario.calls.len()],
        closes: vec![None; scenario.clients.len()],
        trace: is_traced.then(Vec::new),
        ..History::default()
    });
}

pub(crate) fn take() -> History {
    HISTORY.take()
}

pub(crate) fn record<T>(change: impl FnOnce(&mut History) -> T) -> T {
    HISTORY.with_borrow_mut(change)
}

pub(crate) fn call(id: usize, change: impl FnOnce(&mut CallRecord)) {
    record(|history| change(&mut history.calls[id]));
}

pub(crate) fn connection(id: usize, change: impl FnOnce(&mut ConnectionRecord)) {
    record(|history| change(&mut history.connections[id]));
}

pub(crate) fn add_connection() -> usize {
    record(|history| {
        history.connections.push(ConnectionRecord::default());
        history.connections.len() - 1
    })
}

impl History {
    pub(crate) fn trace(&self) -> String {
        self.trace.as_deref().unwrap_or_default().join("\n")
    }
}

/// Adds a line to the trace. Only a run that is repeated for its trace pays for the text.
macro_rules! trace {
    ($($text:tt)*) => {
        $crate::history::record(|history| {
            if let Some(trace) = &mut history.trace {
                let seconds = $crate::executor::elapsed().as_secs_f64();
                trace.push(format!("{seconds:11.6} {}", format_args!($($text)*)));
            }
        })
    };
}
pub(crate) use trace;
