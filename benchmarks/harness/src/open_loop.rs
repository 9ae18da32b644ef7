//! The load generator of the `overload` suite: calls start on a schedule, whatever became of the
//! earlier ones.

use std::time::Duration;

use anyhow::{Context, Result};
use nix::time::ClockId;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until, timeout};

use crate::callers::{Client, Terms};
use crate::round::Round;
use crate::trial::{Outcome, RECOVERY_WATCH, TIMEOUT, Trial, filling_time, recovery};
use crate::workload::Scenario;

/// How long a system has to end a late call by its own means, before the call is dropped.
const GRACE: Duration = Duration::from_millis(50);

/// The load of a flooding connection, as a multiple of capacity.
const FLOOD: f64 = 10.0;

/// The load of the connection beside it.
const MODEST: f64 = 0.2;

/// The load that follows an overload.
const CALM: f64 = 0.5;

/// The calls a second to servers of which one pauses.
const RATE_WITH_PAUSES: f64 = 200.0;

/// Plays a scenario. `patient` has rounds of callers that waited for their replies, and so found
/// the server's capacity. Only a flood uses the `second` connection.
pub(crate) async fn run<C: Client>(
    scenario: Scenario,
    [first, second]: [C; 2],
    patient: &[Round],
    length: Duration,
) -> Result<Round> {
    // A disturbed round is too slow, and would make the overload too light.
    let capacity = patient.iter().map(Round::per_second).fold(0.0, f64::max);
    let (rate, lead_in) = match scenario {
        Scenario::Overload(load) => (load * capacity, filling_time(load)),
        Scenario::Flood => (FLOOD * capacity, filling_time(FLOOD)),
        Scenario::Pauses { .. } => (RATE_WITH_PAUSES, Duration::ZERO),
    };
    let window = lead_in..lead_in + scenario.measured(length);

    let terms = Terms { timeout: TIMEOUT, idempotent: matches!(scenario, Scenario::Pauses { .. }) };
    let (start, cpu_before) = (Instant::now(), cpu_time()?);
    let mut schedule = evenly(rate, Duration::ZERO, window.end);
    let mut modest_schedule = Vec::new();
    match scenario {
        Scenario::Overload(_) => {
            schedule.extend(evenly(CALM * capacity, window.end, RECOVERY_WATCH));
        }
        Scenario::Flood => modest_schedule = evenly(MODEST * capacity, Duration::ZERO, window.end),
        Scenario::Pauses { .. } => {}
    }
    let main = tokio::spawn(offer(first, terms, start, schedule));
    let modest = tokio::spawn(offer(second, terms, start, modest_schedule));
    sleep_until(start + window.end).await;
    let client_cores = (cpu_time()? - cpu_before).div_duration_f64(window.end);
    let (main, modest) = (main.await??, modest.await??);

    let all = || main.iter().chain(&modest);
    let sent_in_window = |call: &&Outcome| window.contains(&call.sent);
    let counted = all().filter(|call| call.answered().is_some_and(|at| window.contains(&at)));
    let watched = if scenario == Scenario::Flood { &modest } else { &main };
    let watched: Vec<&Outcome> = watched.iter().filter(sent_in_window).collect();
    let latencies = watched.iter().filter_map(|call| call.latency);
    let latencies_ns: Vec<u64> = latencies.map(|latency| latency.as_nanos() as u64).collect();
    let seconds = (window.end - window.start).as_secs_f64();
    let trial = Trial {
        capacity,
        offered: all().filter(sent_in_window).count() as f64 / seconds,
        success_share: latencies_ns.len() as f64 / watched.len() as f64,
        recovery: recovery(&main, window.end),
        client_cores,
        // Each of the two connections began with a call.
        earlier_calls: patient.iter().map(|round| round.calls).sum::<u64>() + 2,
        successes: all().filter_map(Outcome::answered).count() as u64,
    };
    Ok(Round { calls: counted.count() as u64, seconds, latencies_ns, trial: Some(trial) })
}

