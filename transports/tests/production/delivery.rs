//! A one-way call that returned `Ok` runs, and `close` says truly whether that is known.

use std::time::Duration;

use avro_ipc::layer::from_fn;
use avro_ipc::{Channel, ErrorKind, Limits};
use futures_util::future::join_all;
use tokio::time::{Instant, sleep, timeout};

use crate::harness::gate::Gate;
use crate::harness::pipes::Piped;
use crate::harness::process::{child, role, tasks};
use crate::harness::{SECOND, assert_unsent, every, noise, settle, simulate, stateful};
use crate::support::lab::{Journal, LabClient};
use crate::support::rig::{NETTY, Rig, connector};
use crate::support::{assert_mentions, eventually, failure};

const ONE_WAYS: usize = 1500;

crate::on_every_transport!(
    a_dropped_client_loses_no_one_way_to_a_late_reply,
    close_covers_the_endpoints_that_a_channel_has_left,
);

/// A server that runs one call at a time, and only once the gate is open.
async fn behind(url: &str, gate: &Gate) -> Rig {
    Rig::with(url, Limits { max_in_flight: 1, ..Limits::default() }, |journal| gate.guard(journal))
        .await
}

async fn a_dropped_client_loses_no_one_way_to_a_late_reply(url: &str) {
    if !stateful(url) {
        return one_ways_have_run_when_they_return(url).await;
    }
    let gate = Gate::default();
    let rig = behind(url, &gate).await;
    let lab = rig.client().await;
    lab.as_ref().ping().await.unwrap();
    failure(lab.work(-1, 0).timeout(SECOND / 10).await);
    let mut sent = 0;
    while sent < ONE_WAYS && lab.note_blob(noise(1000 + sent)).timeout(SECOND / 2).await.is_ok() {
        sent += 1;
    }
    drop(lab);
    // Longer than a closing connection lingers.
    sleep(Duration::from_millis(2200)).await;
    gate.open();
    // The call that held them up has expired, and is not run.
    eventually(|| rig.journal.finished().len() >= sent).await;
    assert_eq!(rig.journal.finished()[..sent], Vec::from_iter(1000..1000 + sent as i64));
}

async fn one_ways_have_run_when_they_return(url: &str) {
    let rig = Rig::start(url).await;
    rig.client().await.note(1, 20).await.unwrap();
    assert_eq!(rig.journal.finished(), [1]);
}

#[test]
fn a_program_that_ends_after_close_loses_nothing() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    if let Some(url) = role() {
        return runtime.block_on(async {
            let lab = LabClient::new(connector(&url).connect(&url).await.unwrap());
            lab.as_ref().ping().await.unwrap();
            failure(lab.work(-1, 300).timeout(SECOND / 10).await);
            for _ in 0..3000 {
                lab.note_blob(noise(1000)).await.unwrap();
            }
            lab.close().await.unwrap();
            std::process::exit(0);
        });
    }
    let slowly = from_fn(|request, next| {
        std::thread::sleep(Duration::from_micros(300));
        next.run(request)
    });
    let rig = runtime.block_on(Rig::with(NETTY, Limits::default(), |journal| {
        journal.server().layer(slowly).sequential()
    }));
    assert!(child(&rig.url, "true").output().unwrap().status.success());
    assert_eq!(rig.journal.started().len(), 3001);
}

#[test]
fn a_retired_connection_stays_until_its_one_ways_are_taken_however_long_that_is() {
    simulate(stateful, async |url| {
        let (gate, limits) = (Gate::default(), Limits { max_in_flight: 1, ..Limits::default() });
        let piped = Piped::with(url, limits, |journal| gate.guard(journal));
        let baseline = tasks();
        let lab = piped.client(Limits::default()).await;
        failure(lab.work(-1, 0).timeout(SECOND).await);
        let mut sent = 0;
        while lab.note_blob(noise(20_000 + sent)).timeout(40 * SECOND).await.is_ok() {
            sent += 1;
        }
        drop(lab);
        sleep(3600 * SECOND).await;
        gate.open();
        sleep(10 * SECOND).await;
        assert_eq!(piped.journal.finished()[..sent], Vec::from_iter(20_000..20_000 + sent as i64));
        assert_eq!(tasks(), baseline);
    });
}

#[test]
fn close_lets_calls_in_flight_finish_and_refuses_later_ones_on_every_clone() {
    simulate(every, async |url| {
        let piped = Piped::start(url, Limits::default());
        let lab = piped.client(Limits::default()).await;
        let (clone, slow) = (lab.clone(), tokio::spawn(lab.work(1, 5000)));
        lab.note(2, 0).await.unwrap();
        settle().await;
        lab.close().await.unwrap();
        assert_eq!((piped.journal.finished(), slow.await.unwrap().unwrap()), (vec![2, 1], 1));
        let error = failure(clone.note(3, 0).await);
        assert_unsent(&error, ErrorKind::Connection);
        assert_mentions(&error, &["closed"]);
        clone.close().await.unwrap();
    });
}

#[tokio::test]
async fn a_channel_in_memory_closes_too() {
    let lab = LabClient::new(Channel::in_memory(Journal::default().server()));
    lab.close().await.unwrap();
    assert_unsent(&failure(lab.note(1, 0).await), ErrorKind::Connection);
}

