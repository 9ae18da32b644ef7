//! Hooks for socket options, the settings that a transport refuses, and the sources of their errors.

use crate::direct::Own;
use std::error::Error as _;
use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::support::lab::{Journal, LabClient};
use crate::support::rig::{HTTP, NETTY, Rig, TLS};
use avro_ipc::{Channel, Limits, Request};
use avro_ipc_transports::{ClientTls, Connector, Server, socket2};
use tower::service_fn;

#[tokio::test]
async fn balance_transceivers_refuses_settings_that_it_cannot_use() {
    let spinning = Limits { busy_poll: Duration::from_micros(50), ..Limits::default() };
    let ignored: Vec<_> = [
        ("tls", Connector::new().tls(ClientTls::new())),
        ("header", Connector::new().header("authorization", "x").unwrap()),
        ("resolver", Connector::new().resolver(async |_, _| Ok(Vec::new()))),
        ("socket_options", Connector::new().socket_options(|_| Ok(()))),
        ("handshake_metadata", Connector::new().handshake_metadata("token", "x")),
        ("busy_poll", Connector::new().limits(spinning)),
    ]
    .into_iter()
    .filter(|(_, it)| it.balance_transceivers([Own::lab(&Journal::default())]).is_ok())
    .map(|(name, _)| name)
    .collect();
    assert!(ignored.is_empty(), "{ignored:?}");
}

#[tokio::test]
async fn balance_transceivers_refuses_an_empty_list() {
    Connector::new().balance([""; 0]).unwrap_err();
    Connector::new().balance_transceivers([]).unwrap_err();
}

#[tokio::test]
async fn settings_on_every_url() {
    let spinning = Limits { busy_poll: Duration::from_micros(50), ..Limits::default() };
    for scheme in ["netty", "netty+tls", "netty+unix", "http", "https", "avro", "socket"] {
        let url = format!(
            "{scheme}://{}",
            if scheme == "netty+unix" { "/unused" } else { "127.0.0.1:1" }
        );
        let (http, tcp) = (scheme.starts_with("http"), scheme != "netty+unix");
        let base = || crate::support::rig::connector(&url);
        for (connector, usable) in [
            (base().tls(crate::support::pki::TRUSTED.client()), crate::support::rig::has_tls(&url)),
            (base().header("a", "b").unwrap(), http),
            (base().limits(spinning), !http),
            (base().resolver(async |_, _| Ok(Vec::new())), tcp),
            (base().socket_options(|_| Ok(())), tcp),
        ] {
            assert_eq!(connector.connect_lazy(&url).is_ok(), usable, "{url}");
            assert_eq!(connector.balance([&url]).is_ok(), usable, "{url}");
        }
    }
}

#[tokio::test]
async fn a_tcp_listener_is_refused_for_a_unix_url() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    Server::builder().listener("netty+unix:///unused", listener).unwrap_err();
}

#[tokio::test]
async fn a_hook_may_set_an_option_that_only_an_unbound_socket_takes() {
    if std::net::TcpListener::bind("[::1]:0").is_err() {
        panic!("no IPv6 loopback here");
    }
    let builder = Server::builder().socket_options(|socket| socket.set_only_v6(true));
    let rig = Rig::serving(builder.bind("netty://[::1]:0").await.unwrap(), |it| it.server().into());
    let lab = LabClient::new(Connector::new().connect_lazy(&rig.url).unwrap());
    lab.work(1, 0).timeout(Duration::from_secs(3)).await.unwrap();
}

#[tokio::test]
async fn a_hook_has_the_last_word_on_a_listener() {
    let first = Arc::new(Mutex::new(None::<socket2::Socket>));
    let kept = first.clone();
    let builder = Server::builder().socket_options(move |socket| {
        *kept.lock().unwrap() = Some(socket.try_clone()?);
        socket.set_reuse_address(false)
    });
    let _server = builder.bind(NETTY).await.unwrap();
    assert!(!first.lock().unwrap().as_ref().unwrap().reuse_address().unwrap());
}

#[tokio::test]
async fn two_hooks_both_run() {
    let (rig, count) = (Rig::start(NETTY).await, Arc::new(AtomicUsize::new(0)));
    let seen = count.clone();
    let hook = move |_: &socket2::Socket| {
        seen.fetch_add(1, SeqCst);
        Ok(())
    };
    Connector::new()
        .socket_options(hook.clone())
        .socket_options(hook)
        .connect(&rig.url)
        .await
        .unwrap();
    assert_eq!(count.load(SeqCst), 2);
}

#[tokio::test]
async fn a_failing_hook_fails_the_bind_with_its_source() {
    let builder = Server::builder().socket_options(|_| Err(io::Error::other("mine")));
    let error = builder.bind(NETTY).await.unwrap_err();
    assert_eq!(error.source().unwrap().to_string(), "mine");
}

#[tokio::test]
async fn happy_eyeballs_passes_refusing_addresses_on_every_transport() {
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    for url in [NETTY, HTTP, "avro://127.0.0.1:0"] {
        let rig = Rig::start(url).await;
        let mut addresses: Vec<SocketAddr> = vec![closed.local_addr().unwrap(); 50];
        addresses.push(rig.address().parse().unwrap());
        let connector =
            Connector::new().resolver(move |_, _| std::future::ready(Ok(addresses.clone())));
        LabClient::new(connector.connect(&rig.url).await.unwrap()).work(1, 0).await.unwrap();
    }
    let none = Connector::new().resolver(async |_, _| Ok(Vec::new()));
    crate::support::assert_mentions(&none.connect(NETTY).await.unwrap_err(), &["no address"]);
}

fn chain(error: &(dyn std::error::Error + 'static)) -> Vec<String> {
    std::iter::successors(Some(error), |&it| it.source()).map(|it| it.to_string()).collect()
}

#[tokio::test]
async fn a_bad_certificate_has_the_tls_error_as_a_source() {
    let rig = Rig::start(TLS).await;
    let tls = crate::support::pki::TRUSTED.client().server_name("other.test");
    let error = Connector::new().tls(tls).connect(&rig.url).await.unwrap_err();
    type Tls = avro_ipc_transports::rustls::Error;
    let found = std::iter::successors(error.source(), |&it| it.source()).any(|it| {
        let inner = it.downcast_ref::<io::Error>().and_then(|io| io.get_ref());
        it.is::<Tls>() || inner.is_some_and(|it| it.is::<Tls>())
    });
    assert!(found, "{:?}", chain(&error));
}

#[tokio::test]
async fn a_layers_error_is_the_source_of_the_calls() {
    let service =
        service_fn(async |_: Request| Err::<avro_ipc::Reply, _>(io::Error::other("mine")));
    let error = LabClient::new(Channel::from_service(service)).work(1, 0).await.unwrap_err();
    assert!(error.source().unwrap().is::<io::Error>());
}
