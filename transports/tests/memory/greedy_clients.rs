//! A server stays within its budget, and answers an ordinary client, whatever others send.

use avro_ipc::Limits;
use avro_ipc::dynamic::{DynamicClient, DynamicServer, Invocation, Value};
use avro_ipc::schema::Protocol;
use futures_util::{StreamExt, stream};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::floods::{self, with_aliases, with_property};
use crate::gauge::Gauge;
use crate::harness::pipes::Piped;
use crate::harness::process::in_own_process;
use crate::harness::{MIB, SECOND, simulate, stateful};
use crate::script::Script;
use crate::site::{BUDGET, NARROW, Site, WIDE, assert_answered, budget_of};
use crate::support::assert_mentions;
use crate::urls::{HTTP, HTTPS, NETTY};

on_transports!(every:
    large_protocols,
    handshake_metadata,
    expanding_parameters,
    unread_replies,
    uploads_to_slow_handlers,
    plans_far_larger_than_their_protocols,
);

/// Plays each wave of scripts a second after the one before, and then lets all the peers leave.
async fn withstand(case: &str, url: &'static str, budget: usize, waves: &[Vec<Script>]) {
    let site = Site::start(url, budget_of(budget));
    let ordinary = site.client(Limits::default(), WIDE).await;
    assert_answered(&ordinary).await;
    let (gauge, mut peers) = (Gauge::start(budget), JoinSet::new());
    let case = format!("{case} on {url}");
    for wave in waves {
        for script in wave {
            peers.spawn(script.clone().play(url, site.open(NARROW)));
        }
        sleep(SECOND).await;
        gauge.report(&case);
        assert_answered(&ordinary).await;
    }
    // The server's longest waits are of 30 s.
    sleep(31 * SECOND).await;
    gauge.report(&case);
    assert_answered(&ordinary).await;
}

async fn large_protocols(url: &'static str) {
    let aliases = floods::protocols(url, 24, |number| with_aliases(number, 6000));
    let properties = floods::protocols(url, 16, |number| with_property(number, 150_000));
    withstand("protocols", url, BUDGET, &[properties, aliases]).await;
}

async fn handshake_metadata(url: &'static str) {
    // Over HTTP/2 each of a connection's calls has a handshake.
    let (connections, calls) = if url == HTTPS { (4, 100) } else { (100, 4) };
    withstand("metadata", url, BUDGET / 4, &[floods::metadata(url, connections, calls)]).await;
}

async fn expanding_parameters(url: &'static str) {
    for (connections, calls) in [(1, 1024), (60, 4)] {
        let case = format!("{connections} x {calls} expanding calls");
        withstand(&case, url, BUDGET, &[floods::expanding(url, connections, calls)]).await;
    }
}

async fn unread_replies(url: &'static str) {
    for (connections, calls, millis) in [(1, 1024, 0), (1, 1024, 10), (60, 4, 0), (60, 4, 10)] {
        let case = format!("{connections} x {calls} replies after {millis} ms");
        withstand(&case, url, BUDGET, &[floods::replies(url, connections, calls, millis)]).await;
    }
}

async fn uploads_to_slow_handlers(url: &'static str) {
    for (connections, calls, size) in
        [(1, 200, MIB), (1, 200, 30 * MIB), (40, 1, 30 * MIB), (40, 1, 4 * MIB)]
    {
        // Compressing is slow, and only HTTP/2 has several large calls arriving at once.
        let calls = if url == HTTPS { calls } else { calls.min(100 * MIB / size) };
        let case = format!("{connections} x {calls} uploads of {size} bytes");
        withstand(&case, url, BUDGET, &[floods::uploads(url, connections, calls, size)]).await;
    }
}

