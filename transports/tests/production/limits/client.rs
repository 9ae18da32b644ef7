//! A client whose server sends oversized and hostile replies.

use avro_ipc::codec::to_vec;
use avro_ipc::{Bytes, Error, ErrorKind, Map};
use avro_ipc_transports::Connector;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpListener;

use super::inputs::{self, MESSAGE_LIMIT, OUR_LINK, OVER_THE_MESSAGE_LIMIT, THEIR_LINK};
use super::{Link, ShapesClient, header, write_zeros};
use crate::harness::process::{alone, cap_heap_growth};
use crate::harness::{MIB, assert_maybe_sent};
use crate::support::raw::{BOTH, RawPeer, encoded, listen, response};
use crate::support::{assert_mentions, failure, soon};

async fn client() -> (TcpListener, ShapesClient) {
    let (listener, url) = listen().await;
    (listener, ShapesClient::new(Connector::new().connect_lazy(url).unwrap()))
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
async fn send_blob(peer: &mut RawPeer<impl AsyncRead + AsyncWrite + Unpin>, size: usize) -> usize {
    let (serial, _) = peer.receive().await.unwrap();
    let beginning = |data: usize| response(|out| out.long(data as i64));
    let data = size - beginning(size - 16).len();
    peer.0.write_all(&[header(serial, size), beginning(data)].concat()).await.unwrap();
    write_zeros(&mut peer.0, data).await;
    peer.0.flush().await.unwrap();
    data
}

#[test]
fn values_within_the_limits_are_read_and_the_rest_fail_only_their_calls() {
    alone(async {
        let ((listener, shapes), values) = (client().await, inputs::values(0));
        let swollen = [inputs::swollen_metadata(), vec![0, 0]].concat();
        cap_heap_growth(6 * swollen.len());
        let beside = tokio::spawn(shapes.numbers(&[]));
        let mut peer = RawPeer::accept(&listener).await;
        let (besides_serial, _) = peer.receive().await.unwrap();
        let mut answer = async |message: &'static str, reply: &[u8]| {
            let call = tokio::spawn(call(shapes.clone(), message));
            let (serial, _) = peer.receive().await.unwrap();
            peer.send(serial, reply).await;
            soon(call).await.unwrap()
        };
        for (message, value, words) in values {
            let outcome = answer(message, &response(|out| out.raw(&value))).await;
            match words {
                [] => assert!(outcome.unwrap() == value),
                words => assert_mentions(&outcome.unwrap_err(), words),
            }
        }
        assert_mentions(&answer("blob", &swollen).await.unwrap_err(), &["metadata", "limit"]);
        peer.send(besides_serial, &response(|out| out.raw(&[2, 14, 0]))).await;
        assert_eq!(soon(beside).await.unwrap().unwrap(), [7]);
    });
}

#[test]
fn a_reply_of_64_mib_is_read_and_one_byte_more_is_refused_unread() {
    alone(async {
        let (listener, shapes) = client().await;
        cap_heap_growth(4 * MIB);
        let over = tokio::spawn(shapes.blob(Bytes::new()));
        let mut peer = RawPeer::accept(&listener).await;
        send_blob(&mut peer, MESSAGE_LIMIT + 1).await;
        let error = failure(over.await.unwrap());
        assert_maybe_sent(&error, ErrorKind::TooLarge);
        assert_mentions(&error, OVER_THE_MESSAGE_LIMIT);

        cap_heap_growth(2 * MESSAGE_LIMIT);
        let within = tokio::spawn(shapes.blob(Bytes::new()));
        let size = send_blob(&mut peer, MESSAGE_LIMIT).await;
        assert_eq!(within.await.unwrap().unwrap().len(), size);
    });
}

#[test]
fn a_deflate_bomb_is_refused_and_never_held() {
    alone(async {
        let (listener, url) = listen().await;
        let channel = Connector::new().connect_lazy(url + "?compression=deflate").unwrap();
        let shapes = ShapesClient::new(channel);
        cap_heap_growth(4 * MIB);
        let bombed = tokio::spawn(shapes.blob(Bytes::new()));
        let mut peer = inputs::deflating(listener.accept().await.unwrap().0);
        peer.receive().await.unwrap();
        peer.send(0, &BOTH).await;
        peer.0.flush().await.unwrap();
        send_blob(&mut peer, 2 * MESSAGE_LIMIT).await;
        assert_mentions(&failure(bombed.await.unwrap()), OVER_THE_MESSAGE_LIMIT);

        let after = tokio::spawn(shapes.blob(Bytes::new()));
        let size = send_blob(&mut peer, 50).await;
        assert_eq!(after.await.unwrap().unwrap().len(), size);
    });
}

