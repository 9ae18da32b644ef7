//! Ruby: a handshake on every message, no pings, and its own numbers for errors.

use std::sync::{Arc, Mutex};

use avro_ipc::dynamic::DynamicClient;
use avro_ipc::schema::{Protocol, md5};
use avro_ipc::{Bytes, CallError, ErrorKind, Requestor};
use avro_ipc_transports::Connector;
use futures_util::future::join_all;
use tokio::io::AsyncBufReadExt;

use super::{message_name, reader};
use crate::support::bare::{BarePeer, Framing};
use crate::support::lab::{EchoError, LabClient, Refused};
use crate::support::raw::{BOTH, encoded, handshake, listen, request, response};
use crate::support::rig::{HTTP, NETTY, Rig, SOCKET};
use crate::support::{assert_mentions, failure, soon};

/// Two of the lab's messages, as Ruby prints them.
const TEXT: &str = concat!(
    r#"{"protocol":"Lab","namespace":"test","types":[{"type":"error","name":"Refused","#,
    r#""namespace":"test","fields":[{"name":"code","type":"int"}]}],"messages":{"echo":{"#,
    r#""request":[{"name":"text","type":"string"}],"response":"string","errors":["test.Refused"]},"#,
    r#""note":{"request":[{"name":"id","type":"long"},{"name":"millis","type":"int"}],"#,
    r#""response":"null"}}}"#
);

/// The loops that Ruby's users write around its responder.
#[derive(Clone, Copy, PartialEq)]
enum Loop {
    OneMessage,
    /// It cannot read a second handshake.
    Stateful,
    Stateless,
    Http,
}

#[derive(Default)]
struct Responder {
    known: Vec<[u8; 16]>,
    crashes: usize,
    notes: Vec<i64>,
    request_lines: Vec<String>,
}

impl Responder {
    /// `None` is an exception that nothing catches.
    fn respond(&mut self, message: &[u8]) -> Option<Vec<u8>> {
        let input = &mut reader(message);
        let hash = input.fixed_array().unwrap();
        if input.long().unwrap() == 1 {
            if !input.str().unwrap().contains(r#""namespace":"#) {
                return Some(Vec::new());
            }
            self.known.push(hash);
        }
        let is_right = input.fixed_array().unwrap() == md5(TEXT.as_bytes());
        assert_eq!(input.long().unwrap(), 0);
        let with_text = |matched| {
            encoded(|out| {
                out.raw(&[matched, 2]);
                out.string(TEXT);
                out.raw(&[&[2][..], &md5(TEXT.as_bytes()), &[0]].concat());
            })
        };
        if !self.known.contains(&hash) {
            return Some(with_text(4));
        }
        let answer = match message_name(input) {
            "echo" => match input.str().unwrap() {
                // Only a server that overrides `write_error` gets this far.
                "refuse" => vec![0, 1, 0, 14],
                "crash" => vec![0, 1],
                text => response(|out| out.string(text)),
            },
            "note" => {
                self.notes.push(input.long().unwrap());
                response(|_| {})
            }
            _ => return None,
        };
        Some([if is_right { BOTH.to_vec() } else { with_text(2) }, answer].concat())
    }
}

async fn serve(kind: Loop) -> (String, Arc<Mutex<Responder>>) {
    let ((listener, url), responder) = (listen().await, Arc::<Mutex<Responder>>::default());
    let url = url.replace("netty", if kind == Loop::Http { "http" } else { "socket" });
    let (shared, own_url) = (responder.clone(), url.clone());
    tokio::spawn(async move {
        loop {
            let socket = listener.accept().await.unwrap().0;
            let peer = BarePeer::server(socket, &own_url).await;
            let serving = serve_connection(kind, peer, shared.clone());
            if kind == Loop::Http { drop(tokio::spawn(serving)) } else { serving.await }
        }
    });
    (url, responder)
}

async fn serve_connection(kind: Loop, mut peer: BarePeer, responder: Arc<Mutex<Responder>>) {
    for nth in 0.. {
        let mut line = String::new();
        if kind == Loop::Http && peer.stream.read_line(&mut line).await.is_ok_and(|n| n > 0) {
            responder.lock().unwrap().request_lines.push(line);
        }
        let answer = match peer.receive().await {
            None if nth > 0 || kind == Loop::Http => return,
            Some(call) if nth == 0 || kind != Loop::Stateful => {
                responder.lock().unwrap().respond(&call)
            }
            _ => None,
        };
        match answer {
            None => {
                responder.lock().unwrap().crashes += 1;
                if kind == Loop::Http {
                    peer.write(b"HTTP/1.1 500 Oops\r\nContent-Length: 0\r\n\r\n").await;
                }
                return;
            }
            Some(empty) if empty.is_empty() => peer.write(&[0; 4]).await,
            Some(answer) => peer.send(&answer).await,
        }
        if kind == Loop::OneMessage {
            return;
        }
    }
}

