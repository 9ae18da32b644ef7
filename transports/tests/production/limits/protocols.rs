//! A server given protocols that are too large, too many, falsely hashed or costly to resolve.

use std::sync::Arc;

use avro_ipc::dynamic::{DynamicClient, DynamicServer, Invocation, Value};
use avro_ipc::schema::{Protocol, md5};
use avro_ipc::wire::ServerHandshake;
use avro_ipc::{Limits, Peer};

use super::inputs::{self, OUR_LINK, THEIR_LINK};
use super::server::refusal;
use super::{Mirror, ShapesClient, ShapesServer, beside_another_caller, mirror};
use crate::harness::MIB;
use crate::harness::process::{alone, cap_heap_growth};
use crate::support::raw::{BOTH, RawPeer, encoded, handshake, request, response};
use crate::support::rig::{NETTY, Rig};
use crate::support::{assert_mentions, failure};

/// The first byte of a handshake that asks for the client's text.
const NONE: u8 = 4;

fn first_call(hash: [u8; 16], text: Option<&str>, link: &[u8]) -> Vec<u8> {
    let server_hash = ShapesClient::protocol().md5();
    [handshake(hash, text, server_hash), request("chain", |out| out.raw(link))].concat()
}

async fn exchange(rig: &Rig, call: &[u8]) -> Option<(u32, Vec<u8>)> {
    let mut peer = RawPeer::connect(rig.address()).await;
    peer.send(1, call).await;
    peer.receive().await
}

fn answered(link: &[u8]) -> Option<(u32, Vec<u8>)> {
    Some((1, [BOTH.to_vec(), response(|out| out.raw(link))].concat()))
}

#[test]
fn protocols_within_the_limits_are_served_and_the_rest_refused() {
    alone(async {
        let (rig, protocols) = (mirror(NETTY, Limits::default()).await, inputs::protocols());
        cap_heap_growth(48 * MIB);
        beside_another_caller(&rig, async {
            for (text, words) in &protocols {
                let call = first_call(md5(text.as_bytes()), Some(text), &THEIR_LINK);
                match words {
                    [] => assert_eq!(exchange(&rig, &call).await, answered(&OUR_LINK)),
                    words => assert_mentions(&refusal(exchange(&rig, &call).await), words),
                }
            }
        })
        .await;
    });
}

#[tokio::test]
async fn text_under_a_false_hash_reaches_no_other_connection() {
    let rig = mirror(NETTY, Limits::default()).await;
    let honest = inputs::protocol("", "", r#""int""#);
    // Read by this text, an honest client's chain of two would be a chain of one.
    let forged = honest.replace(r#""next""#, r#""other""#);
    let (victim, ours) = (md5(honest.as_bytes()), ShapesClient::protocol().md5());
    let (their_pair, our_pair) = ([2, 0, 0, 0], [2, 0]);
    let forge = async |hash| {
        let call = first_call(hash, Some(&forged), &their_pair);
        assert_eq!(exchange(&rig, &call).await, answered(&OUR_LINK));
    };
    let call = async |hash, text, link: &[u8]| exchange(&rig, &first_call(hash, text, link)).await;

    forge(victim).await;
    assert_eq!(call(victim, None, &their_pair).await.unwrap().1[0], NONE);
    assert_eq!(call(victim, Some(&honest), &their_pair).await, answered(&our_pair));
    forge(victim).await;
    assert_eq!(call(victim, None, &their_pair).await, answered(&our_pair));
    forge(ours).await;
    assert_eq!(call(ours, None, &our_pair).await, answered(&our_pair));
}

/// The handshakes go straight to the layer that all transports share: 100,000 sockets are too slow.
#[test]
fn a_hundred_thousand_protocols_do_not_grow_the_cache_or_evict_one_in_use() {
    alone(async {
        let limits = Limits { max_protocol_cache_size: 32 * 1024, ..Limits::default() };
        let server = Arc::new(ServerHandshake::new(ShapesServer::new(Mirror).into(), limits));
        let is_known = async |text: &str, with_text: bool| {
            let hello = handshake(md5(text.as_bytes()), with_text.then_some(text), [0; 16]);
            let ping = [hello, request("", |_| {})].concat();
            let answer = server.answer_alone(Peer::default(), ping.into(), ()).await;
            encoded(|out| answer.write(out, &limits))[0] != NONE
        };
        let text = |number: u32| format!(r#"{{"protocol":"P{number}"}}"#);
        cap_heap_growth(MIB);
        for number in 0..100_000 {
            assert!(is_known(&text(number), true).await);
            assert!(number % 10 != 0 || is_known(&text(0), false).await);
        }
        assert!(!is_known(&text(1), false).await && is_known(&text(99_999), false).await);
    });
}

#[test]
fn the_default_cache_is_bounded_for_small_and_for_large_protocols() {
    alone(async {
        let rig = mirror(NETTY, Limits::default()).await;
        beside_another_caller(&rig, async {
            for (count, padding, cap) in [(1200, 0, 12 * MIB), (40, MIB / 2, 20 * MIB)] {
                let doc = |number: u32| number.to_string() + &" ".repeat(padding);
                let text = |number| inputs::protocol(&doc(number), "", r#""int""#);
                cap_heap_growth(cap);
                for text in (0..count).map(text) {
                    let call = first_call(md5(text.as_bytes()), Some(&text), &THEIR_LINK);
                    assert_eq!(exchange(&rig, &call).await, answered(&OUR_LINK));
                }
                let oldest = first_call(md5(text(0).as_bytes()), None, &THEIR_LINK);
                assert_eq!(exchange(&rig, &oldest).await.unwrap().1[0], NONE);
            }
        })
        .await;
    });
}

/// Records that refer to each other in a ring. Two rings of coprime lengths meet in every pair.
fn ring(length: usize) -> Protocol {
    let record = |n: usize| {
        let next = format!(r#"{{"type":"array","items":"R{}"}}"#, (n + 1) % length);
        format!(r#"{{"type":"record","name":"R{n}","fields":[{{"name":"next","type":{next}}}]}}"#)
    };
    let types = (0..length).map(record).collect::<Vec<_>>().join(",");
    let messages = r#"{"take":{"request":[{"name":"value","type":"R0"}],"response":"int"},
        "give":{"request":[],"response":"R0"},"plain":{"request":[],"response":"int"}}"#;
    Protocol::parse(&format!(r#"{{"protocol":"Ring","types":[{types}],"messages":{messages}}}"#))
        .unwrap()
}

#[test]
fn planning_that_would_explode_fails_only_its_own_calls_on_either_side() {
    alone(async {
        let record = || Value::object([("next", Value::Array(Vec::new()))]);
        let handler = move |call: Invocation| async move {
            Ok(if call.message().name() == "give" { record() } else { Value::Int(1) })
        };
        let service = DynamicServer::new(ring(2000), handler);
        let rig = Rig::with(NETTY, Limits::default(), |_| service.into()).await;
        let client =
            DynamicClient::new(ring(2001), rig.connector().connect(&rig.url).await.unwrap());
        cap_heap_growth(48 * MIB);

        let nothing = Value::object([("", Value::Null); 0]);
        let by_server = failure(client.call("take", &Value::object([("value", record())])).await);
        assert_mentions(&by_server, &["the server reported", "planning limit"]);
        let by_client = failure(client.call("give", &nothing).await);
        assert_mentions(&by_client, &["cannot read the reply", "planning limit"]);
        assert_eq!(client.call("plain", &nothing).await.unwrap(), Value::Int(1));
    });
}