#[test]
fn impossible_headers_end_the_connection_and_the_next_call_takes_another() {
    alone(async {
        let (listener, shapes) = client().await;
        cap_heap_growth(MIB);
        for header in inputs::impossible_headers() {
            let call = tokio::spawn(shapes.blob(Bytes::new()));
            let mut peer = RawPeer::accept(&listener).await;
            peer.receive().await.unwrap();
            peer.0.write_all(&header).await.unwrap();
            assert_maybe_sent(&failure(soon(call).await.unwrap()), ErrorKind::Malformed);
        }
    });
}

#[test]
fn huge_http_replies_and_error_pages_are_not_read() {
    alone(async {
        let (listener, url) = listen().await;
        let channel = Connector::new().connect_lazy(url.replace("netty", "http")).unwrap();
        let shapes = ShapesClient::new(channel);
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
    text: &str,
    hash: [u8; 16],
    link: &[u8],
) -> Result<Vec<u8>, Error> {
    let call = tokio::spawn(call(shapes.clone(), "chain"));
    let mut peer = RawPeer(soon(listener.accept()).await.unwrap().0);
    peer.receive().await.unwrap();
    let introduction = encoded(|out| {
        out.raw(&[2, 2]);
        out.string(text);
        out.raw(&[&[2][..], &hash, &[0]].concat());
    });
    peer.send(0, &introduction).await;
    if let Some((serial, _)) = peer.receive().await {
        peer.send(serial, &response(|out| out.raw(link))).await;
        // The client closes in turn, so its next call is sure to connect again.
        peer.0.shutdown().await.unwrap();
        assert_eq!(peer.receive().await, None);
    }
    call.await.unwrap()
}

#[test]
fn protocols_within_the_limits_are_used_and_the_rest_refused() {
    alone(async {
        let (client, protocols) = (client().await, inputs::protocols());
        cap_heap_growth(48 * MIB);
        for (number, (text, words)) in (0..).zip(&protocols) {
            let outcome = call_a_server_of(&client, text, [number; 16], &THEIR_LINK).await;
            match words {
                [] => assert_eq!(outcome.unwrap(), OUR_LINK),
                words => assert_mentions(&outcome.unwrap_err(), words),
            }
        }
    });
}

#[test]
fn a_server_with_a_new_protocol_for_each_connection_does_not_grow_memory() {
    alone(async {
        let client = client().await;
        cap_heap_growth(MIB);
        for number in 0..500_u128 {
            let text = inputs::protocol(&format!("{number:4000}"), "", r#""int""#);
            let outcome = call_a_server_of(&client, &text, number.to_be_bytes(), &THEIR_LINK).await;
            assert_eq!(outcome.unwrap(), OUR_LINK);
        }
    });
}

#[tokio::test]
async fn a_servers_false_hash_misleads_no_client_of_another_server() {
    let honest = inputs::protocol("", "", r#""int""#);
    let forged = honest.replace(r#""next""#, r#""other""#);
    let (hash, pair) = (avro_ipc::schema::md5(honest.as_bytes()), [2, 0, 0, 0]);
    assert_eq!(call_a_server_of(&client().await, &forged, hash, &pair).await.unwrap(), OUR_LINK);
    assert_eq!(call_a_server_of(&client().await, &honest, hash, &pair).await.unwrap(), [2, 0]);
}

#[tokio::test]
async fn a_server_that_always_asks_for_the_protocol_is_asked_only_twice() {
    let (listener, shapes) = client().await;
    let call = tokio::spawn(shapes.blob(Bytes::new()));
    let (mut peer, mut handshakes) = (RawPeer(listener.accept().await.unwrap().0), 0);
    while peer.receive().await.is_some() && handshakes < 10 {
        handshakes += 1;
        peer.send(0, &[4, 0, 0, 0]).await;
    }
    assert_eq!(handshakes, 2);
    crate::harness::assert_unsent(&failure(call.await.unwrap()), ErrorKind::Incompatible);
}
