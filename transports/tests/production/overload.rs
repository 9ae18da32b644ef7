//! Servers that get more calls than they can run in time.

use std::time::Duration;

use avro_ipc::layer::from_fn;
use avro_ipc::{Channel, Error, ErrorKind, Limits, Responder, Status};
use futures_util::future::join_all;
use tokio::time::{Instant, sleep, sleep_until};
use tower::ServiceBuilder;
use tower::limit::ConcurrencyLimitLayer;

use crate::harness::pipes::Piped;
use crate::harness::{SECOND, every, multiplexed, noise, settle, simulate, sorted, stateful};
use crate::support::failure;
use crate::support::lab::{Journal, LabClient};
use crate::support::rig::{NETTY, Rig};

const TIMEOUT: Duration = Duration::from_millis(500);
/// One handler at a time, of this many milliseconds, makes 20 calls a second.
const WORK: i32 = 50;
const CAPACITY: u32 = 20;

fn main_transports(url: &str) -> bool {
    url == NETTY || crate::support::rig::is_over_http(url)
}

fn limited(journal: &Journal) -> Responder {
    journal.server().layer(ConcurrencyLimitLayer::new(1))
}

/// The places where a server's calls can queue, and whether one covers all connections.
type Bottleneck = (fn(&Journal) -> Responder, bool);
const BOTTLENECKS: [Bottleneck; 4] = [
    (limited, true),
    (|lab| lab.server().layer(ServiceBuilder::new().buffer(4096).concurrency_limit(1)), true),
    (
        |lab| {
            Responder::from_service(
                protocol(),
                ServiceBuilder::new().concurrency_limit(1).service(Responder::from(lab.server())),
            )
        },
        true,
    ),
    (|lab| Responder::from(lab.server()).sequential(), false),
];

fn protocol() -> avro_ipc::schema::Protocol {
    Responder::from(Journal::default().server()).protocol().clone()
}

/// Makes calls on a fixed schedule, numbered from `first`, and returns before their answers.
async fn offer(
    lab: &LabClient,
    first: i64,
    per_second: u32,
    seconds: u32,
) -> impl Future<Output = Vec<(i64, Option<Error>)>> + use<> {
    let (start, mut calls) = (Instant::now(), Vec::new());
    for (id, tick) in (first..).zip(1..=per_second * seconds) {
        let call = lab.work(id, WORK).timeout(TIMEOUT);
        calls.push(tokio::spawn(async move { (id, call.await.err().map(Error::from)) }));
        sleep_until(start + SECOND * tick / per_second).await;
    }
    async { join_all(calls).await.into_iter().map(Result::unwrap).collect() }
}

fn successes(outcomes: &[(i64, Option<Error>)]) -> Vec<i64> {
    outcomes.iter().filter(|(_, error)| error.is_none()).map(|(id, _)| *id).collect()
}

#[test]
fn an_overloaded_server_runs_only_calls_that_are_answered_and_recovers_at_once() {
    simulate(main_transports, async |url| {
        for (at, (service, is_shared)) in BOTTLENECKS.into_iter().enumerate() {
            for rate in [24, 40, 200].into_iter().filter(|_| is_shared || multiplexed(url)) {
                let server = Piped::with(url, Limits::default(), service);
                let lab = server.client(Limits::default()).await;
                let flood = offer(&lab, 0, rate, 4).await;
                let calm = offer(&lab, 10_000, CAPACITY / 2, 1).await;
                let (flood, calm) = (flood.await, calm.await);
                let case = format!("bottleneck {at} at {rate} a second");

                assert!(successes(&flood).len() >= 4 * CAPACITY as usize, "{case}");
                assert_eq!(successes(&calm[5..]).len(), 5, "{case}");
                let answered = [successes(&flood), successes(&calm)].concat();
                assert_eq!(sorted(server.journal.started()), answered, "{case}");
                for error in flood.iter().filter_map(|(_, error)| error.as_ref()) {
                    let seen = (error.kind(), error.status(), error.is_refusal());
                    assert_eq!(
                        seen,
                        (ErrorKind::Timeout, Status::DeadlineExceeded, true),
                        "{case}"
                    );
                }
            }
        }
    });
}

