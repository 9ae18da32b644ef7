//! A server under oversized and hostile messages, with another caller at work beside them.

use avro_ipc::{Bytes, Limits};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::inputs::{self, MESSAGE_LIMIT, OVER_THE_MESSAGE_LIMIT};
use super::{ShapesClient, beside_another_caller, mirror, refusal, write_zeros};
use crate::harness::process::{alone, cap_heap_growth};
use crate::harness::{MIB, SECOND, URLS};
use crate::support::bare::{BarePeer, Framing};
use crate::support::raw::{encoded, request, response};
use crate::support::rig::{Rig, has_tls, is_over_http};
use crate::support::{assert_mentions, failure};

alone_on_every_framing!(
    values_within_the_limits_are_answered_and_the_rest_refused,
    metadata_takes_little_more_memory_than_its_bytes,
    a_message_of_64_mib_is_answered_and_one_byte_more_is_refused_unread,
    declared_lengths_and_counts_reserve_nothing,
    a_client_that_never_reads_cannot_grow_memory,
);

async fn attacker(rig: &Rig) -> BarePeer {
    BarePeer::connect(&rig.url).await.greet(&ShapesClient::protocol()).await
}

/// A call of `blob`, up to its parameter.
pub(super) fn blob_call() -> Vec<u8> {
    request("blob", |_| {})
}

async fn values_within_the_limits_are_answered_and_the_rest_refused(url: &str) {
    let (rig, values) = (mirror(url, Limits::default()).await, inputs::values(1));
    cap_heap_growth(8 * MIB);
    beside_another_caller(&rig, async {
        let mut peer = attacker(&rig).await;
        for (message, value, words) in values {
            peer.send(&request(message, |out| out.raw(&value))).await;
            match words {
                [] => {
                    let reply = peer.receive().await.unwrap();
                    let expected = response(|out| out.raw(&value));
                    assert!(reply == expected, "{message}: {}", reply.escape_ascii());
                }
                words => assert_mentions(&refusal(peer.receive().await), words),
            }
        }
    })
    .await;
}

async fn metadata_takes_little_more_memory_than_its_bytes(url: &str) {
    let rig = mirror(url, Limits::default()).await;
    let call = [inputs::swollen_metadata(), encoded(|out| out.string("blob")), vec![0]].concat();
    cap_heap_growth(6 * call.len());
    beside_another_caller(&rig, async {
        let mut peer = attacker(&rig).await;
        peer.send(&call).await;
        assert_mentions(&refusal(peer.receive().await), &["metadata", "limit"]);
    })
    .await;
}

async fn a_message_of_64_mib_is_answered_and_one_byte_more_is_refused_unread(url: &str) {
    let rig = mirror(url, Limits::default()).await;
    beside_another_caller(&rig, async {
        let mut peer = attacker(&rig).await;
        cap_heap_growth(4 * MIB);
        let (beginning, rest) = peer.begin_blob(&blob_call(), MESSAGE_LIMIT + 1);
        peer.write(&beginning).await;
        write_zeros(&mut peer.stream, 4096).await.unwrap();
        let text = refusal(peer.receive().await);
        assert_mentions(&text, OVER_THE_MESSAGE_LIMIT);
        assert_mentions(&text, &["67108865"]);
        write_zeros(&mut peer.stream, rest - 4096).await.unwrap();
        peer.write(peer.framing.terminator()).await;

        // The server's copy, and the two in which this test receives the reply.
        cap_heap_growth(3 * MESSAGE_LIMIT + 4 * MIB);
        let (beginning, rest) = peer.begin_blob(&blob_call(), MESSAGE_LIMIT);
        peer.write(&beginning).await;
        write_zeros(&mut peer.stream, rest).await.unwrap();
        peer.write(peer.framing.terminator()).await;
        let reply = peer.receive().await.unwrap();
        assert!(reply.starts_with(&response(|out| out.long(rest as i64))) && reply.len() > rest);
    })
    .await;
}

