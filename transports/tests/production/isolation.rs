//! A handler behaves as if it were a task of its own, and one-way calls keep their order.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};

use avro_ipc::layer::from_fn;
use avro_ipc::{Channel, Limits, Responder};
use futures_util::future::join_all;
use tokio::task::{block_in_place, coop};
use tower::ServiceBuilder;

use crate::harness::load::drive;
use crate::harness::pipes::Piped;
use crate::harness::{every, multiplexed, simulate, sorted, stateful};
use crate::support::lab::{Journal, LabClient};
use crate::support::rig::Rig;
use crate::support::{PATIENCE, eventually, soon};

crate::on_every_transport!(
    one_ways_keep_their_order_however_much_of_the_coop_budget_they_spend,
    load_shedding_sheds_nothing_while_its_buffer_has_room,
    a_handler_that_blocks_in_place_holds_up_no_other_call,
    a_handler_that_never_waits_still_has_to_yield,
);

/// The lab, behind a layer that uses `units` of the coop budget and never really waits.
fn spending(journal: &Journal, units: usize) -> Responder {
    journal.server().layer(from_fn(move |request, next| async move {
        for _ in 0..units {
            coop::consume_budget().await;
        }
        next.run(request).await
    }))
}

async fn one_ways_keep_their_order_however_much_of_the_coop_budget_they_spend(url: &str) {
    for (units, calls) in [(1, 6000), (127, 300), (128, 300), (500, 300)] {
        let calls = if stateful(url) { calls } else { 100 };
        let rig = Rig::with(url, Limits::default(), |journal| spending(journal, units)).await;
        let lab = rig.client().await;
        lab.as_ref().ping().await.unwrap();
        // Calls are written in the order of their first polls, and these arrive in large batches.
        for first in (0..calls).step_by(if stateful(url) { 20 } else { 1 }) {
            let batch = (first..).take(if stateful(url) { 20 } else { 1 });
            let sent = coop::unconstrained(join_all(batch.map(|id| lab.note(id, 0)))).await;
            sent.into_iter().for_each(Result::unwrap);
        }
        lab.close().await.unwrap();
        assert_eq!(rig.journal.started(), Vec::from_iter(0..calls), "{units} units each");
    }
}

async fn load_shedding_sheds_nothing_while_its_buffer_has_room(url: &str) {
    let layers = || ServiceBuilder::new().load_shed().buffer(100_000);
    let rig = Rig::with(url, Limits::default(), |journal| journal.server().layer(layers())).await;
    let (lab, callers) = (rig.client().await, if multiplexed(url) { 512 } else { 32 });
    let worked = drive(0..2000, callers, |id| lab.work(id, 0), async |_| {}).await;
    assert!(worked.into_iter().all(|(id, outcome)| outcome.unwrap() == id));
    let noted = drive(2000..4000, callers, |id| lab.note(id, 0), async |_| {}).await;
    noted.into_iter().for_each(|(_, outcome)| outcome.unwrap());
    eventually(|| rig.journal.finished().len() == 4000).await;
}

/// The lab, in which a call with the metadata "block" holds its thread until it is released.
fn blocking(journal: &Journal) -> (Responder, mpsc::Sender<()>) {
    let (release, released) = mpsc::channel();
    let released = Arc::new(Mutex::new(released));
    let block = from_fn(move |request, next| {
        if request.metadata().get("block").is_some() {
            block_in_place(|| released.lock().unwrap().recv_timeout(PATIENCE)).unwrap();
        }
        next.run(request)
    });
    (journal.server().layer(block), release)
}

/// The blocked call ends only after the calls before and behind it have been answered.
async fn others_pass_a_blocked_call(lab: LabClient, release: mpsc::Sender<()>) {
    for id in 0..50 {
        lab.work(id, 0).await.unwrap();
    }
    let (before, blocked) = (lab.work(1, 0), lab.work(2, 0).metadata("block", ""));
    let others = async {
        assert_eq!(before.await.unwrap(), 1);
        assert!(join_all((3..20).map(|id| lab.work(id, 0))).await.iter().all(Result::is_ok));
        release.send(()).unwrap();
    };
    assert_eq!(tokio::join!(others, blocked).1.unwrap(), 2);
}

