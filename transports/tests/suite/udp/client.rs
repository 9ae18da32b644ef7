//! Our client against servers that lose, repeat and delay datagrams.

use std::time::Duration;

use avro_ipc::{ErrorKind, Limits};
use avro_ipc_transports::{Connector, Retries};

use super::{LIMIT, NAMES_THE_LIMIT, Scripted, UDP};
use crate::support::lab::LabClient;
use crate::support::raw::{BOTH, response};
use crate::support::rig::Rig;
use crate::support::{assert_mentions, eventually, failure, noise, soon};

/// Long enough for the first resend.
const OVERDUE: Duration = Duration::from_millis(1500);

fn number(n: i64) -> Vec<u8> {
    response(|out| out.long(n))
}

/// A scripted server, and a client that has had its handshake with it.
async fn introduced(connector: Connector) -> (Scripted, LabClient) {
    let server = Scripted::new().await;
    let lab = LabClient::new(connector.connect_lazy(server.url()).unwrap());
    let agree = async { server.send(server.receive().await.1, &[&BOTH]).await };
    tokio::join!(lab.as_ref().ping(), agree).0.unwrap();
    (server, lab)
}

#[tokio::test]
async fn a_request_fills_a_datagram_and_one_byte_more_is_not_sent() {
    let (server, lab) = introduced(Connector::new()).await;
    let size_on_wire = async |size| {
        let call = tokio::spawn(lab.note_blob(noise(size)));
        let (datagram, client) = server.receive().await;
        server.send(client, &[&BOTH, &[0, 0]]).await;
        call.await.unwrap().unwrap();
        datagram.len()
    };
    let most = 10_000 + LIMIT - size_on_wire(10_000).await;
    assert_eq!(size_on_wire(most).await, LIMIT);

    let fresh = LabClient::new(Connector::new().connect_lazy(server.url()).unwrap());
    for lab in [&lab, &fresh] {
        let error = failure(lab.note_blob(noise(most + 1)).await);
        assert_eq!((error.kind(), error.may_have_been_sent()), (ErrorKind::TooLarge, false));
        assert_mentions(&error, &["16385 bytes", NAMES_THE_LIMIT]);
    }
    assert!(!server.has_datagram());
}

#[tokio::test]
async fn a_lost_call_is_not_sent_again_unless_it_is_idempotent_and_retries_are_on() {
    let (plain, no_retries) = (Connector::new(), Connector::new().retries(Retries::none()));
    let ((first, lab), (second, strict)) = (introduced(plain).await, introduced(no_retries).await);
    let errors =
        tokio::join!(lab.work(1, 0).timeout(OVERDUE), strict.look_up(1, 0).timeout(OVERDUE));
    for (error, server) in [(failure(errors.0), first), (failure(errors.1), second)] {
        assert_eq!((error.kind(), error.may_have_been_sent()), (ErrorKind::Timeout, true));
        server.receive().await;
        assert!(!server.has_datagram());
    }
}

#[tokio::test]
async fn an_idempotent_call_survives_a_lost_datagram() {
    let (server, lab) = introduced(Connector::new()).await;
    let call = tokio::spawn(lab.look_up(1, 0));
    let ((_, first), (_, second)) = (server.receive().await, server.receive().await);
    assert_eq!(first, second);
    server.send(second, &[&BOTH, &number(1)]).await;
    assert_eq!(call.await.unwrap().unwrap(), 1);
}

#[tokio::test]
async fn no_late_repeated_or_foreign_datagram_answers_a_call() {
    let ((server, lab), stranger) = (introduced(Connector::new()).await, Scripted::new().await);
    let abandoned = tokio::spawn(lab.work(0, 0));
    let mut earlier = vec![server.receive().await.1];
    abandoned.abort();
    for id in 1..20 {
        let call = tokio::spawn(lab.work(id, 0));
        let (_, client) = server.receive().await;
        stranger.send(client, &[&BOTH, &number(-1)]).await;
        for &port in &earlier {
            server.send(port, &[&BOTH, &number(-2)]).await;
        }
        server.send(client, &[&BOTH, &number(id)]).await;
        server.send(client, &[&BOTH, &number(-3)]).await;
        assert_eq!(call.await.unwrap().unwrap(), id);
        earlier.push(client);
    }
}

#[tokio::test]
async fn garbage_from_the_server_fails_only_its_call() {
    let (server, lab) = introduced(Connector::new()).await;
    let unreadable_handshake = b"\0\0\0\0\0\0\0\x01\0\0\0\0\x05\x01\0\x04no\0\0\0\0";
    for (datagram, cause) in [
        (&b""[..], "no whole Avro message"),
        (b"\0\0\0\x09short", "no whole Avro message"),
        (b"\xff\xff\xff\xff", "no whole Avro message"),
        (b"\0\0\0\0", "empty message"),
        (&[0; LIMIT + 5], NAMES_THE_LIMIT),
        (unreadable_handshake, "refused the handshake: no"),
    ] {
        let call = tokio::spawn(lab.work(1, 0));
        server.0.send_to(datagram, server.receive().await.1).await.unwrap();
        assert_mentions(&failure(call.await.unwrap()), &[cause]);
    }
}

#[tokio::test]
async fn a_closed_port_is_an_error_and_a_silent_one_fails_connect_in_time() {
    let (server, lab) = introduced(Connector::new().timeout(Duration::MAX)).await;
    let limits = Limits { connect_timeout: Duration::from_millis(50), ..Limits::default() };
    let silent = Connector::new().limits(limits).connect(server.url()).await.unwrap_err();
    assert_mentions(&silent, &["Limits::connect_timeout"]);
    drop(server);
    let error = failure(soon(lab.work(1, 0)).await);
    assert!(error.is_unreachable());
    assert_mentions(&error, &["cannot connect to udp://", "expects TCP"]);
}

#[tokio::test]
async fn calls_pass_over_closed_addresses_and_closed_servers() {
    let (rig, mut gone) = (Rig::start(UDP).await, Rig::start(UDP).await);
    let addresses = [&gone, &rig].map(|it| it.address().parse().unwrap());
    let named = Connector::new().resolver(move |_, _| std::future::ready(Ok(addresses.to_vec())));
    let channels = [
        Connector::new().balance([&gone.url, &rig.url]).unwrap(),
        named.balance_dns("udp://lab.test:1").await.unwrap(),
        named.connect("udp://lab.test:1").await.unwrap(),
    ];
    let labs = channels.map(LabClient::new);
    for id in 0..60 {
        if id == 30 {
            gone.kill().await;
        }
        assert_eq!(labs[id as usize % 3].work(id, 0).await.unwrap(), id);
    }
    let mut ran = [gone.journal.started(), rig.journal.started()].concat();
    ran.sort_unstable();
    assert!(ran == Vec::from_iter(0..60) && !gone.journal.started().is_empty(), "{ran:?}");
}

#[tokio::test]
async fn closing_waits_for_the_calls_in_flight() {
    let rig = Rig::start(UDP).await;
    let channel = rig.connector().connect(&rig.url).await.unwrap();
    let call = tokio::spawn(LabClient::new(channel.clone()).note(1, 100));
    eventually(|| rig.journal.started() == [1]).await;
    channel.close().await.unwrap();
    assert_eq!(rig.journal.finished(), [1]);
    call.await.unwrap().unwrap();
}
