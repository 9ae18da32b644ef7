//! Each transport's client against each other transport's port.

use std::time::Duration;

use avro_ipc::{Error, ErrorKind, Limits};
use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::lab::LabClient;
use crate::support::raw::listen;
use crate::support::rig::{Rig, connector};
use crate::support::{assert_mentions, failure, soon};

const URLS: [&str; 10] = [
    "netty://HOST",
    "netty+tls://HOST",
    "netty://HOST?compression=deflate",
    "netty+tls://HOST?compression=deflate",
    "netty+tls://HOST?compression=deflate&order=encrypt-first",
    "http://HOST",
    "https://HOST",
    "avro://HOST",
    "socket://HOST",
    "yaq://HOST",
];

/// With time limits so long that only a prompt refusal ends the call before the test gives up.
async fn refusal(url: &str) -> Error {
    let never = Duration::from_secs(3600);
    let limits = Limits { call_timeout: never, handshake_timeout: never, ..Limits::default() };
    let lab = LabClient::new(connector(url).limits(limits).connect_lazy(url).unwrap());
    failure(soon(lab.work(1, 0)).await)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_wrong_pair_fails_promptly_and_names_a_protocol() {
    for port in URLS {
        let rig = Rig::start(&port.replace("HOST", "127.0.0.1:0")).await;
        let others = URLS.into_iter().filter(|&client| client != port);
        let errors =
            join_all(others.map(async |client| {
                (client, refusal(&client.replace("HOST", rig.address())).await)
            }));
        for (client, error) in errors.await {
            let causes = ["this port speaks", "seems to speak", "does not speak"];
            let text = error.to_string();
            assert!(causes.iter().any(|cause| text.contains(cause)), "{client} on {port}: {text}");
            // Every server's notice is an HTTP response, which must not be taken at its face.
            let blames_http = text.contains("seems to speak HTTP");
            assert!(!blames_http || port.starts_with("http"), "{client} on {port}: {text}");
        }
        assert_eq!(rig.journal.started(), [0; 0]);
        assert_eq!(rig.client().await.work(2, 0).await.unwrap(), 2);
    }
}

#[tokio::test]
async fn a_foreign_server_is_named_by_its_first_bytes() {
    for (first_bytes, named) in [
        (&b"HTTP/1.1 400 Bad Request\r\n\r\n"[..], "HTTP (http:// or grpc://)"),
        (&[0x15, 3, 3, 0, 2, 2, 0x32], "TLS"),
        (&[0x78, 0x9c, 0x62, 0x60, 0x60, 0x60, 0x04, 0x62], "compression=deflate"),
        (b"\x02\x00\x00\x00\x11Wrong mechanism: ", "SASL (avro://)"),
        (b"\x00\x00\x00\x18\x00\x01\x00\x28java.io.EOFException", "socket://"),
        (b"SSH-2.0-\x1b[2J\r\n", r"began with "),
        (b"", "closed the connection during the handshake"),
    ] {
        let (listener, url) = listen().await;
        let server = async {
            let (mut socket, _) = listener.accept().await.unwrap();
            socket.read_exact(&mut [0; 48]).await.unwrap();
            socket.write_all(first_bytes).await.unwrap();
        };
        let (error, ()) = tokio::join!(refusal(&url), server);
        assert_mentions(&error, &[named]);
        assert!(!error.may_have_been_sent() && !error.to_string().contains('\u{1b}'));
        assert_eq!(error.kind() == ErrorKind::Malformed, !first_bytes.is_empty());
    }
}

#[tokio::test]
async fn another_sasl_mechanism_is_refused_by_name() {
    let rig = Rig::start("avro://127.0.0.1:0").await;
    let mut socket = tokio::net::TcpStream::connect(rig.address()).await.unwrap();
    socket.write_all(b"\0\0\0\0\x05PLAIN\0\0\0\x04\0a\0b").await.unwrap();
    let mut answer = Vec::new();
    soon(socket.read_to_end(&mut answer)).await.unwrap();
    assert_eq!(answer[0], 2);
    assert_eq!(&answer[5..], b"Wrong mechanism: PLAIN; only ANONYMOUS is supported");

    let (listener, url) = listen().await;
    let server = async {
        let (mut socket, _) = listener.accept().await.unwrap();
        socket.write_all(b"\x02\0\0\0\x1aWrong mechanism: ANONYMOUS").await.unwrap();
        socket
    };
    let url = url.replace("netty", "avro");
    let (error, _socket) = tokio::join!(refusal(&url), server);
    assert_mentions(&error, &["refused SASL ANONYMOUS: Wrong mechanism"]);
}
