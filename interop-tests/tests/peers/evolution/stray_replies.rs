//! A Java server answers a one-way that it cannot decode. Without serials, that reply looks like
//! the answer to the next call.

use futures_util::future::join_all;
use interop_tests::{Journal, Peer, Runtime};
use serde_json::json;

use super::java_calls::Older;
use super::{path, v1, v2};
use crate::support::{Transport, assert_mentions, eventually, failure};

const STATEFUL_SCHEMES: [&str; 3] = ["socket", "avro", "netty"];

/// An unknown symbol, a parameter of another type, and a message that the server lacks.
///
/// The client knows the server's protocol, so it may refuse these instead of sending them.
async fn send_undecodable_one_way(client: &v2::CatalogClient, n: i32) {
    let result = match n % 3 {
        0 => client.log(v2::Level::Fatal).await,
        1 => client.tag(n).await,
        _ => client.wave().await,
    };
    if result.is_err() {
        assert_eq!(failure(result).kind(), avro_ipc::ErrorKind::Incompatible);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_after_an_undecodable_one_way_get_their_own_replies() {
    let mut java = Peer::start(Runtime::Java);
    java.script("find", json!({"crash": "its own failure"}));
    for scheme in STATEFUL_SCHEMES {
        let journal = Journal::default();
        java.script("log", json!({"journal": journal.path()}));
        let url = java.serve(scheme, &path("v1"));
        let client = &v2::CatalogClient::new(Transport::new(scheme).connect(&url).await);

        for n in 0..6 {
            send_undecodable_one_way(client, n).await;
            assert_eq!(client.number(n).await.unwrap(), n, "{scheme}");

            // A real system error is not to be taken for a stray one, whichever came before it.
            send_undecodable_one_way(client, n).await;
            assert_mentions(failure(client.find(n).await), "its own failure");
            client.log(v2::Level::Warn).await.unwrap();
            assert_mentions(failure(client.find(n).await), "its own failure");
        }
        eventually(6, || journal.calls().len());

        join_all((0..60).map(|n| async move {
            let ((), reply) = tokio::join!(send_undecodable_one_way(client, n), client.number(n));
            assert_eq!(reply.unwrap(), n, "{scheme}");
        }))
        .await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn our_server_sends_none() {
    let mut java = Peer::start(Runtime::Java);
    for scheme in STATEFUL_SCHEMES {
        let url = Transport::new(scheme).serve(v1::CatalogServer::new(Older)).await;
        java.connect(&url, &path("v2"));
        assert_eq!(java.call("number", json!({"n": 0})), json!({"response": 0}));

        let one_ways =
            [("log", json!({"level": "FATAL"})), ("tag", json!({"tag": 1})), ("wave", json!({}))];
        for (n, (message, parameters)) in one_ways.into_iter().enumerate() {
            assert_eq!(java.call(message, parameters), json!({"response": null}));
            let outcome = java.call("number", json!({"n": n}));
            assert_eq!(outcome, json!({"response": n}), "{scheme}, after {message}");
        }
    }
}
