//! A Java client against our server of the other version.

use avro_ipc::{Context, SystemError};
use interop_tests::Peer;
use serde_json::{Value, json};

use super::{PEERS, new_book, new_book_json, old_book, old_book_json, path, v1, v2, with};
use crate::support::{Transport, assert_peer_failed};

/// Answers `store` only for the expected book; a failed assertion reaches Java as a failure.
pub(super) struct Older;

impl v1::Catalog for Older {
    async fn store(&self, _: &Context, book: v1::Book) -> Result<v1::Book, SystemError> {
        assert_eq!(book, v1::Book { format: book.format, ..old_book() });
        Ok(v1::Book { remarks: vec!["dropped".into()], ..book })
    }

    async fn find(&self, _: &Context, id: i32) -> Result<(), v1::FindError> {
        Err(v1::Missing { id }.into())
    }

    async fn number(&self, _: &Context, n: i32) -> Result<i32, SystemError> {
        Ok(n)
    }

    async fn widen(&self, _: &Context, n: i32) -> Result<f64, SystemError> {
        Ok(n.into())
    }

    async fn log(&self, _: &Context, _: v1::Level) {}

    async fn rate(&self, _: &Context, _: String) -> Result<(), SystemError> {
        Ok(())
    }

    async fn version(&self, _: &Context) -> Result<String, SystemError> {
        Ok("one".into())
    }

    async fn tag(&self, _: &Context, _: String) {}

    async fn retire(&self, _: &Context) -> Result<(), SystemError> {
        Ok(())
    }
}

struct Newer;

impl v2::Catalog for Newer {
    async fn store(
        &self,
        _: &Context,
        shelf: String,
        book: v2::Book,
    ) -> Result<v2::Book, SystemError> {
        assert_eq!((shelf.as_str(), &book), ("new", &new_book()));
        Ok(book)
    }

    async fn find(&self, _: &Context, id: i32) -> Result<(), v2::FindError> {
        Err(v2::Missing { hint: "dropped".into(), id }.into())
    }

    async fn number(&self, _: &Context, n: i32) -> Result<i32, SystemError> {
        Ok(n)
    }

    async fn widen(&self, _: &Context, n: i64) -> Result<i64, SystemError> {
        Ok(n * 4)
    }

    async fn log(&self, _: &Context, _: v2::Level) {}

    async fn rate(&self, _: &Context, _: i32) -> Result<(), SystemError> {
        Ok(())
    }

    async fn version(&self, _: &Context) -> Result<i32, SystemError> {
        Ok(2)
    }

    async fn tag(&self, _: &Context, _: i32) {}

    async fn lend(&self, _: &Context) -> Result<(), SystemError> {
        Ok(())
    }

    async fn wave(&self, _: &Context) {}
}

#[tokio::test(flavor = "multi_thread")]
async fn with_an_older_protocol_than_our_server() {
    for (runtime, schemes) in PEERS {
        let mut java = Peer::start(runtime);
        for scheme in schemes {
            let url = Transport::new(scheme).serve(v2::CatalogServer::new(Newer)).await;
            java.connect(&url, &path("v1"));

            let book = with(old_book_json(), "remarks", json!(["dropped"]));
            assert_eq!(
                java.call("store", json!({"book": book})),
                json!({"response": old_book_json()})
            );
            assert_eq!(
                java.call("widen", json!({"n": 1 << 30})),
                json!({"response": 4_294_967_296.0})
            );
            let missing = json!({"error": {"interop.Missing": {"id": 4}}});
            assert_eq!(java.call("find", json!({"id": 4})), missing);

            assert_peer_failed(&java.call("rate", json!({"stars": "five"})), "stars");
            assert_peer_failed(&java.call("version", json!({})), "int");
            assert_peer_failed(&java.call("retire", json!({})), "retire");
            assert_eq!(java.call("number", json!({"n": 1})), json!({"response": 1}));
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn with_a_newer_protocol_than_our_server() {
    for (runtime, schemes) in PEERS {
        let mut java = Peer::start(runtime);
        for scheme in schemes {
            let url = Transport::new(scheme).serve(v1::CatalogServer::new(Older)).await;
            java.connect(&url, &path("v2"));

            let mut store = |field: &str, value: Value| {
                let book = with(new_book_json(), field, value);
                java.call("store", json!({"shelf": "dropped", "book": book}))
            };
            assert_eq!(
                store("prices", json!({"dropped": 1.0})),
                json!({"response": new_book_json()})
            );
            assert_eq!(store("format", json!("EBOOK"))["response"]["format"], "UNKNOWN");
            assert_peer_failed(&store("year", json!(null)), "year");
            let missing = json!({"error": {"interop.Missing": {"hint": "no hint", "id": 4}}});
            assert_eq!(java.call("find", json!({"id": 4})), missing);

            assert_peer_failed(&java.call("widen", json!({"n": 1})), "long");
            assert_peer_failed(&java.call("lend", json!({})), "lend");
            assert_eq!(java.call("number", json!({"n": 1})), json!({"response": 1}));
        }
    }
}

/// Java pings with its own hash and no text, so our protocol comes back behind NONE.
#[tokio::test(flavor = "multi_thread")]
async fn and_learns_our_protocol_by_ping() {
    let mut java = Peer::start(interop_tests::Runtime::Java);
    let ours = avro_ipc::schema::Protocol::load(path("v1")).unwrap();
    for scheme in ["netty", "http", "avro", "socket"] {
        let url = Transport::new(scheme).serve(v1::CatalogServer::new(Older)).await;
        for version in ["v2", "v1"] {
            java.connect(&url, &path(version));
            assert_eq!(java.ask("ping", json!({})), ours.text(), "{scheme} {version}");
            assert_eq!(java.call("number", json!({"n": 1})), json!({"response": 1}));
        }
    }
}
