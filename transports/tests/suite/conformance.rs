//! The behaviour that every transport shares.

use std::time::Duration;

use avro_ipc::{CallError, ErrorKind, Limits, Responder};
use futures_util::future::join_all;

use crate::support::lab::{EchoError, LabClient, LabServer, Refused, SECRET};
use crate::support::rig::Rig;
use crate::support::{MIB, assert_mentions, eventually, failure, noise};

crate::on_every_transport!(
    returns_responses_and_declared_errors,
    sends_only_the_text_that_a_handler_chose,
    carries_metadata_and_the_deadline,
    pings_and_learns_the_protocol,
    runs_one_ways_in_order_from_the_first_call,
    echoes_payloads_of_every_size,
    gives_a_thousand_callers_their_own_replies,
    runs_handlers_concurrently,
    times_out_one_call_and_goes_on,
    survives_dropped_calls,
    finishes_handlers_whose_callers_left,
    fails_only_the_call_that_is_too_large,
    resolves_another_version_of_the_protocol,
    fails_at_once_and_recovers_when_the_server_restarts,
    tells_a_one_way_caller_that_it_could_not_connect,
    tells_a_one_way_caller_that_its_handshake_was_refused,
);

// The others need messages over a datagram's size, or a connection whose end can be seen.
crate::on_every_transport!(@module udp "udp://127.0.0.1:0" [
    returns_responses_and_declared_errors
    sends_only_the_text_that_a_handler_chose
    carries_metadata_and_the_deadline
    pings_and_learns_the_protocol
    runs_one_ways_in_order_from_the_first_call
    gives_a_thousand_callers_their_own_replies
    runs_handlers_concurrently
    times_out_one_call_and_goes_on
    resolves_another_version_of_the_protocol
    tells_a_one_way_caller_that_it_could_not_connect
    tells_a_one_way_caller_that_its_handshake_was_refused
]);

async fn returns_responses_and_declared_errors(url: &str) {
    let rig = Rig::start(url).await;
    let lab = rig.client().await;
    assert_eq!(lab.echo("héllo 🦀").await.unwrap(), "héllo 🦀");
    let refused = lab.echo("refuse").await;
    assert!(matches!(refused, Err(CallError::Declared(EchoError::Refused(Refused { code: 7 })))));
    assert_eq!(lab.echo("").await.unwrap(), "");
}

async fn sends_only_the_text_that_a_handler_chose(url: &str) {
    let rig = Rig::start(url).await;
    let lab = rig.client().await;
    let slow = tokio::spawn(lab.work(1, 50));
    for private in ["crash", "panic"] {
        let error = failure(lab.echo(private).await);
        assert_eq!(
            (error.kind(), error.remote_text()),
            (ErrorKind::Remote, Some("internal server error"))
        );
        assert!(error.may_have_been_sent() && !error.to_string().contains(SECRET));
    }
    let chosen = failure(lab.echo("deny").await);
    assert_eq!(chosen.remote_text(), Some("denied\n\u{1b}[2J"));
    assert_eq!(chosen.to_string(), r"the server reported: denied\n\u{1b}[2J");
    assert_eq!(slow.await.unwrap().unwrap(), 1);
}

async fn carries_metadata_and_the_deadline(url: &str) {
    let service = |journal: &crate::support::lab::Journal| {
        Responder::from(journal.server()).handshake_metadata("zone", "eu")
    };
    let rig = Rig::with(url, Limits::default(), service).await;
    let channel =
        rig.connector().handshake_metadata("app", "test").connect(&rig.url).await.unwrap();
    let lab = LabClient::new(channel.metadata("tenant", "a").metadata("user", "default"));

    let call = lab.whoami().metadata("user", [0xff, 0]).timeout(Duration::from_secs(600));
    let (caller, reply_metadata) = call.with_reply_metadata().await;
    let caller = caller.unwrap();
    let metadata: Vec<_> =
        caller.metadata.iter().map(|(key, value)| (&key[..], &value[..])).collect();
    assert_eq!(metadata, [("tenant", &b"a"[..]), ("user", &[0xff, 0])]);
    assert_eq!(caller.handshake_metadata["app"], "test");
    assert_eq!(reply_metadata.get_str("seen"), Some("yes"));
    assert!((570_000..=600_000).contains(&caller.remaining_millis.unwrap()));
    assert_eq!(
        caller.address.is_some_and(|address| address.starts_with("127.0.0.1:")),
        !url.contains("unix")
    );
    assert!(caller.certificates.is_empty());

    assert!((1..=30_000).contains(&lab.whoami().await.unwrap().remaining_millis.unwrap()));
    assert_eq!(lab.as_ref().handshake_metadata().await.unwrap().get_str("zone"), Some("eu"));
}