async fn a_handler_that_blocks_in_place_holds_up_no_other_call(url: &str) {
    // Without serials, replies have to wait for the ones before them.
    if url.starts_with("avro") || url.starts_with("socket") {
        return others_start_beside_a_blocked_call(url).await;
    }
    let (service, release) = blocking(&Journal::default());
    let rig = Rig::with(url, Limits::default(), |_| service).await;
    others_pass_a_blocked_call(rig.client().await, release).await;
}

async fn others_start_beside_a_blocked_call(url: &str) {
    let journal = Journal::default();
    let (service, release) = blocking(&journal);
    let rig = Rig::with(url, Limits::default(), |_| service).await;
    let lab = rig.client().await;
    lab.as_ref().ping().await.unwrap();
    let calls = tokio::spawn(join_all([lab.work(1, 0).metadata("block", ""), lab.work(2, 0)]));
    eventually(|| journal.finished() == [2]).await;
    release.send(()).unwrap();
    assert!(calls.await.unwrap().iter().all(Result::is_ok));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn in_memory_a_handler_that_blocks_in_place_holds_up_no_other_call() {
    let (service, release) = blocking(&Journal::default());
    soon(others_pass_a_blocked_call(LabClient::new(Channel::in_memory(service)), release)).await;
}

async fn a_handler_that_never_waits_still_has_to_yield(url: &str) {
    let spend_it_all = from_fn(async |request, next| {
        let mut units = 0;
        while coop::has_budget_remaining() && units < 10_000 {
            coop::consume_budget().await;
            units += 1;
        }
        request.context().set_reply_metadata("units", units.to_string());
        next.run(request).await
    });
    let rig =
        Rig::with(url, Limits::default(), |journal| journal.server().layer(spend_it_all)).await;
    let lab = rig.client().await;
    for (_, metadata) in join_all((0..20).map(|id| lab.work(id, 0).with_reply_metadata())).await {
        let units: usize = metadata.get_str("units").unwrap().parse().unwrap();
        assert!((100..10_000).contains(&units), "a budget of {units}");
    }
}

#[test]
fn a_sequential_server_finishes_each_call_of_a_connection_before_the_next_starts() {
    simulate(multiplexed, async |url| {
        let (running, most) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
        let seen = most.clone();
        let count = from_fn(move |request, next| {
            most.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
            let running = running.clone();
            async move { next.run(request).await.inspect(|_| _ = running.fetch_sub(1, SeqCst)) }
        });
        let piped = Piped::with(url, Limits::default(), |journal| {
            journal.server().layer(count).sequential()
        });
        let lab = piped.client(Limits::default()).await;
        let (notes, works) = (
            (0..10).map(|id| lab.note(id, 100 - id as i32)),
            (10..20).map(|id| lab.work(id, 100 - id as i32)),
        );
        let (noted, worked) = tokio::join!(biased; join_all(notes), join_all(works));
        assert!(noted.iter().all(Result::is_ok) && worked.iter().all(Result::is_ok));
        let finished = piped.journal.finished();
        let finished = if stateful(url) { finished } else { sorted(finished) };
        assert_eq!((finished, seen.load(SeqCst)), (Vec::from_iter(0..20), 1));
    });
}

#[test]
fn a_sequential_server_still_runs_different_connections_side_by_side() {
    simulate(every, async |url| {
        let piped = Piped::with(url, Limits::default(), |journal| {
            Responder::from(journal.server()).sequential()
        });
        let _stuck = tokio::spawn(piped.client(Limits::default()).await.linger(1));
        assert_eq!(piped.client(Limits::default()).await.work(2, 10).await.unwrap(), 2);
    });
}
