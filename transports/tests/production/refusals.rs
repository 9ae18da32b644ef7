//! A call that one server refuses before it runs is taken to another.

use avro_ipc::{ErrorKind, Status};
use avro_ipc_transports::{Connector, Retries};
use tokio::time::sleep;

use crate::harness::fleet::{Fleet, MILLI, Mood};
use crate::harness::{SECOND, assert_maybe_sent, assert_unsent, sorted};
use crate::support::rig::NETTY;
use crate::support::{assert_mentions, failure};

const FULL: Mood = Mood::Refuses(Status::ResourceExhausted, None);

#[tokio::test(start_paused = true)]
async fn a_refused_call_runs_once_on_another_server() {
    use Status::*;
    for status in [ResourceExhausted, Unavailable, DeadlineExceeded, Unimplemented] {
        let fleet = Fleet::<3>::cold(Retries::default());
        fleet.servers[..2].iter().for_each(|server| server.set(Mood::Refuses(status, None)));
        for id in 0..30 {
            assert_eq!(fleet.lab.work(id, 1).await.unwrap(), id, "{status}");
        }
        let ran = fleet.servers.iter().flat_map(|server| server.journal.started());
        assert_eq!(sorted(ran.collect()), Vec::from_iter(0..30));
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_that_any_server_would_give_is_final() {
    for status in [Status::InvalidArgument, Status::Unauthenticated] {
        let fleet = Fleet::<3>::warm(Retries::default()).await;
        fleet.set_all(Mood::Refuses(status, None));
        assert_eq!((fleet.work(3).await, fleet.take_calls()), (3, [1; 3]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_too_late_moves_on_only_with_more_time_left_than_calls_take() {
    for (millis, attempts) in [(10, 1), (11, 2)] {
        let fleet = Fleet::<2>::warm(Retries::default()).await;
        fleet.set_all(Mood::Refuses(Status::DeadlineExceeded, None));
        let error = failure(fleet.lab.work(0, 0).timeout(millis * MILLI).await);
        assert_unsent(&error, ErrorKind::Timeout);
        assert_eq!(fleet.take_calls().iter().sum::<usize>(), attempts);
    }
}

#[tokio::test(start_paused = true)]
async fn the_caller_gets_the_refusal_whole_and_no_server_is_asked_twice() {
    let fleet = Fleet::<3>::warm(Retries::default().attempts(10)).await;
    fleet.set_all(Mood::Refuses(Status::ResourceExhausted, Some(3 * SECOND)));
    fleet.servers[2].set(Mood::Down);
    let (result, metadata) = fleet.lab.work(0, 0).with_reply_metadata().await;
    let error = failure(result);
    assert_unsent(&error, ErrorKind::Remote);
    assert_eq!(
        (error.status(), error.retry_after()),
        (Status::ResourceExhausted, Some(3 * SECOND))
    );
    assert!(matches!(metadata.get("server"), Some([0 | 1])));
    assert_eq!(fleet.take_calls(), [1; 3]);

    let alone = Fleet::<1>::warm(Retries::default()).await;
    alone.set_all(FULL);
    assert_eq!((alone.work(1).await, alone.take_calls()), (1, [1]));
}

#[tokio::test(start_paused = true)]
async fn a_refusal_does_not_hide_an_attempt_that_may_have_run() {
    for _ in 0..10 {
        let fleet = Fleet::<2>::warm(Retries::default()).await;
        fleet.servers[0].set(Mood::HangsUp);
        fleet.servers[1].set(FULL);
        assert_maybe_sent(&failure(fleet.lab.work(0, 0).await), ErrorKind::Connection);
        assert_eq!(fleet.servers[0].take_calls(), 1);
        sleep(SECOND).await;
        assert_maybe_sent(&failure(fleet.lab.look_up(0, 0).await), ErrorKind::Connection);
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_after_keeps_calls_away_for_that_long_but_ten_seconds_at_most() {
    for (asked, kept) in [(2, 2), (3600, 10)] {
        let fleet = Fleet::<2>::warm(Retries::default()).await;
        fleet.servers[0].set(Mood::Refuses(Status::Unavailable, Some(asked * SECOND)));
        assert_eq!((fleet.work(2).await, fleet.take_calls()), (0, [1, 2]));
        fleet.set_all(Mood::Well);
        sleep((kept - 1) * SECOND).await;
        assert_eq!((fleet.work(90).await, fleet.take_calls()), (0, [0, 90]));
        sleep(SECOND / 10).await;
        assert_eq!((fleet.work(10).await, fleet.take_calls()), (0, [5, 5]));
    }
}

#[tokio::test(start_paused = true)]
async fn refusals_are_retried_within_the_attempts_and_the_budget() {
    let retries = Retries::default().attempts(4).budget_reserve(7).budget_percent(50);
    let fleet = Fleet::<5>::warm(retries).await;
    let attempts = async || {
        fleet.take_calls();
        assert_eq!(fleet.work(1).await, 1);
        fleet.take_calls().iter().sum::<usize>()
    };
    fleet.set_all(FULL);
    assert_eq!(
        [attempts().await, attempts().await, attempts().await, attempts().await],
        [4, 4, 2, 1]
    );
    fleet.set_all(Mood::Well);
    assert_eq!(fleet.work(5).await, 0);
    fleet.set_all(FULL);
    assert_eq!([attempts().await, attempts().await], [3, 1]);
}

#[tokio::test(start_paused = true)]
async fn without_retries_only_a_call_that_was_never_written_moves_on() {
    for (mood, failed) in [(FULL, 1), (Mood::HangsUp, 1), (Mood::Down, 0)] {
        let fleet = Fleet::<2>::warm(Retries::none()).await;
        fleet.servers[0].set(mood);
        assert_eq!((fleet.look_up(2).await, fleet.take_calls()), (failed, [1, 2 - failed]));
    }
}

#[test]
fn settings_that_make_no_sense_are_refused() {
    for (retries, name) in [
        (Retries::default().attempts(0), "Retries::attempts"),
        (Retries::default().budget_reserve(0), "Retries::budget_reserve"),
        (Retries::none().hedge_after(SECOND), "Retries::hedge_after"),
    ] {
        let connector = Connector::new().retries(retries);
        assert_mentions(&connector.connect_lazy(NETTY).unwrap_err(), &[name]);
        assert_mentions(&connector.balance([NETTY]).unwrap_err(), &[name]);
    }
}
