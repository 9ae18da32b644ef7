//! What handlers and layers see of a client's protocol and of its HTTP request.

use std::net::SocketAddr;

use avro_ipc::layer::from_fn;
use avro_ipc::schema::md5;
use avro_ipc::server::Acceptor;
use avro_ipc::{Context, Limits, Responder};
use avro_ipc_transports::{Connector, HttpService};
use axum::extract::ConnectInfo;
use tokio::net::TcpListener;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::support::lab::{Journal, LabClient, LabServer};
use crate::support::raw::{RawPeer, handshake, request};
use crate::support::rig::{HTTP, HTTPS, NETTY, Rig};
use crate::support::{eventually, soon};

/// The lab, and the context of each call that it gets.
fn watched() -> (Responder, UnboundedReceiver<Context>) {
    let (sender, contexts) = unbounded_channel();
    let watch = from_fn(move |request, next| {
        sender.send(request.context().clone()).unwrap();
        next.run(request)
    });
    (Journal::default().server().layer(watch), contexts)
}

#[tokio::test]
async fn the_protocol_and_its_true_hash_are_shown() {
    const OLD: &str =
        r#"{"protocol": "Old", "messages": {"whoami": {"request": [], "response": "null"}}}"#;
    let (service, mut contexts) = watched();
    let rig = Rig::with(NETTY, Limits::default(), |_| service).await;
    let (old, lab) = (md5(OLD.as_bytes()), LabServer::protocol().md5());
    for (hash, text, expected) in [
        (lab, None, ("test.Lab", lab)),
        (lab, Some(OLD), ("Old", old)),
        (old, Some(OLD), ("Old", old)),
        (old, None, ("Old", old)),
    ] {
        let mut client = RawPeer::connect(rig.address()).await;
        client.send(1, &[handshake(hash, text, lab), request("whoami", |_| {})].concat()).await;
        let context = soon(contexts.recv()).await.unwrap();
        let peer = context.peer();
        assert_eq!((peer.protocol().unwrap().full_name(), peer.protocol_hash().unwrap()), expected);
        assert_eq!(peer.http_headers(), None);
    }
}

#[tokio::test]
async fn headers_are_shown_but_not_printed() {
    for url in [HTTP, HTTPS] {
        let (service, mut contexts) = watched();
        let rig = Rig::with(url, Limits::default(), |_| service).await;
        let connector = rig.connector().header("X-Key", "open sesame").unwrap();
        LabClient::new(connector.connect(&rig.url).await.unwrap()).echo("").await.unwrap();
        let context = contexts.recv().await.unwrap();
        assert_eq!(context.peer().http_headers().unwrap()["x-key"], "open sesame");
        let printed = format!("{context:?}");
        assert!(printed.contains("x-key") && !printed.contains("sesame"), "{printed}");
    }
}

/// Mounts `service` in axum, and gives its URL.
async fn mount(service: HttpService) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/rpc", listener.local_addr().unwrap());
    let app = axum::Router::new().route_service("/rpc", service).layer(axum::Extension(7_u8));
    let app = app.into_make_service_with_connect_info::<SocketAddr>();
    tokio::spawn(axum::serve(listener, app).into_future());
    url
}

#[tokio::test]
async fn the_extensions_of_axum_are_the_calls() {
    let (service, mut contexts) = watched();
    let url = mount(HttpService::new(service)).await;
    LabClient::new(Connector::new().connect(url).await.unwrap()).echo("").await.unwrap();
    let context = contexts.recv().await.unwrap();
    assert!(context.extensions().get::<ConnectInfo<SocketAddr>>().unwrap().ip().is_loopback());
    assert_eq!(context.extensions().get::<u8>(), Some(&7));
}

#[tokio::test]
async fn headers_are_charged_while_their_call_runs() {
    const SIZE: usize = 100_000;
    let (service, mut contexts) = watched();
    let acceptor = Acceptor::new(service, Limits::default());
    let url = mount(acceptor.clone().into()).await;
    let connector = Connector::new().header("X-Large", "x".repeat(SIZE)).unwrap();
    let call = tokio::spawn(LabClient::new(connector.connect(url).await.unwrap()).linger(1));
    soon(contexts.recv()).await.unwrap();
    let used = acceptor.budget().used();
    assert!((SIZE..2 * SIZE).contains(&used), "{used}");
    call.abort();
    eventually(|| acceptor.budget().used() < SIZE).await;
}