#[test]
fn a_request_far_over_the_limit_is_refused_by_name_on_every_transport() {
    alone(async {
        let data = Bytes::from(vec![0; 24 * MIB]);
        for url in URLS {
            let rig = mirror(url, Limits { max_message_size: MIB, ..Limits::default() }).await;
            let shapes = ShapesClient::new(rig.connector().connect(&rig.url).await.unwrap());
            // hyper has buffers of its own.
            cap_heap_growth(if is_over_http(url) { 12 } else { 6 } * MIB);
            beside_another_caller(&rig, async {
                let error = failure(shapes.blob(data.clone()).await);
                assert_mentions(&error, &["limit of 1048576 bytes", "Limits::max_message_size"]);
                assert_eq!(shapes.numbers(&[3]).await.unwrap(), [3]);
            })
            .await;
        }
    });
}

async fn declared_lengths_and_counts_reserve_nothing(url: &str) {
    let (rig, framing) = (mirror(url, Limits::default()).await, Framing::of_client(url));
    // hyper and rustls have buffers for each connection, and so does the relay. 6 GiB are declared.
    cap_heap_growth(
        if has_tls(url) {
            24
        } else if framing.is_http() {
            8
        } else {
            4
        } * MIB,
    );
    beside_another_caller(&rig, async {
        let mut waiting = Vec::new();
        for number in 0..100 {
            let mut peer = attacker(&rig).await;
            let promise = match framing {
                Framing::Netty if number % 2 == 1 => [1, 60_000_000].map(u32::to_be_bytes).concat(),
                _ => peer.begin_blob(&blob_call(), MESSAGE_LIMIT).0,
            };
            // The ping's answer shows that the server has read the promise behind it.
            peer.write(&[peer.frame(&request("", |_| {})), promise].concat()).await;
            peer.receive().await.unwrap();
            waiting.push(peer);
        }
        let mut peer = attacker(&rig).await;
        peer.write(&peer.begin_blob(&blob_call(), i32::MAX as usize).0).await;
        write_zeros(&mut peer.stream, 4096).await.unwrap();
        assert_mentions(&refusal(peer.receive().await), OVER_THE_MESSAGE_LIMIT);
        for header in inputs::impossible_headers(framing) {
            let mut peer = attacker(&rig).await;
            peer.write(&header).await;
            match peer.receive().await {
                reply if framing.is_http() => assert_mentions(&refusal(reply), &["negative"]),
                reply => assert_eq!(reply, None),
            }
        }
    })
    .await;
}

#[test]
fn a_deflate_bomb_is_refused_and_never_held() {
    alone(async {
        let rig = mirror("netty://127.0.0.1:0?compression=deflate", Limits::default()).await;
        cap_heap_growth(6 * MIB);
        beside_another_caller(&rig, async {
            let stream = inputs::deflating(TcpStream::connect(rig.address()).await.unwrap());
            let peer = BarePeer::client(stream, &rig.url).await;
            let mut peer = peer.greet(&ShapesClient::protocol()).await;
            let (beginning, rest) = peer.begin_blob(&blob_call(), 2 * MESSAGE_LIMIT);
            peer.write(&beginning).await;
            write_zeros(&mut peer.stream, rest).await.unwrap();
            assert_mentions(&refusal(peer.receive().await), OVER_THE_MESSAGE_LIMIT);
            peer.serial += 1;
            peer.send(&request("blob", |out| out.bytes(b"after"))).await;
            assert_eq!(peer.receive().await, Some(response(|out| out.bytes(b"after"))));
        })
        .await;
    });
}

async fn a_client_that_never_reads_cannot_grow_memory(url: &str) {
    let rig = mirror(url, Limits::default()).await;
    cap_heap_growth(12 * MIB);
    beside_another_caller(&rig, async {
        let (mut peer, mut written) = (attacker(&rig).await, 0);
        let calls = peer.frame(&request("blob", |out| out.bytes(&[0; 4000]))).repeat(16);
        while let Ok(write) = tokio::time::timeout(SECOND, peer.stream.write_all(&calls)).await {
            write.unwrap();
            written += calls.len();
            assert!(written < 256 * MIB, "the server reads on");
        }
    })
    .await;
}
