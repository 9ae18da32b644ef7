//! Our client against a Java server of the other version.

use avro_ipc::ErrorKind;
use interop_tests::{Journal, Peer};
use serde_json::json;

use super::{PEERS, new_book, new_book_json, old_book, old_book_json, path, v1, v2, with};
use crate::support::{Transport, assert_mentions, declared, failure};

#[tokio::test(flavor = "multi_thread")]
async fn a_newer_protocol_than_our_client() {
    for (runtime, schemes) in PEERS {
        let java = &mut Peer::start(runtime);
        for scheme in schemes {
            let url = java.serve(scheme, &path("v2"));
            older_client(java, &v1::CatalogClient::new(Transport::new(scheme).connect(&url).await))
                .await;
        }
    }
}

async fn older_client(java: &mut Peer, client: &v1::CatalogClient) {
    let journal = Journal::default();
    java.script("store", json!({"journal": journal.path(), "response": new_book_json()}));
    let sent = v1::Book { remarks: vec!["dropped".into()], ..old_book() };
    assert_eq!(client.store(&sent).await.unwrap(), old_book());
    assert_eq!(journal.calls(), [json!({"shelf": "new", "book": new_book_json()})]);
    assert_eq!(client.widen(i32::MIN).await.unwrap(), f64::from(i32::MIN));

    java.script("store", json!({"response": with(new_book_json(), "format", json!("EBOOK"))}));
    assert_eq!(client.store(&sent).await.unwrap().format, v1::Format::Unknown);

    java.script("find", json!({"error": {"interop.Missing": {"hint": "dropped", "id": 4}}}));
    let error = declared(client.find(4).await);
    assert!(matches!(error, v1::FindError::Missing(v1::Missing { id: 4 })), "{error:?}");

    // Locked has the fields of Missing, but is another error.
    java.script("find", json!({"error": {"interop.Locked": {"id": 5}}}));
    let error = failure(client.find(5).await);
    let (name, fields) = error.undeclared().unwrap();
    assert_eq!(name, "interop.Locked");
    assert_eq!(fields.to_string().parse::<serde_json::Value>().unwrap(), json!({"id": 5}));

    java.script("store", json!({"response": with(new_book_json(), "year", json!(null))}));
    let error = failure(client.store(&sent).await);
    assert_eq!(error.kind(), ErrorKind::Incompatible, "{error}");
    assert_mentions(error, "year");

    java.script("version", json!({"response": 2}));
    assert_eq!(failure(client.version().await).kind(), ErrorKind::Incompatible);
    assert_mentions(failure(client.rate("five").await), "int");
    assert_mentions(failure(client.retire().await), "retire");
    assert_eq!(client.number(1).await.unwrap(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_older_protocol_than_our_client() {
    for (runtime, schemes) in PEERS {
        let java = &mut Peer::start(runtime);
        for scheme in schemes {
            let url = java.serve(scheme, &path("v1"));
            newer_client(java, &v2::CatalogClient::new(Transport::new(scheme).connect(&url).await))
                .await;
        }
    }
}

async fn newer_client(java: &mut Peer, client: &v2::CatalogClient) {
    let journal = Journal::default();
    java.script("store", json!({"journal": journal.path()}));
    let sent =
        v2::Book { prices: [("dropped".to_owned(), 1.0)].into_iter().collect(), ..new_book() };
    assert_eq!(client.store("dropped", &sent).await.unwrap(), new_book());
    assert_eq!(journal.calls(), [json!({"book": old_book_json()})]);

    java.script("find", json!({"error": {"interop.Missing": {"id": 4}}}));
    let error = declared(client.find(4).await);
    let expected = v2::Missing { hint: "no hint".into(), id: 4 };
    assert!(matches!(&error, v2::FindError::Missing(missing) if *missing == expected), "{error:?}");

    java.script("version", json!({"response": "one"}));
    assert_eq!(failure(client.version().await).kind(), ErrorKind::Incompatible);
    assert_mentions(failure(client.widen(1).await), "long");
    assert_mentions(failure(client.lend().await), "lend");
    assert_eq!(client.number(1).await.unwrap(), 1);
}
