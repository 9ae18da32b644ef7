//! Balancing under less usual traffic: sparse, mixed, or to servers that fail in odd ways.

use std::time::Duration;

use avro_ipc::Status;
use avro_ipc_transports::Retries;
use futures_util::future::join_all;
use tokio::time::{Instant, sleep, timeout};

use crate::harness::SECOND;
use crate::harness::fleet::{Fleet, MILLI, Mood, failures};

const BROKEN: Mood = Mood::Fails(Status::Internal);

async fn three() -> Fleet<3> {
    Fleet::warm(Retries::default()).await
}

async fn many<const N: usize>(fleet: &Fleet<N>, callers: usize, each: usize) -> usize {
    join_all((0..callers).map(|_| fleet.work(each))).await.into_iter().sum()
}

/// Each row is a case, its failed calls and all its calls.
#[track_caller]
fn under_one_percent(rows: Vec<(String, usize, usize)>) {
    assert!(rows.iter().all(|(_, failed, of)| failed * 100 < *of), "{rows:?}");
}

#[tokio::test(start_paused = true)]
async fn low_rates_do_no_worse_than_taking_turns() {
    let mut rows = Vec::new();
    for gap in [1, 5, 15, 31, 60] {
        let fleet = three().await;
        fleet.servers[0].set(BROKEN);
        let mut failed = 0;
        for _ in 0..300 {
            failed += fleet.work(1).await;
            sleep(gap * SECOND).await;
        }
        rows.push((gap, failed));
    }
    assert!(rows.iter().all(|row| row.1 <= 25), "{rows:?}");
}

#[tokio::test(start_paused = true)]
async fn a_server_that_lacks_the_message_is_ejected() {
    let mut rows = Vec::new();
    for (callers, each) in [(1, 9000), (8, 1200)] {
        let fleet = three().await;
        fleet.servers[0].set(Mood::Refuses(Status::Unimplemented, None));
        rows.push((
            format!("{callers} callers"),
            many(&fleet, callers, each).await,
            callers * each,
        ));
    }
    under_one_percent(rows);
}

#[tokio::test(start_paused = true)]
async fn an_uncounted_fast_failure_draws_no_more_than_its_share() {
    let fleet = three().await;
    fleet.servers[0].set(Mood::Fails(Status::Unauthenticated));
    let (end, counts) = (Instant::now() + 2 * SECOND, std::cell::Cell::new((0, 0)));
    join_all((0..8).map(|_| async {
        while Instant::now() < end {
            let failed = fleet.work(1).await;
            counts.set((counts.get().0 + failed, counts.get().1 + 1));
            sleep(MILLI).await;
        }
    }))
    .await;
    let (failed, of) = counts.get();
    assert!(failed * 100 < of * 40, "{failed} of {of}");
}

#[tokio::test(start_paused = true)]
async fn a_callers_own_timeout_of_little_more_than_the_latency_finds_a_frozen_server() {
    let fleet = three().await;
    let call = async || {
        timeout(250 * MILLI, fleet.lab.work(0, 100).timeout(30 * SECOND))
            .await
            .is_ok_and(|it| it.is_ok())
    };
    assert_eq!(failures(100, call).await, 0);
    fleet.servers[0].set(Mood::Frozen);
    under_one_percent(vec![("own timeout".into(), failures(600, call).await, 600)]);
}

#[tokio::test(start_paused = true)]
async fn long_calls_on_the_channel_do_not_hide_a_bad_server() {
    for mood in [Mood::Frozen, Mood::Slow(SECOND)] {
        let fleet = three().await;
        let long = || async {
            loop {
                let _ = fleet.lab.work(0, 2000).timeout(60 * SECOND).await;
            }
        };
        let short = async {
            sleep(10 * SECOND).await;
            fleet.servers[0].set(mood);
            let mut failed = 0;
            for _ in 0..500 {
                failed += fleet.work(1).await;
                sleep(100 * MILLI).await;
            }
            failed
        };
        let longs = join_all((0..6u32).map(|n| async move {
            sleep(n * 333 * MILLI).await;
            long().await
        }));
        let failed = tokio::select! { failed = short => failed, _ = longs => unreachable!() };
        assert!(failed <= 25, "{mood:?}: {failed} of 500");
    }
}

