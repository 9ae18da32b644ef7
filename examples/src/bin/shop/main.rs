//! Three services on one port, behind a JSON front. Traces go to standard output.
//!
//! ```sh
//! shop netty://127.0.0.1:65111 127.0.0.1:8080 &
//! curl -H 'authorization: first-token' --json '{"customer": "first", "sku": "tea", "count": 2}' localhost:8080/orders
//! avro-ipc call netty://127.0.0.1:65111 price '{"sku": "tea"}' --service com.example.shop.Catalog
//! ```

mod auth;
mod front;
mod services;

use std::sync::Arc;

use avro_ipc::Router;
use avro_ipc::layer::from_fn;
use avro_ipc_transports::{Connector, Server};
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::prelude::*;

use crate::protocols::{
    CatalogClient, CatalogServer, InventoryClient, InventoryServer, OrdersClient, OrdersServer,
};
use crate::services::{Checkout, PriceList, Shelves};

mod protocols {
    include!(concat!(env!("OUT_DIR"), "/shop.rs"));
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [url, front_address] = &arguments[..] else {
        return Err("usage: shop URL FRONT_ADDRESS".into());
    };
    let exporter = opentelemetry_stdout::SpanExporter::default();
    let traces = SdkTracerProvider::builder().with_simple_exporter(exporter).build();
    tracing_subscriber::registry()
        .with(LevelFilter::INFO)
        .with(tracing_subscriber::fmt::layer().with_writer(std::io::stderr))
        .with(tracing_opentelemetry::layer().with_tracer(traces.tracer("shop")))
        .init();

    let server = Server::bind(url).await?;
    let channel = Connector::new().connect_lazy(server.url())?;
    // The other two could move to servers of their own, and only these lines would change.
    let checkout = Checkout {
        catalog: Arc::new(CatalogClient::new(channel.clone())),
        inventory: Arc::new(InventoryClient::new(channel.clone().metadata(auth::KEY, auth::STAFF))),
    };
    let services = Router::new()
        .route(CatalogServer::new(PriceList))
        .route(InventoryServer::new(Shelves::with([("tea", 10), ("cup", 3)])))
        .route(OrdersServer::new(checkout))
        .layer(from_fn(auth::authorize));

    let health = server.health();
    let listener = tokio::net::TcpListener::bind(front_address).await?;
    println!("listening on {} and http://{}", server.url(), listener.local_addr()?);
    let front = axum::serve(listener, front::routes(OrdersClient::new(channel), health.clone()));
    // The front stops first, since its last requests still need the services.
    let front = front.with_graceful_shutdown(async move {
        _ = tokio::signal::ctrl_c().await;
        health.set_ready(false);
    });
    let mut front_ended = Ok(());
    server.serve_until(services, async { front_ended = front.await }).await?;
    Ok(front_ended?)
}
