//! Descriptors and tasks: running out of them, and giving them back.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use avro_ipc::{ErrorKind, Limits};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::{Instant, sleep};

use crate::harness::URLS;
use crate::harness::process::{alone, alone_after, descriptors, tasks};
use crate::harness::spot::{Spot, at};
use crate::support::lab::LabClient;
use crate::support::raw::{BOTH, RawPeer, own_handshake, request};
use crate::support::rig::{NETTY, Rig, connector};
use crate::support::{PATIENCE, eventually, failure};

/// Counts the errors that this process logs.
fn count_errors() -> Arc<AtomicUsize> {
    let errors = Arc::new(AtomicUsize::new(0));
    let counter = errors.clone();
    let writer = move || {
        counter.fetch_add(1, SeqCst);
        std::io::sink()
    };
    tracing_subscriber::fmt().with_max_level(tracing::Level::ERROR).with_writer(writer).init();
    errors
}

#[test]
fn a_server_that_runs_out_of_descriptors_serves_on_and_accepts_again() {
    alone_after("ulimit -n 64", async {
        let errors = count_errors();
        let rig = Rig::start(NETTY).await;
        let earlier = rig.client().await;
        earlier.work(1, 0).await.unwrap();

        let socket = TcpSocket::new_v4().unwrap();
        let hoard: Vec<_> = std::iter::from_fn(|| File::open("/dev/null").ok()).collect();
        let start = Instant::now();
        let mut later = RawPeer(socket.connect(rig.address().parse().unwrap()).await.unwrap());
        eventually(|| errors.load(SeqCst) >= 3).await;
        assert_eq!(earlier.work(2, 0).await.unwrap(), 2);
        let starved = LabClient::new(rig.connector().connect_lazy(&rig.url).unwrap());
        crate::harness::assert_unsent(&failure(starved.work(3, 0).await), ErrorKind::Connection);
        let attempts = errors.load(SeqCst) as u128;
        assert!(attempts <= 1 + start.elapsed().as_millis() / 10, "it spins: {attempts} attempts");

        drop(hoard);
        later.send(0, &[own_handshake(&LabClient::protocol()), request("", |_| {})].concat()).await;
        assert_eq!(later.receive().await, Some((0, BOTH.to_vec())));
        assert_eq!(starved.work(4, 0).await.unwrap(), 4);
    });
}

async fn returns_to(baseline: (usize, usize), after: &str) {
    let start = Instant::now();
    while (tasks(), descriptors()) != baseline && start.elapsed() < PATIENCE {
        sleep(Duration::from_millis(5)).await;
    }
    assert_eq!((tasks(), descriptors()), baseline, "tasks and descriptors after {after}");
}

/// A server that sends `greeting` to each client and hangs up, or else waits for the client to.
async fn misbehave(listener: TcpListener, greeting: Option<&'static [u8]>) {
    loop {
        let (mut stream, _) = listener.accept().await.unwrap();
        tokio::spawn(async move {
            match greeting {
                Some(greeting) => stream.write_all(greeting).await,
                None => tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.map(drop),
            }
        });
    }
}

#[test]
fn a_clients_failed_attempts_leave_nothing_behind() {
    alone(async {
        let brief = Duration::from_millis(60);
        let limits = Limits { handshake_timeout: brief, call_timeout: brief, ..Limits::default() };
        let spots = URLS.map(Spot::new);
        let mut urls: Vec<_> = spots.iter().map(|nobody| nobody.url.clone()).collect();
        for greeting in [Some(&b""[..]), Some(b"SSH-2.0-unexpected\r\n"), None] {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let over_tcp = URLS.iter().filter(|url| !url.contains("unix"));
            urls.extend(over_tcp.map(|url| at(url, listener.local_addr().unwrap())));
            tokio::spawn(misbehave(listener, greeting));
        }
        let baseline = (tasks(), descriptors());
        let client = |url: &String| connector(url).limits(limits).connect_lazy(url).unwrap();
        let clients: Vec<_> = urls.iter().map(client).map(LabClient::new).collect();
        for id in 0..5 {
            let calls = clients.iter().map(|lab| lab.work(id, 0));
            futures_util::future::join_all(calls).await.into_iter().for_each(|c| drop(failure(c)));
        }
        returns_to(baseline, "failures, with the clients still there").await;
    });
}

#[test]
fn a_servers_connections_leave_nothing_behind() {
    alone(async {
        let before = (tasks(), descriptors());
        for url in URLS {
            let mut rig = Rig::start(url).await;
            for id in 0..3 {
                let lab = rig.client().await;
                lab.work(id, 1).await.unwrap();
                failure(lab.linger(id).timeout(Duration::from_millis(5)).await);
                drop(rig.client().await);
            }
            let beginnings: [&[u8]; 5] =
                [b"", b"\0\0\0", b"\x16\x03\x01", b"\x78\x9c", b"\xff not Avro at all\r\n\r\n"];
            for beginning in beginnings.into_iter().filter(|_| !url.contains("unix")) {
                let mut stream = TcpStream::connect(rig.address()).await.unwrap();
                stream.write_all(beginning).await.unwrap();
            }
            // The server's own task and its listener stay.
            returns_to((before.0 + 1, before.1 + 1), url).await;
            rig.stop().await.unwrap();
        }
        returns_to(before, "stopping").await;
    });
}