async fn pings_and_learns_the_protocol(url: &str) {
    let rig = Rig::start(url).await;
    let channel = rig.connector().connect(&rig.url).await.unwrap();
    assert_eq!(channel.remote_protocol().await.unwrap().text(), LabServer::protocol().text());
    // The same channel then serves a second protocol.
    let lab = LabClient::new(channel);
    assert_eq!(lab.as_ref().ping().await.unwrap().full_name(), "test.Lab");
    assert_eq!(lab.work(1, 0).await.unwrap(), 1);
    assert_eq!(lab.as_ref().ping().await.unwrap().full_name(), "test.Lab");
    assert_eq!(rig.journal.started(), [1]);
}

async fn runs_one_ways_in_order_from_the_first_call(url: &str) {
    let rig = Rig::start(url).await;
    let lab = rig.client().await;
    for id in 0..200 {
        match id % 7 {
            6 => assert_eq!(lab.work(id, 0).await.unwrap(), id),
            _ => lab.note(id, 0).await.unwrap(),
        }
    }
    eventually(|| rig.journal.started().len() == 200).await;
    assert_eq!(rig.journal.started(), Vec::from_iter(0..200));
}

async fn echoes_payloads_of_every_size(url: &str) {
    let rig = Rig::start(url).await;
    let lab = rig.client().await;
    let sizes = [0, 1, 8191, 16_383, 16_384, 65_536, 65_537, MIB, 200];
    let echoed = join_all(sizes.map(|size| lab.blob(noise(size)))).await;
    for (size, echoed) in sizes.into_iter().zip(echoed) {
        assert!(echoed.unwrap() == noise(size), "{size} bytes came back changed");
    }
    let text = "ü".repeat(100_000);
    assert!(lab.echo(&text).await.unwrap() == text);
}

async fn gives_a_thousand_callers_their_own_replies(url: &str) {
    // Over HTTP/1.1 each call in flight takes two descriptors of this process.
    let max_in_flight = if url.starts_with("http:") { 100 } else { 1024 };
    let rig = Rig::start(url).await;
    let connector = rig.connector().limits(Limits { max_in_flight, ..Limits::default() });
    let lab = LabClient::new(connector.connect_lazy(&rig.url).unwrap());
    let calls: Vec<_> = (0..1000).map(|id| tokio::spawn(lab.work(id, (id % 5) as i32))).collect();
    for (id, call) in (0..).zip(calls) {
        assert_eq!(call.await.unwrap().unwrap(), id);
    }
    assert_eq!(rig.journal.started().len(), 1000);
}

async fn runs_handlers_concurrently(url: &str) {
    let rig = Rig::start(url).await;
    let lab = rig.client().await;
    let _calls: Vec<_> = (0..20).map(|id| tokio::spawn(lab.linger(id))).collect();
    eventually(|| rig.journal.started().len() == 20).await;
    assert_eq!(rig.journal.finished(), [0; 0]);
}

async fn times_out_one_call_and_goes_on(url: &str) {
    let rig = Rig::start(url).await;
    let lab = rig.client().await;
    lab.echo("connected").await.unwrap();
    let patient = tokio::spawn(lab.work(1, 300));
    let error = failure(lab.work(2, 1500).timeout(Duration::from_millis(150)).await);
    assert_eq!(error.kind(), ErrorKind::Timeout);
    assert_eq!(lab.work(3, 0).await.unwrap(), 3);
    assert_eq!(patient.await.unwrap().unwrap(), 1);
    assert_eq!(lab.work(4, 0).timeout(Duration::MAX).await.unwrap(), 4);
}

async fn survives_dropped_calls(url: &str) {
    let rig = Rig::start(url).await;
    let lab = rig.client().await;
    let large = noise(MIB / 4);
    for id in 0..20 {
        let abandoned = async { tokio::join!(lab.blob(large.clone()), lab.work(-1, 5)) };
        let _ = tokio::time::timeout(Duration::from_micros(id as u64 * 100), abandoned).await;
        assert_eq!(lab.work(id, 0).await.unwrap(), id);
    }
}

