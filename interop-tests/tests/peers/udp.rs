//! Java's `DatagramServer` and `DatagramTransceiver`.

use avro_ipc::{Bytes, ErrorKind, Requestor};
use interop_tests::{Journal, Peer, Process, Runtime, fixture};
use serde_json::json;

use crate::probe::{self, FailError, ProbeClient, Recorder, Refused};
use crate::support::{Transport, assert_mentions, assert_peer_failed, declared, failure, noise};

const LIMIT: &str = "limit of 16384 bytes";

/// Another protocol than the server's, so that the texts have to be exchanged.
mod narrow {
    #[avro_ipc::service(namespace = "interop")]
    pub(super) trait Probe {
        async fn blob(&self, data: avro_ipc::Bytes) -> avro_ipc::Bytes;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn java_serves_our_client() {
    let (udp, java) = (Transport::new("udp"), &mut Peer::start(Runtime::Java));
    let url = udp.peer_serves(java, &probe::path());
    let client = ProbeClient::new(udp.connect(&url).await);

    let journal = Journal::default();
    java.script("note", json!({"journal": journal.path()}));
    client.note(1).await.unwrap();
    assert_eq!(journal.calls(), [json!({"n": 1})]);
    for (sample, _) in probe::samples() {
        assert_eq!(client.echo(&sample).await.unwrap(), sample);
    }
    let (result, mirrored) = client.idle().metadata("trace", "7").with_reply_metadata().await;
    assert_eq!((result.unwrap(), mirrored.get_str("trace")), ((), Some("7")));
    java.script("fail", json!({"error": {"interop.Refused": {"code": 7}}}));
    assert!(matches!(declared(client.fail("").await), FailError::Refused(Refused { code: 7 })));
    java.script("fail", json!({"crash": "out of coffee"}));
    assert_mentions(failure(client.fail("").await), "out of coffee");
    crate::calling_peers::concurrent_calls(&client).await;

    let channel = udp.connect(&url).await;
    assert!(channel.is_server_ready().await.unwrap());
    assert_eq!(channel.remote_protocol().await.unwrap().full_name(), "interop.Probe");
}

#[tokio::test(flavor = "multi_thread")]
async fn javas_server_outlives_calls_at_and_over_the_limit() {
    let (udp, java) = (Transport::new("udp"), &mut Peer::start(Runtime::Java));
    let url = udp.peer_serves(java, &probe::path());
    let client = narrow::ProbeClient::new(udp.connect(&url).await);
    // Java's reply would not fit beside its protocol's text.
    let payload = Bytes::from(noise(16_000));
    assert!(client.blob(payload.clone()).await.unwrap() == payload);

    java.script("blob", json!({"response": ""}));
    let mut size = 16_250;
    let error = loop {
        match client.blob(Bytes::from(noise(size))).await {
            Ok(_) => size += 1,
            refused => break failure(refused),
        }
    };
    assert_eq!(error.kind(), ErrorKind::TooLarge);
    assert_mentions(error, &format!("16385 bytes is over the {LIMIT}"));
    client.blob(Bytes::new()).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn connecting_does_not_ask_java_for_a_protocol_that_it_cannot_send() {
    let (udp, java) = (Transport::new("udp"), &mut Peer::start(Runtime::Java));
    let text = json!({"protocol": "Large", "doc": "x".repeat(20_000), "types": [], "messages": {
        "m": {"request": [], "response": "null"}
    }});
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text.to_string()).unwrap();
    let url = udp.peer_serves(java, file.path());
    let protocol = avro_ipc::schema::Protocol::parse(&text.to_string()).unwrap();
    Requestor::new(protocol, udp.connect(&url).await).ping().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn java_calls_our_server() {
    let (recorder, server) = Recorder::with_server();
    let url = Transport::new("udp").serve(server).await;
    let java = &mut Peer::start(Runtime::Java);
    java.connect_with(&url, &probe::path(), json!({"metadata": {"trace": "7"}}));

    assert_eq!(java.call("note", json!({"n": 1})), json!({"response": null}));
    for (_, json) in probe::samples() {
        assert_eq!(java.call("echo", json!({"sample": json})), json!({"response": json}));
    }
    assert_eq!(java.call("idle", json!({})), json!({"response": null}));
    assert_eq!((recorder.seen().notes, recorder.seen().trace), (vec![1], Some(b"7".to_vec())));
    let refused = java.call("fail", json!({"how": "refuse"}));
    assert_eq!(refused, json!({"error": {"interop.Refused": {"code": 7}}}));
    assert_peer_failed(&java.call("fail", json!({"how": "out of coffee"})), "out of coffee");
    assert!(java.call_with_bytes("blob", &noise(16_000)) == noise(16_000));
    // A second answer to any call would shift all those behind it.
    let outcomes = java.call_all("number", (0..100).map(|n| json!({"n": n})));
    assert_eq!(outcomes, Vec::from_iter((0..100).map(|n| json!({"response": n}))));
}

#[tokio::test(flavor = "multi_thread")]
async fn java_reads_the_error_for_a_reply_that_is_too_large() {
    use avro_ipc::dynamic::{DynamicServer, Value};
    let text = std::fs::read_to_string(fixture("protocols/depot.avpr")).unwrap();
    let protocol = avro_ipc::schema::Protocol::parse(&text.replace("Depot", "Wordy")).unwrap();
    let wordy = DynamicServer::new(protocol, |_| async { Ok(Value::from("x".repeat(20_000))) });
    let (url, java) = (Transport::new("udp").serve(wordy).await, &mut Peer::start(Runtime::Java));
    java.connect(&url, &fixture("protocols/depot.avpr"));
    assert_peer_failed(&java.call("echo", json!({"text": ""})), LIMIT);
}

#[test]
fn depot_serves_java_and_stays_on_loopback() {
    let program = env!("CARGO_BIN_EXE_depot");
    let mut depot = Process::start_server([program, "udp://127.0.0.1:0"]);
    let url = depot.read_line().strip_prefix("listening on ").unwrap().to_owned();
    let mut java = Peer::start(Runtime::Java);
    java.connect(&url, &fixture("protocols/depot.avpr"));
    assert_eq!(java.call("echo", json!({"text": "hi"})), json!({"response": "hi"}));

    let refused = std::process::Command::new(program).arg("udp://0.0.0.0:0").output().unwrap();
    assert_mentions(String::from_utf8_lossy(&refused.stderr), "?network=trusted");
}