#[test]
fn large_calls_do_not_age_unseen_in_the_buffers_of_the_network() {
    simulate(
        |url| url == NETTY,
        async |url| {
            let slow = from_fn(|request, next| async move {
                sleep(Duration::from_millis(WORK as u64)).await;
                next.run(request).await
            });
            let server =
                Piped::with(url, Limits::default(), |lab| lab.server().layer(slow).sequential());
            let (lab, data, mut calls) =
                (server.client(Limits::default()).await, noise(64 << 10), Vec::new());
            for _ in 0..200 {
                calls.push(tokio::spawn(lab.blob(data.clone()).timeout(TIMEOUT)));
                sleep(SECOND / 100).await;
            }
            let results: Vec<_> = join_all(calls).await.into_iter().map(Result::unwrap).collect();
            let answered = results.iter().filter(|result| result.is_ok()).count();
            assert!(answered >= 2 * CAPACITY as usize * 9 / 10, "{answered}");
        },
    );
}

#[test]
fn a_flooding_connection_does_not_starve_one_that_keeps_within_its_share() {
    simulate(
        |url| main_transports(url) && multiplexed(url),
        async |url| {
            let server = Piped::with(url, Limits::default(), limited);
            let greedy = server.client(Limits::default()).await;
            let modest = server.client(Limits::default()).await;
            let (flood, few) =
                tokio::join!(offer(&greedy, 0, 200, 4), offer(&modest, 10_000, 8, 4));
            assert_eq!(successes(&few.await).len(), 32);
            assert!(successes(&flood.await).len() >= 4 * 12);
        },
    );
}

#[test]
fn patient_calls_and_one_way_calls_are_never_shed_and_keep_their_order() {
    simulate(every, async |url| {
        let server = Piped::with(url, Limits::default(), limited);
        let lab = server.client(Limits::default()).await;
        // The last of these ends after 29 of its 30 seconds.
        let bulk = join_all((0..290).map(|id| lab.work(id, 100))).await;
        assert!(bulk.iter().all(Result::is_ok));
        if stateful(url) {
            for id in 290..400 {
                lab.note(id, 1000).timeout(TIMEOUT).await.unwrap();
            }
            sleep(111 * SECOND).await;
            assert_eq!(server.journal.finished(), Vec::from_iter(0..400));
        }
    });
}

#[test]
fn a_call_behind_a_stuck_one_learns_before_its_deadline_that_it_did_not_run() {
    simulate(
        |url| multiplexed(url) && !url.starts_with("avro") && !url.starts_with("socket"),
        async |url| {
            for (service, _) in [BOTTLENECKS[0], BOTTLENECKS[3]] {
                let server = Piped::with(url, Limits::default(), service);
                let lab = server.client(Limits::default()).await;
                let (stuck, patient) =
                    (tokio::spawn(lab.work(1, 5000)), tokio::spawn(lab.work(2, 0)));
                settle().await;
                let start = Instant::now();
                assert!(failure(lab.work(3, 0).timeout(TIMEOUT).await).is_refusal());
                assert!((TIMEOUT * 4 / 5..TIMEOUT).contains(&start.elapsed()));
                assert_eq!(
                    (stuck.await.unwrap().unwrap(), patient.await.unwrap().unwrap()),
                    (1, 2)
                );
                assert_eq!(server.journal.started(), [1, 2]);
            }
        },
    );
}

#[test]
fn a_slow_layer_is_no_queue_but_a_call_that_expires_in_it_is_not_started() {
    let slow = || {
        from_fn(|request, next| async move {
            sleep(TIMEOUT - TIMEOUT / 20).await;
            next.run(request).await
        })
    };
    simulate(every, async |url| {
        let server = Piped::with(url, Limits::default(), |lab| lab.server().layer(slow()));
        let lab = server.client(Limits::default()).await;
        // This teaches the server that the handler takes far longer than the timeout.
        lab.work(1, 10_000).await.unwrap();
        assert_eq!(lab.work(2, 0).timeout(TIMEOUT).await.unwrap(), 2);
        lab.work(3, 0).timeout(TIMEOUT / 2).await.unwrap_err();
        sleep(SECOND).await;
        assert_eq!(server.journal.started(), [1, 2]);
    });
}

