//! An idempotent call whose answer is slow to come is also sent to another server.

use std::time::Duration;

use avro_ipc::{ErrorKind, Status};
use avro_ipc_transports::Retries;
use tokio::time::Instant;

use crate::harness::assert_maybe_sent;
use crate::harness::fleet::{Fleet, MILLI, Mood};
use crate::support::failure;

fn hedging() -> Retries {
    Retries::default().hedge_after(15 * MILLI)
}

/// The times of 1,000 calls of 10 ms, in order, of which one server in three is slow over a tenth.
async fn latencies(retries: Retries) -> Vec<Duration> {
    let (fleet, mut times) = (Fleet::<3>::warm(retries).await, Vec::new());
    for call in 0..1000 {
        fleet.servers[0].set(if call % 50 < 5 { Mood::Slow(100 * MILLI) } else { Mood::Well });
        let start = Instant::now();
        assert_eq!(fleet.look_up(1).await, 0);
        times.push(start.elapsed());
    }
    times.sort_unstable();
    times
}

#[tokio::test(start_paused = true)]
async fn hedging_hides_a_server_that_pauses() {
    assert_eq!(latencies(Retries::default()).await[990], 110 * MILLI);
    let hedged = latencies(hedging()).await;
    assert_eq!((hedged[500], hedged[999]), (10 * MILLI, 25 * MILLI));
}

#[tokio::test(start_paused = true)]
async fn only_slow_idempotent_two_way_calls_are_hedged_and_each_time_to_another_server() {
    let fleet = Fleet::<4>::warm(hedging()).await;
    let lab = &fleet.lab;
    let sent = || {
        let mut calls = fleet.take_calls();
        calls.sort_unstable();
        calls
    };
    lab.look_up(0, 14).await.unwrap();
    assert_eq!(sent(), [0, 0, 0, 1]);
    lab.work(0, 100).await.unwrap();
    assert_eq!(sent(), [0, 0, 0, 1]);
    lab.note(0, 100).idempotent().await.unwrap();
    assert_eq!(sent(), [0, 0, 0, 1]);
    lab.look_up(0, 16).await.unwrap();
    assert_eq!(sent(), [0, 0, 1, 1]);
    lab.look_up(0, 100).await.unwrap();
    assert_eq!(sent(), [0, 1, 1, 1]);

    let alone = Fleet::<1>::warm(hedging()).await;
    assert_eq!((alone.lab.look_up(7, 100).await.unwrap(), alone.take_calls()), (7, [1]));
}

#[tokio::test(start_paused = true)]
async fn hedges_stop_when_the_budget_is_spent() {
    let fleet = Fleet::<2>::warm(hedging().budget_reserve(2).budget_percent(10)).await;
    for _ in 0..50 {
        fleet.lab.look_up(0, 16).await.unwrap();
    }
    assert_eq!(fleet.take_calls().iter().sum::<usize>(), 50 + 2 + 4);
}

#[tokio::test(start_paused = true)]
async fn a_hedge_that_fails_leaves_the_first_attempt_to_answer() {
    let refuses = Mood::Refuses(Status::ResourceExhausted, None);
    for mood in [Mood::Fails(Status::Internal), refuses, Mood::Down] {
        for (millis, is_in_time) in [(100, true), (300, false)] {
            let fleet = Fleet::<2>::warm(hedging()).await;
            // The first attempt takes the server that is not busy.
            let busy = tokio::spawn(fleet.lab.work(0, 5));
            tokio::task::yield_now().await;
            let other = fleet.take_calls().iter().position(|&calls| calls == 1).unwrap();
            fleet.servers[other].set(mood);
            let result = fleet.lab.look_up(7, millis).await;
            match is_in_time {
                true => assert_eq!(result.unwrap(), 7),
                false => assert_maybe_sent(&failure(result), ErrorKind::Timeout),
            }
            assert_eq!((busy.await.unwrap().is_ok(), fleet.take_calls()), (true, [1, 1]));
        }
    }
}
