//! A server under oversized and hostile messages, with another caller at work beside them.

use avro_ipc::{Bytes, Limits};
use futures_util::future::join_all;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::inputs::{self, MESSAGE_LIMIT, OVER_THE_MESSAGE_LIMIT};
use super::{ShapesClient, beside_another_caller, header, mirror, write_zeros};
use crate::harness::process::{alone, cap_heap_growth, heap};
use crate::harness::{MIB, SECOND, URLS};
use crate::support::raw::{BOTH, RawPeer, encoded, handshake, pack, request, response};
use crate::support::rig::{NETTY, Rig};
use crate::support::{assert_mentions, eventually, failure, soon};

async fn attacker(rig: &Rig) -> RawPeer {
    RawPeer::established(rig.address(), &ShapesClient::protocol()).await
}

/// The text of a reply that is a system error.
#[track_caller]
pub(super) fn refusal(reply: Option<(u32, Vec<u8>)>) -> String {
    let (_, reply) = reply.expect("the server closed without a word");
    assert!(reply.starts_with(&[0, 1, 0]), "it was accepted");
    String::from_utf8_lossy(&reply).into_owned()
}

/// The beginning of a call of `blob` that has `size` bytes in all, and the bytes that it lacks.
fn blob_of(size: usize) -> (Vec<u8>, usize) {
    let beginning = |data: usize| request("blob", |out| out.long(data as i64));
    let data = size - beginning(size - 16).len();
    ([header(1, size), beginning(data)].concat(), data)
}

#[test]
fn values_within_the_limits_are_answered_and_the_rest_refused() {
    alone(async {
        let (rig, values) = (mirror(NETTY, Limits::default()).await, inputs::values(1));
        cap_heap_growth(8 * MIB);
        beside_another_caller(&rig, async {
            let mut peer = attacker(&rig).await;
            for (message, value, words) in values {
                peer.send(1, &request(message, |out| out.raw(&value))).await;
                match words {
                    [] => {
                        let (_, reply) = peer.receive().await.unwrap();
                        assert!(
                            reply == response(|out| out.raw(&value)),
                            "{message}: {}",
                            reply.escape_ascii()
                        );
                    }
                    words => assert_mentions(&refusal(peer.receive().await), words),
                }
            }
        })
        .await;
    });
}

#[test]
fn metadata_takes_little_more_memory_than_its_bytes() {
    alone(async {
        let rig = mirror(NETTY, Limits::default()).await;
        let call =
            [inputs::swollen_metadata(), encoded(|out| out.string("blob")), vec![0]].concat();
        cap_heap_growth(6 * call.len());
        beside_another_caller(&rig, async {
            let mut peer = attacker(&rig).await;
            peer.send(1, &call).await;
            assert_mentions(&refusal(peer.receive().await), &["metadata", "limit"]);
        })
        .await;
    });
}

#[test]
fn a_message_of_64_mib_is_answered_and_one_byte_more_is_refused_unread() {
    alone(async {
        let rig = mirror(NETTY, Limits::default()).await;
        beside_another_caller(&rig, async {
            let mut peer = attacker(&rig).await;
            cap_heap_growth(4 * MIB);
            let (beginning, rest) = blob_of(MESSAGE_LIMIT + 1);
            peer.0.write_all(&beginning).await.unwrap();
            write_zeros(&mut peer.0, 4096).await;
            let text = refusal(peer.receive().await);
            assert_mentions(&text, OVER_THE_MESSAGE_LIMIT);
            assert_mentions(&text, &["67108865"]);
            write_zeros(&mut peer.0, rest - 4096).await;

            // The server's copy, and the two in which this test receives the reply.
            cap_heap_growth(3 * MESSAGE_LIMIT + 4 * MIB);
            let (beginning, rest) = blob_of(MESSAGE_LIMIT);
            peer.0.write_all(&beginning).await.unwrap();
            write_zeros(&mut peer.0, rest).await;
            let (_, reply) = peer.receive().await.unwrap();
            assert!(
                reply.starts_with(&response(|out| out.long(rest as i64))) && reply.len() > rest
            );
        })
        .await;
    });
}

#[test]
fn a_request_far_over_the_limit_is_refused_by_name_on_every_transport() {
    alone(async {
        let data = Bytes::from(vec![0; 24 * MIB]);
        for url in URLS {
            let rig = mirror(url, Limits { max_message_size: MIB, ..Limits::default() }).await;
            let shapes = ShapesClient::new(rig.connector().connect(&rig.url).await.unwrap());
            // Over HTTP the client makes a copy, and the last one may not be freed yet.
            cap_heap_growth(if url.starts_with("http") { 56 } else { 6 } * MIB);
            beside_another_caller(&rig, async {
                let error = failure(shapes.blob(data.clone()).await);
                assert_mentions(&error, &["limit of 1048576 bytes", "Limits::max_message_size"]);
                assert_eq!(shapes.numbers(&[3]).await.unwrap(), [3]);
            })
            .await;
        }
    });
}

