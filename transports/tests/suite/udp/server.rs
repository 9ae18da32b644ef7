//! Our server: sizes, garbage, health and stopping.

use avro_ipc::dynamic::{DynamicServer, Value};
use avro_ipc::schema::Protocol;
use avro_ipc::{ErrorKind, Requestor, Status};
use avro_ipc_transports::{Server, connect};

use super::{LIMIT, NAMES_THE_LIMIT, Scripted, UDP};
use crate::support::bare::Framing;
use crate::support::lab::{LabClient, LabServer};
use crate::support::raw::{BOTH, handshake, own_handshake, request, response};
use crate::support::rig::{NETTY, Rig};
use crate::support::{assert_mentions, eventually, failure, noise};

mod other {
    #[avro_ipc::service(namespace = "test")]
    pub(super) trait Lab {
        async fn blob(&self, data: avro_ipc::Bytes) -> avro_ipc::Bytes;
    }
}

#[tokio::test]
async fn a_reply_fills_a_datagram_and_one_byte_more_is_a_system_error() {
    let rig = Rig::start(UDP).await;
    let lab = rig.client().await;
    // The framing, the handshake, the metadata, the error flag and the value's length.
    let most = (LIMIT - 8 - 4 - 1 - 1 - 3) as i32;
    assert_eq!(lab.fill(most).await.unwrap().len(), most as usize);
    for size in [most + 1, 1 << 20] {
        let error = failure(lab.fill(size).await);
        assert_eq!((error.kind(), error.status()), (ErrorKind::Remote, Status::OutOfRange));
        assert!(error.may_have_been_sent());
        assert_mentions(&error, &[NAMES_THE_LIMIT]);
    }
}

#[tokio::test]
async fn a_large_call_needs_no_room_for_protocols_even_after_a_restart() {
    let mut rig = Rig::start(UDP).await;
    let lab = other::LabClient::new(connect(&rig.url).await.unwrap());
    assert!(lab.blob(noise(16_300)).await.unwrap() == noise(16_300));
    rig.kill().await;
    let _restarted = Rig::start(&rig.url).await;
    assert!(lab.blob(noise(16_300)).await.unwrap() == noise(16_300));
}

#[tokio::test]
async fn a_protocol_too_large_for_a_datagram_works_only_if_both_sides_have_it() {
    let messages = r#""messages":{"m":{"request":[],"response":"null"}}"#;
    let text = format!(r#"{{"protocol":"P","doc":"{}",{messages}}}"#, "x".repeat(LIMIT));
    let large = Protocol::parse(&text).unwrap();
    let service = DynamicServer::new(large.clone(), |_| async { Ok(Value::Null) });
    let rig = Rig::serving(Server::bind(UDP).await.unwrap(), |_| service.into());
    Requestor::new(large.clone(), connect(&rig.url).await.unwrap()).ping().await.unwrap();
    let error = failure(rig.client().await.work(1, 0).await);
    assert_mentions(&error, &["the server's protocol", NAMES_THE_LIMIT]);

    // This call runs, so its answer must not look like a refused handshake.
    let (client, greeting) = (Scripted::new().await, handshake(large.md5(), None, [0; 16]));
    client.send(rig.address().parse().unwrap(), &[&greeting, &request("m", |_| {})]).await;
    let (answer, _) = client.receive().await;
    assert_eq!(answer[4..8], BOTH);
    assert_mentions(&String::from_utf8_lossy(&answer), &[NAMES_THE_LIMIT]);

    let small = Rig::start(UDP).await;
    let error = Requestor::new(large, connect(&small.url).await.unwrap()).ping().await.unwrap_err();
    assert_mentions(&error, &["our protocol's text", NAMES_THE_LIMIT]);
}

#[tokio::test]
async fn a_call_gets_one_answer_and_unframed_bytes_get_none() {
    let (rig, client) = (Rig::start(UDP).await, Scripted::new().await);
    let server = rig.address().parse().unwrap();
    let call = |text: &str| {
        let parts =
            [own_handshake(&LabServer::protocol()), request("echo", |out| out.string(text))];
        Framing::Plain.frame(0, &parts.concat())
    };
    let answer = |text: &str| {
        Framing::Plain.frame(0, &[&BOTH[..], &response(|out| out.string(text))].concat())
    };
    let whole = call("cut");
    for end in 0..whole.len() {
        client.0.send_to(&whole[..end], server).await.unwrap();
    }
    client.0.send_to(&[call("first"), call("ignored")].concat(), server).await.unwrap();
    assert_eq!(client.receive().await.0, answer("first"));

    for (padded_to, part) in [(LIMIT, "padded"), (LIMIT + 1, NAMES_THE_LIMIT)] {
        let mut datagram = call("padded");
        datagram.resize(padded_to, 0xff);
        client.0.send_to(&datagram, server).await.unwrap();
        assert_mentions(&String::from_utf8_lossy(&client.receive().await.0), &[part]);
    }
    for size in 1..300 {
        client.send(server, &[&noise(size)]).await;
        client.receive().await;
    }
    client.0.send_to(&call("last"), server).await.unwrap();
    assert_eq!(client.receive().await.0, answer("last"));
}

#[tokio::test]
async fn it_shares_its_service_and_health_with_other_urls() {
    let server = Server::bind(UDP).await.unwrap().also_bind(NETTY).await.unwrap();
    let (urls, health) = (Vec::from_iter(server.urls().map(str::to_owned)), server.health());
    assert!(urls[0].starts_with("udp://") && urls[1].starts_with("netty://"));
    let mut rig = Rig::serving(server, |journal| journal.server().into());
    for (id, url) in (0..).zip(&urls) {
        let channel = connect(url).await.unwrap();
        for is_ready in [false, true] {
            health.set_ready(is_ready);
            assert_eq!(channel.is_server_ready().await.unwrap(), is_ready);
        }
        LabClient::new(channel).work(id, 0).await.unwrap();
    }
    rig.stop().await.unwrap();
    assert_eq!(rig.journal.finished(), [0, 1]);
}

#[tokio::test]
async fn a_stopping_server_answers_the_datagrams_that_have_come() {
    let (server, client) = (Server::bind(UDP).await.unwrap(), Scripted::new().await);
    let address = server.url()["udp://".len()..].parse().unwrap();
    for id in 0..20 {
        let call = request("work", |out| [id, 20].into_iter().for_each(|n| out.long(n)));
        client.send(address, &[&own_handshake(&LabServer::protocol()), &call]).await;
    }
    let journal = crate::support::lab::Journal::default();
    server.serve_until(journal.server(), async {}).await.unwrap();
    assert_eq!((journal.started(), journal.finished().len()), (Vec::from_iter(0..20), 20));
    for _ in 0..20 {
        client.receive().await;
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_stopping_server_turns_new_calls_back_unsent() {
    let mut rig = Rig::start(UDP).await;
    let (lab, journal) = (rig.client().await, rig.journal.clone());
    let slow = tokio::spawn(lab.work(1, 800));
    eventually(|| journal.started() == [1]).await;
    let meanwhile = async {
        loop {
            if let result @ Err(_) = lab.echo("").await {
                break (failure(result), journal.finished());
            }
        }
    };
    let (stopped, (error, finished)) = tokio::join!(rig.stop(), meanwhile);
    stopped.unwrap();
    assert!(error.is_unreachable() && finished.is_empty(), "{error}");
    assert_eq!(slow.await.unwrap().unwrap(), 1);
}
