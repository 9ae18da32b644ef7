//! Each peer's client against a router. Every client's text is new to the server, so that its first
//! handshake has only an unknown hash.

use std::sync::{Arc, Mutex};

use avro_ipc::dynamic::{DynamicServer, HandlerError, Value};
use avro_ipc::schema::Protocol;
use avro_ipc::{Responder, Router};
use interop_tests::{Peer, Runtime};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::support::{Transport, assert_peer_failed, eventually};

/// Every service has `get(id)`, whose record and error have the same names but other fields.
fn protocol(name: &str, fields: serde_json::Value) -> serde_json::Value {
    let request = json!([{"name": "id", "type": "int"}]);
    json!({
        "protocol": name,
        "namespace": "shop",
        "types": [
            {"type": "record", "name": "Item", "fields": fields},
            {"type": "error", "name": "Missing", "fields": fields},
        ],
        "messages": {
            "get": {"request": request, "response": "Item", "errors": ["Missing"]},
            format!("only{name}"): {"request": request, "response": "Item"},
            "note": {"request": request, "response": "null", "one-way": true},
        },
    })
}

fn field(name: &str, ty: &str) -> serde_json::Value {
    json!({"name": name, "type": ty})
}

/// A negative id gets the declared error.
fn service(protocol: serde_json::Value, item: Value, ran: &Arc<Mutex<Vec<String>>>) -> Responder {
    let (protocol, ran) = (Protocol::parse(&protocol.to_string()).unwrap(), ran.clone());
    let name = protocol.name().to_owned();
    Responder::from(DynamicServer::new(protocol, move |call| {
        ran.lock().unwrap().push(format!("{name}.{}", call.message().name()));
        std::future::ready(match call.parameters()["id"].as_i64() {
            _ if call.message().is_one_way() => Ok(Value::Null),
            Some(..0) => Err(HandlerError::declared("Missing", item.clone())),
            _ => Ok(item.clone()),
        })
    }))
}

struct Clients {
    peer: Peer,
    url: String,
    options: serde_json::Value,
    count: usize,
}

impl Clients {
    /// Connects with a version of `protocol` that no client has had.
    fn fresh(&mut self, mut protocol: serde_json::Value) -> &mut Peer {
        self.count += 1;
        let mark = json!({"type": "fixed", "name": "Version", "size": self.count});
        protocol["types"].as_array_mut().unwrap().push(mark);
        let file = NamedTempFile::new().unwrap();
        std::fs::write(file.path(), protocol.to_string()).unwrap();
        self.peer.connect_with(&self.url, file.path(), self.options.clone());
        &mut self.peer
    }
}

async fn check(runtime: Runtime, transport: Transport, extra_options: serde_json::Value) {
    let ran = Arc::new(Mutex::new(Vec::new()));
    let orders = protocol("Orders", json!([field("owner", "string")]));
    let stock = protocol("Stock", json!([field("shelf", "string"), field("count", "int")]));
    let item = Value::object([("shelf", "top".into()), ("count", 7.into())]);
    let router = Router::new()
        .route(service(orders.clone(), Value::object([("owner", "Ada".into())]), &ran))
        .route(service(stock, item, &ran));
    let (url, mut options) = (transport.serve(router).await, transport.peer_options());
    options.as_object_mut().unwrap().extend(extra_options.as_object().unwrap().clone());
    let clients = &mut Clients { peer: Peer::start(runtime), url, options, count: 0 };
    let (id, taken) = (json!({"id": 1}), || std::mem::take(&mut *ran.lock().unwrap()));

    // This version reads the wrong value unless the reply is resolved.
    let stock = protocol("Stock", json!([field("count", "long")]));
    let (counted, owned) =
        (json!({"response": {"count": 7}}), json!({"response": {"owner": "Ada"}}));
    for (protocol, name, message, expected) in [
        (&stock, "Stock", "get", &counted),
        (&orders, "Orders", "get", &owned),
        (&stock, "Stock", "onlyStock", &counted),
        (&orders, "Orders", "onlyOrders", &owned),
    ] {
        let peer = clients.fresh(protocol.clone());
        for message in [message, "get", "get"] {
            assert_eq!(&peer.call(message, id.clone()), expected, "{name}.{message}");
            assert_eq!(taken(), [format!("{name}.{message}")]);
        }
    }

    let missing = clients.fresh(stock.clone()).call("get", json!({"id": -1}));
    assert_eq!(missing, json!({"error": {"shop.Missing": {"count": 7}}}));
    assert_eq!(clients.fresh(stock.clone()).call("note", id.clone()), json!({"response": null}));
    eventually(vec!["Stock.get".to_owned(), "Stock.note".to_owned()], || {
        ran.lock().unwrap().clone()
    });
    taken();

    if runtime == Runtime::Python {
        // NONE names the only service that has this message, which is not the client's.
        let mut ahead = stock.clone();
        ahead["messages"]["onlyOrders"] = ahead["messages"]["onlyStock"].clone();
        let peer = clients.fresh(ahead);
        assert_peer_failed(&peer.call("onlyOrders", id.clone()), "no message \"onlyOrders\"");
        assert_eq!(peer.call("get", id.clone()), counted);
        assert_eq!(taken(), ["Stock.get"]);
    }

    let billing = protocol("Billing", json!([field("owner", "string")]));
    let refusal =
        r#"no service for the protocol "shop.Billing"; this server has shop.Orders, shop.Stock"#;
    for message in ["get", "onlyBilling"] {
        let peer = clients.fresh(billing.clone());
        assert_peer_failed(&peer.call(message, id.clone()), refusal);
        if transport.scheme.starts_with("http") {
            assert_peer_failed(&peer.call(message, id.clone()), refusal);
        }
    }
    if matches!(runtime, Runtime::Java | Runtime::Java1_8) {
        let note = json!({"message": "note", "calls": [id]});
        let outcome = clients.fresh(billing).try_ask("call", note);
        assert!(!outcome.as_ref().is_ok_and(|it| it[0].get("response").is_some()), "{outcome:?}");
    }
    assert_eq!(taken(), [""; 0]);
}

macro_rules! clients {
    ($($name:ident: $runtime:ident, $scheme:literal, $options:tt;)*) => {$(
        #[tokio::test(flavor = "multi_thread")]
        async fn $name() {
            check(Runtime::$runtime, Transport::new($scheme), json!($options)).await;
        }
    )*};
}

clients! {
    java_netty: Java, "netty", {};
    java_netty_tls: Java, "netty+tls", {};
    java_http: Java, "http", {};
    java_https: Java, "https", {};
    java_sasl_socket: Java, "avro", {};
    java_socket: Java, "socket", {};
    java_1_8_netty: Java1_8, "netty", {};
    java_1_8_http: Java1_8, "http", {};
    python_http: Python, "http", {};
    avsc_tcp: Avsc, "netty", {};
    avsc_http: Avsc, "http", {};
    avsc_http_without_ping: Avsc, "http", {"noPing": true};
}
