//! avsc has only 16 bits for a serial, so a long-lived connection has to reuse them.

use futures_util::{StreamExt, stream};
use interop_tests::{Peer, Runtime};
use serde_json::json;

use crate::probe::{self, ProbeClient, Recorder};
use crate::support::Transport;

const CALLS: i64 = 70_000;

#[tokio::test(flavor = "multi_thread")]
async fn serves_more_calls_on_one_connection_than_there_are_serials() {
    let mut avsc = Peer::start(Runtime::Avsc);
    let url = avsc.serve("netty", &probe::path());
    let client = ProbeClient::new(Transport::new("netty").connect(&url).await);

    let mut replies = stream::iter(0..CALLS).map(|n| client.number(n)).buffered(500);
    for n in 0..CALLS {
        assert_eq!(replies.next().await.unwrap().unwrap(), n);
    }
    assert_eq!(avsc.ask("connections", json!({})), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn makes_more_calls_on_one_connection_than_there_are_serials() {
    let url = Transport::new("netty").serve(Recorder::with_server().1).await;
    let mut avsc = Peer::start(Runtime::Avsc);
    avsc.connect(&url, &probe::path());

    let outcomes = avsc.call_all("number", (0..CALLS).map(|n| json!({"n": n})));
    assert_eq!(outcomes.len() as i64, CALLS);
    for (n, outcome) in outcomes.into_iter().enumerate() {
        assert_eq!(outcome, json!({"response": n}));
    }
}
