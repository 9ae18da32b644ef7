//! The user service as it would be deployed: mutual TLS, Prometheus metrics, logs, a bound on
//! concurrent calls, and a graceful shutdown on SIGTERM.
//!
//! `microservice netty+tls://127.0.0.1:65111 127.0.0.1:9464 server.pem server.key clients-ca.pem`

use std::net::SocketAddr;

use avro_ipc::layer::Metrics;
use avro_ipc_transports::{Server, ServerTls};
use examples::users::{UserServiceServer, Users};
use metrics_exporter_prometheus::PrometheusBuilder;
use tower::limit::ConcurrencyLimitLayer;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [url, metrics, chain, key, client_ca] = &arguments[..] else {
        return Err("usage: microservice URL METRICS_ADDRESS CERTIFICATE KEY CLIENT_CA".into());
    };
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    PrometheusBuilder::new().with_http_listener(metrics.parse::<SocketAddr>()?).install()?;

    let service = UserServiceServer::new(Users::default())
        .layer(ConcurrencyLimitLayer::new(256))
        .layer(Metrics::server());
    let tls = ServerTls::from_files(chain, key)?.client_ca_file(client_ca)?;
    let server = Server::builder().tls(tls).bind(url).await?;
    let terminated = terminated()?;
    println!("listening on {}", server.url());
    server.serve_until(service, terminated).await?;
    println!("stopped");
    Ok(())
}

#[cfg(unix)]
fn terminated() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut signal = signal(SignalKind::terminate())?;
    Ok(async move { _ = signal.recv().await })
}

#[cfg(not(unix))]
fn terminated() -> std::io::Result<impl Future<Output = ()>> {
    Ok(async { _ = tokio::signal::ctrl_c().await })
}
