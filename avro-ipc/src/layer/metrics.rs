//! A layer that records calls through the `metrics` crate.

use std::time::Instant;

use metrics::{Gauge, Label, gauge, histogram};
use tower::Layer;

use super::{Next, RpcService};
use crate::Status;
use crate::lock;
use crate::span::{Ending, Method, SYSTEM, Side};

/// Records calls through the `metrics` crate.
///
/// | Name, after `rpc.client.` or `rpc.server.` | Kind | Holds |
/// |---|---|---|
/// | `call.duration` | histogram | seconds, also by `rpc.status_code` and, for a failure, `error.type` |
/// | `request.size`, `response.size` | histogram | bytes of the encoded values |
/// | `active_calls` | gauge | calls in flight |
/// | `queue.duration` | histogram | on a server, seconds from a call's arrival to the start of its handler |
///
/// All have the labels `rpc.system.name` and `rpc.method`, and on a client `server.address` and
/// `server.port`. They come from this side's protocol and settings, so a peer cannot add series.
#[derive(Clone, Copy, Debug)]
pub struct Metrics {
    side: Side,
    duration: &'static str,
    request_size: &'static str,
    response_size: &'static str,
    active: &'static str,
}

macro_rules! named {
    ($variant:ident, $side:literal) => {
        Metrics {
            side: Side::$variant,
            duration: concat!("rpc.", $side, ".call.duration"),
            request_size: concat!("rpc.", $side, ".request.size"),
            response_size: concat!("rpc.", $side, ".response.size"),
            active: concat!("rpc.", $side, ".active_calls"),
        }
    };
}

impl Metrics {
    /// The layer for a [`Channel`](crate::Channel).
    pub fn client() -> Self {
        named!(Client, "client")
    }

    /// The layer for a [`Responder`](crate::Responder).
    pub fn server() -> Self {
        named!(Server, "server")
    }
}

impl<S: RpcService> Layer<S> for Metrics {
    type Service = Next;

    fn layer(&self, inner: S) -> Next {
        let (names, inner) = (*self, inner.into_next());
        Next::new(move |request| {
            let mut labels = vec![
                Label::new("rpc.system.name", SYSTEM),
                Label::new("rpc.method", Method::of(&request).to_string()),
            ];
            if let (Side::Client, Some(server)) = (names.side, &request.context().server) {
                labels.push(Label::new("server.address", server.host.clone()));
                labels.extend(server.port.map(|port| Label::new("server.port", port.to_string())));
            }
            histogram!(names.request_size, labels.clone()).record(request.size() as f64);
            let mut call = Running::start(names, labels);
            let context = request.context();
            let arrival = context
                .received_at()
                .filter(|_| names.side == Side::Server)
                .zip(context.call.get().cloned());
            let reply = inner.run(request);
            Box::pin(async move {
                let result = reply.await;
                call.ending = Ending::of(names.side, result.as_ref());
                if let Some((received_at, state)) = arrival {
                    // A call that never came to its handler has waited until now.
                    let until = lock(&state.shared).started_at;
                    let waited = until.unwrap_or_else(tokio::time::Instant::now) - received_at;
                    histogram!("rpc.server.queue.duration", call.labels.clone()).record(waited);
                }
                if let Ok(reply) = &result {
                    histogram!(names.response_size, call.labels.clone())
                        .record(reply.size() as f64);
                }
                result
            })
        })
    }
}

/// Records the end of a call when dropped, so that abandoned and panicking ones count too.
struct Running {
    duration: &'static str,
    labels: Vec<Label>,
    active: Gauge,
    started: Instant,
    ending: Ending,
}

impl Running {
    fn start(names: Metrics, labels: Vec<Label>) -> Self {
        let active = gauge!(names.active, labels.clone());
        active.increment(1);
        Self {
            duration: names.duration,
            labels,
            active,
            started: Instant::now(),
            ending: Status::Cancelled.into(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.active.decrement(1);
        let mut labels = std::mem::take(&mut self.labels);
        labels.push(Label::new("rpc.status_code", self.ending.status_code));
        labels.extend(self.ending.error_type.map(|it| Label::new("error.type", it)));
        histogram!(self.duration, labels).record(self.started.elapsed());
    }
}