/// The times at which calls start, at `rate` a second for `length`.
fn evenly(rate: f64, from: Duration, length: Duration) -> Vec<Duration> {
    let count = (rate * length.as_secs_f64()).ceil() as u32;
    (0..count).map(|index| from + Duration::from_secs_f64(f64::from(index) / rate)).collect()
}

async fn offer<C: Client>(
    client: C,
    terms: Terms,
    start: Instant,
    schedule: Vec<Duration>,
) -> Result<Vec<Outcome>> {
    let mut calls: Vec<JoinHandle<Result<Outcome>>> = Vec::new();
    for (id, due) in (1..).zip(schedule) {
        sleep_until(start + due).await;
        let mut client = client.share().context("this system makes one call at a time")?;
        calls.push(tokio::spawn(async move {
            let sent = start.elapsed();
            let ended = timeout(terms.timeout + GRACE, client.try_get(id, terms)).await;
            let latency = start.elapsed() - sent;
            let succeeded = ended.unwrap_or(Ok(false))? && latency <= terms.timeout;
            Ok(Outcome { sent, latency: succeeded.then_some(latency) })
        }));
    }
    let mut outcomes = Vec::new();
    for call in calls {
        outcomes.push(call.await??);
    }
    Ok(outcomes)
}

fn cpu_time() -> Result<Duration> {
    Ok(ClockId::CLOCK_PROCESS_CPUTIME_ID.now()?.into())
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use super::*;
    use crate::workload::Rpc;

    /// A server that takes 10 ms for a call, one call at a time and in the order of their arrival.
    #[derive(Clone)]
    struct Queue {
        free_at: Arc<Mutex<Instant>>,
        refuses_late_calls: bool,
    }

    impl Client for Queue {
        type Order = i64;

        async fn connect(_: Rpc, _: &str) -> Result<Self> {
            anyhow::bail!("a queue has no address")
        }

        fn share(&self) -> Option<Self> {
            Some(self.clone())
        }

        async fn try_get(&mut self, _: i64, terms: Terms) -> Result<bool> {
            let done = {
                let mut free_at = self.free_at.lock().unwrap();
                let done = Instant::now().max(*free_at) + Duration::from_millis(10);
                if self.refuses_late_calls && done > Instant::now() + terms.timeout {
                    return Ok(false);
                }
                *free_at = done;
                done
            };
            sleep_until(done).await;
            Ok(true)
        }
    }

    async fn play(scenario: Scenario, servers: [bool; 2]) -> (f64, Trial) {
        let queues = servers.map(|refuses_late_calls| Queue {
            free_at: Arc::new(Mutex::new(Instant::now())),
            refuses_late_calls,
        });
        let patient = [50, 100, 90].map(|calls| Round { calls, seconds: 1.0, ..Round::default() });
        let round = run(scenario, queues, &patient, Duration::from_secs(2)).await.unwrap();
        (round.per_second(), round.trial.unwrap())
    }

    #[tokio::test(start_paused = true)]
    async fn a_server_that_runs_every_call_does_no_useful_work_at_any_overload() {
        for load in [1.2, 2.0, 10.0] {
            let (successes, trial) = play(Scenario::Overload(load), [false; 2]).await;
            assert_eq!((successes, trial.offered), (0.0, load * 100.0));
            assert!(trial.recovery.is_none_or(|time| time > TIMEOUT), "{trial:?}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_server_that_refuses_late_calls_keeps_its_capacity() {
        for load in [1.2, 2.0, 10.0] {
            let (successes, trial) = play(Scenario::Overload(load), [true; 2]).await;
            assert_eq!(successes, 100.0);
            // The queue has room again as soon as one more call has ended.
            assert!(trial.recovery.unwrap() <= Duration::from_millis(10), "{trial:?}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_flood_is_judged_by_the_connection_beside_it() {
        let (successes, trial) = play(Scenario::Flood, [false; 2]).await;
        assert_eq!((successes, trial.success_share), (20.0, 1.0));
    }
}
