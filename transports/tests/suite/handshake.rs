//! The handshake's corners, against peers that speak it byte by byte.

use avro_ipc::ErrorKind;
use avro_ipc::schema::md5;
use avro_ipc_transports::connect;

use crate::support::lab::{LabClient, LabServer};
use crate::support::raw::{
    BOTH, RawPeer, SYSTEM_ERROR, encoded, handshake, listen, request, response,
};
use crate::support::rig::{NETTY, Rig};
use crate::support::{assert_mentions, failure};

const NONE: u8 = 4;
const CLIENT: u8 = 2;
const NARROW: &str = r#"{"protocol":"P","messages":{"work":{"request":[{"name":"id","type":"int"},{"name":"millis","type":"int"}],"response":"long"}}}"#;

/// A fresh connection's answer to a ping with this handshake.
async fn greet(rig: &Rig, hash: [u8; 16], text: Option<&str>, guess: [u8; 16]) -> Vec<u8> {
    let mut peer = RawPeer::connect(rig.address()).await;
    peer.send(9, &[handshake(hash, text, guess), request("", |_| {})].concat()).await;
    peer.receive().await.unwrap().1
}

fn holds(message: &[u8], text: &str) -> bool {
    String::from_utf8_lossy(message).contains(text)
}

#[tokio::test]
async fn the_server_remembers_a_protocol_between_connections() {
    let rig = Rig::start(NETTY).await;
    let (hash, lab) = (md5(NARROW.as_bytes()), LabServer::protocol());
    let unknown = greet(&rig, hash, None, lab.md5()).await;
    assert!(unknown[0] == NONE && holds(&unknown, lab.text()));
    assert_eq!(greet(&rig, hash, Some(NARROW), lab.md5()).await, BOTH);
    assert_eq!(greet(&rig, hash, None, lab.md5()).await, BOTH);
    let wrong_guess = greet(&rig, hash, None, hash).await;
    assert!(wrong_guess[0] == CLIENT && holds(&wrong_guess, lab.text()));
}

#[tokio::test]
async fn an_unreadable_protocol_gets_its_cause_and_never_none() {
    let rig = Rig::start(NETTY).await;
    let answer = greet(&rig, [1; 16], Some(r#"{"protocol": 3}"#), [1; 16]).await;
    assert!(answer.starts_with(&SYSTEM_ERROR) && holds(&answer, "line 1, column 14"));
}

#[tokio::test]
async fn an_established_one_way_is_never_answered_and_a_bad_call_keeps_the_connection() {
    let rig = Rig::start(NETTY).await;
    let mut peer = RawPeer::established(rig.address(), &LabServer::protocol()).await;
    peer.send(1, &request("note", |_| {})).await;
    for (serial, call, cause) in [
        (u32::MAX, request("nothing\u{1b}", |_| {}), r#"no message "nothing\u{1b}""#),
        (0x8000_0000, request("work", |out| out.long(1)), "millis"),
        (0, vec![0x7f], "cannot read the request"),
    ] {
        peer.send(serial, &call).await;
        let (answered, answer) = peer.receive().await.unwrap();
        assert!(
            answered == serial && answer.starts_with(&SYSTEM_ERROR) && holds(&answer, cause),
            "{cause}"
        );
    }
    peer.send(2, &request("echo", |out| out.string("on"))).await;
    assert_eq!(peer.receive().await, Some((2, response(|out| out.string("on")))));
}

#[tokio::test]
async fn the_client_remembers_the_server_between_connections() {
    let (listener, url) = listen().await;
    let lab = LabClient::new(connect(&url).await.unwrap());
    let hash = md5(NARROW.as_bytes());
    let introduction = encoded(|out| {
        out.raw(&[CLIENT, 2]);
        out.string(NARROW);
        out.raw(&[&[2][..], &hash, &[0]].concat());
    });
    for (guess, answer) in [(LabServer::protocol().md5(), introduction), (hash, BOTH.to_vec())] {
        let call = tokio::spawn(lab.work(1, 0));
        let mut server = RawPeer(listener.accept().await.unwrap().0);
        let (serial, greeting) = server.receive().await.unwrap();
        assert_eq!(greeting[17..33], guess);
        server.send(serial, &answer).await;
        server.receive().await.unwrap();
        drop(server);
        assert!(failure(call.await.unwrap()).may_have_been_sent());
    }
}

#[tokio::test]
async fn the_client_takes_none_without_text_once_and_then_gives_the_reason() {
    let (listener, url) = listen().await;
    let call = tokio::spawn(LabClient::new(connect(&url).await.unwrap()).work(1, 0));
    let mut server = RawPeer(listener.accept().await.unwrap().0);
    // As avsc answers.
    let refusal = encoded(|out| {
        out.raw(&[NONE, 0, 0, 0, 0, 1, 0]);
        out.string("invalid handshake request");
    });
    for with_text in [false, true] {
        let (serial, greeting) = server.receive().await.unwrap();
        assert_eq!(holds(&greeting, LabServer::protocol().text()), with_text);
        server.send(serial, &refusal).await;
    }
    let error = failure(call.await.unwrap());
    assert_eq!((error.kind(), error.may_have_been_sent()), (ErrorKind::Incompatible, false));
    assert_mentions(&error, &["refused the handshake: invalid handshake request"]);
}

#[tokio::test]
async fn a_server_that_agrees_with_every_client_does_not_tell_its_protocol() {
    let (listener, url) = listen().await;
    tokio::spawn(async move {
        let mut peer = RawPeer::accept(&listener).await;
        while let Some((serial, _)) = peer.receive().await {
            peer.send(serial, &[]).await;
        }
    });
    let error = connect(url).await.unwrap().remote_protocol().await.unwrap_err();
    assert_mentions(&error, &["the server does not tell its protocol"]);
}