async fn finishes_handlers_whose_callers_left(url: &str) {
    let rig = Rig::start(url).await;
    let lab = rig.client().await;
    let calls = [tokio::spawn(lab.work(1, 200)), tokio::spawn(lab.linger(2))];
    eventually(|| rig.journal.started().len() == 2).await;
    calls.iter().for_each(tokio::task::JoinHandle::abort);
    drop(lab);
    eventually(|| rig.journal.finished().len() == 2).await;
}

async fn fails_only_the_call_that_is_too_large(url: &str) {
    let small = Limits { max_message_size: 100_000, ..Limits::default() };
    for (client_limits, server_limits) in [(small, Limits::default()), (Limits::default(), small)] {
        let rig = Rig::with_limits(url, server_limits).await;
        let lab =
            LabClient::new(rig.connector().limits(client_limits).connect(&rig.url).await.unwrap());
        let beside = tokio::spawn(lab.work(1, 100));
        for too_large in [lab.blob(noise(110_000)), lab.fill(110_000)] {
            let parts = ["110", "limit of 100000 bytes", "Limits::max_message_size"];
            assert_mentions(&failure(too_large.await), &parts);
        }
        assert_eq!(lab.blob(noise(99_000)).await.unwrap().len(), 99_000);
        assert_eq!(beside.await.unwrap().unwrap(), 1);
    }
}

/// A lab with other parameters, a wider response, fewer errors, and two messages that cannot work.
mod other {
    #[avro_ipc::service(namespace = "test")]
    pub(super) trait Lab {
        async fn work(&self, millis: i32, dropped: String, id: i32) -> f64;
        async fn echo(&self, text: String) -> String;
        async fn fill(&self, size: String) -> avro_ipc::Bytes;
        async fn unknown(&self);
        #[avro(one_way)]
        async fn note(&self, id: i64, millis: i32);
    }
}

async fn resolves_another_version_of_the_protocol(url: &str) {
    let rig = Rig::start(url).await;
    let lab = other::LabClient::new(rig.connector().connect(&rig.url).await.unwrap());
    assert_mentions(&failure(lab.fill("three").await), &["size", "string", "int"]);
    let unknown = failure(lab.unknown().await);
    assert_eq!((unknown.kind(), unknown.may_have_been_sent()), (ErrorKind::Incompatible, false));
    let undeclared = failure(lab.echo("refuse").await);
    let (name, fields) = undeclared.undeclared().unwrap();
    assert_eq!((name, fields.to_string().as_str()), ("test.Refused", r#"{"code":7}"#));
    assert_eq!(lab.work(0, "unused", 41).await.unwrap(), 41.0);
}

async fn fails_at_once_and_recovers_when_the_server_restarts(url: &str) {
    let mut rig = Rig::start(url).await;
    let lab = rig.client().await;
    let pending = tokio::spawn(lab.work(1, 60_000));
    eventually(|| rig.journal.started() == [1]).await;
    rig.kill().await;
    let lost = failure(pending.await.unwrap());
    assert_eq!((lost.kind(), lost.may_have_been_sent()), (ErrorKind::Connection, true));
    let down = failure(lab.work(2, 0).await);
    assert_eq!((down.kind(), down.may_have_been_sent()), (ErrorKind::Connection, false));

    let restarted = Rig::start(&rig.url).await;
    assert_eq!(lab.work(3, 0).await.unwrap(), 3);
    assert_eq!(restarted.journal.started(), [3]);
}

async fn tells_a_one_way_caller_that_it_could_not_connect(url: &str) {
    let mut rig = Rig::start(url).await;
    rig.stop().await.unwrap();
    assert_mentions(&rig.connector().connect(&rig.url).await.unwrap_err(), &["cannot connect"]);
    let lab = LabClient::new(rig.connector().connect_lazy(&rig.url).unwrap());
    assert!(!failure(lab.note(1, 0).await).may_have_been_sent());

    let restarted = Rig::start(&rig.url).await;
    lab.note(2, 0).await.unwrap();
    eventually(|| restarted.journal.finished() == [2]).await;
}

async fn tells_a_one_way_caller_that_its_handshake_was_refused(url: &str) {
    let rig = Rig::with_limits(url, Limits { max_protocol_size: 100, ..Limits::default() }).await;
    let lab = other::LabClient::new(rig.connector().connect(&rig.url).await.unwrap());
    let error = failure(lab.note(1, 0).await);
    assert_eq!((error.kind(), error.may_have_been_sent()), (ErrorKind::Incompatible, false));
    assert_mentions(&error, &["Limits::max_protocol_size"]);
    assert_eq!(rig.journal.started(), [0; 0]);
}
