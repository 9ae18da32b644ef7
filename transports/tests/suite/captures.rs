//! Conversations captured from Java 1.12.1, replayed against our server and our client.

use avro_ipc::proto::handshake::ClientHandshake;
use avro_ipc::proto::memory::MemoryBudget;
use avro_ipc::{Bytes, CallError, Context, Limits, Metadata, SystemError};
use avro_ipc_transports::{Connector, HttpService, Server};
use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tower::ServiceExt;

use crate::support::raw::{BOTH, RawPeer, pack};
use crate::support::{failure, soon};

avro_ipc::include_protocol!("tests/protocols/depot.avpr");

mod old {
    avro_ipc::include_protocol!("tests/protocols/depot-old.avpr");
}

struct Handlers;

impl Depot for Handlers {
    async fn echo(&self, _: &Context, text: String) -> Result<String, EchoError> {
        match text.as_str() {
            "refuse" => Err(Refused { code: 7 }.into()),
            "crash" => Err(SystemError::new("boom").into()),
            _ => Ok(text),
        }
    }

    async fn note(&self, _: &Context, _: i32) {}
}

/// The bytes that the client sent, and those that came back.
fn capture(name: &str) -> (Vec<u8>, Vec<u8>) {
    let text = std::fs::read_to_string(format!("tests/captures/{name}.hex")).unwrap();
    let direction = |arrow| {
        let lines = text.lines().filter_map(|line| line.split('#').next()?.strip_prefix(arrow));
        lines
            .flat_map(str::split_whitespace)
            .map(|hex| u8::from_str_radix(hex, 16).unwrap())
            .collect()
    };
    (direction('>'), direction('<'))
}

/// The messages in `bytes`, whatever their buffers.
async fn packs(bytes: &[u8]) -> Vec<(u32, Vec<u8>)> {
    let mut peer = RawPeer(tokio::io::join(bytes, tokio::io::sink()));
    let mut packs = Vec::new();
    while let Some(pack) = peer.receive().await {
        packs.push(pack);
    }
    packs
}

/// Cuts spec-framed `bytes` into its messages, each as `(framed, joined)`.
fn messages(mut bytes: &[u8]) -> Vec<(Vec<u8>, Vec<u8>)> {
    let mut messages = vec![(Vec::new(), Vec::new())];
    while let Some(length) = bytes.first_chunk().map(|word| u32::from_be_bytes(*word) as usize) {
        let buffer = bytes.split_off(..4 + length).unwrap();
        let (framed, joined) = messages.last_mut().unwrap();
        framed.extend(buffer);
        joined.extend(&buffer[4..]);
        messages.extend((length == 0).then(Default::default));
    }
    messages.pop();
    messages
}

/// Writes `bytes` as two reads of the other side, which runs on this same thread.
async fn write_split(stream: &mut DuplexStream, bytes: &[u8], at: usize) {
    let (first, second) = bytes.split_at(at.min(bytes.len()));
    stream.write_all(first).await.unwrap();
    for _ in 0..4 {
        tokio::task::yield_now().await;
    }
    stream.write_all(second).await.unwrap();
}

/// All that a fresh server answers to `request`.
async fn serve(url: &str, request: &[u8], split: usize) -> Vec<u8> {
    let (mut client, socket) = tokio::io::duplex(1 << 16);
    let server = Server::builder().incoming(url, stream::iter([Ok((socket, None))])).unwrap();
    let server = tokio::spawn(server.serve(DepotServer::new(Handlers)));
    write_split(&mut client, request, split).await;
    client.shutdown().await.unwrap();
    let mut answer = Vec::new();
    soon(client.read_to_end(&mut answer)).await.unwrap();
    soon(server).await.unwrap().unwrap();
    answer
}

#[tokio::test]
async fn our_server_answers_as_java_does_however_the_bytes_are_split() {
    for name in
        ["both", "none-both", "none-client", "one-way", "declared-error", "system-error", "ping"]
    {
        let (request, reply) = capture(&format!("netty-{name}"));
        let mut expected = packs(&reply).await;
        if name == "system-error" {
            // The wording is each server's own.
            expected[0].1.splice(7.., *b"\x08boom");
        }
        for split in 0..=request.len() {
            assert_eq!(
                packs(&serve("netty://java:1", &request, split).await).await,
                expected,
                "{name} at {split}"
            );
        }
    }
}

#[tokio::test]
async fn our_sasl_server_sends_the_very_bytes_of_java() {
    let (request, reply) = capture("sasl-anonymous");
    for split in 0..=request.len() {
        assert_eq!(serve("avro://java:1", &request, split).await, reply, "at {split}");
    }
}

