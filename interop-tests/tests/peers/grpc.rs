//! Java's avro-grpc in both directions, directly and through nginx's `grpc_pass`.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use avro_ipc::dynamic::{DynamicClient, Value};
use avro_ipc::schema::Protocol;
use avro_ipc::{Context, ErrorKind, Health, Status, SystemError};
use avro_ipc_transports::{Server, connect};
use futures_util::future::join_all;
use interop_tests::{Nginx, Peer, Runtime};
use serde_json::json;

use crate::support::{
    Transport, assert_mentions, assert_peer_failed, declared, eventually, failure, port_of,
};

avro_ipc::include_protocol!("protocols/depot.avpr");

/// Keeps the numbers of `note`, and -1 for each call that was cancelled.
#[derive(Clone, Default)]
struct Handlers(Arc<Mutex<Vec<i32>>>);

impl Depot for Handlers {
    async fn echo(&self, cx: &Context, text: String) -> Result<String, EchoError> {
        match text.as_str() {
            "refuse" => Err(Refused { code: 7 }.into()),
            "crash" => Err(SystemError::new("asked to crash").into()),
            "deny" => Err(SystemError::new("denied").with_status(Status::PermissionDenied).into()),
            "whoami" => Ok(format!(
                "{:?} {:?} {:?}",
                cx.metadata().get_str("tenant"),
                cx.metadata().get("user-bin"),
                cx.remaining().map(|left| left.as_secs().div_ceil(60)),
            )),
            "linger" => {
                cx.cancellation().cancelled().await;
                self.0.lock().unwrap().push(-1);
                Ok(text)
            }
            _ => Ok(text),
        }
    }

    async fn note(&self, _: &Context, n: i32) {
        self.0.lock().unwrap().push(n);
    }
}

async fn serve(handlers: Handlers) -> (u16, Health) {
    let server = Server::bind("grpc://127.0.0.1:0").await.unwrap();
    let started = (port_of(server.url()), server.health());
    tokio::spawn(server.serve(DepotServer::new(handlers)));
    started
}

/// Gives each call to the first or the last of the ports, at random.
fn nginx_before(ports: &[u16]) -> Nginx {
    let next = "if ($request_id ~ ^[0-7]) { set $port LAST; }";
    let next = next.replace("LAST", &ports[ports.len() - 1].to_string());
    let pass = format!("set $port {}; {next} grpc_pass 127.0.0.1:$port;", ports[0]);
    Nginx::http("http2", &format!("client_max_body_size 64m; location / {{ {pass} }}"))
}

fn java_calls(options: serde_json::Value, handlers: &Handlers) -> Peer {
    let mut java = Peer::start(Runtime::Grpc);
    java.ask("connect", options);
    let mut call = |arguments| java.ask("call", arguments);
    let large = "ü".repeat(1 << 20);
    assert_eq!(call(json!({"note": 1})), json!({}));
    assert_eq!(call(json!({"echo": "hi"})), json!({"response": "hi"}));
    assert!(call(json!({"echo": large}))["response"] == large);
    assert!(call(json!({"echo": large, "gzip": true}))["response"] == large);
    assert_eq!(call(json!({"echo": "refuse"})), json!({"error": 7}));
    assert_peer_failed(&call(json!({"echo": "crash"})), "asked to crash");
    assert_eq!(call(json!({"echo": "deny"}))["status"], "PERMISSION_DENIED");
    assert_eq!(
        call(json!({"echo": "whoami", "timeout_ms": 600_000}))["response"],
        r#"Some("java") Some([255, 0]) Some(10)"#
    );
    assert_eq!(call(json!({"echo": "linger", "timeout_ms": 1000}))["status"], "DEADLINE_EXCEEDED");
    eventually(vec![1, -1], || handlers.0.lock().unwrap().clone());
    assert_eq!(java.ask("health", json!({})), "SERVING");
    java
}