#[tokio::test]
async fn we_call_every_kind_of_server_and_crash_none() {
    for kind in [Loop::OneMessage, Loop::Stateful, Loop::Stateless, Loop::Http] {
        let (url, responder) = serve(kind).await;
        let channel = soon(Connector::new().connect(format!("{url}/?peer=ruby"))).await.unwrap();
        let lab = LabClient::new(channel.clone());
        assert_eq!(soon(channel.remote_protocol()).await.unwrap().full_name(), "test.Lab");
        let texts = Vec::from_iter((0..20).map(|n| n.to_string()));
        let replies = soon(join_all(texts.iter().map(|text| lab.echo(text)))).await;
        assert_eq!(Vec::from_iter(replies.into_iter().map(Result::unwrap)), texts);
        lab.note(5, 0).await.unwrap();

        let refused = lab.echo("refuse").await;
        assert!(matches!(
            refused,
            Err(CallError::Declared(EchoError::Refused(Refused { code: 7 })))
        ));
        let crashed = failure(lab.echo("crash").await);
        assert_mentions(&crashed.remote_text().unwrap(), &["Ruby cannot send the reason"]);

        // A new client, whose hash the server knows already.
        let fresh =
            LabClient::new(Connector::new().connect_lazy(format!("{url}?peer=ruby")).unwrap());
        let lacking = failure(fresh.blob(Bytes::new()).await);
        assert_eq!(
            (lacking.kind(), lacking.may_have_been_sent()),
            (ErrorKind::Incompatible, false)
        );
        AsRef::<Requestor>::as_ref(&lab).ping().await.unwrap();
        assert!(channel.is_server_ready().await.unwrap());
        soon(lab.close()).await.unwrap();

        let responder = responder.lock().unwrap();
        assert_eq!((responder.crashes, &responder.notes[..]), (0, &[5][..]));
        assert!(responder.request_lines.iter().all(|line| line == "POST / HTTP/1.1\r\n"));
    }
}

#[tokio::test]
async fn the_rest_of_a_query_reaches_the_server() {
    let (url, responder) = serve(Loop::Http).await;
    let channel = Connector::new().connect_lazy(format!("{url}/a?peer=7&peer=ruby&b=c")).unwrap();
    soon(channel.remote_protocol()).await.unwrap();
    assert_eq!(responder.lock().unwrap().request_lines, ["POST /a?peer=7&b=c HTTP/1.1\r\n"]);
}

#[tokio::test]
async fn a_balancer_uses_every_server_and_crashes_none() {
    let servers = [serve(Loop::OneMessage).await, serve(Loop::Http).await];
    let urls = servers.iter().map(|(url, _)| format!("{url}?peer=ruby"));
    let lab = LabClient::new(Connector::new().balance(urls).unwrap());
    soon(async {
        while servers.iter().any(|(_, it)| it.lock().unwrap().notes.len() < 20) {
            join_all((0..8).map(|id| lab.note(id, 0))).await.into_iter().for_each(Result::unwrap);
        }
    })
    .await;
    assert!(servers.iter().all(|(_, it)| it.lock().unwrap().crashes == 0));
}

#[tokio::test]
async fn an_endpoint_is_replaced_when_its_url_gains_the_option() {
    let (url, _) = serve(Loop::OneMessage).await;
    let (channel, endpoints) = Connector::new().balance_changing([&url]).unwrap();
    endpoints.set([format!("{url}?peer=ruby")]).unwrap();
    assert_eq!(soon(LabClient::new(channel).echo("hi")).await.unwrap(), "hi");
}

#[tokio::test]
async fn our_protocol_needs_no_namespace() {
    let (url, _) = serve(Loop::OneMessage).await;
    let text = r#"{"protocol":"Lab","messages":{"echo":
        {"request":[{"name":"text","type":"string"}],"response":"string"}}}"#;
    let channel = Connector::new().connect_lazy(format!("{url}?peer=ruby")).unwrap();
    let requestor = Requestor::new(Protocol::parse(text).unwrap(), channel);
    let hi = |out: &mut avro_ipc::codec::Encoder| {
        out.string("hi");
        Ok(())
    };
    let read =
        |reply: &avro_ipc::Reply| reply.read(|it, _| it.str().map(str::to_owned), |_, _| Ok(()));
    assert_eq!(soon(requestor.call(0, hi, read)).await.unwrap(), "hi");
}

