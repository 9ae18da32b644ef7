//! A client whose server sends oversized and hostile replies.

use std::io;

use avro_ipc::codec::to_vec;
use avro_ipc::{Bytes, Error, ErrorKind, Map};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpListener;

use super::inputs::{self, MESSAGE_LIMIT, OUR_LINK, OVER_THE_MESSAGE_LIMIT, THEIR_LINK};
use super::{Link, ShapesClient, write_zeros};
use crate::harness::process::{alone, cap_heap_growth};
use crate::harness::spot::at;
use crate::harness::{MIB, assert_maybe_sent, assert_unsent};
use crate::support::bare::{BarePeer, Framing};
use crate::support::raw::{encoded, response};
use crate::support::rig::{HTTP, NETTY, connector, has_tls};
use crate::support::{assert_mentions, failure, relay, soon};

alone_on_every_framing!(
    values_within_the_limits_are_read_and_the_rest_fail_only_their_calls,
    a_reply_of_64_mib_is_read_and_one_byte_more_is_refused_unread,
    protocols_within_the_limits_are_used_and_the_rest_refused,
    a_servers_false_hash_misleads_no_client_of_another_server,
    a_server_that_always_asks_for_the_protocol_is_asked_only_twice;
    // The relay has connections of its own, which these would count.
    bare: impossible_headers_end_the_connection_and_the_next_call_takes_another,
    a_server_with_a_new_protocol_for_each_connection_does_not_grow_memory,
);

/// A listener whose part the test plays, and a lazy client of it.
async fn client(url: &str) -> (TcpListener, ShapesClient) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut address = listener.local_addr().unwrap();
    if has_tls(url) {
        address = relay::before_bare_server(address, url).await;
    }
    let channel = connector(url).connect_lazy(at(url, address));
    (listener, ShapesClient::new(channel.unwrap()))
}

/// Calls `message`, and returns its response encoded again.
async fn call(shapes: ShapesClient, message: &str) -> Result<Vec<u8>, Error> {
    Ok(match message {
        "chain" => to_vec(&shapes.chain(&Link { next: None }).await?),
        "nulls" => to_vec(&shapes.nulls(&[]).await?),
        "numbers" => to_vec(&shapes.numbers(&[]).await?),
        "table" => to_vec(&shapes.table(Map::new()).await?),
        _ => to_vec(&shapes.blob(Bytes::new()).await?),
    }?)
}

/// Answers the next call with a blob that makes the reply `size` bytes, and returns the blob's size.
async fn send_blob(
    peer: &mut BarePeer<impl AsyncRead + AsyncWrite + Unpin>,
    size: usize,
) -> io::Result<usize> {
    peer.receive().await.unwrap();
    let (beginning, data) = peer.begin_blob(&response(|_| {}), size);
    peer.write(&beginning).await;
    write_zeros(&mut peer.stream, data + peer.framing.terminator().len()).await?;
    Ok(data)
}

async fn values_within_the_limits_are_read_and_the_rest_fail_only_their_calls(url: &str) {
    let ((listener, shapes), values) = (client(url).await, inputs::values(0));
    let swollen = [inputs::swollen_metadata(), vec![0, 0]].concat();
    cap_heap_growth(6 * swollen.len());
    let beside = tokio::spawn(shapes.numbers(&[]));
    let mut peer = BarePeer::accept(&listener, url).await.agree().await;
    peer.receive().await.unwrap();
    let besides_reply = peer.frame(&response(|out| out.raw(&[2, 14, 0])));
    let answer_beside = async |peer: &mut BarePeer| {
        peer.write(&besides_reply).await;
        assert_eq!(soon(beside).await.unwrap().unwrap(), [7]);
    };
    let answer_the_rest = async |peer: &mut BarePeer| {
        let mut answer = async |message: &'static str, reply: &[u8]| {
            let call = tokio::spawn(call(shapes.clone(), message));
            peer.receive().await.unwrap();
            peer.send(reply).await;
            soon(call).await.unwrap()
        };
        assert_mentions(&answer("blob", &swollen).await.unwrap_err(), &["metadata", "limit"]);
        for (message, value, words) in values {
            let outcome = answer(message, &response(|out| out.raw(&value))).await;
            match words {
                [] => assert!(outcome.unwrap() == value),
                words => assert_mentions(&outcome.unwrap_err(), words),
            }
        }
    };
    // Only serials let a call stay unanswered while later ones on its connection fail.
    if url.starts_with("netty") {
        answer_the_rest(&mut peer).await;
        answer_beside(&mut peer).await;
    } else {
        answer_beside(&mut peer).await;
        answer_the_rest(&mut peer).await;
    }
}

async fn a_reply_of_64_mib_is_read_and_one_byte_more_is_refused_unread(url: &str) {
    let (listener, shapes) = client(url).await;
    cap_heap_growth(4 * MIB);
    let over = tokio::spawn(shapes.blob(Bytes::new()));
    let mut peer = BarePeer::accept(&listener, url).await.agree().await;
    // An HTTP/1.1 connection serves only this call, so it is closed rather than read to the end.
    assert_eq!(send_blob(&mut peer, MESSAGE_LIMIT + 1).await.is_err(), url.starts_with("http"));
    let error = failure(over.await.unwrap());
    assert_maybe_sent(&error, ErrorKind::TooLarge);
    assert_mentions(&error, OVER_THE_MESSAGE_LIMIT);

    cap_heap_growth(2 * MESSAGE_LIMIT + if url.starts_with("http") { 4 * MIB } else { 0 });
    let within = tokio::spawn(shapes.blob(Bytes::new()));
    if url.starts_with("http") {
        peer = BarePeer::accept(&listener, url).await.agree().await;
    }
    let size = send_blob(&mut peer, MESSAGE_LIMIT).await.unwrap();
    assert_eq!(within.await.unwrap().unwrap().len(), size);
}

