//! Our client against a peer's server: the checks that run on each of the peer's transports.

use avro_ipc::Bytes;
use avro_ipc::ErrorKind;
use futures_util::future::join_all;
use interop_tests::{Journal, Peer, Runtime};
use serde_json::json;

use crate::probe::{self, Busy, FailError, ProbeClient, Refused};
use crate::support::{Transport, assert_mentions, declared, eventually, failure, noise};

pub(crate) async fn check(runtime: Runtime, transport: Transport) {
    let peer = &mut Peer::start(runtime);
    let query = if runtime == Runtime::AvroJs { "?peer=avro-js" } else { "" };
    let url = transport.peer_serves(peer, &probe::path()) + query;
    let client = &ProbeClient::new(transport.connect(&url).await);

    one_ways_from_the_first_call_on(peer, client).await;
    every_type(peer, client).await;
    if runtime != Runtime::Python {
        // Python sends declared errors as strings.
        declared_errors(peer, client).await;
    }
    system_error(peer, client).await;
    large_payloads(client).await;
    concurrent_calls(client).await;

    let fresh = ProbeClient::new(transport.connect(&url).await);
    ping(runtime, &fresh).await;
    ping(runtime, client).await;
    if !runtime.has_short_longs() {
        assert_eq!(client.number(i64::MIN).await.unwrap(), i64::MIN);
        assert_eq!(client.number(i64::MAX).await.unwrap(), i64::MAX);
    }
    if matches!(runtime, Runtime::Java | Runtime::Java1_8) {
        metadata(peer, &transport, &url).await;
    }
}

async fn one_ways_from_the_first_call_on(peer: &mut Peer, client: &ProbeClient) {
    let journal = Journal::default();
    peer.script("note", json!({"journal": journal.path()}));
    for n in 0..10 {
        client.note(n).await.unwrap();
    }
    assert_eq!(client.number(10).await.unwrap(), 10);
    eventually(Vec::from_iter(0..10), || {
        // Java 1.12 runs one-ways concurrently.
        let mut notes: Vec<i64> =
            journal.calls().iter().map(|c| c["n"].as_i64().unwrap()).collect();
        notes.sort_unstable();
        notes
    });
}

async fn every_type(peer: &mut Peer, client: &ProbeClient) {
    for (sample, json) in probe::samples() {
        let journal = Journal::default();
        peer.script("echo", json!({"journal": journal.path(), "response": json}));
        assert_eq!(client.echo(&sample).await.unwrap(), sample);
        assert_eq!(journal.calls(), [json!({"sample": json})]);
    }
    client.idle().await.unwrap();
}

async fn declared_errors(peer: &mut Peer, client: &ProbeClient) {
    peer.script("fail", json!({"error": {"interop.Refused": {"code": 7}}}));
    let error = declared(client.fail("").await);
    assert!(matches!(error, FailError::Refused(Refused { code: 7 })), "{error:?}");

    peer.script("fail", json!({"error": {"interop.Busy": {"reason": "lunch"}}}));
    let error = declared(client.fail("").await);
    assert!(matches!(&error, FailError::Busy(Busy { reason }) if reason == "lunch"), "{error:?}");
}

async fn system_error(peer: &mut Peer, client: &ProbeClient) {
    peer.script("fail", json!({"crash": "out of coffee"}));
    let error = failure(client.fail("").await);
    assert_eq!(error.kind(), ErrorKind::Remote, "{error}");
    assert_mentions(error.remote_text().unwrap(), "out of coffee");
}

pub(crate) async fn large_payloads(client: &ProbeClient) {
    for size in probe::PAYLOAD_SIZES {
        let payload = Bytes::from(noise(size));
        assert!(
            client.blob(payload.clone()).await.unwrap() == payload,
            "{size} bytes came back changed"
        );
    }
}

pub(crate) async fn concurrent_calls(client: &ProbeClient) {
    let replies = join_all((0..probe::CONCURRENT_CALLS).map(|n| client.number(n))).await;
    let replies: Vec<i64> = replies.into_iter().map(Result::unwrap).collect();
    assert_eq!(replies, Vec::from_iter(0..probe::CONCURRENT_CALLS));
}

async fn ping(runtime: Runtime, client: &ProbeClient) {
    let requestor: &avro_ipc::Requestor = client.as_ref();
    let remote = requestor.ping().await.unwrap();
    assert_eq!(remote.full_name(), "interop.Probe");
    assert_eq!(remote.messages().len(), requestor.protocol().messages().len());
    if runtime == Runtime::Java {
        assert_eq!(remote.md5(), requestor.protocol().md5());
    }
}

async fn metadata(peer: &mut Peer, transport: &Transport, url: &str) {
    let connector = transport.connector().handshake_metadata("token", "open sesame");
    let client = ProbeClient::new(connector.connect(url).await.unwrap());
    let (result, mirrored) =
        client.idle().metadata("trace", &[0, 0xff][..]).with_reply_metadata().await;
    result.unwrap();
    assert_eq!(mirrored.get("trace"), Some(&[0, 0xff][..]));
    assert_eq!(peer.ask("handshake_metadata", json!({}))["token"], "open sesame");
}
