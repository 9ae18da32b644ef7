//! Calls through a failing network to Java and Rust servers that crash and come back.

#![allow(unreachable_pub, reason = "nothing in a test binary is reachable")]

#[path = "../../transports/tests/production/harness/load.rs"]
mod load;
#[path = "../../transports/tests/production/harness/proxy.rs"]
mod proxy;

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use avro_ipc_transports::{Connector, Server};
use interop_tests::{Journal, Peer, ReservedPort, Runtime, fixture};
use serde_json::json;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

use self::load::{audit, drive};
use self::proxy::{CALL_TIMEOUT, Proxy};

/// The part of `probe.avpr` that these tests call.
#[avro_ipc::service(namespace = "interop")]
trait Probe {
    async fn number(&self, n: i64) -> i64;
}

/// A Java server's place, and the journal of all its lives.
#[derive(Default)]
struct Java {
    port: ReservedPort,
    journal: Journal,
    peer: Option<Peer>,
}

impl Java {
    fn start(&mut self, scheme: &str) {
        let mut peer = Peer::start(Runtime::Java);
        peer.script("number", json!({"journal": self.journal.path()}));
        let url = peer.serve_with(
            scheme,
            self.port.number(),
            &fixture("protocols/probe.avpr"),
            json!({}),
        );
        assert!(url.ends_with(&self.port.address().to_string()));
        self.peer = Some(peer);
    }

    fn kill(&mut self) {
        self.peer.take().unwrap().kill();
    }

    fn ran(&self) -> Vec<i64> {
        self.journal.calls().iter().map(|call| call["n"].as_i64().unwrap()).collect()
    }
}

/// The same for a server of ours.
#[derive(Default)]
struct Rust {
    port: ReservedPort,
    journal: Numbers,
    task: Option<JoinHandle<Result<(), avro_ipc::Error>>>,
}

#[derive(Clone, Default)]
struct Numbers(Arc<Mutex<Vec<i64>>>);

impl Probe for Numbers {
    async fn number(&self, n: i64) -> i64 {
        self.0.lock().unwrap().push(n);
        n
    }
}

impl Rust {
    async fn start(&mut self, scheme: &str) {
        let server = Server::bind(format!("{scheme}://{}", self.port.address())).await.unwrap();
        self.task = Some(tokio::spawn(server.serve(ProbeServer::new(self.journal.clone()))));
    }

    async fn kill(&mut self) {
        let task = self.task.take().unwrap();
        task.abort();
        assert!(task.await.unwrap_err().is_cancelled());
    }
}

