//! A W3C `traceparent` and the caller's deadline, passed from a client through one service to another.

use std::time::Duration;

use avro_ipc::layer::{Next, from_fn};
use avro_ipc::{Context, Error, Reply, Request, Responder, SystemError};
use avro_ipc_transports::{Server, connect};
use tracing::Instrument;

tokio::task_local! {
    static TRACE_ID: u128;
}

/// On a client: sends the current trace, as the parent of a new span.
async fn inject(mut request: Request, next: Next) -> Result<Reply, Error> {
    if let Ok(trace_id) = TRACE_ID.try_get() {
        let parent = format!("00-{trace_id:032x}-{:016x}-01", fastrand::u64(1..));
        request.metadata_mut().insert("traceparent", parent);
    }
    next.run(request).await
}

/// On a server: runs the handler in the caller's trace, or else in a new one.
async fn extract(request: Request, next: Next) -> Result<Reply, Error> {
    let parent = request.metadata().get_str("traceparent");
    let trace_id =
        parent.and_then(|parent| u128::from_str_radix(parent.split('-').nth(1)?, 16).ok());
    let trace_id = trace_id.unwrap_or_else(|| fastrand::u128(1..));
    let span = tracing::info_span!("trace", id = %format_args!("{trace_id:032x}"));
    TRACE_ID.scope(trace_id, next.run(request)).instrument(span).await
}

#[avro_ipc::service(namespace = "com.example")]
trait Hop {
    /// The trace that each service from here on has seen.
    async fn traces(&self, cx: &Context) -> Result<Vec<String>, SystemError>;
}

struct Relay(Option<HopClient>);

impl Hop for Relay {
    async fn traces(&self, cx: &Context) -> Result<Vec<String>, SystemError> {
        tracing::info!(remaining = ?cx.remaining(), "handling");
        let mut traces = vec![format!("{:x}", TRACE_ID.get())];
        if let Some(next) = &self.0 {
            traces.extend(next.traces().deadline(cx.deadline()).await?);
        }
        Ok(traces)
    }
}

async fn start(service: Responder) -> Result<HopClient, Error> {
    let server = Server::bind("netty://127.0.0.1:0").await?;
    let url = server.url().to_owned();
    tokio::spawn(server.serve(service));
    Ok(HopClient::new(connect(url).await?.layer(from_fn(inject))))
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    tracing_subscriber::fmt::init();
    let back = start(HopServer::new(Relay(None)).layer(from_fn(extract))).await?;
    let front = start(HopServer::new(Relay(Some(back))).layer(from_fn(extract))).await?;
    let traces = TRACE_ID.scope(0xc0ffee, front.traces().timeout(Duration::from_secs(10))).await?;
    println!("both hops saw {traces:?}");
    Ok(())
}
