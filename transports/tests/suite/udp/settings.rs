//! Where a server may listen, and the settings that mean nothing to UDP.

use std::time::Duration;

use avro_ipc::Limits;
use avro_ipc_transports::{ClientTls, Connector, Server};

use super::UDP;
use crate::support::lab::Journal;
use crate::support::pki::TRUSTED;
use crate::support::rig::{NETTY, Rig};
use crate::support::{assert_mentions, soon};

#[tokio::test]
async fn a_server_stays_on_loopback_unless_its_network_is_trusted() {
    for url in ["udp://0.0.0.0:0", "udp://[::]:0", "udp://192.0.2.1:0"] {
        let error = Server::bind(url).await.unwrap_err();
        assert_mentions(&error, &["forged", "?network=trusted", "ServerBuilder::trusted_network"]);
    }
    let mistyped = Server::bind("udp://127.0.0.1:0?network=trusted-not").await.unwrap_err();
    assert_mentions(&mistyped, &["its only option is network=trusted"]);

    let by_setting = Server::builder().trusted_network().bind("udp://localhost:0").await;
    for server in [by_setting, Server::bind("udp://127.0.0.1:0?network=trusted").await] {
        let rig = Rig::serving(server.unwrap(), |journal| journal.server().into());
        assert_eq!(rig.client().await.work(1, 0).await.unwrap(), 1);
    }
}

#[tokio::test]
async fn settings_that_udp_cannot_use_are_errors() {
    let spinning = Limits { busy_poll: Duration::from_micros(50), ..Limits::default() };
    for (connector, setting) in [
        (Connector::new().tls(ClientTls::new()), "TLS"),
        (Connector::new().header("a", "b").unwrap(), "HTTP header"),
        (Connector::new().limits(spinning), "busy_poll"),
        (Connector::new().socket_options(|_| Ok(())), "socket option"),
    ] {
        assert_mentions(&connector.connect_lazy(UDP).unwrap_err(), &[setting, "cannot use it"]);
    }
    let (builder, second) = (Server::builder, Duration::from_secs(1));
    for (builder, url, setting) in [
        (builder().tls(TRUSTED.issue("127.0.0.1").server()), UDP, "TLS"),
        (builder().idle_timeout(second), UDP, "idle timeout"),
        (builder().max_connection_age(second), UDP, "connection age"),
        (builder().limits(spinning), UDP, "busy_poll"),
        (builder().socket_options(|_| Ok(())), UDP, "socket option"),
        (builder().trusted_network(), NETTY, "trusted network"),
    ] {
        let serving = builder.bind(url).await.unwrap().serve(Journal::default().server());
        assert_mentions(&soon(serving).await.unwrap_err(), &[setting, "cannot use it"]);
    }
    let open = async || Ok(tokio::io::duplex(1).0);
    let error = Connector::new().connect_with(UDP, open).await.unwrap_err();
    assert_mentions(&error, &["cannot use a stream"]);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    assert_mentions(&builder().listener(UDP, listener).unwrap_err(), &["from streams"]);
}