#[tokio::test(start_paused = true)]
async fn a_bad_server_is_ejected_even_if_none_is_ready() {
    let fleet = three().await;
    fleet.servers.iter().for_each(|it| it.health.set_ready(false));
    fleet.work(10).await;
    let mut rows = Vec::new();
    for mood in [BROKEN, Mood::Slow(SECOND), Mood::HangsUp] {
        fleet.servers[0].set(mood);
        rows.push((format!("{mood:?}"), fleet.work(2000).await, 2000));
    }
    under_one_percent(rows);
}

#[tokio::test(start_paused = true)]
async fn a_long_call_as_the_trial_does_not_keep_a_server_out() {
    let fleet = three().await;
    fleet.servers[0].set(BROKEN);
    fleet.work(50).await;
    fleet.servers[0].set(Mood::Well);
    sleep(31 * SECOND).await;
    fleet.work(1).await;
    let short = async {
        sleep(MILLI).await;
        fleet.take_calls();
        fleet.work(12000).await;
        fleet.take_calls()
    };
    let calls = tokio::select! { biased; _ = fleet.lab.work(0, 600_000).timeout(900 * SECOND) => unreachable!(), calls = short => calls };
    assert!(calls[0] > 0, "{calls:?} in two minutes");
}

#[tokio::test(start_paused = true)]
async fn one_call_does_not_spin_through_the_budget() {
    let fleet = Fleet::<3>::warm(Retries::default().attempts(u32::MAX)).await;
    fleet.set_all(Mood::HangsUp);
    let start = Instant::now();
    fleet.look_up(1).await;
    let calls: usize = fleet.take_calls().iter().sum();
    assert!(calls < 50, "{calls} attempts in {:?}", start.elapsed());
}

#[tokio::test(start_paused = true)]
async fn no_call_runs_twice_under_changing_faults_and_no_task_is_left() {
    let moods = [
        Mood::Well,
        Mood::Well,
        BROKEN,
        Mood::Frozen,
        Mood::HangsUp,
        Mood::Down,
        Mood::Slow(195 * MILLI),
        Mood::Refuses(Status::Unavailable, Some(Duration::MAX)),
        Mood::Refuses(Status::DeadlineExceeded, None),
    ];
    for retries in [
        Retries::default(),
        Retries::none(),
        Retries::default().hedge_after(Duration::MAX).budget_percent(0).budget_reserve(1),
        Retries::default()
            .attempts(9)
            .hedge_after(Duration::ZERO)
            .budget_percent(u32::MAX)
            .budget_reserve(u32::MAX),
    ] {
        let fleet = Fleet::<3>::cold(retries);
        let lab = &fleet.lab;
        let all = join_all((0..8i64).map(|caller| async move {
            let mut unsent = Vec::new();
            for id in (1..400).map(|n| caller * 1000 + n) {
                if let Err(avro_ipc::CallError::Failed(error)) = lab.work(id, 10).await {
                    unsent.extend((!error.may_have_been_sent()).then_some(id));
                }
                let _ = lab.look_up(0, 10).await;
                sleep(MILLI).await;
            }
            unsent
        }));
        let churn = async {
            let mut rng = fastrand::Rng::with_seed(3);
            loop {
                sleep(70 * MILLI).await;
                let server = &fleet.servers[rng.usize(..3)];
                server.set(moods[rng.usize(..moods.len())]);
                server.health.set_ready(rng.u8(..5) > 0);
            }
        };
        let unsent =
            tokio::select! { unsent = all => unsent.concat(), _ = churn => unreachable!() };
        let mut ran: Vec<_> = fleet
            .servers
            .iter()
            .flat_map(|it| it.journal.started())
            .filter(|id| *id != 0)
            .collect();
        ran.sort_unstable();
        assert!(ran.windows(2).all(|pair| pair[0] != pair[1]));
        assert!(unsent.iter().all(|id| ran.binary_search(id).is_err()));
        timeout(SECOND, lab.close()).await.unwrap().unwrap();
        // The handlers of calls that timed out run on.
        sleep(300 * MILLI).await;
        assert_eq!(tokio::runtime::Handle::current().metrics().num_alive_tasks(), 0);
    }
}
