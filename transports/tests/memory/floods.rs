//! The ways in which clients can make a server hold memory. Each gives a script for each connection.

use avro_ipc::schema::md5;

use crate::harness::MIB;
use crate::script::{Script, handshake_with, usual_handshake};
use crate::site::{WarehouseClient, zeros};
use crate::support::raw::{encoded, handshake, request};

/// Longer than a flood is watched.
pub(crate) const LONG_MILLIS: i32 = 50_000;

/// A protocol whose names, written out, would take a thousand bytes for each alias.
pub(crate) fn with_aliases(number: usize, aliases: usize) -> String {
    let aliases: Vec<_> = (0..aliases).map(|n| format!(r#""a{n:x}""#)).collect();
    format!(
        r#"{{"protocol":"P{number}","namespace":"{}","types":[
            {{"type":"fixed","name":"F","size":1,"aliases":[{}]}}],
            "messages":{{"zeros":{{"request":[{{"name":"size","type":"int"}}],"response":"bytes"}}}}}}"#,
        "n".repeat(1000),
        aliases.join(",")
    )
}

/// A protocol of about `size` bytes, which are nearly all an array in a property.
pub(crate) fn with_property(number: usize, size: usize) -> String {
    format!(r#"{{"protocol":"P{number}","wide":[{}0]}}"#, "0,".repeat(size / 2))
}

/// Idle connections, each with a protocol of its own. Every other one gives a false hash.
pub(crate) fn protocols(url: &str, count: usize, text: impl Fn(usize) -> String) -> Vec<Script> {
    let script = |number: usize| {
        let text = text(number);
        let hash = if number.is_multiple_of(2) { md5(text.as_bytes()) } else { [7; 16] };
        let hello = handshake(hash, Some(&text), WarehouseClient::protocol().md5());
        Script::new(url, &hello, &request("", |_| {}), 1)
    };
    (0..count).map(script).collect()
}

/// Connections whose handshakes have as much metadata as is allowed, in tiny entries.
pub(crate) fn metadata(url: &str, connections: usize, calls: usize) -> Vec<Script> {
    let mut hello = usual_handshake();
    hello.pop();
    hello.extend(encoded(|out| {
        out.long(1);
        out.long(1024);
        for key in 0..1024 {
            out.string(&key.to_string());
            out.bytes(&[0; 56]);
        }
        out.long(0);
    }));
    let call = request("weigh", |out| {
        out.bytes(&[]);
        out.int(LONG_MILLIS);
    });
    vec![Script::new(url, &hello, &call, calls); connections]
}

/// A protocol in which the rows are nulls, and so take no bytes on the wire.
pub(crate) const NULL_ROWS: &str = r#"{"protocol":"Warehouse","messages":{
    "list":{"request":[],"response":{"type":"array","items":"null"}},
    "count":{"response":"long","request":[
        {"name":"rows","type":{"type":"array","items":"null"}},{"name":"millis","type":"int"}]}}}"#;

/// Calls of a few bytes whose handlers each hold 7 MB of rows.
pub(crate) fn expanding(url: &str, connections: usize, calls: usize) -> Vec<Script> {
    let call = request("count", |out| {
        out.long(100_000);
        out.long(0);
        out.int(LONG_MILLIS);
    });
    vec![Script::new(url, &handshake_with(NULL_ROWS), &call, calls); connections]
}

/// Calls for replies of 8 MiB, which their handlers make after `millis`.
pub(crate) fn replies(url: &str, connections: usize, calls: usize, millis: i32) -> Vec<Script> {
    let call = request("fill", |out| {
        out.int(8 * MIB as i32);
        out.int(millis);
    });
    vec![Script::new(url, &usual_handshake(), &call, calls); connections]
}

/// Calls of `size` bytes whose handlers hold them.
pub(crate) fn uploads(url: &str, connections: usize, calls: usize, size: usize) -> Vec<Script> {
    let call = request("weigh", |out| {
        out.bytes(&zeros(size));
        out.int(LONG_MILLIS);
    });
    vec![Script::new(url, &usual_handshake(), &call, calls); connections]
}

/// HTTP/1.1 heads of 400 kB that never end.
pub(crate) fn heads(connections: usize) -> Vec<Script> {
    let head = format!("POST /rpc HTTP/1.1\r\nPadding: {}", "p".repeat(400_000));
    vec![Script(vec![head.into()]); connections]
}