#[test]
fn a_deflate_bomb_is_refused_and_never_held() {
    alone(async {
        let (listener, shapes) = client("netty://127.0.0.1:0?compression=deflate").await;
        cap_heap_growth(4 * MIB);
        let bombed = tokio::spawn(shapes.blob(Bytes::new()));
        let stream = inputs::deflating(listener.accept().await.unwrap().0);
        let mut peer = BarePeer::server(stream, NETTY).await.agree().await;
        send_blob(&mut peer, 2 * MESSAGE_LIMIT).await.unwrap();
        assert_mentions(&failure(bombed.await.unwrap()), OVER_THE_MESSAGE_LIMIT);

        let after = tokio::spawn(shapes.blob(Bytes::new()));
        let size = send_blob(&mut peer, 50).await.unwrap();
        assert_eq!(after.await.unwrap().unwrap().len(), size);
    });
}

async fn impossible_headers_end_the_connection_and_the_next_call_takes_another(url: &str) {
    let (listener, shapes) = client(url).await;
    cap_heap_growth(MIB);
    for header in inputs::impossible_headers(Framing::of_server(url)) {
        let call = tokio::spawn(shapes.blob(Bytes::new()));
        let mut peer = BarePeer::accept(&listener, url).await.agree().await;
        peer.receive().await.unwrap();
        peer.write(&header).await;
        assert_maybe_sent(&failure(soon(call).await.unwrap()), ErrorKind::Malformed);
    }
}

#[test]
fn huge_http_replies_and_error_pages_are_not_read() {
    alone(async {
        let (listener, shapes) = client(HTTP).await;
        cap_heap_growth(4 * MIB);
        for (status, words) in [(200, OVER_THE_MESSAGE_LIMIT), (500, &["500"])] {
            let call = tokio::spawn(shapes.blob(Bytes::new()));
            let mut stream = listener.accept().await.unwrap().0;
            stream.read_u8().await.unwrap();
            let head = format!("HTTP/1.1 {status} So\r\nContent-Length: 9000000000\r\n\r\n");
            let beginning = [head.as_bytes(), &i32::MAX.to_be_bytes(), &[0; 4096]].concat();
            stream.write_all(&beginning).await.unwrap();
            assert_mentions(&failure(soon(call).await.unwrap()), words);
        }
    });
}

/// Makes a call on a new connection, whose server has the protocol `text` under `hash`.
async fn call_a_server_of(
    (listener, shapes): &(TcpListener, ShapesClient),
    url: &str,
    text: &str,
    hash: [u8; 16],
    link: &[u8],
) -> Result<Vec<u8>, Error> {
    let call = tokio::spawn(call(shapes.clone(), "chain"));
    let mut peer = BarePeer::accept(listener, url).await;
    peer.receive().await.unwrap();
    let introduction = encoded(|out| {
        out.raw(&[2, 2]);
        out.string(text);
        out.raw(&[&[2][..], &hash, &[0]].concat());
    });
    let mut reply = response(|out| out.raw(link));
    if url.starts_with("http") {
        reply.splice(..0, introduction);
    } else {
        peer.send(&introduction).await;
        if peer.receive().await.is_none() {
            return call.await.unwrap();
        }
    }
    peer.send(&reply).await;
    // The client closes in turn, so its next call is sure to connect again.
    peer.stream.shutdown().await.unwrap();
    assert_eq!(peer.receive().await, None);
    call.await.unwrap()
}

async fn protocols_within_the_limits_are_used_and_the_rest_refused(url: &str) {
    let (client, protocols) = (client(url).await, inputs::protocols());
    cap_heap_growth(48 * MIB);
    for (number, (text, words)) in (0..).zip(&protocols) {
        let outcome = call_a_server_of(&client, url, text, [number; 16], &THEIR_LINK).await;
        match words {
            [] => assert_eq!(outcome.unwrap(), OUR_LINK),
            words => assert_mentions(&outcome.unwrap_err(), words),
        }
    }
}

async fn a_server_with_a_new_protocol_for_each_connection_does_not_grow_memory(url: &str) {
    let client = client(url).await;
    cap_heap_growth(MIB);
    for number in 0..500_u128 {
        let text = inputs::protocol(&format!("{number:4000}"), "", r#""int""#);
        let call = call_a_server_of(&client, url, &text, number.to_be_bytes(), &THEIR_LINK);
        assert_eq!(call.await.unwrap(), OUR_LINK);
    }
}

async fn a_servers_false_hash_misleads_no_client_of_another_server(url: &str) {
    let honest = inputs::protocol("", "", r#""int""#);
    let forged = honest.replace(r#""next""#, r#""other""#);
    let (hash, pair) = (avro_ipc::schema::md5(honest.as_bytes()), [2, 0, 0, 0]);
    let call = async |text| call_a_server_of(&client(url).await, url, text, hash, &pair).await;
    assert_eq!(call(&forged).await.unwrap(), OUR_LINK);
    assert_eq!(call(&honest).await.unwrap(), [2, 0]);
}

async fn a_server_that_always_asks_for_the_protocol_is_asked_only_twice(url: &str) {
    let (listener, shapes) = client(url).await;
    let call = tokio::spawn(shapes.blob(Bytes::new()));
    drop(shapes);
    let (mut peer, mut handshakes) = (BarePeer::accept(&listener, url).await, 0);
    while peer.receive().await.is_some() && handshakes < 10 {
        handshakes += 1;
        peer.send(&[4, 0, 0, 0]).await;
    }
    assert_eq!(handshakes, 2);
    assert_unsent(&failure(call.await.unwrap()), ErrorKind::Incompatible);
}
