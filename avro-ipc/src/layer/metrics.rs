//! A layer that records calls through the `metrics` crate.

use std::time::Instant;

use metrics::{Gauge, Label, gauge, histogram};
use tower::Layer;

use super::{Next, RpcService};
use crate::lock;
use crate::span::error_type;

/// Records calls through the `metrics` crate.
///
/// | Name, after `rpc.client.` or `rpc.server.` | Kind | Holds |
/// |---|---|---|
/// | `call.duration` | histogram | seconds, with an `outcome` label too |
/// | `request.size`, `response.size` | histogram | bytes of the encoded values |
/// | `active_calls` | gauge | calls in flight |
/// | `queue.duration` | histogram | on a server, seconds from a call's arrival to the start of its handler |
///
/// All have the labels `rpc.service` and `rpc.method`, which come from this side's protocol, so a
/// peer cannot add series.
#[derive(Clone, Copy, Debug)]
pub struct Metrics {
    duration: &'static str,
    request_size: &'static str,
    response_size: &'static str,
    active: &'static str,
}

macro_rules! named {
    ($side:literal) => {
        Metrics {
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
        named!("client")
    }

    /// The layer for a [`Responder`](crate::Responder).
    pub fn server() -> Self {
        named!("server")
    }
}

impl<S: RpcService> Layer<S> for Metrics {
    type Service = Next;

    fn layer(&self, inner: S) -> Next {
        let (names, inner) = (*self, inner.into_next());
        Next::new(move |request| {
            let labels = vec![
                Label::new("rpc.service", request.protocol().full_name().to_owned()),
                Label::new("rpc.method", request.message().name().to_owned()),
            ];
            histogram!(names.request_size, labels.clone()).record(request.size() as f64);
            let mut call = Running::start(names, labels);
            let context = request.context();
            let arrival = context.received_at().zip(context.call.get().cloned());
            let reply = inner.run(request);
            Box::pin(async move {
                let result = reply.await;
                call.outcome = error_type(result.as_ref()).unwrap_or("success");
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
    outcome: &'static str,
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
            outcome: "aborted",
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.active.decrement(1);
        let mut labels = std::mem::take(&mut self.labels);
        labels.push(Label::new("outcome", self.outcome));
        histogram!(self.duration, labels).record(self.started.elapsed());
    }
}
