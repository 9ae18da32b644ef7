//! Flume's own RPC client and Avro source, with every event accounted for.

use std::sync::{Arc, Mutex};

use avro_ipc::{Context, SystemError};
use interop_tests::{Peer, ReservedPort, Runtime};
use serde_json::{Value, json};

use crate::support::{Transport, noise, port_of};

avro_ipc::include_protocol!("../examples/protocols/flume.avpr");

const EVENTS: usize = 1000;
const BATCH: usize = 100;
/// The capacity of the channel behind the peer's sources.
const CHANNEL_CAPACITY: usize = 10_000;

/// Bodies that compress well, that do not, that are empty, and that span many TLS records.
fn events() -> Vec<AvroFlumeEvent> {
    let body = |n: usize| match n % 250 {
        0 => noise(70_000 + n),
        1 => Vec::new(),
        _ => format!("line {n} ").repeat(n % 20).into_bytes(),
    };
    let headers = |n: usize| [("n".to_owned(), format!("№ {n}"))].into_iter().collect();
    (0..EVENTS).map(|n| AvroFlumeEvent { headers: headers(n), body: body(n).into() }).collect()
}

fn to_json(events: &[AvroFlumeEvent]) -> Value {
    let event = |event: &AvroFlumeEvent| {
        let headers: Value = event.headers.iter().map(|(k, v)| (k.clone(), v.clone())).collect();
        let body: String = event.body.iter().copied().map(char::from).collect();
        json!({"headers": headers, "body": body})
    };
    events.iter().map(event).collect()
}

/// One way to set up both ends: our URL, and Flume's properties.
struct Setup {
    transport: Transport,
    query: String,
    properties: Value,
}

/// Plain, compressed, TLS, and both.
fn setups(order: &str) -> [Setup; 4] {
    let setup = |scheme, query: &str| {
        let transport = Transport::new(scheme);
        let compression = if query.is_empty() { "none" } else { "deflate" };
        let properties =
            json!({"compression-type": compression, "ssl": transport.is_tls().to_string()});
        Setup { transport, query: query.to_owned(), properties }
    };
    [
        setup("netty", ""),
        setup("netty", "?compression=deflate"),
        setup("netty+tls", ""),
        setup("netty+tls", &format!("?compression=deflate&order={order}")),
    ]
}

impl Setup {
    /// `store` is `keystore` or `truststore`.
    fn add_store(&mut self, flume: &mut Peer, store: &str, tls: Value) {
        let file = self.transport.certificates.ca.with_file_name(store);
        let password = flume.ask("write_key_store", json!({"file": file, "tls": tls}));
        self.properties[store] = json!(file);
        self.properties[format!("{store}-password")] = password;
    }

    async fn connect_to_new_source(mut self, flume: &mut Peer) -> AvroSourceProtocolClient {
        let port = ReservedPort::default();
        self.add_store(flume, "keystore", self.transport.certificates.server.to_json());
        self.properties["port"] = json!(port.number().to_string());
        flume.ask("start_source", json!({"properties": self.properties}));
        let url = format!("{}://{}{}", self.transport.scheme, port.address(), self.query);
        AvroSourceProtocolClient::new(self.transport.connect(&url).await)
    }
}

async fn source_takes_our_events(runtime: Runtime, order: &str) {
    let mut flume = Peer::start(runtime);
    let events = events();
    for setup in setups(order) {
        println!("{}{}", setup.transport.scheme, setup.query);
        let client = setup.connect_to_new_source(&mut flume).await;
        assert_eq!(client.append(&events[0]).await.unwrap(), Status::Ok);
        for batch in events[1..].chunks(BATCH) {
            assert_eq!(client.append_batch(batch).await.unwrap(), Status::Ok);
        }
        assert!(flume.ask("take_events", json!({})) == to_json(&events), "other events arrived");

        let too_many = vec![events[1].clone(); CHANNEL_CAPACITY + 1];
        assert_eq!(client.append_batch(&too_many).await.unwrap(), Status::Failed);
    }
}

#[derive(Default)]
struct Collector(Mutex<Vec<AvroFlumeEvent>>);

impl AvroSourceProtocol for Collector {
    async fn append(&self, cx: &Context, event: AvroFlumeEvent) -> Result<Status, SystemError> {
        self.append_batch(cx, vec![event]).await
    }

    async fn append_batch(
        &self,
        _: &Context,
        events: Vec<AvroFlumeEvent>,
    ) -> Result<Status, SystemError> {
        self.0.lock().unwrap().extend(events);
        Ok(Status::Ok)
    }
}

async fn client_sends_us_events(runtime: Runtime, order: &str) {
    let mut flume = Peer::start(runtime);
    let events = events();
    for mut setup in setups(order) {
        println!("{}{}", setup.transport.scheme, setup.query);
        let collector = Arc::new(Collector::default());
        let server = AvroSourceProtocolServer::from_arc(collector.clone());
        let url = setup.transport.serve_with_query(&setup.query, server).await;

        setup.add_store(&mut flume, "truststore", json!({"ca": setup.transport.certificates.ca}));
        if runtime == Runtime::Flume1_9 {
            // Its Netty 3 loses TLS 1.3 records that arrive together, from Flume's own source too.
            setup.properties["exclude-protocols"] = json!("SSLv3 TLSv1.3");
        }
        setup.properties["hosts"] = json!("rust");
        setup.properties["hosts.rust"] = json!(format!("127.0.0.1:{}", port_of(&url)));
        flume.ask("send", json!({"properties": setup.properties, "events": to_json(&events)}));
        assert!(*collector.0.lock().unwrap() == events, "other events arrived");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn source_1_9_takes_our_events() {
    source_takes_our_events(Runtime::Flume1_9, "compress-first").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn source_1_11_takes_our_events() {
    source_takes_our_events(Runtime::Flume1_11, "encrypt-first").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn client_1_9_sends_us_events() {
    client_sends_us_events(Runtime::Flume1_9, "compress-first").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn client_1_11_sends_us_events() {
    client_sends_us_events(Runtime::Flume1_11, "encrypt-first").await;
}