#[tokio::test]
async fn our_http_service_answers_as_java_does() {
    let (requests, replies) = capture("http");
    let exchanges: Vec<_> = messages(&requests).into_iter().zip(messages(&replies)).collect();
    assert_eq!(exchanges.len(), 2);
    for ((request, _), (_, expected)) in exchanges {
        for split in 0..=request.len() {
            let chunks = [&request[..split], &request[split..]].map(Bytes::copy_from_slice);
            let body = stream::iter(chunks)
                .map(|chunk| std::io::Result::Ok(hyper::body::Frame::data(chunk)));
            let request = http::Request::post("/").body(StreamBody::new(body)).unwrap();
            let response =
                HttpService::new(DepotServer::new(Handlers)).oneshot(request).await.unwrap();
            let body = response.into_body().collect().await.unwrap().to_bytes();
            assert_eq!(messages(&body)[0].1, expected, "at {split}");
        }
    }
}

/// A channel to a server that answers each message with the next of `replies`, under the serial
/// that it was asked with.
async fn replaying(replies: Vec<Vec<u8>>, split: usize) -> avro_ipc::Channel {
    let open = move || {
        let ((ours, theirs), replies) = (tokio::io::duplex(1 << 16), replies.clone());
        tokio::spawn(async move {
            let mut server = RawPeer(theirs);
            for mut reply in replies {
                let (serial, _) = server.receive().await.unwrap();
                reply[..4].copy_from_slice(&serial.to_be_bytes());
                write_split(&mut server.0, &reply, split).await;
            }
            server.receive().await;
        });
        async { Ok(ours) }
    };
    Connector::new().connect_with("netty://java:1", open).await.unwrap()
}

/// Java's replies with their own buffers. Our client handshakes with a ping, so a reply that
/// holds both a handshake and a response becomes two.
fn replies(name: &str) -> Vec<Vec<u8>> {
    let (_, bytes) = capture(name);
    let mut rest = &bytes[..];
    let word =
        |rest: &mut &[u8]| u32::from_be_bytes(rest.split_off(..4).unwrap().try_into().unwrap());
    let mut replies = Vec::new();
    while !rest.is_empty() {
        let (serial, count) = (word(&mut rest), word(&mut rest));
        let mut buffers: Vec<&[u8]> = Vec::new();
        for _ in 0..count {
            let length = word(&mut rest) as usize;
            buffers.push(rest.split_off(..length).unwrap());
        }
        if count > 1 && !buffers[0].is_empty() {
            replies.push(pack(serial, &[std::mem::take(&mut buffers[0])]));
        }
        replies.push(pack(serial, &buffers));
    }
    replies
}

#[tokio::test]
async fn our_client_reads_what_java_sends_however_the_bytes_are_split() {
    for split in 0..380 {
        let channel = |name| replaying(replies(name), split);
        for name in ["netty-none-both", "netty-none-client"] {
            let depot = old::DepotClient::new(channel(name).await);
            assert_eq!(depot.echo("hi").await.unwrap(), "hi", "{name} at {split}");
        }
        let depot = DepotClient::new(channel("netty-both").await);
        assert_eq!(depot.echo("hi").await.unwrap(), "hi");
        assert_eq!(depot.echo("yo").await.unwrap(), "yo");
        let refused = DepotClient::new(channel("netty-declared-error").await).echo("refuse").await;
        assert!(matches!(
            refused,
            Err(CallError::Declared(EchoError::Refused(Refused { code: 7 })))
        ));
        let crashed = DepotClient::new(channel("netty-system-error").await).echo("crash").await;
        assert!(failure(crashed).remote_text().unwrap().ends_with("boom"));
        let pinged = DepotClient::new(channel("netty-ping").await).as_ref().ping().await;
        assert_eq!(pinged.unwrap().name(), "Depot");
    }
}

#[test]
fn our_handshake_has_the_hash_and_the_bytes_of_java() {
    let (request, _) = capture("netty-none-client");
    let handshake = ClientHandshake::new(
        Limits::default(),
        Metadata::new(),
        &MemoryBudget::new(&Limits::default()),
    );
    let mut attempt = handshake.attempt(&old::DepotClient::protocol());
    let ping = crate::support::raw::encoded(|out| attempt.write_ping(out));
    assert_eq!(ping[..34], request[12..46]);
    assert!(attempt.read(&Bytes::from_static(&BOTH)).unwrap().is_some());
}