/// Balances `calls` over a Java and a Rust server, each behind a proxy that injects `faults`.
/// Each server is killed twice, once while the other is down too.
async fn storm(scheme: &str, calls: i64, faults: i64) {
    let (mut java, mut rust) = (Java::default(), Rust::default());
    java.start(scheme);
    rust.start(scheme).await;
    let proxies =
        [Proxy::start(java.port.address(), 1).await, Proxy::start(rust.port.address(), 2).await];
    let urls = proxies.iter().map(|proxy| format!("{scheme}://{}", proxy.address));
    let probe = ProbeClient::new(Connector::new().timeout(CALL_TIMEOUT).balance(urls).unwrap());

    let percent = calls / 100;
    let disturb = async |id| {
        if id % (calls / faults) == percent {
            proxies.iter().for_each(Proxy::inject);
        }
        match (id / percent, id % percent) {
            (20 | 60, 0) => java.kill(),
            (40, 0) | (61, 0) => rust.kill().await,
            (45, 0) | (61, 40) => rust.start(scheme).await,
            (25 | 65, 0) => java.start(scheme),
            _ => {}
        }
    };
    let outcomes = drive(0..calls, 32, |id| probe.number(id), disturb).await;
    // A request that a proxy still holds must get its chance to run twice.
    tokio::time::sleep(2 * CALL_TIMEOUT).await;

    let (by_java, by_rust) = (java.ran(), rust.journal.0.lock().unwrap().clone());
    let (shares, struck) = ([by_java.len(), by_rust.len()], proxies.each_ref().map(Proxy::struck));
    let tally = audit(&outcomes, [by_java, by_rust].concat());
    println!("{scheme}: {tally:?}; Java and Rust ran {shares:?} and met {struck:?} faults");
    assert!(shares.iter().all(|&share| share as i64 > percent));
    assert!(struck.iter().all(|&struck| struck >= Proxy::ROUND));
    assert!(tally.answered as i64 > 80 * percent && tally.lost > 0 && tally.timed_out > 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn none_of_100_000_netty_calls_hangs_runs_twice_or_gets_anothers_reply() {
    storm("netty", 100_000, 50).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn no_http_call_hangs_runs_twice_or_gets_anothers_reply() {
    storm("http", 20_000, 25).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn no_sasl_call_hangs_runs_twice_or_gets_anothers_reply() {
    storm("avro", 20_000, 25).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn no_socket_call_hangs_runs_twice_or_gets_anothers_reply() {
    storm("socket", 20_000, 25).await;
}

/// One Netty message, with its serial and its framing.
async fn read_message(from: &mut (impl AsyncRead + Unpin)) -> io::Result<(u32, Vec<u8>)> {
    let (serial, count) = (from.read_u32().await?, from.read_u32().await?);
    let mut message = [serial, count].map(u32::to_be_bytes).concat();
    for _ in 0..count {
        let length = from.read_u32().await?;
        message.extend(length.to_be_bytes());
        (&mut *from).take(length.into()).read_to_end(&mut message).await?;
    }
    Ok((serial, message))
}

/// Relays one connection, but holds the replies with serials up to `held` until the serials have
/// wrapped. They then go ahead of the first reply whose serial is near theirs again.
async fn hold_first_replies(listener: TcpListener, server: SocketAddr, held: u32) -> usize {
    let mut client = listener.accept().await.unwrap().0;
    drop(listener);
    let mut server = TcpStream::connect(server).await.unwrap();
    [&client, &server].iter().for_each(|stream| stream.set_nodelay(true).unwrap());
    let ((mut from_client, mut to_client), (from_server, mut to_server)) =
        (client.split(), server.split());
    let (mut from_server, mut late, mut released) = (BufReader::new(from_server), Vec::new(), 0);
    let replies = async {
        let (mut ready, mut near_the_end) = (Vec::new(), false);
        while let Ok((serial, message)) = read_message(&mut from_server).await {
            near_the_end |= serial > 65_000;
            if near_the_end && serial < 1000 {
                released += late.len();
                ready.extend(late.drain(..).flatten());
            }
            match !near_the_end && (1..=held).contains(&serial) {
                true => late.push(message),
                false => ready.extend(message),
            }
            if from_server.buffer().is_empty() {
                to_client.write_all(&std::mem::take(&mut ready)).await.unwrap();
            }
        }
    };
    tokio::select! {
        _ = tokio::io::copy(&mut from_client, &mut to_server) => {}
        () = replies => {}
    }
    released
}

#[tokio::test(flavor = "multi_thread")]
async fn javas_replies_to_timed_out_calls_answer_nobody_after_the_serials_have_wrapped() {
    const HELD: i64 = 20;
    let mut java = Java::default();
    java.start("netty");
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("netty://{}", listener.local_addr().unwrap());
    let relay = tokio::spawn(hold_first_replies(listener, java.port.address(), HELD as u32));
    let probe = ProbeClient::new(Connector::new().connect(url).await.unwrap());

    let hasty = |id| probe.number(id).timeout(Duration::from_secs(5));
    let mut outcomes = drive(0..HELD, HELD as usize, hasty, async |_| {}).await;
    outcomes.extend(drive(HELD..70_000, 256, |id| probe.number(id), async |_| {}).await);
    drop(probe);
    assert_eq!(relay.await.unwrap(), HELD as usize);
    let tally = audit(&outcomes, java.ran());
    assert_eq!((tally.timed_out, tally.answered), (HELD as usize, 70_000 - HELD as usize));
}