#[test]
fn declared_lengths_and_counts_reserve_nothing() {
    alone(async {
        let rig = mirror(NETTY, Limits::default()).await;
        cap_heap_growth(4 * MIB);
        beside_another_caller(&rig, async {
            let mut waiting = Vec::new();
            let many_buffers = [1, 60_000_000].map(u32::to_be_bytes).concat();
            for promise in [blob_of(MESSAGE_LIMIT).0, many_buffers].iter().cycle().take(100) {
                let mut peer = attacker(&rig).await;
                // The ping's answer shows that the server has read the promise behind it.
                let ping = pack(2, &[&request("", |_| {})]);
                peer.0.write_all(&[&ping[..], promise].concat()).await.unwrap();
                peer.receive().await.unwrap();
                waiting.push(peer);
            }
            let mut peer = attacker(&rig).await;
            peer.0.write_all(&blob_of(i32::MAX as usize).0).await.unwrap();
            write_zeros(&mut peer.0, 4096).await;
            assert_mentions(&refusal(peer.receive().await), OVER_THE_MESSAGE_LIMIT);
            for header in inputs::impossible_headers() {
                let mut peer = attacker(&rig).await;
                peer.0.write_all(&header).await.unwrap();
                assert_eq!(peer.receive().await, None);
            }
        })
        .await;
    });
}

#[test]
fn a_deflate_bomb_is_refused_and_never_held() {
    alone(async {
        let rig = mirror("netty://127.0.0.1:0?compression=deflate", Limits::default()).await;
        cap_heap_growth(6 * MIB);
        beside_another_caller(&rig, async {
            let mut peer = inputs::deflating(TcpStream::connect(rig.address()).await.unwrap());
            let hash = ShapesClient::protocol().md5();
            peer.send(0, &[handshake(hash, None, hash), request("", |_| {})].concat()).await;
            let (beginning, rest) = blob_of(2 * MESSAGE_LIMIT);
            peer.0.write_all(&beginning).await.unwrap();
            write_zeros(&mut peer.0, rest).await;
            peer.send(2, &request("blob", |out| out.bytes(b"after"))).await;
            peer.0.flush().await.unwrap();
            assert_eq!(peer.receive().await, Some((0, BOTH.to_vec())));
            assert_mentions(&refusal(peer.receive().await), OVER_THE_MESSAGE_LIMIT);
            assert_eq!(peer.receive().await, Some((2, response(|out| out.bytes(b"after")))));
        })
        .await;
    });
}

#[test]
fn unfinished_messages_share_one_limit_and_give_it_back() {
    assert_eq!(Limits::default().max_unfinished_bytes, 1024 * MIB);
    alone(async {
        let rig =
            mirror(NETTY, Limits { max_unfinished_bytes: 8 * MIB, ..Limits::default() }).await;
        let all_but_a_byte = async |size| {
            let (mut peer, (beginning, rest)) = (attacker(&rig).await, blob_of(size));
            peer.0.write_all(&beginning).await.unwrap();
            write_zeros(&mut peer.0, rest - 1).await;
            peer
        };
        let is_accepted = async |peer: &mut RawPeer| {
            peer.0.write_u8(0).await.unwrap();
            peer.receive().await.unwrap().1.starts_with(&[0, 0])
        };
        let baseline = heap();
        cap_heap_growth(16 * MIB);
        beside_another_caller(&rig, async {
            let mut within = join_all([MIB; 8].map(all_but_a_byte)).await;
            eventually(|| heap() > baseline + 8 * MIB).await;
            // Nothing shows when the server has read all of them, so allow it a moment.
            tokio::time::sleep(SECOND / 2).await;
            for _ in 0..20 {
                let mut over = all_but_a_byte(MIB).await;
                let words = ["limit of 8388608 bytes", "Limits::max_unfinished_bytes"];
                assert_mentions(&refusal(over.receive().await), &words);
            }
            for peer in &mut within[..4] {
                assert!(is_accepted(peer).await);
            }
            drop(within);
            // This fits only once the four that were finished and the four that left count no more.
            cap_heap_growth(48 * MIB);
            soon(async { while !is_accepted(&mut all_but_a_byte(7 * MIB).await).await {} }).await;
        })
        .await;
    });
}

#[test]
fn a_client_that_never_reads_cannot_grow_memory() {
    alone(async {
        let rig = mirror(NETTY, Limits::default()).await;
        let calls = pack(1, &[&request("blob", |out| out.bytes(&[0; 4000]))]).repeat(16);
        cap_heap_growth(12 * MIB);
        beside_another_caller(&rig, async {
            let (mut peer, mut written) = (attacker(&rig).await, 0);
            while let Ok(write) = tokio::time::timeout(SECOND, peer.0.write_all(&calls)).await {
                write.unwrap();
                written += calls.len();
                assert!(written < 256 * MIB, "the server reads on");
            }
        })
        .await;
    });
}
