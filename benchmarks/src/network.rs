//! avro-ipc's servers and channels for each transport and twist, with default settings.

use std::time::Duration;

use anyhow::Result;
use avro_ipc::layer::{Next, RpcLayer, from_fn};
use avro_ipc::{Channel, Limits, Request, Responder};
use avro_ipc_transports::{ClientTls, Connector, Server, ServerTls};
use benchmark_harness::{Rpc, Transport, Twist, scratch};
use tower::ServiceBuilder;

/// Spawns the server and returns its URL, or several with commas between.
pub(crate) async fn serve(rpc: Rpc, mut service: Responder) -> Result<String> {
    if rpc.twist == Some(Twist::Layers) {
        service = service.layer(five_layers());
    }
    let mut urls = Vec::new();
    for _ in 0..if rpc.twist == Some(Twist::Balanced) { 2 } else { 1 } {
        let mut builder = Server::builder().limits(limits(rpc));
        if is_encrypted(rpc) {
            let (certificate, key) = scratch::certificate_and_key()?;
            builder = builder.tls(ServerTls::from_files(certificate, key)?);
        }
        let server = builder.bind(&listening_url(rpc.transport)?).await?;
        urls.push(server.url().to_owned());
        tokio::spawn(server.serve(service.clone()));
    }
    Ok(urls.join(","))
}

pub(crate) async fn connect(rpc: Rpc, url: &str) -> Result<Channel> {
    if rpc.transport == Transport::Memory {
        return Ok(Channel::in_memory(crate::generated::service(rpc.handler)));
    }
    let mut connector = Connector::new().limits(limits(rpc));
    if is_encrypted(rpc) {
        connector = connector.tls(ClientTls::new().ca_file(scratch::certificate_and_key()?.0)?);
    }
    Ok(match rpc.twist {
        Some(Twist::Balanced) => connector.balance(url.split(','))?,
        Some(Twist::Layers) => connector.connect(url).await?.layer(five_layers()),
        _ => connector.connect(url).await?,
    })
}

fn limits(rpc: Rpc) -> Limits {
    match rpc.twist {
        Some(Twist::NoBusyPoll) => Limits { busy_poll: Duration::ZERO, ..Limits::default() },
        _ => Limits::default(),
    }
}

fn is_encrypted(rpc: Rpc) -> bool {
    matches!(rpc.transport, Transport::Tls | Transport::Https)
}

fn listening_url(transport: Transport) -> Result<String> {
    let scheme = match transport {
        Transport::Tcp | Transport::Memory => "netty",
        Transport::Tls => "netty+tls",
        Transport::Http => "http",
        Transport::Https => "https",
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

/// Two of tower's layers and three closures, none of which ever holds a call back.
fn five_layers() -> impl RpcLayer {
    let pass = || from_fn(|request: Request, next: Next| async move { next.run(request).await });
    ServiceBuilder::new()
        .layer(pass())
        .timeout(Duration::from_secs(30))
        .layer(pass())
        .concurrency_limit(1024)
        .layer(pass())
}
