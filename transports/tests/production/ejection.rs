//! Which servers a balancer ejects, which it keeps, and when it takes one back.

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

/// Shows that no server is ejected, once earlier failures have ceased to count as load.
async fn assert_all_serve<const N: usize>(fleet: &Fleet<N>) {
    fleet.set_all(Mood::Well);
    assert_eq!(fleet.work(30).await, 0);
    fleet.take_calls();
    assert_eq!((fleet.work(5 * N).await, fleet.take_calls()), (0, [5; N]));
}

#[tokio::test(start_paused = true)]
async fn a_servers_own_failures_eject_it_after_three() {
    use Status::*;
    let statuses = [Unknown, Internal, Unavailable, DataLoss, ResourceExhausted, DeadlineExceeded];
    for mood in statuses.map(Mood::Fails).into_iter().chain([Mood::HangsUp, Mood::Slow(SECOND)]) {
        let fleet = three().await;
        fleet.servers[0].set(mood);
        assert_eq!(fleet.work(200).await, 3, "{mood:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_callers_mistakes_eject_nobody() {
    use Status::*;
    for status in [InvalidArgument, NotFound, Unauthenticated, PermissionDenied, OutOfRange] {
        let fleet = three().await;
        fleet.servers[0].set(Mood::Fails(status));
        assert_eq!(fleet.work(90).await, 30, "{status}");
    }
}

/// With one caller that takes turns, every third call would go to the same server.
#[tokio::test(start_paused = true)]
async fn calls_that_would_fail_anywhere_eject_nobody() {
    let fleet = three().await;
    let lab = &fleet.lab;
    for _ in 0..50 {
        assert!(lab.echo("refuse").await.unwrap_err().declared().is_some());
        assert_eq!(fleet.work(2).await, 0);
    }
    assert_all_serve(&fleet).await;
    for _ in 0..50 {
        lab.work(0, 10).timeout(5 * MILLI).await.unwrap_err();
        timeout(5 * MILLI, lab.work(0, 10)).await.unwrap_err();
        assert_eq!(fleet.work(1).await, 0);
    }
    assert_eq!(fleet.servers.each_ref().map(|server| server.take_pings()), [1; 3]);
    for (poisoned, good) in [(1, 2), (1, 1), (20, 5), (2, 30)] {
        for _ in 0..10 {
            assert_eq!(failures(poisoned, async || lab.echo("deny").await.is_ok()).await, poisoned);
            assert_eq!(fleet.work(good).await, 0);
        }
        assert_all_serve(&fleet).await;
    }
}

#[tokio::test(start_paused = true)]
async fn servers_that_are_equally_bad_all_keep_their_share() {
    for mood in [BROKEN, Mood::HangsUp, Mood::Slow(SECOND)] {
        let fleet = three().await;
        fleet.set_all(mood);
        for _ in 0..90 {
            assert_eq!(fleet.work(1).await, 1);
            sleep(MILLI).await;
        }
        let calls = fleet.take_calls();
        assert!(calls.iter().all(|calls| (28..=32).contains(calls)), "{mood:?}: {calls:?}");
        assert_all_serve(&fleet).await;
    }
}

#[tokio::test(start_paused = true)]
async fn two_of_three_are_ejected_but_not_the_last() {
    let fleet = three().await;
    fleet.servers[..2].iter().for_each(|server| server.set(BROKEN));
    let failed = fleet.work(300).await;
    assert!((6..=10).contains(&failed), "{failed}");
    fleet.take_calls();
    assert_eq!((fleet.work(50).await, fleet.take_calls()), (0, [0, 0, 50]));

    // The ejected ones are now no worse than the last, and so get their chance.
    fleet.set_all(Mood::Well);
    fleet.servers[2].set(BROKEN);
    let failed = fleet.work(100).await;
    assert!((3..=6).contains(&failed), "{failed}");
}

#[tokio::test(start_paused = true)]
async fn one_timeout_keeps_calls_away_until_a_ping_is_answered() {
    let fleet = three().await;
    fleet.servers[0].set(Mood::Frozen);
    assert_eq!((fleet.work(500).await, fleet.servers[0].take_calls()), (1, 1));
    fleet.servers[0].set(Mood::Well);
    assert_eq!(fleet.work(400).await, 0);
    assert_all_serve(&fleet).await;
}

#[tokio::test(start_paused = true)]
async fn a_caller_with_a_timeout_of_its_own_also_finds_a_frozen_server() {
    let fleet = three().await;
    fleet.servers[0].set(Mood::Frozen);
    let call = async || timeout(100 * MILLI, fleet.lab.work(0, 10)).await.is_ok();
    assert_eq!(failures(100, call).await, 1);
}

#[tokio::test(start_paused = true)]
async fn one_pause_is_one_failure_however_many_calls_it_hits() {
    let fleet = three().await;
    fleet.servers[0].set(Mood::Slow(SECOND));
    let failed: usize = join_all((0..60).map(|_| fleet.work(1))).await.into_iter().sum();
    assert_eq!(failed, 20);
    assert_all_serve(&fleet).await;
}

#[tokio::test(start_paused = true)]
async fn one_call_in_five_hundred_is_risked_on_a_trial_and_one_success_ends_the_ejection() {
    let fleet = three().await;
    fleet.servers[0].set(BROKEN);
    assert_eq!([fleet.work(100).await, fleet.work(400).await, fleet.work(100).await], [3, 0, 1]);
    fleet.servers[0].set(Mood::Well);
    assert_eq!(fleet.work(500).await, 0);
    assert_all_serve(&fleet).await;
}

#[tokio::test(start_paused = true)]
async fn a_trial_is_one_call_and_comes_within_half_a_minute_on_a_quiet_channel() {
    let fleet = three().await;
    fleet.servers[0].set(BROKEN);
    assert_eq!(fleet.work(100).await, 3);
    fleet.servers[0].set(Mood::Slow(SECOND));
    sleep(30 * SECOND).await;
    // This one sets off the ping.
    assert_eq!(fleet.work(1).await, 0);
    let failed: usize = join_all((0..30).map(|_| fleet.work(1))).await.into_iter().sum();
    assert_eq!(failed, 1);
}

#[tokio::test(start_paused = true)]
async fn idempotent_trials_fail_no_call_and_come_ever_more_seldom() {
    let fleet = three().await;
    fleet.servers[0].set(BROKEN);
    assert_eq!(fleet.look_up(60).await, 3);
    fleet.take_calls();
    let (start, mut trials) = (Instant::now(), Vec::new());
    while trials.len() < 7 {
        assert_eq!(fleet.look_up(1).await, 0);
        trials.extend((fleet.servers[0].take_calls() > 0).then(|| start.elapsed()));
        sleep(90 * MILLI).await;
    }
    for (pair, full) in trials.windows(2).zip([2, 4, 8, 16, 30, 30]) {
        let (pause, full) = (pair[1] - pair[0], full * SECOND);
        assert!(full / 2 <= pause && pause <= full + 200 * MILLI, "{trials:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn one_way_calls_do_not_hide_a_server_that_fails_the_others() {
    let fleet = three().await;
    fleet.servers[0].set(BROKEN);
    let mut failed = 0;
    for _ in 0..100 {
        assert_eq!(failures(9, async || fleet.lab.note(0, 0).await.is_ok()).await, 0);
        failed += fleet.work(1).await;
    }
    assert_eq!(failed, 3);
}

#[tokio::test(start_paused = true)]
async fn a_new_server_gets_no_call_before_it_has_answered_that_it_is_ready() {
    let fleet = Fleet::<4>::cold(Retries::default());
    fleet.servers[0].set(Mood::Frozen);
    fleet.servers[1].health.set_ready(false);
    let failed: usize = join_all((0..100).map(|_| fleet.work(1))).await.into_iter().sum();
    assert_eq!((failed, fleet.take_calls()), (0, [0, 0, 50, 50]));
}

#[tokio::test(start_paused = true)]
async fn close_lets_calls_finish_that_wait_for_new_servers_and_waits_for_no_ping() {
    let (fleet, start) = (Fleet::<2>::cold(Retries::default()), Instant::now());
    fleet.servers[0].set(Mood::Frozen);
    let (failed, closed) = tokio::join!(biased; fleet.work(1), fleet.lab.close());
    assert_eq!((failed, closed.is_ok(), start.elapsed()), (0, true, 60 * MILLI));
}

#[tokio::test(start_paused = true)]
async fn a_server_that_is_not_ready_gets_calls_only_if_no_other_is() {
    let fleet = three().await;
    fleet.servers[0].health.set_ready(false);
    assert_eq!((fleet.work(200).await, fleet.servers[0].take_calls()), (0, 1));
    fleet.servers.iter().for_each(|server| server.health.set_ready(false));
    assert_all_serve(&fleet).await;

    fleet.servers[0].health.set_ready(true);
    assert_eq!(fleet.work(55).await, 0);
    fleet.take_calls();
    assert_eq!((fleet.work(20).await, fleet.take_calls()), (0, [20, 0, 0]));
}

#[tokio::test(start_paused = true)]
async fn a_sender_of_one_way_calls_learns_that_a_server_is_not_ready() {
    let fleet = three().await;
    let send = async |calls| failures(calls, async || fleet.lab.note(0, 10).await.is_ok()).await;
    fleet.servers[0].health.set_ready(false);
    assert_eq!(send(60).await, 0);
    fleet.take_calls();
    fleet.servers[1].take_pings();
    assert_eq!((send(200).await, fleet.servers[0].take_calls()), (0, 0));
    assert!((3..=4).contains(&fleet.servers[1].take_pings()));
}