#[tokio::test]
async fn without_the_option_the_error_names_it() {
    for kind in [Loop::OneMessage, Loop::Stateless, Loop::Http] {
        let (url, _) = serve(kind).await;
        let channel = Connector::new().connect_lazy(url).unwrap();
        let error = failure(soon(LabClient::new(channel.clone()).echo("crash")).await);
        assert_mentions(&error, &["?peer=ruby"]);
        if kind == Loop::Http {
            assert_mentions(&soon(channel.is_server_ready()).await.unwrap_err(), &["?peer=ruby"]);
        } else {
            assert_mentions(
                &soon(DynamicClient::discover(channel)).await.unwrap_err(),
                &["?peer=ruby"],
            );
        }
    }
}

#[tokio::test]
async fn with_the_option_another_servers_errors_keep_their_numbers() {
    for url in [SOCKET, HTTP] {
        let rig = Rig::start(url).await;
        let lab = LabClient::new(
            rig.connector().connect(format!("{}?peer=ruby", rig.url)).await.unwrap(),
        );
        let refused = lab.echo("refuse").await;
        assert!(matches!(
            refused,
            Err(CallError::Declared(EchoError::Refused(Refused { code: 7 })))
        ));
        assert_mentions(&failure(lab.echo("deny").await), &["denied"]);
    }
}

/// Calls `echo` with a handshake before it, and gives what follows the server's.
async fn echo(peer: &mut BarePeer, greeting: &[u8], agent: &str, text: &str) -> Vec<u8> {
    let frame = peer.frame(&[greeting, &request("echo", |out| out.string(text))].concat());
    match peer.framing {
        Framing::HttpRequest => {
            let (line, rest) = frame.split_at("POST /rpc HTTP/1.1\r\n".len());
            peer.write(&[line, format!("User-Agent: {agent}\r\n").as_bytes(), rest].concat()).await;
        }
        _ => peer.write(&frame).await,
    }
    peer.receive().await.unwrap().strip_prefix(&BOTH).unwrap().to_vec()
}

fn greeting(text: &str, sends_it: bool) -> Vec<u8> {
    handshake(md5(text.as_bytes()), sends_it.then_some(text), LabClient::protocol().md5())
}

#[tokio::test]
async fn its_client_calls_us_again_and_again_and_reads_our_errors() {
    for url in [SOCKET, HTTP] {
        let rig = Rig::start(url).await;
        let peer = &mut BarePeer::connect(&rig.url).await;
        assert_eq!(echo(peer, &greeting(TEXT, true), "Ruby", "refuse").await, [0, 1, 0, 14]);
        let again = &greeting(TEXT, false);
        for text in ["hi", "ho"] {
            assert_eq!(echo(peer, again, "Ruby", text).await, response(|out| out.string(text)));
        }
        assert_eq!(echo(peer, again, "Ruby", "refuse").await, [0, 1, 0, 14]);
        // The branch that no declared error has.
        assert_eq!(echo(peer, again, "Ruby", "deny").await[..3], [0, 1, 2]);
        assert_eq!(echo(peer, again, "Ruby", "panic").await[..3], [0, 1, 2]);
    }
}

#[tokio::test]
async fn no_other_client_is_taken_for_it() {
    let mut with_metadata = greeting(TEXT, true);
    with_metadata.splice(with_metadata.len() - 1.., [2, 0]);
    let (spaced, short) = (TEXT.replace("\":", "\": "), TEXT.replace("test.Refused", "Refused"));
    for (library, url, agent, greeting) in [
        ("Java", SOCKET, "", with_metadata),
        ("avsc", NETTY, "", greeting(TEXT, true)),
        ("avsc", HTTP, "node", greeting(TEXT, true)),
        ("Python", SOCKET, "", greeting(&spaced, true)),
        ("one behind a Ruby proxy", HTTP, "Ruby", greeting(&short, true)),
    ] {
        let rig = Rig::start(url).await;
        let peer = &mut BarePeer::connect(&rig.url).await;
        assert_eq!(echo(peer, &greeting, agent, "refuse").await, [0, 1, 2, 14], "{library}");
    }
}
