//! A peer's client against our server: the checks that run on each of the peer's transports.

use interop_tests::{Peer, Runtime};
use serde_json::{Value, json};

use crate::probe::{self, Recorder};
use crate::support::{Transport, assert_peer_failed, eventually, noise};

pub(crate) async fn check(runtime: Runtime, transport: Transport) {
    let (recorder, server) = Recorder::with_server();
    let url = transport.serve(server).await;
    check_at(&url, runtime, &transport, &recorder);
}

/// `url` leads to the recorder's server, and `transport` is what the peer sees of it.
pub(crate) fn check_at(url: &str, runtime: Runtime, transport: &Transport, recorder: &Recorder) {
    let is_java = matches!(runtime, Runtime::Java | Runtime::Java1_8);
    let peer = &mut Peer::start(runtime);
    peer.connect_with(url, &probe::path(), transport.peer_options());

    one_ways_from_the_first_call_on(peer, recorder);
    every_type(peer, recorder);
    errors(peer);
    large_payloads(peer, recorder);
    concurrent_calls(peer, transport);

    if !runtime.has_short_longs() {
        for n in [i64::MIN, i64::MAX] {
            assert_eq!(peer.call("number", json!({"n": n})), json!({"response": n}));
        }
    }
    if is_java {
        metadata_and_certificates(peer, recorder, transport, url);
    }
}

fn one_ways_from_the_first_call_on(peer: &mut Peer, recorder: &Recorder) {
    for n in 0..10 {
        assert_eq!(peer.call("note", json!({"n": n})), json!({"response": null}));
    }
    assert_eq!(peer.call("number", json!({"n": 10})), json!({"response": 10}));
    eventually(Vec::from_iter(0..10), || recorder.seen().notes);
}

fn every_type(peer: &mut Peer, recorder: &Recorder) {
    for (sample, json) in probe::samples() {
        assert_eq!(peer.call("echo", json!({"sample": json})), json!({"response": json}));
        assert_eq!(recorder.seen().samples.last(), Some(&sample));
    }
    assert_eq!(peer.call("idle", json!({})), json!({"response": null}));
}

fn errors(peer: &mut Peer) {
    let mut fail = |how: &str| peer.call("fail", json!({"how": how}));
    assert_eq!(fail("refuse"), json!({"error": {"interop.Refused": {"code": 7}}}));
    assert_eq!(fail("busy"), json!({"error": {"interop.Busy": {"reason": "lunch"}}}));
    assert_peer_failed(&fail("out of coffee"), "out of coffee");
    let panicked = fail("panic");
    assert!(!panicked["failure"].as_str().unwrap().contains("secret"), "{panicked}");
}

fn large_payloads(peer: &mut Peer, recorder: &Recorder) {
    for size in probe::PAYLOAD_SIZES {
        let payload = noise(size);
        assert!(
            peer.call_with_bytes("blob", &payload) == payload,
            "{size} bytes came back changed"
        );
        assert!(recorder.seen().last_blob == payload, "{size} bytes arrived changed");
    }
}

/// With Netty framing no call is answered until all have arrived. Elsewhere peers take turns.
fn concurrent_calls(peer: &mut Peer, transport: &Transport) {
    let numbers = 0..probe::CONCURRENT_CALLS;
    let parties = if transport.is_netty() { probe::CONCURRENT_CALLS } else { 1 };
    let outcomes =
        peer.call_all("meet", numbers.clone().map(|n| json!({"n": n, "parties": parties})));
    assert_eq!(outcomes, numbers.map(|n| json!({"response": n})).collect::<Vec<Value>>());
}

fn metadata_and_certificates(
    peer: &mut Peer,
    recorder: &Recorder,
    transport: &Transport,
    url: &str,
) {
    let mut options = transport.peer_options();
    options["metadata"] = json!({"trace": "\u{0}\u{ff}"});
    options["handshake_metadata"] = json!({"token": "open sesame"});
    peer.connect_with(url, &probe::path(), options);
    assert_eq!(peer.call("idle", json!({})), json!({"response": null}));
    assert_eq!(peer.ask("reply_metadata", json!({})), json!({"served-by": "rust"}));

    let seen = recorder.seen();
    assert_eq!(seen.trace.as_deref(), Some(&[0, 0xff][..]));
    assert_eq!(seen.token.as_deref(), Some(&b"open sesame"[..]));
    let presented = transport.is_mutual.then(|| transport.certificates.client.der.clone());
    assert_eq!(seen.certificates, Vec::from_iter(presented));
}
