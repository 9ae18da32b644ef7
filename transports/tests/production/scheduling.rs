//! The order in which one connection's handlers start, and the threads that they run on.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use avro_ipc::Limits;
use avro_ipc::layer::from_fn;

use crate::harness::load::drive;
use crate::support::bare::BarePeer;
use crate::support::lab::{Journal, LabClient};
use crate::support::raw::request;
use crate::support::rig::{NETTY, Rig, SASL, SOCKET};
use crate::support::{eventually, soon};

const CALLS: i64 = 1500;

fn call(message: &str, id: i64, duration: i32) -> Vec<u8> {
    request(message, |out| {
        out.long(id);
        out.int(duration);
    })
}

/// Sends runs of quick, suspending, burning and one-way calls in one piece. Returns the ids in the
/// order in which their handlers started, and the ids of the one-way calls.
async fn start_order(url: &str) -> (Vec<i64>, Vec<i64>) {
    let rig = Rig::start(url).await;
    let mut peer = BarePeer::connect(&rig.url).await.greet(&LabClient::protocol()).await;
    let kinds = [("work", 0), ("work", 1), ("burn", 150), ("note", 0), ("note", 1)];
    let mut random = fastrand::Rng::with_seed(5);
    let (mut bytes, mut one_ways, mut kind) = (Vec::new(), Vec::new(), kinds[0]);
    for id in 0..CALLS {
        if random.u8(..4) == 0 {
            kind = random.choice(kinds).unwrap();
        }
        peer.serial = id as u32;
        bytes.extend(peer.frame(&call(kind.0, id, kind.1)));
        one_ways.extend((kind.0 == "note").then_some(id));
    }
    peer.write(&bytes).await;
    eventually(|| rig.journal.started().len() == CALLS as usize).await;
    (rig.journal.started(), one_ways)
}

#[tokio::test]
async fn handlers_start_in_arrival_order_on_one_thread() {
    for url in [NETTY, SOCKET, SASL] {
        assert_eq!(start_order(url).await.0, Vec::from_iter(0..CALLS), "{url}");
    }
}

/// Handlers that two workers start in order can reach their first line in either order. So a call
/// may be seen before one earlier call, which the other worker has started, but never before two.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn handlers_start_in_arrival_order_on_two_threads() {
    for url in [NETTY, SOCKET, SASL] {
        let (started, one_ways) = start_order(url).await;
        for (place, id) in started.iter().enumerate() {
            let overtaken: Vec<_> = started[place..].iter().filter(|later| *later < id).collect();
            assert!(overtaken.len() <= 1, "{id} started before {overtaken:?}");
            assert!(!overtaken.iter().any(|earlier| one_ways.contains(earlier)), "{id} overtook");
        }
    }
}

#[tokio::test]
async fn a_flood_of_burning_one_ways_lets_other_connections_in() {
    let rig = Rig::with(NETTY, Limits::default(), |journal| {
        journal.server().layer(from_fn(|request, next| {
            std::thread::sleep(Duration::from_millis(1));
            next.run(request)
        }))
    })
    .await;
    let lab = rig.client().await;
    lab.as_ref().ping().await.unwrap();
    let mut flood = BarePeer::connect(&rig.url).await.greet(&LabClient::protocol()).await;
    let notes: Vec<_> = (0..2000).flat_map(|id| flood.frame(&call("note", id, 0))).collect();
    flood.write(&notes).await;
    eventually(|| !rig.journal.started().is_empty()).await;
    soon(lab.work(-1, 0)).await.unwrap();
    let ahead = rig.journal.started().iter().position(|&id| id == -1).unwrap();
    assert!(ahead < 1000, "the call waited for {ahead} one-way calls");
}

crate::on_every_transport!(burning_handlers_of_one_connection_run_side_by_side);

async fn burning_handlers_of_one_connection_run_side_by_side(url: &str) {
    let (busy, overlaps) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let seen = overlaps.clone();
    // Sleeping holds the worker as computing does, without needing a free core.
    let hold_the_thread = from_fn(move |request, next| {
        overlaps.fetch_add(busy.fetch_add(1, SeqCst), SeqCst);
        std::thread::sleep(Duration::from_millis(2));
        busy.fetch_sub(1, SeqCst);
        next.run(request)
    });
    let service = |journal: &Journal| journal.server().layer(hold_the_thread);
    let rig = Rig::with(url, Limits::default(), service).await;
    let lab = rig.client().await;
    lab.as_ref().ping().await.unwrap();
    let outcomes = drive(0..100, 16, |id| lab.burn(id, 0), async |_| {}).await;
    assert!(outcomes.into_iter().all(|(id, outcome)| outcome.unwrap() == id));
    assert!(seen.load(SeqCst) >= 10, "only {} of 100 calls overlapped", seen.load(SeqCst));
}