/// Records that refer to each other in a ring. Two rings of coprime lengths meet in every pair, and
/// each message has a plan of its own for them.
fn ring(length: usize, extra_field: &str) -> Protocol {
    let record = |n: usize| {
        let next = format!(r#"{{"type":"array","items":"R{}"}}"#, (n + 1) % length);
        let fields = format!(r#"[{{"name":"next","type":{next}}}{extra_field}]"#);
        format!(r#"{{"type":"record","name":"R{n}","fields":{fields}}}"#)
    };
    let message =
        |n| format!(r#""m{n}":{{"request":[{{"name":"value","type":"R0"}}],"response":"int"}}"#);
    let types = (0..length).map(record).collect::<Vec<_>>().join(",");
    let messages = (0..RING_MESSAGES).map(message).collect::<Vec<_>>().join(",");
    Protocol::parse(&format!(
        r#"{{"protocol":"Ring","types":[{types}],"messages":{{{messages}}}}}"#
    ))
    .unwrap()
}

const RING_MESSAGES: usize = 64;

async fn plans_far_larger_than_their_protocols(url: &'static str) {
    let budget = BUDGET / 8;
    let service = DynamicServer::new(ring(40, ""), |_: Invocation| async { Ok(Value::Int(1)) });
    let piped = Piped::with(url, budget_of(budget), |_| service.into());
    let theirs = ring(41, r#",{"name":"extra","type":"int"}"#);
    let greedy = DynamicClient::new(theirs, piped.channel(Limits::default()).await);
    let record = Value::object([("next", Value::Array(Vec::new())), ("extra", Value::Int(0))]);
    let parameters = Value::object([("value", record)]);
    let gauge = Gauge::start(budget);
    let (client, parameters) = (&greedy, &parameters);
    let call = |n| async move { client.call(&format!("m{n}"), parameters).await };
    let at_once = if stateful(url) { RING_MESSAGES } else { 1 };
    let results: Vec<_> =
        stream::iter(0..RING_MESSAGES).map(call).buffered(at_once).collect().await;
    gauge.report(&format!("plans on {url}"));
    let errors: Vec<_> = results.iter().filter_map(|result| result.as_ref().err()).collect();
    // Over HTTP only the cache holds the plans, and it lets them go.
    let expected = if stateful(url) { 1..RING_MESSAGES } else { 0..1 };
    assert!(expected.contains(&errors.len()), "{errors:?}");
    errors.iter().for_each(|error| assert_mentions(error, &["Limits::max_memory"]));

    // What the first client has left in the cache must not keep the next one out.
    drop(greedy);
    sleep(5 * SECOND).await;
    let theirs = ring(43, r#",{"name":"extra","type":"int"}"#);
    let next = DynamicClient::new(theirs, piped.channel(Limits::default()).await);
    assert_eq!(next.call("m0", parameters).await.unwrap(), Value::Int(1));
}

#[test]
fn unfinished_http_heads() {
    let test = async |url| withstand("heads", url, BUDGET, &[floods::heads(400)]).await;
    in_own_process("true", || simulate(|url| url == HTTP, test));
}

#[test]
fn the_default_budget_holds_for_each_flood_and_for_all_at_once() {
    let test = async |url| {
        let budget = Limits::default().max_memory;
        let mut cases = vec![
            ("uploads", floods::uploads(url, 100, 1, 60 * MIB)),
            ("properties", floods::protocols(url, 2, |number| with_property(number, 4_000_000))),
            ("aliases", floods::protocols(url, 24, |number| with_aliases(number, 60_000))),
            ("expanding calls", floods::expanding(url, 160, 7)),
            ("replies", floods::replies(url, 256, 4, 0)),
        ];
        cases.extend((url == HTTP).then(|| ("heads", floods::heads(4000))));
        for (case, scripts) in &cases {
            withstand(case, url, budget, std::slice::from_ref(scripts)).await;
        }
        let all: Vec<_> = cases.into_iter().map(|(_, scripts)| scripts).collect();
        withstand("all at once", url, budget, &all).await;
    };
    // The limit is on address space, in KiB.
    in_own_process("ulimit -v 4194304", || simulate(|url| [NETTY, HTTP].contains(&url), test));
}
