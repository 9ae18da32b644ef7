//! A server given protocols that are too large, too many, falsely hashed or costly to resolve.

use avro_ipc::Limits;
use avro_ipc::dynamic::{DynamicClient, DynamicServer, Invocation, Value};
use avro_ipc::schema::{Protocol, md5};

use super::inputs::{self, OUR_LINK, THEIR_LINK};
use super::{ShapesClient, beside_another_caller, mirror, refusal};
use crate::harness::MIB;
use crate::harness::process::{alone, cap_heap_growth};
use crate::support::bare::BarePeer;
use crate::support::raw::{BOTH, handshake, request, response};
use crate::support::rig::{HTTP, NETTY, Rig};
use crate::support::{assert_mentions, failure};

alone_on_every_framing!(
    protocols_within_the_limits_are_served_and_the_rest_refused,
    text_under_a_false_hash_reaches_no_other_connection,
    planning_that_would_explode_fails_only_its_own_calls_on_either_side;
    // The relay has connections of its own, which these would count.
    bare: a_flood_of_protocols_does_not_grow_the_cache_or_evict_one_in_use,
);

/// The first byte of a handshake that asks for the client's text.
const NONE: u8 = 4;

fn first_call(hash: [u8; 16], text: Option<&str>, link: &[u8]) -> Vec<u8> {
    let server_hash = ShapesClient::protocol().md5();
    [handshake(hash, text, server_hash), request("chain", |out| out.raw(link))].concat()
}

async fn exchange(rig: &Rig, call: &[u8]) -> Option<Vec<u8>> {
    let mut peer = BarePeer::connect(&rig.url).await;
    peer.send(call).await;
    peer.receive().await
}

fn answered(link: &[u8]) -> Option<Vec<u8>> {
    Some([BOTH.to_vec(), response(|out| out.raw(link))].concat())
}

async fn protocols_within_the_limits_are_served_and_the_rest_refused(url: &str) {
    let (rig, protocols) = (mirror(url, Limits::default()).await, inputs::protocols());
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
}

async fn text_under_a_false_hash_reaches_no_other_connection(url: &str) {
    let rig = mirror(url, Limits::default()).await;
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
    assert_eq!(call(victim, None, &their_pair).await.unwrap()[0], NONE);
    assert_eq!(call(victim, Some(&honest), &their_pair).await, answered(&our_pair));
    forge(victim).await;
    assert_eq!(call(victim, None, &their_pair).await, answered(&our_pair));
    forge(ours).await;
    assert_eq!(call(ours, None, &our_pair).await, answered(&our_pair));
}

/// Sends each ping, and says whether the server had its protocol. Over HTTP they share a connection.
async fn are_known(rig: &Rig, pings: &[Vec<u8>]) -> Vec<bool> {
    let mut known = Vec::new();
    for pings in pings.chunks(if rig.url.starts_with("http") { pings.len() } else { 1 }) {
        let mut peer = BarePeer::connect(&rig.url).await;
        peer.write(&pings.iter().map(|ping| peer.frame(ping)).collect::<Vec<_>>().concat()).await;
        for _ in pings {
            let answer = peer.receive().await.unwrap();
            assert!(answer == BOTH || answer[0] == NONE);
            known.push(answer == BOTH);
        }
    }
    known
}

async fn a_flood_of_protocols_does_not_grow_the_cache_or_evict_one_in_use(url: &str) {
    // In the other framings each protocol takes a connection, and so one of the machine's ports.
    let count = if url == HTTP { 100_000 } else { 1000 };
    let rig =
        mirror(url, Limits { max_protocol_cache_size: 128 * 1024, ..Limits::default() }).await;
    let ours = ShapesClient::protocol().md5();
    let ping = |number: u32, with_text: bool| {
        let text = format!(r#"{{"protocol":"P{number}"}}"#);
        let hello = handshake(md5(text.as_bytes()), with_text.then_some(&text), ours);
        [hello, request("", |_| {})].concat()
    };
    cap_heap_growth(MIB);
    beside_another_caller(&rig, async {
        for first in (0..count).step_by(100) {
            let mut pings = Vec::new();
            for number in first..first + 100 {
                pings.push(ping(number, true));
                pings.extend((number % 10 == 0).then(|| ping(0, false)));
            }
            assert_eq!(are_known(&rig, &pings).await, [true; 110]);
        }
    })
    .await;
    assert_eq!(are_known(&rig, &[ping(1, false), ping(count - 1, false)]).await, [false, true]);
}

#[test]
fn the_default_cache_is_bounded_for_small_and_for_large_protocols() {
    alone(async {
        let rig = mirror(NETTY, Limits::default()).await;
        beside_another_caller(&rig, async {
            for (count, padding, cap) in [(1200, 0, 12 * MIB), (200, MIB / 2, 72 * MIB)] {
                let doc = |number: u32| number.to_string() + &" ".repeat(padding);
                let text = |number| inputs::protocol(&doc(number), "", r#""int""#);
                cap_heap_growth(cap);
                for text in (0..count).map(text) {
                    let call = first_call(md5(text.as_bytes()), Some(&text), &THEIR_LINK);
                    assert_eq!(exchange(&rig, &call).await, answered(&OUR_LINK));
                }
                let oldest = first_call(md5(text(0).as_bytes()), None, &THEIR_LINK);
                assert_eq!(exchange(&rig, &oldest).await.unwrap()[0], NONE);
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

async fn planning_that_would_explode_fails_only_its_own_calls_on_either_side(url: &str) {
    let record = || Value::object([("next", Value::Array(Vec::new()))]);
    let handler = move |call: Invocation| async move {
        Ok(if call.message().name() == "give" { record() } else { Value::Int(1) })
    };
    let service = DynamicServer::new(ring(2000), handler);
    let rig = Rig::with(url, Limits::default(), |_| service.into()).await;
    let client = DynamicClient::new(ring(2001), rig.connector().connect(&rig.url).await.unwrap());
    cap_heap_growth(48 * MIB);

    let nothing = Value::object([("", Value::Null); 0]);
    let by_server = failure(client.call("take", &Value::object([("value", record())])).await);
    assert_mentions(&by_server, &["the server reported", "planning limit"]);
    let by_client = failure(client.call("give", &nothing).await);
    assert_mentions(&by_client, &["cannot read the reply", "planning limit"]);
    assert_eq!(client.call("plain", &nothing).await.unwrap(), Value::Int(1));
}