async fn we_call(depot: &DepotClient, java: Peer) -> Peer {
    let (java, large) = (Mutex::new(java), "ü".repeat(1 << 20));
    let journal = || java.lock().unwrap().ask("journal", json!({}));
    depot.note(1).await.unwrap();
    eventually(json!([1]), journal);
    assert!(depot.echo(&large).await.unwrap() == large);
    let echoed = join_all((0..200).map(|n| depot.echo(&n.to_string()).into_future())).await;
    assert!(echoed.into_iter().map(Result::unwrap).eq((0..200).map(|n| n.to_string())));
    assert!(matches!(
        declared(depot.echo("refuse").await),
        EchoError::Refused(Refused { code: 7 })
    ));
    let crash = failure(depot.echo("crash").await);
    assert_eq!((crash.status(), crash.may_have_been_sent()), (Status::Unknown, true));
    assert_mentions(crash, "asked to crash");

    let call = depot.echo("hi").metadata("tenant", "rust").metadata("user", [0xff, 0]);
    let (echoed, mirrored) = call.with_reply_metadata().await;
    assert_eq!((&*echoed.unwrap(), mirrored.get_str("tenant")), ("hi", Some("rust")));
    assert_eq!(mirrored.get("user-bin"), Some(&[0xff, 0][..]));

    let late = failure(depot.echo("linger").timeout(Duration::from_secs(1)).await);
    assert_eq!(late.kind(), ErrorKind::Timeout, "{late}");
    eventually(json!([1, "deadline"]), journal);
    depot.as_ref().ping().await.unwrap();
    java.into_inner().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn java_calls_us() {
    let handlers = Handlers::default();
    let (port, health) = serve(handlers.clone()).await;
    let mut java = java_calls(json!({"port": port}), &handlers);
    health.set_ready(false);
    assert_eq!(java.ask("health", json!({})), "NOT_SERVING");
}

#[tokio::test(flavor = "multi_thread")]
async fn java_calls_us_with_tls() {
    let (tls, handlers) = (Transport::new("grpc+tls"), Handlers::default());
    let url = tls.serve(DepotServer::new(handlers.clone())).await;
    java_calls(json!({"port": port_of(&url), "ca": tls.certificates.ca}), &handlers);
}

#[tokio::test(flavor = "multi_thread")]
async fn java_calls_us_through_nginx() {
    let handlers = Handlers::default();
    let nginx = nginx_before(&[serve(handlers.clone()).await.0]);
    java_calls(json!({"port": nginx.port()}), &handlers);
}

#[tokio::test(flavor = "multi_thread")]
async fn we_call_java() {
    let mut java = Peer::start(Runtime::Grpc);
    let port = java.ask("serve", json!({"health": true}));
    let channel = connect(format!("grpc://127.0.0.1:{port}")).await.unwrap();
    let depot = DepotClient::new(channel.clone());
    let mut java = we_call(&depot, java).await;

    let reset = failure(depot.echo("die").await);
    assert_eq!((reset.status(), reset.may_have_been_sent()), (Status::Cancelled, true), "{reset}");
    let large = failure(depot.echo(&"x".repeat(5 << 20)).await);
    assert_eq!(large.status(), Status::ResourceExhausted, "{large}");
    assert_mentions(channel.remote_protocol().await.unwrap_err(), "does not tell its protocol");
    // Metadata this large puts the handshake behind the parameters, as a protocol's text does.
    let connector = avro_ipc_transports::Connector::new().handshake_metadata("k", [0; 1000]);
    let appending = connector.connect(format!("grpc://127.0.0.1:{port}")).await.unwrap();
    assert_eq!(DepotClient::new(appending).echo("hi").await.unwrap(), "hi");

    assert!(channel.is_server_ready().await.unwrap());
    java.ask("stop_serving", json!({}));
    assert!(!channel.is_server_ready().await.unwrap());
}

#[tokio::test(flavor = "multi_thread")]
async fn we_call_java_with_tls() {
    let (tls, mut java) = (Transport::new("grpc+tls"), Peer::start(Runtime::Grpc));
    let identity = &tls.certificates.server;
    let port = java.ask("serve", json!({"certificate": identity.certificate, "key": identity.key}));
    let channel = tls.connect(&format!("grpc+tls://127.0.0.1:{port}")).await;
    // This server has no health service.
    assert!(channel.is_server_ready().await.unwrap());
    we_call(&DepotClient::new(channel), java).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn we_call_java_through_nginx() {
    let mut java = Peer::start(Runtime::Grpc);
    let nginx = nginx_before(&[java.ask("serve", json!({})).as_u64().unwrap() as u16]);
    let channel = connect(format!("grpc://127.0.0.1:{}", nginx.port())).await.unwrap();
    we_call(&DepotClient::new(channel), java).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn our_peers_resolve_through_nginx_whichever_server_gets_the_call() {
    let ports = [serve(Handlers::default()).await.0, serve(Handlers::default()).await.0];
    let nginx = nginx_before(&ports);
    let channel = connect(format!("grpc://127.0.0.1:{}", nginx.port())).await.unwrap();
    assert_eq!(channel.remote_protocol().await.unwrap().text(), DepotClient::protocol().text());
    for version in 0..10 {
        let newer = format!(
            r#"{{"protocol":"demo.Depot","messages":{{"echo":{{"response":"string","request":[
                {{"name":"added{version}","type":"int"}},{{"name":"text","type":"string"}}]}}}}}}"#
        );
        let newer = DynamicClient::new(Protocol::parse(&newer).unwrap(), channel.clone());
        let added = format!("added{version}");
        let echo = |text: &str| {
            newer.call("echo", &Value::object([(&*added, Value::Int(1)), ("text", text.into())]))
        };
        assert_eq!(failure(echo("deny").await).status(), Status::PermissionDenied);
        assert_eq!(echo("hi").await.unwrap().as_str(), Some("hi"));
    }
}
