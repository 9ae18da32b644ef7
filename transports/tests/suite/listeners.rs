//! Several addresses at once, listeners that the user brings, and Unix socket files.

use avro_ipc::Limits;
use avro_ipc_transports::{Connector, Server};
use tokio::net::TcpListener;

use crate::support::assert_mentions;
use crate::support::lab::LabClient;
use crate::support::pki::TRUSTED;
use crate::support::rig::{HTTP, NETTY, Rig, connector};

#[tokio::test]
async fn one_service_listens_on_several_transports() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let builder = Server::builder().tls(TRUSTED.issue("127.0.0.1").server());
    let mut server = builder.listener("netty+tls://any:0", listener).unwrap();
    for url in [NETTY, HTTP, "avro://localhost:0"] {
        server = server.also_bind(url).await.unwrap();
    }
    let urls: Vec<_> = server.urls().map(str::to_owned).collect();
    let rig = Rig::serving(server, |journal| journal.server().into());
    for (id, url) in (0..).zip(urls) {
        LabClient::new(connector(&url).connect(&url).await.unwrap()).work(id, 0).await.unwrap();
    }
    assert_eq!(rig.journal.finished(), [0, 1, 2, 3]);
}

#[tokio::test]
async fn a_taken_address_and_an_impossible_limit_are_errors() {
    let rig = Rig::start(NETTY).await;
    assert_mentions(
        &Server::bind(&rig.url).await.unwrap_err(),
        &["cannot listen on", rig.address()],
    );
    let limits = Limits { max_in_flight: 0, ..Limits::default() };
    assert_mentions(
        &Server::builder().limits(limits).bind(NETTY).await.unwrap_err(),
        &["max_in_flight"],
    );
    assert_mentions(
        &Connector::new().limits(limits).connect_lazy(&rig.url).unwrap_err(),
        &["max_in_flight"],
    );
}

#[cfg(unix)]
#[tokio::test]
async fn only_a_stale_socket_file_is_replaced() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("rpc");
    let url = format!("netty+unix://{}", path.display());
    drop(std::os::unix::net::UnixListener::bind(&path).unwrap());
    let mut rig = Rig::start(&url).await;
    Server::bind(&url).await.unwrap_err();
    assert_eq!(rig.client().await.work(1, 0).await.unwrap(), 1);
    rig.stop().await.unwrap();
    assert!(!path.exists());

    std::fs::write(&path, "precious").unwrap();
    Server::bind(&url).await.unwrap_err();
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "precious");
}
