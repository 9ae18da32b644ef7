//! avro-js on a socket, beyond the checks that every peer gets.

use avro_ipc::schema::Protocol;
use avro_ipc::{Requestor, Router};
use avro_ipc_transports::Connector;
use futures_util::{StreamExt, stream};
use interop_tests::{Peer, Runtime};
use serde_json::json;

use crate::probe::{self, ProbeClient, Recorder};
use crate::support::{Transport, assert_mentions, failure};

#[tokio::test(flavor = "multi_thread")]
async fn a_client_without_the_option_is_told_of_it_and_does_no_harm() {
    let mut peer = Peer::start(Runtime::AvroJs);
    let url = peer.serve("socket", &probe::path());
    let client = |url: &str| ProbeClient::new(Connector::new().connect_lazy(url).unwrap());
    // The second time, the server knows our protocol, and answers the handshake differently.
    for n in 0..2 {
        let wrong = client(&url);
        assert_mentions(failure(wrong.number(n).await), "needs ?peer=avro-js");
        assert_mentions(failure(wrong.number(n).await), "needs ?peer=avro-js");
        assert_eq!(client(&format!("{url}?peer=avro-js")).number(n).await.unwrap(), n);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn it_is_described_and_balanced_and_outlasts_our_serials() {
    let mut peer = Peer::start(Runtime::AvroJs);
    let urls = [(); 2].map(|()| peer.serve("socket", &probe::path()) + "?peer=avro-js");
    let channel = Connector::new().balance(&urls).unwrap();
    assert_eq!(channel.remote_protocol().await.unwrap().full_name(), "interop.Probe");
    assert!(channel.is_server_ready().await.unwrap());

    let client = ProbeClient::new(Connector::new().connect(&urls[0]).await.unwrap());
    let mut replies = stream::iter(0..70_000).map(|n| client.number(n)).buffered(500);
    for n in 0..70_000 {
        assert_eq!(replies.next().await.unwrap().unwrap(), n);
    }
    client.note(1).await.unwrap();
    client.close().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn its_reason_for_refusing_a_handshake_is_shown() {
    let mut peer = Peer::start(Runtime::AvroJs);
    let url = peer.serve("socket", &probe::path()) + "?peer=avro-js";
    let text = r#"{"protocol":"Other","messages":{"absent":{"request":[],"response":"null"}}}"#;
    let channel = Connector::new().connect_lazy(url).unwrap();
    let error = Requestor::new(Protocol::parse(text).unwrap(), channel).ping().await.unwrap_err();
    assert_mentions(error, "missing server message: absent");
}

#[tokio::test(flavor = "multi_thread")]
async fn it_calls_a_router() {
    let url = Transport::new("socket").serve(Router::new().route(Recorder::with_server().1)).await;
    let mut peer = Peer::start(Runtime::AvroJs);
    peer.connect(&url, &probe::path());
    assert_eq!(peer.call("number", json!({"n": 3})), json!({"response": 3}));
}
