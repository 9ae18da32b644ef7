//! Settings hold in any order, and are never ignored.

use std::error::Error as _;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use avro_ipc::{ErrorKind, Limits};
use avro_ipc_transports::{Connector, HttpService, Server, socket2};
use tokio::net::{TcpSocket, TcpStream};

use crate::support::lab::{Journal, LabClient};
use crate::support::rig::{HTTP, NETTY, Rig};
use crate::support::{assert_mentions, soon};

#[tokio::test]
async fn a_timeout_holds_whether_the_limits_come_before_or_after_it() {
    let (rig, timeout) = (Rig::start(NETTY).await, Duration::from_secs(1000));
    for connector in [
        Connector::new().timeout(timeout).limits(Limits::default()),
        Connector::new().limits(Limits::default()).timeout(timeout),
    ] {
        let lab = LabClient::new(connector.connect(&rig.url).await.unwrap());
        assert!(lab.whoami().await.unwrap().remaining_millis.unwrap() > 900_000);
    }
}

#[tokio::test]
async fn a_setting_that_the_transport_cannot_use_is_an_error() {
    let spinning = Limits { busy_poll: Duration::from_micros(50), ..Limits::default() };
    let unix = "netty+unix:///unused";
    for (connector, url, setting) in [
        (Connector::new().header("authorization", "secret").unwrap(), NETTY, "HTTP header"),
        (Connector::new().limits(spinning), HTTP, "busy_poll"),
        (Connector::new().resolver(async |_, _| Ok(Vec::new())), unix, "resolver"),
        (Connector::new().socket_options(|_| Ok(())), unix, "socket option"),
    ] {
        let error = connector.connect_lazy(url).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert_mentions(&error, &[setting, "cannot use it"]);
    }
    let server = Server::builder().limits(spinning).bind(HTTP).await.unwrap();
    assert_mentions(&server.serve(Journal::default().server()).await.unwrap_err(), &["busy_poll"]);
    HttpService::with_limits(Journal::default().server(), spinning).unwrap_err();
}

#[tokio::test]
async fn socket_options_are_set_after_ours_on_every_socket() {
    let sockets = Arc::new(AtomicUsize::new(0));
    let seen = sockets.clone();
    let count = move |socket: &socket2::Socket| {
        assert!(socket.tcp_nodelay()? && socket.keepalive()?);
        seen.fetch_add(1, SeqCst);
        Ok(())
    };
    let server = Server::builder().socket_options(count.clone()).bind(NETTY).await.unwrap();
    let rig = Rig::serving(server, |journal| journal.server().into());
    let source: SocketAddr = "127.0.0.7:0".parse().unwrap();
    let connector = Connector::new()
        .socket_options(move |socket| count(socket).and(socket.bind(&source.into())));
    let lab = LabClient::new(connector.connect(&rig.url).await.unwrap());
    assert!(lab.whoami().await.unwrap().address.unwrap().starts_with("127.0.0.7:"));
    assert_eq!(sockets.load(SeqCst), 2);

    let failing = Connector::new().socket_options(|_| Err(io::ErrorKind::Unsupported.into()));
    let error = failing.connect(&rig.url).await.unwrap_err();
    let source = error.source().unwrap().downcast_ref::<io::Error>().unwrap();
    assert_eq!(source.kind(), io::ErrorKind::Unsupported);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn an_address_that_swallows_packets_does_not_hold_up_the_next() {
    // A listener whose queue is full drops further attempts without a word.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let (full, rig) = (socket.listen(0).unwrap(), Rig::start(NETTY).await);
    let addresses = vec![full.local_addr().unwrap(), rig.address().parse().unwrap()];
    let _filler = TcpStream::connect(addresses[0]).await.unwrap();
    let limits = Limits { connect_timeout: Duration::from_secs(3600), ..Limits::default() };
    let connector = Connector::new()
        .limits(limits)
        .resolver(move |_, _| std::future::ready(Ok(addresses.clone())));
    let lab = LabClient::new(soon(connector.connect("netty://service.test:7")).await.unwrap());
    assert_eq!(lab.work(1, 0).await.unwrap(), 1);
}
