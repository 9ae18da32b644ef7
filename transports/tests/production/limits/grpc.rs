//! A gRPC server under oversized and hostile messages, with another caller at work beside them.

use avro_ipc::{Bytes, Limits};
use futures_util::{FutureExt, StreamExt, stream};
use http_body_util::StreamBody;
use hyper::body::Frame;

use super::inputs::{self, MESSAGE_LIMIT, OVER_THE_MESSAGE_LIMIT};
use super::{ShapesClient, beside_another_caller, mirror};
use crate::harness::process::{alone, cap_heap_growth};
use crate::harness::{MIB, SECOND};
use crate::support::assert_mentions;
use crate::support::grpc::{Answer, GZIP, PlainClient, compressed, framed, gzip};
use crate::support::rig::GRPC;

fn path(message: &str) -> String {
    format!("/{}/{message}", ShapesClient::protocol().full_name())
}

/// Declares a message of `size` bytes, sends one of them, and then nothing.
async fn promise(client: &PlainClient, size: usize) -> Answer {
    let beginning = Bytes::from([&[0][..], &(size as u32).to_be_bytes(), &[0]].concat());
    let frames = stream::iter([Ok(Frame::data(beginning))]).chain(stream::pending());
    client.stream(&path("blob"), &[], StreamBody::new(frames)).await
}

#[test]
fn values_within_the_limits_are_answered_and_the_rest_refused() {
    alone(async {
        let (rig, values) = (mirror(GRPC, Limits::default()).await, inputs::values(1));
        cap_heap_growth(8 * MIB);
        beside_another_caller(&rig, async {
            let client = PlainClient::connect(&rig).await;
            for (message, value, words) in values {
                let answer = client.call(&path(message), &[], framed(&value)).await;
                match words {
                    [] => assert!(answer.body == framed(&[&[0], &value[..]].concat()), "{message}"),
                    words => assert_mentions(&answer.text(), words),
                }
            }
        })
        .await;
    });
}

#[test]
fn a_message_at_the_limit_is_answered_and_one_byte_more_is_refused() {
    alone(async {
        let rig = mirror(GRPC, Limits { max_message_size: MIB, ..Limits::default() }).await;
        let client = PlainClient::connect(&rig).await;
        for (size, verdict) in [(MIB, (0, false)), (MIB + 1, (11, true))] {
            for body in [framed(&vec![0; size]), compressed(&gzip(&vec![0; size]))] {
                assert_eq!(client.call(&path("blob"), &[GZIP], body).await.verdict(), verdict);
            }
        }
    });
}

#[test]
fn a_gzip_bomb_is_refused_within_the_message_limit() {
    alone(async {
        let rig = mirror(GRPC, Limits { max_message_size: 2 * MIB, ..Limits::default() }).await;
        let gibibyte = compressed(&gzip(&vec![0; MIB]).repeat(1024));
        cap_heap_growth(8 * MIB);
        beside_another_caller(&rig, async {
            let client = PlainClient::connect(&rig).await;
            let answer = client.call(&path("blob"), &[GZIP], gibibyte).await;
            assert_eq!(answer.verdict(), (11, true));
            assert_mentions(&answer.text(), &["at least", "limit of 2097152 bytes"]);
        })
        .await;
    });
}

#[test]
fn declared_lengths_reserve_nothing_and_a_stalled_message_is_refused() {
    alone(async {
        let rig = mirror(GRPC, Limits { stall_timeout: SECOND, ..Limits::default() }).await;
        cap_heap_growth(8 * MIB);
        beside_another_caller(&rig, async {
            let client = PlainClient::connect(&rig).await;
            let over = promise(&client, MESSAGE_LIMIT + 1).await;
            assert_mentions(&over.text(), OVER_THE_MESSAGE_LIMIT);
            let stalled = (0..100).map(|_| promise(&client, MESSAGE_LIMIT).map(|it| it.verdict()));
            assert_eq!(futures_util::future::join_all(stalled).await, [(4, true); 100]);
        })
        .await;
    });
}
