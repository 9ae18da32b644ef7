//! Inputs on either side of the default limits, which both a server and a client are given.

use async_compression::tokio::bufread::ZlibDecoder;
use async_compression::tokio::write::ZlibEncoder;
use tokio::io::{AsyncRead, AsyncWrite, BufReader};
use tokio::net::TcpStream;

use crate::harness::MIB;
use crate::support::bare::Framing;
use crate::support::raw::encoded;

/// What the refusal must say. An input without any such words must be accepted.
pub(super) type Refusal = &'static [&'static str];

pub(super) const MESSAGE_LIMIT: usize = 64 * MIB;
pub(super) const OVER_THE_MESSAGE_LIMIT: Refusal =
    &["limit of 67108864 bytes", "Limits::max_message_size"];
const CUT_SHORT: Refusal = &["input ends"];

fn longs(values: &[i64]) -> Vec<u8> {
    encoded(|out| values.iter().for_each(|&value| out.long(value)))
}

/// Values for the messages of `shapes.avdl`, to be put inside `levels` records. A request is one.
pub(super) fn values(levels: usize) -> Vec<(&'static str, Vec<u8>, Refusal)> {
    let chain = |links: usize| [vec![2; links - 1], vec![0]].concat();
    let too_deep: Refusal = &["limit of 256", "Limits::max_depth"];
    let too_many: Refusal = &["limit of 100000", "Limits::max_empty_items"];
    vec![
        ("chain", chain(256 - levels), &[]),
        ("chain", chain(257 - levels), too_deep),
        ("chain", chain(MIB), too_deep),
        ("nulls", longs(&[100_000, 0]), &[]),
        ("nulls", longs(&[100_001, 0]), too_many),
        ("nulls", longs(&[i64::MAX, 0]), too_many),
        ("nulls", longs(&[60_000; 1000]), too_many),
        ("nulls", longs(&[-(1 << 40), 0, 0]), too_many),
        ("numbers", longs(&[3, 1, 2, 3, 0]), &[]),
        ("numbers", longs(&[1 << 40, 1, 2, 3]), CUT_SHORT),
        ("numbers", longs(&[i64::MAX, 1, 2, 3]), CUT_SHORT),
        ("table", longs(&[1 << 40, 0, 1]), CUT_SHORT),
        ("blob", longs(&[1 << 40, 1]), CUT_SHORT),
        ("blob", longs(&[-5]), &["-5"]),
    ]
}

/// A map of 300,000 distinct keys, which takes a few bytes for each.
pub(super) fn swollen_metadata() -> Vec<u8> {
    encoded(|out| {
        out.long(300_000);
        for key in 0..300_000 {
            out.string(&format!("{key:x}"));
            out.bytes(&[]);
        }
        out.long(0);
    })
}

/// A value of `Link` in any of the [`protocols`], and what it is in ours.
pub(super) const THEIR_LINK: [u8; 2] = [0, 0];
pub(super) const OUR_LINK: [u8; 1] = [0];

/// A peer's protocol whose `Link` has a field of type `extra` that ours lacks.
pub(super) fn protocol(doc: &str, types: &str, extra: &str) -> String {
    format!(
        r#"{{"protocol":"Shapes","namespace":"test","doc":"{doc}","types":[{types}
            {{"type":"record","name":"Link","fields":[
                {{"name":"next","type":["null","Link"]}},{{"name":"extra","type":{extra}}}]}}],
            "messages":{{"chain":{{"request":[{{"name":"value","type":"Link"}}],"response":"Link"}}}}}}"#
    )
}

pub(super) fn protocols() -> Vec<(String, Refusal)> {
    let int = r#""int""#;
    let of_size = |size: usize| protocol(&"d".repeat(size - protocol("", "", int).len()), "", int);
    let of_depth = |depth: usize| {
        let arrays = r#"{"type":"array","items":"#.repeat(depth - 1);
        protocol("", "", &format!("{arrays}{int}{}", "}".repeat(depth - 1)))
    };
    // Written out, the last of these holds 2^100 nulls.
    let doubling: String = (0..100)
        .map(|level| {
            let half = if level == 0 { "null".to_owned() } else { format!("R{}", level - 1) };
            let [a, b] = ["a", "b"].map(|name| format!(r#"{{"name":"{name}","type":"{half}"}}"#));
            format!(r#"{{"type":"record","name":"R{level}","fields":[{a},{b}]}},"#)
        })
        .collect();
    vec![
        (of_size(4 * MIB), &[]),
        (of_size(4 * MIB + 1), &["4194305 bytes", "limit of 4194304", "Limits::max_protocol_size"]),
        (of_depth(256), &[]),
        (of_depth(257), &["limit of 256"]),
        ("[".repeat(MIB), &["limit of 256"]),
        (protocol("", &doubling, r#""R99""#), &[]),
    ]
}

/// Beginnings that no message can have.
pub(super) fn impossible_headers(framing: Framing) -> Vec<Vec<u8>> {
    let headers: &[&[i32]] = match framing {
        Framing::Netty => &[&[1, i32::MAX], &[1, -1], &[1, 1, -1]],
        _ => &[&[-1], &[i32::MIN], &[4, 0, -1]],
    };
    let to_bytes = |words: &&[i32]| {
        let body: Vec<_> = words.iter().flat_map(|word| word.to_be_bytes()).collect();
        [framing.http_head(body.len()), body].concat()
    };
    headers.iter().map(to_bytes).collect()
}

pub(super) fn deflating(stream: TcpStream) -> impl AsyncRead + AsyncWrite + Unpin {
    let inflated = ZlibDecoder::new(BufReader::new(stream));
    ZlibEncoder::with_quality(inflated, async_compression::Level::Fastest)
}
