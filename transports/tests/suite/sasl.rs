//! The moments at which a SASL peer may send its part of the negotiation.

use avro_ipc::ErrorKind;
use avro_ipc_transports::{Connector, connect};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::support::bare::{BarePeer, Framing, SASL_START};
use crate::support::lab::{LabClient, LabServer};
use crate::support::raw::{BOTH, listen, own_handshake, request, response};
use crate::support::rig::{Rig, SASL, SOCKET};
use crate::support::{assert_mentions, failure, soon};

const COMPLETE: &[u8] = b"\x03\0\0\0\0";
const FAIL: &[u8] = b"\x02\0\0\0\x0cmembers only";

async fn listen_for_sasl() -> (TcpListener, String) {
    let (listener, url) = listen().await;
    (listener, url.replace("netty", "avro"))
}

/// A server that has read START, and has not answered it.
async fn started(listener: &TcpListener) -> BarePeer {
    let mut peer = BarePeer::accept(listener, SOCKET).await;
    let mut start = [0; 26];
    soon(peer.stream.read_exact(&mut start)).await.unwrap();
    assert_eq!(&start, b"\0\0\0\0\x09ANONYMOUS\0\0\0\x08avro-ipc");
    peer
}

#[tokio::test]
async fn complete_may_come_at_once_or_with_the_first_reply_or_in_pieces() {
    let with_data = b"\x03\0\0\0\x02hi";
    for (at_once, later) in [(COMPLETE, &[][..]), (&[], COMPLETE), with_data.split_at(3)] {
        for is_lazy in [true, false] {
            let (listener, url) = listen_for_sasl().await;
            let server = async {
                let mut peer = started(&listener).await;
                peer.write(at_once).await;
                peer.receive().await.unwrap();
                peer.write(&[later, &peer.frame(&BOTH)].concat()).await;
                peer.receive().await.unwrap();
                peer.send(&response(|out| out.long(7))).await;
                peer
            };
            let client = async {
                let channel =
                    if is_lazy { Connector::new().connect_lazy(&url) } else { connect(&url).await };
                LabClient::new(channel.unwrap()).work(7, 0).await.unwrap()
            };
            assert_eq!(soon(async { tokio::join!(client, server) }).await.0, 7);
        }
    }
}

#[tokio::test]
async fn a_refusal_leaves_the_call_unsent_with_its_reason() {
    for (answer, reason) in [
        (FAIL, "refused SASL ANONYMOUS: members only"),
        (b"\x01\0\0\0\x01?", "SASL challenge"),
        (b"\x02\0\x01\0\x01", "65537 bytes is over the limit of 65536"),
    ] {
        let (listener, url) = listen_for_sasl().await;
        let server = async {
            let mut peer = started(&listener).await;
            peer.receive().await.unwrap();
            peer.write(answer).await;
            assert_eq!(peer.receive().await, None, "a call followed the handshake");
        };
        let lab = LabClient::new(Connector::new().connect_lazy(&url).unwrap());
        let error = failure(tokio::join!(async { soon(lab.work(1, 0)).await }, server).0);
        assert_mentions(&error, &[reason]);
        assert!(!error.may_have_been_sent());
    }
}

#[tokio::test]
async fn connect_reports_a_refusal_that_comes_at_once() {
    let (listener, url) = listen_for_sasl().await;
    let server = async { started(&listener).await.write(FAIL).await };
    let error = tokio::join!(connect(&url), server).0.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Connection);
    assert_mentions(&error, &["members only"]);
}

#[tokio::test]
async fn our_server_takes_a_request_right_behind_start() {
    let rig = Rig::start(SASL).await;
    let call = [own_handshake(&LabServer::protocol()), request("echo", |out| out.string("hi"))];
    let mut socket = TcpStream::connect(rig.address()).await.unwrap();
    socket
        .write_all(&[SASL_START, &Framing::Plain.frame(0, &call.concat())].concat())
        .await
        .unwrap();
    let reply = [&BOTH[..], &response(|out| out.string("hi"))].concat();
    let expected = [COMPLETE, &Framing::Plain.frame(0, &reply)].concat();
    let mut answer = vec![0; expected.len()];
    soon(socket.read_exact(&mut answer)).await.unwrap();
    assert_eq!(answer, expected);
}
