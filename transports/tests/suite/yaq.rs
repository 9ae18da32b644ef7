//! `yaq://` between two of our own, and against peers that are written byte by byte.

use std::time::Duration;

use avro_ipc::{CallError, ErrorKind, Limits, Responder, Router};
use avro_ipc_transports::{Connector, Server};
use futures_util::future::join_all;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, DuplexStream};

use crate::support::lab::{EchoError, Journal, LabClient, LabServer, Refused};
use crate::support::raw::{BOTH, encoded, handshake};
use crate::support::rig::Rig;
use crate::support::{MIB, assert_mentions, eventually, failure, noise, soon};

const YAQ: &str = "yaq://127.0.0.1:0";
const BLANK: [u8; 16] = [b' '; 16];

mod other {
    #[avro_ipc::service(namespace = "test")]
    pub(super) trait Lab {
        async fn work(&self, millis: i32, dropped: String, id: i32) -> f64;
        async fn fill(&self, size: String) -> avro_ipc::Bytes;
        async fn unknown(&self);
        async fn note(&self, id: i64, millis: i32);
    }

    #[avro_ipc::service]
    pub(super) trait Bell {
        async fn ring(&self);
    }
}

fn buffers(items: &[&[u8]]) -> Vec<u8> {
    items.iter().flat_map(|item| [&(item.len() as u32).to_be_bytes(), *item].concat()).collect()
}

fn string(text: &str) -> Vec<u8> {
    encoded(|out| out.string(text))
}

/// The buffers of the next reply, as a reader that skips empty ones between replies sees them.
async fn reply(socket: &mut (impl AsyncRead + Unpin)) -> Vec<Vec<u8>> {
    let mut items = Vec::new();
    loop {
        let mut item = vec![0; soon(socket.read_u32()).await.unwrap() as usize];
        socket.read_exact(&mut item).await.unwrap();
        match (item.is_empty(), items.is_empty()) {
            (true, false) => return items,
            (true, true) => {}
            (false, _) => items.push(item),
        }
    }
}

/// A connection to the lab, on which the server reads at most `read_size` bytes at a time.
fn serve(read_size: usize, limits: Limits) -> (DuplexStream, Journal) {
    let ((client, socket), journal) = (tokio::io::duplex(read_size), Journal::default());
    let sockets = futures_util::stream::iter([Ok((socket, None))]);
    let server = Server::builder().limits(limits).incoming("yaq://lab:1", sockets).unwrap();
    tokio::spawn(server.serve(journal.server()));
    (client, journal)
}