#[test]
fn the_time_of_a_layer_behind_the_limit_is_allowed_for() {
    simulate(main_transports, async |url| {
        let slow = from_fn(|request, next| async move {
            sleep(Duration::from_millis(150)).await;
            next.run(request).await
        });
        let service = |lab: &Journal| lab.server().layer(slow).layer(ConcurrencyLimitLayer::new(4));
        let server = Piped::with(url, Limits::default(), service);
        let lab = server.client(Limits::default()).await;
        assert!(
            successes(&offer(&lab, 0, 100, 5).await.await).len() >= 5 * CAPACITY as usize * 9 / 10
        );
    });
}

#[test]
fn one_slow_run_does_not_have_later_calls_shed_for_good() {
    simulate(main_transports, async |url| {
        let slow = from_fn(|request, next| async move {
            sleep(TIMEOUT / 4).await;
            next.run(request).await
        });
        let service = |lab: &Journal| lab.server().layer(slow).layer(ConcurrencyLimitLayer::new(1));
        let server = Piped::with(url, Limits::default(), service);
        let lab = server.client(Limits::default()).await;
        lab.work(0, 3000).await.unwrap();
        sleep(2 * SECOND).await;
        let calls = join_all((1..3).map(|id| lab.work(id, 5).timeout(TIMEOUT))).await;
        assert!(calls.iter().all(Result::is_ok), "{calls:?}");
    });
}

#[test]
fn a_proxy_sheds_the_calls_that_wait_for_the_limit_of_its_channel() {
    simulate(main_transports, async |url| {
        let server = Piped::with(url, Limits::default(), |lab| {
            let backend = Channel::in_memory(lab.server()).layer(ConcurrencyLimitLayer::new(1));
            Responder::from_service(protocol(), backend)
        });
        let outcomes = offer(&server.client(Limits::default()).await, 0, 200, 4).await.await;
        assert!(successes(&outcomes).len() >= 4 * CAPACITY as usize);
        let mut errors = outcomes.iter().filter_map(|(_, error)| error.as_ref());
        assert!(errors.all(|error| error.status() == Status::DeadlineExceeded));
    });
}

#[test]
fn two_limits_in_a_row_do_not_wait_for_each_other() {
    simulate(main_transports, async |url| {
        let stacked = |lab: &Journal| limited(lab).layer(ConcurrencyLimitLayer::new(2));
        let server = Piped::with(url, Limits::default(), stacked);
        let lab = server.client(Limits::default()).await;
        assert!(join_all((0..50).map(|id| lab.work(id, 10))).await.iter().all(Result::is_ok));
    });
}

/// Real time, since the handlers burn it. Only counts are asserted.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn calls_that_wait_for_a_worker_are_refused_rather_than_run_late() {
    for url in [NETTY, "http://127.0.0.1:0"] {
        let rig = Rig::start(url).await;
        let lab = rig.client().await;
        for id in 0..8 {
            lab.burn(id, 1000).await.unwrap();
        }
        // To run them all would take three seconds.
        let calls = (8..308).map(|id| tokio::spawn(lab.burn(id, 20_000).timeout(TIMEOUT)));
        let results = join_all(calls).await;
        lab.echo("behind them all").await.unwrap();
        let started = rig.journal.started();
        assert!(started.len() < 150, "{url}: {}", started.len());
        for (id, result) in (8..).zip(results) {
            let is_unrun = result.unwrap().is_err_and(|it| !Error::from(it).may_have_been_sent());
            assert!(!(is_unrun && started.contains(&id)), "{url}: {id}");
        }
    }
}
