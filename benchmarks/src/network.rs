//! avro-ipc's servers and channels for each transport and twist, with default settings.

use std::time::Duration;

use anyhow::Result;
use avro_ipc::layer::{Next, RpcLayer, from_fn};
use avro_ipc::{Channel, Request, Responder};
use avro_ipc_transports::{ClientTls, Connector, Retries, Server, ServerTls};
use benchmark_harness::{Rpc, Scenario, Transport, Twist, scratch};
use tower::ServiceBuilder;

/// About twice what a call of the hedging workloads takes.
const HEDGE_AFTER: Duration = Duration::from_millis(20);

/// Spawns the server and returns its URL, or several with commas between.
pub(crate) async fn serve(rpc: Rpc, mut service: Responder) -> Result<String> {
    if rpc.twist == Some(Twist::Layers) {
        service = service.layer(five_layers());
    }
    let mut urls = Vec::new();
    for _ in 0..if rpc.twist == Some(Twist::Balanced) { 2 } else { 1 } {
        let mut builder = Server::builder();
        if rpc.transport.is_encrypted() {
            let (certificate, key) = scratch::certificate_and_key()?;
            builder = builder.tls(ServerTls::from_files(certificate, key)?);
        }
        let server = builder.bind(&listening_url(rpc.transport)?).await?;
        urls.push(server.url().to_owned());
        tokio::spawn(server.serve(service.clone()));
    }
    Ok(urls.join(","))
}

/// Connects to `url`, or for the in-memory transport to the service that `local` makes.
pub(crate) async fn connect(
    rpc: Rpc,
    url: &str,
    local: impl FnOnce() -> Responder,
) -> Result<Channel> {
    if rpc.transport == Transport::Memory {
        return Ok(Channel::in_memory(local()));
    }
    let mut connector = Connector::new();
    if rpc.transport.is_encrypted() {
        connector = connector.tls(ClientTls::new().ca_file(scratch::certificate_and_key()?.0)?);
    }
    if rpc.scenario() == Some(Scenario::Pauses { hedged: true }) {
        connector = connector.retries(Retries::default().hedge_after(HEDGE_AFTER));
    }
    Ok(match rpc.twist {
        Some(Twist::Balanced | Twist::OpenLoop(Scenario::Pauses { .. })) => {
            connector.balance(url.split(','))?
        }
        Some(Twist::Layers) => connector.connect(url).await?.layer(five_layers()),
        _ => connector.connect(url).await?,
    })
}

fn listening_url(transport: Transport) -> Result<String> {
    let scheme = match transport {
        Transport::Tcp | Transport::Memory => "netty",
        Transport::Tls => "netty+tls",
        Transport::Http => "http",
        Transport::Https => "https",
        Transport::Grpc => "grpc",
        Transport::Sasl => "avro",
        Transport::Socket => "socket",
        Transport::Deflate => return Ok("netty://127.0.0.1:0?compression=deflate".into()),
        Transport::Unix => {
            let path = scratch::path("shop.sock")?;
            // An earlier server was killed, and so left its socket behind.
            let _ = std::fs::remove_file(&path);
            return Ok(format!("netty+unix://{}", path.display()));
        }
    };
    Ok(format!("{scheme}://127.0.0.1:0"))
}

/// Five closures that only pass the call on.
fn five_layers() -> impl RpcLayer {
    let pass = || from_fn(|request: Request, next: Next| async move { next.run(request).await });
    ServiceBuilder::new().layer(pass()).layer(pass()).layer(pass()).layer(pass()).layer(pass())
}
