//! Several services on one port.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use avro_ipc::dynamic::{DynamicClient, DynamicServer, HandlerError, Value};
use avro_ipc::layer::from_fn;
use avro_ipc::proto::framing::Format;
use avro_ipc::proto::server::{Admission, Costs, Next, Policy};
use avro_ipc::schema::{Protocol, md5};
use avro_ipc::server::Acceptor;
use avro_ipc::{Channel, ErrorKind, Limits, Peer, Responder, Router, Status};
use futures_util::future::join_all;
use tokio::time::Instant;
use tower::limit::ConcurrencyLimitLayer;

use crate::support::raw::{
    BOTH, SYSTEM_ERROR, encoded, handshake, own_handshake, pack, request, response,
};
use crate::support::rig::{NETTY, Rig};
use crate::support::{assert_mentions, failure};

/// All of them have the same messages, but for the response of `get`.
fn protocol(name: &str, response: &str) -> Protocol {
    let text = format!(
        r#"{{"protocol":"{name}","messages":{{
            "get":{{"request":[],"response":{response}}},
            "note":{{"request":[],"response":"null","one-way":true}}}}}}"#
    );
    Protocol::parse(&text).unwrap()
}

fn orders() -> Protocol {
    protocol("shop.Orders", r#""string""#)
}

fn stock() -> Protocol {
    protocol("shop.Stock", r#""int""#)
}

/// A version that the server does not know by its hash.
fn newer_stock() -> Protocol {
    protocol("shop.Stock", r#"["null","long"]"#)
}

/// What has happened in the handlers: `+Orders` as a call begins, and `-Orders` as it ends.
#[derive(Clone, Default)]
struct Events(Arc<Mutex<Vec<String>>>);

impl Events {
    fn push(&self, event: String) {
        self.0.lock().unwrap().push(event);
    }

    fn take(&self) -> String {
        std::mem::take(&mut *self.0.lock().unwrap()).join(" ")
    }

    fn service(&self, protocol: Protocol, value: Value) -> Responder {
        let (events, name) = (self.clone(), protocol.name().to_owned());
        Responder::from(DynamicServer::new(protocol, move |call| {
            let (events, name, value) = (events.clone(), name.clone(), value.clone());
            async move {
                events.push(format!("+{name}"));
                tokio::time::sleep(Duration::from_millis(1)).await;
                events.push(format!("-{name}"));
                Ok(if call.message().is_one_way() { Value::Null } else { value })
            }
        }))
    }

    fn orders(&self) -> Responder {
        self.service(orders(), "an order".into())
    }

    fn stock(&self) -> Responder {
        self.service(stock(), 7.into())
    }

    fn router(&self) -> Router {
        Router::new().route(self.orders()).route(self.stock())
    }
}

fn call(
    channel: &Channel,
    protocol: Protocol,
    message: &str,
) -> avro_ipc::Call<Value, avro_ipc::dynamic::Record> {
    DynamicClient::new(protocol, channel.clone()).call(message, &Value::object::<&str>([]))
}

async fn get(channel: &Channel, protocol: Protocol) -> Value {
    call(channel, protocol, "get").await.unwrap()
}

async fn start(url: &str, service: impl Into<Responder>) -> (Rig, Channel) {
    let rig = Rig::with(url, Limits::default(), |_| service.into()).await;
    let channel = rig.connector().connect(&rig.url).await.unwrap();
    (rig, channel)
}

async fn check_routes(channel: &Channel, events: &Events) {
    for _ in 0..2 {
        assert_eq!(get(channel, newer_stock()).await.as_i64(), Some(7));
        assert_eq!(get(channel, orders()).await.as_str(), Some("an order"));
        assert_eq!(get(channel, stock()).await.as_i64(), Some(7));
        assert_eq!(events.take(), "+Stock -Stock +Orders -Orders +Stock -Stock");
    }
    // The second has the short name of a service, in another namespace.
    for name in ["shop.Billing", "other.Orders"] {
        for message in ["get", "note", "get"] {
            let error = failure(call(channel, protocol(name, r#""string""#), message).await);
            assert_mentions(&error, &[name, "shop.Orders, shop.Stock"]);
            assert_eq!(
                (error.status(), error.may_have_been_sent()),
                (Status::Unimplemented, false)
            );
        }
    }
    assert_eq!(events.take(), "");
}

async fn the_name_chooses_the_service(url: &str) {
    let events = Events::default();
    let (_rig, channel) = start(url, events.router()).await;
    check_routes(&channel, &events).await;
}

async fn services_can_be_discovered(url: &str) {
    let (rig, plain) = start(url, Events::default().router()).await;
    let with_metadata = rig.connector().handshake_metadata("k", "v").connect(&rig.url).await;
    for (channel, name) in [(with_metadata.unwrap(), "shop.Stock"), (plain, "Stock")] {
        assert_eq!(channel.remote_protocol_named(name).await.unwrap(), stock());
        assert_eq!(channel.remote_protocol().await.unwrap(), orders());
        assert!(channel.is_server_ready().await.unwrap());
        let error = channel.remote_protocol_named("Billing").await.unwrap_err();
        assert_mentions(&error, &["Billing", "shop.Orders, shop.Stock"]);
    }
}

crate::on_every_transport!(the_name_chooses_the_service, services_can_be_discovered);

#[tokio::test]
async fn the_name_chooses_the_service_in_memory() {
    let events = Events::default();
    check_routes(&Channel::in_memory(events.router()), &events).await;
}

#[tokio::test]
async fn a_single_service_compares_names_only_if_told_to() {
    let (events, stranger) = (Events::default(), protocol("Billing", r#""string""#));
    let lenient = Channel::in_memory(events.orders());
    assert_eq!(get(&lenient, stranger.clone()).await.as_str(), Some("an order"));
    let error = lenient.remote_protocol_named("Billing").await.unwrap_err();
    assert_mentions(&error, &[r#"speaks "shop.Orders", not "Billing""#]);
    let error = lenient.remote_protocol_named("").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid);
    let text = r#"{"protocol":"Billing","messages":{"pay":{"request":[],"response":"null"}}}"#;
    let error = failure(call(&lenient, Protocol::parse(text).unwrap(), "pay").await);
    assert_mentions(&error, &[r#"the client speaks "Billing", and the server "shop.Orders""#]);

    let strict = Channel::in_memory(events.orders().check_protocol_name());
    assert_mentions(&failure(call(&strict, stranger, "get").await), &["Billing", "shop.Orders"]);
    assert_eq!(strict.remote_protocol().await.unwrap(), orders());
    assert_eq!(get(&strict, orders()).await.as_str(), Some("an order"));
}

#[tokio::test]
async fn an_alias_serves_the_clients_of_a_renamed_protocol() {
    let channel = Channel::in_memory(Events::default().router().alias("old.Depot", "shop.Stock"));
    assert_eq!(get(&channel, protocol("old.Depot", r#""long""#)).await.as_i64(), Some(7));
}

#[test]
fn a_mistake_in_the_routes_shows_at_setup() {
    type Change = fn(Router) -> Router;
    let cases: [(Change, &str); 5] = [
        (|it| it.route(Events::default().service(newer_stock(), Value::Null)), "\"shop.Stock\""),
        (|it| it.alias("shop.Orders", "shop.Stock"), "already has a service"),
        (|it| it.alias("Old", "Stock"), "no service \"Stock\""),
        (
            |it| {
                let other = Events::default().service(protocol("Old", "\"int\""), Value::Null);
                Router::new().route(other).route(it.alias("Old", "shop.Stock"))
            },
            "\"Old\"",
        ),
        (|it| it.route(Router::new()), "Router::route"),
    ];
    for (change, part) in cases {
        let panic = std::panic::catch_unwind(|| change(Events::default().router())).unwrap_err();
        assert_mentions(panic.downcast_ref::<String>().unwrap(), &[part]);
    }
}

#[tokio::test(start_paused = true)]
async fn one_layer_is_shared_and_each_service_keeps_its_own() {
    let events = Events::default();
    let tag = |mark: &'static str| {
        let events = events.clone();
        from_fn(move |request, next| {
            events.push(format!("{mark}{}", request.protocol().name()));
            next.run(request)
        })
    };
    let inner = Router::new().route(events.stock().layer(tag("own:"))).layer(tag("inner:"));
    let router = Router::new().route(events.orders()).route(inner).layer(tag("all:"));
    let channel = Channel::in_memory(router.layer(ConcurrencyLimitLayer::new(1)));
    join_all([get(&channel, orders()), get(&channel, stock())]).await;
    let expected = "all:Orders +Orders -Orders all:Stock inner:Stock own:Stock +Stock -Stock";
    assert_eq!(events.take(), expected);
}

#[tokio::test(start_paused = true)]
async fn each_service_keeps_its_settings() {
    let events = Events::default();
    let router = Router::new()
        .route(events.orders().handshake_metadata("team", "sales"))
        .route(events.stock().handshake_metadata("team", "depot").sequential());
    let channel = Channel::in_memory(router);
    for (protocol, team) in [(orders(), "sales"), (newer_stock(), "depot")] {
        let client = DynamicClient::new(protocol, channel.clone());
        assert_eq!(client.as_ref().handshake_metadata().await.unwrap().get_str("team"), Some(team));
    }
    join_all([orders(), orders(), stock(), stock()].map(|it| get(&channel, it))).await;
    let events = events.take();
    assert!(events.starts_with("+Orders +Orders +Stock -"), "{events}");
    assert_eq!(
        Vec::from_iter(events.split(' ').filter(|it| it.ends_with("Stock"))).concat(),
        "+Stock-Stock".repeat(2)
    );
}

#[tokio::test]
async fn the_costs_of_each_services_messages_are_kept_apart() {
    let (limits, now) = (Limits::default(), Instant::now());
    let acceptor = Acceptor::new(Events::default().router().into(), limits);
    let mut slots = Vec::new();
    for (protocol, message) in [(orders(), "get"), (orders(), "note"), (stock(), "get")] {
        let (mut connection, dispatcher) = acceptor.accept_stream(Format::NETTY, Peer::default());
        let costs = Arc::new(Costs::new(4));
        let mut admission = Admission::new(Policy::from(&limits), costs, dispatcher.account());
        let bytes = pack(1, &[&own_handshake(&protocol), &request(message, |_| {})]);
        connection.on_received(&bytes, now, |token, work| admission.push(token, work));
        let Next::Start(.., call) = admission.next(now, true) else { panic!("nothing started") };
        slots.push(call.message());
    }
    assert_eq!(slots, [0, 1, 2]);
}

async fn exchange(calls: &avro_ipc::server::StatelessConnection, message: Vec<u8>) -> Vec<u8> {
    let (answer, _) = calls.answer(Peer::default(), message.into()).await;
    encoded(|out| answer.write(out, &Limits::default()))
}

#[tokio::test]
async fn a_call_without_a_handshake_has_no_service() {
    let events = Events::default();
    let acceptor = Acceptor::new(events.router().into(), Limits::default());
    let answer =
        exchange(&acceptor.accept_stateless().without_handshake(), request("get", |_| {})).await;
    assert_mentions(&String::from_utf8_lossy(&answer), &["without a handshake", "shop.Stock"]);
    assert_eq!(events.take(), "");
}

/// As Python calls, once NONE has left it to expect its own protocol.
fn call_expecting_its_own(protocol: &Protocol) -> Vec<u8> {
    let hash = md5(protocol.text().as_bytes());
    [handshake(hash, Some(protocol.text()), hash), request("get", |_| {})].concat()
}

#[tokio::test]
async fn a_client_that_cannot_be_corrected_gets_the_reply_in_its_own_protocol() {
    let calls =
        Acceptor::new(Events::default().router().into(), Limits::default()).accept_stateless();
    let answer = exchange(&calls, call_expecting_its_own(&newer_stock())).await;
    assert_eq!(answer, [&BOTH[..], &response(|out| out.raw(&[2, 14]))].concat());

    let answer =
        exchange(&calls, call_expecting_its_own(&protocol("shop.Stock", r#""bytes""#))).await;
    assert!(answer.starts_with(&BOTH));
    assert_mentions(&String::from_utf8_lossy(&answer), &["cannot read the reply", "int", "bytes"]);
}

#[tokio::test]
async fn an_error_that_such_a_client_does_not_declare_stays_apart_from_those_it_does() {
    let throwing = |name: &str| {
        let types = format!(r#"[{{"type":"error","name":"{name}","fields":[]}}]"#);
        let get = format!(r#"{{"request":[],"response":"null","errors":["{name}"]}}"#);
        let text = format!(r#"{{"protocol":"P","types":{types},"messages":{{"get":{get}}}}}"#);
        Protocol::parse(&text).unwrap()
    };
    let service = DynamicServer::new(throwing("Busy"), |_| async {
        Err(HandlerError::declared("Busy", Value::object::<&str>([])))
    });
    let acceptor = Acceptor::new(Router::new().route(service).into(), Limits::default());
    let call = call_expecting_its_own(&throwing("Missing"));
    let answer = exchange(&acceptor.accept_stateless(), call).await;
    assert!(answer.starts_with(&[&BOTH[..], &SYSTEM_ERROR].concat()), "{answer:?}");
    assert_mentions(&String::from_utf8_lossy(&answer), &["Busy"]);
}

#[tokio::test]
async fn a_clients_defaults_cannot_swell_its_reply_beyond_the_budget() {
    let items = |fields: &str| {
        let item = format!(
            r#"{{"type":"record","name":"Item","fields":[{{"name":"id","type":"int"}}{fields}]}}"#
        );
        protocol("Items", &format!(r#"{{"type":"array","items":{item}}}"#))
    };
    let swollen =
        items(&format!(r#",{{"name":"pad","type":"string","default":"{}"}}"#, "x".repeat(1000)));
    let limits = Limits { max_memory: 4 << 20, ..Limits::default() };
    for (count, fits) in [(100, true), (3000, false)] {
        let value = Value::from_iter((0..count).map(|id| Value::object([("id", Value::from(id))])));
        let router = Router::new().route(Events::default().service(items(""), value));
        let calls = Acceptor::new(router.into(), limits).accept_stateless();
        let answer = exchange(&calls, call_expecting_its_own(&swollen)).await;
        assert_eq!(answer.len() > count as usize * 1000, fits);
        assert_eq!(String::from_utf8_lossy(&answer).contains("memory"), !fits);
    }
}

#[tokio::test]
async fn a_service_that_one_server_has_does_not_draw_the_calls_of_the_others_there() {
    let events = [(); 3].map(|()| Events::default());
    let mut rigs = Vec::new();
    for (at, events) in events.iter().enumerate() {
        let router = if at == 0 { events.router() } else { Router::new().route(events.orders()) };
        rigs.push(Rig::with(NETTY, Limits::default(), |_| router.into()).await);
    }
    let channel = rigs[0].connector().balance(rigs.iter().map(|rig| &rig.url)).unwrap();
    for _ in 0..60 {
        call(&channel, stock(), "get").await.unwrap();
        join_all((0..3).map(|_| call(&channel, orders(), "get")))
            .await
            .into_iter()
            .for_each(|it| drop(it.unwrap()));
    }
    let shares = events.map(|events| events.take().matches("+Orders").count());
    assert!(shares.iter().all(|share| *share >= 30), "{shares:?}");
    let stranger = failure(call(&channel, protocol("shop.Billing", r#""int""#), "get").await);
    assert_eq!((stranger.status(), stranger.is_unreachable()), (Status::Unimplemented, false));
}
