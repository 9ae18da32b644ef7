//! Camel's avro-rpc component, in a route from our client to our server.

use std::sync::{Arc, Mutex};

use avro_ipc::{Channel, Context, Responder, SystemError};
use interop_tests::{Peer, ReservedPort, Runtime};
use serde_json::json;

use crate::reflection::{BankClient, BankServer, Teller, visit};
use crate::support::{Transport, assert_mentions, declared, eventually, failure, port_of};

avro_ipc::include_protocol!("protocols/depot.avpr");

/// The schemes of Camel's consumer and of its producer.
const ROUTES: [[&str; 2]; 2] = [["netty", "http"], ["http", "netty"]];

/// Serves `service`, and returns a channel that reaches it through Camel.
async fn through_camel(
    camel: &mut Peer,
    [from, to]: [&'static str; 2],
    class: &str,
    service: impl Into<Responder>,
) -> Channel {
    let endpoint =
        |scheme, port| format!("avro:{scheme}:127.0.0.1:{port}?protocolClassName={class}");
    let (front, back) = (ReservedPort::default(), Transport::new(to).serve(service).await);
    let route = json!({"from": endpoint(from, front.number()), "to": endpoint(to, port_of(&back))});
    camel.ask("route", route);
    Transport::new(from).connect(&format!("{from}://{}", front.address())).await
}

#[derive(Default)]
struct Notes(Mutex<Vec<i32>>);

impl Depot for Notes {
    async fn echo(&self, _: &Context, text: String) -> Result<String, EchoError> {
        match text.as_str() {
            "refuse" => Err(Refused { code: 7 }.into()),
            "crash" => Err(SystemError::new("out of order").into()),
            _ => Ok(text.to_uppercase()),
        }
    }

    async fn note(&self, _: &Context, n: i32) {
        self.0.lock().unwrap().push(n);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn routes_the_calls_of_a_generated_protocol() {
    let mut camel = Peer::start(Runtime::Camel);
    for schemes in ROUTES {
        let notes = Arc::new(Notes::default());
        let server = DepotServer::from_arc(notes.clone());
        let depot =
            DepotClient::new(through_camel(&mut camel, schemes, "demo.Depot", server).await);

        depot.note(1).await.unwrap();
        eventually(vec![1], || notes.0.lock().unwrap().clone());
        assert_eq!(depot.echo("süß").await.unwrap(), "SÜSS");
        let refused = declared(depot.echo("refuse").await);
        assert!(matches!(refused, EchoError::Refused(Refused { code: 7 })), "{refused:?}");
        assert_mentions(failure(depot.echo("crash").await), "out of order");
        depot.note(2).await.unwrap();
        eventually(vec![1, 2], || notes.0.lock().unwrap().clone());

        assert_eq!(
            camel.ask("take_calls", json!({})),
            json!([
                ["note", 1],
                ["echo", "süß"],
                ["echo", "refuse"],
                ["echo", "crash"],
                ["note", 2]
            ]),
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn routes_the_calls_of_a_reflected_interface() {
    let mut camel = Peer::start(Runtime::Camel);
    let account = json!({"cents": 100, "owner": "Ada", "notes": ["opened"]});
    for schemes in ROUTES {
        let channel =
            through_camel(&mut camel, schemes, "peer.Bank", BankServer::new(Teller)).await;
        visit(&BankClient::new(channel)).await;
        assert_eq!(
            camel.ask("take_calls", json!({})),
            json!([
                ["withdraw", account, 30, "lunch"],
                ["withdraw", account, 130, "dinner"],
                ["audit", ""],
                ["audit", "no books"],
            ]),
        );
    }
}
