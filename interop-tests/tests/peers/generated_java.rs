//! A service defined as a Rust trait, whose protocol text goes through Java's own compiler.
//!
//! peers/java/generated-code/PostOfficeDriver.java is the Java application, with the same handlers.

use std::sync::atomic::{AtomicI32, Ordering};

use avro_ipc::Bytes;
use avro_ipc::{Avro, Map};
use interop_tests::{Peer, Runtime, fixture};
use serde_json::json;
use tempfile::TempDir;

use crate::support::{Transport, declared, port_of};

/// A doc comment that must not end Java's: */ @deprecated "quoted" \u000a
#[derive(Avro, Clone, Debug, PartialEq)]
struct Parcel {
    id: i64,
    note: Option<String>,
    size: Size,
    weights: Vec<f64>,
    labels: Map<bool>,
    contents: Bytes,
    route: Route,
    #[avro(default = 2)]
    copies: i32,
}

#[derive(Avro, Clone, Copy, Debug, PartialEq)]
#[avro(rename_all = "SCREAMING_SNAKE_CASE")]
enum Size {
    Small,
    Large,
}

#[derive(Avro, Clone, Debug, PartialEq)]
#[avro(rename_all_fields = "camelCase")]
enum Route {
    Counter { number: i32 },
    Courier { street_name: String },
}

#[derive(Avro, Debug, PartialEq)]
#[avro(error)]
struct Lost {
    id: i64,
}

/// Moves parcels.
#[avro_ipc::service(namespace = "interop.post")]
trait PostOffice {
    async fn redirect(&self, parcel: Parcel, route: Route) -> Parcel;
    /// Finds a parcel.
    #[avro(idempotent)]
    async fn track(&self, id: i64) -> Result<Parcel, Lost>;
    #[avro(one_way)]
    async fn ring(&self, times: i32);
    async fn rings(&self) -> i32;
}

fn parcel() -> Parcel {
    Parcel {
        id: 1,
        note: None,
        size: Size::Large,
        weights: vec![0.5, 2.0],
        labels: [("fragile".to_owned(), true)].into_iter().collect(),
        contents: Bytes::from_static(&[0, 0xff]),
        route: Route::Courier { street_name: "Rue Cler".into() },
        copies: 2,
    }
}

#[derive(Default)]
struct Office(AtomicI32);

impl PostOffice for Office {
    async fn redirect(&self, given: Parcel, route: Route) -> Parcel {
        assert_eq!(given, parcel());
        Parcel { route, note: Some("redirected".into()), ..given }
    }

    async fn track(&self, id: i64) -> Result<Parcel, Lost> {
        if id == 1 { Ok(parcel()) } else { Err(Lost { id }) }
    }

    async fn ring(&self, times: i32) {
        self.0.fetch_add(times, Ordering::Relaxed);
    }

    async fn rings(&self) -> i32 {
        self.0.load(Ordering::Relaxed)
    }
}

/// The directory holds the classes.
fn java_application() -> (Peer, TempDir) {
    let directory = tempfile::tempdir().unwrap();
    let mut java = Peer::start(Runtime::Java);
    let arguments = json!({
        "protocol": PostOfficeServer::protocol().text(),
        "driver": fixture("peers/java/generated-code/PostOfficeDriver.java"),
        "directory": directory.path(),
    });
    java.ask("generate", arguments);
    (java, directory)
}

#[tokio::test(flavor = "multi_thread")]
async fn client_calls_the_rust_trait() {
    let url = Transport::new("netty").serve(PostOfficeServer::new(Office::default())).await;
    let (mut java, _classes) = java_application();

    let redirected = json!({
        "id": 1, "note": "redirected", "size": "LARGE", "weights": [0.5, 2.0],
        "labels": {"fragile": true}, "contents": "\u{0}\u{ff}", "route": {"number": 4}, "copies": 2,
    });
    assert_eq!(
        java.ask("visit_post_office", json!({"port": port_of(&url)})),
        json!({"redirected": redirected, "lost": 404, "rings": 3}),
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn server_answers_the_rust_client() {
    let (mut java, _classes) = java_application();
    let url = format!("netty://127.0.0.1:{}", java.ask("serve_post_office", json!({})));
    let office = PostOfficeClient::new(Transport::new("netty").connect(&url).await);

    office.ring(3).await.unwrap();
    assert_eq!(office.track(1).await.unwrap(), parcel());
    assert_eq!(declared(office.track(404).await), Lost { id: 404 });
    let route = Route::Counter { number: 4 };
    let redirected = office.redirect(parcel(), &route).await.unwrap();
    assert_eq!(redirected, Parcel { route, note: Some("redirected".into()), ..parcel() });

    // Java runs a one-way beside the calls that follow it.
    let rung = async { while office.rings().await.unwrap() != 3 {} };
    tokio::time::timeout(std::time::Duration::from_secs(30), rung).await.unwrap();
}