#[test]
fn close_fails_while_the_server_takes_nothing_and_succeeds_once_it_has() {
    simulate(stateful, async |url| {
        let (gate, limits) = (Gate::default(), Limits { max_in_flight: 1, ..Limits::default() });
        let piped = Piped::with(url, limits, |journal| gate.guard(journal));
        let lab = piped.client(Limits::default()).await;
        for id in 0..3 {
            lab.note(id, 0).await.unwrap();
        }
        for _ in 0..2 {
            let (start, error) = (Instant::now(), lab.close().await.unwrap_err());
            assert_mentions(&error, &["not confirmed", "Limits::stall_timeout"]);
            assert!((30..=45).contains(&start.elapsed().as_secs()), "{:?}", start.elapsed());
        }
        gate.open();
        lab.close().await.unwrap();
        assert_eq!(piped.journal.started(), [0, 1, 2]);
    });
}

#[test]
fn close_reports_a_one_way_that_the_server_refused() {
    simulate(stateful, async |url| {
        let piped = Piped::start(url, Limits { max_message_size: 10_000, ..Limits::default() });
        let lab = piped.client(Limits::default()).await;
        lab.note_blob(noise(10_001)).await.unwrap();
        assert_eq!(lab.work(1, 0).await.unwrap(), 1);
        assert_mentions(&lab.close().await.unwrap_err(), &["one-way", "Limits::max_message_size"]);
    });
}

#[test]
fn a_server_that_stops_gracefully_confirms_the_one_ways_first() {
    simulate(stateful, async |url| {
        let mut piped = Piped::start(url, Limits::default());
        let lab = piped.client(Limits::default()).await;
        lab.note(1, 0).await.unwrap();
        piped.stop().await.unwrap();
        lab.close().await.unwrap();
    });
}

async fn close_covers_the_endpoints_that_a_channel_has_left(url: &str) {
    let gate = Gate::default();
    let (mut old, new) = (behind(url, &gate).await, Rig::start(url).await);
    let (channel, endpoints) = connector(url).balance_changing([&old.url]).unwrap();
    let lab = LabClient::new(channel);
    let notes = [1, 2].map(|id| tokio::spawn(lab.note(id, 0)));
    eventually(|| {
        gate.arrived() > 0 && (!stateful(url) || notes.iter().all(|it| it.is_finished()))
    })
    .await;
    endpoints.set([&new.url]).unwrap();
    lab.note(3, 0).await.unwrap();
    old.kill().await;
    // Over HTTP the calls themselves fail, and nothing is left to report.
    match stateful(url) {
        true => assert_mentions(&lab.close().await.unwrap_err(), &["did not confirm"]),
        false => lab.close().await.unwrap(),
    }
}

#[test]
fn close_lets_calls_finish_that_still_wait_for_a_connection_or_for_room() {
    simulate(every, async |url| {
        let piped = Piped::start(url, Limits::default());
        let lab =
            LabClient::new(piped.channel(Limits { max_in_flight: 2, ..Limits::default() }).await);
        let (worked, closed) =
            tokio::join!(biased; join_all((0..5).map(|id| lab.work(id, 100))), lab.close());
        assert!(worked.iter().all(Result::is_ok) && closed.is_ok(), "{worked:?} {closed:?}");
    });
}

#[test]
fn close_does_not_wait_for_ever_for_a_call_that_nobody_polls() {
    simulate(every, async |url| {
        let piped = Piped::start(url, Limits::default());
        let lab = piped.client(Limits::default()).await;
        let mut call = lab.work(1, 2000);
        timeout(SECOND, &mut call).await.unwrap_err();
        timeout(31 * SECOND, lab.close()).await.unwrap().unwrap();
    });
}

#[tokio::test]
async fn a_later_reply_confirms_the_one_ways_before_it() {
    let mut rig = Rig::start(NETTY).await;
    let lab = rig.client().await;
    lab.note(1, 0).await.unwrap();
    lab.work(2, 0).await.unwrap();
    rig.kill().await;
    failure(lab.work(3, 0).await);
    lab.close().await.unwrap();
}

#[test]
fn a_client_that_is_dropped_for_not_reading_still_has_its_one_ways_run() {
    simulate(stateful, async |url| {
        let piped = Piped::start(url, Limits::default());
        let lab = piped.client(Limits::default()).await;
        piped.network.deafen();
        failure(lab.blob(noise(1_200_000)).timeout(SECOND).await);
        for id in 0..3 {
            lab.note(id, 0).await.unwrap();
            sleep(SECOND).await;
        }
        sleep(40 * SECOND).await;
        assert_eq!(piped.journal.finished(), [0, 1, 2]);
    });
}

#[test]
fn close_waits_for_as_long_as_the_server_is_working_through_the_one_ways() {
    simulate(stateful, async |url| {
        let piped = Piped::start(url, Limits { max_in_flight: 1, ..Limits::default() });
        let lab = piped.client(Limits::default()).await;
        for id in 0..20 {
            lab.note(id, 10_000).await.unwrap();
        }
        lab.close().await.unwrap();
        assert_eq!(piped.journal.started(), Vec::from_iter(0..20));
    });
}