#[tokio::test]
async fn a_server_answers_each_request_once_however_the_bytes_are_cut() {
    let (hash, limits) =
        (LabServer::protocol().md5(), Limits { max_message_size: 5000, ..Limits::default() });
    let (work, echo, large) = (string("work"), string("echo"), string(&"x".repeat(5000)));
    let requests = [
        buffers(&[&handshake(BLANK, None, BLANK), &[0], &[0]]),
        buffers(&[&handshake(hash, None, hash), &[0], &work, &[2], &[0], &[]]),
        buffers(&[&handshake(hash, Some("any text"), hash), &[0], &work, &[4], &[0], &[]]),
        buffers(&[&[0], &string("note"), &[6], &[0], &[]]),
        buffers(&[&[0], &[0]]),
        buffers(&[&[0], &echo, &[4], b"h", b"i", &[]]),
        buffers(&[&[0], &echo, &string("refuse"), &[]]),
        buffers(&[&[0], &string("absent"), &[2], &[]]),
        buffers(&[&[0], &string("noteBlob"), &large, &[]]),
        buffers(&[&[0], &work, &[2], &[]]),
        buffers(&[&[0], &work, &[8], &[0], &[]]),
    ];
    for read_size in [1, 3, 7, MIB] {
        let (client, journal) = serve(read_size, limits);
        let ((mut input, mut output), bytes) = (tokio::io::split(client), requests.concat());
        let _writer = tokio::spawn(async move { output.write_all(&bytes).await.map(|()| output) });
        for _ in 0..2 {
            let none = reply(&mut input).await;
            assert_eq!((none[0][0], &none[1..]), (4, &[vec![0], vec![0]][..]));
        }
        assert_eq!(reply(&mut input).await, [&BOTH[..], &[0], &[0], &[4]]);
        assert_eq!(reply(&mut input).await, [[0], [0]]);
        assert_eq!(reply(&mut input).await, [[0], [0]]);
        assert_eq!(reply(&mut input).await, [&[0][..], &[0], b"\x04hi"]);
        for cause in [r#"test.Refused {"code":7}"#, "no message", "max_message_size", "cannot read"]
        {
            let error = reply(&mut input).await;
            assert_eq!((error.len(), error[1][0], error[2][0]), (3, 1, 0));
            assert_mentions(&String::from_utf8_lossy(&error[2]), &[cause]);
        }
        assert_eq!(reply(&mut input).await, [[0], [0], [8]]);
        assert_eq!(journal.started(), [2, 3, 4]);
    }
}

#[tokio::test]
async fn a_server_bounds_the_size_and_the_number_of_handshakes() {
    let limits = Limits { max_protocol_size: 1000, ..Limits::default() };
    let answers = async |bytes: Vec<u8>| {
        let (mut client, _) = serve(MIB, limits);
        client.write_all(&bytes).await.unwrap();
        let mut count = 0;
        while let Ok(length) = soon(client.read_u32()).await {
            client.read_exact(&mut vec![0; length as usize]).await.unwrap();
            count += usize::from(length > 1);
            // The next handshake follows the answer to the last.
            if length > 1 && client.write_all(&bytes).await.is_err() {
                break;
            }
        }
        count
    };
    // 34 bytes of hashes and branches, and 3 for the length of the text.
    let of_size = |size: usize| handshake(BLANK, Some(&"x".repeat(size - 37)), BLANK);
    let limit = 1000 + 65 * 1024;
    assert_eq!(answers(buffers(&[&of_size(limit), &[0], &[0]])).await, 4);
    assert_eq!(answers(buffers(&[&of_size(limit + 1), &[0], &[0]])).await, 0);
}

#[tokio::test]
async fn carries_responses_errors_metadata_and_one_ways() {
    let service = |it: &Journal| Responder::from(it.server()).handshake_metadata("zone", "eu");
    let mut rig = Rig::with(YAQ, Limits::default(), service).await;
    let connector = Connector::new().handshake_metadata("app", "test");
    let lab = LabClient::new(connector.connect(&rig.url).await.unwrap());
    let refused = lab.echo("refuse").await;
    assert!(matches!(refused, Err(CallError::Declared(EchoError::Refused(Refused { code: 7 })))));
    assert_eq!(failure(lab.echo("crash").await).remote_text(), Some("internal server error"));
    let caller = lab.whoami().metadata("user", "ann").await.unwrap();
    assert!(caller.metadata["user"] == "ann" && caller.handshake_metadata["app"] == "test");
    assert!(caller.remaining_millis.is_some());
    assert_eq!(lab.as_ref().handshake_metadata().await.unwrap().get_str("zone"), Some("eu"));
    for size in [0, 1, 530, 16_384, 65_537, 20 * MIB] {
        assert!(lab.blob(noise(size)).await.unwrap() == noise(size), "{size} bytes");
    }
    lab.note(1, 20).await.unwrap();
    assert_eq!(rig.journal.finished(), [1]);
    rig.stop().await.unwrap();
    assert!(!failure(lab.note(2, 0).await).may_have_been_sent());
}

#[tokio::test]
async fn every_caller_gets_its_own_reply_also_after_a_timeout() {
    let rig = Rig::start(YAQ).await;
    let lab = rig.client().await;
    lab.echo("connected").await.unwrap();
    let late = failure(lab.work(-1, 300).timeout(Duration::from_millis(50)).await);
    assert_eq!(late.kind(), ErrorKind::Timeout);
    let ids = join_all((0..1000).map(|id| lab.work(id, 0))).await;
    assert!(ids.into_iter().map(Result::unwrap).eq(0..1000));
}

#[tokio::test]
async fn a_client_writes_with_the_daemons_schemas_or_sends_nothing() {
    let rig = Rig::start(YAQ).await;
    let lab = other::LabClient::new(rig.connector().connect(&rig.url).await.unwrap());
    for (error, cause) in
        [(failure(lab.fill("three").await), "size"), (failure(lab.unknown().await), "no message")]
    {
        assert_eq!((error.kind(), error.may_have_been_sent()), (ErrorKind::Incompatible, false));
        assert_mentions(&error, &[cause]);
    }
    assert_eq!(lab.work(0, "unused", 41).await.unwrap(), 41.0);
    lab.note(42, 0).await.unwrap();
    assert_eq!(rig.journal.started(), [41, 42]);
}

#[tokio::test]
async fn fails_only_the_call_that_is_too_large() {
    let small = Limits { max_message_size: 100_000, ..Limits::default() };
    for (client_limits, server_limits) in [(small, Limits::default()), (Limits::default(), small)] {
        let rig = Rig::with_limits(YAQ, server_limits).await;
        let connector = Connector::new().limits(client_limits);
        let lab = LabClient::new(connector.connect(&rig.url).await.unwrap());
        for too_large in [lab.blob(noise(100_000)), lab.fill(100_000)] {
            assert_mentions(&failure(too_large.await), &["Limits::max_message_size"]);
        }
        assert_eq!(lab.blob(noise(99_900)).await.unwrap().len(), 99_900);
    }
}

#[tokio::test]
async fn a_call_that_may_have_run_is_not_sent_again() {
    let mut rig = Rig::start(YAQ).await;
    let lab = rig.client().await;
    let pending = tokio::spawn(lab.work(1, 60_000));
    eventually(|| rig.journal.started() == [1]).await;
    rig.kill().await;
    let restarted = Rig::start(&rig.url).await;
    assert!(failure(pending.await.unwrap()).may_have_been_sent());
    assert_eq!(lab.work(2, 0).await.unwrap(), 2);
    assert_eq!(restarted.journal.started(), [2]);
}

#[tokio::test]
async fn a_router_with_several_services_is_refused() {
    struct Silent;
    impl other::Bell for Silent {
        async fn ring(&self) {}
    }
    let router = Router::new().route(Journal::default().server());
    let router = router.route(other::BellServer::new(Silent));
    let error = soon(Server::bind(YAQ).await.unwrap().serve(router)).await.unwrap_err();
    assert_mentions(&error, &["yaq://", "router"]);
}
